//! The connection that every view reads through.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use corbel_api::{GroupKind, Object, ObjectKey, TypeRef};
use corbel_runtime::Runtime;

use crate::{
    Api, Error, Kind, Result,
    kinds::{self, Served},
    mirror::{Listing, Mirrors},
    outline::outline,
    words::choices,
};

const DISCOVERY_LIFETIME: Duration = Duration::from_secs(30);
const PING_DEADLINE: Duration = Duration::from_secs(5);

/// A cluster, as one user sees it.
pub struct Cluster {
    /// For requests that are not about one kind.
    pub client: kube::Client,
    /// For those that are.
    pub runtime: Runtime,
    discovered: tokio::sync::Mutex<Option<(Instant, Arc<Served>)>>,
    /// Revisions never change.
    pub(crate) revisions: parking_lot::Mutex<HashMap<String, Object>>,
    mirrors: Option<Mirrors>,
}

impl Cluster {
    /// Asks anew for each view. The installation's id matters only to those who ask a cloud.
    pub fn new(client: kube::Client, installation_id: &str) -> Self {
        let (discovered, revisions) = Default::default();
        Self { runtime: Runtime::new(client.clone(), installation_id), client, discovered, revisions, mirrors: None }
    }

    /// Watches each kind that a view has listed, so that the next view costs the cluster nothing.
    #[must_use]
    pub fn watched(self) -> Self {
        Self { mirrors: Some(Mirrors::default()), ..self }
    }

    /// A number that grows whenever a watched object changes.
    pub fn changes(&self) -> u64 {
        self.mirrors.as_ref().map_or(0, Mirrors::changes)
    }

    /// Fails unless the cluster answers just now, and takes the user's credentials.
    pub async fn ping(&self) -> Result<()> {
        let reply = tokio::time::timeout(PING_DEADLINE, self.client.list_core_api_versions()).await;
        Ok(reply.map_err(|_| Error::Unavailable("it does not answer".to_owned()))?.map(drop)?)
    }

    /// The given namespace, or else the kubeconfig's.
    pub fn namespace<'a>(&'a self, given: Option<&'a str>) -> &'a str {
        given.unwrap_or_else(|| self.client.default_namespace())
    }

    /// Uncached requests for one kind.
    pub async fn api(&self, kind: &TypeRef) -> Result<Api> {
        self.runtime.api(kind).await
    }

    pub(crate) async fn served(&self) -> Result<Arc<Served>> {
        self.served_within(DISCOVERY_LIFETIME).await
    }

    async fn served_within(&self, lifetime: Duration) -> Result<Arc<Served>> {
        let mut known = self.discovered.lock().await;
        match known.as_ref().filter(|(since, _)| since.elapsed() < lifetime) {
            Some((_, served)) => Ok(served.clone()),
            None => Ok(known.insert((Instant::now(), kinds::discover(&self.client).await?.into())).1.clone()),
        }
    }

    /// The kinds of claim. One that the catalog lists is at its stored version, which needs no webhook to be read.
    pub async fn claim_kinds(&self) -> Result<Vec<Kind>> {
        let (mut served, entries) = (self.served().await?, self.catalog_entries().await.unwrap_or_default());
        let stored: Vec<TypeRef> = entries.iter().filter_map(|entry| entry.definition.type_ref()).collect();
        if stored.iter().any(|new| served.kinds.iter().all(|kind| kind.type_ref != *new)) {
            served = self.served_within(Duration::ZERO).await?;
        }
        let preferred = served.kinds.iter().filter(|kind| stored.contains(&kind.type_ref));
        let all = preferred.chain(served.kinds.iter().filter(|kind| kind.is_claim()));
        Ok(kinds::distinct(all).into_values().cloned().collect())
    }

    /// A kind by any name that kubectl takes for it.
    pub async fn resolve(&self, typed: &str) -> Result<Api> {
        let served = self.served().await?;
        self.api(&kinds::choose(typed, &served.kinds)?.type_ref).await
    }

    /// A kind at any version that is served.
    pub async fn api_of(&self, wanted: &GroupKind) -> Result<Api> {
        let served = self.served().await?;
        let kind =
            served.kinds.iter().find(|kind| kind.type_ref.kind == wanted.kind && kind.type_ref.group() == wanted.group);
        self.api(&kind.ok_or_else(|| Error::NotFound(format!("the cluster has no kind {wanted}")))?.type_ref).await
    }

    /// The key of an object that a person has named.
    pub fn key(&self, api: &Api, namespace: Option<&str>, name: &str) -> ObjectKey {
        ObjectKey::new(api.is_namespaced().then(|| self.namespace(namespace)), name)
    }

    /// One object. The error for one that does not exist lists those that do.
    pub async fn find(&self, api: &Api, key: &ObjectKey) -> Result<Object> {
        if let Some(object) = api.get(key).await? {
            return Ok(object);
        }
        let place = key.namespace.as_ref().map(|namespace| format!(" in the namespace {namespace}"));
        let mut message = format!("there is no {} {:?}{}", api.type_ref().kind, key.name, place.unwrap_or_default());
        if *api.type_ref() != TypeRef::secret() {
            if let Ok(others) = api.list(key.namespace.as_deref(), None).await {
                message += &format!("; {}", choices(&key.name, others.iter().map(|other| other.name().to_owned())));
            }
            let namesakes = api.list_by_field(None, "metadata.name", &key.name).await.unwrap_or_default();
            if let Some(namespace) = namesakes.first().and_then(Object::namespace) {
                message += &format!("; the namespace {namespace} has one of that name");
            }
        }
        Err(Error::NotFound(message))
    }

    /// The objects of a kind in one namespace or in all, or those of them that have the label `mark`. Namespaced
    /// objects and claims are cut down to their [`outline`].
    pub(crate) async fn list(
        &self,
        kind: &TypeRef,
        namespace: Option<&str>,
        mark: Option<&'static str>,
    ) -> Result<Vec<Object>> {
        let api = self.api(kind).await?;
        let namespace = namespace.filter(|_| api.is_namespaced());
        let shape = if api.is_namespaced() || api.composes() { outline } else { std::convert::identity };
        if let Some(mirrors) = &self.mirrors {
            let listing = Listing { kind: kind.clone(), namespace: namespace.map(str::to_owned), mark };
            return mirrors.list(&self.runtime, listing, shape).await;
        }
        let mut objects = Vec::new();
        api.each(namespace, mark, |object| objects.push(shape(object))).await.map(|()| objects)
    }
}
