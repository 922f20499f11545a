//! The roles for people. Crossplane's chart has them too, and they are made again once it has taken them away.

use std::{sync::Arc, time::Duration};

use corbel_api::{LabelSelector, Object, TypeRef};
use corbel_crossplane::yaml;
use corbel_runtime::{Error, Next, Waker};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Manager, cluster_wide, roles::RBAC};

/// Label on such a role, where Corbel has made it.
pub(crate) const IS_STANDARD: &str = "corbel.dev/standard-role";
/// In seconds. One that was interrupted stays under way for ever.
const LONGEST_UNINSTALL: i64 = 120;

fn all() -> Vec<Value> {
    let mut roles = yaml::read_manifests(include_str!("../../roles.yaml")).expect("a test reads the file");
    for role in &mut roles {
        (role["apiVersion"], role["metadata"]["labels"][IS_STANDARD]) = (format!("{RBAC}/v1").into(), "true".into());
    }
    roles
}

/// Whether Kubernetes has made a deleted aggregated role again, as it can, with nothing but its rules.
fn is_husk(role: &Object) -> bool {
    let writers = role["metadata"]["managedFields"].as_array().map(Vec::as_slice);
    matches!(writers, Some([only]) if only["manager"] == "clusterrole-aggregation-controller")
}

/// One that exists stays as it is.
pub(super) async fn keep(manager: Arc<Manager>, waker: Waker) -> Result<Next, Error> {
    // Nothing takes the place of the role of Crossplane's core, and its husk would keep that chart from coming back.
    let core =
        manager.read(TypeRef::new(format!("{RBAC}/v1"), "ClusterRole"), cluster_wide("crossplane"), &waker).await?;
    if let Some(husk) = core.filter(is_husk) {
        manager.delete(&husk).await?;
    }
    let mut next = Next::Idle;
    for wanted in all() {
        let stored = manager.stored(&wanted.clone().into(), &waker).await?;
        if stored.as_ref().is_none_or(is_husk) {
            if !is_helm_uninstalling(&manager).await? {
                manager.keep(stored, wanted).await?;
                continue;
            }
            next = Next::After(Duration::from_secs(1));
            if let Some(husk) = stored {
                manager.delete(&husk).await?;
            }
        }
    }
    Ok(next)
}

/// `helm uninstall --wait` fails if a role is back before it has seen all of them gone.
async fn is_helm_uninstalling(manager: &Manager) -> Result<bool, Error> {
    let selector = LabelSelector::deserialize(json!({"matchLabels": {"owner": "helm", "status": "uninstalling"}})).ok();
    let secrets = manager.runtime.api(&TypeRef::secret()).await?;
    let releases = secrets.list(Some(&manager.options.namespace), selector.as_ref()).await?;
    let began = |release: &Object| release.label("modifiedAt")?.parse::<i64>().ok();
    Ok(releases
        .iter()
        .filter_map(began)
        .any(|at| jiff::Timestamp::now().as_second().saturating_sub(at) < LONGEST_UNINSTALL))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_role_that_gathers_others_has_a_base() {
        let all = super::all();
        let selectors =
            all.iter().filter_map(|it| it["aggregationRule"]["clusterRoleSelectors"][0]["matchLabels"].as_object());
        let labels: Vec<&String> = selectors.flat_map(|labels| labels.keys()).collect();
        assert_eq!(labels.len(), 4);
        assert!(labels.iter().all(|label| all.iter().any(|role| role["metadata"]["labels"][label] == "true")));
    }
}
