//! What one namespace can do with shared credentials.

use serde_json::json;

use super::account::*;
use crate::support::Scope;

#[tokio::test]
async fn tenants_stay_in_their_namespace_none_can_copy_join_adopt_or_watch_anothers_database() {
    let (owner, other) = (Account::shared().await, Account::shared().await);
    owner.submit(CLUSTER, "cluster", json!({"engine": "aurora-mysql"})).await;
    owner.submit(INSTANCE, "db", mysql(json!({}))).await;
    let deleted = owner.create(INSTANCE, "deleted", mysql(json!({}))).await;
    owner.delete(INSTANCE, "deleted").await;
    owner.gone(INSTANCE, "deleted").await;
    let adopting = other.cluster_config(json!({"allowAdoption": true})).await;

    let snapshot = json!({"snapshotIdentifier": at_provider(&deleted)["finalSnapshotIdentifier"]});
    let point = |name: &str| json!({"pointInTime": {"sourceIdentifier": owner.id(name)}});
    let member = json!({"engine": "aurora-mysql", "instanceClass": "db.t4g.medium"});
    for (kind, name, parameters) in [
        (INSTANCE, "restored", json!({"restoreFrom": snapshot})),
        (INSTANCE, "rewound", json!({"restoreFrom": point("db")})),
        (INSTANCE, "replica", json!({"replicaOf": owner.id("db")})),
        (INSTANCE, "member", merged(member, json!({"dbClusterIdentifier": owner.id("cluster")}))),
        (SNAPSHOT, "snapshot", json!({"dbInstanceIdentifier": owner.id("db")})),
        (CLUSTER, "clone", json!({"engine": "aurora-mysql", "restoreFrom": point("cluster")})),
    ] {
        other.submit_as(kind, name, &other.id(name), parameters, adopting.clone()).await;
        other.reports(kind, name, "belongs to another namespace").await;
    }
    for (name, spec) in [("adopter", adopting), ("observer", json!({"managementPolicies": ["Observe"]}))] {
        other.submit_as(INSTANCE, name, &owner.id("db"), json!({}), spec).await;
        let refused = other.reports(INSTANCE, name, "an object in another namespace").await;
        assert!(at_provider(&refused).is_null(), "{refused}");
    }
    assert_eq!(other.aws.writes(Scope::Id(other.id("*"))).await.unwrap().len(), 0);
    assert_eq!(owner.actions("db").await, ["CreateDBInstance"]);
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_a_database_without_an_owner_is_copied_only_by_permission() {
    let account = Account::shared().await;
    account.unmarked_instance("db", "Engine=mysql StorageEncrypted=true BackupRetentionPeriod=1").await;
    account.submit(INSTANCE, "replica", json!({"replicaOf": account.id("db")})).await;
    account.reports(INSTANCE, "replica", "has no owner").await;
    let config = account.cluster_config(json!({"allowAdoption": true, "allowedNamespaces": ["elsewhere"]})).await;
    account.patch(INSTANCE, "replica", json!({"spec": config})).await;
    account.reports(INSTANCE, "replica", "NamespaceNotAllowed").await;
    assert_eq!(account.actions("replica").await.len(), 0);
    account.cluster_config(json!({"allowAdoption": true, "allowedNamespaces": [account.namespace]})).await;
    account.ready(INSTANCE, "replica").await;
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_only_a_cluster_config_has_the_controllers_identity_or_an_endpoint() {
    let (account, neighbour) = (Account::shared().await, Account::shared().await);
    let config = |spec| json!({"apiVersion": CONFIG.0, "kind": CONFIG.1, "metadata": {"name": "own"}, "spec": spec});
    let keys = json!({"source": "Secret", "secretRef": {"name": "keys", "namespace": neighbour.namespace}});
    for spec in [
        json!({"credentials": {"source": "Default"}}),
        json!({"credentials": keys, "endpoint": account.info.aws_endpoint}),
        json!({"credentials": keys, "requestsPerSecond": 1000}),
    ] {
        let refusal = account.try_apply_value(config(spec)).await.unwrap_err();
        assert!(refusal.contains("use a ClusterProviderConfig"), "{refusal}");
    }
    neighbour.put_secret("keys", json!({"AWS_ACCESS_KEY_ID": neighbour.id("key"), "AWS_SECRET_ACCESS_KEY": "x"})).await;
    account.apply_value(config(json!({"credentials": keys}))).await;
    let own = json!({"providerConfigRef": {"kind": "ProviderConfig", "name": "own"}});
    account.submit_as(INSTANCE, "db", &account.id("db"), mysql(json!({})), own).await;
    account.reports(INSTANCE, "db", "is in another namespace").await;
    assert_eq!(account.aws.calls(Scope::Key(neighbour.id("key"))).await.unwrap().len(), 0);
}
