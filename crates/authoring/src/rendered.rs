//! What a claim or composite becomes.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{InventoryEntry, Object, ResourceId, naming};
use corbel_sim::merged;
use serde_json::{Map, Value, json};

use crate::report::Report;

/// The installation id in derived names, unless one is given.
pub const OFFLINE_INSTALLATION: &str = "offline";

/// One claim and its resources.
pub struct Rendered {
    /// The claim, with its defaults and its status.
    pub claim: Object,
    /// The resources that rendered, in dependency order, as they would be sent.
    pub resources: Vec<(ResourceId, Value)>,
    /// The resources that wait, are held or would be deleted.
    pub unsettled: Vec<InventoryEntry>,
    /// Why the claim or one of its resources would be refused.
    pub errors: Vec<Report>,
    /// What may not be as its author meant.
    pub warnings: Vec<Report>,
    /// What waits or would be deleted, unless a warning says so, and what the steps of a pipeline had to say.
    pub notes: Vec<String>,
    /// The composite of one of Crossplane's claims.
    pub composite: Option<Object>,
    /// The connection details of one of Crossplane's composites, whose Secret is not among its resources.
    pub connection_details: BTreeMap<String, String>,
    /// The context that Crossplane's pipeline left.
    pub context: Map<String, Value>,
    /// Whether the Secrets among the resources may hold values that were generated, or read from other Secrets.
    pub holds_secrets: bool,
    /// The resources that are written as merge patches, so that a field which one leaves out stays.
    pub(crate) merged: BTreeSet<ResourceId>,
}

impl Rendered {
    /// A claim of which nothing has rendered.
    pub(crate) fn of(claim: &Object) -> Self {
        Self {
            claim: claim.clone(),
            resources: Vec::new(),
            unsettled: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            composite: None,
            connection_details: BTreeMap::new(),
            context: Map::new(),
            holds_secrets: true,
            merged: BTreeSet::new(),
        }
    }
}

/// Adds what kubectl and the API server would: a namespace, a name, a generation, and a UID that is made up.
pub(crate) fn with_identity(claim: Value, is_namespaced: bool) -> Object {
    let claim = Object::from(claim);
    let namespace = is_namespaced.then(|| claim.namespace().unwrap_or("default"));
    let name = claim["metadata"]["generateName"].as_str().map(|prefix| format!("{prefix}xxxxx"));
    let uid = naming::id(&[claim.kind(), namespace.unwrap_or_default(), claim.name()]).to_string();
    let made_up = json!({"generation": 1, "name": name, "uid": uid});
    let given = Some(&claim["metadata"]).filter(|metadata| metadata.is_object()).cloned().unwrap_or_else(|| json!({}));
    let metadata = merged(merged(merged(json!({}), &made_up), &given), &json!({"namespace": namespace}));
    let mut claim = claim.into_value();
    claim["metadata"] = metadata;
    claim.into()
}
