//! The three ways in which a cluster comes about. Each leaves it without members.

use aws_sdk_rds::types;
use corbel_provider::{Context, Marks, Password, Result, State};

use super::{DbCluster, spec::Parameters};
use crate::rds::{
    DEFAULT_RETENTION, initial_tags, is_default_group, login, marks_in, rds,
    source::{self, Source, permitted, require_encryption},
    status,
    version::{self, Move},
};

/// Sets what the SDK's create and restore builders have in common.
macro_rules! with_settings {
    ($request:expr, $cx:expr, $marks:expr) => {{
        let spec = $cx.parameters;
        $request
            .db_cluster_identifier($cx.name)
            .set_db_subnet_group_name(spec.db_subnet_group_name.clone())
            .set_vpc_security_group_ids(spec.vpc_security_group_ids.clone())
            .set_port(spec.port)
            .set_db_cluster_parameter_group_name(
                spec.db_cluster_parameter_group_name.clone().filter(|name| !is_default_group(name)),
            )
            .set_kms_key_id(spec.kms_key_id.clone())
            .set_enable_iam_database_authentication(spec.iam_authentication)
            .set_enable_cloudwatch_logs_exports(
                spec.enable_cloudwatch_logs_exports.clone().filter(|logs| !logs.is_empty()),
            )
            .deletion_protection(spec.removal.deletion_protection.unwrap_or(false))
            .copy_tags_to_snapshot(true)
            .set_tags(initial_tags($cx, spec.tags.as_ref(), $marks))
    }};
}

pub(super) async fn create(cx: &Context<'_, DbCluster>, marks: &Marks, password: Option<&Password>) -> Result<()> {
    let (spec, region) = (cx.parameters, &cx.connection.region(&cx.parameters.region).await?);
    let restore = spec.restore_from.as_ref();
    // A copy has its source's password until the kit sets another.
    let copy_marks = marks.with_stale_password();
    // Unlike an instance, a cluster is encrypted on its way in if it is given a key.
    let will_be_encrypted = |source: Option<bool>| Some(source == Some(true) || spec.kms_key_id.is_some());

    let (group, wanted) = (&spec.db_cluster_parameter_group_name, spec.engine_version.as_deref());
    let group_for = |version: Option<&str>| source::group_for_copy(group, wanted, Some(&spec.engine), version);

    if let Some(name) = cx.restore_from.or(restore.and_then(|from| from.snapshot_identifier.as_deref())) {
        let snapshot = permitted::<types::DbClusterSnapshot, _>(cx, region, name).await?;
        // The claim's own data comes back as it was.
        if cx.restore_from.is_none() {
            require_encryption(name, will_be_encrypted(snapshot.storage_encrypted), spec.storage_encrypted)?;
        }
        let request = with_settings!(rds(region).restore_db_cluster_from_snapshot(), cx, &copy_marks)
            .snapshot_identifier(name)
            .engine(&spec.engine)
            // Without one, AWS would take the region's default version.
            .set_engine_version(restored_version(spec, snapshot.engine_version()))
            .set_db_cluster_parameter_group_name(group_for(snapshot.engine_version()))
            .set_availability_zones(spec.availability_zones.clone());
        return region.call(request.send()).await.map(drop);
    }
    if let Some(point) = restore.and_then(|from| from.point_in_time.as_ref()) {
        let source = permitted::<types::DbCluster, _>(cx, region, &point.source_identifier).await?;
        require_encryption(&point.source_identifier, source.storage_encrypted, spec.storage_encrypted)?;
        let request = with_settings!(rds(region).restore_db_cluster_to_point_in_time(), cx, &copy_marks)
            .source_db_cluster_identifier(&point.source_identifier)
            .set_db_cluster_parameter_group_name(group_for(source.engine_version()))
            .set_restore_to_time(point.time())
            .set_use_latest_restorable_time(point.use_latest());
        return region.call(request.send()).await.map(drop);
    }
    let managed = spec.login.is_managed_by_aws();
    let request = with_settings!(rds(region).create_db_cluster(), cx, marks)
        .engine(&spec.engine)
        .set_engine_version(spec.engine_version.clone())
        .storage_encrypted(spec.storage_encrypted.unwrap_or(true))
        .set_availability_zones(spec.availability_zones.clone())
        .set_database_name(spec.database_name.clone())
        .master_username(spec.login.username())
        .set_master_user_password(password.map(|password| login::checked(password, &spec.engine)).transpose()?)
        .set_manage_master_user_password(managed.then_some(true))
        .set_master_user_secret_kms_key_id(spec.login.master_user_secret_kms_key_id.clone().filter(|_| managed))
        .backup_retention_period(spec.backup_retention_period.unwrap_or(DEFAULT_RETENTION))
        .set_preferred_backup_window(spec.schedule.preferred_backup_window.clone())
        .set_preferred_maintenance_window(spec.schedule.preferred_maintenance_window.clone());
    region.call(request.send()).await.map(drop)
}

/// The snapshot's version, or a later minor that the spec names, since AWS withdraws old ones.
fn restored_version(spec: &Parameters, taken_at: Option<&str>) -> Option<String> {
    let is_later = |wanted: &&str| taken_at.is_some_and(|it| version::compare(&spec.engine, wanted, it) == Move::Minor);
    spec.engine_version.as_deref().filter(is_later).or(taken_at).map(str::to_owned)
}

impl Source for types::DbClusterSnapshot {
    const NOUN: &'static str = "cluster snapshot";

    fn marks(&self) -> Marks {
        marks_in(self.tag_list())
    }

    fn state(&self) -> State {
        status::state(self.status().unwrap_or_default())
    }
}
