use aws_sdk_rds::types::{
    DbParameterGroupStatus, DbSubnetGroup, Endpoint, VpcSecurityGroupMembership,
    builders::{DbInstanceBuilder, PendingModifiedValuesBuilder},
};
use corbel_api::Reason;
use serde_json::{Value, json};

use super::*;

const KEY: &str = "0f0e0d0c-0b0a-4908-8706-050403020100";

fn running() -> DbInstanceBuilder {
    let group = |id| VpcSecurityGroupMembership::builder().vpc_security_group_id(id).build();
    DbInstance::builder()
        .db_instance_status("available")
        .engine("postgres")
        .engine_version("16.8")
        .db_instance_class("db.t4g.micro")
        .allocated_storage(200)
        .storage_type("gp3")
        .iops(3000)
        .storage_throughput(125)
        .storage_encrypted(true)
        .kms_key_id(format!("arn:aws:kms:us-east-1:123456789012:key/{KEY}"))
        .db_subnet_group(DbSubnetGroup::builder().db_subnet_group_name("private").build())
        .vpc_security_groups(group("sg-2"))
        .vpc_security_groups(group("sg-1"))
        .enabled_cloudwatch_logs_exports("upgrade")
        .preferred_maintenance_window("sat:08:00-sat:09:00")
        .endpoint(Endpoint::builder().address("host").port(5432).build())
        .copy_tags_to_snapshot(true)
}

fn queued(values: PendingModifiedValuesBuilder) -> DbInstanceBuilder {
    running().pending_modified_values(values.build())
}

fn queue() -> PendingModifiedValuesBuilder {
    PendingModifiedValues::builder()
}

fn planned(mut spec: Value, live: DbInstanceBuilder) -> Plan {
    spec["region"] = "us-east-1".into();
    plan(&serde_json::from_value(spec).unwrap(), &live.build(), false, Comparison::default())
}

impl Plan {
    fn request(&self) -> Option<Request> {
        assert!(self.requests.len() <= 1, "{:?}", self.requests);
        self.requests.first().cloned()
    }
}

fn later() -> Request {
    Request::default().apply_immediately(false)
}

fn now() -> Request {
    Request::default().apply_immediately(true)
}

fn waiting(plan: &Plan) -> Vec<String> {
    plan.comparison.pending.iter().map(|one| format!("{}={} until {}", one.field, one.value, one.until)).collect()
}

#[test]
fn quiet_at_rest_what_aws_normalises_is_no_difference() {
    for key in [KEY, "alias/databases"] {
        let spec = json!({
            "engineVersion": "16", "allocatedStorage": 20, "maxAllocatedStorage": 0, "kmsKeyId": key,
            "dbSubnetGroupName": "Private", "vpcSecurityGroupIds": ["sg-1", "sg-2", "sg-1"], "monitoringInterval": 0,
            "preferredMaintenanceWindow": "Sat:08:00-Sat:09:00", "availabilityZone": "us-east-1b", "port": 5432,
        });
        let plan = planned(spec, running());
        assert_eq!((plan.request(), plan.comparison.differences.0), (None, vec![]));
    }
}

#[test]
fn a_queued_value_counts_as_requested_until_it_is_hurried_or_taken_back() {
    let live = || queued(queue().db_instance_class("db.m7g.large"));
    let plan = planned(json!({"instanceClass": "db.m7g.large"}), live());
    assert_eq!(waiting(&plan), ["instanceClass=db.m7g.large until the maintenance window"]);
    assert_eq!(plan.request(), None);
    let hurried = planned(json!({"instanceClass": "db.m7g.large", "applyImmediately": true}), live());
    assert_eq!(hurried.request(), Some(now().db_instance_class("db.m7g.large")));
    let taken_back = planned(json!({"instanceClass": "db.t4g.micro"}), live());
    assert_eq!(taken_back.request(), Some(now().db_instance_class("db.t4g.micro")));
}

#[test]
fn an_outage_that_someone_else_has_queued_is_never_set_off() {
    let spec = json!({"multiAZ": true, "engineVersion": "16", "applyImmediately": true});
    assert_eq!(planned(spec.clone(), running()).request(), Some(now().multi_az(true)));
    for theirs in [queue().db_instance_class("db.m7g.large"), queue().engine_version("16.9")] {
        assert_eq!(planned(spec.clone(), queued(theirs)).request(), Some(later().multi_az(true)));
    }
    let harmless = json!({"deletionProtection": true, "applyImmediately": true});
    assert_eq!(planned(harmless, running()).request(), Some(later().deletion_protection(true)));
}

#[test]
fn storage_grows_by_a_tenth_at_least_and_states_iops_only_where_it_must() {
    let grow = |size: i32, live| planned(json!({"allocatedStorage": size}), live).request();
    assert_eq!(grow(201, running()), Some(later().allocated_storage(220)));
    assert_eq!(grow(201, queued(queue().allocated_storage(220))), None);
    assert_eq!(grow(2000, running()), Some(later().allocated_storage(2000).iops(12_000).storage_throughput(500)));
    let tuned = running().allocated_storage(500).iops(20_000).storage_throughput(800);
    assert_eq!(grow(2000, tuned), Some(later().allocated_storage(2000).iops(20_000).storage_throughput(800)));
    assert_eq!(grow(300, running().storage_type("io2")), Some(later().allocated_storage(300).iops(3000)));
}

#[test]
fn autoscaling_is_turned_off_by_a_ceiling_at_the_size() {
    let live = || running().max_allocated_storage(1000);
    assert_eq!(planned(json!({"maxAllocatedStorage": 0}), live()).request(), Some(later().max_allocated_storage(200)));
    assert_eq!(planned(json!({"maxAllocatedStorage": 1000}), live().allocated_storage(1000)).request(), None);
}

#[test]
fn a_full_volume_grows_at_once_and_an_optimizing_one_waits() {
    let spec = json!({"allocatedStorage": 300, "multiAZ": true});
    let full = planned(spec.clone(), running().db_instance_status("storage-full"));
    assert_eq!(full.request(), Some(now().allocated_storage(300)));
    let optimizing = planned(spec, running().db_instance_status("storage-optimization"));
    assert_eq!(waiting(&optimizing), ["allocatedStorage=300 until storage optimization ends"]);
    assert_eq!(optimizing.request(), Some(later().multi_az(true)));
}

#[test]
fn a_major_upgrade_needs_consent_and_goes_with_its_group_but_without_the_class() {
    let mut spec = json!({"engineVersion": "17", "instanceClass": "db.m7g.large", "dbParameterGroupName": "pg17"});
    assert_eq!(planned(spec.clone(), running()).comparison.refusal.unwrap().reason(), &Reason::MajorUpgrade);
    spec["allowMajorVersionUpgrade"] = true.into();
    let upgrade = later().engine_version("17").allow_major_version_upgrade(true).db_parameter_group_name("pg17");
    assert_eq!(planned(spec.clone(), running()).requests, [upgrade, later().db_instance_class("db.m7g.large")]);
    let then = planned(spec, queued(queue().engine_version("17.4")));
    assert_eq!(then.request(), Some(later().db_instance_class("db.m7g.large")));
    assert_eq!(
        planned(json!({"engineVersion": "15"}), running()).comparison.refusal.unwrap().reason(),
        &Reason::Downgrade
    );
}

#[test]
fn nothing_restarts_unasked() {
    let group =
        DbParameterGroupStatus::builder().db_parameter_group_name("tuned").parameter_apply_status("pending-reboot");
    let live = || running().db_parameter_groups(group.clone().build());
    let plan = planned(json!({"port": 6000, "dbParameterGroupName": "tuned"}), live());
    assert_eq!(
        waiting(&plan),
        ["port=6000 until applyImmediately is set", "dbParameterGroupName=tuned until a reboot"]
    );
    assert_eq!((plan.request(), plan.reboot), (None, false));
    assert!(planned(json!({"dbParameterGroupName": "tuned", "applyImmediately": true}), live()).reboot);
    let port = planned(json!({"port": 6000, "applyImmediately": true}), running());
    assert_eq!(port.request(), Some(now().db_port_number(6000)));
}

#[test]
fn log_exports_become_an_enable_and_a_disable_list() {
    let request = planned(json!({"enableCloudwatchLogsExports": ["postgresql"]}), running()).request().unwrap();
    let lists = request.get_cloudwatch_logs_export_configuration().as_ref().unwrap();
    assert_eq!(
        (lists.enable_log_types(), lists.disable_log_types()),
        (&["postgresql".into()][..], &["upgrade".into()][..])
    );
}

#[test]
fn calling_a_change_off_never_sets_off_another() {
    let upgrade = || queue().engine_version("17.4");
    let revert = json!({"engineVersion": "16", "deletionProtection": true});
    let expected = |request: Request| Some(request.engine_version("16.8").deletion_protection(true));
    assert_eq!(planned(revert.clone(), queued(upgrade())).request(), expected(now()));
    for more in [upgrade().multi_az(true), upgrade().ca_certificate_identifier("rds-ca")] {
        assert_eq!(planned(revert.clone(), queued(more)).request(), expected(later()));
    }
    let with_an_outage = json!({"engineVersion": "16", "instanceClass": "db.m7g.large"});
    let request = later().engine_version("16.8").db_instance_class("db.m7g.large");
    assert_eq!(planned(with_an_outage, queued(upgrade())).request(), Some(request));
}

#[test]
fn a_version_that_is_refused_holds_up_only_its_own_group() {
    for version in ["15", "17"] {
        let spec = json!({"engineVersion": version, "dbParameterGroupName": "other", "deletionProtection": true});
        let plan = planned(spec, running());
        assert!(plan.comparison.refusal.is_some());
        assert_eq!(plan.request(), Some(later().deletion_protection(true)));
    }
}
