//! The way from a changed child to its claim.

use std::collections::HashMap;

use corbel_api::{GroupKind, ObjectKey, keys, naming::ClaimRef};
use corbel_runtime::{Change, Queue};
use parking_lot::Mutex;

pub(super) struct Router {
    kind: GroupKind,
    queue: Queue,
    /// Claims by the value of their children's label, which spares decoding each changed child.
    claims: Mutex<HashMap<String, ObjectKey>>,
}

impl Router {
    pub(super) fn new(kind: GroupKind, queue: Queue) -> Self {
        Self { kind, queue, claims: Mutex::default() }
    }

    pub(super) fn expect(&self, id: &str, claim: &ObjectKey) {
        self.claims.lock().insert(id.to_owned(), claim.clone());
    }

    /// Whether the claim has had a pass since it came to this process.
    pub(super) fn knows(&self, id: &str) -> bool {
        self.claims.lock().contains_key(id)
    }

    pub(super) fn forget(&self, id: &str) {
        self.claims.lock().remove(id);
    }

    pub(super) fn route(&self, change: &Change<'_>) {
        let known = change.mark.and_then(|id| self.claims.lock().get(id).cloned());
        let annotated = || {
            let claim = ClaimRef::parse(change.object().annotation(keys::CLAIM)?)?;
            (claim.kind == self.kind).then_some(claim.key)
        };
        if let Some(key) = known.or_else(annotated) {
            self.queue.add(key);
        }
    }
}
