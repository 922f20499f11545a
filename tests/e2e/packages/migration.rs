//! `corbel migrate`, on what Crossplane leaves in a cluster. The pod suite does the same with the real one.

use super::*;

const LEASE: Kind = ("coordination.k8s.io/v1", "Lease");
const BINDING: Kind = ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
const CROSSPLANES_LEASE: &str = "crossplane-leader-election-core";

fn owner(object: &Value) -> Value {
    json!([{"apiVersion": object["apiVersion"], "kind": object["kind"], "name": name_of(object), "uid": uid_of(object), "controller": true}])
}

/// Returns the provider's Deployment. Its image is in no registry.
async fn install_crossplane(site: &Site) -> Value {
    let (sandbox, system) = (&site.sandbox, &site.system);
    system.apply(include_str!("fixtures/crossplane.yaml")).await;
    site.install(PROVIDER, "disks", "disks:v1.0.0", json!({})).await;
    let metadata = json!({
        "name": "disks-0123456789ab",
        "labels": {"pkg.crossplane.io/package": "disks"},
        "ownerReferences": owner(&sandbox.get(PROVIDER, "disks").await),
    });
    let spec = json!({"desiredState": "Active", "image": site.registry.name("disks:v1.0.0"), "revision": 1});
    let revision =
        json!({"apiVersion": PROVIDER_REVISION.0, "kind": PROVIDER_REVISION.1, "metadata": metadata, "spec": spec});
    let revision = sandbox.apply_value(revision).await;
    let mut crd = site.crd("Disk", &["v1"]);
    crd["metadata"]["ownerReferences"] = owner(&revision);
    let healthy = json!({"type": "RevisionHealthy", "status": "True", "reason": "HealthyPackageRevision", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let status =
        json!({"conditions": [healthy], "objectRefs": [{"apiVersion": CRD.0, "kind": CRD.1, "name": name_of(&crd)}]});
    sandbox.apply_value(crd).await;
    sandbox.patch_status(PROVIDER_REVISION, name_of(&revision), status).await;
    let mut deployment = system.get(DEPLOYMENT, "crossplane").await;
    deployment["metadata"] = json!({"name": name_of(&revision), "ownerReferences": owner(&revision)});
    system.apply_value(deployment).await
}

#[tokio::test]
async fn a_cluster_is_taken_over_and_given_back() {
    let mut site = Site::around(Sandbox::private(Options { crossplane: true, ..BARE }).await).await;
    let deployment = install_crossplane(&site).await;
    // A tenant's look-alikes count for nothing.
    let held = json!({"holderIdentity": "tenant", "renewTime": "2100-01-01T00:00:00.000000Z"});
    for name in ["corbel-packages", CROSSPLANES_LEASE] {
        site.sandbox.apply_spec(LEASE, name, held.clone()).await;
    }
    let refused = site.sandbox.corbel(&["migrate", "--apply"]).await;
    assert!(refused.code == Some(1) && refused.stdout.contains("package manager is not running"), "{refused:?}");
    site.sandbox.start_controllers(&[&MANAGER[..], &["--standby", "--leader-elect"]].concat());
    let (sandbox, system, crd) = (&site.sandbox, &site.system, format!("disks.{}", site.group()));
    let migrate = async |flags: &[&str]| sandbox.corbel(&[&["migrate"], flags].concat()).await;

    let operation = ("ops.crossplane.io/v1alpha1", "CronOperation");
    sandbox.established("cronoperations.ops.crossplane.io").await;
    sandbox.apply_spec(operation, "nightly", json!({})).await;
    let said = async || migrate(&["--apply"]).await.stdout;
    let blocked = sandbox.eventually("one blocker is left", said, |said| said.contains(": 1 blocker")).await;
    assert!(blocked.contains("CronOperation nightly: Corbel does not run Operations"), "{blocked}");
    sandbox.delete(operation, "nightly").await;
    assert!(migrate(&[]).await.success().contains("Nothing was changed"));
    assert_eq!(system.get(DEPLOYMENT, "crossplane").await["spec"]["replicas"], 1);
    assert!(sandbox.get(PROVIDER, "disks").await["metadata"]["finalizers"].is_null(), "Corbel stands by");

    let pause = |value: Value| json!({"metadata": {"annotations": {"crossplane.io/paused": value}}});
    sandbox.patch(PROVIDER, "disks", pause("true".into())).await;
    assert!(migrate(&["--apply"]).await.success().contains("helm uninstall xp --namespace crossplane-system"));
    assert!(sandbox.get(CRD, &crd).await["metadata"]["ownerReferences"].is_null());
    sandbox.patch(PROVIDER, "disks", pause(Value::Null)).await;
    site.healthy(PROVIDER, "disks", "v1.0.0").await;
    assert_eq!(system.get(DEPLOYMENT, "crossplane").await["spec"]["replicas"], 0);
    assert_eq!(system.get(DEPLOYMENT, name_of(&deployment)).await["spec"], deployment["spec"]);
    assert_eq!(system.secret("corbel-function-client").await, system.secret("crossplane-tls-client").await);
    assert_eq!(sandbox.get(BINDING, "corbel:from:extra").await["subjects"][0]["name"], "corbel-core");
    let again: Value = migrate(&["--apply", "-o", "json"]).await.success().parse().unwrap();
    assert_eq!(again["steps"], json!([]));

    migrate(&["--back", "--apply"]).await.success();
    assert!(system.get(LEASE, CROSSPLANES_LEASE).await.is_object());
    assert_eq!(system.get(DEPLOYMENT, "crossplane").await["spec"]["replicas"], 1);
    assert!(sandbox.get(PROVIDER, "disks").await["metadata"]["finalizers"].is_null());
    migrate(&["--apply"]).await.success();
    sandbox.until(PROVIDER, "disks", "is Corbel's again", |found| found["metadata"]["finalizers"].is_array()).await;
    assert_eq!(system.get(DEPLOYMENT, name_of(&deployment)).await["spec"], deployment["spec"]);
}

#[tokio::test]
async fn what_kubernetes_makes_again_of_crossplanes_deleted_role_goes() {
    let (sandbox, folder) = (Sandbox::shared_with_packages().await, tempfile::tempdir().unwrap());
    let (role, file) = ((BINDING.0, "ClusterRole"), folder.path().join("husk.json"));
    let rules = json!([{"apiGroups": [""], "resources": ["events"], "verbs": ["get"]}]);
    let husk = json!({"apiVersion": role.0, "kind": role.1, "metadata": {"name": "crossplane"}, "rules": rules});
    std::fs::write(&file, husk.to_string()).unwrap();
    let manager = "--field-manager=clusterrole-aggregation-controller";
    sandbox.kubectl(&["apply", "--server-side", manager, "--filename", file.to_str().unwrap()]).await.success();
    sandbox.gone(role, "crossplane").await;
}
