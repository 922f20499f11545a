//! Forecasts each native claim that a change can reach, parents before the claims that they compose.

use std::{collections::HashMap, rc::Rc};

use corbel_api::{
    API_VERSION, ClaimSpec, ClaimStatus, CompositionSpec, Health, Object, ObjectKey, Profile, Query, Reason, TypeRef,
    keys, naming::ClaimRef,
};
use corbel_compose::{Converter, Diagnostic, Program, SchemaEdit, schema};
use corbel_plan::{
    Address, CONNECTION_SECRET,
    effects::erasing,
    native::{Binding, Candidate, retention_terms, select},
};
use corbel_sim::{
    Cluster, Error, Fate, Forecast, Outlook, Platform,
    made_up::{Guess, is_planned},
    merged,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    classes::mark_erasures,
    comparison::Comparison,
    diff::SECRET,
    outcome::{Change, ClaimPreview, Class},
    snapshot::View,
    subjects::{Subject, Subjects},
};
use crate::project::Role;

const THE_CLAIM: &str = "the claim";

type Compiled = Result<Rc<Program>, Health>;

/// What a claim is rendered with.
struct Chosen {
    composition: Option<String>,
    program: Compiled,
    /// Whether that is so once the files are applied.
    is_after: bool,
}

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

    /// Asks a forecast of the claim, with the files applied or as things are.
    fn forecast<T>(
        &'a self,
        claim: &Object,
        chosen: &Chosen,
        guess: Guess,
        ask: impl FnOnce(&mut Forecast<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let view = View { snapshot: &self.snapshot, claim, is_after: chosen.is_after };
        let cluster = Cluster::new(if chosen.is_after { &self.after } else { &self.before }, &view);
        let mut forecast = Forecast::new(cluster, claim, self.setting.installation, chosen.program.as_deref(), guess);
        // An apply leaves the annotation that `corbel approve` has written.
        let projects = [&self.before].into_iter().chain(chosen.is_after.then_some(&self.after));
        let compositions = projects.flat_map(|project| project.all(Role::Composition)).map(|it| &it.object);
        let own = compositions.filter(|composition| Some(composition.name()) == chosen.composition.as_deref());
        forecast.approvals = own.filter_map(|it| it.annotation(keys::APPROVE_ERASURE)).collect::<Vec<_>>().join(",");
        ask(&mut forecast)
    }

    fn play(&'a self, claim: &Object, chosen: &Chosen, guess: Guess) -> Result<Outlook, Error> {
        self.forecast(claim, chosen, guess, |forecast| forecast.play())
    }

    /// Whether the connection Secret would stay as it is, because one of `changes` is refused.
    fn keeps_secret(
        &'a self,
        claim: &Object,
        chosen: &Chosen,
        outlook: &Outlook,
        changes: &[Change],
    ) -> Result<bool, Error> {
        let is_refused = |id: String| changes.iter().any(|it| it.class == Class::Refused && it.resource == id);
        let refused = outlook.fates.iter().filter(|(id, ..)| is_refused(id.to_string()));
        let refused: Vec<Address> = refused.map(|(_, address, _)| address.clone()).collect();
        let writes_secret = |outlook: &Outlook| outlook.fates.iter().any(|(id, ..)| id.name == CONNECTION_SECRET);
        if refused.is_empty() || !writes_secret(outlook) {
            return Ok(false);
        }
        let outlook = self.forecast(claim, chosen, Guess::First, |forecast| {
            forecast.refused = refused;
            forecast.play()
        })?;
        Ok(!writes_secret(&outlook))
    }

    /// The changes after which deleting the claim would keep less of its data.
    fn weaker_terms(&self, stored: &Object, claim: &Object) -> Vec<Change> {
        let old = retention_terms(stored, self.before.definition(&stored.type_ref()));
        let new = retention_terms(claim, self.after.definition(&claim.type_ref()));
        let mut changes = Vec::new();
        if ClaimStatus::of(stored).resources.iter().any(|entry| entry.stateful) {
            mark_erasures(erasing(&Profile::default(), &old, &new), &mut changes);
        }
        changes
            .into_iter()
            .map(|it| Change { resource: THE_CLAIM.to_owned(), kind: claim.kind().to_owned(), ..it })
            .collect()
    }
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
        let chosen = self.choose(&claim, true)?;
        let mut first = comparison.play(&claim, &chosen, Guess::First)?;
        let depends_on_guess =
            subject.applied.as_ref().is_some_and(|[a, b]| a != b) || first.written.iter().any(is_planned);
        let second = match depends_on_guess.then(|| self.updated(subject, Guess::Second).0) {
            Some(claim) => Some(comparison.play(&claim, &chosen, Guess::Second)?),
            None => None,
        };

        // What happens with or without the files is no part of their plan.
        let (mut today, mut anyway) = (None, Vec::new());
        let is_eventful = !first.fates.is_empty() || !first.problems.is_empty() || !first.held_erasures.is_empty();
        if let Some(stored) = subject.stored.as_ref().filter(|_| is_eventful) {
            let chosen = self.choose(stored, false)?;
            let plan = comparison.forecast(stored, &chosen, Guess::First, |forecast| forecast.plan())?;
            let outlook = comparison.play(stored, &chosen, Guess::First)?;
            first.subtract(&outlook);
            let known = corbel_sim::problems(stored, &plan);
            first.problems.retain(|problem| known.iter().all(|(_, known)| known != problem));
            if outlook.fates.iter().any(|(id, ..)| first.fates.iter().any(|(other, ..)| other == id)) {
                anyway =
                    comparison.changes(&outlook, &comparison.play(stored, &chosen, Guess::Second)?, Some(&plan))?;
            }
            today = Some(plan);
        }
        preview.problems.clone_from(&first.problems);
        preview.changes = comparison.changes(&first, second.as_ref().unwrap_or(&first), today.as_ref())?;
        // These hold up the rest of their resource's write.
        preview.changes.retain(|change| change.class >= Class::Erase || !anyway.contains(change));
        if comparison.keeps_secret(&claim, &chosen, &first, &preview.changes)? {
            preview.changes.retain(|change| change.resource != SECRET);
        }
        preview.changes.extend(subject.stored.iter().flat_map(|stored| comparison.weaker_terms(stored, &claim)));
        let approver = chosen.composition.clone().unwrap_or_default();
        preview.held_erasures = first.held_erasures.iter().map(|erasure| (approver.clone(), erasure.clone())).collect();
        if let Some(known) = subject.known_parameters().filter(|_| !preview.problems.is_empty()) {
            let bare = merged(merged(Value::clone(&claim), &json!({"spec": null})), &json!({"spec": known}));
            let certain = comparison.play(&bare.into(), &chosen, Guess::First)?.problems;
            let doubt = |problem| Change {
                resource: THE_CLAIM.to_owned(),
                kind: preview.kind.clone(),
                class: Class::Unknown,
                note: Some(format!("its spec is not known yet; with made-up values, {problem}")),
                ..Change::default()
            };
            preview.changes.extend(preview.problems.extract_if(.., |it| !certain.contains(it)).map(doubt));
        }
        self.follow_nested(depth, &first, second.as_ref().unwrap_or(&first))?;

        let status = json!({"status": {
            "composition": chosen.composition, "resources": first.inventory, "acceptedSpec": first.accepted_spec,
        }});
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
        let convert = |claim: &Object| converter.convert(claim, kind.version()).unwrap_or_else(|_| Value::clone(claim));
        let view = |claim: &Object| converter.view(claim, kind.version()).unwrap_or_else(|_| Value::clone(claim));
        let misfit = |cause: String| format!("it does not fit the schema: {cause}");
        let Some(applied) = applied else {
            return match edit {
                Some(edit) => (convert(given).into(), edit.misfits(given).into_iter().map(misfit).collect()),
                None => (given.clone(), Vec::new()),
            };
        };

        let (mut claim, mut found) = (convert(applied), Vec::new());
        if subject.applied.as_ref().is_some_and(|[first, second]| first == second) {
            found = after.admit(applied).1;
        }
        if let Some(stored) = subject.stored.as_ref().map(view) {
            found.extend(
                after
                    .kinds
                    .schema(&kind)
                    .iter()
                    .flat_map(|it| schema::refused_transitions(it, &stored, &view(applied))),
            );
            claim["metadata"] = merged(stored["metadata"].clone(), &claim["metadata"]);
            claim["status"] = stored["status"].clone();
        }
        let errors = found.into_iter().filter(Diagnostic::is_error).map(|error| misfit(error.message));
        (claim.into(), errors.collect())
    }

    /// The files' composition if they have it, else the revision in force.
    fn choose(&mut self, claim: &Object, is_after: bool) -> Result<Chosen, Error> {
        let comparison = self.comparison;
        let project = if is_after { &comparison.after } else { &comparison.before };
        let compositions = project.compositions_for(&claim.type_ref().group_kind());
        let candidates: Vec<Candidate> = compositions.iter().map(|document| Candidate::of(&document.object)).collect();
        let binding = match select(claim, project.definition(&claim.type_ref()), &candidates) {
            Ok(binding) => binding,
            Err(health) => return Ok(Chosen { composition: None, program: Err(health), is_after }),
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
            return Ok(Chosen { is_after, ..self.choose(claim, false)? });
        }
        let key = match &revision {
            Some(name) => ("revision", name.clone()),
            None => (if is_proposed { "files" } else { "stored" }, binding.composition.clone()),
        };
        if let Some(compiled) = self.programs.get(&key) {
            return Ok(Chosen { composition: Some(binding.composition), program: compiled.clone(), is_after });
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
        Ok(Chosen { composition: Some(binding.composition), program: compiled, is_after })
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
