//! From a provider config to clients, with one rate limiter and one set of listings for each account and region.

use std::{
    any::{Any, TypeId, type_name},
    collections::HashMap,
    error::Error as StdError,
    num::NonZeroU32,
    sync::{Arc, Weak},
    time::Duration,
};

use aws_config::{
    AppName, BehaviorVersion, SdkConfig, retry::RetryConfig, sts::AssumeRoleProvider, timeout::TimeoutConfig,
};
use aws_credential_types::{Credentials as Keys, provider::SharedCredentialsProvider};
use aws_sdk_rds::{
    config::{IdentityCache, http::HttpResponse},
    error::{ProvideErrorMetadata, SdkError},
};
use corbel_api::{Object, ObjectKey, Reason};
use corbel_provider::{Credentials, Error, Provider, Result, SecretRef};
use corbel_runtime::{
    Election,
    metrics::{CallResult, CloudCall},
};
use futures::TryFutureExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{sync::OnceCell, time::Instant};

use crate::{
    config::{Config, RegionName, Role, Source},
    error::{Failure, classify},
    tags::Tags,
};

const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(10).unwrap();
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).unwrap();
pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(60);
/// The credentials of an assumed role are renewed up to this long before they expire.
pub(crate) const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// The clients of a config that nothing has used for this long are dropped.
const IDLE_LIMIT: Duration = Duration::from_secs(3600);
const OWN_CREDENTIALS_ONLY: &str = "a ProviderConfig takes its credentials from a Secret, and sets neither endpoint \
    nor requestsPerSecond; use a ClusterProviderConfig";

/// The AWS provider.
#[derive(Default)]
pub(crate) struct Aws {
    connections: Mutex<HashMap<ObjectKey, (Instant, Arc<Connection>)>>,
    accounts: Arc<Accounts>,
}

/// By endpoint, account id, region and rate.
type Accounts = Mutex<HashMap<(Option<String>, String, RegionName, NonZeroU32), Weak<Account>>>;

impl Provider for Aws {
    const GROUP: &'static str = "aws.corbel.dev";
    const READ_LAG: Duration = Duration::from_secs(120);
    const NAMESPACED_RULES: &'static [(&'static str, &'static str)] = &[(
        "self.credentials.source == 'Secret' && !has(self.endpoint) && !has(self.requestsPerSecond)",
        OWN_CREDENTIALS_ONLY,
    )];

    type Config = Config;
    type Connection = Arc<Connection>;

    fn secrets(config: &Config) -> Vec<&SecretRef> {
        config.credentials.secret_ref.iter().collect()
    }

    async fn connect(&self, config: &Config, credentials: &Credentials) -> Result<Arc<Connection>> {
        let (key, fingerprint) = (credentials.config().key(), credentials.fingerprint());
        let mut connections = self.connections.lock();
        if let Some((used, known)) = connections.get_mut(&key).filter(|(_, known)| known.fingerprint == fingerprint) {
            *used = Instant::now();
            return Ok(known.clone());
        }
        let connection = Arc::new(Connection {
            fingerprint,
            keys: static_keys(config, credentials)?,
            roles: config.assume_roles.clone().unwrap_or_default(),
            endpoint: config.endpoint.clone(),
            rate: config.requests_per_second.unwrap_or(DEFAULT_RATE),
            default_tags: config.default_tags.clone(),
            regions: Mutex::default(),
            accounts: self.accounts.clone(),
        });
        connections.retain(|_, (used, _)| used.elapsed() < IDLE_LIMIT);
        connections.insert(key, (Instant::now(), connection.clone()));
        Ok(connection)
    }

    /// The other half is for changes.
    fn poll_rate(config: &Config) -> Option<f64> {
        Some(f64::from(config.requests_per_second.unwrap_or(DEFAULT_RATE).get()) / 2.0)
    }

    async fn location(connection: &Arc<Connection>, object: &Object) -> Result<Option<String>> {
        let Ok(name) = RegionName::deserialize(&object["spec"]["forProvider"]["region"]) else { return Ok(None) };
        let region = connection.region(&name).await?;
        Ok(Some(format!("account {}, region {}", region.account_id(), name.as_str())))
    }
}

/// The keys of a config's Secret; none for the default chain.
fn static_keys(config: &Config, credentials: &Credentials) -> Result<Option<Keys>> {
    let invalid = |why: &str| Error::stop(Reason::InvalidProviderConfig, format!("{:?}: {why}", credentials.config()));
    let privileged = config.credentials.source == Source::Default
        || config.endpoint.is_some()
        || config.requests_per_second.is_some();
    if privileged && !credentials.is_cluster_wide() {
        return Err(invalid(OWN_CREDENTIALS_ONLY));
    }
    if config.credentials.source == Source::Default {
        return Ok(None);
    }
    let secret = config.credentials.secret_ref.as_ref().ok_or_else(|| invalid("credentials.secretRef is missing"))?;
    let value = |key| credentials.value(secret, key).map(|value| value.trim().to_owned());
    let token = value("AWS_SESSION_TOKEN").ok().filter(|token| !token.is_empty());
    Ok(Some(Keys::new(value("AWS_ACCESS_KEY_ID")?, value("AWS_SECRET_ACCESS_KEY")?, token, None, "Secret")))
}

/// One version of one provider config.
pub(crate) struct Connection {
    fingerprint: String,
    keys: Option<Keys>,
    roles: Vec<Role>,
    endpoint: Option<String>,
    rate: NonZeroU32,
    pub(crate) default_tags: Option<Tags>,
    regions: Mutex<HashMap<RegionName, Arc<OnceCell<Region>>>>,
    accounts: Arc<Accounts>,
}

impl Connection {
    /// The way into one region. Its first use asks STS whose the credentials are.
    pub(crate) async fn region(&self, name: &RegionName) -> Result<Region> {
        let region = self.regions.lock().entry(name.clone()).or_default().clone();
        region.get_or_try_init(|| self.open(name)).await.cloned()
    }

    async fn open(&self, name: &RegionName) -> Result<Region> {
        let sdk = self.sdk_config(name).await;
        let identity = aws_sdk_sts::Client::new(&sdk).get_caller_identity().send();
        let identity = measured("GetCallerIdentity", Box::pin(identity).map_err(|error| classify(&error))).await?;
        let partition = identity.arn().and_then(|arn| arn.split(':').nth(1)).unwrap_or("aws").to_owned();
        let id = identity.account.unwrap_or_default();
        let mut accounts = self.accounts.lock();
        accounts.retain(|_, account| account.strong_count() > 0);
        let slot = accounts.entry((self.endpoint.clone(), id.clone(), name.clone(), self.rate)).or_default();
        let account = slot.upgrade().unwrap_or_else(|| {
            let quota = Quota::per_second(self.rate).allow_burst(self.rate.saturating_mul(BURST_SECONDS));
            Arc::new(Account { id, partition, limiter: RateLimiter::direct(quota), shared: ByType::default() })
        });
        *slot = Arc::downgrade(&account);
        Ok(Region { sdk: Arc::new(sdk), clients: Arc::default(), account })
    }

    async fn sdk_config(&self, name: &RegionName) -> SdkConfig {
        // The queue backs off with jitter, and a retry inside the SDK would pass the limiter by.
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(aws_config::Region::new(name.as_str().to_owned()))
            .app_name(AppName::new("corbel").expect("letters make a legal name"))
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(CALL_DEADLINE).build());
        if let Some(keys) = &self.keys {
            loader = loader.credentials_provider(keys.clone());
        }
        if let Some(endpoint) = &self.endpoint {
            loader = loader.endpoint_url(endpoint);
        }
        let mut sdk = loader.load().await;
        for role in &self.roles {
            let mut assume = AssumeRoleProvider::builder(&role.role_arn).session_name("corbel").configure(&sdk);
            if let Some(id) = &role.external_id {
                assume = assume.external_id(id);
            }
            let cache = IdentityCache::lazy().buffer_time(RENEWAL_MARGIN).load_timeout(CALL_DEADLINE).build();
            let provider = SharedCredentialsProvider::new(assume.build().await);
            sdk = sdk.into_builder().credentials_provider(provider).identity_cache(cache).build();
        }
        sdk
    }
}

/// What all configs that lead to one account and region share.
struct Account {
    id: String,
    partition: String,
    limiter: DefaultDirectRateLimiter,
    shared: ByType,
}

/// One config's way into one region, for any service.
#[derive(Clone)]
pub(crate) struct Region {
    sdk: Arc<SdkConfig>,
    clients: Arc<ByType>,
    account: Arc<Account>,
}

impl Region {
    pub(crate) fn account_id(&self) -> &str {
        &self.account.id
    }

    /// The second part of the account's ARNs, such as `aws` or `aws-cn`.
    pub(crate) fn partition(&self) -> &str {
        &self.account.partition
    }

    /// The client of a service, such as `region.client(aws_sdk_sqs::Client::new)`. It is built once.
    pub(crate) fn client<C: Any + Send + Sync>(&self, build: impl FnOnce(&SdkConfig) -> C) -> Arc<C> {
        self.clients.get_or_insert_with(|| build(&self.sdk))
    }

    /// The one value of this type, such as a listing, that the account has in this region.
    pub(crate) fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.account.shared.get_or_insert_with(T::default)
    }

    /// [`Region::call_as`] for a request of an SDK.
    pub(crate) fn call<T, E: ProvideErrorMetadata + StdError + 'static>(
        &self,
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>> + Send,
    ) -> impl Future<Output = Result<T>> + Send {
        // The SDK names each operation's error type after the operation.
        let operation = type_name::<E>().rsplit("::").next().unwrap_or_default().trim_end_matches("Error");
        // The SDK's futures take kilobytes, which would add up on the stack of a pass.
        self.call_as(operation, Box::pin(request).map_err(|error| classify(&error)))
    }

    /// Makes a call when the account's rate allows. Every call goes through here.
    pub(crate) async fn call_as<T>(
        &self,
        operation: &'static str,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T> {
        self.account.limiter.until_ready().await;
        Election::fenced(measured(operation, request)).await
    }
}

async fn measured<T>(operation: &'static str, request: impl Future<Output = Result<T, Failure>>) -> Result<T> {
    let call = CloudCall::start("aws", operation);
    let reply = request.await;
    call.finish(reply.as_ref().err().map_or(CallResult::Ok, |(_, result)| *result));
    reply.map_err(|(error, _)| error)
}

#[derive(Default)]
struct ByType(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl ByType {
    fn get_or_insert_with<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let value = self.0.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(make())).clone();
        value.downcast().expect("a value is stored under its own type")
    }
}
