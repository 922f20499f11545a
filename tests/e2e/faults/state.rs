//! All that a life cycle leaves behind, in a form that is equal for equal outcomes.

use base64::prelude::{BASE64_STANDARD, Engine};
use corbel_api::keys::APPROVE_DELETION;
use serde_json::{Map, Value, json};

use crate::support::accounts::SYSTEM;
use crate::support::postgres::{CONFIG, DATABASE, ROLE};
use crate::support::*;

pub(super) const INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");
pub(super) const SUBNET_GROUP: Kind = ("aws.corbel.dev/v1alpha1", "DBSubnetGroup");
pub(super) const AWS_CONFIG: Kind = ("aws.corbel.dev/v1alpha1", "ClusterProviderConfig");
pub(super) const POSTGRES_CONFIG: Kind = ("postgres.corbel.dev/v1alpha1", "ClusterProviderConfig");
pub(super) const REVISION: Kind = ("corbel.dev/v1alpha1", "CompositionRevision");
pub(super) const ADMIN_SECRET: &str = "postgres-admin";

/// A database claim, and what it can bring into its namespace.
pub(super) const IN_NAMESPACE: [Kind; 7] =
    [POSTGRESQL_INSTANCE, INSTANCE, SUBNET_GROUP, CONFIG, ROLE, DATABASE, SECRET];
/// Those, and what else Corbel writes for them.
pub(super) const KINDS: [Kind; 11] = {
    let [a, b, c, d, e, f, g] = IN_NAMESPACE;
    [a, b, c, d, e, f, g, COMPOSITION, REVISION, AWS_CONFIG, POSTGRES_CONFIG]
};

/// Fields whose values come from a clock, from chance or from the sandbox. Only their presence is compared.
const INCIDENTAL: &[&str] = &[
    "address",
    "ca.crt",
    "caBundle",
    "corbel.dev/applied",
    APPROVE_DELETION,
    "corbel.dev/holder",
    "corbel.dev/part-of",
    "corbel.dev/password-record",
    "creationTimestamp",
    "endpoint",
    "finalSnapshot",
    "finalSnapshotIdentifier",
    "generation",
    "host",
    "lastTransitionTime",
    "observedGeneration",
    "password",
    "port",
    "record",
    "resourceId",
    "resourceVersion",
    "snapshot",
    "snapshotIdentifier",
    "startedAt",
    "subnetIds",
    "uid",
    "uri",
    "vpcId",
    "vpcSecurityGroupIds",
];
/// `SERIAL-RANDOM`, of which the serial must be equal.
const PASSWORD_VERSIONS: [&str; 2] = ["passwordVersion", "corbel.dev/password-version"];

pub(super) const ROLES: &str = "SELECT rolname, rolcanlogin, rolconnlimit FROM pg_roles \
    WHERE rolname !~ '^pg_' AND rolname NOT IN ('rdsadmin', 'corbel_admin') ORDER BY 1";
pub(super) const DATABASES: &str = "SELECT datname, datdba::regrole, datallowconn, datconnlimit, datacl FROM pg_database \
    WHERE NOT datistemplate AND datname <> 'postgres' ORDER BY 1";

/// The objects in a namespace.
pub(super) async fn objects(sandbox: &Sandbox) -> Vec<Value> {
    futures::future::join_all(IN_NAMESPACE.map(|kind| sandbox.list(kind))).await.concat()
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

/// The namespace's objects, the compositions, one region of RDS, and the shared server.
pub(super) async fn capture(sandbox: &Sandbox, aws: &Aws) -> Value {
    let mut state = Map::new();
    for mut object in objects(sandbox).await {
        object["metadata"]["managedFields"].take();
        for value in object.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            *value = json!(String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap());
        }
        state.insert(format!("{} {}", object["kind"].as_str().unwrap(), name_of(&object)), object);
    }
    for composition in sandbox.list(COMPOSITION).await {
        state.insert(format!("Composition {}", name_of(&composition)), composition["status"].clone());
    }
    state.insert("revisions".into(), sandbox.list(REVISION).await.iter().map(name_of).collect());
    state.insert(
        "in use".into(),
        credentials(sandbox).await.iter().map(|one| one["metadata"]["finalizers"].clone()).collect(),
    );

    let settings = ["DBInstanceIdentifier", "DBInstanceStatus", "DBInstanceClass", "PendingModifiedValues"];
    for (plural, fields) in [
        ("DBInstances", &settings[..]),
        ("DBSnapshots", &["DBInstanceIdentifier", "Status"]),
        ("DBSubnetGroups", &["DBSubnetGroupName"]),
    ] {
        let summary = |item: &Value| {
            let tags = item["TagList"].as_array().into_iter().flatten();
            let tags = tags.map(|tag| (tag["Key"].as_str().unwrap(), &tag["Value"]));
            let fields = fields.iter().map(|field| (*field, &item[field]));
            fields.chain(tags).map(|(key, value)| (key, value.clone())).collect::<Value>()
        };
        state.insert(plural.into(), in_rds(aws, plural).await.iter().map(summary).collect());
    }
    let on_server = sandbox.as_superuser("postgres", &format!("{ROLES}; {DATABASES}")).await;
    state.insert("shared server".into(), on_server.lines().collect());
    let mut state = Value::Object(state);
    blur(&mut state);
    state
}

fn blur(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blur),
        Value::Object(fields) => {
            for (name, value) in fields {
                match value.as_str() {
                    _ if INCIDENTAL.contains(&name.as_str()) => *value = json!("any"),
                    Some(version) if PASSWORD_VERSIONS.contains(&name.as_str()) => {
                        *value = json!(version.split('-').next())
                    }
                    _ => blur(value),
                }
            }
        }
        // The message about a held resource ends with its UID.
        Value::String(text) => text.truncate(text.find(APPROVE_DELETION).unwrap_or(text.len())),
        _ => {}
    }
}

pub(super) fn difference(clean: &Value, other: &Value) -> String {
    let (clean, other) = (format!("{clean:#}\n"), format!("{other:#}\n"));
    similar::TextDiff::from_lines(&clean, &other).unified_diff().header("clean run", "this run").to_string()
}
