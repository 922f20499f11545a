//! A named shard runs the release and the kinds that the default shard has installed, and writes nothing of a Provider's.

use corbel_api::{Health, Object, Reason};
use serde::Deserialize;

use super::{Manager, crds::type_of, group::Group, key};
use crate::{api::ProviderStatus, program::Program};

/// Fails with what it waits for.
pub(super) async fn follow(manager: &Manager, provider: &Object, group: &mut Option<Group>) -> Result<(), Health> {
    let Manager { runtime, options, namespace, queue, .. } = manager;
    let crds = manager.crds().await.map_err(|error| error.health())?.of(provider.name());
    let Some(installed) = ProviderStatus::deserialize(&provider["status"]).unwrap_or_default().installed else {
        return Ok(());
    };
    let Some(key) = key::read(runtime, namespace, &queue.waker(&provider.key())).await? else { return Ok(()) };
    let marks_in = provider["spec"]["marksIn"].as_str().map(str::to_owned);
    let is_current =
        |it: &Group| it.program.pinned.release == installed.release && it.key == key && it.marks_in == marks_in;
    if !group.as_ref().is_some_and(is_current) {
        let program = Program::install(&installed.release, &installed.pin_for(&installed.release)).await;
        let program = program.map_err(|error| Health::retrying(Reason::InstallFailed, error.to_string()))?;
        group.as_ref().map_or(Ok(()), Group::may_restart)?;
        Group::end(group).await;
        *group = Some(Group::start(provider.name(), program.into(), key, marks_in, runtime, options));
    }
    if let Some(group) = group {
        group.keep(&Vec::from_iter(crds.iter().filter_map(type_of)));
        group.take_up(&crds);
    }
    Ok(())
}
