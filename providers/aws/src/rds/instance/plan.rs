//! From a spec and an instance to the modify calls that hold only what differs.

use aws_sdk_rds::{
    operation::modify_db_instance::builders::ModifyDbInstanceInputBuilder as Request,
    types::{DbInstance, PendingModifiedValues},
};

use super::spec::{EFFECTS, Parameters};
use crate::rds::comparison::{Comparison, Versions};

/// Below this many GiB, gp3 has fixed performance, and sending any is an error.
pub(super) const GP3_THRESHOLD: i32 = 400;
const GP3_BASE_IOPS: i32 = 12_000;
const GP3_BASE_THROUGHPUT: i32 = 500;

pub(super) struct Plan {
    pub(super) comparison: Comparison,
    /// An upgrade, if any, and then the rest. None is empty, which AWS refuses.
    pub(super) requests: Vec<Request>,
    pub(super) reboot: bool,
}

struct Planner<'a> {
    spec: &'a Parameters,
    live: &'a DbInstance,
    queue: PendingModifiedValues,
    c: Comparison,
}

pub(super) fn plan(spec: &Parameters, live: &DbInstance, adopted: bool, start: Comparison) -> Plan {
    let queue = live.pending_modified_values.clone().unwrap_or_else(|| PendingModifiedValues::builder().build());
    let versions = Versions {
        engine: live.engine().unwrap_or_default(),
        wanted: spec.engine_version.as_deref().filter(|_| live.db_cluster_identifier.is_none()),
        running: live.engine_version().unwrap_or_default(),
        queued: live.pending_modified_values().and_then(PendingModifiedValues::engine_version),
        allow_major: spec.allow_major_version_upgrade == Some(true),
    };
    // Hurrying our changes would set off the outage that someone else has queued for the window.
    let has_foreign_queue = queue.ca_certificate_identifier.is_some() || queue.db_instance_identifier.is_some();
    let queued_by_others = versions.queued_by_others()
        || queue.db_instance_class.is_some() && spec.instance_class.is_none()
        || queue.db_subnet_group_name.is_some() && spec.db_subnet_group_name.is_none()
        || queue.backup_retention_period.is_some() && spec.backup_retention_period.is_none()
        || has_foreign_queue;
    // A full volume has taken the database down already, and only growing it is accepted.
    let is_full = live.db_instance_status() == Some("storage-full");
    let immediately = is_full || spec.schedule.may_disrupt() && !queued_by_others;
    let mut planner = Planner { spec, live, queue, c: Comparison { immediately, has_foreign_queue, ..start } };

    planner.identity();
    let mut request = Request::default();
    if live.db_cluster_identifier.is_none() {
        request = planner.storage(request);
    }
    if !is_full {
        request = planner.compute(request, &versions);
        if live.db_cluster_identifier.is_none() {
            request = planner.standalone(request, adopted);
        }
    }
    let reboot = planner.reboot(request == Request::default());
    let mut upgrade = Request::default();
    // An upgrade goes alone, so that its refusal holds up nothing else, and its class is one that both versions know.
    if request.get_engine_version().is_some() && !versions.is_called_off() {
        upgrade = upgrade
            .set_engine_version(request.get_engine_version().clone())
            .set_allow_major_version_upgrade(versions.is_major_upgrade().then_some(true))
            .set_db_parameter_group_name(request.get_db_parameter_group_name().clone());
        request = request.set_engine_version(None).set_db_parameter_group_name(None);
    }
    let requests = [upgrade, request].into_iter().filter(|request| *request != Request::default());
    let requests = requests.map(|request| request.apply_immediately(planner.c.applies_immediately(EFFECTS))).collect();
    Plan { comparison: planner.c, requests, reboot }
}

impl Planner<'_> {
    /// What no call can change.
    fn identity(&mut self) {
        let (spec, live, differences) = (self.spec, self.live, &mut self.c.differences);
        differences.value("engine", spec.engine.as_deref(), live.engine());
        differences.name("dbClusterIdentifier", spec.db_cluster_identifier.as_deref(), live.db_cluster_identifier());
        differences.name("replicaOf", spec.replica_of.as_deref(), live.read_replica_source_db_instance_identifier());
        differences.value("storageEncrypted", spec.storage_encrypted, live.storage_encrypted.or(Some(false)));
        // A copy has these from its source. The zone is not compared at all, since a failover moves it.
        if spec.restore_from.is_none() {
            differences.value("masterUsername", spec.login.master_username.as_deref(), live.master_username());
            differences.name("dbName", spec.db_name.as_deref(), live.db_name());
        }
        self.c.kms_key("kmsKeyId", spec.kms_key_id.as_deref(), live.kms_key_id());
    }

    fn storage(&mut self, request: Request) -> Request {
        let (spec, live, queue) = (self.spec, self.live, &self.queue);
        // These are stated together, so they fail together. With a full volume there is nothing left to lose.
        let has_failed = ["allocatedStorage", "storageType", "iops", "storageThroughput"]
            .iter()
            .any(|it| self.c.failed.contains(*it));
        if has_failed && live.db_instance_status() != Some("storage-full") {
            return request;
        }
        let running = live.allocated_storage.unwrap_or_default();
        let size = spec
            .allocated_storage
            .filter(|wanted| *wanted > running)
            .map(|wanted| queue.allocated_storage.filter(|queued| *queued >= wanted).unwrap_or(grown(running, wanted)));
        let final_size = size.or(queue.allocated_storage).unwrap_or(running);
        let final_type = spec.storage_type.as_deref().or(queue.storage_type()).or(live.storage_type());
        let tunable = match final_type {
            Some("gp3") => final_size >= GP3_THRESHOLD,
            other => matches!(other, Some("io1" | "io2")),
        };

        let mut c = Comparison { immediately: self.c.immediately, ..Comparison::default() };
        let size = c.queued("allocatedStorage", size, Some(running), queue.allocated_storage);
        let kind = c.queued("storageType", spec.storage_type.as_deref(), live.storage_type(), queue.storage_type());
        let mut iops = c.queued("iops", spec.iops.filter(|_| tunable), live.iops, queue.iops);
        let wanted_throughput = spec.storage_throughput.filter(|_| tunable);
        let throughput =
            c.queued("storageThroughput", wanted_throughput, live.storage_throughput, queue.storage_throughput);
        self.c.pending.append(&mut c.pending);
        self.c.accepted.append(&mut c.accepted);
        self.c.called_off.append(&mut c.called_off);

        let ceiling = autoscaling(spec, live, final_size, &mut self.c);
        let request = request.set_max_allocated_storage(ceiling);
        if c.differences.0.is_empty() {
            return request;
        }
        // Optimizing can take a day, and the database is usable meanwhile.
        if live.db_instance_status() == Some("storage-optimization") {
            for held in c.differences.0 {
                self.c.defer(&held.field, held.desired, "storage optimization ends");
            }
            return request;
        }
        self.c.differences.0.append(&mut c.differences.0);
        // AWS wants size and performance stated together.
        let is_gp3 = final_type == Some("gp3");
        let kept =
            |queued: Option<i32>, running: Option<i32>, base: i32| queued.or(running).max(is_gp3.then_some(base));
        if tunable {
            iops = spec.iops.or(kept(queue.iops, live.iops, GP3_BASE_IOPS));
        }
        let kept_throughput =
            || wanted_throughput.or(kept(queue.storage_throughput, live.storage_throughput, GP3_BASE_THROUGHPUT));
        request
            .set_allocated_storage(size.or(tunable.then_some(final_size)))
            .set_storage_type(kind.map(str::to_owned))
            .set_iops(iops)
            .set_storage_throughput(if tunable && is_gp3 { kept_throughput() } else { throughput })
    }

    /// What members have too.
    fn compute(&mut self, request: Request, versions: &Versions<'_>) -> Request {
        let (spec, live, queue, c) = (self.spec, self.live, &self.queue, &mut self.c);
        let version = c.version(versions);
        let class = spec.instance_class.as_deref();
        let class = c.queued("instanceClass", class, live.db_instance_class(), queue.db_instance_class());

        let attached = live.db_parameter_groups().first().and_then(|group| group.db_parameter_group_name());
        let wanted = spec.db_parameter_group_name.as_deref();
        let group = c.parameter_group("dbParameterGroupName", wanted, attached, versions, &version);

        let d = &mut c.differences;
        let interval = d.value("monitoringInterval", spec.monitoring_interval, live.monitoring_interval.or(Some(0)));
        let final_interval = spec.monitoring_interval.or(live.monitoring_interval).filter(|interval| *interval > 0);
        let wanted_role = spec.monitoring_role_arn.as_deref().filter(|_| final_interval.is_some());
        let role = d.value("monitoringRoleArn", wanted_role, live.monitoring_role_arn()).or(interval.and(wanted_role));
        let insights = live.performance_insights_enabled.or(Some(false));
        let insights = d.value("enablePerformanceInsights", spec.enable_performance_insights, insights);
        let upgrades =
            d.value("autoMinorVersionUpgrade", spec.auto_minor_version_upgrade, live.auto_minor_version_upgrade);
        let public = d.value("publiclyAccessible", spec.publicly_accessible, live.publicly_accessible.or(Some(false)));
        let window = spec.schedule.preferred_maintenance_window.as_deref();
        let window = d.name("preferredMaintenanceWindow", window, live.preferred_maintenance_window());
        request
            .set_db_instance_class(class.map(str::to_owned))
            .set_engine_version(version)
            .set_db_parameter_group_name(group)
            .set_monitoring_interval(interval.or(role.and(final_interval)))
            .set_monitoring_role_arn(role.map(str::to_owned))
            .set_enable_performance_insights(insights)
            .set_auto_minor_version_upgrade(upgrades)
            .set_publicly_accessible(public)
            .set_preferred_maintenance_window(window)
            .set_promotion_tier(d.value("promotionTier", spec.promotion_tier, live.promotion_tier))
    }

    /// What a member leaves to its cluster.
    fn standalone(&mut self, request: Request, adopted: bool) -> Request {
        let (spec, live, queue, c) = (self.spec, self.live, &self.queue, &mut self.c);
        let subnets = c.queued(
            "dbSubnetGroupName",
            spec.db_subnet_group_name.as_deref().map(str::to_lowercase),
            live.db_subnet_group().and_then(|group| group.db_subnet_group_name.clone()),
            queue.db_subnet_group_name.clone(),
        );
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
        let port = queue.port.or(live.endpoint().and_then(|endpoint| endpoint.port));
        let port = c.port(spec.port, port, spec.schedule.may_disrupt());
        let multi_az = c.queued("multiAZ", spec.multi_az, live.multi_az, queue.multi_az);
        let manage = spec.login.compare(live.master_user_secret(), c);
        let groups = c.security_groups(spec.vpc_security_group_ids.as_deref(), live.vpc_security_groups());

        let d = &mut c.differences;
        let window = spec.schedule.preferred_backup_window.as_deref();
        let protected = live.deletion_protection.or(Some(false));
        request
            .set_db_subnet_group_name(subnets)
            .set_enable_iam_database_authentication(iam)
            .set_backup_retention_period(retention)
            .set_cloudwatch_logs_export_configuration(logs)
            .set_db_port_number(port)
            .set_multi_az(multi_az)
            .set_manage_master_user_password(manage.then_some(true))
            .set_master_user_secret_kms_key_id(spec.login.master_user_secret_kms_key_id.clone().filter(|_| manage))
            .set_vpc_security_group_ids(groups)
            .set_preferred_backup_window(d.name("preferredBackupWindow", window, live.preferred_backup_window()))
            .set_deletion_protection(d.value("deletionProtection", spec.removal.deletion_protection, protected))
            .set_copy_tags_to_snapshot(c.copy_tags(adopted, live.copy_tags_to_snapshot))
    }

    /// The maintenance window does not reboot for parameters, so they wait for a person or for `applyImmediately`.
    fn reboot(&mut self, is_otherwise_done: bool) -> bool {
        let groups = self.live.db_parameter_groups();
        let Some(group) = groups.iter().find(|group| group.parameter_apply_status() == Some("pending-reboot")) else {
            return false;
        };
        self.c.defer("dbParameterGroupName", group.db_parameter_group_name().unwrap_or_default(), "a reboot");
        let asked = self.spec.schedule.may_disrupt() && self.spec.db_parameter_group_name.is_some();
        if asked {
            self.c.differences.push("parameterApplyStatus", "in-sync", Some("pending-reboot"));
        }
        asked && is_otherwise_done
    }
}

/// The size to ask for. Depending on the call, AWS refuses a step under 10% or rounds it up.
pub(super) fn grown(running: i32, wanted: i32) -> i32 {
    wanted.max((running + (running + 9) / 10).min(65_536))
}

/// A ceiling that the volume has reached means none, and AWS is told so by one that equals the size.
fn autoscaling(spec: &Parameters, live: &DbInstance, size: i32, c: &mut Comparison) -> Option<i32> {
    let or_off = |ceiling: i32| if ceiling > size { ceiling } else { 0 };
    let (wanted, running) = (spec.max_allocated_storage.map(or_off), live.max_allocated_storage.map_or(0, or_off));
    c.differences.value("maxAllocatedStorage", wanted, Some(running)).map(|ceiling| ceiling.max(size))
}

#[cfg(test)]
#[path = "plan_tests.rs"]
mod tests;
