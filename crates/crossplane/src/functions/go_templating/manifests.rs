//! What each document of a template's output means: a resource, the composite's status, or a special resource.

use std::collections::BTreeSet;

use corbel_api::{LabelSelector, Query, Selection, TypeRef};
use serde_json::{Map, Value, json};

use super::data;
use crate::{
    go,
    keys::{EXTRA_RESOURCES, TEMPLATED_READY, TEMPLATED_RESOURCE_NAME},
    merge::overlay,
    pipeline::type_of,
    reader::{self, Dialect, Node},
    step::{Condition, Request, Resource, Response, Target},
};

const SPECIAL: &str = "meta.gotemplating.fn.crossplane.io/v1alpha1";
const SPECIAL_KINDS: [&str; 4] = ["CompositeConnectionDetails", "ClaimConditions", "Context", "ExtraResources"];
const RESERVED_CONDITIONS: [&str; 3] = ["Ready", "Synced", "Healthy"];

pub(super) fn respond(request: &Request, documents: Vec<Value>) -> Result<Response, String> {
    let mut response = Response::to(request);
    if response.desired.composite.body.is_null() {
        response.desired.composite.body = json!({});
    }
    let mut taken = BTreeSet::new();
    for (position, document) in documents.into_iter().enumerate() {
        add(go::as_whole(document), request, &mut taken, &mut response)
            .map_err(|cause| format!("document {} of the template's output: {cause}", position + 1))?;
    }
    if !request.required_resources.is_empty() {
        let earlier = response.context.get(EXTRA_RESOURCES).and_then(Value::as_object);
        let mut all = earlier.cloned().unwrap_or_default();
        all.extend(request.required_resources.iter().map(|(name, objects)| (name.clone(), data::required(objects))));
        response.context.insert(EXTRA_RESOURCES.to_owned(), all.into());
    }
    Ok(response)
}

/// `taken` holds the names of the requirements so far that have no namespace. Only the others may be given again.
fn add(
    mut document: Value,
    request: &Request,
    taken: &mut BTreeSet<String>,
    response: &mut Response,
) -> Result<(), String> {
    let kind = type_of(&document);
    if kind.kind.is_empty() {
        return Err("it has no `kind`".to_owned());
    }
    check_annotations(&document["metadata"])?;
    if kind.api_version == SPECIAL {
        let ((), found) = reader::read(&document, Dialect::Function, |node| special(node, taken, response));
        return reader::errors(&found).map_or(Ok(()), Err);
    }
    let mut take = |key| document.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(key);
    let (name, ready) = (take(TEMPLATED_RESOURCE_NAME), take(TEMPLATED_READY));
    let ready = match ready.as_ref().and_then(Value::as_str) {
        None => None,
        Some("Unspecified") => Some(None),
        Some(word @ ("True" | "False")) => Some(Some(word == "True")),
        Some(_) => return Err(format!("the annotation {TEMPLATED_READY} must be True, False or Unspecified")),
    };
    if let Some(Value::String(name)) = name {
        response.desired.resources.insert(name, Resource { ready: ready.flatten(), ..document.into() });
    } else if kind == type_of(&request.observed.composite.body) {
        let composite = &mut response.desired.composite;
        composite.ready = ready.unwrap_or(composite.ready);
        match document.get("status") {
            Some(status @ Value::Object(_)) => overlay(&mut composite.body, &json!({"status": status})),
            None | Some(Value::Null) => {}
            Some(_) => return Err("the composite's `status` must be a map".to_owned()),
        }
    } else {
        return Err(format!("this {} lacks the annotation {TEMPLATED_RESOURCE_NAME}", kind.kind));
    }
    Ok(())
}

fn check_annotations(metadata: &Value) -> Result<(), String> {
    match metadata.get("annotations") {
        None if metadata.is_object() || metadata.is_null() => Ok(()),
        Some(Value::Object(annotations)) => match annotations.iter().find(|(_, value)| !value.is_string()) {
            Some((key, _)) => Err(format!("the annotation {key} must be a string; put its value in quotes")),
            None => Ok(()),
        },
        _ => Err("`metadata` and its `annotations` must be maps".to_owned()),
    }
}

fn special(node: Node<'_>, taken: &mut BTreeSet<String>, response: &mut Response) {
    let required = |field| {
        if node.value.get(field).is_none() {
            node.at(field).required();
        }
        node.at(field)
    };
    match node.at("kind").choice(&SPECIAL_KINDS, None) {
        Some("CompositeConnectionDetails") => connection_details(&node.value["data"], response),
        Some("ClaimConditions") => response.conditions.extend(required("conditions").each(condition)),
        Some("Context") => {
            for (key, value) in required("data").map().into_iter().flatten() {
                overlay(response.context.entry(key).or_insert(Value::Null), value);
            }
        }
        Some(_) => {
            let requirements = required("requirements");
            for name in requirements.map().into_iter().flat_map(Map::keys) {
                let node = requirements.at(name);
                if taken.contains(name) {
                    node.error::<()>("two requirements have this name");
                } else if node.value["namespace"].as_str().is_none_or(str::is_empty) {
                    taken.insert(name.clone());
                }
                response.requirements.resources.extend(query(node).map(|query| (name.clone(), query)));
            }
        }
        None => {}
    }
}

/// As in the real function, one value that is not a string drops them all, and bad base64 is cut where it goes bad.
fn connection_details(data: &Value, response: &mut Response) {
    let decode = |(key, text): (&String, &Value)| {
        Some((key.clone(), go::decode_base64(text.as_str()?.as_bytes()).unwrap_or_else(|(start, _)| start)))
    };
    let details: Option<Vec<_>> = data.as_object().into_iter().flatten().map(decode).collect();
    response.desired.composite.connection_details.0.extend(details.unwrap_or_default());
}

fn condition(node: Node<'_>) -> Option<Condition> {
    let text = |field| node.at(field).text().unwrap_or_default();
    let condition_type = text("type");
    if RESERVED_CONDITIONS.contains(&condition_type.as_str()) {
        return node.error(format!("the condition {condition_type} is reserved"));
    }
    Some(Condition {
        condition_type,
        status: Some(text("status")).filter(|word| word == "True" || word == "False").map(|word| word == "True"),
        reason: text("reason"),
        message: Some(text("message")).filter(|message| !message.is_empty()),
        target: if text("target") == "CompositeAndClaim" { Target::CompositeAndClaim } else { Target::Composite },
    })
}

fn query(node: Node<'_>) -> Option<Query> {
    let type_ref = TypeRef::new(node.at("apiVersion").word()?, node.at("kind").word()?);
    let given = |field| node.at(field).text().filter(|text| !text.is_empty());
    let labels = node.at("matchLabels");
    let label = |key: &String| (key.clone(), labels.at(key).text().unwrap_or_default());
    let match_labels = labels.map().into_iter().flat_map(Map::keys).map(label).collect();
    Some(match given("matchName") {
        Some(name) => Query { type_ref, namespace: given("namespace"), selection: Selection::Name(name) },
        // The real function drops the namespace of a selection by labels.
        None => Query { type_ref, namespace: None, selection: Selection::Labels(LabelSelector { match_labels }) },
    })
}
