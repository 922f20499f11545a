//! Runs the steps of a pipeline. A run gives its result or what it still needs; the caller adds the answers to
//! [`Replies`] and runs it again. Each round gets further, and a step is called at most [`CALL_LIMIT`] times.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use corbel_api::{ObjectKey, Query, ResourceId, TypeRef};
use corbel_compose::{Answers, Outcome};
use serde_json::{Map, Value, json};

use crate::{
    functions::BuiltIn,
    step::{Ambient, Condition, Note, Request, Requirements, Resource, Response, Secrets, State, Withheld},
};

/// How often one step may be called before its requirements must have settled.
pub const CALL_LIMIT: usize = 6;

/// One step of a pipeline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// Names the step in messages.
    pub name: String,
    /// The function's name.
    pub function: String,
    /// Its input; `Null` without one.
    pub input: Value,
    /// The Secrets that it gets as credentials, by name.
    pub credentials: BTreeMap<String, ObjectKey>,
    /// What it gets without asking.
    pub requirements: Requirements,
}

/// Something that a run must know before it can go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// Required resources, or a Secret with credentials, for [`Replies::objects`].
    Objects(Query),
    /// A kind's OpenAPI schema, for [`Replies::schemas`].
    Schema(TypeRef),
    /// A call of a function that is not built in, for [`Replies::calls`].
    Call(Box<Call>),
}

/// A request for a function behind gRPC.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The function's name.
    pub function: String,
    /// A digest of the name and the request, by which the response is found again or cached.
    pub tag: String,
    /// What to send.
    pub request: Request,
}

/// Calls a built-in that may compute for seconds.
pub type LongCall = fn(BuiltIn, &Request) -> Response;

/// What the caller has answered so far.
#[derive(Clone, Debug, Default)]
pub struct Replies {
    /// The functions that have an address, which wins over a built-in. Fill this before the first run.
    pub external: BTreeSet<String>,
    /// The clock and the chance for templates. Fill this before the first run too.
    pub ambient: Option<Ambient>,
    /// How to run Go templates, for a caller whose thread has other duties.
    pub long_call: Option<LongCall>,
    /// Answers to [`Need::Objects`].
    pub objects: Answers,
    /// Answers to [`Need::Schema`]; `None` for an unknown kind.
    pub schemas: BTreeMap<TypeRef, Option<Value>>,
    /// Answers to [`Need::Call`] by tag: the response, or why there is none.
    pub calls: BTreeMap<String, Result<Response, String>>,
}

/// Why a run gave no desired state.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// These must be answered first.
    Needs(Vec<Need>),
    /// Nothing may be written or deleted.
    Failed(Box<Failure>),
}

/// A step that was fatal, or could not be run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    /// The step and the cause.
    pub message: String,
    /// The step's name, if one of them failed.
    pub step: Option<String>,
    /// See [`Response::has_unknown_input`].
    pub has_unknown_input: bool,
    /// Whether trying again may help although nothing has changed, as with a function that does not answer.
    pub transient: bool,
    /// The conditions that were set before it.
    pub conditions: Vec<Condition>,
}

impl Stop {
    /// A failure that lasts until an input changes.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Box::new(Failure { message: message.into(), ..Failure::default() }))
    }
}

/// What the steps have made so far, and in the end their result.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Output {
    /// The desired state.
    pub desired: State,
    /// The resources that are wanted but must be neither written nor deleted. None of them is in `desired`.
    pub withheld: BTreeMap<String, Withheld>,
    /// The context.
    pub context: Map<String, Value>,
    /// The results that were not fatal, each with its step's name.
    pub results: Vec<(String, Note)>,
    /// The conditions that steps set; the last of each type.
    pub conditions: Vec<Condition>,
    /// The shortest time to live of any response.
    pub ttl: Option<Duration>,
}

impl Output {
    /// The resources as the planner's typed outcomes: first those that rendered, then those withheld.
    pub(crate) fn resources(&self) -> Vec<corbel_compose::Resource> {
        let rendered = self.desired.resources.iter().map(|(name, resource)| {
            (name, type_of(&resource.body), Outcome::Rendered(resource.body.clone()), resource.ready)
        });
        let withheld = self.withheld.iter().map(|(name, it)| (name, it.type_ref.clone(), it.outcome.clone(), None));
        let resource = |(name, type_ref, outcome, ready_when): (&String, _, _, _)| corbel_compose::Resource {
            id: ResourceId::single(name),
            type_ref,
            outcome,
            depends_on: BTreeSet::new(),
            stateful: None,
            ready_when,
            literal_namespace: false,
            uses_seed: false,
        };
        rendered.chain(withheld).map(resource).collect()
    }

    fn absorb(&mut self, step: &Step, response: Response) {
        // A step that newly wants a withheld resource has rendered it itself.
        let is_new =
            |name: &String| response.desired.resources.contains_key(name) && !self.desired.resources.contains_key(name);
        self.withheld.retain(|name, _| !is_new(name));
        self.desired = response.desired;
        self.context = response.context;
        self.withheld.extend(response.withheld);
        self.results.extend(response.results.into_iter().map(|note| (step.name.clone(), note)));
        for condition in response.conditions {
            self.conditions.retain(|earlier| earlier.condition_type != condition.condition_type);
            self.conditions.push(condition);
        }
        self.ttl = self.ttl.into_iter().chain(response.ttl.filter(|ttl| !ttl.is_zero())).min();
    }
}

/// The API version and kind of an object.
pub(crate) fn type_of(body: &Value) -> TypeRef {
    TypeRef::new(body["apiVersion"].as_str().unwrap_or_default(), body["kind"].as_str().unwrap_or_default())
}

/// What a pipeline runs on.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    /// What exists.
    pub observed: &'a Arc<State>,
    /// The namespace to which the objects that functions ask for are confined, if any.
    pub confined_to: Option<&'a str>,
    /// The answers to earlier needs.
    pub replies: &'a Replies,
}

impl Run<'_> {
    /// Runs `steps` in order, starting from `output`.
    pub(crate) fn steps(&self, steps: &[Step], mut output: Output) -> Result<Output, Stop> {
        for step in steps {
            let failure = match self.step(step, &output) {
                Ok(response) => {
                    let (fatal, has_unknown_input) =
                        (response.failure().map(str::to_owned), response.has_unknown_input);
                    output.absorb(step, response);
                    let Some(message) = fatal else { continue };
                    Failure { message, has_unknown_input, ..Failure::default() }
                }
                Err(Stop::Failed(failure)) => *failure,
                Err(needs) => return Err(needs),
            };
            let (message, step) = (format!("step {:?}: {}", step.name, failure.message), Some(step.name.clone()));
            return Err(Stop::Failed(Box::new(Failure { message, step, conditions: output.conditions, ..failure })));
        }
        output.desired.resources.retain(|name, _| !output.withheld.contains_key(name));
        Ok(output)
    }

    fn step(&self, step: &Step, so_far: &Output) -> Result<Response, Stop> {
        let mut request = Request {
            observed: Arc::clone(self.observed),
            desired: so_far.desired.clone(),
            input: step.input.clone(),
            context: so_far.context.clone(),
            credentials: self.credentials(step)?,
            ambient: self.replies.ambient.as_ref().map(|ambient| ambient.for_step(&step.name)),
            ..Request::default()
        };
        let mut asked = Requirements::default();
        for _ in 0..CALL_LIMIT {
            self.provide(step, &asked, &mut request)?;
            let response = self.call(step, &request)?;
            if response.failure().is_some() || response.requirements == asked {
                return Ok(response);
            }
            asked = response.requirements;
            request.context = response.context;
        }
        Err(Stop::failed(format!("the function's requirements were still changing after {CALL_LIMIT} calls")))
    }

    fn call(&self, step: &Step, request: &Request) -> Result<Response, Stop> {
        let function = &step.function;
        if !self.replies.external.contains(function) {
            return match (BuiltIn::recognise(function, &step.input), self.replies.long_call) {
                (Some(built_in @ BuiltIn::GoTemplating), Some(long_call)) => Ok(long_call(built_in, request)),
                (Some(built_in), _) => Ok(built_in.run(request)),
                (None, _) => Err(Stop::failed(no_address(function))),
            };
        }
        let tag = tag(function, request);
        match self.replies.calls.get(&tag) {
            Some(Ok(response)) => Ok(response.clone()),
            Some(Err(cause)) => {
                let message = format!("function {function:?}: {cause}");
                Err(Stop::Failed(Box::new(Failure { message, transient: true, ..Failure::default() })))
            }
            None => {
                let call = Call { function: function.clone(), tag, request: request.clone() };
                Err(Stop::Needs(vec![Need::Call(Box::new(call))]))
            }
        }
    }

    fn credentials(&self, step: &Step) -> Result<BTreeMap<String, Secrets>, Stop> {
        let read = |(name, key): (&String, &ObjectKey)| {
            let query = Query::named(TypeRef::secret(), key.clone());
            match self.replies.objects.get(&query).map(|found| found.first()) {
                Some(Some(secret)) => Ok((name.clone(), Secrets::of(secret))),
                Some(None) => Err(Stop::failed(format!("the Secret {key} of credential {name:?} does not exist"))),
                None => Err(Stop::Needs(vec![Need::Objects(query)])),
            }
        };
        step.credentials.iter().map(read).collect()
    }

    /// Puts into `request` what the step lists and what its function has asked for, and nothing else.
    fn provide(&self, step: &Step, asked: &Requirements, request: &mut Request) -> Result<(), Stop> {
        let mut queries = step.requirements.resources.clone();
        for (name, query) in &asked.resources {
            queries.insert(name.clone(), self.confine(query)?);
        }
        let mut needs = Vec::new();
        request.required_resources.clear();
        for (name, query) in queries {
            match self.replies.objects.get(&query) {
                Some(found) => {
                    request.required_resources.insert(name, found.iter().map(|object| Value::clone(object)).collect());
                }
                None => needs.push(Need::Objects(query)),
            }
        }
        request.required_schemas.clear();
        for (name, kind) in step.requirements.schemas.iter().chain(&asked.schemas) {
            match self.replies.schemas.get(kind) {
                Some(schema) => {
                    request.required_schemas.insert(name.clone(), schema.clone());
                }
                None => needs.push(Need::Schema(kind.clone())),
            }
        }
        if needs.is_empty() { Ok(()) } else { Err(Stop::Needs(needs)) }
    }

    fn confine(&self, query: &Query) -> Result<Query, Stop> {
        match (self.confined_to, query.namespace.as_deref()) {
            (Some(home), Some(other)) if other != home => Err(Stop::failed(format!(
                "the function asks for {query} in the namespace {other:?}, outside the claim's"
            ))),
            (Some(home), _) => Ok(Query { namespace: Some(home.to_owned()), ..query.clone() }),
            (None, _) => Ok(query.clone()),
        }
    }
}

/// What to tell someone whose function is neither built in nor has an address.
pub(crate) fn no_address(function: &str) -> String {
    format!(
        "the function {function:?} is not built in; run it, and give its address in a Function object \
         or with --function {function}=ADDRESS"
    )
}

fn tag(function: &str, request: &Request) -> String {
    let resource = |resource: &Resource| json!([resource.body, resource.connection_details.0, resource.ready]);
    let state = |state: &State| {
        let resources: Map<_, _> = state.resources.iter().map(|(name, one)| (name.clone(), resource(one))).collect();
        json!([resource(&state.composite), resources])
    };
    let Request { observed, desired, input, context, required_resources, required_schemas, credentials, ambient: _ } =
        request;
    let credentials: BTreeMap<_, _> = credentials.iter().map(|(name, secrets)| (name, &secrets.0)).collect();
    let parts = json!([state(observed), state(desired), input, context, required_resources, required_schemas]);
    corbel_api::naming::digest(&json!([function, parts, credentials]))
}
