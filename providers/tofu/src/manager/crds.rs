//! The CRDs that Providers yield.

use corbel_api::{Health, Object, ObjectKey, Reason, RetainedClaim, TypeRef, naming};
use corbel_runtime::{Cache, Error, Queue, Runtime, Subscription};
use serde_json::{Value, json};

/// Label on a CRD: the Provider that it comes from.
const PROVIDER: &str = "tofu.corbel.dev/provider";
/// Annotation on a CRD: the provider's type that it stands for. A config's has none.
const TYPE: &str = "tofu.corbel.dev/type";
/// Annotation on a CRD: a digest of what was applied.
const DIGEST: &str = "tofu.corbel.dev/digest";
const USERS_NAMED: usize = 5;

pub(super) struct Crds {
    cache: Cache,
    _changes: Subscription,
}

pub(super) fn type_of(crd: &Object) -> Option<&str> {
    crd.annotation(TYPE)
}

pub(super) fn is_established(crd: &Object) -> bool {
    crd.condition("Established").is_some_and(|it| it["status"] == "True")
}

fn kind_of(crd: &Object) -> TypeRef {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (group, version) = (text(&crd["spec"]["group"]), text(&crd["spec"]["versions"][0]["name"]));
    TypeRef::new(format!("{group}/{version}"), text(&crd["spec"]["names"]["kind"]))
}

impl Crds {
    /// A change of a CRD puts its Provider on `queue`.
    pub(super) async fn watch(runtime: &Runtime, queue: Queue) -> Result<Self, Error> {
        let kind = TypeRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let cache = runtime.cache(&kind, Some(PROVIDER)).await?;
        cache.synced().await?;
        let wake = move |name: &str| queue.add(ObjectKey::new(None, name));
        let changes = cache.subscribe(move |change| change.object().label(PROVIDER).into_iter().for_each(&wake));
        Ok(Self { cache, _changes: changes })
    }

    pub(super) fn of(&self, provider: &str) -> Vec<Object> {
        self.cache.marked(provider)
    }

    /// Brings a CRD in line with `body`, and tells how it stands.
    pub(super) async fn ensure(
        &self,
        provider: &str,
        type_name: Option<&str>,
        mut body: Value,
    ) -> Result<Health, Error> {
        body["metadata"]["labels"][PROVIDER] = provider.into();
        if let Some(type_name) = type_name {
            body["metadata"]["annotations"][TYPE] = type_name.into();
        }
        let digest = naming::digest(&body);
        body["metadata"]["annotations"][DIGEST] = digest.as_str().into();
        let name = body["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let key = ObjectKey::new(None, &name);
        let current = match self.cache.get(&key) {
            None => self.cache.refresh(&key).await?,
            cached => cached,
        };
        let crd = match current {
            None => self.cache.create(body).await?,
            Some(crd) if crd.is_deleting() => {
                return Ok(Health::progressing(
                    Reason::CrdDeleting,
                    format!("{name} is being deleted, and is created again"),
                ));
            }
            // Whoever has applied what `corbel export crd` prints has made one without the label.
            Some(crd) if crd.annotation(DIGEST) != Some(&digest) => self.cache.apply(&crd, body).await?,
            Some(crd) => crd,
        };
        Ok(match crd.condition("NamesAccepted").filter(|it| it["status"] == "False") {
            Some(refusal) => Health::stalled(
                Reason::Conflict,
                format!("{name}: {}", refusal["message"].as_str().unwrap_or_default()),
            ),
            None if is_established(&crd) => Health::Ready,
            None => Health::progressing(Reason::Starting, format!("the API server does not serve {name} yet")),
        })
    }

    /// Deletes a CRD, unless objects or retained resources still need it. Says what is being waited for.
    pub(super) async fn retire(&self, runtime: &Runtime, crd: &Object) -> Result<Health, Error> {
        let (kind, going) =
            (kind_of(crd), Health::progressing(Reason::Deleting, format!("{} is being deleted", crd.name())));
        if crd.is_deleting() {
            return Ok(going);
        }
        // A config stands for nothing outside the cluster, so it goes with its Provider.
        let objects = if type_of(crd).is_some() { objects_of(runtime, crd).await? } else { Vec::new() };
        let mut users: Vec<String> = objects.iter().map(|it| it.key().to_string()).collect();
        let records = runtime.api(&TypeRef::of::<RetainedClaim>()).await?.list(None, None).await?;
        let is_its = |item: &Value| item["apiVersion"] == json!(kind.api_version) && item["kind"] == json!(kind.kind);
        let lists_one =
            |record: &&Object| record["spec"]["resources"].as_array().is_some_and(|all| all.iter().any(is_its));
        users.extend(records.iter().filter(lists_one).map(|record| format!("RetainedClaim {}", record.name())));
        if users.is_empty() {
            self.cache.delete(crd).await?;
            runtime.forget_kind(&kind);
            return Ok(going);
        }
        let named = users[..users.len().min(USERS_NAMED)].join(", ");
        Ok(Health::stalled(Reason::HasObjects, format!("{} stays until {} are gone: {named}", kind.kind, users.len())))
    }
}

/// From the API server, since a cache could lack one that was made a moment ago.
pub(super) async fn objects_of(runtime: &Runtime, crd: &Object) -> Result<Vec<Object>, Error> {
    if !is_established(crd) {
        return Ok(Vec::new());
    }
    runtime.api(&kind_of(crd)).await?.list(None, None).await
}
