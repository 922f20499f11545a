//! The resources of a pass that are not Ready, and what they hold up.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Health, Reason, ResourceState};
use corbel_compose::Program;
use serde_json::{Value, json};

use super::render::Desired;
use crate::readiness::is_behind;

#[derive(Default)]
pub(super) struct Unready {
    names: BTreeSet<String>,
    /// The PersistentVolumeClaims that are not bound yet, by resource. They may wait for a pod that uses them.
    unbound: BTreeMap<String, Vec<String>>,
    /// The first that the connection Secret describes, and that is failing or has yet to answer an edit.
    pub(super) doubted: Option<String>,
}

impl Unready {
    pub(super) fn add(&mut self, program: &Program, desired: &Desired<'_>, state: ResourceState, health: &Health) {
        let name = &desired.resource.id.name;
        let is_judged_by_kind = state == ResourceState::Progressing && desired.resource.ready_when.is_none();
        match desired.child.filter(|child| is_judged_by_kind && child.is_volume_claim()) {
            Some(volume) => self.unbound.entry(name.clone()).or_default().push(volume.object.name().to_owned()),
            None => drop(self.names.insert(name.clone())),
        }
        let is_in_doubt = match health {
            Health::Progressing { reason, .. } => desired.child.is_none_or(|child| {
                let has_answered = child.is_provisioned() && !is_behind(&child.object) && *reason != Reason::Updating;
                state == ResourceState::Waiting || !has_answered
            }),
            _ => true,
        };
        if is_in_doubt && (desired.stateful || program.describes(name)) {
            self.doubted.get_or_insert_with(|| name.clone());
        }
    }

    /// The dependency that a resource with this body waits for before it is created.
    pub(super) fn blocking<'a>(&self, desired: &'a Desired<'_>, body: &Value) -> Option<&'a String> {
        let uses = |volume: &String| body["spec"].to_string().contains(&json!(volume).to_string());
        let blocks = |name: &&String| {
            self.names.contains(*name) || self.unbound.get(*name).is_some_and(|volumes| !volumes.iter().any(uses))
        };
        desired.resource.depends_on.iter().find(blocks)
    }
}
