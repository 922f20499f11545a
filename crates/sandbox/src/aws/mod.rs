//! Emulated AWS.

mod http;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use xmltree::Element;

use crate::Process;
use crate::ports::Port;
use crate::postgres::Servers;
use crate::supervisor::Host;

/// The access key in a sandbox's environment.
pub const ACCESS_KEY: &str = "AKIACORBELSANDBOX000";
const REGIONS: [&str; 5] = ["us-east-1", "us-east-2", "us-west-2", "eu-west-1", "eu-central-1"];

pub(crate) struct Network {
    pub(crate) region: String,
    pub(crate) vpc_id: String,
    pub(crate) subnet_ids: Vec<String>,
    pub(crate) security_group_ids: Vec<String>,
}

pub(crate) struct Emulator {
    moto: Process,
    port: Port,
    pub(crate) networks: Vec<Network>,
}

impl Emulator {
    pub(crate) async fn start(host: &Host, python: &Path, _servers: Option<Arc<Servers>>) -> Result<Self> {
        let port = Port::remembered(&host.dir, "aws")?;
        let mut command = Command::new(python);
        command
            .args(["-I", "-m", "moto.server", "--host", "127.0.0.1", "--port", &port.number().to_string()])
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_CONFIG_FILE", "/dev/null")
            .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
            .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
        let mut moto = host.spawn("moto", &mut command)?;
        moto.until(|| port.accepts()).await?;
        let authority = port.address.to_string();
        let mut networks = Vec::new();
        for region in REGIONS {
            let list = async |action: &str, set: &str, field: &str| -> Result<Vec<String>> {
                let request = http::query(
                    &authority,
                    [ACCESS_KEY, region, "ec2"],
                    [("Action", action), ("Version", "2016-11-15")],
                )?;
                let reply = Element::parse(&http::send(&authority, request).await?.body()[..])?;
                let items = reply.get_child(set).context("moto has no network")?.children.iter();
                Ok(items
                    .filter_map(|item| Some(item.as_element()?.get_child(field)?.get_text()?.into_owned()))
                    .take(3)
                    .collect())
            };
            networks.push(Network {
                region: region.to_owned(),
                vpc_id: list("DescribeVpcs", "vpcSet", "vpcId").await?.concat(),
                subnet_ids: list("DescribeSubnets", "subnetSet", "subnetId").await?,
                security_group_ids: list("DescribeSecurityGroups", "securityGroupInfo", "groupId").await?,
            });
        }
        Ok(Self { moto, port, networks })
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("http://{}", self.port.address)
    }

    pub(crate) fn process(&mut self) -> &mut Process {
        &mut self.moto
    }
}
