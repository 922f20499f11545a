//! The plan for a deleted claim. Order and statefulness are read from the children, so nothing has to render.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{DeletionPolicy, Health, ResourceId, ResourceState};

use super::{
    Address, Claim, Halt, Plan, Write,
    body::{self, CONNECTION_SECRET, is_managed_kind},
    children::{Child, Children},
    drift,
    readiness::deletion_health,
    render::desired_state,
    report::Report,
};
use crate::Outcome;

pub(super) fn plan(claim: &Claim<'_>, children: &Children) -> Result<Plan, Halt> {
    children.confirm_absent(claim, |_| false)?;
    let spared = spared(claim, children)?;
    let (released, doomed): (Vec<&Child>, Vec<&Child>) =
        children.all.iter().partition(|child| spared.contains(&child.address));

    let mut report = Report::default();
    for child in released.into_iter().filter(|child| !child.object.is_released() || child.is_guarded()) {
        let health = release(claim, child, true, &mut report);
        // `Held` is what spares the child if this pass is cut short.
        let state = if was_held(claim, child) { ResourceState::Held } else { ResourceState::Progressing };
        report.add_child(child, state, health.unwrap_or_else(|| Health::progressing("Deleting", "being released")));
    }
    let may_delete = report.actions.is_empty();
    let dependents = Dependents::of(&doomed);
    let blocked_by_data = doomed.iter().any(|child| child.stateful);
    for child in &doomed {
        // If the cloud refuses to delete the data, the application can still reach it.
        if !may_delete || (child.id.name == CONNECTION_SECRET && blocked_by_data) {
            report.add_child(child, ResourceState::Waiting, Health::progressing("Deleting", "waiting for its turn"));
        } else {
            delete_in_turn(claim, child, &dependents, &mut report);
        }
    }
    if report.actions.is_empty() {
        pass_on_edits(claim, children, &mut report)?;
    }

    let mut plan = report.finish();
    plan.finished = plan.inventory.is_empty();
    if plan.finished {
        plan.health = Health::progressing("Deleting", "all resources are deleted or released");
    }
    Ok(plan)
}

/// The children to leave running.
fn spared<'a>(claim: &Claim<'_>, children: &'a Children) -> Result<BTreeSet<&'a Address>, Halt> {
    let object = claim.pass.claim;
    let remaining = || children.all.iter().filter(|child| !child.is_leaving());
    // The finalizer is what `kubectl delete --cascade=orphan` adds.
    if object.has_finalizer("orphan") || is_kind_being_deleted(claim, children)? {
        return Ok(remaining().map(|child| &child.address).collect());
    }
    let policy = claim.spec.deletion_policy.or(claim.pass.definition.and_then(|d| d.default_deletion_policy));
    let keeps_data = policy == Some(DeletionPolicy::Orphan) || object.is_released();
    let is_root =
        |child: &Child| child.object.is_released() || was_held(claim, child) || (keeps_data && child.stateful);

    let mut spared: BTreeSet<&Address> = BTreeSet::new();
    let mut needed: BTreeSet<&str> = BTreeSet::new();
    loop {
        let before = spared.len();
        for child in remaining() {
            if (is_root(child) || needed.contains(child.id.name.as_str())) && spared.insert(&child.address) {
                needed.extend(child.depends_on.iter().map(String::as_str));
            }
        }
        if spared.len() == before {
            return Ok(spared);
        }
    }
}

/// Deleting a CRD deletes all its objects, and nobody means that to cost every team its database.
fn is_kind_being_deleted(claim: &Claim<'_>, children: &Children) -> Result<bool, Halt> {
    let is_at_stake = |child: &Child| !child.is_leaving() && (child.stateful || child.is_guarded());
    let Some(definition) = claim.pass.definition.filter(|_| children.all.iter().any(is_at_stake)) else {
        return Ok(false);
    };
    let crd = Address::cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", &definition.crd_name());
    Ok(claim.pass.facts.require_live(crd)?.is_some_and(|crd| crd.is_deleting()))
}

fn was_held(claim: &Claim<'_>, child: &Child) -> bool {
    claim.recorded(&child.address).is_some_and(|entry| entry.state == ResourceState::Held)
        && !child.is_approved_for_deletion(claim)
}

/// Plans to release `child` if `now`. Returns the refusal, if this pass has tried that already.
pub(super) fn release(claim: &Claim<'_>, child: &Child, now: bool, report: &mut Report) -> Option<Health> {
    let refusal = claim.pass.facts.refused.get(&child.address).cloned();
    report.needs_retry |= refusal.is_some();
    if now && refusal.is_none() {
        report.write(
            &child.id,
            &child.address,
            Write::Release(child.object.clone(), body::release_patch(&child.object)),
        );
    }
    refusal
}

/// For each resource name, one of the children to be deleted that must go first.
pub(super) struct Dependents<'a>(BTreeMap<&'a str, &'a ResourceId>);

impl<'a> Dependents<'a> {
    pub(super) fn of(children: &[&'a Child]) -> Self {
        let edges = || children.iter().flat_map(|child| child.depends_on.iter().map(|name| (name.as_str(), &child.id)));
        let mut dependents: BTreeMap<&str, &ResourceId> = edges().collect();
        // Children written by different revisions can depend on each other. Then no order is right, but one is needed.
        if children.iter().all(|child| dependents.contains_key(child.id.name.as_str())) {
            let last = children.iter().rev().find(|child| child.is_leaving()).or(children.last());
            dependents.remove(last.map_or("", |child| &child.id.name));
        }
        Self(dependents)
    }
}

pub(super) fn delete_in_turn(claim: &Claim<'_>, child: &Child, dependents: &Dependents<'_>, report: &mut Report) {
    let (state, health) = if let Some(refusal) = claim.pass.facts.refused.get(&child.address) {
        report.needs_retry = true;
        (ResourceState::Failed, refusal.clone())
    } else if child.is_leaving() {
        (ResourceState::Deleting, deletion_health(&child.object))
    } else if let Some(dependent) = dependents.0.get(child.id.name.as_str()) {
        (ResourceState::Waiting, Health::progressing("Deleting", format!("waiting for {dependent} to be deleted")))
    } else {
        report.write(&child.id, &child.address, Write::Delete(child.object.clone(), body::deletion_patch(child)));
        (ResourceState::Deleting, Health::progressing("Deleting", "being deleted"))
    };
    report.add_child(child, state, health);
}

/// Lets an edit of a deleted claim reach its children while one is stuck, so that deletion protection can still be
/// lifted. That may be another child's: an Aurora cluster protects its writer.
fn pass_on_edits(claim: &Claim<'_>, children: &Children, report: &mut Report) -> Result<(), Halt> {
    let facts = claim.pass.facts;
    let takes_edits = |child: &Child| {
        let kind = &child.address.type_ref;
        (child.is_leaving() || !child.object.is_released())
            && (is_managed_kind(kind) || facts.is_claim(kind))
            && !facts.refused.contains_key(&child.address)
    };
    let is_stuck = |child: &Child| child.is_leaving() && takes_edits(child);
    let Some(program) = claim.pass.program.ok().filter(|_| children.all.iter().any(is_stuck)) else { return Ok(()) };
    let state = match desired_state(claim, program, children) {
        Ok(state) => state,
        Err(needs @ Halt::Needs(_)) => return Err(needs),
        Err(_) => return Ok(()),
    };
    for desired in state.resources.iter().filter(|desired| desired.objection.is_none()) {
        let (Outcome::Rendered(rendered), Some(child)) = (&desired.resource.outcome, desired.child) else { continue };
        let Ok(mut body) = body::complete(claim, desired, rendered, &child.address) else { continue };
        if takes_edits(child) && drift::is_outdated(&body, &child.object) {
            // An object that is being deleted takes no new finalizer.
            if let Some(finalizers) = body["metadata"]["finalizers"].as_array_mut() {
                finalizers.retain(|finalizer| finalizer.as_str().is_some_and(|name| child.object.has_finalizer(name)));
            }
            report.write(&child.id, &child.address, Write::Update(child.object.clone(), body));
        }
    }
    Ok(())
}
