//! Which claims belong to which wave.

use corbel_api::{LabelSelector, RolloutStatus, Wave};

use super::member::Member;

/// The position of the current wave. If an edit has removed it, the rollout starts over, so that no gate is skipped.
pub(super) fn current(waves: &[(String, Wave)], rollout: &RolloutStatus) -> Option<usize> {
    waves.iter().position(|(name, _)| Some(name) == rollout.wave.as_ref())
}

/// The claims of `waves`, in the order in which they move.
pub(super) fn members<'a>(waves: &[(String, Wave)], all: &'a [Member], rollout: &RolloutStatus) -> Vec<&'a Member> {
    let mut left: Vec<&Member> = all.iter().collect();
    // Those that have moved come first, so that a claim created meanwhile does not make their wave grow. Then come
    // those that an earlier attempt hurt. Broken claims are last, since they prove nothing about a revision.
    left.sort_by_cached_key(|member| {
        let is_broken = member.is_excused(rollout) || member.is_broken_untouched(rollout);
        (!has_set_out(member, rollout), is_broken, member.is_ready(), member.rank)
    });
    let mut taken = Vec::new();
    for (_, wave) in waves {
        let share = wave
            .percent
            .map(|percent| (all.iter().filter(|member| fits(wave, member)).count() * percent as usize).div_ceil(100));
        let mut room =
            [wave.count.map(|count| count as usize), share].into_iter().flatten().min().unwrap_or(usize::MAX);
        taken.extend(left.extract_if(.., |member| {
            let is_taken = room > 0 && fits(wave, member);
            room -= usize::from(is_taken);
            is_taken
        }));
    }
    taken
}

fn has_set_out(member: &Member, rollout: &RolloutStatus) -> bool {
    member.revision == rollout.to || rollout.in_flight.iter().any(|admission| admission.claim == member.name)
}

fn fits(wave: &Wave, member: &Member) -> bool {
    let has_namespace = |selector: &LabelSelector| member.namespace.as_ref().is_some_and(|home| selector.matches(home));
    wave.claim_selector.as_ref().is_none_or(|selector| member.is_selected_by(selector))
        && wave.namespace_selector.as_ref().is_none_or(has_namespace)
}
