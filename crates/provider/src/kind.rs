//! What a provider supplies. Everything else is the kit's.

use std::{collections::BTreeMap, time::Duration};

use corbel_api::{Object, OnClaimDeletion, PendingChange, keys};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Credentials, Difference, Effect, FieldChange, Marks, Password, PasswordSpec, Result, SecretRef};

/// The keys and values of a connection Secret.
pub type Details = BTreeMap<String, String>;

/// An external system, and how its provider configs lead to it.
pub trait Provider: Send + Sync + 'static {
    /// The API group of the provider's kinds, which are served at `v1alpha1`.
    const GROUP: &'static str;
    /// How long reads may lag behind a write. For that long an accepted write is not sent again.
    const READ_LAG: Duration = Duration::ZERO;
    /// CEL rules and their messages for the `spec` of a namespaced `ProviderConfig`. The API server may hold older
    /// rules, so [`Provider::connect`] must check them too.
    const NAMESPACED_RULES: &'static [(&'static str, &'static str)] = &[];

    /// The `spec` of both provider configs. The kit adds `allowedNamespaces` and `allowAdoption`.
    type Config: DeserializeOwned + JsonSchema + Send + Sync;
    /// What the kinds make their calls with.
    type Connection: Send + Sync;

    /// The Secrets that `config` needs. The kit reads them, watches them and keeps them from being deleted.
    fn secrets(config: &Self::Config) -> Vec<&SecretRef>;

    /// Called on every pass, so connections should be cached under [`Credentials::fingerprint`].
    fn connect(
        &self,
        config: &Self::Config,
        credentials: &Credentials,
    ) -> impl Future<Output = Result<Self::Connection>> + Send;

    /// Where `connection` looks for the resource of `object`, such as `account 123`. One that is not found is taken to
    /// be gone only where it was last seen.
    fn location(
        _connection: &Self::Connection,
        _object: &Object,
    ) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }
}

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

/// What one pass knows about its object.
pub struct Context<'a, K: Kind> {
    /// The connection of the object's provider config.
    pub connection: &'a <K::Provider as Provider>::Connection,
    /// The object.
    pub object: &'a Object,
    /// The resource's name in the external system.
    pub name: &'a str,
    /// `spec.forProvider`.
    pub parameters: &'a K::Parameters,
    /// `status.atProvider`, as the last pass left it.
    pub previous: Option<&'a K::Observation>,
    /// The marks of this object and this cluster. A kind that cannot carry marks reports these as observed.
    pub marks: &'a Marks,
    /// Whether the provider config lets objects use resources that nobody has marked.
    pub may_adopt: bool,
    /// The marks of an object in another namespace whose claim has handed the resource over to this one's.
    pub predecessor: Option<&'a Marks>,
    /// For [`Kind::create`]: one of [`Kind::copies`] to start with, whatever the parameters say.
    pub restore_from: Option<&'a str>,
    /// For [`Kind::delete`]: whether what the resource holds goes too, with no copy left.
    pub discards: bool,
    /// How old a cached read may be. It is zero unless the resource was settled.
    pub max_age: Duration,
}

impl<K: Kind> Context<'_, K> {
    /// Whether `found` names this object, or its predecessor, as the owner.
    pub fn owns(&self, found: &Marks) -> bool {
        [Some(self.marks), self.predecessor].into_iter().flatten().any(|marks| marks.owner == found.owner)
    }

    /// What a person sets in order to delete the data too: `parameter`, or the claim's own field if there is a claim.
    pub fn way_to_discard(&self, parameter: &str) -> String {
        match self.object.annotation(keys::CLAIM) {
            Some(_) => "set the claim's spec.retainFor to 0s".to_owned(),
            None => format!("set {parameter}"),
        }
    }
}

/// A resource that exists.
pub struct Observed<K: Kind> {
    /// What it is doing.
    pub state: State,
    /// The marks that it carries.
    pub marks: Marks,
    /// `status.atProvider`.
    pub at_provider: K::Observation,
    /// What has yet to be asked for. A field that the spec leaves out never differs.
    pub differences: Vec<Difference>,
    /// What is accepted but not in force.
    pub pending: Vec<PendingChange>,
    /// For the kind's own writes.
    pub live: K::Live,
}

/// What a resource is doing. The text is for people, in the external system's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Usable, and open to changes.
    Available,
    /// Closed to changes for a while, and as usable as it was before.
    Busy(String),
    /// Not usable yet, and closed to changes.
    Unavailable(String),
    /// Not usable until another resource is, but open to changes.
    Incomplete(String),
    /// Not usable until a person acts, but an update may mend it.
    Impaired(String),
    /// Not usable until a person acts, and closed to changes.
    Broken(String),
    /// On its way out.
    Deleting,
}

impl State {
    pub(crate) fn accepts_changes(&self) -> bool {
        matches!(self, Self::Available | Self::Incomplete(_) | Self::Impaired(_))
    }
}
