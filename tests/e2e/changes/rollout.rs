//! Rollouts, and `corbel rollout`.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{CLAIMS, all_reach, fleet, parts, reaches};
use crate::support::*;

const WAVES: &str = "
rollout:
  maxInFlight: 40
  waves:
  - {name: canary, claimSelector: {matchLabels: {canary: 'true'}}, soak: 1s, manualGate: true}
  - {name: quarter, percent: 25, manualGate: true}
";

/// The API server refuses this label, so a claim that gets it stalls.
const BAD_RESOURCE: &str =
    "- {name: bad, template: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {a: 'no {{claim.spec.text}}'}}}}\n";

fn version(number: u32) -> String {
    format!(
        "resources:\n- {{name: main, template: {{apiVersion: test.example.org/v1, kind: Part, spec: {{release: {number}}}}}}}\n"
    )
}

async fn rollout(sandbox: &Sandbox, words: &[&str]) -> Ran {
    sandbox.corbel(&[&["rollout"], words, &[&sandbox.namespace]].concat()).await
}

async fn claims_on(sandbox: &Sandbox, revision: &str) -> BTreeSet<String> {
    let claims = sandbox.list(THING).await;
    claims
        .iter()
        .filter(|claim| claim["status"]["revision"] == revision)
        .map(|claim| name_of(claim).to_owned())
        .collect()
}

#[tokio::test]
async fn on_200_claims_a_bad_revision_stops_in_the_first_wave_a_revert_restores_all_and_a_kill_skips_no_gate() {
    let (mut sandbox, first) = fleet(&(version(1) + WAVES)).await;
    let before = parts(&sandbox).await;
    let canaries: BTreeSet<String> = (0..5).map(|index| format!("claim-{index}")).collect();

    let bad = sandbox.compose(&(version(2) + BAD_RESOURCE + WAVES)).await;
    let halted = reaches(&sandbox, "Halted").await;
    assert!(
        condition(&halted, "Stalled")["message"].as_str().unwrap().contains("bad: ConfigMap"),
        "{}",
        halted["status"]
    );
    assert_eq!(rollout(&sandbox, &["status", "--watch"]).await.code, Some(1));
    sandbox.eventually("the canaries have moved", async || claims_on(&sandbox, &bad).await, |on| *on == canaries).await;
    let touched = parts(&sandbox).await.into_iter().filter(|(name, part)| before[name] != *part);
    let touched: BTreeSet<String> = touched
        .map(|(_, part)| part["metadata"]["labels"]["corbel.dev/claim-name"].as_str().unwrap().to_owned())
        .collect();
    assert!(touched.is_subset(&canaries), "{touched:?}");

    assert_eq!(sandbox.compose(&(version(1) + WAVES)).await, first);
    all_reach(&sandbox, &first, is_ready).await;
    sandbox.ready(COMPOSITION, &sandbox.namespace).await;
    for (name, part) in parts(&sandbox).await {
        assert_eq!((uid_of(&part), &part["spec"]), (uid_of(&before[&name]), &before[&name]["spec"]));
    }

    let good = sandbox.compose(&(version(3) + WAVES)).await;
    for (wave, moved) in [("canary", 5), ("quarter", 5 + CLAIMS / 4)] {
        let is_moving = |it: &Value| it["status"]["rollout"]["wave"] == wave;
        sandbox.until(COMPOSITION, &sandbox.namespace, "starts the wave", is_moving).await;
        for _ in 0..2 {
            sandbox.kill_controllers();
            sandbox.start_controllers(&[]);
            // A new claim shows that the controllers are back, and must itself get the revision that is proven.
            sandbox.thing("new", json!({})).await;
            // The wave may take it along soon after.
            assert_eq!(sandbox.ready(THING, "new").await["status"]["claimHistory"][0]["what"], first);
            sandbox.delete(THING, "new").await;
            sandbox.gone(THING, "new").await;
            let gate = reaches(&sandbox, "AwaitingPromotion").await;
            assert_eq!(
                (&gate["status"]["rollout"]["wave"], &condition(&gate, "Reconciling")["status"]),
                (&json!(wave), &json!("True"))
            );
        }
        assert!((moved..=moved + 1).contains(&claims_on(&sandbox, &good).await.len()));
        rollout(&sandbox, &["promote"]).await.success();
    }
    assert!(
        rollout(&sandbox, &["status", "--watch"])
            .await
            .success()
            .ends_with(&format!("Complete: claims follow {good}\n"))
    );
    assert_eq!(claims_on(&sandbox, &good).await.len(), CLAIMS);
    let history = rollout(&sandbox, &["history"]).await.success();
    let columns: Vec<Vec<&str>> = history.lines().skip(1).map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        columns.iter().map(|row| [row[0], row[1], row[3]]).collect::<Vec<_>>(),
        [["1", &first, "0"], ["2", &bad, "0"], ["3", &good, "200"]]
    );
}

/// Deletes an object, and creates it again as a backup tool would: without its status.
async fn restore(sandbox: &Sandbox, kind: Kind<'_>, name: &str) {
    let saved = sandbox.get(kind, name).await;
    sandbox.patch(kind, name, json!({"metadata": {"finalizers": null}})).await;
    sandbox.delete_and_wait(kind, name).await;
    let [labels, annotations] = ["labels", "annotations"].map(|part| &saved["metadata"][part]);
    let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    let object = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": saved["spec"]});
    sandbox.api(kind).await.create(&Default::default(), &serde_json::from_value(object).unwrap()).await.unwrap();
}

#[tokio::test]
async fn on_200_claims_without_a_rollout_a_bad_edit_harms_one_even_through_a_restore_and_a_fix_reaches_all() {
    let (mut sandbox, first) = fleet(&version(1)).await;
    let policy = async |sandbox: &Sandbox, policy: Value| {
        sandbox.patch(THING, "claim-0", json!({"spec": {"compositionUpdatePolicy": policy}})).await;
        sandbox.ready(THING, "claim-0").await
    };
    policy(&sandbox, json!("Manual")).await;
    let before = parts(&sandbox).await;
    let bad = sandbox.compose(&(version(2) + BAD_RESOURCE)).await;
    assert_eq!(condition(&reaches(&sandbox, "Halted").await, "Stalled")["reason"], "RolloutHalted");
    let harmed = claims_on(&sandbox, &bad).await;
    assert_eq!(harmed.len(), 1);

    sandbox.kill_controllers();
    restore(&sandbox, COMPOSITION, &sandbox.namespace).await;
    for name in harmed.iter().map(String::as_str).chain(["claim-0", "claim-1"]) {
        restore(&sandbox, THING, name).await;
    }
    sandbox.start_controllers(&[]);
    reaches(&sandbox, "Halted").await;
    let has_verdicts =
        |claims: &Vec<Value>| claims.iter().all(|claim| is_ready(claim) || condition(claim, "Stalled").is_object());
    sandbox.eventually("all claims are judged", async || sandbox.list(THING).await, has_verdicts).await;
    assert_eq!((claims_on(&sandbox, &bad).await, claims_on(&sandbox, &first).await.len()), (harmed, CLAIMS - 1));
    assert_eq!(parts(&sandbox).await.iter().filter(|(name, part)| before[*name]["spec"] != part["spec"]).count(), 1);

    let good = sandbox.compose(&version(3)).await;
    sandbox.reports(COMPOSITION, &sandbox.namespace, "RolloutPaused").await;
    rollout(&sandbox, &["promote"]).await.success();
    let complete = reaches(&sandbox, "Complete").await;
    assert!(complete["metadata"]["annotations"]["corbel.dev/rollout"].is_null());
    assert_eq!(claims_on(&sandbox, &good).await.len(), CLAIMS - 1);
    sandbox.ready_on("claim-0", &first).await;
}

#[tokio::test]
async fn a_claim_of_the_last_wave_notes_its_revision_for_a_restore_once_the_rollout_stops() {
    let sandbox = Sandbox::with_things().await;
    let waves = "rollout: {waves: [{claimSelector: {matchLabels: {canary: 'true'}}}]}";
    let first = sandbox.compose(&(version(1) + waves)).await;
    for (name, count) in [("canary", 1), ("fine", 1), ("broken", 0)] {
        let mut claim = sandbox.thing_manifest(name, json!({"count": count}));
        claim["metadata"]["labels"] = json!({"canary": (name == "canary").to_string()});
        sandbox.apply_value(claim).await;
    }
    all_reach(&sandbox, &first, is_ready).await;

    let bad = BAD_RESOURCE.replace("name: bad,", "name: bad, when: '{{eq claim.spec.count 0}}',");
    let second = sandbox.compose(&(version(2) + &bad + waves)).await;
    assert_eq!(reaches(&sandbox, "Halted").await["status"]["rollout"]["wave"], "rest");
    let has_noted = |claim: &Value| {
        claim["metadata"]["annotations"]["corbel.dev/binding"].as_str().is_some_and(|text| text.contains(&second))
    };
    all_reach(&sandbox, &second, has_noted).await;
}

#[tokio::test]
async fn a_nested_claim_is_held_by_its_parents_pin_and_selected_by_its_labels() {
    let (outer, inner) = (Sandbox::with_things().await, Sandbox::with_things().await);
    let waves = "rollout: {waves: [{claimSelector: {matchLabels: {stage: early}}, manualGate: true}]}";
    let first = inner.compose(&(version(1) + waves)).await;
    let metadata = json!({"name": "in-{{claim.metadata.name}}"});
    let template = json!({"apiVersion": THING.0, "kind": THING.1, "metadata": metadata, "spec": {"compositionRef": {"name": inner.namespace}}});
    outer.compose(&json!({"resources": [{"name": "nested", "template": template}]}).to_string()).await;
    for (name, policy) in [("early", "Automatic"), ("late", "Automatic"), ("pinned", "Manual")] {
        let mut claim = outer.thing_manifest(name, json!({"compositionUpdatePolicy": policy}));
        claim["metadata"]["labels"] = json!({"stage": name});
        outer.apply_value(claim).await;
        outer.ready(THING, name).await;
    }

    let second = inner.compose(&(version(2) + waves)).await;
    reaches(&inner, "AwaitingPromotion").await;
    assert_eq!(Vec::from_iter(claims_on(&outer, &second).await), ["in-early"]);
    rollout(&inner, &["promote"]).await.success();
    reaches(&inner, "Complete").await;
    assert_eq!(Vec::from_iter(claims_on(&outer, &first).await), ["in-pinned"]);
    outer.patch(THING, "pinned", json!({"spec": {"compositionUpdatePolicy": "Automatic"}})).await;
    outer.ready_on("in-pinned", &second).await;
}

#[tokio::test]
async fn no_data_lost_going_back_lowers_what_a_profile_allows_and_nothing_else() {
    let sandbox = Sandbox::with_things().await;
    let composition = |parameters: Value| {
        let mut template =
            json!({"apiVersion": "aws.corbel.dev/v1alpha1", "kind": "DBInstance", "spec": {"forProvider": parameters}});
        let fixed = json!({"region": "us-east-1", "engine": "postgres", "instanceClass": "db.t4g.micro", "applyImmediately": true});
        json_patch::merge(&mut template["spec"]["forProvider"], &fixed);
        json!({"resources": [{"name": "db", "template": template}], "rollout": {}}).to_string()
    };
    let first = sandbox.compose(&composition(json!({"allocatedStorage": 20, "maxAllocatedStorage": 100}))).await;
    for (name, count) in [("same", 20), ("grown", 30)] {
        sandbox.thing(name, json!({"count": count})).await;
    }
    all_reach(&sandbox, &first, is_ready).await;
    let raised = json!({"allocatedStorage": "{{claim.spec.count}}", "maxAllocatedStorage": 200});
    let second = sandbox.compose(&composition(raised)).await;
    all_reach(&sandbox, &second, is_ready).await;

    rollout(&sandbox, &["undo"]).await.success();
    reaches(&sandbox, "RolledBack").await;
    sandbox.ready_on("same", &first).await;
    let pending = sandbox.ready_on("grown", &second).await["status"]["pending"].to_string();
    assert!(pending.contains("lower spec.forProvider.allocatedStorage of db from 30 to 20"), "{pending}");
}

#[tokio::test]
async fn no_data_lost_going_back_neither_drops_a_stateful_resource_nor_shrinks_one() {
    let sandbox = Sandbox::with_things().await;
    let composition = |storage: &str, extra: &str| {
        format!(
            "resources:\n- {{name: disk, stateful: true, template: {{apiVersion: test.example.org/v1, kind: Part, spec: {{storage: '{storage}'}}}}}}\n{extra}"
        )
    };
    let first = sandbox.compose(&composition("1Gi", "")).await;
    for (name, count) in [("safe", 1), ("grown", 2), ("extended", 1)] {
        sandbox.thing(name, json!({"count": count, "enabled": name == "extended"})).await;
        sandbox.ready(THING, name).await;
    }
    let extra =
        "- {name: extra, stateful: true, when: '{{claim.spec.enabled}}', template: {apiVersion: v1, kind: ConfigMap}}";
    let second = sandbox.compose(&composition("{{claim.spec.count}}Gi", extra)).await;
    all_reach(&sandbox, &second, is_ready).await;
    let (spec, before) = (reaches(&sandbox, "Complete").await["spec"].take(), parts(&sandbox).await);

    assert!(rollout(&sandbox, &["abort"]).await.stderr.contains("undo"));
    rollout(&sandbox, &["undo"]).await.success();
    let undone = reaches(&sandbox, "RolledBack").await;
    assert_eq!(undone["spec"], spec);
    assert!(condition(&undone, "Stalled")["message"].as_str().unwrap().contains("except for 2 of the claims"));
    sandbox.ready_on("safe", &first).await;
    for (name, why) in
        [("grown", "change spec.storage of disk, which holds data, and no KindProfile"), ("extended", "drop extra")]
    {
        let claim = sandbox.ready_on(name, &second).await;
        assert!(claim["status"]["pending"][0]["until"].as_str().unwrap().contains(why), "{}", claim["status"]);
    }
    assert_eq!(parts(&sandbox).await, before);

    rollout(&sandbox, &["promote"]).await.success();
    all_reach(&sandbox, &second, |claim| is_ready(claim) && claim["status"]["pending"].is_null()).await;
}

/// Answers every query with the current value, as Prometheus would.
async fn prometheus(value: Arc<AtomicU32>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 1024];
            let length = stream.read(&mut request).await.unwrap();
            assert!(request[..length].starts_with(b"GET /api/v1/query?query=errors%7Bapp%3D%22a%26b%22%7D "));
            let result = json!([{"metric": {}, "value": [0, value.load(Ordering::SeqCst).to_string()]}]);
            let body = json!({"status": "success", "data": {"resultType": "vector", "result": result}}).to_string();
            stream
                .write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
                .await
                .unwrap();
        }
    });
    url
}

#[tokio::test]
async fn a_failed_analysis_rolls_back_and_a_claim_that_was_broken_does_not() {
    let sandbox = Sandbox::with_things().await;
    let errors = Arc::new(AtomicU32::new(9));
    let analysis = json!({"url": prometheus(errors.clone()).await, "query": r#"errors{app="a&b"}"#, "max": 1});
    let rest = format!(
        "{}rollout: {{onFailure: RollBack, waves: [{{count: 1}}], analysis: {analysis}}}",
        BAD_RESOURCE.replace("name: bad,", "name: bad, when: '{{eq claim.spec.count 0}}',"),
    );
    let first = sandbox.compose(&(version(1) + &rest)).await;
    for (name, count) in [("a", 1), ("b", 1), ("broken", 0)] {
        sandbox.thing(name, json!({"count": count})).await;
    }
    all_reach(&sandbox, &first, |claim| is_ready(claim) || condition(claim, "Stalled").is_object()).await;

    let second = sandbox.compose(&(version(2) + &rest)).await;
    let failed = reaches(&sandbox, "RolledBack").await;
    assert!(condition(&failed, "Stalled")["message"].as_str().unwrap().contains("the analysis failed: 9 is not"));
    assert_eq!(claims_on(&sandbox, &first).await.len(), 3);

    errors.store(1, Ordering::SeqCst);
    rollout(&sandbox, &["promote"]).await.success();
    reaches(&sandbox, "Complete").await;
    assert_eq!(claims_on(&sandbox, &second).await.len(), 3);
}

#[tokio::test]
async fn a_paused_rollout_stays_paused_under_a_new_revision_and_can_be_aborted() {
    let sandbox = Sandbox::with_things().await;
    let gate = "rollout: {waves: [{count: 1, manualGate: true}]}";
    let first = sandbox.compose(&(version(1) + gate)).await;
    for name in ["a", "b", "c"] {
        sandbox.thing(name, json!({})).await;
    }
    all_reach(&sandbox, &first, is_ready).await;
    let second = sandbox.compose(&(version(2) + gate)).await;
    reaches(&sandbox, "AwaitingPromotion").await;
    let canary = claims_on(&sandbox, &second).await;

    rollout(&sandbox, &["pause"]).await.success();
    let third = sandbox.compose(&(version(3) + gate)).await;
    sandbox.reports(COMPOSITION, &sandbox.namespace, "RolloutPaused").await;
    assert!(claims_on(&sandbox, &third).await.is_empty());
    rollout(&sandbox, &["promote"]).await.success();
    reaches(&sandbox, "AwaitingPromotion").await;
    assert_eq!(claims_on(&sandbox, &third).await, canary);

    rollout(&sandbox, &["abort"]).await.success();
    reaches(&sandbox, "RolledBack").await;
    all_reach(&sandbox, &first, is_ready).await;
}
