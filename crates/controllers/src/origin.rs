//! Where a version of a composition has come from, as the GitOps tool that applied it tells.

use corbel_api::{Object, ObjectKey, TypeRef, keys, naming::truncate};
use corbel_plan::native::own_labels;
use corbel_runtime::{Error, Runtime};
use serde_json::{Map, Value};

const LONGEST_COMMIT: usize = 200;
const ARGO_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
const ARGO_LABELS: [&str; 2] = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];

/// The labels that a revision can have without being taken for an object that has left Git.
pub(crate) fn labels_to_keep(composition: &Object) -> Map<String, Value> {
    // Argo CD can be told to track by any label, and would prune a revision that had it.
    let is_tracked_in_secret = is_of_argo(composition) && argo_application(composition).is_none();
    if is_tracked_in_secret { Map::new() } else { own_labels(composition) }
}

/// Nothing if a person has edited the composition last, or if its tool does not say. No revision waits for this.
pub(crate) async fn commit(runtime: &Runtime, composition: &Object) -> Option<String> {
    let found = match composition.annotation(keys::COMMIT) {
        Some(given) => Ok(Some(given.to_owned())),
        None if editor(composition) == "kustomize-controller" => of_flux(runtime, composition).await,
        None if is_of_argo(composition) => of_argo(runtime, composition).await,
        None => Ok(None),
    };
    let found = found.inspect_err(|error| tracing::info!(?composition, %error, "its revision gets no commit"));
    Some(truncate(&found.ok()??, LONGEST_COMMIT).to_owned()).filter(|commit| !commit.is_empty())
}

fn editor(composition: &Object) -> &str {
    composition.last_writer(&["spec"]).map_or("", |(manager, _)| manager)
}

fn is_of_argo(composition: &Object) -> bool {
    editor(composition).starts_with("argocd-")
}

/// `NAME`, or `NAMESPACE_NAME` for an Application outside Argo CD's own namespace.
fn argo_application(composition: &Object) -> Option<&str> {
    let annotated = composition.annotation(ARGO_ANNOTATION).and_then(|id| id.split(':').next());
    annotated.or_else(|| ARGO_LABELS.iter().find_map(|label| composition.label(label)))
}

/// Flux stores the revision that it attempts before it applies anything.
async fn of_flux(runtime: &Runtime, composition: &Object) -> Result<Option<String>, Error> {
    let [name, namespace] =
        ["name", "namespace"].map(|it| composition.label(&format!("kustomize.toolkit.fluxcd.io/{it}")));
    let Some(name) = name.filter(|_| namespace.is_some()) else { return Ok(None) };
    let api = runtime.api(&TypeRef::new("kustomize.toolkit.fluxcd.io/v1", "Kustomization")).await?;
    let kustomization = api.get(&ObjectKey::new(namespace, name)).await?;
    Ok(kustomization.and_then(|it| Some(it["status"]["lastAttemptedRevision"].as_str()?.to_owned())))
}

/// Argo CD stores an operation before it starts, and its result only afterwards.
async fn of_argo(runtime: &Runtime, composition: &Object) -> Result<Option<String>, Error> {
    let Some(named) = argo_application(composition) else { return Ok(None) };
    let (namespace, name) = named.split_once('_').map_or((None, named), |(namespace, name)| (Some(namespace), name));
    let api = runtime.api(&TypeRef::new("argoproj.io/v1alpha1", "Application")).await?;
    let [application] = &api.list_by_field(namespace, "metadata.name", name).await?[..] else { return Ok(None) };
    let state = &application["status"]["operationState"];
    let revisions = |sync: &Value| {
        let several = sync["revisions"].as_array().into_iter().flatten();
        let all: Vec<&str> = [&sync["revision"]].into_iter().chain(several).filter_map(Value::as_str).collect();
        Some(all.join(", ")).filter(|text| !text.is_empty())
    };
    Ok(revisions(&state["syncResult"]).or_else(|| revisions(&state["operation"]["sync"])))
}
