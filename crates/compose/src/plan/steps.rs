//! Hands what the templates made to the steps of `spec.pipeline`, which only the caller can run.

use std::{collections::BTreeMap, fmt, time::Duration};

use corbel_api::{Health, Object, PipelineStep, Reason, ResourceId};
use serde_json::{Map, Value};

use super::{Claim, Halt, Need};
use crate::{Outcome, Rendering, Resource};

/// What the first step of a pipeline starts from. It holds secret values, which stay out of `Debug`.
#[derive(Clone, PartialEq)]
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

/// What the last step of a pipeline left. It holds secret values, which stay out of `Debug`.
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

impl fmt::Debug for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("claim", &self.claim).finish_non_exhaustive()
    }
}

impl fmt::Debug for Revised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Revised").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}

/// Replaces `rendering` by what the steps make of `draft`, and returns the verdict of a step that holds Ready back.
pub(super) fn revise(claim: &Claim<'_>, draft: Draft, rendering: &mut Rendering) -> Result<Option<Health>, Halt> {
    let facts = claim.pass.facts;
    let revised = match &facts.steps {
        Some((asked, Ok(revised))) if *asked == draft => revised.clone(),
        // A function may fail for a cause that no watch shows, so it is always tried again.
        Some((asked, Err(health))) if *asked == draft => return Err(Halt::Retry(health.clone())),
        _ => return Err(Halt::Needs(vec![Need::Steps(Box::new(draft))])),
    };
    let kinds = revised.resources.iter().map(|resource| &resource.type_ref);
    Halt::if_any(kinds.filter(|kind| !facts.kinds.contains_key(kind)).cloned().map(Need::Kind).collect())?;

    (rendering.resources, rendering.status) = (revised.resources, revised.status);
    match &mut rendering.connection_details {
        Outcome::Rendered(details) => details.extend(revised.connection_details),
        none @ Outcome::LeftOut if !revised.connection_details.is_empty() => {
            *none = Outcome::Rendered(revised.connection_details);
        }
        _ => {}
    }
    Ok(revised.is_unready.then(|| Health::progressing(Reason::Waiting, "a step says that the claim is not ready")))
}
