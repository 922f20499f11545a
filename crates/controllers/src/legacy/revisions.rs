//! CompositionRevisions: one for each content that a Composition has had, the highest number being the present one.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use corbel_api::{Health, Object, ObjectKey, Reason, naming};
use corbel_compose::Severity as Level;
use corbel_crossplane::{Composition, controller_reference};
use corbel_runtime::{Cache, Error, Next, Queue, Severity};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Platform, kinds};
use crate::{derived::Derived, queues, revisions::number_of, status};

const NAME_LABEL: &str = "crossplane.io/composition-name";
const HASH_LABEL: &str = "crossplane.io/composition-hash";
const NAME_DIGITS: usize = 7;
/// The fields whose values Crossplane copies into a revision as they are.
const FREE_FORM: [&str; 6] = ["base", "input", "map", "result", "fallbackValue", "defaultData"];

type Index = BTreeMap<String, Arc<Revision>>;

pub(super) struct Revisions {
    pub(super) cache: Cache,
    index: Derived<Index>,
}

pub(super) struct Revision {
    pub(super) name: String,
    pub(super) number: i64,
    pub(super) labels: BTreeMap<String, String>,
    /// Most revisions are history, and are never read.
    compiled: OnceLock<Result<Arc<Composition>, Health>>,
}

impl Revision {
    pub(super) fn of(object: &Object) -> Self {
        Self {
            name: object.name().to_owned(),
            number: number_of(object),
            labels: BTreeMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default(),
            compiled: OnceLock::new(),
        }
    }

    pub(super) fn composition(&self) -> &str {
        self.labels.get(NAME_LABEL).map_or("", String::as_str)
    }
}

impl Revisions {
    /// Listeners are called in order, so whoever subscribes to the cache later finds the index up to date.
    pub(super) fn new(cache: Cache) -> Self {
        let index = Derived::<Index>::follow(&cache, |index, cache, key| match cache.get(key) {
            Some(object) => drop(index.insert(key.name.clone(), Arc::new(Revision::of(&object)))),
            None => drop(index.remove(&key.name)),
        });
        Self { cache, index }
    }

    pub(super) fn named(&self, name: &str) -> Option<Arc<Revision>> {
        self.index.lock().get(name).cloned()
    }

    pub(super) fn of(&self, composition: &str) -> Vec<Arc<Revision>> {
        self.index.lock().values().filter(|revision| revision.composition() == composition).cloned().collect()
    }

    pub(super) fn compile(&self, revision: &Revision) -> Result<Arc<Composition>, Health> {
        let name = &revision.name;
        let compile = || {
            let object = self.cache.get(&ObjectKey::new(None, name));
            let object = object.ok_or_else(|| Health::retrying(Reason::RevisionNotFound, format!("{name} is gone")))?;
            let (composition, found) = Composition::read(&object);
            composition.map(Arc::new).ok_or_else(|| {
                let errors = status::lines(&found, Level::Error).join("; ");
                Health::stalled(Reason::InvalidComposition, format!("CompositionRevision {name}: {errors}"))
            })
        };
        revision.compiled.get_or_init(compile).clone()
    }
}

pub(super) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::of(platform.compositions.api().type_ref());
    let _compositions = queue.follow(&platform.compositions);
    let _revisions = platform.revisions.cache.subscribe({
        let queue = queue.clone();
        move |change| {
            change.object().label(NAME_LABEL).into_iter().for_each(|name| queue.add(ObjectKey::new(None, name)))
        }
    });
    queues::run(&queue, queues::FEW_AT_ONCE, stop, |key, _| reconcile(platform.clone(), key)).await;
}

async fn reconcile(platform: Arc<Platform>, key: ObjectKey) -> Result<Next, Error> {
    let Some(composition) = platform.compositions.get(&key).filter(|composition| !composition.is_deleting()) else {
        return Ok(Next::Idle);
    };
    let cache = &platform.revisions.cache;
    let mut revisions = Vec::new();
    for revision in platform.revisions.of(&key.name) {
        let Some(mut revision) = cache.get(&ObjectKey::new(None, &revision.name)) else { continue };
        // A restore drops owner references, and a Composition that is made again has another UID.
        if !revision.is_controlled_by(&composition) {
            let patch = json!({"metadata": {"ownerReferences": [controller_reference(&composition)]}});
            revision = cache.patch(&revision, patch).await?;
        }
        revisions.push(revision);
    }
    let (same, others): (Vec<_>, Vec<_>) = revisions.iter().partition(|one| is_revision_of(one, &composition));
    // Two edits in quick succession can be given one number, so a tie is not good enough.
    let latest = others.into_iter().map(number_of).max().unwrap_or_default();
    match same.into_iter().max_by_key(|one| number_of(one)) {
        Some(same) if number_of(same) > latest => {}
        Some(earlier) => drop(cache.patch(earlier, json!({"spec": {"revision": latest + 1}})).await?),
        None => create(&platform, &composition, latest + 1).await?,
    }
    Ok(Next::Idle)
}

/// A Composition has no status, so what is wrong with it is told in an event, and on its composites.
async fn create(platform: &Platform, composition: &Object, number: i64) -> Result<(), Error> {
    let (kind, hash) = (kinds::REVISION.type_ref(), hash(composition));
    let mut revision = json!({
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "metadata": {
            "name": format!("{}-{}", composition.name(), &hash[..NAME_DIGITS]),
            "labels": composition["metadata"]["labels"],
            "ownerReferences": [controller_reference(composition)],
        },
        "spec": composition["spec"],
    });
    revision["metadata"]["labels"][NAME_LABEL] = composition.name().into();
    revision["metadata"]["labels"][HASH_LABEL] = hash.into();
    revision["spec"]["revision"] = number.into();
    let findings: Vec<String> = match platform.revisions.cache.post(&revision).await {
        Ok(_) => Composition::read(composition).1.iter().map(ToString::to_string).collect(),
        Err(Error::Invalid(cause)) => vec![format!("it cannot be stored as a revision: {cause}")],
        Err(error) => return Err(error),
    };
    if !findings.is_empty() {
        tracing::warn!(?composition, "{}", findings.join("; "));
        platform.runtime.event(composition, Severity::Warning, "CheckComposition", &findings.join("; ")).await;
    }
    Ok(())
}

fn hash(composition: &Object) -> String {
    naming::digest(&json!([composition["metadata"]["labels"], composition["spec"]]))
}

/// Crossplane's hash depends on how Go prints its types, so its revisions are recognised by their content.
fn is_revision_of(revision: &Object, composition: &Object) -> bool {
    let content = |object: &Object| {
        let mut labels = Revision::of(object).labels;
        labels.retain(|key, _| key != NAME_LABEL && key != HASH_LABEL);
        let mut spec = object["spec"].as_object().cloned().unwrap_or_default();
        spec.remove("revision");
        (labels, without_empty_fields(spec.into()))
    };
    revision.label(HASH_LABEL) == Some(&hash(composition)) || content(revision) == content(composition)
}

fn without_empty_fields(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_empty_fields).collect(),
        Value::Object(fields) => {
            let kept = fields.into_iter().filter_map(|(field, value)| {
                if FREE_FORM.contains(&field.as_str()) {
                    return Some((field, value));
                }
                (!value.is_null() && value != json!([])).then(|| (field, without_empty_fields(value)))
            });
            Value::Object(kept.collect())
        }
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_of_crossplanes_is_known_by_its_content() {
        let labels = json!({NAME_LABEL: "db", HASH_LABEL: "0123", "channel": "stable"});
        let revision = json!({"metadata": {"labels": labels}, "spec": {"revision": 3, "resources": [{"base": {}}]}});
        let is_same = |channel: &str, resource: Value| {
            let composition = json!({"metadata": {"labels": {"channel": channel}}, "spec": {"resources": [resource]}});
            is_revision_of(&revision.clone().into(), &composition.into())
        };
        assert!(is_same("stable", json!({"base": {}, "patches": []})));
        assert!(!is_same("beta", json!({"base": {}})));
        assert!(!is_same("stable", json!({"base": {"rules": []}})));
    }
}
