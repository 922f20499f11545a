//! `spec.environment` and function-environment-configs.

use super::*;

fn scene() -> Scene {
    let config = |name: &str, rank: i64| {
        let data = json!({"rank": rank, "net": {"last": name, name: true}});
        json!({"metadata": {"name": name, "labels": {"stage": "prod"}}, "data": data})
    };
    Scene { objects: vec![config("a", 3), config("b", 1), config("c", 2)], ..Scene::of("{stage: prod, team: blue}") }
}

fn reading(path: &str) -> Value {
    let patch = json!({"type": "FromEnvironmentFieldPath", "fromFieldPath": path, "toFieldPath": "spec.got"});
    template(json!({}), json!({"patches": [patch]}))
}

#[test]
fn configs_merge_in_order_in_either_form() {
    let labels = "matchLabels: [{key: stage, type: FromCompositeFieldPath, valueFromFieldPath: spec.stage}]";
    let selector =
        |settings: &str| format!("environmentConfigs: [{{type: Selector, selector: {{{labels}, {settings}}}}}]");
    let cases = [
        ("environmentConfigs: [{ref: {name: b}}, {ref: {name: a}}]".to_owned(), Ok("{last: a, a: true, b: true}")),
        (selector("mode: Multiple, sortByFieldPath: data.rank, maxMatch: 2"), Ok("{last: c, b: true, c: true}")),
        (
            "{defaultData: {net: {d: 1}}, environmentConfigs: [{ref: {name: a}}]}".to_owned(),
            Ok("{last: a, a: true, d: 1}"),
        ),
        (selector("mode: Single"), Err("found 3, but needs exactly one")),
        (selector("mode: Multiple, minMatch: 4"), Err("at least 4")),
        ("environmentConfigs: [{ref: {name: z}}]".to_owned(), Err(r#"there is no EnvironmentConfig "z""#)),
    ];
    for (environment, wanted) in cases {
        let input = json!({"spec": yaml(&environment)});
        let load =
            json!({"step": "load", "functionRef": {"name": "upbound-function-environment-configs"}, "input": input});
        let pipeline = json!({"pipeline": [load, patch_and_transform(json!({"resources": [reading("net")]}))]});
        for spec in [json!({"environment": yaml(&environment), "resources": [reading("net")]}), pipeline] {
            match (scene().try_compose(spec), wanted) {
                (Ok(composed), Ok(wanted)) => assert_eq!(spec_of(&composed, 0)["got"], yaml(wanted), "{environment}"),
                (Err(message), Err(wanted)) => assert!(message.contains(wanted), "{message}"),
                (other, _) => panic!("{environment}: {other:?}"),
            }
        }
    }
}

#[test]
fn patches_pass_values_through_the_environment() {
    let mut spec = yaml(
        "environment:
           environmentConfigs: [{ref: {name: a}}]
           patches:
           - {type: FromCompositeFieldPath, fromFieldPath: spec.team, toFieldPath: team}
           - {type: ToCompositeFieldPath, fromFieldPath: net.last, toFieldPath: status.config}",
    );
    let combine = "patches:
        - {type: FromEnvironmentFieldPath, fromFieldPath: team, toFieldPath: spec.team}
        - type: CombineToEnvironment
          toFieldPath: joined
          combine:
            strategy: string
            string: {fmt: '%s/%s'}
            variables: [{fromFieldPath: kind}, {fromFieldPath: spec.team}]";
    let mut first = template(json!({}), yaml(combine));
    first["name"] = "first".into();
    spec["resources"] = json!([first, reading("joined")]);
    let composed = scene().compose(spec);
    assert_eq!(spec_of(&composed, 1)["got"], "Part/blue");
    assert_eq!(composed.composite["status"]["config"], "a");
}
