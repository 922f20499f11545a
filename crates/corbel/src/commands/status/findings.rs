//! Judges objects by their status and metadata.

use std::{collections::HashSet, time::Duration};

use corbel_api::{
    ClaimStatus, Expiry, LeftAs, Object, ObjectKey, Reason, RecordPhase, ResourceState, RetainedClaim,
    RetainedClaimSpec, TypeRef, keys, naming::ClaimRef,
};
use corbel_runtime::{Lease, Shard};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::fleet::Fleet;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Problem {
    Stalled,
    Failing,
    Unserved,
    Held,
    Deleting,
    Rollout,
    Pending,
    Paused,
    Leaked,
    Released,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Finding {
    pub(super) problem: Problem,
    pub(super) kind: String,
    pub(super) namespace: Option<String>,
    pub(super) name: String,
    pub(super) api_version: String,
    pub(super) since: Option<Timestamp>,
    pub(super) message: String,
}

pub(super) fn of(fleet: &Fleet, now: Timestamp, patience: Duration) -> Vec<Finding> {
    let claims = fleet.claims.iter().map(|claim| ClaimRef::of(claim).to_string()).collect();
    let mut judge = Judge { fleet, claims, now, patience, findings: Vec::new() };
    let in_scope = |object: &&Object| fleet.namespace.is_none() || object.namespace().is_some();
    for object in fleet.platform.iter().filter(in_scope) {
        judge.conditions(object);
        judge.rollout(object);
    }
    for claim in fleet.claims.iter().filter(in_scope) {
        judge.conditions(claim);
        judge.waiting_changes(claim);
        judge.shard(claim);
        judge.ownership(claim);
    }
    for object in &fleet.managed {
        // A claim repeats what its children report.
        if !judge.ownership(object) {
            judge.conditions(object);
            judge.waiting_changes(object);
        }
    }
    for object in fleet.stateful.iter().filter(in_scope) {
        judge.ownership(object);
    }
    let records: Vec<(&Object, RetainedClaimSpec)> =
        fleet.records.iter().filter_map(|record| Some((record, record.parse::<RetainedClaim>().ok()?.spec))).collect();
    let is_in_scope = |namespace: &Option<String>| fleet.namespace.is_none() || *namespace == fleet.namespace;
    for (record, spec) in records.iter().filter(|(_, spec)| is_in_scope(&spec.claim.namespace)) {
        judge.leftovers(record, spec);
    }
    let listed: HashSet<&String> =
        records.iter().flat_map(|(_, spec)| &spec.resources).flat_map(|item| &item.volumes).collect();
    for volume in fleet.volumes.iter().filter(|volume| !listed.contains(&volume.name().to_owned())) {
        judge.volume(volume);
    }
    judge.findings
}

struct Judge<'a> {
    fleet: &'a Fleet,
    claims: HashSet<String>,
    now: Timestamp,
    patience: Duration,
    findings: Vec<Finding>,
}

impl Judge<'_> {
    fn conditions(&mut self, object: &Object) {
        let with_status = |name, status| object.condition(name).filter(|condition| condition["status"] == status);
        let since = |condition: &Value| time(&condition["lastTransitionTime"]);
        let deleted = time(&object["metadata"]["deletionTimestamp"]);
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
        } else if object["status"]["observedGeneration"] == -1 {
            let created = time(&object["metadata"]["creationTimestamp"]);
            if self.is_overdue(created) {
                self.add(Problem::Unserved, object, created, "no controller has seen it".to_owned());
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
        let status = ClaimStatus::of(object);
        for held in status.resources.iter().filter(|entry| entry.state == ResourceState::Held) {
            self.add(Problem::Held, object, None, format!("{}: {}", held.id(), held.message));
        }
        for change in status.pending {
            let resource = change.resource.map(|resource| format!("{resource}: ")).unwrap_or_default();
            let message = format!("{resource}{} becomes {}; it waits for {}", change.field, change.value, change.until);
            self.add(Problem::Pending, object, None, message);
        }
    }

    fn shard(&mut self, claim: &Object) {
        // Without Leases there is one process, which minds no label.
        let Some(leases) = self.fleet.leases.as_ref().filter(|leases| !leases.is_empty()) else { return };
        let is_served = |shard: &str| {
            let mut named = leases.iter().filter(|lease| lease.name() == Shard::lease(Some(shard)));
            named.any(|lease| Lease::from(Some(lease.clone())).seems_led(self.now))
        };
        let message = match (claim.label(keys::ACTIVE_SHARD), claim.label(keys::SHARD)) {
            (Some(active), _) if !is_served(active) => format!("its shard {active:?} has no leader"),
            (_, Some(wanted)) if !wanted.is_empty() && !is_served(wanted) => {
                format!("it stays where it is until the shard {wanted:?} has a leader")
            }
            _ => return,
        };
        self.add(Problem::Unserved, claim, None, message);
    }

    /// Says whether a claim looks after this object.
    fn ownership(&mut self, object: &Object) -> bool {
        let Some(claim) = object.annotation(keys::CLAIM).and_then(ClaimRef::parse) else { return false };
        let what = object.annotation(keys::EXTERNAL_NAME).unwrap_or("it");
        if object.is_released() {
            self.add(Problem::Released, object, None, format!("{what} was left running by {claim}"));
        } else if self.claims.contains(&claim.to_string()) {
            return true;
        } else if self.was_read(&claim) && !object.is_deleting() {
            let message = format!("{claim} is gone, and neither deleted nor released {what}");
            self.add(Problem::Leaked, object, None, message);
        }
        false
    }

    /// What a record lists as running, or cannot get deleted. An object that is listed already is not listed again.
    fn leftovers(&mut self, record: &Object, spec: &RetainedClaimSpec) {
        let claim = spec.claim.claim_ref();
        for item in &spec.resources {
            let is_listed = |it: &Finding| {
                (&it.kind, &it.namespace, &it.name) == (&item.type_ref.kind, &item.namespace, &item.name)
            };
            let is_running = item.state == LeftAs::Running
                && (item.stateful || item.external_name.is_some() || spec.until.is_none());
            let why = if item.message.is_empty() { String::new() } else { format!("; {}", item.message) };
            match spec.phase {
                RecordPhase::Expiring if !item.message.is_empty() && item.expiry != Some(Expiry::Impossible) => {
                    self.add(Problem::Deleting, record, spec.until, format!("{item}, left by {claim}{why}"));
                }
                RecordPhase::Deleting | RecordPhase::Returning => {}
                _ if (is_running || !why.is_empty()) && !self.findings.iter().any(is_listed) => {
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
        let is_unused = !self.claims.contains(&claim.to_string()) || volume["status"]["phase"] == "Released";
        if self.was_read(&claim) && is_unused {
            self.add(Problem::Leaked, volume, None, format!("it is kept for {claim}, which does not use it"));
        }
    }

    /// Whether the claim would be in the fleet if it existed.
    fn was_read(&self, claim: &ClaimRef) -> bool {
        !self.fleet.incomplete.contains(&claim.kind)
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

fn cause(condition: &Value) -> String {
    let parts = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
