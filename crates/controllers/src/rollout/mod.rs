//! Drives a composition's rollout, and prunes the revisions that it leaves behind.

mod analysis;

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use corbel_api::{
    ClaimDefinitionSpec, CompositionSpec, CompositionStatus, GroupKind, Health, Object, ObjectKey, Phase,
    RolloutStatus, keys, naming::ClaimRef,
};
use corbel_plan::{
    Ancestry,
    rollout::{Member, Moment, advance, aim, health},
};
use corbel_runtime::{Cache, Error};
use jiff::Timestamp;

use crate::{Platform, crds::stored_type};

const DEFAULT_HISTORY: u32 = 10;
const WHILE_MOVING: Duration = Duration::from_millis(100);
const WHILE_WAITING: Duration = Duration::from_secs(2);
/// No event says that the last claim has left a revision.
const RECOUNT_USERS: Duration = Duration::from_secs(30);
/// Each step reads every claim, so a large fleet gets its steps less often.
const REST_PER_WORK: u32 = 4;

/// Makes `revision` the latest and takes the next step. Returns the composition's verdict, and when to come again.
pub(crate) async fn drive(
    platform: &Platform,
    name: &str,
    spec: &CompositionSpec,
    definition: &ClaimDefinitionSpec,
    revision: String,
    status: &mut CompositionStatus,
) -> Result<(Health, Option<Duration>), Error> {
    if let Some(previous) = status.revision.replace(revision.clone()).filter(|previous| *previous != revision) {
        status.rollout = Some(aim(status.rollout.take(), &previous, &revision, Timestamp::now()));
    }
    if let Some(rollout) = status.rollout.as_mut().filter(|rollout| rollout.phase != Phase::Complete) {
        let analysis = spec.rollout.as_ref().and_then(|spec| spec.analysis.as_ref());
        let reading = match analysis.filter(|_| rollout.phase == Phase::Soaking && !rollout.paused) {
            Some(analysis) => Some(analysis::read(analysis).await),
            None => None,
        };
        let started = Instant::now();
        let members = members(platform, name, spec, claims(platform, definition).await?).await?;
        let moment = Moment { members: &members, now: Timestamp::now(), watching_since: platform.started, reading };
        advance(rollout, spec.rollout.as_ref(), &moment);
        if rollout.phase != Phase::Complete {
            let wait = pause_after(rollout).map(|pause| pause.max(started.elapsed() * REST_PER_WORK));
            return Ok((health(rollout), wait));
        }
    }

    // Without a rollout, older revisions have come from a backup, and the claims that are pinned to them may follow.
    let Some(rollout) = &status.rollout else { return Ok((Health::Ready, None)) };
    let mut old = platform.revisions.of(name);
    // `rollout undo` needs the revision before the latest.
    old.retain(|old| old.name() != revision && old.name() != rollout.from);
    let limit = spec.revision_history_limit.unwrap_or(DEFAULT_HISTORY) as usize;
    let is_held_up =
        old.len() > limit && platform.revisions.prune(&old, limit, claims(platform, definition).await?).await?;
    Ok((Health::Ready, is_held_up.then_some(RECOUNT_USERS)))
}

fn pause_after(rollout: &RolloutStatus) -> Option<Duration> {
    match rollout.phase {
        Phase::Complete | Phase::RolledBack => None,
        Phase::Progressing if !rollout.paused => Some(WHILE_MOVING),
        _ => Some(WHILE_WAITING),
    }
}

async fn members(
    platform: &Platform,
    composition: &str,
    spec: &CompositionSpec,
    claims: impl Iterator<Item = Object>,
) -> Result<Vec<Member>, Error> {
    let reads_labels = spec.rollout.iter().flat_map(|it| &it.waves).any(|wave| wave.claim_selector.is_some());
    let (mut namespaces, mut kinds) = (HashMap::<ObjectKey, Option<Object>>::new(), HashMap::new());
    let mut members = Vec::new();
    for mut claim in claims {
        let namespace = claim.namespace().and_then(|name| {
            namespaces.entry(ObjectKey::new(None, name)).or_insert_with_key(|key| platform.namespaces.get(key)).clone()
        });
        let Some(mut member) = Member::of(claim.clone(), composition, namespace) else { continue };
        for _ in 0..if reads_labels { Ancestry::of(&claim).depth() } else { 0 } {
            let Some(above) = parent(platform, &claim, &mut kinds).await? else { break };
            member.inherit_labels(&above);
            claim = above;
        }
        members.push(member);
    }
    Ok(members)
}

/// The claim that has composed this one. `kinds` keeps the caches that have been found.
async fn parent(
    platform: &Platform,
    claim: &Object,
    kinds: &mut HashMap<GroupKind, Option<Cache>>,
) -> Result<Option<Object>, Error> {
    let Some(ClaimRef { kind, key }) = claim.annotation(keys::CLAIM).and_then(ClaimRef::parse) else { return Ok(None) };
    if !kinds.contains_key(&kind) {
        let crd = platform.crds.objects().find(|crd| stored_type(crd).group_kind() == kind);
        kinds.insert(kind.clone(), cache_of(platform, crd).await?);
    }
    Ok(kinds[&kind].as_ref().and_then(|claims| claims.get(&key)))
}

async fn cache_of(platform: &Platform, crd: Option<Object>) -> Result<Option<Cache>, Error> {
    let Some(crd) = crd else { return Ok(None) };
    let cache = platform.runtime.all_claims(&stored_type(&crd)).await?;
    cache.synced().await?;
    Ok(Some(cache))
}

/// One at a time: all of them decoded would take many times the memory of their cache.
async fn claims(
    platform: &Platform,
    definition: &ClaimDefinitionSpec,
) -> Result<impl Iterator<Item = Object> + use<>, Error> {
    let cache = cache_of(platform, platform.crds.get(&ObjectKey::new(None, &definition.crd_name()))).await?;
    Ok(cache.map(|cache| cache.objects()).into_iter().flatten())
}
