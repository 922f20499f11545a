//! Crossplane's kinds in a cluster: installing their CRDs, and finding the version that is served.

use std::time::Duration;

use corbel_api::{ObjectKey, TypeRef};
use corbel_crossplane::kinds;
use corbel_runtime::{Cache, Error, Runtime};

/// Discovery learns of a new CRD a moment after it is established.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(100);
const DISCOVERY_ATTEMPTS: usize = 600;

#[derive(Clone, Copy)]
pub(super) struct Kind {
    group: &'static str,
    kind: &'static str,
    /// The controllers read the first that a cluster serves.
    versions: &'static [&'static str],
}

const fn kind(kind: &'static str, versions: &'static [&'static str]) -> Kind {
    Kind { group: corbel_crossplane::keys::GROUP, kind, versions }
}

pub(super) const DEFINITION: Kind = kind("CompositeResourceDefinition", &["v1", "v2"]);
pub(super) const COMPOSITION: Kind = kind("Composition", &["v1"]);
pub(super) const REVISION: Kind = kind("CompositionRevision", &["v1"]);
pub(super) const USAGE: Kind = kind("Usage", &["v1alpha1", "v1beta1"]);
pub(super) const CLUSTER_USAGE: Kind = Kind { group: "protection.crossplane.io", ..kind("ClusterUsage", &["v1beta1"]) };
pub(super) const NAMESPACED_USAGE: Kind = Kind { kind: "Usage", ..CLUSTER_USAGE };

/// Installs the CRDs that are missing, and updates Corbel's own. Crossplane's stay as they are.
pub(super) async fn install(cache: &Cache) -> Result<(), Error> {
    for crd in kinds::crds() {
        let key = ObjectKey::new(None, crd["metadata"]["name"].as_str().unwrap_or_default());
        let current = cache.api().get(&key).await?;
        match crate::crds::ensure(cache, current, crd, |current| kinds::is_ours(current)).await {
            Ok(_) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error),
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
}
