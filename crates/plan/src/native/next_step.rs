//! Chooses between the plan of a living claim and that of one which lets go.

use corbel_api::{ClaimSpec, ClaimStatus, Health, Reason};

use super::{
    children::Children,
    claim::Claim,
    converge,
    pass::Pass,
    plan::Plan,
    retention::{moves, returning, volumes},
    teardown,
};
use crate::facts::{Halt, Need};

/// Plans the next step for one claim, or says what must be known first.
pub fn plan(pass: &Pass<'_>) -> Result<Plan, Vec<Need>> {
    // Without its inputs nothing renders, but a deleted claim can still be torn down.
    let unreadable = pass.claim.why_unreadable().or_else(|| pass.facts.unreadable.clone());
    let pass = &Pass { program: unreadable.as_ref().map_or(pass.program, Err), ..*pass };
    let stored = ClaimStatus::of(pass.claim);
    if pass.claim.is_paused() {
        return Ok(Plan::unchanged(&stored, Health::Paused));
    }
    let spec = match ClaimSpec::of(pass.claim) {
        Ok(spec) => spec,
        Err(error) => {
            return Ok(Plan::unchanged(&stored, Health::stalled(Reason::InvalidClaim, format!("spec: {error}"))));
        }
    };
    let mut claim = Claim::new(*pass, spec, stored);
    let plan = match next_step(&mut claim) {
        Ok(plan) => plan,
        Err(Halt::Needs(needs)) => return Err(needs),
        Err(Halt::Blocked(health)) => Plan::unchanged(&claim.stored, health),
        Err(Halt::Retry(health)) => Plan { needs_retry: true, ..Plan::unchanged(&claim.stored, health) },
        Err(Halt::First(actions, health)) => Plan { actions, ..Plan::unchanged(&claim.stored, health) },
    };
    let (warnings, ttl) = claim.step_notes.take();
    Ok(Plan { needs_retry: plan.needs_retry || pass.facts.unreadable.is_some(), warnings, ttl, ..plan })
}

fn next_step(claim: &mut Claim<'_>) -> Result<Plan, Halt> {
    let children = Children::gather(claim)?;
    claim.is_proven = claim.is_unconfirmed() && moves::is_proven(claim, &children);
    let successor = moves::successor(claim)?;
    if claim.pass.claim.is_deleting() || successor.is_some() {
        return teardown::plan(claim, &children, successor.as_ref());
    }
    // These do not wait for a composition: a namespace can be deleted, and a record can expire, meanwhile.
    volumes::keep(claim, children.all.iter())?;
    converge::stop_if_namespace_is_terminating(claim, &children)?;
    returning::collect(claim, &children)?;
    let program = claim.pass.program.map_err(|health| Halt::Blocked(health.clone()))?;
    converge::plan(claim, program, &children)
}
