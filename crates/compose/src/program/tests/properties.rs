//! What holds for any template and any claim.

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::{Scene, holding, seeded};
use crate::{Diagnostic, Outcome, Program, check, functions};

/// Text that means something to YAML, JSON, Handlebars or the tree forms.
fn awkward_text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let pieces = select(vec![
        "\n", "\n---\n", "\r\n", ": ", "- ", " #", "\"", "'", "\\", "\0", "{", "}", "[", "]", ",", "&a", "*a", "<<", "!!int ",
        "{{", "}}", "{{claim.spec}}", "{{#each x}}", "$if", "$merge", "$$", "true", "null", "1", "1e3", "~", " ", "é", "\u{2028}",
    ]);
    let piece = prop_oneof![4 => pieces.prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

/// A template that reads `text`, with what it must give. The second is built without the evaluator.
fn template_and_result(text: String) -> impl Strategy<Value = (Value, Value)> {
    let leaves = select(vec![
        (json!("{{claim.spec.text}}"), json!(text)),
        (json!("a: {{claim.spec.text}}\nb: c"), json!(format!("a: {text}\nb: c"))),
        (json!("{{default claim.spec.missing claim.spec.text}}"), json!(text)),
        (json!("{{#if claim.spec}}{{claim.spec.text}}{{/if}}"), json!(text)),
        (json!("{{#each claim.spec.list}}[{{this}}]{{/each}}"), json!(format!("[{text}]"))),
        (json!("{{fromJson (toJson claim.spec.text)}}"), json!(text)),
        (json!("{{dict claim.spec.text 1}}"), json!({&text: 1})),
        (json!("{{claim.spec.map}}"), json!({&text: text})),
        (json!({"$each": "{{claim.spec.map}}", "$key": "{{index}}", "$do": "{{item}}"}), json!({&text: text})),
        (json!({"$merge": "{{claim.spec.map}}"}), json!({&text: text})),
    ]);
    leaves.prop_recursive(4, 16, 2, move |inner| {
        let text = text.clone();
        (inner.clone(), inner, 0..7).prop_map(move |((a, a_gives), (b, b_gives), form)| match form {
            0 => (json!([a, b]), json!([a_gives, b_gives])),
            1 => (json!({"a": a, "b": b}), json!({"a": a_gives, "b": b_gives})),
            2 => (json!({"{{claim.spec.text}}": a}), json!({&text: a_gives})),
            3 => (json!({"$if": "{{claim.spec.missing}}", "$then": a, "$else": b}), b_gives),
            4 => (json!({"all": {"$each": "{{claim.spec.list}}", "$do": a}}), json!({"all": [a_gives]})),
            5 => (json!({"$merge": {"a": a}, "b": b}), json!({"a": a_gives, "b": b_gives})),
            _ => (json!({"$json": a}), json!(a_gives.to_string())),
        })
    })
}

#[test]
fn no_claim_value_changes_the_shape_of_the_output() {
    let cases = awkward_text().prop_flat_map(|text| (Just(text.clone()), template_and_result(text)));
    let result = seeded(300).run(&cases, |(text, (template, expected))| {
        let program = Program::compile(&holding(template)).unwrap();
        let scene = Scene::new(json!({"text": text, "list": [text], "map": {&text: text}}));
        prop_assert_eq!(scene.outcome(&program, "it"), Outcome::Rendered(expected));
        Ok(())
    });
    result.unwrap();
}

/// Any calls of the functions whose results the checker can tell, well-typed or not.
fn expression() -> impl Strategy<Value = String> {
    const TRUSTED: [&str; 10] =
        ["lookup", "get", "pluck", "first", "last", "capture", "fromJson", "flatten", "concat", "div"];
    let all: Vec<_> = functions::all().filter(|function| !TRUSTED.contains(&function.name)).collect();
    let guards = ["if", "and", "or", "not", "default", "optional", "present", "eq", "list"];
    let guards: Vec<_> = guards.into_iter().filter_map(functions::find).collect();
    let fields = select(vec!["name", "size", "count", "zones", "host", "backup", "backup.days"]);
    let leaf = prop_oneof![
        4 => fields.prop_map(|field| format!("claim.spec.{field}")),
        1 => select(vec!["'small'", "0", "2", "true"]).prop_map(str::to_owned),
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        let function = prop_oneof![select(all.clone()), select(guards.clone())];
        (function, prop::collection::vec(inner, 3), 1..=3_usize).prop_map(|(function, arguments, wanted)| {
            let count = (wanted..=3).chain(1..wanted).find(|count| function.takes(*count)).unwrap();
            format!("({} {})", function.name, arguments[..count].join(" "))
        })
    })
}

#[test]
fn what_passes_the_check_meets_no_absent_field_and_no_wrong_type() {
    let definition = json!({"group": "example.org", "names": {"kind": "Thing", "plural": "things"}, "versions": [{
        "name": "v1", "served": true, "referenceable": true,
        "schema": {"openAPIV3Schema": {"properties": {"spec": {"required": ["name", "size", "count", "zones"], "properties": {
            "name": {"type": "string"},
            "size": {"type": "string", "enum": ["small", "large"]},
            "count": {"type": "integer"},
            "zones": {"type": "array", "items": {"type": "string"}},
            "host": {"type": "string"},
            "backup": {"type": "object", "properties": {"days": {"type": "integer"}}},
        }}}}},
    }]});
    let definition = serde_json::from_value(definition).unwrap();
    let claims = [
        json!({"name": "", "size": "small", "count": 0, "zones": []}),
        json!({"name": "a", "size": "large", "count": 1, "zones": ["a"], "backup": {}}),
        json!({"name": "a", "size": "small", "count": 2, "zones": ["a"], "host": "", "backup": {"days": 0}}),
        json!({"name": "a", "size": "large", "count": 2, "zones": [], "host": "h"}),
    ];
    let passed = std::cell::Cell::new(0);
    let result = seeded(500).run(&expression(), |expression| {
        let spec = holding(json!({"a": format!("{{{{list {expression}}}}}")}));
        if check(&spec, Some(&definition), &|_| None).iter().any(Diagnostic::is_error) {
            return Ok(());
        }
        passed.set(passed.get() + 1);
        let program = Program::compile(&spec).unwrap();
        for claim in &claims {
            if let Outcome::Failed(why) = Scene::new(claim.clone()).outcome(&program, "it") {
                prop_assert!(!why.contains("is absent") && !why.contains(", but "), "{claim}: {why}");
            }
        }
        Ok(())
    });
    result.unwrap();
    assert!(passed.get() > 50, "only {} expressions passed the check", passed.get());
}
