//! A kind as a value, which can be made at run time. The reconciler knows no other.

use std::{any::Any, marker::PhantomData};

use async_trait::async_trait;
use corbel_api::{Effect, OnClaimDeletion};
use serde_json::Value;

use crate::{
    change::{FieldChange, effect_of},
    context::{Context, Observed, Types},
    credentials::Details,
    error::{Error, Result},
    marks::Marks,
    password::{Password, PasswordSpec, SecretKeyRef},
    provider::Provider,
};

/// The [`Types`] of every [`DynamicKind`].
pub struct Untyped<P>(PhantomData<P>);

impl<P: Provider> Types for Untyped<P> {
    type Provider = P;
    type Parameters = Value;
    type Observation = Value;
    type Live = Box<dyn Any + Send + Sync>;
}

pub(crate) type Call<'a, P> = Context<'a, Untyped<P>>;
pub(crate) type Found<P> = Observed<Untyped<P>>;

/// What the kit knows about a kind. A field without a comment is the constant of that name in [`crate::Kind`].
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "`Kind` describes them")]
pub struct Description {
    pub kind: String,
    pub plural: String,
    pub description: String,
    pub effects: Vec<(String, Effect)>,
    pub rules: Vec<(String, String)>,
    pub stateful: bool,
    pub on_claim_deletion: OnClaimDeletion,
    pub replaceable: bool,
    pub protected_by: Option<String>,
    pub filled_by: Option<String>,
    pub adopted_with: Option<Vec<String>>,
    pub restored_with: Vec<String>,
    pub name_limit: usize,
    pub poll_every: u32,
    pub calls_per_poll: u32,
    pub columns: Vec<(String, String)>,
    /// Whether the external system names a new resource. The intent to create one is then stored first.
    pub assigns_ids: bool,
    /// Whether a create, update or delete may block for long. It then runs beside the queue.
    pub is_slow: bool,
    /// Whether resources can carry marks. Otherwise only the state shows whose one is.
    pub carries_marks: bool,
    /// The parameters that go back to their default when they leave the spec.
    pub resets_itself: Vec<String>,
}

impl Description {
    /// A kind without data, whose resources take the name that they are given.
    pub fn new(kind: &str, plural: &str, description: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            description: description.to_owned(),
            effects: Vec::new(),
            rules: Vec::new(),
            stateful: false,
            on_claim_deletion: OnClaimDeletion::Keep,
            replaceable: false,
            protected_by: None,
            filled_by: None,
            adopted_with: None,
            restored_with: Vec::new(),
            name_limit: 63,
            poll_every: 1,
            calls_per_poll: 1,
            columns: Vec::new(),
            assigns_ids: false,
            is_slow: false,
            carries_marks: true,
            resets_itself: Vec::new(),
        }
    }

    /// The effect of `field`, which may go on with `.KEY`.
    pub(crate) fn effect_of(&self, field: &str) -> Option<Effect> {
        effect_of(field, &self.effects)
    }
}

/// What `forProvider` says to the kit itself.
#[derive(Default)]
pub struct Reading {
    /// See [`crate::Kind::external_name`].
    pub external_name: Option<String>,
    /// See [`crate::Kind::password`].
    pub password: Option<PasswordSpec>,
    /// The values that calls need, as [`Context::inputs`].
    pub inputs: Vec<SecretKeyRef>,
    /// `status.guarantee`, for a kind that [assigns ids](Description::assigns_ids).
    pub guarantee: Option<&'static str>,
}

/// A write to the external system. Each is the method of that name in [`crate::Kind`], with the same rules.
#[expect(missing_docs, reason = "`Kind` describes them")]
pub enum Request<'a, P: Provider> {
    Create(&'a Marks, Option<&'a Password>),
    Update(&'a Found<P>),
    Delete(&'a Found<P>),
    Close(&'a Found<P>),
    Mark(&'a Found<P>, &'a Marks),
    SetPassword(&'a Found<P>, &'a Password),
    DeleteCopy(&'a str),
}

/// What the kit is to store after a write.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Written {
    /// The name that the external system has given a new resource, which is [`Context::name`] from now on.
    pub id: Option<String>,
    /// Anything that later calls need, as [`Context::state`]. It is kept in a Secret.
    pub state: Option<String>,
    /// Whether a create has ended by reading the resource into that state. It is then not read again in this pass.
    pub is_read: bool,
    /// Why the write has stopped part of the way. After a create without an id, the resource may exist.
    pub failure: Option<Error>,
}

/// A change that only deleting the resource and creating it anew can make.
#[derive(Clone)]
pub struct Replacement {
    /// The fields that cannot be changed.
    pub fields: Vec<String>,
    /// Tells this change of this resource from others.
    pub token: String,
}

/// What came of looking for a resource whose id is not known.
pub enum Search {
    /// This one carries the object's marks.
    Found(Written),
    /// None does.
    Absent,
    /// The external system cannot be asked that. After an interrupted create, the kit then stops and asks a person.
    Impossible,
}

/// One kind of managed resource. The methods that [`crate::Kind`] has too follow its rules.
#[async_trait]
#[expect(missing_docs, reason = "`Kind` describes them")]
pub trait DynamicKind<P: Provider>: Send + Sync + 'static {
    /// What the kit knows about the kind.
    fn description(&self) -> &Description;

    /// The structural schemas of `spec.forProvider` and `status.atProvider`.
    fn schemas(&self) -> [Value; 2];

    /// Checks `forProvider`. No other method is given parameters that this has refused.
    fn read(&self, _parameters: &Value) -> Result<Reading, serde_json::Error> {
        Ok(Reading::default())
    }

    fn refine(&self, _change: &mut FieldChange, _old: &Value, _new: &Value) {}

    async fn observe(&self, cx: &Call<'_, P>) -> Result<Option<Found<P>>>;

    /// For a kind that [assigns ids](Description::assigns_ids), this comes before every create. [`Context::name`] is
    /// then the name that the kit would have chosen, or the id of a resource that is gone.
    async fn search(&self, _cx: &Call<'_, P>) -> Result<Search> {
        Ok(Search::Impossible)
    }

    /// Goes into [`crate::CREATE_PENDING`] before a create, so that a search can tell what was asked for.
    fn intent(&self, _cx: &Call<'_, P>) -> Option<String> {
        None
    }

    /// The state to keep for a resource that is this object's, where reading it can change that.
    fn state(&self, _found: &Found<P>) -> Option<String> {
        None
    }

    /// What keeps [`Observed::differences`] from being removed in place. The kit holds it until a person consents.
    fn replacement(&self, _found: &Found<P>) -> Option<Replacement> {
        None
    }

    /// Makes a write.
    async fn write(&self, cx: &Call<'_, P>, request: Request<'_, P>) -> Result<Written>;

    fn copy_name(&self, _cx: &Call<'_, P>) -> Option<String> {
        None
    }

    async fn copies(&self, _cx: &Call<'_, P>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn connection_details(&self, _: &Call<'_, P>, _: &Found<P>, _: Option<&Password>) -> Result<Option<Details>> {
        Ok(Some(Details::new()))
    }
}
