//! The Usage controller: labels what is in use, and an admission policy refuses to delete what has the label.

mod admission;
mod marks;
mod sides;

use std::{sync::Arc, time::Duration};

use corbel_api::{Health, Object, ObjectKey, Query, Reason};
use corbel_crossplane::{Conditions, keys};
use corbel_plan::Address;
use corbel_runtime::{Cache, Error, Next, Queue, Runtime, Waker};
use serde_json::json;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

pub(crate) use self::admission::note_deletion;
use self::{
    marks::{PROTECTS, protected_by},
    sides::{is_in_reach, target},
};
use super::Platform;
use crate::{Webhook, queues, status};

const FINALIZER: &str = "usage.apiextensions.crossplane.io";
const DETAILS: &str = "crossplane.io/usage-details";

struct Controller {
    platform: Arc<Platform>,
    policy: OnceCell<()>,
    /// Of two Usages of one object that go at once, one must see that it is the last.
    turn: Mutex<()>,
}

pub(super) async fn run(platform: Arc<Platform>, webhook: Option<Webhook>, stop: &CancellationToken) {
    let controller = Arc::new(Controller { platform, policy: OnceCell::new(), turn: Mutex::default() });
    // The API server takes a moment to enforce a new policy, so it does not wait for the first Usage.
    if let Err(error) = controller.install_policy().await {
        tracing::warn!(%error, "Usages cannot be enforced");
    }
    let serve = async |cache: &Cache| {
        let queue = Queue::of(cache.api().type_ref());
        let _subscription = queue.follow(cache);
        queues::run(&queue, 1, stop, |key, waker| controller.clone().reconcile(cache.clone(), key, waker)).await;
    };
    let kinds: Vec<_> = controller.platform.usages.iter().map(serve).collect();
    let listen = async {
        while let Some(webhook) = &webhook {
            let registered = admission::register(&controller.platform.runtime, webhook).await;
            let registered = registered.inspect_err(|error| tracing::warn!(%error, "refused deletions are not noted"));
            tokio::time::sleep(registered.map_or(Duration::from_secs(10), |()| webhook.renewal_interval())).await;
        }
    };
    tokio::join!(futures::future::join_all(kinds), stop.run_until_cancelled(listen));
}

impl Controller {
    async fn install_policy(&self) -> Result<(), Error> {
        self.policy.get_or_try_init(|| admission::install_policy(&self.platform.runtime)).await.copied()
    }

    async fn reconcile(self: Arc<Self>, cache: Cache, key: ObjectKey, waker: Waker) -> Result<Next, Error> {
        let (_turn, runtime) = (self.turn.lock().await, &self.platform.runtime);
        let Some(usage) = cache.get(&key) else {
            runtime.forget_reads(&waker);
            return Ok(Next::Idle);
        };
        let mut pass = Pass { controller: &self, runtime, cache: &cache, usage, waker: &waker };
        let verdict = if pass.usage.is_deleting() { pass.lift().await } else { pass.protect().await.map(Some) };
        let (health, next) = match verdict {
            Ok(None) => return cache.set_finalizer(&pass.usage, FINALIZER, false).await.map(|_| Next::Idle),
            Ok(Some(health)) => (health, Next::Idle),
            Err(error) => status::of_failure(error)?,
        };
        let mut conditions = Conditions::without_generation(&pass.usage, jiff::Timestamp::now());
        conditions.report("Ready", &health, "Available");
        let status = json!({"conditions": conditions.into_value()});
        status::write_as_crossplane(runtime, &cache, &pass.usage, &health, status).await?;
        Ok(next)
    }
}

struct Pass<'a> {
    controller: &'a Controller,
    runtime: &'a Runtime,
    cache: &'a Cache,
    usage: Object,
    waker: &'a Waker,
}

impl Pass<'_> {
    async fn protect(&mut self) -> Result<Health, Error> {
        self.controller.install_policy().await?;
        let found = self.find("of").await?;
        let used = found.clone().filter(|used| is_in_reach(&self.usage, used));
        let is_same = |earlier: &Address| used.as_ref().is_some_and(|used| marks::is_at(used, earlier));
        if let Some(earlier) = protected_by(&self.usage).filter(|earlier| !is_same(earlier)) {
            self.let_go(&earlier, false).await?;
        }
        let Some(used) = used else {
            if self.usage.annotation(PROTECTS).is_some() {
                self.usage =
                    self.cache.patch(&self.usage, json!({"metadata": {"annotations": {PROTECTS: null}}})).await?;
            }
            // Whether an object exists elsewhere is not for this namespace to learn.
            let is_elsewhere =
                found.is_some() || sides::namespace_of(&self.usage, "of").as_deref() != self.usage.namespace();
            return Ok(if is_elsewhere { self.out_of_reach() } else { missing("of") });
        };
        let has_user = !self.usage["spec"]["by"].is_null();
        let user = if has_user { self.find("by").await? } else { None };

        // What a selector has found is recorded, so that the Usage stays with it.
        let mut wanted = self.usage.clone().into_value();
        wanted["metadata"]["finalizers"] = json!(self.usage.finalizers_with(FINALIZER));
        wanted["spec"]["of"]["resourceRef"]["name"] = used.name().into();
        let mut details = self.usage["spec"]["reason"].as_str().map(str::to_owned);
        if let Some(user) = &user {
            wanted["spec"]["by"]["resourceRef"]["name"] = user.name().into();
            details
                .get_or_insert_with(|| format!("{}/{} uses {}/{}", user.kind(), user.name(), used.kind(), used.name()));
            // The garbage collector then deletes the Usage with the user.
            let mut owners = self.usage.owner_references().to_vec();
            let can_own = user.namespace().is_none() || user.namespace() == self.usage.namespace();
            if can_own && !owners.iter().any(|owner| owner["uid"] == user.uid()) {
                owners.push(json!({"apiVersion": user["apiVersion"], "kind": user.kind(), "name": user.name(), "uid": user.uid()}));
                wanted["metadata"]["ownerReferences"] = owners.into();
            }
        }
        wanted["metadata"]["annotations"][DETAILS] = details.unwrap_or_else(|| "undefined".to_owned()).into();
        wanted["metadata"]["annotations"][PROTECTS] = marks::record_of(&used).into();
        if wanted != *self.usage {
            let own = &wanted["metadata"];
            let metadata = json!({"finalizers": own["finalizers"], "annotations": own["annotations"], "ownerReferences": own["ownerReferences"]});
            self.usage = self.cache.patch(&self.usage, json!({"metadata": metadata, "spec": wanted["spec"]})).await?;
        }
        self.mark(&used).await?;
        Ok(if has_user && user.is_none() { missing("by") } else { Health::Ready })
    }

    fn out_of_reach(&self) -> Health {
        let message = format!(
            "spec.of is outside this namespace, so it is protected only if it has the annotation {}={}",
            keys::USABLE_FROM,
            self.usage.namespace().unwrap_or_default(),
        );
        Health::stalled(Reason::Forbidden, message)
    }

    /// Returns nothing once the Usage may go.
    async fn lift(&self) -> Result<Option<Health>, Error> {
        if !self.usage.has_finalizer(FINALIZER) {
            return Ok(None);
        }
        // A composite's resources are deleted all at once, and its Usages are what puts them in order.
        if let Some((kind, key)) = target(&self.usage, "by").filter(|_| self.usage.label(keys::COMPOSITE).is_some()) {
            let user = match self.runtime.read(&Query::named(kind, key), self.waker).await {
                // There is no object of a kind that is not served, or with an illegal name.
                Err(Error::NotServed(_) | Error::Invalid(_)) => None,
                found => found?.pop(),
            };
            if let Some(user) = user {
                return Ok(Some(Health::progressing(Reason::Deleting, format!("waiting for {user:?} to be deleted"))));
            }
        }
        if let Some(used) = protected_by(&self.usage) {
            self.let_go(&used, self.usage["spec"]["replayDeletion"] == true).await?;
        }
        Ok(None)
    }
}

fn missing(side: &str) -> Health {
    Health::progressing(Reason::Waiting, format!("waiting for the object of spec.{side} to exist"))
}
