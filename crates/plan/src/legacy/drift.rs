//! Whether a child must be written, decided without asking the API server.
//!
//! A child that Crossplane made has no digest of its last body, so values are compared. Where the server does not
//! store what it is sent (it drops an unknown field, or turns `1000m` into `1`), an annotation remembers that these
//! very differences outlast a write. Another remembers the lists that were written, because providers add fields to
//! their items, and values alone cannot tell such a field from one that the composition has dropped.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Object, ResourceId, naming};
use serde_json::{Map, Value, json};

use super::{
    handover::{self, Inherits},
    plan::Plan,
};
use crate::{
    action::{Action, Manner, Write},
    address::Address,
};

/// Annotation on a child: a digest of the differences that writing it does not remove.
const AS_STORED: &str = "corbel.dev/as-stored";
/// Annotation on a child: a digest of the lists of maps that it was last given.
const LISTS: &str = "corbel.dev/lists";
/// A function may give another body each time that it is called.
const WRITES_A_PASS: usize = 4;
const METADATA: [&str; 7] =
    ["name", "namespace", "generateName", "labels", "annotations", "ownerReferences", "finalizers"];

/// The bodies that one pass has written.
#[derive(Default)]
pub struct Sent {
    bodies: BTreeMap<Address, Written>,
    deleted: BTreeSet<Address>,
}

#[derive(Default)]
struct Written {
    body: Value,
    /// The resource version of the reply.
    version: Option<String>,
    count: usize,
}

impl Sent {
    /// Notes a write, with the resource version that it returned.
    pub fn note(&mut self, action: Action, version: Option<String>) {
        match action.write {
            Write::Create(body) | Write::Update(_, body) => {
                let written = self.bodies.entry(action.address).or_default();
                *written = Written { body, version, count: written.count + 1 };
            }
            Write::Delete(..) => drop(self.deleted.insert(action.address)),
            _ => {}
        }
    }

    pub(super) fn has_deleted(&self, address: &Address) -> bool {
        self.deleted.contains(address)
    }
}

/// What is wanted at one address.
pub(super) struct Wanted<'a> {
    pub(super) resource: &'a str,
    pub(super) address: &'a Address,
    pub(super) body: Value,
    pub(super) manner: Manner,
    pub(super) inherits: Inherits,
}

impl Wanted<'_> {
    /// Plans the write that gives the child its body, and says whether it needs none.
    pub(super) fn plan(mut self, current: Option<&Object>, sent: &Sent, plan: &mut Plan) -> bool {
        tidy(&mut self.body);
        let earlier = sent.bodies.get(self.address);
        let lists = digest_of_lists(&self.body);
        let applier = self.manner.manager.as_deref().filter(|_| !self.manner.merges);
        let write = match current {
            None => Write::Create(with_lists(self.body, lists.as_deref())),
            Some(current)
                if let Some(patch) = applier.and_then(|it| handover::patch(current, &self.body, it, self.inherits)) =>
            {
                self.manner = Manner { merges: true, ..Manner::default() };
                Write::Update(current.clone(), patch)
            }
            Some(current) => {
                let merged = with_others_entries(self.body.clone(), current);
                let owned = applier.map_or(&Value::Null, |manager| current.applied_fields(manager));
                let written_lists = current.annotation(LISTS);
                let items_may_grow = lists.is_some() && lists.as_deref() == written_lists;
                let mut mismatches = Mismatches { items_may_grow, found: Vec::new() };
                mismatches.collect(&with_lists(merged.clone(), written_lists), current, owned, "");
                if mismatches.found.is_empty() {
                    return true;
                }
                let digest = naming::digest(&mismatches.found.into());
                if current.annotation(AS_STORED) == Some(&digest) {
                    return true;
                }
                let body = with_lists(if self.manner.merges { merged } else { self.body }, lists.as_deref());
                let is_reply =
                    |to: &Written| to.body == body && to.version.as_deref() == Some(current.resource_version());
                if earlier.is_some_and(is_reply) {
                    self.manner = Manner { merges: true, ..Manner::default() };
                    Write::Update(current.clone(), json!({"metadata": {"annotations": {AS_STORED: digest}}}))
                } else {
                    Write::Update(current.clone(), body)
                }
            }
        };
        if earlier.is_some_and(|earlier| earlier.count >= WRITES_A_PASS) {
            plan.needs_retry = true;
        } else {
            let action = Action::new(ResourceId::single(self.resource), self.address, write);
            plan.actions.push(Action { manner: self.manner, ..action });
        }
        false
    }
}

/// Leaves only what a write can set.
fn tidy(body: &mut Value) {
    let Some(fields) = body.as_object_mut() else { return };
    fields.remove("status");
    let Some(Value::Object(metadata)) = fields.get_mut("metadata") else { return };
    // A patch may copy all of a composite's annotations, but these describe that composite alone.
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| key != AS_STORED && key != LISTS);
    }
    let is_empty = |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
    metadata.retain(|field, value| METADATA.contains(&field.as_str()) && !is_empty(value));
}

/// Others add owners and finalizers, and a merge patch would replace those lists.
fn with_others_entries(mut body: Value, current: &Object) -> Value {
    for field in ["ownerReferences", "finalizers"] {
        let Some(Value::Array(wanted)) = body.pointer_mut(&format!("/metadata/{field}")) else { continue };
        let mut all = current["metadata"][field].as_array().cloned().unwrap_or_default();
        for entry in wanted.drain(..) {
            let is_same = |other: &Value| *other == entry || (entry["uid"].is_string() && other["uid"] == entry["uid"]);
            match all.iter().position(is_same) {
                Some(at) => all[at] = entry,
                None => all.push(entry),
            }
        }
        *wanted = all;
    }
    body
}

fn digest_of_lists(body: &Value) -> Option<String> {
    fn lists_in(value: &Value) -> Option<Value> {
        match value {
            Value::Array(items) => items.iter().any(Value::is_object).then(|| value.clone()),
            Value::Object(fields) => {
                let fields = fields.iter().filter_map(|(field, value)| Some((field.clone(), lists_in(value)?)));
                Some(fields.collect::<Map<_, _>>()).filter(|fields| !fields.is_empty()).map(Value::Object)
            }
            _ => None,
        }
    }
    let content = body.as_object()?.iter().filter(|(field, _)| *field != "metadata");
    let lists: Vec<Value> = content.filter_map(|(field, value)| Some(json!([field, lists_in(value)?]))).collect();
    (!lists.is_empty()).then(|| naming::digest(&lists.into()))
}

fn with_lists(mut body: Value, digest: Option<&str>) -> Value {
    let annotations = &body["metadata"]["annotations"];
    if let Some(digest) = digest.filter(|_| annotations.is_object() || annotations.is_null()) {
        body["metadata"]["annotations"][LISTS] = digest.into();
    }
    body
}

/// The places where an object differs from a body, or has a field that an apply of the body would remove.
struct Mismatches {
    items_may_grow: bool,
    found: Vec<Value>,
}

impl Mismatches {
    /// `owned` is the node of the applier's field set for this place.
    fn collect(&mut self, wanted: &Value, actual: &Value, owned: &Value, path: &str) {
        let (Value::Object(fields), Value::Object(present)) = (wanted, actual) else {
            self.found.extend((!agrees(wanted, actual, self.items_may_grow)).then(|| json!([path, wanted, actual])));
            return;
        };
        for (field, value) in fields {
            self.collect(value, &actual[field], &owned[format!("f:{field}")], &format!("{path}.{field}"));
        }
        // An atomic map is owned as a whole.
        let is_atomic = owned.as_object().is_some_and(Map::is_empty) && !fields.is_empty();
        for (field, value) in present.iter().filter(|(field, _)| !fields.contains_key(*field)) {
            let below = &owned[format!("f:{field}")];
            if value.is_object() && below.as_object().is_some_and(|below| below.keys().any(|key| key != ".")) {
                self.collect(&json!({}), value, below, &format!("{path}.{field}"));
            } else if below.is_object() || is_atomic {
                self.found.push(json!([path, field]));
            }
        }
    }
}

/// Equality, but for the spelling of numbers and, if `maps_may_grow`, further fields in `actual`.
fn agrees(wanted: &Value, actual: &Value, maps_may_grow: bool) -> bool {
    match (wanted, actual) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b, maps_may_grow))
        }
        (Value::Object(a), Value::Object(b)) => {
            (maps_may_grow || b.keys().all(|field| a.contains_key(field)))
                && a.iter().all(|(field, a)| agrees(a, &actual[field], maps_may_grow))
        }
        _ => wanted == actual,
    }
}

/// The merge patch that gives `actual` the fields of `wanted`, but for those in the field set `spared`.
pub(super) fn patch_for(wanted: &Value, actual: &Value, spared: &Value) -> Option<Value> {
    let (Value::Object(fields), Value::Object(_)) = (wanted, actual) else {
        return (!agrees(wanted, actual, false) && spared.is_null()).then(|| wanted.clone());
    };
    let changed = |(field, value): (&String, &Value)| {
        Some((field.clone(), patch_for(value, &actual[field], &spared[format!("f:{field}")])?))
    };
    let patch: Map<String, Value> = fields.iter().filter_map(changed).collect();
    (!patch.is_empty()).then(|| patch.into())
}
