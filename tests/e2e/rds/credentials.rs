//! Credentials from Secrets and assumed roles. `processes` has the default chain.

use serde_json::{Value, json};

use super::account::*;
use crate::support::{Call, NAMESPACE, SECRET, Scope};

fn group() -> Value {
    json!({"family": "mysql8.0"})
}

async fn last_call(account: &Account) -> Call {
    account.aws.calls(account.scope("group")).await.unwrap().pop().unwrap()
}

#[tokio::test]
async fn keys_come_from_a_secret_whose_changes_are_picked_up_and_which_outlasts_its_users() {
    let account = Account::shared().await;
    let spec = json!({"credentials": {"source": "Secret", "secretRef": {"name": "keys"}}});
    account
        .apply_value(json!({"apiVersion": CONFIG.0, "kind": CONFIG.1, "metadata": {"name": "own"}, "spec": spec}))
        .await;
    let own = json!({"providerConfigRef": {"kind": "ProviderConfig", "name": "own"}});
    account.submit_as(PARAMETER_GROUP, "group", &account.id("group"), group(), own).await;
    account.reports(PARAMETER_GROUP, "group", "NoCredentials").await;
    account.put_secret("keys", json!({"AWS_ACCESS_KEY_ID": "FIRST\n"})).await;
    account.reports(PARAMETER_GROUP, "group", "has no key \"AWS_SECRET_ACCESS_KEY\"").await;
    account.patch(SECRET, "keys", json!({"stringData": {"AWS_SECRET_ACCESS_KEY": "x"}})).await;
    account.ready(PARAMETER_GROUP, "group").await;
    assert_eq!(last_call(&account).await.access_key, "FIRST");

    account.patch(SECRET, "keys", json!({"stringData": {"AWS_ACCESS_KEY_ID": "SECOND"}})).await;
    account.eventually("the new key is used", async || last_call(&account).await, |c| c.access_key == "SECOND").await;

    account.delete(NAMESPACE, &account.namespace).await;
    for (kind, name) in [(PARAMETER_GROUP, "group"), (CONFIG, "own"), (SECRET, "keys")] {
        account.gone(kind, name).await;
    }
    assert_eq!(account.called("group", "DeleteDBParameterGroup").await.access_key, "SECOND");
}

#[tokio::test]
async fn a_chain_of_roles_leads_to_another_account_with_its_external_id() {
    let account = Account::shared().await;
    let [hub, target] =
        ["111111111111", "222222222222"].map(|id| format!("arn:aws:iam::{id}:role/{}", account.id("r")));
    account.aws.require_external_id(&target, "the-id").await.unwrap();
    let roles = |id: &str| json!({"assumeRoles": [{"roleArn": hub}, {"roleArn": target, "externalId": id}]});
    let config = account.cluster_config(roles("a-guess")).await;
    account.submit_as(PARAMETER_GROUP, "group", &account.id("group"), group(), config).await;
    let refused = account.reports(PARAMETER_GROUP, "group", "Not authorized to perform: sts:AssumeRole").await;
    assert_eq!(crate::support::condition(&refused, "Stalled")["reason"], "AccessDenied");

    account.cluster_config(roles("the-id")).await;
    account.ready(PARAMETER_GROUP, "group").await;
    assert!(account.aws.in_account("222222222222").parameter_group(&account.id("group")).await.unwrap().is_object());
    assert!(account.aws.parameter_group(&account.id("group")).await.unwrap().is_null());
    account.passes(PARAMETER_GROUP, "group", 2).await;
    let by_hub = account.aws.calls(Scope::Key(hub.clone())).await.unwrap();
    assert_eq!(by_hub.iter().filter(|call| call.error.is_none()).count(), 1, "a session of an hour is kept");
}

#[tokio::test]
async fn a_session_is_renewed_before_it_expires() {
    let account = Account::shared().await;
    let role = format!("arn:aws:iam::123456789012:role/{}", account.id("role"));
    // Still valid for longer than the test takes, but within the margin.
    account.aws.limit_sessions(&role, 100).await.unwrap();
    let config = account.cluster_config(json!({"assumeRoles": [{"roleArn": role}]})).await;
    account.submit_as(PARAMETER_GROUP, "group", &account.id("group"), group(), config).await;
    account.ready(PARAMETER_GROUP, "group").await;
    let earlier = last_call(&account).await;
    account.passes(PARAMETER_GROUP, "group", 1).await;
    let later = last_call(&account).await;
    assert_eq!((earlier.role.as_ref(), later.role.as_ref()), (Some(&role), Some(&role)));
    assert_ne!(earlier.access_key, later.access_key);
}

/// The emulated AWS refuses Corbel whatever the policy lacks, so every other test shows that the policy is enough.
#[tokio::test]
async fn the_sandbox_holds_corbel_to_its_iam_policy() {
    use aws_sdk_rds::error::ProvideErrorMetadata;

    let account = Account::shared().await;
    for (app, code) in [("corbel", "AccessDenied"), ("other", "DBInstanceNotFound")] {
        let stop = client(&account, app).stop_db_instance();
        assert_eq!(stop.db_instance_identifier(account.id("db")).send().await.unwrap_err().code(), Some(code));
    }
}

#[tokio::test]
async fn only_what_is_ours_the_policy_itself_keeps_corbel_from_a_strangers_database() {
    use aws_sdk_rds::error::ProvideErrorMetadata;

    let account = Account::shared().await;
    account.unmarked_instance("theirs", "Engine=mysql").await;
    let delete = client(&account, "corbel").delete_db_instance().db_instance_identifier(account.id("theirs"));
    assert_eq!(delete.skip_final_snapshot(true).send().await.unwrap_err().code(), Some("AccessDenied"));
}

fn client(account: &Account, app: &'static str) -> aws_sdk_rds::Client {
    use aws_sdk_rds::config::{AppName, BehaviorVersion, Credentials, Region};

    let config = aws_sdk_rds::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .endpoint_url(account.info.aws_endpoint.clone().unwrap())
        .credentials_provider(Credentials::new("key", "secret", None, None, "test"))
        .app_name(AppName::new(app).unwrap());
    aws_sdk_rds::Client::from_conf(config.build())
}
