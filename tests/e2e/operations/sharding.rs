//! Shards, and fairness among namespaces.

use serde_json::{Value, json};

use super::{DATA, SETTINGS, stage::Stage};
use crate::support::*;

const REVISION: Kind = ("corbel.dev/v1alpha1", "CompositionRevision");
pub(super) const SHARD: &str = "corbel.dev/shard";
pub(super) const ACTIVE: &str = "corbel.dev/active-shard";

pub(super) fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

async fn start_shard(stage: &Stage, name: &str) -> Replica {
    let replica = stage.start(name, &format!("--leader-elect --shard {name}")).await;
    stage.led_by(&format!("corbel-core-{name}"), name).await;
    replica
}

async fn start_default(stage: &Stage) -> Replica {
    let replica = stage.start("default", "--leader-elect --controllers core").await;
    stage.install_things().await;
    replica
}

async fn thing_for(sandbox: &Sandbox, name: &str, shard: Option<&str>, spec: Value) {
    let mut claim = sandbox.thing_manifest(name, spec);
    claim["metadata"]["labels"] = Value::from_iter(shard.map(|shard| (SHARD, shard)));
    sandbox.apply_value(claim).await;
}

/// Waits until a claim is Ready in a shard, with all that it composed, at any depth, in the same one.
async fn settled_in(sandbox: &Sandbox, claim: &str, shard: Option<&str>) {
    let is_there = |claim: &Value| is_ready(claim) && label(claim, ACTIVE) == shard;
    let claim = sandbox.until(THING, claim, &format!("is Ready in {shard:?}"), is_there).await;
    for child in claim["status"]["resources"].as_array().unwrap() {
        let text = |field: &str| child[field].as_str().unwrap();
        let kind = (text("apiVersion"), text("kind"));
        sandbox.until(kind, text("name"), "follows", |child| label(child, SHARD) == shard).await;
        if kind == THING {
            Box::pin(settled_in(sandbox, text("name"), shard)).await;
        }
    }
}

#[tokio::test]
async fn a_claim_moves_between_shards_with_one_writer_at_a_time() {
    let stage = Stage::take().await;
    let default = start_default(&stage).await;
    let east = start_shard(&stage, "east").await;
    stage.compose(DATA).await;

    // A shard that does not run gets no claim.
    thing_for(&stage, "a", Some("west"), json!({})).await;
    settled_in(&stage, "a", None).await;
    let data = stage.child_of(THING, "a", "data").await;
    let west = start_shard(&stage, "west").await;

    let route = [Some("east"), Some("west"), None, Some("west"), Some("east")];
    for (step, shard) in route.into_iter().enumerate() {
        // Edits keep passes under way while it moves.
        for edit in 0..6 {
            let labels = if edit == 3 { json!({SHARD: shard}) } else { json!({}) };
            let patch = json!({"metadata": {"labels": labels}, "spec": {"text": format!("{step}.{edit}")}});
            stage.patch(THING, "a", patch).await;
        }
        settled_in(&stage, "a", shard).await;
        assert_eq!(stage.child_of(THING, "a", "settings").await["data"]["text"], format!("{step}.5"));
    }
    assert_eq!(uid_of(&stage.child_of(THING, "a", "data").await), uid_of(&data));

    // The three logs as one story: whoever writes was handed the claim by whoever wrote last.
    let mut story = Vec::new();
    for (name, replica) in [("", &default), ("east", &east), ("west", &west)] {
        let mut recipient = None;
        for line in replica.lines() {
            let mentions = |field: &str, text: String| line[field].as_str().is_some_and(|said| said.contains(&text));
            if line["message"] == "handing over" && mentions("object", format!("{}/a", stage.namespace)) {
                recipient = Some(line["shard"].as_str().unwrap_or_default().to_owned());
            } else if line["message"] == "write" && mentions("path", format!("/namespaces/{}/", stage.namespace)) {
                story.push((line["timestamp"].as_str().unwrap().to_owned(), name, recipient.take()));
            }
        }
    }
    story.sort();
    let changes: Vec<_> = story.windows(2).filter(|pair| pair[0].1 != pair[1].1).collect();
    assert!(changes.len() >= route.len(), "{story:#?}");
    assert!(changes.iter().all(|pair| pair[0].2.as_deref() == Some(pair[1].1)), "{story:#?}");

    // Each holds only its share, and the new shard watches the children that came along.
    let cached = |kind: &str| format!("corbel_cached_objects{{kind=\"{kind}\"}}");
    for (replica, share) in [(&east, 1.0), (&west, 0.0)] {
        for kind in ["Thing.test.example.org", "ConfigMap", "Part.test.example.org"] {
            replica.shows(&cached(kind), |count| count == share).await;
        }
    }
    let settings = stage.child_of(THING, "a", "settings").await;
    stage.patch(CONFIG_MAP, name_of(&settings), json!({"data": {"text": "edited"}})).await;
    stage.until(CONFIG_MAP, name_of(&settings), "is repaired", |now| now["data"] == settings["data"]).await;

    // A released child is found by a claim in another shard.
    stage.patch(THING, "a", json!({"spec": {"deletionPolicy": "Orphan"}})).await;
    stage.delete_and_wait(THING, "a").await;
    thing_for(&stage, "a", Some("west"), json!({})).await;
    settled_in(&stage, "a", Some("west")).await;
    assert_eq!(uid_of(&stage.child_of(THING, "a", "data").await), uid_of(&data));

    // The runbook's way out of a shard that is gone for good.
    drop(west);
    stage.patch(THING, "a", json!({"metadata": {"labels": {SHARD: null, ACTIVE: null}}})).await;
    settled_in(&stage, "a", None).await;
    stage.patch(THING, "a", json!({"spec": {"retainFor": "0s"}})).await;
    stage.delete_and_wait(THING, "a").await;
    assert_eq!((stage.list(PART).await, stage.list(CONFIG_MAP).await), (vec![], vec![]));
}

#[tokio::test]
async fn rollouts_pruning_and_nested_claims_span_shards() {
    let stage = Stage::take().await;
    let _default = start_default(&stage).await;
    let north = start_shard(&stage, "north").await;
    let version = async |number: u32, more: &str| {
        let spec = SETTINGS.replace("{{claim.spec.text}}", &format!("v{number}"));
        stage.compose(&format!("revisionHistoryLimit: 0\n{more}{spec}")).await
    };
    let pinned = version(1, "").await;
    thing_for(&stage, "pinned", Some("north"), json!({"compositionUpdatePolicy": "Manual"})).await;
    thing_for(&stage, "far", Some("north"), json!({})).await;
    thing_for(&stage, "near", None, json!({})).await;
    for (claim, shard) in [("pinned", Some("north")), ("far", Some("north")), ("near", None)] {
        settled_in(&stage, claim, shard).await;
    }

    let waves = "rollout: {waves: [{claimSelector: {matchLabels: {corbel.dev/shard: north}}, manualGate: true}]}";
    let second = version(2, waves).await;
    let gated = stage.reports(COMPOSITION, &stage.namespace, "AwaitingPromotion").await;
    assert_eq!([&gated["status"]["rollout"]["updated"], &gated["status"]["rollout"]["total"]], [1, 2]);
    stage.ready_on("far", &second).await;
    stage.ready_on("near", &pinned).await;

    let mut kept = vec![pinned];
    for number in 3..=5 {
        let revision = version(number, "").await;
        stage.ready_on("far", &revision).await;
        stage.ready(COMPOSITION, &stage.namespace).await;
        kept.extend((number > 3).then_some(revision));
    }
    let names = async || stage.select(REVISION, &format!("corbel.dev/composition={}", stage.namespace)).await;
    let are_kept = |all: &Vec<Value>| all.len() == 3 && all.iter().all(|one| kept.iter().any(|k| k == name_of(one)));
    stage.eventually("only the revision that another shard's claim is pinned to is spared", names, are_kept).await;
    let writes = north.writes();
    assert!(writes.iter().all(|path| path.as_str().unwrap().contains("/namespaces/")), "{writes:?}");

    let outer = stage.neighbour().await;
    let inner = json!({"apiVersion": THING.0, "kind": THING.1, "spec": {"compositionRef": {"name": stage.namespace}}});
    outer.compose(&json!({"resources": [{"name": "inner", "template": inner}]}).to_string()).await;
    for shard in [Some("north"), None] {
        thing_for(&outer, "outer", shard, json!({})).await;
        settled_in(&outer, "outer", shard).await;
    }
}

#[tokio::test]
async fn one_teams_backlog_does_not_hold_up_another_teams_claim() {
    const BACKLOG: usize = 100;
    let stage = Stage::take().await;
    let replica = stage.start("before", "--controllers core").await;
    stage.install_things().await;
    stage.compose(SETTINGS).await;
    drop(replica);

    // The quiet team's claim is the last to be created, and the last to be listed.
    let quiet = stage.neighbour().await;
    let names: Vec<String> = (0..BACKLOG).map(|number| format!("busy-{number}")).collect();
    futures::future::join_all(names.iter().map(|name| stage.thing(name, json!({})))).await;
    let mut claim = stage.thing_manifest("only", json!({}));
    claim["metadata"]["namespace"] = json!(quiet.namespace);
    quiet.apply_value(claim).await;

    let replica = stage.start("after", "--controllers core").await;
    quiet.ready(THING, "only").await;
    stage.eventually("all are Ready", async || stage.list(THING).await, |all| all.iter().all(is_ready)).await;
    // A claim's first write is that of its finalizer.
    let writes = replica.writes();
    let turn_of = |name: &str| {
        let is_to_it = |path: &Value| path.as_str().unwrap().contains(&format!("/things/{name}?"));
        writes.iter().position(is_to_it).unwrap()
    };
    let ahead = names.iter().filter(|name| turn_of(name) < turn_of("only")).count();
    assert!(ahead < BACKLOG / 2, "{ahead} of {BACKLOG} had their turn first");
}
