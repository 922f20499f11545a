//! What the status words of instances and clusters mean.

use corbel_provider::{Context, Kind, Marks, State};

/// The state of an instance or cluster. A word that is not known means busy, never failed or absent.
pub(super) fn state(status: &str) -> State {
    let with = |advice: &str| format!("{status}; {advice}");
    match status {
        "available" | "storage-optimization" => State::Available,
        "creating"
        | "rebooting"
        | "upgrading"
        | "maintenance"
        | "renaming"
        | "starting"
        | "stopping"
        | "moving-to-vpc"
        | "converting-to-vpc"
        | "migrating"
        | "preparing-data-migration"
        | "backtracking"
        | "failing-over"
        | "promoting" => State::Unavailable(status.to_owned()),
        "delete-precheck" | "deleting" | "deleted" => State::Deleting,
        "storage-full" => State::Impaired(with("raise allocatedStorage")),
        "incompatible-parameters" | "incompatible-option-group" => {
            State::Impaired(with("repair the group, then reboot"))
        }
        "stopped" => State::Broken(with("start it")),
        "inaccessible-encryption-credentials-recoverable" => {
            State::Broken(with("enable its KMS key and start it within seven days"))
        }
        "restore-error" | "storage-failure" | "inaccessible-encryption-credentials" => State::Broken(status.to_owned()),
        _ if status.ends_with("failed")
            || status.starts_with("incompatible-")
            || status.starts_with("insufficient-") =>
        {
            State::Broken(status.to_owned())
        }
        _ => State::Busy(status.to_owned()),
    }
}

/// As [`state`], for a resource whose status may not show yet that its password is changing or its endpoint missing.
pub(super) fn refined_state(status: &str, has_endpoint: bool, password_is_pending: bool) -> State {
    match state(status) {
        State::Available if !has_endpoint => State::Unavailable("waiting for its endpoint".to_owned()),
        State::Available if password_is_pending => State::Busy("resetting-master-credentials".to_owned()),
        state => state,
    }
}

/// Whether RDS is doing nothing that could still end in a change.
pub(super) fn is_idle(status: &str) -> bool {
    !matches!(state(status), State::Busy(_) | State::Unavailable(_) | State::Deleting)
}

/// A restore is followed by a backup that can take hours. The database is usable meanwhile, so its first password is
/// offered. If RDS refuses that, it is offered again.
pub(super) fn for_new_copy<K: Kind>(cx: &Context<'_, K>, state: State, marks: &Marks) -> State {
    let lacks_login = marks.password_version.is_some() && cx.object["status"]["passwordVersion"].is_null();
    let is_backing_up = matches!(&state, State::Busy(what) if what == "backing-up");
    if is_backing_up && lacks_login && !cx.object.is_deleting() { State::Available } else { state }
}

/// Trouble outweighs a status that says all is well, and a passing one that would leave the object Ready.
pub(super) fn given_trouble(state: State, trouble: Option<String>) -> State {
    match (state, trouble) {
        (State::Available, Some(trouble)) => State::Impaired(trouble),
        (State::Busy(what), Some(trouble)) => State::Unavailable(format!("{what}, and {trouble}")),
        (state, _) => state,
    }
}

pub(super) fn unapplied<'a>(mut statuses: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let has_failed = statuses.any(|status| status == Some("failed-to-apply"));
    has_failed.then(|| "without its parameters, which failed to apply; correct the group, then reboot".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_is_true_for_every_word() {
        let words = |list: &'static str| list.split_whitespace().map(|word| (word, state(word)));
        for (word, state) in words("available storage-optimization") {
            assert_eq!(state, State::Available, "{word}");
        }
        let busy = "backing-up configuring-enhanced-monitoring configuring-iam-database-auth configuring-log-exports \
            storage-initialization modifying resetting-master-credentials storage-config-upgrade scaling-compute \
            scaling-storage scaling-capacity a-word-from-next-year";
        for (word, state) in words(busy) {
            assert!(matches!(state, State::Busy(_)), "{word}");
        }
        let unavailable = "creating rebooting upgrading maintenance renaming starting stopping moving-to-vpc \
            converting-to-vpc migrating preparing-data-migration backtracking failing-over promoting";
        for (word, state) in words(unavailable) {
            assert!(matches!(state, State::Unavailable(_)), "{word}");
        }
        for (word, state) in words("storage-full incompatible-parameters incompatible-option-group") {
            assert!(matches!(state, State::Impaired(_)), "{word}");
        }
        let broken = "stopped failed incompatible-restore incompatible-network inaccessible-encryption-credentials \
            inaccessible-encryption-credentials-recoverable restore-error incompatible-create insufficient-capacity \
            incompatible-credentials cloning-failed migration-failed restore-failed storage-failure";
        for (word, state) in words(broken) {
            assert!(matches!(state, State::Broken(_)), "{word}");
        }
        for (word, state) in words("delete-precheck deleting deleted") {
            assert_eq!(state, State::Deleting, "{word}");
        }
    }

    #[test]
    fn status_is_true_available_needs_an_endpoint_and_a_settled_password() {
        assert!(matches!(refined_state("available", false, false), State::Unavailable(_)));
        assert!(matches!(refined_state("available", true, true), State::Busy(_)));
    }
}
