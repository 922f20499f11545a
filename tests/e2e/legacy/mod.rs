//! Legacy mode: `corbel run --crossplane`.

mod beside;
mod claims;
mod composites;
mod compositions;
mod crossplane;
mod fleet;
mod stored;
mod takeover;
mod usages;
mod validation;
mod versions;

use serde_json::{Value, json};

use crate::support::{Kind, Sandbox, condition, name_of};

pub(crate) const XRD: Kind = ("apiextensions.crossplane.io/v1", "CompositeResourceDefinition");
pub(crate) const COMPOSITION: Kind = ("apiextensions.crossplane.io/v1", "Composition");
pub(crate) const REVISION: Kind = ("apiextensions.crossplane.io/v1", "CompositionRevision");
pub(crate) const STORE: Kind = ("legacy.example.org/v1", "Store");
pub(crate) const XSTORE: Kind = ("legacy.example.org/v1", "XStore");
pub(crate) const XNETWORK: Kind = ("legacy.example.org/v1", "XNetwork");
pub(crate) const PART: Kind = ("provider.example.org/v1", "Part");

pub(crate) const LEGACY: [&str; 3] = ["--controllers", "core", "--crossplane"];
const PART_CRD: &str = include_str!("fixtures/part.yaml");
const STORES: &str = include_str!("fixtures/stores.yaml");

/// A namespace in the shared sandbox, with the API of `stores.yaml`.
pub(crate) async fn stores() -> Sandbox {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    install_stores(&sandbox).await;
    sandbox
}

pub(crate) async fn install_stores(sandbox: &Sandbox) {
    sandbox.apply(PART_CRD).await;
    sandbox.api(PART).await;
    sandbox.apply(STORES).await;
    holds(sandbox, XRD, "xnetworks.legacy.example.org", "Established").await;
    holds(sandbox, XRD, "xstores.legacy.example.org", "Offered").await;
}

/// Whether a condition is `True`, and of the present generation if it names one.
pub(crate) fn is_true(object: &Value, condition_type: &str) -> bool {
    let condition = condition(object, condition_type);
    let seen = &condition["observedGeneration"];
    condition["status"] == "True" && (seen.is_null() || *seen == object["metadata"]["generation"])
}

pub(crate) async fn holds(sandbox: &Sandbox, kind: Kind<'_>, name: &str, condition_type: &str) -> Value {
    sandbox.until(kind, name, &format!("is {condition_type}"), |object| is_true(object, condition_type)).await
}

/// Applies a claim of size 1 with these further fields, and the Secret that a provider would write for its disk.
pub(crate) async fn apply_store(sandbox: &Sandbox, name: &str, mut spec: Value) {
    let secret = json!({"password": format!("password of {name}")});
    let metadata = json!({"name": format!("{name}-disk")});
    sandbox
        .apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": secret}))
        .await;
    (spec["size"], spec["writeConnectionSecretToRef"]) = (json!(1), json!({"name": name}));
    sandbox
        .apply_value(json!({"apiVersion": STORE.0, "kind": STORE.1, "metadata": {"name": name}, "spec": spec}))
        .await;
}

/// Applies a Composition for stores that is named after the namespace.
pub(crate) async fn apply_composition(sandbox: &Sandbox, mut spec: Value) {
    spec["compositeTypeRef"] = json!({"apiVersion": XSTORE.0, "kind": XSTORE.1});
    let metadata = json!({"name": sandbox.namespace});
    sandbox
        .apply_value(json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": metadata, "spec": spec}))
        .await;
}

/// The fields by which a claim asks for that Composition.
pub(crate) fn own_composition(sandbox: &Sandbox) -> Value {
    json!({"compositionRef": {"name": sandbox.namespace}})
}

/// A resource of a Composition: a Part that is ready once it exists.
pub(crate) fn part(name: &str, for_provider: Value) -> Value {
    let base = json!({"apiVersion": PART.0, "kind": PART.1, "spec": {"forProvider": for_provider}});
    json!({"name": name, "base": base, "readinessChecks": [{"type": "None"}]})
}

pub(crate) async fn composite_of(sandbox: &Sandbox, claim: &str) -> Value {
    let claim = sandbox.until(STORE, claim, "is bound", |claim| claim["spec"]["resourceRef"].is_object()).await;
    sandbox.exists(XSTORE, claim["spec"]["resourceRef"]["name"].as_str().unwrap()).await
}

/// The objects of a kind below a claim, by their labels.
async fn below(sandbox: &Sandbox, kind: Kind<'_>, claim: &str) -> Vec<Value> {
    let labels = format!("crossplane.io/claim-namespace={},crossplane.io/claim-name={claim}", sandbox.namespace);
    sandbox.select(kind, &labels).await
}

/// A claim's Part of this resource name; null if there is none.
async fn part_of(sandbox: &Sandbox, claim: &str, resource: &str) -> Value {
    let is_it = |part: &Value| part["metadata"]["annotations"]["crossplane.io/composition-resource-name"] == resource;
    below(sandbox, PART, claim).await.into_iter().find(is_it).unwrap_or_default()
}

pub(crate) async fn until_part(
    sandbox: &Sandbox,
    claim: &str,
    resource: &str,
    what: &str,
    holds: fn(&Value) -> bool,
) -> Value {
    sandbox
        .eventually(&format!("{resource} of {claim} {what}"), async || part_of(sandbox, claim, resource).await, holds)
        .await
}

/// Changes a claim's size, and waits until its status shows that.
async fn resize(sandbox: &Sandbox, claim: &str, size: i64) {
    sandbox.patch(STORE, claim, json!({"spec": {"size": size}})).await;
    sandbox.until(STORE, claim, "is resized", |claim| claim["status"]["size"] == size && is_true(claim, "Ready")).await;
}

/// Deletes a claim, and waits until all that was made for it is gone.
async fn delete_store(sandbox: &Sandbox, claim: &str) {
    let composite = composite_of(sandbox, claim).await;
    sandbox.delete(STORE, claim).await;
    sandbox.gone(STORE, claim).await;
    sandbox.gone(XSTORE, name_of(&composite)).await;
    sandbox.eventually("its parts are gone", async || below(sandbox, PART, claim).await, Vec::is_empty).await;
    sandbox.gone(crate::support::SECRET, claim).await;
    if let Some(secret) = composite["spec"]["writeConnectionSecretToRef"]["name"].as_str() {
        sandbox.within("default").await.gone(crate::support::SECRET, secret).await;
    }
}
