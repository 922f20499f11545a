//! An action in two steps: what it would do is shown, and then that very thing is done or nothing is.

use std::{cmp::Ordering, collections::BTreeSet, fmt, str::FromStr};

use corbel_api::{ClaimStatus, Composition, Erasure, Object, ObjectKey, Phase, RolloutStatus, TypeRef};

use super::{
    Command, approve_deletions, approve_erasures, approve_replacement, describe_replacement, held_replacement, place,
};
use crate::{
    Api, Cluster, Error, Result,
    composition::Lineage,
    counted,
    retained::{describe, held_resources},
};

/// What is to be done to an object.
#[derive(Clone, PartialEq)]
pub enum Act {
    /// Delete the claim's held resource that has this UID.
    Delete(String),
    /// Make the changes that a claim holds back, or that the claims of a composition do.
    Erase,
    /// Delete a managed resource, and create it anew.
    Replace,
    /// Command a composition's rollout.
    Steer(Command),
}

const NAMED: [(&str, Act); 5] = [
    ("erase", Act::Erase),
    ("replace", Act::Replace),
    ("promote", Act::Steer(Command::Promote)),
    ("pause", Act::Steer(Command::Pause)),
    ("abort", Act::Steer(Command::Abort)),
];

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delete(uid) => write!(f, "delete-{uid}"),
            _ => f.write_str(NAMED.iter().find(|(_, act)| act == self).map_or("", |(name, _)| name)),
        }
    }
}

impl FromStr for Act {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = NAMED.into_iter().find(|(name, _)| *name == text).map(|(_, act)| act);
        let act = named.or_else(|| Some(Self::Delete(text.strip_prefix("delete-")?.to_owned())));
        act.ok_or_else(|| Error::NotFound(format!("there is no action {text:?}")))
    }
}

/// What an action would do now.
pub struct Proposal {
    /// The action, as a command.
    pub title: String,
    /// What it destroys or moves.
    pub effects: Vec<String>,
    /// Whether any of that is lost for good.
    pub destroys: bool,
    /// Stands for the state that this was worked out from.
    pub seen: String,
    object: Object,
    erasures: BTreeSet<Erasure>,
}

impl Act {
    /// The commands that fit a rollout as it stands.
    pub fn fitting(rollout: &RolloutStatus) -> Vec<Self> {
        let fits = |command: &Command| command.apply(&mut rollout.clone(), &Default::default(), &[]).is_ok();
        let commands = [Command::Promote, Command::Pause, Command::Abort].into_iter().filter(fits);
        let commands = commands.filter(|command| *command != Command::Pause || !rollout.paused).map(Self::Steer);
        (rollout.phase == Phase::AwaitingApproval).then_some(Self::Erase).into_iter().chain(commands).collect()
    }
}

impl Proposal {
    /// Fails if there is nothing to do.
    pub async fn new(cluster: &Cluster, api: &Api, key: &ObjectKey, act: &Act) -> Result<Self> {
        let object = cluster.find(api, key).await?;
        let (effects, seen, erasures) = Default::default();
        let mut it = Self { title: String::new(), effects, destroys: true, seen, object, erasures };
        let is_composition = *api.type_ref() == TypeRef::of::<Composition>();
        match act {
            Act::Delete(uid) => it.delete(uid),
            Act::Erase if is_composition => it.erase(&Lineage::read(cluster, &key.name).await?.claims, true),
            Act::Erase => it.erase(&[it.object.clone()], false),
            Act::Replace => it.replace(),
            Act::Steer(command) if is_composition => it.steer(&Lineage::read(cluster, &key.name).await?, *command),
            Act::Steer(_) => {}
        }
        let nothing = || Error::Conflict(format!("{:?} does not wait for this, or no longer does", it.object));
        if it.effects.is_empty() { Err(nothing()) } else { Ok(it) }
    }

    fn delete(&mut self, uid: &str) {
        let Some(held) = held_resources(&self.object).into_iter().find(|it| it.uid.as_deref() == Some(uid)) else {
            return;
        };
        let outside = held.external_name.as_ref().map(|name| format!(", and {name} with it")).unwrap_or_default();
        self.title = format!("Delete {}", held.id());
        self.effects = vec![
            format!("{} {} is deleted{outside}.", held.type_ref.kind, held.name.as_deref().unwrap_or_default()),
            "It holds data. Putting it back into the composition afterwards gives an empty one.".to_owned(),
        ];
        self.seen = uid.to_owned();
    }

    fn erase(&mut self, claims: &[Object], reaches_all: bool) {
        for claim in claims {
            for erasure in ClaimStatus::of(claim).held_erasures {
                self.effects.push(format!("{claim:?}: {}", describe(&erasure)));
                self.erasures.insert(erasure);
            }
        }
        if reaches_all && !self.effects.is_empty() {
            let all = counted(claims.len(), "claim");
            self.effects
                .push(format!("The same changes are made in later waves without asking. The composition has {all}."));
        }
        self.title = "Erase data, or the way back to it".to_owned();
        self.seen = self.erasures.iter().map(|erasure| format!("{} ", erasure.id)).collect();
    }

    fn replace(&mut self) {
        let Some(token) = held_replacement(&self.object) else { return };
        (self.title, self.seen) = (format!("Replace {}", self.object.name()), token.to_owned());
        self.effects = describe_replacement(&self.object);
        self.effects.push("Whatever it holds is lost.".to_owned());
    }

    fn steer(&mut self, lineage: &Lineage, command: Command) {
        let Some(rollout) = lineage.rollout().filter(|it| Act::fitting(it).contains(&Act::Steer(command))) else {
            return;
        };
        let RolloutStatus { from, to, .. } = rollout;
        let claims = |count: u32| counted(count as usize, "claim");
        let (moved, left) = (claims(rollout.updated), claims(rollout.total.saturating_sub(rollout.updated)));
        (self.title, self.destroys, self.seen) = (format!("{command:?} the rollout"), false, place(rollout, command));
        let next = lineage.waves().into_iter().find(|wave| wave.place == Ordering::Greater);
        self.effects = match (command, rollout.phase) {
            (Command::Pause, _) => {
                vec![format!("{left} will stay on {from} until someone promotes. Those in flight go on.")]
            }
            (Command::Abort, _) => vec![
                format!("{moved} will move back from {to} to {from}."),
                "A claim stays where it is if going back would harm its data.".to_owned(),
            ],
            (_, phase) => {
                let now = match next {
                    _ if matches!(phase, Phase::RollingBack | Phase::RolledBack) => {
                        "The rollout, which was taken back, starts again from its first wave.".to_owned()
                    }
                    _ if phase == Phase::Halted => format!("The failure of {} is accepted.", claims(rollout.failed)),
                    Some(next) if phase == Phase::AwaitingPromotion && !rollout.paused => {
                        format!("The wave {} starts: {}.", next.name, next.terms)
                    }
                    _ => "The rollout goes on.".to_owned(),
                };
                vec![now, format!("Up to {left} will move from {from} to {to}, as far as the next gate.")]
            }
        };
    }

    /// Does it, unless it is no longer what was `seen`.
    pub async fn carry_out(self, cluster: &Cluster, api: &Api, act: &Act, seen: &str) -> Result<()> {
        if self.seen != seen {
            return Err(Error::Conflict(format!(
                "{:?} has changed since you looked, so nothing was done",
                self.object
            )));
        }
        match act {
            Act::Delete(uid) => approve_deletions(api, &self.object, [uid.as_str()].into_iter()).await,
            Act::Erase => approve_erasures(api, &self.object.key(), &self.erasures).await,
            Act::Replace => approve_replacement(api, &self.object).await,
            Act::Steer(command) => cluster.steer_from(self.object.name(), *command, Some(self.seen)).await.map(drop),
        }
    }
}
