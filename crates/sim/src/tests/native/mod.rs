//! The life of one of Corbel's claims.

mod controller;
mod model;
mod poison;
mod promises;
mod provider;

use std::sync::LazyLock;

use corbel_api::{Health, Reason};
use corbel_compose::Program;
use proptest::prelude::*;
use serde_json::{Value, json};

use self::model::Model;
use super::{Fault, try_lives};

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
    named["template"]["metadata"] = json!({"name": model::CONTESTED});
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
    let plain = json!([resource("web", "Part", json!({})), resource("worker", "Part", json!({"dependsOn": ["web"]}))]);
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
    let plain = Version { program: Ok(compile(plain)), unrendered: None };
    whole.into_iter().chain(broken).chain([deleted, plain]).collect()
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
    let fault = Fault::any();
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

fn live_through(events: Vec<Event>, is_traced: bool) {
    let mut model = Model::new(is_traced);
    let mut version = &VERSIONS[0];
    model.apply_claim(false);
    for event in events {
        model.trace(|| format!("{event:?}"));
        match event {
            Event::Pass(fault) => drop(model.pass(version, fault)),
            Event::EditComposition(number) => version = &VERSIONS[number],
            Event::Resize(size) => model.edit_claim(|claim| claim["spec"]["size"] = size.into()),
            Event::Apply { orphan } => model.apply_claim(orphan),
            Event::DeleteClaim => model.delete_claim(),
            Event::DeleteInForeground => model.delete_in_foreground(),
            Event::DeleteNamespace => model.delete_namespace(),
            Event::DeleteCrd => model.delete_crd(),
            Event::DeleteChild(index) => model.delete_child(index),
            Event::Approve(index) => model.approve(index),
            Event::PlantStranger { wants_secret } => model.plant_stranger(wants_secret),
            Event::Replace => model.replace_claim(),
            Event::Restore => model.restore(),
            Event::Rebuild => model.rebuild(),
            Event::KeepNothing => model.edit_claim(|claim| claim["spec"]["retainFor"] = "0s".into()),
            Event::CallOffDeletion => model.call_off_deletion(),
            Event::Rename { prunes_first } => model.rename(prunes_first),
            Event::PassOfOldClaim(fault) => drop(model.as_old_claim(|model| model.pass(version, fault))),
            Event::PruneOldClaim => model.prune_old_claim(),
            Event::Expire(writes) => drop(model.expire(writes)),
            Event::LetDaysPass(days) => model.let_days_pass(days),
            Event::Settle => model.settle(version),
            Event::Provide => drop(model.provide()),
        }
    }
    model.settle(version);
    // Without a composition the stored inventory is kept as it is.
    if version.program.is_ok() {
        model.assert_inventory_is_whole();
    }
    model.delete_claim();
    model.prune_old_claim();
    model.settle(version);
    model.assert_only_released_is_left();
    model.let_days_pass(8);
    model.settle(version);
    model.assert_only_released_is_left();
    model.assert_all_has_expired();
}

#[test]
fn no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes() {
    try_lives(2000, events(), live_through);
}

/// The last version holds no data, so its first children are created before any status lists them.
#[test]
fn no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes_after_a_crash_in_the_first_pass() {
    let change = prop_oneof![Just(Event::DeleteClaim), (0..VERSIONS.len()).prop_map(Event::EditComposition)];
    let lives = (0..5usize, change, events()).prop_map(|(writes, change, rest)| {
        let first = [Event::EditComposition(VERSIONS.len() - 1), Event::Pass(Fault::CrashAfter(writes))];
        first.into_iter().chain([change, Event::Pass(Fault::LostCreations)]).chain(rest).collect()
    });
    try_lives(200, lives, live_through);
}
