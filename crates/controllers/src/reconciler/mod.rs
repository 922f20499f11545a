//! The reconciler of every object that has children: plan, write, and plan again until nothing is left to write.
//!
//! How children are named, marked and recorded is a [`Mode`]: Corbel's own, or Crossplane's.

mod answers;
mod aside;
mod pace;
mod steps;
mod watches;
mod writes;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use corbel_api::{Health, Object, TypeRef};
use corbel_functions::Addresses;
use corbel_plan::{Action, Address, Facts};
use corbel_runtime::{Api, Cache, Error, Next, Runtime, Waker};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{profiles::KindProfiles, records::Records};

pub(crate) use answers::read_live;
pub(crate) use aside::write_aside;
pub(crate) use steps::Functions;
pub(crate) use watches::ChildWatches;

/// Passes mostly wait for the API server, whose own fairness limits what more would gain.
pub(crate) const CONCURRENCY: usize = 16;
/// Each round answers at least one need, and lookups are the only ones that come in chains.
pub(crate) const NEED_ROUND_LIMIT: usize = 256;
/// Each round handles one layer of dependencies. After this many, other objects get their turn first.
const ROUND_LIMIT: usize = 64;

/// One pass over one object, in the terms of its API.
pub(crate) trait Mode {
    /// What its planner returns.
    type Plan;

    /// The next step, from what is known now.
    async fn plan(&mut self) -> Result<Self::Plan, Error>;
    /// Takes the writes to children out of a plan.
    fn actions(plan: &mut Self::Plan) -> Vec<Action>;
    /// Lets a deleted object go if the plan leaves nothing to wait for, and says whether it did.
    async fn finish(&mut self, plan: &Self::Plan) -> Result<bool, Error>;
    /// Stores all that is needed to find the plan's children again, before any of them is written.
    async fn record_intent(&mut self, plan: &Self::Plan) -> Result<(), Error>;
    /// Stores the status of a plan that has nothing left to write.
    async fn settle(&mut self, plan: &Self::Plan) -> Result<Next, Error>;
    /// Stores a verdict without a plan.
    async fn report(&mut self, health: Health) -> Result<(), Error>;
    /// Sends the writes.
    async fn carry_out(&mut self, actions: Vec<Action>) -> Result<(), Error>;
}

pub(crate) async fn converge<M: Mode>(mut pass: M) -> Result<Next, Error> {
    for _ in 0..ROUND_LIMIT {
        let mut plan = pass.plan().await?;
        if pass.finish(&plan).await? {
            return Ok(Next::Idle);
        }
        match pass.record_intent(&plan).await {
            Err(refusal @ (Error::Forbidden(_) | Error::Invalid(_))) => {
                return pass.report(refusal.health()).await.map(|()| Next::Backoff);
            }
            result => result?,
        }
        let actions = M::actions(&mut plan);
        if actions.is_empty() {
            return pass.settle(&plan).await;
        }
        pass.carry_out(actions).await?;
    }
    Ok(Next::Backoff)
}

/// What one pass has learnt of the cluster, and its way to the children.
pub(crate) struct Work<'a> {
    runtime: &'a Runtime,
    children: &'a ChildWatches,
    profiles: &'a KindProfiles,
    functions: &'a Functions,
    addresses: Addresses,
    /// When the answers to steps must be asked for again, if one of them has no watch.
    expiry: Option<Duration>,
    /// Absent for Crossplane's kinds, which leave none.
    pub(crate) records: Option<&'a Records>,
    waker: Waker,
    pub(crate) facts: Facts,
    /// The user as whom children are created and changed, if that is not Corbel.
    pub(crate) author: Option<String>,
    /// The writes of the previous round.
    written: Vec<Action>,
    /// The resource version that the latest write to each child returned.
    pub(crate) versions: BTreeMap<Address, String>,
    /// The children that those writes returned, by UID, which spares decoding them for the next plan.
    replies: HashMap<String, Object>,
    /// When the first child whose writes are slowed may be written again.
    pause: Option<Duration>,
}

impl<'a> Work<'a> {
    pub(crate) fn new(
        runtime: &'a Runtime,
        children: &'a ChildWatches,
        profiles: &'a KindProfiles,
        functions: &'a Functions,
        waker: Waker,
    ) -> Self {
        Self {
            runtime,
            children,
            profiles,
            functions,
            addresses: Addresses::default(),
            expiry: None,
            records: None,
            waker,
            facts: Facts::default(),
            author: None,
            written: Vec::new(),
            versions: BTreeMap::new(),
            replies: HashMap::new(),
            pause: None,
        }
    }

    /// What follows a pass that has nothing left to do. `ttl` is how soon a function wants to run again.
    pub(crate) fn rest(&self, ttl: Option<Duration>) -> Next {
        ttl.into_iter().chain(self.expiry).min().map_or(Next::Idle, Next::After)
    }

    /// What follows a pass that could not write all that it wanted to.
    pub(crate) fn retry(&self) -> Next {
        self.pause.map_or(Next::Backoff, Next::After)
    }
}

/// Tells an object's children from the other marked objects of a kind.
pub(crate) trait Family {
    /// Whether the owner has recorded a child at this very version, which may have been retired since.
    fn remembers(&self, _kind: &TypeRef) -> bool {
        false
    }

    /// Its children in this cache. `decoded` has some of them by UID, perhaps at another version.
    fn children(&self, cache: &Cache, decoded: &HashMap<String, Object>) -> Vec<Object>;
    /// Its children of this kind as they are now, if it can have any that it has not recorded.
    async fn search(&self, _api: &Api) -> Result<Vec<Object>, Error> {
        Ok(Vec::new())
    }
    /// Whether objects of this kind have children of their own.
    fn is_nested(&self, api: &Api) -> bool;
    /// Gives objects of this kind the defaults that their CRD lacks.
    fn fill_defaults(&self, _api: &Api, _objects: &mut [Object]) {}
}

/// The controllers that run, one for each definition, by its name.
pub(crate) struct Servers<C>(Mutex<HashMap<String, Running<C>>>);

struct Running<C> {
    controller: Arc<C>,
    stop: DropGuard,
    handle: JoinHandle<()>,
}

impl<C> Servers<C> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<C>> {
        self.0.lock().get(name).map(|running| running.controller.clone())
    }

    /// An earlier controller of this name must have been stopped.
    pub(crate) fn start<F>(&self, name: &str, controller: C, run: impl FnOnce(Arc<C>, CancellationToken) -> F) -> Arc<C>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (controller, stop) = (Arc::new(controller), CancellationToken::new());
        let handle = tokio::spawn(run(controller.clone(), stop.clone()));
        let running = Running { controller: controller.clone(), stop: stop.drop_guard(), handle };
        self.0.lock().insert(name.to_owned(), running);
        controller
    }

    pub(crate) async fn stop(&self, name: &str) {
        let running = self.0.lock().remove(name);
        if let Some(running) = running {
            running.stop().await;
        }
    }

    pub(crate) async fn stop_all(&self) {
        let running = std::mem::take(&mut *self.0.lock());
        futures::future::join_all(running.into_values().map(Running::stop)).await;
    }
}

impl<C> Running<C> {
    /// Returns when the last pass has ended, so that an object never has two writers.
    async fn stop(self) {
        drop(self.stop);
        if let Err(error) = self.handle.await {
            tracing::error!(%error, "a controller had panicked");
        }
    }
}
