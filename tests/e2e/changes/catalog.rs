//! Seeded random edits of the catalog: `corbel plan` names the writes and refusals that follow, and a revert undoes them.

use std::collections::{BTreeMap, BTreeSet};

use rand::{
    SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};

use super::plan;
use crate::support::stores::{APP, Store};
use crate::support::*;

const EDITS: usize = 12;
const CLAIMS: [(&str, Store); 6] = [
    ("rds", Store::RDS),
    ("shared", Store::SHARED),
    ("in-cluster", Store::IN_CLUSTER),
    ("bucket", Store::Bucket),
    ("queue", Store::Queue),
    ("app", Store::App("")),
];

/// An object of the catalog, a place in it, and merge patches of which one is laid over that place.
struct Choice(Kind<'static>, &'static str, String, Vec<Value>);

fn choices(subnets: &[Value]) -> Vec<Choice> {
    let patches = |field: &str, values: Value| values.as_array().unwrap().iter().map(|it| json!({field: it})).collect();
    let spec = |composition, at: usize, below: &str, field, values| {
        Choice(COMPOSITION, composition, format!("/spec/resources/{at}/template/spec{below}"), patches(field, values))
    };
    let setting = |composition, at, field, values| spec(composition, at, "/forProvider", field, values);
    let default = |definition, field: &str, values| {
        let parameters = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/parameters/properties";
        Choice(DEFINITION, definition, format!("{parameters}/{field}"), patches("default", values))
    };
    let network =
        |field, values| Choice(ENVIRONMENT_CONFIG, "aws-us-east-1", "/data".to_owned(), patches(field, values));
    vec![
        setting("postgresql-aws", 2, "allocatedStorage", json!([30])),
        setting(
            "bucket-aws",
            0,
            "lifecycleRules",
            json!([[{"expireAfterDays": 1}], [{"prefix": "a/", "abortUploadsAfterDays": 1}], null]),
        ),
        setting("bucket-aws", 0, "versioning", json!([false, null])),
        setting("bucket-aws", 0, "blockPublicAccess", json!([false, null])),
        setting("bucket-aws", 0, "tags", json!([{"team": "a"}])),
        setting("bucket-aws", 0, "region", json!(["eu-west-1"])),
        setting("queue-aws", 1, "delaySeconds", json!([5, "{{mul claim.spec.parameters.maxAttempts 2}}"])),
        setting("queue-aws", 1, "messageRetentionSeconds", json!([60, 1_209_600, null])),
        setting("queue-aws", 1, "contentBasedDeduplication", json!([true])),
        setting("queue-aws", 1, "deadLetter", json!([null, {"maxReceiveCount": 3}])),
        setting("postgresql-aws", 2, "backupRetentionPeriod", json!([1, 14, null])),
        setting("postgresql-aws", 2, "skipFinalSnapshot", json!([true])),
        setting("postgresql-aws", 2, "deletionProtection", json!([true])),
        setting("postgresql-aws", 2, "maxAllocatedStorage", json!([100, 21])),
        setting("postgresql-aws", 2, "preferredBackupWindow", json!(["01:00-01:30"])),
        setting("postgresql-aws", 2, "storageEncrypted", json!([false])),
        setting("postgresql-shared", 0, "connectionLimit", json!([3])),
        setting("postgresql-shared", 1, "connectionLimit", json!([5, null])),
        setting("postgresql-shared", 1, "name", json!(["other"])),
        Choice(
            COMPOSITION,
            "postgresql-in-cluster",
            "/spec/connectionDetails".to_owned(),
            patches("port", json!([5433])),
        ),
        Choice(COMPOSITION, "postgresql-in-cluster", "/spec/resources/9".to_owned(), patches("when", json!([false]))),
        spec("postgresql-in-cluster", 1, "", "accessModes", json!([["ReadWriteMany"]])),
        spec("postgresql-in-cluster", 7, "", "serviceName", json!(["other"])),
        spec("app", 2, "/template/spec/containers/0", "args", json!([["--verbose"]])),
        spec("app", 3, "/ports/0", "port", json!([81])),
        default("buckets.storage.example.org", "expireAfterDays", json!([30])),
        default("buckets.storage.example.org", "versioning", json!([false])),
        default("queues.messaging.example.org", "retentionDays", json!([1, 7])),
        default("postgresqlinstances.database.example.org", "highAvailability", json!([true])),
        network("subnetIds", json!([[subnets[1], subnets[0]]])),
        network("securityGroupIds", json!([null, []])),
    ]
}

/// What has become of the claims' resources, each named `CLAIM RESOURCE`, and of the claims that fail as a whole.
#[derive(Debug, Default, PartialEq, serde::Serialize)]
struct Effects {
    written: BTreeSet<String>,
    refused: BTreeSet<String>,
    failing: BTreeSet<String>,
    /// The claims that are not done yet.
    busy: BTreeSet<String>,
}

/// Each change of a plan, with its resource as `CLAIM RESOURCE`.
fn changes(plan: &Value) -> impl Iterator<Item = (String, &Value)> {
    plan["claims"].as_array().unwrap().iter().flat_map(|claim| {
        let name = claim["claim"].as_str().unwrap().split_once('/').unwrap().1;
        let resource =
            |change: &Value| change["resource"].as_str().unwrap().replace("connection Secret", "$connection");
        claim["changes"].as_array().unwrap().iter().map(move |change| (format!("{name} {}", resource(change)), change))
    })
}

fn foretold(plan: &Value) -> Effects {
    let refused: BTreeSet<String> =
        changes(plan).filter(|(_, it)| it["class"] == "refused").map(|(id, _)| id).collect();
    let failing = plan["claims"].as_array().unwrap().iter().filter(|claim| claim["problems"][0].is_string());
    Effects {
        written: changes(plan).map(|(id, _)| id).filter(|id| !refused.contains(id)).collect(),
        failing: failing.map(|claim| claim["claim"].as_str().unwrap().split_once('/').unwrap().1.to_owned()).collect(),
        refused,
        busy: BTreeSet::new(),
    }
}

type Children = BTreeMap<String, Value>;

/// The claims' children, and how the claims stand.
async fn look(sandbox: &Sandbox) -> (Children, Effects) {
    let (mut children, mut effects) = (Children::new(), Effects::default());
    for (name, store) in CLAIMS {
        let claim = sandbox.get(store.kind(), name).await;
        let composition = sandbox.get(COMPOSITION, claim["status"]["composition"].as_str().unwrap()).await;
        let mut is_done = claim["status"]["revision"] == composition["status"]["revision"];
        match condition(&claim, "Ready")["reason"].as_str().unwrap() {
            "Refused" => drop(effects.failing.insert(name.to_owned())),
            "ErasureHeld" => is_done = false,
            _ => is_done &= is_ready(&claim) || condition(&claim, "Stalled").is_object(),
        }
        for entry in claim["status"]["resources"].as_array().unwrap() {
            let text = |field: &str| entry[field].as_str().unwrap();
            let (id, child) = (
                format!("{name} {}", text("resource")),
                sandbox.get((text("apiVersion"), text("kind")), text("name")).await,
            );
            is_done &= child["spec"]["forProvider"].is_null() || is_ready(&child);
            effects.refused.extend((entry["state"] == "Failed").then(|| id.clone()));
            let digest = &child["metadata"]["annotations"]["corbel.dev/applied"];
            children.insert(id, json!({"spec": child["spec"], "data": child["data"], "digest": digest}));
        }
        effects.busy.extend((!is_done).then(|| name.to_owned()));
    }
    (children, effects)
}

/// The settings that AWS and PostgreSQL have.
async fn outside(sandbox: &Sandbox) -> Value {
    let (aws, mut found) = (sandbox.aws(), BTreeMap::new());
    let status =
        async |kind, name, field: &str| sandbox.get(kind, name).await["status"][field].as_str().unwrap().to_owned();
    let bucket = status(Store::Bucket.kind(), "bucket", "name").await;
    for part in ["lifecycle", "versioning", "publicAccessBlock", "tagging"] {
        found.insert(part, json!(aws.s3("GET", &format!("{bucket}?{part}"), "").await.ok()));
    }
    let queue = json!({"QueueUrl": status(Store::Queue.kind(), "queue", "url").await, "AttributeNames": ["All"]});
    let attributes = aws.sqs("GetQueueAttributes", queue).await.unwrap()["Attributes"].take();
    let instance = aws.instance(&status(POSTGRESQL_INSTANCE, "rds", "identifier").await).await.unwrap();
    let of_queue = ["DelaySeconds", "MessageRetentionPeriod", "RedrivePolicy"].map(|field| (field, &attributes));
    let of_instance = [
        "AllocatedStorage",
        "BackupRetentionPeriod",
        "DeletionProtection",
        "MultiAZ",
        "PreferredBackupWindow",
        "VpcSecurityGroups",
    ];
    for (field, source) in of_queue.into_iter().chain(of_instance.map(|field| (field, &instance))) {
        assert!(!source[field].is_null() || field == "RedrivePolicy", "{field} is not in {source}");
        found.insert(field, source[field].clone());
    }
    // RDS reports no ceiling as none, or as the size.
    let ceiling = Some(&instance["MaxAllocatedStorage"]).filter(|it| **it != instance["AllocatedStorage"]);
    let limits =
        "SELECT datname, datconnlimit, rolconnlimit FROM pg_database JOIN pg_roles r ON r.oid = datdba ORDER BY 1";
    json!([found, ceiling, sandbox.as_superuser("postgres", limits).await])
}

/// Plans and applies `object`, approves what waits, and returns the plan once it has come true.
async fn edit(sandbox: &Sandbox, kind: Kind<'_>, object: &Value, what: &str) -> Value {
    let (before, _) = look(sandbox).await;
    let planned: Value = plan(sandbox, object, &["-o", "json"]).await.success().parse().unwrap();
    let mut stored = sandbox.get(kind, name_of(object)).await;
    for part in ["spec", "data"].into_iter().filter(|part| object[part].is_object()) {
        stored[part] = object[part].clone();
    }
    // The object is replaced whole, so that a field which it lacks goes.
    while sandbox
        .api(kind)
        .await
        .replace(name_of(object), &Default::default(), &serde_json::from_value(stored.clone()).unwrap())
        .await
        .is_err()
    {
        let now = sandbox.get(kind, name_of(object)).await;
        assert_ne!(now["metadata"], stored["metadata"], "{what} is refused");
        stored["metadata"] = now["metadata"].clone();
    }
    let is_seen = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
    if kind != ENVIRONMENT_CONFIG {
        let seen = sandbox.until(kind, name_of(object), "is checked", is_seen).await;
        assert_ne!(condition(&seen, "Ready")["reason"], "Invalid", "{what}: {}", seen["status"]);
    }

    for (composition, erasures) in planned["approvals"].as_object().unwrap() {
        let held = async || sandbox.corbel(&["approve"]).await.success();
        let has_all =
            |listed: &String| erasures.as_array().unwrap().iter().all(|it| listed.contains(it["id"].as_str().unwrap()));
        sandbox.eventually(&format!("{what} waits for approval"), held, has_all).await;
        let (now, _) = look(sandbox).await;
        assert!(changes(&planned).all(|(id, change)| change["class"] != "erase" || now[&id] == before[&id]), "{what}");
        sandbox.corbel(&["approve", "--composition", composition]).await.success();
    }

    let expected = foretold(&planned);
    let observe = async || {
        let (now, effects) = look(sandbox).await;
        let written = before.keys().chain(now.keys()).filter(|id| before.get(*id) != now.get(*id)).cloned().collect();
        Effects { written, ..effects }
    };
    sandbox
        .eventually(&format!("{what} has {expected:?}, as planned in {:#}", planned["claims"]), observe, |it| {
            *it == expected
        })
        .await;
    let (now, _) = look(sandbox).await;
    for id in expected.written.iter().filter(|id| before.contains_key(*id) && now.contains_key(*id)) {
        let named: Vec<&str> =
            changes(&planned).filter(|it| it.0 == *id).map(|it| it.1["field"].as_str().unwrap_or_default()).collect();
        for operation in json_patch::diff(&before[id], &now[id]).iter() {
            // Items shift in a list that grows or shrinks. `plan` follows them and a JSON patch does not.
            let pointer = operation.path().as_str();
            let length = |child: &Value, at: &str| child.pointer(at).and_then(Value::as_array).map(Vec::len);
            let mut parents = pointer.match_indices('/').map(|(end, _)| &pointer[..end]);
            let path = dotted(parents.find(|at| length(&before[id], at) != length(&now[id], at)).unwrap_or(pointer));
            let is_named = named.iter().any(|field| field.starts_with(&path) || path.starts_with(field));
            assert!(is_named || path == "digest", "{what} has also changed {path} of {id}, beside {named:?}");
        }
    }
    planned
}

/// A JSON pointer as `plan` writes it.
fn dotted(pointer: &str) -> String {
    let step = |key: &str| if key.parse::<usize>().is_ok() { format!("[{key}]") } else { format!(".{key}") };
    pointer.split('/').skip(1).map(step).collect::<String>()[1..].to_owned()
}

#[tokio::test]
async fn plan_names_what_an_edit_of_the_catalog_does_and_a_revert_undoes_it_unless_plan_says_otherwise() {
    let sandbox = Sandbox::private(Options { rds_servers: false, ..Options::default() }).await;
    let seed = std::env::var("CORBEL_TEST_SEED").ok().map(|seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed.unwrap_or(1));
    let mut choices =
        choices(sandbox.get(ENVIRONMENT_CONFIG, "aws-us-east-1").await["data"]["subnetIds"].as_array().unwrap());
    // Few edits last, so the first always stays in.
    choices[1..].shuffle(&mut random);
    // A seed that someone has chosen gets every place edited.
    choices.truncate(if seed.is_some() { usize::MAX } else { EDITS });

    let trial = async {
        for (name, store) in CLAIMS {
            let mut claim = store.claim(name, "us-east-1");
            if store.kind() == APP {
                claim["spec"] = json!({"image": "shop:1.0"});
            }
            sandbox.apply_value(claim).await;
        }
        for (name, store) in CLAIMS {
            sandbox.ready(store.kind(), name).await;
        }
        let mut seen = BTreeSet::new();
        for Choice(kind, name, place, patches) in &choices {
            let (stored, patch) = (sandbox.get(*kind, name).await, patches.choose(&mut random).unwrap());
            let part = if *kind == ENVIRONMENT_CONFIG { "data" } else { "spec" };
            let metadata = json!({"name": name, "labels": stored["metadata"]["labels"]});
            let original = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, part: stored[part]});
            let mut edited = original.clone();
            json_patch::merge(edited.pointer_mut(place).unwrap(), patch);
            let what = format!("{patch} at {place} of {name}");
            let state = async || (look(&sandbox).await.0, outside(&sandbox).await);
            let before = state().await;

            let planned = edit(&sandbox, *kind, &edited, &what).await;
            edit(&sandbox, *kind, &original, &format!("the revert of {what}")).await;
            seen.extend(changes(&planned).map(|(_, change)| change["class"].as_str().unwrap().to_owned()));
            if changes(&planned).any(|(_, change)| change["lasting"] == true) {
                assert_ne!(state().await.1, before.1, "{what} was said to last");
                seen.insert("lasting".to_owned());
                edit(&sandbox, *kind, &edited, &format!("{what}, again")).await;
            } else {
                sandbox.eventually(&format!("{what} is undone, to {before:#?}"), state, |now| *now == before).await;
            }
        }
        seen
    };
    let seen = sandbox.with_stand_ins(trial).await;
    assert!(["erase", "in-place", "lasting", "refused"].iter().all(|class| seen.contains(*class)), "{seen:?}");
}
