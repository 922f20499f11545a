//! Provider configs, and the server that each leads to.

use std::{collections::HashMap, num::NonZeroU8, sync::Arc, time::Duration};

use corbel_api::{Object, ObjectKey};
use corbel_provider::{Credentials, Provider, Result, SecretRef};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;

use crate::{name::Name, server::Server};

/// The server of a config that nothing has used for this long is forgotten.
const IDLE_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Config {
    /// A Secret with the keys `host`, `username` and `password`, and perhaps `port`, `database` and `ca.crt`. The user
    /// needs CREATEROLE, CREATEDB and pg_signal_backend.
    pub(crate) connection_secret_ref: SecretRef,
    /// `verify-full`, the default, checks the server's certificate and name. `disable` uses no TLS.
    pub(crate) ssl_mode: Option<SslMode>,
    /// The authorities to trust, as PEM. If omitted, the Secret's `ca.crt`, or else the system's.
    pub(crate) ca_bundle: Option<String>,
    /// The most connections that this config holds open; 4, if omitted.
    pub(crate) max_connections: Option<NonZeroU8>,
    /// Lets a Role have `createDatabase` and `createRole`.
    #[serde(default)]
    pub(crate) allow_privileged_roles: bool,
    /// Roles outside its namespace that a Role may be a member of, such as `pg_monitor`.
    #[serde(default)]
    pub(crate) grantable_roles: Vec<Name>,
    /// Extensions that may be installed although PostgreSQL does not call them trusted.
    #[serde(default)]
    pub(crate) allowed_extensions: Vec<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SslMode {
    VerifyFull,
    Disable,
}

/// The PostgreSQL provider.
#[derive(Default)]
pub(crate) struct Postgres {
    servers: Mutex<HashMap<ObjectKey, Known>>,
}

struct Known {
    fingerprint: String,
    used: Instant,
    server: Arc<Server>,
}

impl Provider for Postgres {
    const GROUP: &'static str = "postgres.corbel.dev";

    type Config = Config;
    type Connection = Arc<Server>;

    fn secrets(config: &Config) -> Vec<&SecretRef> {
        vec![&config.connection_secret_ref]
    }

    async fn connect(&self, config: &Config, credentials: &Credentials) -> Result<Arc<Server>> {
        let (key, fingerprint) = (credentials.config().key(), credentials.fingerprint());
        let mut servers = self.servers.lock();
        if let Some(known) = servers.get_mut(&key).filter(|known| known.fingerprint == fingerprint) {
            known.used = Instant::now();
            return Ok(known.server.clone());
        }
        let server = Server::new(config, credentials)?;
        servers.retain(|_, known| known.used.elapsed() < IDLE_LIMIT);
        servers.insert(key, Known { fingerprint, used: Instant::now(), server: server.clone() });
        Ok(server)
    }

    async fn location(server: &Arc<Server>, _: &Object) -> Result<Option<String>> {
        Ok(Some(format!("the server {}:{}", server.address.host, server.address.port)))
    }
}
