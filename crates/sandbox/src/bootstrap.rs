//! What a new sandbox's cluster is filled with.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::aws::Emulator;
use crate::cluster::condition;
use crate::{Cluster, Info, is_ready};

const SYSTEM_NAMESPACE: &str = "corbel-system";
/// The emulated AWS does not ask whether it exists.
const OIDC_PROVIDER: &str = "arn:aws:iam::123456789012:oidc-provider/sandbox.invalid";
const ADMIN_SECRET: &str = "postgres-admin";

/// The objects that the binary brings along.
pub struct Manifests {
    /// Corbel's and its providers' CRDs.
    pub crds: Vec<Value>,
    /// The CRDs of Crossplane's kinds.
    pub crossplane_crds: Vec<Value>,
    /// The admission policies, and the rights of teams, that every installation has.
    pub policies: Vec<Value>,
    /// Definitions and compositions.
    pub catalog: Vec<Value>,
}

pub(crate) async fn install_crds(cluster: &Cluster, crds: &[Value]) -> Result<()> {
    futures::future::try_join_all(crds.iter().map(|crd| cluster.apply(crd))).await?;
    let deadline = Instant::now() + Duration::from_secs(120);
    for crd in crds {
        while condition(&cluster.reread(crd).await?, "Established").is_none_or(|found| found["status"] != "True") {
            ensure!(Instant::now() < deadline, "the CRD {} was not established", crd["metadata"]["name"]);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    Ok(())
}

/// Leaves the CRDs that are there, which a real Crossplane may have installed.
pub(crate) async fn install_missing_crds(cluster: &Cluster, crds: &[Value]) -> Result<()> {
    let mut missing = Vec::new();
    for crd in crds {
        missing.extend(cluster.reread(crd).await?.is_null().then(|| crd.clone()));
    }
    install_crds(cluster, &missing).await
}

/// The default provider configs, and the environment that the catalog looks up.
pub(crate) fn settings(info: &Info, aws: Option<&Emulator>, ca_bundle: &str) -> Vec<Value> {
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE}})];
    if let Some(admin) = &info.postgres_admin {
        objects.push(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": SYSTEM_NAMESPACE, "name": ADMIN_SECRET},
            "stringData": {
                "host": admin.host,
                "port": admin.port.to_string(),
                "username": admin.username,
                "password": admin.password,
                "database": admin.database,
            },
        }));
        objects.push(json!({
            "apiVersion": "postgres.corbel.dev/v1alpha1",
            "kind": "ClusterProviderConfig",
            "metadata": {"name": "default"},
            "spec": {
                "connectionSecretRef": {"namespace": SYSTEM_NAMESPACE, "name": ADMIN_SECRET},
                "caBundle": ca_bundle,
            },
        }));
    }
    if let Some(aws) = aws {
        objects.push(json!({
            "apiVersion": "aws.corbel.dev/v1alpha1",
            "kind": "ClusterProviderConfig",
            "metadata": {"name": "default"},
            "spec": {"credentials": {"source": "Default"}, "endpoint": aws.endpoint(), "requestsPerSecond": 1000},
        }));
        objects.extend(aws.networks.iter().map(|network| {
            json!({
                "apiVersion": "corbel.dev/v1alpha1",
                "kind": "EnvironmentConfig",
                "metadata": {"name": format!("aws-{}", network.region)},
                "data": {
                    "vpcId": network.vpc_id,
                    "subnetIds": network.subnet_ids,
                    "securityGroupIds": network.security_group_ids,
                    "cacheSecurityGroupIds": network.security_group_ids,
                    "caBundle": ca_bundle,
                    "oidcProviderArn": OIDC_PROVIDER,
                    "applicationRole": info.options.rds_servers,
                },
            })
        }));
    }
    objects
}

/// Fails with the first object that is not Ready.
pub(crate) async fn all_ready(cluster: &Cluster, objects: &[Value]) -> Result<()> {
    for object in objects {
        let live = cluster.reread(object).await?;
        let name = format!("{} {}", live["kind"], live["metadata"]["name"]);
        let ready = condition(&live, "Ready").with_context(|| format!("{name} has no status yet"))?;
        ensure!(is_ready(&live), "{name} is not Ready: {}", ready["message"]);
    }
    Ok(())
}
