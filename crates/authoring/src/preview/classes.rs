//! How a changed field takes effect: by its provider's word, by its schema's rules, or by its kind's profile.

use corbel_api::{Effect, Profile, TypeRef};
use corbel_compose::schema;
use corbel_plan::{
    effects::{Edit, erasing, shrinking},
    native::lasting_setting,
};
use corbel_sim::Platform;
use serde_json::Value;

use super::{
    comparison::Comparison,
    fields::itemised,
    outcome::{Change, Class},
};

const FOR_PROVIDER: &str = "spec.forProvider";
const IMMUTABLE: (Class, &str) = (Class::Refused, "the field is immutable");

impl Comparison<'_> {
    pub(super) fn classify(&self, kind: &TypeRef, old: &Value, new: &Value, changes: &mut Vec<Change>) {
        self.class_by_effect(kind, old, new, changes);
        let profile = self.after.profile(kind);
        mark_erasures(erasing(&profile, old, new), changes);
        mark_lasting(&profile, old, new, changes);
    }

    fn class_by_effect(&self, kind: &TypeRef, old: &Value, new: &Value, changes: &mut Vec<Change>) {
        let schema = self.after.kinds.schema(kind).filter(|_| schema::builtin_scope(kind).is_none());
        let [old, new] = [old, new].map(|body| {
            let mut stored = body.clone();
            schema.iter().for_each(|schema| schema::apply_defaults(schema, &mut stored));
            stored
        });
        if let Some(declared) = (self.setting.classifier)(kind, &old, &new) {
            if declared.iter().all(|change| change.field.is_some()) {
                changes.retain(|change| !change.field.as_ref().is_some_and(|field| field.starts_with(FOR_PROVIDER)));
            }
            let under_spec = |field: String| format!("{FOR_PROVIDER}.{field}");
            for change in declared {
                let change = Change { field: change.field.clone().map(under_spec), ..change };
                let parts = itemised(&change);
                changes.extend(if parts.is_empty() { vec![change] } else { parts });
            }
            return;
        }
        let refused = schema.iter().flat_map(|schema| schema::refused_transitions(schema, &old, &new));
        let refused: Vec<(String, String)> = refused.map(|rule| (rule.path.to_string(), rule.message)).collect();
        let profile = self.after.profile(kind);
        // A lower size is refused. A lower version may only be unwise, as that of an image is.
        let mut shrunk = shrinking(&profile, &old, &new);
        shrunk.retain(|edit| profile.traits.grows_only.get(&edit.field) == Some(&corbel_api::Measure::Size));
        for change in changes {
            let field = change.field.as_deref().unwrap_or_default();
            let verdict = match refused.iter().find(|(path, _)| field.starts_with(path)) {
                Some((_, message)) => Some((Class::Refused, message.as_str())),
                None if old["immutable"] == true && field.starts_with("data") => Some(IMMUTABLE),
                None if shrunk.iter().any(|edit| edit.field == field) => {
                    Some((Class::Refused, "a volume cannot shrink"))
                }
                None => match profile.effect(field) {
                    Some(Effect::Refused) => Some(IMMUTABLE),
                    Some(Effect::Disruptive) if field.starts_with("spec.template") => {
                        Some((Class::Disruptive, "the pods restart"))
                    }
                    Some(Effect::Disruptive) => Some((Class::Disruptive, "with downtime")),
                    Some(Effect::Deferred) => Some((Class::Deferred, "not at once")),
                    Some(Effect::InPlace) | None => None,
                },
            };
            if let Some((class, note)) = verdict {
                (change.class, change.note) = (class, Some(note.to_owned()));
            }
        }
    }
}

/// Gives the class `erase` to the changes that hold these edits.
pub(super) fn mark_erasures(edits: Vec<Edit>, changes: &mut Vec<Change>) {
    for Edit { field, from, to, .. } in edits {
        match changes.iter_mut().find(|change| change.field.as_ref().is_some_and(|above| lies_in(&field, above))) {
            Some(change) => change.class = change.class.max(Class::Erase),
            None => changes.push(Change { class: Class::Erase, field: Some(field), from, to, ..Change::default() }),
        }
    }
}

fn mark_lasting(profile: &Profile, old: &Value, new: &Value, changes: &mut [Change]) {
    let grown = shrinking(profile, new, old);
    for change in changes.iter_mut().filter(|change| change.class != Class::Refused) {
        let Some(field) = &change.field else { continue };
        let setting = lasting_setting(profile, new, field);
        change.lasting = grown.iter().any(|edit| lies_in(&edit.field, field))
            || setting.as_ref().is_some_and(|setting| setting.of(old).is_null());
        if change.to.is_null() && change.class == Class::InPlace && profile.manages(new) {
            let is_left = setting.is_some_and(|setting| setting.of(new).is_null());
            change.note = is_left.then(|| "no longer managed; the resource keeps its value".to_owned());
        }
    }
}

fn lies_in(field: &str, above: &str) -> bool {
    field.strip_prefix(above).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
