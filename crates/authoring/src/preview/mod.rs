//! What a change of files would do to the claims that exist, worked out by the controller's own planner.

mod checkout;
mod classes;
mod crossplane;
mod diff;
mod fleet;
mod forecast;
mod outcome;
mod snapshot;
mod unknown;

use corbel_api::{API_VERSION, Object, Query, Scope, TypeRef};
use serde_json::Value;

pub use checkout::Checkout;
pub use outcome::{Change, ClaimPreview, Class, Group, Preview};
pub use unknown::UNKNOWN;

use crate::{Document, Project, Report, project::Role};
use snapshot::Snapshot;

/// What exists before the change: a cluster, or another checkout. Errors are messages for a person.
pub trait Existing {
    /// Where objects of a kind live; nothing, if there is no such kind.
    fn scope(&self, kind: &TypeRef) -> Result<Option<Scope>, String>;
    /// The CRD of a kind, if it has one that may be read.
    fn crd(&self, kind: &TypeRef) -> Option<Object>;
    /// All objects of a kind, or those that have this label.
    fn list(&self, kind: &TypeRef, label: Option<&str>) -> Result<Vec<Object>, String>;
    /// The answer to one query.
    fn find(&self, query: &Query) -> Result<Vec<Object>, String>;
    /// Why admission would refuse this object, where that is to be asked.
    fn refusal(&self, body: &Value) -> Result<Option<String>, String>;
    /// Whether the files are all there is to be, so that what they lack is deleted.
    fn is_replaced(&self) -> bool;
}

/// A provider's word on each changed field of `forProvider`, from the old and the new `spec`; nothing for other kinds.
pub type Classifier<'a> = &'a dyn Fn(&TypeRef, &Value, &Value) -> Option<Vec<Change>>;

/// What a preview is made with.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The CRDs of Corbel and its providers.
    pub own_crds: &'a [Object],
    /// Classes the changes of managed resources.
    pub classifier: Classifier<'a>,
    /// Without it, the derived names of new children are unknown.
    pub installation: Option<&'a str>,
    /// Makes a project of documents and installed CRDs, with the functions that its pipelines may call.
    pub project: &'a dyn Fn(Vec<Document>, &[Object]) -> Project,
}

/// Why there is no preview.
#[derive(Debug)]
pub enum Obstacle {
    /// The files are wrong.
    Mistakes(Vec<Report>),
    /// What exists cannot be read.
    Unreadable(String),
}

impl From<String> for Obstacle {
    fn from(cause: String) -> Self {
        Self::Unreadable(cause)
    }
}

/// Works out what applying `proposed` would do. It writes nothing.
pub fn preview(proposed: Vec<Document>, existing: &dyn Existing, setting: Setting<'_>) -> Result<Preview, Obstacle> {
    let comparison = Comparison::new(proposed, existing, setting)?;
    let mut claims = comparison.native_claims(&mut |_| {})?;
    claims.extend(comparison.crossplane_claims()?);
    let mut notes = comparison.snapshot.notes();
    for object in &comparison.proposed {
        let stored = comparison.after.as_stored(Value::clone(object));
        let refusal = existing.refusal(object)?.map(|cause| corbel_compose::without_secret_values(&cause, &stored));
        notes.refusals.extend(refusal.map(|cause| format!("{} {}: {cause}", object.kind(), object.key())));
    }
    Ok(Preview::new(claims, notes))
}

/// The platform before and after the change.
struct Comparison<'a> {
    setting: Setting<'a>,
    snapshot: Snapshot<'a>,
    before: Project,
    after: Project,
    /// The objects of the files, in the namespace that kubectl would give them.
    proposed: Vec<Object>,
}

const CROSSPLANE_KINDS: [(&str, &str); 4] = [
    ("apiextensions.crossplane.io/v1", "CompositeResourceDefinition"),
    ("apiextensions.crossplane.io/v1", "Composition"),
    ("apiextensions.crossplane.io/v1", "CompositionRevision"),
    ("apiextensions.crossplane.io/v1beta1", "EnvironmentConfig"),
];

impl<'a> Comparison<'a> {
    fn new(files: Vec<Document>, existing: &'a dyn Existing, setting: Setting<'a>) -> Result<Self, Obstacle> {
        let mut platform = Vec::new();
        let native = ["ClaimDefinition", "Composition", "KindProfile"].map(|kind| (API_VERSION, kind));
        let is_native = |document: &Document| document.object.type_ref().group().ends_with("corbel.dev");
        let crossplane = CROSSPLANE_KINDS.into_iter().filter(|_| !files.iter().all(is_native));
        for kind in native.into_iter().chain(crossplane).map(|(version, kind)| TypeRef::new(version, kind)) {
            if existing.scope(&kind)?.is_some() {
                platform.extend(existing.list(&kind, None)?.into_iter().map(Document::without_file));
            }
        }
        let mut installed = setting.own_crds.to_vec();
        let used = kinds_used(platform.iter().chain(&files));
        installed.extend(
            used.iter().filter(|kind| !kind.group().ends_with("corbel.dev")).filter_map(|kind| existing.crd(kind)),
        );

        let is_kept = |old: &&Document| {
            let is_same =
                |new: &Document| corbel_compose::Address::of(&new.object) == corbel_compose::Address::of(&old.object);
            !existing.is_replaced() && !files.iter().any(is_same)
        };
        let documents = files.iter().chain(platform.iter().filter(is_kept)).cloned().collect();
        let after = (setting.project)(documents, &installed);
        // A claim that does not fit is listed in the preview, like those that are stored.
        let checked = files.iter().filter(|document| !after.is_claim(&document.object.type_ref()));
        let conflicts = [Role::Definition, Role::Composition].into_iter().flat_map(|role| after.conflicts(role));
        let mistakes: Vec<Report> = checked
            .flat_map(|document| after.check_document(document))
            .chain(conflicts)
            .filter(Report::is_error)
            .collect();
        if !mistakes.is_empty() {
            return Err(Obstacle::Mistakes(mistakes));
        }
        let proposed: Vec<Object> = files.iter().map(|document| placed(&after, &document.object)).collect();
        let before = (setting.project)(platform, &installed);
        Ok(Self { setting, snapshot: Snapshot::new(existing, &proposed), before, after, proposed })
    }
}

fn kinds_used<'a>(documents: impl Iterator<Item = &'a Document>) -> std::collections::BTreeSet<TypeRef> {
    let specs =
        documents.filter(|document| Role::of(&document.object) == Role::Composition).map(|it| &it.object["spec"]);
    let named = |spec: &'a Value| {
        let templates = spec["resources"].as_array().into_iter().flatten().map(|resource| &resource["template"]);
        templates.chain(spec["lookups"].as_object().into_iter().flat_map(|lookups| lookups.values()))
    };
    let kind = |named: &Value| Some(TypeRef::new(named["apiVersion"].as_str()?, named["kind"].as_str()?));
    specs.flat_map(named).filter_map(kind).collect()
}

fn placed(project: &Project, object: &Object) -> Object {
    let namespace = match project.kinds.scope(&object.type_ref()) {
        Some(Scope::Namespaced) => Some(object.namespace().unwrap_or("default")),
        Some(Scope::Cluster) => None,
        None => object.namespace(),
    };
    crate::simulation::merged(Value::clone(object), &serde_json::json!({"metadata": {"namespace": namespace}})).into()
}
