//! The CRDs of managed resources and provider configs.

use std::collections::BTreeMap;

use corbel_api::{
    Effect, keys,
    schema::{structural, with_unobserved_status},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::{
    change::EFFECTS_ANNOTATION,
    config::ConfigSpec,
    dynamic::DynamicKind,
    managed::{Spec, Status},
    provider::{Provider, VERSION},
};

/// The CRD of a kind. Once the resource exists, it refuses edits of the fields that are [`Effect::Refused`].
pub(crate) fn crd<P: Provider>(group: &str, kind: &dyn DynamicKind<P>) -> CustomResourceDefinition {
    let ([parameters, observation], kind) = (kind.schemas(), kind.description());
    let refused = kind.effects.iter().filter(|(_, effect)| *effect == Effect::Refused);
    let own_rules = kind.rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message}));
    let spec = with_field(schema::<Spec<Placeholder>>(), "forProvider", parameters);
    let mut status = with_field(schema::<Status<Placeholder>>(), "atProvider", observation);
    if !kind.assigns_ids {
        json_patch::merge(
            &mut status,
            &json!({"properties": {"guarantee": null, "mayExist": null, "replacement": null}}),
        );
    }
    let schema = json!({
        "type": "object",
        "description": kind.description,
        "required": ["spec"],
        "properties": {"spec": spec, "status": status},
        "x-kubernetes-validations": refused.map(|(field, _)| immutable(field)).chain(own_rules).collect::<Vec<_>>(),
    });
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    let condition = |name: &str| column(name, &format!(".status.conditions[?(@.type=='{name}')].status"));
    let mut columns = vec![condition("Ready"), condition("Synced"), column("External-Name", ".status.externalName")];
    columns.extend(kind.columns.iter().map(|(name, field)| column(name, &format!(".status.atProvider.{field}"))));
    columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));

    let mut crd = outline(group, &kind.kind, &kind.plural, "Namespaced", "managed", schema);
    let parameter = |name: &str| format!("spec.forProvider.{name}");
    let mut traits = json!({
        "replaceable": kind.replaceable.then_some(true),
        "adoptable": kind.adopted_with.as_ref().map(|_| true),
        "protectedBy": kind.protected_by.as_deref().map(parameter),
        "filledBy": kind.filled_by.as_deref().map(parameter),
        "resetsItself": (!kind.resets_itself.is_empty()).then(|| Vec::from_iter(kind.resets_itself.iter().map(|it| parameter(it)))),
    });
    traits.as_object_mut().into_iter().for_each(|traits| traits.retain(|_, value| !value.is_null()));
    crd["metadata"]["annotations"] = json!({
        EFFECTS_ANNOTATION: json!(BTreeMap::from_iter(kind.effects.clone())).to_string(),
        keys::STATEFUL: kind.stateful.to_string(),
        keys::ON_CLAIM_DELETION: kind.on_claim_deletion,
        keys::PROFILE: traits.to_string(),
    });
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = columns.into();
    with_unobserved_status(typed(crd))
}

/// The CRDs of a provider's `ProviderConfig` and `ClusterProviderConfig`.
pub(crate) fn config_crds<P: Provider>(group: &str, fields: &Map<String, Value>) -> Vec<CustomResourceDefinition> {
    let config = |kind: &str, scope: &str, description: &str, rules: &[(&str, &str)]| {
        let mut spec = schema::<ConfigSpec<P::Config>>();
        for (name, field) in fields {
            spec["properties"][name] = field.clone();
        }
        let mut all = spec["x-kubernetes-validations"].as_array().cloned().unwrap_or_default();
        all.extend(rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message})));
        if !all.is_empty() {
            spec["x-kubernetes-validations"] = all.into();
        }
        let schema =
            json!({"type": "object", "description": description, "required": ["spec"], "properties": {"spec": spec}});
        typed(outline(group, kind, &format!("{}s", kind.to_lowercase()), scope, "corbel", schema))
    };
    let own = P::HAS_NAMESPACED_CONFIGS.then(|| {
        config("ProviderConfig", "Namespaced", "Credentials for one namespace's resources.", P::NAMESPACED_RULES)
    });
    own.into_iter()
        .chain([config("ClusterProviderConfig", "Cluster", "Credentials that namespaces share.", &[])])
        .collect()
}

/// An edit stays possible while status shows that the spec, not the resource, has the wrong value.
fn immutable(field: &str) -> Value {
    let path = format!("spec.forProvider.{field}");
    let rule = format!(
        "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.{path}) || !has(self.{path}) \
         || self.{path} == oldSelf.{path} \
         || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == '{field}')"
    );
    json!({"rule": rule, "fieldPath": format!(".{path}"), "message": "cannot be changed once the resource exists"})
}

fn schema<T: JsonSchema>() -> Value {
    let mut schema = structural::<T>();
    if let Some(fields) = schema.as_object_mut() {
        fields.remove("title");
    }
    schema
}

#[derive(JsonSchema)]
struct Placeholder {}

/// Puts a kind's own schema into a field, which keeps its description.
fn with_field(mut schema: Value, field: &str, mut own: Value) -> Value {
    json_patch::merge(&mut own, &json!({"title": null}));
    json_patch::merge(&mut own, &schema["properties"][field]);
    schema["properties"][field] = own;
    schema
}

fn outline(group: &str, kind: &str, plural: &str, scope: &str, category: &str, schema: Value) -> Value {
    let provider = group.split('.').next();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "categories": [category, provider]},
            "versions": [{"name": VERSION, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

fn typed(crd: Value) -> CustomResourceDefinition {
    serde_json::from_value(crd).expect("a schema that is generated from a type fits a CRD")
}
