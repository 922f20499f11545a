//! Gives a sandbox the chart's ServiceAccounts and roles, and then does a platform team's part.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use corbel_sandbox::{Cluster, Info};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::accounts::{log_in, may};
use super::{CRD, background, name_of, poll, tools};

const RBAC: &str = "rbac.authorization.k8s.io";
/// A domain for tests of the rights that the package manager gives.
pub(crate) const UNGRANTED: &str = "ungranted.test";
/// The groups on which the chart alone must give Corbel what it needs.
const CHARTS_GROUPS: [&str; 5] =
    ["corbel.dev", "apiextensions.crossplane.io", "pkg.crossplane.io", "protection.crossplane.io", UNGRANTED];

const TOFU_PROVIDERS: &str = "tofu.providers={aws,azurerm,google,kubernetes,random,tls,fetched,upgraded,watched}";

/// The CRDs whose kinds have been granted, or are about to be.
type Grants = BTreeMap<String, Arc<OnceCell<()>>>;

/// Those of each sandbox that has the accounts.
static GRANTS: Mutex<BTreeMap<PathBuf, Grants>> = Mutex::new(BTreeMap::new());

/// Applies the accounts and roles, and leaves a kubeconfig for each account.
pub(super) async fn install(info: &Info) {
    static CHART: OnceCell<Vec<Value>> = OnceCell::const_new();
    static CATALOG: OnceCell<Vec<Value>> = OnceCell::const_new();
    let mut objects = CHART.get_or_init(from_the_chart).await.clone();
    objects.extend(corbel_sandbox::parse_yaml(include_str!("../fixtures/rights.yaml")).unwrap());
    if info.options.catalog {
        objects.extend_from_slice(CATALOG.get_or_init(|| tools::export(&["rbac", "compositions"])).await);
    }
    let cluster = Cluster::connect(&info.dir.kubeconfig()).await.unwrap();
    futures::future::try_join_all(objects.iter().map(|object| cluster.apply(object))).await.unwrap();

    let mut granted = BTreeMap::new();
    for object in &objects {
        if object["kind"] == "ServiceAccount" {
            log_in(&cluster, info, name_of(object)).await;
        } else if object["metadata"]["labels"]["corbel.dev/aggregate-to-core"] == "true" {
            let rule = &object["rules"][0];
            let [verb, resource, group] =
                ["verbs", "resources", "apiGroups"].map(|list| rule[list][0].as_str().unwrap());
            until_core_may(&cluster, verb, &format!("{resource}.{group}")).await;
        }
        let exported = name_of(object).strip_prefix("corbel:claims:");
        granted.extend(exported.map(|crd| (crd.to_owned(), Arc::new(OnceCell::new_with(Some(()))))));
    }
    GRANTS.lock().unwrap().insert(info.dir.path().to_owned(), granted);
    let owned = info.clone();
    background::spawn(info, |cluster| grant_as_crds_appear(cluster, owned));
}

/// Grants the kinds that `object` defines, if any, before it is applied, so that no test sees a refusal on the way.
pub(super) async fn grant_kinds_of(cluster: &Cluster, info: &Info, object: &Value) {
    if !object["kind"].as_str().is_some_and(|kind| kind.ends_with("Definition")) {
        return;
    }
    let spec = &object["spec"];
    let Some(group) = spec["group"].as_str().filter(|group| !CHARTS_GROUPS.iter().any(|ours| group.ends_with(ours)))
    else {
        return;
    };
    for plural in ["names", "claimNames"].into_iter().filter_map(|names| spec[names]["plural"].as_str()) {
        let crd = format!("{plural}.{group}");
        let grant =
            GRANTS.lock().unwrap().get_mut(info.dir.path()).map(|all| all.entry(crd.clone()).or_default().clone());
        let Some(grant) = grant else { return };
        let role = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRole",
            "metadata": {"name": format!("fixture:{crd}"), "labels": {"corbel.dev/aggregate-to-core": "true"}},
            "rules": [
                {"apiGroups": [group], "resources": [plural], "verbs": ["get", "list", "watch", "create", "patch", "delete"]},
                {"apiGroups": [group], "resources": [format!("{plural}/status")], "verbs": ["update"]},
            ],
        });
        // A test may be trying a name that nothing can have.
        let apply = async || {
            if cluster.apply(&role).await.is_ok() {
                until_core_may(cluster, "delete", &crd).await;
            }
        };
        grant.get_or_init(apply).await;
    }
}

/// Covers what tests apply with kubectl.
async fn grant_as_crds_appear(cluster: Cluster, info: Info) {
    let Ok(crds) = cluster.api(CRD.0, CRD.1, None).await else { return };
    let (sender, mut appeared) = tokio::sync::mpsc::unbounded_channel();
    let grant = async {
        while let Some(crd) = appeared.recv().await {
            grant_kinds_of(&cluster, &info, &crd).await;
        }
    };
    tokio::join!(background::follow(crds, |crd, _| drop(sender.send(crd))), grant);
}

async fn from_the_chart() -> Vec<Value> {
    let values = ["legacy.enabled=true", "packages.enabled=true", "tofu.enabled=true", TOFU_PROVIDERS];
    let mut objects = tools::render_chart(&values).await;
    objects.retain(|object| {
        object["kind"] == "ServiceAccount"
            || object["apiVersion"] == format!("{RBAC}/v1")
            || name_of(object).starts_with("corbel-tofu-")
    });
    objects
}

async fn until_core_may(cluster: &Cluster, verb: &str, resource: &str) {
    let allowed = poll(async || may(cluster, "corbel-core", verb, resource).await, |is_allowed| *is_allowed).await;
    assert!(allowed.is_ok(), "the right to {verb} {resource} did not reach corbel-core");
}
