//! Marks of ownership in a resource's tags or labels.

use corbel_api::{Object, naming};
use corbel_provider::{Marks, attribution};

use crate::{
    model::{Datum, Type},
    plugin::TypeSchema,
    quirks::Quirks,
};

const READABLE_PREFIX: &str = "corbel.dev/";
/// Google's labels and Azure's tags have no place for a slash, and Google's are short and in lower case.
const COMPACT_PREFIX: &str = "corbel-";
const LONGEST_READABLE: usize = 256;
/// On AWS and Azure.
const MOST_TAGS: usize = 50;
const TENANT_DIGITS: usize = 16;

/// Where and how the resources of one type carry marks.
pub(super) struct Tagging {
    type_name: String,
    pub(super) field: String,
    shown_in: Option<String>,
    prefix: &'static str,
}

impl Tagging {
    /// Nothing if the type has no such map.
    pub(super) fn of(schema: &TypeSchema, quirks: &Quirks, chosen: Option<&str>) -> Option<Self> {
        let field = schema.block.field(chosen.or(quirks.marks_in.as_deref())?)?;
        (field.takes_value() && field.of_type == Type::Map(Type::String.into())).then(|| Self {
            type_name: schema.name.clone(),
            field: field.name.clone(),
            shown_in: quirks.marks_shown_in.clone(),
            prefix: if quirks.has_readable_marks { READABLE_PREFIX } else { COMPACT_PREFIX },
        })
    }

    /// The key and the value that name the owner.
    pub(super) fn owner_tag(&self, marks: &Marks) -> (String, String) {
        // The type stands in the kind's place, since a kind of another group may have the same name.
        let parts: Vec<&str> = marks.owner.as_deref().unwrap_or_default().split('/').collect();
        let readable = format!("{}/{}/{}", tenant_of(marks), self.type_name, parts.last().unwrap_or(&""));
        let fits = self.prefix == READABLE_PREFIX && readable.len() <= LONGEST_READABLE;
        let value =
            if fits { readable } else { format!("{}-{}", compact_tenant(marks), naming::digest(&readable.into())) };
        (format!("{}owner", self.prefix), value)
    }

    /// Adds `marks` to the tags of a config, in the place of any that it has.
    pub(super) fn put(&self, config: &mut Datum, marks: &Marks) {
        let mut tags = config[&self.field].clone();
        if let Datum::Map(entries) = &mut tags {
            entries.retain(|key, _| !self.is_mark(key));
        }
        for (key, value) in marks.pairs() {
            tags.set(&key.replacen(READABLE_PREFIX, self.prefix, 1), Datum::Text(value.to_owned()));
        }
        let (key, owner) = self.owner_tag(marks);
        tags.set(&key, Datum::Text(owner));
        config.set(&self.field, tags);
    }

    /// Adds the tags for cost reports, as far as there is room.
    pub(super) fn attribute(&self, config: &mut Datum, object: &Object) {
        let mut tags = config[&self.field].clone();
        let room = MOST_TAGS.saturating_sub(tags.entries().map_or(0, |entries| entries.len()));
        for (key, value) in attribution(object).take(room) {
            let value = match self.prefix {
                READABLE_PREFIX => value,
                _ => naming::label_value(&value).to_lowercase().replace('.', "_"),
            };
            tags.set(&key.replacen(READABLE_PREFIX, self.prefix, 1), Datum::Text(value));
        }
        config.set(&self.field, tags);
    }

    /// Adds the marks that `resource` has to the tags of a config.
    pub(super) fn keep(&self, config: &mut Datum, resource: &Datum) {
        let mut tags = config[&self.field].clone();
        let carried = resource[&self.field].entries().into_iter().flatten();
        carried.filter(|(key, _)| self.is_mark(key)).for_each(|(key, value)| tags.set(key, value.clone()));
        config.set(&self.field, tags);
    }

    fn is_mark(&self, key: &str) -> bool {
        key.strip_prefix(self.prefix)
            .is_some_and(|name| ["owner", "holder", "adopted", "namespace", "claim"].contains(&name))
    }

    /// The marks that a resource carries. An owner is spelled as the kit does only if it is one of `known`.
    pub(super) fn read(&self, resource: &Datum, known: &[&Marks]) -> Marks {
        let maps = [&self.field].into_iter().chain(&self.shown_in).filter_map(|field| resource[field].entries());
        let tags = maps.flatten().filter(|(key, _)| self.is_mark(key));
        let tags = tags.filter_map(|(key, value)| Some((key.replacen(self.prefix, READABLE_PREFIX, 1), value.text()?)));
        let tags: Vec<(String, &str)> = tags.collect();
        let mut marks = Marks::from_pairs(tags.iter().map(|(key, value)| (key.as_str(), *value)));
        marks.owner = marks.owner.map(|found| {
            if let Some(owner) = known.iter().find(|it| self.owner_tag(it).1 == found).and_then(|it| it.owner.clone()) {
                owner
            } else if let Some(neighbour) = known.iter().find(|it| found.starts_with(&compact_tenant(it))) {
                format!("{}/another object", tenant_of(neighbour))
            } else if known.iter().any(|it| it.owner.as_ref() == Some(&found)) {
                format!("{found} of another group")
            } else {
                found
            }
        });
        marks
    }
}

/// `INSTALLATION/NAMESPACE`.
fn tenant_of(marks: &Marks) -> String {
    Vec::from_iter(marks.owner.as_deref().unwrap_or_default().split('/').take(2)).join("/")
}

fn compact_tenant(marks: &Marks) -> String {
    naming::digest(&tenant_of(marks).into())[..TENANT_DIGITS].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tagging(prefix: &'static str) -> Tagging {
        Tagging { type_name: "aws_security_group".to_owned(), field: "tags".to_owned(), shown_in: None, prefix }
    }

    fn marks(owner: &str) -> Marks {
        Marks { owner: Some(owner.to_owned()), holder: Some("cluster-a".to_owned()), adopted: true, ..Marks::default() }
    }

    #[test]
    fn only_what_is_ours_marks_come_back_as_their_owners_alone() {
        let long = format!("prod/pay/SecurityGroup/{}", "x".repeat(240));
        for (prefix, owner) in [READABLE_PREFIX, COMPACT_PREFIX]
            .into_iter()
            .flat_map(|it| [(it, "prod/pay/SecurityGroup/web"), (it, &long)])
        {
            let (tagging, ours, mut resource) = (tagging(prefix), marks(owner), Datum::Null);
            tagging.put(&mut resource, &ours);
            assert_eq!(tagging.read(&resource, &[&ours]), ours);
            assert!(tagging.owner_tag(&ours).1.len() <= if prefix == COMPACT_PREFIX { 63 } else { 256 });
            for (other, is_neighbour) in [("prod/pay/SecurityGroup/db", true), ("prod/search/SecurityGroup/web", false)]
            {
                let found = tagging.read(&resource, &[&marks(other)]);
                assert_ne!(found.owner.as_deref(), Some(other));
                assert_eq!(marks(other).same_tenant(&found), is_neighbour, "{found:?}");
            }
        }
    }

    #[test]
    fn a_claims_name_is_spelled_as_each_cloud_allows() {
        let metadata =
            serde_json::json!({"namespace": "pay", "annotations": {corbel_api::keys::CLAIM: "App.x.org/pay/shop.eu"}});
        let object = Object::from(serde_json::json!({"metadata": metadata}));
        for (prefix, claim) in [(READABLE_PREFIX, "shop.eu"), (COMPACT_PREFIX, "shop_eu")] {
            let mut config = Datum::Null;
            tagging(prefix).attribute(&mut config, &object);
            let tags = ["namespace", "claim"].map(|name| config["tags"][&*format!("{prefix}{name}")].text());
            assert_eq!(tags, [Some("pay"), Some(claim)]);
        }
    }

    #[test]
    fn only_what_is_ours_a_native_kind_of_the_same_name_is_another_owner() {
        let (ours, mut tags, mut resource) = (marks("prod/pay/SecurityGroup/web"), Datum::Null, Datum::Null);
        ours.pairs().for_each(|(key, value)| tags.set(key, Datum::Text(value.to_owned())));
        resource.set("tags", tags);
        assert_ne!(tagging(READABLE_PREFIX).read(&resource, &[&ours]).owner, ours.owner);
    }
}
