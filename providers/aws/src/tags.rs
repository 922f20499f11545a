//! Tags, in the same way for every service.

use std::{borrow::Cow, collections::BTreeMap};

use corbel_provider::{Differences, Marks};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// Keys and values, as a resource carries them.
pub(crate) type TagMap = BTreeMap<String, String>;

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

    // AWS allows 50, and the marks take four.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "maxProperties": 46,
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

impl Tags {
    /// The tags to create a resource with.
    pub(crate) fn with_marks(tags: Option<&Self>, marks: &Marks) -> TagMap {
        let own = tags.into_iter().flat_map(|tags| tags.0.clone());
        own.chain(marks.pairs().map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
    }

    /// Compares `desired` with `live`. `managed` is [`TagChange::managed`] of the last pass.
    pub(crate) fn compare(
        desired: Option<&Self>,
        live: &TagMap,
        managed: &[String],
        into: &mut Differences,
    ) -> TagChange {
        let none = TagMap::new();
        let desired = desired.map_or(&none, |tags| &tags.0);
        let mut change = TagChange::default();
        for (key, value) in desired {
            if into.value(&format!("tags.{key}"), Some(value), live.get(key)).is_some() {
                change.add.insert(key.clone(), value.clone());
            }
        }
        for key in managed.iter().filter(|key| !desired.contains_key(*key) && !is_reserved(key)) {
            if let Some(value) = live.get(key) {
                into.push(&format!("tags.{key}"), "", Some(value));
                change.remove.push(key.clone());
            }
        }
        // A key counts as ours only once our value is there, so a spec that was merely observed removes nothing.
        let applied = desired.keys().filter(|key| !change.add.contains_key(*key) || managed.contains(key));
        change.managed = applied.chain(&change.remove).cloned().collect();
        change
    }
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
        let change = Tags::compare(Some(&desired), &live, &managed, &mut Differences::default());
        assert_eq!(json!(change.add), json!({"team": "a"}));
        assert_eq!(change.remove, ["old"]);
        assert_eq!(change.managed, ["tier", "old"]);
    }

    #[test]
    fn only_what_is_ours_a_spec_cannot_forge_a_mark() {
        for key in ["corbel.dev/owner", "AWS:x", "rds:x"] {
            assert!(from_value::<Tags>(json!({key: "x"})).is_err(), "{key}");
        }
    }
}
