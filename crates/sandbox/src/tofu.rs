//! OpenTofu providers from conda-forge, each with a config that leads to the sandbox and nowhere else.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::ports::Port;
use crate::supervisor::Host;
use crate::{Cluster, Info, Installer, Process, is_ready};

const STORAGE_EMULATOR: &str = "gcp-storage-emulator==2026.7.19";
/// No server can listen here.
const NOWHERE: &str = "http://127.0.0.1:0";

/// Each provider that a sandbox can have: its name, its version, and the types that it starts with, less its prefix.
pub const PROVIDERS: [(&str, &str, &str); 5] = [
    (
        "aws",
        "6.46.0",
        "cloudwatch_log_group dynamodb_table ecr_repository elasticache_replication_group elasticache_subnet_group \
         iam_policy iam_role iam_role_policy iam_role_policy_attachment kms_key route53_record route53_zone \
         secretsmanager_secret security_group sns_topic ssm_parameter subnet vpc vpc_security_group_ingress_rule",
    ),
    ("google", "7.33.0", "storage_bucket"),
    ("kubernetes", "3.1.0", "config_map_v1 manifest secret_v1"),
    ("random", "3.9.0", "id integer password pet string uuid"),
    ("tls", "4.3.0", "cert_request locally_signed_cert private_key self_signed_cert"),
];

#[derive(Default)]
pub(crate) struct Providers {
    /// Each `Provider` whose config is yet to be applied, with that config. Its kind exists only once Corbel has run.
    pub(crate) waiting: Vec<(Value, Value)>,
    /// Google Cloud Storage.
    pub(crate) storage: Option<(Process, Port)>,
}

impl Providers {
    /// A `Provider` that an earlier start has made keeps the kinds that it has been given since.
    pub(crate) async fn install(host: &Host, cluster: &Cluster, info: &Info) -> Result<Self> {
        let installer = Installer::new(&host.group, host.dir.log("install"), crate::launch::progress)?;
        let mut providers = Self::default();
        for (name, version, types) in
            PROVIDERS.iter().filter(|(name, ..)| info.options.providers.iter().any(|it| it == name))
        {
            let folder = installer
                .conda(&format!("terraform-provider-{name}={version}"), false)
                .await?
                .with_file_name("plugins");
            let kinds: Vec<String> = types.split(' ').map(|own| format!("{name}_{own}")).collect();
            let spec = json!({"source": format!("hashicorp/{name}"), "version": version, "from": {"folder": folder}, "kinds": kinds});
            let provider = json!({"apiVersion": "tofu.corbel.dev/v1alpha1", "kind": "Provider", "metadata": {"name": name}, "spec": spec});
            if cluster.reread(&provider).await?.is_null() {
                cluster.apply(&provider).await?;
            }
            let settings = match *name {
                "aws" => aws_settings(info)?,
                "google" => google_settings(&providers.storage.insert(start_storage(host, &installer).await?).1),
                "kubernetes" => {
                    let kubeconfig = host.dir.kubeconfig();
                    json!({"configPath": kubeconfig, "process": {"readablePaths": [kubeconfig]}})
                }
                _ => json!({}),
            };
            let api_version = format!("{name}.tofu.corbel.dev/v1alpha1");
            let config = json!({"apiVersion": api_version, "kind": "ClusterProviderConfig", "metadata": {"name": "default"}, "spec": settings});
            providers.waiting.push((provider, config));
        }
        Ok(providers)
    }

    /// Applies the config of each Provider that is Ready.
    pub(crate) async fn configure(&mut self, cluster: &Cluster) -> Result<()> {
        while let Some((provider, config)) = self.waiting.last() {
            if !is_ready(&cluster.reread(provider).await?) {
                break;
            }
            cluster.apply(config).await?;
            self.waiting.pop();
        }
        Ok(())
    }
}

fn aws_settings(info: &Info) -> Result<Value> {
    let endpoint = info.aws_endpoint.as_ref().context("the provider aws needs the emulated AWS")?;
    let env = json!({
        "AWS_ACCESS_KEY_ID": crate::aws::ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint,
        // Some services put a name in front of the endpoint's host.
        "HTTP_PROXY": endpoint,
        "HTTPS_PROXY": NOWHERE,
    });
    Ok(json!({"region": "us-east-1", "s3UsePathStyle": true, "process": {"env": env}}))
}

/// The provider asks for metadata and for the caller's name whatever its endpoints are. The emulator refuses both.
fn google_settings(storage: &Port) -> Value {
    let endpoint = format!("http://{}", storage.address);
    json!({
        "project": "sandbox",
        "region": "us-central1",
        "requestTimeout": "5s",
        "storageCustomEndpoint": format!("{endpoint}/storage/v1/"),
        "computeCustomEndpoint": format!("{endpoint}/compute/v1/"),
        "process": {"env": {
            "GOOGLE_OAUTH_ACCESS_TOKEN": "sandbox",
            "GCE_METADATA_HOST": storage.address.to_string(),
            "HTTP_PROXY": endpoint,
            "HTTPS_PROXY": endpoint,
        }},
    })
}

async fn start_storage(host: &Host, installer: &Installer<'_>) -> Result<(Process, Port)> {
    let (python, port) = (installer.pypi(STORAGE_EMULATOR).await?, Port::remembered(&host.dir, "storage")?);
    let mut command = Command::new(python.with_file_name("gcp-storage-emulator"));
    command.args(["start", "--in-memory", "--host", "127.0.0.1", "--port", &port.number().to_string()]).env_clear();
    let mut process = host.spawn("storage", &mut command)?;
    process.until(|| port.accepts()).await?;
    Ok((process, port))
}
