//! Reads a composition's `pipeline`.

use std::collections::BTreeSet;

use corbel_api::{LabelSelector, ObjectKey, Query, Selection, TypeRef};

use crate::{pipeline::Step, reader::Node, step::Requirements};

pub(crate) fn read_steps(pipeline: Node<'_>) -> Vec<Step> {
    let mut names = BTreeSet::new();
    pipeline.one_or_more(|node| {
        node.only(&["step", "functionRef", "input", "credentials", "requirements"]);
        let name = node.at("step").word().unwrap_or_default();
        if !name.is_empty() && !names.insert(name.clone()) {
            node.at("step").error::<()>(format!("two steps are named `{name}`"));
        }
        Some(Step {
            name,
            function: node.at("functionRef").at("name").word().unwrap_or_default(),
            input: node.at("input").map().cloned().map(Into::into).unwrap_or_default(),
            credentials: node.at("credentials").each(credential).into_iter().collect(),
            requirements: requirements(node.at("requirements")),
        })
    })
}

fn credential(node: Node<'_>) -> Option<(String, ObjectKey)> {
    node.only(&["name", "source", "secretRef"]);
    node.at("source").choice(&["Secret", "None"], None).filter(|source| *source == "Secret")?;
    let secret = node.at("secretRef").required()?;
    let key = ObjectKey { namespace: Some(secret.at("namespace").word()?), name: secret.at("name").word()? };
    Some((node.at("name").word()?, key))
}

fn requirements(node: Node<'_>) -> Requirements {
    node.only(&["requiredResources", "requiredSchemas"]);
    let named_kind = |node: &Node<'_>| {
        let kind = TypeRef::new(node.at("apiVersion").word()?, node.at("kind").word()?);
        Some((node.at("requirementName").word()?, kind))
    };
    let resources = node.at("requiredResources").each(|node| {
        node.only(&["requirementName", "apiVersion", "kind", "namespace", "name", "matchLabels"]);
        let (name, type_ref) = named_kind(&node)?;
        let labels = node.at("matchLabels");
        let label = |key: &String| Some((key.clone(), labels.at(key).text()?));
        let match_labels = labels.map().into_iter().flat_map(|labels| labels.keys()).filter_map(label).collect();
        let selection =
            node.at("name").text().map_or(Selection::Labels(LabelSelector { match_labels }), Selection::Name);
        Some((name, Query { type_ref, namespace: node.at("namespace").text(), selection }))
    });
    let schemas = node.at("requiredSchemas").each(|node| named_kind(&node));
    Requirements { resources: resources.into_iter().collect(), schemas: schemas.into_iter().collect() }
}
