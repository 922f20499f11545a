//! Amounts and choices, as people read them.

use jiff::SignedDuration;

const MOST_CHOICES: usize = 12;

/// `1 error`, `2 errors`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A length of time in its largest telling unit, as kubectl prints ages.
pub fn age(time: SignedDuration) -> String {
    match time.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// For an error about `typed`: what exists, the most similar first.
pub(crate) fn choices(typed: &str, known: impl IntoIterator<Item = String>) -> String {
    let mut known = Vec::from_iter(known);
    known.sort_by_cached_key(|name| (std::cmp::Reverse(shared_start(typed, name)), name.clone()));
    known.dedup();
    let more = known.len().saturating_sub(MOST_CHOICES);
    known.truncate(MOST_CHOICES);
    match (known.join(", "), more) {
        (none, _) if none.is_empty() => "there are none".to_owned(),
        (all, 0) => format!("the choices are {all}"),
        (some, more) => format!("the choices are {some} and {more} more"),
    }
}

fn shared_start(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
}
