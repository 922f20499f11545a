//! What one of Crossplane's claims or composites becomes.

use std::{cell::Cell, sync::Arc};

use corbel_api::{
    InventoryEntry, Object, ResourceId, ResourceState,
    keys::{PAUSED, RESOURCE_NAME},
    naming,
};
use corbel_compose::{Diagnostic, FieldPath, Outcome, Severity, schema};
use corbel_crossplane::{
    Child, Composed, Composition, Definition, Scope, controller_reference,
    pipeline::Replies,
    shared_status,
    step::{self, State},
};
use corbel_plan::{
    Facts,
    legacy::{self, Plan, Selected, Sent},
};
use corbel_sim::{Cluster, Error, World, merged};
use serde_json::{Value, json};

use super::{
    check::check_metadata,
    observed::{Observer, as_existing, composite_of},
    places::{place_of_resource, place_of_step},
    selection::machinery_path,
    status,
};
use crate::{
    document::Document,
    project::{Project, Role},
    read::objects::read_documents,
    rendered::{Rendered, with_identity},
    report::Report,
    yaml::to_yaml,
};

/// Each pass takes a value one step further, from a resource through the composite to another resource.
const PASS_LIMIT: usize = 32;
/// These stop a composition that composes itself.
const DEPTH_LIMIT: usize = 8;
const NESTED_LIMIT: usize = 1000;

/// A claim or composite to render.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) document: &'a Document,
    pub(crate) xrd: &'a Definition,
    /// The composition to use, in place of the one that it selects.
    pub(crate) composition: Option<&'a Document>,
    /// Whether to make passes until nothing changes, as Corbel's claims always do, rather than one.
    pub(crate) settles: bool,
    /// Whether nested composites stay unexpanded, as Corbel's nested claims always do.
    pub(crate) is_flat: bool,
    /// What an earlier composition rendered. These count as its children even if they are not observed.
    pub(crate) earlier: &'a [(ResourceId, Value)],
}

impl<'a> Subject<'a> {
    pub(crate) fn new(document: &'a Document, xrd: &'a Definition) -> Self {
        Self { document, xrd, composition: None, settles: false, is_flat: false, earlier: &[] }
    }
}

/// Where in the tree of nested composites one is.
#[derive(Clone, Copy)]
struct Nesting<'a> {
    /// The names of the resources above it, each followed by `/`.
    prefix: &'a str,
    depth: usize,
    /// How many nested composites the whole tree has so far.
    count: &'a Cell<usize>,
}

impl Project {
    /// Renders one pass over one of Crossplane's claims or composites; nothing if `claim` is neither.
    ///
    /// `existing` holds its composite, its resources, their connection Secrets and further objects to look up.
    pub(crate) fn render_composite(
        &self,
        claim: &Object,
        existing: Vec<Object>,
        earlier: &[(ResourceId, Value)],
    ) -> Option<Rendered> {
        let xrd = self.xrd_of(claim)?;
        let name = format!("{} {}", claim.kind(), claim.key());
        let document = read_documents(&name, to_yaml(claim)).documents.pop()?;
        let world = World { observed: existing, ..self.world() };
        Some(self.render_crossplane(Subject { earlier, ..Subject::new(&document, &xrd) }, &world))
    }

    pub(crate) fn render_crossplane(&self, subject: Subject<'_>, world: &World) -> Rendered {
        let count = Cell::new(0);
        let mut rendered = self.render_nested(subject, world, Nesting { prefix: "", depth: 0, count: &count });
        if count.get() > NESTED_LIMIT {
            let message =
                format!("composites nest more than {DEPTH_LIMIT} deep, or are more than {NESTED_LIMIT} in all");
            let endless = Diagnostic::error(FieldPath::root().key("kind"), message);
            rendered.errors.push(subject.document.report(&endless.with_help("does a composition compose itself?")));
        }
        rendered
    }

    fn render_nested(&self, subject: Subject<'_>, world: &World, nesting: Nesting<'_>) -> Rendered {
        let mut rendering =
            Rendering { project: self, subject, world, nesting, out: Rendered::of(&subject.document.object) };
        rendering.out.holds_secrets = false;
        if let Err(errors) = rendering.run() {
            rendering.out.errors.extend(errors);
        }
        rendering.out
    }
}

struct Rendering<'a> {
    project: &'a Project,
    subject: Subject<'a>,
    world: &'a World,
    nesting: Nesting<'a>,
    out: Rendered,
}

impl<'a> Rendering<'a> {
    fn run(&mut self) -> Result<(), Vec<Report>> {
        let (object, xrd) = (self.admitted()?, self.subject.xrd);
        let is_claim = object.kind() != xrd.composite_type.kind;
        let composite =
            if is_claim { composite_of(&object, xrd, self.world) } else { as_existing(&object, xrd, self.world) };
        let document = self.choose(&composite.clone().into())?;
        let (composition, mut found) = Composition::read(&document.object);
        found.extend(check_metadata(&document.object).into_iter().map(Diagnostic::into_warning));
        let composition = self.unless_wrong(document, found).map(|()| composition)?.ok_or_else(Vec::new)?;

        let selected = selected(&document.object, composition);
        let composite = with_identity(composite, xrd.scope == Scope::Namespaced).into_value();
        let composite = corbel_sim::as_stored(self.project, selected.configure(composite, xrd.scope)).into_value();
        let (composed, state) = self.compose(composite, document, &selected.composition)?;
        let plan = self.plan(&selected, &composed, &state).map_err(|error| self.refusal(&error))?;
        self.out.claim = status::composite(&composed);
        if is_claim {
            let claim = status::claim(&object, xrd, &composed);
            self.out.composite = Some(std::mem::replace(&mut self.out.claim, claim));
        }
        for child in &composed.resources {
            self.add(child, &plan, document, selected.composition.is_pipeline());
        }
        let is_dropped = |entry: &&InventoryEntry| matches!(entry.state, ResourceState::Held | ResourceState::Deleting);
        for entry in plan.unsettled.iter().filter(is_dropped) {
            let entry = self.prefixed(entry);
            self.out.notes.push(format!("{}: {}", entry.resource, entry.message));
            self.out.unsettled.push(entry);
        }
        self.add_results(&composed, document);
        let details = legacy::published(xrd, &composed).0.into_iter();
        self.out.connection_details = details.map(|(key, it)| (key, String::from_utf8_lossy(&it).into())).collect();
        self.out.context = composed.context;
        Ok(())
    }

    /// Keeps the warnings among `found`, and fails on the errors.
    fn unless_wrong(&mut self, document: &Document, found: Vec<Diagnostic>) -> Result<(), Vec<Report>> {
        let (errors, warnings): (Vec<_>, _) = document.reports(&found).into_iter().partition(Report::is_error);
        self.out.warnings.extend(warnings);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// The claim or composite as the API server would store it.
    fn admitted(&mut self) -> Result<Object, Vec<Report>> {
        let Subject { document, xrd, .. } = self.subject;
        let (mut object, mut found) = match self.project.xrd(&document.object.type_ref()) {
            Some(_) => self.project.admit(&document.object),
            None => (Value::clone(&document.object), Vec::new()),
        };
        found.iter_mut().filter(|it| it.is_unknown_field).for_each(|it| it.severity = Severity::Warning);
        found.extend(self.project.check_composite(&document.object, xrd));
        if document.object.name().is_empty() && !object["metadata"]["generateName"].is_string() && found.is_empty() {
            found.push(Diagnostic::error(FieldPath::root().key("metadata"), "`metadata.name` is required"));
        }
        if !matches!(object["spec"], Value::Null | Value::Object(_)) {
            found.push(Diagnostic::error(FieldPath::spec(), "`spec` must be a map"));
        }
        self.unless_wrong(document, found)?;
        object["apiVersion"] = xrd.composite_type.api_version.as_str().into();
        let is_namespaced = document.object.kind() != xrd.composite_type.kind || xrd.scope == Scope::Namespaced;
        Ok(with_identity(object, is_namespaced))
    }

    /// The only composition there is will always do, except for a nested composite.
    fn choose(&mut self, composite: &Object) -> Result<&'a Document, Vec<Report>> {
        let Subject { document, xrd, composition, .. } = self.subject;
        let selected = composition.map_or_else(|| self.project.select_composition(composite, xrd), Ok);
        let chosen = match (selected, &self.project.compositions_of(xrd)[..]) {
            (Ok(chosen), _) => chosen,
            (Err(refusal), [only]) if self.nesting.depth == 0 => {
                let name = only.object.name();
                let message = format!("using `{name}`, the only composition given, although {}", refusal.message);
                self.out.warnings.push(document.report(&Diagnostic::warning(refusal.path, message)));
                only
            }
            (Err(refusal), _) => return Err(vec![document.report(&refusal)]),
        };
        let own = xrd.scope.machinery(composite);
        let pinned = legacy::pinned_revision(xrd, composite);
        let is_pinned = |it: &&Document| it.object.kind() == "CompositionRevision" && Some(it.object.name()) == pinned;
        if let Some(revision) = self.project.all(Role::Other).find(is_pinned) {
            return Ok(revision);
        }
        let field = if pinned.is_some() { "compositionRevisionRef" } else { "compositionRevisionSelector" };
        if !own[field].is_null() {
            let message = format!("using `{}` as it is given, whatever revision `{field}` means", chosen.object.name());
            self.out.warnings.push(document.report(&Diagnostic::warning(machinery_path(xrd).key(field), message)));
        }
        Ok(chosen)
    }

    /// One pass, or as many as it takes for nothing to change where the world asks for that.
    fn compose(
        &mut self,
        composite: Value,
        document: &Document,
        composition: &Composition,
    ) -> Result<(Composed, Arc<State>), Vec<Report>> {
        let observer = Observer { project: self.project, world: self.world, prefix: self.nesting.prefix };
        let mut state = Arc::new(observer.state(composite, self.subject.xrd, composition));
        let is_annotated = |object: &Object| object.annotation(RESOURCE_NAME).is_some();
        if self.nesting.depth == 0 && state.resources.is_empty() && self.world.observed.iter().any(is_annotated) {
            let message = "the observed resources are not this one's: their owners or labels name another composite";
            let place = FieldPath::root().key("metadata").key("name");
            self.out.warnings.push(self.subject.document.report(&Diagnostic::warning(place, message)));
        }
        let (cluster, mut passes) = (Cluster::new(self.project, self.world), 0);
        loop {
            let mut facts = Facts::default();
            let composed = cluster
                .plan(&self.subject.document.object, &mut facts, |facts| legacy::compose(composition, &state, facts));
            let composed = composed.map_err(|error| self.refusal(&error))?;
            self.out.holds_secrets |= has_secrets(&state, &facts.replies);
            let composed = composed.map_err(|failure| {
                let message = format!("{} cannot be composed: {}", self.label(), failure.message);
                let error = Diagnostic::error(place_of_step(&document.object, failure.step.as_deref()), message);
                let fork = "if a fork of the function takes this input, run it and give its address with --function";
                let help = failure.has_unknown_input.then(|| fork.to_owned());
                vec![document.report(&Diagnostic { help, ..error })]
            })?;
            let next = observer.after(&composed, &state);
            passes += 1;
            if !self.subject.settles || next == *state || passes == PASS_LIMIT {
                return Ok((composed, state));
            }
            state = Arc::new(next);
        }
    }

    /// What the controller would do with `composed`. The files are taken at their word that a child is the composite's.
    fn plan(&self, selected: &Selected, composed: &Composed, state: &State) -> Result<Plan, Error> {
        let object = &Object::from(state.composite.body.clone());
        let is_dropped = |name: &str| composed.resources.iter().all(|child| child.name != name);
        let earlier = self.subject.earlier.iter();
        let earlier = earlier.filter_map(|(id, body)| Some((id.name.strip_prefix(self.nesting.prefix)?, body)));
        let unseen = earlier
            .filter(|(name, _)| !name.contains(['/', '$']) && is_dropped(name) && !state.resources.contains_key(*name));
        let owned = json!({"metadata": {"ownerReferences": [controller_reference(object)]}});
        let children = state.resources.iter().map(|(name, it)| (name.as_str(), &it.body)).chain(unseen);
        let children: Vec<_> =
            children.map(|(name, body)| (name.to_owned(), merged(body.clone(), &owned).into())).collect();
        // One that is paused is not composed in a cluster, but here that was asked for.
        let object = &merged(Value::clone(object), &json!({"metadata": {"annotations": {PAUSED: null}}})).into();
        let (definition, schema, sent) = (self.subject.xrd, &Value::Null, &Sent::default());
        Cluster::new(self.project, self.world).plan(object, &mut Facts::default(), |facts| {
            let subject = legacy::Subject { object, definition, crd_name: "", schema, facts, sent };
            legacy::plan_composed(subject, selected, &children, composed)
        })
    }

    fn refusal(&self, error: &Error) -> Vec<Report> {
        let message = format!("{} cannot be composed: {error}", self.label());
        vec![self.subject.document.report(&Diagnostic::error(FieldPath::root().key("kind"), message))]
    }

    fn prefixed(&self, entry: &InventoryEntry) -> InventoryEntry {
        InventoryEntry { resource: format!("{}{}", self.nesting.prefix, entry.resource), ..entry.clone() }
    }

    fn add(&mut self, child: &Child, plan: &Plan, document: &Document, is_pipeline: bool) {
        let id = ResourceId::single(format!("{}{}", self.nesting.prefix, child.name));
        let place = place_of_resource(&document.object, &child.name);
        let about = format!("resource `{id}` of {}", self.label());
        if let Some(entry) = plan.unsettled.iter().find(|entry| entry.resource == child.name) {
            let report =
                document.report(&Diagnostic::error(place.clone(), format!("{about} is left out: {}", entry.message)));
            // Crossplane composes nothing where a function returns something that is no object.
            if is_pipeline && matches!(child.outcome, Outcome::Failed(_)) {
                self.out.errors.push(report);
            } else {
                self.out.warnings.push(report.into_warning());
            }
            self.out.unsettled.push(self.prefixed(entry));
        }
        let Outcome::Rendered(body) = &child.outcome else { return };
        self.out.merged.extend((!is_pipeline).then(|| id.clone()));
        let schema = self.project.kinds.schema(&child.type_ref);
        let mistakes = schema.map(|schema| schema::admit(&schema, body).1).unwrap_or_default();
        let is_valid = mistakes.iter().all(|it| !it.is_error() || it.is_unknown_field);
        for mistake in mistakes.into_iter().filter(Diagnostic::is_error) {
            let doubt = Diagnostic::warning(place.clone(), format!("{about}: {}", mistake.message));
            self.out.warnings.push(document.report(&Diagnostic { help: mistake.help, ..doubt }));
        }
        let mut shown = body.clone();
        // A generated name would be another one in a cluster, so only its prefix is shown.
        if let Some(metadata) = shown["metadata"].as_object_mut().filter(|_| child.has_new_name) {
            metadata.remove("name");
        }
        self.out.resources.push((id.clone(), shown));
        if is_valid && !self.subject.is_flat {
            self.expand(&id, body, &document.part(&place));
        }
    }

    /// Renders a resource that is a composite itself, if the files have a composition for it.
    fn expand(&mut self, id: &ResourceId, body: &Value, template: &Document) {
        let document = template.with_object(body.clone().into());
        let xrd = self.project.xrd_of(&document.object);
        let Some(xrd) = xrd.filter(|xrd| !self.project.compositions_of(xrd).is_empty()) else { return };
        let (depth, count) = (self.nesting.depth + 1, self.nesting.count);
        count.set(if depth > DEPTH_LIMIT { usize::MAX } else { count.get().saturating_add(1) });
        if count.get() > NESTED_LIMIT {
            return;
        }
        let prefix = format!("{id}/");
        let subject = Subject { document: &document, xrd: &xrd, composition: None, ..self.subject };
        let nested = self.project.render_nested(subject, self.world, Nesting { prefix: &prefix, depth, count });
        // What it lacks may be what its parent has yet to give it, and Crossplane composes the parent all the same.
        for mut error in nested.errors {
            error.message = format!("resource `{id}` is not expanded: {}", error.message);
            self.out.warnings.push(error.into_warning());
        }
        let composite = nested.composite.map(|it| (ResourceId::single(format!("{prefix}$composite")), it.into_value()));
        self.out.resources.extend(composite.into_iter().chain(nested.resources));
        self.out.unsettled.extend(nested.unsettled);
        self.out.warnings.extend(nested.warnings);
        self.out.holds_secrets |= nested.holds_secrets;
        self.out.merged.extend(nested.merged);
        self.out.notes.extend(nested.notes);
    }

    /// Tells what the steps had to say, and which fields of the status a cluster would not keep.
    fn add_results(&mut self, composed: &Composed, document: &Document) {
        let is_told = |name: &String| {
            let mut waiting = composed.resources.iter().filter(|child| matches!(child.outcome, Outcome::Waiting(_)));
            waiting.any(|child| child.name == *name)
        };
        for (step, note) in composed.results.iter().filter(|(_, note)| !note.awaiting.iter().any(is_told)) {
            if note.severity == step::Severity::Normal {
                self.out.notes.push(format!("step {step:?}: {}", note.message));
            } else {
                let place = place_of_step(&document.object, Some(step));
                let doubt = Diagnostic::warning(place, format!("{}: {}", self.label(), note.message));
                self.out.warnings.push(document.report(&doubt));
            }
        }
        let Some(schema) = self.project.kinds.schema(&self.subject.xrd.composite_type) else { return };
        let status = shared_status(&composed.composite);
        let only_status = json!({"type": "object", "properties": {"status": schema["properties"]["status"]}});
        let mistakes = schema::conform(&only_status, &json!({"status": status}));
        for mistake in mistakes.into_iter().filter(Diagnostic::is_error) {
            let message = format!("the status of {} does not fit its XRD: {}", self.label(), mistake.message);
            let doubt = Diagnostic::warning(FieldPath::root().key("metadata").key("name"), message);
            self.out.warnings.push(document.report(&doubt));
        }
    }

    fn label(&self) -> String {
        let object = &self.subject.document.object;
        format!("{} {}", object.kind(), object.key())
    }
}

/// Whether a pass could see a secret value, which it may then have put into a Secret.
fn has_secrets(state: &State, replies: &Replies) -> bool {
    let mut resources = state.resources.values().chain([&state.composite]);
    resources.any(|resource| !resource.connection_details.0.is_empty() || resource.body["kind"] == "Secret")
        || replies.objects.values().flatten().any(|object| object.kind() == "Secret")
}

/// A Composition is given a made-up revision.
fn selected(chosen: &Object, composition: Composition) -> Selected {
    let name = chosen.label("crossplane.io/composition-name").unwrap_or(chosen.name());
    let revision_name = match chosen.kind() {
        "Composition" => format!("{name}-{}", &naming::digest(&chosen["spec"])[..7]),
        _ => chosen.name().to_owned(),
    };
    Selected { composition_name: name.to_owned(), revision_name, composition: Arc::new(composition) }
}
