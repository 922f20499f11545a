//! Creating a resource, and keeping it as its spec says.

use std::sync::atomic::Ordering;

use corbel_api::{Effect, Happening, Health, HistoryEntry, Reason, keys};
use corbel_runtime::Severity;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Pass,
    memory::{is_ready, is_within},
    require_fresh,
};
use crate::{
    change::describe,
    context::{Context, State},
    controller::HAS_MET_ANOTHER_CLUSTER,
    credentials::Credentials,
    dynamic::{Call, Description, Found, Request},
    error::{Error, Result},
    managed::Action,
    marks::{Marks, Ownership},
    provider::Provider,
    secrets::Secrets,
};

/// A value that the external system spells in a way of its own would otherwise be written for ever.
const FUTILE_UPDATES: u32 = 3;

impl<P: Provider> Pass<'_, P> {
    pub(super) async fn create(&mut self, cx: &Call<'_, P>, credentials: &Credentials) -> Result<Health> {
        require_fresh(cx)?;
        let creating = creating(cx.name);
        if is_within(self.memory.created, P::READ_LAG) && self.recorded_name().is_none() {
            return Ok(creating);
        }
        if let Some(recorded) = self.recorded_name().filter(|_| !self.spec.only_observes()) {
            self.require_same_location(&recorded)?;
            let is_replaced = self.is_replacement_approved();
            if self.about.stateful && !is_replaced {
                let whole = if self.object.annotation(keys::CLAIM).is_some() { "the claim" } else { "this object" };
                let message = format!(
                    "{recorded} existed and is gone. It is not created again empty: restore it under that name, or \
                     delete {whole} and apply it again"
                );
                return Err(Error::stop(Reason::Vanished, message));
            }
            if self.status.at_provider.take().is_some() && !is_replaced {
                self.report_drift(&format!("{recorded} is gone, and is created again")).await;
                self.memory.last_write = None;
            }
        }
        if !self.spec.allows(Action::Create) {
            let message = format!("{} does not exist, and managementPolicies do not allow Create", cx.name);
            return Err(Error::stop(Reason::NotFound, message));
        }
        let lost = self.recorded_name().filter(|_| !self.is_replacement_approved());
        let copy = self.copy_to_restore(cx).await?;
        let cx = &Context { restore_from: copy.as_deref(), ..*cx };
        self.register(cx, credentials, false).await?;
        let password = self.first_password().await?;
        let version = password.as_ref().map(|password| password.version().to_owned());
        let marks = Marks { password_version: version, ..cx.marks.clone() };
        let what = format!("create {:?}", marks.password_version);
        match self.send(cx, &what, [Request::Create(&marks, password.as_ref())]).await {
            Ok(false) => {}
            Ok(true) => {
                self.memory.created = Some(Instant::now());
                self.memory.in_sync_at = None;
                if let Some(lost) = lost {
                    let (what, cause) = (format!("{lost}, again"), "its deletion by someone else");
                    self.status.history.add(HistoryEntry::new(Timestamp::now(), Happening::Created, &what, cause));
                }
                let source = cx.restore_from.map(|copy| format!(", from {copy}")).unwrap_or_default();
                // An object's first status says as much, if that is Ready.
                if !self.is_state_read || self.object.condition("Ready").is_some() {
                    self.event(Severity::Normal, "Created", &format!("asked for {}{source}", cx.name)).await;
                }
            }
            Err(error) => {
                match error {
                    Error::Retry { .. } => self.memory.perhaps_created = Some(Instant::now()),
                    Error::Stop { .. } => self.memory.perhaps_created = None,
                    Error::Wait { .. } => {}
                }
                return Err(error);
            }
        }
        Ok(creating)
    }

    pub(super) async fn converge(
        &mut self,
        cx: &Call<'_, P>,
        credentials: &Credentials,
        observed: Found<P>,
    ) -> Result<Health> {
        let ownership = match cx.predecessor.filter(|it| it.owner == observed.marks.owner) {
            Some(it) if it.holder == observed.marks.holder || it.part_of.is_some() => Ownership::HandedOver,
            Some(_) => Ownership::HeldElsewhere,
            None => cx.marks.ownership_of(&observed.marks),
        };
        if ownership == Ownership::HeldElsewhere {
            HAS_MET_ANOTHER_CLUSTER.store(true, Ordering::Relaxed);
        }
        self.check_access(cx, ownership, &observed.marks)?;
        // An earlier object's resource is not this one's to miss once it is gone.
        if observed.state == State::Deleting && self.recorded_name().is_none() {
            return Ok(unready(cx.name, &observed.state));
        }
        self.register(cx, credentials, true).await?;
        self.note(cx, &observed);
        if ownership != Ownership::Ours && !self.spec.only_observes() {
            return self.take(cx, ownership, &observed).await;
        }

        if let Some(state) = self.kind.state(&observed).filter(|_| !self.spec.only_observes()) {
            self.secrets.store_state(state).await?;
            self.secrets.drop_kept_state().await?;
        }
        if let Some(inherited) = &self.inherited {
            inherited.delete_all().await?;
        }

        // Trouble with the password or a Secret holds up no other change, nor the other way round.
        let access = self.provide_access(cx, &observed).await;
        if let Ok(Some(health)) = access {
            return Ok(health);
        }
        if let Some(health) = self.update(cx, &observed).await? {
            return Ok(health);
        }
        let health = match &observed.state {
            State::Available => Health::Ready,
            State::Busy(_) if is_ready(&self.object) => Health::Ready,
            state => unready(cx.name, state),
        };
        if health == Health::Ready {
            access?;
            self.memory.last_write = None;
        }
        Ok(health)
    }

    /// Even a look at another tenant's resource would tell too much.
    fn check_access(&self, cx: &Call<'_, P>, ownership: Ownership, found: &Marks) -> Result<()> {
        let (name, only_observes) = (cx.name, self.spec.only_observes());
        match ownership {
            Ownership::Foreign if !(only_observes && cx.marks.same_tenant(found)) => {
                let owner = found.owner.as_deref().filter(|_| cx.marks.same_tenant(found));
                let owner = owner.unwrap_or("an object in another namespace or installation");
                Err(Error::stop(Reason::OwnershipConflict, format!("{name} belongs to {owner}, so it is left alone")))
            }
            Ownership::Unmarked if !only_observes && !cx.may_adopt => {
                let message = format!(
                    "{name} exists and Corbel did not create it, so it is left alone; to adopt it, set allowAdoption \
                     in the provider config"
                );
                Err(Error::stop(Reason::OwnershipConflict, message))
            }
            _ => Ok(()),
        }
    }

    /// Adopts an unmarked resource, or takes one over from another cluster. Only the marks change.
    pub(super) async fn take(&mut self, cx: &Call<'_, P>, from: Ownership, observed: &Found<P>) -> Result<Health> {
        let adopted = from == Ownership::Unmarked;
        if adopted {
            refuse_replacement(self.about, observed)?;
        } else if from == Ownership::HeldElsewhere && !self.controller.shared.options.take_over {
            let holder = observed.marks.holder.as_deref().unwrap_or("unknown");
            let message = format!(
                "another cluster ({holder}) holds {}, so it is only observed; `corbel run --take-over` claims it",
                cx.name
            );
            return Err(Error::stop(Reason::HeldElsewhere, message));
        }
        // Whoever uses the password goes on working through a move.
        if let Some(keyring) =
            self.inherited.as_ref().and_then(Secrets::keyring).filter(|_| self.secrets.keyring().is_none())
        {
            self.secrets.store(&keyring).await?;
        }
        if let Some(state) = cx.state {
            self.secrets.store_state(state.to_owned()).await?;
        }
        let marks = Marks {
            adopted: adopted || observed.marks.adopted,
            password_version: observed.marks.password_version.clone(),
            ..cx.marks.clone()
        };
        let reason = if adopted { Reason::Adopted } else { Reason::TakenOver };
        let message = format!("{} now belongs to this object in this cluster", cx.name);
        if self.send(cx, "mark", [Request::Mark(observed, &marks)]).await? {
            self.event(Severity::Normal, reason.as_str(), &message).await;
        }
        Ok(Health::progressing(reason, message))
    }

    /// Asks for what differs. It returns nothing if there is nothing to ask for.
    pub(super) async fn update(&mut self, cx: &Call<'_, P>, observed: &Found<P>) -> Result<Option<Health>> {
        if !observed.state.accepts_changes() {
            // Being busy shows that the last write has arrived.
            self.memory.last_write = None;
        }
        if observed.differences.is_empty() || !self.spec.allows(Action::Update) {
            if observed.differences.is_empty() && observed.state == State::Available {
                (self.memory.in_sync_at, self.memory.futile) = (Some(self.object.generation()), None);
            }
            return Ok(None);
        }
        require_fresh(cx)?;
        let differences = describe(&observed.differences);
        // A kind may also list a follow-up of its own, such as a reboot.
        let of_the_spec = observed.differences.iter().any(|one| self.about.effect_of(&one.field).is_some());
        if self.memory.in_sync_at.take() == Some(self.object.generation()) && of_the_spec {
            self.report_drift(&format!("{} was changed elsewhere: {differences}", cx.name)).await;
        }
        if !observed.state.accepts_changes() {
            return Ok(Some(unready(cx.name, &observed.state)));
        }
        refuse_replacement(self.about, observed)?;
        if let Some(replacement) = self.kind.replacement(observed) {
            return self.replace(cx, observed, &replacement).await;
        }
        let attempt = format!("{} {differences}", self.object.generation());
        let earlier = self.memory.futile.as_ref().filter(|(what, _)| *what == attempt).map_or(0, |(_, count)| *count);
        let is_unseen = self.memory.last_write.as_ref().is_some_and(|last| is_within(Some(last.at), P::READ_LAG));
        if earlier >= FUTILE_UPDATES && !is_unseen {
            let message = format!(
                "{} has accepted a change {earlier} times, and still {differences}. It may ignore the change, or \
                 spell the value in its own way; to try again, change any annotation",
                cx.name
            );
            return Err(Error::stop(Reason::NotKept, message));
        }
        if self.send(cx, &format!("update {differences}"), [Request::Update(observed)]).await? {
            self.memory.futile = Some((attempt, earlier + 1));
        }
        Ok(Some(Health::progressing(Reason::Updating, format!("{} is being changed: {differences}", cx.name))))
    }
}

fn refuse_replacement<P: Provider>(kind: &Description, observed: &Found<P>) -> Result<()> {
    let refused = observed.differences.iter().filter(|one| kind.effect_of(&one.field) == Some(Effect::Refused));
    match describe(refused) {
        none if none.is_empty() => Ok(()),
        refused => Err(Error::stop(Reason::Immutable, format!("{refused}; only a replacement could change that"))),
    }
}

pub(super) fn creating(name: &str) -> Health {
    Health::progressing(Reason::Creating, format!("{name} is being created"))
}

pub(super) fn unready(name: &str, state: &State) -> Health {
    match state {
        State::Available => Health::progressing(Reason::Unavailable, format!("{name} is not complete yet")),
        State::Busy(what) => Health::progressing(Reason::Busy, format!("{name} is {what}")),
        State::Unavailable(what) => Health::progressing(Reason::Unavailable, format!("{name} is {what}")),
        State::Incomplete(what) => Health::progressing(Reason::Incomplete, format!("{name} is {what}")),
        State::Deleting => Health::progressing(Reason::Deleting, format!("{name} is being deleted")),
        State::Impaired(what) | State::Broken(what) => Health::stalled(Reason::Unusable, format!("{name} is {what}")),
    }
}
