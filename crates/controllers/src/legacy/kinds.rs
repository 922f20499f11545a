//! Crossplane's kinds, and CRDs for a cluster that lacks them.
//!
//! The schemas are open: the controllers report what is wrong with an object. Names and stored versions are
//! Crossplane's, so that it can replace these CRDs with its own.

use std::time::Duration;

use corbel_api::{ObjectKey, TypeRef};
use corbel_runtime::{Cache, Error, Runtime};
use serde_json::{Value, json};

/// Discovery learns of a new CRD a moment after it is established.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(100);
const DISCOVERY_ATTEMPTS: usize = 600;

#[derive(Clone, Copy)]
pub(super) struct Kind {
    group: &'static str,
    kind: &'static str,
    /// The first is stored. The controllers read the first that a cluster serves.
    versions: &'static [&'static str],
    short_names: &'static [&'static str],
    is_namespaced: bool,
    /// The conditions that `kubectl get` shows.
    conditions: &'static [&'static str],
}

const fn kind(kind: &'static str, versions: &'static [&'static str], short_names: &'static [&'static str]) -> Kind {
    Kind { group: corbel_crossplane::keys::GROUP, kind, versions, short_names, is_namespaced: false, conditions: &[] }
}

pub(super) const DEFINITION: Kind = Kind {
    conditions: &["Established", "Offered"],
    ..kind("CompositeResourceDefinition", &["v1", "v2"], &["xrd", "xrds"])
};
pub(super) const COMPOSITION: Kind = kind("Composition", &["v1"], &["comp"]);
pub(super) const REVISION: Kind = kind("CompositionRevision", &["v1"], &["comprev"]);
const ENVIRONMENT_CONFIG: Kind = kind("EnvironmentConfig", &["v1beta1", "v1alpha1"], &["envcfg"]);
pub(super) const USAGE: Kind = Kind { conditions: &["Ready"], ..kind("Usage", &["v1alpha1", "v1beta1"], &[]) };
pub(super) const CLUSTER_USAGE: Kind =
    Kind { group: "protection.crossplane.io", kind: "ClusterUsage", versions: &["v1beta1"], ..USAGE };
pub(super) const NAMESPACED_USAGE: Kind = Kind { kind: "Usage", is_namespaced: true, ..CLUSTER_USAGE };
const FUNCTION: Kind = Kind { group: "pkg.crossplane.io", ..kind("Function", &["v1", "v1beta1"], &[]) };

/// The CRDs that legacy mode installs where they are missing.
pub fn crds() -> Vec<Value> {
    [FUNCTION, ENVIRONMENT_CONFIG, USAGE, NAMESPACED_USAGE, CLUSTER_USAGE, REVISION, COMPOSITION, DEFINITION]
        .map(Kind::crd)
        .into()
}

/// A CRD that is there stays as it is, whoever made it.
pub(super) async fn install(cache: &Cache) -> Result<(), Error> {
    for crd in crds() {
        let key = ObjectKey::new(None, crd["metadata"]["name"].as_str().unwrap_or_default());
        if cache.api().get(&key).await?.is_none() {
            tracing::info!(crd = %key, "installing");
            match cache.post(&crd).await {
                Ok(_) | Err(Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

impl Kind {
    pub(super) fn type_ref(self) -> TypeRef {
        self.at(self.versions[0])
    }

    fn at(self, version: &str) -> TypeRef {
        TypeRef::new(format!("{}/{version}", self.group), self.kind)
    }

    pub(super) async fn cache(self, runtime: &Runtime) -> Result<Cache, Error> {
        for _ in 0..DISCOVERY_ATTEMPTS {
            for version in self.versions {
                match crate::synced_cache(runtime, self.at(version), None).await {
                    Err(Error::NotServed(_)) => {}
                    result => return result,
                }
            }
            tokio::time::sleep(DISCOVERY_PAUSE).await;
        }
        Err(Error::NotServed(self.type_ref()))
    }

    fn crd(self) -> Value {
        let plural = format!("{}s", self.kind.to_lowercase());
        let versions: Vec<Value> = self.versions.iter().map(|version| self.version(version)).collect();
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{}", self.group)},
            "spec": {
                "group": self.group,
                "names": {"kind": self.kind, "plural": plural, "shortNames": self.short_names, "categories": ["crossplane"]},
                "scope": if self.is_namespaced { "Namespaced" } else { "Cluster" },
                "versions": versions,
            },
        })
    }

    fn version(self, name: &str) -> Value {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let content = if self.kind == ENVIRONMENT_CONFIG.kind { "data" } else { "spec" };
        let mut schema = json!({"type": "object", "properties": {content: open, "status": open}});
        if self.kind == DEFINITION.kind {
            // The stored scope is all that tells the two versions apart.
            let default = if name == "v1" { "LegacyCluster" } else { "Namespaced" };
            schema["properties"]["spec"]["properties"] = json!({"scope": {"type": "string", "default": default}});
        }
        let column =
            |name: &str, type_name: &str, path: &str| json!({"name": name, "type": type_name, "jsonPath": path});
        let condition =
            |name: &&str| column(name, "string", &format!(".status.conditions[?(@.type=='{name}')].status"));
        let mut columns: Vec<Value> = self.conditions.iter().map(condition).collect();
        columns.extend((self.kind == REVISION.kind).then(|| column("Revision", "integer", ".spec.revision")));
        columns.push(column("Age", "date", ".metadata.creationTimestamp"));
        json!({
            "name": name,
            "served": true,
            "storage": name == self.versions[0],
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}},
            "additionalPrinterColumns": columns,
        })
    }
}
