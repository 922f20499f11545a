//! Creating, changing and deleting. Whatever state an apply answers with is kept, also beside an error.

use corbel_api::Reason;
use corbel_provider::{Error, Marks, Result, Written};

use super::{Call, Found, ResourceKind, change::Change, live, state::Stored};
use crate::{
    model::{Datum, Field, Type},
    plugin::{Applied, Instance, Planned},
};

/// The fields with which a provider deletes what a resource holds too, or keeps no copy of it.
const ERASING: [&str; 4] = ["delete_contents_on_destroy", "force_delete", "force_destroy", "skip_final_snapshot"];
/// The other fields that say how a resource is deleted.
const TERMS_OF_DELETION: [&str; 7] = [
    "delete_automated_backups",
    "deletion_policy",
    "deletion_window_in_days",
    "final_snapshot_identifier",
    "force_detach_policies",
    "recovery_window_in_days",
    "skip_destroy",
];

impl ResourceKind {
    pub(super) async fn create(&self, cx: &Call<'_>, marks: &Marks) -> Result<Written> {
        let (plan, config) = self.plan_create(cx).await.map_err(|error| match error {
            // Nothing has been created, so there is nothing to look for.
            Error::Retry { reason, message } => Error::Wait { reason, message },
            other => other,
        })?;

        let Applied { instance, failure, is_of_older_sdk } = cx.connection.apply(&self.schema, &plan).await?;
        let made = instance.as_ref().map_or(&Datum::Null, |instance| &instance.value);
        let failure = failure.map(|failure| self.concealer(cx, made).error(&failure));
        // Some providers answer a failed create with what was planned, which lacks the id.
        let has_id = |it: &Instance| self.schema.block.field("id").is_none() || it.value["id"].text().is_some();
        match (instance.filter(|it| failure.is_none() || has_id(it)), failure) {
            (Some(instance), failure) => {
                let is_read = failure.is_none() && is_of_older_sdk && self.quirks.reads_after_create;
                if is_read && instance.value.fulfils(&plan.value) {
                    self.made_as_planned.lock().insert(cx.object.uid().to_owned(), instance.value.clone());
                }
                let name = self.name_of(cx, &instance.value);
                let mut stored = match is_read {
                    true => self.to_store(cx, &name, &instance, marks),
                    false => Stored::new(&name, self.schema.version, &instance, Some(marks)),
                };
                stored.is_unfinished = failure.is_some();
                Ok(Written { id: Some(name), is_read, ..self.written(cx, stored, failure) })
            }
            // The name may have been taken this very moment, so what has it next is not this create's.
            (None, Some(refusal @ Error::Stop { .. })) if self.finders.choose(&config).is_conclusive() => Err(refusal),
            (None, failure) => {
                let silent = || Error::stop(Reason::ProviderFailed, "the provider answered a create with no resource");
                Ok(Written { failure: Some(failure.unwrap_or_else(silent)), ..Written::default() })
            }
        }
    }

    pub(super) async fn update(&self, cx: &Call<'_>, found: &Found) -> Result<Written> {
        match &live(found).change {
            Some(change) => self.apply_in_place(cx, found, change, &found.marks).await,
            None => Ok(Written::default()),
        }
    }

    /// A provider cannot change tags alone, so the rest of the spec is put in force with them.
    pub(super) async fn mark(&self, cx: &Call<'_>, found: &Found, marks: &Marks) -> Result<Written> {
        let prior = &live(found).instance;
        // An unmarkable resource is planned too: one that would have to be replaced is not the one that is meant.
        let change = self.compare(cx, prior, Some(marks)).await?;
        match change.filter(|it| self.tagging.is_some() || it.replacement.is_some() && marks.adopted) {
            None => Ok(self.written(cx, self.to_store(cx, cx.name, prior, marks), None)),
            Some(_) if !cx.may_update() => Err(Error::stop(
                Reason::OwnershipConflict,
                format!("marking {} needs Update in managementPolicies", cx.name),
            )),
            Some(change) => self.apply_in_place(cx, found, &change, marks).await,
        }
    }

    async fn apply_in_place(&self, cx: &Call<'_>, found: &Found, change: &Change, marks: &Marks) -> Result<Written> {
        // A provider would answer such a plan with success, and change nothing.
        if let Some(replacement) = &change.replacement {
            let fields = replacement.fields.join(", ");
            let message = format!("{} differs in {fields}, which only a replacement could change", cx.name);
            return Err(Error::stop(Reason::Immutable, message));
        }
        let prior = &live(found).instance;
        let Applied { instance, failure, .. } = cx.connection.apply(&self.schema, &change.plan).await?;
        let failure = failure.map(|failure| self.concealer(cx, &prior.value).error(&failure));
        // The older SDK answers a failed update with the planned values, and those that no read corrects would then
        // never be sent again.
        let Some(instance) = instance.filter(|_| failure.is_none()) else {
            return Ok(Written { failure, ..Written::default() });
        };
        let [old, new] = [prior, &instance].map(|it| self.name_of(cx, &it.value));
        let id = (old != new).then_some(new);
        let unshown = self.marks_on(cx, &prior.value).is_none().then_some(marks);
        let stored = Stored::new(id.as_deref().unwrap_or(cx.name), self.schema.version, &instance, unshown);
        Ok(Written { id, ..self.written(cx, stored, None) })
    }

    pub(super) async fn delete(&self, cx: &Call<'_>, found: &Found) -> Result<Written> {
        let (plugin, live) = (&cx.connection.plugin, live(found));
        let (mut prior, hide) = (live.instance.clone(), self.concealer(cx, &live.instance.value));
        match &live.change {
            Some(change) if change.replacement.is_some() && !cx.object.is_deleting() => {
                self.rehearse_create(cx).await?
            }
            // A cloud refuses to delete until it has been told that the protection is lifted.
            Some(change) if change.replacement.is_none() && cx.may_update() && self.lifts_protection(change) => {
                let Applied { instance, failure, .. } = cx.connection.apply(&self.schema, &change.plan).await?;
                failure.map_or(Ok(()), |failure| Err(hide.error(&failure)))?;
                prior = instance.unwrap_or(prior);
            }
            _ => {}
        }
        self.set_terms_of_deletion(&mut prior.value, &self.config(cx, None)?.config, cx.discards);
        let plan = plugin.plan(&self.schema, &prior, &Datum::Null).await.map_err(|it| hide.error(&it))?;
        if let Some(failure) = cx.connection.apply(&self.schema, &plan).await?.failure {
            return Err(hide.error(&failure));
        }
        Ok(self.written(cx, Stored::new(cx.name, self.schema.version, &Instance::default(), None), None))
    }

    fn lifts_protection(&self, change: &Change) -> bool {
        change.edits.iter().any(|edit| edit.from == true && self.about.protected_by.as_ref() == Some(&edit.field))
    }

    /// A provider reads these from the state, in which an import has made them up, and a last edit is not yet.
    fn set_terms_of_deletion(&self, state: &mut Datum, config: &Datum, discards: bool) {
        let is_term = |field: &&Field| {
            field.takes_value() && ERASING.iter().chain(&TERMS_OF_DELETION).any(|it| *it == field.name)
        };
        for field in self.schema.block.fields().iter().filter(is_term) {
            let erases = field.of_type == Type::Bool && ERASING.contains(&&*field.name);
            match &config[&field.name] {
                _ if erases && discards => state.set(&field.name, Datum::Bool(true)),
                Datum::Null if erases => state.set(&field.name, Datum::Bool(false)),
                Datum::Null => {}
                given => state.set(&field.name, given.clone()),
            }
        }
    }

    /// Fails if the create that is to follow a replacement's delete could not work.
    async fn rehearse_create(&self, cx: &Call<'_>) -> Result<()> {
        let (_, config) = self.plan_create(cx).await?;
        match self.named_as(cx, &config).await?.map(|other| self.name_of(cx, &other.value)) {
            Some(other) if other != cx.name => {
                let message = format!("{} is not replaced, since {other} has the name that the new one needs", cx.name);
                Err(Error::stop(Reason::OwnershipConflict, message))
            }
            _ => Ok(()),
        }
    }

    /// With the config that it is for.
    async fn plan_create(&self, cx: &Call<'_>) -> Result<(Planned, Datum)> {
        let config = self.validated(cx, self.config_of_create(cx)?).await?;
        let plan = cx.connection.plugin.plan(&self.schema, &Instance::default(), &config).await;
        Ok((plan.map_err(|failure| self.concealer(cx, &Datum::Null).error(&failure))?, config))
    }

    fn written(&self, cx: &Call<'_>, stored: Stored, failure: Option<Error>) -> Written {
        Written { state: Some(self.sealed(cx, stored)), failure, ..Written::default() }
    }
}
