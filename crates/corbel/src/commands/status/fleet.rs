//! Reads all that `corbel status` judges.

use std::collections::BTreeSet;

use anyhow::Context;
use corbel_api::{
    ClaimDefinition, Composition, GroupKind, KindProfile, LabelSelector, Object, Profiles, RetainedClaim, TypeRef, keys,
};
use corbel_runtime::{Error, Lease, Runtime};
use serde_json::Value;

use crate::offline::own_crds;

#[derive(Default)]
pub(super) struct Fleet {
    /// The one namespace that was read, if not all.
    pub(super) namespace: Option<String>,
    /// Definitions, compositions and OpenTofu providers.
    pub(super) platform: Vec<Object>,
    pub(super) claims: Vec<Object>,
    pub(super) managed: Vec<Object>,
    /// Children of other kinds that may hold data.
    pub(super) stateful: Vec<Object>,
    pub(super) records: Vec<Object>,
    /// The PersistentVolumes that Corbel keeps from being deleted.
    pub(super) volumes: Vec<Object>,
    /// Those of Corbel, if claims are sharded and the Leases could be read.
    pub(super) leases: Option<Vec<Object>>,
    /// The kinds of which not all objects are here.
    pub(super) incomplete: BTreeSet<GroupKind>,
    /// What could not be read, and why.
    pub(super) unread: Vec<String>,
}

impl Fleet {
    pub(super) async fn read(runtime: &Runtime, namespace: Option<String>) -> anyhow::Result<Self> {
        let definitions = async { runtime.api(&TypeRef::of::<ClaimDefinition>()).await?.list(None, None).await };
        let definitions = definitions.await.context("cannot list the ClaimDefinitions")?;
        let mut fleet = Self { namespace, ..Self::default() };
        let compositions = fleet.list(runtime, &TypeRef::of::<Composition>()).await;
        let xrds = TypeRef::new("apiextensions.crossplane.io/v1", "CompositeResourceDefinition");
        let xrds = fleet.list(runtime, &xrds).await;
        let claim_kinds: BTreeSet<TypeRef> = definitions.iter().chain(&xrds).flat_map(|one| kinds_of(one)).collect();

        // Children come before their claims, so that a child without a claim is not merely newer than the list.
        let is_managed = |crd: &&Object| crd.annotation(keys::ON_CLAIM_DELETION).is_some();
        let mut managed: Vec<TypeRef> = own_crds().iter().filter(is_managed).flat_map(|crd| kinds_of(crd)).collect();
        let providers = fleet.list(runtime, &TypeRef::of::<corbel_provider_tofu::Provider>()).await;
        managed.extend(providers.iter().flat_map(corbel_provider_tofu::kinds_of).collect::<BTreeSet<_>>());
        for kind in &managed {
            let found = fleet.list(runtime, kind).await;
            fleet.managed.extend(found);
        }
        let is_other = |kind: &TypeRef| !managed.contains(kind) && !claim_kinds.contains(kind);
        let profiles = Profiles::new(&fleet.list(runtime, &TypeRef::of::<KindProfile>()).await);
        for kind in stateful_kinds(&compositions, &profiles).into_iter().filter(is_other) {
            let found = fleet.list(runtime, &kind).await;
            fleet.stateful.extend(found.into_iter().filter(|child| child.label(keys::CLAIM_ID).is_some()));
        }
        let kind = TypeRef::new("v1", "PersistentVolume");
        match async { runtime.api(&kind).await?.list_labelled(None, Some(keys::KEPT_FOR)).await }.await {
            Ok(volumes) => fleet.volumes = volumes,
            Err(error) => fleet.unread.push(format!("PersistentVolume: {error}")),
        }
        for kind in &claim_kinds {
            let found = fleet.list(runtime, kind).await;
            fleet.claims.extend(found);
        }
        // A claim writes its record before it goes.
        fleet.records = fleet.list(runtime, &TypeRef::of::<RetainedClaim>()).await;
        if fleet.claims.iter().any(|claim| claim.label(keys::SHARD).or(claim.label(keys::ACTIVE_SHARD)).is_some()) {
            let ours = LabelSelector { match_labels: [(Lease::LABEL.0.into(), Lease::LABEL.1.into())].into() };
            let leases = async { runtime.api(&Lease::type_ref()).await?.list(None, Some(&ours)).await };
            fleet.leases = leases.await.inspect_err(|error| fleet.unread.push(format!("Leases: {error}"))).ok();
        }
        fleet.platform = definitions.into_iter().chain(compositions).chain(providers).collect();
        Ok(fleet)
    }

    /// The objects of a kind. A kind that is not installed has none.
    pub(super) async fn list(&mut self, runtime: &Runtime, kind: &TypeRef) -> Vec<Object> {
        match async { runtime.api(kind).await?.list(self.namespace.as_deref(), None).await }.await {
            Ok(objects) => return objects,
            Err(Error::NotServed(_)) => {}
            Err(error) => {
                self.incomplete.insert(kind.group_kind());
                self.unread.push(format!("{}: {error}", kind.group_kind()));
            }
        }
        Vec::new()
    }
}

/// The kinds that a definition, an XRD or a CRD defines, at the version in which they are stored.
fn kinds_of(definition: &Value) -> Vec<TypeRef> {
    let spec = &definition["spec"];
    let mut versions = spec["versions"].as_array().into_iter().flatten();
    let stored = versions.find(|version| version["referenceable"] == true || version["storage"] == true);
    let kind = |names: &Value| {
        let api_version = format!("{}/{}", spec["group"].as_str()?, stored?["name"].as_str()?);
        Some(TypeRef::new(api_version, names["kind"].as_str()?))
    };
    [&spec["names"], &spec["claimNames"]].into_iter().filter_map(kind).collect()
}

fn stateful_kinds(compositions: &[Object], profiles: &Profiles) -> BTreeSet<TypeRef> {
    let compositions = compositions.iter().filter_map(|object| object.parse::<Composition>().ok());
    let resources = compositions.flat_map(|composition| composition.spec.resources);
    let stateful = resources.filter(|one| {
        one.stateful
            .unwrap_or_else(|| profiles.of(&one.type_ref().group_kind(), None).holds_data(&one.template.clone().into()))
    });
    stateful.map(|resource| resource.type_ref()).collect()
}
