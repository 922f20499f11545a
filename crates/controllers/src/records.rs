//! The `RetainedClaim`s, by the claims that they concern.

use std::collections::{BTreeSet, HashMap};

use corbel_api::{Object, ObjectKey, RetainedClaimSpec};
use corbel_runtime::Cache;
use serde::Deserialize;

use crate::derived::Derived;

/// The names of records by each of their terms. A term that a record no longer has may linger until the record goes.
#[derive(Default)]
struct Index {
    names: HashMap<String, BTreeSet<String>>,
    terms: HashMap<String, BTreeSet<String>>,
}

impl Index {
    fn learn(&mut self, record: &Object) {
        for term in spec_of(record).iter().flat_map(RetainedClaimSpec::terms) {
            self.names.entry(term.clone()).or_default().insert(record.name().to_owned());
            self.terms.entry(record.name().to_owned()).or_default().insert(term);
        }
    }

    fn forget(&mut self, name: &str) {
        for term in self.terms.remove(name).unwrap_or_default() {
            if self.names.get_mut(&term).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.names.remove(&term);
            }
        }
    }
}

pub(crate) struct Records {
    pub(crate) cache: Cache,
    index: Derived<Index>,
}

impl Records {
    pub(crate) fn follow(cache: Cache) -> Self {
        let index = Derived::<Index>::follow(&cache, |index, records, key| match records.get(key) {
            Some(record) => index.learn(&record),
            None => index.forget(&key.name),
        });
        Self { cache, index }
    }

    /// Makes a record that has just been written findable, which its event would do only later.
    pub(crate) fn learn(&self, record: &Object) {
        self.index.lock().learn(record);
    }

    pub(crate) fn find(&self, term: &str) -> Vec<Object> {
        let names = self.index.lock().names.get(term).cloned().unwrap_or_default();
        let records = names.iter().filter_map(|name| self.cache.get(&ObjectKey::new(None, name)));
        records.filter(|record| spec_of(record).is_some_and(|spec| spec.terms().contains(term))).collect()
    }
}

pub(crate) fn spec_of(record: &Object) -> Option<RetainedClaimSpec> {
    RetainedClaimSpec::deserialize(&record["spec"]).ok()
}
