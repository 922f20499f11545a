//! Differences between a spec and its resource, and how removing them takes effect.

use serde_json::Value;
use std::{collections::BTreeSet, fmt::Display};

use corbel_api::Effect;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Annotation on a managed resource's CRD: a JSON object from each field of `forProvider` to its [`Effect`].
pub const EFFECTS_ANNOTATION: &str = "corbel.dev/change-effects";

/// The entry of `effects` for `field`, which may go on with `.KEY`.
pub fn effect_of(field: &str, effects: &[(impl AsRef<str>, Effect)]) -> Option<Effect> {
    let field = field.split_once('.').map_or(field, |(top, _)| top);
    effects.iter().find(|(name, _)| name.as_ref() == field).map(|(_, effect)| *effect)
}

/// A field whose value in the external system is not the one that the spec asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// The field of `forProvider`, followed by `.KEY` for an entry of a map.
    pub field: String,
    /// The value in the external system; empty if it has none.
    pub observed: String,
    /// The value that the spec asks for; empty if it should go.
    pub desired: String,
}

impl Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is {:?}, not {:?}", self.field, self.observed, self.desired)
    }
}

/// Collects [`Difference`]s. Each comparison returns the desired value if it differs, ready to go into a request.
#[derive(Clone, Debug, Default)]
pub struct Differences(pub Vec<Difference>);

impl Differences {
    /// Records a difference.
    pub fn push(&mut self, field: &str, desired: impl Display, observed: Option<impl Display>) {
        let observed = observed.map(|value| value.to_string()).unwrap_or_default();
        self.0.push(Difference { field: field.to_owned(), observed, desired: desired.to_string() });
    }

    /// Compares a field, unless the spec leaves it out.
    pub fn value<T: PartialEq + Display>(&mut self, field: &str, desired: Option<T>, observed: Option<T>) -> Option<T> {
        let desired = desired.filter(|desired| observed.as_ref() != Some(desired))?;
        self.push(field, &desired, observed);
        Some(desired)
    }

    /// Compares a name that the external system stores in a case of its own.
    pub fn name(&mut self, field: &str, desired: Option<&str>, observed: Option<&str>) -> Option<String> {
        self.value(field, desired.map(str::to_lowercase), observed.map(str::to_lowercase))
    }

    /// Compares a list in which order and repetition mean nothing.
    pub fn set<'a>(
        &mut self,
        field: &str,
        desired: Option<&'a [String]>,
        observed: impl IntoIterator<Item = &'a str>,
    ) -> Option<Vec<String>> {
        let desired: BTreeSet<&str> = desired?.iter().map(String::as_str).collect();
        let observed: BTreeSet<&str> = observed.into_iter().collect();
        let join = |set: &BTreeSet<&str>| set.iter().copied().collect::<Vec<_>>().join(",");
        (desired != observed).then(|| {
            self.push(field, join(&desired), Some(join(&observed)));
            desired.into_iter().map(str::to_owned).collect()
        })
    }
}

pub(crate) fn describe<'a>(differences: impl IntoIterator<Item = &'a Difference>) -> String {
    differences.into_iter().map(Difference::to_string).collect::<Vec<_>>().join("; ")
}

/// One edited field of `forProvider`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// The field, followed by `.KEY` for an entry of a map or an object.
    pub field: String,
    /// Its old value; null if it was left out.
    pub from: Value,
    /// Its new value; null if it is left out.
    pub to: Value,
    /// How the edit takes effect.
    pub effect: Effect,
    /// What a person should know beyond that, such as why it is refused.
    pub note: Option<&'static str>,
}

impl FieldChange {
    /// Replaces the effect and the note.
    pub fn class(&mut self, effect: Effect, note: &'static str) {
        (self.effect, self.note) = (effect, Some(note));
    }
}
