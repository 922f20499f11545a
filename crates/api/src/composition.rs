//! `Composition`, its revisions, and the `EnvironmentConfig`s that it looks up.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::{
    CommonStatus, LabelSelector, NameRef, RolloutSpec, RolloutStatus, TypeRef,
    schema::{any_object, any_value},
};

/// How claims of one kind expand into resources.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "corbel.dev",
    version = "v1alpha1",
    kind = "Composition",
    status = "CompositionStatus",
    category = "corbel",
    doc = "How claims of one kind expand into resources.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.compositeTypeRef.kind"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].status"}"#,
    printcolumn = r#"{"name":"Revision","type":"string","jsonPath":".status.revision"}"#,
    printcolumn = r#"{"name":"Rollout","type":"string","jsonPath":".status.rollout.phase"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct CompositionSpec {
    /// The kind of claim that this composes.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.kind == oldSelf.kind && self.apiVersion.split('/')[0] == oldSelf.apiVersion.split('/')[0]",
        "message": "a composition cannot move to another kind of claim"
    }]))]
    pub composite_type_ref: TypeRef,
    /// The namespaces whose claims may use this composition; all, if omitted.
    pub allowed_namespaces: Option<Vec<String>>,
    /// Lets a namespaced claim have cluster-scoped children, and children in a namespace that an expression names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cluster_wide_children: bool,
    /// Constants, which templates read as `values`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub values: Map<String, Value>,
    /// Existing objects, which templates read as `lookups.NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lookups: BTreeMap<String, LookupSpec>,
    /// The resources to compose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceSpec>,
    /// Steps that run after `resources`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pipeline: Vec<PipelineStep>,
    /// A template for the keys of the claim's connection Secret.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub connection_details: Map<String, Value>,
    /// A template for the claim's own status fields.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub status: Map<String, Value>,
    /// How a new revision reaches the claims. If omitted, it goes to one, then a tenth, then the rest.
    pub rollout: Option<RolloutSpec>,
    /// How many revisions that nothing uses are kept; 10, if omitted.
    pub revision_history_limit: Option<u32>,
}

impl CompositionSpec {
    /// What a revision holds: all that bears on a claim's resources.
    #[must_use]
    pub fn content(&self) -> Self {
        Self { rollout: None, revision_history_limit: None, ..self.clone() }
    }
}

/// Finds one object by name, or a list of them by labels.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LookupSpec {
    /// The objects' API version.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// The object's name; a template.
    pub name: Option<String>,
    /// The objects' labels; the values are templates.
    pub selector: Option<LabelSelector>,
    /// Another namespace than the claim's. It must be literal, unless the claim is cluster-scoped.
    pub namespace: Option<String>,
    /// Whether finding nothing makes the lookup absent, rather than something to wait for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// One resource of a composition, or one for each item of a list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSpec {
    /// Names the resource in expressions and in its child's derived name.
    pub name: String,
    /// The object to create.
    #[schemars(schema_with = "any_object")]
    pub template: Map<String, Value>,
    /// Leaves the resource out when false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub when: Option<Value>,
    /// A list or map; the resource is made once for each item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub for_each: Option<Value>,
    /// Tells the items of `forEach` apart, so that reordering them changes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Resources that must be Ready first, beyond those that the template refers to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// Replaces the kind's usual test of readiness.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub ready_when: Option<Value>,
    /// Whether the resource holds data. Such a one is never deleted without consent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stateful: Option<bool>,
    /// Names that the resource had before, oldest first, so that renaming it keeps its child.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub previous_names: Vec<String>,
}

impl ResourceSpec {
    /// The kind that the template names.
    pub fn type_ref(&self) -> TypeRef {
        let literal = |field: &str| self.template.get(field).and_then(Value::as_str).unwrap_or_default();
        TypeRef::new(literal("apiVersion"), literal("kind"))
    }
}

/// A step that maps observed and desired state to new desired state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PipelineStep {
    /// Names the step in messages.
    pub step: String,
    /// The function to run.
    pub function_ref: NameRef,
    /// The function's input.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub input: Map<String, Value>,
    /// The resources whose connection details the function may see. It sees no others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connections: Vec<String>,
    /// Secrets that the function gets, as in Crossplane: `name`, `source: Secret` and `secretRef`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "any_objects")]
    pub credentials: Vec<Map<String, Value>>,
    /// What the function gets without asking, as in Crossplane: `requiredResources` and `requiredSchemas`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub requirements: Map<String, Value>,
}

fn any_objects(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": any_object(generator)})
}

/// Whether a composition is valid.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompositionStatus {
    /// The generation and conditions.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The CompositionRevision of the last valid spec.
    pub revision: Option<String>,
    /// The latest move from one revision to another.
    pub rollout: Option<RolloutStatus>,
    /// What the check of the current spec found doubtful.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One valid version of a composition. Corbel writes it, and it never changes.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "corbel.dev",
    version = "v1alpha1",
    kind = "CompositionRevision",
    category = "corbel",
    doc = "One valid version of a composition. Corbel writes it, and it never changes.",
    printcolumn = r#"{"name":"Composition","type":"string","jsonPath":".spec.compositionName"}"#,
    printcolumn = r#"{"name":"Revision","type":"integer","jsonPath":".spec.revision"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a revision is immutable"}]))]
#[serde(rename_all = "camelCase")]
pub struct CompositionRevisionSpec {
    /// The composition that this is a version of.
    pub composition_name: String,
    /// Counts that composition's versions from 1, in the order in which they first appeared.
    pub revision: i64,
    /// The composition's spec.
    #[schemars(schema_with = "any_object")]
    pub composition: CompositionSpec,
}

/// Its `data` stands beside `metadata`, as in Crossplane, which the derive macro cannot express.
pub(crate) fn environment_config_crd() -> CustomResourceDefinition {
    let crd = serde_json::json!({
        "metadata": {"name": "environmentconfigs.corbel.dev"},
        "spec": {
            "group": "corbel.dev",
            "scope": "Cluster",
            "names": {
                "kind": "EnvironmentConfig",
                "plural": "environmentconfigs",
                "singular": "environmentconfig",
                "categories": ["corbel"],
            },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "Free data for compositions to look up, such as a region's subnets.",
                    "properties": {"data": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }},
            }],
        },
    });
    serde_json::from_value(crd).expect("the literal above is a CRD")
}
