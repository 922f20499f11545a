//! Carries out a plan's writes to children.

use corbel_api::{Health, Object, Reason, keys};
use corbel_plan::{Action, Write};
use corbel_runtime::{Error, Severity, metrics};
use futures::{StreamExt, stream};

use super::{Work, pace::Pause, read_live, write_aside};

const WRITES_AT_ONCE: usize = 8;

impl Work<'_> {
    /// Sends independent writes side by side, and notes each result for the next plan.
    pub(crate) async fn carry_out(&mut self, owner: &Object, mut actions: Vec<Action>) -> Result<(), Error> {
        let pace = &self.children.pace;
        actions.retain(|action| self.may_go_on(action, pace.before(owner, action)));
        let (repeated, actions): (Vec<Action>, Vec<Action>) =
            actions.into_iter().partition(|action| self.repeats(action));
        for Action { address, .. } in repeated {
            let health = Health::retrying(Reason::NotKept, format!("{address} does not keep what is written to it"));
            self.facts.refused.insert(address, health);
        }
        let writes: Vec<_> = actions.iter().map(|action| self.send(action)).collect();
        let results: Vec<Result<Option<Object>, Error>> = stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await;
        for (action, result) in actions.iter().zip(results) {
            if result.is_ok() {
                self.may_go_on(action, pace.after(owner, action));
                self.announce(owner, action).await;
            }
            self.note(action, result).await?;
        }
        self.written = actions;
        Ok(())
    }

    /// A pause shows on the owner as a refused write does.
    fn may_go_on(&mut self, action: &Action, pause: Option<Pause>) -> bool {
        let Some(Pause { health, length }) = pause else { return true };
        self.facts.refused.insert(action.address.clone(), health);
        self.pause = Some(self.pause.map_or(length, |earlier| earlier.min(length)));
        false
    }

    fn repeats(&self, action: &Action) -> bool {
        let earlier = self.written.iter().find(|earlier| earlier.address == action.address);
        earlier.is_some_and(|earlier| match (&earlier.write, &action.write) {
            (Write::Repair(_, earlier), Write::Repair(_, body)) => earlier == body,
            (earlier, write) => earlier == write,
        })
    }

    /// Returns the child as written, unless it was deleted.
    async fn send(&self, Action { address, write, manner, .. }: &Action) -> Result<Option<Object>, Error> {
        if let Write::Aside(write) = write {
            return write_aside(self.runtime, self.records, address, write).await;
        }
        let cache = self.children.cache(&address.type_ref).await?.managed_by(manner.manager.as_deref());
        // Letting go reaches only what is the owner's already, and must not depend on rights that may be gone.
        let lets_go = matches!(write, Write::Release(..) | Write::Delete(..));
        let cache = cache.written_as(self.author.as_deref().filter(|_| !lets_go));
        match write {
            Write::Create(body) if manner.merges => cache.post(body).await.map(Some),
            Write::Create(body) => cache.create(body.clone()).await.map(Some),
            Write::Update(child, body) | Write::Repair(child, body) if !manner.merges => {
                cache.apply(child, body.clone()).await.map(Some)
            }
            Write::Update(child, patch)
            | Write::Repair(child, patch)
            | Write::Adopt(child, patch)
            | Write::Release(child, patch) => cache.patch(child, patch.clone()).await.map(Some),
            Write::Delete(child, patch) => {
                if let Some(patch) = patch {
                    cache.patch(child, patch.clone()).await?;
                }
                if !child.is_deleting() {
                    cache.delete_with(child, manner.in_foreground, manner.if_unchanged).await?;
                }
                Ok(None)
            }
            Write::Aside(_) => unreachable!("sent above"),
        }
    }

    async fn note(&mut self, action: &Action, result: Result<Option<Object>, Error>) -> Result<(), Error> {
        let (address, mark) = (action.address.clone(), self.children.mark);
        if let Ok(Some(child)) = &result {
            self.facts.created.extend(matches!(action.write, Write::Create(_)).then(|| address.clone()));
            self.versions.insert(address.clone(), child.resource_version().to_owned());
            self.replies.insert(child.uid().to_owned(), child.clone());
        }
        match (&action.write, result) {
            (Write::Aside(_), Ok(written)) => drop(self.facts.live.insert(address, written)),
            (Write::Delete(child, _), Ok(_)) if child.label(mark).is_some() => {
                drop(self.facts.live.insert(address, None))
            }
            // No cache will show an object without the mark.
            (_, Ok(Some(child))) if child.label(mark).is_none() => drop(self.facts.live.insert(address, Some(child))),
            (_, Ok(_)) => drop(self.facts.live.remove(&address)),
            // The name is taken: by a stranger, or by a child that the cache has yet to show.
            (Write::Create(_), Err(Error::Conflict(_))) => {
                let holder = read_live(self.runtime, &address).await?;
                self.facts.live.insert(address, holder);
            }
            (Write::Create(_), Err(error @ Error::NotFound(_))) => {
                drop(self.facts.refused.insert(address, error.health()))
            }
            (_, Err(error @ (Error::Conflict(_) | Error::NotFound(_)))) => return Err(error),
            (_, Err(error)) => drop(self.facts.refused.insert(address, error.health())),
        }
        Ok(())
    }

    /// Routine writes get no event: each would cost as much as the write itself.
    async fn announce(&self, owner: &Object, Action { address, write, resource, .. }: &Action) {
        let is_its_adoption =
            |earlier: &Action| earlier.address == *address && matches!(earlier.write, Write::Adopt(..));
        let (reason, what) = match write {
            // What an adopted child lacks is its new owner, which is nobody's edit.
            Write::Repair(..) if self.written.iter().any(is_its_adoption) => return,
            Write::Repair(..) => {
                metrics::drift(&owner.type_ref());
                ("Repaired", "was edited by someone else, and is repaired")
            }
            Write::Release(child, _) if child.is_deleting() => ("Released", "was deleted; what it stands for is kept"),
            Write::Release(..) => ("Released", "is left running"),
            Write::Adopt(..) => ("Adopted", "belongs to this claim again"),
            Write::Delete(child, _) if child.annotation(keys::STATEFUL) == Some("true") => ("Deleted", "is deleted"),
            _ => return,
        };
        let note = format!("{resource}: {address} {what}");
        tracing::info!(claim = ?owner, "{note}");
        self.runtime.event(owner, Severity::Normal, reason, &note).await;
    }
}
