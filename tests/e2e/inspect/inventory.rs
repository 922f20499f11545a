//! `corbel list`, and what `corbel status` says of claims that only wait.

use serde_json::json;

use super::assert_line;
use crate::support::{stores::*, *};

#[tokio::test]
async fn claims_are_listed_under_their_parents_and_one_that_waits_for_ever_is_a_finding() {
    let sandbox = Sandbox::shared().await;
    let corbel = async |args: &[&str]| sandbox.corbel(&[args, &["-n", &sandbox.namespace]].concat()).await;
    assert!(corbel(&["list"]).await.stderr.contains("has no claims"));
    let mut forgotten = Store::RDS.claim("forgotten", "ap-south-1");
    forgotten["metadata"]["labels"] = json!({"tier": "gold"});
    sandbox.apply_value(forgotten).await;
    sandbox.apply_value(shop("shared")).await;
    sandbox.reports(POSTGRESQL_INSTANCE, "forgotten", "aws-ap-south-1").await;
    let revision = sandbox.ready(POSTGRESQL_INSTANCE, "shop-db").await["status"]["revision"].take();
    sandbox.reports(APP, "shop", "deployment").await;

    let all = corbel(&["list"]).await.success();
    assert_line(&all, &["└─ PostgreSQLInstance/shop-db", "Ready", revision.as_str().unwrap()]);
    assert_line(&all, &["PostgreSQLInstance/forgotten", "Waiting", "aws-ap-south-1"]);
    assert_line(&sandbox.corbel(&["list", "-A"]).await.stdout, &[&sandbox.namespace, "App/shop"]);
    for (flags, wanted) in [
        (&["--state", "notready"][..], "App/shop PostgreSQLInstance/forgotten"),
        (&["--kind", "pg"], "PostgreSQLInstance/forgotten PostgreSQLInstance/shop-db"),
        (&["--revision", revision.as_str().unwrap()], "App/shop └─"),
        (&["-l", "tier=gold"], "PostgreSQLInstance/forgotten"),
        (&["--composition", "none"], ""),
    ] {
        let listed = corbel(&[&["list"], flags].concat()).await.success();
        assert_eq!(Vec::from_iter(listed.lines().skip(1).flat_map(|line| line.split(' ').next())).join(" "), wanted);
    }
    let shop = corbel(&["list", "--state", "Ready", "-o", "json"]).await.json()["claims"][0].take();
    assert_eq!((&shop["matches"], &shop["children"][0]["name"]), (&json!(false), &json!("shop-db")));
    assert_line(&corbel(&["list", "--state", "broken"]).await.stderr, &["the choices are", "Failed", "NotReady"]);
    assert_line(&corbel(&["list", "--kind", "secrets"]).await.failure(), &["no kind of claim", "App"]);

    let patient = corbel(&["status"]).await;
    assert!(patient.stdout.is_empty() && patient.stderr.contains("2 claims not Ready"), "{patient:?}");
    let status = corbel(&["status", "--stuck-after", "1ms"]).await.success();
    assert_line(&status, &["waiting", "/forgotten", "aws-ap-south-1"]);
    assert!(!status.contains("/shop-db "), "{status}");
    assert_eq!(corbel(&["status", "-o", "json"]).await.json()["claims"]["notReady"], 2);
}

#[tokio::test]
async fn an_edit_that_no_controller_sees_is_a_finding() {
    let mut sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    sandbox.install_things().await;
    sandbox.compose("resources: []").await;
    sandbox.thing("edited", json!({})).await;
    sandbox.ready(THING, "edited").await;
    sandbox.stop_controllers().await;
    sandbox.thing("edited", json!({"count": 2})).await;
    sandbox.thing("new", json!({})).await;
    let status = sandbox.corbel(&["status", "--stuck-after", "1ms"]).await.success();
    assert_line(&status, &["unserved", "/edited", "no controller has seen its latest edit"]);
    assert_line(&status, &["unserved", "/new", "no controller has seen it"]);
}
