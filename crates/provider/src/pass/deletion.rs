//! Deleting a resource, or leaving it running.

use corbel_api::{Disposal, Health, ObjectKey, Reason, TypeRef, keys};
use corbel_runtime::Severity;

use super::{Outcome, Pass, memory::is_within};
use crate::{
    context::State,
    dynamic::{Call, Found, Request},
    error::Result,
    managed::FINALIZER,
    marks::{Ownership, whole_of},
    provider::Provider,
};

impl<P: Provider> Pass<'_, P> {
    pub(super) fn is_due_for_deletion(&self) -> bool {
        self.object.is_deleting() && !self.object.has_finalizer(keys::COMPOSED_FINALIZER)
    }

    /// Ends a deletion that needs no call, and so no credentials. Releasing is the way out when those are lost.
    pub(super) async fn finish_unconnected(&mut self) -> Result<Option<Outcome>> {
        let disposal = Disposal::of(&self.object);
        if disposal != Some(Disposal::Forget) && self.must_release().await? {
            return self.release().await.map(Some);
        }
        if whole_of(&self.object).is_some() || disposal == Some(Disposal::Forget) {
            self.secrets.delete_all().await?;
            return self.finish().await.map(Some);
        }
        Ok(None)
    }

    async fn must_release(&self) -> Result<bool> {
        if self.spec.orphans() || self.object.is_released() && Disposal::of(&self.object) != Some(Disposal::Close) {
            return Ok(true);
        }
        // Uninstalling deletes the CRD and with it every object. A cache could show the second before the first.
        let crds = TypeRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let name = format!("{}.{}", self.about.plural, self.controller.shared.group);
        let crd = self.controller.shared.runtime.api(&crds).await?.get(&ObjectKey::new(None, &name)).await?;
        Ok(crd.is_none_or(|crd| crd.is_deleting()))
    }

    /// Leaves the resource and its Secrets for an object of the same name to find.
    async fn release(&mut self) -> Result<Outcome> {
        if self.spec.only_observes() && self.secrets.keyring().is_none() {
            self.secrets.prune(None).await?;
        }
        self.finish().await
    }

    pub(super) async fn wind_down(&mut self, cx: &Call<'_, P>, observed: Option<Found<P>>) -> Result<Outcome> {
        let ownership = observed.as_ref().map(|observed| cx.marks.ownership_of(&observed.marks));
        if let Some(observed) = observed.as_ref().filter(|_| ownership == Some(Ownership::Ours)) {
            self.note(cx, observed);
        }
        if !self.is_due_for_deletion() {
            // What goes first may be waiting for a change to this one, such as a lifted protection.
            if let Some(observed) = observed.filter(|_| ownership == Some(Ownership::Ours))
                && let Some(health) = self.update(cx, &observed).await?
            {
                return Ok(Outcome::Report(health));
            }
            let message = "the object is being deleted, and waits for its claim to say what becomes of the resource";
            return Ok(Outcome::Report(Health::progressing(Reason::WaitingForClaim, message)));
        }

        let (Some(observed), Some(ownership)) = (observed, ownership) else {
            let unseen_create = self.memory.created.filter(|_| self.recorded_name().is_none());
            if is_within(unseen_create.max(self.memory.perhaps_created), P::READ_LAG) {
                let message = format!("{} may have been created a moment ago, and is deleted if it shows up", cx.name);
                return Ok(Outcome::Report(Health::progressing(Reason::Deleting, message)));
            }
            self.require_same_location(cx.name)?;
            self.note_what_is_left(cx, false).await?;
            self.secrets.delete_all().await?;
            return self.finish().await;
        };
        match ownership {
            Ownership::Ours => {}
            Ownership::HeldElsewhere if self.controller.shared.options.take_over => {
                return self.take(cx, ownership, &observed).await.map(Outcome::Report);
            }
            _ => {
                self.event(Severity::Warning, "LeftAlone", &format!("{} is not this object's to delete", cx.name))
                    .await;
                self.note_what_is_left(cx, false).await?;
                return self.finish().await;
            }
        }
        let deleting = Health::progressing(Reason::Deleting, format!("{} is being deleted", cx.name));
        // Its Secrets stay, so that the same password works when the resource is opened again.
        if Disposal::of(&self.object) == Some(Disposal::Close) && observed.state != State::Deleting {
            self.write(cx, Request::Close(&observed)).await?;
            if let Some(state) = self.kind.state(&observed) {
                self.secrets.keep_state(&state).await?;
            }
            self.note_what_is_left(cx, true).await?;
            return self.finish().await;
        }
        // The stored status is all that will know the name of the snapshot.
        if cx.previous.is_none() && self.object.annotation(keys::RETAINED_IN).is_some() {
            return Ok(Outcome::Report(deleting));
        }
        if observed.state != State::Deleting {
            let what = format!("delete {:?} {:?} {}", observed.state, observed.differences, cx.discards);
            if self.send(cx, &what, [Request::Delete(&observed)]).await? {
                self.event(Severity::Normal, "Deleted", &format!("asked for {} to be deleted", cx.name)).await;
            }
        }
        Ok(Outcome::Report(deleting))
    }

    async fn finish(&mut self) -> Result<Outcome> {
        self.controller.objects.set_finalizer(&self.object, FINALIZER, false).await?;
        self.controller.shared.usage.changed.notify_one();
        // If this fails, the next pass finds the object gone and tries again.
        let _ = self.secrets.let_state_go(None).await;
        Ok(Outcome::Finished)
    }
}
