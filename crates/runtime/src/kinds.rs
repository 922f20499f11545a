//! Discovery: the plural and scope of a kind.

use std::{collections::HashMap, sync::Arc, time::Duration};

use corbel_api::TypeRef;
use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Api, Error,
    api::{self, Kind},
    transport::Transport,
};

/// A thousand claims that wait for one CRD ask for it once in this time.
const MISS_LIFETIME: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Kinds {
    known: Mutex<HashMap<TypeRef, Api>>,
    /// Held while asking, so that concurrent passes share one request.
    missed: tokio::sync::Mutex<HashMap<TypeRef, Instant>>,
}

impl Kinds {
    pub(crate) async fn resolve(&self, transport: &Transport, type_ref: &TypeRef) -> Result<Api, Error> {
        if let Some(api) = self.known(type_ref) {
            return Ok(api);
        }
        let mut missed = self.missed.lock().await;
        missed.retain(|_, when| when.elapsed() < MISS_LIFETIME);
        if self.known(type_ref).is_none() && !missed.contains_key(type_ref) {
            match transport.send(None, Method::GET, &api::group_path(type_ref)?, None).await {
                Ok(list) => self.learn(transport, &type_ref.api_version, list),
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
            if self.known(type_ref).is_none() {
                missed.insert(type_ref.clone(), Instant::now());
            }
        }
        self.known(type_ref).ok_or_else(|| Error::NotServed(type_ref.clone()))
    }

    /// The kind at the first version of its group that serves it, other than the one given.
    pub(crate) async fn successor(&self, transport: &Transport, retired: &TypeRef) -> Result<Option<TypeRef>, Error> {
        let path = api::group_path(retired)?;
        let (group_path, _) = path.rsplit_once('/').unwrap_or_default();
        let group: APIGroup = match transport.send(None, Method::GET, group_path, None).await {
            Err(Error::NotFound(_)) => return Ok(None),
            group => group?,
        };
        for version in group.versions.iter().filter(|version| version.version != retired.version()) {
            let kind = TypeRef::new(&version.group_version, &retired.kind);
            match self.resolve(transport, &kind).await {
                Err(Error::NotServed(_)) => {}
                served => return served.map(|_| Some(kind)),
            }
        }
        Ok(None)
    }

    pub(crate) fn forget(&self, type_ref: &TypeRef) {
        self.known.lock().remove(type_ref);
    }

    pub(crate) fn known_in(&self, api_version: &str) -> Vec<TypeRef> {
        self.known.lock().keys().filter(|kind| kind.api_version == api_version).cloned().collect()
    }

    fn known(&self, type_ref: &TypeRef) -> Option<Api> {
        self.known.lock().get(type_ref).cloned()
    }

    fn learn(&self, transport: &Transport, api_version: &str, list: APIResourceList) {
        let mut known = self.known.lock();
        for resource in list.resources.into_iter().filter(|resource| !resource.name.contains('/')) {
            let type_ref = TypeRef::new(api_version, resource.kind);
            let composes = resource.categories.iter().flatten().any(|name| name == "claim" || name == "composite");
            let kind =
                Kind { type_ref: type_ref.clone(), plural: resource.name, namespaced: resource.namespaced, composes };
            known.insert(type_ref, Api { transport: transport.clone(), kind: Arc::new(kind) });
        }
    }
}
