//! What a change of an object's fields does to its data, as its kind's profile tells.

use std::cmp::Ordering;

use corbel_api::{Erasure, Field, Measure, Object, Profile, ResourceId, Retention, Shift, keys, naming};
use corbel_compose::ratio;
use serde_json::{Value, json};

use crate::native::orphaning;

const ID_LENGTH: usize = 10;

/// A field that gets another value.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// Its path, with the position of each item.
    pub field: String,
    /// Its value before; null if it has none.
    pub from: Value,
    /// Its value afterwards.
    pub to: Value,
    /// The profile's path for it, and the texts of the items that it is in, such as the prefix that a rule is for.
    subject: Value,
}

impl Edit {
    fn plain(field: &str, from: &Value, to: &Value) -> Self {
        Self { field: field.to_owned(), from: from.clone(), to: to.clone(), subject: json!(field) }
    }

    /// Whether `other` changes the same setting, to whatever value.
    pub(crate) fn has_subject_of(&self, other: &Self) -> bool {
        self.subject == other.subject
    }

    /// The edit as something to approve under one revision. Its id is the same for claims that get the same value.
    pub(crate) fn erasure(&self, resource: Option<&ResourceId>, revision: &str) -> Erasure {
        let digest = naming::digest(&json!([revision, resource.map(|id| &id.name), self.subject, self.to]));
        let shown = |value: &Value| if value.is_null() { "(none)".to_owned() } else { text(value) };
        Erasure {
            id: digest[..ID_LENGTH].to_owned(),
            resource: resource.map(ToString::to_string),
            field: self.field.clone(),
            from: shown(&self.from),
            to: shown(&self.to),
        }
    }
}

/// The edits from `old` to `new` that erase data or the way back to it.
pub fn erasing(profile: &Profile, old: &Value, new: &Value) -> Vec<Edit> {
    let protection = profile.traits.protected_by.as_ref().map(ToString::to_string);
    let protection = protection.iter().filter(|path| !profile.traits.erases_when.contains_key(*path));
    let rules = profile.traits.erases_when.iter().chain(protection.map(|path| (path, &Shift::Lowered)));
    let mut found: Vec<Edit> = rules.flat_map(|(path, shift)| shifted(profile, path, *shift, old, new)).collect();
    found.extend(lifted_safeguards(profile, old, new));
    found
}

/// What a new resource without data of its own, such as a bucket's lifecycle rule, erases of others'.
pub fn erasing_by_arrival(profile: &Profile, new: &Value) -> Vec<Edit> {
    let rules = profile.traits.erases_when.iter().filter(|_| !profile.holds_data(new));
    let all = rules.flat_map(|(path, shift)| shifted(profile, path, *shift, &Value::Null, new));
    // With a default, the field is about the resource itself.
    all.filter(|edit| edit.from.is_null() && edit.to.is_number()).collect()
}

fn shifted(profile: &Profile, path: &str, shift: Shift, old: &Value, new: &Value) -> Vec<Edit> {
    let field = Field::from(path);
    let before = places(old, &field);
    // The spec of an adopted resource says nothing of a setting that Corbel has left alone.
    let left_alone = unmanaged(old);
    let is_listed = field.keys().get(2).is_some_and(|name| left_alone.get(name).is_some());
    let is_unknown = is_listed || left_alone.is_object() && before.is_empty();
    // How much a value erases.
    let weight = |value: &Value| amount(value).map(|amount| if shift == Shift::Lowered { -amount } else { amount });
    let edit = |place: Place<'_>| {
        let is_narrowed =
            |(key, old): &(&str, &str)| place.scope.iter().any(|(its, new)| its == key && new.starts_with(old));
        let covering = before.iter().filter(|it| it.scope.iter().all(is_narrowed));
        let gravest =
            covering.map(|it| it.value).max_by(|a, b| weight(a).partial_cmp(&weight(b)).unwrap_or(Ordering::Equal));
        let from = gravest.or(profile.traits.defaults.get(path).filter(|_| !is_unknown)).unwrap_or(&Value::Null);
        let limit = match (from, shift) {
            _ if from == place.value => return None,
            (_, Shift::Lowered) if is_unknown && place.value.is_boolean() => -1.0,
            (_, Shift::Lowered) if is_unknown || from.is_null() && !place.value.is_boolean() => f64::NEG_INFINITY,
            (Value::Null, _) => 0.0,
            _ => weight(from)?,
        };
        let subject = json!([path, place.scope]);
        (weight(place.value)? > limit).then(|| Edit { subject, ..Edit::plain(&place.path, from, place.value) })
    };
    places(new, &field).into_iter().filter_map(edit).collect()
}

/// The safeguards that leaving a field out can lift.
fn lifted_safeguards(profile: &Profile, old: &Value, new: &Value) -> Vec<Edit> {
    let (old, mut new, mut found) = (Object::from(old.clone()), new.clone(), Vec::new());
    let [retention, policy, actions] =
        ["spec.retainFor", "spec.deletionPolicy", "spec.managementPolicies"].map(Field::from);
    // An apply leaves what someone else has set.
    for field in [&retention, &policy, &actions].into_iter().chain(&profile.traits.protected_by) {
        if old["metadata"]["managedFields"].is_array() && field.applied_in(&old).is_null() && field.of(&new).is_null() {
            json_patch::merge(&mut new, &field.patch(field.of(&old).clone()));
        }
    }
    let new = Object::from(new);
    let edit = |field: &Field, old: &Value, new: &Value| Edit::plain(&field.to_string(), field.of(old), field.of(new));

    let length =
        |object: &Value| retention.of(object).as_str().and_then(Retention::parse).unwrap_or(Retention::DEFAULT);
    found.extend((length(&new) < length(&old)).then(|| edit(&retention, &old, &new)));
    let protection =
        profile.traits.protected_by.iter().filter(|field| field.of(&old) == true && field.of(&new).is_null());
    found.extend(protection.map(|field| edit(field, &old, &new)));

    let [before, after] = [&old, &new].map(orphaning::own_policies);
    if orphaning::deletes_resource(&after) && !orphaning::deletes_resource(&before) {
        found.push(edit(if policy.of(&before) == "Orphan" { &policy } else { &actions }, &before, &after));
    }

    // A nested claim holds data if its own resources do.
    let holds_data = profile.holds_data(&new) || new.annotation(keys::ANCESTRY).is_some();
    let [from, to] = [&old, &new].map(|it| &it["metadata"]["annotations"][keys::STATEFUL]);
    let is_lifted = from == "true" && (to == "false" || to.is_null() && !holds_data);
    found.extend(is_lifted.then(|| Edit::plain(&format!("metadata.annotations[{}]", keys::STATEFUL), from, to)));
    found
}

/// The edits from `old` to `new` that lower a field which only grows.
pub fn shrinking(profile: &Profile, old: &Value, new: &Value) -> Vec<Edit> {
    let mut found = Vec::new();
    for (path, measure) in &profile.traits.grows_only {
        let field = Field::from(path.as_str());
        let before = places(old, &field);
        for Place { path, value, .. } in places(new, &field) {
            let from = before.iter().find(|it| it.path == path).filter(|it| is_lower(*measure, value, it.value));
            found.extend(from.map(|from| Edit::plain(&path, from.value, value)));
        }
    }
    found
}

/// The settings of an adopted resource that are not asked of it, by name.
pub(crate) fn unmanaged(object: &Value) -> Value {
    let json = object["metadata"]["annotations"][keys::UNMANAGED].as_str();
    json.and_then(|json| json.parse().ok()).unwrap_or_default()
}

fn is_lower(measure: Measure, value: &Value, than: &Value) -> bool {
    match measure {
        Measure::Size => amount(value).zip(amount(than)).is_some_and(|(value, than)| value < than),
        // `16` asks for any 16.x.
        Measure::Version => {
            let mut pairs = version_numbers(&text(value)).into_iter().zip(version_numbers(&text(than)));
            pairs.find(|(value, than)| value != than).is_some_and(|(value, than)| value < than)
        }
    }
}

fn amount(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(is_on) => Some(f64::from(*is_on)),
        Value::String(quantity) => ratio(quantity).map(|(up, down)| up as f64 / down as f64),
        _ => value.as_f64(),
    }
}

/// The numbers in a version, or in an image's tag.
fn version_numbers(text: &str) -> Vec<u64> {
    let tag = text.split('@').next().unwrap_or_default().rsplit(['/', ':']).next().unwrap_or_default();
    tag.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// One value that a path leads to.
struct Place<'a> {
    path: String,
    /// The texts of the items on the way, each with its key.
    scope: Vec<(&'a str, &'a str)>,
    value: &'a Value,
}

fn places<'a>(object: &'a Value, field: &Field) -> Vec<Place<'a>> {
    let mut found = vec![Place { path: String::new(), scope: Vec::new(), value: object }];
    for key in field.keys() {
        let step = |Place { path, scope, value }: Place<'a>| {
            let path = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
            let Value::Array(items) = &value[key] else { return vec![Place { path, scope, value: &value[key] }] };
            let item = |(at, value)| Place {
                path: format!("{path}[{at}]"),
                scope: [scope.clone(), texts("", value)].concat(),
                value,
            };
            items.iter().enumerate().map(item).collect()
        };
        found = found.into_iter().flat_map(step).filter(|place| !place.value.is_null()).collect();
    }
    found
}

fn texts<'a>(key: &'a str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    match value {
        Value::String(text) if !text.is_empty() => vec![(key, text)],
        Value::Array(items) => items.iter().flat_map(|item| texts(key, item)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| texts(key, field)).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use corbel_api::{GroupKind, Profiles};

    use super::*;

    fn profile(group: &str, kind: &str) -> Profile {
        Profiles::default().of(&GroupKind { group: group.to_owned(), kind: kind.to_owned() }, None)
    }

    #[test]
    fn no_data_lost_what_erases_is_told_by_its_direction() {
        let rules = |rules: Value| json!({"lifecycleRules": rules});
        let (all, logs) = (json!({"expireAfterDays": 30}), json!({"prefix": "logs/", "expireAfterDays": 30}));
        for (kind, old, new, erases) in [
            ("Bucket", json!({}), rules(json!([all])), true),
            ("Bucket", rules(json!([all])), rules(json!([])), false),
            ("Bucket", rules(json!([all])), rules(json!([{"expireAfterDays": 29}])), true),
            ("Bucket", rules(json!([all])), rules(json!([{"expireAfterDays": 31}])), false),
            ("Bucket", rules(json!([logs])), rules(json!([all])), true),
            ("Bucket", rules(json!([all])), rules(json!([logs])), false),
            ("Bucket", rules(json!([logs])), rules(json!([{"abortUploadsAfterDays": 1}, logs])), false),
            ("Bucket", rules(json!([logs])), rules(json!([{"prefix": "logs/old/", "expireAfterDays": 30}])), false),
            ("Bucket", json!({"versioning": true}), json!({"versioning": false}), true),
            ("Bucket", json!({}), json!({"versioning": false, "deleteContents": false}), false),
            ("Bucket", json!({}), json!({"deleteContents": true}), true),
            ("Queue", json!({}), json!({"messageRetentionSeconds": 86_400}), true),
            ("Queue", json!({}), json!({"messageRetentionSeconds": 345_600}), false),
            ("DBInstance", json!({"backupRetentionPeriod": 7}), json!({"backupRetentionPeriod": 14}), false),
            ("DBInstance", json!({}), json!({"backupRetentionPeriod": 1}), true),
            ("DBCluster", json!({}), json!({"skipFinalSnapshot": true}), true),
        ] {
            let [before, after] = [&old, &new].map(|parameters| json!({"spec": {"forProvider": parameters}}));
            assert_eq!(
                !erasing(&profile("aws.corbel.dev", kind), &before, &after).is_empty(),
                erases,
                "{old} -> {new}"
            );
        }
        for (old, new, erases) in [
            (json!({}), json!({"retainFor": "1d"}), true),
            (json!({"retainFor": "30d"}), json!({}), true),
            (json!({"retainFor": "1d"}), json!({"retainFor": "24h"}), false),
            (json!({"deletionPolicy": "Orphan"}), json!({}), true),
            (json!({"managementPolicies": ["Observe", "Create"]}), json!({}), true),
            (json!({"deletionPolicy": "Orphan"}), json!({"managementPolicies": ["Observe"]}), false),
            (json!({"forProvider": {"deletionProtection": true}}), json!({"forProvider": {}}), true),
            (
                json!({"forProvider": {"deletionProtection": true}}),
                json!({"forProvider": {"deletionProtection": false}}),
                true,
            ),
        ] {
            let found =
                erasing(&profile("rds.aws.upbound.io", "Instance"), &json!({"spec": old}), &json!({"spec": new}));
            assert_eq!(!found.is_empty(), erases, "{old} -> {new}");
        }
    }

    #[test]
    fn no_data_lost_what_erases_is_told_by_what_the_resource_really_has() {
        let object = |annotations: Value, spec: Value| json!({"metadata": {"annotations": annotations}, "spec": spec});
        let erases =
            |kind: &str, old: &Value, new: &Value| !erasing(&profile("aws.corbel.dev", kind), old, new).is_empty();
        let (none, orphan, backups) =
            (json!({}), json!({"deletionPolicy": "Orphan"}), json!({"forProvider": {"backupRetentionPeriod": 7}}));
        let adopted = json!({keys::UNMANAGED: "{}"});
        assert!(erases("DBInstance", &object(adopted.clone(), none.clone()), &object(adopted, backups)));

        // Corbel sets `Orphan` itself, and notes what the template said.
        let [asked, unasked] = [json!("Orphan"), Value::Null].map(|policy| {
            object(json!({keys::ON_DELETE: json!({"spec": {"deletionPolicy": policy}}).to_string()}), orphan.clone())
        });
        assert!(erases("Other", &asked, &unasked) && !erases("Other", &unasked, &object(none.clone(), none.clone())));
        let by_hand = json!({"metadata": {"managedFields": [{"manager": "kubectl"}]}, "spec": orphan});
        assert!(!erases("Other", &by_hand, &object(none.clone(), none.clone())));
        assert!(erases("Other", &object(json!({keys::STATEFUL: "true"}), none.clone()), &object(none.clone(), none)));
    }

    #[test]
    fn lower_versions_and_sizes_are_recognised() {
        for (measure, old, new, wanted) in [
            (Measure::Version, json!("16.4"), json!("15.9"), true),
            (Measure::Version, json!("16.4"), json!("16"), false),
            (Measure::Version, json!("9.6"), json!("10"), false),
            (Measure::Version, json!("host:5000/postgres:17.1"), json!("host:5000/postgres:16.9"), true),
            (Measure::Size, json!(30), json!(20), true),
            (Measure::Size, json!("1Ti"), json!("900Gi"), true),
            (Measure::Size, json!("900Gi"), json!("1Ti"), false),
            (Measure::Size, json!("large"), json!("small"), false),
        ] {
            assert_eq!(is_lower(measure, &new, &old), wanted, "{old} -> {new}");
        }
    }
}
