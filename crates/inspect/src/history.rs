//! What has happened to a claim and to all that it has composed, in one line of time.

use corbel_api::{
    ClaimStatus, Happening, History, HistoryEntry, LeftAs, Object, ObjectKey, RecordPhase, TypeRef, naming::ClaimRef,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Api, Cluster, Error, Result, retained::Record, trace::Node};

/// One thing that has happened.
#[derive(Serialize)]
pub struct Entry {
    /// When.
    pub time: Timestamp,
    /// To which object, as `KIND/NAME`.
    pub object: String,
    /// What kind of thing it is.
    pub event: String,
    /// The resources, fields or revisions that it concerns.
    pub what: String,
    /// The change that brought it about, or who made that.
    pub cause: String,
    /// How often it has happened in a row.
    pub times: u32,
}

/// A claim's history.
#[derive(Default, Serialize)]
pub struct Story {
    /// The earliest first.
    pub history: Vec<Entry>,
    /// Why some may be missing.
    pub notes: Vec<String>,
}

impl Story {
    /// Of a claim or a managed resource. A claim that is gone has one for as long as its record is there.
    pub async fn read(cluster: &Cluster, api: &Api, key: &ObjectKey) -> Result<Self> {
        let missing = match cluster.find(api, key).await {
            Ok(object) => return Ok(Self::of(cluster, &Node::read(cluster, &object).await).await),
            Err(Error::NotFound(missing)) => missing,
            Err(error) => return Err(error),
        };
        let mut story = Self::default();
        match story.add_records(cluster, &ClaimRef { kind: api.type_ref().group_kind(), key: key.clone() }).await {
            Err(error) if api.composes() => {
                Err(Error::NotFound(format!("{missing}. If it was deleted, its record cannot be read: {error}")))
            }
            _ if story.history.is_empty() => Err(Error::NotFound(missing)),
            _ => Ok(story.in_order()),
        }
    }

    /// Of a tree that has been read.
    pub async fn of(cluster: &Cluster, root: &Node) -> Self {
        let mut story = Self::default();
        if let Some(object) = &root.object {
            // Earlier claims of its name are an extra, which a team goes without.
            let _ = story.add_records(cluster, &ClaimRef::of(object)).await;
        }
        for node in root.all() {
            match &node.object {
                Some(object) => story.add_object(&node.title(), object),
                None if node.type_ref.group().contains('.')
                    && node.name.is_some()
                    && node.state == crate::State::Ready =>
                {
                    story.notes.push(format!("{} cannot be read, so its own entries are left out", node.title()));
                }
                None => {}
            }
        }
        if let Some(object) = &root.object {
            story.add_beginning(cluster, &root.title(), object).await;
        }
        story.in_order()
    }

    fn add(&mut self, object: &str, entry: &HistoryEntry) {
        let HistoryEntry { time, event, what, cause, times } = entry.clone();
        let (object, event, times) = (object.to_owned(), format!("{event:?}"), times.unwrap_or(1));
        self.history.push(Entry { time, object, event, what, cause, times });
    }

    fn add_all(&mut self, object: &str, history: &History) {
        history.entries().iter().for_each(|entry| self.add(object, entry));
        if history.entries().len() == History::LIMIT {
            self.notes.push(format!("{object} keeps {} entries, so earlier ones may be gone", History::LIMIT));
        }
    }

    fn add_object(&mut self, title: &str, object: &Object) {
        self.add_all(title, &ClaimStatus::of(object).claim_history);
        if let Some(asked) = object.deleted() {
            self.add(
                title,
                &HistoryEntry::new(asked, Happening::Deleted, "the object, which waits for its finalizers", ""),
            );
        }
        if object["spec"]["forProvider"].is_object() {
            self.add_all(title, &History::deserialize(&object["status"]["history"]).unwrap_or_default());
        }
    }

    /// An object whose own history does not begin with it has its creation, and what is left of its events.
    async fn add_beginning(&mut self, cluster: &Cluster, title: &str, object: &Object) {
        let own = ClaimStatus::of(object).claim_history;
        if own.entries().first().is_some_and(|first| first.event == Happening::Claimed) {
            return;
        }
        object
            .created()
            .iter()
            .for_each(|time| self.add(title, &HistoryEntry::new(*time, Happening::Created, "the object", "")));
        if !own.is_empty() {
            return;
        }
        let events = async {
            let api = cluster.api(&TypeRef::new("v1", "Event")).await?;
            api.list_by_field(Some(object.namespace().unwrap_or("default")), "involvedObject.uid", object.uid()).await
        };
        match events.await {
            Ok(events) => self.history.extend(events.iter().filter_map(|event| of_event(title, event))),
            Err(error) => self.notes.push(format!("its events cannot be read: {error}")),
        }
        self.notes.push(format!("{title} has no claim's history, so this has its events, which last about an hour"));
    }

    async fn add_records(&mut self, cluster: &Cluster, claim: &ClaimRef) -> Result<()> {
        let records = cluster.records(claim.key.namespace.as_deref()).await?;
        // A claim that is still letting go tells its own history.
        let is_past = |it: &&Record| it.spec.claim.claim_ref() == *claim && it.spec.phase != RecordPhase::Deleting;
        records.iter().filter(is_past).for_each(|record| self.add_record(record));
        Ok(())
    }

    fn add_record(&mut self, record: &Record) {
        let Record { spec, object } = record;
        let title = format!("{}/{}", spec.claim.type_ref.kind, spec.claim.name);
        self.add_all(&title, &spec.history);
        self.add(&title, &HistoryEntry::new(spec.since, Happening::Deleted, "the claim", ""));
        for item in record.telling() {
            let cause = format!("the deletion; see the RetainedClaim {}", object.name());
            let (event, what) = match item.state {
                LeftAs::Running | LeftAs::Closed => (Happening::Released, item.to_string()),
                _ => (Happening::Deleted, format!("{}, leaving {item}", item.id())),
            };
            self.add(&title, &HistoryEntry::new(spec.since, event, &what, &cause));
        }
    }

    fn in_order(mut self) -> Self {
        self.history.sort_by_key(|entry| entry.time);
        self
    }
}

fn of_event(title: &str, event: &Object) -> Option<Entry> {
    let text = |field: &str| event[field].as_str().unwrap_or_default().to_owned();
    Some(Entry {
        time: event.created()?,
        object: title.to_owned(),
        event: text("reason"),
        what: text("message"),
        cause: String::new(),
        times: u32::deserialize(&event["count"]).unwrap_or(1),
    })
}
