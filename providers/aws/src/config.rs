//! The spec of the AWS provider configs.

use std::{borrow::Cow, num::NonZeroU32};

use corbel_provider::SecretRef;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::tags::Tags;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Config {
    /// Where the first credentials come from.
    pub(crate) credentials: CredentialsSpec,
    /// Roles to assume, each with the credentials of the one before.
    #[schemars(length(max = 4))]
    pub(crate) assume_roles: Option<Vec<Role>>,
    /// The URL of every AWS service, for an emulator or a private endpoint.
    #[schemars(regex(pattern = "^https?://[^ ]+$"))]
    pub(crate) endpoint: Option<String>,
    /// The most calls a second to one account and region, after a burst of ten seconds' worth; 10, if omitted.
    #[schemars(range(min = 1, max = 10_000))]
    pub(crate) requests_per_second: Option<NonZeroU32>,
    /// Tags for every resource, unless its spec has the same key. Even `{}` gives older ones the tags of their claim.
    pub(crate) default_tags: Option<Tags>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.source == 'Secret') == has(self.secretRef)",
    "message": "secretRef goes with the source Secret, and only with that"
}]))]
pub(crate) struct CredentialsSpec {
    /// `Default` is the controller's own identity: IRSA, Pod Identity, or the rest of the SDK's default chain.
    pub(crate) source: Source,
    /// A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, if needed, `AWS_SESSION_TOKEN`.
    pub(crate) secret_ref: Option<SecretRef>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Source {
    Default,
    Secret,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Role {
    /// The role's ARN.
    #[schemars(regex(pattern = "^arn:[a-z-]+:iam::[0-9]{12}:role/.+$"))]
    pub(crate) role_arn: String,
    /// The external id that the role's trust policy asks for.
    pub(crate) external_id: Option<String>,
}

/// `forProvider.region`. It becomes part of host names, so its form is checked on reading too.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RegionName(String);

impl RegionName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RegionName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let plain = !name.is_empty() && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
        if plain { Ok(Self(name)) } else { Err(format!("{name:?} is not a region")) }
    }
}

impl JsonSchema for RegionName {
    fn schema_name() -> Cow<'static, str> {
        "RegionName".into()
    }

    // The rule holds from the start: a create may have succeeded before any status says so.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 32,
            "pattern": "^[a-z]+(-[a-z]+)+-[0-9]+$",
            "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "a resource cannot change its region"}],
        })
    }
}
