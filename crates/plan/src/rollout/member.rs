//! What a rollout needs to know of a claim.

use corbel_api::{ClaimSpec, Health, LabelSelector, Object, ObjectKey, PendingChange, Reason, RolloutStatus, naming};
use jiff::Timestamp;

use crate::{native::selection::Binding, readiness::readiness};

const PENDING_FIELD: &str = "revision";

/// Why a claim's controller may be unable to give it any revision.
const UNBOUND: [Reason; 4] =
    [Reason::CompositionNotFound, Reason::CompositionNotAllowed, Reason::CompositionAmbiguous, Reason::InvalidClaim];

/// A claim that follows a composition. A step has one for every claim at once, so it does not keep the claim itself.
pub struct Member {
    labels: Box<[(String, String)]>,
    /// Its Namespace, whose labels waves can select by.
    pub namespace: Option<Object>,
    key: ObjectKey,
    /// `NAMESPACE/NAME`.
    pub(super) name: String,
    /// Spreads each wave over namespaces, and is the same in every rollout.
    pub(super) rank: u128,
    pub(super) revision: String,
    pub(super) health: Health,
    /// When its `Ready` condition last changed.
    pub(super) since: Timestamp,
    /// Whether that condition says `True`, if only of an earlier spec.
    says_ready: bool,
    /// Why it has not gone back, if it will not.
    pub(super) objection: Option<String>,
}

impl Member {
    /// Nothing, if the claim has another composition or none yet, or is pinned, paused or being deleted.
    pub fn of(claim: Object, composition: &str, namespace: Option<Object>) -> Option<Self> {
        let revision = Binding::of(&claim).filter(|binding| binding.composition == composition)?.revision?;
        if claim.is_paused() || claim.is_deleting() || ClaimSpec::of(&claim).ok()?.is_pinned() {
            return None;
        }
        let is_unbound = claim.reason("Stalled").is_some_and(|reason| UNBOUND.contains(&reason));
        // A nested claim's reason shows on its parent too, but then the parent has resources that failed.
        let mut resources = claim["status"]["resources"].as_array().into_iter().flatten();
        if is_unbound && !resources.any(|entry| entry["state"] == "Failed") {
            return None;
        }
        let ready = claim.condition("Ready")?;
        let since = ready["lastTransitionTime"].as_str()?.parse().ok()?;
        let name = claim.key().to_string();
        Some(Self {
            rank: naming::id(&[&name]).as_u128(),
            health: readiness(&claim),
            key: claim.key(),
            name,
            revision,
            since,
            namespace,
            labels: labels_of(&claim).collect(),
            says_ready: ready["status"] == "True",
            objection: objection(&claim).map(str::to_owned),
        })
    }

    /// Which claim it is.
    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    /// Lets waves select the claim by the labels of one above it, where it has none of the same key.
    pub fn inherit_labels(&mut self, above: &Object) {
        let mut labels = std::mem::take(&mut self.labels).into_vec();
        let inherited: Vec<_> = labels_of(above).filter(|(key, _)| labels.iter().all(|(own, _)| own != key)).collect();
        labels.extend(inherited);
        self.labels = labels.into();
    }

    /// Whether it has moved, and a change of its resources waits for approval.
    pub(super) fn awaits_approval(&self, rollout: &RolloutStatus) -> bool {
        self.revision == rollout.to && *self.health.reason() == Reason::ErasureHeld && !self.is_excused(rollout)
    }

    pub(super) fn is_selected_by(&self, selector: &LabelSelector) -> bool {
        selector.match_labels.iter().all(|wanted| self.labels.iter().any(|(key, value)| (key, value) == wanted))
    }

    pub(super) fn is_ready(&self) -> bool {
        self.health == Health::Ready
    }

    /// A claim that was edited a moment ago still has the `Ready` condition of its earlier spec.
    pub(super) fn is_observed(&self) -> bool {
        self.is_ready() || !self.says_ready
    }

    /// Whether it is not Ready, and the rollout is not to blame.
    pub(super) fn is_excused(&self, rollout: &RolloutStatus) -> bool {
        let is_long_broken = self.is_observed() && self.since < rollout.started_at;
        !self.is_ready() && (is_long_broken || rollout.excused.contains(&self.name))
    }

    /// Whether it is not Ready, although no unfinished rollout has touched it.
    pub(super) fn is_broken_untouched(&self, rollout: &RolloutStatus) -> bool {
        !self.is_ready() && self.revision != rollout.to && !rollout.superseded.contains(&self.revision)
    }
}

fn labels_of(claim: &Object) -> impl Iterator<Item = (String, String)> {
    let labels = claim["metadata"]["labels"].as_object().into_iter().flatten();
    labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
}

fn objection(claim: &Object) -> Option<&str> {
    let mut pending = claim["status"]["pending"].as_array()?.iter();
    pending.find(|change| change["field"] == PENDING_FIELD && change["resource"].is_null())?["until"].as_str()
}

/// The entry in `status.pending` of a claim that cannot safely go back to `revision`.
pub fn stays_behind(revision: &str, danger: &str) -> PendingChange {
    let until = format!("a person decides, since {danger}");
    PendingChange { resource: None, field: PENDING_FIELD.to_owned(), value: revision.to_owned(), until }
}

/// Whether [`stays_behind`] has made this entry.
pub fn is_staying_behind(change: &PendingChange) -> bool {
    change.resource.is_none() && change.field == PENDING_FIELD
}
