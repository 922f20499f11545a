//! Dependencies: whether a revision's are met, installing those that are not, and the Lock that shows them.
//!
//! Revisions are the source. The Lock is derived from them, for people and for the way back to Crossplane.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use corbel_api::Object;
use corbel_crossplane::{
    Conditions,
    keys::{PACKAGE, PACKAGES},
    parse_version,
};
use corbel_registry::Repository;
use corbel_runtime::{Error, Next, Queue, Waker};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    DependencyChanges, Manager, Trouble, cluster_wide,
    pass::Pass,
    revisions::{DEPENDENCIES, dns_label, is_active},
    source::Source,
};
use crate::{
    Dependency, Kind, Reference,
    dependency::{fitting, known_version},
    items, reference, text,
};

const NAME: &str = "lock";
const CROSSPLANES_FINALIZER: &str = "lock.pkg.crossplane.io";
/// Annotation on a package, or an OpenTofu provider, that Corbel has created because another needs it.
pub(super) const IS_DEPENDENCY: &str = "corbel.dev/dependency";
/// Dependencies could otherwise install further ones without end.
const MOST_PACKAGES: usize = 500;

/// The revision that a package has in force, or is about to.
struct Listed {
    kind: Kind,
    revision: String,
    image: Reference,
    dependencies: Vec<Dependency>,
}

pub(super) async fn run(manager: &Arc<Manager>, stop: &CancellationToken) {
    let queue = Queue::of(manager.locks.api().type_ref());
    let caches =
        manager.revisions.values().chain(manager.packages.values()).chain([&manager.locks, &manager.image_configs]);
    let follow = |cache: &corbel_runtime::Cache| {
        let queue = queue.clone();
        cache.subscribe(move |_| queue.add(cluster_wide(NAME)))
    };
    let _subscriptions: Vec<_> = caches.map(follow).collect();
    manager.work(&queue, stop, |manager, _, waker| async move { manager.resolve_all(&waker).await }).await;
}

impl Manager {
    /// Nothing for a revision whose package has not been read. Crossplane keeps them only in the Lock.
    pub(super) fn dependencies_of(&self, revision: &Object) -> Option<Vec<Dependency>> {
        if let Some(recorded) = revision.annotation(DEPENDENCIES) {
            return serde_json::from_str(recorded).ok();
        }
        let lock = self.locks.get(&cluster_wide(NAME))?;
        let entry = items(&lock["packages"]).find(|entry| entry["name"] == revision.name())?;
        Some(items(&entry["dependencies"]).filter_map(|it| Dependency::deserialize(it).ok()).collect())
    }

    fn listed(&self) -> Vec<Listed> {
        let mut listed = BTreeMap::new();
        for (kind, revisions) in &self.revisions {
            for revision in revisions.objects().filter(|revision| !revision.is_deleting()) {
                let package = self.packages[kind].get(&cluster_wide(revision.label(PACKAGE).unwrap_or_default()));
                let (Some(package), Ok(image)) = (package, reference(text(&revision["spec"]["image"]))) else {
                    continue;
                };
                let is_next = package["status"]["currentRevision"] == revision.name()
                    && package["spec"]["revisionActivationPolicy"] != "Manual";
                let key = (*kind, package.name().to_owned());
                let is_skipped = revision["spec"]["skipDependencyResolution"] == true;
                let dependencies = if is_skipped { Some(Vec::new()) } else { self.dependencies_of(&revision) };
                if let Some(dependencies) =
                    dependencies.filter(|_| is_next || is_active(&revision) && !listed.contains_key(&key))
                {
                    listed
                        .insert(key, Listed { kind: *kind, revision: revision.name().to_owned(), image, dependencies });
                }
            }
        }
        listed.into_values().collect()
    }

    async fn resolve_all(&self, waker: &Waker) -> Result<Next, Error> {
        let (listed, mut troubles) = (self.listed(), Vec::new());
        let mut wanted: BTreeMap<String, Vec<&Dependency>> = BTreeMap::new();
        for dependency in listed.iter().flat_map(|it| &it.dependencies) {
            wanted.entry(dependency.source()).or_default().push(dependency);
        }
        for (source, wanted) in &wanted {
            match self.provide(source, wanted, waker).await {
                Err(Trouble::Cluster(error @ (Error::Conflict(_) | Error::Unavailable(_)))) => return Err(error),
                result => troubles.extend(result.err()),
            }
        }
        self.record(&listed, &troubles).await?;
        Ok(if troubles.iter().all(|it| matches!(it, Trouble::Waits(_))) { Next::Idle } else { Next::Backoff })
    }

    /// Installs a package that is missing, or moves one to a version that all who need it take.
    async fn provide(&self, source: &str, wanted: &[&Dependency], waker: &Waker) -> Result<(), Trouble> {
        let (kind, repository) = (wanted[0].kind, reference(source)?);
        let with_image = |package: Object| Some((reference(text(&package["spec"]["package"])).ok()?, package));
        let installed =
            self.packages[&kind].objects().filter_map(with_image).find(|(image, _)| image.source() == source);
        if installed.as_ref().is_some_and(|(image, _)| wanted.iter().all(|wanted| wanted.is_met_by(image))) {
            return Ok(());
        }
        let ranges = BTreeSet::from_iter(wanted.iter().map(|it| it.constraints.as_str()));
        let ranges = Vec::from_iter(ranges).join(" and ");
        let changes = self.options.dependency_changes;
        if let Some((image, package)) = &installed
            && changes == DependencyChanges::Own
            && package.annotation(IS_DEPENDENCY).is_none()
        {
            return Err(Trouble::Waits(format!(
                "{package:?} is at {}, and is needed at {ranges}; edit it",
                image.version()
            )));
        }
        let candidates = match known_version(&repository, wanted) {
            Some(known) => vec![known],
            None => fitting(&repository, &self.tags_of(&repository, waker).await?, wanted),
        };
        let none = || Trouble::Lasts(format!("no version of {source} is {ranges}"));
        let Some((image, package)) = installed else {
            return self.create(kind, candidates.last().ok_or_else(none)?).await;
        };
        let version_of = |it: &Reference| it.tag.as_deref().and_then(parse_version);
        let is_no_step_back = |it: &&Reference| version_of(it).is_none_or(|new| Some(new) > version_of(&image));
        let chosen = match (candidates.iter().find(is_no_step_back), candidates.last()) {
            (Some(newer), _) => newer,
            (None, Some(older)) if changes == DependencyChanges::All => older,
            (None, Some(older)) => {
                return Err(Trouble::Lasts(format!(
                    "{package:?} would have to go back to {}; edit it",
                    older.version()
                )));
            }
            (None, None) => return Err(none()),
        };
        tracing::info!(?package, to = %chosen, "moving a dependency");
        self.packages[&kind].patch(&package, json!({"spec": {"package": chosen.to_string()}})).await?;
        Ok(())
    }

    async fn tags_of(&self, repository: &Reference, waker: &Waker) -> Result<Vec<String>, Trouble> {
        let source = Source::of(self, &repository.to_string().into())?;
        let login = self.login(&source, &Value::Null, waker).await?;
        Ok(Repository::new(&source.resolved, login)?.tags().await?)
    }

    async fn create(&self, kind: Kind, image: &Reference) -> Result<(), Trouble> {
        let name = dns_label(&image.path);
        if let Some(other) = self.packages[&kind].get(&cluster_wide(&name)) {
            return Err(Trouble::Waits(format!(
                "{image} is not installed, since {other:?} has its name and another source"
            )));
        }
        if self.packages.values().map(|cache| cache.keys().len()).sum::<usize>() >= MOST_PACKAGES {
            return Err(Trouble::Waits(format!("{image} is not installed, since there are {MOST_PACKAGES} packages")));
        }
        tracing::info!(%image, "installing a dependency");
        let package = json!({
            "apiVersion": kind.type_ref().api_version,
            "kind": kind,
            "metadata": {"name": name, "annotations": {IS_DEPENDENCY: "true"}},
            "spec": {"package": image.to_string()},
        });
        Ok(self.packages[&kind].post(&package).await.map(drop)?)
    }

    async fn record(&self, listed: &[Listed], troubles: &[Trouble]) -> Result<(), Error> {
        let api_version = format!("{PACKAGES}/v1");
        let entry = |it: &Listed| {
            let dependency = |it: &Dependency| json!({"apiVersion": api_version, "kind": it.kind, "package": it.package, "constraints": it.constraints});
            json!({
                "apiVersion": api_version,
                "kind": it.kind,
                "name": it.revision,
                "source": it.image.source(),
                "version": it.image.version(),
                "dependencies": it.dependencies.iter().map(dependency).collect::<Value>(),
            })
        };
        let packages: Value = listed.iter().map(entry).collect();
        let lock = match self.locks.get(&cluster_wide(NAME)) {
            Some(lock) if lock.is_deleting() => {
                return self.locks.set_finalizer(&lock, CROSSPLANES_FINALIZER, false).await.map(drop);
            }
            Some(lock) if lock["packages"] == packages => lock,
            Some(lock) => self.locks.patch(&lock, json!({"packages": packages})).await?,
            None => {
                let kind = self.locks.api().type_ref();
                let lock = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": NAME}, "packages": packages});
                self.locks.post(&lock).await?
            }
        };
        let mut conditions = Conditions::of(&lock, jiff::Timestamp::now());
        let reason = if troubles.is_empty() { "DependencyResolutionSucceeded" } else { "DependencyResolutionFailed" };
        let message = Vec::from_iter(troubles.iter().map(ToString::to_string)).join("; ");
        conditions.set("Resolved", Some(troubles.is_empty()), reason, &message);
        self.locks.set_status(&lock, json!({"conditions": conditions.into_value()})).await.map(drop)
    }
}

impl Pass<'_> {
    /// Fails unless all that a revision needs, and all that those need, is listed at a version that fits.
    pub(super) fn require_dependencies(&self, revision: &Object) -> Result<(), Trouble> {
        let mut open = self.manager.dependencies_of(revision).unwrap_or_default();
        if open.is_empty() || revision["spec"]["skipDependencyResolution"] == true {
            return Ok(());
        }
        let (listed, mut seen) = (self.manager.listed(), BTreeSet::new());
        while let Some(wanted) = open.pop() {
            let Dependency { kind, package, constraints } = &wanted;
            let found = listed.iter().find(|it| it.kind == *kind && it.image.source() == wanted.source());
            let state = match found {
                Some(found) if wanted.is_met_by(&found.image) => {
                    open.extend(found.dependencies.iter().filter(|_| !seen.contains(&found.revision)).cloned());
                    seen.insert(&found.revision);
                    continue;
                }
                Some(found) => format!("is at {}", found.image.version()),
                None => "is not installed".to_owned(),
            };
            let hint = "`kubectl describe lock` says what is done about it";
            return Err(Trouble::Waits(format!(
                "it needs the {kind} {package} at {constraints}, which {state}; {hint}"
            )));
        }
        Ok(())
    }
}
