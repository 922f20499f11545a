//! What is recorded of a call, and how tests pick calls out.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{Method, Request};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::params::Params;

const SECRET_PARAMETERS: [&str; 5] = ["AuthToken", "Password", "SecretString", "SecretBinary", "WebIdentityToken"];

/// S3 names an operation by its method and one of these query keys.
const S3_SUBRESOURCES: [(&str, &str); 16] = [
    ("acl", "BucketAcl"),
    ("cors", "BucketCors"),
    ("encryption", "BucketEncryption"),
    ("lifecycle", "BucketLifecycleConfiguration"),
    ("location", "BucketLocation"),
    ("logging", "BucketLogging"),
    ("object-lock", "ObjectLockConfiguration"),
    ("ownershipControls", "BucketOwnershipControls"),
    ("policy", "BucketPolicy"),
    ("publicAccessBlock", "PublicAccessBlock"),
    ("tagging", "BucketTagging"),
    ("versioning", "BucketVersioning"),
    ("versions", "ListObjectVersions"),
    ("list-type", "ListObjectsV2"),
    ("uploads", "ListMultipartUploads"),
    ("delete", "DeleteObjects"),
];

/// A call that reached the emulated AWS.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// As in IAM actions: `rds`, `s3`, `sqs`, `sts`, `secretsmanager`, `ec2`.
    pub service: String,
    /// The operation, such as `CreateDBInstance`.
    pub action: String,
    /// By their names on the wire, such as `Tags.Tag.1.Key`. Passwords read `****`.
    pub params: BTreeMap<String, String>,
    /// The key that signed the call.
    pub access_key: String,
    /// The role for which `AssumeRole` gave that key out.
    pub role: Option<String>,
    /// The region in the signature.
    pub region: String,
    /// The code with which the call was refused.
    pub error: Option<String>,
}

/// A part of all calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// Every call.
    All,
    /// Calls that name this resource. A final `*` stands for any ending.
    Id(String),
    /// Calls signed with this access key, or with a key of this assumed role.
    Key(String),
}

impl Scope {
    /// See [`Scope::Id`].
    pub fn id(id: &str) -> Self {
        Self::Id(id.to_owned())
    }

    /// See [`Scope::Key`].
    pub fn key(access_key: &str) -> Self {
        Self::Key(access_key.to_owned())
    }

    pub(super) fn covers(&self, call: &Call) -> bool {
        match self {
            Self::All => true,
            Self::Id(pattern) => call.resources().any(|id| matches(pattern, id)),
            Self::Key(key) => call.access_key == *key || call.role.as_ref() == Some(key),
        }
    }
}

pub(super) fn matches(pattern: &str, text: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == text, |prefix| text.starts_with(prefix))
}

impl Call {
    /// A parameter's value; empty if it was not sent.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// Whether the call can change a resource.
    pub fn is_write(&self) -> bool {
        !["Describe", "List", "Get", "Head", "AssumeRole"].iter().any(|verb| self.action.starts_with(verb))
    }

    /// Identifiers, and the last part of ARNs and URLs.
    fn resources(&self) -> impl Iterator<Item = &str> {
        let naming = self.params.iter().filter(|(name, _)| {
            ["Identifier", "Name", "Id", "Url", "Arn", "Bucket"].iter().any(|ending| name.ends_with(ending))
                || name.starts_with("Filter")
        });
        naming.flat_map(|(_, value)| [value.as_str(), value.rsplit([':', '/']).next().unwrap_or_default()])
    }

    /// Reads a request of any protocol.
    pub fn of(request: &Request<Bytes>) -> Self {
        Self::read(request).0
    }

    /// As [`Call::of`], and returns the parameters unmasked too.
    pub(super) fn read(request: &Request<Bytes>) -> (Self, Params) {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let query = Params::decode(request.uri().query().unwrap_or_default().as_bytes());
        let credential =
            header("authorization").and_then(|value| value.split_once("Credential=")).map(|(_, rest)| rest);
        let scope: Vec<&str> = credential.or(query.get("X-Amz-Credential")).unwrap_or_default().split('/').collect();
        // STS is the one service that takes unsigned calls.
        let service = scope.get(3).copied().unwrap_or("sts");
        let (action, params) = if service == "s3" {
            read_s3(request, &query)
        } else if service == "route53" {
            (route53_action(request).to_owned(), query.clone())
        } else if let Some(target) = header("x-amz-target") {
            (target.rsplit('.').next().unwrap_or_default().to_owned(), read_json(request.body()))
        } else {
            let mut params = Params::decode(request.body());
            params.0.extend(query.0.clone());
            params.take("Version");
            (params.take("Action").unwrap_or_default(), params)
        };
        let mut masked = params.0.clone();
        for (name, value) in &mut masked {
            let is_flag = name.starts_with("Manage") || name.starts_with("Rotate");
            if !is_flag && SECRET_PARAMETERS.iter().any(|secret| name.ends_with(secret)) {
                "****".clone_into(value);
            }
        }
        let call = Self {
            service: service.to_owned(),
            action,
            params: masked,
            access_key: scope.first().copied().unwrap_or_default().to_owned(),
            role: None,
            region: scope.get(2).copied().unwrap_or("us-east-1").to_owned(),
            error: None,
        };
        (call, params)
    }
}

fn read_json(body: &[u8]) -> Params {
    fn flatten(name: &str, value: &Value, params: &mut Params) {
        let member = |key: &dyn std::fmt::Display| format!("{name}.{key}").trim_start_matches('.').to_owned();
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, field)| flatten(&member(key), field, params)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| flatten(&member(&(index + 1)), item, params))
            }
            Value::String(text) => params.set(name, text),
            Value::Null => {}
            other => params.set(name, other),
        }
    }
    let mut params = Params::default();
    flatten("", &serde_json::from_slice(body).unwrap_or_default(), &mut params);
    params
}

/// Route 53 names an operation by its method and path. Reads are not told apart.
fn route53_action(request: &Request<Bytes>) -> &'static str {
    let path: Vec<&str> = request.uri().path().trim_matches('/').split('/').skip(1).collect();
    match (request.method().as_str(), &path[..]) {
        ("POST", ["hostedzone"]) => "CreateHostedZone",
        ("POST", ["hostedzone", _]) => "UpdateHostedZoneComment",
        ("DELETE", ["hostedzone", _]) => "DeleteHostedZone",
        ("POST", ["hostedzone", _, "rrset"]) => "ChangeResourceRecordSets",
        ("POST", ["tags", _, _]) => "ChangeTagsForResource",
        ("GET", _) => "Get",
        _ => "Change",
    }
}

/// Clients use path-style addresses for an endpoint that is an IP address.
fn read_s3(request: &Request<Bytes>, query: &Params) -> (String, Params) {
    let path = request.uri().path().trim_start_matches('/');
    let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
    let mut params = Params::from([("Bucket", bucket), ("Key", key)]);
    if key.is_empty() {
        params.set("Body", String::from_utf8_lossy(request.body()));
    }
    params.0.retain(|_, value| !value.is_empty());
    let verb = match *request.method() {
        Method::GET => "Get",
        Method::HEAD => "Head",
        Method::DELETE => "Delete",
        _ => "Put",
    };
    let subresource = S3_SUBRESOURCES.iter().find(|(name, _)| query.has(name)).map(|(_, noun)| *noun);
    let action = match (verb, subresource) {
        _ if bucket.is_empty() => "ListBuckets".to_owned(),
        _ if !key.is_empty() => format!("{verb}Object"),
        (_, Some(whole)) if !whole.contains("Bucket") && whole.starts_with(['L', 'D']) => whole.to_owned(),
        ("Delete", Some("BucketLifecycleConfiguration")) => "DeleteBucketLifecycle".to_owned(),
        (_, Some(noun)) => format!("{verb}{noun}"),
        ("Put", None) => "CreateBucket".to_owned(),
        ("Get", None) => "ListObjects".to_owned(),
        (_, None) => format!("{verb}Bucket"),
    };
    (action, params)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(service: &str, request: http::request::Builder, body: &'static str) -> Call {
        let signature =
            format!("AWS4-HMAC-SHA256 Credential=KEY/20260101/eu-west-1/{service}/aws4_request, Signature=0");
        Call::read(&request.header("authorization", signature).body(body.into()).unwrap()).0
    }

    #[test]
    fn s3_operations_are_named_from_the_method_and_the_query() {
        for (method, uri, action) in [
            ("PUT", "/logs/", "CreateBucket"),
            ("HEAD", "/logs", "HeadBucket"),
            ("GET", "/logs/?publicAccessBlock", "GetPublicAccessBlock"),
            ("GET", "/logs/?versions&max-keys=1", "ListObjectVersions"),
            ("POST", "/logs/?delete", "DeleteObjects"),
            ("DELETE", "/logs/?lifecycle", "DeleteBucketLifecycle"),
            ("PUT", "/logs/a/b?x-id=PutObject", "PutObject"),
        ] {
            let call = read("s3", Request::builder().method(method).uri(uri), "");
            assert_eq!(call.action, action);
            assert!(Scope::id("logs").covers(&call));
        }
    }

    #[test]
    fn secrets_are_masked_in_every_protocol() {
        let call = read(
            "rds",
            Request::post("/"),
            "Action=ModifyDBInstance&MasterUserPassword=hunter22&ManageMasterUserPassword=false",
        );
        assert_eq!([call.param("MasterUserPassword"), call.param("ManageMasterUserPassword")], ["****", "false"]);
        let request = Request::post("/").header("x-amz-target", "secretsmanager.PutSecretValue");
        let call =
            read("secretsmanager", request, r#"{"SecretId": "arn:aws:x:secret:db", "SecretString": "hunter22"}"#);
        assert_eq!((call.action.as_str(), call.param("SecretString")), ("PutSecretValue", "****"));
        assert!(Scope::id("d*").covers(&call) && !Scope::id("d").covers(&call) && Scope::key("KEY").covers(&call));
    }
}
