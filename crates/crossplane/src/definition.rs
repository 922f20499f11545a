//! Crossplane's CompositeResourceDefinition, v1 and v2, and the CRDs that it yields.

use corbel_api::{Object, TypeRef};
use corbel_compose::{Diagnostic, FieldPath, schema};
use serde_json::{Map, Value, json};

use crate::{
    child::controller_reference,
    keys,
    merge::overlay,
    reader::{self, Dialect, Node},
};

const LONGEST_NAME: usize = 63;
/// The keywords that Crossplane takes from the top of a schema, and from its `spec` and `status`.
const KEPT_OF_ROOT: [&str; 2] = ["description", "x-kubernetes-validations"];
const KEPT_OF_PARTS: [&str; 5] =
    ["required", "description", "oneOf", "x-kubernetes-validations", "x-kubernetes-preserve-unknown-fields"];

/// Where a definition's composites live, and which generation of Crossplane's fields they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// In no namespace, with Crossplane's fields in `spec`, and perhaps with claims. The default of v1.
    LegacyCluster,
    /// In no namespace, with Crossplane's fields in `spec.crossplane`.
    Cluster,
    /// In a namespace, with Crossplane's fields in `spec.crossplane`. The default of v2.
    Namespaced,
}

impl Scope {
    /// Crossplane's own fields of a composite, such as `compositionRef` and `resourceRefs`.
    pub fn machinery(self, composite: &Value) -> &Value {
        if self == Self::LegacyCluster { &composite["spec"] } else { &composite["spec"]["crossplane"] }
    }

    /// The part of a composite that sets these of Crossplane's own fields.
    pub fn with_machinery(self, fields: Value) -> Value {
        if self == Self::LegacyCluster { json!({"spec": fields}) } else { json!({"spec": {"crossplane": fields}}) }
    }
}

/// An XRD.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The XRD as it was given.
    pub object: Object,
    /// The composite's kind, at the referenceable version.
    pub composite_type: TypeRef,
    /// The claim's kind at that version, if claims are offered.
    pub claim_type: Option<TypeRef>,
    /// Where the composites live.
    pub scope: Scope,
    /// The composition of a composite that chooses none.
    pub default_composition: Option<String>,
    /// The composition of every composite, whatever it chooses.
    pub enforced_composition: Option<String>,
    /// The keys that a connection Secret may have; all, if this is empty.
    pub connection_secret_keys: Vec<String>,
}

impl Definition {
    /// Reads an XRD. There is none if any of the findings is an error.
    pub fn read(object: &Object) -> (Option<Self>, Vec<Diagnostic>) {
        let (definition, found) = reader::read(object, Dialect::Core, |root| Self::read_root(object, root));
        (definition.filter(|_| !found.iter().any(Diagnostic::is_error)), found)
    }

    fn read_root(object: &Object, root: Node<'_>) -> Option<Self> {
        let spec = root.at("spec").required()?;
        spec.only(&[
            "group",
            "names",
            "claimNames",
            "scope",
            "versions",
            "connectionSecretKeys",
            "defaultCompositionRef",
            "enforcedCompositionRef",
            "defaultCompositionRevisionSelector",
            "defaultCompositionUpdatePolicy",
            "defaultCompositeDeletePolicy",
            "conversion",
            "metadata",
        ]);
        spec.at("defaultCompositionUpdatePolicy").choice(&["Automatic", "Manual"], Some("Automatic"));
        spec.at("defaultCompositeDeletePolicy").choice(&["Background", "Foreground"], Some("Background"));
        let default = if object.type_ref().version() == "v1" { "LegacyCluster" } else { "Namespaced" };
        let scope = match spec.at("scope").choice(&["LegacyCluster", "Cluster", "Namespaced"], Some(default))? {
            "LegacyCluster" => Scope::LegacyCluster,
            "Cluster" => Scope::Cluster,
            _ => Scope::Namespaced,
        };
        let (group, version, composite) =
            (spec.at("group").word(), referenceable(spec.at("versions")), names(spec.at("names")));
        let (group, version, (kind, plural)) = (group?, version?, composite?);
        if object.name() != format!("{plural}.{group}") {
            root.at("metadata").at("name").error::<()>(format!("the name must be `{plural}.{group}`"));
        }
        let claim_names = spec.at("claimNames");
        let claim_kind = match claim_names.is_given().then(|| names(claim_names)).flatten() {
            Some(_) if scope != Scope::LegacyCluster => {
                claim_names.error("only the scope `LegacyCluster` offers claims")
            }
            Some(claim) if claim.0 == kind || claim.1 == plural => {
                claim_names.error("a claim needs other names than its composite")
            }
            claim => claim.map(|(kind, _)| kind),
        };
        let api_version = format!("{group}/{version}");
        Some(Self {
            object: object.clone(),
            claim_type: claim_kind.map(|kind| TypeRef::new(&api_version, kind)),
            composite_type: TypeRef::new(api_version, kind),
            scope,
            default_composition: spec.at("defaultCompositionRef").at("name").text(),
            enforced_composition: spec.at("enforcedCompositionRef").at("name").text(),
            connection_secret_keys: spec.at("connectionSecretKeys").each(|key| key.text()),
        })
    }

    /// The composite's CRD, then the claim's if there is one. A definition with a UID owns them, as in Crossplane.
    ///
    /// They have the fields of both Crossplane 1 and 2, so that either can take the objects back.
    pub fn crds(&self) -> Vec<Value> {
        let composite = self.crd("names", "composite", self.composite_fields());
        let claim = self.claim_type.as_ref().map(|_| self.crd("claimNames", "claim", self.claim_fields()));
        [composite].into_iter().chain(claim).collect()
    }

    fn crd(&self, names_field: &str, category: &str, own_fields: Value) -> Value {
        let (spec, is_claim) = (&self.object["spec"], category == "claim");
        let mut names = spec[names_field].clone();
        let categories = names["categories"].as_array().into_iter().flatten().cloned().chain([category.into()]);
        names["categories"] = categories.collect();
        let name = format!("{}.{}", names["plural"].as_str().unwrap_or_default(), self.composite_type.group());
        let versions = spec["versions"].as_array().into_iter().flatten().map(|version| {
            let columns = version["additionalPrinterColumns"].as_array().into_iter().flatten().cloned();
            let mut served = json!({
                "name": version["name"],
                "served": version["served"] == true,
                "storage": version["referenceable"] == true,
                "schema": {"openAPIV3Schema": self.schema(&version["schema"]["openAPIV3Schema"], &own_fields)},
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns.chain(self.columns(is_claim)).collect::<Value>(),
            });
            copy(version, &["deprecated", "deprecationWarning"], &mut served);
            copy(&version["subresources"], &["scale"], &mut served["subresources"]);
            served
        });
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": spec["group"],
                "names": names,
                "scope": if is_claim || self.scope == Scope::Namespaced { "Namespaced" } else { "Cluster" },
                "versions": versions.collect::<Value>(),
            },
        });
        copy(spec, &["conversion"], &mut crd["spec"]);
        copy(&self.object["metadata"], &["labels"], &mut crd["metadata"]);
        copy(&spec["metadata"], &["labels", "annotations"], &mut crd["metadata"]);
        if !self.object.uid().is_empty() {
            crd["metadata"]["ownerReferences"] = json!([controller_reference(&self.object)]);
        }
        crd
    }

    fn schema(&self, given: &Value, own_fields: &Value) -> Value {
        let part = |name: &str, own: Value| {
            let given = &given["properties"][name];
            let mut fields = given["properties"].as_object().cloned().unwrap_or_default();
            fields.extend(own.as_object().cloned().unwrap_or_default());
            let mut part = json!({"type": "object", "properties": fields});
            copy(given, &KEPT_OF_PARTS, &mut part);
            part
        };
        let fields = json!({
            "apiVersion": text(),
            "kind": text(),
            "metadata": object(json!({"name": {"type": "string", "maxLength": longest_name(given)}}), &[]),
            "spec": part("spec", own_fields.clone()),
            "status": part("status", self.status_fields()),
        });
        let mut schema = object(fields, &["spec"]);
        copy(given, &KEPT_OF_ROOT, &mut schema);
        schema::drop_unknown_keywords(&mut schema);
        schema
    }

    /// Warnings about what one version's schema says in vain, with paths from its root.
    pub fn ignored_keywords(given: &Value) -> Vec<Diagnostic> {
        let ignored = |node: &Value, kept: &[&str], place: FieldPath| {
            let is_kept = |keyword: &str| kept.contains(&keyword) || ["type", "properties", "title"].contains(&keyword);
            let keywords = node.as_object().into_iter().flat_map(Map::keys).filter(|keyword| !is_kept(keyword));
            let warning = |keyword: &String| {
                Diagnostic::warning(place.key(keyword), format!("`{keyword}` has no effect here, as in Crossplane"))
                    .at_key()
                    .with_help("say it in `x-kubernetes-validations`, or on a field below")
            };
            keywords.map(warning).collect::<Vec<_>>()
        };
        let root = FieldPath::root();
        let mut found = ignored(given, &[&KEPT_OF_ROOT[..], &["required"]].concat(), root.clone());
        let mut known = given.clone();
        schema::drop_unknown_keywords(&mut known);
        for part in ["spec", "status"] {
            found.extend(ignored(&known["properties"][part], &KEPT_OF_PARTS, root.key("properties").key(part)));
        }
        let mut unknown = schema::check_keywords(given);
        let left = schema::check_keywords(&known);
        unknown.retain(|mistake| left.iter().all(|other| other.path != mistake.path));
        unknown.retain(|mistake| mistake.path.segments().len() > 1);
        found.into_iter().chain(unknown.into_iter().map(Diagnostic::into_warning)).collect()
    }

    /// The most characters that a composite's name may have. It becomes a label's value.
    pub fn longest_name(&self) -> usize {
        let versions = self.object["spec"]["versions"].as_array().into_iter().flatten();
        let stored = versions.filter(|version| version["referenceable"] == true);
        stored.map(|version| longest_name(&version["schema"]["openAPIV3Schema"])).min().unwrap_or(LONGEST_NAME)
    }

    fn composite_fields(&self) -> Value {
        let mut fields = selection_fields();
        let keys = ["apiVersion", "kind", "name", "namespace"];
        let reference = strings(if self.scope == Scope::Namespaced { &keys[..3] } else { &keys[..] }, 2);
        fields["resourceRefs"] = json!({"type": "array", "items": reference, "x-kubernetes-list-type": "atomic"});
        fields["compositionUpdatePolicy"]["default"] = self.default("defaultCompositionUpdatePolicy", "Automatic");
        if self.scope != Scope::LegacyCluster {
            return json!({"crossplane": object(fields, &[])});
        }
        fields["claimRef"] = strings(&["apiVersion", "kind", "namespace", "name"], 4);
        fields["environmentConfigRefs"] =
            json!({"type": "array", "items": strings(&["apiVersion", "kind", "name"], 2)});
        fields["writeConnectionSecretToRef"] = strings(&["name", "namespace"], 2);
        fields["publishConnectionDetailsTo"] = open_object();
        fields
    }

    fn claim_fields(&self) -> Value {
        let mut fields = selection_fields();
        let default = self.default("defaultCompositeDeletePolicy", "Background");
        fields["compositeDeletePolicy"] =
            json!({"type": "string", "enum": ["Background", "Foreground"], "default": default});
        fields["resourceRef"] = strings(&["apiVersion", "kind", "name"], 3);
        fields["writeConnectionSecretToRef"] = strings(&["name"], 1);
        fields["publishConnectionDetailsTo"] = open_object();
        fields
    }

    fn status_fields(&self) -> Value {
        let time = json!({"type": "string", "format": "date-time"});
        let mut condition = strings(&["lastTransitionTime", "reason", "status", "type", "message"], 4);
        condition["properties"]["lastTransitionTime"] = time.clone();
        condition["properties"]["observedGeneration"] = json!({"type": "integer", "format": "int64"});
        let mut fields = json!({"conditions": {
            "type": "array",
            "items": condition,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        }});
        fields[keys::HANDLED_REQUEST] = text();
        if self.scope == Scope::LegacyCluster {
            fields["connectionDetails"] = object(json!({"lastPublishedTime": time}), &[]);
            fields["claimConditionTypes"] = json!({"type": "array", "items": text(), "x-kubernetes-list-type": "set"});
        }
        fields
    }

    fn columns(&self, is_claim: bool) -> Vec<Value> {
        let column = |name: &str, path: String| json!({"name": name, "type": "string", "jsonPath": path});
        let condition =
            |name: &str| column(&name.to_uppercase(), format!(".status.conditions[?(@.type=='{name}')].status"));
        let own = if self.scope == Scope::LegacyCluster { ".spec" } else { ".spec.crossplane" };
        let mut columns = vec![condition("Synced"), condition("Ready")];
        if is_claim {
            columns.push(column("CONNECTION-SECRET", ".spec.writeConnectionSecretToRef.name".to_owned()));
        } else {
            let mut revision = column("COMPOSITIONREVISION", format!("{own}.compositionRevisionRef.name"));
            revision["priority"] = 1.into();
            columns.extend([column("COMPOSITION", format!("{own}.compositionRef.name")), revision]);
        }
        columns.push(json!({"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
        columns
    }

    fn default(&self, field: &str, otherwise: &str) -> Value {
        self.object["spec"][field].as_str().filter(|text| !text.is_empty()).unwrap_or(otherwise).into()
    }
}

fn longest_name(schema: &Value) -> usize {
    let given = schema["properties"]["metadata"]["properties"]["name"]["maxLength"].as_u64();
    given.and_then(|given| given.try_into().ok()).unwrap_or(LONGEST_NAME).min(LONGEST_NAME)
}

/// The name of the one referenceable version.
fn referenceable(versions: Node<'_>) -> Option<String> {
    let mut found = versions.one_or_more(|version| {
        let columns = "additionalPrinterColumns";
        version.only(&[
            "name",
            "served",
            "referenceable",
            "deprecated",
            "deprecationWarning",
            "schema",
            "subresources",
            columns,
        ]);
        version.at("schema").required()?.at("openAPIV3Schema").required()?.map()?;
        version.at("name").word().filter(|_| version.at("referenceable").flag())
    });
    let only = found.pop().filter(|_| found.is_empty());
    only.or_else(|| versions.error("exactly one version must be referenceable and have a schema"))
}

/// The kind and the plural.
fn names(node: Node<'_>) -> Option<(String, String)> {
    node.required()?.only(&["kind", "plural", "singular", "listKind", "shortNames", "categories"]);
    node.at("kind").word().zip(node.at("plural").word())
}

fn selection_fields() -> Value {
    let selector = object(json!({"matchLabels": {"type": "object", "additionalProperties": text()}}), &["matchLabels"]);
    json!({
        "compositionRef": strings(&["name"], 1),
        "compositionSelector": selector,
        "compositionRevisionRef": strings(&["name"], 1),
        "compositionRevisionSelector": selector,
        "compositionUpdatePolicy": {"type": "string", "enum": ["Automatic", "Manual"]},
    })
}

fn text() -> Value {
    json!({"type": "string"})
}

fn open_object() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn object(properties: Value, required: &[&str]) -> Value {
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

/// An object of strings, of which the first `required` must be there.
fn strings(fields: &[&str], required: usize) -> Value {
    object(fields.iter().map(|field| (field.to_string(), text())).collect::<Map<_, _>>().into(), &fields[..required])
}

/// Lays those of `fields` that `from` has over `to`.
pub(crate) fn copy(from: &Value, fields: &[&str], to: &mut Value) {
    for field in fields.iter().filter(|field| !from[**field].is_null()) {
        overlay(to, &json!({*field: from[*field]}));
    }
}
