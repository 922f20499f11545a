//! What the fleet workload costs, by the API server's audit log.

use std::ops::Range;

use kube::api::PostParams;
use serde_json::{Value, json};

use super::*;
use crate::support::{BARE, CRD, EVENT, Options, Requests};

const CLAIMS: u64 = 20;
const WIDGET: &str = include_str!("../../fleet/widget.yaml");

#[tokio::test]
async fn quiet_at_rest_a_claim_with_its_composite_costs_at_most_twelve_writes_and_no_read() {
    let mut sandbox = Sandbox::private(Options { audit: true, ..BARE }).await;
    sandbox.start_controllers(&LEGACY);
    sandbox.exists(CRD, "compositeresourcedefinitions.apiextensions.crossplane.io").await;
    let workloads = [
        ("one", include_str!("../../fleet/crossplane-v1.yaml"), "scope: Cluster", 12),
        ("two", include_str!("../../fleet/crossplane-v2.yaml"), "scope: Namespaced", 8),
    ];
    for (name, workload, scope, _) in workloads {
        install_widgets(&sandbox, name, scope).await;
        // Both workloads have the same names.
        sandbox.apply(&in_group(workload, name).replace("{name: fleet}", &format!("{{name: {name}}}"))).await;
        sandbox.api((&version_of(name), "Fleet")).await;
    }
    for xrd in ["xfleets.one.example.org", "fleets.two.example.org"] {
        holds(&sandbox, XRD, xrd, "Established").await;
    }
    for (name, .., budget) in workloads {
        let version = version_of(name);
        // The first claim starts the watches.
        provision(&sandbox, &version, 0..1).await;
        let cost = provision(&sandbox, &version, 1..1 + CLAIMS).await;
        eprintln!("{CLAIMS} claims of {name}: {cost:?}");
        assert_eq!(sandbox.list((&version, "Widget")).await.len() as u64, 5 * (1 + CLAIMS));
        assert!(cost.writes().total() <= budget * CLAIMS, "{cost:?}");
        assert_eq!(cost.reads(), Requests::default());
    }
    deletions_that_wait_share_one_read_of_the_crd(&mut sandbox, &version_of("two")).await;
    exactly_once_whenever_it_is_killed(&mut sandbox, &version_of("one"), 1 + CLAIMS).await;
}

fn in_group(text: &str, name: &str) -> String {
    text.replace("bench.example.org", &format!("{name}.example.org"))
}

fn version_of(name: &str) -> String {
    format!("{name}.example.org/v1alpha1")
}

async fn install_widgets(sandbox: &Sandbox, name: &str, scope: &str) {
    sandbox.apply(&in_group(WIDGET, name).replace("scope: Namespaced", scope)).await;
    sandbox.api((&version_of(name), "Widget")).await;
}

/// A start reads some CRDs too, so it compares a start that finds one deletion with a start that finds the others.
async fn deletions_that_wait_share_one_read_of_the_crd(sandbox: &mut Sandbox, version: &str) {
    let mut reads = Vec::new();
    for numbers in [0..1, 1..1 + CLAIMS] {
        sandbox.stop_controllers().await;
        for number in numbers.clone() {
            sandbox.delete((version, "Fleet"), &format!("fleet-{number}")).await;
        }
        let (before, left) = (sandbox.requests(), 1 + CLAIMS - numbers.end);
        sandbox.start_controllers(&LEGACY);
        let count = async || sandbox.list((version, "Fleet")).await.len() as u64;
        sandbox.eventually("they are gone", count, |count| *count == left).await;
        assert_eq!(sandbox.list((version, "Widget")).await.len() as u64, 5 * left);
        reads.push(sandbox.requests().since(&before).0["get customresourcedefinitions"]);
    }
    assert!(reads[1] < reads[0] + CLAIMS / 2, "{reads:?}");
}

/// Kills the controllers each time that they have made some progress on further claims.
async fn exactly_once_whenever_it_is_killed(sandbox: &mut Sandbox, version: &str, earlier: u64) {
    sandbox.kill_controllers();
    create(sandbox, version, earlier..earlier + CLAIMS).await;
    let all = (earlier + CLAIMS) as usize;
    for kind in ["XFleet", "Widget", "Widget"] {
        let count = sandbox.list((version, kind)).await.len();
        let _corbel = sandbox.spawn_controllers("corbel", &LEGACY);
        let counted = async || sandbox.list((version, kind)).await.len();
        sandbox.eventually("more are made", counted, |now| *now > count || *now >= 5 * all).await;
    }
    sandbox.start_controllers(&LEGACY);
    let are_ready = |claims: &Vec<Value>| claims.iter().all(|claim| is_true(claim, "Ready"));
    sandbox.eventually("all are Ready", async || sandbox.list((version, "Fleet")).await, are_ready).await;
    assert_eq!(sandbox.list((version, "XFleet")).await.len(), all);
    assert_eq!(sandbox.list((version, "Widget")).await.len(), 5 * all);
}

async fn create(sandbox: &Sandbox, version: &str, numbers: Range<u64>) {
    let api = sandbox.api((version, "Fleet")).await;
    for number in numbers {
        let (metadata, spec) = (json!({"name": format!("fleet-{number}")}), json!({"region": "a", "size": 1}));
        let claim = json!({"apiVersion": version, "kind": "Fleet", "metadata": metadata, "spec": spec});
        api.create(&PostParams::default(), &serde_json::from_value(claim).unwrap()).await.unwrap();
    }
}

/// Creates claims and returns what the controllers asked of the API server until they were Ready.
async fn provision(sandbox: &Sandbox, version: &str, numbers: Range<u64>) -> Requests {
    let before = sandbox.requests();
    create(sandbox, version, numbers.clone()).await;
    // A claim's event is the last thing written for it, and is in the claim's namespace.
    let is_available =
        |event: &&Value| event["reason"] == "Available" && event["involvedObject"]["apiVersion"] == version;
    let available = async || sandbox.list(EVENT).await.iter().filter(is_available).count() as u64;
    sandbox.eventually("the claims are Ready", available, |count| *count == numbers.end).await;
    let claims = sandbox.list((version, "Fleet")).await;
    assert!(claims.iter().all(|claim| is_true(claim, "Ready")), "{claims:?}");
    assert_eq!(claims.len() as u64, numbers.end);
    sandbox.requests().since(&before).without(&["leases"])
}
