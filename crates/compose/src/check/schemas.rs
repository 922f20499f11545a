//! The schemas that one composition is checked against, completed with what no schema states.

use std::{collections::BTreeMap, sync::Arc};

use corbel_api::{ClaimDefinitionSpec, Scope, TypeRef};
use serde_json::{Value, json};

use crate::{
    Diagnostic, FieldPath, Program,
    schema::{PRESERVE_UNKNOWN, items, object_meta_schema},
};

/// A keyword of our own, for a place where Corbel writes numbers and booleans as text.
pub(super) const AS_TEXT: &str = "x-corbel-text";

pub(super) struct Schemas {
    pub(super) claim: Value,
    /// A map of values that are written as text.
    pub(super) texts: Value,
    kinds: BTreeMap<TypeRef, Value>,
}

impl Schemas {
    /// Warns of each kind that has no schema. Only its `metadata` is checked then.
    pub(super) fn gather(
        program: &Program,
        definition: Option<&ClaimDefinitionSpec>,
        schema_of: &dyn Fn(&TypeRef) -> Option<Arc<Value>>,
        found: &mut Vec<Diagnostic>,
    ) -> Self {
        let texts = json!({"type": "object", "additionalProperties": {AS_TEXT: true}});
        let resources = program.resources.iter().map(|it| (&it.type_ref, it.path.key("template")));
        let mut kinds = BTreeMap::new();
        for (kind, path) in resources.chain(program.lookups.iter().map(|it| (&it.type_ref, it.path.clone()))) {
            kinds.entry(kind.clone()).or_insert_with(|| {
                let schema = schema_of(kind);
                if schema.is_none() && !kind.kind.is_empty() && !kind.api_version.is_empty() {
                    found.push(unchecked(kind, &path).with_help("correct the kind, or install its CRD"));
                }
                whole_object(schema.as_deref().cloned())
            });
        }
        if let Some(secret) = kinds.get_mut(&TypeRef::secret()) {
            secret["properties"]["stringData"] = texts.clone();
        }
        Self { claim: claim(&program.spec().composite_type_ref, definition, schema_of, found), texts, kinds }
    }

    pub(super) fn of(&self, kind: &TypeRef) -> &Value {
        &self.kinds[kind]
    }
}

fn unchecked(kind: &TypeRef, path: &FieldPath) -> Diagnostic {
    Diagnostic::warning(path.key("kind"), format!("{kind} has no schema here, so it is not checked"))
}

fn claim(
    kind: &TypeRef,
    definition: Option<&ClaimDefinitionSpec>,
    schema_of: &dyn Fn(&TypeRef) -> Option<Arc<Value>>,
    found: &mut Vec<Diagnostic>,
) -> Value {
    let path = FieldPath::spec().key("compositeTypeRef");
    if let Some(definition) = definition
        && let Some(composed) = definition.type_ref()
        && definition.versions.iter().all(|version| version.name != kind.version())
    {
        let error = Diagnostic::error(path.key("apiVersion"), format!("{kind} is not a version of the definition"));
        found.push(error.with_help(format!("use `{}`", composed.api_version)));
    }
    let declared = definition.and_then(|definition| {
        definition.versions.iter().find(|version| version.name == kind.version()).or(definition.referenceable())
    });
    let declared = declared.map(|version| version.claim_schema());
    let Some(schema) = declared.or_else(|| schema_of(kind).as_deref().cloned()) else {
        found.push(unchecked(kind, &path).with_help("correct the kind, or give its definition as well"));
        return Value::Null;
    };
    let mut schema = whole_object(Some(schema));
    let always = ["apiVersion", "kind", "metadata", "spec"].map(Value::from);
    schema["required"] = items(&schema["required"]).iter().cloned().chain(always).collect();
    let metadata = &mut schema["properties"]["metadata"];
    metadata["required"] = json!(["name", "namespace", "uid", "generation", "creationTimestamp", "resourceVersion"]);
    if definition.is_some_and(|definition| definition.scope == Scope::Cluster)
        && let Some(fields) = metadata["properties"].as_object_mut()
    {
        fields.remove("namespace");
    }
    schema
}

fn whole_object(schema: Option<Value>) -> Value {
    let mut schema = schema.filter(Value::is_object).unwrap_or_else(|| json!({PRESERVE_UNKNOWN: true}));
    schema["type"] = "object".into();
    if !schema["properties"].is_object() {
        schema["properties"] = json!({});
    }
    schema["properties"]["apiVersion"] = json!({"type": "string"});
    schema["properties"]["kind"] = json!({"type": "string"});
    schema["properties"]["metadata"] = Value::clone(&object_meta_schema());
    schema["required"] = items(&schema["required"]).iter().filter(|name| *name != "metadata").cloned().collect();
    schema
}
