//! The five ways in which an instance comes about.

use aws_sdk_rds::types;
use corbel_api::Reason;
use corbel_provider::{Context, Error, Marks, Password, Result};

use super::{
    DbInstance,
    plan::{GP3_THRESHOLD, grown},
    spec::Parameters,
};
use crate::{
    connection::Region,
    rds::{
        DEFAULT_RETENTION, initial_tags, is_default_group, login, rds,
        source::{self, PointInTime, held, permitted, require_encryption},
    },
};

const DEFAULT_STORAGE: i32 = 20;

/// Sets what the SDK's create, restore and replica builders have in common. AWS's own defaults include a public address.
macro_rules! with_placement {
    ($request:expr, $cx:expr, $marks:expr) => {
        $request
            .set_db_instance_class($cx.parameters.instance_class.clone())
            .set_availability_zone($cx.parameters.availability_zone.clone())
            .set_db_parameter_group_name(
                $cx.parameters.db_parameter_group_name.clone().filter(|name| !is_default_group(name)),
            )
            .publicly_accessible($cx.parameters.publicly_accessible.unwrap_or(false))
            .auto_minor_version_upgrade($cx.parameters.auto_minor_version_upgrade.unwrap_or(true))
            .set_tags(initial_tags($cx, $cx.parameters.tags.as_ref(), $marks))
    };
}

/// Adds what a member leaves to its cluster.
macro_rules! standalone {
    ($request:expr, $cx:expr, $marks:expr, $size:expr) => {
        with_placement!($request, $cx, $marks)
            .set_db_subnet_group_name($cx.parameters.db_subnet_group_name.clone())
            .set_vpc_security_group_ids($cx.parameters.vpc_security_group_ids.clone())
            .set_port($cx.parameters.port)
            .set_multi_az($cx.parameters.multi_az)
            .set_storage_type($cx.parameters.storage_type.clone())
            .set_iops($cx.parameters.iops.filter(|_| is_tunable($cx.parameters, $size)))
            .set_storage_throughput($cx.parameters.storage_throughput.filter(|_| is_tunable($cx.parameters, $size)))
            .set_enable_iam_database_authentication($cx.parameters.iam_authentication)
            .set_enable_cloudwatch_logs_exports(
                $cx.parameters.enable_cloudwatch_logs_exports.clone().filter(|logs| !logs.is_empty()),
            )
            .deletion_protection($cx.parameters.removal.deletion_protection.unwrap_or(false))
            .copy_tags_to_snapshot(true)
    };
}

/// Gives a copy its size at once, which a later modify would leave to the maintenance window.
macro_rules! copy {
    ($request:expr, $cx:expr, $marks:expr, $source:expr) => {{
        let had = $source.allocated_storage.unwrap_or_default();
        // AWS wants provisioned IOPS restated with a size, and the modify knows them.
        let is_plain = $source.storage_type().is_some_and(|kind| kind.starts_with("gp")) && had < GP3_THRESHOLD;
        let size = $cx
            .parameters
            .allocated_storage
            .filter(|wanted| *wanted > had && is_plain)
            .map(|wanted| grown(had, wanted));
        standalone!($request, $cx, $marks, size.or(Some(had))).set_allocated_storage(size)
    }};
}

pub(super) async fn create(cx: &Context<'_, DbInstance>, marks: &Marks, password: Option<&Password>) -> Result<()> {
    let (spec, region) = (cx.parameters, &cx.connection.region(&cx.parameters.region).await?);
    let restore = spec.restore_from.as_ref();
    // A copy has its source's password until the kit sets another.
    let copy_marks = marks.with_stale_password();
    if let Some(cluster) = &spec.db_cluster_identifier {
        member(cx, region, marks, cluster).await
    } else if let Some(source) = &spec.replica_of {
        replica(cx, region, marks, source).await
    } else if let Some(snapshot) = cx.restore_from.or(restore.and_then(|from| from.snapshot_identifier.as_deref())) {
        from_snapshot(cx, region, &copy_marks, snapshot).await
    } else if let Some(point) = restore.and_then(|from| from.point_in_time.as_ref()) {
        from_point_in_time(cx, region, &copy_marks, point).await
    } else {
        empty(cx, region, marks, password).await
    }
}

async fn empty(
    cx: &Context<'_, DbInstance>,
    region: &Region,
    marks: &Marks,
    password: Option<&Password>,
) -> Result<()> {
    let spec = cx.parameters;
    let (engine, size) = (engine(spec)?, spec.allocated_storage.unwrap_or(DEFAULT_STORAGE));
    let managed = spec.login.is_managed_by_aws();
    let request = standalone!(rds(region).create_db_instance(), cx, marks, Some(size))
        .db_instance_identifier(cx.name)
        .engine(engine)
        .set_engine_version(spec.engine_version.clone())
        .allocated_storage(size)
        .set_max_allocated_storage(spec.max_allocated_storage.filter(|ceiling| *ceiling > size))
        .storage_type(spec.storage_type.as_deref().unwrap_or("gp3"))
        .storage_encrypted(spec.storage_encrypted.unwrap_or(true))
        .set_kms_key_id(spec.kms_key_id.clone())
        .set_db_name(spec.db_name.clone())
        .master_username(spec.login.username())
        .set_master_user_password(password.map(|password| login::checked(password, engine)).transpose()?)
        .set_manage_master_user_password(managed.then_some(true))
        .set_master_user_secret_kms_key_id(spec.login.master_user_secret_kms_key_id.clone().filter(|_| managed))
        .backup_retention_period(spec.backup_retention_period.unwrap_or(DEFAULT_RETENTION))
        .set_preferred_backup_window(spec.schedule.preferred_backup_window.clone())
        .set_preferred_maintenance_window(spec.schedule.preferred_maintenance_window.clone())
        .set_monitoring_interval(spec.monitoring_interval)
        .set_monitoring_role_arn(monitoring_role(spec))
        .set_enable_performance_insights(spec.enable_performance_insights);
    region.call(request.send()).await.map(drop)
}

async fn member(cx: &Context<'_, DbInstance>, region: &Region, marks: &Marks, cluster: &str) -> Result<()> {
    let spec = cx.parameters;
    held::<types::DbCluster, _>(cx, region, cluster).await?;
    let request = with_placement!(rds(region).create_db_instance(), cx, marks)
        .db_instance_identifier(cx.name)
        .db_cluster_identifier(cluster)
        .engine(engine(spec)?)
        .set_promotion_tier(spec.promotion_tier)
        .set_preferred_maintenance_window(spec.schedule.preferred_maintenance_window.clone())
        .set_monitoring_interval(spec.monitoring_interval)
        .set_monitoring_role_arn(monitoring_role(spec))
        .set_enable_performance_insights(spec.enable_performance_insights);
    region.call(request.send()).await.map(drop)
}

async fn replica(cx: &Context<'_, DbInstance>, region: &Region, marks: &Marks, name: &str) -> Result<()> {
    let spec = cx.parameters;
    let source = held::<types::DbInstance, _>(cx, region, name).await?;
    require_encryption(name, source.storage_encrypted, spec.storage_encrypted)?;
    // A replica shares its source's subnet group unless the source is named by ARN.
    let source_name = spec.db_subnet_group_name.as_ref().and(source.db_instance_arn()).unwrap_or(name);
    let request = copy!(rds(region).create_db_instance_read_replica(), cx, marks, source)
        .db_instance_identifier(cx.name)
        .source_db_instance_identifier(source_name)
        // Within a region a replica starts with its source's parameter group, so a modify attaches another.
        .set_db_parameter_group_name(None);
    region.call(request.send()).await.map(drop)
}

async fn from_snapshot(cx: &Context<'_, DbInstance>, region: &Region, marks: &Marks, name: &str) -> Result<()> {
    let spec = cx.parameters;
    let snapshot = permitted::<types::DbSnapshot, _>(cx, region, name).await?;
    // The claim's own data comes back as it was.
    if cx.restore_from.is_none() {
        require_encryption(name, snapshot.encrypted, spec.storage_encrypted)?;
    }
    let request = copy!(rds(region).restore_db_instance_from_db_snapshot(), cx, marks, snapshot)
        .db_instance_identifier(cx.name)
        .db_snapshot_identifier(name)
        .set_db_parameter_group_name(group_for_copy(spec, snapshot.engine(), snapshot.engine_version()));
    region.call(request.send()).await.map(drop)
}

async fn from_point_in_time(
    cx: &Context<'_, DbInstance>,
    region: &Region,
    marks: &Marks,
    point: &PointInTime,
) -> Result<()> {
    let (spec, name) = (cx.parameters, &point.source_identifier);
    let source = permitted::<types::DbInstance, _>(cx, region, name).await?;
    require_encryption(name, source.storage_encrypted, spec.storage_encrypted)?;
    let request = copy!(rds(region).restore_db_instance_to_point_in_time(), cx, marks, source)
        .target_db_instance_identifier(cx.name)
        .source_db_instance_identifier(name)
        .set_db_parameter_group_name(group_for_copy(spec, source.engine(), source.engine_version()))
        .set_restore_time(point.time())
        .set_use_latest_restorable_time(point.use_latest());
    region.call(request.send()).await.map(drop)
}

fn group_for_copy(spec: &Parameters, engine: Option<&str>, version: Option<&str>) -> Option<String> {
    source::group_for_copy(&spec.db_parameter_group_name, spec.engine_version.as_deref(), engine, version)
}

fn engine(spec: &Parameters) -> Result<&str> {
    let engine = spec.engine.as_deref().filter(|_| spec.instance_class.is_some());
    engine.ok_or_else(|| Error::stop(Reason::InvalidSpec, "creating an instance needs engine and instanceClass"))
}

fn is_tunable(spec: &Parameters, size: Option<i32>) -> bool {
    spec.storage_type.as_deref().is_some_and(|kind| kind != "gp3") || size >= Some(GP3_THRESHOLD)
}

fn monitoring_role(spec: &Parameters) -> Option<String> {
    spec.monitoring_role_arn.clone().filter(|_| spec.monitoring_interval > Some(0))
}
