//! Keeps a CatalogEntry for each definition, so that teams learn what they can claim without seeing each other's claims.

use std::{collections::BTreeMap, sync::Arc};

use corbel_api::{
    API_VERSION, CatalogEntry, CatalogEntrySpec, ClaimDefinition, CompositionStatus, GroupKind, Object, ObjectKey,
    Offer, Phase, Reason, TypeRef,
};
use corbel_plan::native::Candidate;
use corbel_runtime::{Cache, Error, Next, Queue};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{Platform, derived::Derived, queues, synced_cache};

/// What each composition offers, and for which kind.
type Offers = Derived<BTreeMap<ObjectKey, (GroupKind, Offer)>>;

pub(crate) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let kind = TypeRef::of::<CatalogEntry>();
    let entries = match stop.run_until_cancelled(synced_cache(&platform.runtime, kind.clone(), None)).await {
        Some(Ok(entries)) => entries,
        // Claims do not depend on it.
        Some(Err(error)) => return tracing::warn!(%error, "teams get no catalog until Corbel is restarted"),
        None => return,
    };
    let queue = Queue::of(&kind);
    let _own = [queue.follow(&platform.definitions), queues::follow_unless_echo(&queue, &entries)];
    // A rollout writes its composition's status many times a second, and hardly ever changes what is offered.
    let offers = Arc::new(Offers::follow(&platform.compositions, {
        let (queue, definitions) = (queue.clone(), platform.definitions.clone());
        move |offers, compositions, key| {
            let now = compositions.get(key).and_then(|composition| offer(&composition));
            if offers.remove(key) != now {
                definitions.keys().into_iter().for_each(|key| queue.add(key));
            }
            offers.extend(now.map(|now| (key.clone(), now)));
        }
    }));
    let pass = |key, _| reconcile(platform.clone(), entries.clone(), offers.clone(), key);
    queues::run(&queue, queues::FEW_AT_ONCE, stop, pass).await;
}

async fn reconcile(
    platform: Arc<Platform>,
    entries: Cache,
    offers: Arc<Offers>,
    key: ObjectKey,
) -> Result<Next, Error> {
    let entry = entries.get(&key);
    let Some(definition) = platform.definitions.get(&key) else {
        if let Some(entry) = entry {
            entries.delete(&entry).await?;
        }
        return Ok(Next::Idle);
    };
    let stored = entry.as_ref().and_then(|entry| Some(entry.parse::<CatalogEntry>().ok()?.spec));
    let is_in_force = definition["status"]["observedGeneration"] == definition.generation()
        && definition.reason("Ready") == Some(Reason::Available);
    let own = definition.parse::<ClaimDefinition>().ok().filter(|_| is_in_force).map(|it| it.spec);
    let Some(definition) = own.or_else(|| Some(stored.as_ref()?.definition.clone())) else { return Ok(Next::Idle) };
    let kind = definition.group_kind();
    let compositions = offers.lock().values().filter(|(of, _)| *of == kind).map(|(_, offer)| offer.clone()).collect();
    let spec = CatalogEntrySpec { definition, compositions };
    if stored.as_ref() != Some(&spec) {
        let body =
            json!({"apiVersion": API_VERSION, "kind": "CatalogEntry", "metadata": {"name": key.name}, "spec": spec});
        match entry {
            Some(entry) => entries.apply(&entry, body).await?,
            None => entries.create(body).await?,
        };
    }
    Ok(Next::Idle)
}

/// With the kind that it is for. Nothing if the composition has never been valid.
fn offer(composition: &Object) -> Option<(GroupKind, Offer)> {
    let kind = TypeRef::deserialize(&composition["spec"]["compositeTypeRef"]).ok()?.group_kind();
    let status = CompositionStatus::deserialize(&composition["status"]).ok()?;
    let unfinished = status.rollout.filter(|rollout| rollout.phase != Phase::Complete);
    let Candidate { name, labels, allowed_namespaces } = Candidate::of(composition);
    let open_to = allowed_namespaces.map(|all| all.iter().map(|namespace| Offer::digest_of(namespace)).collect());
    Some((kind, Offer { name, labels, open_to, revision: unfinished.map(|it| it.from).or(status.revision)? }))
}
