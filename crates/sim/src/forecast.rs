//! Plays one claim's passes through in memory, until nothing is left to write.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{
    Cause, ClaimStatus, Health, InventoryEntry, LeftAs, Object, ObjectKey, OnClaimDeletion, Query, Reason, ResourceId,
    ResourceState, RetainedClaim, TypeRef, keys,
    naming::{self, ClaimRef},
};
use corbel_compose::Program;
use corbel_plan::{Address, Aside, CONNECTION_SECRET, Facts, KindFacts, SEED_SECRET, Write, native::Plan};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, ROUND_LIMIT, Setup},
    made_up::{Guess, is_planned, without_unknown},
    outlook::{Fate, Outlook},
    sources::{Error, merged},
    writes::applied,
};

/// One claim, in a cluster whose controllers do at once what they are asked to.
pub struct Forecast<'a> {
    cluster: Cluster<'a>,
    claim: Object,
    installation: String,
    program: Result<&'a Program, &'a Health>,
    guess: Guess,
    /// The ids of the erasures that are approved.
    pub approvals: String,
    /// The children that the API server or their provider would not let be written.
    pub refused: Vec<Address>,
    /// The children that plans have seen.
    seen: BTreeMap<Address, Object>,
}

impl<'a> Forecast<'a> {
    /// Without an `installation`, derived names are made up too.
    pub fn new(
        cluster: Cluster<'a>,
        claim: &Object,
        installation: Option<&str>,
        program: Result<&'a Program, &'a Health>,
        guess: Guess,
    ) -> Self {
        let installation = installation.map_or_else(|| guess.text(), str::to_owned);
        let (approvals, refused, seen) = Default::default();
        Self { cluster, claim: with_uid(claim), installation, program, guess, approvals, refused, seen }
    }

    /// Plays the passes through.
    pub fn play(&mut self) -> Result<Outlook, Error> {
        let mut outlook = Outlook::default();
        for _ in 0..ROUND_LIMIT {
            let plan = self.plan()?;
            let held =
                plan.held_erasures.iter().filter(|it| plan.status.is_some() && !outlook.held_erasures.contains(it));
            if let held @ [_, ..] = &held.cloned().collect::<Vec<_>>()[..] {
                held.iter().for_each(|erasure| self.approvals.extend([",", &erasure.id]));
                outlook.held_erasures.extend_from_slice(held);
                continue;
            }
            let is_busy = self.carry_out(&plan, &mut outlook)? | self.create(&plan, &mut outlook)?;
            if !is_busy && !self.make_up_awaited(&plan) {
                self.conclude(self.without_made_up_failures(plan)?, &mut outlook);
                return Ok(outlook);
            }
        }
        outlook.problems.push("its resources keep changing each other, and never settle".to_owned());
        Ok(outlook)
    }

    /// The claim's next pass.
    pub fn plan(&mut self) -> Result<Plan, Error> {
        let composition = self.claim["status"]["composition"].as_str().unwrap_or_default();
        let setup =
            Setup { installation: &self.installation, composition, approvals: &self.approvals, program: self.program };
        let refused = self.refused.iter().map(|address| (address.clone(), Health::stalled(Reason::Rejected, "")));
        let mut facts = Facts { refused: refused.collect(), ..Facts::default() };
        let plan = self.cluster.plan_claim(&self.claim, setup, &self.guess.text(), &mut facts)?;
        for kind in facts.kinds.into_values() {
            if let KindFacts::Served { children, .. } = kind {
                self.seen.extend(children.into_iter().map(|child| (Address::of(&child), child)));
            }
        }
        Ok(plan)
    }

    /// Plays the passes of `old`, which this claim has asked for its resources.
    fn hand_over(&mut self, old: &Object) -> Result<(), Error> {
        let (own, installation) = (Address::of(&self.claim), Some(self.installation.as_str()));
        let mut other = Forecast::new(self.cluster.clone(), old, installation, Err(&Health::Paused), self.guess);
        other.cluster.written.insert(own.clone(), Some(self.claim.clone()));
        other.play()?;
        self.cluster = other.cluster;
        self.cluster.written.remove(&own);
        let status = json!({"status": {"conditions": [{"type": "Ready", "reason": Reason::Moved.as_str()}]}});
        self.cluster.written.insert(Address::of(old), Some(merged(other.claim.into_value(), &status).into()));
        Ok(())
    }

    /// Does all but the creations, and says whether there was anything to do.
    fn carry_out(&mut self, plan: &Plan, outlook: &mut Outlook) -> Result<bool, Error> {
        let mut is_busy = false;
        // A record is ended only once the status knows the origin.
        let status = json!({"status": {"namedAfter": plan.provenance.named_after}});
        if plan.provenance.named_after.is_some() {
            self.claim = merged(Value::clone(&self.claim), &status).into();
        }
        for action in &plan.actions {
            let (fate, is_gone) = match &action.write {
                Write::Create(_) => continue,
                Write::Update(child, body) => (Some(Fate::Update(child.clone(), body.clone())), false),
                Write::Adopt(child, _) => (self.arrival_of(child), false),
                Write::Release(child, _) if is_letting_go(&self.claim) => (Some(self.parting_of(child)), false),
                Write::Delete(child, _) if self.is_retained(child) => (Some(Fate::Retain), true),
                Write::Delete(child, _) => (Some(Fate::Delete(child.clone())), true),
                // These happen with or without the change, or not to a child.
                Write::Release(..) | Write::Aside(Aside::Delete(_)) => (None, true),
                Write::Repair(..) | Write::Aside(_) => (None, false),
            };
            is_busy = true;
            self.cluster.write(action);
            if is_gone {
                self.seen.remove(&action.address);
                self.cluster.remove(&action.address);
            }
            let asked = self.cluster.get(&action.address).filter(|it| it.annotation(keys::MOVED_TO).is_some());
            if let (Write::Aside(_), Some(old)) = (&action.write, asked.cloned()) {
                self.hand_over(&old)?;
            }
            let earlier = outlook.fates.iter_mut().rfind(|(_, address, _)| *address == action.address);
            match (earlier, fate) {
                (Some((.., Fate::Create(body) | Fate::Update(_, body))), Some(Fate::Update(_, latest))) => {
                    *body = latest
                }
                (Some((.., Fate::Move(_))), Some(Fate::Move(_))) => {}
                (_, fate) => {
                    outlook.fates.extend(fate.map(|fate| (action.resource.clone(), action.address.clone(), fate)))
                }
            }
        }
        Ok(is_busy)
    }

    fn is_guessing(&self) -> bool {
        self.seen.values().any(is_planned) || self.cluster.before.hides_secrets()
    }

    /// Whether the claim's record lists `child` as something that will expire.
    fn is_retained(&self, child: &Object) -> bool {
        let records = self.cluster.records(&ClaimRef::of(&self.claim).to_string());
        let specs = records.iter().filter_map(|record| record.parse::<RetainedClaim>().ok()).map(|it| it.spec);
        specs.filter(|spec| spec.until.is_some()).flat_map(|spec| spec.resources).any(|item| {
            let is_copied = item.state != LeftAs::Snapshot
                || self.cluster.platform.profile(&item.type_ref).kit == Some(OnClaimDeletion::Snapshot);
            item.uid == child.uid() && item.expiry.is_none() && item.state != LeftAs::Nested && is_copied
        })
    }

    fn parting_of(&self, child: &Object) -> Fate {
        if self.is_retained(child) { Fate::Retain } else { Fate::Release }
    }

    fn arrival_of(&self, child: &Object) -> Option<Fate> {
        let earlier = ClaimRef::parse(child.annotation(keys::CLAIM)?).filter(|_| child.is_released())?;
        let is_own = earlier == ClaimRef::of(&self.claim);
        Some(Fate::Move(if is_own {
            "left by an earlier claim of this name".to_owned()
        } else {
            format!("from {}", earlier.key)
        }))
    }

    /// Creates what has rendered, as if what it waits for had turned Ready, and says whether there was any.
    fn create(&mut self, plan: &Plan, outlook: &mut Outlook) -> Result<bool, Error> {
        let is_holding = plan.inventory.iter().any(|entry| entry.state == ResourceState::Held);
        let mut is_busy = false;
        for entry in plan.inventory.iter().filter(|entry| entry.state != ResourceState::Ready) {
            let Some(address) = Address::recorded_in(entry).filter(|address| !self.seen.contains_key(address)) else {
                continue;
            };
            let id = entry.id();
            let Some((_, body)) = plan.desired.iter().find(|(desired, _)| *desired == id) else { continue };
            if is_holding && (entry.stateful || id.name == CONNECTION_SECRET) {
                continue;
            }
            let is_derived = address.key.name == ClaimRef::of(&self.claim).child_name(&self.installation, &id);
            if !is_derived
                && !self.cluster.find(&Query::named(address.type_ref.clone(), address.key.clone()))?.is_empty()
            {
                outlook.problems.push(format!("{id}: {address} exists and does not belong to this claim"));
            }
            let schema = self.cluster.platform.schema(&address.type_ref);
            let mut status = schema.and_then(|schema| self.guess.fill(&schema["properties"]["status"]));
            // A made-up origin would give a nested claim's resources other names.
            if let Some(Value::Object(status)) = &mut status {
                status.remove("namedAfter");
            }
            let uid = format!("{}-{}", self.guess.text(), naming::id(&[&address.to_string()]));
            let stored = merged(body.clone(), &json!({"metadata": {"uid": uid}, "status": status}));
            self.cluster.put(applied(stored, body, keys::FIELD_MANAGER).into());
            // In another namespace, a child counts only if the claim's status lists it.
            if address.key.namespace.as_deref().is_some_and(|namespace| Some(namespace) != self.claim.namespace()) {
                let mut resources = ClaimStatus::of(&self.claim).resources;
                resources.push(entry.clone());
                self.claim = merged(Value::clone(&self.claim), &json!({"status": {"resources": resources}})).into();
            }
            outlook.fates.push((id, address, Fate::Create(body.clone())));
            is_busy = true;
        }
        Ok(is_busy)
    }

    /// Makes up what a resource waits for where no schema has told of it: a connection key, or a field of a free status.
    fn make_up_awaited(&mut self, plan: &Plan) -> bool {
        plan.inventory.iter().filter_map(|entry| self.make_up(plan, entry.cause.as_ref()?)).next().is_some()
    }

    fn make_up(&mut self, plan: &Plan, cause: &Cause) -> Option<()> {
        let (Cause::Field { resource, .. } | Cause::Connection { resource, .. }) = cause else { return None };
        let child =
            self.seen.get(&Address::recorded_in(plan.inventory.iter().find(|entry| entry.id() == *resource)?)?)?;
        let text = self.guess.text();
        let (object, patch) = match cause {
            // Nobody but the composition writes `data`.
            Cause::Field { path, .. } if path.first()? != "data" && is_planned(child) => {
                (child.clone(), path.iter().rev().fold(json!(text), |value, field| json!({field: value})))
            }
            Cause::Connection { key: Some(key), .. } if is_planned(child) || self.cluster.before.hides_secrets() => {
                let reference = &child["spec"]["writeConnectionSecretToRef"];
                let at =
                    ObjectKey::new(child.namespace().or(reference["namespace"].as_str()), reference["name"].as_str()?);
                let metadata = json!({"name": at.name, "namespace": at.namespace, "uid": text});
                let secret = self.cluster.find(&Query::named(TypeRef::secret(), at)).ok()?.pop();
                let secret = secret
                    .unwrap_or_else(|| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}).into());
                (secret, json!({"data": {key: BASE64_STANDARD.encode(&text)}}))
            }
            _ => return None,
        };
        let completed = Object::from(merged(Value::clone(&object), &patch));
        (completed != object).then(|| self.cluster.put(completed))
    }

    /// What fails only while values are made up is left waiting for them.
    fn without_made_up_failures(&self, mut plan: Plan) -> Result<Plan, Error> {
        let is_refused = |plan: &Plan| plan.status.is_none() && *plan.health.reason() == Reason::Refused;
        let has_failed = |entry: &InventoryEntry| entry.state == ResourceState::Failed;
        if !self.is_guessing() || !is_refused(&plan) && !plan.inventory.iter().any(has_failed) {
            return Ok(plan);
        }
        let mut cluster = self.cluster.clone();
        // Of what is no child, only connection Secrets are made up.
        cluster.written.retain(|address, it| self.seen.contains_key(address) || !it.as_ref().is_some_and(is_planned));
        for child in self.seen.values().filter(|child| is_planned(child)) {
            let mut body = merged(without_unknown(child), &json!({"status": null}));
            body["metadata"] = child["metadata"].clone();
            cluster.put(body.into());
        }
        let bare = Forecast::new(cluster, &self.claim, Some(&self.installation), self.program, self.guess);
        let mut bare = Forecast { approvals: self.approvals.clone(), ..bare }.plan()?;
        if is_refused(&plan) {
            let exists =
                |entry: &InventoryEntry| Address::recorded_in(entry).is_some_and(|at| self.seen.contains_key(&at));
            bare.inventory.retain(|entry| entry.state != ResourceState::Waiting || !exists(entry));
            return Ok(bare);
        }
        let waits =
            bare.inventory.iter().filter(|it| matches!(it.cause, Some(Cause::Field { .. } | Cause::Connection { .. })));
        let waits: BTreeMap<ResourceId, &InventoryEntry> = waits.map(|entry| (entry.id(), entry)).collect();
        for entry in plan.inventory.iter_mut().filter(|entry| has_failed(entry)) {
            // The items of a list wait as one.
            if let Some(wait) = waits.get(&entry.id()).or_else(|| waits.get(&ResourceId::single(&entry.resource))) {
                (entry.state, entry.message, entry.cause) = (wait.state, wait.message.clone(), wait.cause.clone());
            }
        }
        Ok(plan)
    }

    fn conclude(&self, plan: Plan, outlook: &mut Outlook) {
        // What waits behind a real failure waits for real.
        let is_stuck = |entry: &InventoryEntry| match &entry.cause {
            Some(Cause::Lookup(_)) => true,
            Some(Cause::Field { path, .. }) => path.iter().rev().skip(1).any(|field| field == "data"),
            _ => entry.state == ResourceState::Failed,
        };
        let is_guessing = self.is_guessing() && !plan.inventory.iter().any(is_stuck);
        for entry in &plan.inventory {
            let (id, address) = (entry.id(), Address::recorded_in(entry));
            let child = address.as_ref().and_then(|address| self.seen.get(address));
            let has_rendered = plan.desired.iter().any(|(desired, _)| *desired == id);
            let fate = match (entry.state, child) {
                _ if has_rendered || plan.status.is_none() => continue,
                (ResourceState::Held, _) => Fate::Held,
                (ResourceState::Waiting, Some(child)) if entry.cause == Some(Cause::OtherWrites) => {
                    Fate::Delete(child.clone())
                }
                (ResourceState::Waiting, _) if is_guessing => Fate::Unknown(entry.message.clone()),
                _ => continue,
            };
            let nowhere = || Address { type_ref: entry.type_ref.clone(), key: ObjectKey::new(None, "") };
            outlook.fates.push((id, address.unwrap_or_else(nowhere), fate));
        }
        let is_told = |problem: &(ResourceId, String)| outlook.fates.iter().any(|(id, ..)| *id == problem.0);
        let problems: Vec<String> =
            problems(&self.claim, &plan).into_iter().filter(|it| !is_told(it)).map(|it| it.1).collect();
        outlook.problems.extend(problems);
        if self.cluster.before.hides_secrets() {
            outlook.fates.retain(|(_, address, _)| address.type_ref != TypeRef::secret());
        }
        outlook.fates.retain(|(id, ..)| id.name != SEED_SECRET);
        outlook.written = self.cluster.written.values().flatten().cloned().collect();
        (outlook.inventory, outlook.accepted_spec) = (plan.inventory, plan.accepted_spec);
    }
}

/// Why a plan's claim, or some of its resources, do not render.
pub fn problems(claim: &Object, plan: &Plan) -> Vec<(ResourceId, String)> {
    if plan.status.is_none() {
        let is_idle = claim.is_paused() || claim.is_deleting() || *plan.health.reason() == Reason::Moved;
        return Vec::from_iter((!is_idle).then(|| (ResourceId::single(""), plan.health.message().to_owned())));
    }
    let is_stuck = |entry: &&InventoryEntry| {
        matches!(entry.state, ResourceState::Failed | ResourceState::Waiting)
            && !plan.desired.iter().any(|(id, _)| *id == entry.id())
    };
    plan.inventory
        .iter()
        .filter(is_stuck)
        .map(|entry| (entry.id(), format!("{}: {}", entry.id(), entry.message)))
        .collect()
}

fn is_letting_go(claim: &Object) -> bool {
    claim.is_deleting() || claim.annotation(keys::MOVED_TO).is_some()
}

/// A record tells claims apart by their UIDs, which those in files lack.
fn with_uid(claim: &Object) -> Object {
    let has_record = is_letting_go(claim) || claim["spec"]["movedFrom"].is_object();
    match claim.uid() {
        "" if has_record => merged(Value::clone(claim), &json!({"metadata": {"uid": ClaimRef::of(claim).id()}})).into(),
        _ => claim.clone(),
    }
}
