//! The calls on one bucket.

use std::sync::Arc;

use aws_sdk_s3::{
    Client,
    error::BuildError,
    types::{
        BucketLifecycleConfiguration, BucketVersioningStatus, CreateBucketConfiguration, Delete, LifecycleRule,
        ObjectIdentifier, ObjectOwnership, PublicAccessBlockConfiguration, ServerSideEncryption,
        ServerSideEncryptionByDefault, ServerSideEncryptionConfiguration, ServerSideEncryptionRule, Tag, Tagging,
        VersioningConfiguration,
    },
};
use corbel_api::Reason;
use corbel_provider::{Error, Result};

use crate::{
    config::RegionName,
    connection::Region,
    error::{absent_on, needs_person, needs_time},
    tags::TagMap,
};

/// Stands where a KMS key would, for encryption with S3's own keys.
pub(super) const OWN_KEYS: &str = "AES256";
/// Pages of a thousand objects that one pass deletes.
const PAGES_PER_PASS: usize = 20;

pub(super) struct Calls {
    region: Region,
    client: Arc<Client>,
    name: String,
}

/// Sends a call that only this account's bucket answers. Names are global, and anyone can tag a bucket as ours.
macro_rules! send {
    ($calls:ident, $request:expr) => {
        $calls.region.call($request.bucket(&$calls.name).expected_bucket_owner($calls.region.account_id()).send()).await
    };
}

impl Calls {
    pub(super) fn new(region: Region, name: &str) -> Result<Self> {
        // The SDK would also take an access point's ARN.
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return Err(Error::stop(Reason::InvalidBucketName, format!("{name:?} is not the name of a bucket")));
        }
        Ok(Self { client: region.client(Client::new), region, name: name.to_owned() })
    }

    pub(super) fn arn(&self) -> String {
        format!("arn:{}:s3:::{}", self.region.partition(), self.name)
    }

    /// `None` if there is no such bucket.
    pub(super) async fn tags(&self) -> Result<Option<TagMap>> {
        match send!(self, self.client.get_bucket_tagging()) {
            Ok(reply) => Ok(Some(reply.tag_set.into_iter().map(|tag| (tag.key, tag.value)).collect())),
            Err(error) => match error.reason().as_str() {
                "NoSuchBucket" => Ok(None),
                "NoSuchTagSet" => Ok(Some(TagMap::new())),
                "AccessDenied" => Err(needs_person(&error, "another account may have a bucket of this name")),
                _ => Err(error),
            },
        }
    }

    pub(super) async fn blocks_public_access(&self) -> Result<bool> {
        let reply =
            absent_on("NoSuchPublicAccessBlockConfiguration", send!(self, self.client.get_public_access_block()))?;
        Ok(reply.and_then(|reply| reply.public_access_block_configuration) == Some(public_access_block(true)))
    }

    /// The KMS key, or else the algorithm.
    pub(super) async fn encryption(&self) -> Result<Option<String>> {
        let reply = send!(self, self.client.get_bucket_encryption());
        let reply = absent_on("ServerSideEncryptionConfigurationNotFoundError", reply)?;
        let rules = reply.and_then(|reply| reply.server_side_encryption_configuration).map(|all| all.rules);
        let default = rules.into_iter().flatten().find_map(|rule| rule.apply_server_side_encryption_by_default);
        Ok(default.map(|default| default.kms_master_key_id.unwrap_or_else(|| default.sse_algorithm.to_string())))
    }

    pub(super) async fn is_versioned(&self) -> Result<bool> {
        Ok(send!(self, self.client.get_bucket_versioning())?.status == Some(BucketVersioningStatus::Enabled))
    }

    pub(super) async fn lifecycle(&self) -> Result<Vec<LifecycleRule>> {
        let reply = send!(self, self.client.get_bucket_lifecycle_configuration());
        Ok(absent_on("NoSuchLifecycleConfiguration", reply)?.and_then(|reply| reply.rules).unwrap_or_default())
    }

    pub(super) async fn create(&self, region: &RegionName, tags: &TagMap) -> Result<()> {
        // That one region must not be named.
        let location = Some(region.as_str()).filter(|region| *region != "us-east-1").map(Into::into);
        let settings = CreateBucketConfiguration::builder().set_location_constraint(location);
        let request = self
            .client
            .create_bucket()
            .bucket(&self.name)
            .object_ownership(ObjectOwnership::BucketOwnerEnforced)
            .create_bucket_configuration(settings.set_tags(Some(tag_list(tags)?)).build());
        self.region.call(request.send()).await.map(drop).map_err(|error| match error.reason().as_str() {
            "BucketAlreadyExists" => needs_person(&error, "choose another name"),
            "BucketAlreadyOwnedByYou" | "OperationAborted" => needs_time(&error),
            _ => error,
        })
    }

    /// Replaces all tags.
    pub(super) async fn set_tags(&self, tags: &TagMap) -> Result<()> {
        let tagging = Tagging::builder().set_tag_set(Some(tag_list(tags)?)).build().map_err(incomplete)?;
        send!(self, self.client.put_bucket_tagging().tagging(tagging)).map(drop)
    }

    pub(super) async fn set_public_access_block(&self, block: bool) -> Result<()> {
        let request =
            self.client.put_public_access_block().public_access_block_configuration(public_access_block(block));
        send!(self, request).map(drop)
    }

    pub(super) async fn set_encryption(&self, kms_key: Option<&str>) -> Result<()> {
        let algorithm = if kms_key.is_some() { ServerSideEncryption::AwsKms } else { ServerSideEncryption::Aes256 };
        let default = ServerSideEncryptionByDefault::builder()
            .sse_algorithm(algorithm)
            .set_kms_master_key_id(kms_key.map(str::to_owned));
        let rule = ServerSideEncryptionRule::builder()
            .apply_server_side_encryption_by_default(default.build().map_err(incomplete)?)
            .bucket_key_enabled(kms_key.is_some());
        let settings = ServerSideEncryptionConfiguration::builder().rules(rule.build()).build().map_err(incomplete)?;
        send!(self, self.client.put_bucket_encryption().server_side_encryption_configuration(settings)).map(drop)
    }

    pub(super) async fn set_versioning(&self, on: bool) -> Result<()> {
        let status = if on { BucketVersioningStatus::Enabled } else { BucketVersioningStatus::Suspended };
        let settings = VersioningConfiguration::builder().status(status).build();
        send!(self, self.client.put_bucket_versioning().versioning_configuration(settings)).map(drop)
    }

    pub(super) async fn set_lifecycle(&self, rules: Vec<LifecycleRule>) -> Result<()> {
        if rules.is_empty() {
            return send!(self, self.client.delete_bucket_lifecycle()).map(drop);
        }
        let settings = BucketLifecycleConfiguration::builder().set_rules(Some(rules)).build().map_err(incomplete)?;
        send!(self, self.client.put_bucket_lifecycle_configuration().lifecycle_configuration(settings)).map(drop)
    }

    /// Deletes as many objects, versions and delete markers as one pass should.
    pub(super) async fn delete_some_contents(&self) -> Result<()> {
        for _ in 0..PAGES_PER_PASS {
            let page = send!(self, self.client.list_object_versions())?;
            let versions = page.versions.into_iter().flatten().map(|one| (one.key, one.version_id));
            let markers = page.delete_markers.into_iter().flatten().map(|one| (one.key, one.version_id));
            let identify = |(key, version)| ObjectIdentifier::builder().set_key(key).set_version_id(version).build();
            let objects = versions.chain(markers).map(identify).collect::<Result<Vec<_>, _>>().map_err(incomplete)?;
            if objects.is_empty() {
                break;
            }
            let batch = Delete::builder().set_objects(Some(objects)).quiet(true).build().map_err(incomplete)?;
            // Refusals, as of a locked object, come inside a reply that says OK.
            if let Some(refusal) = send!(self, self.client.delete_objects().delete(batch))?.errors().first() {
                let [code, message] = [refusal.code(), refusal.message()].map(Option::unwrap_or_default);
                return Err(Error::stop(Reason::ObjectNotDeleted, format!("an object stays: {code}: {message}")));
            }
        }
        Ok(())
    }

    pub(super) async fn delete(&self) -> Result<()> {
        send!(self, self.client.delete_bucket()).map(drop)
    }
}

fn public_access_block(on: bool) -> PublicAccessBlockConfiguration {
    let acls = PublicAccessBlockConfiguration::builder().block_public_acls(on).ignore_public_acls(on);
    acls.block_public_policy(on).restrict_public_buckets(on).build()
}

fn tag_list(tags: &TagMap) -> Result<Vec<Tag>> {
    tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build().map_err(incomplete)).collect()
}

pub(super) fn incomplete(error: BuildError) -> Error {
    Error::stop(Reason::InvalidRequest, error.to_string())
}
