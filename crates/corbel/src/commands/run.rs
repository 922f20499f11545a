//! `corbel run`: the controllers.

use std::{io::IsTerminal, net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::Context;
use corbel_controllers::{Webhook, WebhookOptions, legacy};
use corbel_runtime::Runtime;
use futures::FutureExt;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

/// Passes that are under way get this long to finish. Any of them may be cut short without harm.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Names this installation in derived names and cloud tags; keep it when a cluster is rebuilt
    #[arg(long, env = "CORBEL_INSTALLATION_ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    installation_id: String,
    /// Which controllers to run
    #[arg(long, value_delimiter = ',', default_value = "core,aws,postgres")]
    controllers: Vec<Controllers>,
    /// Manage this installation's cloud resources even where another cluster holds them
    #[arg(long)]
    take_over: bool,
    /// How often providers look at a settled resource, such as 30s or 5m
    #[arg(long, default_value = "1m", value_parser = parse_interval)]
    poll_interval: Duration,
    /// Also serve Crossplane's XRDs, Compositions and Usages, in its place
    #[arg(long)]
    crossplane: bool,
    #[command(flatten)]
    functions: corbel_functions::FunctionArgs,
    /// The namespace for Corbel's own objects, such as the conversion webhook's certificates
    #[arg(long, env = "CORBEL_NAMESPACE", default_value = "corbel-system")]
    namespace: String,
    /// Where the conversion webhook listens [default: a port on 127.0.0.1]
    #[arg(long, value_name = "IP:PORT")]
    webhook_address: Option<SocketAddr>,
    /// The Service whose port 443 leads to the webhook; without one, the API server is given its address
    #[arg(long, value_name = "NAME", requires = "webhook_address")]
    webhook_service: Option<String>,
    /// How long each of the webhook's certificates is valid
    #[arg(long, default_value = "2160h", value_parser = parse_lifetime, value_name = "TIME")]
    webhook_certificate_lifetime: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Controllers {
    /// Definitions, compositions and claims
    Core,
    /// Managed resources of aws.corbel.dev
    Aws,
    /// Managed resources of postgres.corbel.dev
    Postgres,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let filter = EnvFilter::try_from_env("CORBEL_LOG").unwrap_or_else(|_| EnvFilter::new("warn,corbel=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let client = kube::Client::try_default().await.context("found no cluster: set KUBECONFIG, or run in a pod")?;
    let functions = corbel_functions::Client::new(&args.functions).map_err(anyhow::Error::msg)?;
    if args.crossplane {
        legacy::ensure_crossplane_is_stopped(&client).await?;
    }
    let runtime = Runtime::new(client.clone(), &args.installation_id);
    let stop = CancellationToken::new();
    let mut tasks: JoinSet<anyhow::Result<()>> = JoinSet::new();
    if args.controllers.contains(&Controllers::Core) {
        let options = WebhookOptions {
            address: args.webhook_address,
            service: args.webhook_service.clone(),
            namespace: args.namespace.clone(),
            certificate_lifetime: args.webhook_certificate_lifetime,
        };
        let webhook = Webhook::start(runtime.clone(), options).await.context("cannot start the conversion webhook")?;
        let core = corbel_controllers::run(runtime.clone(), webhook, stop.clone());
        tasks.spawn(async { core.await.context("cannot start; `corbel export crd --corbel` prints Corbel's CRDs") });
    }
    if args.crossplane {
        let legacy = legacy::run(runtime.clone(), client.clone(), functions.clone(), stop.clone());
        tasks.spawn(async { Ok(legacy.await?) });
    }
    let options =
        corbel_provider::Options { take_over: args.take_over, poll_interval: args.poll_interval, stop: stop.clone() };
    if args.controllers.contains(&Controllers::Aws) {
        tasks.spawn(corbel_provider_aws::run(runtime.clone(), options.clone()).map(Ok));
    }
    if args.controllers.contains(&Controllers::Postgres) {
        tasks.spawn(corbel_provider_postgres::run(runtime.clone(), options.clone()).map(Ok));
    }
    tracing::info!(installation = args.installation_id, args.take_over, ?args.poll_interval, "started");

    tokio::select! {
        Some(ended) = tasks.join_next() => ended??,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    stop.cancel();
    if tokio::time::timeout(GRACE_PERIOD, tasks.join_all()).await.is_err() {
        tracing::warn!("stopped with passes under way");
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_interval(text: &str) -> anyhow::Result<Duration> {
    let interval: k8s_openapi::jiff::SignedDuration = text.parse()?;
    anyhow::ensure!(interval.is_positive(), "must be longer than zero");
    Ok(interval.unsigned_abs())
}

fn parse_lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = parse_interval(text)?;
    anyhow::ensure!((8..=87_600 * 3600).contains(&lifetime.as_secs()), "must be between 8s and 87600h");
    Ok(lifetime)
}
