//! ManagedResourceDefinitions, which become CRDs once they are active, and the policies that activate them.

use std::sync::Arc;

use corbel_api::{Object, keys::APPLIED, naming};
use corbel_crossplane::Conditions;
use corbel_runtime::{Error, Next, Queue};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use wildmatch::WildMatch;

use super::{
    Manager, Trouble,
    contents::OWNER,
    pass::without_nulls,
    store::{covers, joined},
    wake_all,
};
use crate::{content::is_reserved, crd_of, items, kind::Part, text};

/// Annotation on a CRD that an MRD of its name has made. An owner reference would let that one's deletion take it.
const IS_MANAGED: &str = "corbel.dev/from-managed-resource-definition";

pub(super) async fn run(manager: &Arc<Manager>, stop: &CancellationToken) {
    let [definitions, policies, crds] = [Part::Mrd, Part::Policy, Part::Crd].map(|part| &manager.parts[&part]);
    let [of_definitions, of_policies] = [definitions, policies].map(|cache| Queue::of(cache.api().type_ref()));
    let (queue, all) = (of_definitions.clone(), definitions.clone());
    let _subscriptions = [
        of_definitions.follow(definitions),
        crds.subscribe(move |change| {
            if all.contains(change.key) {
                queue.add(change.key.clone());
            }
        }),
        of_policies.follow(policies),
        wake_all(&of_policies, policies, definitions, |_| true),
    ];
    tokio::join!(
        manager.work(&of_definitions, stop, |manager, key, _| async move { manager.define(&key.name).await }),
        manager.work(&of_policies, stop, |manager, key, _| async move { manager.activate(&key.name).await }),
    );
}

impl Manager {
    /// Only in a new cluster: activating cannot be undone, and a missing policy may be meant.
    pub(super) async fn create_default_policy(&self) -> Result<(), Error> {
        let is_new = [Part::Mrd, Part::Policy].iter().all(|part| self.parts[part].keys().is_empty());
        if is_new && !self.options.default_activations.is_empty() {
            let (kind, spec) = (Part::Policy.type_ref(), json!({"activate": self.options.default_activations}));
            let policy = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "default"}, "spec": spec});
            self.parts[&Part::Policy].post(&policy).await?;
        }
        Ok(())
    }

    async fn activate(&self, name: &str) -> Result<Next, Error> {
        let Some(policy) = self.part(Part::Policy, name).filter(|it| !it.is_deleting() && !it.is_paused()) else {
            return Ok(Next::Idle);
        };
        let patterns: Vec<WildMatch> = items(&policy["spec"]["activate"]).map(|it| WildMatch::new(text(it))).collect();
        let (definitions, mut activated) = (&self.parts[&Part::Mrd], Vec::new());
        for key in definitions.keys().into_iter().filter(|key| patterns.iter().any(|it| it.matches(&key.name))) {
            // One that has its CRD is active, and need not be decoded.
            let definition = (!self.parts[&Part::Crd].contains(&key)).then(|| definitions.get(&key)).flatten();
            if let Some(definition) = definition.filter(|it| it["spec"]["state"] != "Active") {
                definitions.patch(&definition, json!({"spec": {"state": "Active"}})).await?;
            }
            activated.push(key.name);
        }
        let mut conditions = Conditions::of(&policy, jiff::Timestamp::now());
        conditions.set("Healthy", Some(true), "Running", "");
        let activated = Some(activated).filter(|names| !names.is_empty());
        let status = without_nulls(json!({"conditions": conditions.into_value(), "activated": activated}));
        self.parts[&Part::Policy].set_status(&policy, status).await.map(|_| Next::Idle)
    }

    async fn define(&self, name: &str) -> Result<Next, Error> {
        let crd = self.part(Part::Crd, name);
        let Some(definition) = self.part(Part::Mrd, name) else {
            // A package looks after the CRDs of its own.
            let is_left = |crd: &Object| crd.annotation(IS_MANAGED).is_some() && crd.annotation(OWNER).is_none();
            match crd.filter(is_left) {
                Some(crd) if self.use_of(&crd).await?.is_none() => self.delete(&crd).await?,
                _ => {}
            }
            return Ok(Next::Idle);
        };
        if definition.is_deleting() || definition.is_paused() {
            return Ok(Next::Idle);
        }
        let verdict = match definition["spec"]["state"] == "Active" {
            true => self.keep_crd(&definition, crd).await.map(Some),
            false => Ok(None),
        };
        let is_established = |crd: &Object| crd.condition("Established").is_some_and(|it| it["status"] == "True");
        let (holds, reason, message) = match &verdict {
            Err(Trouble::Cluster(error @ (Error::Conflict(_) | Error::Unavailable(_)))) => return Err(error.clone()),
            Err(trouble) => (Some(false), "BlockedManagedResourceDefinition", trouble.to_string()),
            Ok(None) => (Some(false), "InactiveManagedResource", String::new()),
            Ok(Some(crd)) if is_established(crd) => (Some(true), "EstablishedManagedResource", String::new()),
            Ok(Some(_)) => (None, "PendingManagedResource", String::new()),
        };
        let mut conditions = Conditions::of(&definition, jiff::Timestamp::now());
        conditions.set("Established", holds, reason, &message);
        self.parts[&Part::Mrd].set_status(&definition, json!({"conditions": conditions.into_value()})).await?;
        Ok(if matches!(verdict, Err(Trouble::Cluster(_))) { Next::Backoff } else { Next::Idle })
    }

    async fn keep_crd(&self, definition: &Object, stored: Option<Object>) -> Result<Object, Trouble> {
        let (crds, mut wanted) = (&self.parts[&Part::Crd], crd_of(definition).into_value());
        if is_reserved(text(&wanted["spec"]["group"])) {
            return Err(Trouble::Waits("its group is reserved".to_owned()));
        }
        let own = &definition["metadata"];
        let (digest, owner) = (naming::digest(&json!([wanted["spec"], own["labels"]])), definition.annotation(OWNER));
        let marks = without_nulls(json!({IS_MANAGED: "true", APPLIED: digest, OWNER: owner}));
        let Some(stored) = stored else {
            (wanted["metadata"]["labels"], wanted["metadata"]["annotations"]) = (joined([&own["labels"]]), marks);
            return Ok(crds.post(&wanted).await?);
        };
        let is_its_own = |reference: &&Value| reference["uid"] == definition.uid();
        let is_owned = stored.owner_references().iter().any(|it| is_its_own(&it));
        if !is_owned
            && stored.annotation(IS_MANAGED).is_none()
            && (owner.is_none() || stored.annotation(OWNER).is_none())
        {
            return Err(Trouble::Waits(format!("{stored:?} exists and is someone else's; it is left as it is")));
        }
        if stored.is_deleting() || !is_owned && covers(&stored["metadata"]["annotations"], &marks) {
            return Ok(stored);
        }
        let mut metadata = stored["metadata"].clone();
        metadata["ownerReferences"] = stored.owner_references().iter().filter(|it| !is_its_own(it)).cloned().collect();
        metadata["labels"] = joined([&metadata["labels"], &own["labels"]]);
        metadata["annotations"] = joined([&metadata["annotations"], &marks]);
        wanted["metadata"] = metadata;
        Ok(crds.replace(&wanted).await?)
    }
}
