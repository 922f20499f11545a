//! What is wrong with Crossplane's objects, and which of them Corbel does not support.

use corbel_api::{Object, TypeRef};
use corbel_compose::{Diagnostic, FieldPath, Severity, did_you_mean, schema};
use corbel_crossplane::{Definition, Known, check_composition, functions::BuiltIn, keys};
use serde_json::{Value, json};

use super::selection::machinery_path;
use crate::project::{Project, composed_type};

/// The kinds of Crossplane's main group that Corbel reads.
const KINDS: [&str; 5] =
    ["CompositeResourceDefinition", "Composition", "CompositionRevision", "EnvironmentConfig", "Usage"];

impl Project {
    /// Calls `check` with what the files and flags tell of schemas and functions.
    pub(crate) fn knowing<T>(&self, check: impl FnOnce(Known<'_>) -> T) -> T {
        check(Known { schema: &|kind| self.kinds.schema(kind), external: &self.addresses.names() })
    }

    pub(crate) fn check_xrd(&self, object: &Object) -> Vec<Diagnostic> {
        let (xrd, mut found) = Definition::read(object);
        let Some(crd) = xrd.as_ref().and_then(|xrd| xrd.crds().into_iter().next()) else { return found };
        for (index, version) in crd["spec"]["versions"].as_array().into_iter().flatten().enumerate() {
            let place = FieldPath::spec().key("versions").index(index).key("schema").key("openAPIV3Schema");
            let schema = &version["schema"]["openAPIV3Schema"];
            let mut mistakes = schema::check_keywords(schema);
            // Crossplane drops the keywords that it does not know.
            mistakes.iter_mut().filter(|it| it.is_unknown_field).for_each(|it| it.severity = Severity::Warning);
            if !mistakes.iter().any(Diagnostic::is_error) {
                mistakes.extend(schema::check_structure(schema));
            }
            found.extend(mistakes.into_iter().map(|mistake| schema::under(&place, mistake)));
        }
        let conversion = FieldPath::spec().key("conversion");
        found.extend((object["spec"]["conversion"]["strategy"] == "Webhook").then(|| {
            Diagnostic::warning(conversion, "no conversion webhook is called here; only a cluster does that").at_key()
        }));
        found
    }

    pub(crate) fn check_crossplane_composition(&self, object: &Object) -> Vec<Diagnostic> {
        let mut found = self.knowing(|known| check_composition(object, known));
        found.extend(check_metadata(object));
        let (kind, place) = (composed_type(object), FieldPath::spec().key("compositeTypeRef"));
        match self.xrd(&kind).map(|xrd| &xrd.composite_type) {
            Some(composite) if composite.kind != kind.kind => {
                let mistake = Diagnostic::error(place.key("kind"), format!("{} is the kind of the claim", kind.kind));
                found.push(mistake.with_help(format!("name its composite, `{}`", composite.kind)));
            }
            Some(composite) if *composite != kind => {
                let mistake = Diagnostic::error(place.key("apiVersion"), format!("{kind} is not referenceable"));
                found.push(mistake.with_help(format!("use `{}`", composite.api_version)));
            }
            None if self.kinds.schema(&kind).is_none() && !kind.kind.is_empty() => {
                let message = format!("no XRD here defines {kind}, so paths into the composite are not checked");
                let help = did_you_mean(&kind.kind, self.xrds.iter().map(|xrd| xrd.composite_type.kind.as_str()));
                found.push(Diagnostic { help, ..Diagnostic::warning(place.key("kind"), message) });
            }
            _ => {}
        }
        found
    }

    /// The findings about one of Crossplane's own kinds other than XRDs and Compositions, if `object` is of one.
    pub(crate) fn check_crossplane_object(&self, object: &Object) -> Option<Vec<Diagnostic>> {
        let kind = object.type_ref();
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let with = |fields: Value| Some(schema::admit(&json!({"type": "object", "properties": fields}), object).1);
        match (kind.group(), kind.kind.as_str()) {
            _ if let Some(warning) = self.unsupported(object) => Some(vec![warning]),
            _ if self.kinds.schema(&kind).is_some() => None,
            (keys::GROUP, "EnvironmentConfig") => with(json!({"data": open})),
            (keys::GROUP, "CompositionRevision") => Some(self.check_crossplane_composition(object)),
            (keys::GROUP | "protection.crossplane.io", "Usage" | "ClusterUsage") | ("pkg.crossplane.io", _) => {
                with(json!({"spec": open, "status": open}))
            }
            _ => None,
        }
    }

    /// A finding about an object in one of Crossplane's groups on which Corbel does not act.
    pub(crate) fn unsupported(&self, object: &Object) -> Option<Diagnostic> {
        let TypeRef { kind, .. } = object.type_ref();
        let (what, help) = match (object.type_ref().group(), kind.as_str()) {
            ("pkg.crossplane.io", "FunctionRevision") => return None,
            ("pkg.crossplane.io", "Function") if self.can_run(object) => return None,
            ("pkg.crossplane.io", "Function") => {
                ("packages", "run the function yourself, and give its address in the annotation corbel.dev/address")
            }
            ("pkg.crossplane.io" | "meta.pkg.crossplane.io", _) => {
                ("packages", "apply a configuration's files directly, and run providers as Deployments")
            }
            ("secrets.crossplane.io", _) => ("external secret stores", "use `writeConnectionSecretToRef`"),
            ("ops.crossplane.io", _) => ("operations", "keep Crossplane for them, or use a Job"),
            (keys::GROUP, "ManagedResourceDefinition" | "ManagedResourceActivationPolicy") => {
                ("managed resource definitions", "apply the provider's CRDs directly")
            }
            (keys::GROUP, kind) if !KINDS.contains(&kind) => {
                let slip = Diagnostic::error(FieldPath::root().key("kind"), format!("Crossplane has no kind `{kind}`"));
                return Some(Diagnostic { help: did_you_mean(kind, KINDS), ..slip });
            }
            _ => return None,
        };
        let message = format!("{kind} `{}` has no effect, since {what} are not supported", object.name());
        Some(Diagnostic::warning(FieldPath::root().key("kind"), message).with_help(help))
    }

    fn can_run(&self, function: &Object) -> bool {
        let package = function["spec"]["package"].as_str().unwrap_or_default();
        let image = package.rsplit('/').next().and_then(|image| image.split([':', '@']).next()).unwrap_or_default();
        self.addresses.names().contains(function.name())
            || [function.name(), image].iter().any(|name| BuiltIn::recognise(name, &Value::Null).is_some())
    }

    /// Warnings about the fields of a claim or composite that have no effect.
    pub(crate) fn check_composite(&self, object: &Object, xrd: &Definition) -> Vec<Diagnostic> {
        let field = "publishConnectionDetailsTo";
        let message = format!("`{field}` is ignored: external secret stores are not supported");
        let ignored = Diagnostic::warning(machinery_path(xrd).key(field), message).at_key();
        xrd.scope.machinery(object).get(field).map(|_| ignored).into_iter().collect()
    }
}

/// What the API server would refuse in an object's name, labels and annotations.
pub(crate) fn check_metadata(object: &Object) -> Vec<Diagnostic> {
    schema::admit(&json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}), object).1
}
