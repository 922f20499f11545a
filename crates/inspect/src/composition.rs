//! A composition's revisions, how they differ, and the waves of its rollout.

use std::collections::HashMap;

use corbel_api::{
    Composition, CompositionRevision, LabelSelector, Object, ObjectKey, Phase, RolloutSpec, RolloutStatus, TypeRef,
    Wave, keys, naming,
};
use corbel_authoring::to_yaml;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::{Cluster, Error, Result, State, counted, status::Fleet, words::choices};

/// A composition, with its past.
pub struct Lineage {
    /// The object.
    pub object: Object,
    /// The same, read.
    pub composition: Composition,
    /// The earliest first.
    pub revisions: Vec<Revision>,
    /// The claims that use it, in outline.
    pub claims: Vec<Object>,
}

/// One version of a composition.
#[derive(Serialize)]
pub struct Revision {
    /// Its number.
    pub revision: i64,
    /// Its name.
    pub name: String,
    /// When it first appeared.
    pub created: Option<Timestamp>,
    /// The commit that brought it.
    pub commit: Option<String>,
    /// The labels that the composition had then.
    pub labels: Value,
    /// How many claims are on it.
    pub claims: usize,
    /// Its part in the latest rollout, if any.
    pub role: String,
    #[serde(skip)]
    spec: Value,
}

/// How two revisions differ.
#[derive(Serialize)]
pub struct Comparison<'a> {
    /// The one that is left.
    pub from: &'a Revision,
    /// The one that is reached.
    pub to: &'a Revision,
    /// Their specs as YAML, in unified form.
    pub diff: String,
}

/// One wave of a rollout.
pub struct Stage {
    /// Its name.
    pub name: String,
    /// Which claims it takes, and what it waits for.
    pub terms: String,
    /// Whether it is before, at or after the current wave.
    pub place: std::cmp::Ordering,
}

impl Lineage {
    /// The error for a name that does not exist lists those that do.
    pub async fn read(cluster: &Cluster, name: &str) -> Result<Self> {
        let (object, composition) = get(cluster, name).await?;
        let labels = LabelSelector { match_labels: [(keys::COMPOSITION.to_owned(), naming::label_value(name))].into() };
        let stored = cluster.api(&TypeRef::of::<CompositionRevision>()).await?.list(None, Some(&labels)).await?;
        let fleet = Fleet::of_claims(cluster, None, Some(&composition.spec.composite_type_ref.group_kind())).await?;
        if let Some(unread) = fleet.unread.into_iter().next() {
            return Err(Error::Unavailable(unread));
        }
        let mut claims = fleet.claims;
        claims.retain(|claim| claim["status"]["composition"] == name);
        let mut users: HashMap<&str, usize> = HashMap::new();
        claims
            .iter()
            .filter_map(|claim| claim["status"]["revision"].as_str())
            .for_each(|it| *users.entry(it).or_default() += 1);
        let status = composition.status.clone().unwrap_or_default();
        let revision = |it: &Object| Revision {
            revision: it["spec"]["revision"].as_i64().unwrap_or_default(),
            name: it.name().to_owned(),
            created: it.created(),
            commit: it.annotation(keys::COMMIT).map(str::to_owned),
            labels: it["metadata"]["labels"].clone(),
            claims: users.get(it.name()).copied().unwrap_or_default(),
            role: match &status.rollout {
                Some(rollout) if rollout.to == it.name() => format!("latest, {:?}", rollout.phase),
                Some(rollout) if rollout.from == it.name() => "previous".to_owned(),
                None if status.revision.as_deref() == Some(it.name()) => "latest".to_owned(),
                _ => String::new(),
            },
            spec: it["spec"]["composition"].clone(),
        };
        let mut revisions: Vec<Revision> = stored.iter().map(revision).collect();
        revisions.sort_by_key(|revision| revision.revision);
        Ok(Self { object, composition, revisions, claims })
    }

    /// How the composition is doing, and why.
    pub fn state(&self) -> (State, String) {
        state_of(&self.object)
    }

    /// The latest rollout.
    pub fn rollout(&self) -> Option<&RolloutStatus> {
        self.composition.status.as_ref()?.rollout.as_ref()
    }

    /// Each is a revision's number or name. `to` is the latest if omitted, and `from` the one before it.
    pub fn compare(&self, from: Option<&str>, to: Option<&str>) -> Result<Comparison<'_>> {
        let named = |typed: &str| {
            self.revisions.iter().find(|it| it.name == typed || it.revision.to_string() == typed).ok_or_else(|| {
                let known = choices(typed, self.revisions.iter().map(|it| format!("{} ({})", it.revision, it.name)));
                Error::NotFound(format!("{} has no revision {typed:?}; {known}", self.object.name()))
            })
        };
        let to = named(to.or(self.object["status"]["revision"].as_str()).unwrap_or_default())?;
        let left =
            self.rollout().filter(|it| it.to == to.name && it.from != to.name).and_then(|it| named(&it.from).ok());
        let before = left.or_else(|| self.revisions.iter().rfind(|it| it.revision < to.revision));
        let first = || Error::NotFound(format!("{} has no revision before {}", self.object.name(), to.name));
        let from = from.map_or_else(|| before.ok_or_else(first), named)?;
        let (old, new) = (to_yaml(&from.spec), to_yaml(&to.spec));
        let diff = TextDiff::from_lines(&old, &new).unified_diff().header(&from.name, &to.name).to_string();
        Ok(Comparison { from, to, diff })
    }

    /// The waves of the latest rollout, or of the next if there has been none.
    pub fn waves(&self) -> Vec<Stage> {
        let waves = self.composition.spec.rollout.clone().unwrap_or_else(RolloutSpec::implied).named_waves();
        let current = match self.rollout() {
            Some(rollout) if rollout.phase == Phase::Complete => Some(waves.len()),
            rollout => waves.iter().position(|(name, _)| Some(name) == rollout.and_then(|it| it.wave.as_ref())),
        };
        let stage = |(at, (name, wave))| Stage { name, terms: terms(&wave), place: Some(at).cmp(&current) };
        waves.into_iter().enumerate().map(stage).collect()
    }
}

/// How a composition is doing, and why.
pub fn state_of(composition: &Object) -> (State, String) {
    State::of_claim(composition)
}

/// Every Composition.
pub async fn all(cluster: &Cluster) -> Result<Vec<Object>> {
    cluster.list(&TypeRef::of::<Composition>(), None, None).await
}

/// A Composition, both as it is stored and read.
pub async fn get(cluster: &Cluster, name: &str) -> Result<(Object, Composition)> {
    let object = cluster.find(&cluster.api(&TypeRef::of::<Composition>()).await?, &ObjectKey::new(None, name)).await?;
    let composition = object.parse().map_err(|error| Error::Invalid(format!("Composition {name}: {error}")))?;
    Ok((object, composition))
}

fn terms(wave: &Wave) -> String {
    let mut terms = match (wave.count.map(|count| counted(count as usize, "claim")), wave.percent) {
        (Some(count), Some(percent)) => format!("{percent}% of the claims, and at most {count}"),
        (Some(count), None) => count,
        (None, Some(percent)) => format!("{percent}% of the claims"),
        (None, None) => "all claims that are left".to_owned(),
    };
    terms.extend(wave.claim_selector.iter().map(|labels| format!(" with {labels}")));
    terms.extend(wave.namespace_selector.iter().map(|labels| format!(" in namespaces with {labels}")));
    terms.extend(
        wave.soak
            .iter()
            .map(|soak| format!(", soaking for {}", crate::age(soak.duration().try_into().unwrap_or_default()))),
    );
    terms + if wave.manual_gate { ", then a gate" } else { "" }
}
