//! Edits of a definition that has claims: refusing those that would harm them, and migrating what is stored.

use corbel_api::{ClaimDefinitionSpec, DefinitionVersion, Health, Object, Reason, keys, naming};
use corbel_compose::SchemaEdit;
use corbel_plan::native::{needs_apply, with_digest};
use corbel_runtime::{Cache, Error};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::{Platform, crds::stored_type};

const CLAIMS_NAMED: usize = 5;
const WRITES_AT_ONCE: usize = 8;

pub(crate) enum Review {
    Accepted,
    Refused(Health),
    /// The CRD must keep this entry of `versions` for one more step.
    ByWayOf(Value, Health),
}

/// Whether `crd` is what `body` asks for, and all claims are stored at one version. It then needs no review, which
/// reads and decodes every claim.
pub(crate) fn is_carried_out(body: &Value, crd: &Object) -> bool {
    let mut body = body.clone();
    // Where the webhook is has no bearing on claims.
    if crd.annotation(keys::CONVERSIONS).is_some() {
        body["spec"]["conversion"] = crd["spec"]["conversion"].clone();
    }
    crd["status"]["storedVersions"] == json!([stored_type(crd).version()]) && !needs_apply(&with_digest(body), crd)
}

/// Decides whether `crd` may become what `spec` yields, and prepares the stored claims if so.
pub(crate) async fn review(
    platform: &Platform,
    definition: &Object,
    spec: &ClaimDefinitionSpec,
    crd: &Object,
) -> Result<Review, Error> {
    let Some(edit) = SchemaEdit::new(&DefinitionVersion::all_of(crd), &spec.versions) else {
        return Ok(Review::Accepted);
    };
    let (kind, dropped) = (stored_type(crd), edit.dropped());
    let cache = platform.runtime.cache(&kind, None).await?;
    let claims = cache.api().list(None, None).await?;
    let refused = |message: String| Ok(Review::Refused(Health::stalled(Reason::BreakingChange, message)));

    let stored = kind.version();
    if dropped.contains(&stored) {
        if !claims.is_empty() {
            return refused(format!("claims are stored as {stored}; make another version referenceable, then drop it"));
        }
        // The API server lets no version go while it is the stored one.
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let retired = json!({"name": stored, "served": false, "storage": false, "schema": schema});
        return Ok(Review::ByWayOf(retired, Health::progressing(Reason::Migrating, format!("retiring {stored}"))));
    }
    for claim in &claims {
        let revision = claim["status"]["revision"].as_str().and_then(|name| platform.revisions.load(name).ok()?);
        let written_for = revision.as_ref().map(|revision| revision.program.spec().composite_type_ref.version());
        if let Some(version) = written_for.filter(|version| dropped.contains(version)) {
            let key = claim.key();
            return refused(format!("{key} is on a revision that was written for {version}; move it on first"));
        }
    }
    let consent = naming::digest(&json!(spec.versions));
    if definition.annotation(keys::ALLOW_BREAKING) != Some(&consent) {
        let misfit = |claim: &Object| Some(format!("{}: {}", claim.key(), edit.misfits(claim).first()?));
        let misfits: Vec<String> = claims.iter().filter_map(misfit).collect();
        if !misfits.is_empty() {
            let (count, named) = (misfits.len(), misfits[..misfits.len().min(CLAIMS_NAMED)].join("; "));
            let allow = keys::ALLOW_BREAKING;
            return refused(format!(
                "this edit would break or prune {count} of the stored claims ({named}); \
                 mend them, or annotate the definition with {allow}={consent}"
            ));
        }
    }

    let is_mixed = crd["status"]["storedVersions"] != json!([stored]);
    let rewrites: Vec<_> = claims.iter().map(|claim| rewrite(&cache, claim.clone(), &dropped, is_mixed)).collect();
    stream::iter(rewrites).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
    let mut status = crd["status"].clone();
    status["storedVersions"] = json!([stored]);
    platform.crds.set_status(crd, status).await.map(|_| Review::Accepted)
}

/// Any write stores a claim at the referenceable version. A field manager at a dropped version would break every apply.
async fn rewrite(cache: &Cache, mut claim: Object, dropped: &[&str], is_mixed: bool) -> Result<(), Error> {
    let key = claim.key();
    loop {
        let mut managers = claim["metadata"]["managedFields"].clone();
        for manager in managers.as_array_mut().into_iter().flatten() {
            let version = manager["apiVersion"].as_str().and_then(|text| text.rsplit('/').next());
            if version.is_some_and(|version| dropped.contains(&version)) {
                manager["apiVersion"] = claim["apiVersion"].clone();
            }
        }
        if !is_mixed && managers == claim["metadata"]["managedFields"] {
            return Ok(());
        }
        // The cache takes this write for an echo, which is right: it changes nothing that a pass reads.
        match cache.patch(&claim, json!({"metadata": {"managedFields": managers}})).await {
            Ok(_) | Err(Error::NotFound(_)) => return Ok(()),
            Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
        let Some(current) = cache.api().get(&key).await? else { return Ok(()) };
        claim = current;
    }
}
