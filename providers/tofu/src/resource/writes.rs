//! Creating, changing and deleting. Whatever state an apply answers with is kept, also beside an error.

use corbel_api::Reason;
use corbel_provider::{Error, Marks, Result, Written};

use super::{Call, Found, ResourceKind, change::Change, live, state::Stored};
use crate::{
    model::Datum,
    plugin::{Applied, Instance},
};

impl ResourceKind {
    pub(super) async fn create(&self, cx: &Call<'_>, marks: &Marks) -> Result<Written> {
        let prepare = async {
            let config = self.validated(cx, self.config_of_create(cx)?).await?;
            let plan = cx.connection.plugin.plan(&self.schema, &Instance::default(), &config).await;
            Ok((plan.map_err(|failure| self.concealer(cx, &Datum::Null).error(&failure))?, config))
        };
        let (plan, config) = prepare.await.map_err(|error| match error {
            // Nothing has been created, so there is nothing to look for.
            Error::Retry { reason, message } => Error::Wait { reason, message },
            other => other,
        })?;

        let Applied { instance, failure } = cx.connection.apply(&self.schema, &plan).await?;
        let made = instance.as_ref().map_or(&Datum::Null, |instance| &instance.value);
        let failure = failure.map(|failure| self.concealer(cx, made).error(&failure));
        // Some providers answer a failed create with what was planned, which lacks the id.
        let has_id = |it: &Instance| self.schema.block.field("id").is_none() || it.value["id"].text().is_some();
        match (instance.filter(|it| failure.is_none() || has_id(it)), failure) {
            (Some(instance), failure) => {
                let mut stored =
                    Stored::new(&self.name_of(cx, &instance.value), self.schema.version, &instance, Some(marks));
                stored.is_unfinished = failure.is_some();
                Ok(Written { id: Some(stored.name.clone()), ..self.written(&stored, failure) })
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
            None => Ok(self.written(&self.to_store(cx, cx.name, prior, marks), None)),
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
        let Applied { instance, failure } = cx.connection.apply(&self.schema, &change.plan).await?;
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
        Ok(Written { id, ..self.written(&stored, None) })
    }

    pub(super) async fn delete(&self, cx: &Call<'_>, found: &Found) -> Result<Written> {
        let prior = &live(found).instance;
        let hide = self.concealer(cx, &prior.value);
        let plan = cx.connection.plugin.plan(&self.schema, prior, &Datum::Null).await.map_err(|it| hide.error(&it))?;
        if let Some(failure) = cx.connection.apply(&self.schema, &plan).await?.failure {
            return Err(hide.error(&failure));
        }
        Ok(self.written(&Stored::new(cx.name, self.schema.version, &Instance::default(), None), None))
    }

    fn written(&self, stored: &Stored, failure: Option<Error>) -> Written {
        Written { id: None, state: Some(self.seal.close(&self.schema.name, stored)), failure }
    }
}
