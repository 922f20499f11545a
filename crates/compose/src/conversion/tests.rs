use corbel_api::{ClaimDefinitionSpec, Object};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::schema::check_definition;

fn map(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

/// Three versions with a move into a new map, a swap, a move onto a field's place, and fields that only one has.
fn versions() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let list = |properties: Value| json!({"type": "array", "items": map(properties)});
    let version = |name: &str, spec: Value, status: Value, moves: Value| {
        let schema = map(json!({"spec": map(spec), "status": map(status)}));
        json!({"name": name, "served": true, "referenceable": name == "v2", "schema": {"openAPIV3Schema": schema}, "conversion": {"moves": moves}})
    };
    json!([
        version(
            "v1",
            json!({"size": text, "a": text, "b": text, "legacy": number, "extra": map(json!({"x": number})), "users": list(json!({"name": text, "old": number}))}),
            json!({"host": text}),
            json!([]),
        ),
        version(
            "v2",
            json!({"compute": map(json!({"size": text, "cores": number})), "a": text, "b": text, "extra": map(json!({"x": number, "legacy": number})), "users": list(json!({"name": text, "new": number}))}),
            json!({"endpoint": map(json!({"host": text}))}),
            json!([
                {"from": "spec.size", "to": "spec.compute.size"},
                {"from": "spec.a", "to": "spec.b"},
                {"from": "spec.b", "to": "spec.a"},
                {"from": "spec.legacy", "to": "spec.extra.legacy"},
                {"from": "status.host", "to": "status.endpoint.host"},
            ]),
        ),
        version(
            "v3",
            json!({"machine": map(json!({"size": text, "zone": text})), "b": text, "members": list(json!({"name": text}))}),
            json!({}),
            json!([{"from": "spec.compute", "to": "spec.machine"}, {"from": "spec.a", "to": "spec.b"}, {"from": "spec.users", "to": "spec.members"}]),
        ),
    ])
}

fn converter() -> Converter {
    Converter::new(&serde_json::from_value::<Vec<DefinitionVersion>>(versions()).unwrap())
}

fn claim(version: &str, mut body: Value) -> Value {
    (body["apiVersion"], body["kind"]) = (format!("example.org/{version}").into(), "Box".into());
    body["metadata"] = json!({"name": "a"});
    body
}

fn values_of(schema: &Value) -> BoxedStrategy<Value> {
    match schema["type"].as_str().unwrap() {
        "string" => "[ab\"{]{0,2}".prop_map(Value::from).boxed(),
        "integer" => (0..3).prop_map(Value::from).boxed(),
        "array" => prop::collection::vec(values_of(&schema["items"]), 0..3).prop_map(Value::from).boxed(),
        _ => {
            let field = |(name, schema): (&String, &Value)| (Just(name.clone()), prop::option::of(values_of(schema)));
            let fields: Vec<_> = schema["properties"].as_object().unwrap().iter().map(field).collect();
            let present = |fields: Vec<(String, Option<Value>)>| {
                fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
            };
            fields.prop_map(present).boxed()
        }
    }
}

fn claims() -> impl Strategy<Value = Value> {
    (0..3usize).prop_flat_map(|index| {
        let version = versions()[index].take();
        values_of(&version["schema"]["openAPIV3Schema"])
            .prop_map(move |body| claim(version["name"].as_str().unwrap(), body))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_round_trip_by_any_way_loses_nothing(original in claims(), way in prop::collection::vec(0..3usize, 1..4)) {
        let converter = converter();
        let mut claim = original.clone();
        for stop in way {
            claim = converter.convert(&claim, &converter.versions[stop].name).unwrap();
            let mut stored = claim.clone();
            drop_unknown_fields(&converter.versions[stop].schema, &mut stored);
            prop_assert_eq!(&stored, &claim, "the API server would prune this");
        }
        let home = Object::from(original.clone()).type_ref();
        prop_assert_eq!(converter.convert(&claim, home.version()).unwrap(), original);
    }
}

#[test]
fn moves_alone_leave_no_annotation() {
    let old = claim("v1", json!({"spec": {"size": "s", "a": "1", "b": "2"}, "status": {"host": "h"}}));
    let new = json!({"spec": {"compute": {"size": "s"}, "a": "2", "b": "1"}, "status": {"endpoint": {"host": "h"}}});
    assert_eq!(converter().convert(&old, "v2").unwrap(), claim("v2", new));
}

#[test]
fn an_edit_at_another_version_keeps_what_that_version_cannot_show() {
    let users = json!([{"name": "ann", "new": 1}, {"name": "bob", "new": 2}]);
    let new = claim("v2", json!({"spec": {"compute": {"size": "s", "cores": 4}, "users": users}}));
    let mut old = converter().convert(&new, "v1").unwrap();
    old["spec"] = json!({"size": "xl", "users": [{"name": "cy"}, {"name": "bob"}]});
    let wanted = json!({"compute": {"size": "xl", "cores": 4}, "users": [{"name": "cy"}, {"name": "bob", "new": 2}]});
    assert_eq!(converter().convert(&old, "v2").unwrap()["spec"], wanted);
}

#[test]
fn a_forged_annotation_cannot_break_a_conversion_or_reach_metadata() {
    let forged = json!({"v2": {"seen": {}, "kept": {"metadata": {"name": "b"}, "kind": "Other"}}}).to_string();
    for annotation in ["{", "[]", r#"{"v2": 1}"#, &forged] {
        let mut old = claim("v1", json!({"spec": {"a": "1"}}));
        old["metadata"]["annotations"] = json!({keys::OTHER_VERSIONS: annotation});
        let new = converter().convert(&old, "v2").unwrap();
        assert_eq!([&new["kind"], &new["metadata"]["name"], &new["spec"]["b"]], ["Box", "a", "1"]);
    }
}

#[test]
fn a_conversion_that_cannot_be_reversed_is_refused() {
    let errors = |conversion: Value| {
        let mut versions = versions();
        versions[1]["conversion"] = conversion;
        let spec = json!({"group": "example.org", "names": {"kind": "Box", "plural": "boxes"}, "versions": versions});
        let definition = json!({"metadata": {"name": "boxes.example.org"}, "spec": spec});
        check_definition(&definition.into()).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(errors(versions()[1]["conversion"].take()), "");
    let moves = |pairs: &[(&str, &str)]| json!({"moves": pairs.iter().map(|(from, to)| json!({"from": from, "to": to})).collect::<Value>()});
    for (conversion, wanted) in [
        (Value::Null, "the schema of `v2` differs from that of `v1`"),
        (moves(&[("spec.sise", "spec.a")]), "did you mean `size`"),
        (moves(&[("spec.users.old", "spec.users.new")]), "only as a whole"),
        (moves(&[("spec.size", "spec.compute.cores")]), "another type"),
        (moves(&[("spec.size", "spec.a"), ("spec.b", "spec.a")]), "overlaps"),
        (moves(&[("spec.size", "status.endpoint.host")]), "between `spec` and `status`"),
        (moves(&[("metadata.name", "spec.a")]), "not a field under"),
    ] {
        let found = errors(conversion);
        assert!(found.contains(wanted), "{wanted}: {found}");
    }
}

#[test]
fn a_value_smuggled_in_the_annotation_does_not_fit() {
    let mut old = claim("v1", json!({"spec": {"size": "s"}}));
    let forged = json!({"v2": {"seen": {}, "kept": {"spec": {"compute": {"cores": "many"}}}}});
    old["metadata"]["annotations"] = json!({keys::OTHER_VERSIONS: forged.to_string()});
    assert!(converter().misfit(&converter().convert(&old, "v2").unwrap(), "v2").unwrap().contains("cores"));
}

#[test]
fn no_data_lost_an_edit_of_the_moves_is_judged_at_every_version() {
    let [old, mut new] = [(); 2].map(|()| serde_json::from_value::<Vec<DefinitionVersion>>(versions()).unwrap());
    new[1].conversion.as_mut().unwrap().moves.remove(0);
    let stored = claim("v2", json!({"spec": {"compute": {"size": "s"}}}));
    assert_eq!(SchemaEdit::new(&old, &new).unwrap().misfits(&stored.into()), ["as v1 it would lose `spec.size`"]);
}

#[test]
fn the_versions_of_a_definitions_own_crd_are_no_edit_of_it() {
    let mut versions = versions();
    versions[1]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = json!([{"rule": "has(self.spec)"}]);
    let spec = json!({"group": "example.org", "names": {"kind": "Thing", "plural": "things"}, "versions": versions});
    let definition: ClaimDefinitionSpec = serde_json::from_value(spec).unwrap();
    let installed = DefinitionVersion::all_of(&definition.crd_to_install().into());
    assert!(SchemaEdit::new(&installed, &definition.versions).is_none());
}
