//! The compositions above a nested claim or composite, by which one that composes itself is stopped.
//!
//! Recursion may be meant, and come to an end by itself, so it is bounded rather than forbidden.

use std::fmt;

use corbel_api::{Health, Object, Reason, keys, naming::truncate};

const DEPTH_LIMIT: usize = 8;
/// How wide a level may be once a composition has come round again. Depth alone would allow fan-out to its 8th power.
const BREADTH_LIMIT: usize = 16;
const NAME_LIMIT: usize = 253;

/// Each composition from the top down, and how many claims it nested.
pub struct Ancestry<'a>(Vec<(&'a str, usize)>);

impl<'a> Ancestry<'a> {
    /// What `object` says of those above it.
    pub fn of(object: &'a Object) -> Self {
        let level = |text: &'a str| {
            let (name, count) = text.split_once('*').unwrap_or((text, ""));
            (truncate(name, NAME_LIMIT), count.parse().unwrap_or(1).max(1))
        };
        let levels = object.annotation(keys::ANCESTRY).unwrap_or_default().split_terminator(',');
        Self(levels.take(DEPTH_LIMIT).map(level).collect())
    }

    /// How many claims are above.
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Whether a claim above has this composition.
    pub fn includes(&self, composition: &str) -> bool {
        self.0.iter().any(|(name, _)| *name == composition)
    }

    /// The ancestry of the `count` claims that `parent` nests by `composition`, or why they may not be created.
    pub fn below(parent: &'a Object, composition: &'a str, count: usize) -> Result<Self, Health> {
        let Self(mut levels) = Self::of(parent);
        let first_time = levels.iter().position(|(name, _)| !name.is_empty() && *name == composition);
        levels.push((composition, count));
        let cycle = first_time.map(|at| &levels[at..]);
        let cause = || match cycle {
            Some(cycle) => {
                let turn = cycle.iter().skip(1).take_while(|(name, _)| *name != composition);
                let others: Vec<&str> = turn.map(|(name, _)| *name).collect();
                let way = if others.is_empty() { String::new() } else { format!(" through {}", others.join(", ")) };
                format!("Composition {composition} composes itself{way}")
            }
            None => "does a composition compose itself?".to_owned(),
        };
        if levels.len() > DEPTH_LIMIT {
            let message = format!("claims are nested more than {DEPTH_LIMIT} deep; {}", cause());
            return Err(Health::stalled(Reason::NestedTooDeeply, message));
        }
        let breadth = cycle.unwrap_or_default().iter().fold(1, |all: usize, (_, count)| all.saturating_mul(*count));
        if breadth > BREADTH_LIMIT {
            let message = format!("{}, and its next level would have more than {BREADTH_LIMIT} claims", cause());
            return Err(Health::stalled(Reason::ComposesItself, message));
        }
        Ok(Self(levels))
    }
}

/// The value of the annotation.
impl fmt::Display for Ancestry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels: Vec<String> = self.0.iter().map(|(name, count)| format!("{name}*{count}")).collect();
        f.write_str(&levels.join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// How many claims there are in the end if each level has the next of these compositions, and why no more.
    fn grow(levels: impl IntoIterator<Item = (&'static str, usize)>) -> (usize, String) {
        let (mut claim, mut breadth, mut total) = (Object::from(json!({})), 1, 1);
        for (composition, count) in levels {
            let ancestry = match Ancestry::below(&claim, composition, count) {
                Ok(ancestry) => ancestry.to_string(),
                Err(health) => return (total, health.message().to_owned()),
            };
            claim = json!({"metadata": {"annotations": {keys::ANCESTRY: ancestry}}}).into();
            breadth *= count;
            total += breadth;
        }
        (total, String::new())
    }

    #[test]
    fn recursion_stops_early_at_any_fan_out_and_a_wide_tree_does_not() {
        for (cycle, total, cause) in [
            (&[("a", 1)][..], 9, "more than 8 deep; Composition a composes itself"),
            (&[("a", 2)], 31, "Composition a composes itself, and"),
            (&[("a", 3)], 13, "Composition a composes itself, and"),
            (&[("a", 1000)], 1001, "Composition a composes itself, and"),
            (&[("a", 1), ("b", 5), ("c", 5)], 32, "Composition a composes itself through b, c, and"),
        ] {
            let (grown, why) = grow(cycle.iter().copied().cycle());
            assert!(grown == total && why.contains(cause), "{cycle:?}: {grown}, {why}");
        }
        assert_eq!(grow([("a", 50), ("b", 50), ("c", 2)]), (7551, String::new()));
        assert_eq!(grow([("a", 50), ("b", 2), ("b", 2)]), (351, String::new()));
    }
}
