//! Writes to the external system, and what is stored before and after so that a crash loses no resource.

use std::{pin::pin, sync::atomic::Ordering, time::Duration};

use corbel_api::{Health, Reason, keys};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    Pass,
    converge::creating,
    memory::{Write, is_within},
    require_fresh,
};
use crate::{
    controller::HAS_MET_ANOTHER_CLUSTER,
    dynamic::{Call, DynamicKind, Found, Request, Search, Written},
    error::{Error, Result},
    managed::{Action, CREATE_PENDING},
    provider::Provider,
};

/// A slow write keeps its place in the queue for this long, which bounds how many start at once.
const TURN: Duration = Duration::from_secs(5);
/// A slow kind's create that ends within this time needs no status that says it is under way.
const MOMENT: Duration = Duration::from_secs(2);

/// Makes a write, which goes on beside the queue if it takes long.
pub(crate) async fn write_in_turn<P: Provider>(
    kind: &dyn DynamicKind<P>,
    cx: &Call<'_, P>,
    request: Request<'_, P>,
) -> Result<Written> {
    let deed = match request {
        Request::Delete(_) => Some("deleting its resource"),
        Request::Close(_) => Some("closing its resource, which is kept"),
        _ => None,
    };
    let (object, name, claim) = (cx.object, cx.name, cx.object.annotation(keys::CLAIM));
    let log = || deed.iter().for_each(|deed| tracing::info!(?object, claim, name, "{deed}"));
    let mut write = pin!(kind.write(cx, request));
    if !kind.description().is_slow {
        let result = write.await;
        // A write that waits or is refused has deleted nothing.
        if !matches!(result, Err(Error::Wait { .. } | Error::Stop { .. })) {
            log();
        }
        return result;
    }
    log();
    if let Ok(result) = timeout(TURN, &mut write).await {
        return result;
    }
    corbel_runtime::step_aside();
    write.await
}

impl<P: Provider> Pass<'_, P> {
    /// Makes writes in turn, and says whether it did. `what` tells them from others.
    ///
    /// An accepted write is not repeated while reads may lag, nor a refused one before the next poll.
    pub(super) async fn send<const N: usize>(
        &mut self,
        cx: &Call<'_, P>,
        what: &str,
        requests: [Request<'_, P>; N],
    ) -> Result<bool> {
        require_fresh(cx)?;
        let what = format!("{what} {} {} {}", cx.name, self.object.generation(), self.fingerprint);
        if let Some(last) = self.memory.last_write.as_ref().filter(|last| last.what == what) {
            let period = match last.result {
                Ok(()) => P::READ_LAG,
                Err(Error::Stop { .. }) => self.controller.shared.options.poll_interval,
                Err(_) => Duration::ZERO,
            };
            if is_within(Some(last.at), period) {
                return last.result.clone().map(|()| false);
            }
        }
        let mut result = Ok(());
        for request in requests {
            if result.is_ok() {
                result = self.write(cx, request).await;
            }
        }
        if result.is_ok() {
            self.memory.busy_since = None;
        }
        self.memory.last_write = Some(Write { what, at: Instant::now(), result: result.clone() });
        result.map(|()| true)
    }

    pub(super) async fn write(&mut self, cx: &Call<'_, P>, request: Request<'_, P>) -> Result<()> {
        let is_create = matches!(request, Request::Create(..));
        let under_way = match request {
            Request::Update(_) => Some((Reason::Updating, "changed")),
            Request::Delete(_) | Request::Close(_) => Some((Reason::Deleting, "deleted")),
            _ => None,
        };
        if let Some((reason, done)) = under_way.filter(|_| self.about.is_slow) {
            self.announce(Health::progressing(reason, format!("{} is being {done}", cx.name))).await?;
        }
        let is_pending = self.about.assigns_ids && is_create;
        if is_pending && !std::mem::take(&mut self.has_stored_intent) {
            let patch = json!({"metadata": {"annotations": {CREATE_PENDING: self.intent(cx)}}});
            self.object = self.controller.objects.patch(&self.object, patch).await?;
        }
        let mut write = pin!(write_in_turn(self.kind, cx, request));
        let result = if self.about.is_slow && is_create {
            // A resource that was there before may still show as Ready.
            let patience = if self.object.condition("Ready").is_none() { MOMENT } else { Duration::ZERO };
            match timeout(patience, &mut write).await {
                Ok(result) => result,
                // The create goes on whether or not the status can be written.
                Err(_) => tokio::join!(write, self.announce(creating(cx.name))).0,
            }
        } else {
            write.await
        };
        self.is_state_read = result.as_ref().is_ok_and(|written| written.is_read);
        self.memory.outcome = match &result {
            Ok(Written { id: None, state: None, failure: Some(_), .. }) => None,
            Ok(written) => Some(written.clone()),
            // It has created nothing, so nothing is pending.
            Err(Error::Wait { .. } | Error::Stop { .. }) if is_pending => Some(Written::default()),
            Err(_) => None,
        };
        self.store_outcome().await.and(result.and_then(|written| written.failure.map_or(Ok(()), Err)))
    }

    async fn announce(&mut self, health: Health) -> Result<()> {
        self.object = self.controller.write_status(&self.object, &mut self.status, &health).await?;
        Ok(())
    }

    /// The value of [`CREATE_PENDING`].
    pub(super) fn intent(&self, cx: &Call<'_, P>) -> String {
        let intent = self.kind.intent(cx).map(|intent| format!(" {intent}")).unwrap_or_default();
        format!("{:.0}{intent}", Timestamp::now())
    }

    /// The state comes first: once the id is stored, nothing would look for it again.
    pub(super) async fn store_outcome(&mut self) -> Result<()> {
        let Some(Written { id, state, .. }) = self.memory.outcome.clone() else { return Ok(()) };
        if let Some(state) = state {
            self.memory.unstored_state = match self.secrets.store_state(state.clone()).await {
                Err(Error::Wait { .. } | Error::Stop { .. }) if self.object.is_deleting() => Some(state),
                stored => stored.map(|()| None)?,
            };
        }
        if id.is_some() || self.object.annotation(CREATE_PENDING).is_some() {
            let mut annotations = json!({CREATE_PENDING: Value::Null});
            if let Some(id) = id {
                annotations[keys::EXTERNAL_NAME] = id.into();
                (annotations[keys::PROVISIONED], annotations[keys::APPROVE_REPLACEMENT]) = (Value::Null, Value::Null);
                // A resource that had the earlier id is gone, and this one has yet to be seen.
                (self.status.external_name, self.memory.perhaps_created) = (None, Some(Instant::now()));
            }
            // The object may have been edited during a long write.
            let (objects, patch) = (&self.controller.objects, json!({"metadata": {"annotations": annotations}}));
            match objects.patch(&self.object, patch.clone()).await {
                Err(corbel_runtime::Error::Conflict(_) | corbel_runtime::Error::NotFound(_)) => {
                    let current = objects.refresh(&self.object.key()).await?;
                    if let Some(current) = current.filter(|current| current.uid() == self.object.uid()) {
                        self.object = objects.patch(&current, patch).await?;
                    }
                    // This pass has read the spec as it was before.
                    self.is_state_read = false;
                }
                patched => self.object = patched?,
            }
        }
        self.memory.outcome = None;
        Ok(())
    }

    /// The resource, unless it is surely absent. An id that a create has not come back with is searched for.
    pub(super) async fn observe(&mut self, cx: &Call<'_, P>) -> Result<Option<Found<P>>> {
        let has_name = !self.about.assigns_ids || self.given_name().is_some();
        let found = if has_name { self.kind.observe(cx).await? } else { None };
        if found.is_some() && self.object.annotation(CREATE_PENDING).is_some() {
            // A person has said which it is.
            self.memory.outcome = Some(Written::default());
            self.store_outcome().await?;
        }
        if found.is_some() || !self.about.assigns_ids {
            return Ok(found);
        }
        let search = self.kind.search(cx).await?;
        let failure = self.memory.last_write.as_ref().and_then(|last| last.result.clone().err());
        match (search, self.object.annotation(CREATE_PENDING)) {
            (Search::Found(written), _) => {
                self.memory.outcome = Some(written);
                self.store_outcome().await?;
                // This is reported, since the stored status may still name an earlier resource.
                Err(Error::wait(Reason::Creating, "the resource has been found, and is read next"))
            }
            (Search::Impossible, Some(pending)) => {
                let message = format!(
                    "a create of {} may have succeeded{}. If it has, put the resource's id into the annotation {}, \
                     which needs allowAdoption unless it has its mark; if not, remove the annotation {CREATE_PENDING}",
                    pending.split(' ').next().unwrap_or_default(),
                    failure.map(|failure| format!(", although it ended with: {failure}")).unwrap_or_default(),
                    keys::EXTERNAL_NAME,
                );
                Err(Error::stop(Reason::CreateInterrupted, message))
            }
            (Search::Impossible, None) if self.may_follow_a_lost_cluster() => {
                self.status.may_exist = true;
                let message = format!(
                    "an earlier cluster may have created this resource, and it cannot be searched for. If it exists, \
                     put its id into the annotation {}, under allowAdoption; if not, annotate \
                     this object with {}=true",
                    keys::EXTERNAL_NAME,
                    keys::START_EMPTY,
                );
                Err(Error::stop(Reason::MayExist, message))
            }
            (_, pending) if (pending.is_some() || has_name) && is_within(self.memory.perhaps_created, P::READ_LAG) => {
                let waiting =
                    || Error::wait(Reason::Creating, format!("{} may have been created a moment ago", cx.name));
                Err(failure.unwrap_or_else(waiting))
            }
            _ => Ok(None),
        }
    }

    /// Whether the object is new here, and about to create, in a cluster that shows signs of having been rebuilt.
    fn may_follow_a_lost_cluster(&self) -> bool {
        (self.status.may_exist
            || self.controller.shared.options.take_over
            || HAS_MET_ANOTHER_CLUSTER.load(Ordering::Relaxed))
            && self.given_name().is_none()
            && self.spec.allows(Action::Create)
            && !self.object.is_deleting()
            && self.object.annotation(keys::START_EMPTY) != Some("true")
    }
}
