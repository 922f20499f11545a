//! CRDs of Crossplane's own kinds, for a cluster that lacks them.
//!
//! They refuse what Crossplane's refuse, and take what either of its generations takes. Names and stored versions are
//! Crossplane's, so that it can replace them with its own.

use std::sync::LazyLock;

use corbel_api::TypeRef;
use serde_json::{Value, json};

static KINDS: LazyLock<Value> =
    LazyLock::new(|| crate::yaml::read_first(include_str!("../kinds.yaml")).expect("a test reads the file"));

/// Every CRD.
pub fn crds() -> Vec<Value> {
    described().map(crd).collect()
}

/// The schema of one kind at one version.
pub fn schema(kind: &TypeRef) -> Option<Value> {
    let is_it = |it: &&Value| it["group"] == kind.group() && it["kind"] == *kind.kind;
    let described = described().find(is_it)?;
    items(&described["versions"]).any(|name| name == kind.version()).then(|| schema_at(described, kind.version()))
}

/// The kinds in one group.
pub fn names_in(group: &str) -> impl Iterator<Item = &'static str> {
    described().filter(move |it| it["group"] == group).filter_map(|it| it["kind"].as_str())
}

/// Whether a stored CRD is one of these, of any release. Crossplane's own describe themselves.
pub fn is_ours(crd: &Value) -> bool {
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"].is_null()
}

fn described() -> impl Iterator<Item = &'static Value> {
    items(&KINDS["kinds"])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn crd(described: &Value) -> Value {
    let kind = text(&described["kind"]);
    let plural = described["plural"].as_str().map_or_else(|| format!("{}s", kind.to_lowercase()), str::to_owned);
    let categories: Value =
        [&json!("crossplane")].into_iter().chain(items(&described["categories"])).cloned().collect();
    let short_names: Value = items(&described["shortNames"]).cloned().collect();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", text(&described["group"]))},
        "spec": {
            "group": described["group"],
            "names": {"kind": kind, "plural": plural, "shortNames": short_names, "categories": categories},
            "scope": described["scope"].as_str().unwrap_or("Cluster"),
            "versions": items(&described["versions"]).map(|name| version(described, text(name))).collect::<Value>(),
        },
    })
}

fn version(described: &Value, name: &str) -> Value {
    let condition = |name: &Value| {
        let path = format!(".status.conditions[?(@.type=='{}')].status", text(name));
        json!({"name": name, "type": "string", "jsonPath": path})
    };
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let columns = items(&described["conditions"]).map(condition).chain(items(&described["columns"]).cloned());
    json!({
        "name": name,
        "served": true,
        "storage": described["versions"][0] == name,
        "schema": {"openAPIV3Schema": schema_at(described, name)},
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns.chain([age]).collect::<Value>(),
    })
}

fn schema_at(described: &Value, version: &str) -> Value {
    let mut schema = json!({"type": "object", "properties": described["fields"]});
    schema["properties"]["status"] = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for layer in [&described["root"], &described["at"][version]].into_iter().filter(|layer| layer.is_object()) {
        crate::merge::overlay(&mut schema, layer);
    }
    schema
}

#[cfg(test)]
mod tests {
    use corbel_compose::schema::{check_keywords, check_structure};

    use super::*;

    #[test]
    fn every_schema_is_structural() {
        assert_eq!(crds().len(), 18);
        for crd in crds() {
            for schema in items(&crd["spec"]["versions"]).map(|version| &version["schema"]["openAPIV3Schema"]) {
                assert_eq!([check_keywords(schema), check_structure(schema)].concat(), [], "{}", crd["metadata"]);
            }
        }
    }
}
