//! Engine versions. The spec names a floor within one major version, which AWS may move on from.

use std::cmp::Ordering;

/// What a wanted version means for a running one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    None,
    Minor,
    Major,
    Downgrade,
}

pub(super) fn compare(engine: &str, wanted: &str, running: &str) -> Move {
    let (wanted, running) = (numbers(wanted), numbers(running));
    let order_of_first = |count: usize| {
        let count = count.min(wanted.len());
        wanted.iter().take(count).cmp(running.iter().take(count))
    };
    match (order_of_first(if engine.contains("postgres") { 1 } else { 2 }), order_of_first(usize::MAX)) {
        (Ordering::Less, _) => Move::Downgrade,
        (Ordering::Greater, _) => Move::Major,
        (Ordering::Equal, Ordering::Greater) => Move::Minor,
        (Ordering::Equal, _) => Move::None,
    }
}

pub(super) fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).filter_map(|part| part.parse().ok()).collect()
}

/// Of the versions that satisfy `wanted`: itself, else the one that AWS recommends, else the newest. A variant, such as
/// `16.4-limitless`, is another product, and is chosen only by its own name.
pub(super) fn best_of<'a>(engine: &str, wanted: &str, usual: Option<&str>, offered: &[&'a str]) -> Option<&'a str> {
    let fits = |it: &&str| *it == wanted || !it.contains('-') && compare(engine, wanted, it) == Move::None;
    offered.iter().copied().filter(fits).max_by_key(|it| (*it == wanted, Some(*it) == usual, numbers(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        for (engine, wanted, running, expected) in [
            ("postgres", "16", "16.8", Move::None),
            ("postgres", "16.9", "16.10", Move::None),
            ("postgres", "16.4", "16.4-R2", Move::None),
            ("postgres", "16.10", "16.9", Move::Minor),
            ("postgres", "17", "16.9", Move::Major),
            ("aurora-postgresql", "15", "16.1", Move::Downgrade),
            ("mysql", "8.0", "8.0.41", Move::None),
            ("mysql", "8.4", "8.0.41", Move::Major),
            ("mysql", "8.0.50", "8.4.1", Move::Downgrade),
            ("aurora-mysql", "8.0.mysql_aurora.3.08.0", "8.0.mysql_aurora.3.05.2", Move::Minor),
        ] {
            assert_eq!(compare(engine, wanted, running), expected, "{engine} {wanted} {running}");
        }
    }
}
