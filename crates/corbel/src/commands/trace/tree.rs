//! Reads a claim and all that it has composed.

use corbel_api::{
    ClaimStatus, Health, InventoryEntry, Object, ObjectKey, PendingChange, ResourceState, TypeRef, keys,
    naming::truncate,
};
use corbel_plan::readiness;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::Cluster;

const CONCURRENT_REQUESTS: usize = 8;

/// A claim, or one of its resources. `-o json` prints this.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    /// Its name in its parent's composition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resource: Option<String>,
    #[serde(flatten)]
    pub(super) type_ref: TypeRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    pub(super) state: State,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) composition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) revision: Option<String>,
    pub(super) depends_on: Vec<String>,
    pub(super) pending: Vec<PendingChange>,
    pub(super) children: Vec<Node>,
    /// Whether no controller has seen its spec, so that what it says of its children is old.
    #[serde(skip)]
    is_behind: bool,
}

/// From the least to the most telling as a cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) enum State {
    Ready,
    /// It cannot be read.
    #[default]
    Unknown,
    Waiting,
    Deleting,
    Progressing,
    /// It has existed, and is gone.
    Missing,
    Retrying,
    Paused,
    Held,
    Failed,
}

/// How a parent knows of a child.
enum Link {
    Inventory(Box<InventoryEntry>),
    /// One of Crossplane's `resourceRefs`.
    Reference(TypeRef, ObjectKey),
}

impl Node {
    pub(super) async fn read(cluster: &Cluster, object: &Object) -> Self {
        Self::below(cluster, object, &[]).await
    }

    /// The nodes from this one down to the deepest that explains why it is not Ready; none if it is.
    pub(super) fn path_to_cause(&self) -> Vec<&Self> {
        if self.state == State::Ready {
            return Vec::new();
        }
        // Of equals the first wins, which is the one that the others wait for.
        let worst = self.children.iter().rev().max_by_key(|child| child.state);
        let explains = |child: &&Self| match self.state {
            _ if self.is_behind => false,
            State::Paused | State::Held | State::Missing => false,
            State::Failed | State::Retrying => child.state >= State::Retrying,
            _ => child.state > State::Unknown,
        };
        [self].into_iter().chain(worst.filter(explains).into_iter().flat_map(Self::path_to_cause)).collect()
    }

    async fn below(cluster: &Cluster, object: &Object, ancestors: &[&str]) -> Self {
        let (state, message) = judge(object);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let status = &object["status"];
        let mut node = Self {
            resource: object.annotation(keys::RESOURCE_NAME).filter(|_| !ancestors.is_empty()).map(str::to_owned),
            message,
            composition: text(&status["composition"]).or_else(|| text(&object["spec"]["compositionRef"]["name"])),
            revision: text(&status["revision"]),
            depends_on: serde_json::from_str(object.annotation(keys::DEPENDS_ON).unwrap_or_default())
                .unwrap_or_default(),
            pending: Vec::deserialize(&status["pending"]).unwrap_or_default(),
            is_behind: status["observedGeneration"].as_i64().is_some_and(|seen| seen != object.generation()),
            ..Self::new(object.type_ref(), Some(object.key()), state)
        };
        if !ancestors.contains(&object.uid()) {
            let ancestors = [ancestors, &[object.uid()]].concat();
            let children = stream::iter(links(object)).map(|link| Box::pin(Self::child(cluster, link, &ancestors)));
            node.children = children.buffered(CONCURRENT_REQUESTS).collect().await;
        }
        node
    }

    async fn child(cluster: &Cluster, link: Link, ancestors: &[&str]) -> Self {
        let (kind, key) = match &link {
            Link::Inventory(entry) => (&entry.type_ref, entry.object_key()),
            Link::Reference(kind, key) => (kind, Some(key.clone())),
        };
        let bare =
            |state, message: &str| Self { message: message.to_owned(), ..Self::new(kind.clone(), key.clone(), state) };
        let mut node = match &key {
            // A Secret has nothing to add to what its claim says, so its values are never fetched.
            Some(_) if *kind == TypeRef::secret() => bare(State::Unknown, "Secrets are not read"),
            Some(key) => match async { cluster.api(kind).await?.get(key).await }.await {
                Ok(Some(object)) => Self::below(cluster, &object, ancestors).await,
                Ok(None) => bare(State::Missing, "it does not exist"),
                Err(error) => bare(State::Unknown, &error.to_string()),
            },
            None => bare(State::Unknown, ""),
        };
        if let Link::Inventory(entry) = &link {
            node.take_verdict(entry);
        }
        node
    }

    /// The claim knows what the child cannot: its `readyWhen`, what it waits for, and why it was not written.
    fn take_verdict(&mut self, entry: &InventoryEntry) {
        self.resource = Some(entry.id().to_string());
        let has_same_words = truncate(&self.message, InventoryEntry::MESSAGE_LIMIT) == entry.message;
        let state = match entry.state {
            ResourceState::Ready if self.state == State::Missing => return,
            // The child's own words are the same, but not cut short.
            ResourceState::Progressing | ResourceState::Failed if has_same_words => return,
            ResourceState::Ready => State::Ready,
            ResourceState::Progressing => State::Progressing,
            ResourceState::Waiting => State::Waiting,
            ResourceState::Failed => State::Failed,
            ResourceState::Held => State::Held,
            ResourceState::Deleting if self.state > State::Missing => return,
            ResourceState::Deleting => State::Deleting,
        };
        (self.state, self.message) = (state, entry.message.clone());
    }

    fn new(type_ref: TypeRef, key: Option<ObjectKey>, state: State) -> Self {
        let (namespace, name) = key.map_or((None, None), |key| (key.namespace, Some(key.name)));
        Self { type_ref, namespace, name, state, ..Self::default() }
    }
}

fn judge(object: &Object) -> (State, String) {
    let health = if object.is_paused() { Health::Paused } else { readiness(object) };
    let state = match health {
        Health::Ready => State::Ready,
        Health::Progressing { .. } if object.is_deleting() => State::Deleting,
        Health::Progressing { .. } => State::Progressing,
        Health::Retrying { .. } => State::Retrying,
        Health::Stalled { .. } => State::Failed,
        Health::Paused => State::Paused,
    };
    (state, health.message().to_owned())
}

fn links(object: &Object) -> Vec<Link> {
    let spec = &object["spec"];
    let listed = [&spec["resourceRefs"], &spec["crossplane"]["resourceRefs"]].into_iter().filter_map(Value::as_array);
    let references = listed.flatten().chain([&spec["resourceRef"]]).filter_map(|reference| {
        let key = ObjectKey::new(reference["namespace"].as_str().or(object.namespace()), reference["name"].as_str()?);
        Some(Link::Reference(TypeRef::deserialize(reference).ok()?, key))
    });
    let inventory: Vec<Link> =
        ClaimStatus::of(object).resources.into_iter().map(|entry| Link::Inventory(entry.into())).collect();
    if inventory.is_empty() { references.collect() } else { inventory }
}
