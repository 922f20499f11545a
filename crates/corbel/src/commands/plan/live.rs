//! The cluster as a preview reads it.

use std::collections::BTreeSet;

use corbel_api::{ClaimDefinition, Composition, Object, ObjectKey, Query, Scope, Selection, TypeRef};
use corbel_authoring::{
    Document,
    preview::{self, Existing},
};
use corbel_runtime::{Api, Error};
use serde_json::Value;

use crate::cluster::Cluster;

pub(super) struct Live {
    cluster: Cluster,
    asks_admission: bool,
    /// The namespaces of the files, if these are all claims. Nothing elsewhere bears on them.
    homes: BTreeSet<String>,
    /// Whether the catalog has the kinds of all those claims.
    is_native: bool,
    tasks: tokio::runtime::Runtime,
}

impl Live {
    pub(super) fn connect(asks_admission: bool, files: &[Document]) -> anyhow::Result<Self> {
        let tasks = tokio::runtime::Runtime::new()?;
        let cluster = tasks.block_on(crate::cluster::connect())?;
        let home = |Document { object, .. }: &Document| {
            let api = tasks.block_on(cluster.api(&object.type_ref())).ok()?;
            (api.composes() && api.is_namespaced()).then(|| cluster.namespace(object.namespace()).to_owned())
        };
        let homes = files.iter().map(home).collect::<Option<_>>().unwrap_or_default();
        let published = tasks.block_on(cluster.published_definitions()).unwrap_or_default();
        let is_published = |kind: TypeRef| {
            published.iter().any(|it| it["spec"]["group"] == kind.group() && it["spec"]["names"]["kind"] == kind.kind)
        };
        let is_native = files.iter().all(|file| is_published(file.object.type_ref()));
        Ok(Self { cluster, asks_admission, homes, is_native, tasks })
    }

    /// What a team can read in place of a list that is forbidden to it.
    async fn list_as_team(&self, api: &Api, label: Option<&str>) -> Option<Result<Vec<Object>, Error>> {
        Some(match api.type_ref() {
            _ if self.homes.is_empty() => return None,
            kind if *kind == TypeRef::of::<ClaimDefinition>() => self.cluster.published_definitions().await,
            kind if *kind == TypeRef::of::<Composition>() => self.cluster.compositions_in_reach().await,
            // A team's claims of Corbel's kinds need none of these.
            kind if kind.group() == corbel_crossplane::keys::GROUP && self.is_native => Ok(Vec::new()),
            _ if !api.is_namespaced() => return None,
            _ => {
                let lists = self.homes.iter().map(|home| api.list_labelled(Some(home), label));
                futures::future::try_join_all(lists).await.map(|lists| lists.concat())
            }
        })
    }

    fn ask<T>(&self, kind: &TypeRef, request: impl AsyncFnOnce(Api) -> Result<T, Error>) -> Result<T, Error> {
        self.tasks.block_on(async { request(self.cluster.api(kind).await?).await })
    }
}

fn unreadable(kind: &TypeRef, error: &Error) -> preview::Error {
    preview::Error::Unreadable(format!("cannot read {kind}: {error}"))
}

impl Existing for Live {
    fn scope(&self, kind: &TypeRef) -> Result<Option<Scope>, preview::Error> {
        match self.ask(kind, async |api| Ok(api.is_namespaced())) {
            Ok(is_namespaced) => Ok(Some(if is_namespaced { Scope::Namespaced } else { Scope::Cluster })),
            Err(Error::NotServed(_) | Error::Invalid(_)) => Ok(None),
            Err(error) => Err(unreadable(kind, &error)),
        }
    }

    fn crd(&self, kind: &TypeRef) -> Option<Object> {
        corbel_compose::schema::builtin_scope(kind).is_none().then_some(())?;
        let name = self.ask(kind, async |api| Ok(format!("{}.{}", api.plural(), kind.group()))).ok()?;
        let crds = TypeRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        self.ask(&crds, async |api| api.get(&ObjectKey::new(None, &name)).await).ok()?
    }

    fn list(&self, kind: &TypeRef, label: Option<&str>) -> Result<Vec<Object>, preview::Error> {
        let list = async |api: Api| match api.list_labelled(None, label).await {
            Err(refusal @ Error::Forbidden(_)) => self.list_as_team(&api, label).await.unwrap_or(Err(refusal)),
            listed => listed,
        };
        self.ask(kind, list).map_err(|error| unreadable(kind, &error))
    }

    fn find(&self, query: &Query) -> Result<Vec<Object>, preview::Error> {
        let namespace = query.namespace.as_deref();
        let found = self.ask(&query.type_ref, async |api| match &query.selection {
            Selection::Name(name) => api.get(&ObjectKey::new(namespace, name)).await.map(Vec::from_iter),
            Selection::Labels(labels) => api.list(namespace, Some(labels)).await,
        });
        match found {
            // Nothing has an illegal name.
            Err(Error::Invalid(_)) => Ok(Vec::new()),
            found => found.map_err(|error| unreadable(&query.type_ref, &error)),
        }
    }

    fn refusal(&self, body: &Value) -> Result<Option<String>, preview::Error> {
        if !self.asks_admission {
            return Ok(None);
        }
        let object = Object::from(body.clone());
        match self.ask(&object.type_ref(), async |api| api.apply_dry(&object).await) {
            // Its kind or its namespace may come with the same change.
            Ok(()) | Err(Error::NotServed(_) | Error::NotFound(_)) => Ok(None),
            Err(Error::Forbidden(cause)) if cause.contains("cannot patch resource") => {
                Err(preview::Error::Unreadable(format!("--server-dry-run: {cause}")))
            }
            Err(Error::Forbidden(cause) | Error::Invalid(cause) | Error::Conflict(cause)) => Ok(Some(cause)),
            Err(error) => Err(unreadable(&object.type_ref(), &error)),
        }
    }

    fn default_namespace(&self) -> &str {
        self.cluster.namespace(None)
    }

    fn is_replaced(&self) -> bool {
        false
    }
}
