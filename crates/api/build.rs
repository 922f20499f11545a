//! Turns the kind profiles that ship into JSON. As YAML, they would take a fifth of an offline command's time to read.

use std::{env, error::Error, fs, path::Path};

use serde_json::Value;

/// Of two profiles that fit a kind equally well, the earlier counts.
const FILES: [&str; 8] = [
    "corbel",
    "kubernetes",
    "crossplane-aws",
    "crossplane-azure",
    "crossplane-gcp",
    "tofu",
    "cloud-operators",
    "data-operators",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=profiles");
    let mut profiles: Vec<Value> = Vec::new();
    for path in FILES.map(|name| format!("profiles/{name}.yaml")) {
        let documents = serde_saphyr::from_multiple(&fs::read_to_string(&path)?);
        profiles.extend::<Vec<Value>>(documents.map_err(|error| format!("{path}: {error}"))?);
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("profiles.json"), serde_json::to_vec(&profiles)?)?)
}
