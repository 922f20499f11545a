//! Drives a composition's rollout, and prunes the revisions that it leaves behind.

mod analysis;

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use corbel_api::{
    ClaimDefinitionSpec, CompositionSpec, CompositionStatus, Health, Object, ObjectKey, Phase, RolloutStatus,
};
use corbel_plan::rollout::{Member, Moment, advance, aim, health};
use corbel_runtime::Error;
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
        let members = members(platform, name, claims(platform, definition).await?);
        let moment = Moment { members: &members, now: Timestamp::now(), watching_since: platform.started, reading };
        advance(rollout, spec.rollout.as_ref(), &moment);
        if rollout.phase != Phase::Complete {
            let wait = pause_after(rollout).map(|pause| pause.max(started.elapsed() * REST_PER_WORK));
            return Ok((health(rollout), wait));
        }
    }

    // `rollout undo` needs the revision before the latest.
    let previous = status.rollout.as_ref().map(|rollout| rollout.from.as_str());
    let mut old = platform.revisions.of(name);
    old.retain(|old| old.name() != revision && Some(old.name()) != previous);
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

fn members(platform: &Platform, composition: &str, claims: impl Iterator<Item = Object>) -> Vec<Member> {
    let mut namespaces: HashMap<ObjectKey, Option<Object>> = HashMap::new();
    let member = |claim: Object| {
        let namespace = claim.namespace().and_then(|name| {
            namespaces.entry(ObjectKey::new(None, name)).or_insert_with_key(|key| platform.namespaces.get(key)).clone()
        });
        Member::of(claim, composition, namespace)
    };
    claims.filter_map(member).collect()
}

/// One at a time: all of them decoded would take many times the memory of their cache.
async fn claims(
    platform: &Platform,
    definition: &ClaimDefinitionSpec,
) -> Result<impl Iterator<Item = Object> + use<>, Error> {
    let mut claims = None;
    if let Some(crd) = platform.crds.get(&ObjectKey::new(None, &definition.crd_name())) {
        let cache = platform.runtime.all_claims(&stored_type(&crd)).await?;
        cache.synced().await?;
        claims = Some(cache.objects());
    }
    Ok(claims.into_iter().flatten())
}
