//! What tests make happen to resources without a call.

use std::collections::{BTreeMap, BTreeSet};

use xmltree::Element;

use super::Kind::{Cluster, ClusterSnapshot, Instance, Snapshot};
use super::transitions::Transition;
use super::{Key, Rds};
use crate::aws::call::matches;
use crate::aws::control::{Ailment, Event};
use crate::aws::refusal::{Answer, Refusal};

/// Each by the pattern of identifiers that it was asked for.
#[derive(Default)]
pub(super) struct Disturbances {
    held: BTreeMap<String, String>,
    paused: BTreeSet<String>,
    ailments: BTreeMap<String, Ailment>,
    stale: BTreeMap<String, BTreeMap<Key, Element>>,
}

impl Disturbances {
    pub(super) fn held_status(&self, (kind, id): &Key) -> Option<&str> {
        let has_status = matches!(kind, Instance | Cluster | Snapshot | ClusterSnapshot);
        self.held.iter().find(|(pattern, _)| has_status && matches(pattern, id)).map(|(_, status)| status.as_str())
    }

    pub(super) fn ailment(&self, (_, id): &Key) -> Option<&Ailment> {
        self.ailments.iter().find(|(pattern, _)| matches(pattern, id)).map(|(_, ailment)| ailment)
    }

    pub(super) fn is_paused(&self, (_, id): &Key) -> bool {
        self.paused.iter().any(|pattern| matches(pattern, id))
    }

    /// If reads of the resource are stale: how it looked, if it existed.
    pub(super) fn stale_view(&self, key: &Key) -> Option<Option<&Element>> {
        self.stale.iter().find(|(pattern, _)| matches(pattern, &key.1)).map(|(_, views)| views.get(key))
    }
}

impl Rds {
    pub(in crate::aws) async fn happen(&mut self, pattern: &str, event: Event) -> Answer {
        let mut keys: Vec<Key> = self.records.keys().filter(|(_, id)| matches(pattern, id)).cloned().collect();
        match event {
            Event::Hold(status) => {
                self.disturbances.held.insert(pattern.to_owned(), status);
            }
            Event::Pause => {
                self.disturbances.paused.insert(pattern.to_owned());
            }
            Event::StaleReads => {
                let mut views = BTreeMap::new();
                for key in keys {
                    views.insert(key.clone(), self.fresh_view(&key).await?);
                }
                self.disturbances.stale.insert(pattern.to_owned(), views);
            }
            Event::Afflict(ailment) => {
                self.disturbances.ailments.insert(pattern.to_owned(), ailment);
            }
            Event::Release => {
                self.disturbances.ailments.remove(pattern);
                self.disturbances.held.remove(pattern);
                self.disturbances.paused.remove(pattern);
                self.disturbances.stale.remove(pattern);
            }
            event => {
                keys.retain(|(kind, _)| matches!(kind, Instance | Cluster) || matches!(event, Event::Vanish));
                Refusal::new("NotFound", format!("there is no database called {pattern}")).when(keys.is_empty())?;
                for key in keys {
                    self.happen_to(&key, &event).await?;
                }
            }
        }
        Ok(())
    }

    async fn happen_to(&mut self, key: &Key, event: &Event) -> Answer {
        let record = self.record_mut(key)?;
        let is_leaving = record.transition.as_ref().is_some_and(|transition| transition.status == "deleting");
        match event {
            Event::Maintenance if !record.database.pending.0.is_empty() && !is_leaving => {
                let busy = record.transition.take().unwrap_or_else(|| Transition::new("modifying"));
                record.transition = Some(busy.applying(&record.database.pending));
            }
            Event::Autoscale(gib) => {
                self.apply(key, [("AllocatedStorage", gib.to_string().as_str())].into()).await?;
            }
            Event::MinorUpgrade(version) => {
                // A member's version is its cluster's.
                let owner = record.cluster(key.0).unwrap_or_else(|| key.clone());
                self.apply(&owner, [("EngineVersion", version.as_str())].into()).await?;
            }
            Event::MoveEndpoint => {
                let (port, busy) = (record.database.port, record.transition.take());
                let transition = self.relocate(key, port, busy.unwrap_or_else(|| Transition::new("modifying")))?;
                self.record_mut(key)?.transition = Some(transition);
            }
            Event::Vanish => {
                for member in if key.0 == Cluster { self.members(&key.1) } else { Vec::new() } {
                    self.remove(&member).await?;
                }
                self.remove(key).await?;
            }
            _ => {}
        }
        Ok(())
    }
}
