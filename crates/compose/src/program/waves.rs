//! What a composition's schema cannot say of its `spec.rollout`.

use corbel_api::{LAST_WAVE, RolloutSpec};

use crate::{Diagnostic, FieldPath};

/// The mistakes in a composition's `spec.rollout` that its schema lets through.
pub(super) fn check(spec: &RolloutSpec) -> Vec<Diagnostic> {
    let (path, waves) = (FieldPath::spec().key("rollout"), spec.named_waves());
    let mut found = Vec::new();
    for (index, (name, _)) in waves.iter().enumerate().take(spec.waves.len()) {
        if name == LAST_WAVE || waves[..index].iter().any(|(earlier, _)| earlier == name) {
            let place = path.key("waves").index(index).key("name");
            let taken = Diagnostic::error(place, format!("another wave is named `{name}`"));
            found.push(taken.with_help(format!("rename this one; `{LAST_WAVE}` is the wave of all remaining claims")));
        }
    }
    if spec.all_at_once && *spec != (RolloutSpec { all_at_once: true, ..RolloutSpec::default() }) {
        let alone =
            Diagnostic::error(path.key("allAtOnce"), "`allAtOnce` would make the other fields of `rollout` void");
        found.push(alone.at_key().with_help("remove either"));
    }
    if spec.analysis.as_ref().is_some_and(|analysis| analysis.min.is_none() && analysis.max.is_none()) {
        let unbounded = Diagnostic::error(path.key("analysis"), "the analysis would accept any value");
        found.push(unbounded.at_key().with_help("give `min`, `max` or both"));
    }
    found
}
