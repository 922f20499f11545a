//! The chart and the Kustomize manifests, without a cluster.

use std::fs::read_to_string;
use std::process::Command;

use corbel_sandbox::parse_yaml;
use serde_json::{Value, json};

use crate::support::tools::{export, helm, in_repository, kustomize, render_chart};
use crate::support::{name_of, run};

pub(super) const EVERY_SWITCH: [&str; 10] = [
    "legacy.enabled=true",
    "takeOver=true",
    "otlpEndpoint=http://127.0.0.1:9",
    "core.shards={a,b}",
    "aws.shards={a}",
    "core.impersonate=composer",
    "core.functions.function-kcl=127.0.0.1:9",
    "core.functionTlsSecret=tls",
    "aws.nodeSelector.pool=system",
    "image.pullSecrets={registry}",
];

#[tokio::test]
async fn the_chart_passes_lint_and_refuses_wrong_values() {
    let lint = async |values: &[&str]| {
        let mut command = helm().await;
        command.args(["lint", "--strict", "deploy/chart"]).args(values.iter().map(|value| format!("--set={value}")));
        run(command).await
    };
    lint(&[&EVERY_SWITCH[..], &["installationId=a", "podMonitor.enabled=true", "tofu.enabled=true"]].concat())
        .await
        .success();
    for (values, blamed) in [
        (&[][..], "installationId"),
        (&["installationId=a", "aws.enable=false"], "enable"),
        (&["installationId=a", "core.shards={Big}"], "shards"),
    ] {
        let ran = lint(values).await;
        assert!(ran.code == Some(1) && ran.stdout.contains(blamed), "{ran:?}");
    }
    let chart = parse_yaml(&read_to_string(in_repository("deploy/chart/Chart.yaml")).unwrap()).unwrap().remove(0);
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[tokio::test]
async fn no_role_has_a_wildcard() {
    let objects = [render_chart(&EVERY_SWITCH).await, export(&["rbac", "compositions"]).await].concat();
    let rules: Vec<&Value> = objects.iter().filter_map(|object| object["rules"].as_array()).flatten().collect();
    assert!(rules.len() > 40, "only {} rules were found", rules.len());
    assert_eq!(rules.iter().find(|rule| rule.to_string().contains('*')), None);
}

#[tokio::test]
async fn wildcards_reach_only_the_groups_of_the_listed_opentofu_providers() {
    let objects = render_chart(&["tofu.enabled=true", "tofu.providers={a,b}"]).await;
    let rules = objects.iter().filter_map(|object| object["rules"].as_array()).flatten();
    let groups: Vec<&Value> = rules.filter(|rule| rule.to_string().contains('*')).map(|it| &it["apiGroups"]).collect();
    assert_eq!(groups, [&json!(["a.tofu.corbel.dev", "b.tofu.corbel.dev"]); 4]);
}

#[tokio::test]
async fn a_provider_that_is_turned_off_has_no_pods_and_no_rights() {
    let mut objects = render_chart(&["aws.enabled=false"]).await;
    objects.retain(|object| object["kind"] != "CustomResourceDefinition");
    let text = json!(objects).to_string();
    assert!(text.contains("corbel-postgres") && !text.contains("aws"), "{text}");
}

#[tokio::test]
async fn the_generated_manifests_are_current() {
    let (folder, mut generate) =
        (tempfile::tempdir().unwrap(), Command::new(in_repository("deploy/kustomize/generate.sh")));
    generate.arg(folder.path()).env("HELM", helm().await.get_program());
    run(generate).await.success();
    for file in ["deploy/kustomize/controllers/corbel.yaml", "crds/kustomization.yaml"] {
        let [wanted, present] =
            [folder.path().join(file), in_repository(file)].map(|path| read_to_string(path).unwrap());
        assert!(
            wanted == present,
            "{file} is stale: run HELM={:?} deploy/kustomize/generate.sh",
            helm().await.get_program()
        );
    }
    let present = parse_yaml(&read_to_string(in_repository("deploy/gitops/platform/rbac.yaml")).unwrap()).unwrap();
    let wanted = export(&["rbac", "compositions/postgresql/definition.yaml"]).await;
    assert_eq!(present, wanted, "deploy/gitops/platform/rbac.yaml is stale: its first line says how it is made");
}

#[tokio::test]
async fn kustomize_installs_what_the_chart_does() {
    let mut build = kustomize().await;
    build.args(["build", "deploy/gitops/corbel"]);
    let mut built = parse_yaml(&run(build).await.success()).unwrap();
    built.retain(|object| object["kind"] != "Namespace");
    let names = |objects: &[Value]| {
        let mut names: Vec<_> =
            objects.iter().map(|object| format!("{} {}", object["kind"], name_of(object))).collect();
        names.sort();
        names
    };
    assert_eq!(names(&built), names(&render_chart(&[]).await));
    for crd in built.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
        assert_eq!(crd["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    }
}
