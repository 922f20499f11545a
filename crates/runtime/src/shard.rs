//! One process's share of the claims.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use tokio::{sync::Mutex, time::Instant};

use crate::{Error, Lease, Runtime};

/// A thousand claims that move at once ask who leads once in this time.
const LEADERS_LIFETIME: Duration = Duration::from_secs(1);

/// One process's share of the claims.
pub struct Shard {
    name: Option<String>,
    namespace: String,
    /// The Leases that had a leader, and when.
    led: Mutex<Option<(Instant, HashSet<String>)>>,
}

impl Shard {
    /// The shard without a name has every claim that no other has. `namespace` is that of the Leases.
    pub fn new(name: Option<&str>, namespace: &str) -> Self {
        Self { name: name.map(str::to_owned), namespace: namespace.to_owned(), led: Mutex::default() }
    }

    /// The value of the shard labels on its objects.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The name of a shard's Lease.
    pub fn lease(name: Option<&str>) -> String {
        Lease::name_of("core", name)
    }

    /// Whether some process serves the shard called `name`.
    pub async fn is_served(&self, runtime: &Runtime, name: Option<&str>) -> Result<bool, Error> {
        let mut led = self.led.lock().await;
        if led.as_ref().is_none_or(|(read, _)| read.elapsed() > LEADERS_LIFETIME) {
            let mut leases = runtime.api(&Lease::type_ref()).await?.list(Some(&self.namespace), None).await?;
            leases.retain(|lease| Lease::from(Some(lease.clone())).seems_led(Timestamp::now()));
            *led = Some((Instant::now(), leases.iter().map(|lease| lease.name().to_owned()).collect()));
        }
        Ok(led.as_ref().is_some_and(|(_, leases)| leases.contains(&Self::lease(name))))
    }
}
