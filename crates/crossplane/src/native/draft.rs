//! What the steps of `spec.pipeline` get from the templates, and what they give back.

use std::{collections::BTreeMap, time::Duration};

use corbel_api::{Object, PipelineStep, ResourceId};
use corbel_compose::Resource;
use serde_json::{Map, Value};

/// What the first step of a pipeline starts from. It holds secret values, so it has no `Debug`.
pub struct Draft {
    /// The steps to run.
    pub steps: Vec<PipelineStep>,
    /// The claim.
    pub claim: Object,
    /// What came of the templates.
    pub resources: Vec<Resource>,
    /// The status that the templates wrote.
    pub status: Map<String, Value>,
    /// The children that exist, but for Corbel's own Secrets.
    pub observed: BTreeMap<ResourceId, Object>,
    /// The connection Secrets of those that a template or a step reads.
    pub connections: BTreeMap<ResourceId, BTreeMap<String, String>>,
}

/// What the last step of a pipeline left. It holds secret values, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Revised {
    /// The resources that are wanted now.
    pub resources: Vec<Resource>,
    /// The claim's own status fields.
    pub status: Map<String, Value>,
    /// Keys to add to the claim's connection Secret.
    pub connection_details: BTreeMap<String, String>,
    /// Whether a step says that the claim is not ready, whatever its resources say.
    pub is_unready: bool,
    /// What the steps had to say.
    pub warnings: Vec<String>,
    /// How soon a function wants to run again.
    pub ttl: Option<Duration>,
}
