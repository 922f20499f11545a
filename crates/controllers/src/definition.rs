//! The definition controller: keeps a CRD and a running claim controller for each ClaimDefinition.

use std::{collections::HashMap, sync::Arc, time::Duration};

use corbel_api::{ClaimDefinition, ClaimDefinitionSpec, Health, Object, ObjectKey, keys};
use corbel_compose::{Severity, schema::check_definition};
use corbel_runtime::{Error, Next, Queue};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    Platform, claim,
    crds::{self, is_established, stored_type},
    status,
};

const CONCURRENCY: usize = 4;
const RECOUNT_CLAIMS: Duration = Duration::from_secs(1);

struct Controller {
    platform: Arc<Platform>,
    /// By the definition's name.
    running: Mutex<HashMap<String, claim::Running>>,
}

pub(crate) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::default();
    // A definition and its CRD have the same name.
    let _subscriptions = [&platform.definitions, &platform.crds].map(|cache| {
        let queue = queue.clone();
        cache.subscribe(move |change| queue.add(change.key.clone()))
    });
    let controller = Arc::new(Controller { platform, running: Mutex::default() });
    let pass = |key: ObjectKey| {
        let controller = controller.clone();
        async move { controller.reconcile(&key).await.unwrap_or_else(|error| status::retry(&key, &error)) }
    };
    queue.run(CONCURRENCY, stop, pass).await;
    let running = std::mem::take(&mut *controller.running.lock());
    futures::future::join_all(running.into_values().map(claim::Running::stop)).await;
}

impl Controller {
    async fn reconcile(&self, key: &ObjectKey) -> Result<Next, Error> {
        let Platform { runtime, definitions, .. } = &*self.platform;
        let Some(mut object) = definitions.get(key) else {
            self.stop_serving(&key.name).await;
            return Ok(Next::Idle);
        };
        if !object.is_deleting() {
            object = definitions.set_finalizer(&object, keys::DEFINITION_FINALIZER, true).await?;
        }
        let verdict =
            if object.is_deleting() { self.uninstall(&object).await } else { self.install(&object).await.map(Some) };
        let (health, next) = match verdict {
            Ok(None) => {
                return definitions.set_finalizer(&object, keys::DEFINITION_FINALIZER, false).await.map(|_| Next::Idle);
            }
            Ok(Some(health)) if object.is_deleting() => (health, Next::After(RECOUNT_CLAIMS)),
            Ok(Some(health)) if health.cause().0 == "Conflict" => (health, Next::Backoff),
            Ok(Some(health)) => (health, Next::Idle),
            Err(error @ (Error::Conflict(_) | Error::Unavailable(_))) => return Err(error),
            // Discovery learns of a new CRD a moment after it is established.
            Err(Error::NotServed(_)) => {
                (Health::progressing("Starting", "waiting for the CRD to be served"), Next::Backoff)
            }
            Err(error) => (error.health(), Next::Backoff),
        };
        status::write(runtime, definitions, &object, &health, json!(status::common(&object, &health))).await?;
        Ok(next)
    }

    async fn install(&self, object: &Object) -> Result<Health, Error> {
        let spec = match object.parse::<ClaimDefinition>() {
            Ok(definition) => definition.spec,
            Err(error) => return Ok(Health::stalled("Invalid", error.to_string())),
        };
        let errors = status::lines(&check_definition(object), Severity::Error);
        let verdict = if errors.is_empty() {
            self.apply_crd(&object.key(), &spec).await
        } else {
            Ok(Health::stalled("Invalid", errors.join("\n")))
        };
        // Claims go on being served under the CRD as it is, even while an edit of the definition is refused.
        let served = match self.platform.crds.get(&object.key()) {
            Some(crd) if is_established(&crd) => self.serve(&crd, spec).await,
            Some(_) => Ok(()),
            None => {
                self.stop_serving(object.name()).await;
                Ok(())
            }
        };
        served.and(verdict)
    }

    async fn apply_crd(&self, key: &ObjectKey, spec: &ClaimDefinitionSpec) -> Result<Health, Error> {
        let crds = &self.platform.crds;
        let current = match crds.get(key) {
            Some(crd) => Some(crd),
            None => crds.refresh(key).await?,
        };
        crds::ensure(crds, current, spec.crd(), |crd| crd.label(keys::DEFINITION).is_some()).await
    }

    /// Returns nothing once the definition may go.
    async fn uninstall(&self, object: &Object) -> Result<Option<Health>, Error> {
        let crds = &self.platform.crds;
        let Some(crd) = crds.get(&object.key()) else {
            self.stop_serving(object.name()).await;
            return Ok(None);
        };
        if let Some(definition) = object.parse::<ClaimDefinition>().ok().filter(|_| is_established(&crd)) {
            self.serve(&crd, definition.spec).await?;
            if let Some(health) = crds::in_use(&self.platform.runtime, &crd, "claims").await? {
                return Ok(Some(health));
            }
        }
        if !crd.is_deleting() {
            crds.delete(&crd).await?;
        }
        Ok(Some(Health::progressing("Deleting", "waiting for the CRD to go")))
    }

    /// Makes sure that a controller for this very CRD and spec runs, and that its watch works.
    async fn serve(&self, crd: &Object, spec: ClaimDefinitionSpec) -> Result<(), Error> {
        let served = claim::Served { kind: stored_type(crd), crd_uid: crd.uid().to_owned(), definition: spec };
        let current =
            self.running.lock().get(crd.name()).filter(|running| running.serves(&served)).map(claim::Running::claims);
        let claims = match current {
            Some(claims) => claims,
            None => {
                self.stop_serving(crd.name()).await;
                let running = claim::Running::start(self.platform.clone(), served).await?;
                let claims = running.claims();
                self.running.lock().insert(crd.name().to_owned(), running);
                claims
            }
        };
        claims.synced().await
    }

    async fn stop_serving(&self, name: &str) {
        let running = self.running.lock().remove(name);
        if let Some(running) = running {
            running.stop().await;
        }
    }
}
