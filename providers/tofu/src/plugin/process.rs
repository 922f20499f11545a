//! Starting a provider, and the gRPC channel to it.

use std::{collections::BTreeMap, path::Path, process::Stdio, time::Duration};

use corbel_runtime::with_causes;
use http::uri::PathAndQuery;
use parking_lot::Mutex;
use prost::Message;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};
use tonic::{
    Code, Request, Status, Streaming,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::{Failure, messages::Empty};

/// The protocol's handshake. It is no secret: it tells a provider that a person has not run it by mistake.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const START_DEADLINE: Duration = Duration::from_secs(120);
const LONGEST_HANDSHAKE: u64 = 4096;
const LARGEST_MESSAGE: usize = 64 << 20;

/// All that a process gets beyond its own folder.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) readable: Vec<String>,
}

/// A running provider. It is killed when dropped.
pub(crate) struct Plugin {
    child: Mutex<Child>,
    channel: Channel,
    pub(super) protocol: u32,
    _home: TempDir,
}

impl Plugin {
    /// Starts `program` by way of this binary's `confine` command. `type_name` is the provider's, such as `aws`.
    pub(crate) async fn start(program: &Path, type_name: &str, given: &Surroundings) -> Result<Self, Failure> {
        let failed = |cause: String| Failure::Lost(format!("{} does not start: {cause}", program.display()));
        let home = tempfile::Builder::new().prefix("corbel-tofu-").tempdir().map_err(|it| failed(it.to_string()))?;
        let own_log = format!("TF_LOG_PROVIDER_{}", type_name.to_uppercase().replace('-', "_"));
        let mut child = Command::new(std::env::current_exe().map_err(|error| failed(error.to_string()))?)
            .args(["confine", &std::process::id().to_string()])
            .arg(program)
            .args(&given.readable)
            .env_clear()
            // Most of a provider's heap is its schemas, which Go's collector would otherwise walk three times as often.
            .env("GOGC", "300")
            // It mostly waits for its cloud, and further threads spend a fifth more CPU on looking for work.
            .env("GOMAXPROCS", "1")
            .envs(&given.env)
            .envs(["HOME", "TMPDIR", "PLUGIN_UNIX_SOCKET_DIR"].map(|name| (name, home.path())))
            .envs(["TF_LOG_SDK", &own_log].map(|name| (name, "off")))
            .envs([("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE), ("PLUGIN_PROTOCOL_VERSIONS", "5,6")])
            .current_dir(home.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            // Its log has secret values in clear.
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| failed(error.to_string()))?;

        let mut output = BufReader::new(child.stdout.take().ok_or_else(|| failed("it has no output".to_owned()))?);
        let mut line = String::new();
        let read = timeout(START_DEADLINE, (&mut output).take(LONGEST_HANDSHAKE).read_line(&mut line)).await;
        read.map_err(|_| failed("it does not answer".to_owned()))?.map_err(|error| failed(error.to_string()))?;
        let (protocol, socket) = match line.trim_end().split('|').collect::<Vec<_>>()[..] {
            ["1", "5", "unix", socket, "grpc", ..] => (5, socket),
            ["1", "6", "unix", socket, "grpc", ..] => (6, socket),
            [""] => return Err(failed("it has ended without a word".to_owned())),
            _ => return Err(failed(format!("it says {:?}, which is not protocol 5 or 6", line.trim_end()))),
        };
        let endpoint = Endpoint::from_shared(format!("unix://{socket}")).map_err(|it| failed(with_causes(&it)))?;
        let channel = endpoint.connect().await.map_err(|error| failed(with_causes(&error)))?;
        let plugin = Self { child: Mutex::new(child), channel, protocol, _home: home };

        // A provider that prints would block once nobody reads.
        let printed =
            open_stream::<_, Empty>(plugin.channel.clone(), "/plugin.GRPCStdio/StreamStdio".to_owned(), Empty {});
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        tokio::spawn(async move {
            let Ok(mut printed) = printed.await else { return };
            while let Ok(Some(_)) = printed.message().await {}
        });
        Ok(plugin)
    }

    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.child.lock().try_wait(), Ok(None))
    }

    /// `method` is its name in protocol 6.
    pub(super) async fn call<Q, A>(&self, method: &str, request: Q) -> Result<A, Failure>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.unary(method, request).await.map_err(lost)
    }

    /// An older provider that lacks the method gives the empty reply.
    pub(super) async fn call_if_implemented<A>(&self, method: &str) -> Result<A, Failure>
    where
        A: Message + Default + 'static,
    {
        match self.unary(method, Empty {}).await {
            Err(status) if status.code() == Code::Unimplemented => Ok(A::default()),
            reply => reply.map_err(lost),
        }
    }

    async fn unary<Q, A>(&self, method: &str, request: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        tracing::debug!(method, "provider call");
        let mut grpc = ready(self.channel.clone()).await?;
        let reply = grpc.unary(Request::new(request), path(self.path_of(method))?, ProstCodec::default()).await;
        Ok(reply?.into_inner())
    }

    pub(super) async fn stream<Q, A>(&self, method: &str, request: Q) -> Result<Streaming<A>, Failure>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        open_stream(self.channel.clone(), self.path_of(method), request).await.map_err(lost)
    }

    fn path_of(&self, method: &str) -> String {
        let method = match (self.protocol, method) {
            (5, "GetProviderSchema") => "GetSchema",
            (5, "ValidateProviderConfig") => "PrepareProviderConfig",
            (5, "ConfigureProvider") => "Configure",
            (5, "ValidateResourceConfig") => "ValidateResourceTypeConfig",
            (5, "StopProvider") => "Stop",
            _ => method,
        };
        format!("/tfplugin{}.Provider/{method}", self.protocol)
    }
}

async fn open_stream<Q, A>(channel: Channel, method: String, request: Q) -> Result<Streaming<A>, Status>
where
    Q: Message + 'static,
    A: Message + Default + 'static,
{
    let mut grpc = ready(channel).await?;
    let reply = grpc.server_streaming(Request::new(request), path(method)?, ProstCodec::default()).await;
    Ok(reply?.into_inner())
}

async fn ready(channel: Channel) -> Result<Grpc<Channel>, Status> {
    let mut grpc = Grpc::new(channel).max_decoding_message_size(LARGEST_MESSAGE);
    grpc.ready().await.map_err(|error| Status::unavailable(with_causes(&error)))?;
    Ok(grpc)
}

fn path(text: String) -> Result<PathAndQuery, Status> {
    PathAndQuery::try_from(text).map_err(|error| Status::internal(error.to_string()))
}

pub(super) fn lost(status: Status) -> Failure {
    Failure::Lost(format!("the provider's process did not answer: {}", status.message()))
}
