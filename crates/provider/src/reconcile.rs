//! What becomes of a key from the queue: a pass, a move to another shard, or tidying up after an object that is gone.

use std::{sync::Arc, time::Duration};

use corbel_api::{Object, ObjectKey, naming::ClaimRef};
use corbel_runtime::{Lease, Next, Placement};

use crate::{
    config,
    controller::Controller,
    error::Result,
    managed::FINALIZER,
    pass::{self, memory::Memory},
    provider::Provider,
    secrets::Secrets,
};

/// No watch says that an object has gone from another shard.
const RECHECK_ELSEWHERE: Duration = Duration::from_secs(30);

pub(crate) async fn reconcile<P: Provider>(controller: Arc<Controller<P>>, key: ObjectKey) -> Next {
    let object = controller.objects.get(&key).filter(|object| !object.is_deleting() || object.has_finalizer(FINALIZER));
    let Some(object) = object else { return forget(&controller, key).await.unwrap_or(Next::Backoff) };
    let memory = controller.memories.lock().get(&key).filter(|memory| memory.uid == object.uid()).cloned();
    match place(&controller, &object, memory.as_ref()).await {
        Ok(Placement::Left) => {
            controller.memories.lock().remove(&key);
            controller.shared.runtime.forget_reads(&controller.queue.waker(&key));
            controller.shared.usage.changed.notify_one();
            Next::Idle
        }
        Ok(placement) => {
            let mut memory = memory.unwrap_or_else(|| Memory::of(&object));
            let next = pass::run(&controller, object, &mut memory).await;
            controller.memories.lock().insert(key, memory);
            placement.next(next, controller.shared.options.poll_interval)
        }
        Err(error) => {
            tracing::debug!(?object, %error, "its shard is not settled");
            Next::Backoff
        }
    }
}

/// To the shard that an object goes to, it is as after a restart.
async fn place<P: Provider>(controller: &Controller<P>, object: &Object, memory: Option<&Memory>) -> Result<Placement> {
    let Some(shard) = controller.shared.runtime.shard() else { return Ok(Placement::Home) };
    let (shared, waker) = (&controller.shared, controller.queue.waker(&object.key()));
    // A config that is being deleted would take no finalizer from the other shard.
    let may_leave = async {
        let resolved = config::resolve::<P>(&shared.runtime, &waker, object).await;
        !object.is_deleting()
            && !memory.is_some_and(Memory::has_unstored)
            && !resolved.is_ok_and(|(_, credentials)| credentials.is_going())
    };
    let controllers = Lease::controllers_of(&shared.group);
    let placement = shard.place(&shared.runtime, controllers, &controller.objects, object, may_leave).await?;
    if placement == Placement::Left || memory.is_some() || !object.has_finalizer(FINALIZER) {
        return Ok(placement);
    }
    // It may have come from another shard, which now lets go of its config. Its pass may not get as far as holding that.
    if let Ok((_, credentials)) = config::resolve::<P>(&shared.runtime, &waker, object).await {
        shared.usage.hold(&credentials).await?;
    }
    if !controller.start.covers(object) {
        let connection_secret = object["spec"]["writeConnectionSecretToRef"]["name"].as_str();
        Secrets::of(&shared.runtime, &shared.secrets, waker, object).refresh(connection_secret).await?;
    }
    Ok(placement)
}

async fn forget<P: Provider>(controller: &Controller<P>, key: ObjectKey) -> Result<Next> {
    let (shared, waker, objects) = (&controller.shared, controller.queue.waker(&key), controller.objects.api());
    shared.runtime.forget_reads(&waker);
    // Every shard hears of every Secret, and the default one sees to those whose object nobody has seen go.
    if shared.runtime.is_named_shard() && !controller.memories.lock().contains_key(&key) {
        return Ok(Next::Idle);
    }
    let owner = ClaimRef { kind: objects.type_ref().group_kind(), key: key.clone() };
    let elsewhere = shared.runtime.shard().map(|_| objects);
    let is_wanted_gone =
        Secrets::owned_by(&shared.runtime, &shared.secrets, waker, owner).let_state_go(elsewhere).await?;
    controller.memories.lock().remove(&key);
    Ok(if is_wanted_gone { Next::After(RECHECK_ELSEWHERE) } else { Next::Idle })
}
