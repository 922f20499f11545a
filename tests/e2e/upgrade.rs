//! An upgrade from the last release, which is built from the repository's history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use corbel_sandbox::ProcessGroup;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::stores::{Store, VOLUME_CLAIM};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

const RELEASE: &str = "7d8faeb";
const REGION: &str = "us-east-1";
const STORES: [(&str, Store); 8] = [
    ("rds", Store::RDS),
    ("aurora", Store::AURORA),
    ("shared", Store::SHARED),
    ("in-cluster", Store::IN_CLUSTER),
    ("app", Store::App("in-cluster")),
    ("bucket", Store::Bucket),
    ("queue", Store::Queue),
    ("foreign", Store::Foreign),
];

const BINARY: &str = "target/debug/corbel";

/// The release's source, with its binary built.
fn build_release() -> PathBuf {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (source, succeeds) = (scratch.join(RELEASE), |command: &mut Command| command.status().unwrap().success());
    let archive = source.with_extension("tar");
    if source.join(BINARY).exists() {
        return source;
    }
    std::fs::create_dir_all(&source).unwrap();
    let mut git = Command::new("git");
    git.args(["archive", RELEASE, "--output"]).arg(&archive).current_dir(repository());
    assert!(succeeds(&mut git), "this clone lacks the commit {RELEASE}; try `git fetch --unshallow`");
    assert!(succeeds(Command::new("tar").arg("-xf").arg(&archive).current_dir(&source)));
    // It shares this build's dependencies. Under this build's version, it would overwrite this build's own crates.
    let manifest = std::fs::read_to_string(source.join("Cargo.toml")).unwrap();
    let version = format!("version = \"0.1.0-r{RELEASE}\"");
    std::fs::write(source.join("Cargo.toml"), manifest.replacen("version = \"0.1.0\"", &version, 1)).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--bins", "--examples", "--target-dir", "target"]);
    assert!(succeeds(cargo.env("CARGO_BUILD_BUILD_DIR", scratch.parent().unwrap()).current_dir(&source)));
    source
}

async fn apply_crds(sandbox: &Sandbox, source: &Path) {
    let crds = source.join("crds");
    sandbox.kubectl(&["apply", "--server-side", "--force-conflicts", "-k", crds.to_str().unwrap()]).await.success();
}

async fn apply_catalog(sandbox: &Sandbox, source: &Path) {
    for api in std::fs::read_dir(source.join("compositions")).unwrap() {
        let files = std::fs::read_dir(api.unwrap().path()).unwrap().map(|file| file.unwrap().path());
        for file in files.filter(|file| file.is_file() && !file.to_str().unwrap().ends_with(".test.yaml")) {
            sandbox.apply(&std::fs::read_to_string(file).unwrap()).await;
        }
    }
}

async fn start(sandbox: &Sandbox, group: &ProcessGroup, binary: &Path, log: &str) -> Replica {
    let mut command = sandbox.command(binary.to_str().unwrap());
    Replica::spawn(group, command.arg("run"), sandbox.info.dir.log(log)).await
}

/// Waits until every claim is Ready on its composition's latest revision, and `corbel` has nothing left to do.
async fn settle(sandbox: &Sandbox, corbel: &Replica) {
    let is_seen =
        |object: &Value| is_ready(object) && object["status"]["observedGeneration"] == object["metadata"]["generation"];
    let mut objects = Vec::new();
    for kind in [DEFINITION, COMPOSITION] {
        for object in sandbox.list(kind).await {
            objects.push(sandbox.until(kind, name_of(&object), "is Ready", is_seen).await);
        }
    }
    let revisions: Vec<Value> = objects.iter().map(|object| object["status"]["revision"].clone()).collect();
    for (name, store) in STORES {
        let is_current = |claim: &Value| is_ready(claim) && revisions.contains(&claim["status"]["revision"]);
        objects.push(sandbox.until(store.kind(), name, "is current", is_current).await);
    }
    for kind in ["DBInstance", "DBCluster", "DBSubnetGroup", "Bucket", "Queue"] {
        objects.extend(sandbox.list(("aws.corbel.dev/v1alpha1", kind)).await);
    }
    objects.extend([sandbox.list(postgres::ROLE).await, sandbox.list(postgres::DATABASE).await].concat());
    corbel.until_idle(sandbox, &objects).await;
}

/// All that applications depend on, and all that was asked of AWS and the shared server.
async fn footprint(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for kind in [SECRET, VOLUME_CLAIM, ("apps/v1", "StatefulSet"), ("apps/v1", "Deployment"), ("v1", "Service")] {
        for object in sandbox.list(kind).await {
            let parts = json!([object["metadata"]["uid"], object["data"], object["spec"]]);
            found.insert(format!("{} {}", kind.1, name_of(&object)), parts);
        }
    }
    let writes = sandbox.aws().writes(Scope::All).await.unwrap();
    found.insert("AWS".to_owned(), writes.iter().map(|call| call.action.as_str()).collect());
    found.insert("SQL".to_owned(), json!(sandbox.statements("statement: ")));
    found
}

/// What a new catalog may not change of one entry of a [`footprint`].
fn lasting(name: &str, entry: &Value) -> Value {
    match name.split(' ').next() {
        Some("Secret") => {
            let mut data = entry[1].clone();
            json_patch::merge(&mut data, &json!({"uri": null, "ca.crt": null}));
            json!([entry[0], data])
        }
        Some("StatefulSet" | "Deployment" | "Service") => entry[0].clone(),
        _ => entry.clone(),
    }
}

async fn assert_unchanged(sandbox: &Sandbox, before: &BTreeMap<String, Value>) {
    let (before, now) = (format!("{:#}\n", json!(before)), format!("{:#}\n", json!(footprint(sandbox).await)));
    assert!(now == before, "{}", similar::TextDiff::from_lines(&before, &now).unified_diff());
}

#[tokio::test]
#[ignore = "builds the last release"]
async fn quiet_at_rest_an_upgrade_changes_no_resource_and_no_secret_and_then_keeps_the_data() {
    let release = build_release();
    let sandbox = Sandbox::untouched(Options { catalog: false, ..Options::default() }).await;
    sandbox.kubectl(&["delete", "crd", "kindprofiles.corbel.dev", "retainedclaims.corbel.dev"]).await.success();
    apply_crds(&sandbox, &release).await;
    apply_catalog(&sandbox, &release).await;
    let group = ProcessGroup::new(None).unwrap();
    let old = start(&sandbox, &group, &release.join(BINARY), "old").await;
    for definition in sandbox.list(DEFINITION).await {
        sandbox.ready(DEFINITION, name_of(&definition)).await;
    }
    let fill = async |(name, store): (&str, Store)| {
        sandbox.apply_value(store.claim(name, REGION)).await;
        store.open(&sandbox, name).await.write(name).await;
    };
    let apply_again = async |(name, store): (&str, Store)| {
        sandbox.apply_value(store.claim(name, REGION)).await;
        assert_eq!(store.open(&sandbox, name).await.read().await, name);
    };
    let test = async {
        let orphans = [("orphan", Store::SHARED), ("orphaned-volume", Store::IN_CLUSTER)];
        join_all(STORES.into_iter().chain(orphans).chain([("deleted", Store::RDS)]).map(fill)).await;
        for (name, _) in orphans {
            sandbox.patch(CLAIM, name, json!({"spec": {"deletionPolicy": "Orphan"}})).await;
            sandbox.delete_and_wait(CLAIM, name).await;
        }
        let snapshot = sandbox.get(CLAIM, "deleted").await["status"]["finalSnapshot"].take();
        sandbox.delete_and_wait(CLAIM, "deleted").await;
        settle(&sandbox, &old).await;
        sandbox.log_statements().await;
        let before = footprint(&sandbox).await;
        drop(old);

        apply_crds(&sandbox, &repository()).await;
        let new = start(&sandbox, &group, Path::new(CORBEL), "corbel").await;
        settle(&sandbox, &new).await;
        assert_unchanged(&sandbox, &before).await;

        apply_catalog(&sandbox, &repository()).await;
        settle(&sandbox, &new).await;
        // The new catalog restarts pods and adds to Secrets, but replaces nothing, and every login stays.
        let after = footprint(&sandbox).await;
        for (name, old) in before.iter().filter(|(name, _)| *name != "SQL") {
            assert_eq!(lasting(name, &after[name]), lasting(name, old), "{name}");
        }

        // What the release left is found, and what it made is now retained.
        join_all(orphans.map(apply_again)).await;
        sandbox.apply_value(Store::RDS.claim("deleted", REGION)).await;
        sandbox.reports(CLAIM, "deleted", snapshot.as_str().unwrap()).await;
        for kind in [Store::Bucket.kind(), Store::Queue.kind()] {
            sandbox.patch(kind, &kind.1.to_lowercase(), json!({"spec": {"deletionPolicy": "Orphan"}})).await;
        }
        sandbox.delete_and_wait(NAMESPACE, &sandbox.namespace).await;
        sandbox.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}").await;
        join_all(STORES.map(apply_again)).await;
    };
    sandbox.with_stand_ins(test).await;
}
