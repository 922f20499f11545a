use corbel_api::{Scope, TypeRef};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn lines(found: &[Diagnostic]) -> String {
    let line =
        |found: &Diagnostic| format!("{}: {}; {}\n", found.path, found.message, found.help.as_deref().unwrap_or(""));
    found.iter().map(line).collect()
}

fn admit_spec(schema: &str, spec: &str) -> (Value, Vec<Diagnostic>) {
    let schema = json!({"type": "object", "properties": {"spec": yaml(schema)}});
    let object = json!({"apiVersion": "a.org/v1", "kind": "A", "metadata": {"name": "a"}, "spec": yaml(spec)});
    let (mut object, found) = admit(&schema, &object);
    (object["spec"].take(), found)
}

fn definition(field: &str) -> Value {
    let spec = json!({"type": "object", "properties": {"a": yaml(field)}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "corbel.dev/v1alpha1",
        "kind": "ClaimDefinition",
        "metadata": {"name": "things.example.org"},
        "spec": {
            "group": "example.org",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": schema}],
        },
    })
}

#[track_caller]
fn assert_finds(found: &[Diagnostic], wanted: &str) {
    let text = lines(found);
    assert!(text.contains(wanted) && found.len() == usize::from(!wanted.is_empty()), "wanted {wanted:?}, got:\n{text}");
}

#[test]
fn defaults_apply_inside_defaults_and_replace_nulls() {
    let schema = "{type: object, properties: {
        a: {type: object, default: {}, properties: {b: {type: integer, default: 1}}},
        c: {type: string, default: x}, d: {type: string}, e: {type: string, nullable: true, default: x},
        f: {type: array, items: {type: integer, default: 2}}}}";
    let (spec, found) = admit_spec(schema, "{c: null, d: null, e: null, f: [null]}");
    assert_eq!((spec, found), (json!({"a": {"b": 1}, "c": "x", "e": null, "f": [2]}), vec![]));
}

#[test]
fn values_are_judged_as_the_api_server_judges_them() {
    let rule = |rule: &str| format!("{{type: object, properties: {{a: {{type: integer}}}}, {RULES}: [{rule}]}}");
    let cases = [
        ("{type: object, properties: {size: {type: string}}}", "{szie: a}", "did you mean `size`?"),
        ("{type: object, properties: {p: {type: object, properties: {size: {}}}}}", "{size: a}", "under `p`"),
        ("{type: object, x-kubernetes-preserve-unknown-fields: true}", "{a: {b: 1}}", ""),
        ("{type: object, required: [a], properties: {a: {type: string}}}", "{a: null}", "required field `a`"),
        ("{type: string}", "16", "must be a string, but is an integer; put it in quotes"),
        ("{type: integer}", "'16'", "remove the quotes"),
        ("{type: integer}", "1.5", "must be an integer"),
        ("{x-kubernetes-int-or-string: true}", "true", "an integer or a string"),
        ("{type: string, enum: [small, large]}", "smal", "did you mean `small`?"),
        ("{type: integer, minimum: 1, exclusiveMinimum: true}", "1", "more than 1"),
        ("{type: number, multipleOf: 0.1}", "0.3", ""),
        ("{type: string, maxLength: 2}", "éé", ""),
        (r"{type: string, pattern: '^\d+$'}", "'٣'", "must match"),
        (r"{type: string, pattern: '^{a}[[&&]\w{1,2}$'}", "'{a}&b'", ""),
        ("{type: string, format: date}", "'2023-02-29'", "must be a date"),
        ("{type: array, items: {type: string}, x-kubernetes-list-type: set}", "[a, a]", "same value as `spec[0]`"),
        ("{type: array, items: {type: string}}", "[null]", "but is null"),
        ("{type: integer, oneOf: [{minimum: 1}, {minimum: 2}]}", "3", "exactly one"),
        (&rule("{rule: self.a > 1, message: too few, fieldPath: .a}"), "{a: 1}", "`spec.a` is invalid: too few"),
        (&rule("{rule: self.a > 1}"), "{}", "No such key"),
        (&rule("{rule: 1 / self.a > 1}"), "{a: 0}", "by zero"),
        (&rule("{rule: self == oldSelf}"), "{a: 1}", ""),
        (&rule("{rule: self.?a.orValue(1) > 1}"), "{}", "cannot be run offline"),
    ];
    for (schema, spec, wanted) in cases {
        assert_finds(&admit_spec(schema, spec).1, wanted);
    }
}

#[test]
fn metadata_follows_the_rules_that_no_schema_states() {
    let cases = [
        ("{name: a, creationTimestamp: null, annotations: {A.org/b: ''}}", ""),
        ("{generateName: a-}", ""),
        ("{}", "has no name"),
        ("{name: My_DB}", "not a valid name"),
        ("{name: a, lables: {}}", "did you mean `labels`?"),
        ("{name: a, labels: {a: 1}}", "must be a string"),
        ("{name: a, labels: {a: b c}}", "not a valid label value"),
        ("{name: a, labels: {a/b/c: d}}", "not a valid key"),
    ];
    for (metadata, wanted) in cases {
        let object = json!({"apiVersion": "a.org/v1", "kind": "A", "metadata": yaml(metadata)});
        assert_finds(&admit(&json!({"type": "object"}), &object).1, wanted);
    }
}

#[test]
fn a_schema_must_be_structural() {
    let cases = [
        ("{type: string, default: a, enum: [a], description: null}", ""),
        ("{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}", ""),
        ("{description: a}", "has no `type`"),
        ("{type: int}", "properties.a.type: `type` cannot be \"int\""),
        ("{type: string, maxlength: 1}", "did you mean `maxLength`?"),
        ("{type: string, required: true}", "`required` must be a list"),
        ("{type: array}", "has no `items`"),
        ("{type: object, $ref: x}", "does not support `$ref`"),
        ("{type: object, required: [bb], properties: {b: {type: string}}}", "did you mean `b`?"),
        ("{type: object, properties: {b: {type: string}}, additionalProperties: false}", "cannot stand beside"),
        ("{type: string, pattern: '(?=a)'}", "not a valid pattern"),
        ("{type: string, anyOf: [{default: a}]}", "cannot be inside"),
        ("{type: integer, minimum: 20, default: 10}", "a.default: `default` must be at least 20"),
        ("{type: object, default: {}, required: [b], properties: {b: {type: string, default: c}}}", "lacks"),
        ("{type: string, x-kubernetes-validations: [{rule: 'self =='}]}", "not valid CEL"),
        (
            "{type: object, properties: {min: {type: integer}}, x-kubernetes-validations: [{rule: has(self.mni)}]}",
            "`min`?",
        ),
    ];
    for (field, wanted) in cases {
        assert_finds(&check_definition(&definition(field).into()), wanted);
    }
}

#[test]
fn a_definition_must_be_one_that_corbel_can_serve() {
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties";
    let version = |field: &str, referenceable: bool| {
        let mut version = definition(field)["spec"]["versions"][0].take();
        (version["name"], version["referenceable"]) = (json!("v2"), json!(referenceable));
        json!([definition("{type: string}")["spec"]["versions"][0], version])
    };
    let cases = [
        ("/metadata/name", json!("thing"), "name it `things.example.org`"),
        ("/spec/names/kind", json!("My Thing"), "not a valid name"),
        ("/spec/versions/0/referenceable", json!(false), "no version is referenceable"),
        ("/spec/versions/0/served", json!(false), "must be served"),
        ("/spec/versions", version("{type: string}", true), "only one version"),
        ("/spec/versions", version("{type: string, description: new}", false), ""),
        ("/spec/versions", version("{type: integer}", false), "differs from that of `v1`"),
        (fields, yaml("{spec: {properties: {deletionPolicy: {type: string}}}}"), "Corbel adds it"),
        (fields, yaml("{status: {properties: {conditions: {type: string}}}}"), "Corbel adds it"),
        (fields, yaml("{spec: {type: string}}"), "must be a map"),
    ];
    for (pointer, value, wanted) in cases {
        let mut definition = definition("{type: string}");
        *definition.pointer_mut(pointer).unwrap() = value;
        assert_finds(&check_definition(&definition.into()), wanted);
    }
}

#[test]
fn built_in_schemas_are_whole_and_take_quantities() {
    for type_ref in builtin_types() {
        assert!(!builtin_schema(type_ref).unwrap().to_string().contains("$ref"), "{type_ref}");
    }
    assert_eq!(builtin_scope(&TypeRef::new("v1", "Namespace")), Some(Scope::Cluster));
    assert_eq!(builtin_scope(&TypeRef::secret()), Some(Scope::Namespaced));
    let quota =
        yaml("{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {a: 0.5, b: 1Gi, c: 1GB}}}");
    let schema = builtin_schema(&TypeRef::new("v1", "ResourceQuota")).unwrap();
    assert_finds(&admit(&schema, &quota).1, "`spec.hard.c` must be a quantity");
}

#[test]
fn the_largest_rules_fit_on_a_threads_stack() {
    for size in [16, 64, 150, 490, 990, 20_000] {
        let rules = [
            format!("self{} > 0", "+1".repeat(size)),
            format!("{}true", "!".repeat(size * 2)),
            format!("{}true{}", "(".repeat(size), ")".repeat(size)),
            format!("{}true", "1<2?true:".repeat(size)),
            format!("true{}", "&&true".repeat(size)),
        ];
        for rule in rules {
            let field = json!({"type": "integer", "default": 1, RULES: [{"rule": rule}]});
            assert_finds(&check_definition(&definition(&field.to_string()).into()), "");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_rule_or_pattern_panics(text in r#"(self|has|\.all|[-+!?:,.'"\\{}\[\]()é1 &|=@]){1,8}"#) {
        let field = json!({"type": "string", "default": "a", "pattern": text, RULES: [{"rule": text}]});
        let found = check_definition(&definition(&field.to_string()).into());
        prop_assert!(found.iter().all(|found| found.path.to_string().contains("properties.a")));
    }
}
