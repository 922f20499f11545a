//! All that a life cycle leaves behind, in a form that is equal for equal outcomes.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use corbel_api::keys::APPROVE_DELETION;
use serde_json::{Map, Value, json};

use crate::support::accounts::SYSTEM;
use crate::support::postgres::{CONFIG, DATABASE, ROLE};
use crate::support::stores::{RECORD, Store};
use crate::support::*;

pub(super) const INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");
pub(super) const SUBNET_GROUP: Kind = ("aws.corbel.dev/v1alpha1", "DBSubnetGroup");
pub(super) const AWS_CONFIG: Kind = ("aws.corbel.dev/v1alpha1", "ClusterProviderConfig");
pub(super) const POSTGRES_CONFIG: Kind = ("postgres.corbel.dev/v1alpha1", "ClusterProviderConfig");
pub(super) const REVISION: Kind = ("corbel.dev/v1alpha1", "CompositionRevision");
pub(super) const ADMIN_SECRET: &str = "postgres-admin";

const CLUSTER: Kind = ("aws.corbel.dev/v1alpha1", "DBCluster");
const BUCKET: Kind = ("aws.corbel.dev/v1alpha1", "Bucket");
const QUEUE: Kind = ("aws.corbel.dev/v1alpha1", "Queue");

/// What RDS has: the plural, the field that names one, and the other fields that are compared.
pub(super) const IN_RDS: [(&str, &str, &[&str]); 5] = [
    (
        "DBInstances",
        "DBInstanceIdentifier",
        &["DBInstanceIdentifier", "DBInstanceStatus", "DBInstanceClass", "PendingModifiedValues"],
    ),
    ("DBClusters", "DBClusterIdentifier", &["DBClusterIdentifier", "Status"]),
    ("DBSnapshots", "DBSnapshotIdentifier", &["DBInstanceIdentifier", "Status"]),
    ("DBClusterSnapshots", "DBClusterSnapshotIdentifier", &["DBClusterIdentifier", "Status"]),
    ("DBSubnetGroups", "DBSubnetGroupName", &["DBSubnetGroupName"]),
];

/// A claim, and what it can bring into its namespace.
fn kinds_of(store: Store) -> Vec<Kind<'static>> {
    let composed: &[Kind] = match store {
        Store::Bucket => &[BUCKET],
        Store::Queue => &[QUEUE],
        Store::AURORA => &[CLUSTER, INSTANCE, SUBNET_GROUP],
        Store::SHARED => &[ROLE, DATABASE],
        _ => &[INSTANCE, SUBNET_GROUP, CONFIG, ROLE, DATABASE],
    };
    [&[store.kind()], composed, &[SECRET]].concat()
}

/// Every kind that Corbel writes in any story.
pub(super) fn all_kinds() -> BTreeSet<Kind<'static>> {
    namespaced_kinds().into_iter().chain([COMPOSITION, REVISION, RECORD, AWS_CONFIG, POSTGRES_CONFIG]).collect()
}

pub(super) fn namespaced_kinds() -> BTreeSet<Kind<'static>> {
    [Store::RDS, Store::AURORA, Store::Bucket, Store::Queue].into_iter().flat_map(kinds_of).collect()
}

/// Fields whose values come from a clock, from chance or from the sandbox. Only their presence is compared.
const INCIDENTAL: &[&str] = &[
    "address",
    "ca.crt",
    "caBundle",
    "copy",
    "corbel.dev/applied",
    APPROVE_DELETION,
    "corbel.dev/as-stored",
    "corbel.dev/holder",
    "corbel.dev/part-of",
    "corbel.dev/password-record",
    "corbel.dev/start",
    "creationTimestamp",
    "deadLetterUrl",
    "endpoint",
    "finalSnapshot",
    "finalSnapshotIdentifier",
    "generation",
    "host",
    "lastPublishedTime",
    "lastTransitionTime",
    "location",
    "observedGeneration",
    "password",
    "port",
    "readerAddress",
    "readerHost",
    "record",
    "resourceId",
    "resourceVersion",
    "since",
    "snapshot",
    "snapshotIdentifier",
    "startedAt",
    "subnetIds",
    "uid",
    "until",
    "uri",
    "url",
    "vpcId",
    "vpcSecurityGroupIds",
];
/// `SERIAL-RANDOM`, of which the serial must be equal.
const PASSWORD_VERSIONS: [&str; 2] = ["passwordVersion", "corbel.dev/password-version"];

const HISTORIES: [&str; 2] = ["claimHistory", "history"];

pub(super) const ROLES: &str = "SELECT rolname, rolcanlogin, rolconnlimit FROM pg_roles \
    WHERE rolname !~ '^pg_' AND rolname NOT IN ('rdsadmin', 'corbel_admin') ORDER BY 1";
pub(super) const DATABASES: &str = "SELECT datname, datdba::regrole, datallowconn, datconnlimit, datacl FROM pg_database \
    WHERE NOT datistemplate AND datname <> 'postgres' ORDER BY 1";

/// The objects in a namespace.
pub(super) async fn objects(sandbox: &Sandbox, store: Store) -> Vec<Value> {
    futures::future::join_all(kinds_of(store).into_iter().map(|kind| sandbox.list(kind))).await.concat()
}

/// The provider configs and the Secret that carry a finalizer while they are in use.
pub(super) async fn credentials(sandbox: &Sandbox) -> [Value; 3] {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": SYSTEM, "name": ADMIN_SECRET}});
    let secret = sandbox.cluster.reread(&secret).await.unwrap();
    [sandbox.get(AWS_CONFIG, "default").await, sandbox.get(POSTGRES_CONFIG, "default").await, secret]
}

/// Everything of one plural in RDS, such as `DBInstances`, that someone has made.
pub(super) async fn in_rds(aws: &Aws, plural: &str) -> Vec<Value> {
    let mut found = Vec::new();
    let mut marker = None::<String>;
    loop {
        let params: Vec<_> = marker.as_deref().map(|marker| ("Marker", marker)).into_iter().collect();
        let page = aws.rds(&format!("Describe{plural}"), &params).await.unwrap();
        let items = page[plural].as_array().into_iter().flatten();
        found.extend(items.filter(|item| item["SnapshotType"] != "automated").cloned());
        marker = page["Marker"].as_str().map(str::to_owned);
        if marker.is_none() {
            return found;
        }
    }
}

/// The names of the buckets.
pub(super) async fn buckets(aws: &Aws) -> Vec<String> {
    let listing = aws.s3("GET", "", "").await.unwrap();
    listing.split("<Name>").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
}

/// The URLs of one region's queues.
pub(super) async fn queues(aws: &Aws) -> Vec<String> {
    serde_json::from_value(aws.sqs("ListQueues", json!({})).await.unwrap()["QueueUrls"].take()).unwrap_or_default()
}

/// The namespace's objects and records, the compositions, and what the store's services hold in one region.
pub(super) async fn capture(sandbox: &Sandbox, aws: &Aws, store: Store) -> Value {
    let mut state = Map::new();
    for mut object in objects(sandbox, store).await {
        object["metadata"]["managedFields"].take();
        for value in object.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            *value = json!(String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap());
        }
        if let Some(Value::Array(snapshots)) = object.pointer_mut("/status/earlierSnapshots") {
            snapshots.fill(json!("any"));
        }
        unpack(object.pointer_mut("/status/acceptedSpec/json"));
        state.insert(format!("{} {}", object["kind"].as_str().unwrap(), name_of(&object)), object);
    }
    for composition in sandbox.list(COMPOSITION).await {
        state.insert(format!("Composition {}", name_of(&composition)), composition["status"].clone());
    }
    let mut records: Vec<Value> = sandbox.records().await.iter().map(|record| record["spec"].clone()).collect();
    records.iter_mut().for_each(|record| unpack(record.get_mut("claimSpec")));
    state.insert("records".into(), records.into());
    state.insert("revisions".into(), sandbox.list(REVISION).await.iter().map(name_of).collect());
    state.insert(
        "in use".into(),
        credentials(sandbox).await.iter().map(|one| one["metadata"]["finalizers"].clone()).collect(),
    );
    state.insert("outside".into(), outside(sandbox, aws, store).await);
    let mut state = Value::Object(state);
    blur(&mut state);
    state
}

/// Parses a text of JSON, so that its fields are compared like any others.
fn unpack(text: Option<&mut Value>) {
    text.into_iter().for_each(|text| *text = text.as_str().unwrap().parse().unwrap());
}

async fn outside(sandbox: &Sandbox, aws: &Aws, store: Store) -> Value {
    let mut found = Map::new();
    match store {
        Store::Bucket => {
            for name in buckets(aws).await {
                for setting in ["publicAccessBlock", "versioning", "lifecycle"] {
                    let path = format!("{name}?{setting}");
                    found.insert(path.clone(), json!(aws.s3("GET", &path, "").await.ok()));
                }
            }
        }
        Store::Queue => {
            for url in queues(aws).await {
                let tags = aws.sqs("ListQueueTags", json!({"QueueUrl": url})).await.unwrap_or_default();
                found.insert(url.rsplit('/').next().unwrap().to_owned(), tags["Tags"].clone());
            }
        }
        _ => {
            for (plural, _, fields) in IN_RDS.into_iter().filter(|_| store != Store::SHARED) {
                let summary = |item: &Value| {
                    let tags = item["TagList"].as_array().into_iter().flatten();
                    let tags = tags.map(|tag| (tag["Key"].as_str().unwrap(), &tag["Value"]));
                    let fields = fields.iter().map(|field| (*field, &item[field]));
                    fields.chain(tags).map(|(key, value)| (key, value.clone())).collect::<Value>()
                };
                found.insert(plural.into(), in_rds(aws, plural).await.iter().map(summary).collect());
            }
            let on_server = sandbox.as_superuser("postgres", &format!("{ROLES}; {DATABASES}")).await;
            found.insert("shared server".into(), on_server.lines().map(without_closed_name).collect());
        }
    }
    Value::Object(found)
}

/// The name of a closed database derives from a UID.
pub(super) fn without_closed_name(text: &str) -> String {
    let Some((before, name)) = text.split_once("retained-") else { return text.to_owned() };
    format!("{before}retained{}", name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-'))
}

pub(super) fn blur(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blur),
        Value::Object(fields) => {
            for (name, value) in fields {
                match value.as_str() {
                    _ if INCIDENTAL.contains(&name.as_str()) => *value = json!("any"),
                    Some(version) if PASSWORD_VERSIONS.contains(&name.as_str()) => {
                        *value = json!(version.split('-').next())
                    }
                    _ if HISTORIES.contains(&name.as_str()) => *value = milestones(value),
                    _ => blur(value),
                }
            }
        }
        // The message about a held resource ends with its UID.
        Value::String(text) => text.truncate(text.find(APPROVE_DELETION).unwrap_or(text.len())),
        _ => {}
    }
}

/// No fault may lose or double an entry. It may delay one, change which share an entry, and stall the claim for a while.
fn milestones(history: &Value) -> Value {
    let mut found = Vec::new();
    for entry in history.as_array().into_iter().flatten().filter(|entry| entry["event"] != "Stalled") {
        let (event, what) = (entry["event"].as_str().unwrap(), entry["what"].as_str().unwrap_or_default());
        let is_about_resources = ["Created", "Found", "Deleted", "Released"].contains(&event);
        let parts = if is_about_resources { what } else { "" }.split(", ");
        found.extend(parts.map(|part| format!("{event} {} {}", part.split(' ').next().unwrap(), entry["times"])));
    }
    found.sort();
    found.into()
}

pub(super) fn difference(clean: &Value, other: &Value) -> String {
    let (clean, other) = (format!("{clean:#}\n"), format!("{other:#}\n"));
    similar::TextDiff::from_lines(&clean, &other).unified_diff().header("clean run", "this run").to_string()
}
