//! What a claim's steps mean for a plan that does not come to its end.

use corbel_api::{Health, Object, Reason};
use corbel_compose::Program;
use corbel_plan::{Facts, native::Plan};
use serde_json::{Value, json};

use super::HOUR;
use crate::{Cluster, Setup};

fn plan(mut claim: Value, mut facts: Facts) -> Plan {
    let spec = json!({
        "compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "Box"},
        "resources": [{"name": "part", "template": {"apiVersion": "example.org/v1", "kind": "Part"}}],
        "pipeline": [{"step": "ask", "functionRef": {"name": "hourly"}}],
    });
    let program = Program::compile(&serde_json::from_value(spec).unwrap()).unwrap();
    let metadata = json!({"namespace": "team", "name": "box", "uid": "1"});
    json_patch::merge(
        &mut claim,
        &json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": {}}),
    );
    let setup = Setup { installation: "test", composition: "box", approvals: "", program: Ok(&program) };
    Cluster::empty().plan_claim(&Object::from(claim), setup, "", &mut facts).unwrap()
}

#[test]
fn a_function_is_asked_again_though_the_plan_halts_after_it() {
    let plan = plan(json!({"spec": {"adopt": {"unknown": "elsewhere"}}}), Facts::default());
    assert_eq!((plan.health.reason(), plan.ttl), (&Reason::CannotAdopt, Some(HOUR)));
}

#[test]
fn what_steps_cannot_read_is_tried_again_and_holds_up_no_deletion() {
    let health = Health::retrying(Reason::Forbidden, "functions cannot be listed");
    let facts = Facts { unreadable_for_steps: Some(health.clone()), ..Facts::default() };
    let living = plan(json!({}), facts.clone());
    assert_eq!((living.health, living.needs_retry), (health, true));
    let deleted = plan(json!({"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}}), facts);
    assert_eq!((deleted.finished, deleted.needs_retry), (true, false));
}
