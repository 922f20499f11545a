//! Answers a pipeline's needs from the cluster and from functions.

use std::{collections::HashMap, time::Duration};

use corbel_api::{LabelSelector, Object, Query, Selection, TypeRef};
use corbel_compose::schema::builtin_schema;
use corbel_crossplane::{config_type, pipeline};
use corbel_functions::{Client, live_ambient};
use corbel_plan::Need;
use corbel_runtime::Error;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{task::block_in_place, time::Instant};

use super::{Work, answers::readable};
use crate::crds;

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

impl Work<'_> {
    pub(super) async fn answer_step(&mut self, need: Need) -> Result<(), Error> {
        match need {
            Need::Step(pipeline::Need::Objects(query)) => {
                let found = self.required_objects(&query).await;
                match readable(&query, found)? {
                    Ok(found) => drop(self.facts.replies.objects.insert(query, found)),
                    Err(health) => self.facts.unreadable_for_steps = Some(health),
                }
            }
            Need::Step(pipeline::Need::Schema(kind)) => {
                let schema = match builtin_schema(&kind) {
                    Some(schema) => Some(Value::clone(&schema)),
                    None => crds::served_schema(self.runtime, &kind, &self.waker).await?,
                };
                self.facts.replies.schemas.insert(kind, schema);
            }
            Need::Step(pipeline::Need::Call(call)) => {
                if let Some(key) = self.addresses.missing_secret(&call.function) {
                    let secret = self.runtime.read(&Query::named(TypeRef::secret(), key.clone()), &self.waker).await?;
                    secret.into_iter().for_each(|secret| self.addresses.give(secret));
                }
                let response = self.functions.client.call(&self.addresses, &call).await;
                self.facts.replies.calls.insert(call.tag, response.map_err(|error| error.to_string()));
            }
            _ => self.find_functions().await?,
        }
        Ok(())
    }

    /// Finds out which functions have an address. A change to that brings another pass.
    async fn find_functions(&mut self) -> Result<(), Error> {
        let functions = self.functions;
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
        self.addresses = functions.client.addresses_in_cluster(objects.iter().map(|object| &**object));
        (self.facts.replies.external, self.facts.replies.ambient) = (self.addresses.names(), Some(live_ambient()));
        // With every worker in a template, the Lease would lapse and the probes go unanswered.
        self.facts.replies.long_call = Some(|built_in, request| block_in_place(|| built_in.run(request)));
        Ok(())
    }

    async fn required_objects(&mut self, query: &Query) -> Result<Vec<Object>, Error> {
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
                self.expiry = Some(POLL_INTERVAL);
                api.list(None, Some(labels)).await
            }
            _ => self.runtime.read(query, &self.waker).await,
        }
    }
}
