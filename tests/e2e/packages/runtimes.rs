//! Which functions get a pod, and what runtime configs make of one.

use super::*;

const ACCOUNT: Kind = ("v1", "ServiceAccount");
const SERVICE: Kind = ("v1", "Service");
const FUNCTION_REVISION: Kind = ("pkg.crossplane.io/v1", "FunctionRevision");

/// A config that names all three objects `name`.
fn config(name: &str) -> Value {
    let own = json!({
        "name": "package-runtime",
        "resources": {"limits": {"memory": "2Gi"}},
        "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
    });
    let pod = json!({"containers": [{"name": "sidecar", "image": "sidecar"}, own], "volumes": [{"name": "shared", "emptyDir": {}}]});
    let template = json!({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}, "spec": pod});
    let metadata = json!({"name": name});
    json!({
        "deploymentTemplate": {"metadata": metadata, "spec": {"replicas": 2, "selector": {}, "template": template}},
        "serviceTemplate": {"metadata": metadata},
        "serviceAccountTemplate": {"metadata": metadata},
    })
}

async fn assert_configured(site: &Site, name: &str) {
    let deployment = site.system.exists(DEPLOYMENT, name).await;
    let (template, own) = (&deployment["spec"]["template"], container(&deployment));
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!([&template["metadata"]["labels"]["team"], &template["metadata"]["annotations"]["note"]], ["a", "b"]);
    assert_eq!([&own["resources"]["limits"]["memory"], &own["volumeMounts"][0]["name"]], ["2Gi", "shared"]);
    assert_eq!(
        [&template["spec"]["containers"][1]["name"], &template["spec"]["volumes"][0]["name"]],
        ["sidecar", "shared"]
    );
    assert_eq!(template["spec"]["serviceAccountName"], name);
    assert!(site.system.get(SERVICE, name).await.is_object() && site.system.get(ACCOUNT, name).await.is_object());
}

/// Restates DeploymentRuntimeConfig and PackageRevisionLifeCycle.
#[tokio::test]
async fn a_runtime_config_shapes_the_pod_and_another_makes_a_revision() {
    let site = Site::shared().await;
    let (name, custom) = (site.own("function"), site.own("custom"));
    site.registry.publish("acme/function-kcl:v1.0.0", "Function", json!({}), &[]).await;
    site.install(FUNCTION, &name, "acme/function-kcl:v1.0.0", json!({})).await;
    let plain = site.healthy(FUNCTION, &name, "v1.0.0").await;

    site.sandbox.apply_spec(RUNTIME_CONFIG, &custom, config(&custom)).await;
    site.install(FUNCTION, &name, "acme/function-kcl:v1.0.0", json!({"runtimeConfigRef": {"name": custom}})).await;
    let shaped = site.healthy(FUNCTION, &name, "v1.0.0").await;
    assert_ne!(revision_of(&shaped), revision_of(&plain));
    assert_configured(&site, &custom).await;
    site.system.gone(DEPLOYMENT, revision_of(&plain)).await;
    let revision = holds(&site.sandbox, FUNCTION_REVISION, revision_of(&shaped), "RevisionHealthy").await;
    assert_eq!(revision["status"]["endpoint"], format!("dns:///{custom}.{PODS_NAMESPACE}:9443"));

    let edit = json!({"spec": {"deploymentTemplate": {"spec": {"replicas": 3}}}});
    site.sandbox.patch(RUNTIME_CONFIG, &custom, edit).await;
    site.system.until(DEPLOYMENT, &custom, "follows its config", |found| found["spec"]["replicas"] == 3).await;
}

/// Restates ImageConfigRuntimeConfig.
#[tokio::test]
async fn an_image_config_gives_a_dependency_its_runtime_config() {
    let site = Site::shared().await;
    let (name, custom) = (site.own("disks"), site.own("custom"));
    site.registry.publish(&format!("{name}:v1.0.0"), "Provider", json!({}), &[site.crd("Disk", &["v1"])]).await;
    let needs = json!({"dependsOn": [site.need(PROVIDER, &name, ">=v1.0.0")]});
    site.registry.publish("platform:v1.0.0", "Configuration", needs, &[]).await;
    site.sandbox.apply_spec(RUNTIME_CONFIG, &custom, config(&custom)).await;
    let spec =
        json!({"matchImages": [{"prefix": site.registry.name(&name)}], "runtime": {"configRef": {"name": custom}}});
    site.sandbox.apply_spec(IMAGE_CONFIG, &custom, spec).await;
    site.install(CONFIGURATION, &name, "platform:v1.0.0", json!({})).await;
    site.healthy(CONFIGURATION, &name, "v1.0.0").await;
    let provider = site.healthy(PROVIDER, &name, "v1.0.0").await;
    assert_eq!(provider["status"]["appliedImageConfigRefs"], json!([{"name": custom, "reason": "ConfigureRuntime"}]));
    assert_configured(&site, &custom).await;
}

/// Restates ExternallyManagedServiceAccount.
#[tokio::test]
async fn an_account_that_a_person_has_made_is_used_and_stays_theirs() {
    let site = Site::shared().await;
    let name = site.own("theirs");
    let account =
        site.system.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}")).await;
    let pod = json!({"serviceAccountName": name, "containers": []});
    let spec = json!({"deploymentTemplate": {"spec": {"selector": {}, "template": {"spec": pod}}}});
    site.sandbox.apply_spec(RUNTIME_CONFIG, &name, spec).await;
    site.registry.publish("disks:v1.0.0", "Provider", json!({}), &[site.crd("Disk", &["v1"])]).await;
    site.install(PROVIDER, &name, "disks:v1.0.0", json!({"runtimeConfigRef": {"name": name}})).await;
    let provider = site.healthy(PROVIDER, &name, "v1.0.0").await;
    let deployment = site.system.get(DEPLOYMENT, revision_of(&provider)).await;
    assert_eq!(deployment["spec"]["template"]["spec"]["serviceAccountName"], name);
    assert_eq!(
        site.system.get(ACCOUNT, &name).await["metadata"]["resourceVersion"],
        account["metadata"]["resourceVersion"]
    );
}

#[tokio::test]
async fn a_built_in_function_gets_a_pod_only_for_what_the_built_in_lacks() {
    let site = Site::shared().await;
    let (name, path) = (site.own("templating"), "crossplane-contrib/function-go-templating");
    // The registry does not even have it.
    site.install(FUNCTION, &name, &format!("{path}:v0.9.0"), json!({})).await;
    let built_in = site.healthy(FUNCTION, &name, "v0.9.0").await;
    assert!(site.system.get(DEPLOYMENT, revision_of(&built_in)).await.is_null());

    for version in ["v0.9.0", "v9.0.0"] {
        site.registry.publish(&format!("{path}:{version}"), "Function", json!({"image": version}), &[]).await;
    }
    site.install(FUNCTION, &name, &format!("{path}:v9.0.0"), json!({})).await;
    assert!(site.system.get(DEPLOYMENT, revision_of(&site.healthy(FUNCTION, &name, "v9.0.0").await)).await.is_object());

    // Templates with `source: FileSystem` come in a volume.
    site.sandbox.apply_spec(RUNTIME_CONFIG, &name, config(&name)).await;
    site.install(FUNCTION, &name, &format!("{path}:v0.9.0"), json!({"runtimeConfigRef": {"name": name}})).await;
    site.healthy(FUNCTION, &name, "v0.9.0").await;
    assert_configured(&site, &name).await;
}
