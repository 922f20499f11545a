use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Scene, holding, yaml};
use crate::{Outcome, Program, functions};

fn evaluate(tree: Value) -> Outcome<Value> {
    let program = Program::compile(&holding(tree.clone())).unwrap_or_else(|errors| panic!("{tree}: {errors:#?}"));
    let claim = json!({
        "size": 3, "name": "Ab", "off": false, "empty": "", "nothing": null, "zones": ["a", "b"],
        "tags": {"x/y": "1", "z": "2"}, "ports": [{"name": "http", "port": 80}, {"name": "dns", "port": 53, "udp": true}],
    });
    Scene::new(claim).outcome(&program, "it")
}

fn expression(text: &str) -> Outcome<Value> {
    evaluate(format!("{{{{{text}}}}}").into())
}

#[track_caller]
fn assert_fails(outcome: Outcome<Value>, part: &str) {
    assert!(matches!(&outcome, Outcome::Failed(why) if why.contains(part)), "{outcome:?} lacks {part:?}");
}

#[test]
fn functions_give_typed_values() {
    let cases = [
        ("claim.spec.size", json!(3)),
        ("claim.spec.zones.[1]", json!("b")),
        ("claim.spec.tags.[x/y]", json!("1")),
        ("default claim.spec.missing claim.spec.nothing 20", json!(20)),
        ("default claim.spec.off true", json!(false)),
        ("default claim.spec.empty 'x'", json!("")),
        ("default (upper claim.spec.missing) 'x'", json!("x")),
        ("if claim.spec.missing 1 [2]", json!([2])),
        ("and claim.spec.size (not claim.spec.empty) (or false claim.spec.zones)", json!(true)),
        (
            "list (eq 1 1.0) (ne 'a' 'a') (eq claim.spec.missing 'a') (present claim.spec.off)",
            json!([true, false, false, true]),
        ),
        (
            "list (lt 1 2) (lte 2 2) (gt 9007199254740993 9007199254740992) (gte 1.5 2)",
            json!([true, true, true, false]),
        ),
        ("list (add 1 2 3) (sub 1 2) (mul 20 1.5) (div 7 2) (div 6 2) (mod -1 3)", json!([6, -1, 30, 3.5, 3, 2])),
        ("list (min 3 1.5) (max 3 4) (floor 1.9) (ceil 1.1) (round 2.5)", json!([1.5, 4, 1, 2, 3])),
        ("list (int '42') (number '0.5') (string 5432)", json!([42, 0.5, "5432"])),
        (
            "list (quantity '1536Mi' 'Gi') (quantity '0.1' 'm') (quantity '1e3') (quantity '2E')",
            json!([1.5, 100, 1000, 2_000_000_000_000_000_000_i64]),
        ),
        ("list (lower 'A') (upper 'a') (trim ' a ') (truncate 'äbc' 2)", json!(["a", "A", "a", "äb"])),
        ("list (trimPrefix 'aab' 'a') (trimSuffix 'ab' 'b') (replace 'a-b' '-' '_')", json!(["ab", "a", "a_b"])),
        ("list (startsWith 'ab' 'a') (endsWith 'ab' 'a') (matches 'a1' '^[a-z][0-9]$')", json!([true, false, true])),
        (
            r"list (capture 'a12' '\\d+') (capture 'a:b' '(.):(.)' 2) (default (capture 'a' 'b') '')",
            json!(["12", "b", ""]),
        ),
        (
            "list (condition (dict status=(dict conditions=(list (dict type='A' status='True')))) 'A') (condition claim 'A')",
            json!(["True", "Unknown"]),
        ),
        ("list (split 'a,b' ',') (split '' ',') (join [1, 2] '-')", json!([["a", "b"], [], "1-2"])),
        ("list (concat 'a' 1) (concat [1] [2]) (len 'äb') (len claim.spec.tags)", json!(["a1", [1, 2], 2, 2])),
        ("list (contains [1] 1) (contains claim.spec.tags 'q') (contains 'abc' 'b')", json!([true, false, true])),
        ("list (keys claim.spec.tags) (values claim.spec.tags)", json!([["x/y", "z"], ["1", "2"]])),
        ("list (pick claim.spec.tags 'z') (without claim.spec.tags 'z')", json!([{"z": "2"}, {"x/y": "1"}])),
        ("list (first [1, 2]) (last [1, 2]) (range 2) (range 1 3) (list)", json!([1, 2, [0, 1], [1, 2], []])),
        ("sort (unique (flatten [[10, 9], 9]))", json!([9, 10])),
        ("concat (optional claim.spec.missing) [1]", json!([1])),
        ("pluck claim.spec.ports 'port'", json!([80, 53])),
        ("list (lookup claim.spec.ports 1 'name') (get claim.spec 'tags.[x/y]')", json!(["dns", "1"])),
        ("merge (dict a=(dict 'b' 1) c=[1]) (dict a=(dict d=2) c=[2])", json!({"a": {"b": 1, "d": 2}, "c": [2]})),
        ("fromJson (toJson claim.spec.zones)", json!(["a", "b"])),
        ("list (b64enc 'hi') (b64dec 'aGk=') (urlEncode 'a b/@:~')", json!(["aGk=", "hi", "a%20b%2F%40%3A~"])),
        ("list (truncate (sha1 'abc') 8) (truncate (sha256 'abc') 8)", json!(["a9993e36", "ba7816bf"])),
        ("list (cidrSubnet '10.1.0.0/16' 2 3) (cidrHost '10.1.2.0/24' 5)", json!(["10.1.192.0/18", "10.1.2.5"])),
        ("cidrSubnet 'fd00::/56' 8 255", json!("fd00:0:0:ff::/64")),
        ("childName 'later'", json!("db-later")),
    ];
    for (text, expected) in cases {
        assert_eq!(expression(text), Outcome::Rendered(expected), "{text}");
    }
}

#[test]
fn strings_and_blocks_keep_types_and_roots() {
    let cases = [
        ("{{claim.spec.name}} <{{claim.spec.size}}>", json!("Ab <3>")),
        ("{{claim.spec.size}} {{claim.spec.size}}", json!("3 3")),
        (" {{claim.spec.size}}", json!(" 3")),
        ("{{#if claim.spec.off}}x{{else if claim.spec.size}}{{claim.spec.size}}{{else}}y{{/if}}", json!(3)),
        ("a{{#unless claim.spec.size}}b{{/unless}}{{optional claim.spec.missing}}{{! note }}", json!("a")),
        (
            "{{#each claim.spec.zones}}{{claim.spec.name}}{{this}}{{@index}}{{#unless @last}},{{/unless}}{{/each}}",
            json!("Aba0,Abb1"),
        ),
        (
            "{{#each claim.spec.tags as |v k|}}{{#each claim.spec.zones}}{{k}}{{v}}{{item}};{{/each}}{{/each}}",
            json!("x/y1a;x/y1b;z2a;z2b;"),
        ),
        (r"\{{claim.spec.size}}", json!("{{claim.spec.size}}")),
    ];
    for (text, expected) in cases {
        assert_eq!(evaluate(text.into()), Outcome::Rendered(expected), "{text}");
    }
}

#[test]
fn tree_forms_build_trees() {
    let tree = yaml(
        r#"
        "{{claim.spec.name}}-key": {$if: "{{claim.spec.off}}", $then: 1, $else: 2}
        dropped: {$if: "{{claim.spec.missing}}", a: 1}
        omitted: "{{optional claim.spec.missing}}"
        list:
        - "{{optional claim.spec.missing}}"
        - {$each: "{{claim.spec.ports}}", $if: "{{not item.udp}}", port: "{{item.port}}"}
        - {$each: "{{claim.spec.missing}}", $if: "{{claim.spec.missing}}", $do: "{{item}}"}
        - {$each: "{{claim.spec.zones}}", $if: "{{claim.spec.size}}", $do: ["{{index}}"]}
        filtered: {$each: "{{claim.spec.ports}}", $if: ["{{item.udp}}", "{{claim.spec.size}}"], $do: "{{item.port}}"}
        map: {$each: "{{claim.spec.ports}}", $as: [p, i], $key: "{{p.name}}", $do: "{{i}}"}
        merged: {$merge: ["{{claim.spec.tags}}", "{{optional claim.spec.missing}}"], z: ours}
        policy: {$json: {Resource: '"{{claim.spec.name}}'}}
        raw: {$literal: {$if: "{{x}}"}}
        $$ref: 1
        "#,
    );
    let expected = json!({
        "filtered": [53], "Ab-key": 2, "list": [{"port": 80}, [0], [1]], "map": {"http": 0, "dns": 1}, "merged": {"x/y": "1", "z": "ours"},
        "policy": r#"{"Resource":"\"Ab"}"#, "raw": {"$if": "{{x}}"}, "$ref": 1,
    });
    assert_eq!(evaluate(tree), Outcome::Rendered(expected));
}

#[test]
fn unknown_passes_through_everything() {
    let unknown = "resources.later.status.x";
    let trees = [
        "{{default X 1}}",
        "{{optional X}}",
        "{{present X}}",
        "{{if X 1 2}}",
        "{{not X}}",
        "{{eq X 1}}",
        "{{or X true}}",
        "{{add claim.spec.missing X}}",
        "a{{X}}",
        "{{#each X}}a{{/each}}",
        "{{lookup claim.spec.tags X}}",
        "{{toJson (list X)}}",
    ];
    for tree in trees {
        let outcome = evaluate(tree.replace('X', unknown).into());
        assert!(matches!(&outcome, Outcome::Waiting(cause) if cause.to_string() == unknown), "{tree}: {outcome:?}");
    }
}

#[test]
fn no_data_lost_absent_values_fail_and_name_their_path() {
    let failure = Outcome::Failed("spec.b[0]: `claim.spec.missing` is absent".to_owned());
    assert_eq!(evaluate(json!({"a": "{{resources.later.status.x}}", "b": ["x{{claim.spec.missing}}"]})), failure);
    assert_fails(evaluate(json!({"$merge": "{{claim.spec.missing}}"})), "is absent");
    assert_fails(evaluate(json!({"{{claim.spec.missing}}": 1})), "is absent");
    assert_fails(evaluate(json!([{"$each": "{{claim.spec.missing}}", "$do": 1}])), "is absent");
    assert_fails(expression("upper (optional claim.spec.missing)"), "is absent");
    assert_fails(expression("lookup claim.spec.tags claim.spec.name"), r#"the key "Ab" is not there"#);
    assert_fails(expression("claim.spec.nothing"), "is absent");
}

#[test]
fn bad_values_fail_with_their_cause() {
    let cases = [
        ("add claim.spec.name 1", "`add` needs a number, but `claim.spec.name` is a string"),
        ("div 1 0", "a divisor other than zero"),
        ("mul 9223372036854775807 2", "out of range"),
        ("int '1.5'", r#"a whole number, not "1.5""#),
        ("quantity '5GB'", "a quantity such as"),
        ("cidrSubnet '10.0.0.0/16' 2 4", "fits the bits"),
        ("cidrSubnet '10.0.0.0/30' 3 0", "no more bits"),
        ("dict 'Ab' 1 claim.spec.name 2", r#"the key "Ab" is given twice"#),
    ];
    for (text, part) in cases {
        assert_fails(expression(text), part);
    }
    assert_fails(evaluate("x{{claim.spec.zones}}".into()), "a list, which cannot be written as text");
}

#[test]
fn limits_end_runaway_templates() {
    let each = |body: &str| format!("{{{{#each (range 1000)}}}}{body}{{{{/each}}}}");
    assert_fails(evaluate(each(&each(&each(""))).into()), "steps");
    assert_fails(evaluate(each(&each("0123456789")).into()), "bytes");
    assert_fails(expression("range 1001"), "1000 items");
    assert_fails(evaluate(json!({"$each": "{{concat (range 1000) [1]}}", "$do": 1})), "1000 items");
    assert_fails(expression("replace (join (range 1000) ',') ',' (join (range 1000) ',')"), "bytes");
}

#[test]
fn the_reference_lists_exactly_the_functions_that_exist() {
    let page = include_str!("../../../../../docs/reference/language.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Functions")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let listed: BTreeSet<String> = cells.flat_map(|(cell, _)| cell.split("`, `")).map(|it| format!("`{it}`")).collect();
    assert_eq!(listed, functions::all().map(ToString::to_string).collect());
}
