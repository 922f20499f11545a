//! The layout under `deploy/flux`, run by the real Flux.

mod programs;

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::kubelet::{DEPLOYMENT, Pods};
use crate::support::accounts::SYSTEM;
use crate::support::{
    BARE, COMPOSITION, Call, ENVIRONMENT_CONFIG, Fault, Kind, Options, POSTGRESQL_INSTANCE, SECRET, Sandbox, Scope,
    condition, is_ready,
};
use programs::{Flux, VARIABLES};

const GIT_REPOSITORY: Kind = ("source.toolkit.fluxcd.io/v1", "GitRepository");
const KUSTOMIZATION: Kind = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
const INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");
const CLAIM: &str = "payments-db";
const CLAIM_FILE: &str = "deploy/gitops/teams/payments/payments-db.yaml";

struct Run {
    flux: Flux,
    flux_system: Sandbox,
    team: Sandbox,
}

#[tokio::test]
#[ignore = "needs Flux; see docs/contributing/testing.md"]
async fn flux_installs_corbel_and_takes_a_claim_through_its_life() {
    let mut flux = Flux::from_environment().unwrap_or_else(|| panic!("set {}", VARIABLES.join(", ")));
    let sandbox = Sandbox::untouched(Options { aws: true, ..BARE }).await;
    flux.start(&sandbox).await;
    let run = Run { flux, flux_system: sandbox.within("flux-system").await, team: sandbox.within("payments").await };
    run.describe_the_sandbox().await;

    let revision = run.bootstrap().await;
    let system = sandbox.within(SYSTEM).await;
    system
        .eventually("Flux has installed Corbel", async || system.list(DEPLOYMENT).await.len(), |count| *count == 3)
        .await;
    let _pods = Pods::start(&sandbox).await;
    let claim = run.green(&revision).await;
    let database = claim["status"]["identifier"].as_str().unwrap();
    assert_eq!(sandbox.aws().instance(database).await.unwrap()["DBInstanceStatus"], "available");
    for child in [run.team.list(INSTANCE).await, run.team.list(SECRET).await].concat() {
        assert!(!child["metadata"].to_string().contains("fluxcd"), "{child}");
    }

    run.a_second_sync_changes_nothing().await;
    run.wait_turns_green_only_when_the_new_generation_is_live(database).await;
    run.a_refused_change_fails_the_sync_at_once(database).await;
    run.a_rollout_does_not_hold_up_the_teams().await;
    run.prune_deprovisions(database).await;
}

impl Run {
    /// Puts the emulated AWS in the place of the example's account.
    async fn describe_the_sandbox(&self) {
        let network = self.flux_system.get(ENVIRONMENT_CONFIG, "aws-us-east-1").await;
        let config = self.flux_system.get((INSTANCE.0, "ClusterProviderConfig"), "default").await;
        let documents = [(network, "data"), (config, "spec")].map(|(object, field)| {
            let metadata = json!({"name": object["metadata"]["name"]});
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, field: object[field]})
        });
        let text = documents.map(|document| corbel_authoring::to_yaml(&document)).join("---\n");
        fs::write(self.flux.file("deploy/gitops/platform/account.yaml"), text).unwrap();
    }

    /// What `flux bootstrap --path deploy/flux` leaves behind.
    async fn bootstrap(&self) -> String {
        let (revision, url) = (self.flux.commit().await, self.flux.url());
        let manifests = format!(
            "
{{apiVersion: v1, kind: Namespace, metadata: {{name: flux-system}}}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {{name: flux-system}}
spec: {{url: '{url}', ref: {{branch: main}}, interval: 2s}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: flux-system}}
spec: {{path: deploy/flux, prune: true, interval: 10m, sourceRef: {{kind: GitRepository, name: flux-system}}}}
"
        );
        self.flux_system.apply(&manifests).await;
        self.flux_system.ready(GIT_REPOSITORY, "flux-system").await;
        revision
    }

    async fn edit(&self, file: &str, old: &str, new: &str) -> String {
        let text = fs::read_to_string(self.flux.file(file)).unwrap();
        assert!(text.contains(old), "{file} has no {old:?}");
        fs::write(self.flux.file(file), text.replacen(old, new, 1)).unwrap();
        self.flux.commit().await
    }

    async fn synced(&self, name: &str, revision: &str) {
        let is_green = |sync: &Value| is_ready(sync) && sync["status"]["lastAppliedRevision"] == revision;
        self.flux_system.until(KUSTOMIZATION, name, &format!("is Ready at {revision}"), is_green).await;
    }

    /// Waits for Flux alone, and returns the claim, which must be Ready by then.
    async fn green(&self, revision: &str) -> Value {
        for name in ["corbel", "platform", "teams"] {
            self.synced(name, revision).await;
        }
        let claim = self.team.get(POSTGRESQL_INSTANCE, CLAIM).await;
        assert!(is_ready(&claim), "{claim}");
        claim
    }

    async fn cloud_writes(&self) -> Vec<Call> {
        self.team.aws().writes(Scope::All).await.unwrap()
    }

    async fn a_second_sync_changes_nothing(&self) {
        let state = async || {
            let mut objects = self.flux_system.within(SYSTEM).await.list(DEPLOYMENT).await;
            for kind in [COMPOSITION, POSTGRESQL_INSTANCE, INSTANCE, SECRET] {
                objects.extend(self.team.list(kind).await);
            }
            let versions: Vec<_> = objects.iter().map(|object| object["metadata"]["resourceVersion"].clone()).collect();
            (versions, self.cloud_writes().await.len())
        };
        let before = state().await;
        self.green(&self.flux.commit().await).await;
        assert_eq!(state().await, before);
    }

    async fn wait_turns_green_only_when_the_new_generation_is_live(&self, database: &str) {
        let aws = self.team.aws();
        aws.pause(database).await.unwrap();
        let revision = self.edit(CLAIM_FILE, "size: small", "size: medium, applyImmediately: true").await;
        let is_modifying = |instance: &Value| instance["DBInstanceStatus"] == "modifying";
        self.team.eventually("RDS is at work", async || aws.instance(database).await.unwrap(), is_modifying).await;
        // Only time shows that something does not happen. Flux looks every five seconds.
        tokio::time::sleep(Duration::from_secs(7)).await;
        let waiting = self.flux_system.get(KUSTOMIZATION, "teams").await;
        assert_eq!(condition(&waiting, "Healthy")["status"], "Unknown", "{}", waiting["status"]);
        assert_ne!(waiting["status"]["lastAppliedRevision"], revision);

        aws.release(database).await.unwrap();
        assert_eq!(self.green(&revision).await["status"]["observedGeneration"], 2);
        assert_eq!(aws.instance(database).await.unwrap()["DBInstanceClass"], "db.m7g.large");
    }

    /// The Kustomization's timeout is far longer than a test waits.
    async fn a_refused_change_fails_the_sync_at_once(&self, database: &str) {
        let (aws, scope) = (self.team.aws(), || Scope::Id(database.to_owned()));
        let refusal = Fault::error("InvalidParameterCombination", "RDS does not support that class here.");
        aws.inject(scope(), "ModifyDBInstance", refusal, u32::MAX).await.unwrap();
        self.edit(CLAIM_FILE, "size: medium", "size: large").await;
        self.team.reports(POSTGRESQL_INSTANCE, CLAIM, "RDS does not support that class here.").await;
        let stalled = Instant::now();
        let failed = self.flux_system.reports(KUSTOMIZATION, "teams", "HealthCheckFailed").await;
        eprintln!(
            "{:.1?} after the claim stalled, Flux said {}",
            stalled.elapsed(),
            condition(&failed, "Ready")["message"]
        );
        assert!(condition(&failed, "Ready")["message"].as_str().unwrap().contains(CLAIM));

        aws.clear_faults(scope()).await.unwrap();
        self.green(&self.edit(CLAIM_FILE, "size: large", "size: medium").await).await;
    }

    async fn a_rollout_does_not_hold_up_the_teams(&self) {
        const FILE: &str = "compositions/postgresql/aws.yaml";
        let gated = "\n  rollout: {waves: [{count: 1, manualGate: true, soak: 1h}]}\n  values:\n    edition: 2\n";
        self.green(&self.edit(FILE, "\n  values:\n", gated).await).await;
        assert!(!is_ready(&self.team.get(COMPOSITION, "postgresql-aws").await));

        self.edit(FILE, "{{claim.spec.parameters.region}}", "{{claim.spec.parameters.reigon}}").await;
        self.flux_system.reports(KUSTOMIZATION, "platform", "HealthCheckFailed").await;
        self.green(&self.edit(FILE, "reigon", "region").await).await;
    }

    async fn prune_deprovisions(&self, database: &str) {
        fs::remove_file(self.flux.file(CLAIM_FILE)).unwrap();
        self.synced("teams", &self.flux.commit().await).await;
        self.team.gone(POSTGRESQL_INSTANCE, CLAIM).await;
        assert_eq!(self.team.aws().instance(database).await.unwrap(), Value::Null);
        let writes = self.cloud_writes().await;
        let deletion = writes.iter().find(|call| call.action == "DeleteDBInstance").unwrap();
        assert!(!deletion.param("FinalDBSnapshotIdentifier").is_empty());
        assert_eq!(writes.iter().filter(|call| call.action == "CreateDBInstance").count(), 1);
        assert_eq!(self.team.list(SECRET).await, [Value::Null; 0]);
    }
}
