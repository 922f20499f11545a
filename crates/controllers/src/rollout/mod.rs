//! Drives a composition's rollout, and prunes the revisions that it leaves behind.

mod analysis;
mod roster;

use std::time::{Duration, Instant};

use corbel_api::{
    ClaimDefinitionSpec, CompositionSpec, CompositionStatus, Health, Object, ObjectKey, Phase, RolloutStatus,
};
use corbel_plan::rollout::{Moment, advance, aim, health};
use corbel_runtime::{Cache, Error};
use jiff::Timestamp;

use crate::{Platform, crds::stored_type};
pub(crate) use roster::Roster;

const DEFAULT_HISTORY: u32 = 10;
const WHILE_MOVING: Duration = Duration::from_millis(100);
const WHILE_WAITING: Duration = Duration::from_secs(2);
/// No event says that the last claim has left a revision.
const RECOUNT_USERS: Duration = Duration::from_secs(30);
/// Each step judges every claim, so a large fleet gets its steps less often.
const REST_PER_WORK: u32 = 4;

/// Makes `revision` the latest and takes the next step. Returns the composition's verdict, and when to come again.
pub(crate) async fn drive(
    platform: &Platform,
    name: &str,
    spec: &CompositionSpec,
    definition: &ClaimDefinitionSpec,
    revision: String,
    status: &mut CompositionStatus,
    roster: &mut Roster,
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
        match claims(platform, definition).await? {
            Some(claims) => roster.update(platform, name, spec, &claims).await?,
            None => *roster = Roster::default(),
        }
        let moment =
            Moment { members: &roster.members, now: Timestamp::now(), watching_since: platform.started, reading };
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
    if old.len() <= limit {
        return Ok((Health::Ready, None));
    }
    // One at a time: all of them decoded would take many times the memory of their cache.
    let users = claims(platform, definition).await?.into_iter().flat_map(|claims| claims.objects());
    let is_held_up = platform.revisions.prune(&old, limit, users).await?;
    Ok((Health::Ready, is_held_up.then_some(RECOUNT_USERS)))
}

fn pause_after(rollout: &RolloutStatus) -> Option<Duration> {
    match rollout.phase {
        Phase::Complete | Phase::RolledBack => None,
        Phase::Progressing if !rollout.paused => Some(WHILE_MOVING),
        _ => Some(WHILE_WAITING),
    }
}

async fn cache_of(platform: &Platform, crd: Option<Object>) -> Result<Option<Cache>, Error> {
    let Some(crd) = crd else { return Ok(None) };
    let cache = platform.runtime.all_claims(&stored_type(&crd)).await?;
    cache.synced().await?;
    Ok(Some(cache))
}

async fn claims(platform: &Platform, definition: &ClaimDefinitionSpec) -> Result<Option<Cache>, Error> {
    cache_of(platform, platform.crds.get(&ObjectKey::new(None, &definition.crd_name()))).await
}
