//! The plan for a living claim: create, update and prune.

use std::collections::BTreeSet;

use corbel_api::{Health, ResourceState, keys};
use serde_json::Value;

use super::{
    Address, Claim, Halt, Plan, Write,
    body::{self, CONNECTION_SECRET, SEED_SECRET},
    children::{Child, Children},
    drift, readiness,
    render::{Desired, desired_state},
    report::{self, Report},
    teardown,
};
use crate::{Outcome, Program};

pub(super) fn plan(claim: &Claim<'_>, program: &Program, children: &Children) -> Result<Plan, Halt> {
    stop_if_namespace_is_terminating(claim, children)?;
    let state = desired_state(claim, program, children)?;
    let wanted: BTreeSet<&Address> = state.resources.iter().filter_map(|desired| desired.address.as_ref()).collect();
    children.confirm_absent(claim, |address| wanted.contains(address))?;

    // While a list is unknown, so is which of its children are still wanted.
    let undecided: BTreeSet<&str> = (state.resources.iter().map(|desired| &desired.resource))
        .filter(|resource| resource.id.key.is_none() && !matches!(resource.outcome, Outcome::Rendered(_)))
        .map(|resource| resource.id.name.as_str())
        .collect();
    let was_held =
        |child: &Child| claim.recorded(&child.address).is_some_and(|entry| entry.state == ResourceState::Held);
    let (kept, dropped): (Vec<&Child>, Vec<&Child>) = (children.all.iter())
        .filter(|child| !wanted.contains(&child.address))
        .partition(|child| child.id.key.is_some() && undecided.contains(child.id.name.as_str()) && !was_held(child));

    let mut step = Step {
        claim,
        held: dropped.iter().copied().find(|child| is_held(claim, child)),
        unready: BTreeSet::new(),
        is_complete: true,
        report: Report::default(),
    };
    for desired in &state.resources {
        step.resource(desired)?;
    }
    for child in kept {
        step.report.add_child(child, ResourceState::Waiting, Health::progressing("Waiting", "its list is not known"));
    }
    step.prune(&dropped);
    let plan = step.report.finish();
    let health = state.unready.filter(|_| plan.health == Health::Ready).unwrap_or(plan.health);
    Ok(Plan { status: Some(state.status), health, ..plan })
}

/// A terminating namespace may mark a child before its claim. That must not pass for a deletion by hand, after which
/// the child would be released, so the cached Namespace is not trusted then.
fn stop_if_namespace_is_terminating(claim: &Claim<'_>, children: &Children) -> Result<(), Halt> {
    let Some(name) = claim.namespace() else { return Ok(()) };
    let mut namespace = claim.pass.anchor;
    if children.all.iter().any(|child| child.object.is_deleting() && child.is_guarded()) {
        namespace = claim.pass.facts.require_live(Address::cluster_scoped("v1", "Namespace", name))?;
    }
    if namespace.is_some_and(|namespace| namespace.is_deleting()) {
        return Err(Halt::Blocked(Health::progressing("Deleting", "the namespace is being deleted")));
    }
    Ok(())
}

fn is_held(claim: &Claim<'_>, dropped: &Child) -> bool {
    dropped.stateful && !dropped.is_leaving() && !dropped.is_approved_for_deletion(claim)
}

/// What came of one desired resource.
enum Verdict {
    /// Its child is as desired, or is being written, and stands thus.
    InHand(Health),
    /// It needs this first.
    Waiting(String),
    /// It cannot be written.
    Failed(Health),
}

struct Step<'a> {
    claim: &'a Claim<'a>,
    held: Option<&'a Child>,
    /// The names of the resources so far that are not Ready.
    unready: BTreeSet<String>,
    /// Whether no resource so far waits or has failed.
    is_complete: bool,
    report: Report,
}

impl Step<'_> {
    fn resource(&mut self, desired: &Desired<'_>) -> Result<(), Halt> {
        let Desired { resource, address, child, .. } = desired;
        let verdict = self.decide(desired)?;
        self.is_complete &= matches!(verdict, Verdict::InHand(_));
        let (state, health) = match verdict {
            Verdict::InHand(Health::Ready) => (ResourceState::Ready, Health::Ready),
            Verdict::InHand(health @ Health::Stalled { .. }) | Verdict::Failed(health) => {
                (ResourceState::Failed, health)
            }
            Verdict::InHand(health) => (ResourceState::Progressing, health),
            Verdict::Waiting(what) => {
                (ResourceState::Waiting, Health::progressing("Waiting", format!("waiting for {what}")))
            }
        };
        if state != ResourceState::Ready {
            self.unready.insert(resource.id.name.clone());
        }
        let recorded = address.as_ref().and_then(|address| self.claim.recorded(address));
        let mut entry = report::entry(&resource.id, &resource.type_ref, address.as_ref(), state);
        entry.uid = child.map(|child| child.object.uid().to_owned()).or_else(|| recorded?.uid.clone());
        entry.stateful = self.is_stateful(desired);
        self.report.add(entry, health, *child);
        Ok(())
    }

    fn decide(&mut self, desired: &Desired<'_>) -> Result<Verdict, Halt> {
        let Desired { resource, child, .. } = desired;
        if let Some(child) = child.filter(|child| child.object.is_deleting()) {
            return Ok(self.outlast_deletion(child));
        }
        if let Some(objection) = &desired.objection {
            self.report.needs_retry |= matches!(objection.cause().0, "KindNotServed" | "Forbidden" | "RequestFailed");
            return Ok(Verdict::Failed(objection.clone()));
        }
        let (rendered, address) = match (&resource.outcome, &desired.address) {
            (Outcome::Rendered(rendered), Some(address)) => (rendered, address),
            (Outcome::Failed(cause), _) => return Ok(Verdict::Failed(Health::stalled("RenderFailed", cause))),
            (Outcome::Waiting(what), _) => return Ok(Verdict::Waiting(what.clone())),
            _ => return Ok(Verdict::Waiting("its name".to_owned())),
        };
        let body = match body::complete(self.claim, desired, rendered, address) {
            Ok(body) => body,
            Err(health) => return Ok(Verdict::Failed(health)),
        };
        let verdict = self.bring_about(desired, address, &body);
        self.report.desired.push((resource.id.clone(), body));
        verdict
    }

    fn bring_about(&mut self, desired: &Desired<'_>, address: &Address, body: &Value) -> Result<Verdict, Halt> {
        let Desired { resource, child, .. } = desired;
        if let Some(refusal) = self.claim.pass.facts.refused.get(address) {
            self.report.needs_retry = true;
            return Ok(Verdict::Failed(refusal.clone().map_message(|text| body::without_secret_values(text, body))));
        }
        // The old data may be what the application should keep using, so nothing moves to its successor yet.
        let would_replace = resource.id.name == CONNECTION_SECRET || (child.is_none() && self.is_stateful(desired));
        if let Some(held) = self.held.filter(|_| would_replace) {
            return Ok(Verdict::Waiting(format!("a decision on the held resource {}", held.id)));
        }
        match child {
            Some(child) => Ok(self.update(desired, child, address, body)),
            None => self.create(desired, address, body),
        }
    }

    /// Someone has deleted a child that is still wanted. What it stands for is kept, and found again by its successor.
    fn outlast_deletion(&mut self, child: &Child) -> Verdict {
        // Nothing could bring the seed back, and it stays readable behind its finalizer.
        if child.id.name == SEED_SECRET && child.is_guarded() {
            return Verdict::InHand(Health::Ready);
        }
        match teardown::release(self.claim, child, child.is_guarded(), &mut self.report) {
            Some(refusal) => Verdict::Failed(refusal),
            None => Verdict::Waiting(format!("{} to go, so that it can be created again", child.address)),
        }
    }

    fn create(&mut self, desired: &Desired<'_>, address: &Address, body: &Value) -> Result<Verdict, Halt> {
        let resource = &desired.resource;
        if let Some(dependency) = resource.depends_on.iter().find(|name| self.unready.contains(*name)) {
            return Ok(Verdict::Waiting(format!("{dependency} to be Ready")));
        }
        // Looking first keeps a lasting conflict from costing a failed write on every retry.
        let facts = self.claim.pass.facts;
        let failed_before = self.claim.recorded(address).is_some_and(|entry| entry.state == ResourceState::Failed);
        if (failed_before || facts.live.contains_key(address)) && facts.require_live(address.clone())?.is_some() {
            self.report.needs_retry = true;
            let message = format!("{address} exists and does not belong to this claim; delete it, or use another name");
            return Ok(Verdict::Failed(Health::stalled("Conflict", message)));
        }
        self.report.write(&resource.id, address, Write::Create(body.clone()));
        Ok(Verdict::InHand(Health::progressing("Creating", "being created")))
    }

    fn update(&mut self, desired: &Desired<'_>, child: &Child, address: &Address, body: &Value) -> Verdict {
        let current = child.object.clone();
        let write = if let Some(patch) = body::adoption_patch(self.claim, &current, body) {
            Write::Adopt(current, patch)
        } else if let Some(write) = drift::reclaim(body, &current) {
            write
        } else if drift::is_outdated(body, &current) {
            Write::Update(current, body.clone())
        } else if drift::has_drifted(body, &current) {
            Write::Repair(current, body.clone())
        } else {
            return Verdict::InHand(readiness::with_ready_when(&current, desired.resource.ready_when));
        };
        self.report.write(&desired.resource.id, address, write);
        Verdict::InHand(Health::progressing("Updating", "being updated"))
    }

    fn is_stateful(&self, desired: &Desired<'_>) -> bool {
        let kind = &desired.resource.type_ref;
        let nested = || self.claim.pass.facts.is_claim(kind) && desired.child.is_none_or(|child| child.stateful);
        desired.resource.stateful.unwrap_or_else(|| body::holds_data(kind) || nested())
    }

    /// Deletes what has left the output, but only once all the rest is written: a mistake must not cost a resource.
    fn prune(&mut self, dropped: &[&Child]) {
        let may_prune = self.is_complete && self.report.actions.is_empty();
        let needed = teardown::Dependents::of(dropped);
        for child in dropped {
            if is_held(self.claim, child) {
                let refusal = teardown::release(self.claim, child, child.object.is_deleting(), &mut self.report);
                self.report.add_child(child, ResourceState::Held, refusal.unwrap_or_else(|| held(child)));
            } else if may_prune || child.is_leaving() {
                teardown::delete_in_turn(self.claim, child, &needed, &mut self.report);
            } else {
                let health =
                    Health::progressing("Pruning", "no longer wanted; kept until the other resources are written");
                self.report.add_child(child, ResourceState::Waiting, health);
            }
        }
    }
}

fn held(child: &Child) -> Health {
    let (address, uid) = (&child.address, child.object.uid());
    let approval = keys::APPROVE_DELETION;
    Health::stalled(
        "DeletionHeld",
        format!(
            "{address} holds data and is no longer in the composition's output; \
             put it back, or annotate the claim with {approval}={uid} to delete it"
        ),
    )
}
