//! Keeping a revision's pod running.

use std::time::Duration;

use corbel_api::{LabelSelector, Object, Query, Selection, TypeRef, keys::APPLIED, naming};
use corbel_crossplane::keys::CLIENT_SECRET;
use corbel_runtime::Error;
use serde_json::{Value, json};

use super::{
    Trouble,
    certificates::{Authority, CLIENT, Holder},
    cluster_wide,
    contents::Endpoint,
    manifests::{Manifests, PORT, Pod},
    pass::Pass,
    revisions::{DIGEST, ESTABLISHED, NOT_ESTABLISHED, has_no_image, is_established},
    source::Source,
    store::{covers, joined},
};
use crate::{Content, Kind, Reference, items, kind::Part, text};

/// Annotation on a provider's revision: a digest of where its webhooks have been pointed.
const POINTED_AT: &str = "corbel.dev/webhooks";

/// How a revision that is in force runs.
#[derive(Clone, Copy)]
pub(super) enum Running {
    Yes,
    WithoutPod,
    AwaitsActivation,
}

impl Pass<'_> {
    /// Fills in the fields of the revision's `status` that tell of its pod.
    pub(super) async fn run(&mut self, revision: &Object, status: &mut Value) -> Result<Running, Trouble> {
        let source = Source::of(self.manager, &revision["spec"]["image"])?;
        (status["resolvedImage"], status["appliedImageConfigRefs"]) =
            (source.resolved.to_string().into(), source.applied());
        if !self.id.kind.has_runtime() || has_no_image(revision) {
            return Ok(if self.id.kind.has_runtime() { Running::WithoutPod } else { Running::Yes });
        }
        let manifests = self.manifests(revision, &source)?;
        let service = self.keep_service(&manifests).await?;
        let (mut marks, authority) = (json!({}), self.manager.authority(self.waker).await?);
        if self.id.kind == Kind::Provider {
            let endpoint = self.endpoint_at(&service, &authority);
            marks[POINTED_AT] = naming::digest(&json!([endpoint.service, endpoint.authorities])).into();
            // Before any certificate of a new authority is served.
            if !covers(&revision["metadata"]["annotations"], &marks) {
                self.repoint(revision, &endpoint).await?;
            }
        } else {
            marks[CLIENT_SECRET] = self.manager.in_namespace(CLIENT).to_string().into();
            status["endpoint"] = format!("dns:///{}.{}:{PORT}", service.name(), manifests.namespace).into();
        }
        let (certificates, renewal) = self.keep_certificates(revision, &authority, service.name(), status).await?;
        if !covers(&revision["metadata"]["annotations"], &marks) {
            self.manager.revisions[&self.id.kind].patch(revision, json!({"metadata": {"annotations": marks}})).await?;
        }
        self.keep_account(&manifests).await?;
        if self.id.kind == Kind::Provider {
            self.keep_roles(revision, &manifests.account_of_pod()).await?;
        }

        // What runs is what was checked, wherever the tag has moved since.
        let digest = revision.annotation(DIGEST).map(str::to_owned).or(source.resolved.digest.clone());
        let image = Reference { digest, ..source.resolved.clone() }.to_string();
        let is_stopped = self.awaits_activation(revision);
        let pod = Pod {
            image,
            pull_secrets: &source.pull_secrets(&revision["spec"]),
            certificates: &certificates,
            is_stopped,
        };
        let deployment = self.keep_deployment(revision, manifests.deployment(&pod)).await;
        self.renewal = Some(renewal);
        let deployment = deployment?;
        let available =
            deployment.condition("Available").filter(|_| deployment["status"]["observedGeneration"].is_i64());
        match available {
            _ if is_stopped => Ok(Running::AwaitsActivation),
            Some(available) if available["status"] == "True" => Ok(Running::Yes),
            _ => Err(Trouble::Waits(format!("{deployment:?} is not available"))),
        }
    }

    /// For a revision that is not active.
    pub(super) async fn stop(&self, revision: &Object) -> Result<(), Error> {
        if is_established(revision) {
            let patch = json!({"metadata": {"annotations": {ESTABLISHED: NOT_ESTABLISHED}}});
            self.manager.revisions[&self.id.kind].patch(revision, patch).await?;
        }
        if self.id.kind.has_runtime() && !has_no_image(revision) {
            for deployment in self.deployments().await?.iter().filter(|it| it.is_controlled_by(revision)) {
                self.manager.delete(deployment).await?;
            }
            self.withdraw_roles(revision).await?;
        }
        Ok(())
    }

    /// Nothing unless it is a provider's.
    pub(super) async fn endpoint_of(&self, revision: &Object) -> Result<Option<Endpoint>, Trouble> {
        if self.id.kind != Kind::Provider {
            return Ok(None);
        }
        let service = self.manifests(revision, &Source::of(self.manager, &revision["spec"]["image"])?)?.service();
        Ok(Some(self.endpoint_at(&service, &self.manager.authority(self.waker).await?)))
    }

    fn endpoint_at(&self, service: &Object, authority: &Authority) -> Endpoint {
        let namespace = self.manager.options.namespace.clone();
        Endpoint { namespace, service: service.name().to_owned(), authorities: authority.trusted.clone() }
    }

    fn manifests<'a>(&'a self, revision: &'a Object, source: &Source) -> Result<Manifests<'a>, Trouble> {
        let name = source.runtime_config_for(revision);
        let config = match self.manager.runtime_configs.get(&cluster_wide(name)) {
            Some(config) => config["spec"].clone(),
            None if name == "default" => Value::Null,
            None => return Err(Trouble::Waits(format!("there is no DeploymentRuntimeConfig {name}"))),
        };
        let namespace = &self.manager.options.namespace;
        Ok(Manifests { kind: self.id.kind, package: &self.id.name, revision, namespace, config })
    }

    fn awaits_activation(&self, revision: &Object) -> bool {
        let definitions =
            items(&revision["status"]["objectRefs"]).filter(|it| it["kind"] == *Part::Mrd.type_ref().kind);
        let is_inactive = |it: &Value| {
            self.manager.part(Part::Mrd, text(&it["name"])).is_some_and(|it| it["spec"]["state"] != "Active")
        };
        // One that Crossplane has started goes on running.
        let has_run = revision.annotation(DIGEST).is_none()
            && revision.condition("RuntimeActive").is_none_or(|it| it["status"] == "True");
        Content::starts_safely(&revision["status"]["capabilities"])
            && !has_run
            && definitions.clone().next().is_some()
            && definitions.into_iter().all(is_inactive)
    }

    async fn keep_service(&self, manifests: &Manifests<'_>) -> Result<Object, Trouble> {
        let wanted = manifests.service();
        let stored = self.manager.stored(&wanted, self.waker).await?;
        if stored.as_ref().is_some_and(|it| it["spec"]["selector"][manifests.package_label()] != *self.id.name) {
            return Err(Trouble::Waits(format!("{wanted:?} exists and is not this package's")));
        }
        let mut body = wanted.into_value();
        body["metadata"]["ownerReferences"] = owners_with(stored.as_ref(), manifests.revision);
        Ok(self.manager.keep(stored, body).await?)
    }

    async fn keep_account(&self, manifests: &Manifests<'_>) -> Result<(), Error> {
        let wanted = manifests.account();
        if wanted.name() != manifests.account_of_pod() {
            return Ok(());
        }
        let (stored, mut body) = (self.manager.stored(&wanted, self.waker).await?, wanted.into_value());
        // One that a person has made, as for a cloud identity, must not go with the package.
        if stored.as_ref().is_none_or(is_a_revisions) {
            body["metadata"]["ownerReferences"] = owners_with(stored.as_ref(), manifests.revision);
        }
        let mut secrets: Vec<Value> = stored.iter().flat_map(|it| items(&it["imagePullSecrets"])).cloned().collect();
        let own = items(&manifests.revision["spec"]["packagePullSecrets"]).map(|it| text(&it["name"]).to_owned());
        for name in own.chain(self.manager.shared_pull_secrets(self.waker).await?) {
            if secrets.iter().all(|secret| secret["name"] != *name) {
                secrets.push(json!({"name": name}));
            }
        }
        body["imagePullSecrets"] = secrets.into();
        self.manager.keep(stored, body).await.map(drop)
    }

    /// The pod's Secrets, and how soon one is due.
    async fn keep_certificates(
        &self,
        revision: &Object,
        authority: &Authority,
        service: &str,
        status: &mut Value,
    ) -> Result<(Vec<(&'static str, Object)>, Duration), Trouble> {
        let (manager, namespace) = (self.manager, &self.manager.options.namespace);
        let (mut secrets, mut renewal) = (Vec::new(), Duration::MAX);
        let holders = [
            ("client", "tlsClientSecretName", Holder::Client(revision.name())),
            ("server", "tlsServerSecretName", Holder::Server(service)),
        ];
        for (role, field, holder) in holders {
            let Some(name) = revision["spec"][field].as_str() else { continue };
            let stored = manager.secret(name, self.waker).await?;
            if stored.as_ref().is_some_and(|secret| secret.owner_references().is_empty()) {
                return Err(Trouble::Waits(format!("Secret {namespace}/{name} exists and is not this package's")));
            }
            let metadata = json!({"namespace": namespace, "name": name, "ownerReferences": owners_with(stored.as_ref(), revision)});
            let (secret, due) = manager.certify(authority, holder, stored, metadata).await?;
            (status[field], renewal) = (name.into(), renewal.min(due));
            secrets.push((role, secret));
        }
        if self.id.kind == Kind::Function {
            let (stored, metadata) =
                (manager.secret(CLIENT, self.waker).await?, json!({"namespace": namespace, "name": CLIENT}));
            renewal = renewal.min(manager.certify(authority, Holder::Client("corbel"), stored, metadata).await?.1);
        }
        Ok((secrets, renewal))
    }

    async fn deployments(&self) -> Result<Vec<Object>, Error> {
        let (type_ref, namespace) =
            (TypeRef::new("apps/v1", "Deployment"), Some(self.manager.options.namespace.clone()));
        let all = Query { type_ref, namespace, selection: Selection::Labels(LabelSelector::default()) };
        self.manager.runtime.read(&all, self.waker).await
    }

    /// Its spec is replaced only when the wanted one changes. So one of Crossplane's keeps its pods, however that release
    /// spelled it.
    async fn keep_deployment(&self, revision: &Object, wanted: Object) -> Result<Object, Trouble> {
        let (all, digest) = (self.deployments().await?, naming::digest(&wanted));
        for renamed in all.iter().filter(|it| it.is_controlled_by(revision) && it.name() != wanted.name()) {
            self.manager.delete(renamed).await?;
        }
        let (api, stamp) = (self.manager.runtime.api(&wanted.type_ref()).await?, json!({APPLIED: digest}));
        let mut body = Value::clone(&wanted);
        body["metadata"]["annotations"] = joined([&wanted["metadata"]["annotations"], &stamp]);
        let Some(stored) = all.iter().find(|it| it.name() == wanted.name()) else {
            return Ok(self.manager.keep(None, body).await?);
        };
        if !stored.is_controlled_by(revision) || stored.is_deleting() {
            return Err(Trouble::Waits(format!("{stored:?} exists and is not this revision's")));
        }
        if stored.annotation(APPLIED).is_some_and(|applied| applied != digest) {
            let mut metadata = stored["metadata"].clone();
            for field in ["labels", "annotations"] {
                metadata[field] = joined([&metadata[field], &body["metadata"][field]]);
            }
            body["metadata"] = metadata;
            return Ok(api.replace(&body.into()).await?);
        }
        let patch = json!({"metadata": {"annotations": stamp}, "spec": {"replicas": wanted["spec"]["replicas"]}});
        Ok(if covers(stored, &patch) { stored.clone() } else { api.patch(stored, patch).await? })
    }
}

fn is_revision(owner: &Value) -> bool {
    Kind::ALL.iter().any(|kind| owner["kind"] == *kind.revision_type().kind)
}

fn is_a_revisions(object: &Object) -> bool {
    object.owner_references().iter().any(is_revision)
}

/// Revisions share these objects, so each is an owner, and the last takes them along. A package is never one.
fn owners_with(stored: Option<&Object>, revision: &Object) -> Value {
    let is_package = |owner: &&Value| Kind::named(text(&owner["kind"])).is_some();
    let mut owners: Vec<Value> =
        stored.iter().flat_map(|it| it.owner_references()).filter(|it| !is_package(it)).cloned().collect();
    if owners.iter().all(|owner| owner["uid"] != revision.uid()) {
        owners.push(json!({"apiVersion": revision["apiVersion"], "kind": revision.kind(), "name": revision.name(), "uid": revision.uid()}));
    }
    owners.into()
}
