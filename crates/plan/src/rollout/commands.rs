//! What a person can do to a rollout. It all happens in the status, so that the spec stays Git's.

use corbel_api::{Phase, RolloutSpec, RolloutStatus};

use super::{
    member::Member,
    progress::{complete, enter},
    waves,
};

/// A person's word on a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Admit no more claims.
    Pause,
    /// Go on from a pause or a gate, accept a halted rollout's failures, or try a rolled back one again.
    Promote,
    /// Skip all waves, soaks and gates that remain.
    PromoteAll,
    /// Roll back a rollout that is under way.
    Abort,
    /// Roll back, even if the rollout is complete.
    Undo,
}

/// Why a command does not fit the state of a rollout.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Misfit {
    #[error("the claims are on {0} again, or on their way there")]
    GoingBack(String),
    #[error("the last rollout was reverted already")]
    Reverted,
    #[error("the rollout is complete; `corbel rollout undo` goes back")]
    Complete,
    #[error("no rollout is under way")]
    NoRollout,
    #[error("the rollout has halted already")]
    Halted,
    #[error("nothing waits for a person ({0}); `--all` skips what remains")]
    NoGate(String),
    #[error("the rollout waits for an approval: {0}")]
    Unapproved(String),
}

impl Command {
    /// Changes `rollout`, or says why the command does not fit it.
    pub fn apply(self, rollout: &mut RolloutStatus, spec: &RolloutSpec, members: &[Member]) -> Result<(), Misfit> {
        use Phase::{
            AwaitingApproval, AwaitingPromotion, Complete, Halted, Progressing, RolledBack, RollingBack, Soaking,
        };
        match (self, rollout.phase) {
            (Self::Abort | Self::Undo | Self::Pause, RollingBack | RolledBack) => {
                return Err(Misfit::GoingBack(rollout.from.clone()));
            }
            (Self::Undo, _) if rollout.from == rollout.to => return Err(Misfit::Reverted),
            (Self::Undo, _) => go_back(rollout, "undone by a person"),
            (Self::Abort, Complete) => return Err(Misfit::Complete),
            (_, Complete) => return Err(Misfit::NoRollout),
            (Self::Abort, _) => go_back(rollout, "aborted by a person"),
            (Self::Pause, Halted) => return Err(Misfit::Halted),
            (Self::Pause, _) => rollout.paused = true,
            (Self::PromoteAll, _) => complete(rollout),
            (Self::Promote, RollingBack | RolledBack) => {
                (rollout.wave, rollout.paused) = (None, false);
                enter(rollout, Progressing, "starting again".to_owned());
            }
            (Self::Promote, Halted) => {
                let failed = members.iter().filter(|member| member.revision == rollout.to && !member.is_ready());
                let accepted: Vec<String> =
                    failed.filter(|member| !member.is_excused(rollout)).map(|member| member.name.clone()).collect();
                rollout.excused.extend(accepted);
                rollout.paused = false;
                enter(rollout, Progressing, "going on despite the failures".to_owned());
            }
            (Self::Promote, _) if rollout.paused => rollout.paused = false,
            (Self::Promote, AwaitingPromotion) => {
                let waves = spec.named_waves();
                rollout.wave = waves::current(&waves, rollout).and_then(|at| Some(waves.get(at + 1)?.0.clone()));
                enter(rollout, Progressing, "promoted".to_owned());
            }
            (Self::Promote, AwaitingApproval) => return Err(Misfit::Unapproved(rollout.message.clone())),
            (Self::Promote, Progressing | Soaking) => return Err(Misfit::NoGate(rollout.message.clone())),
        }
        Ok(())
    }
}

fn go_back(rollout: &mut RolloutStatus, cause: &str) {
    rollout.paused = false;
    enter(rollout, Phase::RollingBack, cause.to_owned());
}
