//! What the passes of one kind work with.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use corbel_api::{CommonStatus, Health, Object, ObjectKey};
use corbel_runtime::{Cache, Position, Queue, Runtime, Severity};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    dynamic::DynamicKind, error::Result, managed::Status, pass::memory::Memory, polls::Turns, provider::Provider,
    usage::Usage,
};

/// Whether a resource of any provider in this process has turned out to be held elsewhere, as after a rebuild from Git.
pub(crate) static HAS_MET_ANOTHER_CLUSTER: AtomicBool = AtomicBool::new(false);

/// How a provider's controllers run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether resources that another cluster holds become this one's.
    pub take_over: bool,
    /// How often a settled resource is looked at.
    pub poll_interval: Duration,
    /// Ends the run, once the passes under way have finished.
    pub stop: CancellationToken,
}

/// What the kinds of one provider share.
pub(crate) struct Shared<P> {
    pub(crate) provider: P,
    pub(crate) group: Arc<str>,
    pub(crate) runtime: Runtime,
    pub(crate) options: Options,
    /// This cluster, in marks.
    pub(crate) holder: String,
    pub(crate) secrets: Cache,
    pub(crate) usage: Usage<P>,
    pub(crate) turns: Turns,
}

/// The controller of one kind.
pub(crate) struct Controller<P: Provider> {
    pub(crate) kind: Arc<dyn DynamicKind<P>>,
    pub(crate) shared: Arc<Shared<P>>,
    pub(crate) objects: Cache,
    /// How far `objects` had come when it was first listed.
    pub(crate) start: Position,
    pub(crate) queue: Queue,
    pub(crate) memories: Mutex<HashMap<ObjectKey, Memory>>,
}

impl<P: Provider> Controller<P> {
    /// Returns the object as written.
    pub(crate) async fn write_status(
        &self,
        object: &Object,
        status: &mut Status<Value>,
        health: &Health,
    ) -> Result<Object> {
        status.common = CommonStatus::derive(object, health, Timestamp::now());
        let written = self.objects.set_status(object, json!(status)).await.inspect_err(|error| {
            if matches!(error, corbel_runtime::Error::Invalid(_) | corbel_runtime::Error::Forbidden(_)) {
                tracing::warn!(?object, %error, "the status was refused");
            }
        })?;
        let complaint = |object: &Object| object.condition("Stalled").map(|stalled| stalled["message"].clone());
        if complaint(&written).is_some_and(|new| Some(new) != complaint(object)) {
            let (reason, message) = (health.reason().as_str(), health.message());
            self.shared.runtime.event(object, Severity::Warning, reason, message).await;
        }
        Ok(written)
    }
}
