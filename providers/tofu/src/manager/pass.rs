//! One pass over one Provider.

use std::{sync::Arc, time::Duration};

use corbel_api::{CommonStatus, Health, Object, ObjectKey, Reason};
use corbel_runtime::{Next, Severity, Shard};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Manager, crds::type_of, follower, group::Group, key, upgrade};
use crate::{
    api::{ProviderSpec, ProviderStatus, Release},
    package::InstallError,
    program::Program,
};

const FINALIZER: &str = "tofu.corbel.dev/provider";
/// Nothing tells this controller when the last object of a kind goes, or an apply ends.
const RECHECK: Duration = Duration::from_secs(5);

struct Pass<'a> {
    manager: &'a Manager,
    /// As of this pass's last write.
    object: Object,
    status: ProviderStatus,
    group: &'a mut Option<Group>,
}

pub(super) async fn run(manager: Arc<Manager>, key: ObjectKey) -> Next {
    // A download takes as long as it takes.
    corbel_runtime::step_aside();
    let group = manager.groups.lock().entry(key.clone()).or_default().clone();
    let group = &mut *group.lock().await;
    let Some(object) = manager.providers.get(&key).filter(|it| !it.is_deleting() || it.has_finalizer(FINALIZER)) else {
        Group::end(group).await;
        manager.groups.lock().remove(&key);
        manager.runtime.forget_reads(&manager.queue.waker(&key));
        return Next::Idle;
    };
    if manager.runtime.is_named_shard() {
        let Err(health) = follower::follow(&manager, &object, group).await else { return Next::Idle };
        let shard = manager.runtime.shard().and_then(Shard::name).unwrap_or_default();
        let note = format!("the shard {shard} cannot run it yet: {}", health.message());
        tracing::warn!(provider = object.name(), "{note}");
        manager.runtime.event(&object, Severity::Warning, health.reason().as_str(), &note).await;
        return Next::Backoff;
    }
    let status = ProviderStatus::deserialize(&object["status"]).unwrap_or_default();
    let mut pass = Pass { manager: &manager, object, status, group };
    let health = match pass.converge().await {
        Ok(None) => return Next::After(Duration::ZERO),
        Ok(Some(health)) | Err(health) => health,
    };
    match (pass.report(&health).await, health) {
        (Ok(()), Health::Ready) => Next::Idle,
        (Ok(()), Health::Progressing { .. } | Health::Stalled { reason: Reason::HasObjects, .. }) => {
            Next::After(RECHECK)
        }
        _ => Next::Backoff,
    }
}

impl Pass<'_> {
    /// Returns nothing once the Provider has been let go.
    async fn converge(&mut self) -> Result<Option<Health>, Health> {
        let Manager { runtime, providers, .. } = self.manager;
        let failed = |error: corbel_runtime::Error| error.health();
        let spec = ProviderSpec::deserialize(&self.object["spec"])
            .map_err(|it| Health::stalled(Reason::InvalidSpec, it.to_string()))?;
        let crds = self.manager.crds().await.map_err(failed)?;
        let existing = crds.of(self.object.name());
        let is_done = self.object.is_deleting() && existing.is_empty();
        self.object = providers.set_finalizer(&self.object, FINALIZER, !is_done).await.map_err(failed)?;
        if is_done {
            return Ok(None);
        }

        // What cannot be installed holds up neither the kinds that run nor a deletion.
        let mut verdicts =
            Vec::from_iter(self.install(&spec, &existing).await.err().filter(|_| !self.object.is_deleting()));
        let wanted: Vec<&str> = spec.kinds.iter().map(String::as_str).filter(|_| !self.object.is_deleting()).collect();
        let (staying, leaving): (Vec<&Object>, Vec<&Object>) = existing.iter().partition(|crd| match type_of(crd) {
            Some(name) => wanted.contains(&name),
            // Objects that are on their way out still need their config.
            None => !self.object.is_deleting() || existing.len() > 1,
        });
        if let Some(group) = self.group.as_mut() {
            let types: Vec<&str> =
                staying.iter().chain(&leaving).filter_map(|crd| type_of(crd)).chain(wanted.clone()).collect();
            let lacking = group.keep(&types);
            if let Some(name) = wanted.iter().find(|name| lacking.contains(name)) {
                let Release { source, version, .. } = &group.program.pinned.release;
                let message = format!("{source} {version} has no type {name}, or another type has its kind's name");
                verdicts.push(Health::stalled(Reason::UnknownType, message));
            }
            for (type_name, crd) in group.crds() {
                let type_name = type_name.as_deref();
                let is_in_use = existing.iter().any(|it| type_of(it) == type_name && !it.is_deleting());
                if type_name.map_or(!self.object.is_deleting(), |name| wanted.contains(&name)) || is_in_use {
                    verdicts.push(crds.ensure(self.object.name(), type_name, crd).await.unwrap_or_else(failed));
                }
            }
            group.take_up(&crds.of(self.object.name()));
        }
        for crd in leaving {
            verdicts.push(crds.retire(runtime, crd).await.unwrap_or_else(failed));
        }
        let gravity = |health: &Health| match health {
            Health::Stalled { .. } => 0,
            Health::Retrying { .. } => 1,
            Health::Progressing { .. } => 2,
            Health::Ready | Health::Paused => 3,
        };
        Ok(Some(verdicts.into_iter().min_by_key(gravity).unwrap_or(Health::Ready)))
    }

    /// Has the release of the spec run, or else the one that was installed before.
    async fn install(&mut self, spec: &ProviderSpec, crds: &[Object]) -> Result<(), Health> {
        let Manager { runtime, namespace, queue, .. } = self.manager;
        let in_use = self.group.as_ref().map(|group| group.key.as_str());
        let key = key::ensure(runtime, namespace, in_use, &queue.waker(&self.object.key())).await?;
        let earlier = self.status.installed.clone().filter(|earlier| earlier.release != spec.release);
        if let (None, Some(earlier)) = (&self.group, &earlier) {
            match Program::install(&earlier.release, &earlier.pin_for(&earlier.release)).await {
                Ok(program) => self.start(spec, program.into(), key.clone()).await,
                Err(error) => {
                    tracing::warn!(provider = self.object.name(), %error, "the earlier release is not to be had")
                }
            }
        }

        let pinned = if spec.checksums.is_empty() {
            self.status.installed.iter().flat_map(|it| it.pin_for(&spec.release)).collect()
        } else {
            spec.checksums.clone()
        };
        let running = self.group.as_ref().map(|group| group.program.clone());
        let program = match running.clone().filter(|it| it.pinned.release == spec.release && it.has_one_of(&pinned)) {
            Some(program) => program,
            None => Program::install(&spec.release, &pinned).await.map_err(health_of)?.into(),
        };
        if let Some(group) = self.group.as_ref() {
            if Arc::ptr_eq(&group.program, &program) && group.key == key && group.marks_in == spec.marks_in {
                self.status.installed = Some(program.pinned.clone());
                return Ok(());
            }
            group.may_restart()?;
        }
        if self.status.installed.as_ref() != Some(&program.pinned) {
            upgrade::check(runtime, crds, running.as_deref(), &program).await?;
            // No state may be written by a release that a restart would not come back to.
            self.status.installed = Some(program.pinned.clone());
            self.report(&Health::progressing(Reason::Starting, "the provider is starting"))
                .await
                .map_err(|it| it.health())?;
        }
        self.start(spec, program, key).await;
        Ok(())
    }

    async fn start(&mut self, spec: &ProviderSpec, program: Arc<Program>, key: String) {
        Group::end(self.group).await;
        let Manager { runtime, options, .. } = self.manager;
        *self.group = Some(Group::start(self.object.name(), program, key, spec.marks_in.clone(), runtime, options));
    }

    async fn report(&mut self, health: &Health) -> Result<(), corbel_runtime::Error> {
        self.status.common = CommonStatus::derive(&self.object, health, Timestamp::now());
        self.object = self.manager.providers.set_status(&self.object, json!(self.status)).await?;
        Ok(())
    }
}

fn health_of(error: InstallError) -> Health {
    match error {
        InstallError::Unavailable(message) => Health::retrying(Reason::InstallFailed, message),
        InstallError::Invalid(message) => Health::stalled(Reason::InstallFailed, message),
        InstallError::Mismatch(message) => Health::stalled(Reason::ChecksumMismatch, message),
    }
}
