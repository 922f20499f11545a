//! One server, reached through a bounded pool.

mod address;
mod error;
mod session;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use corbel_api::Reason;
use corbel_provider::{Credentials, Error, Result};
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use crate::{config::Config, name::Name, server::session::Link};

pub(crate) use self::{address::Address, session::Session};

const DEFAULT_CONNECTIONS: usize = 4;
const QUEUE_DEADLINE: Duration = Duration::from_secs(30);
const IDLE_LIMIT: Duration = Duration::from_secs(30);

/// One version of one provider config.
pub(crate) struct Server {
    pub(crate) config: Config,
    pub(crate) address: Address,
    slots: Semaphore,
    /// Connections to the admin's own database. One to a tenant's would get in the way of renaming or copying that.
    idle: Mutex<Vec<(Instant, Link)>>,
}

impl Server {
    pub(crate) fn new(config: &Config, credentials: &Credentials) -> Result<Arc<Self>> {
        let secret = &config.connection_secret_ref;
        let address = Address::read(config, credentials.secret(secret)).map_err(|why| {
            let message = format!("{:?} with Secret {}: {why}", credentials.config(), secret.name);
            Error::stop(Reason::InvalidProviderConfig, message)
        })?;
        let slots = Semaphore::new(config.max_connections.map_or(DEFAULT_CONNECTIONS, |most| most.get().into()));
        let server = Arc::new(Self { config: config.clone(), address, slots, idle: Mutex::default() });
        tokio::spawn(close_idle_connections(Arc::downgrade(&server)));
        Ok(server)
    }

    /// A session in the admin's own database. Whoever holds a session must not ask for another.
    pub(crate) async fn session(&self) -> Result<Session<'_>> {
        self.session_in(&self.address.database).await
    }

    pub(crate) async fn session_in(&self, database: &Name) -> Result<Session<'_>> {
        let Ok(Ok(slot)) = timeout(QUEUE_DEADLINE, self.slots.acquire()).await else {
            return Err(Error::retry(Reason::Busy, "every connection to the PostgreSQL server is in use"));
        };
        let is_pooled = *database == self.address.database;
        let reused = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, link)| link.is_open());
            let reused = if is_pooled { idle.pop() } else { None };
            idle.truncate(self.slots.available_permits());
            reused
        };
        let link = match reused {
            Some((_, link)) => link,
            None => Link::open(&self.address, database).await?,
        };
        Ok(Session::new(self, link, is_pooled, slot))
    }
}

async fn close_idle_connections(server: Weak<Server>) {
    loop {
        sleep(IDLE_LIMIT).await;
        let Some(server) = server.upgrade() else { return };
        server.idle.lock().retain(|(since, _)| since.elapsed() < IDLE_LIMIT);
    }
}
