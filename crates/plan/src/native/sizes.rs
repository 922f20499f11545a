//! The size of a PersistentVolumeClaim, which Kubernetes lets change only once that is bound.

use corbel_api::PendingChange;
use serde_json::Value;

use super::render::Desired;
use crate::readiness::bytes;

const SIZE: &str = "/spec/resources/requests/storage";

/// If a child that waits for its volume is to change its size: its body at the present size, and what that keeps back.
pub(super) fn kept_until_bound(desired: &Desired<'_>) -> Option<(Value, PendingChange)> {
    let child =
        desired.child.filter(|child| child.is_volume_claim() && child.object["status"]["phase"] == "Pending")?;
    let (wanted, present) = (desired.rendered()?.pointer(SIZE)?, child.object.pointer(SIZE)?);
    if bytes(wanted)? == bytes(present)? {
        return None;
    }
    let mut body = desired.rendered()?.clone();
    *body.pointer_mut(SIZE)? = present.clone();
    let change = PendingChange {
        resource: Some(desired.resource.id.to_string()),
        field: "storage".to_owned(),
        value: wanted.as_str()?.to_owned(),
        until: "the volume is bound".to_owned(),
    };
    Some((body, change))
}
