//! Holds a change that erases data or the way back to it, unless it is approved or the claim's own edit has asked for it.
//!
//! The claim's status has the spec that the resources were last made from. A change is the claim's own if that spec,
//! rendered with today's composition, lookups and defaults, would not bring it.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{AcceptedSpec, ClaimSpec, Erasure, Health, Object, Reason, ResourceId, keys, naming};
use corbel_compose::Program;
use serde_json::{Value, json};

use super::{
    body,
    children::{Child, Children},
    claim::Claim,
    drift,
    pass::Pass,
    render::{Desired, desired_state},
    retention::arrival::{self, Arrival},
};
use crate::{
    effects::{Edit, erasing, erasing_by_arrival},
    facts::Halt,
};

type Bodies = BTreeMap<ResourceId, Value>;

pub(super) struct Guard<'a> {
    claim: &'a Claim<'a>,
    program: &'a Program,
    children: &'a Children,
    /// What each earlier spec that has been needed renders; nothing, if it does not.
    unedited: BTreeMap<&'a str, Option<Bodies>>,
    /// The resources that keep their earlier spec, because something that an edit has asked of them may be unwritten.
    pub(super) unsettled: BTreeSet<String>,
    pub(super) held: Vec<Erasure>,
}

impl<'a> Guard<'a> {
    pub(super) fn new(claim: &'a Claim<'a>, program: &'a Program, children: &'a Children) -> Self {
        let (unedited, unsettled, held) = Default::default();
        Self { claim, program, children, unedited, unsettled, held }
    }

    /// Why `child` may not be given `body`, if so. The body of a nested claim is told whose change it is.
    pub(super) fn vet(&mut self, id: &ResourceId, child: &Child, body: &mut Value) -> Result<Option<Health>, Halt> {
        let is_outdated = drift::is_outdated(body, &child.object);
        if child.is_nested(self.claim) {
            let mut mark = child.object.annotation(keys::IMPOSED).map(str::to_owned);
            if is_outdated {
                self.unsettled.insert(id.name.clone());
                let unedited = self.unedited(id)?.and_then(|bodies| bodies.get(id));
                if unedited.is_none_or(|unedited| drift::is_outdated(unedited, &child.object)) {
                    mark = Some(naming::digest(&json!([mark, body["metadata"]["annotations"][keys::APPLIED]])));
                }
            }
            mark.into_iter().for_each(|mark| body["metadata"]["annotations"][keys::IMPOSED] = mark.into());
        }
        let edits = if is_outdated { erasing(&child.profile, &child.object, body) } else { Vec::new() };
        self.hold(id, edits, |unedited| Some(erasing(&child.profile, &child.object, unedited?)))
    }

    /// Why a resource may not be created, if it is new to a claim that has data.
    pub(super) fn vet_new(&mut self, desired: &Desired<'_>, body: &Value) -> Result<Option<Health>, Halt> {
        let (id, stored) = (&desired.resource.id, &self.claim.stored);
        let is_new = stored.resources.iter().all(|entry| entry.resource != id.name)
            || stored.held_erasures.iter().any(|erasure| erasure.resource == Some(id.to_string()));
        let has_data = || stored.resources.iter().any(|entry| entry.stateful && entry.uid.is_some());
        let profile = self.claim.pass.facts.profile(&desired.resource.type_ref);
        let edits = if is_new && has_data() { erasing_by_arrival(profile, body) } else { Vec::new() };
        self.hold(id, edits, |unedited| Some(erasing_by_arrival(profile, unedited.unwrap_or(&Value::Null))))
    }

    /// Holds those of `edits` that are neither approved nor the claim's own. `unasked` gives the edits that the body
    /// from the earlier spec would make, if that can be told.
    fn hold(
        &mut self,
        id: &ResourceId,
        mut edits: Vec<Edit>,
        unasked: impl FnOnce(Option<&Value>) -> Option<Vec<Edit>>,
    ) -> Result<Option<Health>, Halt> {
        if edits.is_empty() {
            return Ok(None);
        }
        let revision = naming::digest(&json!(self.program.spec().content()));
        edits.retain(|edit| !self.claim.pass.approves(&edit.erasure(Some(id), &revision)));
        if edits.is_empty() {
            return Ok(None);
        }
        self.unsettled.insert(id.name.clone());
        if let Some(unasked) = self.unedited(id)?.and_then(|bodies| unasked(bodies.get(id))) {
            edits.retain(|edit| unasked.iter().any(|other| other.has_subject_of(edit)));
        }
        let held: Vec<Erasure> = edits.iter().map(|edit| edit.erasure(Some(id), &revision)).collect();
        self.held.extend(held.iter().cloned());
        Ok(verdict(self.claim, &held))
    }

    /// What the status is to say that the resources were made from.
    pub(super) fn accepted_spec(&self, resources: &[Desired<'_>]) -> Option<AcceptedSpec> {
        let (claim, object) = (self.claim, self.claim.pass.claim);
        resources.iter().any(|desired| is_guarded(claim, desired)).then(|| {
            let json = object["spec"].to_string();
            let earlier =
                self.unsettled.iter().filter_map(|name| Some((name.clone(), earlier_spec(claim, name)?.to_owned())));
            AcceptedSpec {
                earlier: earlier.filter(|(_, earlier)| *earlier != json).collect(),
                json,
                imposed: object.annotation(keys::IMPOSED).map(str::to_owned),
                default_retain_for: claim.defaults.retain_for.clone(),
                default_deletion_policy: claim.defaults.deletion_policy,
            }
        })
    }

    /// What the resources would be if the claim had not been edited since this one was last made; nothing, if it has not.
    fn unedited(&mut self, id: &ResourceId) -> Result<Option<&Bodies>, Halt> {
        let Some(spec) = earlier_spec(self.claim, &id.name) else { return Ok(None) };
        if !self.unedited.contains_key(spec) {
            let bodies = match self.render_with(spec) {
                Err(needs @ Halt::Needs(_)) => return Err(needs),
                bodies => bodies.unwrap_or_default(),
            };
            self.unedited.insert(spec, bodies);
        }
        Ok(self.unedited[spec].as_ref())
    }

    fn render_with(&self, spec: &str) -> Result<Option<Bodies>, Halt> {
        let mut object = Value::clone(self.claim.pass.claim);
        let Some(spec) = spec.parse::<Value>().ok().filter(|spec| *spec != object["spec"]) else { return Ok(None) };
        object["spec"] = spec;
        let (object, mut bodies) = (Object::from(object), Bodies::new());
        let Ok(spec) = ClaimSpec::of(&object) else { return Ok(None) };
        let mut claim = Claim::new(Pass { claim: &object, ..self.claim.pass }, spec, self.claim.stored.clone());
        claim.is_proven = self.claim.is_proven;
        for desired in desired_state(&claim, self.program, self.children)?.resources {
            let Some((rendered, address)) = desired.rendered().zip(desired.address.as_ref()) else { continue };
            let Arrival::With(found_with) = arrival::prepare(&claim, &desired, address)? else { continue };
            let body = body::complete(&claim, &desired, rendered, address, &found_with);
            bodies.extend(body.ok().map(|body| (desired.resource.id.clone(), body)));
        }
        Ok(Some(bodies))
    }
}

/// Whether a change of this resource could erase anything.
pub(super) fn is_guarded(claim: &Claim<'_>, desired: &Desired<'_>) -> bool {
    let (facts, kind) = (claim.pass.facts, &desired.resource.type_ref);
    let profile = facts.profile(kind);
    desired.stateful || facts.is_claim(kind) || profile.is_managed || !profile.traits.erases_when.is_empty()
}

/// The spec that a resource was last made from, unless the claim above this one has since changed that unasked.
fn earlier_spec<'a>(claim: &'a Claim<'_>, resource: &str) -> Option<&'a str> {
    let object = claim.pass.claim;
    let Some(accepted) = &claim.stored.accepted_spec else {
        return claim
            .records
            .taken
            .as_ref()
            .filter(|_| object.annotation(keys::CLAIM).is_none())?
            .spec
            .claim_spec
            .as_deref();
    };
    let is_own = accepted.imposed.as_deref() == object.annotation(keys::IMPOSED);
    is_own.then(|| accepted.earlier.get(resource).unwrap_or(&accepted.json).as_str())
}

/// What to say of erasures that wait, if there are any.
pub(super) fn verdict(claim: &Claim<'_>, held: &[Erasure]) -> Option<Health> {
    let edits: Vec<String> = held.iter().map(ToString::to_string).collect();
    let message = format!(
        "{} would erase data or the way back to it, and no edit of this claim asked for that; undo the change, or run \
         `corbel approve --composition {}`",
        edits.join(", "),
        claim.pass.composition,
    );
    (!held.is_empty()).then(|| Health::stalled(Reason::ErasureHeld, message))
}
