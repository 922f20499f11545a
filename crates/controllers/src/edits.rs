//! Edits of a definition that has claims: refusing those that would harm them, and migrating what is stored.

use corbel_api::{ClaimDefinitionSpec, DefinitionVersion, Health, Object, ObjectKey, Reason, keys, naming};
use corbel_compose::SchemaEdit;
use corbel_plan::native::{needs_apply, with_digest};
use corbel_runtime::{Api, Error};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::{
    Platform,
    crds::{needs_webhook, stored_type},
};

const CLAIMS_NAMED: usize = 5;
const WRITES_AT_ONCE: usize = 8;

pub(crate) enum Review {
    Accepted,
    Refused(Health),
    /// The CRD must keep this entry of `versions` for one more step.
    ByWayOf(Value, Health),
}

impl Review {
    fn refused(objection: String) -> Self {
        Self::Refused(Health::stalled(Reason::BreakingChange, objection))
    }
}

/// Whether the edit to `body` has been made, migration included. A review would then read every claim for nothing
/// wherever the API server has reworded a schema, as by dropping `nullable: false`.
pub(crate) fn is_carried_out(body: &Value, crd: &Object) -> bool {
    let mut body = body.clone();
    // Where the webhook is has no bearing on claims.
    if needs_webhook(crd) {
        body["spec"]["conversion"] = crd["spec"]["conversion"].clone();
    }
    !is_mixed(crd) && !needs_apply(&with_digest(body), crd)
}

/// Whether some claims may be stored at another version than the referenceable one.
fn is_mixed(crd: &Object) -> bool {
    crd["status"]["storedVersions"] != json!([stored_type(crd).version()])
}

/// Decides whether `crd` may become what `spec` yields, and prepares the stored claims if so.
pub(crate) async fn review(
    platform: &Platform,
    definition: &Object,
    spec: &ClaimDefinitionSpec,
    crd: &Object,
) -> Result<Review, Error> {
    let edit = SchemaEdit::new(&DefinitionVersion::all_of(crd), &spec.versions);
    if edit.is_none() && !is_mixed(crd) {
        return Ok(Review::Accepted);
    }
    let (kind, dropped) = (stored_type(crd), edit.as_ref().map(SchemaEdit::dropped).unwrap_or_default());
    let api = platform.runtime.api(&kind).await?;
    if dropped.contains(&kind.version()) {
        return drop_stored_version(&api).await;
    }

    let consent = naming::digest(&json!(spec.versions));
    let unconsented = edit.as_ref().filter(|_| definition.annotation(keys::ALLOW_BREAKING) != Some(&consent));
    let mut survey = Survey { unconsented, dropped: &dropped, is_mixed: is_mixed(crd), ..Survey::default() };
    // One claim at a time: all of them decoded would take many times the memory of their cache.
    api.each(None, None, |claim| survey.inspect(platform, &claim)).await?;
    if let Some(objection) = survey.objection(&consent) {
        return Ok(Review::refused(objection));
    }

    migrate(&api, survey.to_rewrite, &dropped).await?;
    let mut status = crd["status"].clone();
    status["storedVersions"] = json!([kind.version()]);
    platform.crds.set_status(crd, status).await.map(|_| Review::Accepted)
}

async fn drop_stored_version(api: &Api) -> Result<Review, Error> {
    let stored = api.type_ref().version();
    if !api.list_first(1).await?.is_empty() {
        let objection = format!("claims are stored as {stored}; make another version referenceable, then drop it");
        return Ok(Review::refused(objection));
    }
    // The API server lets no version go while it is the stored one.
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let retired = json!({"name": stored, "served": false, "storage": false, "schema": schema});
    Ok(Review::ByWayOf(retired, Health::progressing(Reason::Migrating, format!("retiring {stored}"))))
}

/// What an edit means for the claims that have been inspected so far.
#[derive(Default)]
struct Survey<'a> {
    /// The edit, unless it is allowed to break claims.
    unconsented: Option<&'a SchemaEdit>,
    dropped: &'a [&'a str],
    is_mixed: bool,
    /// The first claim whose revision reads a dropped version, and that version.
    left_behind: Option<(ObjectKey, String)>,
    misfits: Vec<String>,
    to_rewrite: Vec<ObjectKey>,
}

impl Survey<'_> {
    fn inspect(&mut self, platform: &Platform, claim: &Object) {
        let key = claim.key();
        if !self.dropped.is_empty() && self.left_behind.is_none() {
            let version = written_for(platform, claim).filter(|version| self.dropped.contains(&version.as_str()));
            self.left_behind = version.map(|version| (key.clone(), version));
        }
        if let Some(misfit) = self.unconsented.and_then(|edit| edit.misfits(claim).into_iter().next()) {
            self.misfits.push(format!("{key}: {misfit}"));
        }
        let mut managers = claim["metadata"]["managedFields"].as_array().into_iter().flatten();
        if self.is_mixed || managers.any(|manager| is_at_one_of(manager, self.dropped)) {
            self.to_rewrite.push(key);
        }
    }

    fn objection(&self, consent: &str) -> Option<String> {
        if let Some((key, version)) = &self.left_behind {
            return Some(format!("{key} is on a revision that was written for {version}; move it on first"));
        }
        let (count, allow) = (self.misfits.len(), keys::ALLOW_BREAKING);
        let named = self.misfits[..count.min(CLAIMS_NAMED)].join("; ");
        (count > 0).then(|| {
            format!(
                "this edit would break or prune {count} of the stored claims ({named}); \
                 mend them, or annotate the definition with {allow}={consent}"
            )
        })
    }
}

/// The version of the claim that its revision reads.
fn written_for(platform: &Platform, claim: &Object) -> Option<String> {
    let revision = platform.revisions.load(claim["status"]["revision"].as_str()?).ok()??;
    Some(revision.program.spec().composite_type_ref.version().to_owned())
}

fn is_at_one_of(manager: &Value, versions: &[&str]) -> bool {
    let version = manager["apiVersion"].as_str().and_then(|text| text.rsplit('/').next());
    version.is_some_and(|version| versions.contains(&version))
}

/// The claim's field managers, with none at a dropped version: such a one would break every apply.
fn managers_without(claim: &Object, dropped: &[&str]) -> Value {
    let mut managers = claim["metadata"]["managedFields"].clone();
    for manager in managers.as_array_mut().into_iter().flatten().filter(|manager| is_at_one_of(manager, dropped)) {
        manager["apiVersion"] = claim["apiVersion"].clone();
    }
    managers
}

async fn migrate(api: &Api, claims: Vec<ObjectKey>, dropped: &[&str]) -> Result<(), Error> {
    if !claims.is_empty() {
        // A large fleet takes longer than a pass may, and each attempt would start over.
        corbel_runtime::step_aside();
    }
    stream::iter(claims).map(Ok).try_for_each_concurrent(WRITES_AT_ONCE, |key| rewrite(api, key, dropped)).await
}

/// Any write stores a claim at the referenceable version.
async fn rewrite(api: &Api, key: ObjectKey, dropped: &[&str]) -> Result<(), Error> {
    while let Some(claim) = api.get(&key).await? {
        match api.patch(&claim, json!({"metadata": {"managedFields": managers_without(&claim, dropped)}})).await {
            Ok(_) | Err(Error::NotFound(_)) => break,
            Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
