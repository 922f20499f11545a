//! The platform before and after a change, and the preview that comes of comparing them.

use corbel_api::{API_VERSION, Object, Query, Scope, TypeRef};
use corbel_plan::{Address, without_secret_values};
use corbel_sim::{Error, Platform, merged};
use serde_json::{Value, json};

use super::{
    diff::{finished, within},
    existing::Existing,
    fields::itemised,
    outcome::{Change, ClaimPreview, Preview},
    snapshot::Snapshot,
};
use crate::{
    document::Document,
    project::{Project, Role},
    report::Report,
};

/// A provider's word on each changed field of `forProvider`, from the old and the new object; nothing for other kinds.
/// A change without a field is about the whole resource, and leaves the fields to be compared as text.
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

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// Works out what applying `proposed` would do. It writes nothing.
pub fn preview(proposed: Vec<Document>, existing: &dyn Existing, setting: Setting<'_>) -> Result<Preview, Obstacle> {
    let comparison = Comparison::new(proposed, existing, setting)?;
    let mut claims = comparison.native_claims(&mut |_| {})?;
    claims.extend(comparison.crossplane_claims()?);
    claims.extend(comparison.managed_resources()?);
    let mut refusals = Vec::new();
    for object in &comparison.proposed {
        let stored = corbel_sim::as_stored(&comparison.after, Value::clone(object));
        let refusal = existing.refusal(object)?.map(|cause| without_secret_values(&cause, &stored));
        refusals.extend(refusal.map(|cause| format!("{} {}: {cause}", object.kind(), object.key())));
    }
    Ok(Preview::new(claims, refusals, comparison.snapshot.warnings()))
}

/// The platform before and after the change.
pub(super) struct Comparison<'a> {
    pub(super) setting: Setting<'a>,
    pub(super) snapshot: Snapshot<'a>,
    pub(super) before: Project,
    pub(super) after: Project,
    /// The objects of the files, in the namespace that kubectl would give them.
    pub(super) proposed: Vec<Object>,
}

const CROSSPLANE_KINDS: [(&str, &str); 4] = [
    ("apiextensions.crossplane.io/v1", "CompositeResourceDefinition"),
    ("apiextensions.crossplane.io/v1", "Composition"),
    ("apiextensions.crossplane.io/v1", "CompositionRevision"),
    ("apiextensions.crossplane.io/v1beta1", "EnvironmentConfig"),
];

impl<'a> Comparison<'a> {
    pub(super) fn new(
        files: Vec<Document>,
        existing: &'a dyn Existing,
        setting: Setting<'a>,
    ) -> Result<Self, Obstacle> {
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
        let mut used = kinds_used(platform.iter().chain(&files));
        used.retain(|kind| !kind.group().ends_with("corbel.dev") || is_planned_by_provider(kind));
        used.extend(files.iter().map(|document| document.object.type_ref()).filter(is_planned_by_provider));
        installed.extend(used.iter().filter_map(|kind| existing.crd(kind)));

        let is_kept = |old: &&Document| {
            let is_same = |new: &Document| Address::of(&new.object) == Address::of(&old.object);
            !existing.is_replaced() && !files.iter().any(is_same)
        };
        let documents = files.iter().chain(platform.iter().filter(is_kept)).cloned().collect();
        let after = (setting.project)(documents, &installed);
        // A claim that does not fit is listed in the preview, like those that are stored.
        let checked = files.iter().filter(|document| !after.is_claim(&document.object.type_ref()));
        let mut mistakes: Vec<Report> = checked.flat_map(|document| after.check_document(document)).collect();
        mistakes.retain(Report::is_error);
        mistakes.extend(after.conflicts(|_| true));
        if !mistakes.is_empty() {
            return Err(Obstacle::Mistakes(mistakes));
        }
        let proposed: Vec<Object> =
            files.iter().map(|document| placed(&after, &document.object, existing.default_namespace())).collect();
        let before = (setting.project)(platform, &installed);
        Ok(Self { setting, snapshot: Snapshot::new(existing, &proposed), before, after, proposed })
    }
}

impl Comparison<'_> {
    /// The files' own managed resources, where only their provider can tell what an edit does or what has drifted.
    fn managed_resources(&self) -> Result<Vec<ClaimPreview>, Error> {
        let mut previews = Vec::new();
        for new in self.proposed.iter().filter(|it| is_planned_by_provider(&it.type_ref()) && it.namespace().is_some())
        {
            let kind = new.type_ref();
            let mut changes = match self.snapshot.find(&Query::named(kind.clone(), new.key()))?.pop() {
                None => self.creation(&kind, Value::clone(new))?,
                Some(stored) => {
                    let old = merged(Value::clone(new), &json!({"spec": null}));
                    let mut old = merged(old, &json!({"spec": within(&stored["spec"], &new["spec"])}));
                    old["spec"]["forProvider"] = stored["spec"]["forProvider"].clone();
                    let mut changes =
                        itemised(&Change { from: old.clone(), to: Value::clone(new), ..Change::default() });
                    self.classify(&kind, &old, new, &mut changes);
                    changes
                }
            };
            changes.iter_mut().for_each(|change| change.resource = new.name().to_owned());
            let (claim, changes) = (new.key().to_string(), finished(&kind, changes));
            previews.push(ClaimPreview { kind: kind.kind, claim, changes, ..ClaimPreview::default() });
        }
        Ok(previews)
    }
}

fn is_planned_by_provider(kind: &TypeRef) -> bool {
    kind.group().ends_with(".tofu.corbel.dev")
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

fn placed(project: &Project, object: &Object, default: &str) -> Object {
    let namespace = match project.kinds.scope(&object.type_ref()) {
        Some(Scope::Namespaced) => Some(object.namespace().unwrap_or(default)),
        Some(Scope::Cluster) => None,
        None => object.namespace(),
    };
    merged(Value::clone(object), &json!({"metadata": {"namespace": namespace}})).into()
}
