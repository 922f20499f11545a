//! `spec.adopt`. It needs a provider config that allows it, so each test has a cluster of its own.

use corbel_api::keys::EXTERNAL_NAME;
use corbel_sandbox::Login;
use serde_json::{Value, json};

use super::{REGION, ROW, annotation, assert_filled, claim_with, filled, planned};
use crate::disaster::site::Site;
use crate::support::postgres::query;
use crate::support::stores::Store;
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

const PASSWORD: &str = "their-own-password";

async fn allow_adoption(site: &Site) {
    let config = ("aws.corbel.dev/v1alpha1", "ClusterProviderConfig");
    site.patch(config, "default", json!({"spec": {"allowAdoption": true}})).await;
}

/// Makes an instance that is unlike the catalog's, with a subnet group and a row, under the namespace's name.
async fn instance_from_the_console(world: &Sandbox) -> Value {
    let (aws, id) = (world.aws(), world.namespace.as_str());
    let subnets = aws.network().await.unwrap().subnet_ids;
    let group = [
        ("DBSubnetGroupName", id),
        ("DBSubnetGroupDescription", "theirs"),
        ("SubnetIds.SubnetIdentifier.1", &subnets[0]),
        ("SubnetIds.SubnetIdentifier.2", &subnets[1]),
    ];
    aws.rds("CreateDBSubnetGroup", &group).await.unwrap();
    let instance = [
        ("DBInstanceIdentifier", id),
        ("DBSubnetGroupName", id),
        ("Engine", "postgres"),
        ("EngineVersion", "15"),
        ("DBInstanceClass", "db.m5.large"),
        ("AllocatedStorage", "100"),
        ("DBName", "shop"),
        ("MasterUsername", "master"),
        ("MasterUserPassword", PASSWORD),
    ];
    aws.rds("CreateDBInstance", &instance).await.unwrap();
    let read = async || aws.instance(id).await.unwrap();
    let found = world.eventually("it is available", read, |found| found["DBInstanceStatus"] == "available").await;
    let [host, port] = ["Address", "Port"].map(|field| found["Endpoint"][field].as_str().unwrap().to_owned());
    let (username, password, database) = ("master".into(), PASSWORD.into(), "shop".into());
    let login = Login { host, port: port.parse().unwrap(), username, password, database };
    query(&login, &format!("CREATE TABLE notes AS SELECT '{ROW}'")).await.unwrap();
    found
}

fn settings(instance: &Value) -> [&Value; 5] {
    ["DBInstanceClass", "AllocatedStorage", "EngineVersion", "DBSubnetGroup", "StorageEncrypted"]
        .map(|it| &instance[it])
}

#[tokio::test]
async fn only_what_is_ours_an_adopted_instance_stays_as_it_is_until_its_claim_asks_and_is_found_again() {
    let world = Sandbox::shared().await;
    let (id, aws) = (&world.namespace, world.aws());
    let (theirs, site) = tokio::join!(instance_from_the_console(&world), Site::build(&world));
    let spec = json!({"adopt": {"instance": id}, "parameters": {"passwordSecretRef": {"name": "master"}}});
    let claim = claim_with(Store::RDS, "db", spec);
    let values = json!({"password": PASSWORD});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "master"}, "stringData": values});
    let plan = planned(&site, &claim).await;
    assert!(plan.contains(&"adopt instance".to_owned()) && !plan.contains(&"create subnets".to_owned()), "{plan:?}");

    site.apply_value(secret.clone()).await;
    site.apply_value(claim.clone()).await;
    site.reports(CLAIM, "db", "set allowAdoption").await;
    allow_adoption(&site).await;
    assert_filled(&site, Store::RDS, "db").await;
    assert_eq!(site.cloud_writes(&world).await, ["AddTagsToResource"]);
    let pending = site.get(CLAIM, "db").await["status"]["pending"].to_string();
    assert!(pending.contains("instanceClass"), "{pending}");
    drop(site);

    let mut site = Site::build(&world).await;
    site.take_over().await;
    site.apply_value(secret).await;
    site.apply_value(claim.clone()).await;
    assert_filled(&site, Store::RDS, "db").await;
    assert_eq!(site.cloud_writes(&world).await, ["AddTagsToResource"]);

    site.delete_and_wait(CLAIM, "db").await;
    assert!(aws.instance(id).await.unwrap().is_null());
    site.apply_value(claim).await;
    assert_filled(&site, Store::RDS, "db").await;
    assert_eq!(settings(&aws.instance(id).await.unwrap()), settings(&theirs));

    site.patch(CLAIM, "db", json!({"spec": {"parameters": {"size": "large"}}})).await;
    let read = async || aws.instance(id).await.unwrap();
    let resized = site.eventually("it is resized", read, |found| found["DBInstanceClass"] == "db.r7g.2xlarge").await;
    assert_eq!(settings(&resized)[1..], settings(&theirs)[1..]);
}

#[tokio::test]
async fn no_data_lost_an_adopted_aurora_cluster_comes_back_with_a_new_writer() {
    let world = Sandbox::shared().await;
    let (aws, site) = (world.aws(), Site::build(&world).await);
    let (cluster, writer) = (world.namespace.as_str(), &format!("{}-writer", world.namespace));
    let common = [("DBClusterIdentifier", cluster), ("Engine", "aurora-postgresql")];
    let login = [("MasterUsername", "master"), ("MasterUserPassword", PASSWORD), ("DatabaseName", "shop")];
    aws.rds("CreateDBCluster", &[&common[..], &login].concat()).await.unwrap();
    world
        .eventually("it is available", async || aws.cluster(cluster).await.unwrap(), |it| it["Status"] == "available")
        .await;
    let member = [("DBInstanceIdentifier", writer.as_str()), ("DBInstanceClass", "db.r6g.large")];
    aws.rds("CreateDBInstance", &[common, member].concat()).await.unwrap();

    allow_adoption(&site).await;
    let spec = json!({"adopt": {"cluster": cluster, "writer": writer}, "parameters": {"rotation": {"request": "1"}}});
    site.apply_value(claim_with(Store::AURORA, "db", spec.clone())).await;
    Store::AURORA.open(&site, "db").await.write(ROW).await;
    site.delete_and_wait(CLAIM, "db").await;
    site.apply_value(claim_with(Store::AURORA, "db", spec)).await;
    assert_filled(&site, Store::AURORA, "db").await;
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_a_bucket_or_queue_is_adopted_unchanged_unless_it_is_anothers() {
    let world = Sandbox::shared().await;
    let (name, aws, site) = (&world.namespace, world.aws(), Site::build(&world).await);
    allow_adoption(&site).await;
    aws.s3("PUT", name, "").await.unwrap();
    aws.s3("PUT", &format!("{name}/note"), ROW).await.unwrap();
    let adopting = |adopt: Value| claim_with(Store::Bucket, "files", json!({"adopt": adopt}));
    site.apply_value(adopting(json!({"bucket": name}))).await;
    assert_filled(&site, Store::Bucket, "files").await;
    assert_eq!(site.cloud_writes(&world).await, ["PutBucketTagging"]);

    let url = aws.sqs("CreateQueue", json!({"QueueName": name})).await.unwrap()["QueueUrl"].take();
    aws.sqs("SendMessage", json!({"QueueUrl": url, "MessageBody": ROW})).await.unwrap();
    site.apply_value(claim_with(Store::Queue, "jobs", json!({"adopt": {"queue": name}}))).await;
    assert_filled(&site, Store::Queue, "jobs").await;
    let writes = aws.writes(Scope::id(name)).await.unwrap();
    assert_eq!(Vec::from_iter(writes.iter().map(|call| &call.action)), ["PutBucketTagging", "TagQueue"]);

    let neighbour = site.neighbour().await;
    let created = filled(&site, Store::Bucket, "created").await;
    for (adopt, refusal) in [
        (json!({"buckett": name}), "the resources that can be adopted here are: bucket"),
        (json!({"bucket": name}), "belongs to an object in another namespace"),
        (json!({"bucket": created.secret["name"]}), "belongs to an object in another namespace"),
        (json!({"bucket": format!("{name}-none")}), "correct spec.adopt"),
    ] {
        neighbour.apply_value(adopting(adopt)).await;
        neighbour.reports(Store::Bucket.kind(), "files", refusal).await;
        assert!(neighbour.get(SECRET, "files").await.is_null());
        neighbour.delete_and_wait(Store::Bucket.kind(), "files").await;
    }
    assert_eq!(created.read().await, ROW);
    assert_filled(&site, Store::Bucket, "files").await;
}

#[tokio::test]
async fn no_data_lost_an_external_name_that_nothing_reads_makes_no_empty_database() {
    let sandbox = Sandbox::shared().await;
    let mut claim = Store::RDS.claim("db", REGION);
    json_patch::merge(&mut claim, &annotation(EXTERNAL_NAME, "production"));
    sandbox.apply_value(claim).await;
    let stalled = sandbox.reports(CLAIM, "db", "set spec.adopt").await;
    assert_eq!(condition(&stalled, "Stalled")["reason"], "ExternalNameIgnored");
    assert!(stalled["status"]["resources"].is_null(), "{stalled}");
}
