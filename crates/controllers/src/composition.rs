//! The composition controller: checks each version, stores the valid ones as revisions, and rolls them out.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use corbel_api::{
    ClaimDefinition, ClaimDefinitionSpec, Composition, CompositionSpec, CompositionStatus, Health, Object, ObjectKey,
    Phase, Reason, ResourceSpec, TypeRef, keys,
};
use corbel_compose::{Diagnostic, Severity, schema::fresh_builtin_schema};
use corbel_crossplane::{Known, check_pipeline, functions::BuiltIn};
use corbel_plan::rollout::{memo, recall};
use corbel_runtime::{Error, Next, Queue, Waker};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    Platform, crds, queues,
    rollout::{self, Roster},
    status,
};

/// Of the compositions whose claims are moving.
type Rosters = Mutex<HashMap<ObjectKey, Roster>>;

/// No watch announces a kind that does not exist yet.
const RECHECK_UNKNOWN_KINDS: Duration = Duration::from_secs(30);

pub(crate) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::of(&TypeRef::of::<Composition>());
    let _own = queues::follow_unless_echo(&queue, &platform.compositions);
    // A composition is checked against all definitions, which change rarely.
    let _definitions = {
        let (queue, compositions) = (queue.clone(), platform.compositions.clone());
        platform.definitions.subscribe(move |_| compositions.keys().into_iter().for_each(|key| queue.add(key)))
    };
    // Its latest revision must exist.
    let _revisions = {
        let queue = queue.clone();
        platform.revisions.cache.subscribe(move |change| {
            if let Some(composition) = change.object()["spec"]["compositionName"].as_str() {
                queue.add(ObjectKey::new(None, composition));
            }
        })
    };
    let rosters = Arc::new(Rosters::default());
    let pass = |key, waker| reconcile(platform.clone(), rosters.clone(), key, waker);
    queues::run(&queue, queues::FEW_AT_ONCE, stop, pass).await;
}

async fn reconcile(
    platform: Arc<Platform>,
    rosters: Arc<Rosters>,
    key: ObjectKey,
    waker: Waker,
) -> Result<Next, Error> {
    let mut roster = rosters.lock().remove(&key).unwrap_or_default();
    let Some(mut object) = platform.compositions.get(&key) else {
        platform.runtime.forget_reads(&waker);
        return Ok(Next::Idle);
    };
    // An invalid spec leaves the stored revision as it is, and claims with it.
    let mut stored = CompositionStatus::deserialize(&object["status"]).unwrap_or_default();
    if stored.revision.is_none() {
        stored.rollout = object.annotation(keys::ROLLOUT).and_then(|text| recall(&key.name, text));
        stored.revision = stored.rollout.as_ref().map(|rollout| rollout.to.clone());
    }
    let admitted = admit(&platform, &object, &mut stored, &mut roster, &waker).await;
    if admitted.is_ok() && stored.rollout.as_ref().is_some_and(|rollout| rollout.phase == Phase::Progressing) {
        rosters.lock().insert(key.clone(), roster);
    }
    let (health, next) = admitted.or_else(status::of_failure)?;
    // It is written first, so that no backup has claims on a new revision and no word of its rollout.
    let memo = stored.rollout.as_ref().and_then(|rollout| memo(&key.name, rollout));
    if memo.as_deref() != object.annotation(keys::ROLLOUT) {
        object =
            platform.compositions.patch(&object, json!({"metadata": {"annotations": {keys::ROLLOUT: memo}}})).await?;
    }
    stored.common = status::common(&object, &health);
    status::write(&platform.runtime, &platform.compositions, &object, &health, json!(stored)).await?;
    Ok(next)
}

async fn admit(
    platform: &Platform,
    object: &Object,
    stored: &mut CompositionStatus,
    roster: &mut Roster,
    waker: &Waker,
) -> Result<(Health, Next), Error> {
    let spec = match object.parse::<Composition>() {
        Ok(composition) => composition.spec,
        Err(error) => return Ok((Health::stalled(Reason::Invalid, error.to_string()), Next::Idle)),
    };
    let definitions: Vec<ClaimDefinitionSpec> = platform
        .definitions
        .objects()
        .filter_map(|object| Some(object.parse::<ClaimDefinition>().ok()?.spec))
        .collect();
    let kind = spec.composite_type_ref.group_kind();
    let Some(definition) = definitions.iter().find(|definition| definition.group_kind() == kind) else {
        let health = Health::progressing(Reason::NoDefinition, format!("waiting for a ClaimDefinition of {kind}"));
        return Ok((health, Next::Idle));
    };

    let mut schemas = BTreeMap::new();
    for kind in kinds_used(&spec) {
        let schema = schema_of(platform, &definitions, &kind, waker).await?;
        schemas.insert(kind, schema);
    }
    let next = if schemas.values().any(Option::is_none) { Next::After(RECHECK_UNKNOWN_KINDS) } else { Next::Idle };
    let mut diagnostics = corbel_compose::check(&spec, Some(definition), &|kind| schemas.get(kind)?.clone());
    diagnostics.extend(check_steps(&spec, definition));
    stored.warnings = status::lines(&diagnostics, Severity::Warning);
    let errors = status::lines(&diagnostics, Severity::Error);
    if !errors.is_empty() {
        // Nothing watches a rollout meanwhile, so this time is no soak.
        stored.rollout.iter_mut().for_each(|rollout| rollout.soaking_since = None);
        return Ok((Health::stalled(Reason::Invalid, errors.join("\n")), next));
    }
    let revision = platform.revisions.store(&platform.runtime, object, &spec.content()).await?;
    let (health, wait) = rollout::drive(platform, object.name(), &spec, definition, revision, stored, roster).await?;
    Ok((health, wait.map_or(next, Next::After)))
}

/// Which functions have an address may change at any time, so claims report a missing one.
fn check_steps(spec: &CompositionSpec, definition: &ClaimDefinitionSpec) -> Vec<Diagnostic> {
    let version = definition.versions.iter().find(|version| version.name == spec.composite_type_ref.version());
    let schema = |kind: &TypeRef| match version.filter(|_| *kind == spec.composite_type_ref) {
        Some(version) => Some(Arc::new(version.claim_schema())),
        None => fresh_builtin_schema(kind),
    };
    let steps = spec.pipeline.iter().map(|step| (&step.function_ref.name, Value::from(step.input.clone())));
    let external =
        steps.filter(|(name, input)| BuiltIn::recognise(name, input).is_none()).map(|(name, _)| name.clone());
    check_pipeline(spec, Known { schema: &schema, external: &external.collect() })
}

fn kinds_used(spec: &CompositionSpec) -> BTreeSet<TypeRef> {
    let composed = spec.resources.iter().map(ResourceSpec::type_ref);
    composed.chain(spec.lookups.values().map(|lookup| TypeRef::new(&lookup.api_version, &lookup.kind))).collect()
}

async fn schema_of(
    platform: &Platform,
    definitions: &[ClaimDefinitionSpec],
    kind: &TypeRef,
    waker: &Waker,
) -> Result<Option<Arc<Value>>, Error> {
    if let Some(schema) = fresh_builtin_schema(kind) {
        return Ok(Some(schema));
    }
    if let Some(definition) = definitions.iter().find(|definition| definition.group_kind() == kind.group_kind()) {
        let version = definition.versions.iter().find(|version| version.name == kind.version());
        return Ok(version.map(|version| Arc::new(version.claim_schema())));
    }
    Ok(crds::served_schema(&platform.runtime, kind, waker).await?.map(Arc::new))
}
