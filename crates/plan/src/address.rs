//! Where an object is.

use std::{cmp::Ordering, fmt};

use corbel_api::{InventoryEntry, Object, ObjectKey, ResourceId, ResourceState, TypeRef};

/// Where an object is. Addresses that differ only in the API version are equal.
#[derive(Clone, Debug)]
pub struct Address {
    /// The kind, at the version to ask for.
    pub type_ref: TypeRef,
    /// The namespace and name.
    pub key: ObjectKey,
}

impl Address {
    /// The address of `object`.
    pub fn of(object: &Object) -> Self {
        Self { type_ref: object.type_ref(), key: object.key() }
    }

    /// The address that an inventory entry records, if it has a name.
    pub fn recorded_in(entry: &InventoryEntry) -> Option<Self> {
        Some(Self { type_ref: entry.type_ref.clone(), key: entry.object_key()? })
    }

    pub(crate) fn cluster_scoped(api_version: &str, kind: &str, name: &str) -> Self {
        Self { type_ref: TypeRef::new(api_version, kind), key: ObjectKey::new(None, name) }
    }

    fn identity(&self) -> (&ObjectKey, &str, &str) {
        (&self.key, &self.type_ref.kind, self.type_ref.group())
    }
}

pub(crate) fn is_same_kind(a: &TypeRef, b: &TypeRef) -> bool {
    a.kind == b.kind && a.group() == b.group()
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Address {}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_ref.kind, self.key)
    }
}

/// The entry of a resource of which nothing is known but its place and state.
pub(crate) fn inventory_entry(
    id: &ResourceId,
    kind: &TypeRef,
    address: Option<&Address>,
    state: ResourceState,
) -> InventoryEntry {
    InventoryEntry {
        resource: id.name.clone(),
        key: id.key.clone(),
        type_ref: kind.clone(),
        namespace: address.and_then(|address| address.key.namespace.clone()),
        name: address.map(|address| address.key.name.clone()),
        state,
        ..InventoryEntry::default()
    }
}
