//! `corbel plan` shows what differs, and says that something fails or is refused exactly if it knows.

use serde_json::{Value, json};

use crate::support::{Folder, repository};

/// `Part` has a rule on two fields, and a free status.
fn platform(resources: Value) -> String {
    let text = json!({"type": "string"});
    let spec = json!({
        "type": "object",
        "properties": {"min": {"type": "integer"}, "max": {"type": "integer"}, "arn": text, "note": text, "role": {"type": "string", "pattern": "^arn:"}, "key-arn": text},
        "x-kubernetes-validations": [
            {"rule": "!has(self.min) || self.min <= self.max", "message": "min is above max"},
            {"rule": "!has(self.arn) || self.arn.startsWith('arn:')", "message": "it is no ARN"},
            {"rule": "!has(self.key__dash__arn) || self.key__dash__arn.startsWith('arn:')"},
        ],
    });
    let status = json!({"type": "object", "properties": {"id": text, "count": {"type": "integer"}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}});
    let crd = json!({"group": "example.org", "scope": "Namespaced", "names": {"kind": "Part", "plural": "parts"}, "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
    let version = json!({"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object"}}}}});
    let definition =
        json!({"group": "example.org", "names": {"kind": "Thing", "plural": "things"}, "versions": [version]});
    let composition = json!({"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "Thing"}, "values": {"table": {"a": "b"}}, "resources": resources});
    let objects = [
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "parts.example.org", crd),
        ("corbel.dev/v1alpha1", "ClaimDefinition", "things.example.org", definition),
        ("corbel.dev/v1alpha1", "Composition", "thing", composition),
        ("example.org/v1", "Thing", "a", json!({})),
    ];
    let object = |(version, kind, name, spec)| {
        format!("{}\n", json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
    };
    objects.map(object).concat()
}

fn plan(old: Value, new: Value) -> String {
    let folder = Folder::empty();
    folder.write("old/all.json", platform(old));
    folder.write("new/all.json", platform(new));
    folder.corbel(&["plan", "new", "--against", "old"]).exits(0).stdout
}

fn part(name: &str, spec: Value) -> Value {
    json!({"name": name, "template": {"apiVersion": "example.org/v1", "kind": "Part", "spec": spec}})
}

#[track_caller]
fn assert_has(printed: &str, wanted: &[&str]) {
    assert!(wanted.iter().all(|text| printed.contains(text)), "{printed}");
}

#[test]
fn lists_are_compared_item_by_item() {
    let service = |ports: &[(&str, u16)], addresses: &[&str]| {
        let ports: Vec<_> = ports.iter().map(|(name, port)| json!({"name": name, "port": port})).collect();
        json!([{"name": "web", "template": {"apiVersion": "v1", "kind": "Service", "spec": {"ports": ports, "externalIPs": addresses}}}])
    };
    let old = service(&[("http", 80), ("tls", 443), ("old", 1)], &["10.0.0.1", "10.0.0.2"]);
    let printed = plan(old, service(&[("new", 2), ("http", 80), ("tls", 8443)], &["10.0.0.2"]));
    let wanted = [
        r#"spec.ports[0] (none) -> {"name":"new","port":2}"#,
        "spec.ports[2].port 443 -> 8443",
        r#"spec.ports[2] {"name":"old","port":1} -> (none)"#,
        r#"spec.externalIPs[0] "10.0.0.1" -> (none)"#,
    ];
    assert_has(&printed, &wanted);
    assert_eq!(printed.matches(" -> ").count(), wanted.len(), "{printed}");
}

#[test]
fn a_long_value_shows_the_part_that_differs() {
    let long = |middle: &str| json!([part("p", json!({"note": format!("{0}{middle}{0}", "é".repeat(300))}))]);
    assert_has(&plan(long("before"), long("after")), &["note …é", "ébeforeé", "é… -> …é", "éafteré"]);
}

#[test]
fn what_a_rule_or_the_metadata_forbids_is_refused_and_counted() {
    let old = json!([part("p", json!({"min": 1, "max": 2}))]);
    let broken = json!([part("p", json!({"min": 3, "max": 2}))]);
    assert_has(
        &plan(old.clone(), broken.clone()),
        &["refused ", "min is above max", "Claims by class: 1 refused, 1 in place."],
    );
    assert_has(&plan(json!([]), broken), &["refused ", "min is above max"]);
    let mut labelled = old.clone();
    labelled[0]["template"]["metadata"] = json!({"labels": {"team": "{{claim.metadata.name}} b"}});
    assert_has(&plan(old, labelled), &["refused ", "is not a valid label value"]);
}

#[test]
fn an_unknown_value_yields_no_failure_and_hides_none() {
    let id = "resources.first.status.id";
    let after = |spec: Value| plan(json!([]), json!([part("first", json!({})), part("second", spec)]));
    for note in
        [format!("{{{{lookup values.table {id}}}}}"), format!("{{{{#if (ne {id} 'a')}}}}{{{{fail 'no'}}}}{{{{/if}}}}")]
    {
        assert_has(&after(json!({"note": note})), &["0 would fail. Claims by class: 1 unknown, 1 create."]);
    }
    let arn = format!("{{{{{id}}}}}");
    assert_has(&after(json!({"arn": arn})), &["0 would fail. Claims by class: 1 create."]);
    assert_has(&after(json!({"arn": arn, "min": 3, "max": 2})), &["refused ", "min is above max"]);
    assert_has(
        &after(json!({"arn": arn, "note": "{{lookup values.table (upper claim.metadata.name)}}"})),
        &["1 would fail"],
    );
}

#[test]
fn a_failure_or_refusal_beside_a_new_resource_is_certain_unless_it_reads_a_made_up_value() {
    let first = part("first", json!({"note": "z", "max": 5}));
    let (id, count) = ("{{resources.first.status.id}}", "{{resources.first.status.count}}");
    let cases = [
        (json!({"note": "{{lookup values.table resources.first.spec.note}}"}), "1 would fail"),
        (json!({"note": "{{#if (gt resources.first.spec.max 3)}}{{fail 'too big'}}{{/if}}"}), "1 would fail"),
        (json!({"role": id, "min": 3, "max": 2}), "0 would fail. Claims by class: 1 refused"),
        (
            json!({"note": "{{lookup values.table resources.first.status.id}}"}),
            "0 would fail. Claims by class: 1 unknown",
        ),
        (json!({"key-arn": id, "min": count, "max": 2}), "0 would fail. Claims by class: 1 create."),
    ];
    for (spec, wanted) in cases {
        for old in [json!([]), json!([first])] {
            assert_has(&plan(old, json!([first, part("second", spec.clone())])), &[wanted]);
        }
    }
}

#[test]
fn no_example_of_the_catalog_is_said_to_fail_or_be_refused() {
    let (folder, catalog) = (Folder::empty(), repository().join("compositions"));
    folder.write("old/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: payments}}");
    let planned = folder.corbel(&["plan", catalog.to_str().unwrap(), "--against", "old"]).exits(0).stdout;
    assert!(planned.contains(" 0 would fail.") && !planned.contains("refused"), "{planned}");
    let catalog = catalog.to_str().unwrap();
    assert_has(
        &folder.corbel(&["plan", catalog, "--against", catalog]).exits(0).stdout,
        &[" 0 would change and 0 would"],
    );
}
