//! Carries out a plan's writes to children.

use corbel_api::{Health, keys};
use corbel_compose::{Action, Write};
use corbel_runtime::{Error, Severity};
use futures::{StreamExt, stream};

use super::pass::Pass;

const WRITES_AT_ONCE: usize = 8;

impl Pass<'_> {
    /// Sends independent writes side by side, and notes each result for the next plan.
    pub(super) async fn carry_out(&mut self, actions: Vec<Action>) -> Result<(), Error> {
        let (repeated, actions): (Vec<Action>, Vec<Action>) =
            actions.into_iter().partition(|action| self.repeats(action));
        for Action { address, .. } in repeated {
            let health = Health::retrying("NotKept", format!("{address} does not keep what is written to it"));
            self.facts.refused.insert(address, health);
        }
        let writes: Vec<_> = actions.iter().map(|action| self.send(action)).collect();
        let results: Vec<Result<(), Error>> = stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await;
        for (action, result) in actions.iter().zip(results) {
            self.note(action, result).await?;
        }
        self.written = actions;
        Ok(())
    }

    fn repeats(&self, action: &Action) -> bool {
        let earlier = self.written.iter().find(|earlier| earlier.address == action.address);
        earlier.is_some_and(|earlier| match (&earlier.write, &action.write) {
            (Write::Repair(_, earlier), Write::Repair(_, body)) => earlier == body,
            (earlier, write) => earlier == write,
        })
    }

    async fn send(&self, Action { address, write, .. }: &Action) -> Result<(), Error> {
        let cache = self.controller.children.cache(&address.type_ref).await?;
        match write {
            Write::Create(body) => cache.create(body.clone()).await.map(drop),
            Write::Update(child, body) | Write::Repair(child, body) => cache.apply(child, body.clone()).await.map(drop),
            Write::Adopt(child, patch) | Write::Release(child, patch) => {
                cache.patch(child, patch.clone()).await.map(drop)
            }
            Write::Delete(child, patch) => {
                if let Some(patch) = patch {
                    cache.patch(child, patch.clone()).await?;
                }
                if child.is_deleting() { Ok(()) } else { cache.delete(child).await }
            }
        }
    }

    async fn note(&mut self, action: &Action, result: Result<(), Error>) -> Result<(), Error> {
        let address = action.address.clone();
        match (&action.write, result) {
            (Write::Delete(child, _), Ok(())) if child.label(keys::CLAIM_ID).is_some() => {
                self.facts.live.insert(address, None);
                self.announce(action).await;
            }
            (_, Ok(())) => {
                self.facts.live.remove(&address);
                self.announce(action).await;
            }
            // The name is taken: by a stranger, or by a child that the cache has yet to show.
            (Write::Create(_), Err(Error::Conflict(_))) => {
                let holder = self.read_live(&address).await?;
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
    async fn announce(&self, Action { address, write, resource }: &Action) {
        let (reason, what) = match write {
            Write::Repair(..) => ("Repaired", "was edited by someone else, and is repaired"),
            Write::Release(child, _) if child.is_deleting() => ("Released", "was deleted; what it stands for is kept"),
            Write::Release(..) => ("Released", "is left running"),
            Write::Adopt(..) => ("Adopted", "belongs to this claim again"),
            Write::Delete(child, _) if child.annotation(keys::STATEFUL) == Some("true") => ("Deleted", "is deleted"),
            _ => return,
        };
        let note = format!("{resource}: {address} {what}");
        tracing::info!(claim = ?self.claim, "{note}");
        self.controller.platform.runtime.event(&self.claim, Severity::Normal, reason, &note).await;
    }
}
