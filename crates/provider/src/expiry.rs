//! Deletes what a `RetainedClaim` says is due. No object stands for it any longer: its namespace may be gone.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use corbel_api::{
    Expiry, LeftAs, Leftover, Object, ObjectKey, OnClaimDeletion, Reason, RecordPhase, RetainedClaim,
    RetainedClaimSpec, Start, TypeRef,
};
use corbel_runtime::{Cache, Next, Queue, Waker};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    adopted, config,
    context::{Context, State},
    controller::Controller,
    dynamic::{Call, Request},
    error::{Error, Result},
    marks::{Marks, Ownership, whole_of},
    pass::writes::write_in_turn,
    provider::Provider,
    secrets::Secrets,
    start::synced_cache,
};

const CONCURRENCY: usize = 4;

/// The object that `item` records, as far as a provider reads it.
pub(crate) fn stand_in(item: &Leftover) -> Object {
    let part = |name: &str| item.object.get(name);
    let metadata = json!({
        "namespace": item.namespace,
        "name": item.name,
        "uid": item.uid,
        "annotations": part("annotations"),
        "deletionTimestamp": "",
    });
    let TypeRef { api_version, kind } = &item.type_ref;
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": part("spec")}).into()
}

/// Runs until `stop`. The kind's own controller does not wait for the right to read records.
pub(crate) async fn run<P: Provider>(controller: Arc<Controller<P>>, stop: &CancellationToken) {
    let (shared, kind) = (&controller.shared, TypeRef::of::<RetainedClaim>());
    let Some(records) = stop.run_until_cancelled(synced_cache(&shared.runtime, &kind, None)).await else { return };
    let queue = Queue::of(&kind);
    let _subscription = records.subscribe({
        let (queue, served) = (queue.clone(), controller.objects.api().type_ref().clone());
        move |change| {
            if due(&served, &change.object()).is_some() {
                queue.add(change.key.clone());
            }
        }
    });
    let pass = |key: ObjectKey| {
        let (controller, records, waker) = (controller.clone(), records.clone(), queue.waker(&key));
        async move {
            let next = reconcile(&controller, &records, &key, &waker).await;
            controller.shared.runtime.forget_reads(&waker);
            next
        }
    };
    queue.run(CONCURRENCY, stop, pass).await;
}

/// The record's spec, and the positions of this kind's items that are due, if there are any.
fn due(kind: &TypeRef, record: &Object) -> Option<(RetainedClaimSpec, Vec<usize>)> {
    if record["spec"]["phase"] != json!(RecordPhase::Expiring) {
        return None;
    }
    let spec = RetainedClaimSpec::deserialize(&record["spec"]).ok()?;
    let is_due = |at: &usize| spec.resources[*at].expiry == Some(Expiry::Due) && spec.resources[*at].type_ref == *kind;
    let positions: Vec<usize> = (0..spec.resources.len()).filter(is_due).collect();
    (!positions.is_empty()).then_some((spec, positions))
}

enum Progress {
    /// Nothing of this owner's is left.
    Done,
    UnderWay,
    /// It stays, in this way and for this reason.
    Stays(Expiry, String),
}

async fn reconcile<P: Provider>(controller: &Controller<P>, records: &Cache, key: &ObjectKey, waker: &Waker) -> Next {
    // Someone may have deleted the record in order to keep what it lists.
    let Ok(record) = records.refresh(key).await else { return Next::Backoff };
    let Some((record, (stored, positions))) =
        record.and_then(|it| Some((it.clone(), due(controller.objects.api().type_ref(), &it)?)))
    else {
        return Next::Idle;
    };
    let mut spec = stored.clone();
    for at in positions.into_iter().rev() {
        let item = &mut spec.resources[at];
        match dispose(controller, item, stored.purge, waker).await {
            Ok(Progress::Done) => drop(spec.resources.remove(at)),
            Ok(Progress::UnderWay) => item.message.clear(),
            Ok(Progress::Stays(expiry, message)) => {
                (item.expiry, item.message) = (Some(expiry), message);
                // A purge would only ask again, or forget the resource unseen.
                spec.purge = false;
            }
            Err(error) => item.message = error.to_string(),
        }
    }
    if spec != stored {
        let patch = json!({"spec": {"resources": spec.resources, "purge": spec.purge.then_some(true)}});
        if let Err(error) = records.patch(&record, patch).await {
            tracing::debug!(%key, %error, "the record is read again");
        }
    }
    Next::Backoff
}

async fn dispose<P: Provider>(
    controller: &Controller<P>,
    item: &mut Leftover,
    purges: bool,
    waker: &Waker,
) -> Result<Progress> {
    let (shared, object) = (&controller.shared, stand_in(item));
    let (kind, about) = (&*controller.kind, controller.kind.description());
    let spec =
        adopted::spec_of(about, &object, &Start::default()).and_then(|it| kind.read(&it.for_provider).and(Ok(it)));
    let spec = spec.map_err(|error| Error::stop(Reason::InvalidSpec, error.to_string()))?;
    let successor = controller.objects.api().get(&object.key()).await?;
    let secrets = Secrets::of(&shared.runtime, &shared.secrets, waker.clone(), &object);
    let is_only_a_copy =
        item.state == LeftAs::Snapshot || item.copy.is_some() && about.on_claim_deletion == OnClaimDeletion::Keep;
    let name = match (&successor, item.external_name.clone()) {
        (Some(successor), _) if !is_only_a_copy => {
            return Ok(if successor.is_deleting() { Progress::UnderWay } else { Progress::Done });
        }
        (_, Some(name)) if whole_of(&object).is_none() => name,
        _ => return secrets.delete_all().await.map(|()| Progress::Done),
    };
    if spec.orphans() {
        return Ok(Progress::Stays(Expiry::Impossible, format!("its own spec says to leave {name} running")));
    }

    let (config, credentials) = match config::resolve::<P>(&shared.runtime, waker, &object).await {
        Err(error)
            if *error.reason() == Reason::NoProviderConfig && config::reference_of(&object).1.namespace.is_some() =>
        {
            return Ok(Progress::Stays(Expiry::Impossible, error.to_string()));
        }
        resolved => resolved?,
    };
    let connection = shared.provider.connect(&config.provider, &credentials).await?;
    let marks = Marks::of(shared.runtime.installation_id(), &shared.holder, &object);
    let state = secrets.state();
    let cx = Call {
        connection: &connection,
        object: &object,
        name: &name,
        parameters: &spec.for_provider,
        previous: None,
        marks: &marks,
        predecessor: None,
        may_adopt: false,
        restore_from: None,
        discards: purges,
        max_age: Duration::ZERO,
        state: state.as_deref(),
        is_state_read: false,
        inputs: &BTreeMap::new(),
    };
    let observed = match if is_only_a_copy { Ok(None) } else { kind.observe(&cx).await } {
        Err(Error::Stop { reason, message })
            if reason == Reason::BrokenState || !about.carries_marks && state.is_none() =>
        {
            return Ok(Progress::Stays(Expiry::Impossible, message));
        }
        observed => observed?,
    };
    if let Some(observed) = observed {
        return match marks.ownership_of(&observed.marks) {
            Ownership::Ours if observed.state == State::Deleting => Ok(Progress::UnderWay),
            Ownership::Ours => {
                let copy = kind.copy_name(&Context { previous: Some(&observed.at_provider), ..cx });
                let copy = copy.filter(|_| about.on_claim_deletion == OnClaimDeletion::Snapshot && !purges);
                // The snapshot is in the record before it exists.
                if copy.is_some() && copy != item.copy {
                    item.copy = copy;
                    return Ok(Progress::UnderWay);
                }
                let written = write_in_turn(kind, &cx, Request::Delete(&observed)).await;
                if let Some(new) = written.as_ref().ok().and_then(|it| it.state.clone()).filter(|_| state.is_some()) {
                    secrets.replace_kept_state(&new).await?;
                }
                match written.and_then(|written| written.failure.map_or(Ok(()), Err)) {
                    Err(Error::Stop { message, .. }) => Ok(Progress::Stays(Expiry::Never, message)),
                    result => result.map(|()| Progress::UnderWay),
                }
            }
            Ownership::HeldElsewhere => {
                Ok(Progress::Stays(Expiry::Impossible, format!("another cluster holds {name}")))
            }
            Ownership::Unmarked if !about.carries_marks => {
                Ok(Progress::Stays(Expiry::Impossible, format!("the state that showed whose {name} is has been lost")))
            }
            _ => Ok(Progress::Done),
        };
    }
    let copies = if item.copy.is_some() { kind.copies(&cx).await? } else { Vec::new() };
    if let Some(copy) = item.copy.clone().filter(|copy| copies.contains(copy)) {
        if about.on_claim_deletion == OnClaimDeletion::Snapshot && !purges {
            item.state = LeftAs::Snapshot;
            return Ok(Progress::Stays(Expiry::Archived, String::new()));
        }
        tracing::info!(kind = about.kind, name, copy, "deleting the copy that a claim has left");
        return kind.write(&cx, Request::DeleteCopy(&copy)).await.map(|_| Progress::UnderWay);
    }
    let seen = item.object.get("location").and_then(|it| it.as_str()).filter(|seen| !seen.is_empty());
    if let Some((seen, here)) = seen.zip(P::location(&connection, &object).await?).filter(|(a, b)| a != b) {
        let message = format!("{item} was left in {seen}, but the provider config now leads to {here}");
        return Ok(Progress::Stays(Expiry::Never, message));
    }
    if successor.is_none() {
        secrets.delete_all().await?;
    }
    Ok(Progress::Done)
}
