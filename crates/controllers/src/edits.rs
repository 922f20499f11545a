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
    let (edit, is_mixed) = (SchemaEdit::new(&DefinitionVersion::all_of(crd), &spec.versions), is_mixed(crd));
    if edit.is_none() && !is_mixed {
        return Ok(Review::Accepted);
    }
    let (kind, dropped) = (stored_type(crd), edit.as_ref().map(SchemaEdit::dropped).unwrap_or_default());
    let api = platform.runtime.api(&kind).await?;
    let refused = |message: String| Ok(Review::Refused(Health::stalled(Reason::BreakingChange, message)));

    let stored = kind.version();
    if dropped.contains(&stored) {
        if !api.list_first(1).await?.is_empty() {
            return refused(format!("claims are stored as {stored}; make another version referenceable, then drop it"));
        }
        // The API server lets no version go while it is the stored one.
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let retired = json!({"name": stored, "served": false, "storage": false, "schema": schema});
        return Ok(Review::ByWayOf(retired, Health::progressing(Reason::Migrating, format!("retiring {stored}"))));
    }

    let consent = naming::digest(&json!(spec.versions));
    let unconsented = edit.as_ref().filter(|_| definition.annotation(keys::ALLOW_BREAKING) != Some(&consent));
    let (mut left_behind, mut misfits, mut to_rewrite) = (None, Vec::new(), Vec::new());
    // One claim at a time: all of them decoded would take many times the memory of their cache.
    let inspect = |claim: Object| {
        let key = claim.key();
        if !dropped.is_empty()
            && let Some(version) = written_for(platform, &claim).filter(|version| dropped.contains(&version.as_str()))
        {
            left_behind.get_or_insert((key.clone(), version));
        }
        misfits.extend(unconsented.and_then(|edit| Some(format!("{key}: {}", edit.misfits(&claim).first()?))));
        if is_mixed || managers_without(&claim, &dropped) != claim["metadata"]["managedFields"] {
            to_rewrite.push(key);
        }
    };
    api.each(None, None, inspect).await?;
    if let Some((key, version)) = left_behind {
        return refused(format!("{key} is on a revision that was written for {version}; move it on first"));
    }
    if !misfits.is_empty() {
        let (count, named) = (misfits.len(), misfits[..misfits.len().min(CLAIMS_NAMED)].join("; "));
        let allow = keys::ALLOW_BREAKING;
        return refused(format!(
            "this edit would break or prune {count} of the stored claims ({named}); \
             mend them, or annotate the definition with {allow}={consent}"
        ));
    }

    if !to_rewrite.is_empty() {
        // A large fleet takes longer than a pass may, and each attempt would start over.
        corbel_runtime::step_aside();
    }
    let rewrites = stream::iter(to_rewrite).map(Ok);
    rewrites.try_for_each_concurrent(WRITES_AT_ONCE, |key| rewrite(&api, key, &dropped)).await?;
    let mut status = crd["status"].clone();
    status["storedVersions"] = json!([stored]);
    platform.crds.set_status(crd, status).await.map(|_| Review::Accepted)
}

/// The version of the claim that its revision reads.
fn written_for(platform: &Platform, claim: &Object) -> Option<String> {
    let revision = platform.revisions.load(claim["status"]["revision"].as_str()?).ok()??;
    Some(revision.program.spec().composite_type_ref.version().to_owned())
}

/// The claim's field managers, with none at a dropped version: such a one would break every apply.
fn managers_without(claim: &Object, dropped: &[&str]) -> Value {
    let mut managers = claim["metadata"]["managedFields"].clone();
    for manager in managers.as_array_mut().into_iter().flatten() {
        let version = manager["apiVersion"].as_str().and_then(|text| text.rsplit('/').next());
        if version.is_some_and(|version| dropped.contains(&version)) {
            manager["apiVersion"] = claim["apiVersion"].clone();
        }
    }
    managers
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
