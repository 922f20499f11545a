//! A client for objects of any kind, as JSON.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::GroupVersion;
use kube::discovery::{Scope, pinned_kind};
use parking_lot::Mutex;
use serde_json::Value;

/// Discovery lists a new CRD a moment after it is established.
const DISCOVERY_LIMIT: Duration = Duration::from_secs(30);

/// A connection to a sandbox's API server. It belongs to the runtime that made it.
pub struct Cluster {
    client: kube::Client,
    kinds: Mutex<HashMap<GroupVersionKind, (ApiResource, Scope)>>,
}

impl Cluster {
    /// Connects as the user of `kubeconfig`.
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        // An error means that a provider is installed already, which is all that is wanted.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let mut config =
            kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &KubeConfigOptions::default())
                .await?;
        config.proxy_url = None;
        Ok(Self { client: config.try_into()?, kinds: Mutex::default() })
    }

    /// The typed client underneath.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The API of a kind. The namespace is ignored for a cluster-scoped kind; none means all of them.
    pub async fn api(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> Result<Api<DynamicObject>> {
        let (resource, scope) = self.discover(api_version.parse::<GroupVersion>()?.with_kind(kind)).await?;
        Ok(match namespace {
            Some(namespace) if scope == Scope::Namespaced => Api::namespaced_with(self.client(), namespace, &resource),
            _ => Api::all_with(self.client(), &resource),
        })
    }

    async fn discover(&self, kind: GroupVersionKind) -> Result<(ApiResource, Scope)> {
        if let Some(known) = self.kinds.lock().get(&kind) {
            return Ok(known.clone());
        }
        let deadline = Instant::now() + DISCOVERY_LIMIT;
        loop {
            match pinned_kind(&self.client, &kind).await {
                Ok((resource, capabilities)) => {
                    let found = (resource, capabilities.scope);
                    self.kinds.lock().insert(kind, found.clone());
                    return Ok(found);
                }
                Err(error) => ensure!(
                    Instant::now() < deadline,
                    "the cluster does not serve {} {}: {error}",
                    kind.api_version(),
                    kind.kind
                ),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn locate<'a>(&self, object: &'a Value) -> Result<(Api<DynamicObject>, &'a str)> {
        let text = |path: &str| {
            object.pointer(path).and_then(Value::as_str).with_context(|| format!("the object has no {path}"))
        };
        let api = self.api(text("/apiVersion")?, text("/kind")?, text("/metadata/namespace").ok()).await?;
        Ok((api, text("/metadata/name")?))
    }

    /// Applies `object` on the server, refusing unknown fields, and returns what is stored.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let (api, name) = self.locate(object).await?;
        let params = PatchParams::apply("corbel-sandbox").force().validation_strict();
        let stored = api
            .patch(name, &params, &Patch::Apply(object))
            .await
            .with_context(|| format!("cannot apply {} {name}", object["kind"]))?;
        Ok(serde_json::to_value(stored)?)
    }

    /// The stored state of `object`; null if there is none.
    pub async fn reread(&self, object: &Value) -> Result<Value> {
        let (api, name) = self.locate(object).await?;
        Ok(serde_json::to_value(api.get_opt(name).await?)?)
    }

    /// A Secret's values as text, if it exists.
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        let secret = Api::<Secret>::namespaced(self.client(), namespace).get_opt(name).await?;
        Ok(secret.map(|secret| {
            let entries = secret.data.unwrap_or_default().into_iter();
            entries.map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into_owned())).collect()
        }))
    }

    /// The body of a path that is not an object, such as `/metrics`.
    pub async fn get_text(&self, path: &str) -> Result<String> {
        Ok(self.client.request_text(http::Request::get(path).body(Vec::new())?).await?)
    }
}

/// The documents of a YAML text, without the empty ones.
pub fn parse_yaml(text: &str) -> Result<Vec<Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text)?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// An object's condition of one type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
}

/// Whether `object` is Ready at its current generation.
pub fn is_ready(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
        && condition(object, "Ready").is_some_and(|ready| ready["status"] == "True")
}
