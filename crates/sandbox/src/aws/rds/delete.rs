//! Deleting instances and clusters.

use xmltree::Element;

use super::Kind::{Cluster, ClusterSnapshot, Instance};
use super::transitions::{Ending, Transition};
use super::{Key, Kind, Rds};
use crate::aws::control::Ailment;
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;

const CAN_SNAPSHOT: [&str; 5] =
    ["available", "storage-optimization", "stopped", "incompatible-parameters", "incompatible-option-group"];

/// Statuses in which a database can be deleted, but only without a final snapshot.
fn is_broken(status: &str) -> bool {
    ["creating", "storage-full", "restore-error"].contains(&status)
        || status.ends_with("failed")
        || ["incompatible-", "inaccessible-", "insufficient-"].iter().any(|prefix| status.starts_with(prefix))
}

impl Rds {
    pub(super) async fn delete(&mut self, kind: Kind, params: &Params) -> Answer<Element> {
        let key = kind.key(params);
        let record = self.record(&key)?;
        let snapshot = params.get("FinalDBSnapshotIdentifier").map(|id| (kind.snapshot(), id.to_owned()));
        let (skips, is_member) = (params.is("SkipFinalSnapshot"), record.cluster(kind).is_some());
        Refusal::combination(
            "FinalDBSnapshotIdentifier cannot be specified when deleting a read replica or a member of a DB cluster.",
        )
        .when(snapshot.is_some() && (is_member || record.database.replica_of.is_some()))?;
        Refusal::combination("FinalDBSnapshotIdentifier cannot be specified when SkipFinalSnapshot is specified.")
            .when(snapshot.is_some() && skips)?;
        Refusal::combination("FinalDBSnapshotIdentifier is required unless SkipFinalSnapshot is specified.")
            .when(snapshot.is_none() && !skips && !is_member)?;
        Refusal::combination(format!(
            "Cannot delete protected {}, please disable deletion protection and try again.",
            if kind == Cluster { "Cluster" } else { "DB Instance" }
        ))
        .when(record.described.is("DeletionProtection") && !is_member)?;
        if snapshot.is_some() || !is_broken(self.status(&key, record)) {
            self.require_status(&key, &CAN_SNAPSHOT)?;
        }
        let is_full = self.disturbances.ailment(&key) == Some(&Ailment::BackupQuota);
        let code = format!("{}AutomatedBackupQuotaExceeded", kind.noun());
        Refusal::new(&code, "The quota for retained automated backups was exceeded.")
            .when(is_full && params.get("DeleteAutomatedBackups") == Some("false"))?;
        let mut members = if kind == Cluster { self.members(&key.1) } else { Vec::new() };
        members.retain(|member| self.require_status(member, &["deleting"]).is_err());
        Cluster
            .invalid_state("Cluster cannot be deleted, it still contains DB instances in non-deleting state.")
            .when(!members.is_empty() && !params.is("DeleteDBInstances"))?;

        let deleting = || Transition::new("deleting").ending(Ending::Removal);
        let mut transition = deleting();
        if let Some(snapshot) = snapshot {
            self.take_snapshot(&snapshot, &key, Params::default()).await?;
            transition = transition.after(snapshot);
        }
        for member in members {
            self.record_mut(&member)?.transition = Some(deleting());
        }
        self.record_mut(&key)?.transition = Some(transition);
        self.reply(&key)
    }

    /// Removes a resource of any kind from moto and from here.
    pub(super) async fn remove(&mut self, key: &Key) -> Answer {
        let mut params = Params::default();
        if matches!(key.0, Instance | Cluster) {
            if self.record(key)?.described.is("DeletionProtection") {
                self.write(key, [("DeletionProtection", "false")].into()).await?;
            }
            params.set("SkipFinalSnapshot", true);
        }
        self.call_on("Delete", key, params).await?;
        if key.0 == Cluster {
            self.remove_automated_snapshots(&key.1).await?;
        }
        self.leave_source(key)?;
        for replica in self.record(key)?.database.replicas.clone() {
            self.promote(&(Instance, replica))?;
        }
        let record = self.records.remove(key);
        // Stopping its server takes a moment.
        tokio::task::spawn_blocking(move || drop(record));
        Ok(())
    }

    /// moto names them by the minute, and would fail a cluster of the same name on them.
    async fn remove_automated_snapshots(&self, cluster: &str) -> Answer {
        let listed = self
            .call("DescribeDBClusterSnapshots", &[(Cluster.id_field(), cluster), ("SnapshotType", "automated")].into())
            .await?;
        let keys: Vec<Key> = listed
            .items("DBClusterSnapshots")
            .map(|item| (ClusterSnapshot, item.text(ClusterSnapshot.id_field()).to_owned()))
            .collect();
        for key in keys {
            self.call_on("Delete", &key, Params::default()).await?;
        }
        Ok(())
    }
}
