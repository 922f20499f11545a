//! From the cloud back to the claim: by `corbel trace`, and by tags.

use serde_json::{Value, json};

use super::assert_line;
use crate::support::{stores::*, *};

const INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");
const QUEUE: Kind = ("aws.corbel.dev/v1alpha1", "Queue");
const CONFIG: Kind = ("aws.corbel.dev/v1alpha1", "ClusterProviderConfig");

#[tokio::test]
async fn an_alarms_name_leads_to_the_claim_and_then_to_its_record() {
    let sandbox = Sandbox::shared().await;
    sandbox.apply_value(shop("aws")).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "shop-db").await;
    let instance = sandbox.child_of(POSTGRESQL_INSTANCE, "shop-db", "instance").await;
    let [name, arn] =
        [&instance["status"]["externalName"], &instance["status"]["atProvider"]["arn"]].map(|it| it.as_str().unwrap());
    let search = async |text: &str| sandbox.corbel(&["trace", "--external-name", text]).await;
    let upwards = sandbox.corbel(&["trace", INSTANCE.1, name_of(&instance), "-n", &sandbox.namespace]).await;
    for found in [search(name).await, search(arn).await, upwards].map(Ran::success) {
        assert_line(&found, &["DBInstance/", "Ready", name]);
        assert_line(&found, &["Part of: App/shop (", ") > PostgreSQLInstance/shop-db (Ready)", &sandbox.namespace]);
    }
    assert_line(
        &search(&arn.replace("us-east-1", "eu-west-1")).await.failure(),
        &["nothing in this cluster stands for"],
    );
    assert_line(&sandbox.corbel(&["trace", "app/shop", "-n", &sandbox.namespace]).await.success(), &["instance", name]);

    let described = sandbox.aws().rds("DescribeDBInstances", &[("DBInstanceIdentifier", name)]).await.unwrap();
    let tags = described["DBInstances"][0]["TagList"].as_array().unwrap();
    for (key, value) in [("corbel.dev/claim", "shop-db"), ("corbel.dev/namespace", &sandbox.namespace)] {
        assert!(tags.contains(&json!({"Key": key, "Value": value})), "{tags:?}");
    }

    sandbox.delete_and_wait(APP, "shop").await;
    let left = sandbox.corbel(&["trace", "--external-name", arn, "-o", "json"]).await.json();
    assert!(left["owners"][0]["name"] == "shop-db" && left["message"].as_str().unwrap().contains("snapshot"), "{left}");
    assert_line(&sandbox.log(), &["INFO", "deleting its resource", name]);
}

#[tokio::test]
async fn default_tags_come_and_go_with_the_config_and_are_nobodys_drift() {
    let sandbox = Sandbox::shared().await;
    let (config, mut spec) = (sandbox.namespace.as_str(), sandbox.get(CONFIG, "default").await["spec"].take());
    spec["defaultTags"] = json!({"cost-centre": "7", "team": "platform"});
    sandbox.apply_spec(CONFIG, config, spec).await;
    let parameters = json!({"region": "us-east-1", "tags": {"team": "payments"}});
    sandbox.apply_spec(QUEUE, "jobs", json!({"forProvider": parameters, "providerConfigRef": {"name": config}})).await;
    let queue = json!({"QueueUrl": sandbox.ready(QUEUE, "jobs").await["status"]["atProvider"]["url"]});
    let tags = async || {
        let mut tags = sandbox.aws().sqs("ListQueueTags", queue.clone()).await.unwrap()["Tags"].take();
        json_patch::merge(&mut tags, &json!({"corbel.dev/owner": null, "corbel.dev/holder": null}));
        tags
    };
    assert_eq!(tags().await, json!({"cost-centre": "7", "team": "payments", "corbel.dev/namespace": config}));

    sandbox.patch(CONFIG, config, json!({"spec": {"defaultTags": {"cost-centre": null, "stage": "prod"}}})).await;
    let wanted = json!({"stage": "prod", "team": "payments", "corbel.dev/namespace": config});
    sandbox.eventually("the tags follow", tags, |tags| *tags == wanted).await;
    sandbox.ready_again(QUEUE, "jobs").await;
    assert!(sandbox.list(EVENT).await.iter().all(|event: &Value| event["reason"] != "Drift"));
    let forged = sandbox.try_patch(CONFIG, config, json!({"spec": {"defaultTags": {"corbel.dev/owner": "x"}}})).await;
    assert!(forged.unwrap_err().contains("reserved"));
}
