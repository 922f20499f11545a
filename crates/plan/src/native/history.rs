//! A claim's history. Each entry follows from how a new status differs from the stored one, so a crash loses none, a
//! repeated pass doubles none, and none costs a write of its own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use corbel_api::{
    AcceptedSpec, ClaimStatus, Happening, Health, History, HistoryEntry, InventoryEntry, Object, Reason, ResourceState,
    keys, naming::truncate,
};
use jiff::Timestamp;
use serde_json::Value;

use super::{plan::Plan, selection::Binding};
use crate::{
    address::Address,
    facts::{Facts, KindFacts},
    safeguards::{approves, lists},
};

const LONGEST_VALUE: usize = 60;
const UNPROMPTED: &str = "a change in what the composition reads";

/// What a status that is about to be written adds to the history.
pub struct Chronicle<'a> {
    /// The claim, with its stored status.
    pub claim: &'a Object,
    /// The plan that the new status reports.
    pub plan: &'a Plan,
    /// The revision that it names, if not the stored one.
    pub binding: Option<&'a Binding>,
    /// Whether a rollback has brought the claim there.
    pub is_going_back: bool,
    /// Finds the commit that has last brought a revision.
    pub commit: &'a dyn Fn(&str) -> Option<String>,
    /// Finds a Composition by its name.
    pub composition: &'a dyn Fn(&str) -> Option<Object>,
    /// What the plan was made from.
    pub facts: &'a Facts,
    /// The time of the new status.
    pub now: Timestamp,
}

impl Chronicle<'_> {
    /// The stored history, with what has happened since.
    pub fn history(&self) -> History {
        let mut stored = ClaimStatus::of(self.claim);
        let mut history = std::mem::take(&mut stored.claim_history);
        // What becomes of each resource then is in the claim's record.
        if self.claim.is_deleting() {
            return history;
        }
        let is_new = history.is_empty() && stored.revision.is_none();
        // A claim that is applied together with its composition begins once it has a revision, or cannot get one.
        if is_new && self.revision().is_none() && !matches!(self.plan.health, Health::Stalled { .. }) {
            return history;
        }
        let changes = if is_new { vec![self.beginning()] } else { self.changes(&stored) };
        let cause = self.cause(&stored, changes.last().or_else(|| self.unfinished_change(&history)));
        let effects = self.effects(&stored, cause.as_deref());
        changes.into_iter().chain(effects).for_each(|entry| history.add(entry));
        history
    }

    fn entry(&self, event: Happening, what: &str, cause: &str) -> HistoryEntry {
        HistoryEntry::new(self.now, event, what, cause)
    }

    fn revision(&self) -> Option<&str> {
        self.binding?.revision.as_deref()
    }

    fn beginning(&self) -> HistoryEntry {
        self.entry(Happening::Claimed, self.revision().unwrap_or_default(), &by(self.claim.last_writer(&["spec"])))
    }

    /// What people have done to the claim or its composition.
    fn changes(&self, stored: &ClaimStatus) -> Vec<HistoryEntry> {
        let (seen, generation) = (stored.common.observed_generation, self.claim.generation());
        // Whoever only removes a field leaves no trace, and an earlier writer must not be blamed.
        let reported = self.claim.last_writer(&["status", "conditions"]).map(|(_, time)| time);
        let editor = by(self.claim.last_writer(&["spec"]).filter(|(_, time)| Some(*time) >= reported));
        let mut changes = Vec::new();
        if seen != generation {
            let fields = edited_fields(stored.accepted_spec.as_ref(), &self.claim["spec"]);
            let colon = if fields.is_empty() { "" } else { ": " };
            changes.push(self.entry(Happening::Edited, &format!("generation {generation}{colon}{fields}"), &editor));
        }
        if let Some((binding, to)) =
            self.binding.zip(self.revision()).filter(|it| Some(it.1) != stored.revision.as_deref())
        {
            let is_asked_for = seen != generation
                && (stored.composition.as_ref() != Some(&binding.composition)
                    || self.claim["spec"]["compositionRevisionRef"]["name"] == to);
            let (composition, commit) = (&binding.composition, (self.commit)(to));
            let cause = match commit {
                _ if is_asked_for => format!("generation {generation}"),
                _ if self.is_going_back => format!("the rollback of Composition {composition}"),
                Some(commit) => format!("Composition {composition}, commit {commit}"),
                None => format!("Composition {composition}"),
            };
            let from = stored.revision.as_deref().unwrap_or("no revision");
            changes.push(self.entry(Happening::Moved, &format!("{from} -> {to}"), &cause));
        }
        changes
    }

    /// The latest change, if the claim has not been Ready since.
    fn unfinished_change<'h>(&self, history: &'h History) -> Option<&'h HistoryEntry> {
        self.claim.condition("Ready").filter(|ready| ready["status"] != "True")?;
        let is_change =
            |it: &&HistoryEntry| matches!(it.event, Happening::Claimed | Happening::Edited | Happening::Moved);
        history.entries().iter().rfind(is_change).filter(|change| Some(change.time) >= self.claim.changed("Ready"))
    }

    fn cause(&self, stored: &ClaimStatus, change: Option<&HistoryEntry>) -> Option<String> {
        Some(match change?.event {
            Happening::Claimed => "the new claim".to_owned(),
            Happening::Edited => format!("generation {}", self.claim.generation()),
            _ => format!("revision {}", self.revision().or(stored.revision.as_deref())?),
        })
    }

    /// What has become of the claim and its resources.
    fn effects(&self, stored: &ClaimStatus, cause: Option<&str>) -> Vec<HistoryEntry> {
        let mut effects = Vec::new();
        let mut note = |event, what: String, cause: &str| effects.push((event, cause.to_owned(), what));
        self.approvals(stored, &mut note);
        self.resources(stored, cause, &mut note);
        for erasure in self.plan.held_erasures.iter().filter(|erasure| !stored.held_erasures.contains(erasure)) {
            note(Happening::Held, describe(erasure), cause.unwrap_or(UNPROMPTED));
        }
        match &self.plan.health {
            Health::Stalled { reason: Reason::DeletionHeld | Reason::ErasureHeld, .. } => {}
            Health::Stalled { reason, message } if self.claim.reason("Stalled").as_ref() != Some(reason) => {
                note(Happening::Stalled, format!("{reason}: {message}"), cause.unwrap_or_default());
            }
            Health::Paused if self.claim.reason("Ready") != Some(Reason::ReconcilePaused) => {
                note(Happening::Paused, String::new(), &annotator(self.claim, keys::PAUSED));
            }
            _ => {}
        }
        let alike = effects.chunk_by(|a, b| (a.0, &a.1) == (b.0, &b.1));
        let joined = |group: &[(Happening, String, String)]| Vec::from_iter(group.iter().map(|it| &*it.2)).join(", ");
        alike.map(|group| self.entry(group[0].0, &joined(group), &group[0].1)).collect()
    }

    fn approvals(&self, stored: &ClaimStatus, note: &mut impl FnMut(Happening, String, &str)) {
        let is_held = |entry: &&InventoryEntry| entry.state == ResourceState::Held;
        for entry in stored.resources.iter().filter(is_held) {
            let is_over = self.plan.inventory.iter().filter(is_held).all(|now| now.uid != entry.uid);
            if is_over && entry.uid.as_ref().is_some_and(|uid| approves(self.claim, uid)) {
                let what = format!("deleting {}", entry.id());
                note(Happening::Approved, what, &annotator(self.claim, keys::APPROVE_DELETION));
            }
        }
        for erasure in stored.held_erasures.iter().filter(|erasure| !self.plan.held_erasures.contains(erasure)) {
            let composition = stored.composition.as_deref().and_then(self.composition);
            let consents = |it: &&Object| lists(it.annotation(keys::APPROVE_ERASURE).unwrap_or_default(), &erasure.id);
            if let Some(approver) = [self.claim].into_iter().chain(&composition).find(consents) {
                note(Happening::Approved, describe(erasure), &annotator(approver, keys::APPROVE_ERASURE));
            }
        }
    }

    fn resources(&self, stored: &ClaimStatus, cause: Option<&str>, note: &mut impl FnMut(Happening, String, &str)) {
        let before: BTreeMap<Address, &InventoryEntry> =
            stored.resources.iter().filter_map(|entry| Some((Address::recorded_in(entry)?, entry))).collect();
        let uids =
            |entries: &'_ [InventoryEntry]| entries.iter().filter_map(|it| it.uid.clone()).collect::<HashSet<_>>();
        let (had, has) = (uids(&stored.resources), uids(&self.plan.inventory));
        let existing = self.plan.inventory.iter().filter(|entry| entry.uid.is_some());
        let existing: BTreeMap<Address, &InventoryEntry> =
            existing.filter_map(|entry| Some((Address::recorded_in(entry)?, entry))).collect();
        let is_among =
            |uids: &HashSet<String>, it: &InventoryEntry| it.uid.as_ref().is_none_or(|uid| uids.contains(uid));

        for (address, entry) in before.iter().filter(|(at, it)| !is_among(&has, it) && !existing.contains_key(at)) {
            let (uid, what) = (entry.uid.as_deref().unwrap_or_default(), label(entry));
            if let Some(successor) = self.claim.annotation(keys::MOVED_TO) {
                note(Happening::Released, what, &format!("the move to {successor}"));
            } else if self.is_released(address, uid) {
                note(Happening::Released, what, cause.unwrap_or(UNPROMPTED));
            } else if approves(self.claim, uid) {
                note(Happening::Deleted, what, "the approval");
            } else {
                note(Happening::Deleted, what, cause.unwrap_or(UNPROMPTED));
            }
        }
        for entry in self.plan.inventory.iter().filter(|entry| entry.uid.is_some()) {
            let address = Address::recorded_in(entry);
            let earlier = address.as_ref().and_then(|address| before.get(address));
            match earlier {
                _ if is_among(&had, entry) => {}
                None if address.is_none_or(|address| !self.facts.created.contains(&address)) => {
                    note(Happening::Found, label(entry), cause.unwrap_or(UNPROMPTED))
                }
                Some(earlier) if earlier.uid.is_some() && earlier.state != ResourceState::Deleting => {
                    let what = format!("{}, again", label(entry));
                    note(Happening::Created, what, "its deletion by someone else");
                }
                _ => note(Happening::Created, label(entry), cause.unwrap_or(UNPROMPTED)),
            }
            if entry.state == ResourceState::Held && earlier.is_none_or(|it| it.state != ResourceState::Held) {
                note(Happening::Held, format!("deleting {}", label(entry)), cause.unwrap_or(UNPROMPTED));
            }
        }
    }

    fn is_released(&self, address: &Address, uid: &str) -> bool {
        let Some(KindFacts::Served { children, .. }) = self.facts.kinds.get(&address.type_ref) else { return false };
        children.iter().any(|child| child.uid() == uid && child.is_released())
    }
}

/// The cloud's name outlasts the object here, which is what someone who finds it in a bill or an audit log needs.
fn label(entry: &InventoryEntry) -> String {
    entry.external_name.as_ref().map_or_else(|| entry.id().to_string(), |name| format!("{} ({name})", entry.id()))
}

fn describe(erasure: &corbel_api::Erasure) -> String {
    format!("{}: {erasure}", erasure.resource.as_deref().unwrap_or("the claim"))
}

fn by(writer: Option<(&str, Timestamp)>) -> String {
    writer.map(|(manager, _)| format!("by {manager}")).unwrap_or_default()
}

fn annotator(object: &Object, key: &str) -> String {
    by(object.last_writer(&["metadata", "annotations", key]))
}

/// Only a claim that could lose data keeps the spec that it was made from.
fn edited_fields(before: Option<&AcceptedSpec>, after: &Value) -> String {
    let mut edits = Vec::new();
    if let Some(before) = before.and_then(|accepted| accepted.json.parse().ok()) {
        compare("", &before, after, &mut edits);
    }
    edits.join(", ")
}

fn compare(path: &str, before: &Value, after: &Value, edits: &mut Vec<String>) {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let names: BTreeSet<&String> =
        [before, after].into_iter().flat_map(Value::as_object).flat_map(|it| it.keys()).collect();
    if is_map(before) && is_map(after) && !names.is_empty() {
        let dot = if path.is_empty() { "" } else { "." };
        names.into_iter().for_each(|name| compare(&format!("{path}{dot}{name}"), &before[name], &after[name], edits));
    } else if before != after {
        let [before, after] = [before, after].map(|value| match value {
            Value::Null => "(none)".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        edits.push(format!("{path} {} -> {}", truncate(&before, LONGEST_VALUE), truncate(&after, LONGEST_VALUE)));
    }
}
