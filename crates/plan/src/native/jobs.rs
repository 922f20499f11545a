//! Jobs with a TTL, which Kubernetes removes once they have ended, and which must run only once.
//!
//! A Job gets its TTL only when the claim's status knows that it has completed. So one that fails stays, as does one that
//! a template reads.

use std::borrow::Cow;

use corbel_api::Object;
use serde_json::Value;

use super::{claim::Claim, render::Desired};

const TTL: &str = "ttlSecondsAfterFinished";

/// Whether the resource is such a Job, and may be removed without being made again.
pub(super) fn is_finished(claim: &Claim<'_>, desired: &Desired<'_>) -> bool {
    if claim.pass.program.is_ok_and(|program| program.reads_resource(&desired.resource.id.name)) {
        return false;
    }
    let recorded = desired.address.as_ref().and_then(|address| claim.missed(address)).filter(|entry| entry.finished);
    let Some(child) = desired.child.map(|child| &child.object) else { return recorded.is_some() };
    let is_job = child.kind() == "Job" && child.type_ref().group() == "batch";
    recorded.is_some_and(|entry| entry.uid.as_deref() == Some(child.uid()))
        || is_job
            && desired.rendered().is_some_and(has_ttl)
            && child.condition("Complete").is_some_and(|it| it["status"] == "True")
}

/// What to send of `body` for now.
pub(super) fn body_for_now<'a>(claim: &Claim<'_>, desired: &Desired<'_>, body: &'a Value) -> Cow<'a, Value> {
    let mut body = Cow::Borrowed(body);
    let is_given = desired.child.is_some_and(|child| has_ttl(&child.object));
    if body["apiVersion"] == "batch/v1" && has_ttl(&body) && !is_given && !is_finished(claim, desired) {
        body.to_mut()["spec"].as_object_mut().map(|spec| spec.remove(TTL));
    }
    body
}

/// Whether `child` has yet to get the TTL of `body`.
pub(super) fn lacks_ttl(body: &Value, child: &Object) -> bool {
    has_ttl(body) && !has_ttl(child)
}

fn has_ttl(object: &Value) -> bool {
    object["spec"][TTL].is_number()
}
