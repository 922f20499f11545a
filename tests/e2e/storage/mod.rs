//! Buckets, queues and security groups, through the binary and the emulated AWS.

mod buckets;
mod queues;
mod security_groups;

use serde_json::{Value, json};

use crate::support::{Kind, Sandbox};

const API: &str = "aws.corbel.dev/v1alpha1";

/// A ClusterProviderConfig that allows adoption, as a `providerConfigRef`.
async fn adopting_config(sandbox: &Sandbox) -> Value {
    let spec =
        json!({"credentials": {"source": "Default"}, "endpoint": sandbox.info.aws_endpoint, "allowAdoption": true});
    sandbox.apply_spec((API, "ClusterProviderConfig"), &sandbox.namespace, spec).await;
    json!({"name": sandbox.namespace})
}

/// Applies a claim `claim` whose Secret has that name too.
async fn claim(sandbox: &Sandbox, kind: Kind<'_>, parameters: Value) {
    let spec = json!({"parameters": parameters, "writeConnectionSecretToRef": {"name": "claim"}});
    sandbox.apply_spec(kind, "claim", spec).await;
    sandbox.ready(kind, "claim").await;
}
