//! Tests of whole compositions, and what they share.

mod environment;
mod long_calls;
mod native;
mod resources;

use std::sync::Arc;

use corbel_api::Object;
use corbel_compose::Outcome;
use serde_json::{Value, json};

use crate::{
    Composed, Composition,
    pipeline::{Need, Replies, Stop},
    step::{Resource, State},
};

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs `attempt` until it needs no more objects.
fn answered<T>(objects: &[Value], attempt: impl Fn(&Replies) -> Result<T, Stop>) -> Result<T, String> {
    let mut replies = Replies::default();
    loop {
        match attempt(&replies) {
            Ok(result) => return Ok(result),
            Err(Stop::Failed(failure)) => return Err(failure.message),
            Err(Stop::Needs(needs)) => {
                for need in needs {
                    let Need::Objects(query) = need else { panic!("unexpected {need:?}") };
                    let objects = objects.iter().cloned().map(Object::from);
                    let found = objects.filter(|object| query.matches(object)).collect();
                    replies.objects.insert(query, found);
                }
            }
        }
    }
}

/// A composite, its one resource `it` if that exists, and other objects.
#[derive(Default)]
struct Scene {
    spec: Value,
    existing: Option<Resource>,
    objects: Vec<Value>,
}

impl Scene {
    fn of(spec: &str) -> Self {
        Self { spec: yaml(spec), ..Self::default() }
    }

    fn try_compose(&self, mut spec: Value) -> Result<Composed, String> {
        spec["compositeTypeRef"] = json!({"apiVersion": "example.org/v1", "kind": "XThing"});
        let (composition, found) = Composition::read(&json!({"spec": spec}));
        let composition = composition.ok_or_else(|| found[0].to_string())?;
        let metadata = json!({"name": "xr", "uid": "u"});
        let composite =
            json!({"apiVersion": "example.org/v1", "kind": "XThing", "metadata": metadata, "spec": self.spec});
        let resources = self.existing.iter().map(|existing| ("it".to_owned(), existing.clone())).collect();
        let state = Arc::new(State { composite: composite.into(), resources });
        answered(&self.objects, |replies| composition.compose(&state, replies))
    }

    #[track_caller]
    fn compose(&self, spec: Value) -> Composed {
        self.try_compose(spec).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// The resource `it`, with these further fields and this `spec` in its base.
fn template(base_spec: Value, mut fields: Value) -> Value {
    fields["name"] = "it".into();
    fields["base"] = json!({"apiVersion": "example.org/v1", "kind": "Part", "spec": base_spec});
    fields
}

fn patch_and_transform(mut input: Value) -> Value {
    (input["apiVersion"], input["kind"]) = (json!("pt.fn.crossplane.io/v1beta1"), json!("Resources"));
    json!({"step": "patch", "functionRef": {"name": "any"}, "input": input})
}

/// The same resource under `mode: Resources` and in a pipeline.
fn both_modes(template: Value) -> [Value; 2] {
    [json!({"resources": [template]}), json!({"pipeline": [patch_and_transform(json!({"resources": [template]}))]})]
}

#[track_caller]
fn spec_of(composed: &Composed, position: usize) -> &Value {
    match &composed.resources[position].outcome {
        Outcome::Rendered(body) => &body["spec"],
        other => panic!("{other:?}"),
    }
}
