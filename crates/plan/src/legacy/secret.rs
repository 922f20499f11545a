//! Connection Secrets: a child's, a composite's and a claim's.

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Health, Object, ObjectKey, Query, Reason, TypeRef};
use corbel_crossplane::{
    Composed, Definition, controller_reference,
    keys::CONNECTION_SECRET_TYPE,
    step::{Note, Secrets, Severity},
};
use serde_json::{Map, Value, json};

use super::{drift::Wanted, handover::Inherits, plan::Plan, subject::Subject};
use crate::{
    action::Manner,
    address::Address,
    facts::{Halt, Need},
    secrets::{CONNECTION_SECRET, without_secret_values},
};

/// Where an object's `writeConnectionSecretToRef` points. For a namespaced object that is its own namespace.
pub(super) fn address_for(object: &Object) -> Option<Address> {
    let reference = &object["spec"]["writeConnectionSecretToRef"];
    let text = |field: &str| reference[field].as_str().filter(|text| !text.is_empty());
    let key = ObjectKey::new(Some(object.namespace().or(text("namespace"))?), text("name")?);
    Some(Address { type_ref: TypeRef::secret(), key })
}

/// The Secret as this pass has last seen it. Asking makes a change to it bring another pass.
pub(super) fn read<'a>(subject: Subject<'a>, address: &Address) -> Result<Option<&'a Object>, Halt> {
    let query = Query::named(address.type_ref.clone(), address.key.clone());
    let Some(answer) = subject.facts.answers.get(&query) else { return Err(Halt::Needs(vec![Need::Objects(query)])) };
    Ok(subject.facts.live.get(address).map_or(answer.first(), Option::as_ref))
}

pub(super) fn details_of(subject: Subject<'_>, object: &Object) -> Result<Secrets, Halt> {
    let Some(address) = address_for(object) else { return Ok(Secrets::default()) };
    Ok(read(subject, &address)?.map(|secret| Secrets::of(secret)).unwrap_or_default())
}

/// Plans to put `details` into the subject's Secret, and returns why that cannot be done, if so.
///
/// As in Crossplane, no key is ever removed.
pub(super) fn publish(
    subject: Subject<'_>,
    address: &Address,
    details: &Secrets,
    plan: &mut Plan,
) -> Result<Option<Health>, Halt> {
    let current = read(subject, address)?;
    if current.is_none() && subject.object["status"]["connectionDetails"].is_object() {
        subject.require_undeleted()?;
    }
    let is_free = |secret: &Object| secret.controller().is_none() && secret["type"] == CONNECTION_SECRET_TYPE;
    if current.is_some_and(|secret| !secret.is_controlled_by(subject.object) && !is_free(secret)) {
        let message = format!("{address} exists and does not belong to this {}", subject.object.kind());
        return Ok(Some(Health::stalled(Reason::Conflict, message)));
    }
    let mut body = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": address.key.name,
            "namespace": address.key.namespace,
            "ownerReferences": [controller_reference(subject.object)],
        },
        "type": CONNECTION_SECRET_TYPE,
    });
    let data: Map<String, Value> =
        details.0.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value).into())).collect();
    if !data.is_empty() {
        body["data"] = data.into();
    }
    if let Some(refusal) = subject.facts.refused.get(address) {
        plan.needs_retry = true;
        let hide = |cause: &str| format!("connection Secret: {}", without_secret_values(cause, &body));
        return Ok(Some(refusal.clone().map_message(hide)));
    }
    let (manner, planned) = (Manner { merges: true, ..Manner::default() }, plan.actions.len());
    Wanted { resource: CONNECTION_SECRET, address, body, manner, inherits: Inherits::WhatIsRendered }.plan(
        current,
        subject.sent,
        plan,
    );
    plan.is_published = plan.actions.len() == planned;
    Ok(None)
}

/// What to tell an object that asks for an external secret store.
pub(super) fn store_warning(object: &Value) -> Option<(String, Note)> {
    let note = Note::new(Severity::Warning, "external secret stores are not supported");
    object["spec"].get("publishConnectionDetailsTo").map(|_| ("spec.publishConnectionDetailsTo".to_owned(), note))
}

/// A composite's connection details, as far as its XRD lets them into a Secret.
pub fn published(definition: &Definition, composed: &Composed) -> Secrets {
    let (mut details, allowed) = (composed.connection_details.clone(), &definition.connection_secret_keys);
    details.0.retain(|key, _| allowed.is_empty() || allowed.contains(key));
    details
}
