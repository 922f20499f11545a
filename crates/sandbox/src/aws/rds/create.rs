//! New instances and clusters, empty or not.

use xmltree::Element;

use super::Kind::{Cluster, Instance, SubnetGroup};
use super::engines::Version;
use super::record::Record;
use super::transitions::Transition;
use super::{Key, Kind, Rds, passwords, rules, storage};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;
use crate::ports::Port;
use crate::postgres::{Contents, Volume};
use crate::state::random_token;

impl Rds {
    pub(super) async fn create(&mut self, kind: Kind, mut params: Params) -> Answer<Element> {
        let key = kind.key(&params);
        self.require_new(&key)?;
        if kind == Instance && params.has(Cluster.id_field()) {
            return self.create_member(key, params).await;
        }
        let version = Version::resolve(params.text("Engine"), params.get("EngineVersion"))?;
        passwords::check_username(&version, params.text("MasterUsername"))?;
        passwords::check(kind, &version, &Element::new("none"), &params)?;
        params.set("EngineVersion", version.text);
        self.create_database(key, params, None).await
    }

    async fn create_member(&mut self, key: Key, mut params: Params) -> Answer<Element> {
        let cluster = Cluster.key(&params);
        let view = self.view(&cluster)?;
        Cluster.invalid_state(format!("{} is being deleted.", cluster.1)).when(view.text("Status") == "deleting")?;
        rules::check_member(&params)?;
        self.check_settings(Instance, &Version::of(&view), &Element::new("none"), &mut params).await?;
        params.set_default("PubliclyAccessible", false);
        if view.text("DBSubnetGroup") != "default" {
            params.set_default(SubnetGroup.id_field(), view.text("DBSubnetGroup"));
        }
        let mut record = self.store(&key, params).await?;
        record.transition = Some(Transition::new("creating").after(cluster));
        self.records.insert(key.clone(), record);
        self.reply(&key)
    }

    /// Creates what has storage of its own. `params` name the engine's full version.
    /// `copy` is there if a source has real data.
    pub(super) async fn create_database(
        &mut self,
        key: Key,
        mut params: Params,
        copy: Option<Contents>,
    ) -> Answer<Element> {
        let (kind, none) = (key.0, Element::new("none"));
        let version = Version::resolve(params.text("Engine"), params.get("EngineVersion"))?;
        let is_aurora = version.engine.starts_with("aurora");
        Refusal::combination("An Aurora DB instance must be a member of a DB cluster.")
            .when(kind == Instance && is_aurora)?;
        Refusal::not_emulated("Multi-AZ DB clusters").when(kind == Cluster && !is_aurora)?;
        self.check_settings(kind, &version, &none, &mut params).await?;
        if params.is("StorageEncrypted") {
            params.set_default("KmsKeyId", self.key_arn("alias/aws/rds")?);
        } else {
            Refusal::combination("You cannot specify KMS key for unencrypted databases.")
                .when(params.has("KmsKeyId"))?;
            params.set("KmsKeyId", "");
        }
        if kind == Instance {
            params.set_default("StorageType", if params.has("Iops") { "io1" } else { "gp3" });
            storage::check(&none, &params)?;
            storage::fill_in_speeds(&none, &mut params);
            params.set_default("PubliclyAccessible", !params.has(SubnetGroup.id_field()));
        } else {
            self.fill_in_zones(&mut params);
        }

        let wanted_port = params.take("Port").and_then(|port| port.parse().ok());
        let mut password = params.get("MasterUserPassword").map(str::to_owned);
        // A copy keeps its source's password, but moto's clusters insist on one.
        params.set_default("MasterUserPassword", "inherited");
        let mut record = self.store(&key, params).await?;
        if record.described.at("MasterUserSecret").is_some() {
            password = Some(self.renew_managed_password(&record.described).await?);
        }
        let mut transition = Transition::new("creating");
        record.database.address = self.unreachable_address(&key.1);
        record.database.port = wanted_port.unwrap_or(if version.is_postgres() { 5432 } else { 3306 });
        if let Some(servers) = self.servers.clone().filter(|_| version.is_postgres()) {
            let port = Port::for_database(wanted_port)?;
            record.database.address = port.address.ip().to_string();
            record.database.port = port.number();
            let database = record.described.text(if kind == Cluster { "DatabaseName" } else { "DBName" }).to_owned();
            let contents = copy.unwrap_or(Contents::Empty { database });
            let volume = Volume::new(servers, &key.1, record.described.text("MasterUsername"));
            record.volume = Some(volume.clone());
            transition = transition.doing(async move { volume.create(contents, port, password).await });
        }
        record.transition = Some(transition);
        self.records.insert(key.clone(), record);
        self.reply(&key)
    }

    async fn store(&self, key: &Key, mut params: Params) -> Answer<Record> {
        let mut record = Record::new(Element::new("none"));
        record.absorb(key.0, &mut params);
        if key.0 == Instance {
            record.corrections.insert("DbiResourceId", format!("db-{}", random_token(26).to_uppercase()));
        }
        record.described = self.call_on("Create", key, params).await?;
        Ok(record)
    }

    /// Aurora always spans three zones, whichever were asked for.
    fn fill_in_zones(&self, params: &mut Params) {
        let mut zones = params.strings("AvailabilityZones");
        let mut others = Vec::from(["a", "b", "c"].map(|letter| format!("{}{letter}", self.moto.region)));
        others.retain(|zone| !zones.contains(zone));
        zones.extend(others);
        params.take("AvailabilityZones");
        params.set_strings("AvailabilityZones.AvailabilityZone", zones.iter().take(3));
    }

    /// The address of a database without a server. moto's would be under AWS's real domain.
    pub(super) fn unreachable_address(&self, id: &str) -> String {
        format!("{id}.{}.{}.rds.invalid", random_token(12), self.moto.region)
    }
}
