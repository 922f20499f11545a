//! Acting as the chart's ServiceAccounts.

use std::path::PathBuf;

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{Api, PostParams};
use serde_json::{Value, json};

use corbel_sandbox::{Cluster, Info};

/// Where the chart is installed.
pub(crate) const SYSTEM: &str = "corbel-system";

/// Where [`log_in`] leaves an account's kubeconfig.
pub(crate) fn kubeconfig_of(info: &Info, account: &str) -> PathBuf {
    info.dir.path().join(format!("{account}.kubeconfig"))
}

/// Writes a kubeconfig with a token of one of the ServiceAccounts in [`SYSTEM`].
pub(crate) async fn log_in(cluster: &Cluster, info: &Info, account: &str) -> PathBuf {
    let request = serde_json::from_value(json!({"spec": {"audiences": [], "expirationSeconds": 86_400}})).unwrap();
    let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), SYSTEM);
    let granted = json!(accounts.create_token_request(account, &PostParams::default(), &request).await.unwrap());
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(info.dir.kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": granted["status"]["token"]});
    let path = kubeconfig_of(info, account);
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    path
}

/// Whether one of those accounts may use a verb on `PLURAL.GROUP` in every namespace.
pub(crate) async fn may(cluster: &Cluster, account: &str, verb: &str, resource: &str) -> bool {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:{SYSTEM}:{account}"),
        "resourceAttributes": {"verb": verb, "group": group, "resource": resource},
    }});
    let (reviews, review) =
        (Api::<SubjectAccessReview>::all(cluster.client()), serde_json::from_value(review).unwrap());
    json!(reviews.create(&PostParams::default(), &review).await.unwrap())["status"]["allowed"] == true
}
