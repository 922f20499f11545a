//! Converts compositions, and relies on the proof to compare both renderings.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::*;

/// One claim has every field, and the other only those that it must have.
const API: &str = r#"
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xthings.example.org}
spec:
  group: example.org
  names: {kind: XThing, plural: xthings}
  claimNames: {kind: Thing, plural: things}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        properties:
          spec:
            type: object
            required: [size]
            properties:
              size: {type: string}
              count: {type: integer, default: 2}
              note: {type: string}
              digits: {type: string}
              flag: {type: boolean}
              zones: {type: array, items: {type: string}}
              tags: {type: object, additionalProperties: {type: string}}
          status:
            type: object
            properties:
              id: {type: string}
              ids: {type: array, items: {type: string}}
---
apiVersion: example.org/v1
kind: Thing
metadata: {name: full, namespace: team, labels: {tier: gold}, annotations: {owner: ann}}
spec: {size: small, count: 7, note: v1.Note, digits: "1", flag: true, zones: [a, b], tags: {a: new, b: new}}
---
apiVersion: example.org/v1
kind: Thing
metadata: {name: bare, namespace: team}
spec: {size: large}
---
apiVersion: apiextensions.crossplane.io/v1beta1
kind: EnvironmentConfig
metadata: {name: first, labels: {stage: prod}}
data: {region: north, net: {a: 1}}
---
apiVersion: apiextensions.crossplane.io/v1beta1
kind: EnvironmentConfig
metadata: {name: second, labels: {stage: prod, size: small}}
data: {net: {b: 2}}
"#;
const BASE: &str = "{fixed: old, tags: {a: old}, zones: [z], rules: [{to: x}, {to: x}]}";

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Converts a composition in which `it` has these patches, and another resource writes the status.
fn convert_with(patches: Value, environment: Value, as_pipeline: bool) -> Conversion {
    let base = |spec| json!({"apiVersion": "example.org/v1", "kind": "Part", "spec": spec});
    let to_status = ["status.id", "status.ids[0]"]
        .map(|to| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "status.atProvider.id", "toFieldPath": to}));
    let resources = json!([
        {"name": "it", "base": base(yaml(BASE)), "patches": patches},
        {"name": "the source", "base": base(json!({})), "patches": to_status},
    ]);
    let mut spec = json!({"resources": resources, "environment": environment});
    if as_pipeline {
        let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources});
        let step = |name: &str, input| json!({"step": name, "functionRef": {"name": name}, "input": input});
        spec = json!({"pipeline": [step("environment-configs", json!({"spec": environment})), step("patch", input)]});
    }
    spec["compositeTypeRef"] = json!({"apiVersion": "example.org/v1", "kind": "XThing"});
    let composition = json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "metadata": {"name": "c"}, "spec": spec});
    let documents = read_documents("api.yaml", format!("{API}---\n{}", crate::to_yaml(&composition))).documents;
    let installed: Vec<Object> = corbel_api::crds().iter().map(|crd| json!(crd).into()).collect();
    Project::new(documents, &installed).convert(Options::default(), &installed)
}

fn errors(conversion: &Conversion) -> Vec<&str> {
    conversion.reports.iter().filter(|report| report.is_error()).map(|report| report.message.as_str()).collect()
}

#[track_caller]
fn assert_proved(conversion: &Conversion) {
    let composition = conversion.yaml.split("kind: Composition\n").last().unwrap_or_default();
    assert_eq!(errors(conversion), [""; 0], "{composition}");
    assert!(conversion.reports.iter().all(|report| !report.message.starts_with("only the first pass")));
    assert_eq!(conversion.proofs.iter().filter(|proof| proof.is_equal).count(), 2);
}

#[test]
fn each_transform_becomes_its_functions() {
    let string = |settings: &str| format!("{{type: string, string: {{{settings}}}}}");
    let to = |kind: &str| format!("{{type: convert, convert: {{toType: {kind}}}}}");
    let literal = "{type: literal, literal: small, result: 1}";
    let cases = [
        ("size", "{type: map, map: {small: 1, large: 2}}".to_owned(), "{{lookup values.to claim.spec.size}}"),
        ("size", format!("{{type: match, match: {{patterns: [{literal}], fallbackValue: 0}}}}"), "{{default (lookup"),
        (
            "size",
            "{type: match, match: {patterns: [{type: regexp, regexp: ^s, result: S}], fallbackTo: Input}}".to_owned(),
            "matches",
        ),
        ("count", "{type: math, math: {type: Multiply, multiply: 3}}".to_owned(), "{{mul claim.spec.count 3}}"),
        ("count", "{type: math, math: {type: ClampMin, clampMin: 3}}".to_owned(), "{{max claim.spec.count 3}}"),
        ("count", "{type: math, math: {type: ClampMax, clampMax: 3}}".to_owned(), "{{min claim.spec.count 3}}"),
        ("count", format!("{}, {}", to("int"), string("type: Format, fmt: '%dGi'")), "}}Gi"),
        ("size", string("type: Format, fmt: '%s-100%%'"), "{{claim.spec.size}}-100%"),
        ("note", string("type: Convert, convert: ToUpper"), "{{optional (upper claim.spec.note)}}"),
        ("note", string("type: Convert, convert: ToBase64"), "b64enc"),
        ("tags", string("type: Convert, convert: ToSha256"), "sha256 (toJson claim.spec.tags)"),
        ("note", string("type: TrimPrefix, trim: v"), "trimPrefix claim.spec.note 'v'"),
        ("note", string("type: Replace, replace: {search: ., replace: \"'\"}"), "replace"),
        ("note", string(r"type: Regexp, regexp: {match: '\.(\w+)', group: 1}"), "capture"),
        ("zones", string("type: Join, join: {separator: ', '}"), "join claim.spec.zones ', '"),
        ("digits", to("int"), "int claim.spec.digits"),
        ("digits", to("bool"), "contains"),
        ("flag", to("string"), "string claim.spec.flag"),
        ("digits", to("float64, format: quantity"), "quantity"),
    ];
    for (position, (field, transforms, wanted)) in cases.into_iter().enumerate() {
        let patch = yaml(&format!("{{fromFieldPath: spec.{field}, toFieldPath: spec.to, transforms: [{transforms}]}}"));
        let conversion = convert_with(json!([patch]), Value::Null, position % 2 == 0);
        assert_proved(&conversion);
        assert!(conversion.yaml.contains(wanted), "{wanted} is not in {}", conversion.yaml);
    }
}

#[test]
fn policies_and_paths_become_forms() {
    let cases = [
        ("{fromFieldPath: spec.note, toFieldPath: spec.fixed}", "{{default claim.spec.note 'old'}}"),
        ("{fromFieldPath: spec.note, toFieldPath: spec.ref.name}", "$if: \"{{present claim.spec.note}}\""),
        ("{fromFieldPath: spec.tags, policy: {mergeOptions: {keepMapValues: true}}}", "$merge"),
        ("{fromFieldPath: spec.zones, policy: {mergeOptions: {appendSlice: true}}}", "$each"),
        ("{fromFieldPath: spec.size, toFieldPath: 'spec.rules[*].to'}", "- to: \"{{claim.spec.size}}\""),
        ("{fromFieldPath: spec.note, policy: {fromFieldPath: Required}}", "stateful: true"),
        ("{fromFieldPath: status.id, toFieldPath: spec.id}", "{{optional claim.status.id}}"),
        (
            "{fromFieldPath: status.id, toFieldPath: spec.id, policy: {fromFieldPath: Required}}",
            "id: \"{{resources.the-source.",
        ),
        ("{fromFieldPath: metadata.labels, toFieldPath: spec.labels}", "crossplane.io/claim-name"),
        ("{fromFieldPath: metadata.annotations, toFieldPath: spec.all}", "without"),
        ("{fromFieldPath: spec.size, toFieldPath: 'spec.$odd[{{key}}]'}", "$$odd"),
        (
            "{fromFieldPath: spec.claimRef.name, toFieldPath: 'spec.selector.matchLabels[crossplane.io/claim-name]'}",
            "labels:\n          crossplane.io/claim-name",
        ),
        ("{fromFieldPath: spec.flag, toFieldPath: spec.selector.matchControllerRef}", "controller: true"),
    ];
    for (patch, wanted) in cases {
        let conversion = convert_with(json!([yaml(patch)]), Value::Null, false);
        assert_proved(&conversion);
        assert!(conversion.yaml.contains(wanted), "{wanted} is not in {}", conversion.yaml);
    }
}

#[test]
fn environments_become_lookups() {
    let stage = "{key: stage, type: Value, value: prod}";
    let environments = [
        "{environmentConfigs: [{ref: {name: first}}]}".to_owned(),
        "{environmentConfigs: [{ref: {name: first}}, {ref: {name: second}}], defaultData: {net: {c: 3}, other: x}}"
            .to_owned(),
        "{environmentConfigs: [{ref: {name: first}}, {ref: {name: none}}], policy: {resolution: Optional}}".to_owned(),
        format!("{{environmentConfigs: [{{type: Selector, selector: {{mode: Multiple, matchLabels: [{stage}]}}}}]}}"),
        format!(
            "{{environmentConfigs: [{{type: Selector, selector: {{mode: Multiple, maxMatch: 1, matchLabels: [{stage}]}}}}]}}"
        ),
    ];
    let read = |path| json!({"type": "FromEnvironmentFieldPath", "fromFieldPath": path, "toFieldPath": format!("spec.{path}")});
    for (environment, as_pipeline) in environments.iter().zip([true, false].into_iter().cycle()) {
        assert_proved(&convert_with(json!(["region", "net", "other"].map(read)), yaml(environment), as_pipeline));
    }
}

#[test]
fn what_cannot_be_carried_over_is_listed_and_shows_in_the_proof() {
    let hashed = "{fromFieldPath: spec.size, transforms: [{type: string, string: {type: Convert, convert: ToSha512}}]}";
    let to_spec = "{type: ToCompositeFieldPath, fromFieldPath: status.id, toFieldPath: spec.note}";
    let conversion = convert_with(json!([yaml(hashed), yaml(to_spec)]), Value::Null, false);
    let errors = errors(&conversion).join("\n");
    assert!(
        errors.contains("the patch to `spec.size` is not carried over: there is no function for ToSha512"),
        "{errors}"
    );
    assert!(errors.contains("the patch to `spec.note` is not carried over"), "{errors}");
    assert!(errors.contains("resource `it`: `spec.size` was \""), "{errors}");
    assert!(conversion.proofs.iter().all(|proof| !proof.is_equal));
}

/// A patch whose source and target have the same type.
fn patches() -> impl Strategy<Value = Value> {
    let one_of = |options: &'static [&'static str]| prop::sample::select(options);
    let texts = &["spec.size", "spec.note", "spec.digits", "spec.zones[1]", "spec.tags.b", "metadata.name"];
    let places = &["spec.fixed", "spec.new", "spec.a.x.c", "spec.a.x.d", "spec.a.e", "spec.tags.c", "spec.list[0].x"];
    let format = prop::option::of(r#"[{}\\'"a \n#~]{0,4}%s[{}\\'"a \n]{0,4}"#);
    let text = (one_of(texts), one_of(places), format).prop_map(|(from, to, format)| {
        let transforms = Vec::from_iter(format.map(|format| json!({"type": "string", "string": {"fmt": format}})));
        json!({"fromFieldPath": from, "toFieldPath": to, "transforms": transforms})
    });
    let merging = one_of(&["{}", "{mergeOptions: {}}", "{mergeOptions: {keepMapValues: true}}"]);
    let map = (one_of(&["spec.tags", "metadata.labels"]), one_of(&["spec.tags", "spec.a"]), merging)
        .prop_map(|(from, to, policy)| json!({"fromFieldPath": from, "toFieldPath": to, "policy": yaml(policy)}));
    (prop_oneof![3 => text, 1 => map], prop::bool::weighted(0.1)).prop_map(|(mut patch, is_required)| {
        patch["policy"]["fromFieldPath"] = if is_required { "Required" } else { "Optional" }.into();
        patch
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_run_of_patches_converts_to_the_same_resource(patches in prop::collection::vec(patches(), 1..7)) {
        assert_proved(&convert_with(patches.into(), Value::Null, false));
    }
}
