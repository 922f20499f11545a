//! The AWS kinds. The setting of an RDS kind is a tag.

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::{NAME, System, external_name, text};
use crate::support::{Kind, Sandbox, Scope};

const API: &str = "aws.corbel.dev/v1alpha1";
const INSTANCE: Kind = (API, "DBInstance");

pub(super) struct OnAws;

impl System for OnAws {
    fn api_version(&self) -> &'static str {
        API
    }

    fn prepare<'a>(&self, sandbox: &'a Sandbox, kind: &'a str) -> LocalBoxFuture<'a, Value> {
        Box::pin(async move {
            // For MySQL the sandbox starts no server.
            let mysql = json!({"region": "us-east-1", "engine": "mysql", "instanceClass": "db.t3.micro"});
            let network = async || sandbox.aws().network().await.unwrap();
            let mut parameters = match kind {
                "Bucket" => json!({"versioning": true}),
                "DBCluster" => json!({"engine": "aurora-mysql"}),
                "DBClusterParameterGroup" => {
                    json!({"family": "aurora-postgresql16", "parameters": {"work_mem": "8192"}})
                }
                "DBInstance" => mysql,
                "DBParameterGroup" => json!({"family": "postgres16", "parameters": {"work_mem": "8192"}}),
                "DBSnapshot" => {
                    sandbox.manage(INSTANCE, "source", mysql).await;
                    json!({"dbInstanceIdentifier": sandbox.external_name(INSTANCE, "source").await})
                }
                "DBSubnetGroup" => json!({"subnetIds": network().await.subnet_ids}),
                "Queue" => json!({"visibilityTimeoutSeconds": 45, "deleteContents": true}),
                "SecurityGroup" => {
                    let rule = json!({"protocol": "tcp", "port": 5432, "cidr": "10.0.0.0/8"});
                    json!({"vpcId": network().await.vpc_id, "ingress": [rule]})
                }
                _ => panic!("{kind} is not described"),
            };
            (parameters["region"], parameters["tags"]) = (json!("us-east-1"), json!({"team": "payments"}));
            parameters
        })
    }

    fn accompany<'a>(&self, sandbox: &'a Sandbox, kind: &'a str) -> LocalBoxFuture<'a, Option<Kind<'static>>> {
        Box::pin(async move {
            if kind != "DBCluster" {
                return None;
            }
            let is_seen = |cluster: &Value| cluster["status"]["externalName"].is_string();
            let cluster = sandbox.until((API, kind), NAME, "exists in AWS", is_seen).await;
            let writer = json!({
                "region": "us-east-1",
                "engine": "aurora-mysql",
                "instanceClass": "db.r6g.large",
                "dbClusterIdentifier": external_name(&cluster),
            });
            sandbox.manage(INSTANCE, "companion", writer).await;
            sandbox.ready(INSTANCE, "companion").await;
            Some(INSTANCE)
        })
    }

    fn setting<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, Option<String>> {
        Box::pin(async move {
            let (aws, name, at_provider) = (sandbox.aws(), external_name(object), &object["status"]["atProvider"]);
            let described = match text(&object["kind"]) {
                "Bucket" => return unless("NoSuchBucket", aws.s3("GET", &format!("{name}?versioning"), "").await),
                "Queue" => {
                    let input = json!({"QueueUrl": at_provider["url"], "AttributeNames": ["VisibilityTimeout"]});
                    let reply = unless("QueueDoesNotExist", aws.sqs("GetQueueAttributes", input).await)?;
                    return Some(reply["Attributes"].to_string());
                }
                "SecurityGroup" => {
                    let reply = aws.ec2("DescribeSecurityGroups", &[("GroupId.1", text(&at_provider["id"]))]).await;
                    return Some(
                        unless("InvalidGroup.NotFound", reply)?["securityGroupInfo"][0]["ipPermissions"].to_string(),
                    );
                }
                "DBCluster" => aws.cluster(name).await,
                "DBClusterParameterGroup" => {
                    let reply =
                        aws.rds("DescribeDBClusterParameterGroups", &[("DBClusterParameterGroupName", name)]).await;
                    Ok(unless("NotFound", reply)?["DBClusterParameterGroups"].clone())
                }
                "DBInstance" => aws.instance(name).await,
                "DBParameterGroup" => aws.parameter_group(name).await,
                "DBSnapshot" => aws.snapshot(name).await,
                _ => aws.subnet_group(name).await,
            };
            if described.unwrap().is_null() {
                return None;
            }
            let tags = aws.rds("ListTagsForResource", &[("ResourceName", text(&at_provider["arn"]))]).await.unwrap();
            let team = tags["TagList"].as_array().unwrap().iter().find(|tag| tag["Key"] == "team").unwrap();
            Some(team["Value"].to_string())
        })
    }

    fn disturb<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let (aws, name, at_provider) = (sandbox.aws(), external_name(object), &object["status"]["atProvider"]);
            let done = match text(&object["kind"]) {
                "Bucket" => {
                    let suspend = "<VersioningConfiguration><Status>Suspended</Status></VersioningConfiguration>";
                    aws.s3("PUT", &format!("{name}?versioning"), suspend).await.map(drop)
                }
                "Queue" => {
                    let input = json!({"QueueUrl": at_provider["url"], "Attributes": {"VisibilityTimeout": "5"}});
                    aws.sqs("SetQueueAttributes", input).await.map(drop)
                }
                "SecurityGroup" => {
                    let rule = [
                        ("GroupId", text(&at_provider["id"])),
                        ("IpPermissions.1.IpProtocol", "tcp"),
                        ("IpPermissions.1.FromPort", "5432"),
                        ("IpPermissions.1.ToPort", "5432"),
                        ("IpPermissions.1.IpRanges.1.CidrIp", "192.0.2.0/24"),
                    ];
                    aws.ec2("AuthorizeSecurityGroupIngress", &rule).await.map(drop)
                }
                _ => {
                    let arn = text(&at_provider["arn"]);
                    let tag = [("ResourceName", arn), ("Tags.Tag.1.Key", "team"), ("Tags.Tag.1.Value", "search")];
                    aws.rds("AddTagsToResource", &tag).await.map(drop)
                }
            };
            done.unwrap();
        })
    }

    fn writes<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, Vec<String>> {
        Box::pin(async move {
            let mut actions = Vec::new();
            for id in [external_name(object)].into_iter().chain(object["status"]["atProvider"]["id"].as_str()) {
                actions.extend(sandbox.aws().writes(Scope::id(id)).await.unwrap().into_iter().map(|call| call.action));
            }
            actions
        })
    }
}

/// The reply, or `None` if the call is refused with `code`.
fn unless<T>(code: &str, reply: anyhow::Result<T>) -> Option<T> {
    reply.inspect_err(|error| assert!(error.to_string().contains(code), "{error}")).ok()
}
