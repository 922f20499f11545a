//! The kinds of one provider, and a running controller for each.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use corbel_api::{TypeRef, naming::ClaimRef};
use corbel_runtime::{Queue, Runtime, metrics::Role};
use futures::{StreamExt, future::OptionFuture, stream::FuturesUnordered};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    change::FieldChange,
    controller::{Controller, Options, Shared},
    crd::{config_crds, crd},
    dynamic::DynamicKind,
    expiry,
    kind::Kind,
    polls::Turns,
    preview,
    provider::{Provider, type_ref},
    reconcile::reconcile,
    secrets,
    start::{cluster_id, synced_cache, synced_share},
    typed::Typed,
    usage::Usage,
};

/// Passes at a time for each kind. They mostly wait for the external system.
const CONCURRENCY: usize = 16;

/// The kinds of one provider. Through a clone, they can be registered and removed while [`Kinds::run`] runs.
pub struct Kinds<P: Provider> {
    group: Arc<str>,
    /// Fields of the provider configs that are known only at run time.
    config_fields: Arc<Map<String, Value>>,
    registered: watch::Sender<Vec<Arc<dyn DynamicKind<P>>>>,
}

impl<P: Provider> Clone for Kinds<P> {
    fn clone(&self) -> Self {
        Self {
            group: self.group.clone(),
            config_fields: self.config_fields.clone(),
            registered: self.registered.clone(),
        }
    }
}

impl<P: Provider> Default for Kinds<P> {
    fn default() -> Self {
        Self::in_group(P::GROUP, Map::new())
    }
}

impl<P: Provider> Kinds<P> {
    /// No kinds yet, in a group that is made at run time. `config_fields` are further fields of its configs' schema.
    pub fn in_group(group: &str, config_fields: Map<String, Value>) -> Self {
        Self { group: group.into(), config_fields: config_fields.into(), registered: watch::Sender::default() }
    }

    /// Adds a kind that is known at compile time.
    #[must_use]
    pub fn with<K: Kind<Provider = P>>(self) -> Self {
        self.register(Arc::new(Typed::<K>::new()));
        self
    }

    /// Adds a kind. One of the same name gives way to it, once its passes have ended.
    pub fn register(&self, kind: Arc<dyn DynamicKind<P>>) {
        self.remove(&kind.description().kind);
        self.registered.send_modify(|kinds| kinds.push(kind));
    }

    /// Stops serving a kind. Its objects and their resources stay as they are.
    pub fn remove(&self, name: &str) {
        self.registered.send_modify(|kinds| kinds.retain(|kind| kind.description().kind != name));
    }

    /// The CRDs of both provider configs and of every kind.
    pub fn crds(&self) -> Vec<CustomResourceDefinition> {
        let mut crds = config_crds::<P>(&self.group, &self.config_fields);
        crds.extend(self.registered.borrow().iter().map(|kind| crd(&self.group, &**kind)));
        crds
    }

    /// What editing an object's `spec` would do, if its kind is one of these.
    pub fn changes(&self, kind: &TypeRef, old_spec: &Value, new_spec: &Value) -> Option<Vec<FieldChange>> {
        let kinds = self.registered.borrow();
        let own = kinds.iter().find(|own| kind.group() == &*self.group && own.description().kind == kind.kind)?;
        Some(preview::changes(&**own, old_spec, new_spec))
    }

    /// Runs until [`Options::stop`]. A kind whose CRD is missing starts when that is installed.
    pub async fn run(self, provider: P, runtime: Runtime, options: Options) {
        let stop = options.stop.clone();
        let shared = async {
            let usage = Usage::start(&runtime, &self.group).await;
            let secrets = synced_cache(&runtime, &TypeRef::secret(), Some(secrets::OWNER_ID)).await;
            let (holder, turns) = (cluster_id(&runtime).await, Turns::default());

            Arc::new(Shared { provider, group: self.group.clone(), runtime, options, holder, secrets, usage, turns })
        };
        let Some(shared) = stop.run_until_cancelled(shared).await else { return };
        tokio::join!(self.supervise(&shared), stop.run_until_cancelled(shared.usage.sweep_on_change()));
    }

    async fn supervise(&self, shared: &Arc<Shared<P>>) {
        let (stop, mut registered) = (&shared.options.stop, self.registered.subscribe());
        let (mut running, mut controllers) = (HashMap::new(), FuturesUnordered::new());
        while !stop.is_cancelled() {
            let wanted = registered.borrow_and_update().clone();
            for kind in &wanted {
                if let Entry::Vacant(place) = running.entry(kind.description().kind.clone()) {
                    let (name, (kind, stop)) =
                        (place.key().clone(), place.insert((kind.clone(), stop.child_token())).clone());
                    shared.usage.include(type_ref(&self.group, &name));
                    controllers.push(async move {
                        serve(kind, shared.clone(), stop).await;
                        name
                    });
                }
            }
            let unwanted = running.values().filter(|(kind, _)| !wanted.iter().any(|it| Arc::ptr_eq(it, kind)));
            unwanted.for_each(|(_, stop)| stop.cancel());
            tokio::select! {
                Some(ended) = controllers.next() => drop(running.remove(&ended)),
                _ = registered.changed() => {}
                () = stop.cancelled() => {}
            }
        }
        controllers.count().await;
    }
}

async fn serve<P: Provider>(kind: Arc<dyn DynamicKind<P>>, shared: Arc<Shared<P>>, stop: CancellationToken) {
    let served = type_ref(&shared.group, &kind.description().kind);
    let Some(objects) = stop.run_until_cancelled(synced_share(&shared.runtime, &served)).await else { return };
    shared.runtime.count(Role::Managed, &objects);
    let (start, queue) = (objects.position(), Queue::of(&served));
    let controller = Arc::new(Controller { kind, shared, objects, start, queue, memories: Default::default() });

    let (queue, usage_changed) = (controller.queue.clone(), controller.shared.usage.changed.clone());
    let _objects = controller.objects.subscribe_to_news(move |change| {
        queue.add(change.key.clone());
        usage_changed.notify_one();
    });
    let (queue, kind) = (controller.queue.clone(), served.group_kind());
    let _secrets = controller.shared.secrets.subscribe_to_news(move |change| {
        if let Some(owner) =
            change.object().annotation(secrets::OWNER).and_then(ClaimRef::parse).filter(|owner| owner.kind == kind)
        {
            queue.add(owner.key);
        }
    });
    let passes = controller.queue.run(CONCURRENCY, &stop, |key| reconcile(controller.clone(), key));
    let expiries = (!controller.shared.runtime.is_named_shard()).then(|| expiry::run(controller.clone(), &stop));
    tokio::join!(passes, OptionFuture::from(expiries));
    for key in controller.objects.keys() {
        controller.shared.runtime.forget_reads(&controller.queue.waker(&key));
    }
}
