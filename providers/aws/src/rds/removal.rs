//! Deleting an instance or cluster: its protection and its final snapshot.

use corbel_api::{Object, Reason, keys, naming};
use corbel_provider::{Context, Error, Kind, Result, State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::IDENTIFIER;
use crate::error::needs_person;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Removal {
    /// Makes AWS refuse deletion. Only `false` lifts it, which may be set while the object is being deleted.
    pub(super) deletion_protection: Option<bool>,
    /// Deletes without a final snapshot. The data is then lost, but for automated backups.
    pub(super) skip_final_snapshot: Option<bool>,
    /// The final snapshot's name. By default each incarnation gets one of its own.
    #[schemars(length(max = 255), regex(pattern = IDENTIFIER))]
    pub(super) final_snapshot_identifier: Option<String>,
    /// Erases the automated backups on deletion. By default they stay until their retention ends.
    pub(super) delete_automated_backups: Option<bool>,
}

/// A modify call that must come before the deletion. Each field is the value to send.
pub(super) struct Preparation {
    pub(super) deletion_protection: Option<bool>,
    pub(super) copy_tags: Option<bool>,
}

impl Removal {
    /// `resource_id` tells this incarnation from any other of the same name.
    pub(super) fn final_snapshot(
        &self,
        object: &Object,
        name: &str,
        resource_id: Option<&str>,
        limit: usize,
    ) -> Option<String> {
        let derived =
            || naming::derive(&format!("{name}-final"), &[object.uid(), resource_id.unwrap_or_default()], limit);
        (self.skip_final_snapshot != Some(true)).then(|| self.final_snapshot_identifier.clone().unwrap_or_else(derived))
    }

    /// Retained backups count against a quota, as snapshots do.
    pub(super) fn erases_backups<K: Kind>(&self, cx: &Context<'_, K>) -> bool {
        cx.discards || self.delete_automated_backups == Some(true)
    }

    /// Fails unless the deletion may go on, and says what must be done first.
    /// `unmarked` says that a final snapshot would lack the mark that keeps other namespaces from it.
    pub(super) fn check(
        &self,
        name: &str,
        state: &State,
        protected: bool,
        unmarked: bool,
    ) -> Result<Option<Preparation>> {
        if self.deletion_protection.unwrap_or(protected) {
            let message = match self.deletion_protection {
                Some(_) => format!("{name} has deletion protection; to delete it, set deletionProtection to false"),
                None => format!(
                    "{name} has deletion protection; to delete it, set deletionProtection to false, or if it is so \
                     already on a claim that has adopted it, to true and then to false"
                ),
            };
            return Err(Error::stop(Reason::DeletionProtected, message));
        }
        require_idle(name, state)?;
        // A broken one takes no modify, and an unmarked snapshot is better than none.
        let is_needed = protected || unmarked && !matches!(state, State::Broken(_));
        let (deletion_protection, copy_tags) = (protected.then_some(false), unmarked.then_some(true));
        Ok(is_needed.then_some(Preparation { deletion_protection, copy_tags }))
    }
}

pub(super) fn require_idle(name: &str, state: &State) -> Result<()> {
    if let State::Busy(what) | State::Unavailable(what) = state {
        return Err(Error::wait(Reason::Deleting, format!("{name} is {what}, and is deleted after that")));
    }
    Ok(())
}

/// Ends a [`Preparation`]. The kit would take success for the start of the deletion, and not ask again for a while.
pub(super) fn prepared(name: &str) -> Result<()> {
    Err(Error::wait(Reason::Deleting, format!("{name} is deleted once that has been prepared")))
}

/// Says what a person can do about a refusal. The snapshot is never skipped unasked.
pub(super) fn explain<K: Kind>(cx: &Context<'_, K>, error: Error, state: &State) -> Error {
    let skip = cx.way_to_discard("skipFinalSnapshot");
    let advice = match state {
        _ if error.reason().as_str().contains("AutomatedBackupQuotaExceeded") => {
            let is_composed = cx.object.annotation(keys::CLAIM).is_some();
            let field = if is_composed { "the claim's deleteBackups" } else { "deleteAutomatedBackups" };
            format!("the region keeps no more backups of deleted databases; to leave only the snapshot, set {field}")
        }
        _ if error.reason().as_str().contains("QuotaExceeded") => {
            format!("`corbel retained purge` deletes old snapshots; to delete this without one, {skip}")
        }
        _ if error.reason().as_str().contains("SnapshotAlreadyExists") => {
            "that snapshot stays, so choose another finalSnapshotIdentifier".to_owned()
        }
        State::Broken(what) | State::Impaired(what) if matches!(error, Error::Wait { .. }) => {
            format!("it is {what}. If it cannot be mended, {skip} to delete it without a snapshot")
        }
        _ => return error,
    };
    needs_person(&error, &advice)
}
