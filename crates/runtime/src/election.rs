//! Leader election: winning Leases, keeping them, and giving them back.

use std::{sync::Arc, time::Duration};

use corbel_api::ObjectKey;
use http::Method;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{SetOnce, watch::channel},
    time::{sleep, sleep_until, timeout, timeout_at},
};

use crate::{
    Api, Error, Lease, Runtime,
    api::encode,
    fence::{Deadline, FENCE},
    lease::Vigil,
    metrics,
    watch::{self, Event},
};

const RETRY: Duration = Duration::from_millis(500);
const TOO_LATE: &str = "was not renewed in time";

/// One process's part in the elections of a namespace. Clones share everything.
#[derive(Clone)]
pub struct Election(Arc<Candidate>);

struct Candidate {
    runtime: Runtime,
    namespace: String,
    identity: String,
    duration: Duration,
    /// The Leases that it has tried to take. A request that seemed to fail may have won one.
    contested: Mutex<Vec<String>>,
    /// Why it may write no more.
    loss: SetOnce<String>,
}

impl Election {
    /// A standby takes a Lease that has not been renewed for `duration`, which is whole seconds.
    pub fn new(runtime: Runtime, namespace: &str, duration: Duration) -> Self {
        // A restarted pod has the same name, and must not take its predecessor's term for its own.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "corbel".to_owned());
        let identity = format!("{host}_{:08x}", rand::random::<u32>());
        let (namespace, contested, loss) = (namespace.to_owned(), Mutex::default(), SetOnce::new());
        Self(Arc::new(Candidate { runtime, namespace, identity, duration, contested, loss }))
    }

    /// What Leases call this process.
    pub fn identity(&self) -> &str {
        &self.0.identity
    }

    /// Waits until this process holds the Lease, and keeps it renewed from then on.
    pub async fn win(&self, name: &str) -> Result<(), Error> {
        metrics::set_leader(name, false);
        let (mut vigil, mut reported) = (Vigil::default(), None);
        loop {
            match self.0.contest(name, &mut vigil).await {
                Ok((lease, deadline)) => {
                    FENCE.extend(name, deadline);
                    metrics::set_leader(name, true);
                    tracing::info!(lease = name, identity = self.identity(), "leading");
                    tokio::spawn(self.0.clone().keep(name.to_owned(), lease, deadline));
                    return Ok(());
                }
                Err(Error::Conflict(_)) => {}
                Err(error @ Error::Unavailable(_)) => {
                    if reported.replace(error.clone()).as_ref() != Some(&error) {
                        tracing::warn!(lease = name, %error, "cannot follow the election");
                    }
                    sleep(RETRY).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Runs `work` for as long as no Lease of this process can have lapsed. Passes on a queue are held to that
    /// whenever they wake; wrap a call to a cloud too, so that a freeze while the pass planned it stops it.
    pub fn fenced<F: Future>(work: F) -> impl Future<Output = F::Output> {
        FENCE.guard(work)
    }

    /// Waits until a Lease is lost, and says how. The controllers have stopped by then, and the process must end.
    pub async fn lost(&self) -> &str {
        self.0.loss.wait().await
    }

    /// Stops the controllers where they are, then frees the Leases so that no standby has to wait for them to lapse.
    pub async fn resign(&self) {
        FENCE.close();
        let names = self.0.contested.lock().clone();
        let releases = names.iter().map(async |name| {
            if let Err(error) = self.0.release(name).await {
                tracing::warn!(lease = name, %error, "the Lease is left to lapse");
            }
        });
        futures::future::join_all(releases).await;
    }
}

impl Candidate {
    /// Writing stops a third of a term before any standby may begin, counted from before the request that renews.
    fn next_deadline(&self) -> Deadline {
        Deadline::after(self.duration * 2 / 3)
    }

    async fn contest(&self, name: &str, vigil: &mut Vigil) -> Result<(Lease, Deadline), Error> {
        let free = self.wait_until_free(name, vigil).await?;
        if !self.contested.lock().iter().any(|contested| contested == name) {
            self.contested.lock().push(name.to_owned());
        }
        let (deadline, body) = (self.next_deadline(), free.held_by(name, &self.identity, self.duration));
        let taken = self.store(name, &free, &body);
        let too_slow = |_| Error::Unavailable("taking the Lease took too long".to_owned());
        Ok((timeout(self.duration / 3, taken).await.map_err(too_slow)??, deadline))
    }

    async fn wait_until_free(&self, name: &str, vigil: &mut Vigil) -> Result<Lease, Error> {
        let (api, namespace) = (self.api().await?, Some(self.namespace.as_str()));
        let only_it = format!("&fieldSelector=metadata.name%3D{}", encode(name));
        let (show, mut shown) = channel(Lease::default());
        let see = |json: Option<&str>| drop(show.send_replace(json.map(|json| api.parse(json)).into()));
        let version = api.pages(namespace, &only_it, |json| see(Some(json))).await?;
        let follow = watch::follow(&api, namespace, &only_it, watch::WHOLE_OBJECTS, version, |event| match event {
            Event::Changed(json) => see(Some(json)),
            Event::Deleted(_) => see(None),
        });
        let wait = async {
            loop {
                let lease = shown.borrow_and_update().clone();
                if lease.holder() == Some(&self.identity) {
                    return lease;
                }
                tokio::select! {
                    _ = shown.changed() => {}
                    () = sleep_until(vigil.free_at(&lease)) => return lease,
                }
            }
        };
        tokio::select! {
            error = follow => Err(error),
            lease = wait => Ok(lease),
        }
    }

    async fn keep(self: Arc<Self>, name: String, mut lease: Lease, mut deadline: Deadline) {
        let how = loop {
            let renewal = async {
                sleep(self.duration / 5).await;
                self.renew(&name, lease).await
            };
            match timeout_at(deadline.monotonic, renewal).await {
                Ok(Ok(renewed)) => (lease, deadline) = renewed,
                Ok(Err(how)) => break how,
                Err(_) => break TOO_LATE.to_owned(),
            }
            FENCE.extend(&name, deadline);
        };
        FENCE.close();
        metrics::set_leader(&name, false);
        // The first loss is the one to report.
        let _ = self.loss.set(format!("the Lease {}/{name} {how}", self.namespace));
    }

    /// Tries until it works, or the Lease is no longer this process's.
    async fn renew(&self, name: &str, mut lease: Lease) -> Result<(Lease, Deadline), String> {
        while FENCE.is_open() {
            match lease.holder() {
                Some(holder) if holder == self.identity => {}
                Some(holder) => return Err(format!("was taken by {holder}")),
                None => return Err("was deleted or freed by someone else".to_owned()),
            }
            let (deadline, body) = (self.next_deadline(), lease.held_by(name, &self.identity, self.duration));
            match timeout(self.duration / 3, self.store(name, &lease, &body)).await {
                Ok(Ok(renewed)) => return Ok((renewed, deadline)),
                Ok(Err(Error::Conflict(_))) => match self.read(name).await {
                    Ok(current) => lease = current,
                    Err(_) => sleep(RETRY).await,
                },
                Ok(Err(error)) => {
                    tracing::warn!(lease = name, %error, "cannot renew");
                    sleep(RETRY).await;
                }
                Err(_) => tracing::warn!(lease = name, "a renewal got no answer"),
            }
        }
        Err(TOO_LATE.to_owned())
    }

    async fn release(&self, name: &str) -> Result<(), Error> {
        loop {
            let lease = self.read(name).await?;
            if lease.holder() != Some(&self.identity) {
                return Ok(());
            }
            match self.store(name, &lease, &lease.released(name)).await {
                Err(Error::Conflict(_)) => {}
                result => return result.map(drop),
            }
        }
    }

    async fn read(&self, name: &str) -> Result<Lease, Error> {
        Ok(self.api().await?.get(&ObjectKey::new(Some(&self.namespace), name)).await?.into())
    }

    /// Fails with a conflict unless the Lease is still `current`.
    async fn store(&self, name: &str, current: &Lease, body: &Value) -> Result<Lease, Error> {
        let api = self.api().await?;
        let (method, path) = if current.exists() {
            (Method::PUT, api.object_path(&ObjectKey::new(Some(&self.namespace), name))?)
        } else {
            (Method::POST, api.collection_path(Some(&self.namespace))?)
        };
        match api.send(method, &path, Some(("application/json", body))).await {
            Err(Error::NotFound(message)) if current.exists() => Err(Error::Conflict(message)),
            stored => Ok(Some(stored?).into()),
        }
    }

    async fn api(&self) -> Result<Api, Error> {
        self.runtime.api(&Lease::type_ref()).await
    }
}
