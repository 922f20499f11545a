//! What one step of a pipeline is given and gives back. The types mirror Crossplane's `RunFunction` in plain JSON.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Query, TypeRef};
use corbel_compose::Outcome;
use serde_json::{Map, Value};

pub use corbel_gotemplate::Ambient;

/// Connection details or credentials. The values stay out of `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets(pub BTreeMap<String, Vec<u8>>);

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Secrets {
    /// The decoded `data` of a Secret.
    pub fn of(secret: &Value) -> Self {
        let decode = |text: &Value| BASE64_STANDARD.decode(text.as_str()?).ok();
        let entries = secret["data"].as_object().into_iter().flatten();
        Self(entries.filter_map(|(key, text)| Some((key.clone(), decode(text)?))).collect())
    }
}

/// A composite or one of its resources.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    /// The object; `Null` for a desired composite that no step has written to.
    pub body: Value,
    /// Its connection details.
    pub connection_details: Secrets,
    /// A step's word on whether it is ready.
    pub ready: Option<bool>,
}

impl From<Value> for Resource {
    fn from(body: Value) -> Self {
        Self { body, ..Self::default() }
    }
}

/// A composite and its resources, as observed or as desired.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The composite, or the claim of a native composition.
    pub composite: Resource,
    /// The resources, by their names in the composition.
    pub resources: BTreeMap<String, Resource>,
}

/// All that a function can see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// What exists. Every step sees the same.
    pub observed: Arc<State>,
    /// What the earlier steps want.
    pub desired: State,
    /// The step's `input`; `Null` without one.
    pub input: Value,
    /// What the earlier steps left for the later ones.
    pub context: Map<String, Value>,
    /// The objects found for each requirement. A requirement that matches nothing has an empty list.
    pub required_resources: BTreeMap<String, Vec<Value>>,
    /// The OpenAPI schema for each requirement, or `None` for an unknown kind.
    pub required_schemas: BTreeMap<String, Option<Value>>,
    /// The step's credentials, by name.
    pub credentials: BTreeMap<String, Secrets>,
    /// For a built-in, what a real function takes from its machine. Without it, asking for either is fatal.
    pub ambient: Option<Ambient>,
}

/// A function's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Response {
    /// The whole desired state: what a function does not pass on is no longer wanted.
    pub desired: State,
    /// The whole context for the next step.
    pub context: Map<String, Value>,
    /// What it has to say. A fatal one stops the pipeline.
    pub results: Vec<Note>,
    /// Conditions to set on the composite.
    pub conditions: Vec<Condition>,
    /// What it wants to see. It is called again until this stops changing.
    pub requirements: Requirements,
    /// How long the answer holds.
    pub ttl: Option<Duration>,
    /// Resources that are wanted but incomplete, in `desired` or not. The protocol cannot say this; only built-ins do.
    pub withheld: BTreeMap<String, Withheld>,
    /// Whether a built-in failed on an unknown field of its input, which a fork of the function may know.
    pub has_unknown_input: bool,
}

impl Response {
    /// The answer that changes nothing.
    pub fn to(request: &Request) -> Self {
        Self { desired: request.desired.clone(), context: request.context.clone(), ..Self::default() }
    }

    /// The answer that stops the pipeline.
    pub fn fatal(request: &Request, message: impl Into<String>) -> Self {
        Self { results: vec![Note::new(Severity::Fatal, message)], ..Self::to(request) }
    }

    /// The message of the first fatal result.
    pub fn failure(&self) -> Option<&str> {
        self.results.iter().find(|note| note.severity == Severity::Fatal).map(|note| note.message.as_str())
    }
}

/// A resource that must be neither written nor deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Withheld {
    /// Its kind, as far as that is known.
    pub type_ref: TypeRef,
    /// That it waits or has failed, and why.
    pub outcome: Outcome<Value>,
}

/// What a function wants to see, by names of its own choice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requirements {
    /// Objects. Crossplane reads a selection by labels that has no namespace as one across all namespaces.
    pub resources: BTreeMap<String, Query>,
    /// The schemas of kinds.
    pub schemas: BTreeMap<String, TypeRef>,
}

/// One of a function's results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// How bad it is.
    pub severity: Severity,
    /// What happened.
    pub message: String,
    /// The same in one CamelCase word.
    pub reason: Option<String>,
    /// Who hears of it.
    pub target: Target,
    /// The resource whose wait it tells of. Only built-ins can say.
    pub awaiting: Option<String>,
}

impl Note {
    /// A result for the composite, without a reason.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into(), reason: None, target: Target::Composite, awaiting: None }
    }
}

/// How bad a [`Note`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The pipeline stops, and nothing is written or deleted.
    Fatal,
    /// Something is wrong, but the pipeline goes on.
    Warning,
    /// For information.
    Normal,
}

/// Who hears of a result or a condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// The composite alone.
    #[default]
    Composite,
    /// Its claim too.
    CompositeAndClaim,
}

/// A condition that a function sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// Its type, such as `DatabaseReady`.
    pub condition_type: String,
    /// `None` is `Unknown`.
    pub status: Option<bool>,
    /// The cause in one CamelCase word.
    pub reason: String,
    /// The cause in words.
    pub message: Option<String>,
    /// Who gets it.
    pub target: Target,
}

/// The key of the context under which steps share the environment.
pub const ENVIRONMENT: &str = "apiextensions.crossplane.io/environment";
