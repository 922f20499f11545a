//! The documents of a command line, sorted by what they are.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error,
    sync::{Arc, Mutex, PoisonError},
};

use corbel_api::{
    ClaimDefinition, ClaimDefinitionSpec, Composition, GroupKind, Object, Profile, Profiles, Scope, TypeRef,
};
use corbel_crossplane::{Definition, pipeline::Call, step::Response};
use corbel_functions::{Addresses, Client};
use corbel_sim::{Platform, merged};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{document::Document, kinds::Kinds, report::Report};

/// Definitions, compositions, claims and other objects that are used together.
pub struct Project {
    pub(crate) documents: Vec<Document>,
    /// The positions of the documents in each role.
    roles: BTreeMap<Role, Vec<usize>>,
    pub(crate) kinds: Kinds,
    team_profiles: Profiles,
    profiles: Mutex<BTreeMap<TypeRef, Arc<Profile>>>,
    definitions: BTreeMap<GroupKind, ClaimDefinitionSpec>,
    /// Crossplane's definitions. Of two for one kind, the later counts.
    pub(crate) xrds: Vec<Definition>,
    pub(crate) functions: Client,
    pub(crate) addresses: Addresses,
}

/// What a document is to Corbel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Crd,
    Definition,
    Composition,
    Xrd,
    CrossplaneComposition,
    Other,
}

impl Role {
    pub(crate) fn of(object: &Object) -> Self {
        match object.type_ref() {
            kind if kind == TypeRef::of::<ClaimDefinition>() => Self::Definition,
            kind if kind == TypeRef::of::<Composition>() => Self::Composition,
            kind if kind == TypeRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition") => Self::Crd,
            kind if kind.group() == corbel_crossplane::keys::GROUP => match kind.kind.as_str() {
                "CompositeResourceDefinition" => Self::Xrd,
                "Composition" => Self::CrossplaneComposition,
                _ => Self::Other,
            },
            _ => Self::Other,
        }
    }
}

impl Project {
    /// `installed` holds the CRDs, definitions and profiles that exist apart from the files, whose own take their place.
    pub fn new(documents: Vec<Document>, installed: &[Object]) -> Self {
        let (mut kinds, mut definitions) = (Kinds::default(), BTreeMap::new());
        let objects = || installed.iter().chain(documents.iter().map(|document| &document.object));
        for crd in objects().filter(|object| Role::of(object) == Role::Crd) {
            kinds.add(crd);
        }
        let xrds = objects().filter(|object| Role::of(object) == Role::Xrd);
        let xrds: Vec<Definition> = xrds.filter_map(|object| Definition::read(object).0).collect();
        xrds.iter().flat_map(Definition::crds).for_each(|crd| kinds.add(&crd));
        for spec in objects().filter_map(definition_spec) {
            kinds.add(&spec.crd());
            definitions.insert(spec.group_kind(), spec);
        }
        let mut roles: BTreeMap<Role, Vec<usize>> = BTreeMap::new();
        for (position, document) in documents.iter().enumerate() {
            roles.entry(Role::of(&document.object)).or_default().push(position);
        }
        let team_profiles = Profiles::new(objects());
        let (functions, addresses, profiles) = Default::default();
        Self { documents, roles, kinds, team_profiles, profiles, definitions, xrds, functions, addresses }
            .with_functions(Client::default())
    }

    /// Adds Corbel's own CRDs to those installed. They are asked for only if the files have a use for them.
    #[must_use]
    pub fn with_own_crds(mut self, crds: fn() -> Vec<Object>) -> Self {
        self.kinds.own_crds = Some(crds);
        self
    }

    /// Calls functions through `client`, at the addresses that its flags and the `Function`s among the files give.
    #[must_use]
    pub fn with_functions(self, client: Client) -> Self {
        let addresses = client.addresses(self.documents.iter().map(|document| &*document.object));
        Self { functions: client, addresses, ..self }
    }

    /// The objects that were read.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The CRDs that the definitions among the files yield, and what is wrong with those definitions.
    pub fn crds(&self) -> (Vec<Value>, Vec<Report>) {
        let definitions = self.distinct(Role::Definition);
        let mut crds: Vec<Value> =
            definitions.iter().filter_map(|document| Some(definition_spec(&document.object)?.crd())).collect();
        let mut reports: Vec<Report> = definitions.into_iter().flat_map(|it| self.check_document(it)).collect();
        // One of these may be a definition, misspelt.
        for document in self.all(Role::Other) {
            let kind = document.object.type_ref();
            if kind.group() == TypeRef::of::<ClaimDefinition>().group() && self.kinds.schema(&kind).is_none() {
                reports.push(document.report(&self.kinds.unknown(&kind)));
            }
        }
        for document in self.distinct(Role::Xrd) {
            let (xrd, found) = Definition::read(&document.object);
            crds.extend(xrd.iter().flat_map(Definition::crds));
            reports.extend(document.reports(&found));
        }
        reports.extend(self.conflicts(|object| matches!(Role::of(object), Role::Definition | Role::Xrd)));
        (crds, reports)
    }

    pub(crate) fn all(&self, role: Role) -> impl Iterator<Item = &Document> {
        self.roles.get(&role).into_iter().flatten().map(|position| &self.documents[*position])
    }

    /// The first document of each name.
    pub(crate) fn distinct(&self, role: Role) -> Vec<&Document> {
        let mut names = std::collections::HashSet::new();
        self.all(role).filter(|document| names.insert(document.object.name())).collect()
    }

    /// The compositions for a kind of claim.
    pub(crate) fn compositions_for(&self, kind: &GroupKind) -> Vec<&Document> {
        let mut compositions = self.distinct(Role::Composition);
        compositions.retain(|document| composed_type(&document.object).group_kind() == *kind);
        compositions
    }

    /// Errors for documents that are one object and differ, since the order of the files would choose between them.
    pub(crate) fn conflicts<'a>(&'a self, counts: impl Fn(&Object) -> bool) -> Vec<Report> {
        let mut firsts = BTreeMap::new();
        let conflict = |document: &'a Document| {
            let (object, kind) = (&document.object, document.object.type_ref());
            // A platform's documents are the same if they mean the same.
            let is_platforms = Role::of(object) != Role::Other;
            let is_namespaced = !is_platforms && self.scope(&kind) != Some(Scope::Cluster);
            let namespace = object.namespace().filter(|it| is_namespaced && *it != "default");
            let first = *firsts.entry((kind.group_kind(), namespace, object.name())).or_insert(document);
            let content = |it: &Object| merged(Value::clone(it), &json!({"metadata": {"namespace": null}}));
            let differs = if is_platforms {
                first.object["spec"] != object["spec"]
            } else {
                !std::ptr::eq(first, document) && content(&first.object) != content(object)
            };
            let message = || format!("{} `{}` is also in {}", object.kind(), object.name(), first.source().name());
            differs.then(|| document.error(message()).with_help("rename one of them, or leave one out"))
        };
        self.documents
            .iter()
            .filter(|it| !it.object.name().is_empty() && counts(&it.object))
            .filter_map(conflict)
            .collect()
    }
}

/// The files as the platform of a cluster in memory.
impl Platform for Project {
    fn scope(&self, kind: &TypeRef) -> Option<Scope> {
        self.kinds.scope(kind)
    }

    fn schema(&self, kind: &TypeRef) -> Option<Arc<Value>> {
        self.kinds.schema(kind)
    }

    /// From the same sources as in a cluster.
    fn profile(&self, kind: &TypeRef) -> Arc<Profile> {
        let mut known = self.profiles.lock().unwrap_or_else(PoisonError::into_inner);
        let crd = || self.kinds.crd(kind).filter(|_| !self.is_claim(kind));
        known.entry(kind.clone()).or_insert_with(|| Arc::new(self.team_profiles.of(&kind.group_kind(), crd()))).clone()
    }

    fn definition(&self, kind: &TypeRef) -> Option<&ClaimDefinitionSpec> {
        self.definitions.get(&kind.group_kind())
    }

    fn is_claim(&self, kind: &TypeRef) -> bool {
        self.definition(kind).is_some() || !self.compositions_for(&kind.group_kind()).is_empty()
    }

    fn functions(&self) -> BTreeSet<String> {
        self.addresses.names()
    }

    fn call(&self, call: &Call) -> Result<Response, Box<dyn Error>> {
        Ok(self.functions.call_blocking(&self.addresses, call)?)
    }
}

/// The kind of claim that a composition is for.
pub(crate) fn composed_type(composition: &Object) -> TypeRef {
    TypeRef::deserialize(&composition["spec"]["compositeTypeRef"]).unwrap_or_default()
}

pub(crate) fn definition_spec(object: &Object) -> Option<ClaimDefinitionSpec> {
    if Role::of(object) != Role::Definition {
        return None;
    }
    let mut spec = object["spec"].clone();
    // As in a cluster, `field:` with nothing after it is the same as no field.
    drop_nulls(&mut spec, 3);
    ClaimDefinitionSpec::deserialize(spec).ok()
}

/// Removes null fields down to a depth, below which a schema's defaults may hold nulls on purpose.
fn drop_nulls(value: &mut Value, depth: usize) {
    match value {
        Value::Object(fields) if depth > 0 => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(|field| drop_nulls(field, depth - 1));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, depth)),
        _ => {}
    }
}
