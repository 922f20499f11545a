//! A lost cluster, a restored one and a copied one, with claims on RDS and on the shared PostgreSQL server.

pub(crate) mod site;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::site::*;
use crate::support::postgres::{DATABASE, ROLE, query};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, SECRET, Sandbox, name_of};

const NONE: [&str; 0] = [];

#[tokio::test]
async fn exactly_once_a_cluster_whose_etcd_is_lost_finds_every_database_from_git() {
    let world = Sandbox::shared().await;
    let lost = Site::build(&world).await;
    provision(&lost).await;
    rotate(&lost, "once").await;
    let (old, identifier) = (logins(&lost).await, lost.get(CLAIM, "aws").await["status"]["identifier"].take());
    let (marked, identities) = (on_the_servers(&world, &old, "*").await, on_the_servers(&world, &old, "oid").await);
    assert_eq!(identities.len(), 6, "each claim has a database, a role and its twin: {marked:#?}");
    drop(lost);

    let mut rebuilt = Site::build(&world).await;
    assert_eq!([rebuilt.list(CLAIM).await.len(), rebuilt.list(SECRET).await.len()], [0, 0]);
    apply_claims(&rebuilt).await;
    assert_held_elsewhere(&rebuilt).await;
    assert_eq!(rebuilt.cloud_writes(&world).await, NONE);
    assert_eq!(on_the_servers(&world, &old, "*").await, marked);

    rebuilt.take_over().await;
    assert_recovered(&rebuilt).await;
    assert_eq!(rebuilt.get(CLAIM, "aws").await["status"]["identifier"], identifier);
    let writes = BTreeSet::from_iter(rebuilt.cloud_writes(&world).await);
    assert_eq!(Vec::from_iter(writes), ["AddTagsToResource", "ModifyDBInstance"], "marks, and a new password");
    assert_eq!(on_the_servers(&world, &logins(&rebuilt).await, "oid").await, identities);
    for login in &old {
        assert_eq!(query(login, "SELECT 1").await.unwrap(), "1", "an application that still runs is not locked out");
    }
}

#[tokio::test]
async fn exactly_once_a_restored_backup_changes_nothing_until_it_takes_over_and_then_finds_every_database() {
    let original = Sandbox::shared().await;
    provision(&original).await;
    rotate(&original, "before the backup").await;
    let (backup, retired) = (back_up(&original).await, logins(&original).await);
    rotate(&original, "a leak").await;
    rotate(&original, "the same leak").await;
    let current = logins(&original).await;
    let identities = on_the_servers(&original, &current, "oid").await;

    let mut copy = Site::build(&original).await;
    a_copy_changes_nothing(&original, &copy, &backup).await;

    copy.restore(&backup).await;
    copy.take_over().await;
    assert_recovered(&copy).await;
    assert_eq!(on_the_servers(&original, &logins(&copy).await, "oid").await, identities);
    let writes = copy.cloud_writes(&original).await;
    assert!(!writes.is_empty() && writes.iter().all(|action| action == "AddTagsToResource"), "{writes:?}");
    for (now, retired) in logins(&copy).await.iter().zip(&retired) {
        assert_ne!(now.password, retired.password, "a password that was rotated away is in force again");
    }

    // The restore wrote this annotation, and it goes all the same.
    edit_claims(&copy, json!({"rotation": null})).await;
    let has_no_request = |role: &Value| role["metadata"]["annotations"]["corbel.dev/rotate-password"].is_null();
    let roles = async || copy.list(ROLE).await;
    copy.eventually("the removed field has left the roles", roles, |roles| roles.iter().all(has_no_request)).await;

    // The old cluster still runs, and is cleared out.
    for name in CLAIMS {
        original.delete_and_wait(CLAIM, name).await;
    }
    assert_recovered(&copy).await;
}

/// Restores a backup beside its original, and edits, adds to and deletes it.
async fn a_copy_changes_nothing(original: &Sandbox, copy: &Site, backup: &[Value]) {
    let current = logins(original).await;
    let before = on_the_servers(original, &current, "*").await;
    copy.restore(backup).await;
    assert_held_elsewhere(copy).await;

    edit_claims(copy, json!({"size": "large", "applyImmediately": true, "rotation": {"request": "in the copy"}})).await;
    assert_held_elsewhere(copy).await;
    for kind in [INSTANCE, DATABASE, ROLE] {
        for object in copy.list(kind).await {
            let is_seen = |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
            copy.until(kind, name_of(&object), "is seen", is_seen).await;
            copy.reports(kind, name_of(&object), "HeldElsewhere").await;
        }
    }

    let source = original.get(CLAIM, "aws").await["status"]["identifier"].take();
    for (kind, field) in [(INSTANCE, "replicaOf"), (SNAPSHOT, "dbInstanceIdentifier")] {
        copy.manage(kind, "more", json!({"region": "us-east-1", field: source})).await;
        copy.reports(kind, "more", "another cluster holds the instance").await;
        copy.delete_and_wait(kind, "more").await;
    }

    for name in CLAIMS {
        copy.delete_and_wait(CLAIM, name).await;
    }
    copy.api(SECRET).await.delete_collection(&Default::default(), &Default::default()).await.unwrap();
    copy.eventually("nothing is left of the copy", async || back_up(copy).await, Vec::is_empty).await;

    assert_eq!(copy.cloud_writes(original).await, NONE);
    assert_eq!(on_the_servers(original, &current, "*").await, before);
    assert_recovered(original).await;
}
