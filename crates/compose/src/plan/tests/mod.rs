//! The planner against a model of a cluster, under random user actions, composition edits and faults.

mod cluster;
mod controller;
mod poison;
mod promises;
mod provider;

use std::sync::LazyLock;

use corbel_api::{Health, Reason};
use proptest::{prelude::*, test_runner::TestError};
use serde_json::{Value, json};

use crate::{Program, program::tests::seeded};
use cluster::Cluster;
use controller::Fault;

struct Version {
    program: Result<Program, Health>,
    /// The resource that waits or fails, whatever the claim says.
    unrendered: Option<&'static str>,
}

/// Versions of one composition: it drops, renames, reorders and breaks its resources, and is deleted.
static VERSIONS: LazyLock<Vec<Version>> = LazyLock::new(|| {
    let resource = |name: &str, kind: &str, extra: Value| {
        let api_version = if kind == "Part" { "example.org/v1" } else { "aws.corbel.dev/v1alpha1" };
        let template = json!({"apiVersion": api_version, "kind": kind, "spec": {"size": "{{claim.spec.size}}"}});
        let mut resource = json!({"name": name, "template": template});
        resource.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        resource
    };
    let network = resource("network", "DBSubnetGroup", json!({}));
    let database = |name: &str, mut extra: Value| {
        extra["dependsOn"] = json!(["network"]);
        resource(name, "DBInstance", extra)
    };
    let mut named = resource("named", "Part", json!({"dependsOn": ["network"]}));
    named["template"]["metadata"] = json!({"name": cluster::CONTESTED});
    let mut waiting = database("database", json!({}));
    waiting["template"]["spec"]["zone"] = json!("{{resources.network.status.never}}");
    let mut failing = database("database", json!({}));
    failing["template"]["spec"]["zone"] = json!("{{claim.spec.absent}}");
    let copies = json!({"forEach": "{{range claim.spec.size}}", "key": "{{string item}}", "stateful": true});
    let versions = [
        json!([network, database("database", json!({})), resource("app", "Part", json!({"dependsOn": ["database"]}))]),
        json!([network, database("database", json!({"when": "{{gt claim.spec.size 0}}"})), named]),
        json!([network, database("store", json!({}))]),
        json!([network, database("kept", json!({"previousNames": ["database"]})), resource("copy", "Part", copies)]),
        json!([network, resource("shared", "Database", json!({"dependsOn": ["network"]}))]),
        json!([]),
        json!([
            network,
            resource("link", "Part", json!({"dependsOn": ["network"]})),
            resource("shared", "Database", json!({"dependsOn": ["link"]})),
        ]),
    ];
    let compile = |resources: Value| {
        let spec = json!({
            "compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "Box"},
            "resources": resources,
            "connectionDetails": {"size": "{{string claim.spec.size}}"},
        });
        Program::compile(&serde_json::from_value(spec).unwrap()).unwrap()
    };
    let whole = versions.map(|resources| Version { program: Ok(compile(resources)), unrendered: None });
    let broken = [waiting, failing]
        .map(|it| Version { program: Ok(compile(json!([network, it]))), unrendered: Some("database") });
    let deleted = Version { program: Err(Health::stalled(Reason::CompositionNotFound, "")), unrendered: None };
    whole.into_iter().chain(broken).chain([deleted]).collect()
});

#[derive(Clone, Debug)]
enum Event {
    Pass(Fault),
    EditComposition(usize),
    Resize(u8),
    Apply {
        orphan: bool,
    },
    DeleteClaim,
    DeleteInForeground,
    DeleteNamespace,
    DeleteCrd,
    DeleteChild(usize),
    Approve(usize),
    PlantStranger {
        wants_secret: bool,
    },
    /// A PUT, which erases annotations and finalizers.
    Replace,
    /// A restore from a backup, which erases the status.
    Restore,
    /// A new cluster, to which the claim is applied.
    Rebuild,
    /// `retainFor: 0s`.
    KeepNothing,
    /// `deletionPolicy: Orphan`, also on a claim that is being deleted.
    CallOffDeletion,
    /// The claim gets another name and `movedFrom`.
    Rename {
        prunes_first: bool,
    },
    PassOfOldClaim(Fault),
    PruneOldClaim,
    /// The controller of records crashes after this many writes.
    Expire(usize),
    LetDaysPass(i64),
    /// Every controller works until nothing is left to do.
    Settle,
    /// The providers finish what they were asked to do.
    Provide,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let fault = prop_oneof![
        4 => Just(Fault::None),
        3 => (0..5usize).prop_map(Fault::CrashAfter),
        1 => Just(Fault::LostCreations),
        1 => Just(Fault::LaggingWatch),
        1 => (0..4usize).prop_map(Fault::RefusalAfter),
    ];
    let deletion = prop_oneof![
        2 => Just(Event::DeleteClaim),
        1 => Just(Event::DeleteInForeground),
        1 => Just(Event::DeleteNamespace),
        1 => Just(Event::DeleteCrd),
    ];
    let accident = prop_oneof![
        2 => (0..6usize).prop_map(Event::DeleteChild),
        2 => any::<bool>().prop_map(|wants_secret| Event::PlantStranger { wants_secret }),
        2 => Just(Event::Replace),
        2 => Just(Event::Restore),
        1 => Just(Event::Rebuild),
    ];
    let retention = prop_oneof![
        1 => Just(Event::KeepNothing),
        1 => Just(Event::CallOffDeletion),
        2 => any::<bool>().prop_map(|prunes_first| Event::Rename { prunes_first }),
        1 => Just(Event::PruneOldClaim),
        2 => (0..5usize).prop_map(Event::Expire),
        2 => (1..10i64).prop_map(Event::LetDaysPass),
    ];
    let event = prop_oneof![
        12 => fault.clone().prop_map(Event::Pass),
        3 => fault.prop_map(Event::PassOfOldClaim),
        4 => Just(Event::Settle),
        4 => retention,
        4 => Just(Event::Provide),
        4 => (0..VERSIONS.len()).prop_map(Event::EditComposition),
        2 => (0..3u8).prop_map(Event::Resize),
        4 => any::<bool>().prop_map(|orphan| Event::Apply { orphan }),
        1 => (0..6usize).prop_map(Event::Approve),
        4 => deletion,
        4 => accident,
    ];
    prop::collection::vec(event, 1..40)
}

/// The model panics on the write that breaks a promise.
fn live_through(events: Vec<Event>, is_traced: bool) {
    let mut cluster = Cluster::default();
    cluster.is_traced = is_traced;
    let mut version = &VERSIONS[0];
    cluster.apply_claim(false);
    for event in events {
        cluster.trace(|| format!("{event:?}"));
        match event {
            Event::Pass(fault) => drop(cluster.pass(version, fault)),
            Event::EditComposition(number) => version = &VERSIONS[number],
            Event::Resize(size) => cluster.edit_claim(|claim| claim["spec"]["size"] = size.into()),
            Event::Apply { orphan } => cluster.apply_claim(orphan),
            Event::DeleteClaim => cluster.delete_claim(),
            Event::DeleteInForeground => cluster.delete_in_foreground(),
            Event::DeleteNamespace => cluster.delete_namespace(),
            Event::DeleteCrd => cluster.delete_crd(),
            Event::DeleteChild(index) => cluster.delete_child(index),
            Event::Approve(index) => cluster.approve(index),
            Event::PlantStranger { wants_secret } => cluster.plant_stranger(wants_secret),
            Event::Replace => cluster.replace_claim(),
            Event::Restore => cluster.restore(),
            Event::Rebuild => cluster.rebuild(),
            Event::KeepNothing => cluster.edit_claim(|claim| claim["spec"]["retainFor"] = "0s".into()),
            Event::CallOffDeletion => cluster.call_off_deletion(),
            Event::Rename { prunes_first } => cluster.rename(prunes_first),
            Event::PassOfOldClaim(fault) => drop(cluster.as_old_claim(|cluster| cluster.pass(version, fault))),
            Event::PruneOldClaim => cluster.prune_old_claim(),
            Event::Expire(writes) => drop(cluster.expire(writes)),
            Event::LetDaysPass(days) => cluster.let_days_pass(days),
            Event::Settle => cluster.settle(version),
            Event::Provide => drop(cluster.provide()),
        }
    }
    cluster.settle(version);
    // Without a composition the stored inventory is kept as it is.
    if version.program.is_ok() {
        cluster.assert_inventory_is_whole();
    }
    cluster.delete_claim();
    cluster.prune_old_claim();
    cluster.settle(version);
    cluster.assert_only_released_is_left();
    cluster.let_days_pass(8);
    cluster.settle(version);
    cluster.assert_only_released_is_left();
    cluster.assert_all_has_expired();
}

#[test]
fn no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes() {
    let cases = std::env::var("CORBEL_MODEL_CASES").map_or(2000, |cases| cases.parse().unwrap());
    let result = seeded(cases).run(&events(), |events| {
        live_through(events, false);
        Ok(())
    });
    if let Err(TestError::Fail(_, shortest)) = &result {
        eprintln!("the shortest sequence that fails: {shortest:?}");
        live_through(shortest.clone(), true);
    }
    result.unwrap();
}
