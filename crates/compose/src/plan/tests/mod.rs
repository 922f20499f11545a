//! The planner against a model of a cluster, under random user actions, composition edits and faults.

mod cluster;

use std::sync::LazyLock;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::Program;
use cluster::{Cluster, Fault};

/// Versions of one composition: it drops, renames, reorders and breaks its resources.
static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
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
    let copies = json!({"forEach": "{{range claim.spec.size}}", "key": "{{string item}}", "stateful": true});
    let versions = [
        json!([network, database("database", json!({})), resource("app", "Part", json!({"dependsOn": ["database"]}))]),
        json!([network, database("database", json!({"when": "{{gt claim.spec.size 0}}"})), named]),
        json!([network, database("store", json!({}))]),
        json!([network, database("kept", json!({"previousNames": ["database"]})), resource("copy", "Part", copies)]),
        json!([network, waiting]),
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
    versions.into_iter().map(compile).collect()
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
    DeleteChild(usize),
    Approve(usize),
    PlantStranger,
    /// A PUT, which erases annotations and finalizers.
    Replace,
    /// A restore from a backup, which erases the status.
    Restore,
    /// The providers finish what they were asked to do.
    Provide,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let fault = prop_oneof![
        3 => Just(Fault::None),
        2 => (0..5usize).prop_map(Fault::CrashAfter),
        1 => Just(Fault::StaleCache),
    ];
    let event = prop_oneof![
        12 => fault.prop_map(Event::Pass),
        4 => Just(Event::Provide),
        3 => (0..PROGRAMS.len()).prop_map(Event::EditComposition),
        2 => (0..3u8).prop_map(Event::Resize),
        2 => any::<bool>().prop_map(|orphan| Event::Apply { orphan }),
        1 => Just(Event::DeleteClaim),
        1 => (0..6usize).prop_map(Event::DeleteChild),
        1 => (0..6usize).prop_map(Event::Approve),
        1 => Just(Event::PlantStranger),
        1 => Just(Event::Replace),
        1 => Just(Event::Restore),
    ];
    prop::collection::vec(event, 1..30)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    /// The model panics on the write that breaks a promise.
    #[test]
    fn no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes(events in events()) {
        let mut cluster = Cluster::default();
        let mut program = &PROGRAMS[0];
        cluster.apply_claim(false);
        for event in events {
            match event {
                Event::Pass(fault) => drop(cluster.pass(program, fault)),
                Event::EditComposition(version) => program = &PROGRAMS[version],
                Event::Resize(size) => cluster.edit_claim(|claim| claim["spec"]["size"] = size.into()),
                Event::Apply { orphan } => cluster.apply_claim(orphan),
                Event::DeleteClaim => cluster.delete_claim(),
                Event::DeleteChild(index) => cluster.delete_child(index),
                Event::Approve(index) => cluster.approve(index),
                Event::PlantStranger => cluster.plant_stranger(),
                Event::Replace => cluster.replace_claim(),
                Event::Restore => cluster.restore(),
                Event::Provide => drop(cluster.provide()),
            }
        }
        cluster.settle(program);
        cluster.assert_inventory_is_whole();
        cluster.delete_claim();
        cluster.settle(program);
        cluster.assert_only_released_is_left();
    }
}
