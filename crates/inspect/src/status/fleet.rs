//! Reads all that is listed and judged.

use std::collections::BTreeSet;

use corbel_api::{
    ClaimDefinition, Composition, CompositionRevision, GroupKind, KindProfile, LabelSelector, Object, Profiles,
    RetainedClaim, TypeRef, keys,
};
use corbel_runtime::Lease;
use futures::future::join_all;

use crate::{Cluster, Error, Result, kinds};

/// The claims of one namespace or of all, and what belongs to them.
#[derive(Default)]
pub struct Fleet {
    /// The one namespace that was read, if not all.
    pub namespace: Option<String>,
    /// Definitions, compositions and OpenTofu providers.
    pub(crate) platform: Vec<Object>,
    /// The claims and composites, in outline.
    pub claims: Vec<Object>,
    /// The objects of Corbel's providers, in outline.
    pub managed: Vec<Object>,
    /// Children of other kinds that may hold data.
    pub(crate) stateful: Vec<Object>,
    pub(crate) records: Vec<Object>,
    /// The PersistentVolumes that Corbel keeps from being deleted.
    pub(crate) volumes: Vec<Object>,
    /// Those of Corbel, if claims are sharded and the Leases could be read.
    pub(crate) leases: Option<Vec<Object>>,
    /// The kinds of which not all objects are here.
    pub incomplete: BTreeSet<GroupKind>,
    /// The API groups that did not say which kinds they have.
    pub(crate) silent_groups: BTreeSet<String>,
    /// What could not be read, and why.
    pub unread: Vec<String>,
    /// The kinds that someone who looks at one namespace may not list. That is usual for a team, and no error.
    pub forbidden: Vec<String>,
}

impl Fleet {
    /// Everything.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>) -> Result<Self> {
        let mut fleet = Self { namespace: namespace.map(str::to_owned), ..Self::default() };
        let served = cluster.served().await?;
        cluster.api(&TypeRef::of::<ClaimDefinition>()).await?;
        let compositions = match namespace {
            Some(_) => {
                let revisions = TypeRef::of::<CompositionRevision>();
                cluster
                    .compositions_in_reach()
                    .await
                    .map_err(|error| fleet.miss(&revisions, &error))
                    .unwrap_or_default()
            }
            None => {
                let providers = TypeRef::new("tofu.corbel.dev/v1alpha1", "Provider");
                let kinds = [TypeRef::of::<ClaimDefinition>(), TypeRef::of::<Composition>(), providers];
                fleet.platform = fleet.list(cluster, &kinds, None).await;
                fleet.platform.iter().filter(|object| object.kind() == "Composition").cloned().collect()
            }
        };

        // Children come before their claims, so that a child without a claim is not merely newer than the list.
        let managed = kinds::distinct(served.kinds.iter().filter(|kind| kind.is_managed_by_corbel()));
        let managed: Vec<TypeRef> = managed.values().map(|kind| kind.type_ref.clone()).collect();
        fleet.managed = fleet.list(cluster, &managed, None).await;
        let profiles = Profiles::new(&fleet.list(cluster, &[TypeRef::of::<KindProfile>()], None).await);
        let mut others = stateful_kinds(&compositions, &profiles);
        others.retain(|kind| {
            let known = served.kinds.iter().find(|known| known.type_ref == *kind);
            known.is_some_and(|it| {
                !it.is_claim() && !it.is_managed_by_corbel() && (it.is_namespaced() || namespace.is_none())
            })
        });
        fleet.stateful = fleet.list(cluster, &others, Some(keys::CLAIM_ID)).await;
        fleet.volumes = fleet.list(cluster, &[TypeRef::new("v1", "PersistentVolume")], Some(keys::KEPT_FOR)).await;
        fleet.read_claims(cluster, None).await?;
        // A claim writes its record before it goes.
        fleet.records = fleet.list(cluster, &[TypeRef::of::<RetainedClaim>()], None).await;
        let is_sharded = |it: &Object| it.label(keys::SHARD).or(it.label(keys::ACTIVE_SHARD)).is_some();
        if fleet.claims.iter().chain(&fleet.managed).any(is_sharded) {
            let ours = LabelSelector { match_labels: [(Lease::LABEL.0.into(), Lease::LABEL.1.into())].into() };
            let leases = async { cluster.api(&Lease::type_ref()).await?.list(None, Some(&ours)).await }.await;
            fleet.leases = leases.map_err(|error| fleet.miss(&Lease::type_ref(), &error)).ok();
        }
        Ok(fleet)
    }

    /// The claims alone, of one kind or of all.
    pub async fn of_claims(cluster: &Cluster, namespace: Option<&str>, only: Option<&GroupKind>) -> Result<Self> {
        let mut fleet = Self { namespace: namespace.map(str::to_owned), ..Self::default() };
        fleet.read_claims(cluster, only).await.map(|()| fleet)
    }

    /// Someone who may list no kind of claim must not be told that there are none.
    async fn read_claims(&mut self, cluster: &Cluster, only: Option<&GroupKind>) -> Result<()> {
        let mut kinds = cluster.claim_kinds().await?;
        for (version, error) in &cluster.served().await?.silent {
            let group = TypeRef::new(version, "").group().to_owned();
            if only.is_none_or(|only| only.group == group) {
                self.unread.push(format!("{version}: {error}"));
                self.silent_groups.insert(group);
            }
        }
        kinds.retain(|kind| match only {
            Some(only) => kind.type_ref.group_kind() == *only,
            None => kind.is_namespaced() || self.namespace.is_none(),
        });
        let kinds: Vec<TypeRef> = kinds.into_iter().map(|kind| kind.type_ref).collect();
        let lists = self.each_list(cluster, &kinds, None).await;
        if !lists.is_empty() && lists.iter().all(|list| matches!(list, Err(Error::Forbidden(_)))) {
            return Err(Error::Forbidden(match &self.namespace {
                Some(namespace) => format!("you may not list claims in the namespace {namespace}"),
                None => "you may not list claims in all namespaces; name yours with -n".to_owned(),
            }));
        }
        self.claims = self.gather(&kinds, lists);
        Ok(())
    }

    /// The objects of some kinds. A kind that is not installed has none.
    pub async fn list(&mut self, cluster: &Cluster, kinds: &[TypeRef], mark: Option<&'static str>) -> Vec<Object> {
        let lists = self.each_list(cluster, kinds, mark).await;
        self.gather(kinds, lists)
    }

    async fn each_list(
        &self,
        cluster: &Cluster,
        kinds: &[TypeRef],
        mark: Option<&'static str>,
    ) -> Vec<Result<Vec<Object>>> {
        join_all(kinds.iter().map(|kind| cluster.list(kind, self.namespace.as_deref(), mark))).await
    }

    fn gather(&mut self, kinds: &[TypeRef], lists: Vec<Result<Vec<Object>>>) -> Vec<Object> {
        let lists = kinds.iter().zip(lists);
        lists.flat_map(|(kind, list)| list.map_err(|error| self.miss(kind, &error)).unwrap_or_default()).collect()
    }

    fn miss(&mut self, kind: &TypeRef, error: &Error) {
        match error {
            Error::NotServed(_) => return,
            Error::Forbidden(_) if self.namespace.is_some() => self.forbidden.push(kind.group_kind().to_string()),
            _ => self.unread.push(format!("{}: {error}", kind.group_kind())),
        }
        self.incomplete.insert(kind.group_kind());
    }
}

fn stateful_kinds(compositions: &[Object], profiles: &Profiles) -> Vec<TypeRef> {
    let compositions = compositions.iter().filter_map(|object| object.parse::<Composition>().ok());
    let resources = compositions.flat_map(|composition| composition.spec.resources);
    let stateful = resources.filter(|one| {
        one.stateful
            .unwrap_or_else(|| profiles.of(&one.type_ref().group_kind(), None).holds_data(&one.template.clone().into()))
    });
    Vec::from_iter(BTreeSet::from_iter(stateful.map(|resource| resource.type_ref())))
}
