//! The offline commands on Crossplane's files.

mod built_ins;
mod check;
mod convert;
mod corpus;
mod render;

use std::fs;

use serde_json::Value;

use crate::support::{Folder, repository};

/// A small API, `Cache`, whose server needs its network's id.
fn cache() -> Folder {
    let folder = Folder::empty();
    for entry in fs::read_dir(repository().join("tests/cli/crossplane/cache")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

fn kinds(objects: &[Value]) -> String {
    objects.iter().map(|object| object["kind"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// A Composition for `kind`, whose one step is a Go template.
fn templated(kind: &str, template: &str) -> String {
    let input = serde_json::json!({"source": "Inline", "inline": {"template": template}});
    format!(
        "apiVersion: apiextensions.crossplane.io/v1\nkind: Composition\nmetadata: {{name: {}}}\nspec:\n  \
         compositeTypeRef: {{apiVersion: example.org/v1, kind: {kind}}}\n  pipeline:\n  \
         - step: template\n    functionRef: {{name: function-go-templating}}\n    input: {input}\n",
        kind.to_lowercase()
    )
}

/// A template for the resource `it`.
fn resource(api_version: &str, kind: &str, rest: &str) -> String {
    let metadata = "metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: it}}";
    format!("apiVersion: {api_version}\nkind: {kind}\n{metadata}\n{rest}")
}
