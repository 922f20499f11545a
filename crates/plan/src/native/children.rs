//! The children that a claim has, and what their own metadata says about them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use corbel_api::{InventoryEntry, Object, Profile, ResourceId, ResourceSpec, ResourceState, TypeRef, keys};

use super::{claim::Claim, retention::orphaning};
use crate::{
    address::{Address, is_same_kind},
    facts::{Halt, KindFacts, Need},
};

/// An object that carries the claim's mark.
pub(super) struct Child {
    pub(super) object: Object,
    pub(super) address: Address,
    /// Its resource, under the present name if the composition has renamed it.
    pub(super) id: ResourceId,
    pub(super) depends_on: BTreeSet<String>,
    pub(super) stateful: bool,
    pub(super) profile: Arc<Profile>,
    /// Whether an earlier claim of this name left it, in a record that this one has not taken.
    pub(super) is_set_aside: bool,
    /// See [`Claim::supersedes`].
    pub(super) is_superseded: bool,
}

impl Child {
    /// Whether its controller waits for our word before it deprovisions.
    pub(super) fn is_guarded(&self) -> bool {
        self.object.has_finalizer(keys::COMPOSED_FINALIZER)
    }

    /// Whether it is being deleted, and no longer waits for our word.
    pub(super) fn is_leaving(&self) -> bool {
        self.object.is_deleting() && !self.is_guarded()
    }

    /// Whether a finalizer keeps it for others that use it.
    pub(super) fn is_in_use(&self) -> bool {
        self.object.finalizers().any(|finalizer| self.profile.marks_use(finalizer))
    }

    /// Whether it is released, with no order to close it.
    pub(super) fn is_left_running(&self) -> bool {
        self.object.is_released() && self.object.annotation(keys::DISPOSAL).is_none()
    }

    pub(super) fn is_nested(&self, claim: &Claim<'_>) -> bool {
        claim.pass.facts.is_claim(&self.address.type_ref)
    }

    /// Whether its controller is Corbel's, and so reads the annotations that say what its deletion is to do.
    pub(super) fn obeys_orders(&self, claim: &Claim<'_>) -> bool {
        self.profile.kit.is_some() || self.is_nested(claim)
    }

    /// Whether it lives inside another resource, and goes or stays with that.
    pub(super) fn is_inside(&self) -> bool {
        self.profile.kit.is_some() && self.object.annotation(keys::PART_OF).is_some_and(|whole| !whole.is_empty())
    }

    /// Whether the data that depends on it could do with another.
    pub(super) fn is_replaceable(&self) -> bool {
        self.profile.traits.replaceable == Some(true) || self.object.annotation(keys::STATEFUL) == Some("false")
    }

    pub(super) fn is_volume_claim(&self) -> bool {
        self.address.type_ref == TypeRef::volume_claim()
    }

    /// Whether what it stands for exists. Only Corbel's providers tell, so any other child counts as provisioned.
    pub(super) fn is_provisioned(&self) -> bool {
        self.profile.kit.is_none() || self.external_name().is_some()
    }

    /// The name of what would outlive the object: a cloud's resource, or a volume.
    pub(super) fn external_name(&self) -> Option<String> {
        let object = &self.object;
        let name = match &self.profile.traits.external_name {
            _ if self.profile.kit.is_some() => {
                object["status"]["externalName"].as_str().or(object.annotation(keys::PROVISIONED))
            }
            _ if self.is_volume_claim() => object["spec"]["volumeName"].as_str(),
            _ if self.profile.traits.orphan_patch.is_empty() || !orphaning::is_orphaning(object) => None,
            field => field.as_ref().and_then(|field| field.of(object).as_str()).or(Some(object.name())),
        };
        name.filter(|name| !name.is_empty()).map(str::to_owned)
    }

    pub(super) fn was_protected(&self, claim: &Claim<'_>) -> bool {
        claim.recorded(&self.address).is_some_and(|entry| entry.protected)
    }

    pub(super) fn was_held(&self, claim: &Claim<'_>) -> bool {
        claim.recorded(&self.address).is_some_and(|entry| entry.state == ResourceState::Held)
            && !claim.approves(self.object.uid())
    }
}

/// All of a claim's children. Where two are the same resource, the one in use comes first.
pub(super) struct Children {
    pub(super) all: Vec<Child>,
    by_address: BTreeMap<Address, usize>,
    by_id: BTreeMap<ResourceId, Vec<usize>>,
}

impl Children {
    pub(super) fn gather(claim: &Claim<'_>) -> Result<Self, Halt> {
        let facts = claim.pass.facts;
        let recorded = recorded_kinds(claim);
        let kinds = kinds_to_search(claim, &recorded);
        facts.require_kinds(&kinds)?;
        search_for_unlisted(claim, &recorded)?;

        let mut found: BTreeMap<Address, &Object> = BTreeMap::new();
        for kind in &kinds {
            match &facts.kinds[kind] {
                KindFacts::Served { children, .. } => {
                    for child in children.iter().filter(|child| is_in_reach(claim, child)) {
                        found.entry(Address::of(child)).or_insert(child);
                    }
                }
                KindFacts::Unreadable(health) if recorded.contains(kind) => return Err(Halt::Retry(health.clone())),
                KindFacts::Unreadable(_) | KindFacts::NotServed => {}
            }
        }
        for (address, object) in &facts.live {
            if let Some(object) = object.as_ref().filter(|object| is_ours(claim, address, object)) {
                found.entry(address.clone()).or_insert(object);
            }
        }

        let mut all: Vec<Child> = found.into_iter().map(|(address, object)| describe(claim, address, object)).collect();
        all.sort_by_key(|child| claim.positions.get(&child.address).copied().unwrap_or(usize::MAX));
        bridge_missing_links(claim, &mut all);
        let by_address = all.iter().enumerate().map(|(at, child)| (child.address.clone(), at)).collect();
        let mut by_id: BTreeMap<ResourceId, Vec<usize>> = BTreeMap::new();
        for (at, child) in all.iter().enumerate().filter(|(_, child)| !child.is_superseded) {
            by_id.entry(child.id.clone()).or_default().push(at);
        }
        Ok(Self { all, by_address, by_id })
    }

    pub(super) fn at(&self, address: &Address) -> Option<&Child> {
        self.all.get(*self.by_address.get(address)?)
    }

    pub(super) fn of_resource(&self, id: &ResourceId, kind: &TypeRef) -> Option<&Child> {
        self.by_id.get(id)?.iter().map(|at| &self.all[*at]).find(|child| is_same_kind(&child.address.type_ref, kind))
    }

    /// Makes sure that the recorded children which the caches do not show, and which are about to be forgotten, do
    /// not exist: the reply to their creation may have been lost.
    pub(super) fn confirm_absent(&self, claim: &Claim<'_>, is_kept: impl Fn(&Address) -> bool) -> Result<(), Halt> {
        let facts = claim.pass.facts;
        let may_exist =
            |entry: &&InventoryEntry| entry.state != ResourceState::Deleting && facts.is_served(&entry.type_ref);
        let unseen = claim.stored.resources.iter().filter(may_exist).filter_map(Address::recorded_in);
        let unlisted = facts.refused.keys().filter(|_| claim.stored.resources.is_empty()).cloned();
        let unseen = unseen.chain(unlisted).filter(|address| self.at(address).is_none() && !is_kept(address));
        Halt::if_any(unseen.filter(|address| !facts.live.contains_key(address)).map(Need::Live).collect())
    }
}

/// A new claim that [holds nothing](super::Plan::holds_nothing) creates children before it lists them. If that pass was
/// cut short, only their kinds are known, and a cache may not show them yet.
fn search_for_unlisted(claim: &Claim<'_>, recorded: &BTreeSet<TypeRef>) -> Result<(), Halt> {
    let facts = claim.pass.facts;
    if facts.is_first_pass || !claim.stored.resources.is_empty() || claim.namespace().is_none() {
        return Ok(());
    }
    let unsearched = recorded.iter().filter(|kind| facts.is_served(kind) && !facts.searched.contains(kind));
    Halt::if_any(unsearched.cloned().map(Need::Search).collect())
}

/// A child records only what it depends on directly, and a namespace deletes objects in any order. So where a link of
/// the chain is gone, data may need whatever is protected and comes before it in the inventory.
fn bridge_missing_links(claim: &Claim<'_>, in_order: &mut [Child]) {
    let present: BTreeSet<String> = in_order.iter().map(|child| child.id.name.clone()).collect();
    let mut protected = BTreeSet::new();
    for child in in_order {
        let is_protected = child.was_protected(claim);
        if (child.stateful || is_protected) && !child.depends_on.is_subset(&present) {
            child.depends_on.extend(protected.iter().filter(|name| **name != child.id.name).cloned());
        }
        protected.extend(is_protected.then(|| child.id.name.clone()));
    }
}

/// The kinds of which the claim may have children, by its status or, after a restore, its annotation.
fn recorded_kinds(claim: &Claim<'_>) -> BTreeSet<TypeRef> {
    let named = claim.stored.resources.iter().filter(|entry| entry.name.is_some());
    let annotated = claim.pass.claim.annotation(keys::CHILD_KINDS).unwrap_or_default().split(',');
    let annotated =
        annotated.filter_map(|kind| kind.rsplit_once('/')).map(|(version, kind)| TypeRef::new(version, kind));
    named.map(|entry| entry.type_ref.clone()).chain(annotated).chain(claim.records.kinds()).collect()
}

/// The composition's kinds come first, so that a child is seen at the version that its template uses.
fn kinds_to_search(claim: &Claim<'_>, recorded: &BTreeSet<TypeRef>) -> Vec<TypeRef> {
    let program = claim.pass.program.ok();
    let composed = claim.templates().map(ResourceSpec::type_ref);
    let has_secrets = claim.spec.write_connection_secret_to_ref.is_some() || program.is_some_and(|p| p.uses_seed());
    // Only running a pipeline tells its kinds, which are then asked for.
    let has_steps = program.is_some_and(|program| !program.spec().pipeline.is_empty());
    let asked = claim.pass.facts.kinds.keys().filter(|_| has_steps);
    let mut seen = BTreeSet::new();
    let kinds = composed.chain(has_secrets.then(TypeRef::secret)).chain(recorded.iter().chain(asked).cloned());
    kinds.filter(|kind| seen.insert(kind.clone())).collect()
}

/// Anyone can put the mark on an object in their own namespace, so in another one the mark alone proves nothing.
fn is_in_reach(claim: &Claim<'_>, object: &Object) -> bool {
    object.namespace().is_none()
        || object.namespace() == claim.namespace()
        || claim.recorded(&Address::of(object)).is_some()
        || claim.leftover_at(&Address::of(object)).is_some()
}

/// A recorded UID identifies a child whose label someone has removed.
fn is_ours(claim: &Claim<'_>, address: &Address, object: &Object) -> bool {
    match object.label(keys::CLAIM_ID) {
        Some(id) => id == claim.id,
        None => claim.recorded(address).is_some_and(|entry| entry.uid.as_deref() == Some(object.uid())),
    }
}

fn describe(claim: &Claim<'_>, address: Address, object: &Object) -> Child {
    let recorded = claim.recorded(&address);
    let mut id = match object.annotation(keys::RESOURCE_NAME) {
        Some(name) => {
            ResourceId { name: name.to_owned(), key: object.annotation(keys::RESOURCE_KEY).map(str::to_owned) }
        }
        None => recorded.map_or_else(|| ResourceId::single(object.name()), InventoryEntry::id),
    };
    id.name = present_name(claim, &id.name);
    let depends_on: Vec<String> =
        object.annotation(keys::DEPENDS_ON).and_then(|names| serde_json::from_str(names).ok()).unwrap_or_default();
    let profile: Arc<Profile> = claim.pass.facts.profiles.get(&address.type_ref).cloned().unwrap_or_default();
    let stateful = match object.annotation(keys::STATEFUL) {
        Some(word) => word != "false",
        None if claim.pass.facts.is_claim(&address.type_ref) => has_stateful_resources(object),
        None => profile.holds_data(object) || recorded.is_some_and(|entry| entry.stateful),
    };
    let depends_on = depends_on.iter().map(|name| present_name(claim, name)).collect();
    let is_set_aside = object.is_released()
        && claim.leftover_at(&address).is_none_or(|item| item.uid != object.uid())
        && claim.untaken().any(|(_, item)| item.uid == object.uid());
    let is_superseded = claim.supersedes(&id, &address);
    Child { object: object.clone(), address, id, depends_on, stateful, profile, is_set_aside, is_superseded }
}

/// A nested claim holds data unless its inventory shows that it does not.
fn has_stateful_resources(nested: &Object) -> bool {
    match nested["status"]["resources"].as_array() {
        Some(resources) => resources.iter().any(|entry| entry["stateful"] == true),
        None => nested.condition("Ready").is_none(),
    }
}

pub(super) fn present_name(claim: &Claim<'_>, name: &str) -> String {
    let renamed = claim.templates().find(|resource| resource.previous_names.iter().any(|previous| previous == name));
    renamed.map_or(name, |resource| &resource.name).to_owned()
}
