//! Taking over what Crossplane has installed. It changes only metadata, and needs no registry.

use corbel_api::Object;
use corbel_crossplane::keys::{CORE_LEASE, PACKAGES};
use corbel_runtime::{Error, Lease};
use serde_json::{Value, json};

use super::{
    Manager, PackageId,
    contents::OWNER,
    revisions::{DEPENDENCIES, ESTABLISHED, NOT_ESTABLISHED, is_active, terms_of},
};
use crate::text;

/// Crossplane makes a package the owner of its revisions, also of those that it gets back.
pub(crate) fn is_adopted(revision: &Object) -> bool {
    revision.annotation(ESTABLISHED).is_some() && !revision.owner_references().iter().any(is_of_a_package)
}

fn is_of_a_package(owner: &Value) -> bool {
    text(&owner["apiVersion"]).split('/').next() == Some(PACKAGES)
}

impl Manager {
    /// `corbel migrate --back` creates Crossplane's Lease and then lets go of the packages. The watches may show these
    /// in the other order, so a package is taken only after a fresh look.
    pub(super) async fn ensure_not_given_back(&self) -> Result<(), Error> {
        let leases = self.runtime.api(&Lease::type_ref()).await?;
        if leases.list_by_field(Some(&self.options.namespace), "metadata.name", CORE_LEASE).await?.is_empty() {
            return Ok(());
        }
        Err(Error::Conflict("Crossplane's Lease exists".to_owned()))
    }

    /// The revisions come last, since they show that this is done.
    pub(super) async fn adopt(&self, id: &PackageId) -> Result<(), Error> {
        let revisions = self.revisions[&id.kind].marked(&id.name);
        if revisions.iter().all(is_adopted) {
            return Ok(());
        }
        self.ensure_not_given_back().await?;
        let is_ours = |owner: &&Value| {
            let is_the_package =
                is_of_a_package(owner) && owner["kind"] == *id.kind.to_string() && owner["name"] == *id.name;
            is_the_package || revisions.iter().any(|revision| owner["uid"] == revision.uid())
        };
        for cache in self.parts.iter().filter(|(part, _)| id.kind.may_hold(**part)).map(|(_, cache)| cache) {
            for object in cache.objects().filter(|object| object.owner_references().iter().any(|it| is_ours(&it))) {
                let others: Vec<&Value> = object.owner_references().iter().filter(|owner| !is_ours(owner)).collect();
                let mut metadata = json!({"ownerReferences": others});
                let has_controller = others.iter().any(|owner| owner["controller"] == true && is_of_a_package(owner));
                let was_controlled = object.controller().is_some_and(|owner| is_ours(&owner));
                if was_controlled || !has_controller && object.annotation(OWNER).is_none() {
                    metadata["annotations"] = json!({OWNER: id.to_string()});
                }
                cache.patch(&object, json!({"metadata": metadata})).await?;
            }
        }
        for revision in revisions.iter().filter(|revision| !is_adopted(revision)) {
            let health = revision.condition("RevisionHealthy").or(revision.condition("Healthy"));
            let is_in_force = is_active(revision) && health.is_some_and(|health| health["status"] == "True");
            let terms = if is_in_force { terms_of(revision) } else { NOT_ESTABLISHED.to_owned() };
            let dependencies = self.dependencies_of(revision).map(|all| json!(all).to_string());
            let owners: Vec<&Value> = revision.owner_references().iter().filter(|it| !is_of_a_package(it)).collect();
            let metadata =
                json!({"ownerReferences": owners, "annotations": {ESTABLISHED: terms, DEPENDENCIES: dependencies}});
            self.revisions[&id.kind].patch(revision, json!({"metadata": metadata})).await?;
            tracing::info!(package = %id, revision = revision.name(), "adopted");
        }
        Ok(())
    }
}
