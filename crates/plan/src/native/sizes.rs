//! The size of a PersistentVolumeClaim, which Kubernetes lets change only once that is bound.

use std::borrow::Cow;

use corbel_api::{Object, PendingChange, TypeRef};
use corbel_compose::ratio;
use serde_json::Value;

use super::render::Desired;

const SIZE: &str = "/spec/resources/requests/storage";

/// Whether `body` asks for another size than `child` does.
pub(super) fn is_resized(body: &Value, child: &Object) -> bool {
    let size = |object: &Value| ratio(object.pointer(SIZE)?.as_str()?).map(|(amount, unit)| amount / unit);
    child.type_ref() == TypeRef::volume_claim() && size(body).zip(size(child)).is_some_and(|(new, old)| new != old)
}

/// Leaves an unbound child at its size for now, and says what that keeps back.
pub(super) fn keep_until_bound(desired: &Desired<'_>, body: &mut Cow<'_, Value>) -> Option<PendingChange> {
    let child = &desired.child?.object;
    if child["status"]["phase"] == "Bound" || !is_resized(body, child) {
        return None;
    }
    let wanted = std::mem::replace(body.to_mut().pointer_mut(SIZE)?, child.pointer(SIZE)?.clone());
    Some(PendingChange {
        resource: Some(desired.resource.id.to_string()),
        field: "storage".to_owned(),
        value: wanted.as_str()?.to_owned(),
        until: "the volume is bound".to_owned(),
    })
}
