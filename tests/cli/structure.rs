//! The crates import only what docs/contributing/architecture.md allows.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

use crate::support::repository;

/// Each crate, with the others that it may use.
const IMPORTS: [(&str, &str); 19] = [
    ("api", ""),
    ("gotemplate", ""),
    ("compose", "api gotemplate"),
    ("crossplane", "api compose gotemplate"),
    ("plan", "api compose crossplane"),
    ("sim", "api compose crossplane plan"),
    ("functions", "api crossplane"),
    ("authoring", "api compose crossplane plan sim functions"),
    ("runtime", "api"),
    ("controllers", "api compose crossplane plan runtime functions"),
    ("provider", "api runtime"),
    ("provider-aws", "api runtime provider"),
    ("provider-postgres", "api runtime provider"),
    ("provider-tofu", "api runtime provider registry"),
    ("registry", "runtime"),
    ("packages", "api crossplane registry runtime"),
    ("inspect", "api compose plan authoring runtime"),
    ("console", "api authoring inspect"),
    ("sandbox", ""),
];
const PURE: [&str; 6] = ["api", "gotemplate", "compose", "crossplane", "plan", "sim"];

fn cargo(args: &str) -> String {
    let ran = Command::new(env!("CARGO")).args(args.split(' ')).current_dir(repository()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

/// All that is built for these crates alone.
fn built_for(crates: &[&str]) -> BTreeSet<String> {
    let packages: String = crates.iter().map(|name| format!(" -p corbel-{name}")).collect();
    let tree = cargo(&format!("tree --frozen --edges normal --prefix none{packages}"));
    tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

#[test]
fn crates_use_only_those_below_them() {
    let metadata: Value = cargo("metadata --frozen --no-deps --format-version 1").parse().unwrap();
    let own = |named: &Value| named["name"].as_str().unwrap().strip_prefix("corbel-").map(str::to_owned);
    let allowed = BTreeMap::from(IMPORTS);
    for package in metadata["packages"].as_array().unwrap() {
        let Some(name) = own(package) else { continue };
        for used in package["dependencies"].as_array().unwrap().iter().filter_map(own) {
            assert!(allowed[name.as_str()].split(' ').any(|it| it == used), "{name} uses {used}");
        }
    }
}

#[test]
fn pure_crates_have_no_async_runtime_or_client() {
    let built = built_for(&PURE);
    assert!(built.contains("serde_json"));
    for banned in ["tokio", "futures", "hyper", "kube-client", "reqwest"] {
        assert!(!built.contains(banned), "{banned} is built for them");
    }
}

#[test]
fn work_on_the_language_builds_no_aws_sdk() {
    let is_sdk = |name: &String| name.starts_with("aws-") && !name.starts_with("aws-lc");
    assert!(built_for(&["provider-aws"]).iter().any(is_sdk));
    assert_eq!(built_for(&["authoring"]).into_iter().find(is_sdk), None);
}
