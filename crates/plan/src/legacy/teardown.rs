//! What a deleted composite or claim takes with it.
//!
//! It is what the garbage collector would take, which loses track of an owner whose API version is retired.

use corbel_api::{ResourceId, keys};

use super::{
    children::{self, Referenced},
    plan::Plan,
    prune::release,
    secret,
    subject::{COMPOSITE_FINALIZER, Subject},
};
use crate::{
    action::{Action, Manner, Write},
    facts::Halt,
    safeguards,
};

pub(super) fn of_composite(subject: Subject<'_>) -> Result<Plan, Halt> {
    if !subject.object.has_finalizer(COMPOSITE_FINALIZER) {
        return Ok(Plan::finished());
    }
    if !safeguards::is_crd_being_deleted(subject.facts, subject.crd_name)? {
        return take_along(subject, children::gather_readable(subject)?);
    }
    // Its whole kind is going, which is no wish to delete what runs.
    let mut plan = Plan::default();
    for child in children::gather(subject)?.iter().filter(|child| child.object.is_controlled_by(subject.object)) {
        if let Some(refusal) = subject.facts.refused.get(&child.address) {
            return Ok(Plan::retrying(refusal.clone()));
        }
        plan.actions.push(release(resource_name(child), child, subject.object));
    }
    Ok(Plan { finished: plan.actions.is_empty(), ..plan })
}

/// Deletes the subject's children and its connection Secret, and waits for none. One that refuses, as under a Usage, is
/// left to the garbage collector and to that Usage.
pub(super) fn take_along(subject: Subject<'_>, mut children: Vec<Referenced>) -> Result<Plan, Halt> {
    let owner = subject.object;
    if owner.has_finalizer("orphan") {
        return Ok(Plan::finished());
    }
    if let Some(address) = secret::address_for(owner).filter(|it| !subject.facts.refused.contains_key(it)) {
        let secret = secret::read(subject, &address)?.cloned();
        children.extend(secret.map(|object| Referenced { name: None, position: 0, address, object }));
    }
    children.retain(|Referenced { address, object, .. }| {
        let is_dealt_with = subject.facts.refused.contains_key(address) || subject.sent.has_deleted(address);
        object.is_controlled_by(owner) && !object.is_deleting() && !is_dealt_with
    });
    // The version is a precondition, since a child that has just been orphaned may still look like the owner's.
    let manner =
        Manner { in_foreground: owner.has_finalizer("foregroundDeletion"), if_unchanged: true, ..Manner::default() };
    let action = |child: &Referenced| match child.object.owner_references() {
        [_] => {
            let (resource, write) =
                (ResourceId::single(resource_name(child)), Write::Delete(child.object.clone(), None));
            Action { manner: manner.clone(), ..Action::new(resource, &child.address, write) }
        }
        _ => release(resource_name(child), child, owner),
    };
    let actions: Vec<Action> = children.iter().map(action).collect();
    Ok(Plan { finished: actions.is_empty(), actions, ..Plan::default() })
}

fn resource_name(child: &Referenced) -> &str {
    child.object.annotation(keys::RESOURCE_NAME).unwrap_or(child.object.name())
}
