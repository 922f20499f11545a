//! How a changed field takes effect: by its provider's word, by its schema's rules, or by its kind's profile.

use corbel_api::{Effect, TypeRef};
use corbel_compose::schema;
use corbel_plan::rollout::is_decrease;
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
        let schema = self.after.kinds.schema(kind).filter(|_| schema::builtin_scope(kind).is_none());
        let [old, new] = [old, new].map(|body| {
            let mut stored = body.clone();
            schema.iter().for_each(|schema| schema::apply_defaults(schema, &mut stored));
            stored
        });
        if let Some(declared) = (self.setting.classifier)(kind, &old["spec"], &new["spec"]) {
            changes.retain(|change| !change.field.as_ref().is_some_and(|field| field.starts_with(FOR_PROVIDER)));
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
        for change in changes {
            let field = change.field.as_deref().unwrap_or_default();
            let verdict = match refused.iter().find(|(path, _)| field.starts_with(path)) {
                Some((_, message)) => Some((Class::Refused, message.as_str())),
                None if old["immutable"] == true && field.starts_with("data") => Some(IMMUTABLE),
                None if kind.kind == "PersistentVolumeClaim"
                    && field.ends_with(".storage")
                    && is_decrease("storage", &change.from, &change.to) =>
                {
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
