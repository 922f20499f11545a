//! The claims that follow a composition, kept from one step of its rollout to the next.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use corbel_api::{CompositionSpec, GroupKind, Object, ObjectKey, keys, naming::ClaimRef};
use corbel_plan::{Ancestry, rollout::Member};
use corbel_runtime::{Cache, Error};

use super::cache_of;
use crate::{Platform, crds::stored_type};

#[derive(Default)]
pub(crate) struct Roster {
    pub(super) members: Vec<Member>,
    /// The version at which each claim was read, unless it must be read at every step.
    versions: HashMap<Arc<ObjectKey>, u64>,
    /// Whether the members have inherited labels.
    reads_labels: bool,
}

impl Roster {
    /// Decodes only the claims that have changed, since a step moves few of a large fleet.
    pub(super) async fn update(
        &mut self,
        platform: &Platform,
        composition: &str,
        spec: &CompositionSpec,
        claims: &Cache,
    ) -> Result<(), Error> {
        let reads_labels = spec.rollout.iter().flat_map(|it| &it.waves).any(|wave| wave.claim_selector.is_some());
        if reads_labels != self.reads_labels {
            *self = Self { reads_labels, ..Self::default() };
        }
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            claims.versions().into_iter().partition(|(key, version)| self.versions.get(key) == Some(version));
        let kept: HashSet<&ObjectKey> = unchanged.iter().map(|(key, _)| &**key).collect();
        self.members.retain(|member| kept.contains(member.key()));
        self.versions.retain(|key, _| kept.contains(&**key));

        let mut kinds = HashMap::new();
        for (key, version) in changed {
            let Some(mut claim) = claims.get(&key) else { continue };
            let depth = if reads_labels { Ancestry::of(&claim).depth() } else { 0 };
            // The labels of the claims above it change without its version.
            self.versions.extend((depth == 0 && version != 0).then_some((key, version)));
            let Some(mut member) = Member::of(claim.clone(), composition, None) else { continue };
            for _ in 0..depth {
                let Some(above) = parent(platform, &claim, &mut kinds).await? else { break };
                member.inherit_labels(&above);
                claim = above;
            }
            self.members.push(member);
        }
        self.members.sort_by(|a, b| a.key().cmp(b.key()));
        for neighbours in self.members.chunk_by_mut(|a, b| a.key().namespace == b.key().namespace) {
            let name = neighbours[0].key().namespace.as_deref();
            let namespace = name.and_then(|name| platform.namespaces.get(&ObjectKey::new(None, name)));
            neighbours.iter_mut().for_each(|member| member.namespace.clone_from(&namespace));
        }
        Ok(())
    }
}

/// The claim that has composed this one. `kinds` keeps the caches that have been found.
async fn parent(
    platform: &Platform,
    claim: &Object,
    kinds: &mut HashMap<GroupKind, Option<Cache>>,
) -> Result<Option<Object>, Error> {
    let Some(ClaimRef { kind, key }) = claim.annotation(keys::CLAIM).and_then(ClaimRef::parse) else { return Ok(None) };
    if !kinds.contains_key(&kind) {
        let crd = platform.crds.objects().find(|crd| stored_type(crd).group_kind() == kind);
        kinds.insert(kind.clone(), cache_of(platform, crd).await?);
    }
    Ok(kinds[&kind].as_ref().and_then(|claims| claims.get(&key)))
}
