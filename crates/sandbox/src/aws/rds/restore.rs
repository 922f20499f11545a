//! Restores and replicas, as creates that inherit from a source.
//!
//! moto's own share state with the source, ignore settings that are false and fail on managed passwords.

use jiff::Timestamp;
use xmltree::Element;

use super::Kind::{Cluster, Instance};
use super::engines::Version;
use super::transitions::Transition;
use super::{Key, Kind, Rds};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;
use crate::postgres::Contents;

const INHERITED: [&str; 9] = [
    "BackupRetentionPeriod",
    "DBInstanceClass",
    "DBName",
    "DatabaseName",
    "Engine",
    "EngineVersion",
    "KmsKeyId",
    "MasterUsername",
    "StorageEncrypted",
];
const REPLICA_LIMIT: usize = 15;

impl Rds {
    pub(super) async fn restore_snapshot(&mut self, kind: Kind, mut params: Params) -> Answer<Element> {
        let key = kind.key(&params);
        self.require_new(&key)?;
        let id = params.take(if kind == Cluster { "SnapshotIdentifier" } else { "DBSnapshotIdentifier" });
        let snapshot = (kind.snapshot(), id.unwrap_or_default());
        self.require_status(&snapshot, &["available"])?;
        inherit_tags(&self.fresh_view(&snapshot).await?, &mut params);
        let record = self.record(&snapshot)?;
        if let Some(original) = &record.original {
            if kind == Cluster {
                // Its documentation says that AWS would take the region's default version.
                params.set_default("EngineVersion", Version::resolve(original.text("Engine"), None)?.text);
            }
            inherit(kind, original, &mut params)?;
            inherit_tags(original, &mut params);
        }
        let copy = record.volume.clone().map(Contents::CopyOf);
        self.create_database(key, params, copy).await
    }

    /// Any time in the source's life gives the data of the present.
    pub(super) async fn restore_point_in_time(&mut self, kind: Kind, mut params: Params) -> Answer<Element> {
        let target = params.take(&format!("Target{}", kind.id_field()));
        let key = (kind, target.unwrap_or_else(|| kind.key(&params).1));
        self.require_new(&key)?;
        let source = (kind, params.take(&format!("Source{}", kind.id_field())).unwrap_or_default());
        let view = self.source_with_backups(&source).await?;
        let time = params.take("RestoreTime").or(params.take("RestoreToTime"));
        Refusal::combination("Specify either a restore time or UseLatestRestorableTime.")
            .when(time.is_some() == params.is("UseLatestRestorableTime"))?;
        if let Some(time) = time {
            let created = view.text(if kind == Cluster { "ClusterCreateTime" } else { "InstanceCreateTime" });
            let [time, created] = [time.as_str(), created].map(|text| text.parse::<Timestamp>().ok());
            Refusal::value("The restore time must be between the earliest and the latest restorable time.")
                .when(time < created || time > Some(Timestamp::now()))?;
        }
        inherit(kind, &view, &mut params)?;
        inherit_tags(&view, &mut params);
        let copy = self.record(&source)?.volume.clone().map(Contents::CopyOf);
        self.create_database(key, params, copy).await
    }

    pub(super) async fn create_replica(&mut self, mut params: Params) -> Answer<Element> {
        let key = Instance.key(&params);
        self.require_new(&key)?;
        let source = (Instance, params.take("SourceDBInstanceIdentifier").unwrap_or_default());
        let view = self.source_with_backups(&source).await?;
        let record = self.record(&source)?;
        Refusal::combination("Read replicas are not supported for members of a DB cluster.")
            .when(record.cluster(Instance).is_some())?;
        Refusal::value(
            "Creating read replicas for a source instance whose master user password is managed is not supported.",
        )
        .when(view.at("MasterUserSecret").is_some())?;
        Refusal::new("InstanceQuotaExceeded", "A DB instance can have 15 read replicas.")
            .when(record.database.replicas.len() >= REPLICA_LIMIT)?;
        params.set("BackupRetentionPeriod", 0);
        inherit(Instance, &view, &mut params)?;
        // Unlike a restore, a replica starts with its source's groups.
        if let Some(group) = view.at("DBSubnetGroup/DBSubnetGroupName") {
            params.set_default("DBSubnetGroupName", group.text(""));
        }
        if let Some(group) = &record.database.parameter_group {
            params.set_default("DBParameterGroupName", group);
        }
        if !params.has("VpcSecurityGroupIds") {
            let ids = view.items("VpcSecurityGroups").map(|group| group.text("VpcSecurityGroupId"));
            params.set_strings("VpcSecurityGroupIds.VpcSecurityGroupId", ids);
        }
        let copy = record.volume.clone().map(Contents::ReplicaOf);
        self.create_database(key.clone(), params, copy).await?;
        self.record_mut(&source)?.database.replicas.insert(key.1.clone());
        self.record_mut(&key)?.database.replica_of = Some(source.1);
        self.reply(&key)
    }

    pub(super) fn promote_replica(&mut self, key: &Key) -> Answer<Element> {
        self.require_status(key, &["available"])?;
        let is_replica = self.record(key)?.database.replica_of.is_some();
        Instance.invalid_state("DB Instance is not a read replica.").when(!is_replica)?;
        self.promote(key)?;
        self.reply(key)
    }

    pub(super) fn promote(&mut self, key: &Key) -> Answer {
        self.leave_source(key)?;
        let record = self.record_mut(key)?;
        // A replica that is being created or deleted keeps that status.
        let mut transition = record.transition.take().unwrap_or_else(|| Transition::new("modifying"));
        if let Some(volume) = record.volume.clone() {
            transition = transition.doing(async move { volume.promote().await });
        }
        record.transition = Some(transition);
        Ok(())
    }

    pub(super) fn leave_source(&mut self, replica: &Key) -> Answer {
        if let Some(source) = self.record_mut(replica)?.database.replica_of.take()
            && let Some(source) = self.records.get_mut(&(Instance, source))
        {
            source.database.replicas.remove(&replica.1);
        }
        Ok(())
    }

    async fn source_with_backups(&self, source: &Key) -> Answer<Element> {
        self.require_status(source, &["available", "storage-optimization"])?;
        let view = self.fresh_view(source).await?;
        let has_none = view.number("BackupRetentionPeriod") == Some(0);
        source.0.invalid_state("Automated backups are not enabled for this database.").when(has_none)?;
        Ok(view)
    }
}

fn inherit(kind: Kind, source: &Element, params: &mut Params) -> Answer {
    let is_smaller =
        params.number("AllocatedStorage").is_some_and(|size| Some(size) < source.number("AllocatedStorage"));
    Refusal::value("The allocated storage size can't be less than the source's.").when(is_smaller)?;
    let mut fields = INHERITED.to_vec();
    if kind == Instance {
        fields.extend(["AllocatedStorage", "StorageType"]);
        if params.get("StorageType").unwrap_or(source.text("StorageType")).starts_with("io") {
            fields.push("Iops");
        }
    }
    for field in fields.into_iter().filter(|field| !source.text(field).is_empty()) {
        params.set_default(field, source.text(field));
    }
    Ok(())
}

/// Without tags of its own a restored database gets its source's, the owner's mark included.
fn inherit_tags(source: &Element, params: &mut Params) {
    if params.has("Tags") {
        return;
    }
    for (index, tag) in source.items("TagList").enumerate() {
        for field in ["Key", "Value"] {
            params.set(&format!("Tags.Tag.{}.{field}", index + 1), tag.text(field));
        }
    }
}
