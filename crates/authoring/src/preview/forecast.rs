//! Plays one claim's passes through in memory, until nothing is left to write.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{
    Cause, Health, InventoryEntry, LeftAs, Object, ObjectKey, OnClaimDeletion, Query, Reason, ResourceId,
    ResourceState, RetainedClaim, Scope, TypeRef, keys,
    naming::{self, ClaimRef},
};
use corbel_compose::{
    Address, Aside, CONNECTION_SECRET, Facts, KindFacts, Need, Pass, Plan, Program, SEED_SECRET, Write, plan,
};
use corbel_crossplane::run_pipeline;
use serde_json::{Value, json};

use super::{
    Comparison,
    unknown::{Guess, is_planned},
};
use crate::{Project, simulation::merged};

/// Each round handles one layer of resources, or answers one layer of needs.
const ROUND_LIMIT: usize = 512;

/// What would be done to one child.
pub(super) enum Fate {
    Create(Value),
    Update(Object, Value),
    Delete(Object),
    /// It is let go, and its data is deleted when the retention ends.
    Retain,
    Release,
    /// It exists, and the claim gets it in the way that the text says.
    Move(String),
    Held,
    /// It cannot be rendered from made-up values.
    Unknown(String),
}

/// What a claim's passes would do.
#[derive(Default)]
pub(super) struct Outlook {
    pub(super) fates: Vec<(ResourceId, Address, Fate)>,
    pub(super) problems: Vec<String>,
    /// The objects that were made or changed, as they would be stored.
    pub(super) written: Vec<Object>,
    pub(super) inventory: Vec<InventoryEntry>,
}

pub(super) struct Forecast<'a> {
    comparison: &'a Comparison<'a>,
    project: &'a Project,
    is_after: bool,
    claim: Object,
    id: String,
    program: Result<&'a Program, &'a Health>,
    guess: Guess,
    /// What has been written so far; nothing, for what is gone.
    written: BTreeMap<Address, Option<Object>>,
    /// The children that the last plan saw.
    seen: BTreeMap<Address, Object>,
}

impl<'a> Forecast<'a> {
    /// A forecast of the claim once the files are applied.
    pub(super) fn after(
        comparison: &'a Comparison<'a>,
        claim: &Object,
        program: Result<&'a Program, &'a Health>,
        guess: Guess,
    ) -> Self {
        let (id, project) = (ClaimRef::of(claim).id(), &comparison.after);
        let claim = with_uid(claim);
        Self {
            comparison,
            project,
            is_after: true,
            claim,
            id,
            program,
            guess,
            written: BTreeMap::new(),
            seen: BTreeMap::new(),
        }
    }

    /// The claim's next pass as things are.
    pub(super) fn today(
        comparison: &'a Comparison<'a>,
        claim: &'a Object,
        program: Result<&'a Program, &'a Health>,
    ) -> Result<Plan, String> {
        Self { project: &comparison.before, is_after: false, ..Self::after(comparison, claim, program, Guess::First) }
            .plan()
    }

    pub(super) fn run(mut self) -> Result<Outlook, String> {
        self.play()
    }

    fn play(&mut self) -> Result<Outlook, String> {
        let mut outlook = Outlook::default();
        for _ in 0..ROUND_LIMIT {
            let plan = self.plan()?;
            let is_busy = self.carry_out(&plan, &mut outlook)? | self.create(&plan, &mut outlook)?;
            if !is_busy && !self.make_up_awaited(&plan) {
                self.conclude(plan, &mut outlook);
                return Ok(outlook);
            }
        }
        outlook.problems.push("its resources keep changing each other, and never settle".to_owned());
        Ok(outlook)
    }

    fn plan(&mut self) -> Result<Plan, String> {
        let (made_up, mut facts) = (self.guess.text(), Facts::default());
        for _ in 0..ROUND_LIMIT {
            let planned = plan(&Pass {
                installation: self.comparison.setting.installation.unwrap_or(&made_up),
                claim: &self.claim,
                definition: self.project.definition(&self.claim.type_ref()),
                composition: self.claim["status"]["composition"].as_str().unwrap_or_default(),
                program: self.program,
                anchor: None,
                entropy: &made_up,
                now: Default::default(),
                records: &|term| self.records(term),
                facts: &facts,
            });
            match planned {
                Ok(plan) => return Ok(plan),
                Err(needs) => needs.into_iter().try_for_each(|need| self.answer(need, &mut facts))?,
            }
        }
        Err(format!("the lookups of {} never end", self.claim.key()))
    }

    fn answer(&mut self, need: Need, facts: &mut Facts) -> Result<(), String> {
        match need {
            Need::Kind(kind) => {
                let known = self.kind_facts(&kind)?;
                facts.profiles.insert(kind.clone(), self.project.profile(&kind));
                facts.kinds.insert(kind, known);
            }
            Need::Objects(query) => {
                let found = match query.type_ref.kind.as_str() {
                    "PersistentVolume" => self.comparison.snapshot.unless_forbidden(self.find(&query)),
                    _ => self.find(&query)?,
                };
                facts.answers.insert(query, found);
            }
            Need::Live(address) => {
                let found = self.live(&address)?;
                facts.live.insert(address, found);
            }
            Need::Steps(draft) => {
                let revised = self
                    .project
                    .run_steps(|query| self.find(query).unwrap_or_default(), |replies| run_pipeline(&draft, replies));
                facts.steps = Some((*draft, revised.map_err(|failure| failure.health())));
            }
        }
        Ok(())
    }

    /// Most such needs guard against stale caches and races, of which a forecast has none.
    fn live(&self, address: &Address) -> Result<Option<Object>, String> {
        if let Some(written) = self.written.get(address) {
            return Ok(written.clone());
        }
        let taken = self.records(&ClaimRef::of(&self.claim).to_string());
        let mut items = taken.iter().flat_map(|record| record["spec"]["resources"].as_array().into_iter().flatten());
        if !items.any(|item| item["kind"] == address.type_ref.kind && item["name"] == address.key.name) {
            return Ok(None);
        }
        Ok(self.comparison.snapshot.find(&Query::named(address.type_ref.clone(), address.key.clone()))?.pop())
    }

    fn records(&self, term: &str) -> Vec<Object> {
        let mut found = self.comparison.snapshot.records(term);
        found.retain(|record| !self.written.contains_key(&Address::of(record)));
        let has_term = |it: &&Object| it.parse::<RetainedClaim>().is_ok_and(|it| it.spec.terms().contains(term));
        let written = self.written.values().flatten().filter(|it| it.kind() == "RetainedClaim");
        found.into_iter().chain(written.filter(has_term).cloned()).collect()
    }

    /// Plays the passes of `old`, which this claim has asked for its resources.
    fn hand_over(&mut self, old: &Object) -> Result<(), String> {
        let unneeded = Health::Paused;
        let mut other = Forecast::after(self.comparison, old, Err(&unneeded), self.guess);
        other.written = std::mem::take(&mut self.written);
        other.written.insert(Address::of(&self.claim), Some(self.claim.clone()));
        other.play()?;
        self.written = other.written;
        self.written.remove(&Address::of(&self.claim));
        let status = json!({"status": {"conditions": [{"type": "Ready", "reason": "Moved"}]}});
        self.written.insert(Address::of(old), Some(merged(Value::clone(&other.claim), &status).into()));
        Ok(())
    }

    fn kind_facts(&mut self, kind: &TypeRef) -> Result<KindFacts, String> {
        let snapshot = &self.comparison.snapshot;
        let Some(scope) = self.project.kinds.scope(kind).or(snapshot.scope(kind)?) else {
            return Ok(KindFacts::NotServed);
        };
        let mut children = snapshot.children(kind, &self.id)?.unwrap_or_default();
        children.retain(|child| !self.written.contains_key(&Address::of(child)));
        let is_child = |object: &&Object| object.type_ref() == *kind && object.label(keys::CLAIM_ID) == Some(&self.id);
        children.extend(self.written.values().flatten().filter(is_child).cloned());
        self.seen.extend(children.iter().map(|child| (Address::of(child), child.clone())));
        Ok(KindFacts::Served {
            namespaced: scope == Scope::Namespaced,
            is_claim: self.project.is_claim(kind),
            children,
        })
    }

    fn find(&self, query: &Query) -> Result<Vec<Object>, String> {
        let is_wanted = |object: &&Object| object.type_ref() == query.type_ref && query.matches(object);
        let own: Vec<Object> = self.written.values().flatten().filter(is_wanted).cloned().collect();
        match &self.comparison.snapshot {
            _ if !own.is_empty() && matches!(query.selection, corbel_api::Selection::Name(_)) => Ok(own),
            // The claim to be moved from is wanted as it is stored, whatever the files say of it.
            snapshot
                if self.is_after
                    && query.type_ref == self.claim.type_ref()
                    && self.claim["spec"]["movedFrom"].is_object() =>
            {
                snapshot.find(query)
            }
            snapshot if self.is_after => snapshot.find_after(query),
            snapshot => snapshot.find(query),
        }
    }

    /// Does all but the creations, and says whether there was anything to do.
    fn carry_out(&mut self, plan: &Plan, outlook: &mut Outlook) -> Result<bool, String> {
        let mut is_busy = false;
        // A record is ended only once the status knows the origin.
        let status = json!({"status": {"namedAfter": plan.provenance.named_after}});
        if plan.provenance.named_after.is_some() {
            self.claim = merged(Value::clone(&self.claim), &status).into();
        }
        for action in &plan.actions {
            let patched = |object: &Object, patch: &Value| Some(merged(Value::clone(object), patch).into());
            let (fate, stored) = match &action.write {
                Write::Create(_) => continue,
                Write::Update(child, body) => {
                    (Some(Fate::Update(child.clone(), body.clone())), Some(applied(child, body)))
                }
                // These happen with or without the change.
                Write::Repair(child, body) => (None, Some(applied(child, body))),
                Write::Adopt(child, patch) => (self.arrival_of(child), patched(child, patch)),
                Write::Release(child, patch) if self.is_letting_go() => {
                    (Some(self.parting_of(child)), patched(child, patch))
                }
                Write::Release(..) => (None, None),
                Write::Delete(child, _) if self.is_retained(child) => (Some(Fate::Retain), None),
                Write::Delete(child, _) => (Some(Fate::Delete(child.clone())), None),
                Write::Aside(Aside::Create(body)) => (None, Some(body.clone().into())),
                Write::Aside(Aside::Patch(object, patch)) => (None, patched(object, patch)),
                Write::Aside(Aside::Delete(_)) => (None, None),
            };
            is_busy = true;
            if stored.is_none() {
                self.seen.remove(&action.address);
            }
            self.written.insert(action.address.clone(), stored.clone());
            if let (Write::Aside(_), Some(old)) =
                (&action.write, stored.filter(|it| it.annotation(keys::MOVED_TO).is_some()))
            {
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

    fn is_letting_go(&self) -> bool {
        self.claim.is_deleting() || self.claim.annotation(keys::MOVED_TO).is_some()
    }

    /// Whether the claim's record lists `child` as something that will expire.
    fn is_retained(&self, child: &Object) -> bool {
        let records = self.records(&ClaimRef::of(&self.claim).to_string());
        let specs = records.iter().filter_map(|record| record.parse::<RetainedClaim>().ok()).map(|it| it.spec);
        specs.filter(|spec| spec.until.is_some()).flat_map(|spec| spec.resources).any(|item| {
            let is_copied = item.state != LeftAs::Snapshot
                || self.project.profile(&item.type_ref).kit == Some(OnClaimDeletion::Snapshot);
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
    fn create(&mut self, plan: &Plan, outlook: &mut Outlook) -> Result<bool, String> {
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
            let is_derived = address.key.name
                == ClaimRef::of(&self.claim)
                    .child_name(self.comparison.setting.installation.unwrap_or(&self.guess.text()), &id);
            if !is_derived && !self.find(&Query::named(address.type_ref.clone(), address.key.clone()))?.is_empty() {
                outlook.problems.push(format!("{id}: {address} exists and does not belong to this claim"));
            }
            let mut status = self
                .project
                .kinds
                .schema(&address.type_ref)
                .and_then(|schema| self.guess.fill(&schema["properties"]["status"]));
            // A made-up origin would give a nested claim's resources other names.
            if let Some(Value::Object(status)) = &mut status {
                status.remove("namedAfter");
            }
            let uid = format!("{}-{}", self.guess.text(), naming::id(&[&address.to_string()]));
            let stored = merged(body.clone(), &json!({"metadata": {"uid": uid}, "status": status}));
            self.written.insert(address.clone(), Some(applied(&stored.into(), body)));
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
            Cause::Connection { key: Some(key), .. }
                if is_planned(child) || self.comparison.snapshot.hides_secrets() =>
            {
                let reference = &child["spec"]["writeConnectionSecretToRef"];
                let at =
                    ObjectKey::new(child.namespace().or(reference["namespace"].as_str()), reference["name"].as_str()?);
                let metadata = json!({"name": at.name, "namespace": at.namespace, "uid": text});
                let secret = self.find(&Query::named(TypeRef::secret(), at)).ok()?.pop();
                let secret = secret
                    .unwrap_or_else(|| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}).into());
                (secret, json!({"data": {key: BASE64_STANDARD.encode(&text)}}))
            }
            _ => return None,
        };
        let completed = Object::from(merged(Value::clone(&object), &patch));
        (completed != object).then(|| drop(self.written.insert(Address::of(&object), Some(completed))))
    }

    fn conclude(&self, plan: Plan, outlook: &mut Outlook) {
        // What waits behind a real failure waits for real.
        let is_stuck = |entry: &InventoryEntry| match &entry.cause {
            Some(Cause::Lookup(_)) => true,
            Some(Cause::Field { path, .. }) => path.iter().rev().skip(1).any(|field| field == "data"),
            _ => entry.state == ResourceState::Failed,
        };
        let is_guessing = (self.seen.values().any(is_planned) || self.comparison.snapshot.hides_secrets())
            && !plan.inventory.iter().any(is_stuck);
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
        if self.comparison.snapshot.hides_secrets() {
            outlook.fates.retain(|(_, address, _)| address.type_ref != TypeRef::secret());
        }
        outlook.fates.retain(|(id, ..)| id.name != SEED_SECRET);
        outlook.written = self.written.values().flatten().cloned().collect();
        outlook.inventory = plan.inventory;
    }
}

/// Why a plan's claim, or some of its resources, do not render.
pub(super) fn problems(claim: &Object, plan: &Plan) -> Vec<(ResourceId, String)> {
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

/// A child that has accepted `body`, all of which counts as Corbel's.
fn applied(child: &Object, body: &Value) -> Object {
    let managers = json!([{"manager": keys::FIELD_MANAGER, "operation": "Apply", "fieldsV1": {}}]);
    merged(merged(Value::clone(child), body), &json!({"metadata": {"managedFields": managers}})).into()
}

/// A record tells claims apart by their UIDs, which those in files lack.
fn with_uid(claim: &Object) -> Object {
    let has_record =
        claim.is_deleting() || claim.annotation(keys::MOVED_TO).is_some() || claim["spec"]["movedFrom"].is_object();
    match claim.uid() {
        "" if has_record => merged(Value::clone(claim), &json!({"metadata": {"uid": ClaimRef::of(claim).id()}})).into(),
        _ => claim.clone(),
    }
}
