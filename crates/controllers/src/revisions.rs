//! CompositionRevisions: storing them, compiling each once, and pruning.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use corbel_api::{API_VERSION, CompositionRevision, CompositionSpec, Health, Object, ObjectKey, Reason, keys, naming};
use corbel_compose::Program;
use corbel_plan::native::Binding;
use corbel_runtime::{Cache, Error, Runtime};
use serde_json::{Map, json};

use crate::{derived::Derived, origin};

type Compiled = HashMap<String, Arc<Revision>>;

pub(crate) struct Revisions {
    pub(crate) cache: Cache,
    compiled: Derived<Compiled>,
}

pub(crate) struct Revision {
    pub(crate) composition: String,
    pub(crate) program: Program,
}

/// A revision is named after its content, so going back to earlier content finds the earlier revision.
fn name_of(composition: &str, spec: &CompositionSpec) -> String {
    naming::derive(composition, &[composition, &naming::digest(&json!(spec))], 63)
}

pub(crate) fn number_of(revision: &Object) -> i64 {
    revision["spec"]["revision"].as_i64().unwrap_or_default()
}

impl Revisions {
    pub(crate) fn new(cache: Cache) -> Self {
        let compiled = Derived::<Compiled>::follow(&cache, |compiled, _, key| drop(compiled.remove(&key.name)));
        Self { cache, compiled }
    }

    /// Stores this version of a composition unless it is stored, and returns the revision's name.
    pub(crate) async fn store(
        &self,
        runtime: &Runtime,
        object: &Object,
        spec: &CompositionSpec,
    ) -> Result<String, Error> {
        let composition = object.name();
        let name = name_of(composition, spec);
        let (key, latest) = (ObjectKey::new(None, &name), object["status"]["revision"].as_str());
        if self.cache.contains(&key) {
            // A revert finds the earlier revision, and is what brings it now.
            if let Some(earlier) = latest.filter(|latest| *latest != name).and_then(|_| self.cache.get(&key)) {
                let commit = origin::commit(runtime, object).await;
                if commit.as_deref() != earlier.annotation(keys::COMMIT) {
                    self.cache.patch(&earlier, json!({"metadata": {"annotations": {keys::COMMIT: commit}}})).await?;
                }
            }
            return Ok(name);
        }
        let number = self.of(composition).first().map_or(0, number_of) + 1;
        let mut labels = origin::labels_to_keep(object);
        labels.insert(keys::COMPOSITION.to_owned(), naming::label_value(composition).into());
        let commit = origin::commit(runtime, object).await;
        let annotations = Map::from_iter(commit.map(|commit| (keys::COMMIT.to_owned(), commit.into())));
        // No owner reference: claims may be pinned to it while its composition is deleted and created again.
        let revision = json!({
            "apiVersion": API_VERSION,
            "kind": "CompositionRevision",
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "spec": {"compositionName": composition, "revision": number, "composition": spec},
        });
        self.cache.create(revision).await.map(|_| name)
    }

    /// The commit that has last brought a revision.
    pub(crate) fn commit(&self, name: &str) -> Option<String> {
        self.cache.get(&ObjectKey::new(None, name))?.annotation(keys::COMMIT).map(str::to_owned)
    }

    /// A composition's revisions, newest first.
    pub(crate) fn of(&self, composition: &str) -> Vec<Object> {
        let mut revisions: Vec<Object> =
            self.cache.objects().filter(|revision| revision["spec"]["compositionName"] == composition).collect();
        revisions.sort_by_key(|revision| std::cmp::Reverse(number_of(revision)));
        revisions
    }

    /// Deletes those of `candidates` that no claim uses, except for the first `limit`. Says whether any is in use.
    pub(crate) async fn prune(
        &self,
        candidates: &[Object],
        limit: usize,
        claims: impl Iterator<Item = Object>,
    ) -> Result<bool, Error> {
        let mut used: HashSet<String> = HashSet::new();
        for claim in claims {
            used.extend(Binding::of(&claim).and_then(|binding| binding.revision));
            used.extend(claim["spec"]["compositionRevisionRef"]["name"].as_str().map(str::to_owned));
        }
        let unused: Vec<&Object> = candidates.iter().filter(|revision| !used.contains(revision.name())).collect();
        for revision in unused.iter().skip(limit) {
            self.cache.delete(revision).await?;
        }
        Ok(unused.len() < candidates.len())
    }

    /// The compiled revision, or nothing if there is none of this name.
    pub(crate) fn load(&self, name: &str) -> Result<Option<Arc<Revision>>, Health> {
        let mut compiled = self.compiled.lock();
        if let Some(revision) = compiled.get(name) {
            return Ok(Some(revision.clone()));
        }
        let Some(object) = self.cache.get(&ObjectKey::new(None, name)) else { return Ok(None) };
        let invalid =
            |cause: String| Health::stalled(Reason::InvalidRevision, format!("CompositionRevision {name}: {cause}"));
        let spec = object.parse::<CompositionRevision>().map_err(|error| invalid(error.to_string()))?.spec;
        let program = Program::compile(&spec.composition)
            .map_err(|errors| invalid(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")))?;
        let revision = Arc::new(Revision { composition: spec.composition_name, program });
        compiled.insert(name.to_owned(), revision.clone());
        Ok(Some(revision))
    }
}
