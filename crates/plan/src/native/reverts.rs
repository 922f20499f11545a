//! Fields that leave the template of a managed resource. A provider leaves such a setting as it is, so a revert would
//! not undo it. It gets its profile's default instead, or is reported.

use std::collections::BTreeSet;

use corbel_api::{Field, Health, PendingChange, Profile, keys};
use serde_json::{Value, json};

use super::children::{Child, Children};
use crate::{effects::unmanaged, readiness::readiness_by};

/// Gives `body` what undoes the fields that Corbel has set in `child`, and that `body` lacks.
pub(super) fn undo_dropped(body: &mut Value, child: &Child) {
    let Child { object, profile, .. } = child;
    if !profile.manages(object) {
        return;
    }
    let root = root_of(object);
    let names = Field::from(root)
        .applied_in(object)
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, _)| key.strip_prefix("f:"));
    let left_alone = unmanaged(object);
    let mut paths: BTreeSet<String> = profile.traits.defaults.keys().cloned().collect();
    paths.extend(names.map(|name| format!("{root}.{name}")));
    let is_set = |field: Field| !field.applied_in(object).is_null() && !field.of(object).is_null();
    paths.retain(|path| is_set(path.as_str().into()) && left_alone[name_of(path)].is_null());
    paths.extend(left_set(child).map(str::to_owned));

    let mut left = Vec::new();
    for path in &paths {
        let field = Field::from(path.as_str());
        match profile.traits.defaults.get(path) {
            _ if !field.of(body).is_null() || profile.traits.resets_itself.contains(path) => {}
            Some(default) if field.of(object) == default && has_taken(child, name_of(path)) => {}
            Some(default) => json_patch::merge(body, &field.patch(default.clone())),
            None => left.push(path.as_str()),
        }
    }
    if !left.is_empty() {
        body["metadata"]["annotations"][keys::LEFT_SET] = json!(left.join(","));
    }
}

/// Whether a setting is surely in force, so that it can be left alone again. Only Corbel's providers tell.
fn has_taken(child: &Child, name: &str) -> bool {
    let mut pending = child.object["status"]["pending"].as_array().into_iter().flatten();
    child.profile.kit.is_some()
        && readiness_by(&child.profile, &child.object) == Health::Ready
        && pending.all(|change| change["field"] != name)
}

/// Names the settings that a resource may still have, although its template has dropped them.
pub(super) fn reminders(children: &Children) -> impl Iterator<Item = PendingChange> {
    children.all.iter().flat_map(|child| {
        left_set(child).map(|path| PendingChange {
            resource: Some(child.id.to_string()),
            field: name_of(path).to_owned(),
            value: "none".to_owned(),
            until: "an edit that sets it again: it has no known default, so the resource may keep its value".to_owned(),
        })
    })
}

/// `new` with the default of each field that `old` has and it lacks, which is what the resource ends up with.
pub fn with_dropped_reset(profile: &Profile, old: &Value, new: &Value) -> Value {
    let mut new = new.clone();
    for (path, default) in profile.traits.defaults.iter().filter(|_| profile.manages(old)) {
        let field = Field::from(path.as_str());
        if field.of(&new).is_null() && !field.of(old).is_null() && unmanaged(old)[name_of(path)].is_null() {
            json_patch::merge(&mut new, &field.patch(default.clone()));
        }
    }
    new
}

/// The setting of a managed resource that `path` is or lies in, if dropping that would leave its value in force.
pub fn lasting_setting(profile: &Profile, object: &Value, path: &str) -> Option<Field> {
    let root = root_of(object);
    let name = path.strip_prefix(root)?.strip_prefix('.')?.split(['.', '[']).next()?;
    let setting = format!("{root}.{name}");
    let is_undone = profile.traits.defaults.contains_key(&setting) || profile.traits.resets_itself.contains(&setting);
    (profile.manages(object) && !is_undone).then(|| setting.as_str().into())
}

fn left_set(child: &Child) -> impl Iterator<Item = &str> {
    child.object.annotation(keys::LEFT_SET).unwrap_or_default().split_terminator(',')
}

/// Where a managed resource has its settings.
fn root_of(object: &Value) -> &'static str {
    if object["spec"]["forProvider"].is_object() { "spec.forProvider" } else { "spec" }
}

fn name_of(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}
