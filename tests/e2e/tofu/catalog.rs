//! The parts of the catalog that need an OpenTofu provider.

use serde_json::{Value, json};

use super::{AWS, ROLE};
use crate::support::{ENVIRONMENT_CONFIG, Kind, Sandbox, name_of};

const APP: Kind = ("platform.example.com/v1", "App");
const BUCKET: Kind = ("storage.example.org/v1alpha1", "Bucket");
const KEY: Kind = (AWS, "KmsKey");

#[tokio::test]
async fn an_apps_role_reaches_exactly_its_buckets_and_queues() {
    let sandbox = Sandbox::shared_with_providers().await;
    let spec = json!({"image": "shop:1", "buckets": [{"name": "up-loads", "dedicatedKey": true}], "queues": [{"name": "orders"}], "retainFor": "0s"});
    sandbox.apply_spec(APP, "shop", spec).await;
    let deployments = async || sandbox.list(("apps/v1", "Deployment")).await;
    let pod = sandbox.eventually("it has a Deployment", deployments, |all| all.len() == 1).await[0]["spec"]["template"]
        ["spec"]
        .take();
    let status = async |kind| sandbox.list(kind).await[0]["status"].take();
    let (bucket, queue) = (status(BUCKET).await, status(("messaging.example.org/v1alpha1", "Queue")).await);
    let env: Value = pod["containers"][0]["env"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["name"].as_str().unwrap(), it["value"].clone()))
        .collect();
    assert_eq!((&env["BUCKET_UP_LOADS"], &env["QUEUE_ORDERS_URL"]), (&bucket["name"], &queue["url"]));

    let (role, account) = (status(ROLE).await["atProvider"].take(), pod["serviceAccountName"].as_str().unwrap());
    assert_eq!(
        sandbox.get(("v1", "ServiceAccount"), account).await["metadata"]["annotations"]["eks.amazonaws.com/role-arn"],
        role["arn"]
    );
    let trust: Value = role["assumeRolePolicy"].as_str().unwrap().parse().unwrap();
    let subject = format!("system:serviceaccount:{}:{account}", sandbox.namespace);
    assert_eq!(trust["Statement"][0]["Condition"]["StringEquals"]["sandbox.invalid:sub"], subject);
    let policy: Value = status((AWS, "IamRolePolicy")).await["atProvider"]["policy"].as_str().unwrap().parse().unwrap();
    let reached: Value = policy["Statement"].as_array().unwrap().iter().map(|it| it["Resource"].clone()).collect();
    assert_eq!(
        reached,
        json!([[bucket["arn"], format!("{}/*", bucket["arn"].as_str().unwrap())], bucket["keyArn"], queue["arn"]])
    );

    sandbox.delete_and_wait(APP, "shop").await;
    assert!(sandbox.aws().iam("GetRole", &[("RoleName", role["name"].as_str().unwrap())]).await.is_err());
    assert!(
        sandbox.get(ENVIRONMENT_CONFIG, "dns").await.is_null() && sandbox.list((AWS, "Route53Record")).await.is_empty()
    );
}

#[tokio::test]
async fn no_data_lost_a_buckets_key_is_retained_comes_back_and_expires() {
    let sandbox = Sandbox::shared_with_providers().await;
    let spec = |retain_for: &str| json!({"parameters": {"region": "us-east-1", "dedicatedKey": true}, "retainFor": retain_for});
    sandbox.apply_spec(BUCKET, "cards", spec("1h")).await;
    let first = sandbox.ready(BUCKET, "cards").await["status"].take();
    let encryption =
        sandbox.aws().s3("GET", &format!("{}?encryption", first["name"].as_str().unwrap()), "").await.unwrap();
    assert!(encryption.contains(first["keyArn"].as_str().unwrap()), "{encryption}");
    let key = sandbox.external_name(KEY, name_of(&sandbox.list(KEY).await[0])).await;
    let deletions = async || {
        let writes = sandbox.aws().writes(crate::support::Scope::id(&key)).await.unwrap();
        writes.iter().filter(|call| call.action == "ScheduleKeyDeletion").count()
    };

    sandbox.delete_and_wait(BUCKET, "cards").await;
    sandbox.apply_spec(BUCKET, "cards", spec("1s")).await;
    assert_eq!((&sandbox.ready(BUCKET, "cards").await["status"]["keyArn"], deletions().await), (&first["keyArn"], 0));
    sandbox.delete_and_wait(BUCKET, "cards").await;
    sandbox.eventually("the key expires", &deletions, |count| *count == 1).await;
    sandbox.eventually("its state is gone", async || sandbox.list(crate::support::SECRET).await, Vec::is_empty).await;
}
