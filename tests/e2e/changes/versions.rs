//! Several API versions of one claim, and edits of a definition that has claims.

use serde_json::{Value, json};

use super::{CLAIMS, apply_all, plan};
use crate::support::*;

const NAME: &str = "boxes.example.org";
const V1: Kind = ("example.org/v1", "Box");
const V2: Kind = ("example.org/v2", "Box");

fn map(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn version(name: &str, is_stored: bool) -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (spec, status) = match name {
        "v1" => (json!({"size": {"type": "integer", "default": 1}, "old": text}), json!({"echo": number})),
        _ => (json!({"compute": map(json!({"size": number, "zone": text}))}), json!({"seen": number})),
    };
    let schema = map(json!({"spec": map(spec), "status": map(status)}));
    let mut version =
        json!({"name": name, "served": true, "referenceable": is_stored, "schema": {"openAPIV3Schema": schema}});
    if name == "v2" {
        version["conversion"] = json!({"moves": [{"from": "spec.size", "to": "spec.compute.size"}, {"from": "status.echo", "to": "status.seen"}]});
    }
    version
}

fn definition(versions: &[Value]) -> Value {
    let spec = json!({"group": "example.org", "names": {"kind": "Box", "plural": "boxes"}, "versions": versions});
    json!({"apiVersion": DEFINITION.0, "kind": DEFINITION.1, "metadata": {"name": NAME}, "spec": spec})
}

fn composition(kind: Kind, size: &str, status: &str) -> Value {
    let template = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"size": format!("{{{{string {size}}}}}")}});
    let spec = json!({
        "compositeTypeRef": {"apiVersion": kind.0, "kind": kind.1},
        "resources": [{"name": "settings", "template": template}],
        "status": {status: format!("{{{{add {size} 0}}}}")},
    });
    json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": {"name": "box"}, "spec": spec})
}

fn claim(kind: Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}, "spec": spec})
}

async fn define(sandbox: &Sandbox, versions: &[Value]) {
    sandbox.apply_value(definition(versions)).await;
    sandbox.ready(DEFINITION, NAME).await;
}

async fn all_are(sandbox: &Sandbox, kind: Kind<'_>, holds: impl Fn(&Value) -> bool) {
    let straggler = async || sandbox.list(kind).await.into_iter().find(|object| !holds(object));
    sandbox.eventually(&format!("every {} is right", kind.1), straggler, Option::is_none).await;
}

#[tokio::test]
async fn on_200_claims_old_and_new_versions_work_side_by_side_until_the_old_is_dropped() {
    let mut sandbox = Sandbox::private(BARE).await;
    let flags = ["--namespace", "default", "--webhook-certificate-lifetime", "16s"];
    sandbox.start_controllers(&flags[..2]);
    define(&sandbox, &[version("v1", true)]).await;
    sandbox.apply_value(composition(V1, "claim.spec.size", "echo")).await;
    apply_all(
        &sandbox,
        (0..CLAIMS).map(|index| claim(V1, &format!("box-{index}"), json!({"size": index, "old": "kept"}))),
    )
    .await;
    all_are(&sandbox, V1, is_ready).await;
    let children: Vec<String> = sandbox.list(CONFIG_MAP).await.iter().map(|child| uid_of(child).to_owned()).collect();

    let mut unconverted = version("v2", false);
    unconverted["conversion"].take();
    sandbox.apply_value(definition(&[version("v1", true), unconverted])).await;
    sandbox.reports(DEFINITION, NAME, "the schema of `v2` differs").await;

    // Each version is written and read while the other is stored, with a composition that knows only v1.
    for stored in ["v1", "v2"] {
        define(&sandbox, &[version("v1", stored == "v1"), version("v2", stored == "v2")]).await;
        sandbox.ready(COMPOSITION, "box").await;
        let size = if stored == "v1" { 1000 } else { 2000 };
        sandbox.apply_value(claim(V2, "box-1", json!({"compute": {"size": size, "zone": "a"}}))).await;
        sandbox.until(V1, "box-1", "follows", |claim| is_ready(claim) && claim["status"]["echo"] == size).await;
        sandbox.patch(V1, "box-1", json!({"spec": {"size": size + 1}})).await;
        let edited = sandbox.until(V2, "box-1", "follows", |claim| claim["status"]["seen"] == size + 1).await;
        assert_eq!(edited["spec"], json!({"compute": {"size": size + 1, "zone": "a"}}));
        all_are(&sandbox, V2, |claim| is_ready(claim) && claim["status"]["seen"] == claim["spec"]["compute"]["size"])
            .await;
        assert_eq!(sandbox.get(V1, "box-2").await["spec"], json!({"size": 2, "old": "kept"}));
    }

    // The old version answers throughout, until no certificate of the first is left.
    let home = sandbox.within("default").await;
    sandbox.stop_controllers().await;
    home.delete(SECRET, "corbel-webhook").await;
    sandbox.start_controllers(&flags);
    let first = home.secret("corbel-webhook").await["certificates.json"].parse::<Value>().unwrap()[0]["certificate"]
        .to_string();
    let boxes = sandbox.api(V1).await;
    sandbox.eventually("the webhook is back", async || boxes.get("box-2").await.is_ok(), |works| *works).await;
    let certificates = async || {
        boxes.get("box-2").await.unwrap();
        home.secret("corbel-webhook").await["certificates.json"].contains(&first)
    };
    sandbox.eventually("the first certificate is retired", certificates, |is_there| !is_there).await;

    sandbox.apply_value(definition(&[version("v2", true)])).await;
    sandbox.reports(DEFINITION, NAME, "is on a revision that was written for v1").await;
    define(&sandbox, &[version("v1", false), version("v2", true)]).await;
    sandbox.apply_value(composition(V2, "(default claim.spec.compute.size 1)", "seen")).await;
    let revision = sandbox.ready(COMPOSITION, "box").await["status"]["revision"].take();
    all_are(&sandbox, V2, |claim| claim["status"]["revision"] == revision).await;
    define(&sandbox, &[version("v2", true)]).await;

    // Without the webhook, only what is stored as v2 can be read.
    let crd = sandbox.get(CRD, NAME).await;
    assert_eq!(
        (&crd["status"]["storedVersions"], &crd["spec"]["conversion"]),
        (&json!(["v2"]), &json!({"strategy": "None"}))
    );
    sandbox.apply_value(claim(V2, "box-2", json!({"compute": {"size": 22}}))).await;
    all_are(&sandbox, V2, |claim| is_ready(claim) && claim["status"]["seen"] == claim["spec"]["compute"]["size"]).await;
    all_are(&sandbox, CONFIG_MAP, |child| {
        children.iter().any(|uid| uid == uid_of(child))
            && child["metadata"]["ownerReferences"].to_string().contains(V2.0)
    })
    .await;
    assert_eq!(sandbox.list(V2).await.len(), CLAIMS);
}

#[tokio::test]
async fn a_replica_that_is_stopped_answers_until_it_has_told_its_caller_to_hang_up() {
    let mut sandbox = Sandbox::private(BARE).await;
    let mut replica = sandbox.spawn_controllers("corbel", &["--namespace", "default"]);
    define(&sandbox, &[version("v1", true), version("v2", false)]).await;
    let crd = sandbox.get(CRD, NAME).await;
    let url = crd["spec"]["conversion"]["webhook"]["clientConfig"]["url"].as_str().unwrap();
    let review = json!({"request": {"desiredAPIVersion": V2.0, "objects": [claim(V1, "box", json!({"size": 7}))]}});
    // Like the API server, this keeps its connection and does not send a review twice.
    let caller = reqwest::Client::builder().tls_danger_accept_invalid_certs(true).no_proxy().build().unwrap();
    let is_told_to_hang_up = async || {
        let answer = caller.post(url).body(review.to_string()).send().await.unwrap();
        let is_last = answer.headers().get("connection").is_some_and(|value| value == "close");
        let answer: Value = answer.text().await.unwrap().parse().unwrap();
        assert_eq!(answer["response"]["convertedObjects"][0]["spec"]["compute"]["size"], 7);
        is_last
    };
    assert!(!is_told_to_hang_up().await);

    replica.terminate();
    sandbox.eventually("an answer closes the connection", is_told_to_hang_up, |is_told| *is_told).await;
    assert!(replica.wait().await.success());
}

#[tokio::test]
async fn no_data_lost_an_edit_that_would_prune_or_break_claims_needs_consent() {
    let sandbox = Sandbox::shared().await;
    let own = |value: Value| -> Value {
        value.to_string().replace("example.org", &format!("{}.example.org", sandbox.namespace)).parse().unwrap()
    };
    let (name, api_version) =
        (format!("boxes.{}.example.org", sandbox.namespace), format!("{}.example.org/v1", sandbox.namespace));
    let mut renamed = version("v1", true);
    renamed["name"] = json!("v0");
    // With no claims, even the stored version can be replaced in one edit.
    for version in [renamed, version("v1", true)] {
        sandbox.apply_value(own(definition(&[version]))).await;
        sandbox.ready(DEFINITION, &name).await;
    }
    sandbox.apply_value(own(claim(V1, "a", json!({"size": 5, "old": "precious"})))).await;

    let mut refused = Value::Null;
    for (field, schema, cause) in [
        ("size", json!({"type": "integer", "maximum": 4}), "spec.size"),
        ("old", Value::Null, "unknown field `spec.old`"),
    ] {
        let mut edited = version("v1", true);
        let fields = edited["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"].as_object_mut().unwrap();
        fields.insert(field.to_owned(), schema);
        fields.retain(|_, schema| !schema.is_null());
        let edited = own(definition(&[edited]));
        assert!(plan(&sandbox, &edited, &[]).await.success().contains(cause));
        sandbox.apply_value(edited).await;
        refused = sandbox.reports(DEFINITION, &name, cause).await;
        assert_eq!(sandbox.get((&api_version, "Box"), "a").await["spec"]["old"], "precious");
    }

    let (key, consent) = condition(&refused, "Stalled")["message"]
        .as_str()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .split_once('=')
        .unwrap();
    sandbox.patch(DEFINITION, &name, json!({"metadata": {"annotations": {key: consent}}})).await;
    sandbox.ready(DEFINITION, &name).await;
    sandbox.until((&api_version, "Box"), "a", "is pruned", |claim| claim["spec"] == json!({"size": 5})).await;
}

#[tokio::test]
async fn no_data_lost_an_edit_is_refused_for_a_claim_on_the_second_page_of_the_list() {
    const PAGE_SIZE: usize = 500;
    let mut sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    define(&sandbox, &[version("v1", true)]).await;
    // Reconciling them all would only take time.
    sandbox.stop_controllers().await;
    apply_all(&sandbox, (0..PAGE_SIZE).map(|index| claim(V1, &format!("box-{index}"), json!({})))).await;
    sandbox.apply_value(claim(V1, "last", json!({"old": "precious"}))).await;

    let mut edited = version("v1", true);
    edited["schema"]["openAPIV3Schema"]["properties"]["spec"] = map(json!({"size": {"type": "integer", "default": 1}}));
    sandbox.apply_value(definition(&[edited])).await;
    sandbox.start_controllers(&[]);
    sandbox.reports(DEFINITION, NAME, &format!("prune 1 of the stored claims ({}/last: ", sandbox.namespace)).await;
    assert_eq!(sandbox.get(V1, "last").await["spec"]["old"], "precious");
}
