//! One story from start to end, with at most one fault in each life cycle, and the checks after each.

use std::collections::BTreeMap;
use std::fmt;

use kube::api::{Api, DeleteParams, DynamicObject, ListParams, Patch, PatchParams};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::fault::Fault;
use super::rig::{Rig, SHARED_COMPOSITION};
use super::state::{self, DATABASES, IN_RDS, REVISION, ROLES};
use super::story::{LifeCycle, SHARED, Scene, Story};
use super::wire::{Target, Write};
use crate::support::stores::RECORD;
use crate::support::{COMPOSITION, NAMESPACE, Sandbox, name_of, poll};

/// What a life cycle does without faults.
pub(super) struct CleanRun {
    pub(super) writes: Vec<Write>,
    state: Value,
    tally: BTreeMap<String, u32>,
}

/// One fault at one write of one life cycle.
#[derive(Clone)]
pub(super) struct Trial {
    pub(super) story: &'static Story,
    pub(super) life_cycle: LifeCycle,
    pub(super) fault: Fault,
    pub(super) write: Write,
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{:?}/{:?} at {}", self.story.name, self.life_cycle, self.fault, self.write)
    }
}

pub(super) struct Play<'a> {
    story: &'static Story,
    rig: &'a mut Rig,
    sandbox: &'a Sandbox,
    scene: Box<dyn Scene + 'a>,
}

impl<'a> Play<'a> {
    /// Removes by force whatever earlier plays have left. `sandbox` is a view of the story's namespace.
    pub(super) async fn open(story: &'static Story, rig: &'a mut Rig, sandbox: &'a Sandbox) -> Self {
        let scene = story.scene(sandbox);
        rig.kill();
        (rig.elects, rig.is_legacy) = (false, story.is_legacy());
        rig.wire.reset();
        rig.wire.drained().await;
        scene.clear().await;
        clear_cluster(sandbox).await;
        clear_providers(sandbox).await;
        rig.start().await;
        rig.take_log();
        scene.prepare().await;
        for composition in sandbox.list(COMPOSITION).await {
            sandbox.ready(COMPOSITION, name_of(&composition)).await;
        }
        rig.until_idle(&[]).await;
        rig.wire.reset();
        Self { story, rig, sandbox, scene }
    }

    /// Goes through a life cycle on the way to a later one.
    pub(super) async fn pass(&mut self, life_cycle: LifeCycle) {
        self.scene.begin(life_cycle).await;
        let objects = self.scene.until_done(life_cycle).await;
        self.rig.until_idle(&objects).await;
        self.scene.use_stores(life_cycle).await;
    }

    pub(super) async fn record(&mut self, life_cycle: LifeCycle) -> CleanRun {
        self.rig.wire.take_writes();
        self.pass(life_cycle).await;
        let run = CleanRun {
            writes: self.rig.wire.take_writes(),
            state: self.scene.state().await,
            tally: self.rig.wire.tally(),
        };
        self.rig.check_secrecy().await;
        self.rig.check_rest(&self.scene.objects().await).await;
        run
    }

    /// Returns whether the fault struck. A write that depends on timing, such as a passing status, may not come.
    pub(super) async fn replay(&mut self, trial: &Trial, clean: &CleanRun) -> bool {
        let Trial { life_cycle, fault, write, .. } = trial.clone();
        if fault == Fault::FrozenLeader {
            self.rig.restart_as_leader().await;
            self.rig.until_idle(&self.reconciled().await).await;
        }
        self.rig.wire.take_writes();
        let trap = self.rig.wire.trap(move |seen| (&seen.what, seen.repeats) == (&write.what, write.repeats));
        self.scene.begin(life_cycle).await;
        let ended = async { self.rig.until_idle(&self.scene.until_done(life_cycle).await).await };
        let held = tokio::select! {
            biased;
            held = trap => held.ok(),
            () = ended => None,
        };
        let has_struck = held.is_some();
        let frozen = match held {
            Some(held) => fault.strike(held, self.rig, self.story.region).await,
            None => None,
        };

        self.scene.until_done(life_cycle).await;
        let objects = self.reconciled().await;
        self.rig.until_idle(&objects).await;
        if let Some(mut frozen) = frozen {
            self.rig.wire.take_writes();
            let begun = frozen.writes();
            frozen.signal(Signal::CONT);
            frozen.ended().await;
            assert_eq!(frozen.writes(), begun, "the old leader began a write");
            // The freeze may have caught a request on its way out, which then holds only for the version that it names.
            let mut arrived = self.rig.wire.take_writes();
            arrived.retain(|write| write.guarded.is_none());
            assert_eq!(arrived, [], "the old leader went on writing");
        }
        self.rig.wire.refuse(Target::Kubernetes, Default::default(), 0);
        if let Err(state) = poll(async || self.scene.state().await, |state| *state == clean.state).await {
            panic!("the end state differs:\n{}", state::difference(&clean.state, &state));
        }
        self.scene.use_stores(life_cycle).await;
        self.rig.check_secrecy().await;
        self.rig.check_rest(&objects).await;
        let (clean, tally) = (json!(clean.tally), json!(self.rig.wire.tally()));
        assert!(tally == clean, "creates and deletes differ:\n{}", state::difference(&clean, &tally));
        has_struck
    }

    /// The objects that get a pass when Corbel starts.
    async fn reconciled(&self) -> Vec<Value> {
        [self.scene.objects().await, self.sandbox.list(COMPOSITION).await].concat()
    }
}

async fn strip_finalizers(api: &Api<DynamicObject>, name: &str) {
    let patch = Patch::Merge(json!({"metadata": {"finalizers": null, "labels": {"corbel.dev/in-use": null}}}));
    // The garbage collector may be faster.
    let _ = api.patch(name, &PatchParams::default(), &patch).await;
}

async fn clear_cluster(sandbox: &Sandbox) {
    let cluster = &sandbox.cluster;
    sandbox.api(RECORD).await.delete_collection(&DeleteParams::default(), &ListParams::default()).await.unwrap();
    for (version, kind) in state::namespaced_kinds() {
        let everywhere = cluster.api(version, kind, None).await.unwrap();
        for object in everywhere.list_metadata(&ListParams::default()).await.unwrap() {
            let (namespace, name) = (object.metadata.namespace.unwrap(), object.metadata.name.unwrap());
            let api = cluster.api(version, kind, Some(&namespace)).await.unwrap();
            if object.metadata.finalizers.is_some() {
                strip_finalizers(&api, &name).await;
            }
            if name != state::ADMIN_SECRET {
                let _ = api.delete(&name, &DeleteParams::default()).await;
            }
        }
    }
    for kind in [state::AWS_CONFIG, state::POSTGRES_CONFIG] {
        strip_finalizers(&sandbox.api(kind).await, "default").await;
    }
    if sandbox.get(COMPOSITION, SHARED).await["spec"]["rollout"].is_object() {
        sandbox.delete(COMPOSITION, SHARED).await;
        let revisions = ListParams::default().labels(&format!("{}={SHARED}", corbel_api::keys::COMPOSITION));
        sandbox.api(REVISION).await.delete_collection(&DeleteParams::default(), &revisions).await.unwrap();
        sandbox.apply(SHARED_COMPOSITION).await;
    }
    let name = &sandbox.namespace;
    sandbox.until(NAMESPACE, name, "is not being deleted", |found| found["status"]["phase"] != "Terminating").await;
    sandbox.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await;
}

async fn clear_providers(sandbox: &Sandbox) {
    for region in ["us-east-1", super::rig::REGION_OF_MASTER_USERS] {
        let aws = sandbox.aws().in_region(region);
        for (plural, id, _) in IN_RDS {
            for item in state::in_rds(&aws, plural).await {
                let name = item[id].as_str().unwrap();
                match plural {
                    "DBSubnetGroups" => drop(aws.rds("DeleteDBSubnetGroup", &[(id, name)]).await.unwrap()),
                    _ => aws.vanish(name).await.unwrap(),
                }
            }
        }
        for url in state::queues(&aws).await {
            aws.sqs("DeleteQueue", json!({"QueueUrl": url})).await.unwrap();
        }
    }
    let aws = sandbox.aws().in_region(super::rig::REGION_OF_MASTER_USERS);
    for bucket in state::buckets(&aws).await {
        let versions = aws.s3("GET", &format!("{bucket}?versions"), "").await.unwrap();
        for version in versions.split("<VersionId>").skip(1).filter_map(|rest| rest.split('<').next()) {
            aws.s3("DELETE", &format!("{bucket}/note?versionId={version}"), "").await.unwrap();
        }
        aws.s3("DELETE", &bucket, "").await.unwrap();
    }
    for (listing, kind, how) in [(DATABASES, "DATABASE", "(FORCE)"), (ROLES, "ROLE", "")] {
        for row in sandbox.as_superuser("postgres", listing).await.lines() {
            sandbox
                .as_superuser("postgres", &format!("DROP {kind} \"{}\" {how}", row.split('|').next().unwrap()))
                .await;
        }
    }
}
