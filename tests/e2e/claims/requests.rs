//! What claims cost, by the API server's own counters.

use serde_json::{Value, json};

use crate::support::*;

const FLEET: Kind = ("bench.example.org/v1alpha1", "Fleet");
const WIDGET: Kind = ("bench.example.org/v1alpha1", "Widget");
const WORKLOAD: &str = include_str!("../../fleet/corbel.yaml");
const CLAIMS: u64 = 20;
/// What a claim's pass has to do with. The providers may still be listing their own kinds.
const KINDS: [&str; 7] =
    ["fleets", "widgets", "events", "secrets", "namespaces", "customresourcedefinitions", "compositions"];

fn fleet(name: &str) -> Value {
    json!({"apiVersion": FLEET.0, "kind": FLEET.1, "metadata": {"name": name}, "spec": {"region": "eu", "size": 1}})
}

/// Waits until every claim has its Ready event, which is a pass's last write. Returns how many lists that took.
async fn settle(sandbox: &Sandbox, claims: u64) -> u64 {
    let mut lists = 0;
    let count = async || {
        lists += 1;
        sandbox.list(EVENT).await.iter().filter(|event| event["reason"] == "Available").count() as u64
    };
    sandbox.eventually("all claims are Ready", count, |ready| *ready == claims).await;
    lists
}

#[tokio::test]
async fn quiet_at_rest_a_claim_costs_nine_writes_and_no_read_and_a_restart_nothing() {
    let mut sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    sandbox.apply(include_str!("../../fleet/widget.yaml")).await;
    sandbox.established("widgets.bench.example.org").await;
    sandbox.apply(WORKLOAD).await;
    sandbox.ready(DEFINITION, "fleets.bench.example.org").await;
    sandbox.silence_controller_manager().await;
    // The first claim pays for starting the watch on its children's kind.
    sandbox.apply_value(fleet("first")).await;
    sandbox.until_counted_as_available(FLEET.0, 1).await;

    let before = sandbox.requests().await;
    for index in 0..CLAIMS {
        sandbox.apply_value(fleet(&format!("claim-{index}"))).await;
    }
    let lists = settle(&sandbox, CLAIMS + 1).await;
    let cost = sandbox.requests().await.since(&before).filter(|_, resource| KINDS.contains(&resource));
    assert!(cost.writes().total() - CLAIMS <= 9 * CLAIMS, "{cost:?}");
    assert_eq!(cost.reads().total(), lists, "{cost:?}");
    assert_eq!(sandbox.list(WIDGET).await.len() as u64, 5 * (CLAIMS + 1));

    let before = sandbox.requests().await;
    sandbox.restart_controllers(&[]).await;
    // Claims of a namespace get their passes in order, and a clean stop lets those under way finish.
    sandbox.apply_value(fleet("last")).await;
    settle(&sandbox, CLAIMS + 2).await;
    sandbox.stop_controllers().await;
    let cost = sandbox.requests().await.since(&before).writes().without(&["leases"]);
    assert!(cost.total() <= 1 + 9, "{cost:?}");

    sandbox.start_controllers(&[]);
    let before = sandbox.requests().await;
    sandbox.apply(&WORKLOAD.replace("-w4\"", "-changed\"")).await;
    let revision =
        sandbox.until(COMPOSITION, "fleet", "is seen", |seen| seen["status"]["observedGeneration"] == 2).await;
    let has_moved = |claim: &Value| is_ready(claim) && claim["status"]["revision"] == revision["status"]["revision"];
    sandbox.eventually("all claims follow", async || sandbox.list(FLEET).await, |all| all.iter().all(has_moved)).await;
    let cost = sandbox
        .requests()
        .await
        .since(&before)
        .writes()
        .filter(|_, kind| matches!(kind, "fleets" | "widgets" | "events"));
    assert!(cost.total() <= (1 + 2) * (CLAIMS + 2), "{cost:?}");
}
