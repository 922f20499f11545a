//! The plan for a living claim: create, update and prune.

use std::collections::BTreeSet;

use corbel_api::{Cause, Health, InventoryEntry, Object, Provenance, Reason, ResourceState, keys, naming::ClaimRef};
use corbel_compose::{Outcome, Program};
use serde_json::{Value, json};

use super::{
    adoption, body,
    children::{Child, Children},
    claim::Claim,
    connection::{self, Delay},
    drift,
    erasures::{self, Guard},
    holds::Holds,
    jobs,
    plan::Plan,
    render::{Desired, desired_state},
    report::Report,
    retention::{
        arrival::{self, Arrival},
        fates, moves, returning, volumes,
    },
    reverts, sizes, teardown,
    unready::Unready,
};
use crate::{
    action::Write,
    address::{Address, inventory_entry},
    facts::Halt,
    readiness, safeguards,
    secrets::{CONNECTION_SECRET, SEED_SECRET, without_secret_values},
};

pub(super) fn plan(claim: &Claim<'_>, program: &Program, children: &Children) -> Result<Plan, Halt> {
    let state = desired_state(claim, program, children)?;
    let wanted: BTreeSet<&Address> = state.resources.iter().filter_map(|desired| desired.address.as_ref()).collect();
    children.confirm_absent(claim, |address| wanted.contains(address))?;
    let ignored_name = adoption::mind_external_name(claim, program, children, &state.resources)?;
    adoption::check(claim, &state.resources)?;
    returning::refuse_a_second_store(claim, children, &state.resources)?;

    // While a list is unknown, so is which of its children are still wanted.
    let undecided: BTreeSet<&str> = (state.resources.iter().map(|desired| &desired.resource))
        .filter(|resource| resource.id.key.is_none() && !matches!(resource.outcome, Outcome::Rendered(_)))
        .map(|resource| resource.id.name.as_str())
        .collect();
    let was_held =
        |child: &Child| claim.recorded(&child.address).is_some_and(|entry| entry.state == ResourceState::Held);
    let (kept, dropped): (Vec<&Child>, Vec<&Child>) = (children.all.iter())
        .filter(|child| !wanted.contains(&child.address) && !child.is_set_aside)
        .partition(|child| child.id.key.is_some() && undecided.contains(child.id.name.as_str()) && !was_held(child));

    let holds = Holds::of(claim, children, &dropped, &state.resources);
    let (guard, unready, report) = (Guard::new(claim, program, children), Unready::default(), Report::default());
    let mut step = Step { claim, program, children, holds, guard, unready, is_complete: true, report };
    for desired in &state.resources {
        step.resource(desired)?;
    }
    for child in kept {
        let health = Health::progressing(Reason::Waiting, "its list is not known");
        step.report.add_child(claim, child, ResourceState::Waiting, health);
    }
    let is_undecided = |entry: &&InventoryEntry| entry.key.is_some() && undecided.contains(entry.resource.as_str());
    for entry in claim.stored.resources.iter().filter(|entry| entry.finished).filter(is_undecided) {
        // A Job that its TTL has removed is known by nothing else.
        if Address::recorded_in(entry).is_some_and(|address| children.at(&address).is_none()) {
            step.report.add(entry.clone(), Health::Ready, None);
        }
    }
    step.prune(&dropped)?;
    let mut plan = step.report.finish(claim);
    if state.is_unready && plan.health == Health::Ready {
        plan.health = Health::progressing(Reason::Waiting, "a step says that the claim is not ready");
    }
    if !matches!(plan.health, Health::Stalled { .. }) {
        plan.health = erasures::verdict(claim, &claim.defaults.held).unwrap_or(plan.health);
    }
    plan.accepted_spec = step.guard.accepted_spec(&state.resources);
    plan.held_erasures = [step.guard.held, claim.defaults.held.clone()].concat();
    plan.status = Some(state.status);
    plan.pending.extend(reverts::reminders(children));
    plan.pending.extend(ignored_name.into_iter().chain(moves::reminder(claim)));
    plan.pending.extend(returning::reminder(claim, children).into_iter().chain(adoption::reminders(children)));
    plan.provenance = provenance(claim, children, &plan.health);
    if let Some(record) = claim.records.taken.as_ref().filter(|_| plan.health == Health::Ready) {
        // The record is all that knows the origin until the status does.
        if plan.provenance.named_after == claim.stored.provenance.named_after {
            let own = wanted.iter().copied().chain(children.all.iter().map(|child| &child.address));
            returning::conclude(claim, record, &own.collect())?;
        }
        plan.needs_retry = true;
    }
    Ok(plan)
}

fn provenance(claim: &Claim<'_>, children: &Children, health: &Health) -> Provenance {
    let has_arrived = *health == Health::Ready && (claim.is_proven || !claim.has_left_namespace());
    let has_moved = claim.origin != claim.owner || claim.spec.source(&claim.owner).is_some();
    let origin = claim.confirmed_origin().or(has_arrived.then_some(&claim.origin)).filter(|_| has_moved);
    Provenance {
        named_after: origin.map(|origin| origin.key.to_string()),
        adopted_resources: adoption::found(claim, children),
        earlier_snapshots: returning::earlier_snapshots(claim),
    }
}

/// A terminating namespace may mark a child before its claim. That must not pass for a deletion by hand, after which
/// the child would be released, so the cached Namespace is not trusted then.
pub(super) fn stop_if_namespace_is_terminating(claim: &Claim<'_>, children: &Children) -> Result<(), Halt> {
    let Some(name) = claim.namespace() else { return Ok(()) };
    let mut namespace = claim.pass.anchor;
    if children.all.iter().any(|child| child.object.is_deleting() && child.is_guarded()) {
        namespace = live_namespace(claim, name)?;
    }
    if namespace.is_some_and(|namespace| namespace.is_deleting()) {
        // The cache may still hold an earlier namespace of this name, and its successor wakes no claim.
        return Err(Halt::Retry(Health::progressing(Reason::Deleting, "the namespace is being deleted")));
    }
    Ok(())
}

/// A namespace may mark its objects before a cache shows that it is going.
fn live_namespace<'a>(claim: &Claim<'a>, name: &str) -> Result<Option<&'a Object>, Halt> {
    claim.pass.facts.require_live(Address::cluster_scoped("v1", "Namespace", name))
}

/// What came of one desired resource.
enum Verdict {
    /// Its child is as desired, or is being written, and stands thus.
    InHand(Health),
    /// It needs this first.
    Waiting(Cause),
    /// It cannot be written.
    Failed(Health),
}

struct Step<'a> {
    claim: &'a Claim<'a>,
    program: &'a Program,
    children: &'a Children,
    holds: Holds<'a>,
    guard: Guard<'a>,
    unready: Unready,
    /// Whether no resource so far waits or has failed.
    is_complete: bool,
    report: Report,
}

impl Step<'_> {
    fn resource(&mut self, desired: &Desired<'_>) -> Result<(), Halt> {
        let Desired { resource, address, child, .. } = desired;
        let verdict = self.decide(desired)?;
        let is_in_hand = matches!(verdict, Verdict::InHand(_));
        self.is_complete &= is_in_hand;
        if !is_in_hand && child.is_some() && erasures::is_guarded(self.claim, desired) {
            self.guard.unsettled.insert(resource.id.name.clone());
        }
        let cause = if let Verdict::Waiting(cause) = &verdict { Some(cause.clone()) } else { None };
        let (state, health) = match verdict {
            Verdict::InHand(Health::Ready) => (ResourceState::Ready, Health::Ready),
            Verdict::InHand(health @ Health::Stalled { .. }) | Verdict::Failed(health) => {
                (ResourceState::Failed, health)
            }
            Verdict::InHand(health) => (ResourceState::Progressing, health),
            Verdict::Waiting(cause) => (ResourceState::Waiting, Health::waiting_for(&cause)),
        };
        if state != ResourceState::Ready {
            self.unready.add(self.program, desired, state, &health);
        }
        let recorded = address.as_ref().and_then(|address| self.claim.missed(address));
        let mut entry = inventory_entry(&resource.id, &resource.type_ref, address.as_ref(), state);
        let child = &child.filter(|child| !child.is_leaving() || child.is_left_running() || recorded.is_some());
        entry.uid = child.map(|child| child.object.uid().to_owned()).or_else(|| recorded?.uid.clone());
        (entry.stateful, entry.protected, entry.cause) = (desired.stateful, desired.protected, cause);
        entry.finished = jobs::is_finished(self.claim, desired);
        if desired.stateful || desired.protected {
            // One of Corbel's resources keeps its name while a new object has yet to find it.
            let earlier = recorded.filter(|_| child.is_none_or(|child| child.profile.kit.is_some()));
            entry.external_name = child.and_then(Child::external_name).or_else(|| earlier?.external_name.clone());
        }
        self.report.add(entry, health, *child);
        Ok(())
    }

    fn decide(&mut self, desired: &Desired<'_>) -> Result<Verdict, Halt> {
        let Desired { resource, child, .. } = desired;
        if child.is_none_or(|child| child.object.is_deleting()) && jobs::is_finished(self.claim, desired) {
            return Ok(Verdict::InHand(Health::Ready));
        }
        if let Some(child) = child.filter(|child| child.object.is_deleting()) {
            return self.outlast_deletion(desired, child);
        }
        if let Some(objection) = &desired.objection {
            self.report.needs_retry |=
                matches!(objection.reason(), Reason::KindNotServed | Reason::Forbidden | Reason::RequestFailed);
            return Ok(Verdict::Failed(objection.clone()));
        }
        let (rendered, address) = match (&resource.outcome, &desired.address) {
            (Outcome::Rendered(rendered), Some(address)) => (rendered, address),
            (Outcome::Failed(cause), _) => return Ok(Verdict::Failed(Health::stalled(Reason::RenderFailed, cause))),
            (Outcome::Waiting(what), _) => return Ok(Verdict::Waiting(what.clone())),
            _ => return Ok(Verdict::Waiting(Cause::Name)),
        };
        let (smaller, growth) = sizes::kept_until_bound(desired).unzip();
        let rendered = smaller.as_ref().unwrap_or(rendered);
        self.report.pending.extend(growth);
        let arrival = arrival::prepare(self.claim, desired, address)?;
        let found_with = if let Arrival::With(patch) = &arrival { patch } else { &json!({}) };
        let mut body = match body::complete(self.claim, desired, rendered, address, found_with) {
            Ok(body) => body,
            Err(health) => return Ok(Verdict::Failed(health)),
        };
        let verdict = match arrival {
            Arrival::With(_) => self.bring_about(desired, address, &mut body),
            Arrival::After(writes) => {
                self.claim.first(writes, &format!("preparing {}", resource.id))?;
                Ok(Verdict::Waiting(Cause::Data))
            }
            Arrival::Waiting(what) => {
                self.report.needs_retry = true;
                Ok(Verdict::Waiting(what))
            }
            Arrival::Refused(health) => {
                self.report.needs_retry = true;
                return Ok(Verdict::Failed(health));
            }
        };
        self.report.desired.push((resource.id.clone(), body));
        verdict
    }

    fn bring_about(&mut self, desired: &Desired<'_>, address: &Address, body: &mut Value) -> Result<Verdict, Halt> {
        if let Some(refusal) = self.claim.pass.facts.refused.get(address) {
            self.report.needs_retry = true;
            return Ok(Verdict::Failed(refusal.clone().map_message(|text| without_secret_values(text, body))));
        }
        if let Some(held) = self.holds.blocking(desired) {
            return Ok(Verdict::Waiting(Cause::Decision(held)));
        }
        let Some(child) = desired.child else {
            return match self.guard.vet_new(desired, body)? {
                Some(held) => Ok(Verdict::Failed(held)),
                None => self.create(desired, address, &jobs::body_for_now(self.claim, desired, body)),
            };
        };
        if let Some(patch) = body::adoption_patch(self.claim, &child.object, body) {
            self.guard.unsettled.insert(desired.resource.id.name.clone());
            return Ok(self.write(desired, address, Write::Adopt(child.object.clone(), patch)));
        }
        if let Some(held) = self.guard.vet(&desired.resource.id, child, body)? {
            return Ok(Verdict::Failed(held));
        }
        if desired.resource.id.name == CONNECTION_SECRET
            && let Some(Delay { cause, meanwhile }) =
                connection::delay(self.claim, self.children, &child.object, body, self.unready.doubted.as_deref())?
        {
            meanwhile
                .into_iter()
                .for_each(|body| drop(self.write(desired, address, Write::Update(child.object.clone(), body))));
            return Ok(Verdict::Waiting(cause));
        }
        Ok(self.update(desired, child, address, &jobs::body_for_now(self.claim, desired, body)))
    }

    /// Someone has deleted a child that is still wanted. What it stands for is kept, and found again by its successor.
    fn outlast_deletion(&mut self, desired: &Desired<'_>, child: &Child) -> Result<Verdict, Halt> {
        // Nothing could bring the seed back, and it stays readable behind its finalizer.
        if child.id.name == SEED_SECRET && child.is_guarded() {
            return Ok(Verdict::InHand(Health::Ready));
        }
        // Its users would never let it go, and its successor serves them as well.
        let makes_way = child.is_in_use() && self.can_replace(desired, child)?;
        if makes_way && !self.claim.pass.facts.refused.contains_key(&child.address) {
            let others: Vec<&str> = child.object.finalizers().filter(|it| !child.profile.marks_use(it)).collect();
            let patch = json!({"metadata": {"finalizers": others}});
            self.report.write(&child.id, &child.address, Write::Release(child.object.clone(), patch));
        }
        Ok(match self.report.release(self.claim, child, child.is_guarded() && !makes_way) {
            Some(refusal) => Verdict::Failed(refusal),
            None => Verdict::Waiting(Cause::Recreation(child.address.to_string())),
        })
    }

    fn can_replace(&self, desired: &Desired<'_>, child: &Child) -> Result<bool, Halt> {
        if let Some(name) = &child.address.key.namespace
            && live_namespace(self.claim, name)?.is_none_or(|namespace| namespace.is_deleting())
        {
            return Ok(false);
        }
        Ok(desired.rendered().is_some() && desired.objection.is_none() && volumes::outlives(self.claim, child)?)
    }

    fn create(&mut self, desired: &Desired<'_>, address: &Address, body: &Value) -> Result<Verdict, Halt> {
        let resource = &desired.resource;
        if let Some(dependency) = self.unready.blocking(desired, body) {
            return Ok(Verdict::Waiting(Cause::Dependency(dependency.clone())));
        }
        // Looking first keeps a lasting conflict from costing a failed write on every retry.
        let facts = self.claim.pass.facts;
        let failed_before = self.claim.recorded(address).is_some_and(|entry| entry.state == ResourceState::Failed);
        if (failed_before || facts.live.contains_key(address))
            && let Some(holder) = facts.require_live(address.clone())?
        {
            self.report.needs_retry = true;
            let other = holder.annotation(keys::CLAIM).and_then(ClaimRef::parse);
            let ending = match other.filter(|other| other.key.namespace == self.claim.owner.key.namespace) {
                Some(other) if other.kind == self.claim.owner.kind => format!(", but to {}", other.key),
                Some(other) => format!(", but to the {} {}", other.kind.kind, other.key),
                None => "; delete it, or use another name".to_owned(),
            };
            let message = format!("{address} exists and does not belong to this claim{ending}");
            return Ok(Verdict::Failed(Health::stalled(Reason::Conflict, message)));
        }
        self.report.write(&resource.id, address, Write::Create(body.clone()));
        Ok(Verdict::InHand(Health::progressing(Reason::Creating, "being created")))
    }

    fn update(&mut self, desired: &Desired<'_>, child: &Child, address: &Address, body: &Value) -> Verdict {
        let current = child.object.clone();
        let write = if let Some(write) = drift::reclaim(body, &current) {
            write
        } else if drift::is_outdated(body, &current) || jobs::lacks_ttl(body, &current) {
            Write::Update(current, body.clone())
        } else if drift::has_drifted(body, &current) {
            Write::Repair(current, body.clone())
        } else {
            let had_failed = self.claim.recorded(address).is_some_and(|entry| entry.state == ResourceState::Failed);
            let health = || readiness::with_ready_when(&child.profile, &current, desired.resource.ready_when);
            return Verdict::InHand(readiness::failed_run(&current, had_failed).unwrap_or_else(health));
        };
        self.write(desired, address, write)
    }

    fn write(&mut self, desired: &Desired<'_>, address: &Address, write: Write) -> Verdict {
        self.report.write(&desired.resource.id, address, write);
        Verdict::InHand(Health::progressing(Reason::Updating, "being updated"))
    }

    /// Deletes what has left the output, but only once all the rest is written: a mistake must not cost a resource.
    fn prune(&mut self, dropped: &[&Child]) -> Result<(), Halt> {
        let claim = self.claim;
        let may_prune = self.is_complete && self.report.actions.is_empty() && self.holds.lost.is_empty();
        let needed = teardown::Dependents::of(dropped);
        for entry in &self.holds.lost {
            let held = InventoryEntry { state: ResourceState::Held, ..InventoryEntry::clone(entry) };
            self.report.add(held, Holds::verdict_on_lost(entry), None);
        }
        for child in dropped {
            if let Some(health) = self.holds.verdict_on(child) {
                let refusal = self.report.release(claim, child, child.is_guarded() && child.object.is_deleting());
                self.report.add_child(claim, child, ResourceState::Held, refusal.unwrap_or(health));
            } else if fates::serves_earlier_data(claim, child) {
                if let Some(refusal) = self.report.release(claim, child, may_prune && !child.object.is_released()) {
                    self.report.add_child(claim, child, ResourceState::Failed, refusal);
                }
            } else if may_prune || child.is_leaving() {
                if child.stateful && claim.approves(child.object.uid()) && !needed.hold_up(child) {
                    claim.first(volumes::let_go_of_child(claim, child)?, "letting go of a volume")?;
                }
                teardown::delete_in_turn(claim, child, &json!({}), &needed, &mut self.report);
            } else {
                self.report.add_child(claim, child, ResourceState::Waiting, safeguards::not_yet_pruned());
            }
        }
        Ok(())
    }
}
