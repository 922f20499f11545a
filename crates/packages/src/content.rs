//! What a package holds: its `package.yaml`, read and checked.

use std::collections::BTreeSet;

use corbel_api::{Object, TypeRef};
use corbel_crossplane::{VersionRange, parse_version, yaml};
use serde_json::{Value, json};

use crate::{Error, Kind, Needs, Result, items, kind::Part, text};

const META_GROUP: &str = "meta.pkg.crossplane.io";
/// The releases of Crossplane whose files Corbel serves.
const CROSSPLANE_VERSIONS: [&str; 2] = ["1.20.11", "2.3.4"];
/// The other groups with a dot that are Kubernetes', Corbel's or Crossplane's own end in one of these.
const RESERVED_DOMAINS: [&str; 7] = [
    "k8s.io",
    "kubernetes.io",
    "corbel.dev",
    "apiextensions.crossplane.io",
    "ops.crossplane.io",
    "pkg.crossplane.io",
    "protection.crossplane.io",
];
const MOST_OBJECTS: usize = 10_000;
/// In all objects together, with aliases expanded.
const MOST_VALUES: usize = 3_000_000;

/// A package's description of itself, and its objects.
pub struct Content {
    /// Which kind of package it is.
    pub kind: Kind,
    /// Its object of `meta.pkg.crossplane.io`.
    pub meta: Object,
    /// What it depends on.
    pub needs: Needs,
    /// All its other objects.
    pub objects: Vec<Object>,
}

impl Content {
    /// Reads a `package.yaml`.
    pub fn read(stream: &str) -> Result<Self> {
        // The reader's limits are for one object, so it gets one at a time.
        let (mut objects, mut start, mut first_line) = (Vec::new(), 0, 1);
        let mut values = 0;
        let ends = stream.match_indices("\n---").map(|(at, _)| at + 1).chain([stream.len()]);
        for (count, end) in ends.enumerate() {
            let unreadable = |error| Error::Invalid(format!("package.yaml, counting from line {first_line}: {error}"));
            let read = yaml::read_manifests(&stream[start..end]).map_err(unreadable)?;
            values += read.iter().map(values_in).sum::<usize>();
            objects.extend(read.into_iter().map(Object::from));
            if count.max(objects.len()) > MOST_OBJECTS || values > MOST_VALUES {
                return Err(Error::Invalid(format!(
                    "package.yaml has more than {MOST_OBJECTS} objects or {MOST_VALUES} values"
                )));
            }
            (first_line, start) = (first_line + stream[start..end].matches('\n').count(), end);
        }
        Self::of(objects).map_err(|(_, cause)| Error::Invalid(format!("package.yaml: {cause}")))
    }

    /// Checks a package's objects. An error has the position of the one that is wrong, if one is.
    pub fn of(all: Vec<Object>) -> std::result::Result<Self, (Option<usize>, String)> {
        let mut metas = all.iter().enumerate().filter(|(_, object)| Self::is_meta(object));
        let (Some((at, meta)), None) = (metas.next(), metas.next()) else {
            return Err((None, format!("a package needs exactly one object of {META_GROUP}")));
        };
        let kind =
            Kind::named(meta.kind()).ok_or_else(|| (Some(at), format!("{} is no kind of package", meta.kind())))?;
        let needs = Needs::of(meta).map_err(|cause| (Some(at), cause))?;
        let mut seen = BTreeSet::new();
        for (at, object) in all.iter().enumerate().filter(|(_, object)| !Self::is_meta(object)) {
            let part = check(kind, object).map_err(|cause| (Some(at), format!("{object:?}: {cause}")))?;
            // A provider's webhooks are renamed, and a CRD may become an MRD.
            let place =
                (if part == Part::Mrd { Part::Crd } else { part }, (!part.is_webhooks()).then(|| object.name()));
            if !seen.insert(place) {
                return Err((Some(at), format!("{object:?} is there twice")));
            }
        }
        let meta = meta.clone();
        Ok(Self { kind, meta, needs, objects: all.into_iter().filter(|object| !Self::is_meta(object)).collect() })
    }

    /// Whether an object describes a package, as that of a `crossplane.yaml` does.
    pub fn is_meta(object: &Object) -> bool {
        object.type_ref().group() == META_GROUP
    }

    /// Whether the provider copes with kinds that are not active.
    pub(crate) fn starts_safely(capabilities: &Value) -> bool {
        items(capabilities).any(|name| text(name).to_lowercase().replace(['-', '_'], "") == "safestart")
    }

    /// Fails unless the package takes a release of Crossplane whose files Corbel serves.
    pub(crate) fn require_served_release(&self) -> Result<()> {
        let Some(wanted) = self.meta["spec"]["crossplane"]["version"].as_str() else { return Ok(()) };
        let mut served = CROSSPLANE_VERSIONS.into_iter().filter_map(parse_version);
        if VersionRange::parse(wanted).is_some_and(|range| served.any(|version| range.allows(&version))) {
            return Ok(());
        }
        let served = CROSSPLANE_VERSIONS.join(" and ");
        Err(Error::Invalid(format!(
            "it needs Crossplane {wanted}, and Corbel stands for {served}; ignoreCrossplaneConstraints installs it anyway"
        )))
    }
}

/// Whoever defines a kind gets rights on it, so no package may name one that is not its own to define.
pub(crate) fn is_reserved(group: &str) -> bool {
    let is_under = |domain: &&str| group == *domain || group.ends_with(&format!(".{domain}"));
    !group.contains('.') || RESERVED_DOMAINS.iter().any(is_under)
}

fn check(kind: Kind, object: &Object) -> std::result::Result<Part, String> {
    let part = Part::of(&object.type_ref()).filter(|part| kind.may_hold(*part)).ok_or_else(|| {
        match object.type_ref().group() {
            "ops.crossplane.io" => "Corbel does not run Operations".to_owned(),
            _ => format!("a {kind} cannot hold this kind"),
        }
    })?;
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let metadata = &object["metadata"];
    if object.name().is_empty() || !is_map(&metadata["labels"]) || !is_map(&metadata["annotations"]) {
        return Err("it needs a name, and its labels and annotations must be maps".to_owned());
    }
    let (spec, group) = (&object["spec"], text(&object["spec"]["group"]));
    let has_shape = match part.is_webhooks() {
        true => object["webhooks"].is_array() && items(&object["webhooks"]).all(Value::is_object),
        false => spec.is_object() && is_map(&spec["conversion"]) && is_map(&spec["conversion"]["webhook"]),
    };
    if !has_shape {
        return Err("its spec or its webhooks are malformed".to_owned());
    }
    if part.defines_a_kind() && kind != Kind::Function {
        if is_reserved(group) {
            return Err(format!("the group {group:?} is reserved"));
        }
        if object.name() != format!("{}.{group}", text(&spec["names"]["plural"])) {
            return Err("it must be named after its plural and group".to_owned());
        }
    }
    if part == Part::Profile {
        let weakens = ["statefulWith", "replaceable", "recreate", "adoptable"].iter().any(|it| !spec[it].is_null());
        if is_reserved(group) || group.contains(['*', '|']) || spec["stateful"] == false || weakens {
            return Err(
                "a package's profile must name one group of a provider's, and cannot lower its protection".to_owned()
            );
        }
    }
    Ok(part)
}

fn values_in(value: &Value) -> usize {
    1 + items(value).chain(value.as_object().into_iter().flat_map(|it| it.values())).map(values_in).sum::<usize>()
}

/// The CRD that a ManagedResourceDefinition stands for. Any other object stays as it is.
pub fn crd_of(object: &Object) -> Object {
    if Part::of(&object.type_ref()) != Some(Part::Mrd) {
        return object.clone();
    }
    let mut spec = object["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| !["state", "connectionDetails"].contains(&field.as_str()));
    let TypeRef { api_version, kind } = Part::Crd.type_ref();
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": object.name()}, "spec": spec}).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(kind: &str, object: &str) -> String {
        let stream = format!("---\napiVersion: {META_GROUP}/v1\nkind: {kind}\n---\n{object}\n");
        Content::read(&stream).err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn only_what_is_ours_a_package_gets_no_rights_by_naming_anothers_kind() {
        let crd = |name: &str, group: &str| {
            let head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition";
            format!("{head}\nmetadata: {{name: {name}}}\nspec: {{group: {group}, names: {{plural: roles}}}}")
        };
        assert_eq!(refusal("Provider", &crd("roles.iam.example.org", "iam.example.org")), "");
        for group in ["rbac.authorization.k8s.io", "apps", "aws.corbel.dev", "pkg.crossplane.io"] {
            assert!(refusal("Provider", &crd(&format!("roles.{group}"), group)).contains("reserved"), "{group}");
        }
        assert!(refusal("Provider", &crd("roles.rbac.authorization.k8s.io", "example.org")).contains("named after"));
        assert!(refusal("Configuration", &crd("roles.example.org", "example.org")).contains("cannot hold"));
        assert!(refusal("Provider", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}").contains("cannot hold"));
    }

    #[test]
    fn no_data_lost_a_package_cannot_take_a_kinds_protection_away() {
        let profile = |spec: &str| {
            refusal(
                "Configuration",
                &format!("apiVersion: corbel.dev/v1alpha1\nkind: KindProfile\nmetadata: {{name: a}}\nspec: {{{spec}}}"),
            )
        };
        assert_eq!(profile("group: db.example.org, stateful: true"), "");
        for spec in ["group: db.example.org, stateful: false", "group: aws.corbel.dev", "group: '*.dev'", "group: ''"] {
            assert!(profile(spec).contains("cannot lower"), "{spec}");
        }
    }

    #[test]
    fn many_small_documents_cannot_outgrow_the_limits() {
        assert!(refusal("Provider", &"---\n".repeat(MOST_OBJECTS + 1)).contains("more than"));
        let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
        let document = format!("---\na: &a {}\nb: {}\n", list("1", 5000), list("*a", 90));
        assert!(refusal("Provider", &document.repeat(7)).contains("3000000 values"));
    }

    #[test]
    fn malformed_content_is_named() {
        assert!(refusal("Provider", "a: [").contains("from line 4"));
        assert!(refusal("Provider", "- 1").contains("cannot hold"));
        assert!(refusal("Widget", "").contains("no kind of package"));
        assert!(Content::read("").is_err());
    }
}
