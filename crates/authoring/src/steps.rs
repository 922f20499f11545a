//! Answers what the steps of a pipeline ask for: objects and schemas from files, and calls of functions over gRPC.

use corbel_api::{Object, Query, Selection};
use corbel_crossplane::{
    pipeline::{Failure, Need, Replies, Stop},
    step::Ambient,
};
use serde_json::Value;

use crate::Project;

impl Project {
    /// Runs `attempt` until nothing is left to answer. Every round answers a need, and a pipeline has only so many.
    pub(crate) fn run_steps<T>(
        &self,
        find: impl Fn(&Query) -> Vec<Object>,
        mut attempt: impl FnMut(&Replies) -> Result<T, Stop>,
    ) -> Result<T, Failure> {
        let mut replies =
            Replies { external: self.addresses.names(), ambient: Some(Ambient::FIXED), ..Replies::default() };
        loop {
            let needs = match attempt(&replies) {
                Ok(result) => return Ok(result),
                Err(Stop::Failed(failure)) => return Err(*failure),
                Err(Stop::Needs(needs)) => needs,
            };
            for need in needs {
                match need {
                    Need::Objects(query) => {
                        let found = find(&query);
                        replies.objects.insert(query, found);
                    }
                    Need::Schema(kind) => {
                        let schema = self.kinds.schema(&kind).map(|schema| Value::clone(&schema));
                        replies.schemas.insert(kind, schema);
                    }
                    Need::Call(call) => {
                        let response = self.functions.call_blocking(&self.addresses, &call);
                        replies.calls.insert(call.tag, response.map_err(|error| error.to_string()));
                    }
                }
            }
        }
    }

    /// Of two objects at one address, the later counts. As in Crossplane, labels without a namespace select from all namespaces.
    pub(crate) fn required(&self, objects: &[&Object], query: &Query) -> Vec<Object> {
        let of_kind = objects.iter().filter(|object| object.type_ref().group_kind() == query.type_ref.group_kind());
        let by_key: std::collections::BTreeMap<_, _> = of_kind.map(|object| (object.key(), *object)).collect();
        let is_wanted = |object: &&Object| match (&query.namespace, &query.selection) {
            (None, Selection::Labels(selector)) => selector.matches(object),
            _ => query.matches(object),
        };
        by_key.into_values().filter(is_wanted).map(|object| self.as_stored(Value::clone(object))).collect()
    }
}
