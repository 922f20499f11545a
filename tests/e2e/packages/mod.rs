//! The package manager, against a real registry. No pod runs here; the pod suite has those.
//!
//! A comment that starts with "Restates" names the end-to-end tests of Crossplane whose behaviour a test covers.

mod activation;
mod authoring;
mod dependencies;
mod images;
mod migration;
mod providers;
mod registry;
mod runtimes;

use std::time::Duration;

use serde_json::{Value, json};

use self::registry::Registry;
use crate::legacy::{XRD, holds, is_true};
use crate::support::*;

const PROVIDER: Kind = ("pkg.crossplane.io/v1", "Provider");
const FUNCTION: Kind = ("pkg.crossplane.io/v1", "Function");
const CONFIGURATION: Kind = ("pkg.crossplane.io/v1", "Configuration");
const PROVIDER_REVISION: Kind = ("pkg.crossplane.io/v1", "ProviderRevision");
const IMAGE_CONFIG: Kind = ("pkg.crossplane.io/v1beta1", "ImageConfig");
const RUNTIME_CONFIG: Kind = ("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig");
const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const PODS_NAMESPACE: &str = "crossplane-system";
const MANAGER: [&str; 3] = ["--controllers", "core,packages", "--crossplane"];

/// A sandbox with the package manager, and a registry of the test's own.
struct Site {
    sandbox: Sandbox,
    /// The namespace of packages' pods.
    system: Sandbox,
    registry: Registry,
}

impl Site {
    async fn shared() -> Self {
        Self::around(Sandbox::shared_with_packages().await).await
    }

    async fn private(flags: &[&str]) -> Self {
        let mut sandbox = Sandbox::private(Options { crossplane: true, ..BARE }).await;
        sandbox.start_controllers(&[&MANAGER, flags].concat());
        Self::around(sandbox).await
    }

    async fn around(sandbox: Sandbox) -> Self {
        sandbox.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {PODS_NAMESPACE}}}}}")).await;
        Self { system: sandbox.within(PODS_NAMESPACE).await, registry: Registry::start().await, sandbox }
    }

    /// A cluster-wide name that is this test's own.
    fn own(&self, name: &str) -> String {
        format!("{name}-{}", self.sandbox.namespace)
    }

    fn group(&self) -> String {
        format!("{}.example.org", self.sandbox.namespace)
    }

    /// Applies a package at `PATH:TAG` of the registry, with further fields.
    async fn install(&self, kind: Kind<'_>, name: &str, path: &str, mut spec: Value) {
        spec["package"] = self.registry.name(path).into();
        self.sandbox.apply_spec(kind, name, spec).await;
    }

    /// Waits until a package is Installed and Healthy at a version, reporting pods as available meanwhile.
    async fn healthy(&self, kind: Kind<'_>, name: &str, version: &str) -> Value {
        let is_healthy = |package: &Value| {
            let current = package["status"]["currentIdentifier"].as_str().unwrap_or_default();
            current.ends_with(version) && is_true(package, "Installed") && is_true(package, "Healthy")
        };
        let pods = async {
            loop {
                self.system.run_pods().await;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        let what = format!("is Healthy at {version}");
        tokio::select! {
            package = self.sandbox.until(kind, name, &what, is_healthy) => package,
            never = pods => never,
        }
    }

    /// A provider's CRD in this test's group. Its last version is the stored one.
    fn crd(&self, kind: &str, versions: &[&str]) -> Value {
        let (plural, group) = (format!("{}s", kind.to_lowercase()), self.group());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version = |name: &&str| json!({"name": name, "served": true, "storage": versions.last() == Some(name), "schema": schema});
        let versions: Value = versions.iter().map(version).collect();
        let spec = json!({"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": versions});
        json!({"apiVersion": CRD.0, "kind": CRD.1, "metadata": {"name": format!("{plural}.{group}")}, "spec": spec})
    }

    /// An entry of `dependsOn`.
    fn need(&self, kind: Kind<'_>, path: &str, version: &str) -> Value {
        json!({"apiVersion": kind.0, "kind": kind.1, "package": self.registry.name(path), "version": version})
    }
}

#[track_caller]
fn revision_of(package: &Value) -> &str {
    package["status"]["currentRevision"].as_str().unwrap()
}

/// The container of a package's Deployment.
fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}
