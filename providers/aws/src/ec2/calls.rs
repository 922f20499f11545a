//! The calls on security groups.

use std::{collections::BTreeSet, sync::Arc};

use corbel_provider::Result;
use xmltree::Element;

use super::{
    query::{Client, Form, items, text},
    rules::{Direction, Permission},
};
use crate::{
    config::RegionName,
    connection::{Connection, Region},
    tags::TagMap,
};

/// A group as EC2 describes it.
pub(super) struct Group {
    pub(super) id: String,
    pub(super) description: Option<String>,
    pub(super) tags: TagMap,
    pub(super) ingress: BTreeSet<Permission>,
    pub(super) egress: BTreeSet<Permission>,
}

pub(super) struct Calls {
    region: Region,
    client: Arc<Client>,
}

impl Calls {
    pub(super) async fn open(connection: &Connection, region: &RegionName) -> Result<Self> {
        let region = connection.region(region).await?;
        Ok(Self { client: region.client(Client::new), region })
    }

    async fn call(&self, action: &'static str, plain: &[(&str, &str)], mut form: Form) -> Result<Element> {
        form.extend(plain.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
        self.region.call_as(action, self.client.send(action, form)).await
    }

    pub(super) async fn describe(&self, vpc_id: &str, name: &str) -> Result<Option<Group>> {
        let filters = [
            ("Filter.1.Name", "vpc-id"),
            ("Filter.1.Value.1", vpc_id),
            ("Filter.2.Name", "group-name"),
            ("Filter.2.Value.1", name),
        ];
        let reply = self.call("DescribeSecurityGroups", &filters, Form::new()).await?;
        // A filter takes `*` and `?` for wildcards.
        let group = items(&reply, "securityGroupInfo").find(|group| text(group, "groupName").as_deref() == Some(name));
        let tag = |tag: &Element| Some((text(tag, "key")?, text(tag, "value").unwrap_or_default()));
        Ok(group.map(|group| Group {
            id: text(group, "groupId").unwrap_or_default(),
            description: text(group, "groupDescription"),
            tags: items(group, "tagSet").filter_map(tag).collect(),
            ingress: items(group, "ipPermissions").flat_map(from_aws).collect(),
            egress: items(group, "ipPermissionsEgress").flat_map(from_aws).collect(),
        }))
    }

    pub(super) async fn create(&self, vpc_id: &str, name: &str, description: &str, tags: &TagMap) -> Result<()> {
        let plain = [
            ("VpcId", vpc_id),
            ("GroupName", name),
            ("GroupDescription", description),
            ("TagSpecification.1.ResourceType", "security-group"),
        ];
        self.call("CreateSecurityGroup", &plain, tag_list("TagSpecification.1.Tag", tags)).await.map(drop)
    }

    pub(super) async fn authorize(&self, id: &str, direction: Direction, rules: &BTreeSet<Permission>) -> Result<()> {
        let action = match direction {
            Direction::In => "AuthorizeSecurityGroupIngress",
            Direction::Out => "AuthorizeSecurityGroupEgress",
        };
        self.call(action, &[("GroupId", id)], to_aws(rules)).await.map(drop)
    }

    pub(super) async fn revoke(&self, id: &str, direction: Direction, rules: &BTreeSet<Permission>) -> Result<()> {
        let action = match direction {
            Direction::In => "RevokeSecurityGroupIngress",
            Direction::Out => "RevokeSecurityGroupEgress",
        };
        self.call(action, &[("GroupId", id)], to_aws(rules)).await.map(drop)
    }

    pub(super) async fn tag(&self, id: &str, tags: &TagMap) -> Result<()> {
        self.call("CreateTags", &[("ResourceId.1", id)], tag_list("Tag", tags)).await.map(drop)
    }

    /// `keys` must not be empty, which would mean every tag.
    pub(super) async fn untag(&self, id: &str, keys: &[String]) -> Result<()> {
        let tags = (1..).zip(keys).map(|(at, key)| (format!("Tag.{at}.Key"), key.clone())).collect();
        self.call("DeleteTags", &[("ResourceId.1", id)], tags).await.map(drop)
    }

    pub(super) async fn delete(&self, id: &str) -> Result<()> {
        self.call("DeleteSecurityGroup", &[("GroupId", id)], Form::new()).await.map(drop)
    }
}

fn tag_list(prefix: &str, tags: &TagMap) -> Form {
    let parts = (1..).zip(tags).flat_map(|(at, (key, value))| [(at, "Key", key), (at, "Value", value)]);
    parts.map(|(at, part, text)| (format!("{prefix}.{at}.{part}"), text.clone())).collect()
}

/// EC2 lists all the peers of a protocol and port range together.
fn from_aws(entry: &Element) -> impl Iterator<Item = Permission> {
    let protocol = text(entry, "ipProtocol").unwrap_or_default();
    let [first, last] = ["fromPort", "toPort"].map(|field| text(entry, field)?.parse().ok());
    let ports = first.zip(last).filter(|_| protocol != "-1");
    let lists =
        [("ipRanges", "cidrIp"), ("ipv6Ranges", "cidrIpv6"), ("groups", "groupId"), ("prefixListIds", "prefixListId")];
    let peers = lists.into_iter().flat_map(|(list, field)| items(entry, list).filter_map(|peer| text(peer, field)));
    peers.map(move |peer| Permission { protocol: protocol.clone(), ports, peer })
}

fn to_aws(permissions: &BTreeSet<Permission>) -> Form {
    let mut form = Form::new();
    for (at, Permission { protocol, ports, peer }) in (1..).zip(permissions) {
        let place = match peer {
            id if id.starts_with("sg-") => "Groups.1.GroupId",
            id if id.starts_with("pl-") => "PrefixListIds.1.PrefixListId",
            cidr if cidr.contains(':') => "Ipv6Ranges.1.CidrIpv6",
            _ => "IpRanges.1.CidrIp",
        };
        let ports =
            ports.iter().flat_map(|(first, last)| [("FromPort", first.to_string()), ("ToPort", last.to_string())]);
        let fields = [("IpProtocol", protocol.clone()), (place, peer.clone())].into_iter().chain(ports);
        form.extend(fields.map(|(field, value)| (format!("IpPermissions.{at}.{field}"), value)));
    }
    form
}
