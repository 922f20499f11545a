use std::fs;

use corbel_compose::{Diagnostic, FieldPath};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{files::read_paths, objects::*};
use crate::{document::Document, report::Report};

const HEAD: &str = "apiVersion: v1\nkind: Any\n";

fn read(body: &str) -> Reading {
    read_documents("f.yaml", format!("{HEAD}{body}"))
}

fn reports(reading: &Reading) -> Vec<String> {
    reading.reports.iter().map(Report::to_string).collect()
}

#[track_caller]
fn assert_only_report(reading: &Reading, start: &str) {
    let reports = reports(reading);
    assert!(reports.len() == 1 && reports[0].starts_with(start), "{reports:#?}");
}

fn kinds(reading: &Reading) -> Vec<&str> {
    reading.documents.iter().map(|document| document.object.kind()).collect()
}

#[test]
fn every_encoding_and_line_ending_gives_the_same_object() {
    let text = format!("{HEAD}data: |\n  é😀\n  b\n");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let files: [Vec<u8>; 5] = [
        text.clone().into(),
        text.replace('\n', "\r").into(),
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for file in files {
        assert_eq!(read_documents("f", file).into_objects().unwrap()[0]["data"], "é😀\nb\n");
    }
}

#[test]
fn an_encoding_that_cannot_be_told_is_named_as_the_cause() {
    let unmarked: Vec<u8> = HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf_32 = format!("\u{feff}{HEAD}").chars().flat_map(|character| u32::from(character).to_le_bytes()).collect();
    for content in [unmarked, utf_32] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, content).unwrap();
        let cause = format!("{}:1:1: this is neither UTF-8 nor UTF-16 with a byte-order mark", file.path().display());
        assert_only_report(&read_paths(&[file.path().to_owned()]), &cause);
    }
}

#[test]
fn a_legacy_encoding_is_an_error_only_in_a_value() {
    assert_eq!(reports(&read_documents("f", [HEAD.as_bytes(), b"# caf\xe9\n"].concat())), [""; 0]);
    let reading = read_documents("f", [HEAD.as_bytes(), b"a: caf\xe9\n"].concat());
    assert_only_report(&reading, "f:3:4: this text is not valid UTF-8");
}

#[test]
fn scalars_read_as_kubectl_reads_them_and_surprises_warn() {
    let cases = [
        ("true", json!(true), false),
        ("no", json!(false), true),
        ("On", json!(true), true),
        ("tRue", json!("tRue"), true),
        ("0644", json!(420), true),
        ("0o644", json!(420), false),
        ("089", json!(89), true),
        ("012345678901", json!(12345678901u64), true),
        ("1_000", json!(1000), false),
        ("1.10", json!(1.1), true),
        ("1.0", json!(1), false),
        (".5", json!(0.5), false),
        ("12e3", json!(12000), true),
        ("1:30", json!("1:30"), false),
        ("2001-12-14", json!("2001-12-14"), false),
        ("'no'", json!("no"), false),
        ("!!str 1", json!("1"), false),
        ("!Ref x", json!("x"), true),
        ("~", json!(null), false),
    ];
    for (text, value, warns) in cases {
        let reading = read(&format!("a: {text}\n"));
        assert_eq!((&reading.documents[0].object["a"], reading.reports.len()), (&value, usize::from(warns)), "{text}");
    }
    assert_only_report(&read("a: .inf\n"), "f.yaml:3:4: Kubernetes has no number `.inf`");
    assert_eq!(read("on: 1\n").documents[0].object["true"], 1);
}

#[test]
fn the_last_of_a_repeated_key_wins_with_a_warning() {
    let reading = read("a: {b: 1}\na: {c: 2}\n");
    assert_eq!(reading.documents[0].object["a"], json!({"c": 2}));
    assert_only_report(&reading, "f.yaml:4:1: `a` is repeated, so its value on line 3 is lost");
}

#[test]
fn merge_keys_apply_in_order() {
    let reading = read("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {<<: [*a, *b], p: 3}\nd: {p: 3, <<: *a}\n");
    assert_eq!(reading.documents[0].object["c"], json!({"p": 3, "q": 1, "r": 2}));
    assert_eq!(reading.documents[0].object["d"], json!({"p": 1, "q": 1}));
    assert_only_report(&reading, "f.yaml:6:5: `p` is overwritten");
}

#[test]
fn lists_json_streams_and_empty_documents_are_unpacked() {
    let yaml = "# top\n%YAML 1.1\n---\n---\n# only a comment\n--- # list\napiVersion: v1\nkind: List\nitems:\n\
                - {apiVersion: v1, kind: A}\n- {apiVersion: v1, kind: PodList, items: [{}]}\n...\n---\n\u{feff}apiVersion: v1\nkind: B";
    let reading = read_documents("f", yaml);
    assert_eq!((kinds(&reading), reports(&reading)), (vec!["A", "Pod", "B"], vec![]));
    let json = "{\n\t\"apiVersion\":\"v1\",\n\t\"kind\":\"A\",\"a\":\"\\/\\ud83d\\ude00\"\n}\n{\"apiVersion\":\"v1\",\"kind\":\"B\"}";
    let reading = read_documents("f", json);
    assert_eq!((kinds(&reading), &reading.documents[0].object["a"]), (vec!["A", "B"], &json!("/😀")));
}

#[test]
fn an_unquoted_expression_is_told_to_get_quotes() {
    let cases = [
        ("a: {{claim.spec.size}}\n", "3:4"),
        ("a: {{claim.metadata.name}}-db\nb: 1\n", "3:4"),
        ("a:\n- {{ default claim.spec.a \"b\" }}\n", "4:3"),
        ("a: {b: \"{{fine}}\", c: x-{{claim.spec.a}}}\n", "3:25"),
        ("a: {{#if claim.spec.a}}b{{/if}}\nc: 1\n", "3:4"),
        ("a:\n  {{claim.spec.key}}: b\n", "4:3"),
    ];
    for (body, place) in cases {
        assert_only_report(&read(body), &format!("f.yaml:{place}: an expression must be in quotes"));
    }
}

#[test]
fn a_syntax_error_hides_no_other_document() {
    let reading = read(&format!("a:\n\tb: 1\n---\n{HEAD}---\napiversion: v1\nkind: A\n"));
    let reports = reports(&reading);
    assert_eq!(kinds(&reading), ["Any"]);
    assert!(reports[0].starts_with("f.yaml:4:") && reports[0].ends_with("not tabs"), "{reports:?}");
    assert_eq!(reports[1], "f.yaml:9:1: this object has no `apiVersion`; did you mean `apiVersion`?");
}

#[test]
fn a_syntax_error_names_what_pasting_and_merging_leave_behind() {
    let cases = [
        ("```\n", "Markdown"),
        ("<<<<<<< HEAD\na: 1\n=======\n", "merge conflict"),
        ("a:\u{a0}1\nb: 2\n", "no-break"),
        ("a: b\n\tc: d\n", "not tabs"),
    ];
    for (body, cause) in cases {
        assert!(reports(&read(body))[0].contains(cause), "{:?}", reports(&read(body)));
    }
}

#[test]
fn limits_refuse_deep_and_exploding_files() {
    for depth in [101, 100_000] {
        let reading = read(&format!("a: {}{}", "[".repeat(depth), "]".repeat(depth)));
        assert!(reports(&reading)[0].contains("deeper than the limit of 100"), "{:?}", reports(&reading));
    }
    let chain: String = (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    assert!(reports(&read(&format!("a0: &a0 x\n{chain}")))[0].contains("deeper than the limit"));
    let laughs: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    assert!(reports(&read(&format!("a0: &a0 x\n{laughs}")))[0].contains("over the limit of 1000000 values"));
    assert_only_report(&read("a: &a [*a]\n"), "f.yaml:3:8: this alias is inside");
    assert!(read(&format!("a: &a {{b: 1}}\nc: [{}]\n", "*a, ".repeat(500))).reports.is_empty());
}

#[test]
fn a_span_points_inside_every_style_of_string() {
    let styles = [
        ("a: x {{oops}}", (3, 8)),
        ("a: \"é\\\"\\n\\u00e9 {{oops}}\"", (3, 19)),
        ("a: 'it''s {{oops}}'", (3, 13)),
        ("a: \"one\n  two {{oops}}\"", (4, 9)),
        ("a: | # note\n  \"one\\\"\n    {{oops}}\n", (5, 7)),
        ("a: >-\n\n  one\n  {{oops}}\n", (6, 5)),
    ];
    for (body, (line, column)) in styles {
        let reading = read(body);
        assert_eq!(reports(&reading), [""; 0], "{body}");
        let document = &reading.documents[0];
        let start = document.object["a"].as_str().unwrap().find("oops").unwrap();
        let mut mistake = Diagnostic::error(FieldPath::root().key("a"), "no");
        mistake.span = Some(start..start + 4);
        let report = document.report(&mistake).to_json();
        let place = [&report["line"], &report["column"], &report["endColumn"]];
        assert_eq!(place, [line, column, column + 4], "{body}");
    }
}

#[test]
fn a_secret_stays_out_of_excerpts() {
    let reading = read_documents("f", "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2, a: 0777}\n");
    let mistake = reading.documents[0].report(&Diagnostic::error(FieldPath::root().key("stringData"), "no"));
    for text in reading.reports.iter().chain([&mistake]).map(|report| report.render(false)) {
        assert!(text.contains("f:3:") && !text.contains("hunter2") && !text.contains("777"), "{text}");
    }
}

#[test]
fn unrelated_files_in_a_folder_are_skipped_but_not_when_named() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("a.YML", HEAD),
        ("a.test.yaml", "name: a test\nclaim: a.YML\n"),
        ("notes.md", HEAD),
        (".git/b.yaml", HEAD),
        ("tsconfig.json", "{ // not JSON\n"),
        ("chart/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.10\n"),
        ("chart/templates/c.yaml", "apiVersion: {{ .x }}\n"),
        ("kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"),
        ("values.yaml", "on: push\n"),
    ];
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let reading = read_paths(&[folder.path().to_owned(), folder.path().join("a.YML")]);
    assert_eq!((kinds(&reading), reports(&reading)), (vec!["Any"], vec![]));
    assert!(read_paths(&[folder.path().join("values.yaml")]).into_objects().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_panics_or_is_blamed_outside_the_file(body in r#"([-:,?#|>'"\\{}\[\] \n\té😀a]|: |&a |\*a|<<: |!!int |\n---\n){0,24}"#) {
        let reading = read(&body);
        let blame = |document: &Document| document.report(&Diagnostic::error(FieldPath::root().key("a"), "no"));
        for report in reading.reports.iter().cloned().chain(reading.documents.iter().map(blame)) {
            prop_assert!(report.render(false).contains("f.yaml:"));
            prop_assert!(report.position().line <= body.matches('\n').count() + 3);
        }
    }
}
