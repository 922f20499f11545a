//! The kinds that the files define, as seen through their CRDs.

use std::path::PathBuf;

use corbel_api::{API_VERSION, GroupKind, Object, TypeRef, keys};
use corbel_authoring::{Project, Report, served_schemas};
use corbel_compose::{Diagnostic, FieldPath};
use serde_json::Value;

use crate::offline;

/// Reads files and folders. Returns them, the kinds that their definitions yield by name, and their mistakes.
pub(super) fn read(paths: &[PathBuf]) -> (Project, Vec<Crd>, Vec<Report>) {
    let (project, reports) = offline::read_project(paths, &offline::known_crds());
    let (crds, mistakes) = project.crds();
    let mut crds: Vec<Crd> = crds.into_iter().map(|crd| Crd(crd.into())).collect();
    crds.sort_by(|a, b| a.name().cmp(b.name()));
    let slips = project.documents().iter().filter_map(|document| Some(document.report(&slip(&document.object)?)));
    let reports = reports.into_iter().chain(mistakes).chain(slips).collect();
    (project, crds, reports)
}

/// A definition or composition whose head is misspelt would be passed over, and the output would lack it.
fn slip(object: &Object) -> Option<Diagnostic> {
    let kind = object.type_ref();
    let is_crossplanes = kind.group() == corbel_crossplane::keys::GROUP;
    let meant = ["ClaimDefinition", "Composition"].into_iter().find(|ours| ours.eq_ignore_ascii_case(&kind.kind))?;
    let field = match (meant == kind.kind, kind.api_version == API_VERSION || is_crossplanes && meant == "Composition")
    {
        (true, true) => return None,
        (true, false) => "apiVersion",
        (false, _) => "kind",
    };
    let help = format!("Corbel's is `apiVersion: {API_VERSION}`, `kind: {meant}`");
    Some(Diagnostic::error(FieldPath::root().key(field), format!("there is no kind {kind}")).with_help(help))
}

/// The kinds of Corbel and its providers.
pub(super) fn own() -> Vec<Crd> {
    offline::own_crds().into_iter().map(Crd).collect()
}

pub(super) struct Crd(pub(super) Object);

impl Crd {
    /// `PLURAL.GROUP`.
    pub(super) fn name(&self) -> &str {
        self.0.name()
    }

    pub(super) fn plural(&self) -> &str {
        self.text("/spec/names/plural")
    }

    pub(super) fn group_kind(&self) -> GroupKind {
        GroupKind { group: self.text("/spec/group").to_owned(), kind: self.text("/spec/names/kind").to_owned() }
    }

    pub(super) fn is_namespaced(&self) -> bool {
        self.text("/spec/scope") == "Namespaced"
    }

    /// Of a kind that the files define: whether an XRD does.
    pub(super) fn is_legacy(&self) -> bool {
        self.0.label(keys::DEFINITION).is_none()
    }

    pub(super) fn has_subresource(&self, name: &str) -> bool {
        self.versions().any(|version| version["subresources"][name].is_object())
    }

    /// The kind at the version that is stored, and its schema.
    pub(super) fn stored(&self) -> Option<(TypeRef, &Value)> {
        let stored = self.versions().find(|version| version["storage"] == true)?;
        served_schemas(&self.0).find(|(kind, _)| stored["name"] == kind.version())
    }

    fn versions(&self) -> impl Iterator<Item = &Value> {
        self.0["spec"]["versions"].as_array().into_iter().flatten()
    }

    fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
}
