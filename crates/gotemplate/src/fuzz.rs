//! Random text for the parsers of Go's formats.

use std::cell::Cell;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{
    template::{MissingKey, Template, parse_duration},
    *,
};
use crate::Ambient;

/// `PROPTEST_RNG_SEED` gives other cases.
fn fuzz<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let given = Config::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed };
    let result =
        TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..given }).run(&inputs, |input| {
            test(input);
            Ok(())
        });
    result.unwrap();
}

fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}

fn run(source: &str, data: &Value) -> Option<String> {
    let template = Template::parse(source, "{{", "}}");
    let result = template.and_then(|template| template.execute(data, MissingKey::Invalid, Some(&Ambient::FIXED)));
    result.map_err(|error| assert!(source.get(error.span).is_some(), "an error lies outside {source:?}")).ok()
}

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "59", "2147483647", "9223372036854775807", "99999999999999999999999999999999999999", ".", "-", "+", "_", "e", "E", "0x",
    "0b", "p", "Ki", "Ei", "n", "h", "ms", "µs", "é", " ",
];

#[test]
fn no_text_panics_as_a_number_quantity_or_duration() {
    fuzz(5000, soup(NUMBERS, 6), |text| {
        assert!(parse_quantity(&text).into_iter().chain(parse_float(&text)).all(f64::is_finite));
        if let Some(decimal) =
            text.parse::<i64>().ok().filter(|_| !text.trim_start_matches(['+', '-']).starts_with('0'))
        {
            assert_eq!(parse_integer(&text), Some(decimal));
        }
        let _ =
            (parse_integer(&text), parse_duration(&text), yaml::scalar::resolve(&text), decode_base64(text.as_bytes()));
    });
}

#[test]
fn no_format_panics_printf() {
    let flags = soup(
        &["+", "-", "#", " ", "0", "7", "9999", "99999999999999999999", ".", "*", "[", "]", "[1]", "[2]", "[0]"],
        4,
    );
    let verb = select("vTtbcdoOqxXUeEfFgGsp%é!".chars().collect::<Vec<_>>());
    let format = prop::collection::vec((flags, verb).prop_map(|(flags, verb)| format!("%{flags}{verb}")), 1..3);
    let values = json!([null, true, 0, -7, i64::MIN, u64::MAX, 0xd800, -0.0, 5e-324, 1.7e308, "", "é😀\n", [1, "é"], {"a": [null]}]);
    let arguments = prop::collection::vec(select(values.as_array().unwrap().clone()), 0..4);
    fuzz(5000, (format, arguments), |(format, arguments)| {
        assert!(sprintf(&format!("é{}", format.concat()), &arguments).starts_with('é'));
    });
}

#[test]
fn no_damaged_template_panics() {
    let sound = select(vec![
        r#"{{- range $i, $é := .list }}{{ if eq $i 0 }}{{ continue }}{{ else if $é }}é{{ else }}{{ break }}{{ end }}{{ end -}}"#,
        r#"{{ define "é" }}{{ . | quote }}{{ end }}{{ template "é" .map.a }}{{ block "b" 1 }}{{/* é */}}{{ end }}"#,
        r#"{{ with $x := (index .list 1) }}{{ $x = 'é' }}{{ printf "%c\u00e9\x41\101" $x }}{{ else with 0x1p-2 }}{{ `é` }}{{ end }}"#,
    ]);
    #[rustfmt::skip]
    let piece = soup(&[
        "{{", "}}", "-", " ", "\n", "end", "else", "$", ":=", "=", ",", ".", "(", ")", "|", "\"", "'", "`", "\\", "\\U", "\\x", "\\7",
        "é", "😀", "1", "e", "i", "_", "nil", "/*", "*/",
    ], 2);
    let ran = Cell::new(0);
    fuzz(4000, (sound, prop::collection::vec((0..130_usize, 0..3_usize, piece), 1..3)), |(sound, edits)| {
        let mut text: Vec<char> = sound.chars().collect();
        for (at, cut, piece) in edits {
            let at = at % text.len();
            text.splice(at..text.len().min(at + cut), piece.chars());
        }
        let data = json!({"list": [1, "x", null], "map": {"a": 1}});
        ran.set(ran.get() + u32::from(run(&String::from_iter(text), &data).is_some()));
    });
    assert!(ran.get() > 200, "only {} ran to their end", ran.get());
}

#[test]
fn no_text_panics_a_template_function_that_parses_it() {
    #[rustfmt::skip]
    const VERSIONS: &[&str] = &[
        "1", "0", "18446744073709551615", "1.2.3", ".", "x", "*", "v", "-", "+", " - ", " ", ",", "||", "^", "~", ">=", "!=", "é",
    ];
    #[rustfmt::skip]
    const TIMES: &[&str] = &[
        "2006", "06", "01", "Jan", "January", "Mon", "_2", "002", "15", "3", "04", "05", ".000", ".999", "PM", "MST", "Z07:00", "-0700",
        "Z", "-", ":", " ", "9999", "é", "%",
    ];
    const URLS: &[&str] =
        &["http:", "//", "/", "..", ".", "a", "@", ":", "[", "]", "?", "#", "%", "%4", "%ff", "é", " ", "\n"];
    const PATTERNS: &[&str] =
        &["(", ")", "(?P<a>", "[", "]", "\\", "\\Q", "*", "|", "{", "2}", "$", "${", "1", "a}", "é", "^"];
    const WORDS: &[&str] = &["a", "B", "É", "ß", "İ", "1", "_", "-", " ", "\n", ".", "😀"];
    let calls = [
        (
            VERSIONS,
            &["semverCompare .a .b", "semverCompare .a \"1.2.3\"", "(semver .a).IncMajor", "(semver .a).IncPatch"][..],
        ),
        (TIMES, &["mustToDate .a .b", "toDate .a (date .a now)", "dateInZone .a now .b"]),
        (
            NUMBERS,
            &[
                "dateModify .a now",
                "duration .a",
                "durationRound .a",
                "int .a",
                "addf .a .b",
                "divf .a .b",
                "toDecimal .a",
            ],
        ),
        (URLS, &["urlJoin (urlParse .a)", "clean .a", "dir .a", "base .a", "ext .a", "b32dec .a"]),
        (PATTERNS, &["regexReplaceAll .a .b .b", "regexReplaceAll \"(?P<a>.)\" .a .b", "regexSplit .a .b -1"]),
        (
            WORDS,
            &[
                "camelcase .a",
                "snakecase .a",
                "title .a",
                "swapcase .a",
                "wrap 2 .a",
                "abbrevboth 5 7 .a",
                "substr 1 3 .a",
            ],
        ),
    ];
    for (pieces, calls) in calls {
        let ran = Cell::new(0);
        fuzz(1000, (select(calls.to_vec()), soup(pieces, 6), soup(pieces, 6)), |(call, a, b)| {
            ran.set(ran.get() + u32::from(run(&format!("{{{{{call}}}}}"), &json!({"a": a, "b": b})).is_some()));
        });
        assert!(ran.get() > 10, "only {} of {calls:?} succeeded", ran.get());
    }
}

#[rustfmt::skip]
const YAML: &[&str] = &[
    "a", "é", "1", "yes", "~", ": ", "- ", "? ", ",", " ", "  ", "\n", "\r\n", "\t", "#", "|", ">", "'", "\"", "\\", "{", "}", "[", "]",
    "&a ", "*a", "<<: ", "!!int ", "!!binary ", "!x ", "---", "\n---\n", "...", "%", "\u{feff}", "\u{85}", "\0",
];

#[test]
fn no_text_panics_the_reader_of_manifests() {
    fuzz(4000, soup(YAML, 12), |text| drop((yaml::read_manifests(&text), yaml::read_first(&text))));
}

#[test]
fn what_to_yaml_writes_is_read_back() {
    // Like Go's library, the writer loses a line break at the very start of a text, and leaves `<<` and a tab there bare.
    let text = || soup(YAML, 4).prop_filter("as in Go", |text| !text.starts_with(['\n', '\t']));
    let leaf = prop_oneof![4 => text().prop_map(Value::from), 1 => select(vec![json!(null), json!(true), json!(-3)])];
    let value = leaf.prop_recursive(3, 8, 3, move |inner| {
        let entries = prop::collection::vec((text(), inner.clone()), 0..3);
        prop_oneof![entries.prop_map(Value::from_iter), prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    fuzz(2000, value, |value| {
        let written = yaml::write(&value);
        assert_eq!(yaml::read_first(&written).ok(), Some(value), "{written}");
    });
}
