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

use corbel_provider::{Controllers, FieldChange, Kind, Options, config_crds, crd};
use corbel_runtime::Runtime;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::connection::Aws;
pub use crate::rds::survey::{Database, databases};

/// Lists the kinds once, for their CRDs, previews and controllers.
macro_rules! kinds {
    ($($(#[$only:meta])* $kind:ty,)*) => {
        /// The CRDs of both provider configs and of every kind.
        pub fn crds() -> Vec<CustomResourceDefinition> {
            config_crds::<Aws>().into_iter().chain([$($(#[$only])* crd::<$kind>()),*]).collect()
        }

        /// What editing the `spec` of a `kind` would do; `None` for a kind that is not a managed resource of this provider.
        pub fn changes(kind: &str, old_spec: &Value, new_spec: &Value) -> Option<Vec<FieldChange>> {
            $($(#[$only])* if kind == <$kind>::KIND {
                return Some(corbel_provider::changes::<$kind>(old_spec, new_spec));
            })*
            None
        }

        /// Runs the controllers of every kind until `options` says to stop.
        pub async fn run(runtime: Runtime, options: Options) {
            let controllers = Controllers::new(Aws::default());
            $($(#[$only])* let controllers = controllers.kind::<$kind>();)*
            controllers.run(runtime, options).await;
        }
    };
}

kinds! {
    ec2::SecurityGroup,
    rds::DbCluster,
    rds::DbClusterParameterGroup,
    rds::DbInstance,
    rds::DbParameterGroup,
    rds::DbSnapshot,
    rds::DbSubnetGroup,
    s3::Bucket,
    sqs::Queue,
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
        for crd in super::crds().iter().skip(2).map(|crd| json!(crd)) {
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
