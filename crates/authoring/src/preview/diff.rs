//! Turns forecasts into changes, field by field.

use std::mem::discriminant;

use corbel_api::{InventoryEntry, Object, Reason, ResourceId, ResourceState, Start, TypeRef, keys};
use corbel_plan::{
    CONNECTION_SECRET,
    effects::erasing_by_arrival,
    native::{Plan, with_dropped_reset},
    without_secret_values,
};
use corbel_sim::{
    Error, Fate, Outlook, Platform,
    made_up::{UNKNOWN, blur, hide_made_up, is_known, is_planned},
    merged,
};
use serde_json::{Map, Value, json};

use super::{
    classes::mark_erasures,
    comparison::Comparison,
    fields::{itemised, join},
    outcome::{Change, Class},
};
use crate::misfit::misfit;

pub(super) const HELD: &str = "it holds data, so the claim stalls until its deletion is approved";
pub(super) const SECRET: &str = "connection Secret";
const HIDDEN: &str = "(hidden)";

impl Comparison<'_> {
    /// `first` and `second` are the same claim under each guess. `today` is its plan without the change.
    pub(super) fn changes(
        &self,
        first: &Outlook,
        second: &Outlook,
        today: Option<&Plan>,
    ) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for (id, address, fate) in &first.fates {
            let twin =
                second.fates.iter().find(|(other, _, twin)| other == id && discriminant(twin) == discriminant(fate));
            let settled = |body: &Value| match twin {
                Some((.., Fate::Create(other) | Fate::Update(_, other))) => blur(body, other),
                _ => body.clone(),
            };
            let whole = |class: Class, note: Option<&str>| {
                vec![Change { class, note: note.map(str::to_owned), ..Change::default() }]
            };
            let mut found = match fate {
                Fate::Create(body) => {
                    let mut found = self.creation(&address.type_ref, settled(body))?;
                    if today.is_some_and(|plan| plan.inventory.iter().any(|it| it.stateful && it.uid.is_some())) {
                        mark_erasures(erasing_by_arrival(&self.after.profile(&address.type_ref), body), &mut found);
                    }
                    found
                }
                Fate::Update(child, body) => {
                    let old = last_applied(child, body, id, today);
                    let new = with_dropped_reset(&self.after.profile(&address.type_ref), &old, &settled(body));
                    let mut found = self.update(&address.type_ref, &old, &new)?;
                    // One that has moved is written again in any case.
                    if first.fates.iter().any(|(_, at, fate)| at == address && matches!(fate, Fate::Move(_))) {
                        let is_noise = |field: &str| field.starts_with("metadata.finalizers");
                        found.retain(|it| it.class != Class::InPlace || !it.field.as_deref().is_none_or(is_noise));
                    }
                    found
                }
                Fate::Delete(child) if child.annotation(keys::STATEFUL) == Some("true") => {
                    whole(Class::Delete, Some("it holds data"))
                }
                Fate::Delete(_) => whole(Class::Delete, None),
                Fate::Retain => whole(Class::Delete, Some("it can be had back until the claim's retainFor ends")),
                Fate::Move(how) => whole(Class::Move, Some(how)),
                Fate::Release => whole(Class::Release, None),
                Fate::Held => whole(Class::Held, Some(HELD)),
                Fate::Unknown(_) if today.is_some_and(|plan| is_stuck_in(plan, id)) => continue,
                Fate::Unknown(what) => whole(Class::Unknown, Some(what)),
            };
            let is_planned = matches!(fate, Fate::Update(child, _) | Fate::Delete(child) if is_planned(child));
            let is_named = (!is_planned || self.setting.installation.is_some())
                && twin.is_none_or(|(_, other, _)| other == address)
                && !address.key.name.is_empty();
            for change in &mut found {
                change.resource = if id.name == CONNECTION_SECRET { SECRET.to_owned() } else { id.to_string() };
                change.name = is_named.then(|| address.key.to_string());
                if twin.is_none() {
                    change.note = Some("whether this happens depends on a value that is not known yet".to_owned());
                }
            }
            changes.extend(finished(&address.type_ref, found));
        }
        Ok(changes)
    }

    pub(super) fn creation(&self, kind: &TypeRef, body: Value) -> Result<Vec<Change>, Error> {
        if let Some(refusal) = self.refusal(kind, &Value::Null, &body)? {
            return Ok(vec![refusal]);
        }
        let object = Object::from(body.clone());
        let start = Start::of(&object);
        let adopted = object.annotation(keys::EXTERNAL_NAME).filter(|_| object.annotation(keys::UNMANAGED).is_some());
        let found = match (adopted, start.copy, start.name) {
            (_, Some(copy), _) => Some((Class::Move, format!("restored from {copy}"))),
            (_, _, Some(name)) => Some((Class::Move, format!("{name} exists, and is taken over"))),
            (Some(name), ..) => Some((Class::Adopt, format!("{name} gets Corbel's tags, and keeps its settings"))),
            _ if start.must_exist => {
                Some((Class::Move, "no claim or record has it, so it must exist already".to_owned()))
            }
            _ => object
                .annotation(keys::FOUND_WITH)
                .map(|_| (Class::Move, "it gets what its predecessor left".to_owned())),
        };
        if let Some((class, note)) = found {
            return Ok(vec![Change { class, to: without_bookkeeping(&body), note: Some(note), ..Change::default() }]);
        }
        let (body, mut unknown) = (without_bookkeeping(&body), Vec::new());
        find_unknown(String::new(), &body, &mut unknown);
        unknown.retain(|field| field != "metadata.name" && field != "spec.writeConnectionSecretToRef.name");
        let note = (!unknown.is_empty()).then(|| format!("known after apply: {}", unknown.join(", ")));
        Ok(vec![Change { class: Class::Create, to: body, note, ..Change::default() }])
    }

    pub(super) fn update(&self, kind: &TypeRef, old: &Value, new: &Value) -> Result<Vec<Change>, Error> {
        let mut changes =
            itemised(&Change { from: without_bookkeeping(old), to: without_bookkeeping(new), ..Change::default() });
        self.classify(kind, old, new, &mut changes);
        if !changes.iter().any(|change| change.class == Class::Refused) {
            changes.extend(self.refusal(kind, old, new)?);
        }
        if changes.is_empty() {
            changes.push(Change { note: Some("written again, to no effect".to_owned()), ..Change::default() });
        }
        Ok(changes)
    }

    fn refusal(&self, kind: &TypeRef, old: &Value, body: &Value) -> Result<Option<Change>, Error> {
        let cause = match self.after.kinds.schema(kind).and_then(|schema| misfit(&schema, old, body)) {
            None if is_known(body) => self.snapshot.existing.refusal(body)?,
            misfit => misfit,
        };
        let note = cause.map(|cause| without_secret_values(&cause, body));
        Ok(note.is_some().then(|| Change { class: Class::Refused, note, ..Change::default() }))
    }
}

/// Whether a resource fails without the change too, as it does on the made-up values of a checkout.
fn is_stuck_in(today: &Plan, id: &ResourceId) -> bool {
    let has_failed = |entry: &InventoryEntry| entry.state == ResourceState::Failed && entry.id() == *id;
    today.status.is_none() && *today.health.reason() == Reason::Refused || today.inventory.iter().any(has_failed)
}

/// What was last applied to a child. The stored object will not do where that can be had: the server rewrites values.
fn last_applied(child: &Object, new: &Value, id: &ResourceId, today: Option<&Plan>) -> Value {
    let rendered = today.and_then(|plan| plan.desired.iter().find(|(other, _)| other == id)).map(|(_, body)| body);
    let is_in_step =
        |body: &&Value| body["metadata"]["annotations"][keys::APPLIED].as_str() == child.annotation(keys::APPLIED);
    rendered.filter(is_in_step).cloned().unwrap_or_else(|| touched(child, new, keys::FIELD_MANAGER))
}

/// The part of `stored` that applying `body` would set or drop, by the manager whose name starts with `manager`.
pub(super) fn touched(stored: &Object, body: &Value, manager: &str) -> Value {
    let entries = stored["metadata"]["managedFields"].as_array().into_iter().flatten();
    let names = entries.filter_map(|entry| entry["manager"].as_str()).filter(|name| name.starts_with(manager));
    let owned = names.map(|name| stored.applied_fields(name)).find(|fields| !fields.is_null());
    // Others add to these lists, and handing a child over edits them.
    let shared = json!({"metadata": {"finalizers": null, "ownerReferences": null}});
    within(stored, &merged(merged(outline(owned.unwrap_or(&Value::Null)), &shared), body))
}

/// A body that has a place for each field in a manager's set.
fn outline(owned: &Value) -> Value {
    let fields = owned.as_object().into_iter().flatten();
    let fields: Map<_, _> =
        fields.filter_map(|(key, below)| Some((key.strip_prefix("f:")?.to_owned(), outline(below)))).collect();
    if fields.is_empty() { true.into() } else { fields.into() }
}

/// The part of `stored` for which `body` has a place.
pub(super) fn within(stored: &Value, body: &Value) -> Value {
    match (stored, body) {
        (Value::Object(stored), Value::Object(body)) => {
            body.iter().filter_map(|(key, value)| Some((key.clone(), within(stored.get(key)?, value)))).collect()
        }
        (Value::Array(stored), Value::Array(body)) if stored.len() == body.len() => {
            stored.iter().zip(body).map(|(stored, body)| within(stored, body)).collect()
        }
        _ => stored.clone(),
    }
}

fn without_bookkeeping(body: &Value) -> Value {
    let mut body = body.clone();
    if let Some(annotations) = body.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| {
            ![keys::APPLIED, keys::IMPOSED, keys::LEFT_SET, keys::START, keys::UNMANAGED].contains(&key.as_str())
        });
    }
    body
}

fn find_unknown(path: String, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| find_unknown(join(&path, key), value, found)),
        _ if !is_known(value) => found.push(path),
        _ => {}
    }
}

/// Names the kind, and hides what must not be shown. Every change passes through here.
pub(super) fn finished(kind: &TypeRef, mut changes: Vec<Change>) -> Vec<Change> {
    fn mask(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(mask),
            Value::Null => {}
            _ if *value == UNKNOWN => {}
            _ => *value = HIDDEN.into(),
        }
    }
    for change in &mut changes {
        change.kind.clone_from(&kind.kind);
        for value in [&mut change.from, &mut change.to] {
            hide_made_up(value);
            match (change.field.as_deref(), value) {
                _ if *kind != TypeRef::secret() => {}
                (Some(field), value) if field.starts_with("data") || field.starts_with("stringData") => mask(value),
                (None, Value::Object(body)) => body
                    .iter_mut()
                    .filter(|(key, _)| key.to_lowercase().ends_with("data") && *key != "metadata")
                    .for_each(|(_, data)| mask(data)),
                _ => {}
            }
        }
    }
    changes
}
