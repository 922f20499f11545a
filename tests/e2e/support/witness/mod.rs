//! Watches every status that Corbel writes in a sandbox, and fails the test during which one would mislead Flux or
//! Argo CD.

pub(crate) mod argocd;
pub(crate) mod kstatus;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use corbel_api::keys;
use corbel_sandbox::{Cluster, Info};
use kube::api::{Api, ApiResource, GroupVersionKind};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::{CRD, Sandbox, background, condition};
use argocd::Scripts;
use kstatus::Verdict;

/// A watch that has started late, or whose kind needs a webhook that is away, never sees some versions.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);

/// What has been seen in one sandbox.
#[derive(Default)]
struct Record {
    /// The highest resource version of each `KIND.GROUP` that is being watched.
    progress: HashMap<String, u64>,
    /// The resource version and observed generation of each UID.
    latest: HashMap<String, (u64, Option<i64>)>,
    shapes: HashSet<String>,
    /// The first object of each shape, until a health script has been run on it.
    samples: Vec<Value>,
    /// With the object's namespace or, if it has none, its name.
    breaches: Vec<(String, String)>,
    /// The namespaces of the tests that are running.
    views: Vec<String>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Record>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One test's share of the record. Dropping it panics if a rule was broken.
pub(super) struct Testimony {
    record: Shared,
    namespace: String,
    scripts: &'static Scripts,
    /// The highest version of each kind that the test has read, which the watches must reach before the verdict.
    read: Mutex<HashMap<String, u64>>,
}

impl Testimony {
    pub(super) async fn of(info: &Info, namespace: &str) -> Self {
        static SCRIPTS: OnceCell<Scripts> = OnceCell::const_new();
        static RECORDS: Mutex<BTreeMap<PathBuf, Shared>> = Mutex::new(BTreeMap::new());
        let scripts = SCRIPTS.get_or_init(|| Scripts::exported(&[])).await;
        let start = || {
            let record = Shared::default();
            let filled = record.clone();
            background::spawn(info, |cluster| watch_kinds(cluster, filled));
            record
        };
        let record = RECORDS.lock().unwrap().entry(info.dir.path().to_owned()).or_insert_with(start).clone();
        record.lock().views.push(namespace.to_owned());
        Self { record, namespace: namespace.to_owned(), scripts, read: Mutex::default() }
    }

    pub(super) fn saw(&self, object: &Value) {
        let mut read = self.read.lock().unwrap();
        let highest = read.entry(kind_of(object)).or_default();
        *highest = version_of(object).max(*highest);
    }

    fn catch_up(&self) {
        let (read, deadline) = (self.read.lock().unwrap(), Instant::now() + CATCH_UP_LIMIT);
        let lags =
            |(kind, version): (&String, &u64)| self.record.lock().progress.get(kind).is_some_and(|at| at < version);
        while read.iter().any(lags) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Argo CD's script must come to Flux's verdict.
    fn judge_samples(&self) {
        let samples = std::mem::take(&mut self.record.lock().samples);
        // Claims get the script that Corbel's own kinds have.
        let common = self.scripts.find(&json!({"apiVersion": corbel_api::API_VERSION, "kind": "Composition"})).unwrap();
        let cases: Vec<_> =
            samples.iter().map(|object| (self.scripts.find(object).unwrap_or(common), object)).collect();
        let healths = if cases.is_empty() { Vec::new() } else { self.scripts.run(&cases) };
        for (object, health) in samples.iter().zip(healths) {
            let agreeing: &[&str] = match kstatus::verdict(object) {
                Verdict::Current => &["Healthy"],
                Verdict::Failed => &["Degraded"],
                Verdict::InProgress => &["Progressing", "Suspended"],
                Verdict::Terminating => &["Progressing"],
            };
            if !agreeing.iter().any(|status| health.starts_with(status)) {
                self.record.lock().blame(object, &format!("Argo CD and Flux disagree about it ({health})"));
            }
        }
    }
}

impl Sandbox {
    /// Waits until the witness has seen all that this test has read, which must be of the kinds that it watches.
    pub(crate) async fn witnessed(&self) {
        let Testimony { record, read, .. } = &self.testimony;
        let has_seen = |(kind, version): (&String, &u64)| record.lock().progress.get(kind) >= Some(version);
        self.eventually("the witness has caught up", async || read.lock().unwrap().iter().all(has_seen), |all| *all)
            .await;
    }
}

impl Drop for Testimony {
    fn drop(&mut self) {
        let has_failed = std::thread::panicking();
        if !has_failed {
            self.catch_up();
            self.judge_samples();
        }
        let Record { views, breaches, .. } = &mut *self.record.lock();
        views.remove(views.iter().position(|view| *view == self.namespace).unwrap());
        // What no running test answers for falls to this one, so that nothing is lost whichever test ends last.
        let is_ours = |(place, _): &mut (String, String)| !views.iter().any(|view| place.contains(view.as_str()));
        let ours: Vec<String> = breaches.extract_if(.., is_ours).map(|(_, breach)| breach).collect();
        assert!(has_failed || ours.is_empty(), "a status would mislead GitOps tools:\n{}", ours.join("\n"));
    }
}

impl Record {
    fn take(&mut self, mut object: Value) {
        let (version, uid) = (version_of(&object), object["metadata"]["uid"].to_string());
        self.progress.entry(kind_of(&object)).and_modify(|highest| *highest = version.max(*highest));
        let earlier = self.latest.get(&uid).copied();
        if earlier.is_some_and(|(earlier, _)| earlier >= version) || has_staged_status(&object) {
            return;
        }
        self.latest.insert(uid, (version, object["status"]["observedGeneration"].as_i64()));
        object["metadata"]["managedFields"].take();
        if let Some(rule) = kstatus::breach(&object, earlier.and_then(|(_, observed)| observed)) {
            self.blame(&object, rule);
        }
        let (reason, phase) = (&condition(&object, "Ready")["reason"], &object["status"]["rollout"]["phase"]);
        if self.shapes.insert(format!("{} {:?} {reason} {phase}", kind_of(&object), kstatus::verdict(&object))) {
            self.samples.push(object);
        }
    }

    fn blame(&mut self, object: &Value, rule: &str) {
        let metadata = &object["metadata"];
        let place = metadata["namespace"].as_str().or(metadata["name"].as_str()).unwrap_or_default();
        let (name, generation) = (&metadata["name"], &metadata["generation"]);
        let breach =
            format!("{} {name} in {place} at generation {generation}: {rule}: {}", object["kind"], object["status"]);
        self.breaches.push((place.to_owned(), breach));
    }
}

/// Keeps a watch on each of Corbel's kinds that has a status, and on each kind of claim.
async fn watch_kinds(cluster: Cluster, record: Shared) {
    let Ok(crds) = cluster.api(CRD.0, CRD.1, None).await else { return };
    let mut watches = HashMap::new();
    background::follow(crds, |crd, is_deletion| {
        let Some(resource) = watched_resource(&crd) else { return };
        let kind = format!("{}.{}", resource.kind, resource.group);
        if is_deletion {
            watches.remove(&kind);
            record.lock().progress.remove(&kind);
        } else if watches.get(&kind).is_none_or(|(version, _)| *version != resource.version) {
            record.lock().progress.entry(kind.clone()).or_default();
            let (api, record) = (Api::all_with(cluster.client(), &resource), record.clone());
            let watch = tokio::spawn(background::follow(api, move |object, _| record.lock().take(object)));
            watches.insert(kind, (resource.version, AbortOnDropHandle::new(watch)));
        }
    })
    .await;
}

fn watched_resource(crd: &Value) -> Option<ApiResource> {
    let spec = &crd["spec"];
    let stored = spec["versions"].as_array()?.iter().find(|version| version["storage"] == true)?;
    let kind =
        GroupVersionKind::gvk(spec["group"].as_str()?, stored["name"].as_str()?, spec["names"]["kind"].as_str()?);
    let is_ours = kind.group.ends_with("corbel.dev") || crd["metadata"]["labels"][keys::DEFINITION].is_string();
    let is_served = condition(crd, "Established")["status"] == "True";
    let resource = ApiResource::from_gvk_with_plural(&kind, spec["names"]["plural"].as_str()?);
    (is_ours && is_served && stored["subresources"]["status"].is_object()).then_some(resource)
}

/// Whether a test has written the status, in the place of a controller.
fn has_staged_status(object: &Value) -> bool {
    let mut managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    managers.any(|entry| entry["subresource"] == "status" && entry["manager"] != keys::FIELD_MANAGER)
}

fn kind_of(object: &Value) -> String {
    let group = object["apiVersion"].as_str().and_then(|text| text.split('/').next());
    format!("{}.{}", object["kind"].as_str().unwrap_or_default(), group.unwrap_or_default())
}

fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse().ok()).unwrap_or_default()
}
