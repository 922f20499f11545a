//! What a preview finds: changes by claim, and the same changes grouped.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::Erasure;
use serde::Serialize;
use serde_json::Value;

/// A field that gets more pairs of values than this is shown as one group.
const DISTINCT_VALUES: usize = 5;

/// How a change takes effect, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// At once, with no downtime.
    #[default]
    InPlace,
    /// A new resource.
    Create,
    /// A resource that exists outside Corbel becomes the claim's, and is not changed.
    Adopt,
    /// The resource, or its data, comes from another claim, or from an earlier one of this name.
    Move,
    /// In a maintenance window.
    Deferred,
    /// The resource depends on a value that only applying the change will give.
    Unknown,
    /// The resource is left running when its claim goes.
    Release,
    /// With a restart or a failover.
    Disruptive,
    /// The resource is deleted.
    Delete,
    /// Data is erased, or the way back to it: an expiry, fewer backups, lifted protection.
    Erase,
    /// The resource holds data and leaves the output, so that its claim stalls.
    Held,
    /// The API server or the cloud will not do it.
    Refused,
}

/// One change of one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Change {
    /// The resource's name in its composition, with its key under `forEach`.
    pub resource: String,
    /// The child's kind.
    pub kind: String,
    /// The child's name, where it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How the change takes effect.
    pub class: Class,
    /// The field's path; without one, the change is about the whole resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The field's value now; null if it has none.
    pub from: Value,
    /// Its value afterwards, or the body of a new resource.
    pub to: Value,
    /// What else a person should know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Whether the change stays when its edit is reverted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lasting: bool,
}

/// What would happen to one claim.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ClaimPreview {
    /// The claim's kind.
    pub kind: String,
    /// `NAMESPACE/NAME`.
    pub claim: String,
    /// The changes of its resources.
    pub changes: Vec<Change>,
    /// Why it would fail to render, or not fit its schema.
    pub problems: Vec<String>,
    /// Whether it is pinned or paused, so that a changed composition does not reach it.
    #[serde(skip)]
    pub(super) is_held_back: bool,
    /// The changes that wait for approval, each with the composition that can give it.
    #[serde(skip)]
    pub(super) held_erasures: Vec<(String, Erasure)>,
}

/// Claims with the same change.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// The claims' kind.
    pub claim_kind: String,
    /// Their names.
    pub claims: BTreeSet<String>,
    /// The change, without a key or a child's name.
    #[serde(flatten)]
    pub change: Change,
    /// Whether the values differ from claim to claim, so that those of the change are only an example.
    pub values_differ: bool,
}

/// What applying some files would do.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// How many claims were looked at.
    pub examined: usize,
    /// How many of them are pinned or paused.
    pub held_back: usize,
    /// The changes, gravest first.
    pub groups: Vec<Group>,
    /// The claims that would change or fail.
    pub claims: Vec<ClaimPreview>,
    /// The changes that wait for approval, by the composition that can give it.
    pub approvals: BTreeMap<String, BTreeSet<Erasure>>,
    /// Why admission would refuse objects of the files themselves.
    pub refusals: Vec<String>,
    /// What could not be looked at.
    pub warnings: Vec<String>,
}

impl Preview {
    pub(super) fn new(mut claims: Vec<ClaimPreview>, refusals: Vec<String>, warnings: Vec<String>) -> Self {
        let (examined, held_back) = (claims.len(), claims.iter().filter(|claim| claim.is_held_back).count());
        claims.retain(|claim| !claim.changes.is_empty() || !claim.problems.is_empty());
        claims.sort_by(|a, b| (&a.kind, &a.claim).cmp(&(&b.kind, &b.claim)));
        let mut approvals: BTreeMap<String, BTreeSet<Erasure>> = BTreeMap::new();
        for (composition, erasure) in claims.iter().flat_map(|claim| claim.held_erasures.clone()) {
            approvals.entry(composition).or_default().insert(erasure);
        }
        Self { examined, held_back, groups: group(&claims), claims, approvals, refusals, warnings }
    }

    /// The gravest class of change. A claim that would fail counts as refused.
    pub fn gravest(&self) -> Option<Class> {
        let fails = !self.refusals.is_empty() || self.claims.iter().any(|claim| !claim.problems.is_empty());
        self.groups.iter().map(|group| group.change.class).chain(fails.then_some(Class::Refused)).max()
    }
}

fn group(claims: &[ClaimPreview]) -> Vec<Group> {
    let mut by_field: BTreeMap<_, BTreeMap<String, Group>> = BTreeMap::new();
    for claim in claims {
        for change in &claim.changes {
            let resource = change.resource.split('[').next().unwrap_or_default();
            let to = if change.field.is_some() { change.to.clone() } else { Value::Null };
            let values = format!("{} {to} {:?} {}", change.from, change.note, change.lasting);
            let field = (std::cmp::Reverse(change.class), &claim.kind, resource, &change.kind, &change.field);
            let group = by_field.entry(field).or_default().entry(values).or_insert_with(|| Group {
                claim_kind: claim.kind.clone(),
                claims: BTreeSet::new(),
                change: Change { resource: resource.to_owned(), name: None, to, ..change.clone() },
                values_differ: false,
            });
            group.claims.insert(claim.claim.clone());
        }
    }
    let merge = |by_values: BTreeMap<String, Group>| {
        let mut groups: Vec<Group> = by_values.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.claims.len()));
        if groups.len() > DISTINCT_VALUES {
            let others: Vec<String> = groups.drain(1..).flat_map(|group| group.claims).collect();
            groups[0].claims.extend(others);
            groups[0].values_differ = true;
        }
        groups
    };
    by_field.into_values().flat_map(merge).collect()
}
