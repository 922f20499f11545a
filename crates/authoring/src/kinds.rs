//! The kinds that are known offline: built in, or defined by a CRD or a definition.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use corbel_api::{Object, Scope, TypeRef};
use corbel_compose::{Diagnostic, FieldPath, did_you_mean, schema};
use serde_json::Value;

/// Schemas and scopes by kind.
#[derive(Clone, Default)]
pub(crate) struct Kinds {
    custom: Custom,
    /// Corbel's own CRDs, where they were not added. Generating them takes longer than rendering a claim.
    pub(crate) own_crds: Option<fn() -> Vec<Object>>,
    with_own: OnceLock<Custom>,
}

type Custom = BTreeMap<TypeRef, CustomKind>;

#[derive(Clone)]
struct CustomKind {
    schema: Arc<Value>,
    scope: Scope,
    crd: Arc<Value>,
}

impl Kinds {
    /// Learns the served versions of a CRD, replacing what was known of its kind.
    pub(crate) fn add(&mut self, crd: &Value) {
        let scope = if crd["spec"]["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced };
        let versions: Vec<_> = served_schemas(crd).collect();
        self.custom.retain(|known, _| versions.first().is_none_or(|(new, _)| new.group_kind() != known.group_kind()));
        let crd = Arc::new(crd.clone());
        let kind = |schema: &Value| CustomKind { schema: Arc::new(schema.clone()), scope, crd: crd.clone() };
        self.custom.extend(versions.into_iter().map(|(type_ref, schema)| (type_ref, kind(schema))));
    }

    pub(crate) fn schema(&self, type_ref: &TypeRef) -> Option<Arc<Value>> {
        self.find(type_ref).map(|kind| kind.schema.clone()).or_else(|| schema::builtin_schema(type_ref))
    }

    pub(crate) fn scope(&self, type_ref: &TypeRef) -> Option<Scope> {
        self.find(type_ref).map(|kind| kind.scope).or_else(|| schema::builtin_scope(type_ref))
    }

    pub(crate) fn crd(&self, type_ref: &TypeRef) -> Option<&Value> {
        self.find(type_ref).map(|kind| &*kind.crd)
    }

    fn find(&self, type_ref: &TypeRef) -> Option<&CustomKind> {
        if type_ref.group().ends_with("corbel.dev") { self.all() } else { &self.custom }.get(type_ref)
    }

    fn all(&self) -> &Custom {
        let Some(own_crds) = self.own_crds else { return &self.custom };
        self.with_own.get_or_init(|| {
            let mut all = Self::default();
            own_crds().iter().for_each(|crd| all.add(crd));
            all.custom.retain(|own, _| self.custom.keys().all(|given| given.group_kind() != own.group_kind()));
            all.custom.extend(self.custom.clone());
            all.custom
        })
    }

    /// Explains an object whose kind has no schema. It is an error if the kind is surely a slip for a known one.
    pub(crate) fn unknown(&self, type_ref: &TypeRef) -> Diagnostic {
        let known = || self.all().keys().chain(schema::builtin_types().map(|builtin| -> &TypeRef { builtin }));
        let (api_version, kind) = (FieldPath::root().key("apiVersion"), FieldPath::root().key("kind"));
        if let Some(served) = self.all().keys().find(|known| known.group_kind() == type_ref.group_kind()) {
            return Diagnostic::error(api_version, format!("{type_ref} is not a served version"))
                .with_help(format!("use `{}`", served.api_version));
        }
        let siblings = || known().filter(|known| known.api_version == type_ref.api_version).map(|known| &*known.kind);
        let differs_in_case = siblings().any(|known| known.eq_ignore_ascii_case(&type_ref.kind));
        if differs_in_case || type_ref.api_version == corbel_api::API_VERSION {
            let help = did_you_mean(&type_ref.kind, siblings());
            let help = help.unwrap_or_else(|| format!("use one of: {}", siblings().collect::<Vec<_>>().join(", ")));
            return Diagnostic::error(kind, format!("there is no kind {type_ref}")).with_help(help);
        }
        let elsewhere = known().find(|known| known.kind == type_ref.kind);
        let help = did_you_mean(&type_ref.kind, siblings())
            .or_else(|| elsewhere.map(|known| format!("did you mean `apiVersion: {}`?", known.api_version)))
            .unwrap_or_else(|| "give its definition or CRD as well, or use `corbel check --cluster`".to_owned());
        Diagnostic::warning(kind, format!("{type_ref} has no schema here, so it is not checked")).with_help(help)
    }
}

/// Each served version of a CRD, with its schema.
pub fn served_schemas(crd: &Value) -> impl Iterator<Item = (TypeRef, &Value)> {
    let spec = &crd["spec"];
    let versions = spec["versions"].as_array().into_iter().flatten();
    versions.filter(|version| version["served"] == true).filter_map(|version| {
        let api_version = format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
        Some((TypeRef::new(api_version, spec["names"]["kind"].as_str()?), version["schema"].get("openAPIV3Schema")?))
    })
}
