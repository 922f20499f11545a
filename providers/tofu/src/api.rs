//! `Provider`: an OpenTofu provider, and the kinds that are made from it.

use corbel_api::{CommonStatus, Object, TypeRef, schema::with_unobserved_status};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, ValidationRule};
use kube_core::CustomResourceExt;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{model::names, package::PLATFORM};

/// The group of `Provider`. The kinds of the one called NAME are in `NAME.tofu.corbel.dev`.
pub(crate) const GROUP: &str = "tofu.corbel.dev";

/// An OpenTofu provider, and the kinds that are made from it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "tofu.corbel.dev",
    version = "v1alpha1",
    kind = "Provider",
    category = "corbel",
    status = "ProviderStatus",
    doc = "An OpenTofu provider, and the kinds that are made from it.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].status"}"#,
    printcolumn = r#"{"name":"Source","type":"string","jsonPath":".spec.source"}"#,
    printcolumn = r#"{"name":"Installed","type":"string","jsonPath":".status.installed.version"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ProviderSpec {
    /// Which program to run.
    #[serde(flatten)]
    pub(crate) release: Release,
    /// The package must have one of these `h1:` or `zh:` hashes, as `.terraform.lock.hcl` lists them. If omitted, the
    /// hash of the first download is pinned in the status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(pattern(r"^(h1:[A-Za-z0-9+/]{43}=|zh:[0-9a-f]{64})$")))]
    pub(crate) checksums: Vec<String>,
    /// The resource types that get a CRD, such as `aws_iam_role`.
    #[serde(default)]
    pub(crate) kinds: Vec<String>,
    /// The map, such as `tags` or `labels`, in which resources carry their owner's mark. It is known for AWS, Google
    /// and Azure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) marks_in: Option<String>,
}

/// One version of a provider, and where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Release {
    /// `NAMESPACE/TYPE` in OpenTofu's registry, or `HOST/NAMESPACE/TYPE` in another.
    #[schemars(
        length(max = 253),
        pattern(r"^([A-Za-z0-9][-.:A-Za-z0-9]*/)?[A-Za-z0-9][-_A-Za-z0-9]*/[A-Za-z0-9][-A-Za-z0-9]*$")
    )]
    pub(crate) source: String,
    /// An exact version, such as `6.46.0`.
    #[schemars(length(max = 64), pattern(r"^[0-9]+\.[0-9]+\.[0-9]+([-+][-+.A-Za-z0-9]+)?$"))]
    pub(crate) version: String,
    /// Where to get it, in place of the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<Origin>,
}

/// Where a provider comes from, if not from its registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Origin {
    /// The URL of a network mirror.
    Mirror(String),
    /// An OCI repository, as `HOST/PATH`, whose tags are the versions.
    Oci(String),
    /// A folder on the controller's disk, laid out as `tofu providers mirror` does, packed or not.
    Folder(String),
}

/// What is installed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ProviderStatus {
    /// The conditions.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The release that serves the kinds. It stays while an upgrade is held or fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) installed: Option<Pinned>,
}

/// A release, with the hash of its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Pinned {
    #[serde(flatten)]
    pub(crate) release: Release,
    /// The platform that the hash is for, such as `linux_amd64`.
    pub(crate) platform: String,
    /// The `h1:` hash.
    pub(crate) checksum: String,
}

impl Pinned {
    /// The hash, if it is one of this version for this machine. Where the files come from does not matter.
    pub(crate) fn pin_for(&self, release: &Release) -> Vec<String> {
        let is_same = self.release.source == release.source && self.release.version == release.version;
        Vec::from_iter((is_same && self.platform == *PLATFORM).then(|| self.checksum.clone()))
    }
}

/// The CRD of `Provider`.
pub fn crd() -> CustomResourceDefinition {
    let mut crd = with_unobserved_status(Provider::crd());
    let name_rule = ValidationRule {
        rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')".to_owned(),
        message: Some("the name is part of an API group: up to 40 lower-case letters, digits and hyphens".to_owned()),
        ..ValidationRule::default()
    };
    for root in crd.spec.versions.iter_mut().filter_map(|it| it.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        root.x_kubernetes_validations = Some(vec![name_rule.clone()]);
    }
    crd
}

pub(crate) fn group_of(provider_name: &str) -> String {
    format!("{provider_name}.{GROUP}")
}

/// The kinds that an object lists, if it is a `Provider`.
pub fn kinds_of(provider: &Object) -> Vec<TypeRef> {
    let listed = provider["spec"]["kinds"].as_array().filter(|_| provider.type_ref() == TypeRef::of::<Provider>());
    let kind = |type_name: &str| TypeRef::new(api_version_of(provider.name()), names::kind_of(type_name));
    listed.into_iter().flatten().filter_map(|it| it.as_str()).map(kind).collect()
}

pub(crate) fn api_version_of(provider_name: &str) -> String {
    format!("{}/v1alpha1", group_of(provider_name))
}

/// Whether a kind is in the group of some `Provider`.
pub fn serves(kind: &TypeRef) -> bool {
    provider_of(kind).is_some()
}

/// The name of the `Provider` in whose group a kind is.
pub(crate) fn provider_of(kind: &TypeRef) -> Option<&str> {
    kind.group().strip_suffix(GROUP)?.strip_suffix('.')
}
