//! A stand-in for the cluster, which answers the planner from files.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{ClaimStatus, Object, Query, ResourceId, ResourceSpec, Scope, TypeRef, keys, naming};
use corbel_compose::{
    Address, CONNECTION_SECRET, Facts, KindFacts, Need, Outcome, Pass, Plan, Program, SEED_SECRET, Write, plan, schema,
};
use corbel_crossplane::run_pipeline;
use serde_json::{Value, json};

use crate::{Project, render::Compiled};

/// Each round lets one more layer of resources exist, and each answer one more layer of lookups be asked.
const MAX_ROUNDS: usize = 2048;
/// A function behind gRPC is called in every round.
const STEP_ROUNDS: usize = 32;
/// Generated secrets must be the same on every run. They are not those of any cluster.
const ENTROPY: &str = "offline";

/// What exists, apart from the claim.
#[derive(Clone, Default)]
pub(crate) struct World {
    /// What lookups find. Of two objects at one address, the later counts.
    pub objects: Vec<Object>,
    /// Objects that may be the claim's children, as they were seen.
    pub observed: Vec<Object>,
    /// Resources that exist as they render, each with something to merge over it.
    pub patches: BTreeMap<ResourceId, Value>,
    /// The values of children's connection Secrets.
    pub connections: BTreeMap<ResourceId, Value>,
    /// Whether Crossplane's compositions make passes until nothing changes, as Corbel's always do, rather than one.
    pub settles: bool,
    /// Whether Crossplane's nested composites stay unexpanded, as Corbel's nested claims always do.
    pub is_flat: bool,
}

impl World {
    pub(crate) fn all(&self) -> Vec<&Object> {
        self.objects.iter().chain(&self.observed).collect()
    }
}

pub(crate) struct Simulation<'a> {
    project: &'a Project,
    composition: &'a str,
    program: &'a Program,
    installation: &'a str,
    claim: Object,
    world: &'a World,
    owner: naming::ClaimRef,
    children: BTreeMap<ResourceId, Object>,
}

impl<'a> Simulation<'a> {
    pub(crate) fn new(
        project: &'a Project,
        compiled: &'a Compiled<'a>,
        installation: &'a str,
        claim: &'a Object,
        world: &'a World,
    ) -> Self {
        let owner = naming::ClaimRef::of(claim);
        let (composition, program) = (compiled.document.object.name(), &compiled.program);
        Self {
            project,
            composition,
            program,
            installation,
            claim: claim.clone(),
            world,
            owner,
            children: BTreeMap::new(),
        }
    }

    /// Plans until nothing more follows from the world. Children that exist accept what is applied to them at once;
    /// no other is created, except for Corbel's own Secrets, which wait on nobody. The plan comes with the warnings
    /// of the pipeline's steps.
    pub(crate) fn settle(mut self) -> Result<(Plan, Vec<String>), String> {
        for object in &self.world.observed {
            if let Some(id) = self.resource_of(object) {
                self.store(id, Value::clone(object));
            }
        }
        for round in 0..MAX_ROUNDS {
            let (plan, warnings) = self.plan()?;
            let before = (self.children.clone(), self.claim.clone());
            self.carry_out(&plan);
            let is_unchanged = self.children == before.0 && self.claim == before.1;
            // A step that writes the time or a random value never writes the same twice.
            let is_enough = round >= STEP_ROUNDS && !self.program.spec().pipeline.is_empty();
            if (is_unchanged || is_enough) && !self.add_unrendered() {
                return Ok((plan, warnings));
            }
        }
        Err("the resources keep changing each other, and never settle".to_owned())
    }

    fn plan(&self) -> Result<(Plan, Vec<String>), String> {
        let live = self.children.values().map(|child| (Address::of(child), Some(child.clone()))).collect();
        let mut facts = Facts { live, ..Facts::default() };
        for _ in 0..MAX_ROUNDS {
            let pass = Pass {
                installation: self.installation,
                claim: &self.claim,
                definition: self.project.definition(&self.claim.type_ref()),
                composition: self.composition,
                program: Ok(self.program),
                anchor: None,
                entropy: ENTROPY,
                now: Default::default(),
                records: &|_| Vec::new(),
                facts: &facts,
            };
            match plan(&pass) {
                Ok(plan) => {
                    let revised = facts.steps.and_then(|(_, revised)| revised.ok());
                    return Ok((plan, revised.map(|revised| revised.warnings).unwrap_or_default()));
                }
                Err(needs) => needs.into_iter().for_each(|need| self.answer(need, &mut facts)),
            }
        }
        Err("the lookups never end".to_owned())
    }

    fn answer(&self, need: Need, facts: &mut Facts) {
        match need {
            Need::Kind(kind) => {
                let mut added = facts.steps.iter().flat_map(|(_, revised)| revised).flat_map(|it| &it.resources);
                let is_placed_by_step = added.any(|it| {
                    matches!(&it.outcome, Outcome::Rendered(body) if it.type_ref == kind && !body["metadata"]["namespace"].is_null())
                });
                let namespaced =
                    self.is_namespaced(&kind) || is_placed_by_step && self.project.kinds.scope(&kind).is_none();
                let is_claim = self.project.is_claim(&kind);
                facts.profiles.insert(kind.clone(), self.project.profile(&kind));
                // The children are all in `live` already.
                facts.kinds.insert(kind, KindFacts::Served { namespaced, is_claim, children: Vec::new() });
            }
            Need::Objects(query) => {
                let found = self.find(&query);
                facts.answers.insert(query, found);
            }
            Need::Live(address) => {
                facts.live.insert(address, None);
            }
            Need::Steps(draft) => {
                let objects: Vec<&Object> = self.world.all().into_iter().chain(self.children.values()).collect();
                let revised = self
                    .project
                    .run_steps(|query| self.project.required(&objects, query), |replies| run_pipeline(&draft, replies));
                facts.steps = Some((*draft, revised.map_err(|failure| failure.health())));
            }
        }
    }

    fn find(&self, query: &Query) -> Vec<Object> {
        let secrets: Vec<Object> =
            self.world.connections.iter().filter_map(|(id, values)| self.secret_of(id, values)).collect();
        let all = self.world.objects.iter().chain(&self.world.observed).chain(self.children.values()).chain(&secrets);
        let of_kind = all.filter(|object| {
            object.kind() == query.type_ref.kind && object.type_ref().group() == query.type_ref.group()
        });
        let by_key: BTreeMap<_, _> = of_kind.map(|object| (object.key(), object)).collect();
        let mut found: Vec<&Object> = by_key.into_values().filter(|object| query.matches(object)).collect();
        found.sort_by_key(|object| object.name());
        found.into_iter().map(|object| self.project.as_stored(Value::clone(object))).collect()
    }

    fn secret_of(&self, id: &ResourceId, values: &Value) -> Option<Object> {
        let name = self.children.get(id)?["spec"]["writeConnectionSecretToRef"].get("name")?;
        Some(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}).into())
    }

    fn carry_out(&mut self, plan: &Plan) {
        if let Some(own) = plan.status.as_ref().filter(|_| self.program.reads_status()) {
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
        let resource = self.program.spec().resources.iter().find(|resource| resource.name == id.name);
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

    /// Keeps a child, with whatever the API server and Corbel would have added to it.
    fn store(&mut self, id: ResourceId, mut child: Value) {
        // A Secret is its own connection Secret.
        if let Some(values) = self.world.connections.get(&id).filter(|_| child["kind"] == "Secret") {
            child = merged(child, &json!({"stringData": values}));
        }
        let namespace = self.claim.namespace().filter(|_| self.is_namespaced(&Object::from(child.clone()).type_ref()));
        let defaults = json!({"metadata": {
            "name": self.owner.child_name(self.installation, &id),
            "namespace": namespace,
            "uid": naming::id(&[&self.owner.id(), &id.to_string()]).to_string(),
            "generation": child["status"]["observedGeneration"].as_i64().unwrap_or(1),
        }});
        let marks = json!({"metadata": {
            "labels": {keys::CLAIM_ID: self.owner.id()},
            "annotations": {keys::RESOURCE_NAME: id.name, keys::RESOURCE_KEY: id.key},
            // All of it counts as applied by Corbel, so that the planner sees no drift.
            "managedFields": [{"manager": keys::FIELD_MANAGER, "operation": "Apply", "fieldsV1": {}}],
        }});
        self.children.insert(id, self.project.as_stored(merged(merged(defaults, &child), &marks)));
    }

    /// A kind that nothing defines is taken to be namespaced. Where children may be cluster-scoped, it is taken to be
    /// so unless a template gives it a namespace.
    fn is_namespaced(&self, kind: &TypeRef) -> bool {
        let spec = self.program.spec();
        let is_confined = self.claim.namespace().is_some() && !spec.cluster_wide_children;
        let is_placed = |resource: &ResourceSpec| {
            resource.type_ref() == *kind
                && resource.template.get("metadata").is_some_and(|it| !it["namespace"].is_null())
        };
        let guess = || is_confined || spec.resources.iter().any(is_placed);
        self.project.kinds.scope(kind).map_or_else(guess, |scope| scope != Scope::Cluster)
    }
}

impl Project {
    /// An object as the API server would return it.
    pub(crate) fn as_stored(&self, mut object: Value) -> Object {
        let type_ref = Object::from(object.clone()).type_ref();
        if type_ref == TypeRef::secret()
            && let Some(Value::Object(values)) = object.as_object_mut().and_then(|secret| secret.remove("stringData"))
        {
            let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let data: Value =
                values.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(text(value)))).collect();
            object = merged(object, &json!({"data": data}));
        }
        if let Some(schema) = self.kinds.schema(&type_ref) {
            schema::apply_defaults(&schema, &mut object);
        }
        object.into()
    }
}

/// Applies a JSON merge patch.
pub(crate) fn merged(mut target: Value, patch: &Value) -> Value {
    json_patch::merge(&mut target, patch);
    target
}
