//! Finds the native claims that a change can reach, and forecasts each, parents before the claims that they compose.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use corbel_api::{
    API_VERSION, ClaimDefinitionSpec, ClaimSpec, CompositionSpec, Health, KindProfile, Object, ObjectKey, Query,
    Reason, TypeRef, naming::ClaimRef,
};
use corbel_compose::{Converter, Diagnostic, Program, SchemaEdit, schema};
use corbel_plan::{
    Address,
    native::{Binding, Candidate, Plan, select},
};
use corbel_sim::{
    Cluster, Error, Fate, Forecast, Outlook, Platform,
    made_up::{Guess, blur, is_planned, without_unknown},
    merged,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    comparison::Comparison,
    outcome::{Change, ClaimPreview, Class},
    snapshot::View,
};
use crate::project::{Role, composed_type, definition_spec};

/// One claim, before and after.
struct Subject {
    stored: Option<Object>,
    /// What the files or its parent make of it, under each guess; nothing, if they leave it as it is.
    applied: Option<[Object; 2]>,
    is_deleted: bool,
}

impl Subject {
    /// What is known of its spec, unless that is all. The name of its Secret is derived, and decides nothing.
    fn known_parameters(&self) -> Option<Value> {
        let [first, second] = self.applied.as_ref()?;
        let secret = json!({"writeConnectionSecretToRef": first["spec"]["writeConnectionSecretToRef"]});
        let known = merged(without_unknown(&blur(&first["spec"], &second["spec"])), &secret);
        Some(known).filter(|known| *known != first["spec"])
    }
}

/// By depth of nesting.
type Subjects = BTreeMap<(u32, ClaimRef), Subject>;
type Compiled = Result<Rc<Program>, Health>;

struct Fleet<'a> {
    comparison: &'a Comparison<'a>,
    subjects: Subjects,
    /// By where the spec is from, and its name.
    programs: HashMap<(&'static str, String), Compiled>,
    versions: HashMap<String, (Converter, Option<SchemaEdit>)>,
}

impl<'a> Comparison<'a> {
    /// `keep` gets every object that would be written, the claims with their status included.
    pub(super) fn native_claims(&'a self, keep: &mut dyn FnMut(Object)) -> Result<Vec<ClaimPreview>, Error> {
        let subjects = self.subjects()?;
        let mut fleet = Fleet { comparison: self, subjects, programs: HashMap::new(), versions: HashMap::new() };
        let mut previews = Vec::new();
        while let Some(((depth, _), subject)) = fleet.subjects.pop_first() {
            previews.extend(fleet.examine(depth, &subject, keep)?);
        }
        Ok(previews)
    }

    /// What the claim's passes would do once the files are applied.
    fn forecast(&'a self, claim: &Object, program: &Compiled, guess: Guess) -> Result<Outlook, Error> {
        let view = View { snapshot: &self.snapshot, claim, is_after: true };
        Forecast::new(Cluster::new(&self.after, &view), claim, self.setting.installation, program.as_deref(), guess)
            .play()
    }

    /// The claim's next pass as things are.
    fn next_pass(&'a self, claim: &Object, program: &Compiled) -> Result<Plan, Error> {
        let view = View { snapshot: &self.snapshot, claim, is_after: false };
        let cluster = Cluster::new(&self.before, &view);
        Forecast::new(cluster, claim, self.setting.installation, program.as_deref(), Guess::First).plan()
    }

    fn subjects(&self) -> Result<Subjects, Error> {
        let mut subjects = Subjects::new();
        let is_replaced = self.snapshot.existing.is_replaced();
        let definitions = self.before.all(Role::Definition).filter_map(|document| definition_spec(&document.object));
        for kind in
            definitions.filter_map(|definition| definition.type_ref()).filter(|kind| is_replaced || self.reaches(kind))
        {
            for claim in self.snapshot.all(&kind)?.values().filter(|claim| !claim.is_deleting()) {
                let is_deleted = is_replaced && depth_of(claim) == 0;
                let subject = Subject { stored: Some(claim.clone()), applied: None, is_deleted };
                subjects.insert((depth_of(claim), ClaimRef::of(claim)), subject);
            }
        }
        for claim in self.proposed.iter().filter(|object| self.after.definition(&object.type_ref()).is_some()) {
            let stored = self.stored_claim(claim)?;
            let place = (stored.as_ref().map_or(0, depth_of), ClaimRef::of(claim));
            subjects
                .insert(place, Subject { stored, applied: Some([claim.clone(), claim.clone()]), is_deleted: false });
        }
        // A claim that the files replace by another is not deleted with its resources.
        for claim in self.proposed.iter().filter(|_| is_replaced) {
            let source = ClaimSpec::of(claim).ok().and_then(|spec| spec.source(&ClaimRef::of(claim)));
            if let Some(place) =
                source.map(|source| (0, source)).filter(|it| subjects.get(it).is_some_and(|it| it.is_deleted))
            {
                subjects.remove(&place);
            }
        }
        Ok(subjects)
    }

    /// Whether the files hold a kind's definition, one of its compositions, or something that those may look up.
    fn reaches(&self, kind: &TypeRef) -> bool {
        let (kind, compositions) = (kind.group_kind(), self.after.compositions_for(&kind.group_kind()));
        let is_looked_up = |object: &Object| {
            let mut lookups = compositions.iter().flat_map(|it| it.object["spec"]["lookups"].as_object()).flatten();
            lookups.any(|(_, lookup)| lookup["kind"] == object.kind())
        };
        self.proposed.iter().any(|object| match Role::of(object) {
            Role::Definition => definition_spec(object).is_some_and(|definition| definition.group_kind() == kind),
            Role::Composition => composed_type(object).group_kind() == kind,
            _ if object.type_ref() == TypeRef::of::<KindProfile>() => true,
            // A pipeline's steps ask for what they like.
            _ => is_looked_up(object) || compositions.iter().any(|it| it.object["spec"]["pipeline"].is_array()),
        })
    }

    fn stored_claim(&self, claim: &Object) -> Result<Option<Object>, Error> {
        let Some(kind) = self.before.definition(&claim.type_ref()).and_then(ClaimDefinitionSpec::type_ref) else {
            return Ok(None);
        };
        Ok(self.snapshot.find(&Query::named(kind, claim.key()))?.pop())
    }
}

fn depth_of(claim: &Object) -> u32 {
    corbel_plan::Ancestry::of(claim).depth() as u32
}

impl<'a> Fleet<'a> {
    fn examine(
        &mut self,
        depth: u32,
        subject: &Subject,
        keep: &mut dyn FnMut(Object),
    ) -> Result<Option<ClaimPreview>, Error> {
        let comparison = self.comparison;
        let Some(given) = subject.applied.as_ref().map(|[first, _]| first).or(subject.stored.as_ref()) else {
            return Ok(None);
        };
        let mut preview =
            ClaimPreview { kind: given.kind().to_owned(), claim: given.key().to_string(), ..ClaimPreview::default() };
        let (claim, misfits) = self.updated(subject, Guess::First);
        if !misfits.is_empty() {
            return Ok(Some(ClaimPreview { problems: misfits, ..preview }));
        }
        preview.is_held_back = claim.is_paused() || ClaimSpec::of(&claim).is_ok_and(|spec| spec.is_pinned());
        let (binding, program) = self.program(&claim, true)?;
        let first = comparison.forecast(&claim, &program, Guess::First)?;
        let depends_on_guess =
            subject.applied.as_ref().is_some_and(|[a, b]| a != b) || first.written.iter().any(is_planned);
        let second = match depends_on_guess.then(|| self.updated(subject, Guess::Second).0) {
            Some(claim) => Some(comparison.forecast(&claim, &program, Guess::Second)?),
            None => None,
        };

        let mut today = None;
        if let Some(stored) = subject.stored.as_ref().filter(|_| !first.fates.is_empty() || !first.problems.is_empty())
        {
            let program = self.program(stored, false)?.1;
            today = Some(comparison.next_pass(stored, &program)?);
        }
        let known = subject.stored.iter().zip(&today).flat_map(|(claim, plan)| corbel_sim::problems(claim, plan));
        let known: Vec<String> = known.map(|(_, problem)| problem).collect();
        preview.problems = first.problems.iter().filter(|problem| !known.contains(problem)).cloned().collect();
        preview.changes = comparison.changes(&first, second.as_ref().unwrap_or(&first), today.as_ref())?;
        if let Some(known) = subject.known_parameters().filter(|_| !preview.problems.is_empty()) {
            let bare = merged(merged(Value::clone(&claim), &json!({"spec": null})), &json!({"spec": known}));
            let certain = comparison.forecast(&bare.into(), &program, Guess::First)?.problems;
            let doubt = |problem| Change {
                resource: "the claim".to_owned(),
                kind: preview.kind.clone(),
                class: Class::Unknown,
                note: Some(format!("its spec is not known yet; with made-up values, {problem}")),
                ..Change::default()
            };
            preview.changes.extend(preview.problems.extract_if(.., |it| !certain.contains(it)).map(doubt));
        }
        self.follow_nested(depth, &first, second.as_ref().unwrap_or(&first))?;

        let status = json!({"status": {"composition": binding.map(|it| it.composition), "resources": first.inventory}});
        first.written.into_iter().chain([merged(claim.into_value(), &status).into()]).for_each(keep);
        Ok(Some(preview))
    }

    /// The claim as its controller would read it after the change, and why the API server might not take it so.
    fn updated(&mut self, subject: &Subject, guess: Guess) -> (Object, Vec<String>) {
        let Comparison { before, after, .. } = self.comparison;
        let applied = subject.applied.as_ref().map(|guesses| &guesses[guess as usize]);
        let Some(given) = applied.or(subject.stored.as_ref()) else { return (Value::Null.into(), Vec::new()) };
        if subject.is_deleted {
            let deleted = merged(Value::clone(given), &json!({"metadata": {"deletionTimestamp": "now"}}));
            return (deleted.into(), Vec::new());
        }
        let Some((definition, kind)) = after.definition(&given.type_ref()).and_then(|it| Some((it, it.type_ref()?)))
        else {
            return (given.clone(), vec!["its definition would be gone".to_owned()]);
        };
        let (converter, edit) = &*self.versions.entry(definition.crd_name()).or_insert_with(|| {
            let edit = before.definition(&kind).and_then(|old| SchemaEdit::new(&old.versions, &definition.versions));
            (Converter::new(&definition.versions), edit)
        });
        let view = |claim: &Object| converter.view(claim, kind.version()).unwrap_or_else(|_| Value::clone(claim));
        let misfit = |cause: String| format!("it does not fit the schema: {cause}");
        let Some(applied) = applied else {
            return match edit {
                Some(edit) => (view(given).into(), edit.misfits(given).into_iter().map(misfit).collect()),
                None => (given.clone(), Vec::new()),
            };
        };

        let (mut claim, mut found) = (view(applied), Vec::new());
        if subject.applied.as_ref().is_some_and(|[first, second]| first == second) {
            found = after.admit(applied).1;
        }
        if let Some(stored) = subject.stored.as_ref().map(view) {
            found.extend(
                after.kinds.schema(&kind).iter().flat_map(|it| schema::refused_transitions(it, &stored, &claim)),
            );
            claim["metadata"] = merged(stored["metadata"].clone(), &claim["metadata"]);
            claim["status"] = stored["status"].clone();
        }
        let errors = found.into_iter().filter(Diagnostic::is_error).map(|error| misfit(error.message));
        (claim.into(), errors.collect())
    }

    /// What a claim is rendered with: the files' composition if they have it, else the revision in force.
    fn program(&mut self, claim: &Object, is_after: bool) -> Result<(Option<Binding>, Compiled), Error> {
        let comparison = self.comparison;
        let project = if is_after { &comparison.after } else { &comparison.before };
        let compositions = project.compositions_for(&claim.type_ref().group_kind());
        let candidates: Vec<Candidate> = compositions.iter().map(|document| Candidate::of(&document.object)).collect();
        let binding = match select(claim, project.definition(&claim.type_ref()), &candidates) {
            Ok(binding) => binding,
            Err(health) => return Ok((None, Err(health))),
        };
        let spec = ClaimSpec::of(claim).unwrap_or_default();
        let is_it = |object: &Object| Role::of(object) == Role::Composition && object.name() == binding.composition;
        let is_proposed = is_after && comparison.proposed.iter().any(is_it);
        let is_pinned = spec.is_pinned();
        let revision = match (is_pinned, spec.composition_revision_ref) {
            (true, Some(named)) => Some(named.name),
            (is_pinned, _) => binding.revision.clone().filter(|_| is_pinned || !is_proposed),
        };
        // A checkout has no revisions, and a pinned claim stays on what that checkout gave it.
        if is_after && is_pinned && revision.is_none() && Binding::of(claim).is_some() {
            return self.program(claim, false);
        }
        let key = match &revision {
            Some(name) => ("revision", name.clone()),
            None => (if is_proposed { "files" } else { "stored" }, binding.composition.clone()),
        };
        if let Some(compiled) = self.programs.get(&key) {
            return Ok((Some(binding), compiled.clone()));
        }
        let spec = match revision {
            Some(name) => {
                let query = Query::named(TypeRef::new(API_VERSION, "CompositionRevision"), ObjectKey::new(None, &name));
                comparison.snapshot.find(&query)?.pop().map(|revision| revision["spec"]["composition"].clone())
            }
            None => {
                compositions.iter().find(|it| is_it(&it.object)).map(|it| project.admit(&it.object).0["spec"].take())
            }
        };
        let compiled = compile(&key.1, spec);
        self.programs.insert(key, compiled.clone());
        Ok((Some(binding), compiled))
    }

    fn follow_nested(&mut self, depth: u32, first: &Outlook, second: &Outlook) -> Result<(), Error> {
        let after = &self.comparison.after;
        for (id, Address { type_ref, .. }, fate) in
            first.fates.iter().filter(|(_, at, _)| after.definition(&at.type_ref).is_some())
        {
            let other = second.fates.iter().find(|(other, at, _)| other == id && at.type_ref == *type_ref);
            let (claim, applied) = match (fate, other.map_or(fate, |(.., fate)| fate)) {
                (Fate::Create(a) | Fate::Update(_, a), Fate::Create(b) | Fate::Update(_, b)) => {
                    (Object::from(a.clone()), Some([a.clone().into(), b.clone().into()]))
                }
                (Fate::Delete(child), _) => (child.clone(), None),
                _ => continue,
            };
            let subject =
                Subject { stored: self.comparison.stored_claim(&claim)?, is_deleted: applied.is_none(), applied };
            self.subjects.insert((depth + 1, ClaimRef::of(&claim)), subject);
        }
        Ok(())
    }
}

fn compile(name: &str, spec: Option<Value>) -> Compiled {
    let invalid = |cause: String| Health::stalled(Reason::InvalidRevision, format!("{name}: {cause}"));
    let spec = spec.ok_or_else(|| invalid("there is no such revision".to_owned()))?;
    let spec = CompositionSpec::deserialize(spec).map_err(|error| invalid(error.to_string()))?;
    let all = |errors: Vec<Diagnostic>| errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    Program::compile(&spec).map(Rc::new).map_err(|errors| invalid(all(errors)))
}
