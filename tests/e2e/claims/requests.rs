//! What claims cost, by the API server's audit log.

use serde_json::{Value, json};

use crate::support::*;

const FLEET: Kind = ("bench.example.org/v1alpha1", "Fleet");
const WIDGET: Kind = ("bench.example.org/v1alpha1", "Widget");
const WORKLOAD: &str = include_str!("../../fleet/corbel.yaml");
const CLAIMS: u64 = 20;
/// What a claim's pass has to do with.
const KINDS: [&str; 7] =
    ["fleets", "widgets", "events", "secrets", "namespaces", "customresourcedefinitions", "compositions"];

fn fleet(name: &str) -> Value {
    json!({"apiVersion": FLEET.0, "kind": FLEET.1, "metadata": {"name": name}, "spec": {"region": "eu", "size": 1}})
}

#[tokio::test]
async fn quiet_at_rest_a_claim_costs_seven_writes_and_no_read_and_a_restart_nothing() {
    let mut sandbox = Sandbox::private(Options { audit: true, ..BARE }).await;
    // The providers read Secrets as they start, at a time of their own.
    sandbox.start_controllers(&["--controllers", "core"]);
    sandbox.apply(include_str!("../../fleet/widget.yaml")).await;
    sandbox.established("widgets.bench.example.org").await;
    sandbox.apply(WORKLOAD).await;
    sandbox.ready(DEFINITION, "fleets.bench.example.org").await;
    // The first claim pays for starting the watch on its children's kind.
    sandbox.ready(COMPOSITION, "fleet").await;
    sandbox.apply_value(fleet("first")).await;
    sandbox.ready(FLEET, "first").await;

    let before = sandbox.requests();
    for index in 0..CLAIMS {
        sandbox.apply_value(fleet(&format!("claim-{index}"))).await;
    }
    // The status is a pass's last write.
    let claims =
        sandbox.eventually("all are Ready", async || sandbox.list(FLEET).await, |all| all.iter().all(is_ready)).await;
    let cost = sandbox.requests().since(&before).filter(|_, resource| KINDS.contains(&resource));
    assert_eq!((cost.writes().total(), cost.reads().total()), (7 * CLAIMS, 0), "{cost:?}");
    assert_eq!(claims.len() as u64, CLAIMS + 1);
    assert_eq!(claims[0]["status"]["claimHistory"][1]["event"], "Created");
    assert!(sandbox.list(EVENT).await.is_empty());
    assert_eq!(sandbox.list(WIDGET).await.len() as u64, 5 * (CLAIMS + 1));

    let before = sandbox.requests();
    sandbox.restart_controllers(&[]).await;
    // Claims of a namespace get their passes in order, and a clean stop lets those under way finish.
    sandbox.apply_value(fleet("last")).await;
    sandbox.ready(FLEET, "last").await;
    sandbox.stop_controllers().await;
    let cost = sandbox.requests().since(&before).without(&["leases"]);
    assert!(cost.writes().total() <= 7, "{cost:?}");
    assert_eq!(cost.0["list fleets"], 1, "only the cache needs the claims: {cost:?}");

    sandbox.start_controllers(&[]);
    let before = sandbox.requests();
    sandbox.apply(&WORKLOAD.replace("-w4\"", "-changed\"")).await;
    let revision =
        sandbox.until(COMPOSITION, "fleet", "is seen", |seen| seen["status"]["observedGeneration"] == 2).await;
    let has_moved = |claim: &Value| is_ready(claim) && claim["status"]["revision"] == revision["status"]["revision"];
    sandbox.eventually("all claims follow", async || sandbox.list(FLEET).await, |all| all.iter().all(has_moved)).await;
    let cost =
        sandbox.requests().since(&before).writes().filter(|_, kind| matches!(kind, "fleets" | "widgets" | "events"));
    // The child and the status. The four claims of the first two waves also note their revision.
    assert!(cost.total() <= 2 * (CLAIMS + 2) + 4, "{cost:?}");
}

#[tokio::test]
async fn exactly_once_children_that_no_status_lists_are_found_and_go_with_their_claim() {
    let mut sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    sandbox.apply(include_str!("../../fleet/widget.yaml")).await;
    sandbox.established("widgets.bench.example.org").await;
    sandbox.apply(WORKLOAD).await;
    sandbox.ready(DEFINITION, "fleets.bench.example.org").await;
    for name in ["kept", "deleted"] {
        sandbox.apply_value(fleet(name)).await;
        sandbox.ready(FLEET, name).await;
    }
    let is_kept = |widget: &Value| widget["metadata"]["labels"]["corbel.dev/claim-name"] == "kept";
    let kept: Vec<Value> = sandbox.list(WIDGET).await.into_iter().filter(is_kept).collect();

    // As a kill just before the first status leaves them.
    sandbox.stop_controllers().await;
    let erase = kube::api::Patch::Merge(json!({"status": null}));
    for name in ["kept", "deleted"] {
        sandbox.api(FLEET).await.patch_status(name, &Default::default(), &erase).await.unwrap();
    }
    sandbox.delete(FLEET, "deleted").await;
    sandbox.start_controllers(&[]);
    sandbox.gone(FLEET, "deleted").await;
    let claim = sandbox.ready(FLEET, "kept").await;
    assert_eq!((claim["status"]["resources"].as_array().unwrap().len(), sandbox.list(WIDGET).await), (5, kept));
}
