//! Writing a package's objects into the cluster.

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Object, TypeRef};
use corbel_runtime::Error;
use serde_json::{Value, json};

use super::{Manager, PackageId, Trouble, cluster_wide, manifests::PORT, pass::Pass, store::joined};
use crate::{Content, Kind, crd_of, items, kind::Part, text};

/// Annotation on an object that a package has installed: that package, as `KIND/NAME`.
pub(super) const OWNER: &str = "corbel.dev/package";
/// These stay CRDs, since a provider needs them whichever of its kinds are active.
const CONFIG_KINDS: [&str; 4] =
    ["ProviderConfig", "ProviderConfigUsage", "ClusterProviderConfig", "ClusterProviderConfigUsage"];

/// One object as it is to be stored. It names a version if it replaces one.
pub(super) struct Write {
    part: Part,
    body: Object,
}

impl Write {
    /// Its entry in `status.objectRefs`.
    pub(super) fn reference(&self) -> Value {
        json!({"apiVersion": self.body["apiVersion"], "kind": self.body.kind(), "name": self.body.name()})
    }
}

/// How the API server reaches a provider's webhooks.
pub(super) struct Endpoint {
    pub(super) namespace: String,
    pub(super) service: String,
    /// The certificates to trust, in PEM.
    pub(super) authorities: String,
}

impl Endpoint {
    /// Points the webhooks of a CRD, an MRD or a configuration of them here, whatever address the package gives.
    pub(super) fn point(&self, object: &mut Value) {
        let point = |client: &mut Value| {
            let mut service = json!({"namespace": self.namespace, "name": self.service, "port": PORT});
            if let Some(path) = client["service"]["path"].as_str() {
                service["path"] = path.into();
            }
            *client = json!({"service": service, "caBundle": BASE64_STANDARD.encode(&self.authorities)});
        };
        let hooks = object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten();
        hooks.for_each(|hook| point(&mut hook["clientConfig"]));
        if object["spec"]["conversion"]["strategy"] == "Webhook" {
            point(&mut object["spec"]["conversion"]["webhook"]["clientConfig"]);
        }
    }
}

impl Manager {
    /// All that a package has installed, in any of its revisions.
    pub(super) fn installed_by(&self, id: &PackageId, parts: impl Fn(Part) -> bool) -> Vec<(Part, Object)> {
        let (owner, caches) =
            (id.to_string(), self.parts.iter().filter(|(part, _)| id.kind.may_hold(**part) && parts(**part)));
        let all = caches.flat_map(|(part, cache)| cache.objects().map(|object| (*part, object)));
        all.filter(|(_, object)| object.annotation(OWNER) == Some(&owner)).collect()
    }

    /// Whether the package that an annotation names still has a claim to its objects.
    fn is_wanted(&self, owner: &str) -> bool {
        let package =
            owner.split_once('/').and_then(|(kind, name)| self.packages[&Kind::named(kind)?].get(&cluster_wide(name)));
        package.is_some_and(|package| !package.is_deleting())
    }
}

impl Pass<'_> {
    /// The writes that install `content`, once the API server has said that it would take every one.
    pub(super) async fn rehearse(&self, revision: &Object, content: &Content) -> Result<Vec<Write>, Trouble> {
        let (endpoint, mut writes) = (self.endpoint_of(revision).await?, Vec::new());
        for given in content.objects.iter().filter(|_| self.id.kind != Kind::Function) {
            let Some(part) = Part::of(&given.type_ref()) else { continue };
            let (part, mut body) = self.as_installed(part, given, revision, content);
            endpoint.iter().for_each(|endpoint| endpoint.point(&mut body));
            let write = Write { part, body: self.over_stored(part, body)? };
            self.require_own_kinds(&write)?;
            self.try_out(&write.body).await?;
            if part == Part::Mrd && write.body["spec"]["state"] == "Active" {
                self.try_out(&self.over_stored(Part::Crd, crd_of(&write.body).into_value())?).await?;
            }
            writes.push(write);
        }
        writes.sort_by_key(|write| write.part);
        Ok(writes)
    }

    pub(super) async fn write(&self, writes: Vec<Write>) -> Result<(), Error> {
        // Other objects that a release drops stay, since something may use them. A webhook would refuse everything.
        for (part, dropped) in self.manager.installed_by(&self.id, Part::is_webhooks) {
            if writes.iter().all(|write| write.part != part) {
                self.manager.delete(&dropped).await?;
            }
        }
        for Write { part, body } in writes {
            let cache = &self.manager.parts[&part];
            if body.type_ref() != part.type_ref() {
                // Its own version of the kind gives it other defaults.
                let api = self.manager.runtime.api(&body.type_ref()).await?;
                if body.uid().is_empty() {
                    api.post(&body).await?
                } else {
                    api.replace(&body).await?
                };
                cache.refresh(&body.key()).await?;
            } else if body.uid().is_empty() {
                cache.post(&body).await?;
            } else {
                cache.replace(&body).await?;
            }
        }
        Ok(())
    }

    /// Of its metadata, an object keeps only its name, labels and annotations.
    fn as_installed(&self, part: Part, given: &Object, revision: &Object, content: &Content) -> (Part, Value) {
        let name = match part.is_webhooks() {
            true => format!("crossplane-{}-{}", self.id.kind.word(), self.id.name),
            false => given.name().to_owned(),
        };
        let (own, common) = (&given["metadata"], &revision["spec"]);
        let metadata = json!({
            "name": name,
            "labels": joined([&own["labels"], &common["commonLabels"]]),
            "annotations": joined([&own["annotations"], &common["commonAnnotations"], &json!({OWNER: self.id.to_string()})]),
        });
        let field = if part.is_webhooks() { "webhooks" } else { "spec" };
        let mut body =
            json!({"apiVersion": given["apiVersion"], "kind": given.kind(), "metadata": metadata, field: given[field]});
        if part != Part::Mrd && (part != Part::Crd || CONFIG_KINDS.contains(&text(&given["spec"]["names"]["kind"]))) {
            return (part, body);
        }
        let TypeRef { api_version, kind } = Part::Mrd.type_ref();
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        let is_active = !Content::starts_safely(&content.meta["spec"]["capabilities"])
            || given["spec"]["state"] == "Active"
            || self.manager.parts[&Part::Crd].contains(&cluster_wide(&name))
            || self.manager.part(Part::Mrd, &name).is_some_and(|stored| stored["spec"]["state"] == "Active");
        body["spec"]["state"] = if is_active { "Active" } else { "Inactive" }.into();
        (Part::Mrd, body)
    }

    /// The whole object, with what people and controllers have added to its metadata. An apply would leave the fields
    /// that Crossplane wrote and this release drops.
    fn over_stored(&self, part: Part, mut body: Value) -> Result<Object, Trouble> {
        let Some(stored) = self.manager.part(part, text(&body["metadata"]["name"])) else { return Ok(body.into()) };
        match stored.annotation(OWNER) {
            Some(owner) if owner == self.id.to_string() || !self.manager.is_wanted(owner) => {}
            Some(owner) => return Err(Trouble::Waits(format!("{stored:?} belongs to {owner}"))),
            None => {
                let way = format!("to hand it over, annotate it with {OWNER}={}", self.id);
                return Err(Trouble::Lasts(format!("{stored:?} exists and belongs to no package; {way}")));
            }
        }
        if stored.is_deleting() {
            return Err(Trouble::Waits(format!("{stored:?} is being deleted")));
        }
        let mut metadata = stored["metadata"].clone();
        let mut labels = joined([&metadata["labels"]]);
        labels.as_object_mut().into_iter().for_each(|labels| labels.retain(|key, _| key.starts_with("corbel.dev/")));
        metadata["labels"] = joined([&labels, &body["metadata"]["labels"]]);
        metadata["annotations"] = joined([&metadata["annotations"], &body["metadata"]["annotations"]]);
        body["metadata"] = metadata;
        Ok(body.into())
    }

    /// A definition brings rights on its kinds, even if it never gets their CRDs.
    fn require_own_kinds(&self, Write { part, body }: &Write) -> Result<(), Trouble> {
        if !matches!(part, Part::Xrd | Part::ClaimDefinition) {
            return Ok(());
        }
        let own = self
            .manager
            .part(*part, body.name())
            .map(|stored| self.manager.crds_of(*part, &stored))
            .unwrap_or_default();
        match self.manager.crds_of(*part, body).iter().find(|crd| own.iter().all(|it| it.name() != crd.name())) {
            Some(crd) => Err(Trouble::Lasts(format!("{body:?} cannot be installed, since {crd:?} exists"))),
            None => Ok(()),
        }
    }

    async fn try_out(&self, body: &Object) -> Result<(), Trouble> {
        match async { self.manager.runtime.api(&body.type_ref()).await?.store_dry(body).await }.await {
            Err(error @ (Error::Invalid(_) | Error::Forbidden(_) | Error::NotServed(_))) => {
                Err(Trouble::Lasts(format!("{body:?} cannot be installed: {error}")))
            }
            result => Ok(result?),
        }
    }

    /// Points the webhooks among a revision's objects at `endpoint`.
    pub(super) async fn repoint(&self, revision: &Object, endpoint: &Endpoint) -> Result<(), Error> {
        for reference in items(&revision["status"]["objectRefs"]) {
            let kind = TypeRef::new(text(&reference["apiVersion"]), text(&reference["kind"]));
            let Some(part) = Part::of(&kind) else { continue };
            let Some(stored) = self.manager.part(part, text(&reference["name"])) else { continue };
            let mut wanted = Value::clone(&stored);
            endpoint.point(&mut wanted);
            if wanted != *stored && stored.annotation(OWNER) == Some(&self.id.to_string()) {
                self.manager.parts[&part].replace(&wanted).await?;
            }
        }
        Ok(())
    }
}
