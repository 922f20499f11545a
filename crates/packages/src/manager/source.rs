//! Where a package is pulled from, with which credentials, and who must have signed it.

use std::{sync::Arc, time::Duration};

use corbel_api::{Object, TypeRef, naming};
use corbel_registry::Repository;
use corbel_runtime::{Error, Waker};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Manager, Trouble, pass::Pass, revisions::runtime_config_of};
use crate::{
    Content, Login, Reference, items, pull, reference,
    signature::{Key, is_signed},
    text,
};

/// The pull secrets of this ServiceAccount, if it exists, serve every package.
pub(crate) const PULLING_ACCOUNT: &str = "corbel-pulls";
/// Any change to any package brings a pass, which must not ask the registry each time.
const ANSWER_LIFETIME: Duration = Duration::from_secs(5);
/// An image that is not a package stays so, and may be large.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(300);

/// The ImageConfigs of a cluster.
pub(crate) struct ImageConfigs(pub(crate) Vec<Object>);

impl ImageConfigs {
    /// Of those that say something at `concern`, the one with the longest prefix of `image`, and that prefix.
    pub(crate) fn best(&self, image: &str, concern: &str) -> Option<(&Object, &str)> {
        let concerned = self.0.iter().filter(|config| config["spec"].pointer(concern).is_some());
        let prefixes = concerned
            .flat_map(|config| items(&config["spec"]["matchImages"]).map(move |it| (config, text(&it["prefix"]))));
        prefixes.filter(|(_, prefix)| image.starts_with(prefix)).rev().max_by_key(|(_, prefix)| prefix.len())
    }
}

/// A package's name, and the ImageConfigs that apply to it.
pub(super) struct Source {
    pub(super) given: Reference,
    /// After any rewrite. The other configs are chosen by this one.
    pub(super) resolved: Reference,
    rewrite: Option<Object>,
    credentials: Option<Object>,
    verification: Option<Object>,
    runtime: Option<Object>,
}

impl Source {
    pub(super) fn of(manager: &Manager, image: &Value) -> crate::Result<Self> {
        let (configs, given) = (ImageConfigs(manager.image_configs.list()), reference(text(image))?);
        let name = given.to_string();
        let rewrite = configs.best(&name, "/rewriteImage");
        let rewritten = |(config, prefix): (&Object, &str)| {
            reference(&format!("{}{}", text(&config["spec"]["rewriteImage"]["prefix"]), &name[prefix.len()..]))
        };
        let resolved = rewrite.map_or_else(|| Ok(given.clone()), rewritten)?;
        let best = |concern| configs.best(&resolved.to_string(), concern).map(|(config, _)| config.clone());
        Ok(Self {
            rewrite: rewrite.map(|(config, _)| config.clone()),
            credentials: best("/registry/authentication"),
            verification: best("/verification"),
            runtime: best("/runtime/configRef"),
            given,
            resolved,
        })
    }

    /// The name of the DeploymentRuntimeConfig of a package or a revision.
    pub(super) fn runtime_config_for<'a>(&'a self, object: &'a Object) -> &'a str {
        self.runtime.as_ref().map_or(runtime_config_of(object), |it| text(&it["spec"]["runtime"]["configRef"]["name"]))
    }

    /// The names of the pull secrets: those in `spec`, and then the ImageConfig's.
    pub(super) fn pull_secrets<'a>(&'a self, spec: &'a Value) -> Vec<&'a str> {
        let configured = self.credentials.iter().map(|it| &it["spec"]["registry"]["authentication"]["pullSecretRef"]);
        items(&spec["packagePullSecrets"]).chain(configured).filter_map(|secret| secret["name"].as_str()).collect()
    }

    /// `status.appliedImageConfigRefs`.
    pub(super) fn applied(&self) -> Value {
        let all = [
            (&self.rewrite, "RewriteImage"),
            (&self.credentials, "SetImagePullSecret"),
            (&self.verification, "VerifyImage"),
            (&self.runtime, "ConfigureRuntime"),
        ];
        let applied = all
            .into_iter()
            .filter_map(|(config, reason)| Some(json!({"name": config.as_ref()?.name(), "reason": reason})));
        Some(applied.collect::<Vec<_>>()).filter(|applied| !applied.is_empty()).into()
    }
}

/// What the registry has last said about a package.
#[derive(Default)]
pub(super) struct Pull {
    digest: Option<Answer<String>>,
    content: Option<Answer<Arc<Content>>>,
}

struct Answer<T> {
    /// A digest of what was asked, and with which credentials.
    question: String,
    until: Option<Instant>,
    result: Result<T, Trouble>,
}

impl<T: Clone> Answer<T> {
    fn to(&self, question: &str) -> Option<Result<T, Trouble>> {
        (self.question == question && self.until.is_none_or(|until| Instant::now() < until))
            .then(|| self.result.clone())
    }
}

impl Manager {
    pub(super) async fn shared_pull_secrets(&self, waker: &Waker) -> Result<Vec<String>, Error> {
        let account =
            self.read(TypeRef::new("v1", "ServiceAccount"), self.in_namespace(PULLING_ACCOUNT), waker).await?;
        Ok(account
            .iter()
            .flat_map(|it| items(&it["imagePullSecrets"]))
            .map(|it| text(&it["name"]).to_owned())
            .collect())
    }

    /// From the first pull secret that has one for this registry.
    pub(super) async fn login(&self, source: &Source, spec: &Value, waker: &Waker) -> Result<Option<Login>, Error> {
        let shared = self.shared_pull_secrets(waker).await?;
        for name in source.pull_secrets(spec).into_iter().chain(shared.iter().map(String::as_str)) {
            let data = self.secret(name, waker).await?.map(|secret| secret.secret_data()).unwrap_or_default();
            let config = data.get(".dockerconfigjson").or(data.get(".dockercfg"));
            if let Some(login) = config.and_then(|config| Login::in_docker_config(config, &source.resolved)) {
                return Ok(Some(login));
            }
        }
        Ok(None)
    }
}

impl Pass<'_> {
    /// The digest that the package's tag stands for now, if its signatures are in order.
    pub(super) async fn resolve(&self, source: &Source) -> Result<String, Trouble> {
        if source.resolved.tag.is_none() && source.resolved.digest.is_none() {
            return Err(Trouble::Waits(format!("{} needs a tag or a digest", source.resolved)));
        }
        let (mut repository, question) = self.open(source, source.resolved.version()).await?;
        if let Some(known) = self.manager.pulls.lock().get(&self.id).and_then(|it| it.digest.as_ref()?.to(&question)) {
            return known;
        }
        let resolve = async {
            let digest = repository.manifest(source.resolved.version()).await?.digest;
            self.verify(source, &mut repository, &digest).await.map(|()| digest)
        };
        let result = resolve.await;
        let answer = Answer { question, until: Some(Instant::now() + ANSWER_LIFETIME), result: result.clone() };
        self.manager.pulls.lock().entry(self.id.clone()).or_default().digest = Some(answer);
        result
    }

    /// The content at a digest. It is kept until [`Pass::forget_content`].
    pub(super) async fn pull(&self, source: &Source, digest: &str) -> Result<Arc<Content>, Trouble> {
        let (mut repository, question) = self.open(source, digest).await?;
        if let Some(known) = self.manager.pulls.lock().get(&self.id).and_then(|it| it.content.as_ref()?.to(&question)) {
            return known;
        }
        self.verify(source, &mut repository, digest).await?;
        let content = async {
            let top = repository.manifest(digest).await?;
            pull::content(&mut repository, &top).await
        };
        let content = content.await;
        let until = match &content {
            Ok(_) => None,
            Err(crate::Error::Unavailable(_)) => Some(Instant::now() + ANSWER_LIFETIME),
            Err(crate::Error::Invalid(_)) => Some(Instant::now() + REFUSAL_LIFETIME),
        };
        let result = content.map(Arc::new).map_err(Trouble::from);
        let answer = Answer { question, until, result: result.clone() };
        self.manager.pulls.lock().entry(self.id.clone()).or_default().content = Some(answer);
        result
    }

    pub(super) fn forget_content(&self) {
        self.manager.pulls.lock().entry(self.id.clone()).or_default().content = None;
    }

    async fn open(&self, source: &Source, version: &str) -> Result<(Repository, String), Trouble> {
        if self.package["spec"]["packagePullPolicy"] == "Never" {
            return Err(Trouble::Waits("packagePullPolicy is Never, and Corbel has no cache of packages".to_owned()));
        }
        let login = self.manager.login(source, &self.package["spec"], self.waker).await?;
        let terms = source.verification.as_ref().map(|config| &config["spec"]);
        let secret = login.as_ref().map(|login| [&login.user, &login.password]);
        let question = naming::digest(&json!([source.resolved.source(), version, secret, terms]));
        Ok((Repository::new(&source.resolved, login)?, question))
    }

    /// One authority is enough. One that cannot be checked never passes.
    async fn verify(&self, source: &Source, repository: &mut Repository, digest: &str) -> Result<(), Trouble> {
        let Some(config) = &source.verification else { return Ok(()) };
        let (mut keys, mut failures) = (Vec::new(), Vec::new());
        for authority in items(&config["spec"]["verification"]["cosign"]["authorities"]) {
            let name = text(&authority["name"]);
            match self.key_of(authority).await? {
                Ok(key) => {
                    keys.push(key);
                    failures.push(format!("{name}: its key has not signed {digest}"));
                }
                Err(cause) => failures.push(format!("{name}: {cause}")),
            }
        }
        if !keys.is_empty() && is_signed(repository, digest, &keys).await? {
            return Ok(());
        }
        let failures = if failures.is_empty() { "it names no authority".to_owned() } else { failures.join("; ") };
        Err(Trouble::Lasts(format!("signature verification failed under ImageConfig {}: {failures}", config.name())))
    }

    async fn key_of(&self, authority: &Value) -> Result<Result<Key, String>, Error> {
        let (key, place) = (&authority["key"], &authority["key"]["secretRef"]);
        if key.is_null() || !authority["keyless"].is_null() {
            return Ok(Err("Corbel cannot verify keyless signatures".to_owned()));
        }
        if items(&authority["attestations"]).next().is_some() {
            return Ok(Err("Corbel cannot verify attestations".to_owned()));
        }
        let secret = self.manager.secret(text(&place["name"]), self.waker).await?;
        Ok(match secret.and_then(|secret| secret.secret_data().remove(text(&place["key"]))) {
            Some(pem) => Key::read(&pem, key["hashAlgorithm"].as_str().unwrap_or("sha256")),
            None => Err(format!("no Secret {} has a key {}", place["name"], place["key"])),
        })
    }
}
