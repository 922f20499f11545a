//! Moves claims between shards. The new shard fetches the children over.

use std::{collections::BTreeSet, future::ready, time::Duration};

use corbel_api::{ClaimStatus, InventoryEntry, Object, ResourceState, keys};
use corbel_runtime::{Error, Next, Placement, Shard};
use serde_json::json;

use super::{Controller, gather::marked_with};

const RECHECK_SHARD: Duration = Duration::from_secs(15);

impl Controller {
    /// Hands the claim to the shard that it asks for, if that runs, and else gives it its pass here.
    pub(super) async fn reconcile_in(&self, shard: &Shard, claim: Object, id: &str) -> Result<Next, Error> {
        let key = claim.key();
        let placement = shard.place(&self.platform.runtime, "core", &self.claims, &claim, ready(true)).await;
        if !matches!(placement, Ok(Placement::Home | Placement::Guest)) {
            self.router.forget(id);
            return placement.map(|_| Next::Idle);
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
        Ok(placement?.next(next, RECHECK_SHARD))
    }

    /// Labels the claim's children for this shard, if the caches lack one of those that are `expected`.
    async fn fetch_children(
        &self,
        shard: &Shard,
        claim: &Object,
        id: &str,
        expected: impl Fn(&InventoryEntry) -> bool,
    ) -> Result<(), Error> {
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
            for child in cache.api().list(key.namespace.as_deref(), Some(&marked_with(id))).await? {
                if child.label(keys::SHARD) != shard.name() {
                    cache.patch(&child, json!({"metadata": {"labels": {keys::SHARD: shard.name()}}})).await?;
                }
            }
        }
        Ok(())
    }
}
