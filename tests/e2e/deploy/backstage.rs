//! `corbel export backstage`, judged by Backstage's own validators.

use std::fs;

use serde_json::{Value, json};

use crate::support::tools::{export, in_repository, node_with};
use crate::support::{POSTGRESQL_INSTANCE, Sandbox, run};

const PACKAGES: [&str; 2] = ["@backstage/catalog-model@1.10.3", "@backstage/plugin-scaffolder-common@2.4.0"];

/// Why Backstage refuses each entity; null where it does not.
async fn refusals(entities: &[Value]) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!(entities).to_string()).unwrap();
    let mut node = node_with(&PACKAGES).await;
    node.arg(in_repository("tests/e2e/fixtures/backstage.cjs")).arg(file.path());
    serde_json::from_str(&run(node).await.success()).unwrap()
}

#[tokio::test]
async fn backstage_accepts_the_catalogs_templates_and_claims() {
    let long = tempfile::NamedTempFile::new().unwrap();
    let metadata = json!({"name": "a.b-".repeat(60) + "c", "annotations": {"backstage.io/owner": "user:default/a"}});
    let spec = json!({"parameters": {"size": "small", "region": "us-east-1"}});
    let claim =
        json!({"apiVersion": POSTGRESQL_INSTANCE.0, "kind": POSTGRESQL_INSTANCE.1, "metadata": metadata, "spec": spec});
    fs::write(&long, claim.to_string()).unwrap();
    let mut entities = export(&["backstage", "compositions", long.path().to_str().unwrap()]).await;
    entities.extend(export(&["backstage", "--publish=gitlab", "tests/cli/store"]).await);
    for kind in ["Template", "Resource"] {
        assert!(entities.iter().filter(|entity| entity["kind"] == kind).count() >= 2, "too few of {kind}");
    }

    let mut broken = [entities[0].clone(), entities[0].clone(), entities[entities.len() - 1].clone()];
    broken[0]["spec"]["steps"][0]["action"].take();
    broken[1]["spec"]["parameters"][1]["properties"]["spec"]["type"] = json!("map");
    broken[2]["metadata"]["name"] = json!("no name");
    let refusals = refusals(&[&entities[..], &broken].concat()).await;
    let (of_ours, of_broken) = refusals.split_at(entities.len());
    assert!(of_ours.iter().all(Value::is_null) && of_broken.iter().all(Value::is_string), "{refusals:#?}");
}

#[tokio::test]
async fn a_filled_in_template_is_a_claim_that_the_api_server_accepts() {
    let sandbox = Sandbox::shared().await;
    let template = export(&["backstage", "compositions/postgresql/definition.yaml"]).await.remove(0);
    let answers = [
        ("name", json!("db")),
        ("namespace", json!(sandbox.namespace)),
        ("spec", json!({"parameters": {"size": "small", "region": "us-east-1"}, "compositionRef": {"name": "none"}})),
    ];
    let mut claim = template["spec"]["steps"][0]["input"]["entity"].to_string();
    for (name, answer) in answers {
        let mut pages = template["spec"]["parameters"].as_array().unwrap().iter();
        assert!(pages.any(|page| page["properties"][name].is_object()), "the form does not ask for {name}");
        claim = claim.replace(&format!("\"${{{{ parameters.{name} }}}}\""), &answer.to_string());
    }
    assert_eq!(sandbox.apply(&claim).await["kind"], POSTGRESQL_INSTANCE.1);
}
