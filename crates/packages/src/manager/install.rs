//! Putting a revision in force. The one before it stops only once nothing is known to stand in the way.

use std::sync::Arc;

use corbel_api::Object;
use corbel_crossplane::keys::PACKAGE;
use corbel_runtime::Severity;
use serde_json::{Value, json};

use super::{
    Trouble, cluster_wide,
    pass::Pass,
    revisions::{
        DEPENDENCIES, DIGEST, ESTABLISHED, NOT_ESTABLISHED, has_no_image, is_active, is_established, terms_of,
    },
    source::Source,
    store::covers,
};
use crate::{Content, Kind, Needs, items, kind::Part, text};

impl Pass<'_> {
    pub(super) async fn install(&mut self) -> Result<(), Trouble> {
        let current = self.current_revision().await?;
        let target = if self.is_automatic() {
            Some(current)
        } else {
            // Of two that are active, a person has just activated the one that is not in force.
            self.manager.revisions_of(&self.id).into_iter().filter(is_active).max_by_key(|it| !is_established(it))
        };
        match target {
            Some(target) if !self.is_in_force(&target) => self.establish(target).await,
            _ => Ok(()),
        }
    }

    fn is_in_force(&self, revision: &Object) -> bool {
        let exists = |reference: &Value| {
            let part = serde::Deserialize::deserialize(reference).ok().and_then(|kind| Part::of(&kind));
            part.is_none_or(|part| self.manager.parts[&part].contains(&cluster_wide(text(&reference["name"]))))
        };
        is_active(revision)
            && revision.annotation(ESTABLISHED) == Some(&terms_of(revision))
            && items(&revision["status"]["objectRefs"]).all(exists)
    }

    async fn establish(&self, revision: Object) -> Result<(), Trouble> {
        let (manager, kind) = (self.manager, self.id.kind);
        let content = self.content_of(&revision).await?;
        let described = description_of(&content);
        let cache = &manager.revisions[&kind];
        let mut revision =
            if covers(&revision, &described) { revision } else { cache.patch(&revision, described).await? };
        if revision["spec"]["ignoreCrossplaneConstraints"] != true {
            content.require_served_release()?;
        }
        self.require_dependencies(&revision)?;
        if revision["spec"]["skipDependencyResolution"] != true {
            self.require_tofu_providers(&content.needs.providers).await?;
        }
        let writes = self.rehearse(&revision, &content).await?;

        let references: Vec<Value> = writes.iter().map(|write| write.reference()).collect();
        let status = json!({"objectRefs": references, "capabilities": content.meta["spec"]["capabilities"]});
        revision = manager.merge_status(kind, &revision, &status).await?;
        if !is_active(&revision) {
            revision = cache.patch(&revision, json!({"spec": {"desiredState": "Active"}})).await?;
        }
        for other in manager.revisions_of(&self.id).iter().filter(|it| it.uid() != revision.uid() && is_active(it)) {
            let patch = json!({"metadata": {"annotations": {ESTABLISHED: NOT_ESTABLISHED}}, "spec": {"desiredState": "Inactive"}});
            self.stop(&cache.patch(other, patch).await?).await?;
        }
        self.write(writes).await?;
        let was_established = is_established(&revision);
        cache.patch(&revision, json!({"metadata": {"annotations": {ESTABLISHED: terms_of(&revision)}}})).await?;
        self.forget_content();
        if !was_established {
            let note = format!("the revision {} of {} is in force", revision.name(), text(&revision["spec"]["image"]));
            tracing::info!(package = %self.id, "{note}");
            manager.runtime.event(&self.package, Severity::Normal, "Installed", &note).await;
        }
        Ok(())
    }

    async fn content_of(&self, revision: &Object) -> Result<Arc<Content>, Trouble> {
        if has_no_image(revision) {
            let meta = json!({"spec": {"capabilities": ["composition"]}}).into();
            return Ok(Arc::new(Content { kind: Kind::Function, meta, needs: Needs::default(), objects: Vec::new() }));
        }
        let source = Source::of(self.manager, &revision["spec"]["image"])?;
        let digest = match revision.annotation(DIGEST) {
            Some(digest) => digest.to_owned(),
            None => self.resolve(&source).await?,
        };
        let content = self.pull(&source, &digest).await?;
        if content.kind != self.id.kind {
            return Err(Trouble::Waits(format!("{} is a {}, not a {}", source.resolved, content.kind, self.id.kind)));
        }
        Ok(content)
    }
}

/// The patch by which a revision tells what its package says of itself. A package cannot speak for the manager.
fn description_of(content: &Content) -> Value {
    let given = |field: &str| -> Value {
        let entries = content.meta["metadata"][field].as_object().into_iter().flatten();
        let is_free = |key: &str| key != PACKAGE && !key.starts_with("corbel.dev/");
        entries
            .filter(|(key, value)| is_free(key) && value.is_string())
            .map(|(key, value)| (key, value.clone()))
            .collect()
    };
    let mut annotations = given("annotations");
    annotations[DEPENDENCIES] = json!(content.needs.packages).to_string().into();
    json!({"metadata": {"labels": given("labels"), "annotations": annotations}})
}
