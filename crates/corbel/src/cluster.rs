//! What the commands that talk to a cluster share: the connection, and kinds by the names that people type.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail};
use corbel_api::{ClaimDefinition, TypeRef};
use corbel_compose::did_you_mean;
use corbel_runtime::{Api, Runtime};
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

const DISCOVERY_DEADLINE: Duration = Duration::from_secs(60);
const CONCURRENT_REQUESTS: usize = 16;

/// The cluster of the current kubeconfig, or the one that this pod runs in.
pub(crate) struct Cluster {
    pub(crate) client: kube::Client,
    pub(crate) runtime: Runtime,
}

impl Cluster {
    pub(crate) async fn connect() -> Result<Self> {
        let client = kube::Client::try_default().await.context("cannot find a cluster; is KUBECONFIG set?")?;
        Ok(Self { runtime: Runtime::new(client.clone(), ""), client })
    }

    /// The given namespace, or else the kubeconfig's.
    pub(crate) fn namespace<'a>(&'a self, given: Option<&'a str>) -> &'a str {
        given.unwrap_or_else(|| self.client.default_namespace())
    }

    /// Uncached `get` and `list` of one kind.
    pub(crate) async fn api(&self, kind: &TypeRef) -> Result<Api, corbel_runtime::Error> {
        self.runtime.api(kind).await
    }

    /// The kinds that the ClaimDefinitions define, each at its referenceable version.
    pub(crate) async fn claim_kinds(&self) -> Result<Vec<TypeRef>> {
        let definitions = self.api(&TypeRef::of::<ClaimDefinition>()).await?.list(None, None).await?;
        Ok(definitions.iter().filter_map(|object| object.parse::<ClaimDefinition>().ok()?.spec.type_ref()).collect())
    }

    /// Finds a kind as kubectl does: by its name, plural or short name, in any case, with or without `.GROUP`.
    /// Where that is ambiguous, a kind of claim wins.
    pub(crate) async fn resolve(&self, typed: &str) -> Result<Api> {
        let served = tokio::time::timeout(DISCOVERY_DEADLINE, self.served()).await;
        let served = served.context("the cluster does not answer")?.context("cannot reach the cluster")?;
        Ok(self.api(&choose(typed, &served)?).await?)
    }

    /// Every kind with its API version, the preferred version of a group first.
    async fn served(&self) -> Result<Vec<(String, APIResource)>> {
        let groups = self.client.list_api_groups().await?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        let list = |version: String| async move { self.client.list_api_group_resources(&version).await.ok() };
        // A broken aggregated API must not hide the others.
        let groups: Vec<_> = stream::iter(versions).map(list).buffered(CONCURRENT_REQUESTS).collect().await;
        let core = self.client.list_core_api_resources("v1").await?;
        let mut served = Vec::new();
        for list in [core].into_iter().chain(groups.into_iter().flatten()) {
            let kinds = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
            served.extend(kinds.map(|resource| (list.group_version.clone(), resource)));
        }
        Ok(served)
    }
}

fn choose(typed: &str, served: &[(String, APIResource)]) -> Result<TypeRef> {
    let (name, group) = typed.split_once('.').map_or((typed, None), |(name, group)| (name, Some(group)));
    let (mut claims, mut others) = (BTreeMap::new(), BTreeMap::new());
    for (api_version, resource) in served {
        let kind = TypeRef::new(api_version, &resource.kind);
        let is_in_group = |group| group == kind.group() || group == format!("{}.{}", kind.version(), kind.group());
        if names(resource).any(|known| known.eq_ignore_ascii_case(name)) && group.is_none_or(is_in_group) {
            let is_claim = resource.categories.iter().flatten().any(|category| category == "claim");
            let found = if is_claim { &mut claims } else { &mut others };
            found.entry(kind.group_kind().to_string()).or_insert(kind);
        }
    }
    let mut found = if claims.is_empty() { others } else { claims };
    if found.len() > 1 {
        bail!("`{typed}` is ambiguous; use one of: {}", found.into_keys().collect::<Vec<_>>().join(", "));
    }
    found.pop_first().map(|(_, kind)| kind).with_context(|| {
        let known = served.iter().flat_map(|(_, resource)| names(resource)).filter(|_| group.is_none());
        let help = did_you_mean(name, known).unwrap_or_else(|| "`kubectl api-resources` lists them".to_owned());
        format!("the cluster has no kind `{typed}`; {help}")
    })
}

fn names(resource: &APIResource) -> impl Iterator<Item = &str> {
    let short = resource.short_names.iter().flatten();
    [&resource.kind, &resource.name, &resource.singular_name].into_iter().chain(short).map(String::as_str)
}
