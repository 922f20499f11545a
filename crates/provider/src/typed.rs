//! Makes a value of a [`Kind`].

use std::marker::PhantomData;

use async_trait::async_trait;
use corbel_api::{Reason, schema::structural};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    change::FieldChange,
    context::{Context, Observed},
    credentials::Details,
    dynamic::{Call, Description, DynamicKind, Found, Reading, Request, Written},
    error::{Error, Result},
    kind::Kind,
    password::Password,
};

pub(crate) struct Typed<K>(Description, PhantomData<K>);

impl<K: Kind> Typed<K> {
    pub(crate) fn new() -> Self {
        let words = |words: &[&str]| words.iter().map(ToString::to_string).collect();
        let pairs = |pairs: &[(&str, &str)]| pairs.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect();
        let description = Description {
            effects: K::EFFECTS.iter().map(|(field, effect)| (field.to_string(), *effect)).collect(),
            rules: pairs(K::RULES),
            stateful: K::STATEFUL,
            on_claim_deletion: K::ON_CLAIM_DELETION,
            replaceable: K::REPLACEABLE,
            protected_by: K::PROTECTED_BY.map(str::to_owned),
            filled_by: K::FILLED_BY.map(str::to_owned),
            adopted_with: K::ADOPTED_WITH.map(words),
            restored_with: words(K::RESTORED_WITH),
            name_limit: K::NAME_LIMIT,
            poll_every: K::POLL_EVERY,
            calls_per_poll: K::CALLS_PER_POLL,
            columns: pairs(K::COLUMNS),
            ..Description::new(K::KIND, K::PLURAL, K::DESCRIPTION)
        };
        Self(description, PhantomData)
    }
}

/// The parts of a call that are JSON, in the kind's own types.
struct Parsed<'a, K: Kind>(&'a Call<'a, K::Provider>, K::Parameters, Option<K::Observation>);

impl<'a, K: Kind> Parsed<'a, K> {
    fn of(cx: &'a Call<'a, K::Provider>) -> Result<Self> {
        let parameters = K::Parameters::deserialize(cx.parameters);
        let parameters = parameters.map_err(|error| Error::stop(Reason::InvalidSpec, error.to_string()))?;
        Ok(Self(cx, parameters, cx.previous.and_then(|stored| K::Observation::deserialize(stored).ok())))
    }

    fn context(&self) -> Context<'_, K> {
        let Self(cx, parameters, previous) = self;
        Context {
            connection: cx.connection,
            object: cx.object,
            name: cx.name,
            parameters,
            previous: previous.as_ref(),
            marks: cx.marks,
            may_adopt: cx.may_adopt,
            predecessor: cx.predecessor,
            restore_from: cx.restore_from,
            discards: cx.discards,
            max_age: cx.max_age,
            state: cx.state,
            is_state_read: cx.is_state_read,
            inputs: cx.inputs,
        }
    }
}

fn own<K: Kind>(found: &Found<K::Provider>) -> &Observed<K> {
    found.live.downcast_ref().expect("a kind is handed only what it has observed")
}

#[async_trait]
impl<K: Kind> DynamicKind<K::Provider> for Typed<K> {
    fn description(&self) -> &Description {
        &self.0
    }

    fn schemas(&self) -> [Value; 2] {
        [structural::<K::Parameters>(), structural::<K::Observation>()]
    }

    fn read(&self, parameters: &Value) -> Result<Reading, serde_json::Error> {
        let parameters = K::Parameters::deserialize(parameters)?;
        Ok(Reading {
            external_name: K::external_name(&parameters),
            password: K::password(&parameters),
            ..Reading::default()
        })
    }

    fn refine(&self, change: &mut FieldChange, old: &Value, new: &Value) {
        K::refine(change, old, new);
    }

    async fn observe(&self, cx: &Call<'_, K::Provider>) -> Result<Option<Found<K::Provider>>> {
        Ok(K::observe(&Parsed::of(cx)?.context()).await?.map(|observed| Found {
            state: observed.state.clone(),
            marks: observed.marks.clone(),
            at_provider: json!(observed.at_provider),
            differences: observed.differences.clone(),
            pending: observed.pending.clone(),
            live: Box::new(observed),
        }))
    }

    async fn write(&self, cx: &Call<'_, K::Provider>, request: Request<'_, K::Provider>) -> Result<Written> {
        let parsed = Parsed::of(cx)?;
        let cx = &parsed.context();
        match request {
            Request::Create(marks, password) => K::create(cx, marks, password).await?,
            Request::Update(found) => K::update(cx, own(found)).await?,
            Request::Delete(found) => K::delete(cx, own(found)).await?,
            Request::Close(found) => K::close(cx, own(found)).await?,
            Request::Mark(found, marks) => K::mark(cx, own(found), marks).await?,
            Request::SetPassword(found, password) => K::set_password(cx, own(found), password).await?,
            Request::DeleteCopy(name) => K::delete_copy(cx, name).await?,
        }
        Ok(Written::default())
    }

    fn copy_name(&self, cx: &Call<'_, K::Provider>) -> Option<String> {
        K::copy_name(&Parsed::of(cx).ok()?.context())
    }

    async fn copies(&self, cx: &Call<'_, K::Provider>) -> Result<Vec<String>> {
        K::copies(&Parsed::of(cx)?.context()).await
    }

    async fn connection_details(
        &self,
        cx: &Call<'_, K::Provider>,
        found: &Found<K::Provider>,
        password: Option<&Password>,
    ) -> Result<Option<Details>> {
        K::connection_details(&Parsed::of(cx)?.context(), own(found), password).await
    }
}
