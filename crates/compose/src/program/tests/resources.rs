use std::collections::BTreeMap;

use corbel_api::{Cause, ResourceId};
use serde_json::{Value, json};

use super::{Scene, compile, id};
use crate::{Outcome, functions::generate_secret};

fn rendered(value: Value) -> Outcome<Value> {
    Outcome::Rendered(value)
}

#[test]
fn a_left_out_resource_is_absent_and_a_missing_field_unknown() {
    let program = compile(
        r#"
        resources:
        - {name: app, template: {apiVersion: v1, kind: W, spec: "{{default resources.db.status.host 'none'}}"}}
        - {name: db, when: "{{claim.spec.db}}", readyWhen: "{{eq self.status.host 'h'}}", template: {apiVersion: v1, kind: W}}
        status: {host: "{{resources.db.status.host}}", nested: {host: "{{resources.db.status.host}}"}, fixed: 1}
        "#,
    );
    let without = Scene::new(json!({})).observe("db", json!({"status": {"host": "stale"}}));
    assert_eq!(without.outcome(&program, "db"), Outcome::LeftOut);
    assert_eq!(without.outcome(&program, "app"), rendered(json!("none")));

    let early = Scene::new(json!({"db": true})).observe("db", json!({}));
    assert_eq!(
        early.outcome(&program, "app"),
        Outcome::Waiting(Cause::Field {
            expression: "resources.db.status.host".into(),
            resource: ResourceId::single("db"),
            path: vec!["status".into(), "host".into()]
        })
    );
    let rendering = early.render(&program);
    assert_eq!(Value::from(rendering.status), json!({"fixed": 1}));
    assert_eq!((&rendering.resources[0].id, rendering.resources[0].ready_when), (&id("db"), Some(false)));
    assert_eq!(rendering.resources[1].depends_on, ["db".to_owned()].into());

    let rendering = early.observe("db", json!({"status": {"host": "h"}})).render(&program);
    assert_eq!(Value::from(rendering.status), json!({"fixed": 1, "host": "h", "nested": {"host": "h"}}));
    assert_eq!(rendering.resources[0].ready_when, Some(true));
}

#[test]
fn for_each_makes_a_child_for_each_key() {
    let program = compile(
        r#"
        resources:
        - name: subnet
          forEach: "{{claim.spec.zones}}"
          key: "{{item.name}}"
          when: "{{not item.skip}}"
          template: {apiVersion: v1, kind: W, spec: "{{index}}"}
        - {name: all, template: {apiVersion: v1, kind: W, spec: "{{pluck resources.subnet 'status.id'}}"}}
        - {name: route, forEach: [a, c], template: {apiVersion: v1, kind: W, spec: "{{get (lookup resources.subnet item) 'status.id'}}"}}
        "#,
    );
    let scene = Scene::new(json!({"zones": [{"name": "a"}, {"name": "b", "skip": true}, {"name": "c"}]}));
    let scene =
        scene.observe("subnet/a", json!({"status": {"id": 1}})).observe("subnet/b", json!({"status": {"id": 2}}));
    assert_eq!(scene.outcome(&program, "subnet/b"), Outcome::LeftOut);
    assert_eq!(scene.outcome(&program, "subnet/c"), rendered(json!(2)));
    assert_eq!(scene.outcome(&program, "route/a"), rendered(json!(1)));
    for scene in
        [&scene, &Scene::new(scene.claim["spec"].clone()).observe("subnet/a", json!({})).observe("subnet/c", json!({}))]
    {
        assert!(matches!(scene.outcome(&program, "all"), Outcome::Waiting(_)));
        assert!(matches!(scene.outcome(&program, "route/c"), Outcome::Waiting(_)));
    }
    assert_eq!(
        scene.observe("subnet/c", json!({"status": {"id": 3}})).outcome(&program, "all"),
        rendered(json!([1, 3]))
    );

    let twice = Scene::new(json!({"zones": [{"name": "a"}, {"name": "a"}]}));
    assert_eq!(twice.outcome(&program, "subnet"), Outcome::Failed(r#"key: two items have the key "a""#.into()));
    assert!(matches!(Scene::new(json!({})).outcome(&program, "subnet"), Outcome::Failed(_)));
    assert_eq!(Scene::new(json!({"zones": []})).outcome(&program, "all"), rendered(json!([])));
}

#[test]
fn lookups_build_on_each_other_and_carry_dependencies() {
    let program = compile(
        r#"
        lookups:
          a: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {tier: "{{lookups.b.data.tier}}"}}}
          b: {apiVersion: v1, kind: ConfigMap, name: "{{resources.first.status.name}}"}
          c: {apiVersion: v1, kind: ConfigMap, name: none, optional: true}
        resources:
        - {name: last, template: {apiVersion: v1, kind: W, spec: ["{{pluck lookups.a 'metadata.name'}}", "{{default lookups.c.data.x 1}}"]}}
        - {name: first, template: {apiVersion: v1, kind: W}}
        "#,
    );
    let mut scene = Scene::new(json!({})).observe("first", json!({"status": {"name": "b"}}));
    assert_eq!(scene.outcome(&program, "last"), Outcome::Waiting(Cause::Lookup(r#"lookups.b (ConfigMap "b")"#.into())));
    let metadata = json!({"name": "b", "namespace": "team", "labels": {"tier": "gold"}});
    scene
        .objects
        .push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"tier": "gold"}}).into());
    assert_eq!(scene.outcome(&program, "last"), rendered(json!([["b"], 1])));
    let (rendering, rounds) = scene.rounds(&program);
    assert_eq!(rounds.iter().map(Vec::len).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(rendering.resources[1].depends_on, ["first".to_owned()].into());
}

#[test]
fn tenants_stay_in_their_namespace_when_looking_up() {
    let program = compile(
        r#"
        lookups:
          chosen: {apiVersion: v1, kind: Secret, name: "{{claim.spec.name}}", namespace: "{{claim.spec.namespace}}"}
          labelled: {apiVersion: v1, kind: Secret, selector: {matchLabels: {a: "{{claim.spec.label}}"}}, namespace: shared}
        "#,
    );
    let asked = |scene: Scene| {
        let (rendering, rounds) = scene.rounds(&program);
        (
            rounds.concat().into_iter().filter_map(|query| query.namespace).collect::<Vec<_>>(),
            rendering.refusal.is_some(),
        )
    };
    let scene = |name: &str, namespace: &str, label: &str| {
        Scene::new(json!({"name": name, "namespace": namespace, "label": label}))
    };
    assert_eq!(asked(scene("x", "team", "x")), (vec!["shared".into(), "team".into()], false));
    assert_eq!(asked(scene("x", "other", "x")), (vec!["shared".into()], true));
    assert_eq!(asked(scene("../x", "team", "x,b=c")), (vec![], true));
    let mut cluster_scoped = scene("x", "other", "x");
    cluster_scoped.claim["metadata"]["namespace"].take();
    assert_eq!(asked(cluster_scoped), (vec!["other".into(), "shared".into()], false));
}

#[test]
fn tenants_stay_in_their_namespace_unless_it_is_literal() {
    let cases = [
        ("metadata: {namespace: a}", true),
        ("$merge: {metadata: {namespace: a}}, metadata: {name: b}", true),
        ("$merge: '{{claim.spec}}', metadata: {namespace: a}", true),
        ("$merge: [{metadata: {namespace: a}}, '{{claim.spec}}']", false),
        ("$merge: {metadata: {namespace: a}}, metadata: {'{{claim.spec.key}}': b}", false),
        ("metadata: {namespace: '{{claim.spec.namespace}}'}", false),
    ];
    for (fields, literal) in cases {
        let program = compile(&format!("resources: [{{name: a, template: {{apiVersion: v1, kind: W, {fields}}}}}]"));
        assert_eq!(Scene::new(json!({})).render(&program).resources[0].literal_namespace, literal, "{fields}");
    }
}

#[test]
fn the_author_can_refuse_a_claim() {
    let program = compile(
        r#"resources: [{name: a, when: "{{require (lt claim.spec.size 5) claim.spec.size ' is too large'}}", template: {apiVersion: v1, kind: W}}]"#,
    );
    assert_eq!(Scene::new(json!({"size": 9})).render(&program).refusal.as_deref(), Some("9 is too large"));
    assert_eq!(Scene::new(json!({"size": 1})).render(&program).refusal, None);
}

#[test]
fn secrets_wait_for_their_sources_and_stay_out_of_failures() {
    let program = compile(
        r#"
        resources:
        - {name: db, template: {apiVersion: v1, kind: W}}
        - {name: own, template: {apiVersion: v1, kind: Secret, stringData: {a: "{{generateSecret 'a'}}"}}}
        - {name: bad, template: {apiVersion: v1, kind: Secret, stringData: {a: "x{{int connections.db.password}}"}}}
        - {name: miss, template: {apiVersion: v1, kind: Secret, stringData: {a: "{{lookup values connections.db.password}}"}}}
        connectionDetails: {port: 5432, password: "{{connections.db.password}}", own: "{{generateSecret 'a' 8}}"}
        "#,
    );
    assert!(program.uses_seed() && program.reads_connection("db") && !program.reads_connection("own"));
    let mut scene = Scene::new(json!({}));
    scene.connections.insert(id("db"), [("password".into(), "hunter2".into())].into());
    assert!(matches!(scene.outcome(&program, "own"), Outcome::Waiting(_)));
    assert!(matches!(scene.render(&program).connection_details, Outcome::Waiting(_)));
    scene.seed = Some("seed");
    for resource in ["bad", "miss"] {
        assert!(matches!(scene.outcome(&program, resource), Outcome::Failed(why) if !why.contains("hunter2")));
    }
    let expected = [("port", "5432"), ("password", "hunter2"), ("own", &generate_secret("seed", "a", 8))];
    let expected: BTreeMap<String, String> = expected.map(|(key, value)| (key.into(), value.into())).into();
    assert_eq!(scene.render(&program).connection_details, Outcome::Rendered(expected));
}

/// The expected text was computed with Python's `hmac` module.
#[test]
fn exactly_once_generated_secrets_never_change() {
    assert_eq!(generate_secret("seed", "admin", 40), "prVg9V20nZ6HjjpDRrttwvOssf5STo8e2lxMeCRK");
}

#[test]
fn a_list_of_conditions_must_all_hold_and_depends_on_gives_the_order() {
    let program = compile(
        r#"
        resources:
        - {name: a, when: ["{{claim.spec.a}}", "{{claim.spec.b}}"], dependsOn: [b], template: {apiVersion: v1, kind: W}}
        - {name: b, template: {apiVersion: v1, kind: W}}
        "#,
    );
    for (a, b) in [(true, false), (false, true)] {
        assert_eq!(Scene::new(json!({"a": a, "b": b})).outcome(&program, "a"), Outcome::LeftOut);
    }
    let last = Scene::new(json!({"a": true, "b": true})).render(&program).resources.remove(1);
    assert!(matches!(last.outcome, Outcome::Rendered(_)));
    assert_eq!((last.id, last.depends_on), (id("a"), ["b".to_owned()].into()));
}
