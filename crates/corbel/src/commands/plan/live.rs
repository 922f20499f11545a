//! The cluster as a preview reads it.

use corbel_api::{Object, ObjectKey, Query, Scope, Selection, TypeRef};
use corbel_authoring::preview::{self, Existing};
use corbel_runtime::{Api, Error};
use serde_json::Value;

use crate::cluster::Cluster;

pub(super) struct Live {
    cluster: Cluster,
    asks_admission: bool,
    tasks: tokio::runtime::Runtime,
}

impl Live {
    pub(super) fn connect(asks_admission: bool) -> anyhow::Result<Self> {
        let tasks = tokio::runtime::Runtime::new()?;
        Ok(Self { cluster: tasks.block_on(Cluster::connect())?, asks_admission, tasks })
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
        self.ask(kind, async |api| api.list_labelled(None, label).await).map_err(|error| unreadable(kind, &error))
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

    fn is_replaced(&self) -> bool {
        false
    }
}
