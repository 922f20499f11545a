//! The kinds that a cluster serves, by the names that people type. Every user may ask for these.

use std::{collections::BTreeMap, time::Duration};

use corbel_api::{GroupKind, TypeRef};
use corbel_compose::did_you_mean;
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use crate::{Error, Result, words::choices};

const DEADLINE: Duration = Duration::from_secs(60);
const CONCURRENT_REQUESTS: usize = 16;

/// A kind at one of its versions.
#[derive(Clone)]
pub struct Kind {
    /// Its API version and name.
    pub type_ref: TypeRef,
    resource: APIResource,
}

impl Kind {
    /// Whether people claim it: one of Corbel's kinds of claim, or one of Crossplane's claims or composites.
    pub fn is_claim(&self) -> bool {
        self.is_in("claim") || self.is_in("composite")
    }

    /// Whether a provider, of any project, makes its objects real.
    pub(crate) fn is_managed(&self) -> bool {
        self.is_in("managed")
    }

    /// Whether that provider is one of Corbel's.
    pub(crate) fn is_managed_by_corbel(&self) -> bool {
        self.is_managed() && self.type_ref.group().ends_with(".corbel.dev")
    }

    /// Whether its objects live in a namespace.
    pub fn is_namespaced(&self) -> bool {
        self.resource.namespaced
    }

    /// Its short names.
    pub fn short_names(&self) -> &[String] {
        self.resource.short_names.as_deref().unwrap_or_default()
    }

    fn is_in(&self, category: &str) -> bool {
        self.resource.categories.iter().flatten().any(|own| own == category)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let APIResource { kind, name, singular_name, .. } = &self.resource;
        [kind, name, singular_name].into_iter().chain(self.short_names()).map(String::as_str)
    }
}

/// What the cluster has said that it serves.
pub(crate) struct Served {
    /// Every kind at every version, the preferred version of a group first.
    pub(crate) kinds: Vec<Kind>,
    /// The API versions that did not say. A broken one must not hide the others, nor pass for empty.
    pub(crate) silent: Vec<(String, Error)>,
}

pub(crate) async fn discover(client: &kube::Client) -> Result<Served> {
    let lists = async {
        let groups = when_admitted(|| client.list_api_groups()).await?.groups;
        let versions: Vec<String> = groups.into_iter().flat_map(|it| it.versions).map(|it| it.group_version).collect();
        let list = |version: String| async move {
            let list = when_admitted(|| client.list_api_group_resources(&version)).await;
            list.map_err(|error| (version, Error::from(error)))
        };
        let groups: Vec<_> = stream::iter(versions).map(list).buffered(CONCURRENT_REQUESTS).collect().await;
        Ok::<_, Error>([Ok(when_admitted(|| client.list_core_api_resources("v1")).await?)].into_iter().chain(groups))
    };
    let late = |_| Error::Unavailable("it does not answer".to_owned());
    let mut served = Served { kinds: Vec::new(), silent: Vec::new() };
    for list in tokio::time::timeout(DEADLINE, lists).await.map_err(late)?? {
        match list {
            Ok(list) => {
                let kind = |resource: APIResource| Kind {
                    type_ref: TypeRef::new(&list.group_version, &resource.kind),
                    resource,
                };
                served.kinds.extend(list.resources.into_iter().filter(|it| !it.name.contains('/')).map(kind));
            }
            // Kubernetes' own groups, such as that of metrics, have no claims.
            Err((version, error)) if version.contains(".k8s.io/") || matches!(error, Error::NotFound(_)) => {}
            Err(silent) => served.silent.push(silent),
        }
    }
    Ok(served)
}

/// Asks again while the server is too busy. A group that is down answers with another code, and is not waited for.
async fn when_admitted<T, F: Future<Output = kube::Result<T>>>(ask: impl Fn() -> F) -> kube::Result<T> {
    loop {
        match ask().await {
            Err(kube::Error::Api(status)) if status.code == 429 => tokio::time::sleep(Duration::from_secs(1)).await,
            answer => return answer,
        }
    }
}

/// Each kind once, at the first of its versions.
pub(crate) fn distinct<'a>(kinds: impl Iterator<Item = &'a Kind>) -> BTreeMap<GroupKind, &'a Kind> {
    let mut found = BTreeMap::new();
    for kind in kinds {
        found.entry(kind.type_ref.group_kind()).or_insert(kind);
    }
    found
}

/// Finds a kind as kubectl does: by its name, plural or short name, in any case, with or without `.GROUP`.
/// Where that is ambiguous, a kind of claim wins.
pub(crate) fn choose<'a>(typed: &str, served: &'a [Kind]) -> Result<&'a Kind> {
    let (name, group) = typed.split_once('.').map_or((typed, None), |(name, group)| (name, Some(group)));
    let is_meant = |kind: &&Kind| {
        let (own, version) = (kind.type_ref.group(), kind.type_ref.version());
        kind.names().any(|known| known.eq_ignore_ascii_case(name))
            && group.is_none_or(|group| group == own || group == format!("{version}.{own}"))
    };
    let mut found = distinct(served.iter().filter(is_meant));
    if found.values().any(|kind| kind.is_in("claim")) {
        found.retain(|_, kind| kind.is_in("claim"));
    }
    if found.len() > 1 {
        let all: Vec<String> = found.keys().map(GroupKind::to_string).collect();
        return Err(Error::Invalid(format!("`{typed}` is ambiguous; use one of: {}", all.join(", "))));
    }
    found.into_values().next().ok_or_else(|| {
        let claims = served.iter().filter(|kind| kind.is_claim()).map(|kind| kind.type_ref.kind.clone());
        let help = did_you_mean(name, served.iter().flat_map(Kind::names).filter(|_| group.is_none()));
        let help = help.unwrap_or_else(|| format!("of claims, {}", choices(name, claims)));
        Error::NotFound(format!("the cluster has no kind `{typed}`; {help}"))
    })
}
