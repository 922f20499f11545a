//! `SecurityGroup`.

use serde_json::{Value, json};

use super::API;
use crate::support::{Kind, Sandbox};

const GROUP: Kind = (API, "SecurityGroup");

async fn parameters(sandbox: &Sandbox, ingress: Value) -> Value {
    json!({"region": "us-east-1", "vpcId": sandbox.aws().network().await.unwrap().vpc_id, "ingress": ingress})
}

/// The other sides of the rules in one of the group's two lists, once it is Ready.
async fn peers(sandbox: &Sandbox, list: &str) -> Vec<String> {
    let id = id_of(sandbox).await;
    let reply = sandbox.aws().ec2("DescribeSecurityGroups", &[("GroupId.1", &id)]).await.unwrap();
    let mut peers = Vec::new();
    for rule in reply["securityGroupInfo"][0][list].as_array().into_iter().flatten() {
        for (set, field) in [("ipRanges", "cidrIp"), ("ipv6Ranges", "cidrIpv6"), ("groups", "groupId")] {
            let named = rule[set].as_array().into_iter().flatten().filter_map(|peer| peer[field].as_str());
            peers.extend(named.map(|peer| peer.replace(&id, "self")));
        }
    }
    peers.sort();
    peers
}

async fn id_of(sandbox: &Sandbox) -> String {
    sandbox.ready(GROUP, "g").await["status"]["atProvider"]["id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn rules_follow_the_spec_and_dropping_the_last_closes_the_group() {
    let sandbox = Sandbox::shared().await;
    let ingress = json!([
        {"protocol": "tcp", "port": 5432, "cidr": "10.1.2.3/8"},
        {"protocol": "udp", "port": 100, "toPort": 200, "cidr": "2001:db8::/32"},
        {"protocol": "icmp", "cidr": "192.0.2.0/24"},
        {"protocol": "all", "securityGroupId": "self"},
    ]);
    sandbox.manage(GROUP, "g", parameters(&sandbox, ingress).await).await;
    assert_eq!(peers(&sandbox, "ipPermissions").await, ["10.0.0.0/8", "192.0.2.0/24", "2001:db8::/32", "self"]);
    assert_eq!(peers(&sandbox, "ipPermissionsEgress").await, ["0.0.0.0/0"]);

    let egress = json!([{"protocol": "tcp", "port": 443, "cidr": "198.51.100.0/24"}]);
    sandbox.edit_parameters(GROUP, "g", json!({"ingress": null, "egress": egress, "tags": {"team": "a"}})).await;
    assert_eq!(peers(&sandbox, "ipPermissions").await, [""; 0]);
    assert_eq!(peers(&sandbox, "ipPermissionsEgress").await, ["198.51.100.0/24"]);
    sandbox.edit_parameters(GROUP, "g", json!({"tags": null})).await;
    assert_eq!(sandbox.ready(GROUP, "g").await["status"]["atProvider"]["managedTags"], json!([]));
}

#[tokio::test]
async fn deletion_finishes_once_no_database_uses_the_group() {
    let (sandbox, instance) = (Sandbox::shared().await, (API, "DBInstance"));
    sandbox.manage(GROUP, "g", parameters(&sandbox, json!([])).await).await;
    let mut mysql = json!({"region": "us-east-1", "engine": "mysql", "instanceClass": "db.t3.micro"});
    mysql["vpcSecurityGroupIds"] = json!([id_of(&sandbox).await]);
    sandbox.manage(instance, "db", mysql).await;
    sandbox.ready(instance, "db").await;
    sandbox.delete(GROUP, "g").await;
    sandbox.reports(GROUP, "g", "DependencyViolation").await;
    sandbox.delete(instance, "db").await;
    sandbox.gone(GROUP, "g").await;
}

#[tokio::test]
async fn an_unclear_rule_is_refused_on_submit() {
    let sandbox = Sandbox::shared().await;
    for (rule, message) in [
        (json!({"protocol": "tcp", "port": 1}), "give one of"),
        (json!({"protocol": "tcp", "cidr": "10.0.0.0/8"}), "port goes with"),
        (json!({"protocol": "tcp", "port": 2, "toPort": 1, "cidr": "10.0.0.0/8"}), "toPort ends"),
        (json!({"protocol": "all", "cidr": "10.0.0.0"}), "cidr"),
    ] {
        let spec = json!({"forProvider": parameters(&sandbox, json!([rule])).await});
        let refusal = sandbox.try_apply_spec(GROUP, "g", spec).await.unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
}
