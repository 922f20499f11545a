//! The planner on objects of which any part has been replaced by something else.

use std::collections::BTreeSet;

use corbel_plan::{Address, Facts};
use proptest::{
    prelude::*,
    sample::{Index, select},
};
use serde_json::{Value, json};

use super::{VERSIONS, model::Model};
use crate::tests::seeded;

fn pointers(value: &Value, here: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| pointers(it, format!("{here}/{}", key.replace('/', "~1")), found));
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| pointers(it, format!("{here}/{at}"), found))
        }
        _ => {}
    }
    found.push(here);
}

fn poison() -> impl Strategy<Value = Value> {
    let values =
        json!([null, true, -1, u64::MAX, 1e308, "", "é/,*", "[1]", "x".repeat(9000), [], [null], [{}], {}, {"a": []}]);
    select(values.as_array().unwrap().clone())
}

#[test]
fn no_claim_or_child_panics_the_planner() {
    let mut model = Model::new(false);
    model.apply_claim(false);
    model.settle(&VERSIONS[0]);
    let pending = json!([{"field": "size", "value": "2", "until": "reboot"}]);
    for object in model.objects() {
        let conditions = json!([{"type": "Ready", "status": "False", "reason": "R", "message": "m"}]);
        let status = json!({"observedGeneration": 0, "conditions": conditions, "pending": pending});
        model.api.edit(&Address::of(&object), |object| object["status"] = status);
    }
    model.edit_claim(|claim| claim["metadata"]["annotations"][corbel_api::keys::ANCESTRY] = "a*2".into());
    let (sound, mut places) = (json!([model.claim(), model.objects()]), Vec::new());
    pointers(&sound, String::new(), &mut places);
    let edits = prop::collection::vec((any::<Index>(), poison()), 1..4);
    let result = seeded(2000).run(&(edits, 0..VERSIONS.len(), any::<bool>()), |(edits, version, is_deleted)| {
        let mut all = sound.clone();
        all[0]["metadata"]["deletionTimestamp"] = json!(is_deleted.then_some("now"));
        for (place, value) in edits {
            all.pointer_mut(place.get::<String>(&places)).into_iter().for_each(|it| *it = value.clone());
        }
        let mut poisoned = Model::new(false);
        poisoned.seen =
            model.objects().iter().enumerate().map(|(at, it)| (Address::of(it), all[1][at].clone().into())).collect();
        let (claim, anchor) = (all[0].clone().into(), json!({}).into());
        let plan = poisoned.plan(&claim, &anchor, &VERSIONS[version], &BTreeSet::new(), &mut Facts::default());
        prop_assert!(is_deleted || claim.is_deleting() || !plan.finished);
        Ok(())
    });
    result.unwrap();
}
