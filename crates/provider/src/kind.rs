//! A kind that is known at compile time.

use corbel_api::{Effect, OnClaimDeletion};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    change::FieldChange,
    context::{Context, Observed, Types},
    credentials::Details,
    error::Result,
    marks::Marks,
    password::{Password, PasswordSpec},
    provider::Provider,
};

/// One kind of managed resource.
///
/// The kit calls a write only after a fresh [`Kind::observe`], and only for a resource that is this object's. Any call
/// may be repeated after a crash.
pub trait Kind: Sized + Send + Sync + 'static {
    /// The kind, in CamelCase.
    const KIND: &'static str;
    /// The plural, in lower case.
    const PLURAL: &'static str;
    /// One sentence for the CRD.
    const DESCRIPTION: &'static str;
    /// How a change to each field of [`Kind::Parameters`] takes effect.
    const EFFECTS: &'static [(&'static str, Effect)];
    /// CEL rules and their messages for the whole object, which may read `oldSelf.status`.
    const RULES: &'static [(&'static str, &'static str)] = &[];
    /// Whether the resource holds data. If such a one vanishes, that is reported; any other is created again.
    const STATEFUL: bool = false;
    /// What becomes of a stateful resource when its claim is deleted.
    const ON_CLAIM_DELETION: OnClaimDeletion = OnClaimDeletion::Keep;
    /// Whether data that depends on the resource could do with another, as with a subnet group but not with a key.
    const REPLACEABLE: bool = false;
    /// The parameter that, while it is true, holds up deletion.
    const PROTECTED_BY: Option<&'static str> = None;
    /// The parameter that names data to start with.
    const FILLED_BY: Option<&'static str> = None;
    /// Lets a claim adopt such a resource. Only these parameters count until the claim changes others, so all the
    /// required ones must be here.
    const ADOPTED_WITH: Option<&'static [&'static str]> = None;
    /// The fields of [`Kind::Observation`] that are the parameters with which an adopted resource is restored.
    const RESTORED_WITH: &'static [&'static str] = &[];
    /// The longest name that the external system takes.
    const NAME_LIMIT: usize = 63;
    /// A settled resource is looked at once in this many poll intervals.
    const POLL_EVERY: u32 = 1;
    /// What such a look counts as against [`Provider::poll_rate`]; 0 if many share one listing.
    const CALLS_PER_POLL: u32 = 1;
    /// Columns for kubectl: a heading, and a field of [`Kind::Observation`].
    const COLUMNS: &'static [(&'static str, &'static str)] = &[];

    /// The provider that the kind belongs to.
    type Provider: Provider;
    /// `spec.forProvider`.
    type Parameters: DeserializeOwned + JsonSchema + Send + Sync;
    /// `status.atProvider`. It must not change while the resource does not, and must hold nothing secret.
    type Observation: Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// Whatever [`Kind::observe`] wants to hand to the writes.
    type Live: Send + Sync;

    /// The external name, if the parameters give one. Otherwise the kit derives it. A recorded name wins over both.
    fn external_name(_parameters: &Self::Parameters) -> Option<String> {
        None
    }

    /// Where the resource's password comes from, if it has one that the kit should keep.
    fn password(_parameters: &Self::Parameters) -> Option<PasswordSpec> {
        None
    }

    /// Corrects the effect of an edit where that depends on the values, as for a shrink. `old` and `new` are the
    /// whole of `forProvider`.
    fn refine(_change: &mut FieldChange, _old: &Value, _new: &Value) {}

    /// Reads the resource called [`Context::name`] and compares it with the parameters. `None` means surely absent.
    fn observe(cx: &Context<'_, Self>) -> impl Future<Output = Result<Option<Observed<Self>>>> + Send;

    /// Creates the resource with `marks` on it, in one step if the system allows. It must fail if the name is taken.
    ///
    /// A kind that cannot set `password` here stores [`Marks::with_stale_password`], and the kit sets it afterwards.
    fn create(
        cx: &Context<'_, Self>,
        marks: &Marks,
        password: Option<&Password>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Removes some or all of [`Observed::differences`]. It is called again while any are left.
    fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> impl Future<Output = Result<()>> + Send;

    /// Starts the deletion. The kit then observes until the resource is absent.
    fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> impl Future<Output = Result<()>> + Send;

    /// Keeps the resource of a deleted claim from being used. A later [`Kind::update`] or [`Kind::create`] undoes it.
    fn close(_cx: &Context<'_, Self>, _observed: &Observed<Self>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// The name of the copy that [`Kind::delete`] or [`Kind::close`] leaves, such as a final snapshot.
    fn copy_name(_cx: &Context<'_, Self>) -> Option<String> {
        None
    }

    /// The copies that resources of this name have left, and that the object [owns](Context::owns); the oldest first.
    fn copies(_cx: &Context<'_, Self>) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Deletes one of [`Kind::copies`].
    fn delete_copy(_cx: &Context<'_, Self>, _name: &str) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Stores `marks` on the resource, and changes nothing else.
    fn mark(
        cx: &Context<'_, Self>,
        observed: &Observed<Self>,
        marks: &Marks,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Sets the password. The kit then marks its version, and publishes it once the resource accepts changes again.
    fn set_password(
        _cx: &Context<'_, Self>,
        _observed: &Observed<Self>,
        _password: &Password,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// The whole connection Secret, or `None` while any part is unknown. `password` is the one in force, if the kit
    /// knows it.
    fn connection_details(
        _cx: &Context<'_, Self>,
        _observed: &Observed<Self>,
        _password: Option<&Password>,
    ) -> impl Future<Output = Result<Option<Details>>> + Send {
        async { Ok(Some(Details::new())) }
    }
}

impl<K: Kind> Types for K {
    type Provider = K::Provider;
    type Parameters = K::Parameters;
    type Observation = K::Observation;
    type Live = K::Live;
}
