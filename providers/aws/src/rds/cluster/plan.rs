//! From a spec and a cluster to the modify calls that hold only what differs.

use aws_sdk_rds::{
    operation::modify_db_cluster::builders::ModifyDbClusterInputBuilder as Request,
    types::{ClusterPendingModifiedValues, DbCluster},
};

use super::spec::{EFFECTS, Parameters};
use crate::rds::comparison::{Comparison, Versions};

/// The requests are an upgrade, if any, and then the rest.
pub(super) fn plan(
    spec: &Parameters,
    live: &DbCluster,
    adopted: bool,
    start: Comparison,
) -> (Comparison, Vec<Request>) {
    let empty = ClusterPendingModifiedValues::builder().build();
    let queue = live.pending_modified_values().unwrap_or(&empty);
    let versions = Versions {
        engine: live.engine().unwrap_or_default(),
        wanted: spec.engine_version.as_deref(),
        running: live.engine_version().unwrap_or_default(),
        queued: queue.engine_version(),
        allow_major: spec.allow_major_version_upgrade == Some(true),
    };
    let has_foreign_queue = queue.db_cluster_identifier.is_some();
    let immediately = spec.schedule.may_disrupt() && !versions.queued_by_others() && !has_foreign_queue;
    let mut c = Comparison { immediately, has_foreign_queue, ..start };
    compare_identity(spec, live, &mut c);

    let version = c.version(&versions);
    let group = spec.db_cluster_parameter_group_name.as_deref();
    let group =
        c.parameter_group("dbClusterParameterGroupName", group, live.db_cluster_parameter_group(), &versions, &version);
    let members = live.db_cluster_members();
    if members.iter().any(|member| member.db_cluster_parameter_group_status() == Some("pending-reboot")) {
        let attached = live.db_cluster_parameter_group().unwrap_or_default();
        c.defer("dbClusterParameterGroupName", attached, "a reboot of each member");
    }
    let iam = c.queued(
        "enableIAMDatabaseAuthentication",
        spec.iam_authentication,
        live.iam_database_authentication_enabled.or(Some(false)),
        queue.iam_database_authentication_enabled,
    );
    let retention = spec.backup_retention_period;
    let retention =
        c.queued("backupRetentionPeriod", retention, live.backup_retention_period, queue.backup_retention_period);
    let logs = c.log_exports(
        spec.enable_cloudwatch_logs_exports.as_deref(),
        live.enabled_cloudwatch_logs_exports(),
        queue.pending_cloudwatch_logs_exports(),
    );
    let port = c.port(spec.port, live.port, spec.schedule.may_disrupt());
    let manage = spec.login.compare(live.master_user_secret(), &mut c);
    let groups = c.security_groups(spec.vpc_security_group_ids.as_deref(), live.vpc_security_groups());

    let (d, schedule) = (&mut c.differences, &spec.schedule);
    let backups =
        d.name("preferredBackupWindow", schedule.preferred_backup_window.as_deref(), live.preferred_backup_window());
    let window = schedule.preferred_maintenance_window.as_deref();
    let window = d.name("preferredMaintenanceWindow", window, live.preferred_maintenance_window());
    let protected = live.deletion_protection.or(Some(false));
    let goes_alone = version.is_some() && !versions.is_called_off();
    let engine = Request::default()
        .set_allow_major_version_upgrade((version.is_some() && versions.is_major_upgrade()).then_some(true))
        .set_engine_version(version)
        .set_db_cluster_parameter_group_name(group);
    let (upgrade, request) = if goes_alone { (engine, Request::default()) } else { (Request::default(), engine) };
    let request = request
        .set_enable_iam_database_authentication(iam)
        .set_backup_retention_period(retention)
        .set_cloudwatch_logs_export_configuration(logs)
        .set_port(port)
        .set_manage_master_user_password(manage.then_some(true))
        .set_master_user_secret_kms_key_id(spec.login.master_user_secret_kms_key_id.clone().filter(|_| manage))
        .set_vpc_security_group_ids(groups)
        .set_preferred_backup_window(backups)
        .set_preferred_maintenance_window(window)
        .set_deletion_protection(d.value("deletionProtection", spec.removal.deletion_protection, protected))
        .set_copy_tags_to_snapshot(c.copy_tags(adopted, live.copy_tags_to_snapshot));
    let requests = [upgrade, request].into_iter().filter(|request| *request != Request::default());
    let requests = requests.map(|request| request.apply_immediately(c.applies_immediately(EFFECTS))).collect();
    (c, requests)
}

/// What no call can change.
fn compare_identity(spec: &Parameters, live: &DbCluster, c: &mut Comparison) {
    let d = &mut c.differences;
    d.value("engine", Some(spec.engine.as_str()), live.engine());
    d.value("storageEncrypted", spec.storage_encrypted, live.storage_encrypted.or(Some(false)));
    d.name("dbSubnetGroupName", spec.db_subnet_group_name.as_deref(), live.db_subnet_group());
    // A copy has these from its source.
    if spec.restore_from.is_none() {
        d.value("masterUsername", spec.login.master_username.as_deref(), live.master_username());
        d.name("databaseName", spec.database_name.as_deref(), live.database_name());
        let zones = live.availability_zones();
        let wanted =
            spec.availability_zones.as_deref().filter(|wanted| !wanted.iter().all(|zone| zones.contains(zone)));
        d.set("availabilityZones", wanted, zones.iter().map(String::as_str));
    }
    c.kms_key("kmsKeyId", spec.kms_key_id.as_deref(), live.kms_key_id());
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quiet_at_rest_two_zones_that_come_back_as_three_are_no_difference() {
        let spec = json!({"region": "us-east-1", "engine": "aurora-mysql", "availabilityZones": ["b", "a"]});
        let live = |zones: [&str; 3]| {
            DbCluster::builder()
                .engine("aurora-mysql")
                .set_availability_zones(Some(zones.map(Into::into).into()))
                .build()
        };
        let differences = |zones| {
            plan(&serde_json::from_value(spec.clone()).unwrap(), &live(zones), true, Comparison::default())
                .0
                .differences
                .0
        };
        assert_eq!(differences(["a", "b", "c"]), []);
        assert_eq!(differences(["a", "c", "d"])[0].field, "availabilityZones");
    }
}
