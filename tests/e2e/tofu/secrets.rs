//! Secret values reach only Secrets, and a provider's process reaches nothing of Corbel's.

use serde_json::{Value, json};

use super::cases::serve;
use super::{AWS, AWS_CONFIG, PARAMETER, PASSWORD, importing};
use crate::support::{EVENT, Kind, Sandbox, accounts, condition};

async fn give(sandbox: &Sandbox, value: &str) {
    sandbox
        .apply_value(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}, "stringData": {"it": value}}),
        )
        .await;
}

async fn assert_unseen(sandbox: &Sandbox, kind: Kind<'_>, value: &str) {
    let seen = format!("{}{}{}", json!(sandbox.list(kind).await), json!(sandbox.list(EVENT).await), sandbox.log());
    assert!(!seen.contains(value), "{value} is in {seen}");
}

#[tokio::test]
async fn secret_values_come_from_secrets_and_follow_them() {
    let sandbox = Sandbox::shared_with_providers().await;
    let reference = json!({"name": "given", "key": "it"});
    let name = |object: &str| format!("/{}/{object}", sandbox.namespace);
    let stored = async |object: &str| {
        let reply = sandbox.aws().ssm("GetParameter", json!({"Name": name(object), "WithDecryption": true})).await;
        reply.unwrap()["Parameter"]["Value"].take()
    };
    for (object, field) in [("sensitive", "valueSecretRef"), ("write-only", "valueWoSecretRef")] {
        sandbox
            .manage(PARAMETER, object, json!({"name": name(object), "type": "SecureString", field: reference}))
            .await;
        sandbox.reports(PARAMETER, object, "NoSecretValue").await;
    }
    for value in ["first-hunter2", "second-hunter2"] {
        give(&sandbox, value).await;
        for object in ["sensitive", "write-only"] {
            sandbox.ready(PARAMETER, object).await;
            sandbox.eventually("AWS has the value", async || stored(object).await, |it| it == value).await;
        }
    }
    sandbox.ready_again(PARAMETER, "write-only").await;
    assert!(!sandbox.state(PARAMETER, "write-only").await.to_string().contains("hunter2"));
    assert_unseen(&sandbox, PARAMETER, "hunter2").await;
    let plain = json!({"forProvider": {"name": "/x", "type": "String", "value": "in the spec"}});
    assert!(sandbox.try_apply_spec(PARAMETER, "plain", plain).await.unwrap_err().contains("value"));
}

#[tokio::test]
async fn secret_values_that_a_provider_makes_go_only_to_secrets() {
    let sandbox = Sandbox::shared_with_providers().await;
    let spec = json!({"forProvider": {"length": 24, "special": false}, "writeConnectionSecretToRef": {"name": "out"}});
    sandbox.apply_spec(PASSWORD, "word", spec).await;
    sandbox.ready(PASSWORD, "word").await;
    let password = sandbox.secret("out").await["result"].clone();
    assert_eq!(password.len(), 24);
    sandbox.ready_again(PASSWORD, "word").await;
    assert_eq!(sandbox.secret("out").await["result"], password);
    assert_unseen(&sandbox, PASSWORD, &password).await;
    sandbox.delete_and_wait(PASSWORD, "word").await;
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_observing_publishes_no_strangers_secret() {
    let sandbox = Sandbox::shared_with_providers().await;
    let name = format!("/{}", sandbox.namespace);
    sandbox
        .aws()
        .ssm("PutParameter", json!({"Name": name, "Type": "SecureString", "Value": "theirs-hunter2"}))
        .await
        .unwrap();
    let spec =
        json!({"managementPolicies": ["Observe"], "forProvider": {}, "writeConnectionSecretToRef": {"name": "out"}});
    sandbox.apply_value(importing(PARAMETER, "peek", &name, spec)).await;
    sandbox.reports(PARAMETER, "peek", "published only under allowAdoption").await;
    assert!(sandbox.list(crate::support::SECRET).await.is_empty());
    assert_unseen(&sandbox, PARAMETER, "hunter2").await;
}

#[tokio::test]
async fn a_field_that_reads_a_file_gets_only_what_its_config_allows() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (aws, bucket, kind) = (sandbox.aws(), &sandbox.namespace, (AWS, "S3Object"));
    serve(&sandbox, &["aws_s3_object"]).await;
    aws.s3("PUT", bucket, "").await.unwrap();
    let allowed = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&allowed, "for this config").unwrap();
    let config = sandbox.own_config(AWS_CONFIG, json!({"process": {"readablePaths": [allowed.path()]}})).await;
    let upload = async |name: &str, source: Value, config: &Value| {
        let parameters = json!({"bucket": bucket, "key": name, "source": source});
        sandbox.apply_spec(kind, name, json!({"providerConfigRef": config, "forProvider": parameters})).await;
    };

    upload("allowed", json!(allowed.path()), &config).await;
    upload("token", json!(accounts::kubeconfig_of(&sandbox.info, "corbel-tofu")), &config).await;
    upload("environment", json!("/proc/self/environ"), &config).await;
    upload("of-another-config", json!(allowed.path()), &json!({"name": "default"})).await;
    for name in ["token", "environment", "of-another-config"] {
        let refused = sandbox.reports(kind, name, "permission denied").await;
        assert_eq!(condition(&refused, "Ready")["status"], "False");
        assert!(aws.s3("GET", &format!("{bucket}/{name}"), "").await.is_err());
    }
    sandbox.exists(kind, "allowed").await;
    let uploaded = async || aws.s3("GET", &format!("{bucket}/allowed"), "").await.ok();
    sandbox
        .eventually("the file is uploaded", uploaded, |it| it.as_ref().is_some_and(|it| it.contains("for this config")))
        .await;
}
