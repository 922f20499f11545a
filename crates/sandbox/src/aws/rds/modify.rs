//! Changes to instances and clusters: refused, queued or made.

use xmltree::Element;

use super::Kind::{Cluster, Instance, SubnetGroup};
use super::engines::Version;
use super::transitions::{Ending, Transition};
use super::{Key, Kind, Rds, passwords, rules, storage};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;
use crate::ports::Port;

/// Changes that wait for the maintenance window unless they are to be applied immediately.
const DISRUPTIVE: [&str; 8] = [
    "AllocatedStorage",
    "DBInstanceClass",
    "DBSubnetGroupName",
    "EngineVersion",
    "Iops",
    "MultiAZ",
    "StorageThroughput",
    "StorageType",
];

/// Changes that cause no busy state.
const QUIET: [&str; 7] = [
    "AutoMinorVersionUpgrade",
    "BackupRetentionPeriod",
    "CopyTagsToSnapshot",
    "DeletionProtection",
    "MaxAllocatedStorage",
    "PreferredBackupWindow",
    "PreferredMaintenanceWindow",
];

const PASSWORD: [&str; 3] = ["MasterUserPassword", "ManageMasterUserPassword", "RotateMasterUserPassword"];

impl Rds {
    pub(super) async fn modify(&mut self, kind: Kind, mut params: Params) -> Answer<Element> {
        let key = kind.key(&params);
        let current = self.view(&key)?;
        params.take(kind.id_field());
        if let Some(port) = params.take("DBPortNumber") {
            params.set("Port", port);
        }
        self.check_modify(&key, &current, &mut params).await?;
        let status = self.status(&key, self.record(&key)?).to_owned();
        let is_immediate = params.take("ApplyImmediately").is_some_and(|value| value == "true");
        params.take("AllowMajorVersionUpgrade");

        let mut pending = self.record(&key)?.database.pending.clone();
        let turns_backups = params
            .number("BackupRetentionPeriod")
            .is_some_and(|days| (days == 0) != (current.number("BackupRetentionPeriod") == Some(0)));
        if params.has("BackupRetentionPeriod") {
            pending.take("BackupRetentionPeriod");
        }
        for name in DISRUPTIVE.into_iter().chain(turns_backups.then_some("BackupRetentionPeriod")) {
            match params.take(name) {
                // Asking for the present value calls a queued change off.
                Some(value) if value == current.text(name) => drop(pending.take(name)),
                Some(value) => pending.set(name, value),
                None => {}
            }
        }

        let mut transition = self.change_now(&key, &current, params).await?;
        if is_immediate && !pending.0.is_empty() {
            let busy = transition.unwrap_or_else(|| Transition::new("modifying"));
            transition = Some(busy.applying(&pending));
        }
        let record = self.record_mut(&key)?;
        record.database.pending = pending;
        if transition.is_some() {
            record.transition = transition;
        }
        // AWS answers before the status changes.
        let mut reply = self.reply(&key)?;
        if let Some(item) = reply.get_mut_child(kind.noun()) {
            item.set(if kind == Cluster { "Status" } else { "DBInstanceStatus" }, status);
        }
        Ok(reply)
    }

    async fn check_modify(&self, key: &Key, current: &Element, params: &mut Params) -> Answer {
        let (kind, record) = (key.0, self.record(key)?);
        let changes_storage = params.has_any(&storage::PARAMETERS);
        match self.status(key, record) {
            "storage-optimization" => Refusal::combination("You can't currently modify the storage of this DB instance because the previous storage change is being optimized.").when(changes_storage)?,
            "storage-full" if params.has("AllocatedStorage") => {}
            // AWS does not say whether it takes a password during a backup. A test can inject the refusal.
            "backing-up" if params.names().all(|name| name == "MasterUserPassword") => {}
            "stopped" if params.has(kind.parameter_group().id_field()) => {}
            _ => self.require_status(key, &["available", "incompatible-parameters", "incompatible-option-group"])?,
        }
        let is_empty = params.names().all(|name| ["ApplyImmediately", "AllowMajorVersionUpgrade"].contains(&name));
        let releases_queue = params.is("ApplyImmediately") && !record.database.pending.0.is_empty();
        Refusal::combination("No modifications were requested").when(is_empty && !releases_queue)?;
        Refusal::not_emulated("renaming").when(params.has(&format!("New{}", kind.id_field())))?;
        if record.cluster(kind).is_some() {
            rules::check_member(params)?;
            Refusal::combination(
                "The DB instance is a member of a DB cluster. Modify the engine version of the DB cluster.",
            )
            .when(params.has("EngineVersion"))?;
        } else if kind == Instance && (changes_storage || params.has("MaxAllocatedStorage")) {
            storage::check(current, params)?;
        }
        Refusal::combination("Cannot change the master user password of a read replica.")
            .when(record.database.replica_of.is_some() && params.has_any(&PASSWORD))?;
        Refusal::combination("Cannot turn off backups of a DB instance with read replicas.")
            .when(params.number("BackupRetentionPeriod") == Some(0) && !record.database.replicas.is_empty())?;
        if params.has(SubnetGroup.id_field()) {
            let vpc = self.record(&SubnetGroup.key(params))?.described.text("VpcId");
            Refusal::new("InvalidVPCNetworkStateFault", "The specified DB subnet group and DB instance are in the same VPC. Choose a DB subnet group in a different VPC.")
                .when(current.at("DBSubnetGroup").is_none_or(|group| group.text("VpcId") == vpc))?;
        }
        let version = self.check_upgrade(key, current, params)?;
        passwords::check(kind, &version, current, params)?;
        self.check_settings(kind, &version, current, params).await
    }

    /// The version that the database is going to have.
    fn check_upgrade(&self, key: &Key, current: &Element, params: &mut Params) -> Answer<Version> {
        let (running, database) = (Version::of(current), &self.record(key)?.database);
        let Some(asked) = params.get("EngineVersion") else {
            return Version::resolve(&running.engine, database.pending.get("EngineVersion").or(Some(&running.text)));
        };
        let wanted =
            Version::resolve(&running.engine, Some(if asked == running.major() { &running.text } else { asked }))?;
        let is_offered = match wanted.major() == running.major() {
            true => wanted.numbers() >= running.numbers(),
            false => running.major_upgrades().iter().any(|target| target.text == wanted.text),
        };
        Refusal::combination(format!("Cannot upgrade {} from {} to {}", running.engine, running.text, wanted.text))
            .when(!is_offered)?;
        let changes_class = params.get("DBInstanceClass").is_some_and(|class| class != current.text("DBInstanceClass"));
        Refusal::combination(
            "Cannot change the DB instance class and upgrade the major engine version in one request.",
        )
        .when(changes_class && wanted.major() != running.major())?;
        if wanted.major() != running.major() {
            Refusal::combination(
                "The AllowMajorVersionUpgrade flag must be present when upgrading to a new major version.",
            )
            .when(!params.is("AllowMajorVersionUpgrade"))?;
            let group_kind = key.0.parameter_group();
            if let Some(group) = database.parameter_group.clone().filter(|_| !params.has(group_kind.id_field())) {
                self.check_family(&(group_kind, group), &wanted)?;
            }
        }
        params.set("EngineVersion", &wanted.text);
        Ok(wanted)
    }

    /// Makes the changes that never wait, and returns the busy state that they cause.
    async fn change_now(&mut self, key: &Key, current: &Element, mut params: Params) -> Answer<Option<Transition>> {
        let is_quiet = params.names().all(|name| QUIET.contains(&name));
        let rotates = params.take("RotateMasterUserPassword").is_some_and(|value| value == "true");
        if params.is("ManageMasterUserPassword") && current.at("MasterUserSecret").is_some() {
            params.take("ManageMasterUserPassword");
        }
        let needs_managed_password = rotates || params.is("ManageMasterUserPassword");
        let mut password = params.take("MasterUserPassword");
        let port = params.take("Port").and_then(|port| port.parse().ok());
        let swaps_group = params.has(key.0.parameter_group().id_field());
        self.write(key, params).await?;
        if needs_managed_password {
            password = Some(self.renew_managed_password(&self.record(key)?.described).await?);
        }

        let record = self.record_mut(key)?;
        record.database.needs_reboot |= swaps_group;
        let mut transition =
            Transition::new(if password.is_some() { "resetting-master-credentials" } else { "modifying" });
        if let Some(password) = password {
            transition.sets_password = true;
            if let Some(volume) = record.volume.clone() {
                transition = transition.doing(async move { volume.set_password(&password).await });
            }
        }
        if let Some(port) = port.filter(|port| *port != record.database.port) {
            transition = self.relocate(key, port, transition)?;
        }
        Ok((!is_quiet).then_some(transition))
    }

    /// Stores a change that has been checked, partly in moto and partly here.
    pub(super) async fn write(&mut self, key: &Key, mut params: Params) -> Answer {
        // moto may still refuse, and nothing must have changed by then.
        let mut for_moto = params.clone();
        super::Record::new(Element::new("none")).absorb(key.0, &mut for_moto);
        let described = self.call_on("Modify", key, for_moto).await?;
        let record = self.record_mut(key)?;
        record.described = described;
        record.absorb(key.0, &mut params);
        Ok(())
    }

    /// Makes disruptive changes, and returns whether the storage is among them.
    pub(super) async fn apply(&mut self, key: &Key, mut changes: Params) -> Answer<bool> {
        let changes_storage = key.0 == Instance && changes.has_any(&storage::PARAMETERS);
        if changes_storage {
            storage::fill_in_speeds(&self.view(key)?, &mut changes);
        }
        self.record_mut(key)?.database.needs_reboot &= !changes.has("EngineVersion");
        let old = Version::of(&self.view(key)?);
        self.write(key, changes).await?;
        // PostgreSQL's replicas go to a new major version with their source.
        let new = Version::of(&self.view(key)?);
        if new.is_postgres() && new.major() != old.major() {
            for replica in self.record(key)?.database.replicas.clone() {
                let replica = (Instance, replica);
                self.write(&replica, [("EngineVersion", new.text.as_str())].into()).await?;
                self.record_mut(&replica)?.database.parameter_group = None;
            }
        }
        Ok(changes_storage)
    }

    /// Moves a database to `port` on a new address.
    pub(super) fn relocate(&mut self, key: &Key, port: u16, transition: Transition) -> Answer<Transition> {
        let unreachable = self.unreachable_address(&key.1);
        let record = self.record_mut(key)?;
        let Some(volume) = record.volume.clone() else {
            (record.database.address, record.database.port) = (unreachable, port);
            return Ok(transition);
        };
        let port = Port::for_database(Some(port))?;
        (record.database.address, record.database.port) = (port.address.ip().to_string(), port.number());
        Ok(transition.doing(async move { volume.move_to(port).await }))
    }

    /// Reboots, starts or stops a database. A real server behind it keeps running.
    pub(super) fn power(&mut self, verb: &str, key: &Key) -> Answer<Element> {
        let (allowed, busy, then): (&[&str], _, _) = match verb {
            "Start" => (&["stopped"], "starting", "available"),
            "Stop" => (&["available"], "stopping", "stopped"),
            _ => (&["available", "storage-optimization", "incompatible-parameters"], "rebooting", "available"),
        };
        self.require_status(key, allowed)?;
        let record = self.record_mut(key)?;
        record.status = then;
        record.transition = Some(Transition::new(busy).ending(Ending::Reboot));
        self.reply(key)
    }
}
