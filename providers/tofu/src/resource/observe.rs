//! Reading a resource whose name is known, and planning it against its spec.

use corbel_api::Reason;
use corbel_provider::{Error, Marks, Observed, Result, State, state_secret};
use serde_json::Value;

use super::{
    Call, Found, ResourceKind,
    change::{Change, Edit},
    failure::means_absent,
    finder::{Finder, REGION},
    inputs::derived_name,
    state::Stored,
};
use crate::{
    model::{Datum, Field, public},
    plugin::{Instance, Locator},
};

/// The attributes, and the words in them, with which a cloud says that a create is not over.
const STATUS_ATTRIBUTES: [&str; 4] = ["status", "state", "provisioning_state", "cluster_status"];
const UNDER_WAY: [&str; 5] = ["creating", "pending", "provisioning", "progress", "initializing"];

/// What the writes need of an observation.
pub(super) struct Live {
    pub(super) instance: Instance,
    pub(super) change: Option<Change>,
    /// The text to keep, which stays as it is while nothing that matters has changed.
    pub(super) state: String,
}

impl ResourceKind {
    pub(super) async fn look_at(&self, cx: &Call<'_>) -> Result<Option<Found>> {
        cx.connection.variables().await?;
        let stored = self.stored(cx)?;
        let was_seen = cx.object["status"]["externalName"] == cx.name;
        // A second plan would only say again what the first has.
        let as_planned = self.made_as_planned.lock().remove(cx.object.uid()).filter(|_| cx.is_state_read);
        let needs_plan = as_planned.is_none();
        let instance = match &stored {
            Some(stored) if stored.name == cx.name => match as_planned {
                Some(value) => Some(Instance::new(value, stored.private())),
                None => self.refresh(cx, stored).await?,
            },
            // The state is of this resource's successor, so this one is gone.
            Some(_) if was_seen && !cx.only_observes() => None,
            _ => self.import_by_external_name(cx).await?,
        };
        let Some(instance) = instance else { return Ok(None) };
        let stored = stored.filter(|stored| stored.name == cx.name);
        let marks = self
            .marks_on(cx, &instance.value)
            .or(stored.as_ref().map(|it| it.marks(cx.connection.account())))
            .unwrap_or_default();

        // The kit refuses a stranger's resource, and a plan could tell of it.
        let is_in_reach = cx.owns(&marks) || marks.owner.is_none() && (cx.may_adopt || cx.only_observes());
        let change = match is_in_reach && needs_plan {
            true => self.compare(cx, &instance, marks.owner.as_ref().map(|_| &marks)).await,
            false => Ok(None),
        };
        // Neither of these needs a spec that could create the resource.
        let change = if cx.only_observes() || cx.object.is_deleting() { change.unwrap_or_default() } else { change? };

        let state = if stored.as_ref().is_some_and(|it| it.is_unfinished) {
            progress_of(&instance.value)
        } else {
            State::Available
        };
        let mut now = self.to_store(cx, cx.name, &instance, &marks).in_account(cx.connection.account());
        now.is_unfinished = state != State::Available;
        let text = cx.state.filter(|_| stored.is_some_and(|stored| self.steady(stored) == self.steady(now.clone())));
        let text = text.map_or_else(|| self.sealed(cx, now), str::to_owned);

        let is_steady = |field: &Field, value: &Datum| !self.quirks.volatile.contains(&field.name) && !is_hollow(value);
        let mut at_provider = public(&self.schema.block, &instance.value, &is_steady);
        if self.schema.block.field("id").is_none() {
            at_provider["id"] = cx.name.into();
        }
        let differences = change.iter().flat_map(|change| &change.edits).map(Edit::difference).collect();
        let live = Box::new(Live { instance, change, state: text });
        Ok(Some(Observed { state, marks, at_provider, differences, pending: Vec::new(), live }))
    }

    /// Plans the spec against a resource, which is to carry `marks` if there are any.
    pub(super) async fn compare(
        &self,
        cx: &Call<'_>,
        prior: &Instance,
        marks: Option<&Marks>,
    ) -> Result<Option<Change>> {
        let given = self.config(cx, marks)?;
        // A settled object's spec has passed already. Only its Secrets can change without it.
        let has_passed = !cx.max_age.is_zero() && cx.inputs.is_empty() && given.missing.is_empty();
        let config = if has_passed { given.config } else { self.validated(cx, given).await? };
        self.compare_with(cx, prior, &config).await
    }

    pub(super) async fn compare_with(&self, cx: &Call<'_>, prior: &Instance, config: &Datum) -> Result<Option<Change>> {
        let hide = self.concealer(cx, &prior.value);
        let plan = cx.connection.plugin.plan(&self.schema, prior, config).await.map_err(|it| hide.error(&it))?;
        Ok(self.change(cx, &prior.value, config, plan, &hide))
    }

    /// The text for the state Secret.
    pub(super) fn sealed(&self, cx: &Call<'_>, stored: Stored) -> String {
        self.seal.close(&self.schema.name, &stored.in_account(cx.connection.account()))
    }

    pub(super) fn stored(&self, cx: &Call<'_>) -> Result<Option<Stored>> {
        let broken = || {
            let message = format!(
                "the state in Secret {} has been edited, or the key that sealed it is lost. Restore that; or remove \
                 the Secret's key `state`, and the resource is imported anew, under allowAdoption if it has no tags",
                state_secret(cx.object),
            );
            Error::stop(Reason::BrokenState, message)
        };
        cx.state.map(|text| self.seal.open(&self.schema.name, text).ok_or_else(broken)).transpose()
    }

    /// The state of a resource that has just been read. `marks` go into it unless the resource shows its own.
    pub(super) fn to_store(&self, cx: &Call<'_>, name: &str, read: &Instance, marks: &Marks) -> Stored {
        Stored::new(name, self.schema.version, read, self.marks_on(cx, &read.value).is_none().then_some(marks))
    }

    fn steady(&self, mut stored: Stored) -> Stored {
        if let Value::Object(attributes) = &mut stored.attributes {
            attributes.retain(|name, _| !self.quirks.volatile.contains(name));
        }
        drop_hollow(&mut stored.attributes);
        stored
    }

    /// Nothing if it carries none.
    pub(super) fn marks_on(&self, cx: &Call<'_>, resource: &Datum) -> Option<Marks> {
        let known: Vec<&Marks> = [Some(cx.marks), cx.predecessor].into_iter().flatten().collect();
        Some(self.tagging.as_ref()?.read(resource, &known)).filter(|marks| marks.owner.is_some())
    }

    /// The external name that a resource gets.
    pub(super) fn name_of(&self, cx: &Call<'_>, resource: &Datum) -> String {
        self.own_name(resource).map_or_else(|| derived_name(cx), str::to_owned)
    }

    pub(crate) fn importable_name<'a>(&self, resource: &'a Datum) -> Option<&'a str> {
        self.own_name(resource).filter(|_| !self.is_never_imported)
    }

    fn own_name<'a>(&self, resource: &'a Datum) -> Option<&'a str> {
        let is_public = |name: &&str| self.schema.block.field(name).is_some_and(|field| !field.is_secret);
        ["id", "arn", "name"].into_iter().filter(is_public).find_map(|name| resource[name].text())
    }

    /// Brings a state to this release of the provider, and reads its resource.
    pub(super) async fn refresh(&self, cx: &Call<'_>, stored: &Stored) -> Result<Option<Instance>> {
        if stored.attributes.is_null() {
            return Ok(None);
        }
        // A shard that has yet to install a release would drop what that has added to the state.
        if stored.schema_version > self.schema.version {
            return Err(Error::wait(Reason::Waiting, "its state needs a later release of the provider than runs here"));
        }
        let plugin = &cx.connection.plugin;
        let value = plugin.upgrade(&self.schema, stored.schema_version, &stored.attributes).await;
        // Which of the values are secret is not known before they have been read.
        let value =
            value.map_err(|it| self.concealer(cx, &Datum::Null).with([stored.attributes.to_string()]).error(&it))?;
        let known = Instance::new(value.clone(), stored.private());
        if cx.is_state_read {
            return Ok(Some(known));
        }
        plugin.read(&self.schema, known).await.map_err(|failure| self.concealer(cx, &value).error(&failure))
    }

    /// Not every id is one that imports, so the spec's names are tried too.
    pub(super) async fn import_by_external_name(&self, cx: &Call<'_>) -> Result<Option<Instance>> {
        let config = self.config_of_create(cx)?.config;
        let by_id = self.import(cx, Locator::Id(cx.name.to_owned()), &config).await;
        let (Ok(None) | Err(Error::Stop { .. }), Finder::Name(names)) = (&by_id, self.finders.choose(&config)) else {
            return by_id;
        };
        let locator = self.finders.locator(&names, cx.connection.variables().await?);
        match self.import(cx, locator, &config).await? {
            Some(found) if self.name_of(cx, &found.value) == cx.name => Ok(Some(found)),
            _ => by_id,
        }
    }

    /// Looks in the region that `config` names.
    pub(super) async fn import(&self, cx: &Call<'_>, mut locator: Locator, config: &Datum) -> Result<Option<Instance>> {
        if self.is_never_imported {
            return Err(Error::stop(Reason::BrokenState, format!("{} has no state, and cannot be imported", cx.name)));
        }
        if let (Locator::Id(id), Some(region)) = (&mut locator, config[REGION].text())
            && self.quirks.takes_region_in_import_ids
        {
            *id = format!("{id}@{region}");
        }
        let plugin = &cx.connection.plugin;
        let found = match plugin.import(&self.schema, &locator).await {
            Ok(Some(stub)) => plugin.read(&self.schema, stub).await,
            Err(failure) if !means_absent(&failure) => Err(failure),
            _ => Ok(None),
        };
        found.map_err(|failure| self.concealer(cx, &Datum::Null).error(&failure))
    }
}

/// The older SDK gives an empty collection as null after a write, and as empty after a read.
fn is_hollow(value: &Datum) -> bool {
    matches!(value, Datum::List(_) | Datum::Map(_)) && value.is_empty()
}

fn drop_hollow(value: &mut Value) {
    match value {
        Value::Array(items) if items.is_empty() => *value = Value::Null,
        Value::Object(fields) if fields.is_empty() => *value = Value::Null,
        Value::Array(items) => items.iter_mut().for_each(drop_hollow),
        Value::Object(fields) => fields.values_mut().for_each(drop_hollow),
        _ => {}
    }
}

fn progress_of(resource: &Datum) -> State {
    let Some(status) = STATUS_ATTRIBUTES.iter().find_map(|name| resource[name].text()) else { return State::Available };
    match status.to_lowercase() {
        word if word.contains("fail") => State::Broken(status.to_owned()),
        word if UNDER_WAY.iter().any(|it| word.contains(it)) => State::Unavailable(status.to_owned()),
        _ => State::Available,
    }
}
