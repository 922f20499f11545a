//! What a claim becomes, worked out by the controller's planner from files.

use std::collections::BTreeMap;

use corbel_api::{
    ClaimStatus, CommonStatus, Health, InventoryEntry, Object, Reason, ResourceId, ResourceState, Scope, TypeRef, keys,
    naming,
};
use corbel_compose::{
    CONNECTION_SECRET, Candidate, Diagnostic, FieldPath, Plan, Program, SEED_SECRET, did_you_mean, schema, select,
};
use serde_json::{Map, Value, json};

use crate::{
    Document, Project, Report,
    crossplane::Subject,
    project::Role,
    simulation::{Simulation, World, merged},
};

/// The installation id in derived names, unless one is given.
pub const OFFLINE_INSTALLATION: &str = "offline";

/// One claim and its resources.
pub struct Rendered {
    /// The claim, with its defaults and its status.
    pub claim: Object,
    /// The resources that rendered, in dependency order, as they would be sent.
    pub resources: Vec<(ResourceId, Value)>,
    /// The resources that wait, are held or would be deleted.
    pub unsettled: Vec<InventoryEntry>,
    /// Why the claim or one of its resources would be refused.
    pub errors: Vec<Report>,
    /// What may not be as its author meant.
    pub warnings: Vec<Report>,
    /// What the steps of a pipeline had to say.
    pub notes: Vec<String>,
    /// The composite of one of Crossplane's claims.
    pub composite: Option<Object>,
    /// The connection details of one of Crossplane's composites, whose Secret is not among its resources.
    pub connection_details: BTreeMap<String, String>,
    /// The context that Crossplane's pipeline left.
    pub context: Map<String, Value>,
    /// Whether the Secrets among the resources may hold values that were generated, or read from other Secrets.
    pub holds_secrets: bool,
}

impl Rendered {
    /// A claim of which nothing has rendered.
    pub(crate) fn of(claim: &Object) -> Self {
        Self {
            claim: claim.clone(),
            resources: Vec::new(),
            unsettled: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            composite: None,
            connection_details: BTreeMap::new(),
            context: Map::new(),
            holds_secrets: true,
        }
    }
}

/// A composition that has passed its check.
pub(crate) struct Compiled<'a> {
    pub document: &'a Document,
    pub program: Program,
}

impl Project {
    /// Renders every claim among the files. The reports are about what kept a claim from being rendered at all.
    ///
    /// Crossplane's compositions make one pass, unless `settles` asks for as many as it takes for nothing to change.
    pub fn render(&self, installation: &str, observed: Vec<Object>, settles: bool) -> (Vec<Rendered>, Vec<Report>) {
        let world = World { observed, settles, ..self.world() };
        let (mut rendered, mut reports) = (Vec::new(), self.conflicts(Role::Composition));
        reports.extend(self.conflicts(Role::CrossplaneComposition));
        reports.extend(self.crds().1.into_iter().filter(Report::is_error));
        if !reports.is_empty() {
            return (rendered, reports);
        }
        let mut compiled = std::collections::HashMap::new();
        for claim in self.all(Role::Other) {
            reports.extend(self.unsupported(&claim.object).map(|warning| claim.report(&warning)));
            if let Some(xrd) = self.xrd_of(&claim.object) {
                rendered
                    .push(self.render_crossplane(Subject { document: claim, xrd: &xrd, composition: None }, &world));
            }
            if !self.is_claim(&claim.object.type_ref()) {
                continue;
            }
            let Some(chosen) = self.choose(claim, &mut reports) else { continue };
            let composition = compiled
                .entry(chosen.object.name())
                .or_insert_with(|| self.compile(chosen).map_err(|errors| reports.extend(errors)));
            if let Ok(composition) = composition {
                rendered.push(self.render_claim(claim, composition, installation, &world));
            }
        }
        // One of these may be the claim, misspelt.
        if rendered.is_empty() && !reports.iter().any(Report::is_error) {
            let is_unknown = |document: &&Document| self.kinds.schema(&document.object.type_ref()).is_none();
            reports.extend(self.all(Role::Other).filter(is_unknown).flat_map(|document| self.check_document(document)));
        }
        (rendered, reports)
    }

    pub(crate) fn world(&self) -> World {
        World { objects: self.documents.iter().map(|document| document.object.clone()).collect(), ..World::default() }
    }

    pub(crate) fn is_claim(&self, kind: &TypeRef) -> bool {
        self.definition(kind).is_some() || !self.compositions_for(&kind.group_kind()).is_empty()
    }

    /// Selects as the controller does, except that the only composition there is will always do.
    pub(crate) fn choose(&self, claim: &Document, reports: &mut Vec<Report>) -> Option<&Document> {
        let (object, kind) = (self.with_identity(Value::clone(&claim.object)), claim.object.type_ref());
        let compositions = self.compositions_for(&kind.group_kind());
        let candidates: Vec<Candidate> = compositions.iter().map(|document| Candidate::of(&document.object)).collect();
        let refusal = match select(&object, self.definition(&kind), &candidates) {
            Ok(binding) => {
                return compositions.into_iter().find(|document| document.object.name() == binding.composition);
            }
            Err(refusal) => refusal,
        };
        let (reason, cause) = (refusal.reason(), refusal.message());
        let asked =
            ["compositionRef", "compositionSelector"].into_iter().find(|field| !object["spec"][field].is_null());
        let path = asked.map_or(FieldPath::root().key("kind"), |field| FieldPath::root().key("spec").key(field));
        if let [only] = compositions[..] {
            if asked.is_some() || *reason == Reason::CompositionNotAllowed {
                let message = format!("using `{}`, the only composition given, although {cause}", only.object.name());
                reports.push(claim.report(&Diagnostic::warning(path, message)));
            }
            return Some(only);
        }
        let named = object["spec"]["compositionRef"]["name"].as_str().unwrap_or_default();
        let help = did_you_mean(named, candidates.iter().map(|candidate| candidate.name.as_str()));
        let help = help.unwrap_or_else(|| "give the file of the composition that the claim should use".to_owned());
        reports.push(claim.report(&Diagnostic::error(path, cause).with_help(help)));
        None
    }

    pub(crate) fn compile<'a>(&self, document: &'a Document) -> Result<Compiled<'a>, Vec<Report>> {
        let (spec, mut errors) = self.check_composition(&document.object);
        errors.retain(Diagnostic::is_error);
        let program = match spec {
            Some(spec) if errors.is_empty() => Program::compile(&spec),
            _ => Err(errors),
        };
        program.map(|program| Compiled { document, program }).map_err(|errors| document.reports(&errors))
    }

    pub(crate) fn render_claim(
        &self,
        claim: &Document,
        composition: &Compiled,
        installation: &str,
        world: &World,
    ) -> Rendered {
        let (admitted, mut mistakes) = self.admit(&claim.object);
        mistakes.retain(Diagnostic::is_error);
        let object = self.with_identity(admitted);
        let mut rendered = Rendered { errors: claim.reports(&mistakes), ..Rendered::of(&object) };
        if !mistakes.is_empty() {
            return rendered;
        }
        let refused = |cause: &str| {
            let message = format!("{} {} cannot be composed: {cause}", object.kind(), object.key());
            claim.report(&Diagnostic::error(FieldPath::root().key("metadata").key("name"), message))
        };
        // A claim that is paused or being deleted is not rendered in a cluster, but here that was asked for.
        let active = json!({"metadata": {"deletionTimestamp": null, "annotations": {keys::PAUSED: null}}});
        let is_idle = object.is_paused() || object.is_deleting();
        let active = if is_idle { merged(Value::clone(&object), &active).into() } else { object.clone() };
        let (plan, warnings) = match Simulation::new(self, composition, installation, &active, world).settle() {
            Ok(settled) => settled,
            Err(cause) => return Rendered { errors: vec![refused(&cause)], ..rendered },
        };
        if plan.status.is_none() && plan.health != Health::Ready {
            rendered.errors.push(refused(plan.health.message()));
        }
        let doubt = |warning| Diagnostic::warning(FieldPath::root().key("spec").key("pipeline"), warning);
        rendered.warnings = warnings.into_iter().map(|warning| composition.document.report(&doubt(warning))).collect();
        rendered.errors.extend(self.failures(&object, composition, &plan));
        rendered.claim = with_status(&object, composition.document.object.name(), &plan);
        rendered.resources = plan.desired.into_iter().filter(|(id, _)| id.name != SEED_SECRET).collect();
        let is_unsettled = |entry: &InventoryEntry| {
            matches!(entry.state, ResourceState::Waiting | ResourceState::Held | ResourceState::Deleting)
        };
        rendered.unsettled = plan.inventory.into_iter().filter(is_unsettled).collect();
        rendered
    }

    fn with_identity(&self, claim: Value) -> Object {
        let kind = Object::from(claim.clone()).type_ref();
        with_identity(claim, self.kinds.scope(&kind) != Some(Scope::Cluster))
    }

    /// The resources that did not render, or that the API server would refuse, each blamed on its template.
    fn failures(&self, claim: &Object, composition: &Compiled, plan: &Plan) -> Vec<Report> {
        let templates = &composition.program.spec().resources;
        let spec = FieldPath::root().key("spec");
        let mut failures = Vec::new();
        for entry in &plan.inventory {
            let id = entry.id();
            let place = match templates.iter().position(|template| template.name == id.name) {
                Some(index) => spec.key("resources").index(index).key("template"),
                None if id.name == CONNECTION_SECRET => spec.key("connectionDetails"),
                None => spec.key("pipeline"),
            };
            let mistakes =
                match (plan.desired.iter().find(|(rendered, _)| *rendered == id), self.kinds.schema(&entry.type_ref)) {
                    (Some((_, body)), Some(schema)) => schema::admit(&schema, body).1,
                    (None, _) if entry.state == ResourceState::Failed => {
                        vec![Diagnostic::error(FieldPath::root(), &entry.message)]
                    }
                    _ => Vec::new(),
                };
            failures.extend(mistakes.into_iter().filter(Diagnostic::is_error).map(|mistake| {
                let message = format!("resource `{id}` of {} {}: {}", claim.kind(), claim.key(), mistake.message);
                schema::under(&place, Diagnostic { message, ..mistake })
            }));
        }
        composition.document.reports(&failures)
    }
}

/// Adds what kubectl and the API server would: a namespace, a name, a generation, and a UID that is made up.
pub(crate) fn with_identity(claim: Value, is_namespaced: bool) -> Object {
    let claim = Object::from(claim);
    let namespace = is_namespaced.then(|| claim.namespace().unwrap_or("default"));
    let name = claim["metadata"]["generateName"].as_str().map(|prefix| format!("{prefix}xxxxx"));
    let uid = naming::id(&[claim.kind(), namespace.unwrap_or_default(), claim.name()]).to_string();
    let made_up = json!({"generation": 1, "name": name, "uid": uid});
    let given = Some(&claim["metadata"]).filter(|metadata| metadata.is_object()).cloned().unwrap_or_else(|| json!({}));
    let metadata = merged(merged(merged(json!({}), &made_up), &given), &json!({"namespace": namespace}));
    let mut claim = claim.into_value();
    claim["metadata"] = metadata;
    claim.into()
}

fn with_status(claim: &Object, composition: &str, plan: &Plan) -> Object {
    let ours = ClaimStatus {
        // The start of 1970, so that the same files always give the same output.
        common: CommonStatus::derive(claim, &plan.health, Default::default()),
        composition: Some(composition.to_owned()),
        resources: plan.inventory.clone(),
        pending: plan.pending.clone(),
        ..ClaimStatus::default()
    };
    let mut claim = Value::clone(claim);
    claim["status"] = merged(plan.status.clone().unwrap_or_default().into(), &json!(ours));
    claim.into()
}
