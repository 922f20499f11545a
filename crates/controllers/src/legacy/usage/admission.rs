//! How the API server enforces Usages.
//!
//! A policy refuses the deletion, so protection holds while Corbel is away. A policy can write nothing, so a webhook
//! notes the attempt. That is a mutating one, because only those are called before a policy has refused.

use corbel_api::{Object, ObjectKey, TypeRef, keys::APPLIED, naming};
use corbel_crossplane::keys::USAGE_POLICY;
use corbel_runtime::{Error, Runtime};
use serde_json::{Value, json};

use super::marks::{DELETION_ATTEMPT, IN_USE, USED_BY};
use crate::Webhook;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const WEBHOOKS: &str = "MutatingWebhookConfiguration";
/// Annotation on the webhook's configuration: the end of its path. Anyone can reach the port, but few can read this.
const TOKEN: &str = "corbel.dev/token";

fn deletions() -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]})
}

fn in_use() -> Value {
    json!({"matchLabels": {IN_USE: "true"}})
}

pub(super) async fn install_policy(runtime: &Runtime) -> Result<(), Error> {
    let names = format!("oldObject.metadata.?annotations[?'{USED_BY}'].orValue('a Usage')");
    let refusal = json!({
        "expression": "false",
        "reason": "Forbidden",
        "message": "this object is in use by a Usage",
        "messageExpression": format!("'this object is in use by ' + {names}"),
    });
    let policy = json!({
        "matchConstraints": {"objectSelector": in_use(), "resourceRules": [deletions()]},
        "validations": [refusal],
    });
    let binding = json!({"policyName": USAGE_POLICY, "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        store(runtime, kind, current(runtime, kind).await?, json!({"spec": spec})).await?;
    }
    Ok(())
}

/// It must be called again within the webhook's renewal interval.
pub(super) async fn register(runtime: &Runtime, webhook: &Webhook) -> Result<(), Error> {
    let current = current(runtime, WEBHOOKS).await?;
    let token = current.as_ref().and_then(|it| it.annotation(TOKEN).map(str::to_owned));
    let token = token.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()));
    let hook = json!({
        "name": "usages.corbel.dev",
        "clientConfig": webhook.client_config(&format!("deletions/{token}")).await?,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 5,
        "objectSelector": in_use(),
        "rules": [deletions()],
    });
    store(runtime, WEBHOOKS, current, json!({"metadata": {"annotations": {TOKEN: token}}, "webhooks": [hook]})).await
}

/// Answers an `AdmissionReview` of a deletion. It allows every one, since the policy comes next.
pub(crate) async fn note_deletion(runtime: &Runtime, token: &str, review: &str) -> Value {
    let request = Object::from_json(review).map(|review| review["request"].clone()).unwrap_or_default();
    let note = async {
        let (used, policy) = (Object::from(request["oldObject"].clone()), &request["options"]["propagationPolicy"]);
        let policy = policy.as_str().unwrap_or("Background");
        if request["dryRun"] == true || used.annotation(DELETION_ATTEMPT) == Some(policy) {
            return Ok(());
        }
        if current(runtime, WEBHOOKS).await?.is_some_and(|own| own.annotation(TOKEN) == Some(token)) {
            let patch = json!({"metadata": {"annotations": {DELETION_ATTEMPT: policy}}});
            // Any replica answers, so this is no write of the leader's.
            runtime.api(&used.type_ref()).await?.merge(&used, patch).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = note.await {
        tracing::debug!(%error, "a refused deletion is not noted");
    }
    let response = json!({"uid": request["uid"], "allowed": true});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

async fn current(runtime: &Runtime, kind: &str) -> Result<Option<Object>, Error> {
    runtime.api(&TypeRef::new(API_VERSION, kind)).await?.get(&ObjectKey::new(None, USAGE_POLICY)).await
}

async fn store(runtime: &Runtime, kind: &str, current: Option<Object>, mut body: Value) -> Result<(), Error> {
    let (api, digest) = (runtime.api(&TypeRef::new(API_VERSION, kind)).await?, naming::digest(&body));
    (body["apiVersion"], body["kind"], body["metadata"]["name"]) =
        (API_VERSION.into(), kind.into(), USAGE_POLICY.into());
    body["metadata"]["annotations"][APPLIED] = digest.as_str().into();
    match current {
        Some(current) if current.annotation(APPLIED) == Some(&digest) => Ok(()),
        Some(current) => api.patch(&current, body).await.map(drop),
        None => api.post(&body).await.map(drop),
    }
}
