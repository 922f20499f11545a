//! The Usage controller: labels what is in use, and an admission policy refuses to delete what has the label.

use std::sync::Arc;

use corbel_api::{Health, LabelSelector, Object, ObjectKey, Query, Reason, Selection, TypeRef};
use corbel_crossplane::keys;
use corbel_plan::{Address, legacy::Conditions};
use corbel_runtime::{Cache, Error, Next, Queue, Runtime, Waker};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

use super::Platform;
use crate::{queues, reconciler::read_live, status};

const FINALIZER: &str = "usage.apiextensions.crossplane.io";
const IN_USE: &str = "crossplane.io/in-use";
const DETAILS: &str = "crossplane.io/usage-details";
/// Annotation that Crossplane's webhook has left on an object whose deletion it refused.
const DELETION_ATTEMPT: &str = "usage.crossplane.io/deletion-attempt-with-policy";
const POLICY: &str = "corbel-crossplane-usages";

struct Controller {
    platform: Arc<Platform>,
    policy: OnceCell<()>,
    /// Of two Usages of one object that go at once, one must see that it is the last.
    turn: Mutex<()>,
}

pub(super) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let controller = Arc::new(Controller { platform, policy: OnceCell::new(), turn: Mutex::default() });
    // The API server takes a moment to enforce a new policy, so it does not wait for the first Usage.
    if let Err(error) = controller.install_policy().await {
        tracing::warn!(%error, "Usages cannot be enforced");
    }
    let serve = async |cache: &Cache| {
        let queue = Queue::of(cache.api().type_ref());
        let _subscription = queue.follow(cache);
        queues::run(&queue, 1, stop, |key, waker| controller.clone().reconcile(cache.clone(), key, waker)).await;
    };
    let kinds: Vec<_> = controller.platform.usages.iter().map(serve).collect();
    futures::future::join_all(kinds).await;
}

impl Controller {
    async fn install_policy(&self) -> Result<(), Error> {
        let install = async || {
            for body in policy() {
                let object = Object::from(body);
                let cache = self.platform.runtime.cache(&object.type_ref(), None).await?;
                if cache.api().get(&object.key()).await?.is_none() {
                    cache.post(&object).await?;
                }
            }
            Ok(())
        };
        self.policy.get_or_try_init(install).await.copied()
    }

    async fn reconcile(self: Arc<Self>, cache: Cache, key: ObjectKey, waker: Waker) -> Result<Next, Error> {
        let (_turn, runtime) = (self.turn.lock().await, &self.platform.runtime);
        let Some(usage) = cache.get(&key) else {
            runtime.forget_reads(&waker);
            return Ok(Next::Idle);
        };
        let mut pass = Pass { controller: &self, runtime, cache: &cache, usage, waker: &waker };
        let verdict = if pass.usage.is_deleting() { pass.lift().await } else { pass.protect().await.map(Some) };
        let (health, next) = match verdict {
            Ok(None) => return cache.set_finalizer(&pass.usage, FINALIZER, false).await.map(|_| Next::Idle),
            Ok(Some(health)) => (health, Next::Idle),
            Err(error) => status::of_failure(error)?,
        };
        let mut conditions = Conditions::without_generation(&pass.usage, jiff::Timestamp::now());
        conditions.report("Ready", &health, "Available");
        let status = json!({"conditions": conditions.into_value()});
        status::write_as_crossplane(runtime, &cache, &pass.usage, &health, status).await?;
        Ok(next)
    }
}

struct Pass<'a> {
    controller: &'a Controller,
    runtime: &'a Runtime,
    cache: &'a Cache,
    usage: Object,
    waker: &'a Waker,
}

impl Pass<'_> {
    async fn protect(&mut self) -> Result<Health, Error> {
        self.controller.install_policy().await?;
        let Some(used) = self.find("of").await? else { return Ok(missing("of")) };
        let has_user = !self.usage["spec"]["by"].is_null();
        let user = if has_user { self.find("by").await? } else { None };

        // What a selector has found is recorded, so that the Usage stays with it.
        let mut wanted = self.usage.clone().into_value();
        wanted["metadata"]["finalizers"] = json!(self.usage.finalizers_with(FINALIZER));
        wanted["spec"]["of"]["resourceRef"]["name"] = used.name().into();
        let mut details = self.usage["spec"]["reason"].as_str().map(str::to_owned);
        if let Some(user) = &user {
            wanted["spec"]["by"]["resourceRef"]["name"] = user.name().into();
            details
                .get_or_insert_with(|| format!("{}/{} uses {}/{}", user.kind(), user.name(), used.kind(), used.name()));
            // The garbage collector then deletes the Usage with the user.
            let mut owners = self.usage.owner_references().to_vec();
            let can_own = user.namespace().is_none() || user.namespace() == self.usage.namespace();
            if can_own && !owners.iter().any(|owner| owner["uid"] == user.uid()) {
                owners.push(json!({"apiVersion": user["apiVersion"], "kind": user.kind(), "name": user.name(), "uid": user.uid()}));
                wanted["metadata"]["ownerReferences"] = owners.into();
            }
        }
        wanted["metadata"]["annotations"][DETAILS] = details.unwrap_or_else(|| "undefined".to_owned()).into();
        if wanted != *self.usage {
            let own = &wanted["metadata"];
            let metadata = json!({"finalizers": own["finalizers"], "annotations": own["annotations"], "ownerReferences": own["ownerReferences"]});
            self.usage = self.cache.patch(&self.usage, json!({"metadata": metadata, "spec": wanted["spec"]})).await?;
        }
        if used.label(IN_USE) != Some("true") {
            self.writer(&used).await?.patch(&used, json!({"metadata": {"labels": {IN_USE: "true"}}})).await?;
        }
        Ok(if has_user && user.is_none() { missing("by") } else { Health::Ready })
    }

    /// Returns nothing once the Usage may go.
    async fn lift(&self) -> Result<Option<Health>, Error> {
        if !self.usage.has_finalizer(FINALIZER) {
            return Ok(None);
        }
        // A composite's resources are deleted all at once, and its Usages are what puts them in order.
        if let Some((kind, key)) = target(&self.usage, "by").filter(|_| self.usage.label(keys::COMPOSITE).is_some()) {
            let user = match self.runtime.read(&Query::named(kind, key), self.waker).await {
                // There is no object of a kind that is not served, or with an illegal name.
                Err(Error::NotServed(_) | Error::Invalid(_)) => None,
                found => found?.pop(),
            };
            if let Some(user) = user {
                return Ok(Some(Health::progressing(Reason::Deleting, format!("waiting for {user:?} to be deleted"))));
            }
        }
        let Some((type_ref, key)) = target(&self.usage, "of") else { return Ok(None) };
        let used = read_live(self.runtime, &Address { type_ref, key }).await?;
        let Some(mut used) = used.filter(|used| !self.has_other_usage(used)) else { return Ok(None) };
        let writer = self.writer(&used).await?;
        if used.label(IN_USE).is_some() {
            used = writer.patch(&used, json!({"metadata": {"labels": {IN_USE: null}}})).await?;
        }
        if self.usage["spec"]["replayDeletion"] == true
            && let Some(in_foreground) = self.refused_deletion(&used).await?
        {
            writer.delete_with(&used, in_foreground).await?;
        }
        Ok(None)
    }

    /// Whether a deletion was refused, and if so whether it was one in the foreground. A policy cannot note an attempt,
    /// but the garbage collector has made one if the object's only owner is gone or waits for it.
    async fn refused_deletion(&self, used: &Object) -> Result<Option<bool>, Error> {
        if let Some(policy) = used.annotation(DELETION_ATTEMPT) {
            return Ok((policy != "Orphan").then_some(policy == "Foreground"));
        }
        let [owner] = used.owner_references() else { return Ok(None) };
        let Ok(kind) = TypeRef::deserialize(owner) else { return Ok(None) };
        let api = self.runtime.api(&kind).await?;
        let found = api.get(&ObjectKey::new(used.namespace(), owner["name"].as_str().unwrap_or_default())).await?;
        Ok(match found.filter(|found| owner["uid"] == found.uid()) {
            Some(owner) => owner.has_finalizer("foregroundDeletion").then_some(true),
            None => Some(false),
        })
    }

    fn has_other_usage(&self, used: &Object) -> bool {
        let is_of_it = |other: &Object| {
            target(other, "of").is_some_and(|(kind, key)| {
                kind.group_kind() == used.type_ref().group_kind() && Query::named(kind, key).matches(used)
            })
        };
        let mut all = self.controller.platform.usages.iter().flat_map(Cache::list);
        all.any(|other| other.uid() != self.usage.uid() && other.has_finalizer(FINALIZER) && is_of_it(&other))
    }

    /// The object that `spec.of` or `spec.by` names or selects.
    async fn find(&self, side: &str) -> Result<Option<Object>, Error> {
        if let Some((kind, key)) = target(&self.usage, side) {
            return Ok(self.runtime.read(&Query::named(kind, key), self.waker).await?.pop());
        }
        let given = &self.usage["spec"][side];
        let (selector, reference) = (&given["resourceSelector"], &given["resourceRef"]);
        let labels = if selector["matchLabels"].is_null() {
            Ok(LabelSelector::default())
        } else {
            Deserialize::deserialize(selector)
        };
        let is_well_formed = selector.is_object() && (reference.is_null() || reference.is_object());
        let (Ok(type_ref), Ok(labels), true) = (TypeRef::deserialize(given), labels, is_well_formed) else {
            let needs = "apiVersion, kind, and resourceRef.name or a resourceSelector";
            return Err(Error::Invalid(format!("spec.{side} needs {needs}")));
        };
        let query =
            Query { type_ref, namespace: namespace_of(&self.usage, side), selection: Selection::Labels(labels) };
        let controller = |object: &Object| object.controller().map(|owner| owner["uid"].clone());
        let is_sibling =
            |object: &Object| controller(object).is_some() && controller(object) == controller(&self.usage);
        let found = self.runtime.read(&query, self.waker).await?;
        Ok(found.into_iter().find(|object| selector["matchControllerRef"] != true || is_sibling(object)))
    }

    async fn writer(&self, used: &Object) -> Result<Cache, Error> {
        self.runtime.cache(&used.type_ref(), Some(IN_USE)).await
    }
}

fn target(usage: &Object, side: &str) -> Option<(TypeRef, ObjectKey)> {
    let given = &usage["spec"][side];
    let name = given["resourceRef"]["name"].as_str().filter(|name| !name.is_empty())?;
    Some((TypeRef::deserialize(given).ok()?, ObjectKey { namespace: namespace_of(usage, side), name: name.to_owned() }))
}

/// Only what a namespaced Usage protects may be in another namespace.
fn namespace_of(usage: &Object, side: &str) -> Option<String> {
    let given = &usage["spec"][side];
    let named = given["resourceRef"]["namespace"].as_str().or(given["resourceSelector"]["namespace"].as_str());
    usage.namespace().map(|own| named.filter(|_| side == "of").unwrap_or(own).to_owned())
}

fn missing(side: &str) -> Health {
    Health::progressing(Reason::Waiting, format!("waiting for the object of spec.{side} to exist"))
}

fn policy() -> [Value; 2] {
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": POLICY}, "spec": spec});
    let deletions = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]});
    let message = "this object is in use; `kubectl get usages.apiextensions.crossplane.io,usages.protection.crossplane.io,clusterusages -A` lists the Usages";
    let policy = json!({
        "matchConstraints": {"objectSelector": {"matchLabels": {IN_USE: "true"}}, "resourceRules": [deletions]},
        "validations": [{"expression": "false", "reason": "Forbidden", "message": message}],
    });
    [
        object("ValidatingAdmissionPolicy", policy),
        object("ValidatingAdmissionPolicyBinding", json!({"policyName": POLICY, "validationActions": ["Deny"]})),
    ]
}
