//! `Bucket`, as a claim and as a managed resource.

use serde_json::json;

use super::{API, adopting_config, claim};
use crate::support::{Fault, Kind, Sandbox, Scope};

const BUCKET: Kind = (API, "Bucket");
const CLAIM: Kind = ("storage.example.org/v1alpha1", "Bucket");

async fn actions(sandbox: &Sandbox, name: &str) -> Vec<String> {
    sandbox.aws().writes(Scope::id(name)).await.unwrap().into_iter().map(|call| call.action).collect()
}

#[tokio::test]
async fn no_data_lost_a_claims_bucket_is_private_and_goes_with_its_objects_only_by_consent() {
    let sandbox = Sandbox::shared().await;
    claim(&sandbox, CLAIM, json!({"region": "eu-west-1", "keepVersionsDays": 30})).await;
    let (secret, aws) = (sandbox.secret("claim").await, sandbox.aws().in_region("eu-west-1"));
    let name = &secret["name"];
    assert_eq!(secret["arn"], format!("arn:aws:s3:::{name}"));
    for (setting, expected, times) in [
        ("location", "eu-west-1", 1),
        ("publicAccessBlock", ">true<", 4),
        ("encryption", "AES256", 1),
        ("versioning", "Enabled", 1),
        ("lifecycle", "<NoncurrentDays>30<", 1),
    ] {
        let reply = aws.s3("GET", &format!("{name}?{setting}"), "").await.unwrap();
        assert_eq!(reply.matches(expected).count(), times, "{reply}");
    }

    for (method, key, content) in
        [("PUT", "a", "1"), ("PUT", "a", "2"), ("PUT", "%3Cb%26%20", "3"), ("DELETE", "c", "")]
    {
        aws.s3(method, &format!("{name}/{key}"), content).await.unwrap();
    }
    sandbox.delete(CLAIM, "claim").await;
    sandbox.reports(CLAIM, "claim", "set the claim's spec.retainFor to 0s").await;
    assert_eq!(aws.s3("GET", &format!("{name}/a"), "").await.unwrap(), "2");
    sandbox.patch(CLAIM, "claim", json!({"spec": {"parameters": {"deleteContents": true}}})).await;
    sandbox.gone(CLAIM, "claim").await;
    assert!(aws.s3("GET", name, "").await.unwrap_err().to_string().contains("NoSuchBucket"));
}

#[tokio::test]
async fn exactly_once_a_bucket_is_recognised_after_a_lost_reply_and_not_replaced_if_it_vanishes() {
    let sandbox = Sandbox::shared().await;
    let (aws, name) = (sandbox.aws(), &sandbox.namespace);
    aws.inject(Scope::id(name), "CreateBucket", Fault::LoseReply, 1).await.unwrap();
    sandbox.manage(BUCKET, "b", json!({"region": "us-east-1", "name": name})).await;
    sandbox.ready(BUCKET, "b").await;
    let writes = ["CreateBucket", "PutPublicAccessBlock", "PutBucketEncryption"];
    assert_eq!(actions(&sandbox, name).await, writes);

    aws.s3("DELETE", name, "").await.unwrap();
    sandbox.ask_for_a_look(BUCKET, "b").await;
    sandbox.reports(BUCKET, "b", "Vanished").await;
    sandbox.delete_and_wait(BUCKET, "b").await;
    assert_eq!(actions(&sandbox, name).await, writes);
}

#[tokio::test]
async fn only_what_is_ours_adopting_a_bucket_changes_only_what_the_spec_names() {
    let sandbox = Sandbox::shared().await;
    let (aws, name) = (sandbox.aws(), &sandbox.namespace);
    let get = async |setting| aws.s3("GET", &format!("{name}?{setting}"), "").await;
    aws.s3("PUT", name, "").await.unwrap();
    let theirs = "<Tagging><TagSet><Tag><Key>billing</Key><Value>7</Value></Tag></TagSet></Tagging>";
    aws.s3("PUT", &format!("{name}?tagging"), theirs).await.unwrap();
    sandbox.manage(BUCKET, "b", json!({"region": "us-east-1", "name": name})).await;
    sandbox.reports(BUCKET, "b", "set allowAdoption").await;
    sandbox.patch(BUCKET, "b", json!({"spec": {"providerConfigRef": adopting_config(&sandbox).await}})).await;
    sandbox.ready(BUCKET, "b").await;
    assert_eq!(actions(&sandbox, name).await, ["PutBucketTagging"]);

    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    let rules = json!([{"prefix": "tmp/", "expireAfterDays": 1}]);
    sandbox
        .edit_parameters(BUCKET, "b", json!({"kmsKeyId": key, "lifecycleRules": rules, "tags": {"team": "a"}}))
        .await;
    sandbox.ready(BUCKET, "b").await;
    assert!(get("encryption").await.unwrap().contains(key) && get("lifecycle").await.unwrap().contains("tmp/"));
    assert!(get("tagging").await.unwrap().contains(">team<"));
    sandbox.edit_parameters(BUCKET, "b", json!({"lifecycleRules": [], "tags": null})).await;
    sandbox.ready(BUCKET, "b").await;
    let tags = get("tagging").await.unwrap();
    assert!(tags.contains(">billing<") && !tags.contains(">team<") && get("lifecycle").await.is_err(), "{tags}");
}

#[tokio::test]
async fn only_what_is_ours_another_accounts_bucket_is_refused_whatever_its_tags() {
    let sandbox = Sandbox::shared().await;
    let name = &sandbox.namespace;
    sandbox.aws().in_account("210987654321").s3("PUT", name, "").await.unwrap();
    let config = adopting_config(&sandbox).await;
    let spec = json!({"forProvider": {"region": "us-east-1", "name": name}, "providerConfigRef": config});
    sandbox.apply_spec(BUCKET, "b", spec).await;
    sandbox.reports(BUCKET, "b", "another account may have a bucket of this name").await;
    assert_eq!(actions(&sandbox, name).await, [""; 0]);
}

#[tokio::test]
async fn a_new_bucket_that_s3_does_not_know_everywhere_yet_is_not_stalled() {
    let sandbox = Sandbox::shared().await;
    let (aws, name) = (sandbox.aws(), &sandbox.namespace);
    aws.inject(Scope::id(name), "PutPublicAccessBlock", Fault::error("NoSuchBucket", "No such bucket"), u32::MAX)
        .await
        .unwrap();
    sandbox.manage(BUCKET, "b", json!({"region": "us-east-1", "name": name})).await;
    assert!(crate::support::condition(&sandbox.reports(BUCKET, "b", "NoSuchBucket").await, "Stalled").is_null());
    aws.clear_faults(Scope::id(name)).await.unwrap();
    sandbox.ready(BUCKET, "b").await;
}
