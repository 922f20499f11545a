//! Patches, transforms, readiness and connection details.

use corbel_api::Cause;

use super::*;
use crate::step::Secrets;

#[test]
fn transforms_give_the_same_in_both_modes() {
    let string = |settings: &str| format!("{{type: string, string: {{{settings}}}}}");
    let convert = |settings: &str| format!("{{type: convert, convert: {{{settings}}}}}");
    let patterns = "patterns: [{type: literal, literal: a, result: 1}, {type: regexp, regexp: ^b, result: {c: 2}}]";
    let cases = [
        ("9", "{type: math, math: {type: ClampMin, clampMin: 10}}".to_owned(), "10"),
        ("9", "{type: math, math: {type: ClampMax, clampMax: 10}}".to_owned(), "9"),
        ("1.5", "{type: math, math: {type: Multiply, multiply: 3}}".to_owned(), "4.5"),
        ("a", format!("{{type: match, match: {{{patterns}}}}}"), "1"),
        ("bx", format!("{{type: match, match: {{{patterns}}}}}"), "{c: 2}"),
        ("z", format!("{{type: match, match: {{{patterns}, fallbackTo: Input}}}}"), "z"),
        ("z", format!("{{type: match, match: {{{patterns}, fallbackValue: none}}}}"), "none"),
        ("[a, 1]", string("type: Join, join: {separator: ','}"), "'a,1'"),
        ("a.example", string("type: TrimSuffix, trim: .example"), "a"),
        ("a-b-c", string("type: Replace, replace: {search: '-', replace: _}"), "a_b_c"),
        ("v12", string(r"type: Regexp, regexp: {match: 'v(\d+)', group: 1}"), "'12'"),
        ("hi", string("type: Convert, convert: ToBase64"), "aGk="),
        ("aGk=", string("type: Convert, convert: FromBase64"), "hi"),
        ("abc", string("type: Convert, convert: ToSha1"), "a9993e364706816aba3e25717850c26c9cd0d89d"),
        ("Wikipedia", string("type: Convert, convert: ToAdler32"), "'300286872'"),
        ("{b: 1, a: <}", string("type: Convert, convert: ToJson"), r#"'{"a":"\u003c","b":1}'"#),
        ("1Ki", convert("toType: float64, format: quantity"), "1024"),
        ("'T'", convert("toType: bool"), "true"),
        ("true", convert("toType: int64"), "1"),
        (r#"'["a"]'"#, convert("toType: array, format: json"), "[a]"),
    ];
    for (input, transform, wanted) in cases {
        let patches = yaml(&format!("patches: [{{fromFieldPath: spec.value, transforms: [{transform}]}}]"));
        for spec in both_modes(template(json!({}), patches)) {
            let composed = Scene::of(&format!("value: {input}")).compose(spec);
            assert_eq!(*spec_of(&composed, 0), yaml(&format!("value: {wanted}")), "{transform}");
        }
    }
}

#[test]
fn a_wildcard_writes_to_the_fields_that_exist() {
    let patches = yaml("patches: [{fromFieldPath: spec.zone, toFieldPath: 'spec.rules[*].zone'}]");
    for spec in both_modes(template(yaml("rules: [{zone: x}, {other: 1}, {zone: z}]"), patches)) {
        assert_eq!(*spec_of(&Scene::of("zone: a").compose(spec), 0), yaml("rules: [{zone: a}, {other: 1}, {zone: a}]"));
    }
}

#[test]
fn policies_merge_into_what_is_there() {
    let cases = [
        (0, "mergeOptions: {keepMapValues: true}", "{a: old, b: new, list: [1]}"),
        (0, "mergeOptions: {appendSlice: true}", "{a: new, b: new, list: [1, 2]}"),
        (1, "toFieldPath: Replace", "{a: new, b: new, list: [2]}"),
        (1, "toFieldPath: MergeObjects", "{a: old, b: new, list: [1]}"),
        (1, "toFieldPath: MergeObjectsAppendArrays", "{a: old, b: new, list: [1, 2]}"),
        (1, "toFieldPath: ForceMergeObjectsAppendArrays", "{a: new, b: new, list: [1, 2]}"),
    ];
    for (mode, policy, wanted) in cases {
        let patches = yaml(&format!("patches: [{{fromFieldPath: spec.tags, policy: {{{policy}}}}}]"));
        let spec = both_modes(template(yaml("tags: {a: old, list: [1]}"), patches))[mode].clone();
        let composed = Scene::of("tags: {a: new, b: new, list: [2]}").compose(spec);
        assert_eq!(spec_of(&composed, 0)["tags"], yaml(wanted), "{policy}");
    }
}

#[test]
fn two_empty_lists_join_to_null_and_null_metadata_takes_patches() {
    let patches = "patches: [{fromFieldPath: spec.tags, policy: {mergeOptions: {appendSlice: true}}}, \
                   {fromFieldPath: spec.team, toFieldPath: metadata.labels.team}]";
    let mut resource = template(json!({"tags": []}), yaml(patches));
    resource["base"]["metadata"] = Value::Null;
    let composed = Scene::of("{tags: [], team: a}").compose(json!({"resources": [resource]}));
    assert_eq!(*spec_of(&composed, 0), json!({"tags": null}));
}

#[test]
fn no_data_lost_a_resource_that_lacks_a_required_source_waits_even_if_it_exists() {
    let patches = yaml("patches: [{fromFieldPath: spec.id, policy: {fromFieldPath: Required}}]");
    for spec in both_modes(template(json!({}), patches)) {
        for existing in [None, Some(json!({"kind": "Part", "metadata": {"name": "p"}}).into())] {
            let composed = Scene { existing, ..Scene::of("{}") }.compose(spec.clone());
            assert_eq!(
                composed.resources[0].outcome,
                Outcome::Waiting(Cause::Value("the composite's spec.id".to_owned()))
            );
            assert!(!composed.is_ready());
        }
    }
}

#[test]
fn a_failing_patch_costs_its_resource_in_one_mode_and_the_whole_pass_in_the_other() {
    let patches = yaml("patches: [{fromFieldPath: spec.size, transforms: [{type: map, map: {small: 1}}]}]");
    let [resources, pipeline] = both_modes(template(json!({}), patches));
    let scene = Scene::of("size: huge");
    assert!(matches!(&scene.compose(resources).resources[0].outcome, Outcome::Failed(why) if why.contains("huge")));
    assert!(scene.try_compose(pipeline).unwrap_err().contains("it has small"));
}

#[test]
fn readiness_checks_judge_the_resource_that_exists() {
    let status = yaml("{phase: Up, count: 2, live: true, broken: false, conditions: [{type: Warm, status: 'True'}]}");
    let existing = Some(json!({"kind": "Part", "metadata": {"name": "p"}, "status": status}).into());
    let scene = Scene { existing, ..Scene::of("{}") };
    let cases = [
        ("", false),
        ("{type: None}", true),
        ("{type: MatchString, fieldPath: status.phase, matchString: Up}", true),
        ("{type: MatchString, fieldPath: status.phase, matchString: Down}", false),
        ("{type: MatchInteger, fieldPath: status.count, matchInteger: 2}", true),
        ("{type: MatchTrue, fieldPath: status.live}, {type: MatchFalse, fieldPath: status.broken}", true),
        ("{type: MatchTrue, fieldPath: status.live}, {type: MatchFalse, fieldPath: status.gone}", false),
        ("{type: NonEmpty, fieldPath: status.gone}", false),
        ("{type: MatchCondition, matchCondition: {type: Warm, status: 'True'}}", true),
    ];
    for (checks, is_ready) in cases {
        for spec in both_modes(template(json!({}), yaml(&format!("readinessChecks: [{checks}]")))) {
            assert_eq!(scene.compose(spec).is_ready(), is_ready, "{checks}");
        }
    }
}

#[test]
fn connection_details_come_from_values_fields_and_secrets() {
    let details = yaml(
        "connectionDetails:
         - {name: port, type: FromValue, value: '5432'}
         - {name: zones, type: FromFieldPath, fromFieldPath: status.zones}
         - {name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: pw}
         - {name: later, type: FromConnectionSecretKey, fromConnectionSecretKey: missing}",
    );
    let secrets =
        |pairs: &[(&str, &str)]| Secrets(pairs.iter().map(|(k, v)| (k.to_string(), v.as_bytes().into())).collect());
    let body = json!({"kind": "Part", "metadata": {"name": "p"}, "status": {"zones": ["a"]}});
    let existing = Some(Resource { connection_details: secrets(&[("pw", "x")]), ..body.into() });
    let scene = Scene { existing, ..Scene::of("{}") };
    for spec in both_modes(template(json!({}), details)) {
        let wanted = secrets(&[("port", "5432"), ("zones", r#"["a"]"#), ("password", "x")]);
        assert_eq!(scene.compose(spec).connection_details, wanted);
    }
}
