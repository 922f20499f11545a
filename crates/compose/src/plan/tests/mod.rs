//! The planner against a model of a cluster, under random user actions, composition edits and faults.

mod cluster;
mod controller;
mod poison;
mod promises;

use std::sync::LazyLock;

use corbel_api::Health;
use proptest::prelude::*;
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
        json!([]),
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
    let deleted = Version { program: Err(Health::stalled("NoComposition", "")), unrendered: None };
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
    let event = prop_oneof![
        12 => fault.prop_map(Event::Pass),
        4 => Just(Event::Provide),
        4 => (0..VERSIONS.len()).prop_map(Event::EditComposition),
        2 => (0..3u8).prop_map(Event::Resize),
        2 => any::<bool>().prop_map(|orphan| Event::Apply { orphan }),
        1 => (0..6usize).prop_map(Event::Approve),
        2 => deletion,
        4 => accident,
    ];
    prop::collection::vec(event, 1..30)
}

/// The model panics on the write that breaks a promise.
fn live_through(events: Vec<Event>) {
    let mut cluster = Cluster::default();
    let mut version = &VERSIONS[0];
    cluster.apply_claim(false);
    for event in events {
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
            Event::Provide => drop(cluster.provide()),
        }
    }
    cluster.settle(version);
    // Without a composition the stored inventory is kept as it is.
    if version.program.is_ok() {
        cluster.assert_inventory_is_whole();
    }
    cluster.delete_claim();
    cluster.settle(version);
    cluster.assert_only_released_is_left();
}

#[test]
fn no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes() {
    let result = seeded(2000).run(&events(), |events| {
        live_through(events);
        Ok(())
    });
    result.unwrap();
}
