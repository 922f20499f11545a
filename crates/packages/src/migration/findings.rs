//! What would stop working without Crossplane.

use corbel_api::Object;
use corbel_crossplane::{Composition, Definition, keys::PACKAGES};
use corbel_runtime::{Error, Runtime};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{
    all,
    survey::{Survey, container, has_flag, of_crossplane},
};
use crate::{
    items,
    manager::{ImageConfigs, is_active},
    reference, text,
};

/// Crossplane logs in to these with its pod's cloud identity.
const CLOUD_REGISTRIES: [&str; 4] = [".amazonaws.com", ".azurecr.io", ".pkg.dev", "gcr.io"];

/// Whether a finding stops the migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something that runs would stop.
    Blocker,
    /// Something will work differently.
    Warning,
}

/// One thing to know before a migration.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Whether it stops the migration.
    pub severity: Severity,
    /// The object that it is about.
    pub about: String,
    /// What would happen, and what to do.
    pub message: String,
}

#[derive(Default)]
pub(super) struct Findings(pub(super) Vec<Finding>);

impl Findings {
    pub(super) fn add(&mut self, severity: Severity, about: impl std::fmt::Debug, message: impl Into<String>) {
        self.0.push(Finding {
            severity,
            about: format!("{about:?}").trim_matches('"').to_owned(),
            message: message.into(),
        });
    }
}

pub(super) async fn of(runtime: &Runtime, survey: &Survey) -> Result<Vec<Finding>, Error> {
    let mut found = Findings::default();
    installations(survey, &mut found);
    features(runtime, &mut found).await?;
    packages(runtime, survey, &mut found).await?;
    found.0.sort_by_key(|finding| finding.severity);
    Ok(found.0)
}

fn is_held(lease: &Object) -> bool {
    let spec = &lease["spec"];
    let term = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64().unwrap_or(60));
    let renewed = text(&spec["renewTime"]).parse::<Timestamp>();
    !text(&spec["holderIdentity"]).is_empty() && renewed.is_ok_and(|at| Timestamp::now().duration_since(at) < term)
}

fn installations(survey: &Survey, found: &mut Findings) {
    if !survey.corbels_lease.as_ref().is_some_and(is_held) {
        let way =
            "install its chart with legacy.enabled and packages.enabled; it stands by until this command hands over";
        found.add(Severity::Blocker, "Corbel", format!("its package manager is not running: {way}"));
    }
    let flag = format!("--packages-namespace={}", survey.namespace);
    if let Some(manager) = survey.corbels_manager.as_ref().filter(|manager| !has_flag(manager, &flag)) {
        found.add(Severity::Blocker, manager, format!("set the chart's packages.namespace to {}", survey.namespace));
    }
    let Some(core) = &survey.core else {
        for lease in survey.lease.iter().filter(|lease| is_held(lease)) {
            found.add(
                Severity::Blocker,
                lease,
                "Crossplane runs, but not as a Deployment labelled app=crossplane; stop it",
            );
        }
        return;
    };
    let variable =
        |name: &str| items(&container(core)["env"]).find(|it| it["name"] == name).map(|it| text(&it["value"]));
    if variable("LEADER_ELECTION") == Some("false") && core["spec"]["replicas"] != 0 {
        found.add(
            Severity::Warning,
            core,
            "it has no Lease, so Corbel does not stand by for it; stop it before Corbel starts",
        );
    }
    let is_synced = |key: &String| key.starts_with("argocd.argoproj.io/") || key.contains(".toolkit.fluxcd.io/");
    let keys = ["labels", "annotations"]
        .into_iter()
        .filter_map(|it| core["metadata"][it].as_object())
        .flat_map(|it| it.keys());
    if keys.into_iter().any(is_synced) {
        found.add(
            Severity::Warning,
            core,
            "Argo CD or Flux would start it again, and Corbel would give way; suspend that sync",
        );
    }
    let moves =
        [("--enable-dependency-version-downgrades", "all"), ("--enable-dependency-version-upgrades", "upgrades")];
    if let Some((_, value)) = moves.iter().find(|(flag, _)| has_flag(core, flag)) {
        found.add(
            Severity::Warning,
            core,
            format!("it moves dependencies; for the same, set packages.dependencyChanges to {value}"),
        );
    }
    for name in ["CA_BUNDLE_PATH", "HTTPS_PROXY"].into_iter().filter(|name| variable(name).is_some()) {
        let own = name.replace("CA_BUNDLE_PATH", "SSL_CERT_FILE");
        found.add(
            Severity::Warning,
            core,
            format!("it reaches registries with {name}; give {own} in packages.extraEnv"),
        );
    }
}

async fn features(runtime: &Runtime, found: &mut Findings) -> Result<(), Error> {
    for kind in ["CronOperation", "WatchOperation", "Operation"] {
        for operation in all(runtime, "ops.crossplane.io/v1alpha1", kind).await? {
            let is_over = operation.condition("Succeeded").is_some_and(|it| it["status"] != "Unknown");
            if !is_over {
                found.add(
                    Severity::Blocker,
                    operation,
                    "Corbel does not run Operations; replace it with a Job or a CronJob",
                );
            }
        }
    }
    for store in
        all(runtime, "secrets.crossplane.io/v1alpha1", "StoreConfig").await?.iter().filter(|it| it.name() != "default")
    {
        found.add(
            Severity::Blocker,
            store,
            "Corbel writes to no external secret store; use writeConnectionSecretToRef",
        );
    }
    let definitions = of_crossplane(runtime, "CompositeResourceDefinition").await?;
    let compositions = of_crossplane(runtime, "Composition").await?;
    let read = definitions.iter().map(|it| (it, Definition::read(it).1));
    for (object, diagnostics) in read.chain(compositions.iter().map(|it| (it, Composition::read(it).1))) {
        for diagnostic in diagnostics {
            found.add(
                if diagnostic.is_error() { Severity::Blocker } else { Severity::Warning },
                object,
                diagnostic.to_string(),
            );
        }
    }
    Ok(())
}

async fn packages(runtime: &Runtime, survey: &Survey, found: &mut Findings) -> Result<(), Error> {
    let beta = format!("{PACKAGES}/v1beta1");
    let configs = ImageConfigs(all(runtime, &beta, "ImageConfig").await?);
    let runtime_configs = all(runtime, &beta, "DeploymentRuntimeConfig").await?;
    for object in survey.packages.iter().chain(&configs.0).chain(&runtime_configs).filter(|it| survey.is_in_release(it))
    {
        found.add(
            Severity::Blocker,
            object,
            "it is part of Crossplane's Helm release, whose removal would delete it; move it out",
        );
    }
    for config in &configs.0 {
        let mut authorities = items(&config["spec"]["verification"]["cosign"]["authorities"]);
        if authorities.any(|it| it["key"].is_null() || !it["attestations"].is_null()) {
            let message =
                "Corbel verifies signatures only by key, so it refuses new versions that have no other authority";
            found.add(Severity::Warning, config, message);
        }
    }
    let shared_secrets =
        survey.local("ServiceAccount", survey.account()).is_some_and(|it| !it["imagePullSecrets"].is_null());
    for package in &survey.packages {
        let (spec, name) = (&package["spec"], text(&package["spec"]["package"]));
        if !spec["controllerConfigRef"].is_null() {
            found.add(Severity::Blocker, package, "Corbel ignores ControllerConfigs; use a DeploymentRuntimeConfig");
        }
        if spec["packagePullPolicy"] == "Never" {
            found.add(
                Severity::Warning,
                package,
                "Corbel has no cache of packages, so its next version needs a registry",
            );
        }
        if package.condition("Healthy").is_some_and(|healthy| healthy["status"] != "True") {
            found.add(Severity::Warning, package, "it is not Healthy");
        }
        let has_secret =
            shared_secrets || !spec["packagePullSecrets"].is_null() || configs.best(name, "/registry").is_some();
        match reference(name) {
            Err(_) if spec.is_null() => {}
            Err(error) => found.add(Severity::Blocker, package, error.to_string()),
            Ok(image) if image.to_string() != name => {
                found.add(
                    Severity::Warning,
                    package,
                    format!("it names no registry, so its next version comes from {}", image.host),
                );
            }
            Ok(image) if !has_secret && CLOUD_REGISTRIES.iter().any(|host| image.host.ends_with(host)) => {
                found.add(
                    Severity::Warning,
                    package,
                    "Corbel uses no cloud identity; if the registry is private, give a pull secret",
                );
            }
            Ok(_) => {}
        }
    }
    for revision in survey.revisions.iter().filter(|revision| is_active(revision)) {
        if items(&revision["status"]["objectRefs"]).any(|it| text(&it["apiVersion"]).starts_with("ops.crossplane.io/"))
        {
            found.add(
                Severity::Warning,
                revision,
                "it holds Operations, so Corbel refuses its next version if that does too",
            );
        }
    }
    Ok(())
}
