//! Deleting a package, which takes no kind that has objects.

use corbel_api::{Object, TypeRef};
use corbel_runtime::Error;

use super::{
    Manager, PackageId, Trouble,
    pass::{FINALIZER, Pass},
};
use crate::{items, kind::Part, text};

const OBJECTS_NAMED: usize = 3;

impl Manager {
    /// For a package that is gone. If its finalizer was taken off by hand, its objects stay for the next one.
    pub(super) async fn forget(&self, id: &PackageId) -> Result<(), Error> {
        self.pulls.lock().remove(id);
        self.adopt(id).await?;
        for revision in self.revisions[&id.kind].marked(&id.name) {
            self.delete_revision(id.kind, &revision).await?;
        }
        // Without its pod, a webhook would refuse everything.
        for (_, webhooks) in self.installed_by(id, Part::is_webhooks) {
            self.delete(&webhooks).await?;
        }
        Ok(())
    }

    /// Why a CRD must stay, if it must. A kind that cannot be listed may have objects.
    pub(super) async fn use_of(&self, crd: &Object) -> Result<Option<String>, Error> {
        let spec = &crd["spec"];
        let was_served = items(&crd["status"]["storedVersions"]).next().is_some()
            && !text(&crd["status"]["acceptedNames"]["kind"]).is_empty();
        if !was_served {
            return Ok(None);
        }
        let served = items(&spec["versions"]).filter(|version| version["served"] == true);
        let Some(version) = served.max_by_key(|version| version["storage"] == true) else {
            return Ok(Some(format!("{} serves no version, so its objects cannot be counted", crd.name())));
        };
        let kind =
            TypeRef::new(format!("{}/{}", text(&spec["group"]), text(&version["name"])), text(&spec["names"]["kind"]));
        let found = self.runtime.api(&kind).await?.list_first(OBJECTS_NAMED).await?;
        let names: Vec<String> = found.iter().map(|object| object.key().to_string()).collect();
        Ok((!names.is_empty()).then(|| format!("{} has objects, such as {}", crd.name(), names.join(", "))))
    }

    /// The CRDs that an object is, or yields.
    pub(super) fn crds_of(&self, part: Part, object: &Object) -> Vec<Object> {
        let (spec, is_definition) = (&object["spec"], part.defines_a_kind());
        let plurals = ["names", "claimNames"]
            .into_iter()
            .filter_map(|names| spec[names]["plural"].as_str().filter(|_| is_definition));
        plurals.filter_map(|plural| self.part(Part::Crd, &format!("{plural}.{}", text(&spec["group"])))).collect()
    }
}

impl Pass<'_> {
    /// Succeeds once the package has gone. Until then its pod runs, since its objects need it in order to go.
    pub(super) async fn remove(&self) -> Result<(), Trouble> {
        let manager = self.manager;
        if !self.package.has_finalizer(FINALIZER) {
            return Ok(());
        }
        // Whoever orphans a package wants its objects to stay.
        let installed = manager.installed_by(&self.id, |_| !self.package.has_finalizer("orphan"));
        for (part, object) in &installed {
            self.require_unused(*part, object).await?;
        }
        // A CRD comes after its MRD, which would make it again.
        for (part, object) in installed.iter().rev() {
            // Looking at hundreds of kinds takes long enough for one to get an object.
            self.require_unused(*part, object).await?;
            manager.delete(object).await?;
        }
        manager.forget(&self.id).await?;
        manager.packages[&self.id.kind].set_finalizer(&self.package, FINALIZER, false).await?;
        Ok(())
    }

    async fn require_unused(&self, part: Part, object: &Object) -> Result<(), Trouble> {
        for crd in self.manager.crds_of(part, object).iter().filter(|crd| !crd.is_deleting()) {
            if let Some(cause) = self.manager.use_of(crd).await? {
                let way = format!("delete them, or remove the finalizer {FINALIZER} to leave them unattended");
                return Err(Trouble::Lasts(format!("deletion waits, since {cause}; {way}")));
            }
        }
        Ok(())
    }
}
