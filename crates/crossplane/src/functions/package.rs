//! Whether a built-in can stand in for a `Function`'s package.

use serde_json::Value;

use super::{BuiltIn, KNOWN};
use crate::{keys, parse_version};

/// Those who publish the real functions. Anyone else's may be a fork.
const PUBLISHERS: [&str; 2] = ["crossplane-contrib", "upbound"];
/// The flags that change no answer, or ask for what the built-in has.
const HARMLESS_FLAGS: [&str; 3] = ["--debug", "-d", "--feature-gates=CELHealthcheckCustomizations=true"];
/// Annotation on a `Function`: while it is `"true"`, it runs as its pod although it is built in.
const RUN_POD: &str = "corbel.dev/run-pod";

impl BuiltIn {
    /// The release of the real function that this one follows.
    pub fn release(self) -> &'static str {
        match self {
            Self::PatchAndTransform => "v0.10.8",
            Self::AutoReady => "v0.7.0",
            Self::EnvironmentConfigs => "v0.7.1",
            Self::GoTemplating => "v0.12.2",
            Self::Sequencer => "v0.6.0",
            Self::ExtraResources => "v0.3.0",
        }
    }

    /// The built-in that a repository, without its tag, has the real function of.
    pub fn published_at(repository: &str) -> Option<Self> {
        let mut parts = repository.rsplit('/');
        let (name, publisher) = (parts.next()?.strip_prefix("function-")?, parts.next()?);
        KNOWN.iter().find(|(_, known, ..)| *known == name && PUBLISHERS.contains(&publisher)).map(|(it, ..)| *it)
    }
}

/// Whether a `Function` must run as a pod. `runtime_config` is its DeploymentRuntimeConfig, or null.
pub fn needs_pod(function: &Value, runtime_config: &Value) -> bool {
    let annotations = &function["metadata"]["annotations"];
    let is_run_by_hand =
        !annotations[keys::FUNCTION_ADDRESS].is_null() || annotations["render.crossplane.io/runtime"] == "Development";
    !is_run_by_hand && (annotations[RUN_POD] == "true" || !is_built_in(function) || changes_answers(runtime_config))
}

fn is_built_in(function: &Value) -> bool {
    let (name, package) = (function["metadata"]["name"].as_str(), function["spec"]["package"].as_str());
    let tagged = package.unwrap_or_default().split('@').next().unwrap_or_default();
    let Some((repository, tag)) = tagged.rsplit_once(':') else { return false };
    let (Some(built_in), Some(version)) = (BuiltIn::published_at(repository), parse_version(tag)) else { return false };
    // A step without an input is recognised only by its function's name.
    let is_recognised =
        built_in != BuiltIn::AutoReady || BuiltIn::recognise(name.unwrap_or_default(), &Value::Null) == Some(built_in);
    is_recognised && Some(version) <= parse_version(built_in.release())
}

/// Templates from the file system, for one, come in a volume or in another image.
fn changes_answers(runtime_config: &Value) -> bool {
    let containers = &runtime_config["spec"]["deploymentTemplate"]["spec"]["template"]["spec"]["containers"];
    let own = containers.as_array().into_iter().flatten().find(|container| container["name"] == "package-runtime");
    own.is_some_and(|own| {
        let mut flags = own["args"].as_array().into_iter().flatten();
        flags.any(|flag| !HARMLESS_FLAGS.iter().any(|harmless| flag == harmless))
            || ["image", "command", "env", "envFrom", "volumeMounts"].iter().any(|field| !own[field].is_null())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_release_that_is_followed_goes_without_a_pod() {
        let needs = |package: &str, container: Value| {
            let template = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
            let function = json!({"metadata": {"name": "f"}, "spec": {"package": format!("r.example:5000/{package}")}});
            needs_pod(&function, &json!({"spec": {"deploymentTemplate": template}}))
        };
        let templating = "crossplane-contrib/function-go-templating";
        assert!(!needs(&format!("{templating}:v0.9.0"), json!({"name": "package-runtime", "args": ["--debug"]})));
        assert!(needs(&format!("{templating}:v0.9.0"), json!({"name": "package-runtime", "volumeMounts": [{}]})));
        for package in [
            format!("{templating}:v0.13.0"),
            format!("{templating}:latest"),
            format!("{templating}@sha256:00"),
            "acme/function-go-templating:v0.9.0".to_owned(),
            "crossplane-contrib/function-kcl:v0.1.0".to_owned(),
            "crossplane-contrib/function-auto-ready:v0.1.0".to_owned(),
        ] {
            assert!(needs(&package, Value::Null), "{package}");
        }
    }
}
