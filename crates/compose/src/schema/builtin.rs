//! The schemas of Kubernetes' own kinds, from k8s-openapi.

use std::{
    any::TypeId,
    sync::{Arc, LazyLock, OnceLock},
};

use corbel_api::{Scope, TypeRef};
use k8s_openapi::{
    NamespaceResourceScope, Resource,
    api::{
        admissionregistration::v1 as admission, apps::v1 as apps, autoscaling, batch::v1 as batch,
        coordination::v1 as coordination, core::v1 as core, discovery::v1 as discovery, flowcontrol::v1 as flowcontrol,
        networking::v1 as networking, node::v1 as node, policy::v1 as policy, rbac::v1 as rbac,
        scheduling::v1 as scheduling, storage::v1 as storage,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::PRESERVE_UNKNOWN;

struct Kind {
    type_ref: TypeRef,
    scope: Scope,
    generate: fn(&mut SchemaGenerator) -> Schema,
    schema: OnceLock<Arc<Value>>,
}

fn kind<K: Resource<Scope: 'static> + JsonSchema>() -> Kind {
    let is_namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
    Kind {
        type_ref: TypeRef::new(K::API_VERSION, K::KIND),
        scope: if is_namespaced { Scope::Namespaced } else { Scope::Cluster },
        generate: K::json_schema,
        schema: OnceLock::new(),
    }
}

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    vec![
        kind::<admission::MutatingWebhookConfiguration>(),
        kind::<admission::ValidatingAdmissionPolicy>(),
        kind::<admission::ValidatingAdmissionPolicyBinding>(),
        kind::<admission::ValidatingWebhookConfiguration>(),
        kind::<apps::DaemonSet>(),
        kind::<apps::Deployment>(),
        kind::<apps::ReplicaSet>(),
        kind::<apps::StatefulSet>(),
        kind::<autoscaling::v1::HorizontalPodAutoscaler>(),
        kind::<autoscaling::v2::HorizontalPodAutoscaler>(),
        kind::<batch::CronJob>(),
        kind::<batch::Job>(),
        kind::<coordination::Lease>(),
        kind::<core::ConfigMap>(),
        kind::<core::Endpoints>(),
        kind::<core::LimitRange>(),
        kind::<core::Namespace>(),
        kind::<core::Node>(),
        kind::<core::PersistentVolume>(),
        kind::<core::PersistentVolumeClaim>(),
        kind::<core::Pod>(),
        kind::<core::PodTemplate>(),
        kind::<core::ReplicationController>(),
        kind::<core::ResourceQuota>(),
        kind::<core::Secret>(),
        kind::<core::Service>(),
        kind::<core::ServiceAccount>(),
        kind::<discovery::EndpointSlice>(),
        kind::<flowcontrol::FlowSchema>(),
        kind::<flowcontrol::PriorityLevelConfiguration>(),
        kind::<networking::Ingress>(),
        kind::<networking::IngressClass>(),
        kind::<networking::NetworkPolicy>(),
        kind::<node::RuntimeClass>(),
        kind::<policy::PodDisruptionBudget>(),
        kind::<rbac::ClusterRole>(),
        kind::<rbac::ClusterRoleBinding>(),
        kind::<rbac::Role>(),
        kind::<rbac::RoleBinding>(),
        kind::<scheduling::PriorityClass>(),
        kind::<storage::CSIDriver>(),
        kind::<storage::StorageClass>(),
    ]
});

/// The built-in kinds that have a schema here.
pub fn builtin_types() -> impl Iterator<Item = &'static TypeRef> {
    KINDS.iter().map(|kind| &kind.type_ref)
}

/// The structural schema of a built-in kind.
///
/// A quantity is `x-kubernetes-int-or-string` with `format: quantity`, and may also be a real number.
pub fn builtin_schema(type_ref: &TypeRef) -> Option<Arc<Value>> {
    let kind = find(type_ref)?;
    Some(kind.schema.get_or_init(|| structural(kind.generate)).clone())
}

/// As [`builtin_schema`], but it is made anew and not kept. A workload's schema takes over a megabyte.
pub fn fresh_builtin_schema(type_ref: &TypeRef) -> Option<Arc<Value>> {
    find(type_ref).map(|kind| structural(kind.generate))
}

/// Where objects of a built-in kind live.
pub fn builtin_scope(type_ref: &TypeRef) -> Option<Scope> {
    find(type_ref).map(|kind| kind.scope)
}

/// The schema of every object's `metadata`.
pub fn object_meta_schema() -> Arc<Value> {
    static SCHEMA: LazyLock<Arc<Value>> = LazyLock::new(|| structural(ObjectMeta::json_schema));
    SCHEMA.clone()
}

fn find(type_ref: &TypeRef) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.type_ref == *type_ref)
}

fn structural(generate: fn(&mut SchemaGenerator) -> Schema) -> Arc<Value> {
    let mut generator = SchemaGenerator::default();
    let root = generate(&mut generator).to_value();
    Arc::new(inline(&root, generator.definitions()))
}

fn inline(schema: &Value, definitions: &Map<String, Value>) -> Value {
    if let Some(name) = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()) {
        let mut target = inline(&definitions[name], definitions);
        if name.ends_with(".Quantity") {
            target["format"] = "quantity".into();
        }
        return target;
    }
    let mut keywords = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let value = match keyword.as_str() {
            "description" => continue,
            // Built-in kinds also take empty and wrapped base64.
            "format" if value == "byte" => "builtin-byte".into(),
            "items" | "additionalProperties" => inline(value, definitions),
            "properties" => super::properties(schema).map(|(name, field)| (name, inline(field, definitions))).collect(),
            // k8s-openapi adds this for its own structs; a template may leave `metadata` out.
            "required" => super::strings(value).filter(|name| *name != "metadata").collect(),
            _ => value.clone(),
        };
        keywords.insert(keyword.clone(), value);
    }
    if schema["type"] == "object" && schema["properties"].is_null() && schema["additionalProperties"].is_null() {
        keywords.insert(PRESERVE_UNKNOWN.to_owned(), true.into());
    }
    keywords.into()
}
