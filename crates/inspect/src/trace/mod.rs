//! An object among the claims: what it has composed, whose it is, and the deepest reason why it is not Ready.

mod search;
mod tree;

use corbel_api::{Object, ObjectKey, TypeRef, keys, naming::ClaimRef};
use serde::Deserialize;
use serde_json::{Value, json};
pub use tree::Node;

use crate::{Cluster, State};

const MOST_OWNERS: usize = 20;

/// An object, with what is below and above it.
pub struct Trace {
    /// The object.
    pub root: Node,
    /// What it is part of, from the top down, each without its children.
    pub owners: Vec<Node>,
}

impl Trace {
    /// What cannot be read is shown as its parent reports it.
    pub async fn read(cluster: &Cluster, object: &Object) -> Self {
        let (root, owners) = tokio::join!(Node::read(cluster, object), owners(cluster, object));
        Self { root, owners }
    }

    /// The tree, with `owners` and `rootCause` in its top node.
    pub fn to_json(&self) -> Value {
        let (mut tree, path) = (json!(self.root), self.root.path_to_cause());
        tree["owners"] = json!(self.owners);
        tree["rootCause"] = json!(path.last().map(|cause| json!({
            "path": path[1..].iter().map(|node| node.resource.clone().unwrap_or_else(|| node.title())).collect::<Vec<_>>(),
            "apiVersion": cause.type_ref.api_version,
            "kind": cause.type_ref.kind,
            "namespace": cause.namespace,
            "name": cause.name,
            "state": cause.state,
            "message": cause.message,
        })));
        tree
    }
}

/// What an object says it is part of. An owner reference names no namespace, so that may be one too many.
pub(crate) fn owner_of(object: &Object) -> Option<ClaimRef> {
    object.annotation(keys::CLAIM).and_then(ClaimRef::parse).or_else(|| {
        // A PersistentVolume has a `claimRef` too, and is followed by it.
        let reference = object["spec"].get("claimRef").or(object.controller())?;
        let key = ObjectKey::new(reference["namespace"].as_str().or(object.namespace()), reference["name"].as_str()?);
        Some(ClaimRef { kind: TypeRef::deserialize(reference).ok()?.group_kind(), key })
    })
}

async fn owners(cluster: &Cluster, object: &Object) -> Vec<Node> {
    let (mut owners, mut seen) = (Vec::new(), vec![object.uid().to_owned()]);
    let mut next = owner_of(object);
    while let Some(ClaimRef { kind, key }) = next.take().filter(|_| owners.len() < MOST_OWNERS) {
        let api = cluster.api_of(&kind).await;
        let key = api.as_ref().map_or(key.clone(), |api| cluster.key(api, key.namespace.as_deref(), &key.name));
        let type_ref =
            api.as_ref().map_or(TypeRef::new(format!("{}/", kind.group), &kind.kind), |it| it.type_ref().clone());
        let unread = |state, message: String| {
            let mut node = Node::new(type_ref.clone(), Some(key.clone()), state);
            node.message = message;
            node
        };
        owners.push(match async { api?.get(&key).await }.await {
            Ok(Some(owner)) if seen.iter().any(|uid| uid == owner.uid()) => break,
            Ok(Some(owner)) => {
                seen.push(owner.uid().to_owned());
                next = owner_of(&owner);
                Node::alone(&owner)
            }
            Ok(None) => unread(State::Missing, "it does not exist".to_owned()),
            Err(error) => unread(State::Unknown, error.to_string()),
        });
    }
    owners.reverse();
    owners
}
