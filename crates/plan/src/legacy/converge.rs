//! From what a composition wants to writes: create, update, prune and publish.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Health, InventoryEntry, Object, Reason, ResourceId, ResourceState, TypeRef, keys as own_keys};
use corbel_compose::Outcome;
use corbel_crossplane::{Child, Composed, Composition, keys, shared_status};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    children::{self, Referenced},
    drift::Wanted,
    handover::Inherits,
    own::{machinery, own_patch},
    plan::{Plan, Verdict},
    prune::{self, Dropped},
    secret,
    selection::Selected,
    subject::Subject,
};
use crate::{
    action::Manner,
    address::{Address, inventory_entry},
    ancestry::Ancestry,
    facts::Halt,
    readiness,
    secrets::{encode_string_data, without_secret_values},
};

const UNREADY_NAMED: usize = 3;

pub(super) fn plan(
    subject: Subject<'_>,
    selected: &Selected,
    referenced: &[Referenced],
    composed: &Composed,
) -> Result<Plan, Halt> {
    let rendered = composed.resources.iter().filter(|child| matches!(child.outcome, Outcome::Rendered(_)));
    subject.facts.require_kinds(rendered.map(|child| &child.type_ref))?;
    let nested = composed.resources.iter().filter(|child| subject.facts.composes(&child.type_ref)).count();
    let ancestry = Ancestry::below(subject.object, &selected.composition_name, nested);
    let named = &referenced.iter().filter_map(|child| Some((child.name.as_ref()?, child))).collect();
    let composition = &*selected.composition;
    Step { subject, composition, ancestry, referenced, named, plan: Plan::default(), trouble: None }.converge(composed)
}

struct Step<'a> {
    subject: Subject<'a>,
    composition: &'a Composition,
    /// That of a new nested composite or claim, or why there may be none.
    ancestry: Result<Ancestry<'a>, Health>,
    referenced: &'a [Referenced],
    named: &'a BTreeMap<&'a String, &'a Referenced>,
    plan: Plan,
    /// Why the first resource that cannot be written cannot.
    trouble: Option<Health>,
}

impl Step<'_> {
    fn converge(mut self, composed: &Composed) -> Result<Plan, Halt> {
        let (subject, owner) = (self.subject, Object::from(composed.composite.clone()));
        let placed: Vec<Result<Address, Health>> = composed.resources.iter().map(|child| self.place(child)).collect();
        let names: BTreeSet<&String> = composed.resources.iter().map(|child| &child.name).collect();
        let wanted: BTreeSet<&Address> = placed.iter().flatten().collect();
        let dropped =
            self.named.iter().filter(|(name, child)| !names.contains(*name) && !wanted.contains(&child.address));
        let dropped = dropped.map(|(name, child)| Dropped { name, child });
        let dropped: Vec<Dropped<'_>> = dropped.filter(|dropped| dropped.is_ours(subject)).collect();
        let is_holding = dropped.iter().any(|dropped| dropped.is_held(subject));

        let (mut references, mut unready, mut taken) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (child, address) in composed.resources.iter().zip(&placed) {
            let written = match (address, &child.outcome) {
                (Ok(address), _) if !taken.insert(address) => {
                    Err(Health::stalled(Reason::Conflict, format!("another resource is {address} too")))
                }
                (Ok(address), Outcome::Rendered(body)) => self.write(child, address, body.clone(), is_holding),
                (address, _) => address.clone().map(drop),
            };
            if !child.ready || written.is_err() {
                unready.push(child);
            }
            self.note(child, address.as_ref().ok(), written.err());
            let existing = self.named.get(&child.name).map(|existing| &existing.address);
            match address.as_ref().ok().or(existing) {
                Some(address) => references.push(children::reference_to(address, subject.object)),
                // Resources without names are known by their places in the list.
                None if !self.composition.is_pipeline() => references.push(json!(child.type_ref)),
                None => {}
            }
        }

        // A mistake must not cost a resource, so nothing is deleted until all the rest is written.
        let (is_whole, is_written) = (self.trouble.is_none(), self.plan.actions.is_empty());
        for dropped in &dropped {
            references.push(children::reference_to(&dropped.child.address, subject.object));
            if let Some(obstacle) = dropped.plan(subject, is_whole, is_written, &mut self.plan) {
                self.trouble = Some(obstacle.map_message(|cause| format!("{}: {cause}", dropped.name)));
            }
        }
        let details = secret::published(subject.definition, composed);
        // The old data may be what the application should keep using, so its Secret stays while anything is held.
        let obstacle = match secret::address_for(&owner).filter(|_| !is_holding) {
            Some(address) => secret::publish(subject, &address, &details, &mut self.plan)?,
            None => None,
        };
        let mut plan = self.finish(composed, references, &unready);
        if let Some((verdict, obstacle)) = plan.verdict.as_mut().zip(obstacle) {
            verdict.ready = Some(Health::progressing(Reason::Creating, obstacle.message()));
            verdict.synced = obstacle;
        }
        Ok(plan)
    }

    fn note(&mut self, Child { name, type_ref, .. }: &Child, address: Option<&Address>, obstacle: Option<Health>) {
        let is_waiting = |health: &Health| matches!(health, Health::Progressing { .. });
        if let Some(health) = &obstacle {
            let state = if is_waiting(health) { ResourceState::Waiting } else { ResourceState::Failed };
            let entry = inventory_entry(&ResourceId::single(name), type_ref, address, state);
            self.plan.unsettled.push(InventoryEntry { message: health.message().to_owned(), ..entry });
        }
        let obstacle = obstacle.map(|health| health.map_message(|cause| format!("{name}: {cause}")));
        if self.trouble.is_none() || (self.trouble.as_ref().is_some_and(is_waiting) && !obstacle.iter().all(is_waiting))
        {
            self.trouble = obstacle;
        }
    }

    /// Where a resource is to be, or why it cannot be written.
    fn place(&mut self, child: &Child) -> Result<Address, Health> {
        let body = match &child.outcome {
            Outcome::Rendered(body) => body,
            Outcome::Waiting(cause) => return Err(Health::waiting_for(cause)),
            Outcome::Failed(cause) => return Err(Health::stalled(Reason::RenderFailed, cause)),
            Outcome::LeftOut => return Err(Health::progressing(Reason::Waiting, "it is left out")),
        };
        let is_namespaced = children::is_namespaced(self.subject, &child.type_ref, &body["metadata"])
            .inspect_err(|_| self.plan.needs_retry = true)?;
        let key = children::key_of(&body["metadata"], self.subject.object, is_namespaced)
            .map_err(|cause| Health::stalled(Reason::RenderFailed, cause))?;
        Ok(Address { type_ref: child.type_ref.clone(), key })
    }

    fn write(&mut self, child: &Child, address: &Address, body: Value, is_holding: bool) -> Result<(), Health> {
        let current = self.referenced.iter().find(|other| other.address == *address);
        let body = self.complete(body, address, current.map(|current| &current.object))?;
        let obstacle = match (current, self.subject.facts.refused.get(address)) {
            (_, Some(refusal)) => Some(refusal.clone().map_message(|cause| without_secret_values(cause, &body))),
            (Some(current), _) if current.is_anothers(self.subject.object) => {
                Some(Health::stalled(Reason::Conflict, format!("{address} exists and is controlled by another object")))
            }
            (Some(current), _)
                if current.object.is_deleting() && !current.object.is_controlled_by(self.subject.object) =>
            {
                Some(Health::progressing(Reason::Waiting, format!("waiting for {address} to go")))
            }
            (None, _) if is_holding && prune::is_stateful(self.subject.facts, &body.clone().into()) => {
                return Err(Health::progressing(Reason::Waiting, "waiting for a decision on the held resource"));
            }
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            self.plan.needs_retry = true;
            return Err(obstacle);
        }
        let has_controller_here = self.subject.facts.composes(&address.type_ref) || prune::is_usage(&address.type_ref);
        let inherits = if has_controller_here { Inherits::WhatIsRendered } else { Inherits::AllOfTheEngines };
        let wanted = Wanted { resource: &child.name, address, body, manner: self.manner(), inherits };
        wanted.plan(current.map(|current| &current.object), self.subject.sent, &mut self.plan);
        Ok(())
    }

    fn complete(&self, mut body: Value, address: &Address, current: Option<&Object>) -> Result<Value, Health> {
        body["metadata"]["namespace"] = json!(address.key.namespace);
        if let Some(fields) = body.as_object_mut().filter(|_| address.type_ref == TypeRef::secret()) {
            encode_string_data(fields)?;
        }
        if self.subject.facts.composes(&address.type_ref) {
            let ancestry = match current {
                Some(current) => current.annotation(own_keys::ANCESTRY).map(str::to_owned),
                None => Some(self.ancestry.as_ref().map_err(Health::clone)?.to_string()),
            };
            let annotations = &mut body["metadata"]["annotations"];
            if let Some(ancestry) = ancestry.filter(|_| annotations.is_object() || annotations.is_null()) {
                annotations[own_keys::ANCESTRY] = ancestry.into();
            }
        }
        Ok(body)
    }

    /// A pipeline's resources are applied under the field manager that Crossplane derives for this composite, so that
    /// either engine removes the fields that the other has set.
    fn manner(&self) -> Manner {
        if !self.composition.is_pipeline() {
            return Manner { merges: true, ..Manner::default() };
        }
        let composite = self.subject.object;
        let digest = Sha256::digest(format!("{}{}", composite.name(), composite.type_ref().group_kind()));
        let manager = format!("{}{}", keys::COMPOSED_MANAGER, hex::encode(digest));
        Manner { manager: Some(manager), ..Manner::default() }
    }

    fn finish(self, composed: &Composed, mut references: Vec<Value>, unready: &[&Child]) -> Plan {
        if self.composition.is_pipeline() {
            references.sort_by_cached_key(|to| {
                ["apiVersion", "kind", "name"].map(|field| to[field].as_str().unwrap_or_default()).concat()
            });
            references.dedup();
        }
        let mut composite = composed.composite.clone();
        machinery(self.subject.definition.scope, &mut composite)["resourceRefs"] = references.into();

        let results = composed.results.iter().cloned().chain(secret::store_warning(&composite)).collect();
        let is_ready = composed.ready.unwrap_or(unready.is_empty());
        let ready =
            Some(if is_ready { Health::Ready } else { Health::progressing(Reason::Creating, self.describe(unready)) });
        // A pipeline that holds a resource back until a field is there is doing as it was told.
        let is_trouble =
            |health: &Health| !self.composition.is_pipeline() || !matches!(health, Health::Progressing { .. });
        let synced = self.trouble.clone().filter(is_trouble).unwrap_or(Health::Ready);
        let (fields, conditions) = (Some(shared_status(&composite)), composed.conditions.clone());
        Plan {
            patch: own_patch(self.subject, &composite),
            verdict: Some(Verdict { synced, ready, fields, conditions, results }),
            ttl: composed.ttl,
            ..self.plan
        }
    }

    /// Names the unready resources, and the deepest cause that any of them gives.
    fn describe(&self, unready: &[&Child]) -> String {
        if unready.is_empty() {
            return "a function says that it is not ready".to_owned();
        }
        let names: Vec<&str> = unready.iter().take(UNREADY_NAMED).map(|child| child.name.as_str()).collect();
        let mut message = format!("Unready resources: {}", names.join(", "));
        if unready.len() > UNREADY_NAMED {
            message += &format!(", and {} more", unready.len() - UNREADY_NAMED);
        }
        let own_trouble = unready.iter().find_map(|child| {
            let health = readiness(&self.named.get(&child.name)?.object);
            let is_failing = matches!(health, Health::Retrying { .. } | Health::Stalled { .. });
            // A nested composite stays Synced. Its cause is stored only as the last line here appends it.
            let has_cause = self.subject.facts.composes(&child.type_ref) && health.message().ends_with(')');
            (is_failing || has_cause).then(|| format!("{}: {}", child.name, health.message()))
        });
        let cause = own_trouble.or_else(|| Some(self.trouble.as_ref()?.message().to_owned()));
        cause.map_or(message.clone(), |cause| format!("{message} ({cause})"))
    }
}
