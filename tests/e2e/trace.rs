//! `corbel trace`.

use std::process::Stdio;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    catalog::{apply_example, end_migration, start_database},
    support::{CORBEL, PART, POSTGRESQL_INSTANCE, Ran, Sandbox, run, stores::APP},
};

async fn trace(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.corbel(&[&["trace", "-n", &sandbox.namespace], args].concat()).await
}

async fn tree(sandbox: &Sandbox, kind: &str, name: &str) -> Value {
    serde_json::from_str(&trace(sandbox, &[kind, name, "-o", "json"]).await.success()).unwrap()
}

#[tokio::test]
async fn a_bad_server_certificate_is_named_as_the_cause() {
    let sandbox = Sandbox::shared().await;
    let config = sandbox.kubectl(&["config", "view", "--raw", "--output", "json"]).await.success();
    let mut config: Value = serde_json::from_str(&config).unwrap();
    let stranger = rcgen::generate_simple_self_signed(["stranger".to_owned()]).unwrap().cert.pem();
    config["clusters"][0]["cluster"]["certificate-authority-data"] = BASE64_STANDARD.encode(stranger).into();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();

    for args in [&["trace", "app", "shop"][..], &["status"], &["retained", "list"]] {
        let mut command = sandbox.command(CORBEL);
        command.env("KUBECONFIG", file.path()).args(args);
        let ran = run(command).await;
        assert!(ran.code == Some(1) && ran.stderr.contains("invalid peer certificate: UnknownIssuer"), "{ran:?}");
    }
}

#[tokio::test]
async fn the_root_cause_is_found_through_nested_claims() {
    let sandbox = Sandbox::shared().await;
    apply_example(&sandbox, "app/examples/shop.yaml").await;
    sandbox.reports(APP, "shop", "readyReplicas is 0 of 1").await;
    let cause = tree(&sandbox, "App", "shop").await["rootCause"].take();
    assert_eq!((&cause["path"], &cause["kind"]), (&json!(["database", "server"]), &json!("StatefulSet")));

    let text = trace(&sandbox, &["apps.platform.example.com/shop"]).await.success();
    let has_row = |parts: &[&str]| text.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(has_row(&["├─ PostgreSQLInstance/shop-db", "database", "Progressing"]), "{text}");
    assert!(has_row(&["│  ├─ CronJob/", "backup", "Waiting", "waiting for server to be Ready"]), "{text}");
    assert!(has_row(&["│  ├─ Secret/", "credentials", "Ready"]), "{text}");
    assert!(has_row(&["Root cause: StatefulSet/shop-db-server-", ": readyReplicas is 0 of 1"]), "{text}");

    start_database(&sandbox).await;
    end_migration(&sandbox, "shop:1.0", false).await;
    sandbox.reports(APP, "shop", "the Job failed").await;
    let chart = trace(&sandbox, &["app", "shop", "-o", "mermaid"]).await.success();
    assert!(chart.starts_with("flowchart LR\n  n[\"App/shop<br/>Failed\"]:::failed\n"), "{chart}");
    assert!(chart.contains("Failed: the Job failed#58; it reached"), "{chart}");
    assert!(chart.contains("n -->|\"database\"| n_1\n") && chart.contains("n_5 -.-> n_1\n"), "{chart}");
    let database = tree(&sandbox, "pg", "shop-db").await;
    assert_eq!((&database["state"], &database["rootCause"]), (&json!("Ready"), &Value::Null));

    // A claim that is refused is its own cause, whatever its children say.
    sandbox.patch(POSTGRESQL_INSTANCE, "shop-db", json!({"spec": {"parameters": {"replicas": 1}}})).await;
    sandbox.reports(APP, "shop", "remove replicas").await;
    assert_eq!(tree(&sandbox, "apps", "shop").await["rootCause"]["path"], json!(["database"]));

    for (args, code, said) in [
        (&["app", "shoe"][..], 1, "there is no App \"shoe\" in the namespace"),
        (&["tenent", "shop"], 1, "did you mean `Tenant`?"),
        (&["app"], 2, "KIND NAME"),
    ] {
        let ran = trace(&sandbox, args).await;
        assert!(ran.code == Some(code) && ran.stderr.contains(said), "{ran:?}");
    }
}

#[tokio::test]
async fn a_watch_prints_each_change_and_ends_with_the_claim() {
    let sandbox = Sandbox::shared().await;
    apply_example(&sandbox, "app/examples/minimal.yaml").await;
    let mut command = tokio::process::Command::from(sandbox.command(CORBEL));
    command.args(["trace", "app/hello", "--watch", "-o", "json", "-n", &sandbox.namespace]);
    let mut watch = command.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut next = async || {
        let line = tokio::time::timeout(std::time::Duration::from_secs(120), lines.next_line()).await;
        line.expect("the watch is silent").unwrap().map(|line| serde_json::from_str::<Value>(&line).unwrap())
    };
    while next().await.unwrap()["rootCause"]["kind"] != "Deployment" {}
    let pause = |value: Value| json!({"metadata": {"annotations": {"crossplane.io/paused": value}}});
    sandbox.patch(APP, "hello", pause(json!("true"))).await;
    while next().await.unwrap()["state"] != "Paused" {}
    sandbox.patch(APP, "hello", pause(Value::Null)).await;
    sandbox.delete(APP, "hello").await;
    while next().await.is_some() {}
    assert!(watch.wait().await.unwrap().success());
}

#[tokio::test]
async fn crossplanes_references_are_followed_to_what_is_missing_and_never_in_circles() {
    let sandbox = Sandbox::with_things().await;
    let part = |name: &str| json!({"apiVersion": PART.0, "kind": PART.1, "name": name});
    let specs = [
        ("claim", json!({"resourceRef": part("composite")})),
        ("composite", json!({"resourceRefs": [part("claim"), part("lost")]})),
    ];
    for (name, spec) in specs {
        sandbox
            .apply_value(json!({"apiVersion": PART.0, "kind": PART.1, "metadata": {"name": name}, "spec": spec}))
            .await;
        sandbox.patch_status(PART, name, json!({"conditions": [{"type": "Ready", "status": "False"}]})).await;
    }
    let tree = tree(&sandbox, "parts.test.example.org", "claim").await;
    assert_eq!(tree["children"][0]["children"][0]["children"], json!([]));
    assert_eq!((&tree["rootCause"]["name"], &tree["rootCause"]["state"]), (&json!("lost"), &json!("Missing")));
}
