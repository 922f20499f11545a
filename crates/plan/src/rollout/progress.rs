//! One step of a rollout: judge the claims that have moved, and admit more.

use std::time::Duration;

use corbel_api::{Admission, Health, OnFailure, Period, Phase, RolloutSpec, RolloutStatus, Wave, naming::truncate};
use jiff::Timestamp;

use super::{course::whole_second, member::Member, waves};

const DEFAULT_IN_FLIGHT: u32 = 50;
const DEFAULT_DEADLINE: Duration = Duration::from_secs(3600);
const CAUSE_LIMIT: usize = 512;
/// Parts the cause of a rollback from its outcome in the message.
const OUTCOME: &str = ". Rolled back";

/// What the analysis said just now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Every value is in range.
    Good,
    /// This one is not.
    Bad(String),
    /// There is no value, for this reason.
    Inconclusive(String),
}

/// What a step is decided on, beside the rollout itself.
pub struct Moment<'a> {
    /// The claims that follow the composition.
    pub members: &'a [Member],
    /// The time.
    pub now: Timestamp,
    /// When this process began to watch. Time before that counts neither as a soak nor against a deadline.
    pub watching_since: Timestamp,
    /// A fresh reading, if the rollout is soaking and has an analysis.
    pub reading: Option<Reading>,
}

/// Takes a rollout as far as it can go now. Without a spec it has [`RolloutSpec::implied`] waves, and no gate.
pub fn advance(rollout: &mut RolloutStatus, spec: Option<&RolloutSpec>, moment: &Moment<'_>) {
    let moved = moment.members.iter().filter(|member| member.revision == rollout.to);
    let counts = (moment.members.len() as u32, moved.count() as u32);
    match (rollout.phase, spec) {
        (Phase::Complete, _) => return,
        (Phase::RollingBack | Phase::RolledBack, _) => roll_back(rollout, moment.members),
        (_, Some(spec)) if spec.all_at_once => return complete(rollout),
        (_, Some(spec)) => Step { rollout, spec, moment, is_implied: false }.run(),
        (_, None) => Step { rollout, spec: &RolloutSpec::implied(), moment, is_implied: true }.run(),
    }
    (rollout.total, rollout.updated) = counts;
}

pub(super) fn complete(rollout: &mut RolloutStatus) {
    enter(rollout, Phase::Complete, String::new());
    (rollout.wave, rollout.paused) = (None, false);
    rollout.in_flight.clear();
    rollout.excused.clear();
    rollout.superseded.clear();
}

pub(super) fn enter(rollout: &mut RolloutStatus, phase: Phase, message: String) {
    (rollout.phase, rollout.message) = (phase, message);
    (rollout.soaking_since, rollout.wave_moved_at) = (None, None);
    if phase == Phase::RollingBack {
        rollout.in_flight.clear();
    }
}

fn roll_back(rollout: &mut RolloutStatus, members: &[Member]) {
    let away: Vec<&Member> = members.iter().filter(|member| member.revision != rollout.from).collect();
    if away.iter().any(|member| member.objection.is_none()) {
        return;
    }
    let cause = rollout.message.split(OUTCOME).next().unwrap_or_default();
    let mut message = format!("{cause}{OUTCOME} to {}", rollout.from);
    if let Some((first, until)) = away.first().and_then(|first| Some((&first.name, first.objection.as_ref()?))) {
        message += &format!(", except for {} of the claims, such as {first}, which stays until {until}", away.len());
    }
    enter(rollout, Phase::RolledBack, message);
}

/// How a claim that has moved, or may move, is doing.
#[derive(PartialEq)]
enum Standing {
    /// It is Ready on the new revision, or is excused.
    Arrived,
    Pending,
    Failed(String),
}

struct Step<'a> {
    rollout: &'a mut RolloutStatus,
    spec: &'a RolloutSpec,
    moment: &'a Moment<'a>,
    /// Whether nobody has asked for waves, so that nobody should have to steer them.
    is_implied: bool,
}

impl Step<'_> {
    fn run(mut self) {
        if self.rollout.phase == Phase::AwaitingApproval {
            if self.waits_for_approval() {
                return;
            }
            // The wait for a person does not count against the deadline.
            self.rollout.in_flight.iter_mut().for_each(|admission| admission.at = self.moment.now);
            enter(self.rollout, Phase::Progressing, String::new());
        }
        let standings: Vec<(&Member, Standing)> =
            self.moment.members.iter().filter_map(|member| Some((member, self.standing(member)?))).collect();
        let with = |wanted: fn(&Standing) -> bool| standings.iter().filter(move |(_, standing)| wanted(standing));
        let pending: Vec<&Member> =
            with(|standing| *standing == Standing::Pending).map(|(member, _)| *member).collect();
        let failed: Vec<_> = with(|standing| matches!(standing, Standing::Failed(_))).collect();
        self.rollout.failed = failed.len() as u32;
        // A claim that has failed without moving keeps its admission, which is the only record of that.
        let is_under_way = |(member, standing): &&(&Member, Standing)| {
            *standing == Standing::Pending || member.revision != self.rollout.to
        };
        let under_way: Vec<&String> = standings.iter().filter(is_under_way).map(|(member, _)| &member.name).collect();
        self.rollout.in_flight.retain(|admission| under_way.contains(&&admission.claim));
        let has_healed = |name: &String| standings.iter().any(|(member, _)| member.name == *name && member.is_ready());
        self.rollout.excused.retain(|name| !has_healed(name));
        if self.rollout.phase == Phase::Halted {
            if !self.is_implied || self.rollout.paused || !failed.is_empty() || !pending.is_empty() {
                return;
            }
            enter(self.rollout, Phase::Progressing, String::new());
        }
        let budget = self.spec.failure_budget.unwrap_or_default();
        if let Some((first, Standing::Failed(cause))) = failed.first().filter(|_| self.rollout.failed > budget) {
            let (count, cause) = (failed.len(), truncate(cause, CAUSE_LIMIT));
            self.fail(&format!("{count} failed with a budget of {budget}, such as {}: {cause}", first.name));
            return;
        }
        if self.waits_for_approval() {
            return;
        }

        let waves = self.spec.named_waves();
        let mut at = waves::current(&waves, self.rollout).unwrap_or_else(|| self.start_wave(&waves, 0));
        while self.passes(&waves[..=at], &pending) {
            if at + 1 == waves.len() {
                return complete(self.rollout);
            }
            at = self.start_wave(&waves, at + 1);
        }
    }

    fn waits_for_approval(&mut self) -> bool {
        let asking: Vec<&Member> = self.moment.members.iter().filter(|it| it.awaits_approval(self.rollout)).collect();
        let Some(first) = asking.first() else { return false };
        for member in &asking {
            if self.rollout.in_flight.iter().all(|admission| admission.claim != member.name) {
                self.rollout.in_flight.push(Admission { claim: member.name.clone(), at: self.moment.now });
            }
        }
        let message = format!("{}: {}", first.name, truncate(first.health.message(), CAUSE_LIMIT));
        enter(self.rollout, Phase::AwaitingApproval, message);
        true
    }

    fn standing(&self, member: &Member) -> Option<Standing> {
        let admitted = self.rollout.in_flight.iter().find(|admission| admission.claim == member.name);
        let has_moved = member.revision == self.rollout.to;
        if has_moved && (member.is_ready() || member.is_excused(self.rollout)) {
            return Some(Standing::Arrived);
        }
        let since = match admitted {
            Some(admission) => admission.at,
            None if !has_moved => return None,
            None if !member.is_observed() => self.moment.now,
            None => member.since,
        };
        Some(match &member.health {
            _ if member.awaits_approval(self.rollout) => Standing::Pending,
            Health::Stalled { message, .. } if has_moved => Standing::Failed(message.clone()),
            health if self.is_overdue(since) => Standing::Failed(format!("not Ready in time: {}", health.message())),
            _ => Standing::Pending,
        })
    }

    fn start_wave(&mut self, waves: &[(String, Wave)], at: usize) -> usize {
        self.rollout.wave = Some(waves[at].0.clone());
        enter(self.rollout, Phase::Progressing, String::new());
        at
    }

    /// Works on the last of `waves`, and says whether it is over.
    fn passes(&mut self, waves: &[(String, Wave)], pending: &[&Member]) -> bool {
        let Some((name, wave)) = waves.last() else { return true };
        if self.rollout.paused {
            (self.rollout.soaking_since, self.rollout.wave_moved_at) = (None, None);
            return self.wait(format!("paused in wave {name}; `corbel rollout promote` goes on"));
        }
        if self.rollout.phase == Phase::Progressing {
            let mut waiting = waves::members(waves, self.moment.members, self.rollout);
            waiting.retain(|member| member.revision != self.rollout.to && self.standing(member).is_none());
            if !waiting.is_empty() || !pending.is_empty() {
                self.admit(&waiting);
                return self.wait(format!("wave {name}: moving claims"));
            }
            enter(self.rollout, Phase::Soaking, String::new());
        }
        if self.rollout.phase == Phase::Soaking && !self.has_soaked(name, wave, pending) {
            return false;
        }
        let mut members = self.moment.members.iter();
        let is_unproven = members.clone().any(|member| member.revision != self.rollout.to)
            && !members.any(|member| member.revision == self.rollout.to && member.is_ready());
        let gate = match name.as_str() {
            corbel_api::LAST_WAVE => return true,
            _ if self.is_implied => return true,
            _ if is_unproven => "has no Ready claim to show for the revision",
            _ if wave.manual_gate || self.rollout.phase == Phase::AwaitingPromotion => "has passed",
            _ => return true,
        };
        enter(self.rollout, Phase::AwaitingPromotion, format!("wave {name} {gate}; `corbel rollout promote` goes on"));
        false
    }

    fn admit(&mut self, waiting: &[&Member]) {
        let limit = self.spec.max_in_flight.unwrap_or(DEFAULT_IN_FLIGHT) as usize;
        // A claim that has been busy only since the rollout began is not broken, and is judged once it has settled.
        // Implied waves do not wait for it, since it may need the new revision in order to settle.
        let is_settled = |member: &&&Member| {
            self.is_implied
                || !matches!(member.health, Health::Progressing { .. })
                || !member.is_broken_untouched(self.rollout)
                || member.is_excused(self.rollout)
                || (member.is_observed() && self.is_overdue(member.since))
        };
        let settled: Vec<&&Member> = waiting.iter().filter(is_settled).collect();
        for member in settled.into_iter().take(limit.saturating_sub(self.rollout.in_flight.len())) {
            if member.is_broken_untouched(self.rollout) && !member.is_excused(self.rollout) {
                self.rollout.excused.push(member.name.clone());
            }
            self.rollout.in_flight.push(Admission { claim: member.name.clone(), at: self.moment.now });
        }
    }

    fn has_soaked(&mut self, name: &str, wave: &Wave, pending: &[&Member]) -> bool {
        let Moment { members, now, watching_since, reading } = self.moment;
        let soak = wave.soak.as_ref().map(Period::duration).unwrap_or_default();
        let after_soak = |start: Timestamp| start.max(*watching_since).saturating_add(soak).unwrap_or(Timestamp::MAX);
        let moved_at = *self.rollout.wave_moved_at.get_or_insert(*now);
        let disturbance = match (reading, pending.first()) {
            (Some(Reading::Bad(cause)), _) => return self.fail(&format!("the analysis failed: {cause}")),
            (_, Some(member)) => Some(format!("{} is not Ready", member.name)),
            (Some(Reading::Inconclusive(cause)), _) => {
                Some(format!("the analysis gives no answer: {}", truncate(cause, CAUSE_LIMIT)))
            }
            (None, _) if self.spec.analysis.is_some() => {
                return self.wait(format!("wave {name}: waiting for the analysis"));
            }
            _ => None,
        };
        // A claim that was not Ready between two steps shows it in its condition's time.
        let recoveries = members.iter().filter(|member| member.revision == self.rollout.to && member.is_ready());
        let recovered = recoveries.map(|member| member.since.min(whole_second(*now))).max().unwrap_or(*watching_since);
        let since = self.rollout.soaking_since.unwrap_or(*now).max(recovered);
        self.rollout.soaking_since = disturbance.is_none().then_some(since.max(*watching_since));
        if disturbance.is_none() && *now >= after_soak(since) {
            return true;
        }
        let state = disturbance.unwrap_or_else(|| format!("soaking until {:.0}", after_soak(since)));
        if self.is_overdue(after_soak(moved_at)) {
            return self.fail(&format!("the soak keeps starting over ({state})"));
        }
        self.wait(format!("wave {name}: {state}"))
    }

    fn is_overdue(&self, since: Timestamp) -> bool {
        let deadline = self.spec.deadline.as_ref().map_or(DEFAULT_DEADLINE, Period::duration);
        since.max(self.moment.watching_since).checked_add(deadline).is_ok_and(|end| self.moment.now > end)
    }

    fn wait(&mut self, message: String) -> bool {
        self.rollout.message = message;
        false
    }

    fn fail(&mut self, cause: &str) -> bool {
        let phase = match self.spec.on_failure.unwrap_or_default() {
            OnFailure::Halt => Phase::Halted,
            OnFailure::RollBack => Phase::RollingBack,
        };
        let wave = self.rollout.wave.as_deref().unwrap_or_default();
        enter(self.rollout, phase, format!("wave {wave}: {cause}"));
        false
    }
}
