//! moto's descriptions, corrected.

use xmltree::{Element, XMLNode};

use super::Kind::{Cluster, ClusterSnapshot, Instance, Snapshot};
use super::engines::Version;
use super::record::{Database, Record};
use super::{Key, Kind, Rds};
use crate::aws::control::Ailment;
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::{Fields, branch, leaf};

/// What a member shows of its cluster, and moto does not.
const FROM_CLUSTER: [&str; 2] = ["KmsKeyId", "IAMDatabaseAuthenticationEnabled"];

impl Rds {
    pub(super) async fn describe(&self, kind: Kind, mut params: Params, from_console: bool) -> Answer<Element> {
        check_paging(&params)?;
        let resource_ids = rewrite_filters(&mut params)?;
        let mut result = self.call(&format!("Describe{}", kind.plural()), &params).await?;
        let listed = result.take_child(kind.plural()).map(|list| list.children).unwrap_or_default();
        let mut items = Vec::new();
        for node in listed {
            let XMLNode::Element(item) = node else { continue };
            let key = (kind, item.text(kind.id_field()).to_owned());
            let shown = match self.disturbances.stale_view(&key) {
                Some(stale) if !from_console => stale.cloned(),
                _ => Some(self.correct(&key, item)),
            };
            items.extend(shown.filter(|item| {
                resource_ids.is_empty() || resource_ids.iter().any(|id| id == item.text("DbiResourceId"))
            }));
        }
        if let Some(id) = params.get(kind.id_field()) {
            kind.not_found(id).when(items.is_empty())?;
        }
        result.put(branch(&kind.plural(), items));
        Ok(result)
    }

    /// A resource as AWS would show it, from moto's last description.
    pub(super) fn view(&self, key: &Key) -> Answer<Element> {
        Ok(self.correct(key, self.record(key)?.described.clone()))
    }

    /// The same with the tags and members of this moment.
    pub(super) async fn fresh_view(&self, key: &Key) -> Answer<Element> {
        self.record(key)?;
        let result = self.describe(key.0, [(key.0.id_field(), key.1.as_str())].into(), true).await?;
        result.items(&key.0.plural()).next().cloned().ok_or_else(|| key.0.not_found(&key.1))
    }

    pub(super) fn status<'a>(&'a self, key: &Key, record: &'a Record) -> &'a str {
        let own = record.transition.as_ref().map_or(record.status, |transition| transition.status);
        self.disturbances.held_status(key).unwrap_or(own)
    }

    fn correct(&self, key: &Key, mut item: Element) -> Element {
        // Automated snapshots and default groups are moto's alone.
        let Some(record) = self.records.get(key) else {
            return item;
        };
        let cluster = record.cluster(key.0).and_then(|cluster| self.records.get(&cluster));
        let inherited =
            cluster.iter().flat_map(|cluster| &cluster.corrections).filter(|(field, _)| FROM_CLUSTER.contains(field));
        for (field, value) in record.corrections.iter().chain(inherited) {
            if value.is_empty() {
                item.remove(field);
            } else {
                item.set(field, value);
            }
        }
        let status = self.status(key, record);
        match key.0 {
            Instance => correct_instance(&mut item, record, cluster.unwrap_or(record), status),
            Cluster => correct_cluster(&mut item, record, status),
            Snapshot | ClusterSnapshot => {
                item.set("Status", status);
                item.set("PercentProgress", if status == "creating" { 0 } else { 100 });
            }
            _ => {}
        }
        if let Some(ailment) = self.disturbances.ailment(key).filter(|_| key.0 == Instance) {
            show_ailment(&mut item, ailment);
        }
        item
    }

    /// Only failures are on record. RDS files a failed upgrade under maintenance.
    pub(super) fn describe_events(&self, params: &Params) -> Element {
        let kind = if params.text("SourceType") == "db-cluster" { Cluster } else { Instance };
        let record = self.records.get(&(kind, params.text("SourceIdentifier").to_owned()));
        let start = params.text("StartTime").parse().ok();
        let failures = record.iter().flat_map(|record| &record.database.failures);
        let events = failures.filter(|(date, _)| Some(*date) >= start).map(|(date, message)| {
            let categories = branch("EventCategories", [leaf("EventCategory", "maintenance")]);
            branch("Event", [leaf("Message", message), leaf("Date", date), categories])
        });
        branch("Result", [branch("Events", events)])
    }
}

fn show_ailment(item: &mut Element, ailment: &Ailment) {
    match ailment {
        Ailment::Replication(status) => {
            let info = [leaf("StatusType", "read replication"), leaf("Normal", false), leaf("Status", status)];
            item.put(branch("StatusInfos", [branch("DBInstanceStatusInfo", info)]));
        }
        Ailment::ParametersFailed => {
            let group = item.get_mut_child("DBParameterGroups").and_then(|all| all.get_mut_child("DBParameterGroup"));
            group.into_iter().for_each(|group| group.set("ParameterApplyStatus", "failed-to-apply"));
        }
        Ailment::UndoesChanges(_) | Ailment::BackupQuota => {}
    }
}

/// `listener` is the instance itself, or its cluster.
fn correct_instance(item: &mut Element, record: &Record, listener: &Record, status: &str) {
    let database = &record.database;
    correct_database(item, record);
    item.set("DBInstanceStatus", status);
    item.set("DbInstancePort", 0);
    if status == "creating" {
        item.remove("Endpoint");
    } else {
        let Database { address, port, .. } = &listener.database;
        item.put(branch("Endpoint", [leaf("Address", address), leaf("Port", port)]));
    }
    let apply_status = if database.needs_reboot { "pending-reboot" } else { "in-sync" };
    let group =
        [leaf("DBParameterGroupName", parameter_group(item, record)), leaf("ParameterApplyStatus", apply_status)];
    item.put(branch("DBParameterGroups", [branch("DBParameterGroup", group)]));
    let replicas = database.replicas.iter().map(|id| leaf("ReadReplicaDBInstanceIdentifier", id));
    item.put(branch("ReadReplicaDBInstanceIdentifiers", replicas));
    if let Some(source) = &database.replica_of {
        item.set("ReadReplicaSourceDBInstanceIdentifier", source);
    }
    if item.number("MaxAllocatedStorage") <= item.number("AllocatedStorage") {
        item.remove("MaxAllocatedStorage");
    }
}

fn correct_cluster(item: &mut Element, record: &Record, status: &str) {
    correct_database(item, record);
    item.set("Status", status);
    item.set("Port", record.database.port);
    item.set("DBClusterParameterGroup", parameter_group(item, record));
    for field in ["Endpoint", "ReaderEndpoint"] {
        if status == "creating" {
            item.remove(field);
        } else {
            item.set(field, &record.database.address);
        }
    }
}

fn correct_database(item: &mut Element, record: &Record) {
    item.put(record.pending_values());
    item.put(branch("EnabledCloudwatchLogsExports", record.database.log_exports.iter().map(|log| leaf("member", log))));
    if let Some(secret) = item.get_mut_child("MasterUserSecret") {
        secret.set("SecretStatus", "active");
        if let Some(key) = &record.database.secret_kms_key {
            secret.set("KmsKeyId", key);
        }
    }
}

fn parameter_group(item: &Element, record: &Record) -> String {
    record.database.parameter_group.clone().unwrap_or_else(|| format!("default.{}", Version::of(item).family()))
}

pub(super) fn check_paging(params: &Params) -> Answer {
    let is_legal =
        !params.has("MaxRecords") || params.number("MaxRecords").is_some_and(|count| (20..=100).contains(&count));
    Refusal::value("Invalid value for MaxRecords. Must be between 20 and 100.").when(!is_legal)
}

/// Makes moto's filters as strict as AWS's, and takes out the resource ids, which moto does not know.
fn rewrite_filters(params: &mut Params) -> Answer<Vec<String>> {
    let mut resource_ids: Vec<String> = params.take("DbiResourceId").into_iter().collect();
    let mut kept = 0;
    let filters = params.list("Filters");
    params.take("Filters");
    for filter in filters {
        let (name, values) = (filter.text("Name"), filter.strings("Values"));
        Refusal::combination("Only up to 100 unique filter values may be specified per filter.")
            .when(values.len() > 100)?;
        if name == "dbi-resource-id" {
            resource_ids.extend(values);
            continue;
        }
        kept += 1;
        params.set(&format!("Filters.Filter.{kept}.Name"), name);
        // Stored names are in lower case, so no other value can match.
        let values = values.iter().map(|value| if *value == value.to_lowercase() { value } else { "-" });
        params.set_strings(&format!("Filters.Filter.{kept}.Values.Value"), values);
    }
    Ok(resource_ids)
}
