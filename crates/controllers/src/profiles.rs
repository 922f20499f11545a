//! What is known about each kind, from the cluster's `KindProfile`s and CRDs.

use std::{collections::HashMap, sync::Arc};

use corbel_api::{GroupKind, KindProfile, Object, Profile, Profiles, Query, TypeRef};
use corbel_compose::schema::builtin_scope;
use corbel_runtime::{Api, Cache, Error, Runtime, Subscription, Waker};
use parking_lot::Mutex;

use crate::{crd_key, crd_type, synced_cache};

/// Each with the version of the CRD that it was made from.
type Known = HashMap<GroupKind, (String, Arc<Profile>)>;

pub(crate) struct KindProfiles {
    runtime: Runtime,
    pub(crate) cache: Cache,
    known: Arc<Mutex<Known>>,
    _subscription: Subscription,
}

impl KindProfiles {
    pub(crate) async fn connect(runtime: &Runtime) -> Result<Self, Error> {
        let cache = synced_cache(runtime, TypeRef::of::<KindProfile>(), None).await?;
        let known = Arc::new(Mutex::new(Known::new()));
        let shared = known.clone();
        let subscription = cache.subscribe(move |_| shared.lock().clear());
        Ok(Self { runtime: runtime.clone(), cache, known, _subscription: subscription })
    }

    /// `waker` is woken when the kind's CRD changes. A CRD that cannot be read is an error: it might say `stateful`.
    pub(crate) async fn of(&self, api: &Api, waker: &Waker) -> Result<Arc<Profile>, Error> {
        let crd = match builtin_scope(api.type_ref()).is_some() || api.composes() {
            true => None,
            false => self.runtime.read(&Query::named(crd_type(), crd_key(api)), waker).await?.pop(),
        };
        let (kind, version) = (api.type_ref().group_kind(), crd.as_ref().map_or("", Object::resource_version));
        let mut known = self.known.lock();
        if let Some((_, profile)) = known.get(&kind).filter(|(made_from, _)| made_from == version) {
            return Ok(profile.clone());
        }
        let profile = Arc::new(Profiles::new(&self.cache.list()).of(&kind, crd.as_deref()));
        known.insert(kind, (version.to_owned(), profile.clone()));
        Ok(profile)
    }
}
