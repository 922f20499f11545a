//! The running kinds of one Provider.

use std::{collections::BTreeMap, sync::Arc};

use corbel_api::{Health, Object, Reason};
use corbel_provider::{DynamicKind, Kinds, Options};
use corbel_runtime::{Election, Runtime};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::crds::{is_established, type_of};
use crate::{
    api::group_of,
    model::openapi::{self, Side},
    pool::Pool,
    program::Program,
    resource::{ResourceKind, Seal},
};

/// A process is idle when no object has needed it for this many poll intervals.
const IDLE_POLLS: u32 = 2;

pub(super) struct Group {
    name: String,
    pub(super) program: Arc<Program>,
    pub(super) key: String,
    pub(super) marks_in: Option<String>,
    pool: Pool,
    /// By type, each with whether its controller runs.
    types: BTreeMap<String, (Arc<ResourceKind>, bool)>,
    running: Kinds<Pool>,
    is_config_served: CancellationToken,
    stop: DropGuard,
    task: JoinHandle<()>,
}

fn group_of_kinds(name: &str, program: &Program) -> Kinds<Pool> {
    Kinds::in_group(&group_of(name), openapi::properties(&program.config, Side::Config))
}

/// The CRD of the config of the Provider called `name`, and then one for each kind.
pub(crate) fn crds_of<'a>(
    name: &str,
    program: &Program,
    kinds: impl Iterator<Item = &'a Arc<ResourceKind>>,
) -> Vec<Value> {
    let group = group_of_kinds(name, program);
    kinds.for_each(|kind| group.register(kind.clone()));
    let mut crds = group.crds();
    // The plural of `AccessLevel` would otherwise be the singular of `AccessLevels`. kubectl takes the kind anyway.
    for names in crds.iter_mut().map(|crd| &mut crd.spec.names).filter(|names| names.kind.ends_with('s')) {
        names.singular = Some(names.plural.clone());
    }
    crds.iter().map(|crd| json!(crd)).collect()
}

impl Group {
    pub(super) fn start(
        name: &str,
        program: Arc<Program>,
        key: String,
        marks_in: Option<String>,
        runtime: &Runtime,
        options: &Options,
    ) -> Self {
        let (stop, is_config_served) = (options.stop.child_token(), CancellationToken::new());
        let (running, pool) = (group_of_kinds(name, &program), Pool::new(program.clone(), stop.clone()));
        let serve =
            running.clone().run(pool.clone(), runtime.clone(), Options { stop: stop.clone(), ..options.clone() });
        let (processes, idle) = (pool.clone(), options.poll_interval * IDLE_POLLS);
        let may_start = stop.clone().run_until_cancelled_owned(is_config_served.clone().cancelled_owned());
        let task = tokio::spawn(Election::fenced(async move {
            may_start.await;
            tokio::select! {
                () = serve => {}
                () = processes.end_idle_processes(idle) => {}
            }
        }));
        let (name, types, stop) = (name.to_owned(), BTreeMap::new(), stop.drop_guard());
        Self { name, program, key, marks_in, pool, types, running, is_config_served, stop, task }
    }

    /// Has these types and no others. Returns those that it cannot have.
    pub(super) fn keep<'a>(&mut self, types: &[&'a str]) -> Vec<&'a str> {
        for (_, (kind, _)) in self.types.extract_if(.., |name, _| !types.contains(&name.as_str())) {
            self.running.remove(&kind.description().kind);
        }
        let mut lacking = Vec::new();
        for name in types {
            if self.types.contains_key(*name) {
                continue;
            }
            match ResourceKind::new(&self.program, name, self.marks_in.as_deref(), Seal::new(&self.key)) {
                // Of two types with one kind's name, the first keeps it.
                Some(kind)
                    if self.types.values().all(|(it, _)| it.description().plural != kind.description().plural) =>
                {
                    self.types.insert((*name).to_owned(), (kind.into(), false));
                }
                _ => lacking.push(*name),
            }
        }
        lacking
    }

    /// Each CRD, with its type unless it is the config's.
    pub(super) fn crds(&self) -> Vec<(Option<String>, Value)> {
        let types = [None].into_iter().chain(self.types.keys().cloned().map(Some));
        types.zip(crds_of(&self.name, &self.program, self.types.values().map(|(kind, _)| kind))).collect()
    }

    /// Starts what has waited for these CRDs, of types and of the config, to be established.
    pub(super) fn take_up(&mut self, crds: &[Object]) {
        for crd in crds.iter().filter(|crd| is_established(crd)) {
            match type_of(crd).map(|name| self.types.get_mut(name)) {
                None => self.is_config_served.cancel(),
                Some(Some((kind, is_running @ false))) => {
                    self.running.register(kind.clone());
                    *is_running = true;
                }
                Some(_) => {}
            }
        }
    }

    /// Fails while a change is under way, which a restart would cut short.
    pub(super) fn may_restart(&self) -> Result<(), Health> {
        match self.pool.applying() {
            0 => Ok(()),
            count => {
                Err(Health::progressing(Reason::Waiting, format!("the restart waits for {count} changes under way")))
            }
        }
    }

    /// Stops a group, and waits until its passes have wound up.
    pub(super) async fn end(group: &mut Option<Self>) {
        if let Some(Self { stop, task, .. }) = group.take() {
            drop(stop);
            let _ = task.await;
        }
    }
}
