//! `corbel plan` and `corbel approve` against a cluster.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{CLAIMS, all_reach, fleet, parts, plan, reaches};
use crate::support::*;

const DATABASE: &str =
    r#"{"name": "database", "stateful": true, "template": {"apiVersion": "test.example.org/v1", "kind": "Part"}}"#;

/// A composition whose resources, conditions, lists, fields and references are drawn by lot.
fn generated(seed: u64) -> String {
    let mut lot = StdRng::seed_from_u64(seed);
    let values = [
        json!(7),
        json!("{{claim.spec.count}}"),
        json!("{{claim.metadata.name}}-x"),
        json!("{{resources.database.metadata.name}}"),
    ];
    let mut resources = vec![DATABASE.parse::<Value>().unwrap()];
    for name in ["one", "two", "three"] {
        let mut resource =
            json!({"name": name, "template": {"apiVersion": PART.0, "kind": PART.1, "spec": {"fixed": 1}}});
        for field in ["x", "y"] {
            if let Some(value) = values.get(lot.random_range(0..=values.len())) {
                resource["template"]["spec"][field] = value.clone();
            }
        }
        match lot.random_range(0..4) {
            0 => continue,
            1 => resource["when"] = json!("{{claim.spec.enabled}}"),
            2 => (resource["forEach"], resource["key"]) = (json!("{{claim.spec.items}}"), json!("{{item}}")),
            _ => resource["when"] = json!("{{gt claim.spec.count 1}}"),
        }
        resources.push(resource);
    }
    json!({"resources": resources}).to_string()
}

/// Each write as `CLASS CHILD`, and each changed field of `spec` as `CHILD FIELD FROM TO`.
fn announced(plan: &Value) -> BTreeSet<String> {
    let changes = plan["claims"].as_array().unwrap().iter().flat_map(|claim| claim["changes"].as_array().unwrap());
    let mut lines = BTreeSet::new();
    for change in changes {
        let (class, name) = (change["class"].as_str().unwrap(), change["name"].as_str().unwrap());
        lines.insert(if class == "create" {
            format!("create {name} {}", change["to"]["spec"])
        } else {
            format!("{class} {name}")
        });
        let field = change["field"].as_str().and_then(|field| field.strip_prefix("spec."));
        lines.extend(field.map(|field| format!("{name} {field} {} {}", change["from"], change["to"])));
    }
    lines
}

fn happened(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) -> BTreeSet<String> {
    let mut lines: BTreeSet<String> =
        before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("delete {name}")).collect();
    for (name, new) in after.iter().filter(|(name, new)| before.get(*name) != Some(new)) {
        let Some(old) = before.get(name) else {
            lines.insert(format!("create {name} {}", new["spec"]));
            continue;
        };
        lines.insert(format!("in-place {name}"));
        let changed = ["x", "y"].into_iter().filter(|field| old["spec"][field] != new["spec"][field]);
        lines.extend(changed.map(|field| format!("{name} {field} {} {}", old["spec"][field], new["spec"][field])));
    }
    lines
}

#[tokio::test]
async fn on_200_claims_the_plan_equals_the_writes_and_a_dropped_or_renamed_database_is_not_deleted() {
    let (sandbox, _) = fleet(&generated(0)).await;
    let mut classes = BTreeSet::new();
    for seed in 1..=4 {
        let (composition, before, requests) = (generated(seed), parts(&sandbox).await, sandbox.admins_requests());
        let planned = plan(&sandbox, &sandbox.composition(&composition), &["-o", "json"]).await.success();
        assert_eq!(sandbox.admins_requests().since(&requests).writes(), Requests::default());
        let planned: Value = planned.parse().unwrap();
        assert_eq!(planned["examined"], CLAIMS);
        classes.extend(
            planned["groups"].as_array().unwrap().iter().map(|group| group["class"].as_str().unwrap().to_owned()),
        );

        let revision = sandbox.compose(&composition).await;
        all_reach(&sandbox, &revision, is_ready).await;
        assert_eq!(announced(&planned), happened(&before, &parts(&sandbox).await), "seed {seed}");
        reaches(&sandbox, "Complete").await;
        // The catalog's is the last write of a rollout.
        let offers_it = |entry: &Value| entry["spec"]["compositions"][0]["revision"] == revision;
        sandbox.until((COMPOSITION.0, "CatalogEntry"), "things.test.example.org", "offers it", offers_it).await;
    }
    assert_eq!(classes, ["create", "delete", "in-place"].map(str::to_owned).into(), "the seeds must cover each");

    let only_database = format!("resources: [{DATABASE}]");
    all_reach(&sandbox, &sandbox.compose(&only_database).await, is_ready).await;
    let databases = parts(&sandbox).await;
    for mistake in ["resources: []".to_owned(), only_database.replace("database", "store")] {
        let planned = plan(&sandbox, &sandbox.composition(&mistake), &["--fail-on", "destructive"]).await;
        assert_eq!(planned.code, Some(1));
        assert!(planned.stdout.contains("held        200 claims: `database` Part"), "{planned:?}");
        let mistake = format!("{mistake}\nrollout: {{allAtOnce: true}}");
        all_reach(&sandbox, &sandbox.compose(&mistake).await, |claim| {
            condition(claim, "Stalled")["reason"] == "DeletionHeld"
        })
        .await;
        assert_eq!(parts(&sandbox).await, databases);
        if mistake.contains("[]") {
            all_reach(&sandbox, &sandbox.compose(&only_database).await, is_ready).await;
        }
    }

    assert_eq!(sandbox.corbel(&["approve"]).await.success().lines().count(), 1 + CLAIMS);
    let approve = async |resource: &str| {
        sandbox.corbel(&["approve", "-n", &sandbox.namespace, "thing", "claim-7", resource]).await
    };
    assert!(approve("store").await.stderr.contains("holds database"));
    approve("database").await.success();
    sandbox.ready(THING, "claim-7").await;
    assert_eq!(parts(&sandbox).await.keys().filter(|name| !databases.contains_key(*name)).count(), 1);
    assert_eq!(sandbox.corbel(&["approve"]).await.success().lines().count(), CLAIMS);
}

const WITH_SECRET: &str = r#"
resources:
- {name: settings, template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{claim.spec.text}}", level: low}}}
connectionDetails: {token: "first-{{claim.spec.text}}"}
"#;

#[tokio::test]
async fn a_plan_needs_only_read_rights_and_shows_no_secret() {
    // A plan reads the children of every claim of the kind, and other tests' claims have children of any kind.
    let sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    sandbox.install_things().await;
    sandbox.compose(WITH_SECRET).await;
    sandbox.thing("a", json!({"writeConnectionSecretToRef": {"name": "out"}})).await;
    sandbox.ready(THING, "a").await;
    let changed = sandbox.composition(&WITH_SECRET.replace("first", "second").replace("low", "high"));
    let as_admin = plan(&sandbox, &changed, &["-o", "json"]).await.success();
    assert!(as_admin.contains("data.token") && as_admin.contains("(hidden)"), "{as_admin}");
    assert!(
        !["first-", "second-", "Zmlyc3Qt", "c2Vjb25k"].iter().any(|secret| as_admin.contains(secret)),
        "{as_admin}"
    );

    let viewer = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NAMESPACE}
rules:
- {apiGroups: [corbel.dev, test.example.org], resources: ['*'], verbs: [get, list]}
- {apiGroups: [''], resources: [configmaps], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NAMESPACE}
subjects: [{kind: ServiceAccount, name: viewer, namespace: $NAMESPACE}]
";
    sandbox.apply(viewer).await;
    let mut config: Value =
        sandbox.kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"]).await.success().parse().unwrap();
    config["users"][0]["user"] =
        json!({"token": sandbox.kubectl(&["create", "token", "viewer"]).await.success().trim()});
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
    std::fs::write(folder.path().join("new.json"), changed.to_string()).unwrap();
    let mut command = sandbox.command(CORBEL);
    command.current_dir(&folder).env("KUBECONFIG", "config").args(["plan", "new.json"]);
    let as_viewer = run(command).await;
    assert!(as_viewer.stderr.contains("changes of Secrets are left out"), "{as_viewer:?}");
    assert!(as_viewer.success().contains(r#"in place    1 claim: `settings` data.level "low" -> "high""#));
}

#[tokio::test]
async fn a_server_dry_run_includes_admission() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(WITH_SECRET).await;
    sandbox.thing("a", json!({})).await;
    let child = sandbox.child_of(THING, "a", "settings").await;
    let policy = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]
  validations: [{expression: "object.data.level != 'high'", message: that level is too high}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NAMESPACE}
spec: {policyName: $NAMESPACE, validationActions: [Deny]}
"#;
    sandbox.apply(policy).await;
    let changed = sandbox.composition(&WITH_SECRET.replace("low", "high"));
    let dry_run = async || plan(&sandbox, &changed, &["--server-dry-run"]).await.success();
    sandbox.eventually("the policy refuses", dry_run, |plan| plan.contains("that level is too high")).await;
    assert!(!plan(&sandbox, &changed, &[]).await.success().contains("refused"));
    assert_eq!(sandbox.get(CONFIG_MAP, name_of(&child)).await, child);
}

#[tokio::test]
async fn what_happens_without_a_change_is_no_part_of_its_plan() {
    let sandbox = Sandbox::with_things().await;
    let labelled =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"labels": {"a": "{{claim.spec.text}}"}}});
    let later =
        json!({"name": "later", "dependsOn": ["settings"], "template": {"apiVersion": "v1", "kind": "ConfigMap"}});
    sandbox.compose(&json!({"resources": [{"name": "settings", "template": labelled}, later]}).to_string()).await;
    sandbox.thing("a", json!({"text": "no label"})).await;
    sandbox.reports(THING, "a", "Invalid value").await;
    let planned =
        async |text: &str| plan(&sandbox, &sandbox.thing_manifest("a", json!({"text": text})), &[]).await.success();
    let unchanged = planned("no label").await;
    assert!(unchanged.contains(" 0 would change and 0 would fail"), "{unchanged}");
    let changed = planned("still none").await;
    assert!(changed.contains("Claims by class: 1 refused.") && !changed.contains("later"), "{changed}");
}
