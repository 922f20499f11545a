//! The packaged chart's whole life, on an API server that enforces restricted pod security.

use std::fs;
use std::path::Path;
use std::process::Command;

use kube::api::{DeleteParams, PostParams};
use serde_json::{Value, json};

use super::kubelet::{DEPLOYMENT, Pods};
use super::manifests::EVERY_SWITCH;
use crate::support::accounts::{SYSTEM, may};
use crate::support::tools::{export, helm, in_repository};
use crate::support::{
    BARE, CRD, DEFINITION, Kind, NAMESPACE, Options, POSTGRESQL_INSTANCE, Ran, Sandbox, condition, name_of, run,
};

const CONFIG: Kind = ("postgres.corbel.dev/v1alpha1", "ClusterProviderConfig");
const PLATFORM: [&str; 2] = ["compositions/postgresql/definition.yaml", "compositions/postgresql/shared.yaml"];
const CLAIM: &str = "
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: db, labels: {corbel.dev/protected: 'true'}}
spec:
  parameters: {size: small, region: us-east-1}
  compositionRef: {name: postgresql-shared}
  writeConnectionSecretToRef: {name: db}
";

#[tokio::test]
async fn no_data_lost_by_accident_the_chart_installs_upgrades_and_uninstalls_with_claims_intact() {
    let sandbox = Sandbox::untouched(Options { postgres: true, ..BARE }).await;
    let (system, folder) = (sandbox.within(SYSTEM).await, tempfile::tempdir().unwrap());
    let config = system.get(CONFIG, "default").await["spec"].take();
    let crds = remove_crds(&system).await;
    system
        .kubectl(&["delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--all"])
        .await
        .success();
    let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    system.patch(NAMESPACE, SYSTEM, json!({"metadata": {"labels": restricted}})).await;

    helm_in(&system, &["package", "deploy/chart", "--destination", folder.path().to_str().unwrap()]).await.success();
    let chart = folder.path().join(format!("corbel-{}.tgz", env!("CARGO_PKG_VERSION")));
    release(&system, &chart, &["core.shards={a}"]).await.success();
    assert_eq!(system.list(DEPLOYMENT).await.len(), 4);
    pod_security_admits_every_pod(&system).await;
    let pods = Pods::start(&sandbox).await;
    system
        .apply_value(json!({"apiVersion": CONFIG.0, "kind": CONFIG.1, "metadata": {"name": "default"}, "spec": config}))
        .await;
    a_definition_names_its_missing_right_until_that_is_granted(&sandbox).await;
    each_account_is_kept_to_its_own(&sandbox).await;

    sandbox.apply(CLAIM).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "db").await;
    let uri = sandbox.secret("db").await["uri"].clone();
    sandbox.psql(&uri, "CREATE TABLE kept AS SELECT 42").await.success();
    let claim = sandbox.get(POSTGRESQL_INSTANCE, "db").await;
    let refusal = sandbox.api(POSTGRESQL_INSTANCE).await.delete("db", &DeleteParams::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("remove its label corbel.dev/protected"), "{refusal}");
    sandbox
        .exists(("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"), "corbel-orphan-cascade")
        .await;
    drop(pods);

    let refused = release(&system, &chart, &["installationId=another"]).await;
    assert!(refused.code == Some(1) && refused.stderr.contains("cannot change"), "{refused:?}");
    release(&system, &next_version(&chart).await, &EVERY_SWITCH).await.success();
    assert_eq!(system.get(CRD, "compositions.corbel.dev").await["spec"]["names"]["shortNames"], json!(["next"]));
    pod_security_admits_every_pod(&system).await;

    for (account, answer) in [("serviceaccounts/composer", "yes\n"), ("serviceaccounts/default", "no\n")] {
        let core = "--as=system:serviceaccount:corbel-system:corbel-core";
        assert_eq!(sandbox.kubectl(&["auth", "can-i", "impersonate", account, core]).await.stdout, answer);
    }

    helm_in(&system, &["uninstall", "corbel"]).await.success();
    system.eventually("no Deployment is left", async || system.list(DEPLOYMENT).await, Vec::is_empty).await;
    let has_rights = async || may(&system.cluster, "corbel-core", "list", "secrets").await;
    system.eventually("core has lost its rights", has_rights, |has_rights| !has_rights).await;
    for name in crds {
        let crd = system.get(CRD, &name).await;
        assert!(crd.is_object() && crd["metadata"]["deletionTimestamp"].is_null(), "{name} is gone");
    }
    assert_eq!(sandbox.get(POSTGRESQL_INSTANCE, "db").await, claim);

    release(&system, &chart, &[]).await.success();
    // The Leases of processes that were killed would have to run out first.
    system.kubectl(&["delete", "leases", "--all"]).await.success();
    let _pods = Pods::start(&sandbox).await;
    sandbox.patch(POSTGRESQL_INSTANCE, "db", json!({"spec": {"parameters": {"size": "medium"}}})).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "db").await;
    assert_eq!(sandbox.psql(&uri, "TABLE kept").await.success(), "42\n");
    protection_outlasts_the_namespace_and_can_be_lifted(&sandbox).await;
}

async fn helm_in(system: &Sandbox, args: &[&str]) -> Ran {
    let mut command = helm().await;
    command.env("KUBECONFIG", system.info.dir.kubeconfig()).args(args).args(["--namespace", SYSTEM]);
    run(command).await
}

async fn release(system: &Sandbox, chart: &Path, values: &[&str]) -> Ran {
    let values = format!("--set={}", [&["installationId=prod"], values].concat().join(","));
    helm_in(system, &["upgrade", "--install", "corbel", chart.to_str().unwrap(), &values]).await
}

/// Leaves the cluster as one that has never had Corbel, and returns the names.
async fn remove_crds(system: &Sandbox) -> Vec<String> {
    let names = system.list(CRD).await.iter().map(|crd| name_of(crd).to_owned()).collect();
    system.kubectl(&["delete", "customresourcedefinitions", "--all", "--wait=false"]).await.success();
    system.eventually("no CRD is left", async || system.list(CRD).await.len(), |left| *left == 0).await;
    names
}

/// The chart with a changed CRD.
async fn next_version(chart: &Path) -> std::path::PathBuf {
    let mut unpack = Command::new("tar");
    unpack.arg("-xzf").arg(chart).current_dir(chart.parent().unwrap());
    run(unpack).await.success();
    let folder = chart.with_file_name("corbel");
    let crd = folder.join("files/crds/compositions.corbel.dev.yaml");
    let mut changed = corbel_sandbox::parse_yaml(&fs::read_to_string(&crd).unwrap()).unwrap().remove(0);
    changed["spec"]["names"]["shortNames"] = json!(["next"]);
    fs::write(crd, changed.to_string()).unwrap();
    folder
}

/// Enforcement looks at pods alone, and nothing here makes them of Deployments.
async fn pod_security_admits_every_pod(system: &Sandbox) {
    let pods = system.api(("v1", "Pod")).await;
    let create = async |pod: &Value| {
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        pods.create(&dry_run, &serde_json::from_value(pod.clone()).unwrap()).await
    };
    for deployment in system.list(DEPLOYMENT).await {
        let mut pod = deployment["spec"]["template"].clone();
        (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("trial"));
        create(&pod).await.unwrap();
        pod["spec"]["securityContext"].take();
        assert!(create(&pod).await.unwrap_err().to_string().contains("violates PodSecurity \"restricted"));
    }
}

async fn a_definition_names_its_missing_right_until_that_is_granted(sandbox: &Sandbox) {
    const NAME: &str = "postgresqlinstances.database.example.org";
    for file in PLATFORM {
        sandbox
            .kubectl(&["apply", "--server-side", "--filename", in_repository(file).to_str().unwrap()])
            .await
            .success();
    }
    sandbox.reports(DEFINITION, NAME, "corbel-core\" cannot list resource \"postgresqlinstances\"").await;
    for role in export(&[&["rbac"], &PLATFORM[..]].concat()).await {
        sandbox.cluster.apply(&role).await.unwrap();
    }
    sandbox.ready(DEFINITION, NAME).await;

    for (role, may_create) in [("view", "no\n"), ("edit", "yes\n")] {
        sandbox.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await.success();
        let ask = async |verb| sandbox.kubectl(&["auth", "can-i", verb, NAME, "--as", role]).await.stdout;
        sandbox
            .eventually(&format!("{role} covers claims"), async || ask("list").await, |answer| answer == "yes\n")
            .await;
        assert_eq!(ask("create").await, may_create);
    }
}

async fn each_account_is_kept_to_its_own(sandbox: &Sandbox) {
    for (account, verb, resource, is_allowed) in [
        ("corbel-aws", "patch", "dbinstances.aws.corbel.dev", true),
        ("corbel-aws", "delete", "dbinstances.aws.corbel.dev", false),
        ("corbel-aws", "list", "databases.postgres.corbel.dev", false),
        ("corbel-postgres", "list", "clusterproviderconfigs.aws.corbel.dev", false),
        ("corbel-postgres", "list", "postgresqlinstances.database.example.org", false),
        ("corbel-core", "patch", "clusterproviderconfigs.aws.corbel.dev", false),
        ("corbel-core", "delete", "postgresqlinstances.database.example.org", false),
        ("corbel-core", "create", "deployments.apps", false),
        ("corbel-core", "create", "clusterroles.rbac.authorization.k8s.io", false),
    ] {
        assert_eq!(may(&sandbox.cluster, account, verb, resource).await, is_allowed, "{account} {verb} {resource}");
    }
}

async fn protection_outlasts_the_namespace_and_can_be_lifted(sandbox: &Sandbox) {
    let uri = sandbox.secret("db").await["uri"].clone();
    sandbox.delete(NAMESPACE, &sandbox.namespace).await;
    sandbox.reports(NAMESPACE, &sandbox.namespace, "corbel.dev/protected").await;
    let is_shaken = |claim: &Value| condition(claim, "Ready")["status"] == "False";
    let claim = sandbox.until(POSTGRESQL_INSTANCE, "db", "has lost its children", is_shaken).await;
    assert!(claim["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(sandbox.psql(&uri, "TABLE kept").await.success(), "42\n");
    sandbox.patch(POSTGRESQL_INSTANCE, "db", json!({"metadata": {"labels": {"corbel.dev/protected": null}}})).await;
    // The namespace's controller tries again only after a backoff, but may have been first.
    sandbox.kubectl(&["delete", "pg", "db", "--ignore-not-found", "--wait=false"]).await.success();
    sandbox.gone(POSTGRESQL_INSTANCE, "db").await;
}
