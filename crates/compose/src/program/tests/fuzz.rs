//! Random text for the template syntax, references, tree forms and the parsers behind functions.

use std::{cell::Cell, net::Ipv4Addr};

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::{Scene, holding, seeded, soup};
use crate::{
    Outcome, Program, check,
    functions::{self, Body},
    syntax::split_path,
};

#[rustfmt::skip]
const SYNTAX: &[&str] = &[
    "{{", "}}", "{{~", "~}}", "{{{", "}}}", "{{{{", "\\", "{{!", "{{!--", "--}}", "{{>", "{{*", "{{#if ", "{{#each ", "{{else}}",
    "{{else if ", "{{^}}", "{{/if}}", "{{/each}}", " as |x y|", "(", ")", "[", "]", "{", "}", ".", "/", "../", "=", "'", "\"",
    " ", "\n", "\r", "\t", "é", "😀", "\u{2028}", "1", "-1e999", "null", "this", "@index", "@", "x", "claim", "resources.later", "dict ",
];

const SOUND: &[&str] = &[
    "é {{claim.spec.text}}\n{{default claim.spec.[a.b/é] 'x\\'é'}}",
    "{{#each claim.spec.list as |x y|}}{{y}}={{this}}{{#if @last}}.{{else if x}},{{else}};{{/if}}{{/each}}",
    "{{toJson (dict é=(list 1 \"é\" [1, {\"a\": null}]) b=claim.spec.list.[0])}}",
    "{{!-- é }} --}} \\{{ {{~upper (concat resources.later.status.é \"é\")~}} ",
];

/// A sound template with some pieces of syntax put in and some characters taken out.
fn damaged() -> impl Strategy<Value = String> {
    (select(SOUND), prop::collection::vec((0..100_usize, 0..3_usize, soup(SYNTAX, 2)), 1..3)).prop_map(
        |(sound, edits)| {
            let mut text: Vec<char> = sound.chars().collect();
            for (at, cut, piece) in edits {
                let at = at % text.len();
                text.splice(at..text.len().min(at + cut), piece.chars());
            }
            String::from_iter(text)
        },
    )
}

/// Checks a tree and, if it compiles, renders it. Says whether it did.
fn survives(tree: Value) -> bool {
    let spec = holding(tree.clone());
    for found in check(&spec, None, &|_| None) {
        if let Some((span, text)) = found.span.clone().zip(tree.as_str()) {
            assert!(text.get(span).is_some(), "{found} lies outside {text:?}");
        }
    }
    let scene = Scene::new(json!({"text": "é", "list": [1, 0, "b"], "map": {"a": {}}}));
    Program::compile(&spec).map(|program| scene.render(&program)).is_ok()
}

fn fuzz(cases: u32, trees: impl Strategy<Value = Value>) {
    let compiled = Cell::new(0);
    let result = seeded(cases).run(&trees, |tree| {
        compiled.set(compiled.get() + u32::from(survives(tree)));
        Ok(())
    });
    result.unwrap();
    assert!(compiled.get() > cases / 20, "only {} of {cases} got past the parser", compiled.get());
}

#[test]
fn no_text_panics_or_is_blamed_outside_its_string() {
    fuzz(3000, prop_oneof![1 => soup(SYNTAX, 10), 3 => damaged()].prop_map(Value::from));
}

#[test]
fn no_tree_of_forms_panics() {
    let keys =
        ["$if", "$then", "$else", "$each", "$do", "$key", "$as", "$merge", "$json", "$literal", "$$", "a", "{{item}}"];
    let leaves = json!([
        null,
        1,
        true,
        "",
        "x",
        "{{claim.spec.list}}",
        "{{claim.spec.map}}",
        "{{item}}",
        "{{index}}",
        "{{claim.no}}"
    ]);
    let tree = select(leaves.as_array().unwrap().clone()).prop_recursive(3, 10, 3, move |inner| {
        let entries = prop::collection::vec((select(keys.to_vec()), inner.clone()), 0..4);
        prop_oneof![3 => entries.prop_map(Value::from_iter), 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    fuzz(2000, tree);
}

#[test]
fn a_reference_is_read_back_field_by_field() {
    let fields = prop::collection::vec(soup(&["a", ".", "/", "[", "é", " ", "0", "'"], 4), 1..4);
    let result = seeded(1000).run(&fields, |fields| {
        let is_bare = |field: &str| !field.is_empty() && field.chars().all(char::is_alphanumeric);
        let written = fields.iter().map(|field| if is_bare(field) { field.clone() } else { format!("[{field}]") });
        prop_assert_eq!(split_path(&Vec::from_iter(written).join(".")), fields);
        Ok(())
    });
    result.unwrap();
}

fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let Body::Plain(run) = functions::find(name).unwrap().body else { panic!("{name} is a form") };
    run(&Vec::from_iter(arguments)).ok()
}

#[test]
fn no_text_panics_a_function_that_parses_it() {
    #[rustfmt::skip]
    let text = || soup(&[
        "0", "1", "9999999999999999999", "170141183460469231731687303715884105728", "2147483648", ".", "-", "+", "e", "E", "Ki", "Ei",
        "n", "é", "10.0.0.0", "::", "/", "/0", "32", "128", "=", "(", "[", "\"", "\\",
    ], 5);
    let number = || select(vec![i64::MIN, -1, 0, 1, 32, 127, 128, 1 << 32, i64::MAX]);
    let result = seeded(3000).run(&(text(), text(), number(), number()), |(a, b, x, y)| {
        for name in ["quantity", "int", "number", "fromJson", "b64dec"] {
            call(name, &[json!(a)]);
        }
        call("quantity", &[json!(a), json!(b)]);
        for network in [a, "::/0".to_owned(), "10.0.0.0/8".to_owned()] {
            call("cidrHost", &[json!(network), json!(x)]);
            call("cidrSubnet", &[json!(network), json!(x), json!(y)]);
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn quantities_and_subnets_agree_with_plain_arithmetic() {
    let units = select(vec![("", 1_i64), ("k", 1000), ("Mi", 1 << 20), ("G", 1_000_000_000), ("e2", 100)]);
    let cases = (-99_999..99_999_i64, units, any::<u32>(), 0..=32_u32, 0..=32_u32, 0..300_u64);
    let result = seeded(1000).run(&cases, |(count, (unit, scale), address, prefix, bits, number)| {
        prop_assert_eq!(call("quantity", &[json!(format!("{count}{unit}"))]), Some(json!(count * scale)));
        let subnet = (prefix + bits <= 32 && number >> bits == 0).then(|| {
            let network = u64::from(address) >> (32 - prefix) << (32 - prefix);
            json!(format!(
                "{}/{}",
                Ipv4Addr::from_bits((network + (number << (32 - prefix - bits))) as u32),
                prefix + bits
            ))
        });
        let network = format!("{}/{prefix}", Ipv4Addr::from_bits(address));
        prop_assert_eq!(call("cidrSubnet", &[json!(network), json!(bits), json!(number)]), subnet);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn no_text_panics_the_check_of_a_format() {
    let formats = [
        "byte",
        "cidr",
        "date",
        "date-time",
        "duration",
        "email",
        "hostname",
        "ipv4",
        "ipv6",
        "quantity",
        "uri",
        "uuid",
    ];
    let text = soup(
        &[
            "2030-02-29",
            "2030-",
            "01",
            "-",
            "T",
            "23:59:59",
            "Z",
            ".",
            "/",
            "::",
            "99999999999",
            "+",
            "é",
            "٣",
            "@",
            "s",
        ],
        7,
    );
    let result = seeded(2000).run(&(select(formats.to_vec()), text), |(format, text)| {
        let schema = json!({"type": "object", "properties": {"a": {"type": "string", "format": format}}});
        let found = crate::schema::conform(&schema, &json!({"a": text}));
        prop_assert!(found.iter().all(|found| found.path.to_string() == "a"));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn the_sound_templates_render() {
    for sound in &SOUND[..3] {
        let scene = Scene::new(json!({"text": "é", "list": [1, 0, "b"]}));
        let outcome = scene.outcome(&Program::compile(&holding(json!(sound))).unwrap(), "it");
        assert!(matches!(outcome, Outcome::Rendered(_)), "{sound}: {outcome:?}");
    }
}
