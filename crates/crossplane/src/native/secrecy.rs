//! Keeps secret values from steps that did not ask for them, and out of what steps write in the open.

use std::cmp::Reverse;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::TypeRef;
use corbel_compose::Outcome;
use serde_json::{Value, json};

use super::draft::Draft;
use crate::{
    merge::{overlay, remove},
    pipeline::{Replies, type_of},
};

/// Shorter values, such as ports, turn up anywhere by chance.
const SHORTEST_SECRET: usize = 6;
const DATA_FIELDS: [&str; 2] = ["data", "stringData"];

/// The values that a step may have seen and that are found nowhere but in Secrets, longest first.
pub(super) struct Secrecy(Vec<String>);

impl Secrecy {
    pub(super) fn new(draft: &Draft, replies: &Replies) -> Self {
        let seen = || draft.observed.values().chain(replies.objects.values().flatten());
        let stored = seen().filter(|object| is_secret(object)).flat_map(|secret| secret.secret_data().into_values());
        let mut values: Vec<String> =
            draft.connections.values().flat_map(|details| details.values().cloned()).chain(stored).collect();
        values.retain(|value| value.len() >= SHORTEST_SECRET);
        if !values.is_empty() {
            // A connection Secret also holds a host and a user's name, which other objects show as well.
            let rendered = draft.resources.iter().filter_map(|resource| match &resource.outcome {
                Outcome::Rendered(body) => Some(body),
                _ => None,
            });
            let objects: Vec<Value> = seen().map(|object| &**object).chain(rendered).map(without_data).collect();
            let public = json!([objects, draft.claim, draft.steps, draft.status]).to_string();
            values.retain(|value| !public.contains(&escaped(value)));
        }
        let mut forms: Vec<String> =
            values.into_iter().flat_map(|value| [escaped(&value), BASE64_STANDARD.encode(&value), value]).collect();
        forms.sort_by_key(|form| Reverse(form.len()));
        Self(forms)
    }

    pub(super) fn is_in(&self, value: &Value) -> bool {
        let text = value.to_string();
        self.0.iter().any(|form| text.contains(form))
    }

    pub(super) fn hide(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |message, form| message.replace(form, "(hidden)"))
    }
}

fn escaped(text: &str) -> String {
    let quoted = json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn is_secret(object: &Value) -> bool {
    type_of(object) == TypeRef::secret()
}

/// The object, without its values if it is a Secret.
pub(super) fn without_data(object: &Value) -> Value {
    let mut object = object.clone();
    if is_secret(&object) {
        // kubectl keeps a copy of what it applied.
        remove(object.pointer_mut("/metadata/annotations"), &["kubectl.kubernetes.io/last-applied-configuration"]);
        remove(Some(&mut object), &DATA_FIELDS);
    }
    object
}

/// Gives a Secret back the values that its template wrote, beneath those that steps added.
pub(super) fn restore_data(revised: &mut Value, original: &Value) {
    if !is_secret(revised) || !is_secret(original) {
        return;
    }
    let added = |key: &str| DATA_FIELDS.iter().any(|field| !revised[field][key].is_null());
    let mut kept = json!({});
    for field in DATA_FIELDS {
        for (key, value) in original[field].as_object().into_iter().flatten().filter(|(key, _)| !added(key)) {
            kept[field][key] = value.clone();
        }
    }
    overlay(revised, &kept);
}
