//! A change that needs the resource deleted and created anew. It is never made without a person's consent.

use corbel_api::{Happening, Health, HistoryEntry, Reason, keys::APPROVE_REPLACEMENT};
use corbel_runtime::Severity;
use jiff::Timestamp;

use super::Pass;
use crate::{
    dynamic::{Call, Found, Replacement, Request},
    error::{Error, Result},
    managed::Action,
    provider::Provider,
};

impl<P: Provider> Pass<'_, P> {
    /// The status keeps naming the replacement until the new resource has been seen, so this outlasts a crash.
    pub(super) fn is_replacement_approved(&self) -> bool {
        self.status
            .replacement
            .as_deref()
            .is_some_and(|token| self.object.annotation(APPROVE_REPLACEMENT) == Some(token))
    }

    /// Deletes the resource if that is approved. A later pass finds it absent, and creates the new one.
    pub(super) async fn replace(
        &mut self,
        cx: &Call<'_, P>,
        observed: &Found<P>,
        replacement: &Replacement,
    ) -> Result<Option<Health>> {
        if self.object.is_deleting() {
            return Ok(None);
        }
        let need = format!("a change of {} needs {} deleted and created anew", replacement.fields.join(", "), cx.name);
        if self.spec.orphans() || !self.spec.allows(Action::Create) {
            self.status.replacement = None;
            let message = format!("{need}, which deletionPolicy or managementPolicies do not allow");
            return Err(Error::stop(Reason::ReplacementHeld, message));
        }
        if !self.is_replacement_approved() {
            let (object, group) = (&self.object, &self.controller.shared.group);
            let message = format!(
                "{need}{}. Undo it, or run: corbel approve --replacement -n {} {}.{group} {}",
                if self.about.stateful { ", which loses its data" } else { "" },
                object.namespace().unwrap_or_default(),
                self.about.plural,
                object.name(),
            );
            return Err(Error::stop(Reason::ReplacementHeld, message));
        }
        let approval = self.object.last_writer(&["metadata", "annotations", APPROVE_REPLACEMENT]);
        let (approver, approved) = approval.unwrap_or(("someone", Timestamp::UNIX_EPOCH));
        if self.status.history.entries().iter().all(|it| it.event != Happening::Replaced || it.time < approved) {
            let (what, cause) =
                (format!("{}, for {}", cx.name, replacement.fields.join(", ")), format!("approved by {approver}"));
            self.status.history.add(HistoryEntry::new(
                Timestamp::now().max(approved),
                Happening::Replaced,
                &what,
                &cause,
            ));
        }
        if self.send(cx, &format!("replace {}", replacement.token), [Request::Delete(observed)]).await? {
            self.event(Severity::Normal, "Replacing", &format!("{need}, as approved")).await;
        }
        Ok(Some(Health::progressing(Reason::Updating, format!("{} is being replaced", cx.name))))
    }
}
