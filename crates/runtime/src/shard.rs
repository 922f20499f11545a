//! One process's share of the claims.

use std::{collections::HashMap, time::Duration};

use corbel_api::ObjectKey;
use jiff::Timestamp;
use tokio::{sync::Mutex, time::Instant};

use crate::{Error, Lease, Runtime};

/// A thousand claims that move at once ask who leads once in this time.
const LEADERS_LIFETIME: Duration = Duration::from_secs(1);

/// One process's share of the claims.
pub struct Shard {
    name: Option<String>,
    namespace: String,
    /// Whether each Lease had a leader, and when it was read.
    led: Mutex<HashMap<String, (bool, Instant)>>,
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
        let (mut led, key) = (self.led.lock().await, ObjectKey::new(Some(&self.namespace), &Self::lease(name)));
        led.retain(|_, (_, read)| read.elapsed() < LEADERS_LIFETIME);
        if let Some((is_led, _)) = led.get(&key.name) {
            return Ok(*is_led);
        }
        let lease = Lease::from(runtime.api(&Lease::type_ref()).await?.get(&key).await?);
        let is_led = lease.seems_led(Timestamp::now());
        led.insert(key.name, (is_led, Instant::now()));
        Ok(is_led)
    }
}
