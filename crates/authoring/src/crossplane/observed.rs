//! Finds a composite and its resources among the objects that exist, and makes up what is missing.

use corbel_api::{Object, ObjectKey, Query, ResourceId, TypeRef, keys::RESOURCE_NAME, naming};
use corbel_compose::Outcome;
use corbel_crossplane::{
    Composed, Composition, Definition, keys,
    step::{Resource, Secrets, State},
};
use corbel_plan::Address;
use corbel_sim::{Cluster, World, merged};
use serde_json::{Value, json};

use crate::project::Project;

/// Kubernetes cuts a name's prefix to this length before it adds five characters.
const PREFIX_LIMIT: usize = 58;

/// The composite of a claim: the one that exists, else the one that its resources name, else a made-up one.
pub(super) fn composite_of(claim: &Object, xrd: &Definition, world: &World) -> Value {
    let (kind, named) = (&xrd.composite_type, claim["spec"]["resourceRef"]["name"].as_str());
    let is_labelled = |object: &&Object| {
        object.label(keys::CLAIM_NAME) == Some(claim.name()) && object.label(keys::CLAIM_NAMESPACE) == claim.namespace()
    };
    let mut composites = world.observed.iter().filter(|object| object.type_ref().group_kind() == kind.group_kind());
    let existing = composites.find(|object| named.map_or_else(|| is_labelled(object), |name| object.name() == name));
    let owner =
        world.observed.iter().filter(is_labelled).filter_map(Object::controller).find(|it| it["kind"] == *kind.kind);
    let made_up = || {
        let suffix = naming::id(&[claim.uid()]).simple().to_string();
        format!("{}{}", naming::truncate(&format!("{}-", claim.name()), PREFIX_LIMIT), &suffix[..5])
    };
    let name = existing.map(Object::name).or(named).or(owner.and_then(|owner| owner["name"].as_str()));
    let mut composite = xrd.composite_for(claim, &name.map_or_else(made_up, str::to_owned), existing);
    match existing {
        Some(existing) => {
            // The fields that only the composite has. The others follow the claim, also where it has dropped them.
            let own = ["compositionRef", "environmentConfigRefs", "resourceRefs", "writeConnectionSecretToRef"];
            let spec: Value = own.into_iter().map(|field| (field, existing["spec"][field].clone())).collect();
            let kept = json!({"metadata": existing["metadata"], "spec": spec, "status": existing["status"]});
            merged(merged(json!({}), &kept), &composite)
        }
        None => {
            composite["metadata"]["generateName"] = format!("{}-", claim.name()).into();
            let uid = owner.map(|owner| &owner["uid"]).filter(|uid| **uid != "");
            // A claim that was read from a cluster shows its composite's status.
            let status = Some(corbel_crossplane::shared_status(claim)).filter(|status| !status.is_empty());
            merged(composite, &json!({"metadata": {"uid": uid}, "status": status}))
        }
    }
}

/// A composite as it was given, with the UID, status and references of the one that exists, if one does.
pub(super) fn as_existing(composite: &Value, xrd: &Definition, world: &World) -> Value {
    let given = Object::from(composite.clone());
    let is_same = |it: &&Object| it.type_ref().group_kind() == given.type_ref().group_kind() && it.key() == given.key();
    let Some(existing) = world.observed.iter().find(is_same) else { return composite.clone() };
    let mut kept = xrd.scope.with_machinery(json!({"resourceRefs": xrd.scope.machinery(existing)["resourceRefs"]}));
    kept["status"] = existing["status"].clone();
    merged(merged(merged(json!({}), &kept), composite), &json!({"metadata": {"uid": existing["metadata"]["uid"]}}))
}

/// What one composite can see.
pub(super) struct Observer<'a> {
    pub(super) project: &'a Project,
    pub(super) world: &'a World,
    /// The names of the resources above a nested composite, each followed by `/`.
    pub(super) prefix: &'a str,
}

impl Observer<'_> {
    /// The composite and those of the observed objects that are its resources.
    pub(super) fn state(&self, composite: Value, xrd: &Definition, composition: &Composition) -> State {
        let owner = Object::from(composite.clone());
        let references = xrd.scope.machinery(&owner)["resourceRefs"].as_array().map_or(&[][..], Vec::as_slice);
        let mut state = State { composite: self.resource("", composite), ..State::default() };
        for object in &self.world.observed {
            let position = references.iter().position(|it| it["kind"] == object.kind() && it["name"] == object.name());
            let name = match position {
                Some(position) => composition.resource_name(position, object),
                None => object.annotation(RESOURCE_NAME).filter(|_| self.may_own(&owner, object)).map(str::to_owned),
            };
            state.resources.extend(name.map(|name| (name.clone(), self.resource(&name, Value::clone(object)))));
        }
        // A resource that the composition no longer makes is written whole in a test.
        for (id, patch) in self.world.patches.iter().filter(|(_, patch)| patch["kind"].is_string()) {
            if let Some(name) = id.to_string().strip_prefix(self.prefix).filter(|name| !name.contains('/')) {
                state.resources.insert(name.to_owned(), self.resource(name, patch.clone()));
            }
        }
        state
    }

    /// An object that names no owner is taken for the topmost composite's, as `crossplane render` takes it.
    fn may_own(&self, composite: &Object, object: &Object) -> bool {
        let is_near =
            [composite.namespace(), object.namespace()].contains(&None) || composite.namespace() == object.namespace();
        let agrees =
            |key| object.label(key).filter(|it| !it.is_empty()).is_none_or(|it| composite.label(key) == Some(it));
        match object.controller() {
            _ if !is_near || Address::of(object) == Address::of(composite) => false,
            Some(owner) => owner["kind"] == composite.kind() && owner["name"] == composite.name(),
            None if !self.prefix.is_empty() => false,
            None if object.label(keys::CLAIM_NAME).is_some_and(|name| !name.is_empty()) => {
                agrees(keys::CLAIM_NAME) && agrees(keys::CLAIM_NAMESPACE)
            }
            None => agrees(keys::COMPOSITE),
        }
    }

    /// What the next pass sees: the composite as it was written, and the world's patches over what has rendered.
    pub(super) fn after(&self, composed: &Composed, before: &State) -> State {
        let mut state = before.clone();
        state.composite.body = composed.composite.clone();
        for child in &composed.resources {
            if let (Outcome::Rendered(body), Some(patch)) =
                (&child.outcome, self.given(&self.world.patches, &child.name))
            {
                state.resources.insert(child.name.clone(), self.resource(&child.name, merged(body.clone(), patch)));
            }
        }
        state
    }

    fn given<'v>(&self, values: &'v std::collections::BTreeMap<ResourceId, Value>, name: &str) -> Option<&'v Value> {
        let name = format!("{}{name}", self.prefix);
        values.iter().find(|(id, _)| id.to_string() == name).map(|(_, value)| value)
    }

    fn resource(&self, name: &str, body: Value) -> Resource {
        let body = corbel_sim::as_stored(self.project, body);
        let reference = &body["spec"]["writeConnectionSecretToRef"];
        let secret = match self.given(&self.world.connections, name) {
            Some(values) => Some(corbel_sim::as_stored(
                self.project,
                json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}),
            )),
            None => reference["name"].as_str().and_then(|name| {
                let key = ObjectKey::new(body.namespace().or(reference["namespace"].as_str()), name);
                Cluster::new(self.project, self.world).find(&Query::named(TypeRef::secret(), key)).ok()?.pop()
            }),
        };
        let connection_details = secret.map(|secret| Secrets::of(&secret)).unwrap_or_default();
        Resource { body: body.into_value(), connection_details, ready: None }
    }
}
