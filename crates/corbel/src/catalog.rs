//! The catalog under `compositions/`, built into the binary.

use anyhow::Result;
use include_dir::{Dir, File, include_dir};
use serde_json::Value;

static CATALOG: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../compositions");

/// Every definition, then every composition.
pub(crate) fn objects() -> Result<Vec<Value>> {
    let mut documents = Vec::new();
    for file in manifests(&CATALOG) {
        let name = format!("compositions/{}", file.path().display());
        for object in corbel_authoring::read_documents(&name, file.contents()).into_objects()? {
            documents.push(serde_json::to_value(object)?);
        }
    }
    let of_kind = |kind| documents.iter().filter(move |document| document["kind"] == kind).cloned();
    Ok(of_kind("ClaimDefinition").chain(of_kind("Composition")).collect())
}

fn manifests(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    let files = folder.files().filter(|file| {
        let path = file.path().to_string_lossy();
        path.ends_with(".yaml") && !path.ends_with(".test.yaml")
    });
    files.chain(folder.dirs().filter(|folder| !folder.path().ends_with("examples")).flat_map(manifests)).collect()
}
