//! Rules, as a spec writes them and as EC2 stores them.

use std::{collections::BTreeSet, fmt};

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.cidr) ? 1 : 0) + (has(self.securityGroupId) ? 1 : 0) + (has(self.prefixListId) ? 1 : 0) == 1",
    "message": "give one of cidr, securityGroupId and prefixListId"
}, {
    "rule": "has(self.port) == (self.protocol in ['tcp', 'udp'])",
    "message": "port goes with tcp and udp, and only with those"
}, {
    "rule": "!has(self.toPort) || has(self.port) && self.toPort >= self.port",
    "message": "toPort ends the range that port starts"
}]))]
pub(super) struct Rule {
    /// `tcp`, `udp`, `icmp` or `all`.
    protocol: Protocol,
    /// The port, or the first of a range.
    #[schemars(range(min = 0, max = 65_535))]
    port: Option<i32>,
    /// The last port of the range.
    #[schemars(range(min = 0, max = 65_535))]
    to_port: Option<i32>,
    /// The other side, as IPv4 or IPv6 addresses.
    #[schemars(with = "Option<String>", length(max = 43), extend("format" = "cidr"))]
    cidr: Option<Cidr>,
    /// The other side, as the members of a group; `self` for this one.
    #[schemars(length(max = 32), regex(pattern = "^(self|sg-[0-9a-f]+)$"))]
    security_group_id: Option<String>,
    /// The other side, as a prefix list.
    #[schemars(length(max = 32), regex(pattern = "^pl-[0-9a-f]+$"))]
    prefix_list_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Protocol {
    Tcp,
    Udp,
    Icmp,
    All,
}

/// In the form that EC2 returns, with no host bits.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Cidr(IpNet);

impl TryFrom<String> for Cidr {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(|net: IpNet| Self(net.trunc())).map_err(|_| format!("{text:?} is not a CIDR block"))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    In,
    Out,
}

/// One rule with one other side, in EC2's words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Permission {
    pub(super) protocol: String,
    pub(super) ports: Option<(i32, i32)>,
    /// A CIDR block, or an id that starts with `sg-` or `pl-`.
    pub(super) peer: String,
}

impl Rule {
    pub(super) fn permission(&self, own_id: &str) -> Permission {
        let range = self.port.map(|port| (port, self.to_port.unwrap_or(port)));
        let (protocol, ports) = match self.protocol {
            Protocol::Tcp => ("tcp", range),
            Protocol::Udp => ("udp", range),
            Protocol::Icmp => ("icmp", Some((-1, -1))),
            Protocol::All => ("-1", None),
        };
        let group = self.security_group_id.as_deref().map(|id| if id == "self" { own_id } else { id });
        let id = group.or(self.prefix_list_id.as_deref()).unwrap_or_default();
        let peer = self.cidr.as_ref().map_or_else(|| id.to_owned(), |cidr| cidr.0.to_string());
        Permission { protocol: protocol.to_owned(), ports, peer }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { protocol, ports, peer } = self;
        match ports.filter(|(first, _)| *first >= 0) {
            Some((first, last)) => write!(f, "{protocol} {first}-{last} with {peer}"),
            None => write!(f, "{} with {peer}", if protocol == "-1" { "all" } else { protocol }),
        }
    }
}

pub(super) fn describe(permissions: &BTreeSet<Permission>) -> String {
    permissions.iter().map(Permission::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn quiet_at_rest_a_rule_takes_the_form_that_ec2_returns() {
        for (rule, expected) in [
            (json!({"protocol": "tcp", "port": 5432, "cidr": "10.1.2.3/8"}), "tcp 5432-5432 with 10.0.0.0/8"),
            (json!({"protocol": "icmp", "cidr": "2001:DB8:0::1/64"}), "icmp with 2001:db8::/64"),
            (json!({"protocol": "all", "securityGroupId": "self"}), "all with sg-1"),
        ] {
            assert_eq!(from_value::<Rule>(rule).unwrap().permission("sg-1").to_string(), expected);
        }
    }
}
