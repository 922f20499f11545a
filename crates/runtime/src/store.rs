//! The contents of a cache: what the watch has shown, overlaid with our own writes.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use corbel_api::{Object, ObjectKey};
use serde::Deserialize;

use crate::text::{Packer, Text};

/// One version of an object. It is decoded at each use: a JSON tree would take many times the memory.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Arc<ObjectKey>,
    pub(crate) text: Text,
    pub(crate) uid: Box<str>,
    pub(crate) version: u64,
    pub(crate) mark: Option<Box<str>>,
    /// We have deleted it or handed it over, and the watch has yet to say so.
    deleted: bool,
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: String,
    namespace: Option<String>,
    #[serde(default)]
    uid: Box<str>,
    #[serde(default)]
    resource_version: &'a str,
    #[serde(default, borrow)]
    labels: Option<BTreeMap<Cow<'a, str>, Cow<'a, str>>>,
}

impl Entry {
    pub(crate) fn new(json: &str, mark: Option<&str>, packer: &Packer) -> Option<Self> {
        let Head { metadata } = serde_json::from_str(json).ok()?;
        Some(Self {
            key: Arc::new(ObjectKey { namespace: metadata.namespace, name: metadata.name }),
            text: packer.pack(json),
            uid: metadata.uid,
            version: version_number(metadata.resource_version),
            mark: mark.and_then(|mark| Some(metadata.labels?.get(mark)?.as_ref().into())),
            deleted: false,
        })
    }

    /// Whether `object` is this very version.
    pub(crate) fn is(&self, object: &Object) -> bool {
        self.version != 0 && self.version == version_number(object.resource_version()) && *self.uid == *object.uid()
    }
}

/// Versions of one kind are ordered integers. Where a server's are not, all are 0 and the watch alone decides.
pub(crate) fn version_number(version: &str) -> u64 {
    version.parse().unwrap_or_default()
}

#[derive(Default)]
pub(crate) struct Store {
    entries: BTreeMap<Arc<ObjectKey>, Entry>,
    by_mark: HashMap<Box<str>, BTreeSet<Arc<ObjectKey>>>,
    /// The watch has shown everything up to this version.
    pub(crate) seen: u64,
}

impl Store {
    pub(crate) fn get(&self, key: &ObjectKey) -> Option<&Entry> {
        self.entries.get(key).filter(|entry| !entry.deleted)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| !entry.deleted)
    }

    pub(crate) fn size(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn marked(&self, value: &str) -> impl Iterator<Item = &Entry> {
        self.by_mark.get(value).into_iter().flatten().filter_map(|key| self.get(key))
    }

    /// Takes a watch event, and says whether it only repeats the reply to a write.
    pub(crate) fn watched(&mut self, mut entry: Entry) -> bool {
        self.seen = entry.version;
        let stored = self.entries.get(&entry.key);
        if let Some(stored) = stored.filter(|stored| entry.version != 0 && stored.version >= entry.version) {
            return stored.version == entry.version;
        }
        entry.deleted = stored.is_some_and(|stored| stored.deleted && stored.uid == entry.uid);
        self.insert(entry);
        false
    }

    pub(crate) fn watched_deletion(&mut self, entry: &Entry) {
        self.seen = entry.version;
        if self.entries.get(&entry.key).is_some_and(|stored| stored.version <= entry.version) {
            self.remove(&entry.key);
        }
    }

    /// Takes a whole list, and returns the entries that the watch has not shown, each with whether it is an echo.
    pub(crate) fn listed(&mut self, entries: Vec<Entry>, version: u64) -> Vec<(Entry, bool)> {
        // A server that was restored from a backup counts from an earlier version, and nothing held is newer.
        let went_back = version < self.seen;
        let watched_until = std::mem::replace(&mut self.seen, version);
        let mut before = std::mem::take(&mut self.entries);
        self.by_mark.clear();
        let mut changed = Vec::new();
        for mut entry in entries {
            match before.remove(&entry.key) {
                Some(stored) if stored.version > version && !went_back => entry = stored,
                Some(stored) if stored.version == entry.version && !went_back => {
                    entry.deleted = stored.deleted;
                    // Only the writer has heard of it, and other controllers share the cache.
                    changed.extend((entry.version > watched_until).then(|| (entry.clone(), true)));
                }
                _ => changed.push((entry.clone(), false)),
            }
            self.insert(entry);
        }
        for stored in before.into_values() {
            if stored.version > version && !went_back { self.insert(stored) } else { changed.push((stored, false)) }
        }
        changed
    }

    /// Takes the reply to a request, unless the watch is already past it and may have shown its deletion.
    pub(crate) fn replied(&mut self, entry: Entry) {
        let stored_version = self.entries.get(&entry.key).map_or(0, |stored| stored.version);
        if entry.version > self.seen.max(stored_version) {
            self.insert(entry);
        }
    }

    /// Hides an object that is known to be gone.
    pub(crate) fn deleted(&mut self, key: &ObjectKey, uid: &str) {
        if let Some(stored) = self.entries.get_mut(key).filter(|stored| *stored.uid == *uid) {
            stored.deleted = true;
        }
    }

    /// Hides an object that left for another shard at `version`, unless it has come back since.
    pub(crate) fn left(&mut self, key: &ObjectKey, version: u64) {
        if let Some(stored) = self.entries.get_mut(key).filter(|stored| stored.version < version) {
            stored.deleted = true;
        }
    }

    fn insert(&mut self, entry: Entry) {
        self.remove(&entry.key);
        if let Some(mark) = &entry.mark {
            self.by_mark.entry(mark.clone()).or_default().insert(entry.key.clone());
        }
        self.entries.insert(entry.key.clone(), entry);
    }

    fn remove(&mut self, key: &ObjectKey) {
        let Some(mark) = self.entries.remove(key).and_then(|entry| entry.mark) else { return };
        if let Some(keys) = self.by_mark.get_mut(&mark) {
            keys.remove(key);
            if keys.is_empty() {
                self.by_mark.remove(&mark);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(name: &str, uid: &str, version: u64) -> Entry {
        let metadata = json!({"name": name, "uid": uid, "resourceVersion": version.to_string(), "labels": {"m": "x"}});
        Entry::new(&json!({"metadata": metadata}).to_string(), Some("m"), &Packer::default()).unwrap()
    }

    fn contents(store: &Store) -> Vec<(&str, u64)> {
        assert_eq!(store.all().count(), store.marked("x").count());
        store.all().map(|entry| (entry.key.name.as_str(), entry.version)).collect()
    }

    #[test]
    fn exactly_once_a_lagging_watch_does_not_undo_a_write() {
        let mut store = Store::default();
        store.replied(entry("a", "1", 5));
        assert!(!store.watched(entry("a", "1", 3)));
        assert_eq!(contents(&store), [("a", 5)]);
        assert!(store.watched(entry("a", "1", 5)));
        assert!(!store.watched(entry("a", "1", 6)));
        assert_eq!(contents(&store), [("a", 6)]);
    }

    #[test]
    fn a_late_reply_does_not_revive_a_deleted_object() {
        let mut store = Store::default();
        store.watched(entry("a", "1", 5));
        store.watched_deletion(&entry("a", "1", 6));
        store.replied(entry("a", "1", 5));
        assert_eq!(contents(&store), []);
    }

    #[test]
    fn a_deleted_object_stays_hidden_and_its_successor_stays() {
        let mut store = Store::default();
        store.watched(entry("a", "1", 1));
        store.deleted(&ObjectKey::new(None, "a"), "1");
        store.watched(entry("a", "1", 2));
        assert_eq!(contents(&store), []);
        store.replied(entry("a", "2", 4));
        store.watched_deletion(&entry("a", "1", 3));
        assert_eq!(contents(&store), [("a", 4)]);
    }

    #[test]
    fn an_object_that_was_handed_over_is_hidden_until_it_comes_back() {
        let (mut store, key) = (Store::default(), ObjectKey::new(None, "a"));
        store.watched(entry("a", "1", 1));
        store.left(&key, 2);
        assert_eq!(contents(&store), []);
        store.watched_deletion(&entry("a", "1", 2));
        store.watched(entry("a", "1", 3));
        store.left(&key, 2);
        assert_eq!(contents(&store), [("a", 3)]);
    }

    #[test]
    fn a_list_reports_differences_and_keeps_newer_writes() {
        let mut store = Store::default();
        store.listed(vec![entry("changed", "1", 1), entry("gone", "2", 2), entry("same", "3", 3)], 3);
        store.replied(entry("written", "4", 9));
        store.replied(entry("echoed", "5", 6));
        let changed = store.listed(vec![entry("changed", "1", 7), entry("echoed", "5", 6), entry("same", "3", 3)], 8);
        let told: Vec<_> = changed.iter().map(|(entry, is_echo)| (entry.key.name.as_str(), *is_echo)).collect();
        assert_eq!(told, [("changed", false), ("echoed", true), ("gone", false)]);
        assert_eq!(contents(&store), [("changed", 7), ("echoed", 6), ("same", 3), ("written", 9)]);
        store.listed(vec![entry("changed", "1", 1)], 2);
        assert_eq!(contents(&store), [("changed", 1)]);
    }
}
