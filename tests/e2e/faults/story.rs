//! The life cycles that users go through, and the stories that they make up.

use async_trait::async_trait;
use serde_json::Value;

use super::legacy::LegacyScene;
use super::rig::REGION_OF_MASTER_USERS;
use super::stores::StoreScene;
use crate::support::{Sandbox, stores::Store};
use LifeCycle::*;

pub(super) const SHARED: &str = "postgresql-shared";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LifeCycle {
    /// A create that gets no faults, because another story has them.
    SetUp,
    Create,
    Update,
    Rotate,
    /// A new claim names the final snapshot.
    Restore,
    /// The claim is applied again within its retention.
    Return,
    /// A claim with `movedFrom` takes over, and then the old one is deleted.
    Move,
    RollOut,
    /// The claim moves to another composition, so its database drops out of the output.
    Hold,
    Approve,
    Orphan,
    /// The deletion waits for the contents, until the claim is set to `Orphan`.
    OrphanLate,
    Readopt,
    DeleteInBackground,
    DeleteInForeground,
    DeleteNamespace,
    /// A deletion with `retainFor: 0s`.
    Discard,
    Expire,
    Purge,
}

impl LifeCycle {
    pub(super) fn deletes(self) -> bool {
        matches!(self, Orphan | OrphanLate | DeleteInBackground | DeleteInForeground | DeleteNamespace | Discard)
    }
}

/// Life cycles of which each begins where the one before has ended.
#[derive(Debug, PartialEq)]
pub(super) struct Story {
    /// Also that of its namespace.
    pub(super) name: &'static str,
    /// What the claims are for. Without one, they are on Crossplane's files.
    store: Option<Store>,
    pub(super) region: &'static str,
    pub(super) claims: &'static [&'static str],
    pub(super) life_cycles: &'static [LifeCycle],
}

const ON_RDS: Story =
    Story { name: "", store: Some(Store::RDS), region: REGION_OF_MASTER_USERS, claims: &["db"], life_cycles: &[] };
const ON_SHARED: Story = Story { store: Some(Store::SHARED), ..ON_RDS };
const WITH_CONTENTS: &[LifeCycle] = &[Create, OrphanLate, Readopt, Discard];

pub(super) static STORIES: [Story; 9] = [
    Story {
        name: "rds",
        life_cycles: &[SetUp, Update, Rotate, DeleteInBackground, Return, DeleteInForeground, Expire, Restore, Purge],
        ..ON_RDS
    },
    Story { name: "rds-kept", life_cycles: &[SetUp, Orphan, Readopt, Hold, Approve], ..ON_RDS },
    Story { name: "rds-with-role", region: "us-east-1", life_cycles: &[Create, DeleteNamespace], ..ON_RDS },
    Story {
        name: "shared",
        life_cycles: &[Create, Rotate, DeleteInBackground, Return, Move, DeleteInForeground, Expire],
        ..ON_SHARED
    },
    Story { name: "shared-pair", claims: &["a", "b"], life_cycles: &[SetUp, RollOut], ..ON_SHARED },
    Story {
        name: "aurora",
        store: Some(Store::AURORA),
        life_cycles: &[Create, DeleteInBackground, Return, Discard],
        ..ON_RDS
    },
    Story { name: "bucket", store: Some(Store::Bucket), life_cycles: WITH_CONTENTS, ..ON_RDS },
    Story { name: "queue", store: Some(Store::Queue), life_cycles: WITH_CONTENTS, ..ON_RDS },
    Story {
        name: "legacy",
        store: None,
        life_cycles: &[Create, Update, RollOut, DeleteInBackground, Return, DeleteInForeground],
        ..ON_RDS
    },
];

impl Story {
    pub(super) fn is_legacy(&self) -> bool {
        self.store.is_none()
    }

    /// `sandbox` is a view of the story's namespace.
    pub(super) fn scene<'a>(&'static self, sandbox: &'a Sandbox) -> Box<dyn Scene + 'a> {
        match self.store {
            Some(store) => Box::new(StoreScene::new(self, store, sandbox)),
            None => Box::new(LegacyScene(sandbox)),
        }
    }
}

/// One telling of a story.
#[async_trait(?Send)]
pub(super) trait Scene {
    /// Removes by force what an earlier telling has left of its own kinds, while Corbel is away.
    async fn clear(&self) {}

    /// Installs what the story needs, once Corbel runs.
    async fn prepare(&self) {}

    async fn begin(&self, life_cycle: LifeCycle);

    /// Waits for the end of a life cycle, and returns [`Scene::objects`]. It can be begun again.
    async fn until_done(&self, life_cycle: LifeCycle) -> Vec<Value>;

    /// Uses the Secrets as an application would.
    async fn use_stores(&mut self, life_cycle: LifeCycle);

    /// Those that get a pass when Corbel starts.
    async fn objects(&self) -> Vec<Value>;

    /// All that the life cycles have left, in a form that is equal for equal outcomes.
    async fn state(&self) -> Value;
}
