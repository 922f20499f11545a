//! Where the effect of editing an instance or cluster depends on the values.

use corbel_provider::{Effect, FieldChange};
use serde_json::Value;

use super::version::{self, Move};

pub(super) fn refine(change: &mut FieldChange, old: &Value, new: &Value) {
    if change.to.is_null() {
        return;
    }
    let is_member = !new["dbClusterIdentifier"].is_null();
    let immediately = new["applyImmediately"] == true;
    match change.field.as_str() {
        "allocatedStorage" if change.to.as_i64() < change.from.as_i64() => {
            change.class(Effect::Refused, "storage cannot shrink");
        }
        "engineVersion" if is_member => change.class(Effect::InPlace, "a member's version is its cluster's"),
        "engineVersion" => {
            let engine = new["engine"].as_str().or(old["engine"].as_str());
            let Some((from, to)) = change.from.as_str().zip(change.to.as_str()) else { return };
            // A replica or a copy need not name its engine. MySQL's versions are the ones below 10.
            let is_low = from.split('.').next().is_some_and(|major| major.len() == 1);
            let engine = engine.unwrap_or(if is_low { "mysql" } else { "postgres" });
            match (version::compare(engine, to, from), version::compare(engine, from, to)) {
                (Move::Downgrade, _) => change.class(Effect::Refused, "a version cannot be downgraded"),
                (Move::Major, _) if new["allowMajorVersionUpgrade"] != true => {
                    change.class(Effect::Refused, "a major upgrade needs allowMajorVersionUpgrade");
                }
                (Move::Major, _) => change.class(Effect::Disruptive, "a major upgrade, which cannot be undone"),
                (Move::None, Move::Minor) if to.split('.').count() >= from.split('.').count() => {
                    change.class(Effect::Refused, "a version cannot be downgraded");
                }
                (Move::None, _) => change.class(Effect::InPlace, "the running version satisfies it"),
                (Move::Minor, _) => {}
            }
        }
        "backupRetentionPeriod" if change.effect == Effect::Disruptive && change.from != 0 && change.to != 0 => {
            change.effect = Effect::InPlace;
        }
        "dbParameterGroupName" if immediately => change.class(Effect::Disruptive, "reboots the instance"),
        "dbParameterGroupName" | "dbClusterParameterGroupName" => change.class(Effect::Deferred, "until a reboot"),
        "port" if !immediately => change.class(Effect::Disruptive, "waits until applyImmediately is set"),
        "applyImmediately" if immediately => change.note = Some("also makes the changes in status.pending now"),
        _ => {}
    }
    match (change.effect, change.note, immediately) {
        (Effect::Deferred, None, true) => change.effect = Effect::InPlace,
        (Effect::Deferred | Effect::Disruptive, None, false) => change.note = Some("in the maintenance window"),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use corbel_provider::Effect::{Deferred, Disruptive, InPlace, Refused};
    use serde_json::json;

    fn kind(name: &str) -> corbel_api::TypeRef {
        corbel_api::TypeRef::new("aws.corbel.dev/v1alpha1", name)
    }

    #[test]
    fn edits_are_classed_by_their_values() {
        let old = json!({
            "engine": "postgres", "engineVersion": "16.4", "allocatedStorage": 50, "backupRetentionPeriod": 7,
            "instanceClass": "db.t4g.micro", "dbName": "app", "tags": {"team": "a"},
        });
        for (edit, field, effect) in [
            (json!({"allocatedStorage": 60}), "allocatedStorage", Deferred),
            (json!({"allocatedStorage": 60, "applyImmediately": true}), "allocatedStorage", InPlace),
            (json!({"allocatedStorage": 40}), "allocatedStorage", Refused),
            (json!({"backupRetentionPeriod": 14}), "backupRetentionPeriod", InPlace),
            (json!({"backupRetentionPeriod": 0}), "backupRetentionPeriod", Disruptive),
            (json!({"engineVersion": "16.8"}), "engineVersion", Disruptive),
            (json!({"engineVersion": "16"}), "engineVersion", InPlace),
            (json!({"engineVersion": "16.2"}), "engineVersion", Refused),
            (json!({"engineVersion": "15"}), "engineVersion", Refused),
            (json!({"engineVersion": "17"}), "engineVersion", Refused),
            (json!({"engineVersion": "17", "allowMajorVersionUpgrade": true}), "engineVersion", Disruptive),
            (json!({"instanceClass": "db.m7g.large"}), "instanceClass", Disruptive),
            (json!({"instanceClass": null}), "instanceClass", InPlace),
            (json!({"dbName": "other"}), "dbName", Refused),
            (json!({"tags": {"team": "b"}}), "tags.team", InPlace),
        ] {
            let mut new = old.clone();
            new.as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
            let specs = [&old, &new].map(|parameters| json!({"forProvider": parameters}));
            let changes = crate::kinds().changes(&kind("DBInstance"), &specs[0], &specs[1]).unwrap();
            assert_eq!(changes.len(), edit.as_object().unwrap().len(), "{edit}");
            assert_eq!(changes.iter().find(|change| change.field == field).unwrap().effect, effect, "{edit}");
        }
        assert_eq!(crate::kinds().changes(&kind("Unknown"), &old, &old), None);
    }
}
