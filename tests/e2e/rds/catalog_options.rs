//! What a claim on AWS can ask for besides a size, and what its Secret is good for.

use serde_json::json;

use super::account::*;
use crate::support::postgres::{CONFIG as SERVER_CONFIG, login_of};
use crate::support::{ENVIRONMENT_CONFIG, POSTGRESQL_INSTANCE as CLAIM, name_of, run, uid_of};

impl Account {
    /// A provider config with the namespace's name, and a network of its own with these additions.
    async fn own_network(&self, more: serde_json::Value) -> serde_json::Value {
        let data = merged(self.get(ENVIRONMENT_CONFIG, "aws-us-east-1").await["data"].take(), more);
        let (api_version, kind) = ENVIRONMENT_CONFIG;
        let metadata = json!({"name": format!("aws-us-east-1-{}", self.namespace)});
        self.apply_value(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "data": data})).await;
        self.cluster_config(json!({})).await
    }
}

#[tokio::test]
async fn the_uri_asks_for_tls_and_the_secret_has_the_authority_that_verifies_the_server() {
    let account = Account::shared().await;
    for provider in ["aws", "shared"] {
        account.claim(provider, provider, json!({})).await;
    }
    for provider in ["aws", "shared"] {
        account.ready(CLAIM, provider).await;
        let (secret, authority) = (account.secret(provider).await, tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&authority, &secret["ca.crt"]).unwrap();
        // This client, like Node's, would not try TLS by itself.
        let mut psql = account.command("psql");
        psql.env("PGSSLMODE", "disable").env("PGSSLROOTCERT", authority.path());
        psql.args(["-XAtc", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", &secret["uri"]]);
        assert_eq!(run(psql).await.success(), "t\n");
    }
    let refusal = login_of(&account.secret("aws").await).connect().await.unwrap_err();
    assert!(refusal.as_db_error().unwrap().message().contains("no encryption"), "{refusal:?}");
}

#[tokio::test]
async fn a_claim_has_tags_a_key_a_window_backups_a_config_and_a_master_password_that_rotates() {
    let account = Account::shared().await;
    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    let options = json!({
        "tags": {"team": "payments"}, "kmsKeyId": key, "maintenanceWindow": "sat:08:00-sat:09:00",
        "backupWindow": "01:00-02:00", "backupRetentionDays": 21, "masterRotation": {"every": "30d"},
    });
    let options = merged(options, account.cluster_config(json!({})).await);
    let check = async |provider: &str, resource: &str| {
        account.claim(provider, provider, options.clone()).await;
        let id = text(&account.ready(CLAIM, provider).await["status"]["identifier"]).to_owned();
        let live = if resource == "cluster" { account.aws.cluster(&id).await } else { account.aws.instance(&id).await };
        let live = live.unwrap();
        let fields = ["KmsKeyId", "PreferredMaintenanceWindow", "PreferredBackupWindow", "BackupRetentionPeriod"];
        assert_eq!(fields.map(|field| text(&live[field])), [key, "sat:08:00-sat:09:00", "01:00-02:00", "21"]);
        assert!(live["TagList"].as_array().unwrap().contains(&json!({"Key": "team", "Value": "payments"})));

        let child = account.child_of(CLAIM, provider, resource).await;
        assert_eq!(child["spec"]["providerConfigRef"]["name"], account.namespace);
        assert_eq!(child["spec"]["forProvider"]["password"], json!({"rotateEvery": "30d"}));
        let admin = text(&child["spec"]["writeConnectionSecretToRef"]["name"]);
        let (master, login) = (account.secret(admin).await, account.secret(provider).await);
        account.edit_claim(provider, json!({"masterRotation": {"request": "1"}})).await;
        account.password_after(admin, &master["password"]).await;
        account.ready(CLAIM, provider).await;
        assert_eq!(account.secret(provider).await, login);
        // Corbel itself goes on with the new master password.
        account.edit_claim(provider, json!({"rotation": {"request": "1"}})).await;
        account.password_after(provider, &login["password"]).await;

        let other_key = json!({"spec": {"parameters": {"kmsKeyId": null}}});
        assert!(account.try_patch(CLAIM, provider, other_key).await.unwrap_err().contains("cannot change its key"));
    };
    tokio::join!(check("aws", "instance"), check("aws-aurora", "cluster"));
}

#[tokio::test]
async fn new_claims_share_a_subnet_group_and_an_earlier_one_keeps_its_own() {
    let account = Account::shared().await;
    let config = account.own_network(json!({})).await;
    account.claim("earlier", "aws", config.clone()).await;
    account.ready(CLAIM, "earlier").await;
    let own = account.child_of(CLAIM, "earlier", "subnets").await;

    account.subnet_group("shared").await;
    account.own_network(json!({"dbSubnetGroupName": account.id("shared")})).await;
    // An edit that has been carried out shows that the new network has been read.
    account.edit_claim("earlier", json!({"backupRetentionDays": 8})).await;
    account.ready(CLAIM, "earlier").await;
    account.claim("new", "aws", config.clone()).await;
    account.claim("aurora", "aws-aurora", config).await;
    let shared = account.id("shared");
    for (claim, resource, group) in [
        ("new", "instance", &*shared),
        ("aurora", "cluster", &shared),
        ("earlier", "instance", text(&at_provider(&own)["name"])),
    ] {
        account.ready(CLAIM, claim).await;
        assert_eq!(at_provider(&account.child_of(CLAIM, claim, resource).await)["dbSubnetGroupName"], group);
    }
    assert_eq!(account.list(SUBNET_GROUP).await.len(), 2);
}

#[tokio::test]
async fn a_claims_provider_config_that_is_deleted_while_in_use_is_made_again() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({})).await;
    account.ready(CLAIM, "db").await;
    let (config, login) = (account.child_of(CLAIM, "db", "server").await, account.secret("db").await);
    account.delete(SERVER_CONFIG, name_of(&config)).await;
    account.until(SERVER_CONFIG, name_of(&config), "is new", |it| !it.is_null() && uid_of(it) != uid_of(&config)).await;
    account.edit_claim("db", json!({"rotation": {"request": "1"}})).await;
    account.password_after("db", &login["password"]).await;
    account.ready(CLAIM, "db").await;
}
