//! The writes that a plan asks for.

use corbel_api::{Object, ResourceId};
use serde_json::{Value, json};

use crate::address::Address;

/// One write, as a rule to a child.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// Which resource the child is.
    pub resource: ResourceId,
    /// Where the child is.
    pub address: Address,
    /// What to do.
    pub write: Write,
    /// How to send it.
    pub manner: Manner,
}

/// How a write is sent. The default is Corbel's own way; Crossplane's objects are written as Crossplane writes them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manner {
    /// The field manager, if it is not Corbel's.
    pub manager: Option<String>,
    /// Whether a body is posted or merged rather than applied, so that a field which it leaves out stays.
    pub merges: bool,
    /// Whether a deleted child stays until its own dependents are gone.
    pub in_foreground: bool,
    /// Whether a deletion is refused if the child has changed since it was seen.
    pub if_unchanged: bool,
}

/// What an [`Action`] does. Each variant but the first carries the child as it was seen, for a precondition.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Create the child with this body, unless its name is taken.
    Create(Value),
    /// Apply this body, because the desired state has changed.
    Update(Object, Value),
    /// Apply this body, because someone has edited the child.
    Repair(Object, Value),
    /// Send this merge patch, which takes back a released or restored child.
    Adopt(Object, Value),
    /// Send this merge patch, which lets the child go and leaves what it stands for running.
    Release(Object, Value),
    /// Send this merge patch, if any, which lets the child's controller deprovision. Then delete the child.
    Delete(Object, Option<Value>),
    /// Write an object that is not the claim's child, such as its record or a volume, with Corbel's own rights.
    Aside(Aside),
}

/// A write to an object that is not the claim's child. What it returns belongs into [`crate::Facts::live`].
#[derive(Clone, Debug, PartialEq)]
pub enum Aside {
    /// Create it, unless its name is taken.
    Create(Value),
    /// Send this merge patch, unless it has changed.
    Patch(Object, Value),
    /// Delete this very object.
    Delete(Object),
}

impl Action {
    /// A write in Corbel's own manner.
    pub(crate) fn new(resource: ResourceId, address: &Address, write: Write) -> Self {
        Self { resource, address: address.clone(), write, manner: Manner::default() }
    }

    pub(crate) fn aside(address: Address, write: Aside) -> Self {
        Self::new(ResourceId::single(""), &address, Write::Aside(write))
    }

    pub(crate) fn create_aside(body: Value) -> Self {
        Self::aside(Address::of(&body.clone().into()), Aside::Create(body))
    }

    pub(crate) fn patch_aside(object: &Object, patch: Value) -> Self {
        Self::aside(Address::of(object), Aside::Patch(object.clone(), patch))
    }

    pub(crate) fn annotate_aside(object: &Object, key: &str, value: Value) -> Self {
        Self::patch_aside(object, json!({"metadata": {"annotations": {key: value}}}))
    }

    pub(crate) fn delete_aside(object: &Object) -> Self {
        Self::aside(Address::of(object), Aside::Delete(object.clone()))
    }
}
