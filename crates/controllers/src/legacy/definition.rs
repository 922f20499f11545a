//! The XRD controller: keeps the CRDs and a running controller for each XRD.

use std::{sync::Arc, time::Duration};

use corbel_api::{Health, Object, ObjectKey, Reason};
use corbel_compose::Severity;
use corbel_crossplane::{Conditions, Definition};
use corbel_runtime::{Error, Next, Queue, Waker};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    Platform,
    composite::{self, Served},
    kinds,
};
use crate::{crds, queues, reconciler::Servers, status};

const RECOUNT_OBJECTS: Duration = Duration::from_secs(1);
const DEFINED_FINALIZER: &str = "defined.apiextensions.crossplane.io";
const OFFERED_FINALIZER: &str = "offered.apiextensions.crossplane.io";
/// Annotation on a CRD: its XRD. An owner reference would let the garbage collector delete every claim.
const DEFINED_BY: &str = "corbel.dev/defined-by";

struct Controller {
    platform: Arc<Platform>,
    servers: Servers<composite::Controller>,
}

pub(super) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::of(platform.definitions.api().type_ref());
    let _subscription = queue.follow(&platform.definitions);
    let controller = Arc::new(Controller { platform, servers: Servers::new() });
    queues::run(&queue, queues::FEW_AT_ONCE, stop, |key, waker| controller.clone().reconcile(key, waker)).await;
    controller.servers.stop_all().await;
}

impl Controller {
    async fn reconcile(self: Arc<Self>, key: ObjectKey, waker: Waker) -> Result<Next, Error> {
        let Platform { runtime, definitions, .. } = &*self.platform;
        let Some(mut object) = definitions.get(&key) else {
            runtime.forget_reads(&waker);
            self.servers.stop(&key.name).await;
            return Ok(Next::Idle);
        };
        let (definition, found) = Definition::read(&object);
        if !object.is_deleting() {
            let mut wanted = object.finalizers_with(DEFINED_FINALIZER);
            if !object["spec"]["claimNames"].is_null() && !object.has_finalizer(OFFERED_FINALIZER) {
                wanted.push(OFFERED_FINALIZER);
            }
            if wanted.len() > object.finalizers().count() {
                object = definitions.patch(&object, json!({"metadata": {"finalizers": wanted}})).await?;
            }
        }
        let verdict = match &definition {
            _ if object.is_deleting() => self.uninstall(&object, definition.as_ref()).await,
            Some(definition) => self.install(definition, &waker).await.map(Some),
            // A controller that is running goes on with the last valid spec.
            None => Ok(Some(Health::stalled(Reason::Invalid, status::lines(&found, Severity::Error).join("\n")))),
        };
        let (health, next) = match verdict {
            Ok(None) => {
                let ours = [DEFINED_FINALIZER, OFFERED_FINALIZER];
                let others: Vec<&str> = object.finalizers().filter(|name| !ours.contains(name)).collect();
                if others.len() < object.finalizers().count() {
                    definitions.patch(&object, json!({"metadata": {"finalizers": others}})).await?;
                }
                return Ok(Next::Idle);
            }
            Ok(Some(health)) if object.is_deleting() => (health, Next::After(RECOUNT_OBJECTS)),
            Ok(Some(health)) => (health, Next::Idle),
            // Discovery learns of a new CRD a moment after it is established.
            Err(Error::NotServed(_)) => {
                (Health::progressing(Reason::Starting, "waiting for the CRD to be served"), Next::Backoff)
            }
            Err(error) => status::of_failure(error)?,
        };
        let status = status_of(&object, definition.as_ref(), &health);
        status::write_as_crossplane(runtime, definitions, &object, &health, status).await?;
        Ok(next)
    }

    async fn install(&self, definition: &Definition, waker: &Waker) -> Result<Health, Error> {
        let (name, mut stored, mut verdict) = (definition.object.name(), Vec::new(), Ok(Health::Ready));
        for mut body in definition.crds() {
            if let Some(metadata) = body["metadata"].as_object_mut() {
                metadata.remove("ownerReferences");
            }
            body["metadata"]["annotations"][DEFINED_BY] = name.into();
            let key = ObjectKey::new(None, body["metadata"]["name"].as_str().unwrap_or_default());
            let mut current = crds::read(&self.platform.runtime, key, waker).await?;
            // With Crossplane's reference, which no apply removes, deleting the XRD in the foreground would take the CRD.
            if let Some(crd) = current.as_ref().filter(|crd| crd.controller().is_some() && is_defined_by(crd, name)) {
                let patch = json!({"metadata": {"ownerReferences": null, "annotations": {DEFINED_BY: name}}});
                current = Some(self.platform.crds.patch(crd, patch).await?);
            }
            let result = crds::ensure(&self.platform.crds, current.clone(), body, |crd| is_defined_by(crd, name)).await;
            verdict = if verdict == Ok(Health::Ready) { result } else { verdict };
            stored.push(current.filter(|crd| is_defined_by(crd, name)));
        }
        // The objects go on being served under the CRDs as they are, even while an edit of those is refused.
        self.serve(definition, stored).await.and(verdict)
    }

    /// Returns nothing once the XRD may go. Unlike Crossplane, this deletes no claim or composite.
    async fn uninstall(&self, object: &Object, definition: Option<&Definition>) -> Result<Option<Health>, Error> {
        let (spec, cache) = (&object["spec"], &self.platform.crds);
        let mut stored = Vec::new();
        for plural in ["names", "claimNames"].into_iter().filter_map(|names| spec[names]["plural"].as_str()) {
            let key = ObjectKey::new(None, &format!("{plural}.{}", spec["group"].as_str().unwrap_or_default()));
            let crd = match cache.api().get(&key).await {
                Err(Error::Invalid(_)) => None,
                crd => crd?,
            };
            stored.push(crd.filter(|crd| is_defined_by(crd, object.name())));
        }
        if let Some(definition) = definition {
            self.serve(definition, stored.clone()).await?;
        }
        let stored: Vec<Object> = stored.into_iter().flatten().collect();
        for crd in stored.iter().rev().filter(|crd| crds::is_established(crd)) {
            let noun = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
            if let Some(health) = crds::in_use(&self.platform.runtime, crd, noun).await? {
                return Ok(Some(health));
            }
        }
        for crd in stored.iter().filter(|crd| !crd.is_deleting()) {
            cache.delete(crd).await?;
        }
        Ok((!stored.is_empty()).then(|| Health::progressing(Reason::Deleting, "waiting for the CRDs to go")))
    }

    /// Makes sure that a controller for this very spec runs on those of its CRDs, the composite's first, that exist.
    async fn serve(&self, definition: &Definition, stored: Vec<Option<Object>>) -> Result<(), Error> {
        let name = definition.object.name();
        let mut established = stored.into_iter().map(|crd| crd.filter(crds::is_established));
        let (Some(composite_crd), claim_crd) = (established.next().flatten(), established.next().flatten()) else {
            self.servers.stop(name).await;
            return Ok(());
        };
        let served = Served { definition: definition.clone(), composite_crd, claim_crd };
        composite::serve(&self.platform, &self.servers, name, served).await
    }
}

/// Whether Corbel or Crossplane made this CRD for the XRD of this name.
fn is_defined_by(crd: &Object, name: &str) -> bool {
    match crd.controller() {
        Some(owner) => owner["kind"] == kinds::DEFINITION.type_ref().kind && owner["name"] == name,
        None => crd.annotation(DEFINED_BY) == Some(name),
    }
}

fn status_of(object: &Object, definition: Option<&Definition>, health: &Health) -> Value {
    let mut status = Value::Object(object["status"].as_object().cloned().unwrap_or_default());
    let mut conditions = Conditions::without_generation(object, jiff::Timestamp::now());
    conditions.report("Established", health, "WatchingCompositeResource");
    if !object["spec"]["claimNames"].is_null() {
        conditions.report("Offered", health, "WatchingCompositeResourceClaim");
    }
    status["conditions"] = conditions.into_value();
    if let Some(definition) = definition.filter(|_| *health == Health::Ready) {
        status["controllers"] = json!({
            "compositeResourceType": definition.composite_type,
            "compositeResourceClaimType": definition.claim_type.clone().unwrap_or_default(),
        });
    }
    status
}
