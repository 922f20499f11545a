//! The definition controller: keeps a CRD and a running claim controller for each ClaimDefinition.

use std::{sync::Arc, time::Duration};

use corbel_api::{ClaimDefinition, ClaimDefinitionSpec, Health, Object, ObjectKey, Reason, TypeRef, keys};
use corbel_compose::{Severity, schema::check_definition};
use corbel_runtime::{Error, Next, Queue};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    Platform, Webhook, claim,
    crds::{self, is_established, needs_webhook},
    edits::{self, Review},
    queues,
    reconciler::Servers,
    status,
};

const RECOUNT_CLAIMS: Duration = Duration::from_secs(1);

struct Controller {
    platform: Arc<Platform>,
    webhook: Webhook,
    servers: Servers<claim::Controller>,
}

pub(crate) async fn run(platform: Arc<Platform>, webhook: Webhook, stop: &CancellationToken) {
    let queue = Queue::of(&TypeRef::of::<ClaimDefinition>());
    // A definition and its CRD have the same name.
    let _subscriptions = [&platform.definitions, &platform.crds].map(|cache| queue.follow(cache));
    let controller = Arc::new(Controller { platform, webhook, servers: Servers::new() });
    queues::run(&queue, queues::FEW_AT_ONCE, stop, |key, _| controller.clone().reconcile(key)).await;
    controller.servers.stop_all().await;
}

impl Controller {
    async fn reconcile(self: Arc<Self>, key: ObjectKey) -> Result<Next, Error> {
        let Platform { runtime, definitions, .. } = &*self.platform;
        let Some(mut object) = definitions.get(&key) else {
            self.servers.stop(&key.name).await;
            return Ok(Next::Idle);
        };
        if !object.is_deleting() {
            object = definitions.set_finalizer(&object, keys::DEFINITION_FINALIZER, true).await?;
        }
        let verdict = match self.repoint(&key).await {
            Ok(()) if object.is_deleting() => self.uninstall(&object).await,
            Ok(()) => self.install(&object).await.map(Some),
            Err(error) => Err(error),
        };
        let is_converted = self.platform.crds.get(&key).is_some_and(|crd| needs_webhook(&crd));
        let (health, next) = match verdict {
            Ok(None) => {
                return definitions.set_finalizer(&object, keys::DEFINITION_FINALIZER, false).await.map(|_| Next::Idle);
            }
            Ok(Some(health)) if object.is_deleting() => (health, Next::After(RECOUNT_CLAIMS)),
            Ok(Some(health))
                if matches!(health.reason(), Reason::Conflict | Reason::BreakingChange | Reason::Migrating) =>
            {
                (health, Next::Backoff)
            }
            Ok(Some(health)) if is_converted => (health, Next::After(self.webhook.renewal_interval())),
            Ok(Some(health)) => (health, Next::Idle),
            // Discovery learns of a new CRD a moment after it is established.
            Err(Error::NotServed(_)) => {
                (Health::progressing(Reason::Starting, "waiting for the CRD to be served"), Next::Backoff)
            }
            Err(error) => status::of_failure(error)?,
        };
        status::write(runtime, definitions, &object, &health, json!(status::common(&object, &health))).await?;
        Ok(next)
    }

    async fn install(&self, object: &Object) -> Result<Health, Error> {
        let spec = match object.parse::<ClaimDefinition>() {
            Ok(definition) => definition.spec,
            Err(error) => return Ok(Health::stalled(Reason::Invalid, error.to_string())),
        };
        let errors = status::lines(&check_definition(object), Severity::Error);
        let verdict = if errors.is_empty() {
            self.apply_crd(object, &spec).await
        } else {
            Ok(Health::stalled(Reason::Invalid, errors.join("\n")))
        };
        // Claims go on being served under the CRD as it is, even while an edit of the definition is refused.
        let served = match self.platform.crds.get(&object.key()) {
            Some(crd) if is_established(&crd) => claim::serve(&self.platform, &self.servers, &crd, spec).await,
            Some(_) => Ok(()),
            None => {
                self.servers.stop(object.name()).await;
                Ok(())
            }
        };
        served.and(verdict)
    }

    async fn apply_crd(&self, definition: &Object, spec: &ClaimDefinitionSpec) -> Result<Health, Error> {
        let (crds, key) = (&self.platform.crds, definition.key());
        let is_ours = |crd: &Object| crd.label(keys::DEFINITION).is_some();
        let mut current = match crds.get(&key) {
            Some(crd) => Some(crd),
            None => crds.refresh(&key).await?,
        };
        let (mut body, mut unfinished) = (spec.crd_to_install(), None);
        let is_served = |crd: &&Object| is_ours(crd) && is_established(crd) && !crd.is_deleting();
        if let Some(crd) = current.as_ref().filter(is_served).filter(|crd| !edits::is_carried_out(&body, crd)) {
            match edits::review(&self.platform, definition, spec, crd).await? {
                Review::Accepted => {}
                Review::Refused(health) => return Ok(health),
                Review::ByWayOf(version, health) => {
                    body["spec"]["versions"].as_array_mut().into_iter().for_each(|all| all.push(version.clone()));
                    unfinished = Some(health);
                }
            }
            current = crds.get(&key);
        }
        if needs_webhook(&body) {
            body["spec"]["conversion"] = self.webhook.conversion(&key.name).await?;
        }
        let health = crds::ensure(crds, current, body, is_ours).await?;
        Ok(unfinished.unwrap_or(health))
    }

    /// Keeps a CRD's webhook reachable and trusted, whatever becomes of its definition: nothing can be listed without it.
    async fn repoint(&self, key: &ObjectKey) -> Result<(), Error> {
        let Some(crd) = self.platform.crds.get(key).filter(|crd| needs_webhook(crd)) else { return Ok(()) };
        let conversion = self.webhook.conversion(&key.name).await?;
        if crd["spec"]["conversion"] != conversion {
            let annotations = [keys::APPLIED, keys::CONVERSIONS].map(|key| (key, crd.annotation(key)));
            let labels = json!({keys::DEFINITION: crd.label(keys::DEFINITION)});
            let metadata = json!({"name": crd.name(), "labels": labels, "annotations": Value::from_iter(annotations)});
            let mut body =
                json!({"apiVersion": crd["apiVersion"], "kind": crd.kind(), "metadata": metadata, "spec": crd["spec"]});
            body["spec"]["conversion"] = conversion;
            self.platform.crds.apply(&crd, body).await?;
        }
        Ok(())
    }

    /// Returns nothing once the definition may go.
    async fn uninstall(&self, object: &Object) -> Result<Option<Health>, Error> {
        let crds = &self.platform.crds;
        let Some(crd) = crds.get(&object.key()) else {
            self.servers.stop(object.name()).await;
            return Ok(None);
        };
        if let Some(definition) = object.parse::<ClaimDefinition>().ok().filter(|_| is_established(&crd)) {
            claim::serve(&self.platform, &self.servers, &crd, definition.spec).await?;
            if let Some(health) = crds::in_use(&self.platform.runtime, &crd, "claims").await? {
                return Ok(Some(health));
            }
        }
        if !crd.is_deleting() {
            crds.delete(&crd).await?;
        }
        Ok(Some(Health::progressing(Reason::Deleting, "waiting for the CRD to go")))
    }
}
