//! Holds a change that erases data or the way back to it, unless it is approved or the claim's own edit has asked for it.
//!
//! The claim's status has the spec that the resources were last made from. A change is the claim's own if that spec,
//! rendered with today's composition, lookups and defaults, would not bring it.

use std::collections::BTreeMap;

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
use crate::{effects::erasing, facts::Halt};

pub(super) struct Guard<'a> {
    claim: &'a Claim<'a>,
    program: &'a Program,
    children: &'a Children,
    /// What the children would be given if the claim had not been edited. It is rendered when first needed.
    unedited: Option<BTreeMap<ResourceId, Value>>,
    /// Whether the accepted spec must stay, because something that an edit has asked for may be unwritten.
    pub(super) is_unsettled: bool,
    pub(super) held: Vec<Erasure>,
}

impl<'a> Guard<'a> {
    pub(super) fn new(claim: &'a Claim<'a>, program: &'a Program, children: &'a Children) -> Self {
        Self { claim, program, children, unedited: None, is_unsettled: false, held: Vec::new() }
    }

    /// Why `child` may not be given `body`, if so. The body of a nested claim is told whose change it is.
    pub(super) fn vet(&mut self, id: &ResourceId, child: &Child, body: &mut Value) -> Result<Option<Health>, Halt> {
        let is_outdated = drift::is_outdated(body, &child.object);
        if child.is_nested(self.claim) {
            let mut mark = child.object.annotation(keys::IMPOSED).map(str::to_owned);
            if is_outdated && self.unedited(id)?.is_none_or(|unedited| drift::is_outdated(unedited, &child.object)) {
                mark = Some(naming::digest(&json!([mark, body["metadata"]["annotations"][keys::APPLIED]])));
            }
            self.is_unsettled |= is_outdated;
            mark.into_iter().for_each(|mark| body["metadata"]["annotations"][keys::IMPOSED] = mark.into());
        }
        let mut edits = if is_outdated { erasing(&child.profile, &child.object, body) } else { Vec::new() };
        edits.retain(|edit| !self.claim.pass.approves(&edit.erasure(Some(id))));
        if edits.is_empty() {
            return Ok(None);
        }
        self.is_unsettled = true;
        if let Some(unedited) = self.unedited(id)? {
            let unasked = erasing(&child.profile, &child.object, unedited);
            edits.retain(|edit| unasked.iter().any(|other| other.has_subject_of(edit)));
        }
        let held: Vec<Erasure> = edits.iter().map(|edit| edit.erasure(Some(id))).collect();
        self.held.extend(held.iter().cloned());
        Ok(verdict(self.claim, &held))
    }

    /// What the status is to say that the resources were made from.
    pub(super) fn accepted_spec(&self, resources: &[Desired<'_>]) -> Option<AcceptedSpec> {
        let (claim, object) = (self.claim, self.claim.pass.claim);
        resources.iter().any(|desired| is_guarded(claim, desired)).then(|| AcceptedSpec {
            json: earlier_spec(claim)
                .filter(|_| self.is_unsettled)
                .map_or_else(|| object["spec"].to_string(), str::to_owned),
            imposed: object.annotation(keys::IMPOSED).map(str::to_owned),
            default_retain_for: claim.defaults.retain_for.clone(),
            default_deletion_policy: claim.defaults.deletion_policy,
        })
    }

    fn unedited(&mut self, id: &ResourceId) -> Result<Option<&Value>, Halt> {
        if self.unedited.is_none() {
            self.unedited = Some(match self.render_unedited() {
                Err(needs @ Halt::Needs(_)) => return Err(needs),
                bodies => bodies.unwrap_or_default(),
            });
        }
        Ok(self.unedited.as_ref().and_then(|bodies| bodies.get(id)))
    }

    fn render_unedited(&self) -> Result<BTreeMap<ResourceId, Value>, Halt> {
        let (mut bodies, mut object) = (BTreeMap::new(), Value::clone(self.claim.pass.claim));
        let spec = earlier_spec(self.claim).and_then(|json| json.parse::<Value>().ok());
        let Some(spec) = spec.filter(|spec| *spec != object["spec"]) else { return Ok(bodies) };
        object["spec"] = spec;
        let object = Object::from(object);
        let Ok(spec) = ClaimSpec::of(&object) else { return Ok(bodies) };
        let mut claim = Claim::new(Pass { claim: &object, ..self.claim.pass }, spec, self.claim.stored.clone());
        claim.is_proven = self.claim.is_proven;
        for desired in desired_state(&claim, self.program, self.children)?.resources {
            let Some((rendered, child)) = desired.rendered().zip(desired.child) else { continue };
            let Arrival::With(found_with) = arrival::prepare(&claim, &desired, &child.address)? else { continue };
            let body = body::complete(&claim, &desired, rendered, &child.address, &found_with);
            bodies.extend(body.ok().map(|body| (desired.resource.id.clone(), body)));
        }
        Ok(bodies)
    }
}

/// Whether a change of this resource could erase anything.
pub(super) fn is_guarded(claim: &Claim<'_>, desired: &Desired<'_>) -> bool {
    let (facts, kind) = (claim.pass.facts, &desired.resource.type_ref);
    let profile = facts.profile(kind);
    desired.stateful || facts.is_claim(kind) || profile.is_managed || !profile.traits.erases_when.is_empty()
}

/// The accepted spec, unless the claim above this one has since changed it unasked.
fn earlier_spec<'a>(claim: &'a Claim<'_>) -> Option<&'a str> {
    let accepted = claim.stored.accepted_spec.as_ref()?;
    (accepted.imposed.as_deref() == claim.pass.claim.annotation(keys::IMPOSED)).then_some(accepted.json.as_str())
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
