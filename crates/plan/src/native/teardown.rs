//! The plan for a claim that lets go. Order and statefulness are read from the children, so nothing has to render.

use std::collections::BTreeMap;

use corbel_api::{Disposal, Erasure, Health, ObjectKey, Reason, RecordPhase, ResourceId, ResourceState, keys};
use serde_json::{Value, json};

use super::{
    body,
    children::{Child, Children},
    claim::Claim,
    drift,
    erasures::{self, Guard},
    plan::Plan,
    render::desired_state,
    report::Report,
    retention::{
        arrival::{self, Arrival},
        fates::{self, Fate, Parting},
        leftovers, orphaning,
        record::Record,
        returning, seed, volumes,
    },
};
use crate::{
    action::{Action, Write},
    facts::Halt,
    readiness::deletion_health,
    safeguards,
    secrets::{CONNECTION_SECRET, SEED_SECRET},
};

/// `successor` is the claim that has asked for the resources. A claim hands over to it whether or not it is deleted.
pub(super) fn plan(claim: &Claim<'_>, children: &Children, successor: Option<&ObjectKey>) -> Result<Plan, Halt> {
    children.confirm_absent(claim, |_| false)?;
    let is_closed =
        |record: &Record| record.spec.phase != RecordPhase::Deleting && !record.is_taken_by(claim.pass.claim);
    if claim.written_record().is_some_and(is_closed) && children.all.iter().all(|child| child.object.is_released()) {
        return Ok(ended(claim, successor));
    }
    let is_unused = successor.is_none() && !returning::has_store(claim, children);
    if let Some(record) = claim.records.taken.as_ref().filter(|_| is_unused) {
        claim.first([returning::give_back(claim, record)], "leaving what an earlier claim left")?;
    }
    let parting = parting(claim, children, successor)?;
    let fates = fates::decide(claim, children, parting);
    if let Some(health) = fates.iter().find_map(|(child, fate)| protection(claim, child, *fate)) {
        let (actions, held_erasures) = pass_on_edits(claim, children)?;
        let health = erasures::verdict(claim, &held_erasures).unwrap_or(health);
        return Ok(Plan { actions, held_erasures, ..Plan::unchanged(&claim.stored, health) });
    }
    prepare(claim, children, &fates, parting, successor)?;

    let mut report = Report::default();
    let (spared, doomed): (Vec<_>, Vec<_>) = fates.iter().partition(|(_, fate)| fate.spares_object());
    for (child, _) in spared.into_iter().filter(|(child, _)| !child.is_left_running() || child.is_guarded()) {
        let refusal = report.release(claim, child, true);
        let health = refusal.unwrap_or_else(|| Health::progressing(Reason::Deleting, "being released"));
        // `Held` is what spares the child if this pass is cut short.
        let state = if child.was_held(claim) { ResourceState::Held } else { ResourceState::Progressing };
        report.add_child(claim, child, state, health);
    }
    let may_delete = report.actions.is_empty() && !report.needs_retry;
    let dependents = Dependents::of(&doomed.iter().map(|(child, _)| *child).collect::<Vec<_>>());
    let blocked_by_data = doomed.iter().any(|(child, _)| child.stateful);
    for (child, fate) in doomed {
        // No watch tells when a failure has lasted long enough for the child to be released.
        report.needs_retry |= parting == Parting::Orphan && child.is_leaving() && child.profile.kit.is_some();
        // If the cloud refuses to delete the data, the application can still reach it.
        if !may_delete || (child.id.name == CONNECTION_SECRET && blocked_by_data) {
            let health = Health::progressing(Reason::Deleting, "waiting for its turn");
            report.add_child(claim, child, ResourceState::Waiting, health);
        } else {
            delete_in_turn(claim, child, &orders(claim, child, fate, parting), &dependents, &mut report);
        }
    }
    let mut held_erasures = Vec::new();
    if report.actions.is_empty() {
        (report.actions, held_erasures) = pass_on_edits(claim, children)?;
    }

    let plan = Plan { held_erasures, ..report.finish(claim) };
    if !plan.inventory.is_empty() {
        return Ok(plan);
    }
    let closing = claim.own_record().map(|record| leftovers::close(claim, record, parting));
    claim.first(closing, "recording what is left")?;
    Ok(ended(claim, successor))
}

fn ended(claim: &Claim<'_>, successor: Option<&ObjectKey>) -> Plan {
    let finished = claim.pass.claim.is_deleting();
    let health = match successor.filter(|_| !finished) {
        Some(key) => Health::stalled(Reason::Moved, format!("its resources have gone to {key}, so it can be deleted")),
        None => Health::progressing(Reason::Deleting, "all resources are deleted or released"),
    };
    Plan { health, finished, ..Report::default().finish(claim) }
}

fn parting(claim: &Claim<'_>, children: &Children, successor: Option<&ObjectKey>) -> Result<Parting, Halt> {
    // The finalizer is what `kubectl delete --cascade=orphan` adds.
    let hands_over = successor.is_some() || claim.pass.claim.has_finalizer("orphan");
    Ok(match () {
        () if hands_over || is_kind_being_deleted(claim, children)? => Parting::HandOver,
        () if claim.orphans() => Parting::Orphan,
        () if claim.keeps_nothing() => Parting::Discard,
        () => Parting::Retain,
    })
}

/// The CRD is read only where something is at stake, since that costs a request.
fn is_kind_being_deleted(claim: &Claim<'_>, children: &Children) -> Result<bool, Halt> {
    let is_at_stake = |child: &Child| !child.is_leaving() && (child.stateful || child.is_guarded());
    let matters = children.all.iter().any(is_at_stake) || claim.own_record().is_some();
    let Some(definition) = claim.pass.definition.filter(|_| matters) else { return Ok(false) };
    safeguards::is_crd_being_deleted(claim.pass.facts, &definition.crd_name())
}

/// Nothing is taken apart while a store is protected, so that the deletion can be called off with nothing lost.
fn protection(claim: &Claim<'_>, child: &Child, fate: Fate) -> Option<Health> {
    let field = child.profile.traits.protected_by.as_ref().filter(|_| !fate.spares_object() && !child.is_leaving())?;
    if field.of(&child.object) != true || child.is_inside() || !child.is_provisioned() {
        return None;
    }
    let go_on = match claim.pass.program.ok().and_then(|program| program.claim_field_behind(&child.id.name, field)) {
        Some(own) => format!("set {own} to false"),
        None => format!("have {field} set to false in its composition"),
    };
    let message = format!(
        "{}: {} has deletion protection. To delete it, {go_on}; to leave it running, set spec.deletionPolicy to Orphan",
        child.id,
        child.external_name().unwrap_or_else(|| child.address.to_string()),
    );
    Some(Health::stalled(Reason::DeletionProtected, message))
}

/// Halts with the writes that must be made before any child is let go.
fn prepare(
    claim: &Claim<'_>,
    children: &Children,
    fates: &[(&Child, Fate)],
    parting: Parting,
    successor: Option<&ObjectKey>,
) -> Result<(), Halt> {
    volumes::keep(claim, fates.iter().filter(|(_, fate)| fate.spares_object()).map(|(child, _)| *child))?;
    let consent = successor.map(ObjectKey::to_string);
    let consent = consent.as_deref().or(claim.pass.claim.annotation(keys::MOVE_TO));
    claim.first(leftovers::list(claim, children, fates, parting, consent)?, "recording what is left")?;

    let mut writes = Vec::new();
    for (child, fate) in fates {
        match fate.spares_object() {
            true if child.id.name == SEED_SECRET => writes.extend(seed::save(claim, child)?),
            false if child.stateful => writes.extend(volumes::let_go_of(claim, &child.id, &child.address.type_ref)?),
            _ => {}
        }
    }
    for entry in fates::vanished(claim, children).filter(|entry| entry.stateful && parting == Parting::Discard) {
        writes.extend(volumes::let_go_of(claim, &entry.id(), &entry.type_ref)?);
    }
    claim.first(writes, "preparing the deletion")
}

/// The annotations that tell a child's controller what deleting it is to do.
fn orders(claim: &Claim<'_>, child: &Child, fate: Fate, parting: Parting) -> Value {
    if child.is_nested(claim) {
        return json!({keys::RETAIN_FOR: claim.stated_retention()});
    }
    if child.profile.kit.is_none() {
        return json!({});
    }
    let lists_it = |record: &&Record| record.offered().any(|item| item.uid == child.object.uid());
    let disposal = match fate {
        Fate::Close => Some(Disposal::Close),
        _ => (parting == Parting::Discard && child.stateful).then_some(Disposal::Discard),
    };
    json!({
        keys::DISPOSAL: disposal,
        keys::RETAINED_IN: claim.own_record().filter(lists_it).map(|record| record.object.name()),
        // A provider that does not know how to close a resource then leaves it as it is.
        keys::RELEASED: (fate == Fate::Close).then_some("true"),
    })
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

    pub(super) fn hold_up(&self, child: &Child) -> bool {
        self.0.contains_key(child.id.name.as_str())
    }
}

/// `orders` are annotations. They still reach a child whose deletion is under way, which is how one that is stuck ends.
pub(super) fn delete_in_turn(
    claim: &Claim<'_>,
    child: &Child,
    orders: &Value,
    dependents: &Dependents<'_>,
    report: &mut Report,
) {
    let has_orders =
        || orders.as_object().into_iter().flatten().all(|(key, it)| child.object.annotation(key) == it.as_str());
    let (state, health) = if let Some(refusal) = claim.pass.facts.refused.get(&child.address) {
        report.needs_retry = true;
        (ResourceState::Failed, refusal.clone())
    } else if child.is_leaving() && has_orders() {
        (ResourceState::Deleting, deletion_health(&child.object))
    } else if let Some(dependent) = dependents.0.get(child.id.name.as_str()).filter(|_| !child.is_leaving()) {
        let message = format!("waiting for {dependent} to be deleted");
        (ResourceState::Waiting, Health::progressing(Reason::Deleting, message))
    } else {
        let patch = body::deletion_patch(&child.object, orders);
        report.write(&child.id, &child.address, Write::Delete(child.object.clone(), patch));
        (ResourceState::Deleting, Health::progressing(Reason::Deleting, "being deleted"))
    };
    report.add_child(claim, child, state, health);
}

/// Lets an edit of a deleted claim reach its children while one is stuck, so that deletion protection can still be
/// lifted. That may be another child's: an Aurora cluster protects its writer. Also returns what waits for approval.
fn pass_on_edits(claim: &Claim<'_>, children: &Children) -> Result<(Vec<Action>, Vec<Erasure>), Halt> {
    let takes_edits = |child: &Child| {
        !child.is_left_running()
            && (child.obeys_orders(claim) || child.stateful)
            // An edit must not make a provider create what it has not so far.
            && (child.is_leaving() || child.is_provisioned())
            && !claim.pass.facts.refused.contains_key(&child.address)
    };
    let is_protected = |child: &Child| child.profile.traits.protected_by.iter().any(|it| it.of(&child.object) == true);
    let is_stuck = |child: &Child| (child.is_leaving() || is_protected(child)) && takes_edits(child);
    let Some(program) = claim.pass.program.ok().filter(|_| children.all.iter().any(is_stuck)) else {
        return Ok(Default::default());
    };
    let state = match desired_state(claim, program, children) {
        Ok(state) => state,
        Err(needs @ Halt::Needs(_)) => return Err(needs),
        Err(_) => return Ok(Default::default()),
    };
    let (mut edits, mut guard) = (Vec::new(), Guard::new(claim, program, children));
    for desired in state.resources.iter().filter(|desired| desired.objection.is_none()) {
        let (Some(rendered), Some(child)) = (desired.rendered(), desired.child.filter(|it| takes_edits(it))) else {
            continue;
        };
        let Arrival::With(found_with) = arrival::prepare(claim, desired, &child.address)? else { continue };
        let Ok(mut body) = body::complete(claim, desired, rendered, &child.address, &found_with) else { continue };
        if drift::is_outdated(&body, &child.object) && guard.vet(&child.id, child, &mut body)?.is_none() {
            // An object that is being deleted takes no new finalizer.
            if let Some(finalizers) = body["metadata"]["finalizers"].as_array_mut() {
                finalizers.retain(|finalizer| finalizer.as_str().is_some_and(|name| child.object.has_finalizer(name)));
            }
            if child.is_leaving() && child.profile.kit.is_none() {
                let mut undo = Value::Object(orphaning::undo_patch(&body.clone().into()));
                undo["metadata"]["annotations"][keys::ON_DELETE] = Value::Null;
                json_patch::merge(&mut body, &undo);
            }
            edits.push(Action::new(child.id.clone(), &child.address, Write::Update(child.object.clone(), body)));
        }
    }
    Ok((edits, guard.held))
}
