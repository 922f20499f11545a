//! A package's revisions: which one its spec stands for, and how many of the others are kept.

use corbel_api::{Object, naming};
use corbel_crossplane::{
    functions::needs_pod,
    keys::{PACKAGE, PACKAGES},
};
use corbel_registry::digest_of;
use corbel_runtime::Error;
use serde_json::{Value, json};

use super::{
    Manager, PackageId, Trouble, cluster_wide,
    pass::{Pass, without_nulls},
    source::Source,
    store::joined,
};
use crate::{Kind, text};

/// Annotation on a revision: [`NOT_ESTABLISHED`], or a digest of the terms on which its objects are installed. Those
/// are then not pulled again, so a restart needs no registry.
pub(crate) const ESTABLISHED: &str = "corbel.dev/established";
pub(super) const NOT_ESTABLISHED: &str = "no";
/// Annotation on a revision: what it depends on, as JSON.
pub(crate) const DEPENDENCIES: &str = "corbel.dev/dependencies";
/// Annotation on a revision that Corbel has made: its image's digest, or [`NO_IMAGE`].
pub(super) const DIGEST: &str = "corbel.dev/digest";
const NO_IMAGE: &str = "none";
const CROSSPLANES_FINALIZER: &str = "revision.pkg.crossplane.io";
/// The fields of a package that its current revision repeats.
const REPEATED: [&str; 7] = [
    "commonAnnotations",
    "commonLabels",
    "ignoreCrossplaneConstraints",
    "packagePullPolicy",
    "packagePullSecrets",
    "runtimeConfigRef",
    "skipDependencyResolution",
];
const NAME_BYTES: usize = 50;
const NAME_DIGITS: usize = 12;

pub(crate) fn is_active(revision: &Object) -> bool {
    revision["spec"]["desiredState"] == "Active"
}

pub(super) fn is_established(revision: &Object) -> bool {
    revision.annotation(ESTABLISHED).is_some_and(|terms| terms != NOT_ESTABLISHED)
}

/// The value of [`ESTABLISHED`] that needs nothing done.
pub(super) fn terms_of(revision: &Object) -> String {
    let common = ["commonLabels", "commonAnnotations"].map(|field| joined([&revision["spec"][field]]));
    naming::digest(&json!(common))
}

/// Whether it is a function that is built in or run by hand.
pub(super) fn has_no_image(revision: &Object) -> bool {
    revision.annotation(DIGEST) == Some(NO_IMAGE)
}

pub(super) fn number_of(revision: &Object) -> i64 {
    revision["spec"]["revision"].as_i64().unwrap_or_default()
}

pub(super) fn runtime_config_of(object: &Object) -> &str {
    object["spec"]["runtimeConfigRef"]["name"].as_str().unwrap_or("default")
}

/// A name that Kubernetes takes, made as Crossplane makes it.
pub(super) fn dns_label(text: &str) -> String {
    let letter = |c: char| match c {
        'a'..='z' | '0'..='9' => Some(c),
        '.' | '/' | ':' | '-' => Some('-'),
        _ => None,
    };
    text.chars().take(63).filter_map(letter).collect::<String>().trim_matches('-').to_owned()
}

impl Manager {
    /// The oldest first, without those that are being deleted.
    pub(super) fn revisions_of(&self, id: &PackageId) -> Vec<Object> {
        let mut revisions = self.revisions[&id.kind].marked(&id.name);
        revisions.retain(|revision| !revision.is_deleting());
        revisions.sort_by_key(number_of);
        revisions
    }

    pub(super) fn revision(&self, kind: Kind, name: &str) -> Option<Object> {
        self.revisions[&kind].get(&cluster_wide(name))
    }

    /// Sets fields of a revision's status, and removes those that are null.
    pub(super) async fn merge_status(&self, kind: Kind, revision: &Object, fields: &Value) -> Result<Object, Error> {
        self.revisions[&kind].set_status(revision, without_nulls(joined([&revision["status"], fields]))).await
    }

    pub(super) async fn delete_revision(&self, kind: Kind, revision: &Object) -> Result<(), Error> {
        let revision = self.revisions[&kind].set_finalizer(revision, CROSSPLANES_FINALIZER, false).await?;
        if revision.is_deleting() { Ok(()) } else { self.revisions[&kind].delete(&revision).await }
    }
}

impl Pass<'_> {
    /// The revision whose objects and pod are in force.
    pub(super) fn serving(&self) -> Option<Object> {
        self.manager.revisions_of(&self.id).into_iter().rev().find(|it| is_active(it) && is_established(it))
    }

    pub(super) fn is_automatic(&self) -> bool {
        self.package["spec"]["revisionActivationPolicy"] != "Manual"
    }

    /// Finds or creates the revision that the spec stands for.
    pub(super) async fn current_revision(&mut self) -> Result<Object, Trouble> {
        let (spec, revisions) = (&self.package["spec"], self.manager.revisions_of(&self.id));
        let source = Source::of(self.manager, &spec["package"])?;
        let config = self.manager.runtime_configs.get(&cluster_wide(source.runtime_config_for(&self.package)));
        let has_image =
            self.id.kind != Kind::Function || needs_pod(&self.package, config.as_deref().unwrap_or(&Value::Null));
        let has_same_config = |revision: &&Object| runtime_config_of(revision) == runtime_config_of(&self.package);
        // One of Crossplane's is known by these alone, since a name that is worked out anew may differ.
        let is_same = |revision: &&Object| {
            let is_in_use = is_active(revision) || self.package["status"]["currentRevision"] == revision.name();
            let has_same_way = revision.annotation(DIGEST).is_none() || has_no_image(revision) != has_image;
            is_in_use && has_same_way && revision["spec"]["image"] == spec["package"] && has_same_config(revision)
        };
        let mut same = revisions.iter().rev().find(is_same);
        let mut digest = NO_IMAGE.to_owned();
        if has_image && (same.is_none() || spec["packagePullPolicy"] == "Always") {
            digest = self.resolve(&source).await?;
            same = same.filter(|revision| self.is_of(revision, &digest));
        }
        let identity = if has_image { digest.clone() } else { digest_of(source.given.to_string().as_bytes()) };
        let mut name = self.name_for(&identity);
        if revisions.iter().any(|revision| revision.name() == name && !has_same_config(&revision)) {
            name = self.name_for(&digest_of(format!("{identity} {}", runtime_config_of(&self.package)).as_bytes()));
        }
        let existing = same.or_else(|| revisions.iter().find(|revision| revision.name() == name));

        let highest = revisions.last().map_or(0, number_of);
        let mut wanted = existing.map_or_else(|| self.new_revision(&name, &digest, &revisions), |it| Value::clone(it));
        wanted["spec"]["image"] = spec["package"].clone();
        if existing.is_none_or(|revision| number_of(revision) < highest) {
            wanted["spec"]["revision"] = (highest + 1).into();
        }
        REPEATED.into_iter().for_each(|field| wanted["spec"][field] = spec[field].clone());
        wanted["spec"] = without_nulls(wanted["spec"].take());
        let cache = &self.manager.revisions[&self.id.kind];
        let revision = match existing {
            Some(existing) if existing["spec"] == wanted["spec"] => existing.clone(),
            Some(_) => cache.replace(&wanted).await?,
            None => cache.post(&wanted).await?,
        };
        self.current = Some(revision.name().to_owned());
        Ok(revision)
    }

    /// Crossplane's revisions tell their digest only by their name, in one of two ways.
    fn is_of(&self, revision: &Object, digest: &str) -> bool {
        if let Some(own) = revision.annotation(DIGEST) {
            return own == digest;
        }
        let with = |generation| digest_of(format!("{}|{generation}", digest.trim_start_matches("sha256:")).as_bytes());
        let mut identities = [digest.to_owned()].into_iter().chain((1..=self.package.generation()).map(with));
        identities.any(|identity| self.name_for(&identity) == revision.name())
    }

    fn name_for(&self, digest: &str) -> String {
        let digits = naming::truncate(digest.trim_start_matches("sha256:"), NAME_DIGITS);
        dns_label(&format!("{}-{digits}", naming::truncate(&self.id.name, NAME_BYTES)))
    }

    fn new_revision(&self, name: &str, digest: &str, others: &[Object]) -> Value {
        // It waits its turn while another is active.
        let state = if self.is_automatic() && !others.iter().any(is_active) { "Active" } else { "Inactive" };
        let mut spec = json!({"desiredState": state});
        let secrets = [("tlsServerSecretName", "server"), ("tlsClientSecretName", "client")];
        let count = [Kind::Configuration, Kind::Function, Kind::Provider].iter().position(|kind| *kind == self.id.kind);
        for (field, role) in secrets.into_iter().take(count.unwrap_or_default()) {
            let earlier = others.iter().find_map(|other| other["spec"][field].as_str());
            spec[field] = earlier.map_or_else(|| format!("{}-tls-{role}", self.id.name), str::to_owned).into();
        }
        let annotations = json!({DIGEST: digest, ESTABLISHED: NOT_ESTABLISHED});
        json!({
            "apiVersion": format!("{PACKAGES}/v1"),
            "kind": self.id.kind.revision_type().kind,
            "metadata": {"name": name, "labels": {PACKAGE: self.id.name}, "annotations": annotations},
            "spec": spec,
        })
    }

    /// Stops what inactive revisions still run, and deletes those beyond the history's limit.
    pub(super) async fn retire(&self) -> Result<(), Error> {
        let (manager, kind) = (self.manager, self.id.kind);
        for revision in manager.revisions[&kind].marked(&self.id.name).iter().filter(|it| it.is_deleting()) {
            manager.delete_revision(kind, revision).await?;
        }
        let mut history = manager.revisions_of(&self.id);
        history.retain(|revision| !is_active(revision));
        for revision in &history {
            self.stop(revision).await?;
        }
        let current = self.current.as_deref().unwrap_or(text(&self.package["status"]["currentRevision"]));
        history.retain(|revision| revision.name() != current);
        let limit = self.package["spec"]["revisionHistoryLimit"].as_u64().filter(|limit| *limit > 0);
        for revision in history.iter().rev().skip(limit.map_or(usize::MAX, |limit| limit as usize)) {
            manager.delete_revision(kind, &manager.revision(kind, revision.name()).unwrap_or(revision.clone())).await?;
        }
        Ok(())
    }
}
