//! The calls on security groups.

use std::{collections::BTreeSet, sync::Arc};

use aws_sdk_ec2::{
    Client,
    types::{
        Filter, IpPermission, IpRange, Ipv6Range, PrefixListId, ResourceType, Tag, TagSpecification, UserIdGroupPair,
    },
};
use corbel_provider::Result;

use super::{
    Group,
    rules::{Direction, Permission},
};
use crate::{
    config::RegionName,
    connection::{Connection, Region},
    tags::TagMap,
};

pub(super) struct Calls {
    region: Region,
    client: Arc<Client>,
}

impl Calls {
    pub(super) async fn open(connection: &Connection, region: &RegionName) -> Result<Self> {
        let region = connection.region(region).await?;
        Ok(Self { client: region.client(Client::new), region })
    }

    pub(super) async fn describe(&self, vpc_id: &str, name: &str) -> Result<Option<Group>> {
        let filter = |key: &str, value: &str| Filter::builder().name(key).values(value).build();
        let request = self.client.describe_security_groups().filters(filter("vpc-id", vpc_id));
        let reply = self.region.call(request.filters(filter("group-name", name)).send()).await?;
        // A filter takes `*` and `?` for wildcards.
        let group = reply.security_groups().iter().find(|group| group.group_name() == Some(name));
        Ok(group.map(|group| Group {
            id: group.group_id.clone().unwrap_or_default(),
            description: group.description.clone(),
            tags: (group.tags().iter())
                .filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())))
                .collect(),
            ingress: from_aws(group.ip_permissions()),
            egress: from_aws(group.ip_permissions_egress()),
        }))
    }

    pub(super) async fn create(&self, vpc_id: &str, name: &str, description: &str, tags: &TagMap) -> Result<()> {
        let tags = TagSpecification::builder().resource_type(ResourceType::SecurityGroup).set_tags(tag_list(tags));
        let request = self.client.create_security_group().vpc_id(vpc_id).group_name(name).description(description);
        self.region.call(request.tag_specifications(tags.build()).send()).await.map(drop)
    }

    pub(super) async fn authorize(&self, id: &str, direction: Direction, rules: &BTreeSet<Permission>) -> Result<()> {
        match direction {
            Direction::In => {
                let request = self.client.authorize_security_group_ingress().set_ip_permissions(to_aws(rules));
                self.region.call(request.group_id(id).send()).await.map(drop)
            }
            Direction::Out => {
                let request = self.client.authorize_security_group_egress().set_ip_permissions(to_aws(rules));
                self.region.call(request.group_id(id).send()).await.map(drop)
            }
        }
    }

    pub(super) async fn revoke(&self, id: &str, direction: Direction, rules: &BTreeSet<Permission>) -> Result<()> {
        match direction {
            Direction::In => {
                let request = self.client.revoke_security_group_ingress().set_ip_permissions(to_aws(rules));
                self.region.call(request.group_id(id).send()).await.map(drop)
            }
            Direction::Out => {
                let request = self.client.revoke_security_group_egress().set_ip_permissions(to_aws(rules));
                self.region.call(request.group_id(id).send()).await.map(drop)
            }
        }
    }

    pub(super) async fn tag(&self, id: &str, tags: &TagMap) -> Result<()> {
        self.region.call(self.client.create_tags().resources(id).set_tags(tag_list(tags)).send()).await.map(drop)
    }

    /// `keys` must not be empty, which would mean every tag.
    pub(super) async fn untag(&self, id: &str, keys: &[String]) -> Result<()> {
        let tags = keys.iter().map(|key| Tag::builder().key(key).build()).collect();
        self.region.call(self.client.delete_tags().resources(id).set_tags(Some(tags)).send()).await.map(drop)
    }

    pub(super) async fn delete(&self, id: &str) -> Result<()> {
        self.region.call(self.client.delete_security_group().group_id(id).send()).await.map(drop)
    }
}

fn tag_list(tags: &TagMap) -> Option<Vec<Tag>> {
    Some(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

/// EC2 lists all the peers of a protocol and port range together.
fn from_aws(listed: &[IpPermission]) -> BTreeSet<Permission> {
    let mut permissions = BTreeSet::new();
    for entry in listed {
        let protocol = entry.ip_protocol().unwrap_or_default();
        let ports = entry.from_port.zip(entry.to_port).filter(|_| protocol != "-1");
        let peers = (entry.ip_ranges().iter().filter_map(IpRange::cidr_ip))
            .chain(entry.ipv6_ranges().iter().filter_map(Ipv6Range::cidr_ipv6))
            .chain(entry.user_id_group_pairs().iter().filter_map(UserIdGroupPair::group_id))
            .chain(entry.prefix_list_ids().iter().filter_map(PrefixListId::prefix_list_id));
        permissions.extend(peers.map(|peer| Permission {
            protocol: protocol.to_owned(),
            ports,
            peer: peer.to_owned(),
        }));
    }
    permissions
}

fn to_aws(permissions: &BTreeSet<Permission>) -> Option<Vec<IpPermission>> {
    let convert = |Permission { protocol, ports, peer }: &Permission| {
        let (first, last) = ports.unzip();
        let entry = IpPermission::builder().ip_protocol(protocol).set_from_port(first).set_to_port(last);
        let entry = match peer {
            id if id.starts_with("sg-") => entry.user_id_group_pairs(UserIdGroupPair::builder().group_id(id).build()),
            id if id.starts_with("pl-") => entry.prefix_list_ids(PrefixListId::builder().prefix_list_id(id).build()),
            cidr if cidr.contains(':') => entry.ipv6_ranges(Ipv6Range::builder().cidr_ipv6(cidr).build()),
            cidr => entry.ip_ranges(IpRange::builder().cidr_ip(cidr).build()),
        };
        entry.build()
    };
    Some(permissions.iter().map(convert).collect())
}
