//! Looking before a create: for a resource that an earlier one has made, and for a stranger's of the same name.

use corbel_api::{Reason, keys};
use corbel_provider::{CREATE_PENDING, Error, Marks, Result, Search, Written};
use serde_json::{Value, json};

use super::{
    Call, ResourceKind,
    finder::{Finder, REGION},
    state::Stored,
};
use crate::{
    model::{Datum, Reader},
    plugin::{Failure, Instance, Locator, TypeSchema},
    quirks::MarkQuery,
};

impl ResourceKind {
    pub(super) async fn look_for(&self, cx: &Call<'_>) -> Result<Search> {
        let (stored, pending) = (self.stored(cx)?, cx.object.annotation(CREATE_PENDING));
        let config = self.config_of_create(cx)?.config;
        let finder = self.finders.choose(&config);
        // An earlier object's state does not show whose resource has its name today.
        let is_new = pending.is_none() && cx.object.annotation(keys::EXTERNAL_NAME).is_none();
        if let Some(stored) = stored.as_ref().filter(|it| !is_new || !self.could_be_a_namesake(cx, it, &finder))
            && self.refresh(cx, stored).await?.is_some()
        {
            return Ok(Search::Found(Written { id: Some(stored.name.clone()), ..Written::default() }));
        }
        if pending.is_none() && cx.object.is_deleting() {
            return Ok(Search::Absent);
        }
        if pending.is_none() && stored.is_none() {
            self.refuse_to_create_an_import(cx)?;
        }
        // The create that was cut short may have asked for another name.
        if pending.is_some_and(|pending| pending.split(' ').nth(1) != Some(&self.intent_of(cx, &finder))) {
            return Ok(Search::Impossible);
        }

        let (marked, could_look) = match &finder {
            Finder::Name(_) => (None, true),
            Finder::Query(query, source) => {
                (self.first_owned(cx, self.query(cx, query, source, &config).await?, &config).await?, true)
            }
            Finder::Listing(listing) => match self.listed(cx, listing, &config).await {
                Ok(locator) => (self.first_owned(cx, Vec::from_iter(locator), &config).await?, true),
                Err(error @ Error::Retry { .. }) => return Err(error),
                // The right to list everything is not one that a create should need.
                Err(_) => (None, false),
            },
            Finder::None => (None, false),
        };
        let found = if marked.is_some() { marked } else { self.named_as(cx, &config).await? };
        let was_deleted = |name: &str| stored.as_ref().is_some_and(|it| it.attributes.is_null() && it.name == name);
        match found {
            Some(found) if pending.is_none() && !is_new && was_deleted(&self.name_of(cx, &found.value)) => {
                Err(Error::wait(Reason::Deleting, format!("{} has been deleted, and still shows", cx.name)))
            }
            Some(found) => self.judge(cx, &found, pending.is_some(), &finder),
            None if !could_look || pending.is_some() && !finder.is_conclusive() => Ok(Search::Impossible),
            None => Ok(Search::Absent),
        }
    }

    /// A state from another cluster is safe to follow, since its resource must still be taken over.
    fn could_be_a_namesake(&self, cx: &Call<'_>, stored: &Stored, finder: &Finder<'_>) -> bool {
        let holder = stored.marks(cx.connection.account()).holder;
        matches!(finder, Finder::Name(_)) && (holder.is_none() || holder == cx.marks.holder)
    }

    /// The resource, whoever's it is, that has the name which `config` asks for. Some creates would take it over.
    pub(super) async fn named_as(&self, cx: &Call<'_>, config: &Datum) -> Result<Option<Instance>> {
        let Finder::Name(names) = self.finders.choose(config) else {
            // Many types are imported by their name without saying so. The others refuse it, or find nothing.
            let Some(name) = config["name"].text() else { return Ok(None) };
            let guess = self.import(cx, Locator::Id(name.to_owned()), config).await;
            return Ok(guess.ok().flatten().filter(|found| self.importable_name(&found.value) == Some(name)));
        };
        match self.import(cx, self.finders.locator(&names, cx.connection.variables().await?), config).await {
            // The provider's validation has better words for a name that is not legal.
            Err(refusal @ Error::Stop { .. }) if !cx.only_observes() => {
                self.validated(cx, self.config_of_create(cx)?).await.and(Err(refusal))
            }
            found => found,
        }
    }

    /// Proves later that this very object has found the place empty, and has then asked for a resource in it.
    pub(super) fn intent_of(&self, cx: &Call<'_>, finder: &Finder<'_>) -> String {
        let place = match finder {
            Finder::Name(names) => Datum::Map(names.clone()).to_state(),
            _ => cx.parameters[REGION].clone(),
        };
        self.seal.of("intent", &json!([cx.object.uid(), place]).to_string())
    }

    /// An id that a person has given, and that leads nowhere, is a slip or the wrong account.
    fn refuse_to_create_an_import(&self, cx: &Call<'_>) -> Result<()> {
        let is_given = cx.object.annotation(keys::EXTERNAL_NAME) == Some(cx.name);
        let was_seen =
            cx.object["status"]["externalName"].is_string() || cx.object.annotation(keys::PROVISIONED).is_some();
        let name_field = self.finders.generated_name.as_ref().and_then(|name| self.schema.block.field(name));
        let names_a_new_one =
            self.takes_external_name(cx) && name_field.is_some_and(|it| cx.parameters[&it.key].is_null());
        if !is_given || was_seen || names_a_new_one {
            return Ok(());
        }
        let message =
            format!("{} does not exist. Correct {}, or remove it to create a resource", cx.name, keys::EXTERNAL_NAME);
        Err(Error::stop(Reason::NotFound, message))
    }

    fn judge(&self, cx: &Call<'_>, instance: &Instance, is_pending: bool, finder: &Finder<'_>) -> Result<Search> {
        let name = self.name_of(cx, &instance.value);
        let marks = match self.marks_on(cx, &instance.value) {
            Some(marks) => marks,
            None if !is_pending => Marks::default(),
            // The name was free a moment before the create, and no mark could tell more.
            None if self.tagging.is_none() && finder.is_conclusive() => cx.marks.clone(),
            None => return Ok(Search::Impossible),
        };
        let state = match () {
            () if cx.only_observes() => None,
            () if cx.owns(&marks) || marks.owner.is_none() && cx.may_adopt => {
                let mut stored = self.to_store(cx, &name, instance, &marks);
                stored.is_unfinished = is_pending;
                Some(self.sealed(cx, stored))
            }
            () if cx.object.is_deleting() => return Ok(Search::Absent),
            // Nothing of it is stored: its state would give its secret values away, and its id would outlast a corrected name.
            () => {
                let why = match marks.owner {
                    Some(_) => "belongs to another object, so it is left alone",
                    None => {
                        "nothing shows that it is this object's; to adopt it, set allowAdoption in the provider config"
                    }
                };
                return Err(Error::stop(Reason::OwnershipConflict, format!("{name} exists, and {why}")));
            }
        };
        Ok(Search::Found(Written { id: Some(name), state, ..Written::default() }))
    }

    async fn first_owned(&self, cx: &Call<'_>, candidates: Vec<Locator>, config: &Datum) -> Result<Option<Instance>> {
        for candidate in candidates {
            if let Some(found) = self.import(cx, candidate, config).await?.filter(|it| self.is_owned(cx, &it.value)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn is_owned(&self, cx: &Call<'_>, resource: &Datum) -> bool {
        self.marks_on(cx, resource).is_some_and(|marks| cx.owns(&marks))
    }

    async fn query(
        &self,
        cx: &Call<'_>,
        query: &MarkQuery,
        source: &TypeSchema,
        config: &Datum,
    ) -> Result<Vec<Locator>> {
        let (key, owner) = self.tagging.as_ref().map(|tagging| tagging.owner_tag(cx.marks)).unwrap_or_default();
        let with = query
            .with
            .to_string()
            .replace("\"$KEY\"", &json!(key).to_string())
            .replace("\"$OWNER\"", &json!(owner).to_string());
        let arguments = arguments(source, &with.parse().unwrap_or_default(), config);
        let found = async { cx.connection.plugin.read_data(source, &arguments?).await };
        let found = found.await.map_err(|failure| self.concealer(cx, &Datum::Null).error(&failure))?;
        let id = |item: &Datum| match &query.arn {
            Some(attribute) => item[attribute].text()?.rsplit('/').next().map(str::to_owned),
            None => item.text().map(str::to_owned),
        };
        Ok(found[&query.ids].items().iter().filter_map(id).map(Locator::Id).collect())
    }

    async fn listed(&self, cx: &Call<'_>, listing: &TypeSchema, config: &Datum) -> Result<Option<Locator>> {
        let found = async {
            let arguments = arguments(listing, &Value::Null, config)?;
            cx.connection.plugin.find_listed(listing, &arguments, |value| self.is_owned(cx, value)).await
        };
        found.await.map_err(|failure| self.concealer(cx, &Datum::Null).error(&failure))
    }
}

/// The config of a data source or a listing, in the resource's region.
fn arguments(schema: &TypeSchema, given: &Value, resource: &Datum) -> Result<Datum, Failure> {
    let given =
        Reader::without_secrets().read(&schema.block, given).map_err(|misfit| Failure::Reported(vec![misfit]))?;
    let mut arguments = given.config;
    if schema.block.field(REGION).is_some_and(|field| field.is_settable) {
        arguments.set(REGION, resource[REGION].clone());
    }
    Ok(arguments)
}
