//! `ClaimDefinition`, and the CRD that it yields.

use std::sync::LazyLock;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use crate::{
    ClaimSpec, ClaimStatus, CommonStatus, DeletionPolicy, GroupKind, NameRef, Object, Retention, TypeRef, defaults,
    keys, naming,
    schema::{self, any_object},
};

static OWN_SCHEMAS: LazyLock<[Value; 2]> =
    LazyLock::new(|| [schema::structural::<ClaimSpec>(), schema::structural::<ClaimStatus>()]);

/// Defines a kind of claim.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "corbel.dev",
    version = "v1alpha1",
    kind = "ClaimDefinition",
    status = "CommonStatus",
    category = "corbel",
    doc = "Defines a kind of claim.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.names.kind"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.group == oldSelf.group && self.names.kind == oldSelf.names.kind \
             && self.names.plural == oldSelf.names.plural && self.scope == oldSelf.scope",
    "message": "group, names.kind, names.plural and scope are immutable"
}]))]
#[serde(rename_all = "camelCase")]
pub struct ClaimDefinitionSpec {
    /// The claims' API group.
    pub group: String,
    /// What the claims are called.
    pub names: Names,
    /// Whether claims live in a namespace.
    #[serde(default)]
    pub scope: Scope,
    /// The API versions. Exactly one is referenceable.
    pub versions: Vec<DefinitionVersion>,
    /// The composition for claims that choose none.
    pub default_composition_ref: Option<NameRef>,
    /// The deletion policy for claims that state none.
    pub default_deletion_policy: Option<DeletionPolicy>,
    /// How long the data of a deleted claim can be had back, unless the claim says otherwise; `168h`, if omitted.
    pub default_retain_for: Option<Retention>,
    /// The keys that every connection Secret has. If any are listed, no others are published.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connection_secret_keys: Vec<String>,
    /// Further keys that are published, where a composition writes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub optional_connection_secret_keys: Vec<String>,
}

/// What the claims are called.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Names {
    /// The kind, in CamelCase.
    pub kind: String,
    /// The plural, in lower case.
    pub plural: String,
    /// The singular; the kind in lower case, if omitted.
    pub singular: Option<String>,
    /// The kind of a list of claims.
    pub list_kind: Option<String>,
    /// Short names for kubectl.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub short_names: Vec<String>,
    /// Categories for kubectl, beside `claim`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
}

/// Where objects of a kind live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Scope {
    /// In a namespace.
    #[default]
    Namespaced,
    /// In none.
    Cluster,
}

/// One API version of a kind of claim.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefinitionVersion {
    /// The version, such as `v1alpha1`.
    pub name: String,
    /// Whether the API server serves it.
    pub served: bool,
    /// Whether claims are stored and composed at this version.
    pub referenceable: bool,
    /// Whether clients are warned when they use it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    /// The warning that they get.
    pub deprecation_warning: Option<String>,
    /// The claim's own fields.
    pub schema: VersionSchema,
    /// How a claim gets here from the version listed before this one. It is needed where their schemas differ.
    pub conversion: Option<Conversion>,
    /// Columns for kubectl, as in a CRD.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_printer_columns: Vec<PrinterColumn>,
    /// Subresources beside `status`.
    pub subresources: Option<Subresources>,
}

/// The claim's own fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VersionSchema {
    /// A structural schema, as in a CRD, with defaults and CEL rules.
    #[serde(rename = "openAPIV3Schema")]
    #[schemars(schema_with = "any_object")]
    pub open_api_v3_schema: Map<String, Value>,
}

/// How a claim gets from one version to the next, and back. A field that only one of them has is kept in an annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversion {
    /// The fields that have another place in this version.
    #[serde(default)]
    pub moves: Vec<FieldMove>,
}

/// A field's place in two versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldMove {
    /// Its path in the earlier version, such as `spec.size`.
    pub from: String,
    /// Its path in this one, such as `spec.compute.size`.
    pub to: String,
}

/// A column that kubectl shows.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrinterColumn {
    /// The heading.
    pub name: String,
    /// `string`, `integer`, `number`, `boolean` or `date`.
    #[serde(rename = "type")]
    pub column_type: String,
    /// Where the value is.
    pub json_path: String,
    /// What the column means.
    pub description: Option<String>,
    /// An OpenAPI format.
    pub format: Option<String>,
    /// Above 0, the column shows only with `-o wide`.
    pub priority: Option<i32>,
}

/// Subresources beside `status`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subresources {
    /// Lets `kubectl scale` and autoscalers resize a claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<ScaleSubresource>,
}

/// Where a claim keeps its size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleSubresource {
    /// The wanted number, such as `.spec.replicas`.
    pub spec_replicas_path: String,
    /// The present number, such as `.status.replicas`.
    pub status_replicas_path: String,
    /// The pods' label selector, as a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector_path: Option<String>,
}

impl ClaimDefinitionSpec {
    /// The claims' kind.
    pub fn group_kind(&self) -> GroupKind {
        GroupKind { group: self.group.clone(), kind: self.names.kind.clone() }
    }

    /// The name of the CRD, which is also the name that the definition must have.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.names.plural, self.group)
    }

    /// The version at which claims are stored and composed.
    pub fn referenceable(&self) -> Option<&DefinitionVersion> {
        self.versions.iter().find(|version| version.referenceable)
    }

    /// The claims' kind at the referenceable version.
    pub fn type_ref(&self) -> Option<TypeRef> {
        Some(TypeRef::new(format!("{}/{}", self.group, self.referenceable()?.name), &self.names.kind))
    }

    /// The CRD that this definition yields, with all its defaults.
    pub fn crd(&self) -> Value {
        let mut names = self.names.clone();
        if !names.categories.iter().any(|category| category == "claim") {
            names.categories.push("claim".to_owned());
        }
        let name = self.crd_name();
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name, "labels": {keys::DEFINITION: naming::label_value(&name)}},
            "spec": {
                "group": self.group,
                "names": names,
                "scope": self.scope,
                "versions": self.versions.iter().map(DefinitionVersion::crd_version).collect::<Vec<_>>(),
            },
        });
        let conversions: Map<String, Value> = (self.versions.iter().skip(1))
            .filter_map(|version| Some((version.name.clone(), json!(version.conversion.as_ref()?))))
            .collect();
        if !conversions.is_empty() {
            crd["metadata"]["annotations"] = json!({keys::CONVERSIONS: Value::from(conversions).to_string()});
        }
        crd
    }

    /// That CRD as a cluster gets it: the defaults that must not be stored are in an annotation.
    pub fn crd_to_install(&self) -> Value {
        let (mut crd, mut all) = (self.crd(), Map::new());
        for (at, version) in self.versions.iter().enumerate() {
            let Some(withheld) = defaults::withheld(version, &self.versions) else { continue };
            defaults::remove(&mut crd["spec"]["versions"][at]["schema"]["openAPIV3Schema"], &withheld);
            all.insert(version.name.clone(), withheld);
        }
        if !all.is_empty() {
            crd["metadata"]["annotations"][keys::DEFAULTS] = Value::from(all).to_string().into();
        }
        crd
    }
}

impl DefinitionVersion {
    /// The versions that a definition's CRD serves, with their schemas and conversions. They differ from the
    /// definition's while an edit of it is refused.
    pub fn all_of(crd: &Object) -> Vec<Self> {
        let conversions: Value =
            crd.annotation(keys::CONVERSIONS).and_then(|json| json.parse().ok()).unwrap_or_default();
        let read = |version: &Value| {
            let mut schema = version["schema"].clone();
            if let Some(withheld) = defaults::withheld_from(crd, version["name"].as_str()?) {
                json_patch::merge(&mut schema, &json!({"openAPIV3Schema": withheld}));
            }
            serde_json::from_value(json!({
                "name": version["name"],
                "served": version["served"],
                "referenceable": version["storage"],
                "schema": schema,
                "conversion": conversions[version["name"].as_str()?],
            }))
            .ok()
        };
        crd["spec"]["versions"].as_array().into_iter().flatten().filter_map(read).collect()
    }

    /// The whole schema of a claim: the author's, with Corbel's fields added.
    pub fn claim_schema(&self) -> Value {
        let mut root = Value::Object(self.schema.open_api_v3_schema.clone());
        let properties = properties_of(&mut root);
        let [mut spec, mut status] = OWN_SCHEMAS.clone();
        for (field, ours) in [("spec", &mut spec), ("status", &mut status)] {
            properties_of(properties.entry(field).or_insert(Value::Null)).append(properties_of(ours));
        }
        properties["status"]["default"] = schema::unobserved_status();
        // Without this, a claim that has no `spec` at all would escape its required fields and defaults.
        if properties["spec"]["required"].as_array().is_some_and(|required| !required.is_empty()) {
            let mut required = root["required"].as_array().cloned().unwrap_or_default();
            if !required.contains(&json!("spec")) {
                required.push(json!("spec"));
            }
            root["required"] = required.into();
        }
        // A version that was read from a CRD has Corbel's rules already.
        let (ours, rules) = (lasting_fields(), &mut root["x-kubernetes-validations"]);
        let authors = rules.as_array().into_iter().flatten().filter(|rule| !ours.contains(rule));
        *rules = authors.chain(&ours).cloned().collect();
        root
    }

    fn crd_version(&self) -> Value {
        let condition = |name: &str, field: &str| format!(".status.conditions[?(@.type=='{name}')].{field}");
        let mut columns: Vec<Value> = self.additional_printer_columns.iter().map(|column| json!(column)).collect();
        columns.extend([
            json!({"name": "Synced", "type": "string", "jsonPath": condition("Synced", "status")}),
            json!({"name": "Ready", "type": "string", "jsonPath": condition("Ready", "status")}),
            json!({"name": "Composition", "type": "string", "jsonPath": ".status.composition"}),
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
            json!({"name": "Message", "type": "string", "jsonPath": condition("Ready", "message"), "priority": 1}),
        ]);
        let mut version = json!({
            "name": self.name,
            "served": self.served,
            "storage": self.referenceable,
            "schema": {"openAPIV3Schema": self.claim_schema()},
            "subresources": {"status": {}},
            "additionalPrinterColumns": columns,
        });
        if let Some(scale) = self.subresources.as_ref().and_then(|subresources| subresources.scale.as_ref()) {
            version["subresources"]["scale"] = json!(scale);
        }
        if self.deprecated {
            version["deprecated"] = true.into();
        }
        if let Some(warning) = &self.deprecation_warning {
            version["deprecationWarning"] = json!(warning);
        }
        version
    }
}

/// A cluster that is rebuilt from Git finds moved and adopted resources only by these fields.
fn lasting_fields() -> [Value; 2] {
    [
        json!({
            "rule": "!has(oldSelf.status) || !has(oldSelf.status.namedAfter) || !has(oldSelf.spec) \
                     || !has(oldSelf.spec.movedFrom) || has(self.spec) && has(self.spec.movedFrom)",
            "message": "spec.movedFrom must stay: a cluster that is rebuilt from Git finds the resources by it",
        }),
        json!({
            "rule": "!has(oldSelf.status) || !has(oldSelf.status.adoptedResources) || !has(oldSelf.spec) \
                     || !has(oldSelf.spec.adopt) || has(self.spec) && has(self.spec.adopt) \
                     && oldSelf.status.adoptedResources.all(name, !(name in oldSelf.spec.adopt) \
                     || name in self.spec.adopt && self.spec.adopt[name] == oldSelf.spec.adopt[name])",
            "message": "an entry of spec.adopt must stay: a cluster that is rebuilt from Git finds the resource by it",
        }),
    ]
}

/// The `properties` of an object schema, which is made one if it is anything else.
fn properties_of(schema: &mut Value) -> &mut Map<String, Value> {
    if !schema.is_object() {
        *schema = json!({});
    }
    schema["type"] = "object".into();
    if !schema["properties"].is_object() {
        schema["properties"] = json!({});
    }
    schema["properties"].as_object_mut().expect("made an object above")
}
