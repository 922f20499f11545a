//! What a person can consent to or command. Each writes an annotation or a status, so that Git keeps the specs.

mod proposal;

use std::collections::BTreeSet;

use corbel_api::{ClaimStatus, Composition, Erasure, Object, ObjectKey, Phase, Reason, RolloutStatus, TypeRef, keys};
pub use corbel_plan::rollout::Command;
use corbel_plan::rollout::Member;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
pub use proposal::{Act, Proposal};
use serde_json::json;

use crate::{Api, Cluster, Error, Result, composition};

/// The controller writes a composition's status many times a second while claims move.
const ATTEMPTS: usize = 50;

/// Lets the held resources with these UIDs be deleted.
pub async fn approve_deletions<'a>(api: &Api, claim: &Object, uids: impl Iterator<Item = &'a str>) -> Result<()> {
    let (earlier, all) =
        (claim.annotation(keys::APPROVE_DELETION).unwrap_or_default(), ClaimStatus::of(claim).resources);
    // An approval of a resource that is gone is dropped; one that is still at work stays.
    let mut approved: BTreeSet<&str> =
        all.iter().filter_map(|it| it.uid.as_deref()).filter(|uid| earlier.contains(uid)).collect();
    for uid in uids {
        approved.insert(uid);
    }
    api.merge_signed(
        claim,
        json!({"metadata": {"annotations": {keys::APPROVE_DELETION: Vec::from_iter(approved).join(",")}}}),
    )
    .await
}

/// Lets these changes be made, for one claim or for all of a composition's.
pub async fn approve_erasures(api: &Api, key: &ObjectKey, erasures: &BTreeSet<Erasure>) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let object = api.get(key).await?.ok_or_else(|| Error::NotFound(format!("{key} is gone")))?;
        let earlier = object.annotation(keys::APPROVE_ERASURE).unwrap_or_default().split_terminator(',');
        let ids: BTreeSet<&str> = earlier.chain(erasures.iter().map(|erasure| erasure.id.as_str())).collect();
        let patch = json!({"metadata": {"annotations": {keys::APPROVE_ERASURE: Vec::from_iter(ids).join(",")}}});
        match api.merge_signed(&object, patch).await {
            Err(Error::Conflict(_)) => {}
            result => return result,
        }
    }
    Err(Error::Conflict(format!("{key} keeps changing; try again")))
}

/// What stands for the replacement that a managed resource waits for, if any.
pub fn held_replacement(object: &Object) -> Option<&str> {
    object["status"]["replacement"].as_str().filter(|_| object.reason("Stalled") == Some(Reason::ReplacementHeld))
}

/// What that replacement does, a line each.
pub fn describe_replacement(object: &Object) -> Vec<String> {
    let status = &object["status"];
    let name = status["externalName"].as_str().map_or_else(|| format!("{object:?}"), str::to_owned);
    let differences = status["differences"].as_array().into_iter().flatten();
    let line = |it: &serde_json::Value| {
        format!("{}: {} -> {}", it["field"].as_str().unwrap_or_default(), it["observed"], it["desired"])
    };
    [format!("{name} will be deleted and created anew")].into_iter().chain(differences.map(line)).collect()
}

/// Consents to that replacement, and to no later one.
pub async fn approve_replacement(api: &Api, object: &Object) -> Result<()> {
    let token =
        held_replacement(object).ok_or_else(|| Error::Invalid(format!("{object:?} waits for no replacement")))?;
    if object["status"]["observedGeneration"] != object.generation() {
        return Err(Error::Conflict(format!("{object:?} has just been edited; try again")));
    }
    api.merge_signed(object, json!({"metadata": {"annotations": {keys::APPROVE_REPLACEMENT: token}}})).await
}

/// A promotion does something else in each state, so one that was meant for this state must not reach another.
fn place(rollout: &RolloutStatus, command: Command) -> String {
    let RolloutStatus { to, wave, phase, paused, failed, .. } = rollout;
    let phase = Some(phase).filter(|phase| !matches!(phase, Phase::Progressing | Phase::Soaking));
    let accepted = (phase == Some(&Phase::Halted)).then_some(failed);
    json!([to, (command == Command::Promote).then_some((wave, phase, paused, accepted))]).to_string()
}

impl Cluster {
    /// Gives a composition's rollout a command, and says what follows.
    pub async fn steer(&self, name: &str, command: Command) -> Result<String> {
        self.steer_from(name, command, None).await
    }

    async fn steer_from(&self, name: &str, command: Command, mut meant: Option<String>) -> Result<String> {
        let api = self.api(&TypeRef::of::<Composition>()).await?;
        for _ in 0..ATTEMPTS {
            let (object, Composition { spec, status, .. }) = composition::get(self, name).await?;
            let only_one = || Error::Invalid(format!("Composition {name} has had only one revision"));
            let mut rollout = status.and_then(|status| status.rollout).ok_or_else(only_one)?;
            if *meant.get_or_insert_with(|| place(&rollout, command)) != place(&rollout, command) {
                return Err(Error::Conflict(format!(
                    "the rollout has moved on meanwhile; see `corbel rollout status {name}`"
                )));
            }
            let mut members = Vec::new();
            if rollout.phase == Phase::Halted {
                let kind = self.claim_kind(&spec.composite_type_ref.group_kind()).await?;
                let note = |claim| members.extend(Member::of(claim, name, None));
                self.api(&kind.type_ref).await?.each(None, None, note).await?;
            }
            let applied = command.apply(&mut rollout, &spec.rollout.unwrap_or_default(), &members);
            applied.map_err(|misfit| Error::Invalid(misfit.to_string()))?;
            let mut status = object["status"].clone();
            status["rollout"] = json!(rollout);
            match api.replace_status(&object, status).await {
                Err(Error::Conflict(_)) => continue,
                result => result?,
            }
            return Ok(match command {
                Command::Pause => format!("{name} is paused; claims in flight go on"),
                Command::Promote | Command::PromoteAll => format!("{name} goes on to {}", rollout.to),
                Command::Abort | Command::Undo => {
                    format!("{name} goes back to {}; revert or mend its spec to make it Ready", rollout.from)
                }
            });
        }
        Err(Error::Conflict(format!("the status of Composition {name} keeps changing; try again")))
    }

    /// Whether the user has the right that `act` needs on an object. If the cluster does not say, they have not.
    pub async fn may(&self, api: &Api, key: &ObjectKey, act: &Act) -> bool {
        let (verb, subresource) = if matches!(act, Act::Steer(_)) { ("update", "status") } else { ("patch", "") };
        let attributes = json!({
            "verb": verb, "group": api.type_ref().group(), "resource": api.plural(), "subresource": subresource,
            "namespace": key.namespace, "name": key.name,
        });
        let Ok(review) = serde_json::from_value(json!({"spec": {"resourceAttributes": attributes}})) else {
            return false;
        };
        let reviews = kube::Api::<SelfSubjectAccessReview>::all(self.client.clone());
        reviews
            .create(&Default::default(), &review)
            .await
            .is_ok_and(|it| it.status.is_some_and(|status| status.allowed))
    }
}

#[cfg(test)]
mod tests {
    use corbel_plan::rollout::aim;

    use super::*;

    #[test]
    fn a_promotion_that_was_confirmed_at_a_gate_fits_no_other_state() {
        let gate = RolloutStatus { phase: Phase::AwaitingPromotion, ..aim(None, "a", "b", Default::default()) };
        for command in [Command::Abort, Command::Pause, Command::Promote] {
            let mut later = gate.clone();
            command.apply(&mut later, &Default::default(), &[]).unwrap();
            assert_ne!(place(&later, Command::Promote), place(&gate, Command::Promote), "{command:?}");
        }
    }
}
