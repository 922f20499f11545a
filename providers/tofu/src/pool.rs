//! One process for each set of credentials, started when it is first needed and ended when it is idle.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use corbel_api::{Object, Reason};
use corbel_provider::{Credentials, Error, Provider, Result, SecretRef};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::OnceCell, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    api::GROUP,
    config::Config,
    model::Reader,
    plugin::{Applied, Failure, Planned, Plugin, TypeSchema},
    program::Program,
    resource::Concealer,
};

/// Providers are made for one run, and leak in a long one. Calls under way finish in the old process.
const LIFETIME: Duration = Duration::from_secs(3600);
/// A thousand objects that wait for one broken config start its process once in this time.
const FAILURE_LIFETIME: Duration = Duration::from_secs(5);

/// The processes of one `Provider`.
#[derive(Clone)]
pub(crate) struct Pool {
    program: Arc<Program>,
    slots: Arc<Mutex<HashMap<String, Slot>>>,
    applying: Arc<AtomicUsize>,
    stop: CancellationToken,
}

struct Slot {
    /// With the time at which its start has ended.
    session: Arc<OnceCell<(Result<Arc<Session>>, Instant)>>,
    last_used: Instant,
}

/// A configured process.
pub(crate) struct Session {
    pub(crate) plugin: Plugin,
    pub(crate) program: Arc<Program>,
    /// Hides the credentials.
    pub(crate) concealer: Concealer,
    variables: OnceCell<BTreeMap<String, String>>,
    applying: Arc<AtomicUsize>,
    stop: CancellationToken,
}

impl Pool {
    /// `stop` ends the applies that are under way.
    pub(crate) fn new(program: Arc<Program>, stop: CancellationToken) -> Self {
        Self { program, slots: Arc::default(), applying: Arc::default(), stop }
    }

    /// How many creates, updates and deletes are under way.
    pub(crate) fn applying(&self) -> usize {
        self.applying.load(Ordering::Relaxed)
    }

    /// Ends each process that nothing has asked for in `period`, for as long as the future runs.
    pub(crate) async fn end_idle_processes(&self, period: Duration) {
        loop {
            tokio::time::sleep(period / 4).await;
            self.slots.lock().retain(|_, slot| slot.last_used.elapsed() < period);
        }
    }

    async fn start(&self, config: &Config, credentials: &Credentials) -> Result<Arc<Session>> {
        let resolved = config.resolve(&self.program, credentials)?;
        let concealer = Concealer::default().with(resolved.secrets);
        let failed = |failure: Failure| {
            // A refusal of credentials often passes, and would otherwise make every resource unready at once.
            Error::retry(Reason::ProviderFailed, format!("{:?}: {}", credentials.config(), concealer.text(&failure)))
        };
        let plugin = self.program.start(&resolved.surroundings).await.map_err(failed)?;
        plugin.configure(&resolved.settings).await.map_err(failed)?;
        let (program, applying, stop) = (self.program.clone(), self.applying.clone(), self.stop.clone());
        Ok(Arc::new(Session { plugin, program, concealer, variables: OnceCell::new(), applying, stop }))
    }
}

impl Slot {
    fn new() -> Self {
        Self { session: Arc::default(), last_used: Instant::now() }
    }

    fn is_spent(&self) -> bool {
        self.session.get().is_some_and(|(session, since)| match session {
            Ok(session) => session.plugin.has_ended() || since.elapsed() > LIFETIME,
            Err(_) => since.elapsed() > FAILURE_LIFETIME,
        })
    }
}

impl Provider for Pool {
    const GROUP: &'static str = GROUP;
    const READ_LAG: Duration = Duration::from_secs(15);
    /// A config can make a provider run programs, call any address and use the node's identity.
    const HAS_NAMESPACED_CONFIGS: bool = false;

    type Config = Config;
    type Connection = Arc<Session>;

    fn secrets(config: &Config) -> Vec<&SecretRef> {
        config.secrets()
    }

    async fn connect(&self, config: &Config, credentials: &Credentials) -> Result<Arc<Session>> {
        let session = {
            let mut slots = self.slots.lock();
            let slot = slots.entry(credentials.fingerprint()).or_insert_with(Slot::new);
            if slot.is_spent() {
                *slot = Slot::new();
            }
            slot.last_used = Instant::now();
            slot.session.clone()
        };
        session.get_or_init(async || (self.start(config, credentials).await, Instant::now())).await.0.clone()
    }

    fn poll_rate(config: &Config) -> Option<f64> {
        Some(config.polls_per_second().into())
    }

    async fn location(session: &Arc<Session>, _: &Object) -> Result<Option<String>> {
        session.variables().await?;
        Ok(session.account().map(|account| format!("account {account}")))
    }
}

impl Session {
    /// The values of [`crate::quirks::Quirks::variables`].
    pub(crate) async fn variables(&self) -> Result<&BTreeMap<String, String>> {
        let read = async || {
            let mut variables = BTreeMap::new();
            for (name, (source, attribute)) in &self.program.quirks.variables {
                let Some(schema) = self.program.schemas.data_source(source) else { continue };
                let Ok(given) = Reader::without_secrets().read(&schema.block, &Value::Null) else { continue };
                let found = self.plugin.read_data(&schema, &given.config).await;
                let found =
                    found.map_err(|failure| Error::retry(Reason::ProviderFailed, self.concealer.text(&failure)))?;
                variables.extend(found[attribute].text().map(|value| (name.clone(), value.to_owned())));
            }
            Ok(variables)
        };
        self.variables.get_or_try_init(read).await
    }

    /// Known once [`Session::variables`] has answered.
    pub(crate) fn account(&self) -> Option<&String> {
        self.variables.get()?.get("account")
    }

    /// Fails, having done nothing, once the provider is stopping. An apply that is cut short keeps its partial state.
    pub(crate) async fn apply(&self, schema: &TypeSchema, plan: &Planned) -> Result<Applied> {
        if self.stop.is_cancelled() {
            return Err(Error::wait(Reason::Waiting, "the provider is stopping"));
        }
        let _counted = Counted::new(&self.applying);
        let mut apply = std::pin::pin!(self.plugin.apply(schema, plan));
        if let Some(applied) = self.stop.run_until_cancelled(&mut apply).await {
            return Ok(applied);
        }
        let (_, applied) = tokio::join!(self.plugin.stop(), apply);
        let cut_short = Failure::Lost("the change was stopped part of the way, for a restart".to_owned());
        Ok(Applied { failure: applied.failure.and(Some(cut_short)), ..applied })
    }
}

struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
