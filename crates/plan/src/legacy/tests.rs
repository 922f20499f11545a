use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_crossplane::Definition;
use serde_json::{Value, json};

use super::{drift::Wanted, selection::Wish, *};
use crate::{
    action::{Action, Manner, Write},
    address::Address,
};

fn definition(scope: &str) -> Definition {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let spec = json!({
        "group": "example.org",
        "scope": scope,
        "names": {"kind": "XStore", "plural": "xstores"},
        "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": schema}],
    });
    let xrd = json!({"apiVersion": "apiextensions.crossplane.io/v1", "metadata": {"name": "xstores.example.org"}, "spec": spec});
    Definition::read(&xrd.into()).0.unwrap()
}

fn next_action(body: Value, current: Value, applied: bool, sent: &Sent) -> Option<Action> {
    let address = Address { type_ref: TypeRef::new("example.org/v1", "Part"), key: ObjectKey::new(None, "a") };
    let manner = Manner { merges: !applied, manager: applied.then(|| "ours".to_owned()), ..Manner::default() };
    let mut plan = Plan::default();
    Wanted { resource: "a", address: &address, body, manner, inherits: super::handover::Inherits::WhatIsRendered }
        .plan(Some(&current.into()), sent, &mut plan);
    plan.actions.pop()
}

fn patch_of(action: &Action) -> &Value {
    let Write::Update(_, patch) = &action.write else { panic!("{action:?}") };
    patch
}

#[test]
fn an_apply_is_needed_for_a_changed_or_dropped_field_but_not_for_one_of_anothers() {
    let owned = json!({"f:spec": {"f:a": {}, "f:nested": {"f:b": {}}, "f:selector": {}}});
    let fields = json!([{"manager": "ours", "operation": "Apply", "fieldsV1": owned}]);
    let spec = json!({"a": 1, "nested": {"b": [2]}, "selector": {"x": "1", "y": "2"}});
    let mut current = json!({"metadata": {"managedFields": fields}, "spec": spec});
    current["spec"]["theirs"] = 3.into();
    let is_written = |applied: bool, edit: fn(&mut Value)| {
        let mut spec = spec.clone();
        edit(&mut spec);
        next_action(json!({"spec": spec}), current.clone(), applied, &Sent::default()).is_some()
    };
    assert!(!is_written(true, |spec| spec["a"] = json!(1.0)));
    assert!(is_written(true, |spec| spec["nested"]["b"] = json!([])));
    assert!(is_written(true, |spec| spec["selector"] = json!({"x": "1"})));
    assert!(is_written(true, |spec| drop(spec.as_object_mut().unwrap().remove("nested"))));
    assert!(!is_written(false, |spec| drop(spec.as_object_mut().unwrap().remove("nested"))));
}

#[test]
fn quiet_at_rest_what_the_server_will_not_store_is_written_once() {
    let body = |cpu: &str| json!({"spec": {"cpu": cpu}});
    let stored = |version: &str, cpu: &str| json!({"metadata": {"resourceVersion": version}, "spec": {"cpu": cpu}});
    let mut sent = Sent::default();
    sent.note(next_action(body("1000m"), stored("1", "2"), false, &sent).unwrap(), Some("2".to_owned()));

    // An edit that came after the reply is not the server's doing.
    assert_eq!(*patch_of(&next_action(body("1000m"), stored("3", "5"), false, &sent).unwrap()), body("1000m"));
    let note = next_action(body("1000m"), stored("2", "1"), false, &sent).unwrap();
    let noted = |cpu: &str| json!({"metadata": patch_of(&note)["metadata"], "spec": {"cpu": cpu}});
    assert!(next_action(body("1000m"), noted("1"), false, &Sent::default()).is_none());
    assert!(next_action(body("2000m"), noted("1"), false, &Sent::default()).is_some());
    assert!(next_action(body("1000m"), noted("5"), false, &Sent::default()).is_some());
}

#[test]
fn a_body_that_is_never_the_same_twice_does_not_spin() {
    let mut sent = Sent::default();
    let writes = (0..64).map_while(|time| {
        let action = next_action(json!({"spec": {"time": time}}), json!({"spec": {"time": time - 1}}), true, &sent)?;
        sent.note(action, None);
        Some(())
    });
    assert_eq!(writes.count(), 4);
}

#[test]
fn a_merge_keeps_the_owners_and_finalizers_of_others() {
    let body = json!({"metadata": {"ownerReferences": [{"uid": "1", "controller": true}], "finalizers": ["a"]}});
    let current = json!({"metadata": {"ownerReferences": [{"uid": "2"}], "finalizers": ["b", "a"]}});
    let action = next_action(body, current, false, &Sent::default()).unwrap();
    let wanted = json!({"ownerReferences": [{"uid": "2"}, {"uid": "1", "controller": true}], "finalizers": ["b", "a"]});
    assert_eq!(patch_of(&action)["metadata"], wanted);
}

#[test]
fn every_claim_name_gives_a_legal_composite_name_that_is_free() {
    let claim = |name: &str| Object::from(json!({"metadata": {"name": name, "uid": "1"}}));
    let definition = definition("LegacyCluster");
    let first = new_composite_name(&definition, &claim("db"), |_| false);
    assert_eq!((first.len(), &first[..3]), (8, "db-"));
    assert_eq!(new_composite_name(&definition, &claim("db"), |_| false), first);
    assert_ne!(new_composite_name(&definition, &claim("db"), |name| name == first), first);
    let long = new_composite_name(&definition, &claim(&format!("{}.{}", "a".repeat(56), "b".repeat(6))), |_| false);
    assert!(long.len() <= 63 && !long.contains(".-"), "{long}");
}

#[test]
fn tenants_stay_in_their_namespace_whatever_a_reference_says() {
    let composite = Object::from(json!({"metadata": {"namespace": "home"}}));
    let place = json!({"name": "a", "namespace": "other"});
    assert_eq!(key_of(&place, &composite, true), Ok(ObjectKey::new(Some("home"), "a")));
    assert!(key_of(&place, &composite, false).is_err());
}

#[test]
fn quiet_at_rest_a_provider_may_add_to_an_item_yet_a_field_dropped_from_one_is_noticed() {
    let body = |item: Value| json!({"spec": {"rules": [item]}});
    let (wanted, none) = (body(json!({"selector": "a", "port": 1})), Sent::default());
    let mut stored = patch_of(&next_action(wanted.clone(), json!({}), false, &none).unwrap()).clone();
    stored["spec"]["rules"][0]["resolvedId"] = "subnet-1".into();
    assert!(next_action(wanted.clone(), stored.clone(), false, &none).is_none());
    assert!(next_action(body(json!({"selector": "a"})), stored.clone(), false, &none).is_some());
    stored["spec"]["rules"][0]["port"] = 2.into();
    assert!(next_action(wanted, stored, false, &none).is_some());
}

#[test]
fn enforcement_beats_a_reference_which_beats_a_selector_which_beats_the_default() {
    let chosen = |enforced: Option<&str>, spec: Value| {
        let definition = Definition {
            default_composition: Some("b".to_owned()),
            enforced_composition: enforced.map(str::to_owned),
            ..definition("LegacyCluster")
        };
        let composition = |(name, cloud)| Object::from(json!({"metadata": {"name": name, "labels": {"cloud": cloud}}}));
        let all = [("a", "aws"), ("b", "aws"), ("c", "gcp"), ("d", "gcp")].map(composition).into();
        let fitting = Wish::of(&definition, &json!({"spec": spec}).into()).among(&definition, all, |it| it);
        fitting.iter().map(Object::name).collect::<String>()
    };
    let selecting = |cloud: &str| json!({"compositionSelector": {"matchLabels": {"cloud": cloud}}});
    assert_eq!(chosen(Some("d"), json!({"compositionRef": {"name": "a"}})), "d");
    assert_eq!(chosen(None, json!({"compositionRef": {"name": "a"}})), "a");
    assert_eq!(chosen(None, selecting("gcp")), "cd");
    assert_eq!(chosen(None, selecting("aws")), "b");
    assert_eq!(chosen(None, selecting("azure")), "");
    assert_eq!(chosen(None, json!({})), "b");
}
