//! The OpenTofu providers that a Configuration depends on.

use corbel_runtime::Error;
use serde_json::json;

use super::{Trouble, cluster_wide, lock::IS_DEPENDENCY, pass::Pass};
use crate::{TofuDependency, items};

impl Pass<'_> {
    /// Creates a Provider that is missing, and adds kinds to one that was created so. Any other is its author's to edit.
    pub(super) async fn require_tofu_providers(&self, needed: &[TofuDependency]) -> Result<(), Trouble> {
        for wanted in needed {
            let (name, what) = (wanted.name(), format!("the OpenTofu provider {} {}", wanted.source, wanted.version));
            let stored = match self.manager.read(TofuDependency::type_ref(), cluster_wide(name), self.waker).await {
                Err(Error::NotServed(_)) => {
                    return Err(Trouble::Lasts(format!("it needs {what}, and the cluster runs none")));
                }
                stored => stored?,
            };
            let provider = match (stored, wanted.provider()) {
                (None, None) => {
                    return Err(Trouble::Waits(format!("it needs {what}; create a Provider {name} at such a version")));
                }
                (None, Some(provider)) => {
                    let mut provider = provider.into_value();
                    provider["metadata"]["annotations"] = json!({IS_DEPENDENCY: "true"});
                    self.manager.keep(None, provider).await?
                }
                (Some(stored), _) if !wanted.fits(&stored) => {
                    return Err(Trouble::Waits(format!("it needs {what}, which the Provider {name} is not")));
                }
                (Some(stored), _) => stored,
            };
            let listed = items(&provider["spec"]["kinds"]).filter_map(|kind| kind.as_str());
            let missing: Vec<&str> =
                wanted.kinds.iter().map(String::as_str).filter(|it| listed.clone().all(|kind| kind != *it)).collect();
            if !missing.is_empty() && provider.annotation(IS_DEPENDENCY).is_none() {
                return Err(Trouble::Waits(format!("add {} to the kinds of the Provider {name}", missing.join(", "))));
            }
            if !missing.is_empty() {
                let patch = json!({"spec": {"kinds": Vec::from_iter(listed.chain(missing))}});
                self.manager.runtime.api(&provider.type_ref()).await?.patch(&provider, patch).await?;
            }
        }
        Ok(())
    }
}
