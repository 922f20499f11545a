//! A test's remote control for the emulated AWS.

use anyhow::{Context, Result};
use http::Request;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::{Call, Scope};
use super::http::{Client, send};
use super::params::Params;
use super::rds::Kind;
use super::refusal::Refusal;
use super::xml::to_json;
use super::{DEFAULT_ACCOUNT, Network};
use crate::Info;

/// No bucket can have this name.
pub(super) const CONTROL_PATH: &str = "/_sandbox";

/// Calls with this access key stand for a person in the console: they are neither recorded nor disturbed.
pub(super) const CONSOLE: &str = "CONSOLE";

/// What can go wrong with a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fault {
    /// The service's throttling error.
    Throttle,
    /// The call takes effect, and the connection closes without a reply.
    LoseReply,
    /// The call is refused with this code and message.
    Error(String, String),
}

impl Fault {
    /// See [`Fault::Error`].
    pub fn error(code: &str, message: &str) -> Self {
        Self::Error(code.to_owned(), message.to_owned())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Injection {
    pub(super) scope: Scope,
    pub(super) action: String,
    pub(super) fault: Fault,
    pub(super) times: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    Calls(Scope),
    /// How many calls each service has had, however long ago.
    Counts,
    Inject(Injection),
    ClearFaults(Scope),
    RequireExternalId {
        role: String,
        external_id: String,
    },
    LimitSessions {
        role: String,
        seconds: u32,
    },
    Rds {
        account: String,
        region: String,
        id: String,
        event: Event,
    },
}

/// What happens to an RDS resource without a call.
#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Hold(String),
    Pause,
    StaleReads,
    Release,
    Maintenance,
    Autoscale(u32),
    MinorUpgrade(String),
    MoveEndpoint,
    Vanish,
    Afflict(Ailment),
}

/// What can be wrong with a database that calls itself available.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ailment {
    /// Its queued changes are accepted, begun and undone, with this event if there is one.
    UndoesChanges(Option<String>),
    /// Its replication is in this state, such as `terminated`.
    Replication(String),
    /// Its parameters are `failed-to-apply`.
    ParametersFailed,
    /// Its region has no room for the automated backups of another deleted database.
    BackupQuota,
}

/// Looks into a sandbox's AWS and disturbs it. An `id` may end in `*` for any ending.
#[derive(Clone, Debug)]
pub struct Aws(Client);

impl Aws {
    /// In the default account and `us-east-1`.
    pub fn of(sandbox: &Info) -> Result<Self> {
        let endpoint = sandbox.aws_endpoint.as_ref().context("this sandbox has no AWS")?;
        Ok(Self(Client {
            authority: endpoint.trim_start_matches("http://").to_owned(),
            access_key: CONSOLE.to_owned(),
            account: DEFAULT_ACCOUNT.to_owned(),
            region: "us-east-1".to_owned(),
        }))
    }

    /// The same, in another region.
    pub fn in_region(&self, region: &str) -> Self {
        Self(Client { region: region.to_owned(), ..self.0.clone() })
    }

    /// The same, in the account of an assumed role, or of an access key that is 12 digits.
    pub fn in_account(&self, account: &str) -> Self {
        Self(Client { account: account.to_owned(), ..self.0.clone() })
    }

    /// The calls that have been answered, oldest first.
    pub async fn calls(&self, scope: Scope) -> Result<Vec<Call>> {
        self.command(Command::Calls(scope)).await
    }

    /// The calls that can change a resource, refused ones included.
    pub async fn writes(&self, scope: Scope) -> Result<Vec<Call>> {
        Ok(self.calls(scope).await?.into_iter().filter(Call::is_write).collect())
    }

    /// Disturbs the next `times` calls of an action, which may end in `*`.
    pub async fn inject(&self, scope: Scope, action: &str, fault: Fault, times: u32) -> Result<()> {
        self.command(Command::Inject(Injection { scope, action: action.to_owned(), fault, times })).await
    }

    /// Drops what was injected with this scope.
    pub async fn clear_faults(&self, scope: Scope) -> Result<()> {
        self.command(Command::ClearFaults(scope)).await
    }

    /// Makes `AssumeRole` refuse this role to callers without the external id.
    pub async fn require_external_id(&self, role_arn: &str, external_id: &str) -> Result<()> {
        self.command(Command::RequireExternalId { role: role_arn.to_owned(), external_id: external_id.to_owned() })
            .await
    }

    /// Makes `AssumeRole` say that this role's credentials expire after so many seconds.
    pub async fn limit_sessions(&self, role_arn: &str, seconds: u32) -> Result<()> {
        self.command(Command::LimitSessions { role: role_arn.to_owned(), seconds }).await
    }

    /// Shows a database or snapshot in `status`, with that status's refusals. It need not exist yet.
    pub async fn hold(&self, id: &str, status: &str) -> Result<()> {
        self.event(id, Event::Hold(status.to_owned())).await
    }

    /// Keeps busy states from ending. The resource need not exist yet.
    pub async fn pause(&self, id: &str) -> Result<()> {
        self.event(id, Event::Pause).await
    }

    /// Makes describe calls show the resource as it is now, or not at all if it does not exist yet.
    pub async fn stale_reads(&self, id: &str) -> Result<()> {
        self.event(id, Event::StaleReads).await
    }

    /// Gives an instance or cluster an ailment. It need not exist yet.
    pub async fn afflict(&self, id: &str, ailment: Ailment) -> Result<()> {
        self.event(id, Event::Afflict(ailment)).await
    }

    /// Undoes [`hold`](Self::hold), [`pause`](Self::pause), [`stale_reads`](Self::stale_reads) and
    /// [`afflict`](Self::afflict) of the same `id`.
    pub async fn release(&self, id: &str) -> Result<()> {
        self.event(id, Event::Release).await
    }

    /// Applies the pending changes of an instance or cluster.
    pub async fn run_maintenance(&self, id: &str) -> Result<()> {
        self.event(id, Event::Maintenance).await
    }

    /// Grows an instance's storage.
    pub async fn autoscale(&self, id: &str, gib: u32) -> Result<()> {
        self.event(id, Event::Autoscale(gib)).await
    }

    /// Moves an instance or cluster to a later version.
    pub async fn upgrade_minor(&self, id: &str, version: &str) -> Result<()> {
        self.event(id, Event::MinorUpgrade(version.to_owned())).await
    }

    /// Gives an instance or cluster another address.
    pub async fn move_endpoint(&self, id: &str) -> Result<()> {
        self.event(id, Event::MoveEndpoint).await
    }

    /// Removes a resource at once, without a snapshot and despite any protection.
    pub async fn vanish(&self, id: &str) -> Result<()> {
        self.event(id, Event::Vanish).await
    }

    /// An RDS call from the console. The result has AWS's field names; every value is a string, and empty ones are null.
    pub async fn rds(&self, action: &str, params: &[(&str, &str)]) -> Result<Value> {
        Ok(to_json(&self.0.query("rds", action, &Params::of(params)).await?))
    }

    /// An EC2 call from the console.
    pub async fn ec2(&self, action: &str, params: &[(&str, &str)]) -> Result<Value> {
        Ok(to_json(&self.0.query("ec2", action, &Params::of(params)).await?))
    }

    /// An IAM call from the console.
    pub async fn iam(&self, action: &str, params: &[(&str, &str)]) -> Result<Value> {
        Ok(to_json(&self.0.query("iam", action, &Params::of(params)).await?))
    }

    /// A call to Systems Manager's parameter store from the console.
    pub async fn ssm(&self, action: &str, input: Value) -> Result<Value> {
        Ok(serde_json::from_slice(&self.0.json("ssm", action, input).await?)?)
    }

    /// A Secrets Manager call from the console.
    pub async fn secrets_manager(&self, action: &str, input: Value) -> Result<Value> {
        Ok(serde_json::from_slice(&self.0.json("secretsmanager", action, input).await?)?)
    }

    /// An SQS call from the console.
    pub async fn sqs(&self, action: &str, input: Value) -> Result<Value> {
        Ok(serde_json::from_slice(&self.0.json("sqs", action, input).await?).unwrap_or_default())
    }

    /// An S3 call from the console, such as `s3("GET", "BUCKET?versioning", "")`, and the body of its reply.
    pub async fn s3(&self, method: &str, path: &str, body: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.0.s3(method.parse()?, path, body.to_owned()).await?).into_owned())
    }

    /// The default VPC of this account and region.
    pub async fn network(&self) -> Result<Network> {
        Network::find(&self.0).await
    }

    /// A DB instance; null if there is none.
    pub async fn instance(&self, id: &str) -> Result<Value> {
        self.describe(Kind::Instance, id).await
    }

    /// A DB cluster; null if there is none.
    pub async fn cluster(&self, id: &str) -> Result<Value> {
        self.describe(Kind::Cluster, id).await
    }

    /// A DB snapshot; null if there is none.
    pub async fn snapshot(&self, id: &str) -> Result<Value> {
        self.describe(Kind::Snapshot, id).await
    }

    /// A DB cluster snapshot; null if there is none.
    pub async fn cluster_snapshot(&self, id: &str) -> Result<Value> {
        self.describe(Kind::ClusterSnapshot, id).await
    }

    /// A DB subnet group; null if there is none.
    pub async fn subnet_group(&self, name: &str) -> Result<Value> {
        self.describe(Kind::SubnetGroup, name).await
    }

    /// A DB parameter group; null if there is none.
    pub async fn parameter_group(&self, name: &str) -> Result<Value> {
        self.describe(Kind::ParameterGroup, name).await
    }

    async fn describe(&self, kind: Kind, id: &str) -> Result<Value> {
        match self.0.query("rds", &format!("Describe{}", kind.plural()), &[(kind.id_field(), id)].into()).await {
            Err(refusal) if refusal.code == kind.not_found(id).code => Ok(Value::Null),
            result => Ok(to_json(&result?)[kind.plural()][0].take()),
        }
    }

    async fn event(&self, id: &str, event: Event) -> Result<()> {
        let Client { account, region, .. } = self.0.clone();
        self.command(Command::Rds { account, region, id: id.to_owned(), event }).await
    }

    async fn command<T: DeserializeOwned>(&self, command: Command) -> Result<T> {
        let request =
            Request::post(CONTROL_PATH).header("host", &self.0.authority).body(serde_json::to_vec(&command)?.into())?;
        let reply = send(&self.0.authority, request).await?;
        Ok(serde_json::from_slice::<Result<T, Refusal>>(reply.body())??)
    }
}
