//! Plans a claim in a world of files, in which a child exists only if the files say so.

use std::collections::BTreeMap;

use corbel_api::{ClaimStatus, Object, Query, ResourceId, Scope, keys, naming};
use corbel_compose::Program;
use corbel_plan::{Address, CONNECTION_SECRET, Facts, SEED_SECRET, Write, native::Plan};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, ROUND_LIMIT, Setup, selects},
    sources::{Before, Error, Platform, as_stored, merged},
};

/// A function behind gRPC is called in every round.
const STEP_ROUNDS: usize = 32;
/// Generated secrets must be the same on every run. They are not those of any cluster.
const ENTROPY: &str = "offline";

/// What exists, apart from the claim.
#[derive(Clone, Default)]
pub struct World {
    /// What lookups find. Of two objects at one address, the later counts.
    pub objects: Vec<Object>,
    /// Objects that may be the claim's children, as they were seen.
    pub observed: Vec<Object>,
    /// Resources that exist as they render, each with something to merge over it.
    pub patches: BTreeMap<ResourceId, Value>,
    /// The values of children's connection Secrets.
    pub connections: BTreeMap<ResourceId, Value>,
}

impl Before for World {
    fn find(&self, query: &Query) -> Result<Vec<Object>, Error> {
        let of_kind = self.objects.iter().chain(&self.observed).filter(|object| {
            object.kind() == query.type_ref.kind && object.type_ref().group() == query.type_ref.group()
        });
        let by_key: BTreeMap<_, _> = of_kind.map(|object| (object.key(), object)).collect();
        Ok(by_key.into_values().filter(|object| selects(query, object)).cloned().collect())
    }
}

/// Plans until nothing more follows from the world. Children that exist accept what is applied to them at once; no
/// other is created, except for Corbel's own Secrets, which wait on nobody.
pub fn settle(platform: &dyn Platform, world: &World, claim: &Object, setup: Setup<'_>) -> Result<Plan, Error> {
    let (cluster, owner) = (Cluster::new(platform, world), naming::ClaimRef::of(claim));
    let mut simulation = Simulation { cluster, setup, claim: claim.clone(), world, owner, children: BTreeMap::new() };
    for object in &world.observed {
        if let Some(id) = simulation.resource_of(object) {
            simulation.store(id, Value::clone(object));
        }
    }
    simulation.settle()
}

struct Simulation<'a> {
    cluster: Cluster<'a>,
    setup: Setup<'a>,
    claim: Object,
    world: &'a World,
    owner: naming::ClaimRef,
    children: BTreeMap<ResourceId, Address>,
}

impl Simulation<'_> {
    fn settle(mut self) -> Result<Plan, Error> {
        for round in 0..ROUND_LIMIT {
            // No inventory is stored, so this is how the planner learns of children whose kinds it has dropped.
            let live = self.children.values().map(|at| (at.clone(), self.cluster.get(at).cloned())).collect();
            let plan =
                self.cluster.plan_claim(&self.claim, self.setup, ENTROPY, &mut Facts { live, ..Facts::default() })?;
            let before = (self.cluster.written.clone(), self.claim.clone());
            self.carry_out(&plan);
            let is_unchanged = self.cluster.written == before.0 && self.claim == before.1;
            // A step that writes the time or a random value never writes the same twice.
            let is_enough = round >= STEP_ROUNDS && self.setup.program.is_ok_and(|it| !it.spec().pipeline.is_empty());
            if (is_unchanged || is_enough) && !self.add_unrendered() {
                return Ok(plan);
            }
        }
        Err(Error::Restless)
    }

    fn carry_out(&mut self, plan: &Plan) {
        if let Some(own) = plan.status.as_ref().filter(|_| self.setup.program.is_ok_and(Program::reads_status)) {
            let mut claim = Value::clone(&self.claim);
            let mut status = claim["status"].as_object().cloned().unwrap_or_default();
            status.retain(|field, _| ClaimStatus::FIELDS.contains(&field.as_str()));
            status.extend(own.clone());
            claim["status"] = status.into();
            self.claim = claim.into();
        }
        for action in &plan.actions {
            let id = &action.resource;
            match &action.write {
                Write::Create(body) if [SEED_SECRET, CONNECTION_SECRET].contains(&id.name.as_str()) => {
                    self.store(id.clone(), body.clone());
                }
                Write::Update(child, change) | Write::Repair(child, change) | Write::Adopt(child, change) => {
                    self.store(id.clone(), merged(Value::clone(child), change));
                }
                _ => {}
            }
        }
        for (id, body) in &plan.desired {
            let address = Address::of(&body.clone().into());
            let is_here = |object: &&Object| {
                let namespace_fits = object.namespace().is_none_or(|own| address.key.namespace.as_deref() == Some(own));
                object.type_ref() == address.type_ref && object.name() == address.key.name && namespace_fits
            };
            let seen = self.world.observed.iter().find(is_here).map(|object| -> &Value { object });
            if let Some(patch) = self.world.patches.get(id).or(seen).filter(|_| !self.children.contains_key(id)) {
                self.store(id.clone(), merged(body.clone(), patch));
            }
        }
    }

    /// Makes a patched resource that does not render exist all the same, from its patch alone.
    fn add_unrendered(&mut self) -> bool {
        let Some((id, patch)) = self.world.patches.iter().find(|(id, _)| !self.children.contains_key(id)) else {
            return false;
        };
        let resource =
            self.setup.program.iter().flat_map(|it| &it.spec().resources).find(|resource| resource.name == id.name);
        let literal = |field: &str| resource.and_then(|resource| resource.template.get(field));
        let stateful = resource.and_then(|resource| resource.stateful).map(|stateful| stateful.to_string());
        let metadata = json!({"annotations": {keys::STATEFUL: stateful}});
        let head = json!({"apiVersion": literal("apiVersion"), "kind": literal("kind"), "metadata": metadata});
        self.store(id.clone(), merged(head, patch));
        true
    }

    /// Which of this claim's resources an observed object says that it is.
    fn resource_of(&self, object: &Object) -> Option<ResourceId> {
        let is_ours = match object.label(keys::CLAIM_ID) {
            Some(id) => id == self.owner.id(),
            None => {
                [object.namespace(), self.claim.namespace()].contains(&None)
                    || object.namespace() == self.claim.namespace()
            }
        };
        let name = object.annotation(keys::RESOURCE_NAME).filter(|_| is_ours)?.to_owned();
        Some(ResourceId { name, key: object.annotation(keys::RESOURCE_KEY).map(str::to_owned) })
    }

    /// Keeps a child, with whatever the API server, Corbel and its provider would have added.
    fn store(&mut self, id: ResourceId, mut child: Value) {
        let (platform, connection) = (self.cluster.platform, self.world.connections.get(&id));
        // A Secret is its own connection Secret.
        if let Some(values) = connection.filter(|_| child["kind"] == "Secret") {
            child = merged(child, &json!({"stringData": values}));
        }
        if let Some((values, name)) = connection.zip(child["spec"]["writeConnectionSecretToRef"].get("name")) {
            let secret =
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values});
            self.cluster.put(as_stored(platform, secret));
        }
        let is_namespaced = match platform.scope(&Object::from(child.clone()).type_ref()) {
            Some(scope) => scope != Scope::Cluster,
            None => self.setup.program.is_ok_and(|program| !program.spec().cluster_wide_children),
        };
        let defaults = json!({"metadata": {
            "name": self.owner.child_name(self.setup.installation, &id),
            "namespace": self.claim.namespace().filter(|_| is_namespaced),
            "uid": naming::id(&[&self.owner.id(), &id.to_string()]).to_string(),
            "generation": child["status"]["observedGeneration"].as_i64().unwrap_or(1),
        }});
        let marks = json!({"metadata": {
            "labels": {keys::CLAIM_ID: self.owner.id()},
            "annotations": {keys::RESOURCE_NAME: id.name, keys::RESOURCE_KEY: id.key},
            // All of it counts as applied by Corbel, so that the planner sees no drift.
            "managedFields": [{"manager": keys::FIELD_MANAGER, "operation": "Apply", "fieldsV1": {}}],
        }});
        let child = as_stored(platform, merged(merged(defaults, &child), &marks));
        self.children.insert(id, Address::of(&child)).iter().for_each(|earlier| self.cluster.remove(earlier));
        // One that the files show in the middle of its deletion stays so.
        self.cluster.written.insert(Address::of(&child), Some(child));
    }
}
