//! `corbel package`, dependencies in commands on files, and the catalog as packages.

use std::{fs, path::Path, process::Command};

use super::*;

async fn corbel(folder: &Path, arguments: &[&str]) -> Ran {
    let mut command = Command::new(CORBEL);
    command.env_clear().env("HOME", folder).current_dir(folder).args(arguments);
    run(command).await
}

const COMPOSITION_OF_DISKS: &str = "
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: store}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: Store}
  resources:
  - name: disk
    template: {apiVersion: disks.example.org/v1, kind: Disk, spec: {size: 1}}
";
const DEFINITION_OF_STORES: &str = "
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: stores.example.org}
spec:
  group: example.org
  names: {kind: Store, plural: stores}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}}
";

fn disks(field: &str) -> Value {
    let spec = json!({"type": "object", "properties": {field: {"type": "integer"}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let spec = json!({
        "group": "disks.example.org",
        "scope": "Namespaced",
        "names": {"kind": "Disk", "plural": "disks"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    json!({"apiVersion": CRD.0, "kind": CRD.1, "metadata": {"name": "disks.disks.example.org"}, "spec": spec})
}

#[tokio::test]
async fn an_author_builds_against_locked_dependencies() {
    let (registry, home) = (Registry::start().await, tempfile::tempdir().unwrap());
    let (home, folder) = (home.path(), home.path().join("store"));
    registry.publish("disks:v1.0.0", "Provider", json!({}), &[disks("size")]).await;
    let needs = json!([{"provider": registry.name("disks"), "version": ">=v1.0.0"}]);
    let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": "Configuration", "metadata": {"name": "store"}, "spec": {"dependsOn": needs}});
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("crossplane.yaml"), meta.to_string()).unwrap();
    fs::write(folder.join("a.yaml"), COMPOSITION_OF_DISKS).unwrap();
    fs::write(folder.join("b.yaml"), DEFINITION_OF_STORES).unwrap();
    let build = async |file: &str| corbel(home, &["package", "build", "store", "-o", file]).await;
    build("first.xpkg").await.success();
    assert!(fs::read_to_string(folder.join("corbel.lock")).unwrap().contains("v1.0.0"));

    registry.publish("disks:v2.0.0", "Provider", json!({}), &[disks("gibibytes")]).await;
    fs::rename(folder.join("a.yaml"), folder.join("z.yaml")).unwrap();
    build("second.xpkg").await.success();
    assert_eq!(fs::read(home.join("first.xpkg")).unwrap(), fs::read(home.join("second.xpkg")).unwrap());
    corbel(home, &["package", "push", "first.xpkg", &registry.name("store:v1.0.0")]).await.success();
    let mut crane = tools::crane().await;
    crane.args(["validate", "--remote", &format!("{}/store:v1.0.0", registry.back_door)]);
    run(crane).await.success();

    corbel(home, &["package", "update", "store"]).await.success();
    drop(registry);
    for refused in [corbel(home, &["check", "store"]).await, build("third.xpkg").await] {
        let said = refused.stdout + &refused.stderr;
        assert!(refused.code == Some(1) && said.contains("z.yaml:9") && said.contains("size"), "{said}");
    }
    assert!(!home.join("third.xpkg").exists());
}

#[tokio::test]
async fn the_released_catalog_installs_and_its_upgrade_is_a_rollout() {
    let (site, home) = (Site::private(&[]).await, tempfile::tempdir().unwrap());
    let mut release = Command::new(repository().join("deploy/release/catalog.sh"));
    release.env("HOME", home.path()).env_remove("XDG_CACHE_HOME").args([
        CORBEL,
        &site.registry.name("catalog"),
        "v1.0.0",
    ]);
    run(release).await.success();
    site.install(CONFIGURATION, "app", "catalog/app:v1.0.0", json!({})).await;
    site.healthy(CONFIGURATION, "app", "v1.0.0").await;
    for name in
        ["apps.platform.example.com", "postgresqlinstances.database.example.org", "queues.messaging.example.org"]
    {
        site.sandbox.ready(DEFINITION, name).await;
    }

    let publish = async |version: &str| {
        let composition = COMPOSITION_OF_DISKS.replace(
            "disks.example.org/v1, kind: Disk, spec: {size: 1}",
            &format!("v1, kind: ConfigMap, data: {{a: {version}}}"),
        ) + "  rollout: {waves: [{count: 1, manualGate: true}]}";
        let objects = corbel_sandbox::parse_yaml(&format!("{DEFINITION_OF_STORES}\n---{composition}")).unwrap();
        site.registry.publish(&format!("store:{version}"), "Configuration", json!({}), &objects).await;
        site.install(CONFIGURATION, "store", &format!("store:{version}"), json!({})).await;
        site.healthy(CONFIGURATION, "store", version).await;
    };
    publish("v1.0.0").await;
    site.sandbox.ready(DEFINITION, "stores.example.org").await;
    for name in ["a", "b"] {
        site.sandbox.apply_spec(("example.org/v1", "Store"), name, json!({})).await;
        site.sandbox.ready(("example.org/v1", "Store"), name).await;
    }
    publish("v2.0.0").await;
    let is_waiting = |found: &Value| found["status"]["rollout"]["phase"] == "AwaitingPromotion";
    site.sandbox.until(COMPOSITION, "store", "waits after its first wave", is_waiting).await;
    let maps = site.sandbox.list(CONFIG_MAP).await;
    let mut versions: Vec<&str> = maps.iter().filter_map(|map| map["data"]["a"].as_str()).collect();
    versions.sort_unstable();
    assert_eq!(versions, ["v1.0.0", "v2.0.0"]);
}
