//! Manual and final snapshots.

use xmltree::Element;

use super::Kind::{Cluster, ClusterSnapshot, Instance};
use super::record::Record;
use super::transitions::Transition;
use super::{Key, Kind, Rds};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;

impl Rds {
    pub(super) async fn create_snapshot(&mut self, kind: Kind, params: &Params) -> Answer<Element> {
        let key = kind.key(params);
        let source = if kind == ClusterSnapshot { Cluster } else { Instance }.key(params);
        Refusal::value("The DB instance is a member of a DB cluster. Use CreateDBClusterSnapshot instead.")
            .when(self.record(&source)?.cluster(source.0).is_some())?;
        self.require_new(&key)?;
        self.require_status(&source, &["available", "storage-optimization"])?;
        self.take_snapshot(&key, &source, params.clone()).await?;
        self.record_mut(&source)?.transition = Some(Transition::new("backing-up").after(key.clone()));
        self.reply(&key)
    }

    pub(super) async fn take_snapshot(&mut self, key: &Key, source: &Key, mut params: Params) -> Answer {
        self.require_new(key)?;
        let original = self.fresh_view(source).await?;
        params.set(source.0.id_field(), &source.1);
        let mut record = Record::new(self.call_on("Create", key, params).await?);
        record.corrections.extend(["DbiResourceId", "KmsKeyId"].map(|field| (field, original.text(field).to_owned())));
        record.original = Some(original);
        let mut transition = Transition::new("creating");
        if let Some(source) = self.record(source)?.volume.clone() {
            let volume = source.sibling(&key.1);
            record.volume = Some(volume.clone());
            transition = transition.doing(async move { volume.fill_from(&source, false).await });
        }
        record.transition = Some(transition);
        self.records.insert(key.clone(), record);
        Ok(())
    }

    pub(super) async fn delete_snapshot(&mut self, key: &Key) -> Answer<Element> {
        self.require_status(key, &["available", "failed"])?;
        self.record_mut(key)?.status = "deleted";
        let reply = self.reply(key)?;
        self.remove(key).await?;
        Ok(reply)
    }
}
