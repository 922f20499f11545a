//! One process's share of the claims and managed resources.
//!
//! A shard watches the objects whose active-shard label names it, and only it changes that label, in place of a pass.
//! So one write ends an object's time here and begins it there.

use std::{collections::HashMap, time::Duration};

use corbel_api::{Object, ObjectKey, keys};
use jiff::Timestamp;
use serde_json::json;
use tokio::{sync::Mutex, time::Instant};

use crate::{Cache, Error, Lease, Next, Runtime, metrics};

/// A thousand objects that move at once ask who leads once in this time.
const LEADERS_LIFETIME: Duration = Duration::from_secs(1);

/// One process's share of the claims and managed resources.
pub struct Shard {
    name: Option<String>,
    namespace: String,
    /// Whether each Lease had a leader, and when it was read.
    led: Mutex<HashMap<String, (bool, Instant)>>,
    /// By UID, the versions of objects that were sent off without a clear answer, and so may be elsewhere already.
    departures: parking_lot::Mutex<HashMap<String, String>>,
}

/// Where an object stands after [`Shard::place`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// It is where it asks to be.
    Home,
    /// It is served here, until it can go to the shard that it asks for.
    Guest,
    /// It has gone to that shard, and must get no pass here.
    Left,
}

impl Placement {
    /// What follows a pass that asks for `next`. A guest comes again after `recheck`, since no watch says that its
    /// shard has come up.
    pub fn next(self, next: Next, recheck: Duration) -> Next {
        if self == Self::Guest && next == Next::Idle { Next::After(recheck) } else { next }
    }
}

impl Shard {
    /// The shard without a name has every object that no other has. `namespace` is that of the Leases.
    pub fn new(name: Option<&str>, namespace: &str) -> Self {
        let (name, namespace) = (name.map(str::to_owned), namespace.to_owned());
        Self { name, namespace, led: Mutex::default(), departures: Default::default() }
    }

    /// The value of the shard labels on its objects.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Hands one of `objects` to the shard that it asks for, if that shard's `controllers`, such as `core`, run.
    /// `may_leave` is awaited only for an object that asks for another shard.
    pub async fn place(
        &self,
        runtime: &Runtime,
        controllers: &str,
        objects: &Cache,
        object: &Object,
        may_leave: impl Future<Output = bool>,
    ) -> Result<Placement, Error> {
        let (uid, version) = (object.uid(), object.resource_version());
        let wanted = object.label(keys::SHARD).filter(|name| !name.is_empty());
        if self.departures.lock().remove(uid).is_none_or(|sent| sent != version) {
            if wanted == self.name() {
                return Ok(Placement::Home);
            }
            if !self.is_led(runtime, &Lease::name_of(controllers, wanted)).await? || !may_leave.await {
                return Ok(Placement::Guest);
            }
        }
        self.departures.lock().insert(uid.to_owned(), version.to_owned());
        tracing::info!(object = %object.key(), kind = object.kind(), shard = wanted, "handing over");
        objects.patch(object, json!({"metadata": {"labels": {keys::ACTIVE_SHARD: wanted}}})).await?;
        self.departures.lock().remove(uid);
        metrics::handover();
        Ok(Placement::Left)
    }

    async fn is_led(&self, runtime: &Runtime, lease: &str) -> Result<bool, Error> {
        let (mut led, key) = (self.led.lock().await, ObjectKey::new(Some(&self.namespace), lease));
        led.retain(|_, (_, read)| read.elapsed() < LEADERS_LIFETIME);
        if let Some((is_led, _)) = led.get(&key.name) {
            return Ok(*is_led);
        }
        let is_led = match runtime.api(&Lease::type_ref()).await?.get(&key).await {
            // A role may name the Leases of only the shards that exist.
            Err(Error::Forbidden(_)) => false,
            lease => Lease::from(lease?).seems_led(Timestamp::now()),
        };
        led.insert(key.name, (is_led, Instant::now()));
        Ok(is_led)
    }
}
