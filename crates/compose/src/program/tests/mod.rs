//! Tests of compiling and rendering, and what they share.

mod expressions;
mod fuzz;
mod properties;
mod resources;

use std::collections::BTreeMap;

use corbel_api::{CompositionSpec, Object, Query, ResourceId};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use crate::{Answers, Inputs, Outcome, Program, Rendering};

/// Runs the same cases each time, unless `PROPTEST_RNG_SEED` asks for others.
pub(crate) fn seeded(cases: u32) -> TestRunner {
    let given = Config::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(4) } else { given.rng_seed };
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..given })
}

/// Up to `most` of the pieces in a row.
fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}

pub(crate) fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn spec(mut fields: Value) -> CompositionSpec {
    fields["compositeTypeRef"] = json!({"apiVersion": "example.org/v1", "kind": "Thing"});
    serde_json::from_value(fields).unwrap()
}

fn compile(text: &str) -> Program {
    Program::compile(&spec(yaml(text))).unwrap_or_else(|errors| panic!("{errors:#?}"))
}

/// A composition of one resource, whose `spec` is `tree`.
fn holding(tree: Value) -> CompositionSpec {
    let widget = |spec: Value| json!({"apiVersion": "example.org/v1", "kind": "Widget", "spec": spec});
    spec(
        json!({"resources": [{"name": "later", "template": widget(json!({}))}, {"name": "it", "template": widget(tree)}]}),
    )
}

/// A cluster, as far as rendering sees one.
#[derive(Default)]
struct Scene {
    claim: Value,
    observed: BTreeMap<ResourceId, Object>,
    connections: BTreeMap<ResourceId, BTreeMap<String, String>>,
    objects: Vec<Object>,
    seed: Option<&'static str>,
}

fn id(text: &str) -> ResourceId {
    let (name, key) = text.split_once('/').map_or((text, None), |(name, key)| (name, Some(key.to_owned())));
    ResourceId { name: name.to_owned(), key }
}

impl Scene {
    fn new(claim_spec: Value) -> Self {
        Self { claim: json!({"metadata": {"name": "db", "namespace": "team"}, "spec": claim_spec}), ..Self::default() }
    }

    fn observe(mut self, resource: &str, object: Value) -> Self {
        self.observed.insert(id(resource), object.into());
        self
    }

    /// The rendering, and the queries of each round before it.
    fn rounds(&self, program: &Program) -> (Rendering, Vec<Vec<Query>>) {
        let (mut answers, mut rounds) = (Answers::new(), Vec::new());
        loop {
            let inputs = Inputs {
                claim: &self.claim.clone().into(),
                observed: &self.observed,
                connections: &self.connections,
                seed: self.seed,
                answers: &answers,
                child_name: &|id| format!("db-{id}"),
            };
            match program.render(&inputs) {
                Ok(rendering) => return (rendering, rounds),
                Err(queries) => {
                    for query in &queries {
                        let found =
                            self.objects.iter().filter(|it| it.type_ref() == query.type_ref && query.matches(it));
                        assert!(answers.insert(query.clone(), found.cloned().collect()).is_none());
                    }
                    rounds.push(queries);
                }
            }
        }
    }

    fn render(&self, program: &Program) -> Rendering {
        self.rounds(program).0
    }

    fn outcome(&self, program: &Program, resource: &str) -> Outcome<Value> {
        let found = self.render(program).resources.into_iter().find(|it| it.id == id(resource));
        match found.unwrap_or_else(|| panic!("no {resource}")).outcome {
            Outcome::Rendered(object) => Outcome::Rendered(object["spec"].clone()),
            other => other,
        }
    }
}
