//! Corbel's managed resources on AWS.

mod config;
mod connection;
mod ec2;
mod error;
mod listing;
mod rds;
mod s3;
mod sqs;
mod tags;

use corbel_provider::{Kinds, Provider};

pub use crate::rds::survey::{Database, databases};

/// The provider's kinds.
pub fn kinds() -> Kinds<impl Provider + Default> {
    Kinds::default()
        .with::<ec2::SecurityGroup>()
        .with::<rds::DbCluster>()
        .with::<rds::DbClusterParameterGroup>()
        .with::<rds::DbInstance>()
        .with::<rds::DbParameterGroup>()
        .with::<rds::DbSnapshot>()
        .with::<rds::DbSubnetGroup>()
        .with::<s3::Bucket>()
        .with::<sqs::Queue>()
}

#[cfg(test)]
mod tests {
    use corbel_provider::EFFECTS_ANNOTATION;
    use serde_json::{Map, Value, json};

    /// That the policy is enough is shown by the emulated AWS, which refuses whatever it lacks.
    #[test]
    fn the_iam_policy_allows_no_rds_call_that_is_never_made() {
        fn source(folder: &std::path::Path) -> String {
            let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
            paths
                .map(|path| if path.is_dir() { source(&path) } else { std::fs::read_to_string(path).unwrap() })
                .collect()
        }
        let code = source(concat!(env!("CARGO_MANIFEST_DIR"), "/src/rds").as_ref()).replace('_', "");
        let policy: Value = serde_json::from_str(include_str!("../../../deploy/aws/policy.json")).unwrap();
        let actions = policy["Statement"].as_array().unwrap().iter().flat_map(|one| one["Action"].as_array().unwrap());
        // A call starts at the client, or at the builder in its operation's module.
        let is_called = |name: &str| code.contains(&format!(".{name}()")) || code.contains(&format!("::{name}::"));
        let unused = actions
            .filter_map(|action| action.as_str().unwrap().strip_prefix("rds:"))
            .filter(|action| !is_called(&action.to_lowercase()));
        // AWS checks this one when a cluster is deleted with a final snapshot.
        assert_eq!(unused.collect::<Vec<_>>(), ["CreateDBClusterSnapshot"]);
    }

    #[test]
    fn every_field_is_described_and_has_one_effect() {
        for crd in super::kinds().crds().iter().skip(2).map(|crd| json!(crd)) {
            let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
            let fields = spec["properties"]["forProvider"]["properties"].as_object().unwrap();
            let effects = crd["metadata"]["annotations"][EFFECTS_ANNOTATION].as_str().unwrap();
            let effects: Map<String, Value> = serde_json::from_str(effects).unwrap();
            let kind = &crd["spec"]["names"]["kind"];
            assert_eq!(fields.keys().collect::<Vec<_>>(), effects.keys().collect::<Vec<_>>(), "{kind}");
            assert!(fields.values().all(|field| field["description"].is_string()), "{kind}");
        }
    }
}
