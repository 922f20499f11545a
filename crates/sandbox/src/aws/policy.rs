//! Holds Corbel to the IAM policy that ships with it. Other callers may do anything.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bytes::Bytes;
use http::Request;
use serde_json::Value;

use super::call::Call;
use super::refusal::{Answer, Refusal};

/// In lower case, as IAM compares them. Resources and conditions are not read.
static ALLOWED: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let policy: Value =
        serde_json::from_str(include_str!("../../../../deploy/aws/policy.json")).expect("the policy is JSON");
    let statements = policy["Statement"].as_array().into_iter().flatten();
    let actions = statements.filter_map(|statement| statement["Action"].as_array()).flatten();
    actions.filter_map(Value::as_str).map(str::to_lowercase).collect()
});

/// S3 operations whose IAM actions have other names.
const S3_ACTIONS: &[(&str, &[&str])] = &[
    ("DeleteBucketCors", &["PutBucketCORS"]),
    ("DeleteBucketEncryption", &["PutEncryptionConfiguration"]),
    ("DeleteBucketLifecycle", &["PutLifecycleConfiguration"]),
    ("DeleteBucketOwnershipControls", &["PutBucketOwnershipControls"]),
    ("DeleteBucketTagging", &["PutBucketTagging"]),
    ("DeleteObjects", &["DeleteObject", "DeleteObjectVersion"]),
    ("DeletePublicAccessBlock", &["PutBucketPublicAccessBlock"]),
    ("GetBucketEncryption", &["GetEncryptionConfiguration"]),
    ("GetBucketLifecycleConfiguration", &["GetLifecycleConfiguration"]),
    ("GetPublicAccessBlock", &["GetBucketPublicAccessBlock"]),
    ("HeadBucket", &["ListBucket"]),
    ("ListBuckets", &["ListAllMyBuckets"]),
    ("ListMultipartUploads", &["ListBucketMultipartUploads"]),
    ("ListObjectVersions", &["ListBucketVersions"]),
    ("ListObjects", &["ListBucket"]),
    ("ListObjectsV2", &["ListBucket"]),
    ("PutBucketEncryption", &["PutEncryptionConfiguration"]),
    ("PutBucketLifecycleConfiguration", &["PutLifecycleConfiguration"]),
    ("PutPublicAccessBlock", &["PutBucketPublicAccessBlock"]),
];

pub(super) fn check(call: &Call, request: &Request<Bytes>) -> Answer {
    let agent = request.headers().get("x-amz-user-agent").and_then(|value| value.to_str().ok());
    let is_corbel = agent.is_some_and(|agent| agent.split(' ').any(|word| word == "app/corbel"));
    match needs(call).into_iter().find(|action| is_corbel && !ALLOWED.contains(&action.to_lowercase())) {
        Some(action) => Err(Refusal::new("AccessDenied", format!("deploy/aws/policy.json does not allow {action}."))),
        None => Ok(()),
    }
}

/// The IAM actions that AWS checks for a call: its own, and those that its parameters imply.
fn needs(call: &Call) -> Vec<String> {
    let (service, action) = (call.service.as_str(), call.action.as_str());
    let sends = |start: &str| call.params.keys().any(|name| name.to_lowercase().starts_with(&start.to_lowercase()));
    let renamed = S3_ACTIONS.iter().find(|(operation, _)| service == "s3" && *operation == action);
    let own = match renamed {
        Some((_, actions)) => actions.to_vec(),
        None if action == "GetCallerIdentity" => Vec::new(),
        None => vec![action],
    };
    let implied = [
        (service == "rds" && sends("Tags."), "rds:AddTagsToResource"),
        (action == "DeleteDBInstance" && sends("FinalDBSnapshot"), "rds:CreateDBSnapshot"),
        (action == "DeleteDBCluster" && sends("FinalDBSnapshot"), "rds:CreateDBClusterSnapshot"),
        (sends("MonitoringRoleArn"), "iam:PassRole"),
        (service == "rds" && sends("KmsKeyId"), "kms:CreateGrant"),
        (call.param("ManageMasterUserPassword") == "true", "secretsmanager:CreateSecret"),
        (action == "CreateQueue" && sends("Tags."), "sqs:TagQueue"),
        (action == "CreateBucket" && call.param("Body").contains("<Tags>"), "s3:TagResource"),
        (sends("TagSpecification"), "ec2:CreateTags"),
    ];
    let implied = implied.into_iter().filter(|(applies, _)| *applies).map(|(_, action)| action.to_owned());
    own.into_iter().map(|action| format!("{service}:{action}")).chain(implied).collect()
}
