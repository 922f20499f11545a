//! Moves claims between shards.
//!
//! A shard watches the claims whose active-shard label names it, and only it changes that label, as the last write of
//! a pass. So one write ends a claim's time here and begins it there. The new shard then fetches the children over.

use std::{collections::BTreeSet, time::Duration};

use corbel_api::{ClaimStatus, InventoryEntry, LabelSelector, Object, ResourceState, keys};
use corbel_runtime::{Error, Next, Shard, metrics};
use serde_json::json;

use super::Controller;

/// No watch says that a shard has come up.
const RECHECK_SHARD: Duration = Duration::from_secs(15);

impl Controller {
    /// Hands the claim to the shard that it asks for, if that runs, and else gives it its pass here.
    pub(super) async fn reconcile_in(&self, shard: &Shard, claim: Object, id: &str) -> Result<Next, Error> {
        let (key, wanted) = (claim.key(), claim.label(keys::SHARD).filter(|name| !name.is_empty()));
        let is_misplaced = wanted != shard.name();
        let may_have_left = self.departures.lock().get(&key).is_some_and(|sent| sent == claim.resource_version());
        if may_have_left || is_misplaced && shard.is_served(&self.platform.runtime, wanted).await? {
            self.router.forget(id);
            self.departures.lock().insert(key.clone(), claim.resource_version().to_owned());
            tracing::info!(claim = %key, shard = wanted, "handing over");
            self.claims.patch(&claim, json!({"metadata": {"labels": {keys::ACTIVE_SHARD: wanted}}})).await?;
            metrics::handover();
            return Ok(Next::Idle);
        }

        if !self.router.knows(id) {
            self.fetch_children(shard, &claim, id, |_| true).await?;
        }
        let next = self.pass(claim, id).await?;
        // The pass may have found a child that another shard released, or one whose label someone has changed.
        if let Some(claim) = self.claims.get(&key) {
            let exists = |entry: &InventoryEntry| entry.uid.is_some() && entry.state != ResourceState::Deleting;
            self.fetch_children(shard, &claim, id, exists).await?;
        }
        Ok(if is_misplaced && next == Next::Idle { Next::After(RECHECK_SHARD) } else { next })
    }

    /// Labels the claim's children for this shard, if the caches lack one of those that are `expected`.
    async fn fetch_children(
        &self,
        shard: &Shard,
        claim: &Object,
        id: &str,
        expected: impl Fn(&InventoryEntry) -> bool,
    ) -> Result<(), Error> {
        let marked = LabelSelector { match_labels: [(keys::CLAIM_ID.to_owned(), id.to_owned())].into() };
        let mut searched = BTreeSet::new();
        for entry in ClaimStatus::of(claim).resources.into_iter().filter(expected) {
            let Some(key) = entry.object_key() else { continue };
            let cache = match self.children.cache(&entry.type_ref).await {
                Ok(cache) => cache,
                Err(error @ Error::Unavailable(_)) => return Err(error),
                // The pass reports a kind that cannot be read.
                Err(_) => continue,
            };
            if cache.contains(&key) || !searched.insert((entry.type_ref, key.namespace.clone())) {
                continue;
            }
            for child in cache.api().list(key.namespace.as_deref(), Some(&marked)).await? {
                if child.label(keys::SHARD) != shard.name() {
                    cache.patch(&child, json!({"metadata": {"labels": {keys::SHARD: shard.name()}}})).await?;
                }
            }
        }
        Ok(())
    }
}
