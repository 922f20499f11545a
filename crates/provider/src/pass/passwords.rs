//! Keeping the password in force and the connection Secret complete.

use corbel_api::{Health, HistoryEntry, Reason};
use corbel_runtime::Severity;
use jiff::Timestamp;

use super::{Pass, converge::unready, require_fresh};
use crate::{
    dynamic::{Call, Found, Request},
    error::{Error, Result},
    managed::{Action, ROTATE_PASSWORD},
    marks::Marks,
    password::{Entry, Keyring, Password, PasswordSpec, Step, Wishes},
    provider::Provider,
};

impl<P: Provider> Pass<'_, P> {
    /// The password to create the resource with. It is stored before this returns.
    pub(super) async fn first_password(&mut self) -> Result<Option<Password>> {
        let Some(spec) = self.reading.password.clone() else { return Ok(None) };
        let wishes = self.wishes(&spec).await?;
        let still_wanted = |entry: &Entry| wishes.given.as_ref().is_none_or(|given| given == entry.password.expose());
        let entry = self.recall().map(|keyring| keyring.current).filter(still_wanted);
        let keyring = Keyring::of(entry.unwrap_or_else(|| Entry::new(None, &wishes)));
        self.store(&keyring).await?;
        Ok(Some(keyring.current.password))
    }

    /// Returns a verdict if it has just made a write, and fails unless password and Secret are as they should be.
    pub(super) async fn provide_access(&mut self, cx: &Call<'_, P>, observed: &Found<P>) -> Result<Option<Health>> {
        let marked = observed.marks.password_version.as_deref();
        let Some(spec) = self.reading.password.clone() else {
            self.status.password_version = None;
            return self.publish(cx, observed, None, None).await.map(|()| None);
        };
        let wishes = self.wishes(&spec).await?;
        if self.spec.only_observes() || observed.marks.adopted && marked.is_none() && !spec.reset_adopted {
            // The password is someone else's to set. One that is given, or was kept earlier, can still be published.
            let kept =
                self.recall().map(|keyring| keyring.current).filter(|entry| Some(entry.password.version()) == marked);
            let given = wishes.given.as_deref().map(|given| Password::new(None, Some(given)));
            let password = kept.as_ref().map(|entry| &entry.password).or(given.as_ref());
            return self.publish(cx, observed, password, kept.as_ref()).await.map(|()| None);
        }

        let mut keyring = self.recall().unwrap_or_else(|| Keyring::of(Entry::new(marked, &wishes)));
        self.store(&keyring).await?;
        let mut to_set = None;
        while observed.state.accepts_changes() && to_set.is_none() {
            match keyring.step(marked, &wishes) {
                Step::Rest => break,
                _ if !self.spec.allows(Action::Update) => {
                    let message = "managementPolicies do not allow setting the password";
                    return Err(Error::stop(Reason::PasswordOutdated, message));
                }
                Step::Set(password) => to_set = Some(password),
                Step::Store(changed) => {
                    require_fresh(cx)?;
                    keyring = *changed;
                    self.store(&keyring).await?;
                    if keyring.next.is_none() {
                        break;
                    }
                }
            }
        }
        let current = &keyring.current;
        let (version, was_in_force) = (current.password.version(), self.status.password_version.take());
        let in_force =
            marked == Some(version) && (observed.state.accepts_changes() || was_in_force.as_deref() == marked);
        let published = if in_force {
            let noted = self.status.history.entries();
            let is_news = |it: &HistoryEntry| was_in_force.as_deref() != marked && !noted.contains(it);
            if let Some(rotation) = current.rotation().filter(is_news) {
                self.status.history.add(rotation);
            }
            self.status.password_version = Some(version.to_owned());
            self.rotation_due_in = current.due_in(&wishes);
            self.publish(cx, observed, Some(&current.password), Some(current)).await
        } else {
            Err(incomplete(cx, observed))
        };
        let Some(password) = to_set else { return published.map(|()| None) };

        let marks = Marks { password_version: Some(password.version().to_owned()), ..observed.marks.clone() };
        let set_and_mark = [Request::SetPassword(observed, &password), Request::Mark(observed, &marks)];
        let message = format!("the password of {} is being set to version {}", cx.name, password.version());
        if self.send(cx, &format!("password {}", password.version()), set_and_mark).await? {
            self.event(Severity::Normal, "PasswordSet", &message).await;
        }
        Ok(Some(Health::progressing(Reason::SettingPassword, message)))
    }

    async fn publish(
        &self,
        cx: &Call<'_, P>,
        observed: &Found<P>,
        password: Option<&Password>,
        kept: Option<&Entry>,
    ) -> Result<()> {
        let name = self.spec.write_connection_secret_to_ref.as_ref().map(|reference| reference.name.as_str());
        if let Some(name) = name {
            let details = self.kind.connection_details(cx, observed, password).await?;
            self.secrets.publish(name, &details.ok_or_else(|| incomplete(cx, observed))?, kept).await?;
        }
        self.secrets.prune(name).await
    }

    async fn wishes(&mut self, spec: &PasswordSpec) -> Result<Wishes> {
        let given = match &spec.secret_ref {
            Some(reference) => Some(self.secrets.given(&reference.name, &reference.key).await?),
            None => None,
        };
        let request = self.object.annotation(ROTATE_PASSWORD).filter(|request| !request.is_empty());
        Ok(Wishes { given, request: request.map(str::to_owned), interval: spec.interval()?, now: Timestamp::now() })
    }

    /// The passwords, from wherever they have survived.
    fn recall(&self) -> Option<Keyring> {
        let stored = self.secrets.keyring().or_else(|| self.memory.keyring.clone());
        stored.or_else(|| self.secrets.published().map(Keyring::of))
    }

    async fn store(&mut self, keyring: &Keyring) -> Result<()> {
        let entries = keyring.next.iter().chain([&keyring.current]);
        self.hidden.extend(entries.map(|entry| entry.password.expose().to_owned()));
        self.secrets.store(keyring).await?;
        self.memory.keyring = Some(keyring.clone());
        Ok(())
    }
}

fn incomplete<P: Provider>(cx: &Call<'_, P>, observed: &Found<P>) -> Error {
    let health = unready(cx.name, &observed.state);
    Error::wait(health.reason().clone(), health.message())
}
