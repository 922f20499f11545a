//! Emulated AWS: moto, behind a layer that adds what moto forgives and AWS does not.

mod call;
mod control;
mod elasticache;
mod http;
mod layer;
mod params;
mod policy;
mod rds;
mod refusal;
mod s3;
mod xml;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::Process;
use crate::ports::Port;
use crate::postgres::Servers;
use crate::supervisor::Host;
pub use call::{Call, Scope};
pub use control::{Ailment, Aws, Fault};
use http::Client;
use layer::Layer;
use xml::Fields;

/// The access key in a sandbox's environment.
pub const ACCESS_KEY: &str = "AKIACORBELSANDBOX000";
const DEFAULT_ACCOUNT: &str = "123456789012";
/// The regions that get an `EnvironmentConfig`.
const REGIONS: [&str; 5] = ["us-east-1", "us-east-2", "us-west-2", "eu-west-1", "eu-central-1"];

/// A region's default VPC.
#[derive(Clone, Debug)]
pub struct Network {
    /// Where it is.
    pub region: String,
    /// Its id.
    pub vpc_id: String,
    /// Three subnets, each in a zone of its own.
    pub subnet_ids: Vec<String>,
    /// Its default security group.
    pub security_group_ids: Vec<String>,
}

impl Network {
    async fn find(client: &Client) -> Result<Self> {
        let list = async |action, [filter, value]: [&str; 2], set, field| -> Result<Vec<String>> {
            let reply =
                client.query("ec2", action, &[("Filter.1.Name", filter), ("Filter.1.Value.1", value)].into()).await?;
            Ok(reply.items(set).take(3).map(|item| item.text(field).to_owned()).collect())
        };
        let vpc_id = list("DescribeVpcs", ["is-default", "true"], "vpcSet", "vpcId").await?.concat();
        let subnet_ids = list("DescribeSubnets", ["vpc-id", &vpc_id], "subnetSet", "subnetId").await?;
        let mut security_group_ids =
            list("DescribeSecurityGroups", ["vpc-id", &vpc_id], "securityGroupInfo", "groupId").await?;
        security_group_ids.truncate(1);
        Ok(Self { region: client.region.clone(), vpc_id, subnet_ids, security_group_ids })
    }
}

pub(crate) struct Emulator {
    _tasks: JoinSet<()>,
    pub(crate) moto: Process,
    _moto_port: Port,
    port: Port,
    pub(crate) networks: Vec<Network>,
}

impl Emulator {
    /// With `servers`, each PostgreSQL instance and cluster is a real server.
    pub(crate) async fn start(host: &Host, python: &Path, servers: Option<Arc<Servers>>) -> Result<Self> {
        let (port, moto_port) = (Port::remembered(&host.dir, "aws")?, Port::any()?);
        let mut command = Command::new(python);
        command
            .args(["-I", "-m", "moto.server", "--host", "127.0.0.1", "--port", &moto_port.number().to_string()])
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_CONFIG_FILE", "/dev/null")
            .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
            .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
            .env("MOTO_RDS_SNAPSHOT_LIMIT", "1000000");
        let mut moto = host.spawn("moto", &mut command)?;
        moto.until(|| moto_port.accepts()).await?;
        let client = |region: &str| Client {
            authority: moto_port.address.to_string(),
            access_key: ACCESS_KEY.to_owned(),
            account: DEFAULT_ACCOUNT.to_owned(),
            region: region.to_owned(),
        };
        let mut networks = Vec::new();
        for region in REGIONS {
            networks.push(Network::find(&client(region)).await?);
        }
        let layer = Layer::new(client(REGIONS[0]), servers);
        let mut tasks = JoinSet::new();
        tasks.spawn(layer.clone().serve(TcpListener::bind(port.address).await?).map(drop));
        tasks.spawn(layer.keep_time());
        Ok(Self { _tasks: tasks, moto, _moto_port: moto_port, port, networks })
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("http://{}", self.port.address)
    }
}
