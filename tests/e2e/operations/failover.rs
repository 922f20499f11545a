//! Leader election.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{LEASE, PARAMETER_GROUP, SETTINGS, parameter_group, stage::Stage};
use crate::support::{postgres::ROLE, *};

const CORE: &str = "corbel-core";
/// A leader gives up after a stall of half its term, which a busy machine must not reach.
const TERM: SignedDuration = SignedDuration::from_secs(20);

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_standby_writes_nothing_and_takes_over_a_freed_lease_at_once_and_a_held_one_when_it_lapses() {
    let stage = Stage::take().await;
    // With so long a term, only a Lease that is given back can change hands.
    let mut first = stage.start("first", "--controllers core --leader-elect --lease-duration 1h").await;
    assert_eq!(stage.led_by(CORE, "first").await["leaseTransitions"], 0);
    let second = stage.start("second", "--controllers core --leader-elect --lease-duration 20s").await;
    stage.install_things().await;
    stage.compose(SETTINGS).await;
    stage.thing("a", json!({})).await;
    stage.ready(THING, "a").await;
    first.shows("corbel_leader{lease=\"corbel-core\"}", |leads| leads == 1.0).await;
    second.shows("corbel_leader{lease=\"corbel-core\"}", |leads| leads == 0.0).await;
    assert!(!first.writes().is_empty());
    assert_eq!(second.writes(), [Value::Null; 0]);

    first.signal(Signal::TERM);
    assert!(first.ended().await.success());
    assert_eq!(stage.led_by(CORE, "second").await["leaseTransitions"], 1);

    let mut third = stage.start("third", "--controllers core --leader-elect --lease-duration 20s").await;
    drop(second);
    let last = stage.led_by(CORE, "second").await;
    stage.thing("a", json!({"text": "later"})).await;
    let next = stage.led_by(CORE, "third").await;
    assert_eq!(next["leaseTransitions"], 2);
    assert!(time(&next["acquireTime"]) >= time(&last["renewTime"]) + TERM, "{last} {next}");
    stage.ready(THING, "a").await;
    assert_eq!(stage.child_of(THING, "a", "settings").await["data"]["text"], "later");

    stage.patch(LEASE, CORE, json!({"spec": {"holderIdentity": "stranger_1"}})).await;
    assert_eq!(third.ended().await.code(), Some(1));
    third.logged("was taken by stranger_1").await;
    stage.led_by(CORE, "stranger").await;
}

#[tokio::test]
async fn a_frozen_leader_that_wakes_writes_to_neither_kubernetes_nor_aws_nor_postgresql() {
    let stage = Stage::take().await;
    let mut frozen = stage.start("frozen", "--leader-elect --lease-duration 20s").await;
    stage.install_things().await;
    stage.compose(SETTINGS).await;
    stage.thing("a", json!({})).await;
    stage.manage(PARAMETER_GROUP, "a", parameter_group(json!({}))).await;
    stage.manage(ROLE, "a", json!({"connectionLimit": 1})).await;
    stage.ready(THING, "a").await;
    let (group, role) = (stage.external_name(PARAMETER_GROUP, "a").await, stage.external_name(ROLE, "a").await);
    let admin = stage.info.postgres_admin.as_ref().unwrap();
    let seen = async || {
        let limit =
            postgres::query(admin, &format!("SELECT rolconnlimit FROM pg_roles WHERE rolname = '{role}'")).await;
        let calls = stage.aws().writes(Scope::id(&group)).await.unwrap().len();
        (stage.child_of(THING, "a", "settings").await["data"]["text"].take(), calls, limit.unwrap())
    };
    let before = seen().await;

    // These edits wait in its sockets. No successor runs, so whatever changes is its doing.
    frozen.signal(Signal::STOP);
    stage.thing("a", json!({"text": "later"})).await;
    stage.edit_parameters(PARAMETER_GROUP, "a", parameter_group(json!({"work_mem": "8192"}))).await;
    stage.edit_parameters(ROLE, "a", json!({"connectionLimit": 2})).await;
    let have_lapsed = |leases: &Vec<Value>| {
        leases.len() == 4 && leases.iter().all(|lease| time(&lease["spec"]["renewTime"]) + TERM < Timestamp::now())
    };
    stage.eventually("its Leases lapse", async || stage.list(LEASE).await, have_lapsed).await;
    let writes = frozen.writes();
    frozen.signal(Signal::CONT);
    assert_eq!(frozen.ended().await.code(), Some(1));
    frozen.logged("was not renewed in time").await;
    assert_eq!((seen().await, frozen.writes()), (before.clone(), writes));

    let _successor = stage.start("successor", "--leader-elect").await;
    for kind in [THING, PARAMETER_GROUP, ROLE] {
        stage.ready(kind, "a").await;
    }
    let after = seen().await;
    assert!(after.0 != before.0 && after.1 != before.1 && after.2 != before.2, "{before:?} {after:?}");
}

#[tokio::test]
async fn a_lease_that_cannot_be_had_and_flags_that_do_not_fit_are_clear_errors() {
    let stage = Stage::take().await;
    for (flags, code, said) in [
        ("--leader-elect --namespace absent", 1, "namespaces \"absent\" not found"),
        ("--shard a", 2, "--leader-elect"),
        ("--leader-elect --shard A,b", 2, "lower-case letters"),
        ("--leader-elect --shard a --controllers packages", 2, "not sharded"),
        ("--leader-elect --lease-duration 1500ms", 2, "whole seconds"),
        ("--impersonate system:admin", 2, "lower-case letters"),
        ("--otlp-endpoint collector", 2, "must be"),
    ] {
        let ran = stage.corbel(&Vec::from_iter(["run"].into_iter().chain(flags.split(' ')))).await;
        assert!(ran.code == Some(code) && ran.stderr.contains(said), "{flags}: {ran:?}");
    }
}
