//! Tags, in the same way for every service.

use std::{borrow::Cow, collections::BTreeMap};

use corbel_provider::{ATTRIBUTION, Context, Differences, Marks, Types, attribution};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::connection::Aws;

/// Keys and values, as a resource carries them.
pub(crate) type TagMap = BTreeMap<String, String>;

/// AWS allows 50, and the marks take four.
const MOST_TAGS: usize = 46;
const RESERVED: [&str; 3] = ["aws:", "rds:", "corbel.dev/"];

/// `forProvider.tags`. A reserved key is refused on reading too, since it could forge a mark of ownership.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "TagMap")]
pub(crate) struct Tags(TagMap);

impl TryFrom<TagMap> for Tags {
    type Error = String;

    fn try_from(tags: TagMap) -> Result<Self, String> {
        match tags.keys().find(|key| is_reserved(key)) {
            Some(key) => Err(format!("the tag {key:?} has a reserved prefix")),
            None => Ok(Self(tags)),
        }
    }
}

fn is_reserved(key: &str) -> bool {
    RESERVED.iter().any(|prefix| key.to_lowercase().starts_with(prefix))
}

impl JsonSchema for Tags {
    fn schema_name() -> Cow<'static, str> {
        "Tags".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "maxProperties": MOST_TAGS,
            "additionalProperties": {"type": "string", "maxLength": 256, "pattern": r"^[\p{L}\p{Z}\p{N}_.:/=+@-]*$"},
            "x-kubernetes-validations": [{
                "rule": "self.all(k, k != '' && size(k) <= 128)",
                "message": "a key has 1 to 128 characters",
            }, {
                "rule": format!("self.all(k, {})", RESERVED.map(|prefix| format!("!k.startsWith('{prefix}')")).join(" && ")),
                "message": format!("keys that start with {} are reserved", RESERVED.join(", ")),
            }],
        })
    }
}

/// What brings a resource's tags into line.
#[derive(Debug, Default)]
pub(crate) struct TagChange {
    pub(crate) add: TagMap,
    pub(crate) remove: Vec<String>,
    /// The keys that the spec has put there, for `atProvider.managedTags`. Only such a tag is ever removed.
    pub(crate) managed: Vec<String>,
}

/// The tags that one resource is to have, beside its marks.
pub(crate) struct Wanted {
    /// Those of its spec, over those of its provider config.
    given: TagMap,
    attribution: TagMap,
    /// Whether a resource that lacks its attribution gets a write for that alone. An upgrade changes no resource.
    insists: bool,
}

impl Wanted {
    pub(crate) fn of<K: Types<Provider = Aws>>(cx: &Context<'_, K>, spec: Option<&Tags>) -> Self {
        let defaults = cx.connection.default_tags.as_ref().filter(|_| !cx.only_observes());
        Self::new(spec, defaults, attribution(cx.object).filter(|_| !cx.only_observes()))
    }

    fn new(spec: Option<&Tags>, defaults: Option<&Tags>, whose: impl Iterator<Item = (&'static str, String)>) -> Self {
        let given: TagMap = defaults.into_iter().chain(spec).flat_map(|tags| tags.0.clone()).collect();
        let attribution = whose.take(MOST_TAGS.saturating_sub(given.len())).map(|(key, value)| (key.to_owned(), value));
        Self { attribution: attribution.collect(), given, insists: defaults.is_some() }
    }

    /// The tags to create a resource with.
    pub(crate) fn with_marks(self, marks: &Marks) -> TagMap {
        self.given.into_iter().chain(self.attribution).chain(mark_tags(marks)).collect()
    }

    /// `managed` is [`TagChange::managed`] of the last pass.
    pub(crate) fn compare(&self, live: &TagMap, managed: &[String], into: &mut Differences) -> TagChange {
        let mut change = TagChange::default();
        let mut add = |key: &String, value: &String| {
            if into.value(&format!("tags.{key}"), Some(value), live.get(key)).is_some() {
                change.add.insert(key.clone(), value.clone());
            }
        };
        self.given.iter().for_each(|(key, value)| add(key, value));
        // Others' tags may have taken the room.
        let has_room = live.keys().filter(|key| !is_reserved(key)).count() + self.attribution.len() <= MOST_TAGS;
        let due = self.attribution.iter().filter(|(key, _)| self.insists && has_room || live.contains_key(*key));
        due.for_each(|(key, value)| add(key, value));

        let dropped = managed.iter().filter(|key| !self.given.contains_key(*key) && !is_reserved(key));
        // A spec that needs all the room gets it.
        let crowded_out = ATTRIBUTION.into_iter().skip(MOST_TAGS.saturating_sub(self.given.len()));
        for key in dropped.map(String::as_str).chain(crowded_out) {
            if let Some(value) = live.get(key) {
                into.push(&format!("tags.{key}"), "", Some(value));
                change.remove.push(key.to_owned());
            }
        }
        // A key counts as ours only once our value is there, so a spec that was merely observed removes nothing.
        let applied = self.given.keys().filter(|key| !change.add.contains_key(*key) || managed.contains(key));
        change.managed = applied.chain(&change.remove).cloned().collect();
        change
    }
}

pub(crate) fn mark_tags(marks: &Marks) -> TagMap {
    marks.pairs().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub(crate) fn marks_of(tags: &TagMap) -> Marks {
    Marks::from_pairs(tags.iter().map(|(key, value)| (key.as_str(), value.as_str())))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_what_is_ours_a_tag_is_removed_only_if_the_spec_put_it_there() {
        let desired: Tags = from_value(json!({"team": "a", "tier": "1"})).unwrap();
        let live = from_value(json!({"team": "b", "tier": "1", "old": "x", "billing": "y", "aws:id": "z"})).unwrap();
        let managed = ["old".to_owned(), "aws:id".to_owned()];
        let change =
            Wanted::new(Some(&desired), None, [].into_iter()).compare(&live, &managed, &mut Differences::default());
        assert_eq!(json!(change.add), json!({"team": "a"}));
        assert_eq!(change.remove, ["old"]);
        assert_eq!(change.managed, ["tier", "old"]);
    }

    #[test]
    fn quiet_at_rest_a_missing_attribution_waits_for_default_tags_and_a_wrong_one_does_not() {
        let whose = || ATTRIBUTION.into_iter().zip(["pay", "db"].map(str::to_owned));
        let change = |spec: &Tags, defaults: Option<&Tags>, live| {
            let wanted = Wanted::new(Some(spec), defaults, whose());
            wanted.compare(&from_value(live).unwrap(), &[], &mut Differences::default())
        };
        let (none, [namespace, claim]) = (Tags::default(), ATTRIBUTION);
        assert_eq!(json!(change(&none, None, json!({})).add), json!({}));
        assert_eq!(json!(change(&none, None, json!({claim: "old"})).add), json!({claim: "db"}));
        assert_eq!(json!(change(&none, Some(&none), json!({})).add), json!({namespace: "pay", claim: "db"}));

        let full = Tags((0..MOST_TAGS).map(|number| (number.to_string(), String::new())).collect());
        assert_eq!(Wanted::new(Some(&full), None, whose()).with_marks(&Marks::default()), full.0);
        assert_eq!(change(&full, None, json!({namespace: "pay", claim: "db"})).remove, ATTRIBUTION);
    }

    #[test]
    fn only_what_is_ours_a_spec_cannot_forge_a_mark() {
        for key in ["corbel.dev/owner", "AWS:x", "rds:x"] {
            assert!(from_value::<Tags>(json!({key: "x"})).is_err(), "{key}");
        }
    }
}
