//! Passwords and their versions. What to do next is decided here, without I/O.
//!
//! A new password is stored beside the old one, then set, then marked, and only then replaces the old one. A crash
//! between any two steps leaves the working password in the Secret.

use std::{collections::BTreeMap, time::Duration};

use corbel_api::{Happening, HistoryEntry, Reason, naming};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use rand::distr::{Alphanumeric, SampleString};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, Result};

/// The longest password that every RDS engine takes.
const LENGTH: usize = 30;

/// Where a password comes from. By default it is generated once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.secretRef) || !has(self.rotateEvery)",
    "message": "a given password is rotated by changing its Secret"
}]))]
pub struct PasswordSpec {
    /// Takes the password from a Secret in the same namespace, and follows its changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretKeyRef>,
    /// Replaces a generated password at this interval, such as `30d` or `12h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^[1-9][0-9]{0,4}[smhd]$"))]
    pub rotate_every: Option<String>,
    /// Lets the password of an adopted resource be replaced. Whoever uses the old one is locked out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reset_adopted: bool,
}

/// One key of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key that holds the value.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

impl PasswordSpec {
    pub(crate) fn interval(&self) -> Result<Option<SignedDuration>> {
        let parse = |text: &String| {
            let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
            span.map_err(|error| Error::stop(Reason::InvalidSpec, format!("password.rotateEvery: {error}")))
        };
        self.rotate_every.as_ref().map(parse).transpose()
    }
}

/// A password, and the version that stands for it in marks and status.
#[derive(Clone, Debug)]
pub struct Password {
    value: SecretString,
    /// `SERIAL-RANDOM`, which tells nothing about the value.
    version: String,
}

impl Password {
    /// The password itself.
    pub fn expose(&self) -> &str {
        self.value.expose_secret()
    }

    /// How many passwords came before this one. A kind with an alternating pair of logins picks one by its parity.
    pub fn serial(&self) -> u64 {
        serial(&self.version).unwrap_or_default()
    }

    /// The version, as [`crate::Marks::password_version`] holds it.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The successor of the version `after`, with the value `given` or a random one.
    pub(crate) fn new(after: Option<&str>, given: Option<&str>) -> Self {
        let random = |length| Alphanumeric.sample_string(&mut rand::rng(), length);
        let serial = after.and_then(serial).map_or(0, |serial| serial.saturating_add(1));
        let value = given.map_or_else(|| random(LENGTH), str::to_owned);
        Self { value: value.into(), version: format!("{serial}-{}", random(10)) }
    }
}

fn serial(version: &str) -> Option<u64> {
    version.split_once('-')?.0.parse().ok()
}

/// What is known about a password, but for its value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: String,
    since: Timestamp,
    /// The last rotation request that was served.
    request: Option<String>,
    /// Shows an edit of the value. Only a generated value, which cannot be guessed from it, has one.
    checksum: Option<String>,
    /// Why it took the place of the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

/// A password with its record.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) password: Password,
    record: Record,
}

impl Entry {
    pub(crate) fn new(after: Option<&str>, wishes: &Wishes) -> Self {
        let password = Password::new(after, wishes.given.as_deref());
        let record = Record {
            version: password.version.clone(),
            since: wishes.now,
            request: wishes.request.clone(),
            checksum: wishes.given.is_none().then(|| checksum(password.expose())),
            cause: None,
        };
        Self { password, record }
    }

    /// Puts a stored value and record together, unless they do not belong together.
    pub(crate) fn read(value: Option<&String>, record: Option<&str>) -> Option<Self> {
        let (value, record) = (value?, serde_json::from_str::<Record>(record?).ok()?);
        let intact = record.checksum.as_ref().is_none_or(|stored| *stored == checksum(value));
        let password = Password { value: value.clone().into(), version: record.version.clone() };
        intact.then_some(Self { password, record })
    }

    pub(crate) fn record_json(&self) -> String {
        json!(self.record).to_string()
    }

    /// The time until the next scheduled rotation.
    pub(crate) fn due_in(&self, wishes: &Wishes) -> Option<Duration> {
        let left = wishes.interval?.saturating_sub(wishes.now.duration_since(self.record.since));
        Some(left.try_into().unwrap_or_default())
    }

    /// The rotation that has brought this password, unless it is the first.
    pub(crate) fn rotation(&self) -> Option<HistoryEntry> {
        let cause = self.record.cause.as_deref().unwrap_or("the earlier password was lost");
        let what = format!("the password, to version {}", self.password.version());
        (self.password.serial() > 0).then(|| HistoryEntry::new(self.record.since, Happening::Rotated, &what, cause))
    }

    fn why_outdated(&self, wishes: &Wishes) -> Option<String> {
        match (&wishes.given, &wishes.request) {
            (Some(given), _) => (given != self.password.expose()).then(|| "a new value in its Secret".to_owned()),
            (None, Some(request)) if wishes.request != self.record.request => Some(format!("the request {request:?}")),
            (None, _) => (self.due_in(wishes) == Some(Duration::ZERO)).then(|| "its schedule".to_owned()),
        }
    }
}

fn checksum(value: &str) -> String {
    naming::digest(&json!(value))
}

/// What the object asks of its password now.
pub(crate) struct Wishes {
    pub(crate) given: Option<String>,
    pub(crate) request: Option<String>,
    pub(crate) interval: Option<SignedDuration>,
    pub(crate) now: Timestamp,
}

/// The content of a password Secret.
#[derive(Clone, Debug)]
pub(crate) struct Keyring {
    pub(crate) current: Entry,
    /// Stored, and perhaps already in force.
    pub(crate) next: Option<Entry>,
}

/// What brings a resource and its keyring into line.
#[derive(Debug)]
pub(crate) enum Step {
    /// The current password is in force.
    Rest,
    Store(Box<Keyring>),
    Set(Password),
}

impl Keyring {
    pub(crate) fn of(current: Entry) -> Self {
        Self { current, next: None }
    }

    pub(crate) fn read(data: &BTreeMap<String, String>) -> Option<Self> {
        let entry = |value: &str, record: &str| Entry::read(data.get(value), data.get(record).map(String::as_str));
        Some(Self { current: entry("password", "record")?, next: entry("nextPassword", "nextRecord") })
    }

    pub(crate) fn data(&self) -> BTreeMap<String, String> {
        let entries = [("password", "record", Some(&self.current)), ("nextPassword", "nextRecord", self.next.as_ref())];
        let mut data = BTreeMap::new();
        for (value, record, entry) in entries {
            if let Some(entry) = entry {
                data.insert(value.to_owned(), entry.password.expose().to_owned());
                data.insert(record.to_owned(), entry.record_json());
            }
        }
        data
    }

    /// The next step, for a resource that accepts changes and is marked with the version `marked`.
    pub(crate) fn step(&self, marked: Option<&str>, wishes: &Wishes) -> Step {
        let is_marked = |entry: &Entry| marked == Some(entry.password.version());
        // Secrets from an old backup must not bring back a password that was rotated away, perhaps after a leak.
        let is_retired = |entry: &Entry| marked.and_then(serial) > Some(entry.password.serial());
        let propose = || {
            let latest = if is_retired(&self.current) { marked } else { Some(self.current.password.version()) };
            let mut next = Entry::new(latest, wishes);
            next.record.cause = self.current.why_outdated(wishes);
            Step::Store(Box::new(Self { current: self.current.clone(), next: Some(next) }))
        };
        // A given password that the system refuses must not block the corrected one.
        let is_withdrawn = |entry: &Entry| wishes.given.as_ref().is_some_and(|given| given != entry.password.expose());
        match &self.next {
            Some(next) if is_marked(next) => Step::Store(Box::new(Self::of(next.clone()))),
            Some(next) if is_withdrawn(next) || is_retired(next) => propose(),
            Some(next) => Step::Set(next.password.clone()),
            None if self.current.why_outdated(wishes).is_some() || is_retired(&self.current) => propose(),
            None if is_marked(&self.current) => Step::Rest,
            None => Step::Set(self.current.password.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wishes(given: Option<&str>, request: Option<&str>, second: i64) -> Wishes {
        Wishes {
            given: given.map(str::to_owned),
            request: request.map(str::to_owned),
            interval: PasswordSpec { rotate_every: Some("1d".into()), ..PasswordSpec::default() }.interval().unwrap(),
            now: Timestamp::from_second(second).unwrap(),
        }
    }

    /// A Secret and a database.
    struct World {
        secret: BTreeMap<String, String>,
        in_force: String,
        marked: String,
    }

    impl World {
        fn new() -> Self {
            let keyring = Keyring::of(Entry::new(None, &wishes(None, None, 0)));
            let password = &keyring.current.password;
            Self { secret: keyring.data(), in_force: password.expose().into(), marked: password.version().into() }
        }

        /// Makes at most `writes` writes, and says whether that was enough.
        fn run(&mut self, wishes: &Wishes, mut writes: usize) -> bool {
            while writes > 0 {
                writes -= 1;
                match Keyring::read(&self.secret).unwrap().step(Some(&self.marked), wishes) {
                    Step::Rest => return true,
                    Step::Store(keyring) => self.secret = keyring.data(),
                    Step::Set(password) => {
                        self.in_force = password.expose().into();
                        if writes > 0 {
                            writes -= 1;
                            self.marked = password.version().into();
                        }
                    }
                }
            }
            false
        }
    }

    #[test]
    fn exactly_once_a_crash_at_any_write_of_a_rotation_keeps_the_working_password() {
        for wishes in [wishes(None, Some("now"), 1), wishes(None, None, 86_400), wishes(Some("given-one"), None, 1)] {
            for crash_after in 0..5 {
                let mut world = World::new();
                let old = world.in_force.clone();
                assert!(!world.run(&wishes, crash_after));
                assert!(world.secret.values().any(|value| *value == world.in_force));
                assert!(world.run(&wishes, 9));
                assert_eq!(world.secret["password"], world.in_force);
                assert_ne!(world.in_force, old);
                assert_eq!(Keyring::read(&world.secret).unwrap().current.password.serial(), 1);
            }
        }
    }

    #[test]
    fn quiet_at_rest_a_password_stays_until_it_is_due() {
        let mut world = World::new();
        assert!(world.run(&wishes(None, None, 86_399), 1));
        assert!(world.run(&wishes(None, Some("now"), 1), 9));
        assert!(world.run(&wishes(None, None, 2), 1), "withdrawing a request is no request");
    }

    #[test]
    fn a_corrected_given_password_replaces_the_refused_one() {
        let mut world = World::new();
        world.run(&wishes(Some("bad/one"), None, 1), 1);
        assert!(world.run(&wishes(Some("good-one"), None, 1), 9));
        assert_eq!(world.in_force, "good-one");
    }

    #[test]
    fn a_secret_from_before_a_rotation_does_not_bring_its_password_back() {
        for writes_before_the_backup in 0..2 {
            let mut world = World::new();
            world.run(&wishes(None, Some("a"), 1), writes_before_the_backup);
            let backup = world.secret.clone();
            assert!(world.run(&wishes(None, Some("a"), 1), 9) && world.run(&wishes(None, Some("b"), 1), 9));
            world.secret.clone_from(&backup);
            assert!(world.run(&wishes(None, None, 1), 9));
            assert_eq!(world.secret["password"], world.in_force);
            assert!(backup.values().all(|value| *value != world.in_force));
        }
    }

    #[test]
    fn an_edited_secret_is_not_believed() {
        let mut world = World::new();
        world.secret.insert("password".into(), "typed by hand".into());
        assert!(Keyring::read(&world.secret).is_none());
    }
}
