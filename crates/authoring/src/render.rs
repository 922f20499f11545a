//! What a claim becomes, worked out by the controller's planner from files.

use corbel_api::{Health, InventoryEntry, Object, Reason, ResourceState, Scope, keys};
use corbel_compose::{Diagnostic, FieldPath, Program, did_you_mean, schema};
use corbel_plan::{
    CONNECTION_SECRET, SEED_SECRET,
    native::{Binding, Candidate, Plan, select},
};
use corbel_sim::{Platform, Setup, World, merged};
use serde_json::{Value, json};

use crate::{
    crossplane::render::Subject,
    document::Document,
    placeholders,
    project::{Project, Role},
    rendered::{Rendered, with_identity},
    report::Report,
};

/// How far rendering goes.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    /// Whether Crossplane's compositions make as many passes as it takes for nothing to change, rather than one.
    pub settles: bool,
    /// Whether resources that wait for others are rendered too, with placeholders.
    pub has_placeholders: bool,
}

/// A composition that has passed its check.
pub(crate) struct Compiled<'a> {
    pub document: &'a Document,
    pub program: Program,
}

impl Project {
    /// Renders every claim among the files. The reports are about what kept a claim from being rendered at all.
    pub fn render(&self, installation: &str, observed: Vec<Object>, reach: Reach) -> (Vec<Rendered>, Vec<Report>) {
        let world = World { observed, ..self.world() };
        let (mut rendered, mut reports) =
            (Vec::new(), self.conflicts(|object| !matches!(Role::of(object), Role::Definition | Role::Xrd)));
        reports.extend(self.crds().1.into_iter().filter(Report::is_error));
        if !reports.is_empty() {
            return (rendered, reports);
        }
        let mut compiled = std::collections::HashMap::new();
        for claim in self.all(Role::Other) {
            reports.extend(self.unsupported(&claim.object).map(|warning| claim.report(&warning)));
            if let Some(xrd) = self.xrd_of(&claim.object) {
                rendered.push(
                    self.render_crossplane(Subject { settles: reach.settles, ..Subject::new(claim, &xrd) }, &world),
                );
            }
            if !self.is_claim(&claim.object.type_ref()) {
                continue;
            }
            let Some(chosen) = self.choose(claim, &mut reports) else { continue };
            let composition = compiled
                .entry(chosen.object.name())
                .or_insert_with(|| self.compile(chosen).map_err(|errors| reports.extend(errors)));
            if let Ok(composition) = composition {
                rendered.push(self.render_claim(claim, composition, installation, &world, reach));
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
        let path = asked.map_or(FieldPath::root().key("kind"), |field| FieldPath::spec().key(field));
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
        reach: Reach,
    ) -> Rendered {
        let (admitted, mut mistakes) = self.admit(&claim.object);
        mistakes.retain(Diagnostic::is_error);
        let object = self.with_identity(admitted);
        let mut rendered = Rendered { errors: claim.reports(&mistakes), ..Rendered::of(&object) };
        if !mistakes.is_empty() {
            return rendered;
        }
        let refused =
            |cause: &str| claim.error(format!("{} {} cannot be composed: {cause}", object.kind(), object.key()));
        // A claim that is paused or being deleted is not rendered in a cluster, but here that was asked for.
        let active = json!({"metadata": {"deletionTimestamp": null, "annotations": {keys::PAUSED: null}}});
        let is_idle = object.is_paused() || object.is_deleting();
        let active = if is_idle { merged(Value::clone(&object), &active).into() } else { object.clone() };
        let setup = Setup {
            installation,
            composition: composition.document.object.name(),
            approvals: composition.document.object.annotation(keys::APPROVE_ERASURE).unwrap_or_default(),
            program: Ok(&composition.program),
        };
        let plan = match corbel_sim::settle(self, world, &active, setup) {
            Ok(settled) => settled,
            Err(cause) => return Rendered { errors: vec![refused(&cause.to_string())], ..rendered },
        };
        if plan.status.is_none() && plan.health != Health::Ready {
            rendered.errors.push(refused(plan.health.message()));
        }
        let doubt = |warning| Diagnostic::warning(FieldPath::spec().key("pipeline"), warning);
        rendered.warnings = plan.warnings.iter().map(|warning| composition.document.report(&doubt(warning))).collect();
        rendered.errors.extend(self.failures(&object, composition, &plan));
        let binding = Binding { composition: setup.composition.to_owned(), ..Binding::default() };
        let mut shown = object.clone().into_value();
        // The start of 1970, so that the same files always give the same output.
        shown["status"] = merged(
            json!({}),
            &Plan { accepted_spec: None, ..plan.clone() }.status_of(&object, Some(&binding), Default::default()),
        );
        rendered.claim = shown.into();
        rendered.resources = plan.desired.into_iter().filter(|(id, _)| id.name != SEED_SECRET).collect();
        let is_unsettled = |entry: &InventoryEntry| {
            matches!(entry.state, ResourceState::Waiting | ResourceState::Held | ResourceState::Deleting)
        };
        rendered.unsettled = plan.inventory.into_iter().filter(is_unsettled).collect();
        if reach.has_placeholders {
            let causes = placeholders::complete(&mut rendered, self, world, &active, setup);
            rendered.errors.extend(causes.unwrap_or_else(|error| vec![error.to_string()]).iter().map(|it| refused(it)));
        }
        rendered.notes = rendered.unsettled.iter().map(|entry| format!("{}: {}", entry.id(), entry.message)).collect();
        rendered
    }

    fn with_identity(&self, claim: Value) -> Object {
        let kind = Object::from(claim.clone()).type_ref();
        with_identity(claim, self.kinds.scope(&kind) != Some(Scope::Cluster))
    }

    /// The resources that did not render, or that the API server would refuse, each blamed on its template.
    fn failures(&self, claim: &Object, composition: &Compiled, plan: &Plan) -> Vec<Report> {
        let templates = &composition.program.spec().resources;
        let spec = FieldPath::spec();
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
