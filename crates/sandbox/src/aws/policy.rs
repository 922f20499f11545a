//! Holds Corbel to the IAM policy that ships with it. Other callers may do anything.

use std::sync::LazyLock;

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::call::Call;
use super::http::Client;
use super::refusal::{Answer, Refusal};
use super::xml::Fields;

pub(super) const OWNER_TAG: &str = "corbel.dev/owner";

static STATEMENTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let policy: Value = serde_json::from_str(include_str!("../../../../deploy/aws/policy.json")).expect("it is JSON");
    policy["Statement"].as_array().cloned().unwrap_or_default()
});

/// The existing resource that a call is for.
pub(super) struct Target {
    pub(super) arn: String,
    pub(super) is_marked: bool,
}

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

pub(super) fn is_corbel(request: &Request<Bytes>) -> bool {
    let agent = request.headers().get("x-amz-user-agent").and_then(|value| value.to_str().ok());
    agent.is_some_and(|agent| agent.split(' ').any(|word| word == "app/corbel"))
}

fn allowing(action: &str) -> impl Iterator<Item = &'static Value> {
    STATEMENTS.iter().filter(move |statement| texts(&statement["Action"]).any(|it| it.eq_ignore_ascii_case(action)))
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
}

/// Whether the verdict on a call depends on its [`Target`].
pub(super) fn reads_tags(call: &Call) -> bool {
    allowing(&format!("{}:{}", call.service, call.action)).any(|statement| statement["Condition"]["Null"].is_object())
}

/// Resources and conditions are read for a call's target, and only actions for all else that it touches.
pub(super) fn check(call: &Call, target: Option<&Target>) -> Answer {
    let denied = |what: &str| Refusal::new("AccessDenied", format!("deploy/aws/policy.json does not allow {what}."));
    if let Some(action) = needs(call).iter().find(|action| allowing(action).next().is_none()) {
        return Err(denied(action));
    }
    let Some(target) = target else { return Ok(()) };
    let action = format!("{}:{}", call.service, call.action);
    let sends_mark = call.params.iter().any(|(name, value)| value == OWNER_TAG || name.ends_with(OWNER_TAG));
    denied(&format!("{action} on {}", target.arn)).when(!allows(&action, target, sends_mark))
}

fn allows(action: &str, target: &Target, sends_mark: bool) -> bool {
    allowing(action).any(|statement| {
        let asks_for = |source: &str| statement["Condition"]["Null"][format!("aws:{source}/{OWNER_TAG}")] == "false";
        texts(&statement["Resource"]).any(|pattern| WildMatch::new(pattern).matches(&target.arn))
            && (target.is_marked || !asks_for("ResourceTag"))
            && (sends_mark || !asks_for("RequestTag"))
    })
}

/// The target of a call to another service than RDS, unless moto has no such thing.
pub(super) async fn target(moto: &Client, call: &Call) -> Option<Target> {
    let read = async |action: &str, input: Value| -> Option<Value> {
        serde_json::from_slice(&moto.json(&call.service, action, input).await.ok()?).ok()
    };
    let arn = |name: &str| format!("arn:aws:{}:{}:{}:{name}", call.service, moto.region, moto.account);
    match call.service.as_str() {
        "sqs" => {
            let url = call.param("QueueUrl");
            let tags = read("ListQueueTags", json!({"QueueUrl": url})).await?;
            Some(Target { arn: arn(url.rsplit('/').next()?), is_marked: tags["Tags"][OWNER_TAG].is_string() })
        }
        "secretsmanager" => {
            let secret = read("DescribeSecret", json!({"SecretId": call.param("SecretId")})).await?;
            let is_marked = secret["Tags"].as_array().into_iter().flatten().any(|tag| tag["Key"] == OWNER_TAG);
            Some(Target { arn: secret["ARN"].as_str()?.to_owned(), is_marked })
        }
        _ => {
            let id = call.params.get("GroupId").or(call.params.get("ResourceId.1"))?;
            let found = moto.query("ec2", "DescribeSecurityGroups", &[("GroupId.1", id.as_str())].into()).await.ok()?;
            let group = found.items("securityGroupInfo").next()?;
            let is_marked = group.items("tagSet").any(|tag| tag.text("key") == OWNER_TAG);
            Some(Target { arn: arn(&format!("security-group/{id}")), is_marked })
        }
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
        // Pod Identity's session tags pass on to each role that is assumed.
        (action == "AssumeRole", "sts:TagSession"),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_ours_the_policy_asks_for_the_mark_in_every_partition() {
        for partition in ["aws", "aws-cn", "aws-us-gov"] {
            for (action, resource, needs_mark) in [
                ("rds:DeleteDBInstance", "rds:r:1:db:a", true),
                ("rds:ModifyDBInstance", "rds:r:1:db:a", true),
                ("rds:ModifyDBInstance", "rds:r:1:pg:default.postgres16", false),
                ("rds:DeleteDBCluster", "rds:r:1:cluster:a", true),
                ("rds:DeleteDBSnapshot", "rds:r:1:snapshot:a", true),
                ("rds:ModifyDBParameterGroup", "rds:r:1:pg:a", true),
                ("rds:RemoveTagsFromResource", "rds:r:1:db:a", true),
                ("sqs:DeleteQueue", "sqs:r:1:a", true),
                ("ec2:RevokeSecurityGroupIngress", "ec2:r:1:security-group/sg-1", true),
                ("secretsmanager:GetSecretValue", "secretsmanager:r:1:secret:rds!db-a", true),
                ("sts:TagSession", "iam::1:role/corbel-a", false),
                ("iam:PassRole", "iam::1:role/rds-monitoring-a", false),
            ] {
                let verdict = |is_marked| {
                    allows(action, &Target { arn: format!("arn:{partition}:{resource}"), is_marked }, false)
                };
                assert_eq!((verdict(true), verdict(false)), (true, !needs_mark), "{action} in {partition}");
            }
        }
    }

    #[test]
    fn the_policy_is_within_the_size_that_iam_allows() {
        assert!(json!({"Version": "2012-10-17", "Statement": *STATEMENTS}).to_string().len() <= 6144);
    }
}
