//! What can be claimed, from sources that a team may read.

use std::collections::BTreeMap;

use corbel_api::{
    API_VERSION, CatalogEntry, CatalogEntrySpec, Composition, CompositionRevision, GroupKind, Object, ObjectKey, Offer,
    TypeRef,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Cluster, Error, Kind, Result,
    fields::{self, Field},
    words::choices,
};

/// The fields of a claim's spec that are for operators and controllers, not for a form.
pub const NOT_ASKED: [&str; 13] = [
    "adopt",
    "movedFrom",
    "claimRef",
    "compositeDeletePolicy",
    "compositionRevisionRef",
    "compositionRevisionSelector",
    "compositionSelector",
    "compositionUpdatePolicy",
    "crossplane",
    "environmentConfigRefs",
    "publishConnectionDetailsTo",
    "resourceRef",
    "resourceRefs",
];

/// The other fields that every kind of claim has.
pub const COMMON: [&str; 4] = ["compositionRef", "deletionPolicy", "retainFor", "writeConnectionSecretToRef"];

const NO_TEMPLATES: &str = "you may not read the compositions' templates; the platform team grants that with the chart's \
    teams.templateReaders, or by binding the ClusterRole corbel-template-reader";

/// One kind of claim.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimApi {
    /// Its API version and kind.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// Its short names.
    pub short_names: Vec<String>,
    /// Whether its claims live in a namespace.
    pub namespaced: bool,
    /// What it is for.
    pub description: String,
    /// The compositions that the namespace may use; nothing if they cannot be read.
    pub compositions: Option<Vec<Choice>>,
    /// The keys of its connection Secret.
    pub connection_secret_keys: Vec<String>,
    /// The fields of its spec.
    pub fields: Vec<Field>,
    /// A claim with the required fields.
    pub example: Value,
    /// The schema of its spec, without what no form asks for.
    #[serde(skip)]
    pub spec_schema: Value,
    /// Whether it names its composition under `spec.crossplane`, as the composites of Crossplane 2 do.
    #[serde(skip)]
    pub nests_machinery: bool,
}

/// A composition that a claim can choose.
#[derive(Serialize)]
pub struct Choice {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Whether a claim that chooses none gets it.
    pub default: bool,
}

impl Cluster {
    pub(crate) async fn catalog_entries(&self) -> Result<Vec<CatalogEntrySpec>> {
        let entries = self.list(&TypeRef::of::<CatalogEntry>(), None, None).await?;
        Ok(entries.iter().filter_map(|entry| Some(entry.parse::<CatalogEntry>().ok()?.spec)).collect())
    }

    /// The definitions as the catalog has them, for someone who may not read the objects.
    pub async fn published_definitions(&self) -> Result<Vec<Object>> {
        let definition = |CatalogEntrySpec { definition: spec, .. }| {
            let metadata = json!({"name": spec.crd_name()});
            json!({"apiVersion": API_VERSION, "kind": "ClaimDefinition", "metadata": metadata, "spec": spec}).into()
        };
        Ok(self.catalog_entries().await?.into_iter().map(definition).collect())
    }

    /// The compositions; for someone who may not read them, as a new claim would get them.
    pub async fn compositions_in_reach(&self) -> Result<Vec<Object>> {
        match self.list(&TypeRef::of::<Composition>(), None, None).await {
            Err(Error::Forbidden(_)) => {}
            listed => return listed,
        }
        let mut compositions = Vec::new();
        for Offer { name, labels, revision, .. } in
            self.catalog_entries().await?.into_iter().flat_map(|it| it.compositions)
        {
            compositions.extend(self.revision(&revision).await?.map(|stored| {
                let (metadata, spec) = (json!({"name": name, "labels": labels}), &stored["spec"]["composition"]);
                let status = json!({"revision": revision});
                json!({"apiVersion": API_VERSION, "kind": "Composition", "metadata": metadata, "spec": spec, "status": status}).into()
            }));
        }
        Ok(compositions)
    }

    async fn revision(&self, name: &str) -> Result<Option<Object>> {
        if let Some(known) = self.revisions.lock().get(name) {
            return Ok(Some(known.clone()));
        }
        let api = self.api(&TypeRef::of::<CompositionRevision>()).await?;
        let found = api.get(&ObjectKey::new(None, name)).await.map_err(|error| match error {
            Error::Forbidden(_) => Error::Forbidden(NO_TEMPLATES.to_owned()),
            other => other,
        })?;
        self.revisions.lock().extend(found.clone().map(|revision| (name.to_owned(), revision)));
        Ok(found)
    }

    /// Every kind of claim, with the compositions that a claim in `namespace` may use.
    pub async fn claim_apis(&self, namespace: Option<&str>) -> Result<Vec<ClaimApi>> {
        let (entries, mut apis) = (self.catalog_entries().await.unwrap_or_default(), Vec::new());
        for kind in self.claim_kinds().await? {
            apis.push(self.describe(&kind, &entries, namespace).await?);
        }
        apis.sort_by(|a, b| a.type_ref.kind.cmp(&b.type_ref.kind));
        Ok(apis)
    }

    /// One of them.
    pub async fn claim_api(&self, wanted: &GroupKind, namespace: Option<&str>) -> Result<ClaimApi> {
        let kind = self.claim_kind(wanted).await?;
        self.describe(&kind, &self.catalog_entries().await.unwrap_or_default(), namespace).await
    }

    /// Fails, with the choices, unless the kind is one of claims.
    pub async fn claim_kind(&self, wanted: &GroupKind) -> Result<Kind> {
        let kinds = self.claim_kinds().await?;
        kinds.iter().find(|kind| kind.type_ref.group_kind() == *wanted).cloned().ok_or_else(|| {
            let known = kinds.iter().map(|kind| kind.type_ref.kind.clone());
            Error::NotFound(format!("{wanted} is no kind of claim; {}", choices(&wanted.kind, known)))
        })
    }

    async fn describe(&self, kind: &Kind, entries: &[CatalogEntrySpec], namespace: Option<&str>) -> Result<ClaimApi> {
        let entry = entries.iter().find(|entry| entry.definition.type_ref().as_ref() == Some(&kind.type_ref));
        let (schema, compositions) = match entry.and_then(|entry| Some((entry, entry.definition.referenceable()?))) {
            Some((entry, version)) => {
                (version.claim_schema(), Some(offered(entry, namespace.filter(|_| kind.is_namespaced()))))
            }
            None => (self.served_schema(&kind.type_ref).await?, self.crossplane_compositions(&kind.type_ref).await),
        };
        let mut spec_schema = schema["properties"]["spec"].clone();
        let mut fields = fields::fields(&spec_schema, "spec");
        // What is particular to the kind comes first.
        fields.sort_by_key(|field| {
            let name = field.path.split(['.', '[']).nth(1).unwrap_or_default();
            (NOT_ASKED.contains(&name), COMMON.contains(&name))
        });
        let nests_machinery = spec_schema["properties"]["crossplane"]["properties"]["compositionRef"].is_object();
        if let Some(properties) = spec_schema.get_mut("properties").and_then(Value::as_object_mut) {
            properties.retain(|name, _| !NOT_ASKED.contains(&name.as_str()));
        }
        let TypeRef { api_version, kind: name } = &kind.type_ref;
        let mut example = json!({"apiVersion": api_version, "kind": name, "metadata": {"name": "example"}});
        example["spec"] = Some(fields::example(&spec_schema)).filter(Value::is_object).unwrap_or(json!({}));
        if kind.is_namespaced() {
            example["metadata"]["namespace"] = self.namespace(namespace).into();
        }
        if let Some(several @ [first, _, ..]) = compositions.as_deref()
            && several.iter().all(|choice| !choice.default)
        {
            let spec = &mut example["spec"];
            (if nests_machinery { &mut spec["crossplane"] } else { spec })["compositionRef"] =
                json!({"name": first.name});
        }
        Ok(ClaimApi {
            type_ref: kind.type_ref.clone(),
            short_names: kind.short_names().to_vec(),
            namespaced: kind.is_namespaced(),
            description: schema["description"].as_str().unwrap_or_default().to_owned(),
            compositions,
            connection_secret_keys: entry.map(|it| it.definition.connection_secret_keys.clone()).unwrap_or_default(),
            fields,
            example,
            spec_schema,
            nests_machinery,
        })
    }

    /// What `kubectl explain` reads, which is open to every user.
    async fn served_schema(&self, kind: &TypeRef) -> Result<Value> {
        let request = http::Request::get(format!("/openapi/v3/apis/{}", kind.api_version)).body(Vec::new());
        let document: Value = match self.client.request(request.map_err(|it| Error::Invalid(it.to_string()))?).await {
            // A new kind is published a moment after it is served.
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            document => document?,
        };
        let mut schemas = document["components"]["schemas"].as_object().into_iter().flat_map(|all| all.values());
        let is_it = |schema: &&Value| {
            let of = &schema["x-kubernetes-group-version-kind"][0];
            of["kind"] == kind.kind && of["group"] == kind.group()
        };
        Ok(schemas.find(is_it).cloned().unwrap_or_default())
    }

    async fn crossplane_compositions(&self, kind: &TypeRef) -> Option<Vec<Choice>> {
        let kinds =
            ["CompositeResourceDefinition", "Composition"].map(|it| TypeRef::new("apiextensions.crossplane.io/v1", it));
        let defines = |xrd: &Object| {
            xrd["spec"]["group"] == kind.group()
                && ["names", "claimNames"].iter().any(|it| xrd["spec"][it]["kind"] == kind.kind)
        };
        let xrd = self.list(&kinds[0], None, None).await.ok()?.into_iter().find(defines)?;
        let composite =
            GroupKind { group: kind.group().to_owned(), kind: xrd["spec"]["names"]["kind"].as_str()?.to_owned() };
        let choice = |it: Object| {
            let is_for_it = TypeRef::deserialize(&it["spec"]["compositeTypeRef"]).ok()?.group_kind() == composite;
            let default = xrd["spec"]["defaultCompositionRef"]["name"] == it.name();
            let labels = BTreeMap::deserialize(&it["metadata"]["labels"]).unwrap_or_default();
            is_for_it.then(|| Choice { name: it.name().to_owned(), labels, default })
        };
        Some(self.list(&kinds[1], None, None).await.ok()?.into_iter().filter_map(choice).collect())
    }
}

fn offered(entry: &CatalogEntrySpec, namespace: Option<&str>) -> Vec<Choice> {
    let is_allowed = |offer: &&Offer| namespace.is_none_or(|namespace| offer.is_open_to(namespace));
    let default = entry.definition.default_composition_ref.as_ref().map(|reference| &reference.name);
    let choice =
        |it: &Offer| Choice { name: it.name.clone(), labels: it.labels.clone(), default: Some(&it.name) == default };
    entry.compositions.iter().filter(is_allowed).map(choice).collect()
}
