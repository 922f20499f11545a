//! Keeps provider configs and their Secrets from being deleted while a managed resource needs them.

use std::{
    collections::{BTreeSet, HashSet},
    marker::PhantomData,
    sync::Arc,
    time::Duration,
};

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_runtime::{Cache, Runtime, Shard};
use serde_json::json;
use tokio::sync::{Mutex, Notify};

use crate::{
    config::{parse, reference_of},
    credentials::Credentials,
    error::Result,
    managed::{ConfigKind, FINALIZER},
    provider::{Provider, type_ref},
    start::{synced_cache, try_share},
};

/// Label on a Secret that carries a provider's in-use finalizer, so that it can be found without watching all Secrets.
const IN_USE: &str = "corbel.dev/in-use";
const FINALIZER_SUFFIX: &str = "/in-use";
/// Changes that come within this time share one sweep.
const SWEEP_DELAY: Duration = Duration::from_millis(500);

pub(crate) fn is_in_use_finalizer(finalizer: &str) -> bool {
    finalizer.ends_with(FINALIZER_SUFFIX)
}

pub(crate) struct Usage<P> {
    runtime: Runtime,
    finalizer: String,
    /// Every kind that the cluster has had. The objects of one that is not registered just now need their configs too.
    kinds: parking_lot::Mutex<BTreeSet<TypeRef>>,
    /// Of the cluster's configs, and of the namespaces' if the provider has those.
    configs: Vec<Cache>,
    secrets: Cache,
    /// Held while adding or removing, so that a sweep cannot undo what a new user relies on.
    turn: Mutex<()>,
    pub(crate) changed: Arc<Notify>,
    provider: PhantomData<P>,
}

impl<P: Provider> Usage<P> {
    pub(crate) async fn start(runtime: &Runtime, group: &str) -> Self {
        let [own, shared] =
            [ConfigKind::ProviderConfig, ConfigKind::ClusterProviderConfig].map(|it| type_ref(group, it.name()));
        let mut configs = vec![synced_cache(runtime, &shared, None).await];
        if P::HAS_NAMESPACED_CONFIGS {
            configs.push(synced_cache(runtime, &own, None).await);
        }
        let served = runtime.kinds_in(&own.api_version).into_iter().filter(|kind| ![&own, &shared].contains(&kind));
        // Each shard knows only its own objects, so each has a finalizer of its own.
        let shard = runtime.shard().and_then(Shard::name).map(|name| format!("{name}.")).unwrap_or_default();
        Self {
            runtime: runtime.clone(),
            finalizer: format!("{shard}{group}{FINALIZER_SUFFIX}"),
            kinds: parking_lot::Mutex::new(served.collect()),
            configs,
            secrets: synced_cache(runtime, &TypeRef::secret(), Some(IN_USE)).await,
            turn: Mutex::default(),
            changed: Arc::default(),
            provider: PhantomData,
        }
    }

    pub(crate) fn include(&self, kind: TypeRef) {
        self.kinds.lock().insert(kind);
    }

    /// Puts the finalizer on a config and its Secrets. The user must already carry [`FINALIZER`].
    pub(crate) async fn hold(&self, credentials: &Credentials) -> Result<()> {
        let _turn = self.turn.lock().await;
        let configs = self.configs.iter().find(|cache| cache.api().is_namespaced() != credentials.is_cluster_wide());
        let secrets = credentials.secrets.iter().map(|(_, secret)| (&self.secrets, secret, true));
        let wanted: Vec<_> = secrets.chain(configs.map(|cache| (cache, &credentials.config, false))).collect();
        // A deleting object takes no new finalizer.
        let needs_one = |object: &Object| !object.has_finalizer(&self.finalizer) && !object.is_deleting();
        for (cache, object, labelled) in wanted {
            if !needs_one(&cache.get(&object.key()).unwrap_or_else(|| object.clone())) {
                continue;
            }
            let Some(current) = cache.refresh(&object.key()).await?.filter(needs_one) else { continue };
            let mut metadata = json!({"finalizers": current.finalizers_with(&self.finalizer)});
            if labelled {
                metadata["labels"] = json!({IN_USE: "true"});
            }
            cache.patch(&current, json!({"metadata": metadata})).await?;
        }
        Ok(())
    }

    /// Takes the finalizer off whatever has lost its last user, for as long as the future runs.
    pub(crate) async fn sweep_on_change(&self) {
        let follow = |cache: &Cache| {
            let changed = self.changed.clone();
            cache.subscribe(move |_| changed.notify_one())
        };
        let _subscriptions: Vec<_> = self.configs.iter().chain([&self.secrets]).map(follow).collect();
        loop {
            tokio::time::sleep(SWEEP_DELAY).await;
            if let Err(error) = self.sweep().await {
                tracing::debug!(finalizer = self.finalizer, %error, "releasing unused credentials again");
                self.changed.notify_one();
            }
            self.changed.notified().await;
        }
    }

    async fn sweep(&self) -> Result<()> {
        let mut users = Vec::new();
        let kinds = self.kinds.lock().clone();
        for kind in &kinds {
            match try_share(&self.runtime, kind).await {
                Err(corbel_runtime::Error::NotServed(_)) => {}
                cache => users.push(cache?),
            }
        }
        let _turn = self.turn.lock().await;
        let mut unused: HashSet<ObjectKey> = self.configs.iter().flat_map(Cache::keys).collect();
        let mut users = users.iter().flat_map(Cache::objects).filter(|user| user.has_finalizer(FINALIZER));
        // As a rule the first few objects show that every config which is held is still needed.
        let is_held = |config: &Object| config.has_finalizer(&self.finalizer) || config.is_deleting();
        let held: HashSet<ObjectKey> =
            self.configs.iter().flat_map(Cache::objects).filter(is_held).map(|config| config.key()).collect();
        while !held.is_disjoint(&unused)
            && let Some(user) = users.next()
        {
            unused.remove(&reference_of(&user).1);
        }
        let mut used_secrets = HashSet::new();
        for cache in &self.configs {
            for config in cache.list() {
                if unused.contains(&config.key()) {
                    cache.set_finalizer(&config, &self.finalizer, false).await?;
                } else if let Ok(spec) = parse::<P>(&config) {
                    used_secrets.extend(P::secrets(&spec.provider).iter().filter_map(|named| named.key(&config).ok()));
                }
            }
        }
        for secret in self.secrets.list() {
            if secret.has_finalizer(&self.finalizer) && !used_secrets.contains(&secret.key()) {
                let others: Vec<_> = secret.finalizers().filter(|other| *other != self.finalizer).collect();
                let label = others.iter().any(|other| is_in_use_finalizer(other)).then_some("true");
                let patch = json!({"metadata": {"finalizers": others, "labels": {IN_USE: label}}});
                self.secrets.patch(&secret, patch).await?;
            }
        }
        Ok(())
    }
}
