//! Usages, which refuse deletions and put a composite's own in order.

use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::*;
use crate::support::CONFIG_MAP;

async fn until_protected(sandbox: &Sandbox, kind: Kind<'_>, name: &str) {
    let api = sandbox.api(kind).await;
    let refusal = async || api.delete(name, &DeleteParams::default().dry_run()).await.err().map(|why| why.to_string());
    sandbox
        .eventually("deletion is refused", refusal, |why| why.as_ref().is_some_and(|why| why.contains("in use")))
        .await;
}

#[tokio::test]
async fn an_object_cannot_be_deleted_until_its_last_usage_is() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let usage: Kind = ("protection.crossplane.io/v1beta1", "Usage");
    let of = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": "settings"}});
    for name in ["first", "second"] {
        let spec = json!({"of": of, "reason": "production"});
        sandbox
            .apply_value(json!({"apiVersion": usage.0, "kind": usage.1, "metadata": {"name": name}, "spec": spec}))
            .await;
        sandbox.reports(usage, name, "waiting for the object of spec.of").await;
    }
    sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}").await;
    holds(&sandbox, usage, "second", "Ready").await;
    for name in ["first", "second"] {
        holds(&sandbox, usage, name, "Ready").await;
        until_protected(&sandbox, CONFIG_MAP, "settings").await;
        sandbox.delete(usage, name).await;
        sandbox.gone(usage, name).await;
    }
    sandbox.delete(CONFIG_MAP, "settings").await;
}

/// Restates UsageComposition.
#[tokio::test]
async fn deletion_finishes_in_the_order_that_a_composed_usage_gives() {
    let sandbox = stores().await;
    let labelled = |name: &str| {
        let mut resource = part(name, json!({}));
        resource["base"]["metadata"] = json!({"labels": {"role": name}});
        resource
    };
    let selecting = |role: &str| {
        let selector = json!({"matchControllerRef": true, "matchLabels": {"role": role}});
        json!({"apiVersion": PART.0, "kind": PART.1, "resourceSelector": selector})
    };
    let spec = json!({"of": selecting("cluster"), "by": selecting("release"), "replayDeletion": true});
    let usage = json!({"name": "usage", "base": {"apiVersion": "apiextensions.crossplane.io/v1beta1", "kind": "Usage", "spec": spec}});
    apply_composition(&sandbox, json!({"resources": [labelled("cluster"), labelled("release"), usage]})).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    let (cluster, release) = (part_of(&sandbox, "db", "cluster").await, part_of(&sandbox, "db", "release").await);
    until_protected(&sandbox, PART, name_of(&cluster)).await;

    sandbox.patch(PART, name_of(&release), json!({"metadata": {"finalizers": ["provider.example.org/busy"]}})).await;
    sandbox.delete(STORE, "db").await;
    let is_marked = |part: &Value| part["metadata"]["deletionTimestamp"].is_string();
    sandbox.until(PART, name_of(&release), "is marked", is_marked).await;
    until_protected(&sandbox, PART, name_of(&cluster)).await;
    sandbox.patch(PART, name_of(&release), json!({"metadata": {"finalizers": null}})).await;
    sandbox.gone(PART, name_of(&cluster)).await;
}

/// Restates UsageStandalone and UsageStandaloneCluster, with the test of the last Usage.
#[tokio::test]
async fn a_refused_deletion_names_the_usage_and_is_replayed_when_the_user_goes() {
    let sandbox = stores().await;
    let kinds =
        [("protection.crossplane.io/v1beta1", "ClusterUsage"), ("apiextensions.crossplane.io/v1beta1", "Usage")];
    for usage in kinds {
        let [name, used, user] = ["usage", "used", "user"].map(|name| format!("{name}-{}", sandbox.namespace));
        let [of, by] =
            [&used, &user].map(|name| json!({"apiVersion": PART.0, "kind": PART.1, "resourceRef": {"name": name}}));
        for name in [&used, &user] {
            sandbox.apply_spec(PART, name, json!({})).await;
        }
        sandbox.apply_spec(usage, &name, json!({"of": of, "by": by, "replayDeletion": true})).await;
        holds(&sandbox, usage, &name, "Ready").await;
        until_protected(&sandbox, PART, &used).await;
        let api = sandbox.api(PART).await;
        let attempt = async || {
            let refusal = api.delete(&used, &DeleteParams::default()).await.unwrap_err().to_string();
            assert!(refusal.contains(&format!("in use by {} {name}", usage.1)), "{refusal}");
            sandbox.get(PART, &used).await["metadata"]["annotations"].to_string()
        };
        sandbox.eventually("the attempt is noted", attempt, |noted| noted.contains("deletion-attempt")).await;
        sandbox.delete(PART, &user).await;
        sandbox.gone(usage, &name).await;
        sandbox.gone(PART, &used).await;
    }
}

#[tokio::test]
async fn a_usage_reaches_only_its_namespace_and_leaves_no_label_behind() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let (other, usage) = (sandbox.neighbour().await, ("protection.crossplane.io/v1beta1", "Usage"));
    let map = |namespace: &str, name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"namespace": namespace, "name": name}});
    for (place, name) in [(&sandbox, "app"), (&sandbox, "mine"), (&other, "theirs")] {
        place.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")).await;
    }
    let by = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": "app"}});
    sandbox.apply_spec(usage, "a", json!({"of": map(&sandbox.namespace, "mine"), "by": by})).await;
    until_protected(&sandbox, CONFIG_MAP, "mine").await;

    sandbox.apply_spec(usage, "a", json!({"of": map(&other.namespace, "theirs"), "by": by})).await;
    sandbox.reports(usage, "a", "outside this namespace").await;
    for (place, name) in [(&sandbox, "mine"), (&other, "theirs")] {
        let metadata = place.get(CONFIG_MAP, name).await["metadata"].take();
        assert!(metadata["labels"].is_null() && metadata["annotations"].is_null(), "{metadata}");
    }
    let consent = json!({"metadata": {"annotations": {"corbel.dev/usable-from": sandbox.namespace}}});
    other.patch(CONFIG_MAP, "theirs", consent).await;
    until_protected(&other, CONFIG_MAP, "theirs").await;
}
