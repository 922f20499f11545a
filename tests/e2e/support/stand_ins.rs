//! What a cluster has and the sandbox lacks: a storage provisioner, pods, and another project's provider.

use std::path::Path;
use std::time::Duration;

use corbel_api::keys::EXTERNAL_NAME;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::stores::{VOLUME, VOLUME_CLAIM};
use super::{COMPOSITION, Kind, Sandbox, name_of, uid_of};

pub(crate) const FOREIGN_SERVER: Kind = ("foreign.example.org/v1", "Server");
const STATEFUL_SET: Kind = ("apps/v1", "StatefulSet");
const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const BETWEEN_ROUNDS: Duration = Duration::from_millis(300);

impl Sandbox {
    pub(crate) async fn install_foreign_provider(&self) {
        self.install_things().await;
        if self.get(COMPOSITION, "foreign-database").await.is_null() {
            self.apply(include_str!("../fixtures/foreign.yaml")).await;
        }
        self.established("servers.foreign.example.org").await;
        self.ready(COMPOSITION, "foreign-database").await;
    }

    /// Runs `test` while the stand-ins look after this namespace.
    pub(crate) async fn with_stand_ins<T>(&self, test: impl Future<Output = T>) -> T {
        self.install_foreign_provider().await;
        // Kubernetes deletes a volume's folder only if that is under /tmp.
        let disks = tempfile::tempdir_in("/tmp").unwrap();
        let rounds = async {
            loop {
                self.provision_volumes(disks.path()).await;
                self.run_pods().await;
                self.provide_servers().await;
                tokio::time::sleep(BETWEEN_ROUNDS).await;
            }
        };
        tokio::select! {
            outcome = Box::pin(test) => outcome,
            never = rounds => never,
        }
    }

    /// Kubernetes' own controller binds the volumes, and deletes their folders as their reclaim policy says.
    async fn provision_volumes(&self, disks: &Path) {
        for claim in self.list(VOLUME_CLAIM).await.iter().filter(|claim| claim["spec"]["volumeName"].is_null()) {
            let (name, spec) = (format!("pvc-{}", uid_of(claim)), &claim["spec"]);
            if std::fs::create_dir(disks.join(&name)).is_ok() {
                let spec = json!({
                    "accessModes": spec["accessModes"],
                    "capacity": spec["resources"]["requests"],
                    "claimRef": {"namespace": self.namespace, "name": name_of(claim), "uid": uid_of(claim)},
                    "hostPath": {"path": disks.join(&name)},
                    "persistentVolumeReclaimPolicy": "Delete",
                });
                self.apply_spec(VOLUME, &name, spec).await;
            }
        }
    }

    /// Reports every workload in this namespace as available.
    pub(crate) async fn run_pods(&self) {
        for kind in [STATEFUL_SET, DEPLOYMENT] {
            for workload in self.list(kind).await {
                let (generation, count) = (&workload["metadata"]["generation"], &workload["spec"]["replicas"]);
                if workload["status"]["observedGeneration"] == *generation || !self.can_mount(&workload).await {
                    continue;
                }
                let mut status = json!({"observedGeneration": generation, "conditions": [
                    {"type": "Available", "status": "True"},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                ]});
                for field in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"] {
                    status[field] = count.clone();
                }
                self.report(kind, &workload, status).await;
            }
        }
    }

    async fn can_mount(&self, workload: &Value) -> bool {
        let volumes = workload["spec"]["template"]["spec"]["volumes"].as_array().into_iter().flatten();
        for name in volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str()) {
            if self.get(VOLUME_CLAIM, name).await["status"]["phase"] != "Bound" {
                return false;
            }
        }
        true
    }

    /// Each Server is a database whose name the provider chooses, so only its external name leads back to it.
    async fn provide_servers(&self) {
        for server in self.list(FOREIGN_SERVER).await {
            let metadata = &server["metadata"];
            let edit = async |mut edit: Value| {
                edit["resourceVersion"] = metadata["resourceVersion"].clone();
                // After a conflict, the next round tries again.
                let _ = self.try_patch(FOREIGN_SERVER, name_of(&server), json!({"metadata": edit})).await;
            };
            let given = metadata["annotations"][EXTERNAL_NAME].as_str();
            let database = given.map_or_else(|| format!("foreign-{}", uid_of(&server)), str::to_owned);
            if metadata["deletionTimestamp"].is_string() {
                if server["spec"]["deletionPolicy"] != "Orphan" {
                    self.as_superuser("postgres", &format!("DROP DATABASE IF EXISTS \"{database}\" (FORCE)")).await;
                }
                edit(json!({"finalizers": null})).await;
            } else if metadata["finalizers"].is_null() {
                edit(json!({"finalizers": ["foreign.example.org/server"], "annotations": {EXTERNAL_NAME: database}}))
                    .await;
            } else if server["status"].is_null() {
                if !self.has_database(&database).await {
                    self.as_superuser("postgres", &format!("CREATE DATABASE \"{database}\"")).await;
                }
                let status =
                    json!({"atProvider": {"id": database}, "conditions": [{"type": "Ready", "status": "True"}]});
                self.report(FOREIGN_SERVER, &server, status).await;
            }
        }
    }

    /// Writes a status, unless the object has changed or gone meanwhile.
    async fn report(&self, kind: Kind<'_>, object: &Value, status: Value) {
        let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
        let _ = self.api(kind).await.patch_status(name_of(object), &PatchParams::default(), &Patch::Merge(patch)).await;
    }
}
