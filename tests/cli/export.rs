//! `corbel export rbac`, `argocd` and `backstage`, and the release script.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};

use crate::support::{Folder, repository};

const COMPOSE: &str = "get list watch create patch delete";

const COMPOSITION: &str = r#"
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: wide}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: Store}
  lookups:
    addresses: {apiVersion: v1, kind: Endpoints, name: a}
  resources:
  - {name: policy, template: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}}
  - {name: mouse, template: {apiVersion: zoo.example.org/v1, kind: Mouse}}
  - name: access
    template: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: ClusterRole, name: view}}
"#;

const MICE: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.zoo.example.org}
spec: {group: zoo.example.org, names: {kind: Mouse, plural: mice}}
";

const CROSSPLANE: &str = "
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xsigns.example.org}
spec:
  group: example.org
  names: {kind: XSign, plural: xsigns}
  claimNames: {kind: Sign, plural: signs}
  versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: signs}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XSign}
  mode: Pipeline
  pipeline:
  - step: known
    functionRef: {name: function-patch-and-transform}
    input:
      apiVersion: pt.fn.crossplane.io/v1beta1
      kind: Resources
      resources: [{name: map, base: {apiVersion: v1, kind: ConfigMap}}]
  - {step: opaque, functionRef: {name: function-kcl}}
";

/// A role's label, then `RESOURCE.GROUP NAMES: VERBS` for each resource.
#[track_caller]
fn rights(roles: &[Value], name: &str) -> Vec<String> {
    let role = roles.iter().find(|role| role["metadata"]["name"] == name).expect("a role of this name");
    let words =
        |list: &Value| list.as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
    let mut lines: Vec<String> =
        role["metadata"]["labels"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect();
    for rule in role["rules"].as_array().unwrap() {
        for resource in words(&rule["resources"]).split(' ') {
            let subject = format!("{resource}.{} {}", words(&rule["apiGroups"]), words(&rule["resourceNames"]));
            lines.push(format!("{}: {}", subject.trim_end_matches(['.', ' ']), words(&rule["verbs"])));
        }
    }
    lines
}

#[test]
fn rbac_has_what_a_composition_writes_reads_and_binds() {
    let folder = Folder::empty();
    folder.write("wide.yaml", COMPOSITION);
    folder.corbel(&["export", "rbac", "."]).exits(0).says("is guessed: mouses");
    folder.write("mice.yaml", MICE);
    let ran = folder.corbel(&["export", "rbac", "."]).exits(0);
    assert_eq!(ran.stderr, "");
    assert_eq!(
        rights(&ran.objects(), "corbel:composition:wide"),
        [
            "corbel.dev/aggregate-to-core",
            "endpoints: get list watch",
            &format!("networkpolicies.networking.k8s.io: {COMPOSE}"),
            "clusterroles.rbac.authorization.k8s.io view: bind",
            &format!("rolebindings.rbac.authorization.k8s.io: {COMPOSE}"),
            &format!("mice.zoo.example.org: {COMPOSE}"),
        ]
    );
    folder.edit("wide.yaml", "name: view", "name: '{{claim.spec.region}}'");
    folder.corbel(&["export", "rbac", "."]).exits(0).says("`bind` on all clusterroles");
}

#[test]
fn rbac_keeps_the_rights_that_an_earlier_revision_needs() {
    let folder = Folder::empty();
    folder.write("wide.yaml", COMPOSITION);
    let resources = json!([{"name": "job", "template": {"apiVersion": "batch/v1", "kind": "Job"}}]);
    let spec = json!({"compositionName": "wide", "revision": 1, "composition": {"resources": resources}});
    let revision = json!({"apiVersion": "corbel.dev/v1alpha1", "kind": "CompositionRevision", "metadata": {"name": "a"}, "spec": spec});
    folder.write("old.json", revision.to_string());
    let rights = rights(&folder.corbel(&["export", "rbac", "."]).exits(0).objects(), "corbel:composition:wide");
    assert!(rights.contains(&format!("jobs.batch: {COMPOSE}")) && rights.len() == 7, "{rights:?}");
}

#[test]
fn rbac_gives_claims_to_corbel_viewers_and_editors() {
    let folder = Folder::store();
    let roles = folder.corbel(&["export", "rbac", "definition.yaml"]).exits(0).objects();
    let of = |roles: &[Value], suffix: &str| rights(roles, &format!("corbel:claims:stores.example.org{suffix}"));
    assert_eq!(of(&roles, "")[1..], ["stores.example.org: get list watch patch", "stores/status.example.org: update"]);
    assert_eq!(
        of(&roles, ":view"),
        ["rbac.authorization.k8s.io/aggregate-to-view", "stores.example.org: get list watch"]
    );
    assert_eq!(of(&roles, ":edit")[0], "rbac.authorization.k8s.io/aggregate-to-edit");

    folder.edit("definition.yaml", "\nspec:\n", "\nspec:\n  scope: Cluster\n");
    let roles = folder.corbel(&["export", "rbac", "definition.yaml"]).exits(0).objects();
    assert!(of(&roles, ":edit")[0].starts_with("stores"), "a cluster-scoped kind joins no built-in role");
}

#[test]
fn rbac_refuses_what_would_give_too_little_or_too_much() {
    for (old, new, place) in [
        ("kind: Mouse", "kind: '*'", "'*'"),
        ("resources:", "resource:", "resource:"),
        ("corbel.dev/v1alpha1", "Corbel.dev/v1alpha1", "Corbel.dev"),
    ] {
        let folder = Folder::empty();
        folder.write("wide.yaml", COMPOSITION.replace(old, new));
        assert_eq!(
            folder.corbel(&["export", "rbac", "."]).exits(1).says(&folder.place_of("wide.yaml", place)).stdout,
            ""
        );
    }
    Folder::store().corbel(&["export", "rbac", "claim.yaml"]).exits(1).says("no ClaimDefinition");
    Folder::store().corbel(&["export", "rbac"]).exits(2);
}

#[test]
fn every_export_reads_crossplanes_files() {
    let folder = Folder::empty();
    folder.write("signs.yaml", CROSSPLANE);
    let roles = folder.corbel(&["export", "rbac", "."]).exits(0).says("function-kcl composes").objects();
    assert_eq!(rights(&roles, "corbel:composition:signs")[1..], [format!("configmaps: {COMPOSE}")]);
    assert_eq!(rights(&roles, "corbel:claims:xsigns.example.org")[1], format!("xsigns.example.org: {COMPOSE}"));
    assert!(folder.corbel(&["export", "argocd", "."]).exits(0).stdout.contains("health.example.org_Sign:"));
    let templates = folder.corbel(&["export", "backstage", "."]).exits(0).objects();
    assert_eq!(templates.iter().map(|template| &template["metadata"]["title"]).collect::<Vec<_>>(), ["Sign"]);
}

#[test]
fn argocd_has_a_script_for_each_kind_with_a_status() {
    let patch = Folder::store().corbel(&["export", "argocd", ".", "-n", "cd", "-o", "json"]).exits(0).json();
    assert_eq!(patch["metadata"], json!({"name": "argocd-cm", "namespace": "cd"}));
    let has = |kind: &str| patch["data"][format!("resource.customizations.health.{kind}")].is_string();
    assert!(["example.org_Store", "corbel.dev_ClaimDefinition", "aws.corbel.dev_DBInstance"].into_iter().all(has));
    // A script would leave these Progressing for ever.
    assert!(!["corbel.dev_EnvironmentConfig", "aws.corbel.dev_ProviderConfig"].into_iter().any(has));
}

#[test]
fn backstage_has_a_form_for_a_definition_and_an_entity_for_a_claim() {
    let folder = Folder::store();
    let claim = |name: &str, labels: Value| {
        let metadata = json!({"name": name, "namespace": "shop", "labels": labels});
        json!({"apiVersion": "example.org/v1", "kind": "Store", "metadata": metadata, "spec": {"region": "eu"}})
            .to_string()
    };
    folder.write("claim.yaml", claim("a", json!({})) + &claim("b", json!({"backstage.io/owner": "dba"})));
    let entities = folder.corbel(&["export", "backstage", ".", "--folder", "claims/"]).exits(0).objects();
    let form = &entities[0]["spec"]["parameters"][1]["properties"]["spec"]["properties"];
    assert!(
        form["region"].is_object() && form["deletionPolicy"].is_object() && form["compositionRevisionRef"].is_null()
    );
    let file = &entities[0]["spec"]["steps"][0]["input"]["filePath"];
    assert_eq!(file, "claims/${{ parameters.namespace }}/${{ parameters.name }}.store.yaml");
    let summary: Vec<_> = entities[1..].iter().map(|it| json!([it["metadata"]["name"], it["spec"]["owner"]])).collect();
    assert_eq!(summary, [json!(["a.store", "group:default/shop"]), json!(["b.store", "group:default/dba"])]);

    folder.corbel(&["export", "backstage", ".", "--folder", "../up"]).exits(2);
    folder.write("claim.yaml", claim("No Name", json!({})));
    folder.corbel(&["export", "backstage", "."]).exits(1).says("claim.yaml:1:");
}

#[test]
fn the_release_script_packs_a_binary_with_its_checksum() {
    let folder = Folder::empty();
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).arg(repository().join("deploy/release/package.sh")).current_dir(folder.path());
        command.output().unwrap()
    };
    // Compressing the real one would take a minute.
    folder.write("a binary", format!("#!/bin/sh\necho corbel {}\n", env!("CARGO_PKG_VERSION")));
    fs::set_permissions(folder.path().join("a binary"), fs::Permissions::from_mode(0o755)).unwrap();
    let packed = shell(
        r#""$0" 'a binary' one; "$0" 'a binary' two; cmp one/SHA256SUMS two/SHA256SUMS
        cd one; sha256sum --check SHA256SUMS; tar -xzf corbel-*.tar.gz; cd corbel-*/
        ./corbel --version; test -f deploy/chart/files/crds/compositions.corbel.dev.yaml"#,
    );
    assert!(packed.status.success(), "{packed:?}");
    folder.write("a binary", "#!/bin/sh\necho corbel 0.0.0\n");
    assert_eq!(shell(r#""$0" 'a binary' three"#).status.code(), Some(1));
}
