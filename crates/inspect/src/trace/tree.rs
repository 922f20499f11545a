//! Reads a claim and all that it has composed.

use corbel_api::{
    ClaimStatus, InventoryEntry, Object, ObjectKey, PendingChange, ResourceState, TypeRef, keys, naming::truncate,
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::{Cluster, State, inventory::binding};

const CONCURRENT_REQUESTS: usize = 8;

/// A claim, or one of its resources.
#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// Its name in its parent's composition.
    pub resource: Option<String>,
    /// Its API version and kind.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name, once that is known.
    pub name: Option<String>,
    /// What the cloud calls it.
    pub external_name: Option<String>,
    /// Its ARN.
    pub arn: Option<String>,
    /// How it is doing.
    pub state: State,
    /// Why it is not Ready.
    pub message: String,
    /// A claim's composition.
    pub composition: Option<String>,
    /// The revision that a claim is on.
    pub revision: Option<String>,
    /// The resources that it needs.
    pub depends_on: Vec<String>,
    /// Changes that are accepted, and not in force.
    pub pending: Vec<PendingChange>,
    /// What it has composed.
    pub children: Vec<Node>,
    /// The object, if it was read. One of a claim's Secrets never is.
    #[serde(skip)]
    pub object: Option<Object>,
    /// Whether no controller has seen its spec, so that what it says of its children is old.
    #[serde(skip)]
    is_behind: bool,
}

/// How a parent knows of a child.
enum Link {
    Inventory(Box<InventoryEntry>),
    /// One of Crossplane's `resourceRefs`.
    Reference(TypeRef, ObjectKey),
}

impl Node {
    pub(crate) async fn read(cluster: &Cluster, object: &Object) -> Self {
        Self::below(cluster, object, &[]).await
    }

    /// `KIND/NAME`.
    pub fn title(&self) -> String {
        let kind = &self.type_ref.kind;
        self.name.as_ref().map_or_else(|| kind.clone(), |name| format!("{kind}/{name}"))
    }

    /// Its state as a list of claims gives it, in which one that only holds something back has not failed.
    pub fn listed_state(&self) -> State {
        let own = self.object.as_ref().filter(|object| State::of(object).0 == self.state);
        own.map_or(self.state, |object| State::of_claim(object).0)
    }

    /// This node and all below it, parents first.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::all)).collect()
    }

    /// The nodes from this one down to the deepest that explains why it is not Ready; none if it is.
    pub fn path_to_cause(&self) -> Vec<&Self> {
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

    /// An object without its children.
    pub(crate) fn alone(object: &Object) -> Self {
        let ((state, message), [composition, revision]) = (State::of(object), binding(object));
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let status = &object["status"];
        Self {
            external_name: text(&status["externalName"])
                .or(text(&object["metadata"]["annotations"][keys::EXTERNAL_NAME])),
            arn: text(&status["atProvider"]["arn"]),
            message,
            composition,
            revision,
            depends_on: serde_json::from_str(object.annotation(keys::DEPENDS_ON).unwrap_or_default())
                .unwrap_or_default(),
            pending: Vec::deserialize(&status["pending"]).unwrap_or_default(),
            is_behind: status["observedGeneration"].as_i64().is_some_and(|seen| seen != object.generation()),
            object: Some(object.clone()),
            ..Self::new(object.type_ref(), Some(object.key()), state)
        }
    }

    fn below<'a>(cluster: &'a Cluster, object: &'a Object, ancestors: &'a [&'a str]) -> BoxFuture<'a, Self> {
        let read = async move {
            let resource = object.annotation(keys::RESOURCE_NAME).filter(|_| !ancestors.is_empty());
            let mut node = Self { resource: resource.map(str::to_owned), ..Self::alone(object) };
            if !ancestors.contains(&object.uid()) {
                let ancestors = [ancestors, &[object.uid()]].concat();
                let children =
                    Vec::from_iter(links(object).into_iter().map(|link| Self::child(cluster, link, &ancestors)));
                node.children = stream::iter(children).buffered(CONCURRENT_REQUESTS).collect().await;
            }
            node
        };
        read.boxed()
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
        self.external_name = self.external_name.take().or_else(|| entry.external_name.clone());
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

    pub(crate) fn new(type_ref: TypeRef, key: Option<ObjectKey>, state: State) -> Self {
        let (namespace, name) = key.map_or((None, None), |key| (key.namespace, Some(key.name)));
        Self { type_ref, namespace, name, state, ..Self::default() }
    }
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
