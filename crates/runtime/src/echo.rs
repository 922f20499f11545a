//! Tells the echo of a write from news when the watch is faster than the write's reply.

use std::collections::HashMap;

use corbel_api::{Object, ObjectKey};
use parking_lot::Mutex;

use crate::store::Entry;

/// The objects that are being written, each with what the watch has shown of it meanwhile.
#[derive(Default)]
pub(crate) struct OpenWrites(Mutex<HashMap<ObjectKey, Vec<Entry>>>);

impl OpenWrites {
    pub(crate) fn open(&self, key: &ObjectKey) {
        self.0.lock().entry(key.clone()).or_default();
    }

    /// Keeps a change for [`OpenWrites::close`] if its object is being written, and says whether it did.
    pub(crate) fn hold(&self, entry: &Entry) -> bool {
        self.0.lock().get_mut(&*entry.key).map(|held| held.push(entry.clone())).is_some()
    }

    /// The changes that were kept, except the one that `reply` has shown.
    pub(crate) fn close(&self, key: &ObjectKey, reply: Option<&Object>) -> Vec<Entry> {
        let mut held = self.0.lock().remove(key).unwrap_or_default();
        held.retain(|entry| !reply.is_some_and(|reply| entry.is(reply)));
        held
    }
}
