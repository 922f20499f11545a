//! Judges objects by their status and metadata.

use std::{collections::HashSet, fmt, time::Duration};

use corbel_api::{
    ClaimStatus, Expiry, LeftAs, Object, ObjectKey, Reason, RecordPhase, ResourceState, RetainedClaim, TypeRef, keys,
    naming::ClaimRef,
};
use corbel_runtime::Lease;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::fleet::Fleet;
use crate::retained::Record;

/// What is the matter, in the order in which findings are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Problem {
    /// It reports `Stalled`.
    Stalled,
    /// It has been retrying for too long.
    Failing,
    /// No controller looks after it.
    Unserved,
    /// It has not been Ready for too long, and reports no error.
    Waiting,
    /// A resource with data waits for approval.
    Held,
    /// Its deletion takes too long.
    Deleting,
    /// A rollout waits for a person.
    Rollout,
    /// A change is accepted, and not in force.
    Pending,
    /// Someone has paused it.
    Paused,
    /// Nothing looks after it any longer, and no record says so.
    Leaked,
    /// A claim has left it running.
    Released,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One thing that needs a person.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// What is the matter.
    pub problem: Problem,
    /// The object's kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// Its API version.
    pub api_version: String,
    /// Since when it is so, if that is known.
    pub since: Option<Timestamp>,
    /// The details.
    pub message: String,
}

impl Fleet {
    /// How long a wait, a retry or a deletion may go on before it is a finding, unless a person says otherwise.
    pub const PATIENCE: Duration = Duration::from_secs(15 * 60);

    /// What needs a person, the most urgent first.
    pub fn findings(&self, now: Timestamp, patience: Duration) -> Vec<Finding> {
        let claims = self.claims.iter().map(ClaimRef::of).collect();
        let mut judge = Judge { fleet: self, claims, now, patience, findings: Vec::new() };
        for object in &self.platform {
            judge.conditions(object);
            judge.rollout(object);
        }
        for claim in &self.claims {
            judge.conditions(claim);
            judge.waiting_changes(claim);
            judge.shard(claim, "core", claim.label(keys::SHARD));
            judge.ownership(claim);
        }
        for object in &self.managed {
            // Its claim's shard need not have providers, so only a shard that has taken it can be missed.
            judge.shard(object, Lease::controllers_of(object.type_ref().group()), None);
            // A claim repeats what its children report.
            if !judge.ownership(object) {
                judge.conditions(object);
                judge.waiting_changes(object);
            }
        }
        for object in &self.stateful {
            judge.ownership(object);
        }
        let records = Record::all(&self.records);
        let is_in_scope = |record: &&Record| self.namespace.is_none() || record.spec.claim.namespace == self.namespace;
        let mut seen =
            judge.findings.iter().map(|it| (it.kind.clone(), it.namespace.clone(), it.name.clone())).collect();
        records.iter().filter(is_in_scope).for_each(|record| judge.leftovers(record, &mut seen));
        let listed: HashSet<&String> =
            records.iter().flat_map(|record| &record.spec.resources).flat_map(|item| &item.volumes).collect();
        let has_all_records = !self.incomplete.contains(&TypeRef::of::<RetainedClaim>().group_kind());
        for volume in self.volumes.iter().filter(|it| has_all_records && !listed.contains(&it.name().to_owned())) {
            judge.volume(volume);
        }
        judge.findings.sort();
        judge.findings
    }
}

struct Judge<'a> {
    fleet: &'a Fleet,
    claims: HashSet<ClaimRef>,
    now: Timestamp,
    patience: Duration,
    findings: Vec<Finding>,
}

impl Judge<'_> {
    fn conditions(&mut self, object: &Object) {
        let with_status = |name, status| object.condition(name).filter(|condition| condition["status"] == status);
        let since = |condition: &Value| time(&condition["lastTransitionTime"]);
        let deleted = object.deleted();
        if self.is_overdue(deleted) {
            let finalizers = object.finalizers().collect::<Vec<_>>().join(", ");
            let why = with_status("Ready", "False").map(|ready| format!("{}; ", cause(ready))).unwrap_or_default();
            self.add(Problem::Deleting, object, deleted, format!("{why}finalizers: {finalizers}"));
        } else if object.is_paused() {
            let message = format!("the annotation {} is set", keys::PAUSED);
            self.add(Problem::Paused, object, with_status("Synced", "False").and_then(since), message);
        } else if let Some(stalled) = with_status("Stalled", "True") {
            // Each held resource gets a line of its own.
            if stalled["reason"] != Reason::DeletionHeld.as_str() {
                self.add(Problem::Stalled, object, since(stalled), cause(stalled));
            }
        } else if let Some(failing) = with_status("Synced", "False").filter(|one| self.is_overdue(since(one))) {
            self.add(Problem::Failing, object, since(failing), cause(failing));
        } else if let Some(unseen) = unseen_since(object) {
            if self.is_overdue(Some(unseen)) {
                let what = if object.condition("Ready").is_some() { "its latest edit" } else { "it" };
                self.add(Problem::Unserved, object, Some(unseen), format!("no controller has seen {what}"));
            }
        } else if let Some(unready) = object.condition("Ready").filter(|ready| ready["status"] != "True") {
            // A rollout has deadlines of its own, and a deletion is counted from its start.
            let is_timed = object["status"]["rollout"]["phase"].as_str().is_some_and(|phase| phase != "Complete");
            if !is_timed && deleted.is_none() && self.is_overdue(since(unready)) {
                self.add(Problem::Waiting, object, since(unready), cause(unready));
            }
        }
    }

    fn rollout(&mut self, composition: &Object) {
        let rollout = &composition["status"]["rollout"];
        let waits = match rollout["phase"].as_str() {
            None | Some("Complete") => return,
            _ if rollout["paused"] == true => "is paused",
            Some("AwaitingPromotion") => "waits for `corbel rollout promote`",
            _ => return,
        };
        let message = format!("{waits}, with {} of {} claims updated", rollout["updated"], rollout["total"]);
        self.add(Problem::Rollout, composition, None, message);
    }

    fn waiting_changes(&mut self, object: &Object) {
        if ["/status/resources/0", "/status/pending/0"].iter().all(|first| object.pointer(first).is_none()) {
            return;
        }
        let status = ClaimStatus::of(object);
        for held in status.resources.iter().filter(|entry| entry.state == ResourceState::Held) {
            self.add(Problem::Held, object, object.changed("Stalled"), format!("{}: {}", held.id(), held.message));
        }
        for change in status.pending {
            let resource = change.resource.map(|resource| format!("{resource}: ")).unwrap_or_default();
            let message = format!("{resource}{} becomes {}; it waits for {}", change.field, change.value, change.until);
            self.add(Problem::Pending, object, None, message);
        }
    }

    fn shard(&mut self, object: &Object, controllers: &str, wanted: Option<&str>) {
        // Without Leases there is one process, which minds no label.
        let Some(leases) = self.fleet.leases.as_ref().filter(|leases| !leases.is_empty()) else { return };
        let is_served = |shard: &str| {
            let mut named = leases.iter().filter(|lease| lease.name() == Lease::name_of(controllers, Some(shard)));
            named.any(|lease| Lease::from(Some(lease.clone())).seems_led(self.now))
        };
        let message = match (object.label(keys::ACTIVE_SHARD), wanted) {
            (Some(active), _) if !is_served(active) => format!("its shard {active:?} has no leader"),
            (_, Some(wanted)) if !wanted.is_empty() && !is_served(wanted) => {
                format!("it stays where it is until the shard {wanted:?} has a leader")
            }
            _ => return,
        };
        self.add(Problem::Unserved, object, None, message);
    }

    /// Says whether a claim looks after this object.
    fn ownership(&mut self, object: &Object) -> bool {
        let Some(claim) = object.annotation(keys::CLAIM).and_then(ClaimRef::parse) else { return false };
        let what = object.annotation(keys::EXTERNAL_NAME).unwrap_or("it");
        if object.is_released() {
            self.add(Problem::Released, object, None, format!("{what} was left running by {claim}"));
        } else if self.claims.contains(&claim) {
            return true;
        } else if self.was_read(&claim) && !object.is_deleting() {
            let message = format!("{claim} is gone, and neither deleted nor released {what}");
            self.add(Problem::Leaked, object, None, message);
        }
        false
    }

    /// What a record lists as running, or cannot get deleted. An object that is listed already is not listed again.
    fn leftovers(
        &mut self,
        Record { object: record, spec }: &Record,
        seen: &mut HashSet<(String, Option<String>, String)>,
    ) {
        let claim = spec.claim.claim_ref();
        for item in &spec.resources {
            let identity = (item.type_ref.kind.clone(), item.namespace.clone(), item.name.clone());
            let is_running = match item.state {
                LeftAs::Running => item.stateful || item.external_name.is_some() || spec.until.is_none(),
                // Its provider had no way to close it.
                LeftAs::Closed => item.copy.is_none() && item.stateful,
                _ => false,
            };
            let why = if item.message.is_empty() { String::new() } else { format!("; {}", item.message) };
            match spec.phase {
                RecordPhase::Expiring if !item.message.is_empty() && item.expiry != Some(Expiry::Impossible) => {
                    self.add(Problem::Deleting, record, spec.until, format!("{item}, left by {claim}{why}"));
                }
                RecordPhase::Deleting | RecordPhase::Returning => {}
                _ if (is_running || !why.is_empty()) && seen.insert(identity) => {
                    self.findings.push(Finding {
                        problem: Problem::Released,
                        kind: item.type_ref.kind.clone(),
                        namespace: item.namespace.clone(),
                        name: item.name.clone(),
                        api_version: item.type_ref.api_version.clone(),
                        since: Some(spec.since),
                        message: format!("{item} was left running by {claim}{why}"),
                    });
                }
                _ => {}
            }
        }
    }

    /// A kept volume that no record lists, and that nothing uses.
    fn volume(&mut self, volume: &Object) {
        let note: Value = volume.annotation(keys::KEPT_VOLUME).and_then(|json| json.parse().ok()).unwrap_or_default();
        let Some(claim) = note["claim"].as_str().and_then(ClaimRef::parse) else { return };
        let is_unused = !self.claims.contains(&claim) || volume["status"]["phase"] == "Released";
        if self.was_read(&claim) && is_unused {
            self.add(Problem::Leaked, volume, None, format!("it is kept for {claim}, which does not use it"));
        }
    }

    /// Whether the claim would be in the fleet if it existed.
    fn was_read(&self, claim: &ClaimRef) -> bool {
        !self.fleet.incomplete.contains(&claim.kind)
            && !self.fleet.silent_groups.contains(&claim.kind.group)
            && (self.fleet.namespace.is_none() || claim.key.namespace == self.fleet.namespace)
    }

    fn is_overdue(&self, since: Option<Timestamp>) -> bool {
        since.is_some_and(|since| self.now.duration_since(since).as_secs_f64() >= self.patience.as_secs_f64())
    }

    fn add(&mut self, problem: Problem, object: &Object, since: Option<Timestamp>, message: String) {
        let (TypeRef { api_version, kind }, ObjectKey { namespace, name }) = (object.type_ref(), object.key());
        self.findings.push(Finding { problem, kind, namespace, name, api_version, since, message });
    }
}

/// Since when an object has had a spec that no controller has reported on.
fn unseen_since(object: &Object) -> Option<Timestamp> {
    match object["status"]["observedGeneration"].as_i64() {
        _ if object["status"]["conditions"].is_null() => object.created(),
        Some(seen) if seen != object.generation() && !object.is_deleting() => Some(object.last_writer(&["spec"])?.1),
        _ => None,
    }
}

fn cause(condition: &Value) -> String {
    let parts = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
