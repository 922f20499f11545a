//! Converts the Crossplane APIs among the files, checks the result, and proves it on the claims given.

mod api;
mod compare;
mod proof;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use corbel_api::Object;
use corbel_compose::{Diagnostic, FieldPath};
use corbel_crossplane::{
    Composition, Definition, Known, Scope, check_composition, config_type,
    convert::{Options, convert, convert_config},
};
use serde_json::json;

use self::api::Api;
use crate::{
    crossplane::check::check_metadata,
    document::Document,
    project::{Project, Role, composed_type},
    read::objects::read_documents,
    report::Report,
    yaml::to_yaml_with,
};

pub use proof::Proof;

/// The name by which reports point into the output.
const OUTPUT: &str = "(output)";
/// The keys that come first in their map, so that the output reads from the general to the particular.
const KEY_ORDER: &[&str] = &[
    "$if",
    "$each",
    "$merge",
    "$then",
    "$do",
    "$else",
    "step",
    "apiVersion",
    "kind",
    "name",
    "namespace",
    "metadata",
    "group",
    "names",
    "scope",
    "compositeTypeRef",
    "clusterWideChildren",
    "values",
    "lookups",
    "when",
    "stateful",
    "resources",
    "pipeline",
    "template",
    "served",
    "referenceable",
    "type",
    "description",
    "required",
];

/// What `corbel convert` makes of some files.
#[derive(Default)]
pub struct Conversion {
    /// Corbel's definitions, compositions and EnvironmentConfigs; empty if the files have errors.
    pub yaml: String,
    /// As errors, what was not carried over or came out differently; as warnings, what to know about the rest.
    pub reports: Vec<Report>,
    /// One for each claim and composition that were compared.
    pub proofs: Vec<Proof>,
}

impl Project {
    /// Converts every XRD and Composition. `installed` holds the CRDs that exist apart from the files.
    pub fn convert(&self, options: Options, installed: &[Object]) -> Conversion {
        let mut reports = self.unconvertible();
        if reports.iter().any(Report::is_error) {
            return Conversion { reports, ..Conversion::default() };
        }
        let apis: Vec<Api<'_>> = self.apis(&mut reports).into_iter().map(|xrd| self.api(xrd, options)).collect();
        let mut objects = Vec::new();
        for api in &apis {
            objects.push(api.converted.definition.clone());
            objects.extend(api.converted.compositions.iter().map(|composition| composition.object.clone()));
            reports.extend(self.findings(api, &apis));
        }
        let configs =
            self.all(Role::Other).filter(|it| it.object.type_ref().group_kind() == config_type().group_kind());
        objects.extend(configs.map(|config| convert_config(&config.object)));
        let yaml: String = objects.iter().map(|object| format!("---\n{}", to_yaml_with(object, KEY_ORDER))).collect();

        // What is checked and proved is the text that was printed.
        let output = read_documents(OUTPUT, &yaml);
        let others = self.documents.iter().filter(|it| matches!(Role::of(&it.object), Role::Crd | Role::Other));
        let native = Project::new(output.documents.iter().chain(others).cloned().collect(), installed);
        let native = native.with_functions(self.functions.clone());
        let checked = output.documents.iter().flat_map(|document| native.check_document(document));
        reports.extend(output.reports.iter().cloned().chain(checked).filter(Report::is_error));
        let proofs = apis.iter().flat_map(|api| proof::prove(self, &native, api, &mut reports)).collect();
        Conversion { yaml, reports, proofs }
    }

    /// The mistakes that leave nothing to convert, and warnings about what Crossplane ignores or Corbel lacks.
    fn unconvertible(&self) -> Vec<Report> {
        let mut reports = self.crds().1;
        reports.extend(self.conflicts(|object| Role::of(object) == Role::CrossplaneComposition));
        for document in self.distinct(Role::CrossplaneComposition) {
            let known = Known { schema: &|_| None, external: &self.addresses.names() };
            // A wrong path is the converter's to judge, since a patch that finds nothing does no harm.
            let found = check_composition(&document.object, known).into_iter().filter(|it| it.span.is_none());
            reports.extend(found.chain(check_metadata(&document.object)).map(|finding| document.report(&finding)));
        }
        reports.extend(self.all(Role::Other).filter_map(|it| Some(it.report(&self.unsupported(&it.object)?))));
        reports
    }

    /// The XRDs, with an open one for each kind that has only compositions.
    fn apis(&self, reports: &mut Vec<Report>) -> Vec<Definition> {
        let mut xrds: Vec<_> =
            self.distinct(Role::Xrd).iter().filter_map(|it| Definition::read(&it.object).0).collect();
        let mut seen: BTreeSet<_> = xrds.iter().map(|xrd| xrd.composite_type.group_kind()).collect();
        for document in self.distinct(Role::CrossplaneComposition) {
            let kind = composed_type(&document.object);
            if !seen.insert(kind.group_kind()) {
                continue;
            }
            let mut assumed = self.all(Role::Other).filter_map(|it| self.xrd_of(&it.object));
            let assumed = assumed.find(|xrd| xrd.composite_type == kind);
            let names = |kind: &str| json!({"kind": kind, "plural": format!("{}s", kind.to_lowercase())});
            let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            let schema = json!({"openAPIV3Schema": {"properties": {"spec": open, "status": open}}});
            let object = json!({
                "metadata": {"name": format!("{}s.{}", kind.kind.to_lowercase(), kind.group())},
                "spec": {
                    "group": kind.group(),
                    "scope": format!("{:?}", assumed.as_ref().map_or(Scope::LegacyCluster, |xrd| xrd.scope)),
                    "names": names(&kind.kind),
                    "claimNames": assumed.and_then(|xrd| xrd.claim_type).map(|claim| names(&claim.kind)),
                    "versions": [{"name": kind.version(), "served": true, "referenceable": true, "schema": schema}],
                },
            });
            xrds.extend(Definition::read(&object.into()).0);
            let message = format!("no XRD here defines {kind}, so its definition takes any field");
            let place = FieldPath::spec().key("compositeTypeRef");
            reports.push(document.report(&Diagnostic::warning(place, message).with_help("give the XRD as well")));
        }
        xrds
    }

    /// Where only composites are given, it is their kind that people use.
    fn api(&self, xrd: Definition, options: Options) -> Api<'_> {
        let of_kind = |kind: Option<&corbel_api::TypeRef>| -> Vec<&Document> {
            let is_of_kind =
                |it: &&Document| kind.is_some_and(|kind| it.object.type_ref().group_kind() == kind.group_kind());
            self.all(Role::Other).filter(is_of_kind).collect()
        };
        let (claims, composites) = (of_kind(xrd.claim_type.as_ref()), of_kind(Some(&xrd.composite_type)));
        let keeps_composite = options.keeps_composite || claims.is_empty() && !composites.is_empty();
        let options = Options { keeps_composite, ..options };
        let claims = if keeps_composite { composites } else { claims };
        let compositions = self.compositions_of(&xrd);
        let read: Vec<_> =
            compositions.iter().filter_map(|it| Some((&it.object, Composition::read(&it.object).0?))).collect();
        let objects: Vec<Object> = claims.iter().map(|claim| claim.object.clone()).collect();
        let converted = convert(&xrd, &read, &objects, options);
        Api { xrd, compositions, claims, options, converted }
    }

    fn findings(&self, api: &Api<'_>, all: &[Api<'_>]) -> Vec<Report> {
        let xrd = self.all(Role::Xrd).find(|document| document.object == api.xrd.object);
        let mut reports = xrd.map(|document| document.reports(&api.converted.findings)).unwrap_or_default();
        let lonely = xrd.filter(|_| api.compositions.is_empty());
        reports.extend(lonely.map(|document| document.error("no Composition here is for this XRD").into_warning()));
        for (document, converted) in api.compositions.iter().zip(&api.converted.compositions) {
            reports.extend(document.reports(&converted.findings));
            let resources = converted.object["spec"]["resources"].as_array().into_iter().flatten();
            let kinds: BTreeSet<_> = resources.map(|it| Object::from(it["template"].clone()).type_ref()).collect();
            for nested in all.iter().filter(|other| other.is_claim() && kinds.contains(&other.xrd.composite_type)) {
                let message =
                    format!("this composes {}, of which only the claim is converted", nested.xrd.composite_type.kind);
                let doubt = document.error(message).into_warning();
                reports.push(doubt.with_help("convert that API once more, with --composite"));
            }
        }
        for (document, (_, dropped)) in api.claims.iter().zip(&api.converted.claims) {
            reports.extend(dropped.iter().map(|field| {
                let message = format!("the converted definition has no `spec.{field}`; remove it from this claim");
                document.report(&Diagnostic::warning(FieldPath::spec().key(field), message).at_key())
            }));
        }
        reports
    }
}
