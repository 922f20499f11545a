//! What is wrong with Crossplane's objects, and which of them Corbel does not support.

use corbel_api::{Object, TypeRef};
use corbel_compose::{Diagnostic, FieldPath, did_you_mean, schema};
use corbel_crossplane::{Definition, Known, check_composition, functions::needs_pod, keys, kinds};
use serde_json::{Value, json};

use super::selection::machinery_path;
use crate::project::{Project, Role, composed_type};

impl Project {
    /// Calls `check` with what the files and flags tell of schemas and functions.
    pub(crate) fn knowing<T>(&self, check: impl FnOnce(Known<'_>) -> T) -> T {
        let mut external = self.addresses.names();
        external.extend(self.packaged("Function").filter(|it| self.runs_as_pod(it)).map(|it| it.name().to_owned()));
        check(Known { schema: &|kind| self.kinds.schema(kind), external: &external })
    }

    fn packaged<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Object> {
        let objects = self.all(Role::Other).map(|document| &document.object);
        objects.filter(move |object| object.kind() == kind && object.type_ref().group() == keys::PACKAGES)
    }

    fn runs_as_pod(&self, function: &Object) -> bool {
        let name = function["spec"]["runtimeConfigRef"]["name"].as_str().unwrap_or("default");
        let config = self.packaged("DeploymentRuntimeConfig").find(|config| config.name() == name);
        function["spec"]["package"].is_string() && needs_pod(function, config.map_or(&Value::Null, |config| config))
    }

    pub(crate) fn check_xrd(&self, object: &Object) -> Vec<Diagnostic> {
        let (xrd, mut found) = Definition::read(object);
        let Some(crd) = xrd.as_ref().and_then(|xrd| xrd.crds().into_iter().next()) else { return found };
        for (index, version) in crd["spec"]["versions"].as_array().into_iter().flatten().enumerate() {
            let place = FieldPath::spec().key("versions").index(index).key("schema").key("openAPIV3Schema");
            let schema = &version["schema"]["openAPIV3Schema"];
            let mut mistakes = schema::check_keywords(schema);
            if !mistakes.iter().any(Diagnostic::is_error) {
                mistakes.extend(schema::check_structure(schema));
            }
            mistakes
                .extend(Definition::ignored_keywords(&object["spec"]["versions"][index]["schema"]["openAPIV3Schema"]));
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
        match (kind.group(), kind.kind.as_str()) {
            _ if let Some(warning) = self.unsupported(object) => Some(vec![warning]),
            _ if self.kinds.schema(&kind).is_some() => None,
            (keys::GROUP, "CompositionRevision") => Some(self.check_crossplane_composition(object)),
            // Whoever resolves its dependencies checks it.
            ("meta.pkg.crossplane.io", _) => Some(Vec::new()),
            _ => Some(schema::admit(&kinds::schema(&kind)?, object).1),
        }
    }

    /// A finding about an object in one of Crossplane's groups on which Corbel does not act.
    pub(crate) fn unsupported(&self, object: &Object) -> Option<Diagnostic> {
        let TypeRef { kind, .. } = object.type_ref();
        let (what, help) = match (object.type_ref().group(), kind.as_str()) {
            (keys::PACKAGES, "ControllerConfig") => ("controller configs", "use a DeploymentRuntimeConfig"),
            ("secrets.crossplane.io", _) => ("external secret stores", "use `writeConnectionSecretToRef`"),
            ("ops.crossplane.io", _) => ("operations", "keep Crossplane for them, or use a Job"),
            (group @ (keys::GROUP | keys::PACKAGES), kind) if kinds::names_in(group).all(|known| known != kind) => {
                let slip = Diagnostic::error(FieldPath::root().key("kind"), format!("Crossplane has no kind `{kind}`"));
                return Some(Diagnostic { help: did_you_mean(kind, kinds::names_in(group)), ..slip });
            }
            _ => return None,
        };
        let message = format!("{kind} `{}` has no effect, since {what} are not supported", object.name());
        Some(Diagnostic::warning(FieldPath::root().key("kind"), message).with_help(help))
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
