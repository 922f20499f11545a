//! Slows the writes to a child that never stays as it was written: someone undoes them, or its body never settles.
//!
//! This is told from Corbel's own writes alone, so it costs no request. A restart forgets it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use corbel_api::{Health, Object, Reason, keys};
use corbel_plan::{Action, Write};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A kind of run of writes to one child.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Run {
    /// The same body again.
    Undone,
    /// Another body each time.
    Changing,
}

impl Run {
    /// How many writes in a row go at once.
    fn allowance(self) -> u32 {
        if self == Self::Undone { 5 } else { 20 }
    }

    /// How long a child must need no write for the run to end. Inputs may well change often, but not without a break.
    fn calm(self) -> Duration {
        Duration::from_secs(if self == Self::Undone { 60 } else { 3 })
    }
}

/// The latest write to a child. Every child has one for a while, so it holds only hashes.
struct Record {
    /// Of the owner's UID and generation: an edit of a claim is never kept waiting.
    owner: u64,
    body: u64,
    at: Instant,
    run: Run,
    /// The writes of this run, without the one that it followed.
    length: u32,
    /// Whether the next write has been kept waiting, and so belongs to the run however late it is.
    is_waiting: bool,
}

impl Record {
    fn pause(&self) -> Option<Duration> {
        let excess = self.length.checked_sub(self.run.allowance())?;
        Some(FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(excess)).min(LONGEST_PAUSE))
    }

    fn is_continued_by(&self, owner: u64, body: u64) -> Option<Run> {
        let run = if body == self.body { Run::Undone } else { Run::Changing };
        (owner == self.owner && (self.is_waiting || self.at.elapsed() < run.calm())).then_some(run)
    }
}

/// Why a child is not written for a while, and for how long.
pub(super) struct Pause {
    pub(super) health: Health,
    pub(super) length: Duration,
}

/// The recent writes of one controller.
#[derive(Default)]
pub(super) struct Pace {
    hasher: RandomState,
    records: Mutex<HashMap<u64, Record>>,
    swept: Mutex<Option<Instant>>,
}

impl Pace {
    /// The pause that this write has to wait for, if any.
    pub(super) fn before(&self, owner: &Object, action: &Action) -> Option<Pause> {
        let child = self.child(action);
        let has_pause = self.records.lock().get(&child)?.pause().is_some();
        let (owner, body) = has_pause.then(|| self.hashes(owner, action))??;
        let mut records = self.records.lock();
        let record =
            records.get_mut(&child).filter(|record| record.is_continued_by(owner, body) == Some(record.run))?;
        let length = record.pause()?.checked_sub(record.at.elapsed()).filter(|rest| !rest.is_zero())?;
        record.is_waiting = true;
        Some(Pause { health: explain(record.run, action), length })
    }

    /// Notes a write that went through. One that is sure to be undone gives a pause, so that Ready does not flicker.
    pub(super) fn after(&self, owner: &Object, action: &Action) -> Option<Pause> {
        let (child, (owner, body)) = (self.child(action), self.hashes(owner, action)?);
        let mut records = self.records.lock();
        let (run, length) = match records.get(&child).map(|last| (last.is_continued_by(owner, body), last)) {
            Some((Some(run), last)) => (run, if run == last.run { last.length.saturating_add(1) } else { 1 }),
            _ => (Run::Changing, 0),
        };
        let record = Record { owner, body, at: Instant::now(), run, length, is_waiting: false };
        let pause = record.pause().filter(|_| run == Run::Undone && length > run.allowance());
        records.insert(child, record);
        self.sweep(&mut records);
        pause.map(|length| Pause { health: explain(run, action), length })
    }

    fn sweep(&self, records: &mut HashMap<u64, Record>) {
        let (mut swept, lifetime) = (self.swept.lock(), Run::Undone.calm());
        if swept.is_none_or(|when| when.elapsed() > lifetime) {
            *swept = Some(Instant::now());
            records.retain(|_, record| record.at.elapsed() < lifetime);
            records.shrink_to_fit();
        }
    }

    fn child(&self, Action { address, .. }: &Action) -> u64 {
        self.hasher.hash_one((&address.type_ref, &address.key))
    }

    /// Nothing for a write that lets a child go: deletion is never slowed.
    fn hashes(&self, owner: &Object, action: &Action) -> Option<(u64, u64)> {
        let (_, body) = parts(&action.write)?;
        Some((self.hasher.hash_one((owner.uid(), owner.generation())), self.hasher.hash_one(body)))
    }
}

fn parts(write: &Write) -> Option<(Option<&Object>, &Value)> {
    match write {
        Write::Create(body) => Some((None, body)),
        Write::Update(child, body) | Write::Repair(child, body) | Write::Adopt(child, body) => {
            Some((Some(child), body))
        }
        Write::Release(..) | Write::Delete(..) | Write::Aside(_) => None,
    }
}

fn explain(run: Run, Action { address, write, manner, .. }: &Action) -> Health {
    if run == Run::Changing {
        let cause = "does its composition use chance or the time, or read what it writes?";
        let message = format!("{address} keeps changing, so it is written less often; {cause}");
        return Health::retrying(Reason::NeverSettles, message);
    }
    let ours = manner.manager.as_deref().unwrap_or(keys::FIELD_MANAGER);
    let cause = match parts(write) {
        Some((Some(child), body)) => rival(child, body, ours).map_or_else(
            || "something keeps undoing what is written to".to_owned(),
            |(manager, field)| format!("{manager:?} keeps changing {field} of"),
        ),
        _ => "something keeps deleting".to_owned(),
    };
    Health::retrying(Reason::Contested, format!("{cause} {address}, so it is repaired less often"))
}

/// The other field manager that has most recently set a field of `body` to something else, and that field.
fn rival<'a>(child: &'a Object, body: &Value, ours: &str) -> Option<(&'a str, String)> {
    let entries = child["metadata"]["managedFields"].as_array()?.iter().filter(|entry| entry["manager"] != ours);
    let rivals = entries.filter_map(|entry| Some((entry, taken_field(body, child, &entry["fieldsV1"])?)));
    let (entry, field) = rivals.max_by_key(|&(entry, _)| entry["time"].as_str())?;
    Some((entry["manager"].as_str()?, field))
}

fn taken_field(wanted: &Value, actual: &Value, owned: &Value) -> Option<String> {
    wanted.as_object()?.iter().find_map(|(field, value)| {
        let below = owned.get(format!("f:{field}")).filter(|_| *value != actual[field])?;
        if value.is_object() && below.as_object().is_some_and(|below| !below.is_empty()) {
            return Some(format!("{field}.{}", taken_field(value, &actual[field], below)?));
        }
        Some(field.clone())
    })
}

#[cfg(test)]
mod tests {
    use corbel_api::{ObjectKey, ResourceId, TypeRef};
    use corbel_plan::{Address, Manner};
    use serde_json::json;
    use tokio::time::advance;

    use super::*;

    fn owner(generation: i64) -> Object {
        json!({"metadata": {"uid": "1", "generation": generation}}).into()
    }

    fn write(size: u32) -> Action {
        let theirs = json!({"manager": "scaler", "fieldsV1": {"f:spec": {"f:size": {}}}});
        let child = json!({"metadata": {"managedFields": [theirs]}, "spec": {"size": "theirs"}});
        Action {
            resource: ResourceId::single("it"),
            address: Address { type_ref: TypeRef::new("v1", "Part"), key: ObjectKey::new(None, "a") },
            write: Write::Repair(child.into(), json!({"spec": {"size": size}})),
            manner: Manner::default(),
        }
    }

    /// Wants a write `gap` after each, and returns the seconds that each was kept waiting.
    async fn waits(pace: &Pace, gap: u64, sizes: impl IntoIterator<Item = u32>) -> Vec<u64> {
        let mut waits = Vec::new();
        for action in sizes.into_iter().map(write) {
            let wait = pace.before(&owner(1), &action).map_or(Duration::ZERO, |pause| pause.length);
            advance(wait).await;
            assert!(pace.before(&owner(1), &action).is_none());
            pace.after(&owner(1), &action);
            advance(Duration::from_secs(gap)).await;
            waits.push(wait.as_secs());
        }
        waits
    }

    #[tokio::test(start_paused = true)]
    async fn a_fight_is_slowed_and_names_the_rival_but_holds_up_no_change() {
        let pace = Pace::default();
        assert_eq!(waits(&pace, 0, [1; 13]).await, [0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 30, 30]);
        let health = pace.before(&owner(1), &write(1)).unwrap().health;
        assert_eq!(health.message(), r#""scaler" keeps changing spec.size of Part a, so it is repaired less often"#);
        assert!(pace.before(&owner(2), &write(1)).is_none() && pace.before(&owner(1), &write(2)).is_none());
        let deletion = Action { write: Write::Delete(owner(1), None), ..write(1) };
        assert!(pace.before(&owner(1), &deletion).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_that_never_settles_is_slowed_until_there_is_a_break() {
        let pace = Pace::default();
        assert_eq!(waits(&pace, 0, 0..27).await[19..], [0, 0, 1, 2, 4, 8, 16, 30]);
        advance(Duration::from_secs(3)).await;
        assert_eq!(waits(&pace, 0, 0..10).await, [0; 10]);
    }

    #[tokio::test(start_paused = true)]
    async fn edits_and_changes_now_and_then_never_wait_and_are_forgotten() {
        let pace = Pace::default();
        assert_eq!(waits(&pace, 3, 0..32).await, [0; 32]);
        assert_eq!(waits(&pace, 61, [1; 32]).await, [0; 32]);
        let mut other = write(1);
        other.address.key.name = "b".to_owned();
        pace.after(&owner(1), &other);
        assert_eq!(pace.records.lock().len(), 1);
    }
}
