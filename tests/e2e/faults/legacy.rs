//! The story of a claim on Crossplane's files: a composite with a nested one, a Usage between its resources, a Secret.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::state;
use super::story::{LifeCycle, Scene};
use crate::legacy::{PART, STORE, XNETWORK, XSTORE, apply_store, install_stores, is_true};
use crate::support::{Kind, SECRET, Sandbox, name_of, uid_of};

const CLAIM: &str = "legacy";
const USAGE: Kind = ("apiextensions.crossplane.io/v1beta1", "Usage");
const KINDS: [Kind; 5] = [STORE, XSTORE, XNETWORK, USAGE, PART];
/// Where the composite's Secret is.
const SECRETS: &str = "default";

pub(super) struct LegacyScene<'a>(pub(super) &'a Sandbox);

/// The same for every name that derives from a UID.
pub(super) fn steady_name(name: &str) -> &str {
    let is_uid = name.len() == 36 && name.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    if is_uid || name.starts_with(&format!("{CLAIM}-")) { "legacy-*" } else { name }
}

impl LegacyScene<'_> {
    async fn secrets(&self) -> Vec<Value> {
        let secrets = self.0.cluster.api(SECRET.0, SECRET.1, None).await.unwrap().list(&Default::default()).await;
        let is_owned = |secret: &Value| secret["metadata"]["ownerReferences"].is_array();
        let is_here =
            |secret: &Value| [SECRETS, &self.0.namespace].iter().any(|it| secret["metadata"]["namespace"] == *it);
        secrets.unwrap().iter().map(|secret| json!(secret)).filter(|it| is_owned(it) && is_here(it)).collect()
    }

    async fn everything(&self) -> Vec<Value> {
        let mut objects = futures::future::join_all(KINDS.map(|kind| self.0.list(kind))).await.concat();
        objects.extend(self.secrets().await.into_iter().map(|mut secret| {
            secret["kind"] = SECRET.1.into();
            secret
        }));
        objects
    }
}

#[async_trait(?Send)]
impl Scene for LegacyScene<'_> {
    async fn clear(&self) {
        let crds = self.0.list(crate::support::CRD).await;
        if crds.iter().all(|crd| crd["spec"]["names"]["kind"] != STORE.1) {
            return;
        }
        for kind in KINDS {
            for object in self.0.list(kind).await {
                let bare = json!({"metadata": {"finalizers": null, "labels": {"crossplane.io/in-use": null}}});
                // The garbage collector may be faster.
                let _ = self.0.try_patch(kind, name_of(&object), bare).await;
                let _ = self.0.api(kind).await.delete(name_of(&object), &Default::default()).await;
            }
        }
    }

    async fn prepare(&self) {
        self.0.established("usages.apiextensions.crossplane.io").await;
        install_stores(self.0).await;
        self.0.apply(include_str!("../legacy/fixtures/guarded.yaml")).await;
        let revisions = async || self.0.list(crate::legacy::REVISION).await;
        self.0.eventually("all compositions have a revision", revisions, |all| all.len() == 4).await;
        self.0.within(crate::support::accounts::SYSTEM).await.exists(SECRET, "corbel-webhook").await;
    }

    async fn begin(&self, life_cycle: LifeCycle) {
        let edit = async |spec: Value| drop(self.0.patch(STORE, CLAIM, json!({"spec": spec})).await);
        let guarded = json!({"name": "store-guarded"});
        match life_cycle {
            LifeCycle::Create => apply_store(self.0, CLAIM, json!({"compositionRef": guarded, "note": "first"})).await,
            LifeCycle::Update => edit(json!({"size": 2})).await,
            LifeCycle::RollOut => {
                edit(json!({"compositionRef": {"name": "store-pipeline"}, "size": 3, "note": null})).await
            }
            LifeCycle::Return => {
                apply_store(self.0, CLAIM, json!({"compositionRef": guarded, "compositeDeletePolicy": "Foreground"}))
                    .await
            }
            _ => self.0.delete(STORE, CLAIM).await,
        }
    }

    async fn until_done(&self, life_cycle: LifeCycle) -> Vec<Value> {
        let (count, size) = match life_cycle {
            LifeCycle::Create | LifeCycle::Return => (8, 1),
            LifeCycle::Update => (8, 2),
            LifeCycle::RollOut => (5, 3),
            _ => (0, 0),
        };
        let is_final = |object: &Value| match object["kind"].as_str().unwrap() {
            "Secret" => true,
            "Part" => object["spec"]["forProvider"]["size"] == size,
            "Store" => is_true(object, "Ready") && object["status"]["size"] == size,
            _ => is_true(object, "Ready"),
        };
        let are_final = |objects: &Vec<Value>| objects.len() == count && objects.iter().all(is_final);
        self.0.eventually("its objects are as they should be", async || self.everything().await, are_final).await;
        self.objects().await
    }

    async fn use_stores(&mut self, life_cycle: LifeCycle) {
        if !life_cycle.deletes() {
            assert_eq!(self.0.secret(CLAIM).await["password"], format!("password of {CLAIM}"));
        }
    }

    /// A claim's pass is also its composite's.
    async fn objects(&self) -> Vec<Value> {
        futures::future::join_all([STORE, XNETWORK, USAGE].map(|kind| self.0.list(kind))).await.concat()
    }

    async fn state(&self) -> Value {
        let objects = self.everything().await;
        let role = |object: &Value| {
            let metadata = &object["metadata"];
            let resource = &metadata["annotations"]["crossplane.io/composition-resource-name"];
            let owner = &metadata["ownerReferences"][0]["kind"];
            [&object["kind"], resource, owner].map(|word| word.as_str().unwrap_or_default()).join(" ")
        };
        let mut words: Vec<(&str, String)> =
            objects.iter().flat_map(|it| [name_of(it), uid_of(it)].map(|word| (word, role(it)))).collect();
        words.retain(|(word, _)| *word != CLAIM);
        words.sort_by_key(|(word, role)| (std::cmp::Reverse(word.len()), role.clone()));
        let steady = |object: &Value| {
            let mut object = object.clone();
            object["metadata"]["managedFields"].take();
            let text = words.iter().fold(object.to_string(), |text, (word, role)| text.replace(word, role));
            (role(&object), text.parse::<Value>().unwrap())
        };
        let mut state: Value = objects.iter().map(steady).collect();
        assert_eq!(state.as_object().unwrap().len(), objects.len(), "something is there twice");
        state::blur(&mut state);
        state
    }
}
