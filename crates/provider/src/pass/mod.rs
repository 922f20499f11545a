//! One pass over one managed resource: connect, observe, make at most one change, and report.

mod converge;
mod deletion;
pub(crate) mod memory;
mod passwords;
mod replacement;
mod report;
mod retention;
pub(crate) mod writes;

use std::{collections::BTreeMap, time::Duration};

use corbel_api::{
    Disposal, Health, Object, Reason, Start,
    keys::{self, PROVISIONED},
    naming,
};
use corbel_runtime::{Next, Severity};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use self::memory::{Ending, Memory, is_ready, is_within};
use crate::{
    adopted, config,
    context::Context,
    controller::Controller,
    credentials::Credentials,
    dynamic::{Call, Description, DynamicKind, Found, Reading, Written},
    error::{Error, Result},
    managed::{Action, CREATE_PENDING, DIFFERENCE_LIMIT, FINALIZER, Spec, Status},
    marks::{Marks, Ownership},
    provider::Provider,
    secrets::Secrets,
};

struct Pass<'a, P: Provider> {
    controller: &'a Controller<P>,
    kind: &'a dyn DynamicKind<P>,
    about: &'a Description,
    spec: &'a Spec<Value>,
    reading: Reading,
    start: &'a Start,
    /// As of this pass's last write.
    object: Object,
    /// As it will be written.
    status: Status<Value>,
    memory: &'a mut Memory,
    secrets: Secrets<'a>,
    /// Tells the config and credentials of this pass from others.
    fingerprint: String,
    /// Where they lead.
    location: Option<String>,
    /// The Secrets of the object whose resource this one takes over.
    inherited: Option<Secrets<'a>>,
    /// Values that must not show in a message.
    hidden: Vec<String>,
    rotation_due_in: Option<Duration>,
    /// Whether the intent to create went in with the finalizer.
    has_stored_intent: bool,
    /// Whether a create of this pass has left a state that shows the resource.
    is_state_read: bool,
}

enum Outcome {
    Report(Health),
    /// A settled resource could not be read just now. Its status stands.
    Unreachable,
    /// A settled resource is to be read after this time, when its account's rate allows.
    Deferred(Duration),
    /// The finalizer is off.
    Finished,
}

pub(crate) async fn run<P: Provider>(controller: &Controller<P>, object: Object, memory: &mut Memory) -> Next {
    let (kind, about) = (&*controller.kind, controller.kind.description());
    let mut status = Status::<Value>::deserialize(&object["status"]).unwrap_or_default();
    let start = Start::of(&object);
    let (reading, spec) = match adopted::spec_of(about, &object, &start)
        .and_then(|it| Ok((kind.read(&it.for_provider)?, it)))
    {
        Ok(read) => read,
        Err(error) => {
            let health = Health::stalled(Reason::InvalidSpec, error.to_string());
            return controller.write_status(&object, &mut status, &health).await.map_or(Next::Backoff, |_| Next::Idle);
        }
    };
    status.guarantee = reading.guarantee.map(str::to_owned);
    let shared = &controller.shared;
    let secrets = Secrets::of(&shared.runtime, &shared.secrets, controller.queue.waker(&object.key()), &object);
    let mut pass = Pass {
        controller,
        kind,
        about,
        spec: &spec,
        reading,
        start: &start,
        object,
        status,
        memory,
        secrets,
        fingerprint: String::new(),
        location: None,
        inherited: None,
        hidden: Vec::new(),
        rotation_due_in: None,
        has_stored_intent: false,
        is_state_read: false,
    };
    let mut outcome = pass.begin().await;
    if outcome.is_ok() && pass.is_state_read {
        outcome = pass.begin().await;
    }
    pass.conclude(outcome).await
}

impl<P: Provider> Pass<'_, P> {
    async fn begin(&mut self) -> Result<Outcome> {
        if self.object.is_paused() || !self.spec.allows(Action::Observe) {
            return Ok(Outcome::Report(Health::Paused));
        }
        self.store_outcome().await?;
        if self.is_due_for_deletion()
            && let Some(outcome) = self.finish_unconnected().await?
        {
            return Ok(outcome);
        }
        let (shared, object, spec) = (&self.controller.shared, self.object.clone(), self.spec);
        let waker = self.controller.queue.waker(&object.key());
        let (config, credentials) = config::resolve::<P>(&shared.runtime, &waker, &object).await?;
        if let Some(wait) = P::poll_rate(&config.provider).and_then(|rate| self.wait_for_turn(rate, &credentials)) {
            return Ok(Outcome::Deferred(wait));
        }
        let connection = shared.provider.connect(&config.provider, &credentials).await?;
        self.fingerprint = credentials.fingerprint();
        let inputs = (self.fingerprint.clone(), object.annotation(keys::CLAIM).map(str::to_owned));
        if self.memory.inputs.replace(inputs.clone()).is_some_and(|earlier| earlier != inputs) {
            // What differs now may follow from the config or the claim, and is then nobody's drift.
            self.memory.in_sync_at = None;
        }
        self.location = match P::location(&connection, &object).await {
            Err(Error::Retry { .. }) if self.forgives_an_outage() => return Ok(Outcome::Unreachable),
            location => location?,
        };
        let predecessor = self.predecessor().await?;
        self.inherited = predecessor.as_ref().map(|it| Secrets::of(&shared.runtime, &shared.secrets, waker, it));
        let predecessor = predecessor.map(|it| Marks::of(shared.runtime.installation_id(), &shared.holder, &it));

        let mut inputs = BTreeMap::new();
        for wanted in &self.reading.inputs {
            inputs.extend(self.secrets.input(&wanted.name, &wanted.key).await?.map(|value| (wanted.clone(), value)));
        }
        let previous = self.status.at_provider.clone();
        let state = self.memory.unstored_state.clone().or_else(|| self.secrets.state());
        let state = state.or_else(|| self.inherited.as_ref()?.state());
        let marks = Marks::of(shared.runtime.installation_id(), &shared.holder, &object);
        let (name, recorded) = (self.external_name(), self.recorded_name());
        let mut cx = Context {
            connection: &connection,
            object: &object,
            name: &name,
            parameters: &spec.for_provider,
            previous: previous.as_ref(),
            marks: &marks,
            may_adopt: config.allow_adoption,
            predecessor: predecessor.as_ref(),
            restore_from: None,
            discards: Disposal::of(&object) == Some(Disposal::Discard),
            max_age: Duration::ZERO,
            state: state.as_deref(),
            is_state_read: false,
            inputs: &inputs,
        };
        if let Some(recorded) = recorded.as_deref().filter(|recorded| *recorded != name && !spec.only_observes()) {
            let old = Context { name: recorded, ..cx };
            if self.kind.observe(&old).await?.is_some_and(|found| marks.ownership_of(&found.marks) == Ownership::Ours) {
                if !object.is_deleting() {
                    let message = format!("this object owns {recorded}, so {} must name that", keys::EXTERNAL_NAME);
                    return Err(Error::stop(Reason::ExternalNameChanged, message));
                }
                cx = old;
            }
        }

        let is_state_read = std::mem::take(&mut self.is_state_read);
        if !is_state_read && self.memory.annotations != object["metadata"]["annotations"] {
            // A new annotation is how a person asks for a look now, perhaps after mending the cause of a refusal.
            self.memory.last_write.take_if(|last| last.result.is_err());
            self.memory.futile = None;
        } else if (is_state_read || is_ready(&object)) && !object.is_deleting() {
            // A cached read may confirm that all is well. Anything else is decided on a fresh one.
            let cached = Context { max_age: shared.options.poll_interval, is_state_read, ..cx };
            if let Ok(outcome @ (Outcome::Report(Health::Ready) | Outcome::Unreachable)) =
                self.act(&cached, &credentials).await
            {
                return Ok(outcome);
            }
        }
        self.act(&cx, &credentials).await
    }

    async fn act(&mut self, cx: &Call<'_, P>, credentials: &Credentials) -> Result<Outcome> {
        let observed = match self.observe(cx).await {
            Err(Error::Retry { .. }) if self.forgives_an_outage() => return Ok(Outcome::Unreachable),
            observed => observed?,
        };
        self.memory.unreachable_since = None;
        if observed.is_none() {
            self.status.differences.clear();
            self.status.pending.clear();
        }
        if self.object.is_deleting() {
            return self.wind_down(cx, observed).await;
        }
        match observed {
            Some(observed) => self.converge(cx, credentials, observed).await.map(Outcome::Report),
            None => self.create(cx, credentials).await.map(Outcome::Report),
        }
    }

    /// How long this pass must be put off, if it is a mere poll. `rate` is in calls a second.
    fn wait_for_turn(&self, rate: f64, credentials: &Credentials) -> Option<Duration> {
        let is_settled = is_ready(&self.object) && !self.object.is_deleting();
        let has_its_turn = self.memory.last_pass == Some(Ending::AwaitsTurn);
        if !is_settled || has_its_turn || self.about.calls_per_poll == 0 || self.is_prompted() {
            return None;
        }
        let account = self.status.location.clone().unwrap_or_else(|| credentials.config.key().to_string());
        let length = Duration::from_secs_f64(f64::from(self.about.calls_per_poll) / rate);
        // A config with a lower rate must not hold up the others.
        Some(self.controller.shared.turns.take(&format!("{account} at {rate}"), length)).filter(|wait| !wait.is_zero())
    }

    /// Whether a change has brought this pass, or may have been missed while no process ran.
    fn is_prompted(&self) -> bool {
        if let Some(ending) = self.memory.last_pass {
            return ending == Ending::Unfinished || !self.controller.queue.is_only_due(&self.object.key());
        }
        let connection_secret = self.spec.write_connection_secret_to_ref.as_ref();
        !self.reading.inputs.is_empty() || connection_secret.is_some_and(|wanted| !self.secrets.has(&wanted.name))
    }

    /// One throttled listing should not turn a thousand working databases unready.
    fn forgives_an_outage(&mut self) -> bool {
        let since = *self.memory.unreachable_since.get_or_insert_with(Instant::now);
        let patience = (self.controller.shared.options.poll_interval * 2).min(Duration::from_secs(120));
        is_ready(&self.object) && !self.object.is_deleting() && is_within(Some(since), patience)
    }

    fn external_name(&self) -> String {
        self.given_name().unwrap_or_else(|| {
            let (installation, name) = (self.controller.shared.runtime.installation_id(), self.object.name());
            let namespace = self.object.annotation(keys::NAMED_IN).or(self.object.namespace());
            let parts =
                [installation, namespace.unwrap_or_default(), &self.controller.shared.group, &self.about.kind, name];
            // One suffix is enough for people to read.
            naming::derive(naming::readable_part(name).unwrap_or(name), &parts, self.about.name_limit)
        })
    }

    fn given_name(&self) -> Option<String> {
        let annotated = self.object.annotation(keys::EXTERNAL_NAME).filter(|name| !name.is_empty());
        let recorded = annotated.map(str::to_owned).or_else(|| self.recorded_name()).or(self.start.name.clone());
        recorded.or(self.reading.external_name.clone())
    }

    /// The name under which the resource has been seen. A PUT erases annotations, and a restore erases the status.
    fn recorded_name(&self) -> Option<String> {
        self.status.external_name.clone().or_else(|| self.object.annotation(PROVISIONED).map(str::to_owned))
    }

    /// Stores what is needed to find the resource and to delete it.
    async fn register(&mut self, cx: &Call<'_, P>, credentials: &Credentials, seen: bool) -> Result<()> {
        let has_finalizer = self.object.has_finalizer(FINALIZER);
        if !has_finalizer && credentials.config.is_deleting() {
            return Err(Error::retry(Reason::NoProviderConfig, format!("{:?} is being deleted", credentials.config)));
        }
        // A name from the parameters stays open to correction until the resource exists.
        let named =
            (seen || self.reading.external_name.is_none() && !self.about.assigns_ids).then_some(keys::EXTERNAL_NAME);
        let wanted =
            named.into_iter().chain((seen && self.about.stateful && !self.spec.only_observes()).then_some(PROVISIONED));
        let missing = wanted.filter(|key| self.object.annotation(key) != Some(cx.name));
        let mut annotations: serde_json::Map<_, _> = missing.map(|key| (key.to_owned(), cx.name.into())).collect();
        self.has_stored_intent = !has_finalizer && !seen && self.about.assigns_ids && self.reading.password.is_none();
        if self.has_stored_intent {
            annotations.insert(CREATE_PENDING.to_owned(), self.intent(cx).into());
        }
        if !has_finalizer || !annotations.is_empty() {
            let finalizers = self.object.finalizers_with(FINALIZER);
            let patch = json!({"metadata": {"finalizers": finalizers, "annotations": annotations}});
            self.object = self.controller.objects.patch(&self.object, patch).await?;
        }
        let held = self.controller.shared.usage.hold(credentials).await;
        if held.is_err() && self.has_stored_intent {
            // No create follows, so nothing is pending.
            self.memory.outcome = Some(Written::default());
        }
        held
    }

    /// Puts what was observed into the status.
    fn note(&mut self, cx: &Call<'_, P>, observed: &Found<P>) {
        self.status.external_name = Some(cx.name.to_owned());
        self.status.location.clone_from(&self.location);
        self.status.at_provider = Some(without_nulls(observed.at_provider.clone()));
        self.status.differences = observed.differences.iter().take(DIFFERENCE_LIMIT).cloned().collect();
        self.status.pending.clone_from(&observed.pending);
        self.status.replacement = self.kind.replacement(observed).map(|replacement| replacement.token);
        self.status.may_exist = false;
        self.memory.perhaps_created = None;
    }

    async fn report_drift(&self, note: &str) {
        corbel_runtime::metrics::drift(&self.object.type_ref());
        self.event(Severity::Warning, "Drift", note).await;
    }

    async fn event(&self, severity: Severity, reason: &str, note: &str) {
        self.controller.shared.runtime.event(&self.object, severity, reason, note).await;
    }
}

fn require_fresh<P: Provider>(cx: &Call<'_, P>) -> Result<()> {
    if cx.max_age.is_zero() { Ok(()) } else { Err(Error::wait(Reason::Outdated, "the resource must be read again")) }
}

/// The API server drops some nulls, after which the stored status would never equal the derived one.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
