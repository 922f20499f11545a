//! The CRDs that definitions yield.

use corbel_api::{Health, Object, ObjectKey, Query, Reason, TypeRef, keys};
use corbel_plan::{
    native::{needs_apply, with_digest},
    readiness,
};
use corbel_runtime::{Cache, Error, Runtime, Waker};
use serde_json::Value;

use crate::{crd_key, crd_type};

const OBJECTS_NAMED: usize = 10;

/// Brings a CRD in line with `body`, unless it is someone else's. Returns how it stands.
pub(crate) async fn ensure(
    crds: &Cache,
    current: Option<Object>,
    body: Value,
    is_ours: impl Fn(&Object) -> bool,
) -> Result<Health, Error> {
    let body = with_digest(body);
    let crd = match current {
        None => crds.create(body).await?,
        Some(crd) if !is_ours(&crd) => {
            let message = format!("the CRD {} exists and is not Corbel's; it is left as it is", crd.name());
            return Ok(Health::stalled(Reason::Conflict, message));
        }
        Some(crd) if crd.is_deleting() => {
            return Ok(Health::progressing(Reason::CrdDeleting, "the CRD is being deleted, and will be created again"));
        }
        Some(crd) if needs_apply(&body, &crd) => crds.apply(&crd, body).await?,
        Some(crd) => crd,
    };
    Ok(readiness(&crd).map_message(|message| format!("CRD: {message}")))
}

/// Why an established CRD may not be deleted yet, if it has objects. `noun` is what the message calls them.
pub(crate) async fn in_use(runtime: &Runtime, crd: &Object, noun: &str) -> Result<Option<Health>, Error> {
    let cache = runtime.all_claims(&stored_type(crd)).await?;
    let mut objects = cache.keys();
    if objects.is_empty() && !crd.is_deleting() {
        objects = cache.api().list(None, None).await?.iter().map(Object::key).collect();
    }
    let names: Vec<String> = objects.iter().take(OBJECTS_NAMED).map(ToString::to_string).collect();
    let message = format!("deletion waits for {} {noun}: {}", objects.len(), names.join(", "));
    Ok((!objects.is_empty()).then(|| Health::stalled(Reason::HasClaims, message)))
}

pub(crate) fn is_established(crd: &Object) -> bool {
    crd.condition("Established").is_some_and(|condition| condition["status"] == "True")
}

pub(crate) fn needs_webhook(crd: &Value) -> bool {
    crd["metadata"]["annotations"][keys::CONVERSIONS].is_string()
}

pub(crate) fn stored_type(crd: &Object) -> TypeRef {
    let spec = &crd["spec"];
    let stored = spec["versions"].as_array().into_iter().flatten().find(|version| version["storage"] == true);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let version = stored.map(|version| text(&version["name"])).unwrap_or_default();
    TypeRef::new(format!("{}/{version}", text(&spec["group"])), text(&spec["names"]["kind"]))
}

/// Any CRD, whoever made it. `waker` is woken when it changes.
pub(crate) async fn read(runtime: &Runtime, key: ObjectKey, waker: &Waker) -> Result<Option<Object>, Error> {
    Ok(runtime.read(&Query::named(crd_type(), key), waker).await?.pop())
}

/// The schema of a kind, if the cluster serves it from a CRD.
pub(crate) async fn served_schema(runtime: &Runtime, kind: &TypeRef, waker: &Waker) -> Result<Option<Value>, Error> {
    let api = match runtime.api(kind).await {
        Err(Error::NotServed(_) | Error::Invalid(_)) => return Ok(None),
        api => api?,
    };
    Ok(read(runtime, crd_key(&api), waker).await?.and_then(|crd| schema_at(&crd, kind.version()).cloned()))
}

/// The schema of one of a CRD's versions.
pub(crate) fn schema_at<'a>(crd: &'a Value, version: &str) -> Option<&'a Value> {
    let version = crd["spec"]["versions"].as_array()?.iter().find(|served| served["name"] == version)?;
    Some(&version["schema"]["openAPIV3Schema"])
}
