//! What has happened to a claim or a managed resource. It is kept in the status, in writes that are made anyway.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::naming::truncate;

/// The latest things that have happened, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct History(Vec<HistoryEntry>);

/// One thing that has happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEntry {
    /// When it last happened.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// What kind of thing it is.
    pub event: Happening,
    /// The resources, fields or revisions that it concerns.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub what: String,
    /// The change that brought it about, or who made that.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// How often it has happened in a row, if more than once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
}

/// What kind of thing has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment on each variant would turn the schema's enum into a oneOf")]
pub enum Happening {
    Claimed,
    Edited,
    Moved,
    Created,
    Found,
    Deleted,
    Released,
    Held,
    Approved,
    Rotated,
    Replaced,
    Stalled,
    Paused,
}

impl HistoryEntry {
    const TEXT_LIMIT: usize = 400;

    /// Long texts are cut short.
    pub fn new(time: Timestamp, event: Happening, what: &str, cause: &str) -> Self {
        let fit = |text: &str| match truncate(text, Self::TEXT_LIMIT) {
            start if start.len() < text.len() => format!("{start}…"),
            whole => whole.to_owned(),
        };
        let time = Timestamp::from_second(time.as_second()).unwrap_or(time);
        Self { time, event, what: fit(what), cause: fit(cause), times: None }
    }

    fn is_routine(&self) -> bool {
        use Happening::{Created, Deleted, Edited, Paused, Stalled};
        matches!(self.event, Created | Deleted | Edited | Paused | Stalled)
    }
}

impl History {
    /// The most entries that are kept.
    pub const LIMIT: usize = 50;

    /// Daily deployments must not push out last month's approval, so routine entries go first.
    pub fn add(&mut self, mut entry: HistoryEntry) {
        let repeats =
            |last: &mut HistoryEntry| (last.event, &last.what, &last.cause) == (entry.event, &entry.what, &entry.cause);
        entry.times = self.0.pop_if(repeats).map(|last| last.times.unwrap_or(1).saturating_add(1));
        self.0.push(entry);
        if self.0.len() > Self::LIMIT {
            let routine: Vec<usize> = (0..self.0.len()).filter(|at| self.0[*at].is_routine()).collect();
            self.0.remove(if routine.len() > Self::LIMIT / 2 { routine[0] } else { 0 });
        }
    }

    /// The entries, oldest first.
    pub fn entries(&self) -> &[HistoryEntry] {
        &self.0
    }

    /// Whether nothing has been noted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_routine_keeps_the_approval_and_a_repeat_takes_one_entry() {
        let (mut history, now) = (History::default(), Timestamp::UNIX_EPOCH);
        history.add(HistoryEntry::new(now, Happening::Approved, &"é".repeat(999), "ann"));
        (0..200).for_each(|number| history.add(HistoryEntry::new(now, Happening::Edited, &number.to_string(), "")));
        (0..200).for_each(|_| history.add(HistoryEntry::new(now, Happening::Created, "job", "")));
        let [first, .., edit, last] = history.entries() else { panic!() };
        assert_eq!((first.event, first.what.len(), &*edit.what), (Happening::Approved, 403, "199"));
        assert_eq!((last.times, history.entries().len()), (Some(200), History::LIMIT));
    }
}
