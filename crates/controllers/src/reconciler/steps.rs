//! Answers a pipeline's needs from the cluster and from functions.

use std::{collections::HashMap, time::Duration};

use corbel_api::{Health, LabelSelector, Object, Query, Selection, TypeRef};
use corbel_compose::schema::builtin_schema;
use corbel_crossplane::{
    config_type,
    pipeline::{Need, Replies},
};
use corbel_functions::{Addresses, Client, live_ambient};
use corbel_runtime::Error;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::Work;
use crate::{crd_key, crd_type};

/// How soon to look again at what no watch announces.
const POLL_INTERVAL: Duration = Duration::from_secs(60);

/// The way to functions that are not built in.
pub(crate) struct Functions {
    client: Client,
    /// When each of the kinds that give addresses was last found missing.
    unserved: Mutex<HashMap<TypeRef, Instant>>,
}

impl Functions {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, unserved: Mutex::default() }
    }
}

/// What one pass has learnt for its pipeline.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) replies: Replies,
    /// When the answers must be asked for again, if one of them has no watch.
    pub(crate) expiry: Option<Duration>,
    addresses: Addresses,
}

impl Work<'_> {
    /// Finds out which functions have an address. A change to that brings another pass.
    pub(crate) async fn find_functions(&self, functions: &Functions) -> Result<Steps, Error> {
        let mut objects = Vec::new();
        for kind in ["Function", "FunctionRevision"] {
            let type_ref = TypeRef::new("pkg.crossplane.io/v1beta1", kind);
            if functions.unserved.lock().get(&type_ref).is_some_and(|when| when.elapsed() < POLL_INTERVAL) {
                continue;
            }
            let all = Query { type_ref, namespace: None, selection: Selection::Labels(LabelSelector::default()) };
            match self.runtime.read(&all, &self.waker).await {
                Ok(found) => objects.extend(found),
                Err(Error::NotServed(kind)) => drop(functions.unserved.lock().insert(kind, Instant::now())),
                Err(error) => return Err(error),
            }
        }
        let addresses = functions.client.addresses(objects.iter().map(|object| &**object));
        let replies = Replies { external: addresses.names(), ambient: Some(live_ambient()), ..Replies::default() };
        Ok(Steps { replies, expiry: None, addresses })
    }

    /// Returns why the pipeline cannot run, if this need is the reason.
    pub(crate) async fn answer_step(
        &self,
        need: Need,
        functions: &Functions,
        steps: &mut Steps,
    ) -> Result<Option<Health>, Error> {
        match need {
            Need::Objects(query) => match self.required_objects(&query, steps).await {
                Ok(found) if let Some(health) = found.iter().find_map(Object::why_unreadable) => {
                    return Ok(Some(health));
                }
                Ok(found) => drop(steps.replies.objects.insert(query, found)),
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(error) => return Ok(Some(error.health().map_message(|cause| format!("reading {query}: {cause}")))),
            },
            Need::Schema(kind) => {
                let schema = self.required_schema(&kind).await?;
                steps.replies.schemas.insert(kind, schema);
            }
            Need::Call(call) => {
                let response = functions.client.call(&steps.addresses, &call).await;
                steps.replies.calls.insert(call.tag, response.map_err(|error| error.to_string()));
            }
        }
        Ok(None)
    }

    async fn required_objects(&self, query: &Query, steps: &mut Steps) -> Result<Vec<Object>, Error> {
        let api = match self.runtime.api(&query.type_ref).await {
            // The releases of Crossplane that have `spec.environment` serve no later version.
            Err(Error::NotServed(kind)) if kind == config_type() => {
                self.runtime.api(&TypeRef::new(format!("{}/v1alpha1", kind.group()), kind.kind)).await?
            }
            api => api?,
        };
        let query = &Query { type_ref: api.type_ref().clone(), ..query.clone() };
        match &query.selection {
            Selection::Labels(labels) if api.is_namespaced() && query.namespace.is_none() => {
                steps.expiry = Some(POLL_INTERVAL);
                api.list(None, Some(labels)).await
            }
            _ => self.runtime.read(query, &self.waker).await,
        }
    }

    async fn required_schema(&self, kind: &TypeRef) -> Result<Option<Value>, Error> {
        if let Some(schema) = builtin_schema(kind) {
            return Ok(Some(Value::clone(&schema)));
        }
        let api = match self.runtime.api(kind).await {
            Err(Error::NotServed(_) | Error::Invalid(_)) => return Ok(None),
            api => api?,
        };
        let crds = self.runtime.read(&Query::named(crd_type(), crd_key(&api)), &self.waker).await?;
        Ok(crds.first().and_then(|crd| crate::crds::schema_at(crd, kind.version())).cloned())
    }
}
