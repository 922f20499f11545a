//! What is known about each kind, from the cluster's `KindProfile`s and CRDs.

use std::{collections::HashMap, sync::Arc};

use corbel_api::{GroupKind, KindProfile, Object, Profile, Profiles, TypeRef};
use corbel_compose::schema::builtin_scope;
use corbel_runtime::{Api, Cache, Error, Runtime, Waker};

use crate::{crd_key, crds, derived::Derived, synced_cache};

/// Each with the version of the CRD that it was made from.
type Known = HashMap<GroupKind, (String, Arc<Profile>)>;

pub(crate) struct KindProfiles {
    runtime: Runtime,
    pub(crate) cache: Cache,
    known: Derived<Known>,
}

impl KindProfiles {
    pub(crate) async fn connect(runtime: &Runtime) -> Result<Self, Error> {
        let cache = synced_cache(runtime, TypeRef::of::<KindProfile>(), None).await?;
        let known = Derived::<Known>::follow(&cache, |known, _, _| known.clear());
        Ok(Self { runtime: runtime.clone(), cache, known })
    }

    /// `waker` is woken when the kind's CRD changes. A CRD that cannot be read is an error: it might say `stateful`.
    pub(crate) async fn of(&self, api: &Api, waker: &Waker) -> Result<Arc<Profile>, Error> {
        let crd = match builtin_scope(api.type_ref()).is_some() || api.composes() {
            true => None,
            false => crds::read(&self.runtime, crd_key(api), waker).await?,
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
