//! The ways from a change to the composites and claims that it concerns.

use std::{collections::HashMap, sync::Arc};

use corbel_api::{Object, ObjectKey};
use corbel_plan::legacy::claim_of;
use corbel_runtime::{Cache, Change, Queue, Subscription};
use parking_lot::Mutex;

use super::Controller;
use crate::queues;

/// The composite of each claim. A PUT of a claim erases its `resourceRef`, and that must not give it a second one.
#[derive(Clone, Default)]
pub(super) struct Bindings(Arc<Mutex<HashMap<ObjectKey, String>>>);

impl Bindings {
    pub(super) fn composite_of(&self, claim: &ObjectKey) -> Option<String> {
        self.0.lock().get(claim).cloned()
    }

    fn note(&self, claim: &ObjectKey, composite: &Object, is_alive: bool) {
        let mut bindings = self.0.lock();
        if is_alive {
            bindings.insert(claim.clone(), composite.name().to_owned());
        } else if bindings.get(claim).is_some_and(|name| name == composite.name()) {
            bindings.remove(claim);
        }
    }
}

/// Queues the composite that controls a changed child, or else the one that its label names.
pub(super) fn to_composite(composites: &Cache, queue: &Queue) -> impl Fn(&Change<'_>) + Send + Sync + use<> {
    let (composites, queue) = (composites.clone(), queue.clone());
    move |change| {
        let (child, api) = (change.object(), composites.api());
        let name = match child.controller() {
            Some(owner) => owner["name"].as_str().filter(|_| owner["kind"] == api.type_ref().kind),
            None => change.mark,
        };
        if let Some(name) = name {
            queue.add(ObjectKey::new(child.namespace().filter(|_| api.is_namespaced()), name));
        }
    }
}

impl Controller {
    pub(super) fn subscribe(&self) -> Vec<Subscription> {
        let mut subscriptions: Vec<Subscription> =
            self.sides().map(|side| queues::follow_unless_echo(&side.queue, &side.cache)).collect();
        if let Some(claims) = &self.claims {
            let (queue, bindings, composites) =
                (claims.queue.clone(), self.bindings.clone(), self.composites.cache.clone());
            subscriptions.push(self.composites.cache.subscribe(move |change| {
                let composite = change.object();
                if let Some(claim) = claim_of(&composite) {
                    bindings.note(&claim, &composite, composites.contains(change.key) && !composite.is_deleting());
                    queue.add(claim);
                }
            }));
        }
        for cache in [&self.platform.compositions, &self.platform.revisions.cache] {
            let (queue, composites) = (self.composites.queue.clone(), self.composites.cache.clone());
            subscriptions.push(cache.subscribe(move |change| {
                if change.object()["spec"]["compositeTypeRef"]["kind"] == composites.api().type_ref().kind {
                    composites.keys().into_iter().for_each(|key| queue.add(key));
                }
            }));
        }
        subscriptions
    }
}
