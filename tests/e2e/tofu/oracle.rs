//! OpenTofu itself, on the states that Corbel keeps.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::cases::{Case, renamed};
use crate::support::{Ran, Sandbox, TOFU_PROVIDER, run, tools};

/// A working folder of OpenTofu's, with one provider that is set up as the sandbox's is.
pub(super) struct Workspace {
    pub(super) folder: TempDir,
    provider: String,
    env: Value,
}

impl Workspace {
    pub(super) async fn new(sandbox: &Sandbox, provider: &str) -> Self {
        let spec = &sandbox.get(TOFU_PROVIDER, provider).await["spec"];
        let config = (&*format!("{provider}.{}", TOFU_PROVIDER.0), "ClusterProviderConfig");
        let mut settings = sandbox.get(config, "default").await["spec"].take();
        let env = settings["process"]["env"].take();
        json_patch::merge(&mut settings, &json!({"process": null, "allowAdoption": null}));
        let snake_case = |name: &str| {
            name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect()
        };

        let workspace = Self { folder: tempfile::tempdir().unwrap(), provider: provider.to_owned(), env };
        let required = json!({provider: {"source": workspace.source(), "version": spec["version"]}});
        let main = json!({"terraform": {"required_providers": required}, "provider": {provider: renamed(&settings, &snake_case)}});
        workspace.write("provider.tf.json", &main);
        workspace.tofu(&["init", &format!("-plugin-dir={}", spec["from"]["folder"].as_str().unwrap())]).await.success();
        workspace
    }

    fn source(&self) -> String {
        format!("registry.terraform.io/hashicorp/{}", self.provider)
    }

    pub(super) fn write(&self, file: &str, content: &Value) {
        std::fs::write(self.folder.path().join(file), content.to_string()).unwrap();
    }

    pub(super) async fn tofu(&self, args: &[&str]) -> Ran {
        let mut command = tools::opentofu().await;
        command.current_dir(&self.folder).env("HOME", self.folder.path()).env("TF_CLI_ARGS", "-no-color").args(args);
        command.envs(self.env.as_object().into_iter().flatten().map(|(name, value)| (name, value.as_str().unwrap())));
        run(command).await
    }

    /// Fails unless `tofu plan` finds nothing to do for the objects called `name`. The config is the case's own, and
    /// not Corbel's reading of the spec; only the marks are added.
    pub(super) async fn assert_empty_plan(&self, sandbox: &Sandbox, cases: &[Case], name: &str) {
        let (mut resources, mut states) = (json!({}), Vec::new());
        for case in cases.iter().filter(|case| case.provider() == self.provider) {
            let (state, mut config) = (sandbox.state(case.kind(), name).await, case.config.clone());
            for field in ["tags", "labels"] {
                let tags = state["attributes"][field].as_object().into_iter().flatten();
                tags.filter(|(key, _)| key.starts_with("corbel"))
                    .for_each(|(key, value)| config[field][key] = value.clone());
            }
            resources[&case.type_name]["it"] = config;
            let provider = format!("provider[{:?}]", self.source());
            states.push(json!({"mode": "managed", "type": case.type_name, "name": "it", "provider": provider, "instances": [state]}));
        }
        assert!(!states.is_empty());
        self.write("main.tf.json", &json!({"resource": resources}));
        let state =
            json!({"version": 4, "terraform_version": "1.11.5", "serial": 1, "lineage": "corbel", "resources": states});
        self.write("terraform.tfstate", &state);
        assert!(self.tofu(&["plan", "-detailed-exitcode"]).await.success().contains("No changes."));
    }
}
