//! The pure work for one claim of the fleet workload: `cargo bench -p corbel-plan`.

use std::{
    collections::BTreeMap,
    hint::black_box,
    time::{Duration, Instant},
};

use corbel_api::{CompositionSpec, Object, TypeRef};
use corbel_compose::{Inputs, Program};
use corbel_plan::{
    Facts, KindFacts, Write,
    native::{Pass, Plan, plan},
};
use serde_json::{Value, json};

const WORKLOAD: &str = include_str!("../../../tests/fleet/corbel.yaml");
const VERSION: &str = "bench.example.org/v1alpha1";

fn main() {
    let (_definition, composition) = WORKLOAD.split_once("---").unwrap();
    let mut composition: Value = serde_saphyr::from_str(composition).unwrap();
    let spec: CompositionSpec = serde_json::from_value(composition["spec"].take()).unwrap();
    let claim = Object::from(json!({
        "apiVersion": VERSION,
        "kind": "Fleet",
        "metadata": {"name": "fleet", "namespace": "team", "uid": "1"},
        "spec": {"region": "eu", "size": 1},
    }));

    let program = measure("compile", || Program::compile(&spec).unwrap());
    let inputs = Inputs {
        claim: &claim,
        observed: &BTreeMap::new(),
        connections: &BTreeMap::new(),
        seed: None,
        answers: &BTreeMap::new(),
        child_name: &|id| id.name.clone(),
    };
    measure("render", || program.render(&inputs).unwrap());

    let first = measure_plan("plan a new claim", &claim, &program, Vec::new());
    let created = first.actions.into_iter().map(|action| match action.write {
        Write::Create(body) => body.into(),
        other => panic!("a new claim only creates, but plans {other:?}"),
    });
    let settled = measure_plan("plan a settled claim", &claim, &program, created.collect());
    assert_eq!((settled.inventory.len(), settled.actions.len()), (5, 0));
}

fn measure_plan(name: &str, claim: &Object, program: &Program, children: Vec<Object>) -> Plan {
    let widgets = KindFacts::Served { namespaced: Some(true), is_claim: false, children };
    let facts = Facts { kinds: [(TypeRef::new(VERSION, "Widget"), widgets)].into(), ..Facts::default() };
    let pass = Pass {
        installation: "bench",
        claim,
        definition: None,
        composition: "fleet",
        approvals: "",
        program: Ok(program),
        anchor: None,
        entropy: "",
        now: Default::default(),
        records: &|_| Vec::new(),
        facts: &facts,
    };
    measure(name, || plan(&pass).unwrap())
}

/// Prints the median time of a second's worth of calls, and returns what one makes.
fn measure<T>(name: &str, work: impl Fn() -> T) -> T {
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_secs(1) {
        let call = Instant::now();
        black_box(work());
        times.push(call.elapsed());
    }
    times.sort();
    println!("{name:<22}{:>10.1?}", times[times.len() / 2]);
    work()
}
