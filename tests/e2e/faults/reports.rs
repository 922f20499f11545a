//! The public reports that take a proxy to reproduce.

use serde_json::{Value, json};

use super::rig::Rig;
use crate::support::*;

async fn rig_with_things() -> Rig {
    let mut rig = Rig::new(BARE).await;
    rig.start().await;
    rig.sandbox.install_things().await;
    rig
}

#[tokio::test]
async fn exactly_once_a_lagging_cache_makes_no_duplicate() {
    const CLAIMS: usize = 50;
    const PARTS: &str = r#"
resources:
- name: part
  forEach: "{{range 8}}"
  key: "{{string item}}"
  template: {apiVersion: test.example.org/v1, kind: Part, spec: {text: "{{claim.spec.text}}"}}
"#;
    let rig = rig_with_things().await;
    let sandbox = &rig.sandbox;
    sandbox.compose(PARTS).await;
    rig.wire.watches.send_modify(|watches| watches.stalled = Some("parts".to_owned()));
    let names: Vec<String> = (0..CLAIMS).map(|number| format!("claim-{number}")).collect();
    futures::future::join_all(names.iter().map(|name| sandbox.thing(name, json!({})))).await;
    let all_ready = async || {
        sandbox.eventually("all are Ready", async || sandbox.list(THING).await, |all| all.iter().all(is_ready)).await
    };
    all_ready().await;
    // Each claim gets another pass before the watch has shown any child.
    futures::future::join_all(names.iter().map(|name| sandbox.thing(name, json!({"note": "again"})))).await;
    all_ready().await;
    rig.wire.watches.send_modify(|watches| watches.stalled = None);
    let claims = all_ready().await;
    rig.until_idle(&claims).await;

    let sorted = |mut uids: Vec<String>| {
        uids.sort();
        uids
    };
    let listed = claims.iter().flat_map(|claim| claim["status"]["resources"].as_array().unwrap());
    let listed = sorted(listed.map(|entry| entry["uid"].as_str().unwrap().to_owned()).collect());
    assert_eq!(listed, sorted(sandbox.list(PART).await.iter().map(|part| uid_of(part).to_owned()).collect()));
    assert_eq!(listed.len(), 8 * CLAIMS);
    assert_eq!(rig.wire.take_writes().iter().filter(|write| write.what.contains(" parts ")).count(), 8 * CLAIMS);
}

#[tokio::test]
async fn deletion_finishes_without_its_lookup_whenever_it_is_killed() {
    const CHAIN: &str = r#"
lookups:
  input: {apiVersion: v1, kind: ConfigMap, name: input}
resources:
- name: first
  template: &part {apiVersion: test.example.org/v1, kind: Part, spec: {text: "{{lookups.input.data.text}}"}}
- {name: second, dependsOn: [first], template: *part}
- {name: third, dependsOn: [second], template: *part}
"#;
    let mut rig = rig_with_things().await;
    let sandbox = rig.sandbox.neighbour().await;
    sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: input}, data: {text: hello}}").await;
    sandbox.compose(CHAIN).await;
    sandbox.thing("a", json!({})).await;
    rig.until_idle(&[sandbox.ready(THING, "a").await]).await;
    let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
    let mut parts = Vec::new();
    for resource in ["first", "second", "third"] {
        let part = sandbox.child_of(THING, "a", resource).await;
        parts.push(sandbox.patch(PART, name_of(&part), finalizers(json!(["example.org/slow"]))).await);
    }

    let wire = rig.wire.clone();
    let mut trap = wire.trap(|_| true);
    let mut kills = 0;
    let kill_after_each_write = async {
        loop {
            let mut held = trap.await.unwrap();
            held.deliver().await;
            rig.kill();
            kills += 1;
            trap = wire.trap(|_| true);
            rig.start().await;
        }
    };
    let teardown = async {
        sandbox.delete(CONFIG_MAP, "input").await;
        sandbox.delete(THING, "a").await;
        let is_deleting = |part: &Value| part["metadata"]["deletionTimestamp"].is_string();
        while let Some(last) = parts.pop() {
            sandbox.until(PART, name_of(&last), "is being deleted", is_deleting).await;
            assert_eq!(sandbox.list(PART).await.iter().filter(|part| !is_deleting(part)).count(), parts.len());
            sandbox.patch(PART, name_of(&last), finalizers(Value::Null)).await;
        }
        sandbox.gone(THING, "a").await;
    };
    tokio::select! {
        () = kill_after_each_write => {}
        () = teardown => {}
    }
    assert!(kills >= 3, "{kills}");
    assert_eq!(sandbox.list(PART).await, [Value::Null; 0]);
}
