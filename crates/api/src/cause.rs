//! What a resource waits for.

use std::fmt;

use crate::ResourceId;

/// Why a resource is not written yet. Its text follows "waiting for" in a status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Cause {
    /// The field at `path` in the child of another resource, which a template reads as `expression`.
    Field { expression: String, resource: ResourceId, path: Vec<String> },
    /// A key of another resource's connection Secret, or without one the whole Secret.
    Connection { expression: String, resource: ResourceId, key: Option<String> },
    /// What a lookup should find, in the words of its template.
    Lookup(String),
    /// Any other value that a template or a patch reads, in its words.
    Value(String),
    /// The resource of this name, to be Ready.
    Dependency(String),
    /// A person's decision on this held resource.
    Decision(ResourceId),
    /// This object, to be gone.
    Departure(String),
    /// The child's own deletion, to be over.
    Recreation(String),
    /// The deletion of `item`, which the expired `record` lists; `obstacle` is what holds that up.
    Expiry { item: String, record: String, obstacle: Option<String> },
    /// The PersistentVolumeClaim `user`, to give up `volume`.
    Volume { user: String, volume: String },
    /// The writes that bring its predecessor's data within reach.
    Data,
    /// The value that its name is made from.
    Name,
    /// The writes of all other resources, after which it is pruned.
    OtherWrites,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field { expression, .. } | Self::Connection { expression, .. } => f.write_str(expression),
            Self::Lookup(what) | Self::Value(what) => f.write_str(what),
            Self::Dependency(name) => write!(f, "{name} to be Ready"),
            Self::Decision(held) => write!(f, "a decision on the held resource {held}"),
            Self::Departure(object) => write!(f, "{object} to go"),
            Self::Recreation(child) => write!(f, "{child} to go, so that it can be created again"),
            Self::Expiry { item, record, obstacle } => {
                write!(f, "{item} to be deleted, as {record} has expired")?;
                obstacle.iter().try_for_each(|obstacle| write!(f, ": {obstacle}"))
            }
            Self::Volume { user, volume } => write!(f, "{user} to give up the volume {volume}"),
            Self::Data => f.write_str("its data"),
            Self::Name => f.write_str("its name"),
            Self::OtherWrites => f.write_str("the other resources to be written"),
        }
    }
}
