//! Runs the composition, adds Corbel's own Secrets, and finds each resource's place and child.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use corbel_api::{Field, Health, Object, ObjectKey, Query, Reason, ResourceId, ResourceSpec, TypeRef};
use corbel_compose::{Inputs, Outcome, Program, Rendering, Resource};
use corbel_crossplane::{Draft, run_pipeline};
use serde_json::{Map, Value, json};

use super::{
    children::{Child, Children, present_name},
    claim::Claim,
    connection::secret_of,
    retention::seed,
    view::View,
};
use crate::{
    address::{Address, is_same_kind},
    facts::{Halt, KindFacts, Need, not_served},
    secrets::{CONNECTION_SECRET, SEED_SECRET},
};

/// One resource that the claim should have.
pub(super) struct Desired<'a> {
    pub(super) resource: Resource,
    /// Where its child is or will be, as far as that is known.
    pub(super) address: Option<Address>,
    pub(super) child: Option<&'a Child>,
    /// Why a resource that rendered may not be written.
    pub(super) objection: Option<Health>,
    /// How many of the claim's resources have children of their own.
    pub(super) nested: usize,
    pub(super) stateful: bool,
    /// Whether a stateful resource depends on it.
    pub(super) protected: bool,
    /// An earlier claim's store that has the address, and that this claim does not want.
    pub(super) obstacle: Option<&'a Child>,
}

impl Desired<'_> {
    pub(super) fn rendered(&self) -> Option<&Value> {
        if let Outcome::Rendered(body) = &self.resource.outcome { Some(body) } else { None }
    }

    /// The field, and its value, by which the template names data to start with.
    pub(super) fn filling<'c>(&self, claim: &Claim<'c>) -> Option<(&'c Field, &Value)> {
        let field = claim.pass.facts.profile(&self.resource.type_ref).traits.filled_by.as_ref()?;
        Some((field, field.of(self.rendered()?))).filter(|(_, value)| !value.is_null())
    }
}

pub(super) struct DesiredState<'a> {
    pub(super) resources: Vec<Desired<'a>>,
    pub(super) status: Map<String, Value>,
    /// Whether a step says that the claim is not ready.
    pub(super) is_unready: bool,
}

pub(super) fn desired_state<'a>(
    claim: &Claim<'_>,
    program: &Program,
    children: &'a Children,
) -> Result<DesiredState<'a>, Halt> {
    let placer = Placer::new(claim, program, children);
    let observed = placer.observed();
    let stored_seed = children.of_resource(&ResourceId::single(SEED_SECRET), &TypeRef::secret());
    let seed = stored_seed.and_then(|child| child.object.secret_data().remove("seed"));
    let view = View::of(claim, program)?;
    let inputs = Inputs {
        claim: &view.claim,
        observed: &observed,
        connections: &connections(claim, program, &observed)?,
        seed: seed.as_deref(),
        answers: &claim.pass.facts.answers,
        child_name: &|id| placer.name_of(id),
    };
    let mut rendering =
        program.render(&inputs).map_err(|queries| Halt::Needs(queries.into_iter().map(Need::Objects).collect()))?;
    if let Some(refusal) = rendering.refusal {
        return Err(Halt::stalled(Reason::Refused, refusal));
    }
    let mut is_unready = false;
    if !program.spec().pipeline.is_empty() {
        let observed = placer.observed_by_steps();
        let draft = Draft {
            steps: program.spec().pipeline.clone(),
            claim: view.claim.clone(),
            resources: take(&mut rendering.resources),
            status: take(&mut rendering.status),
            connections: connections(claim, program, &observed)?,
            observed,
        };
        is_unready = revise(claim, &draft, &mut rendering)?;
    }

    // A stored seed is kept for the claim's life, so that going back to a revision gives the same secrets.
    let seed = match seed {
        None if program.uses_seed() => seed::inherited(claim)?.or_else(|| Some(claim.pass.entropy.to_owned())),
        stored => stored,
    };
    let seed_body = seed.map(|seed| json!({"immutable": true, "stringData": {"seed": seed}}));
    let seed = seed_body.map(|body| own_secret(SEED_SECRET, Outcome::Rendered(body)));
    let connection = connection_secret(claim, rendering.connection_details);
    let resources = seed.into_iter().chain(rendering.resources).chain(connection);
    let resources: Vec<Resource> = resources.filter(|resource| resource.outcome != Outcome::LeftOut).collect();
    let nested = resources.iter().filter(|resource| claim.pass.facts.composes(&resource.type_ref)).count();
    let mut resources: Vec<Desired<'a>> =
        resources.into_iter().map(|resource| placer.place(resource, nested)).collect();
    object_to_duplicates(&mut resources);
    protect_what_data_needs(&mut resources);
    Ok(DesiredState { resources, status: view.status(rendering.status), is_unready })
}

/// Replaces `rendering` by what the steps make of `draft`, and says whether they call the claim unready.
fn revise(claim: &Claim<'_>, draft: &Draft, rendering: &mut Rendering) -> Result<bool, Halt> {
    let facts = claim.pass.facts;
    if let Some(health) = &facts.unreadable_for_steps {
        return Err(Halt::Retry(health.clone()));
    }
    let result = facts.run(true, |replies| run_pipeline(draft, replies)).map_err(Halt::Needs)?;
    // A function may fail for a cause that no watch shows, so it is always tried again.
    let revised = result.map_err(|it| Halt::Retry(it.health()))?;
    facts.require_kinds(revised.resources.iter().map(|resource| &resource.type_ref))?;
    (rendering.resources, rendering.status) = (revised.resources, revised.status);
    claim.step_notes.set((revised.warnings, revised.ttl));
    let added = revised.connection_details;
    match &mut rendering.connection_details {
        Outcome::Rendered(details) => details.extend(added),
        none @ Outcome::LeftOut if !added.is_empty() => *none = Outcome::Rendered(added),
        _ => {}
    }
    Ok(revised.is_unready)
}

fn connections(
    claim: &Claim<'_>,
    program: &Program,
    observed: &BTreeMap<ResourceId, Object>,
) -> Result<BTreeMap<ResourceId, BTreeMap<String, String>>, Halt> {
    let (mut found, mut needs) = (BTreeMap::new(), Vec::new());
    for (id, child) in observed.iter().filter(|(id, _)| program.reads_connection(&id.name)) {
        if child.type_ref() == TypeRef::secret() {
            found.insert(id.clone(), child.secret_data());
            continue;
        }
        let Some(key) = secret_of(child) else { continue };
        let query = Query::named(TypeRef::secret(), key);
        match claim.pass.facts.answers.get(&query) {
            Some(secrets) => found.extend(secrets.first().map(|secret| (id.clone(), secret.secret_data()))),
            None => needs.push(Need::Objects(query)),
        }
    }
    Halt::if_any(needs)?;
    Ok(found)
}

fn connection_secret(claim: &Claim<'_>, details: Outcome<BTreeMap<String, String>>) -> Option<Resource> {
    let name = &claim.spec.write_connection_secret_to_ref.as_ref()?.name;
    let promised = claim.pass.definition.map_or(&[][..], |definition| &definition.connection_secret_keys);
    let mut details = match details {
        Outcome::Rendered(details) => details,
        Outcome::LeftOut if promised.is_empty() => return None,
        Outcome::LeftOut => BTreeMap::new(),
        Outcome::Waiting(cause) => return Some(own_secret(CONNECTION_SECRET, Outcome::Waiting(cause))),
        Outcome::Failed(cause) => return Some(own_secret(CONNECTION_SECRET, Outcome::Failed(cause))),
    };
    let is_optional =
        |key: &String| claim.pass.definition.is_some_and(|it| it.optional_connection_secret_keys.contains(key));
    details.retain(|key, _| promised.is_empty() || promised.contains(key) || is_optional(key));
    let outcome = match promised.iter().find(|key| !details.contains_key(*key)) {
        Some(key) => Outcome::Failed(format!("the composition does not write the promised key {key:?}")),
        None => Outcome::Rendered(json!({"metadata": {"name": name}, "stringData": details})),
    };
    Some(own_secret(CONNECTION_SECRET, outcome))
}

fn own_secret(name: &str, outcome: Outcome<Value>) -> Resource {
    Resource {
        id: ResourceId::single(name),
        type_ref: TypeRef::secret(),
        outcome,
        depends_on: BTreeSet::new(),
        stateful: None,
        ready_when: None,
        literal_namespace: false,
        uses_seed: false,
    }
}

/// Each resource comes after those that it depends on.
fn protect_what_data_needs(resources: &mut [Desired<'_>]) {
    let mut needed: BTreeSet<String> = BTreeSet::new();
    for desired in resources.iter_mut().rev() {
        desired.protected = !desired.stateful && needed.contains(&desired.resource.id.name);
        if desired.stateful || desired.protected {
            needed.extend(desired.resource.depends_on.iter().cloned());
            needed.extend(desired.resource.uses_seed.then(|| SEED_SECRET.to_owned()));
        }
    }
}

fn object_to_duplicates(resources: &mut [Desired<'_>]) {
    let mut owners: BTreeMap<Address, ResourceId> = BTreeMap::new();
    // A resource that has the child already keeps it.
    let mut order: Vec<&mut Desired<'_>> = resources.iter_mut().collect();
    order.sort_by_key(|desired| desired.child.is_none_or(|child| child.id != desired.resource.id));
    for desired in order {
        let Some(address) = desired.address.take() else { continue };
        if let Some(first) = owners.get(&address) {
            desired.objection =
                Some(Health::stalled(Reason::DuplicateChild, format!("{address} is also resource {first}")));
            desired.child = None;
        } else {
            owners.insert(address.clone(), desired.resource.id.clone());
            desired.address = Some(address);
        }
    }
}

/// Decides where each resource's child is: by its template, else as recorded, else by derivation.
struct Placer<'a, 'c> {
    claim: &'a Claim<'a>,
    program: &'a Program,
    children: &'c Children,
    templates: BTreeMap<&'a str, &'a ResourceSpec>,
    /// Where children have existed, of this claim or of the one whose record it has taken, by their present ids.
    recorded: BTreeMap<ResourceId, Address>,
}

impl<'a, 'c> Placer<'a, 'c> {
    fn new(claim: &'a Claim<'a>, program: &'a Program, children: &'c Children) -> Self {
        let templates = program.spec().resources.iter().map(|resource| (resource.name.as_str(), resource)).collect();
        let existed = claim.stored.resources.iter().rev().filter(|entry| entry.uid.is_some());
        let existed = existed.filter_map(|entry| Some((entry.id(), Address::recorded_in(entry)?)));
        let offered = claim.records.taken.iter().flat_map(|record| record.offered().map(move |item| (record, item)));
        let taken = offered.map(|(record, item)| (item.id(), record.address_for(item, &claim.owner)));
        let present =
            |(id, address): (ResourceId, Address)| (ResourceId { name: present_name(claim, &id.name), ..id }, address);
        let recorded =
            taken.chain(existed).map(present).filter(|(id, address)| !claim.supersedes(id, address)).collect();
        Self { claim, program, children, templates, recorded }
    }

    /// A child that is being deleted is unknown to templates, except to those of a claim that is deleted too.
    fn observed(&self) -> BTreeMap<ResourceId, Object> {
        self.observed_where(|child| {
            let template = self.templates.get(child.id.name.as_str());
            template.is_some_and(|template| is_same_kind(&template.type_ref(), &child.address.type_ref))
                && (!child.object.is_deleting() || self.claim.pass.claim.is_deleting())
        })
    }

    /// Steps also see the children that they made themselves, and those that are being deleted.
    fn observed_by_steps(&self) -> BTreeMap<ResourceId, Object> {
        self.observed_where(|child| ![SEED_SECRET, CONNECTION_SECRET].contains(&child.id.name.as_str()))
    }

    fn observed_where(&self, is_seen: impl Fn(&Child) -> bool) -> BTreeMap<ResourceId, Object> {
        let current = self.children.all.iter().rev().filter(|child| !child.is_superseded && !self.is_obstacle(child));
        current.filter(|child| is_seen(child)).map(|child| (child.id.clone(), child.object.clone())).collect()
    }

    fn is_obstacle(&self, child: &Child) -> bool {
        let claim = self.claim;
        claim.starts_empty()
            && child.stateful
            && child.object.is_released()
            && claim.own_record().is_none()
            && claim.recorded(&child.address).is_none_or(|entry| entry.uid.as_deref() != Some(child.object.uid()))
    }

    fn name_of(&self, id: &ResourceId) -> String {
        let template = self.templates.get(id.name.as_str());
        self.name_as(id, &template.map_or_else(TypeRef::secret, |template| template.type_ref()))
    }

    fn name_as(&self, id: &ResourceId, kind: &TypeRef) -> String {
        let known = self.known_address(id, kind).map(|address| address.key.name.clone());
        known.unwrap_or_else(|| self.claim.derived_name(&self.claim.origin, id, ""))
    }

    /// Where a resource's child is, or has been.
    fn known_address(&self, id: &ResourceId, kind: &TypeRef) -> Option<&Address> {
        let existing = self.children.of_resource(id, kind).map(|child| &child.address);
        existing.or_else(|| self.recorded.get(id).filter(|at| is_same_kind(&at.type_ref, kind)))
    }

    fn place(&self, mut resource: Resource, nested: usize) -> Desired<'c> {
        let placed = match &resource.outcome {
            Outcome::Rendered(body) => self.address_of(&resource, &body["metadata"]).map(Some),
            _ => Ok(self.expected_address(&resource)),
        };
        let (address, objection) = match placed {
            Ok(address) => (address, None),
            Err(objection) => (self.expected_address(&resource), Some(objection)),
        };
        let found = address.as_ref().and_then(|address| self.children.at(address));
        let obstacle = found.filter(|child| self.is_obstacle(child));
        let child = found.filter(|_| obstacle.is_none());
        if let Some(address) = &address {
            self.name_connection_secret(&mut resource, address, child);
        }
        let stateful = resource.stateful.unwrap_or_else(|| self.holds_data(&resource, child));
        Desired { resource, address, child, objection, nested, stateful, protected: false, obstacle }
    }

    fn holds_data(&self, resource: &Resource, child: Option<&Child>) -> bool {
        let facts = self.claim.pass.facts;
        if facts.is_claim(&resource.type_ref) {
            return child.is_none_or(|child| child.stateful);
        }
        let profile = facts.profile(&resource.type_ref);
        match (&resource.outcome, child, self.templates.get(resource.id.name.as_str())) {
            (Outcome::Rendered(body), ..) => profile.holds_data(body),
            (_, Some(child), _) => child.stateful,
            (_, None, template) => profile.holds_data(&json!(template.map(|template| &template.template))),
        }
    }

    /// The child of a resource that did not render. One that has none yet is named ahead where its template cannot
    /// say otherwise, so that a single write of the inventory covers every layer of dependencies.
    fn expected_address(&self, resource: &Resource) -> Option<Address> {
        if let Some(address) = self.known_address(&resource.id, &resource.type_ref) {
            return Some(address.clone());
        }
        let metadata = match self.templates.get(resource.id.name.as_str()) {
            Some(template) if template.for_each.is_some() && resource.id.key.is_none() => return None,
            Some(template) => template.template.get("metadata").cloned().unwrap_or_else(|| json!({})),
            None if resource.id.name != CONNECTION_SECRET => return None,
            None => json!({"name": self.claim.spec.write_connection_secret_to_ref.as_ref()?.name}),
        };
        let names_itself = metadata.as_object()?.keys().any(|key| !matches!(key.as_str(), "labels" | "annotations"));
        if names_itself && resource.id.name != CONNECTION_SECRET {
            return None;
        }
        self.address_of(resource, &metadata).ok()
    }

    fn address_of(&self, resource: &Resource, metadata: &Value) -> Result<Address, Health> {
        let text = |field: &str| match &metadata[field] {
            Value::Null => Ok(None),
            Value::String(text) if !text.is_empty() => Ok(Some(text.as_str())),
            _ => Err(Health::stalled(
                Reason::RenderFailed,
                format!("metadata.{field} must be a string that is not empty"),
            )),
        };
        let name = text("name")?.map_or_else(|| self.name_as(&resource.id, &resource.type_ref), str::to_owned);
        let namespace = self.namespace_of(resource, text("namespace")?)?;
        Ok(Address { type_ref: resource.type_ref.clone(), key: ObjectKey::new(namespace, &name) })
    }

    fn namespace_of<'n>(&'n self, resource: &Resource, asked: Option<&'n str>) -> Result<Option<&'n str>, Health> {
        let kind = &resource.type_ref;
        let namespaced = match self.claim.pass.facts.kinds.get(kind) {
            Some(KindFacts::Served { namespaced, .. }) => *namespaced,
            Some(KindFacts::Unreadable(health)) => return Err(health.clone()),
            _ => return Err(not_served(kind)),
        };
        let home = self.claim.namespace();
        let unconfined = home.is_none() || self.program.spec().cluster_wide_children;
        let namespaced = namespaced.unwrap_or(!unconfined || asked.is_some());
        let outside = |place: String| {
            let message = format!("{place}, which needs clusterWideChildren in the composition");
            Err(Health::stalled(Reason::OutsideNamespace, message))
        };
        match asked.or(home) {
            _ if !namespaced && unconfined => Ok(None),
            _ if !namespaced => outside(format!("{} is cluster-scoped", kind.kind)),
            Some(namespace) if Some(namespace) == home || resource.literal_namespace || unconfined => {
                Ok(Some(namespace))
            }
            Some(namespace) => outside(format!("an expression names the namespace {namespace:?}")),
            // A cluster-scoped claim has no namespace of its own for Corbel's Secrets.
            None if resource.id.name == SEED_SECRET => Ok(Some("kube-system")),
            None => {
                Err(Health::stalled(Reason::RenderFailed, "a cluster-scoped claim's child needs metadata.namespace"))
            }
        }
    }

    fn name_connection_secret(&self, resource: &mut Resource, address: &Address, child: Option<&Child>) {
        if !self.program.reads_connection(&resource.id.name) || resource.type_ref == TypeRef::secret() {
            return;
        }
        let Outcome::Rendered(Value::Object(body)) = &mut resource.outcome else { return };
        let Value::Object(spec) = body.entry("spec").or_insert_with(|| json!({})) else { return };
        spec.entry("writeConnectionSecretToRef").or_insert_with(|| {
            let recorded = child.and_then(|child| child.object["spec"]["writeConnectionSecretToRef"]["name"].as_str());
            let derived = || self.claim.derived_name(&self.claim.origin, &resource.id, "/connection");
            let name = recorded.map_or_else(derived, str::to_owned);
            match (&address.key.namespace, self.claim.namespace()) {
                (None, Some(namespace)) => json!({"name": name, "namespace": namespace}),
                _ => json!({"name": name}),
            }
        });
    }
}
