//! `corbel run`: the controllers.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{Context, anyhow};
use corbel_controllers::{Webhook, WebhookOptions, legacy};
use corbel_runtime::{Election, Lease, Runtime, Shard};
use futures::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, OptionFuture, try_join_all},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::operations::{endpoints::Endpoints, logs, traces};

/// Passes that are under way get this long to finish. Any of them may be cut short without harm.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// The same where a standby is waiting.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Names this installation in derived names and cloud tags; keep it when a cluster is rebuilt
    #[arg(long, env = "CORBEL_INSTALLATION_ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    installation_id: String,
    /// Which controllers to run [default: all, or core for a shard; packages only with --crossplane]
    #[arg(long, value_delimiter = ',')]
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
    /// With --crossplane: stand by while Crossplane's Lease exists, until `corbel migrate --apply`
    #[arg(long, requires = "crossplane")]
    standby: bool,
    #[command(flatten)]
    packages: PackageArgs,
    #[command(flatten)]
    functions: corbel_functions::FunctionArgs,
    /// The namespace for Corbel's own objects, such as Leases and the conversion webhook's certificates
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
    /// Work only while holding a Lease, so that further replicas can stand by
    #[arg(long)]
    leader_elect: bool,
    /// How long a standby waits for a leader that has stopped renewing
    #[arg(long, default_value = "15s", value_parser = parse_term, value_name = "TIME", requires = "leader_elect")]
    lease_duration: Duration,
    /// Serve only what is labelled corbel.dev/shard=NAME; without --controllers, only claims
    #[arg(long, value_name = "NAME", value_parser = parse_name, requires = "leader_elect", conflicts_with = "crossplane")]
    shard: Option<String>,
    /// Create and update children as the ServiceAccount of this name in their claim's namespace
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    impersonate: Option<String>,
    /// Where to serve /metrics, /healthz and /readyz [default: nowhere]
    #[arg(long, value_name = "IP:PORT")]
    metrics_address: Option<SocketAddr>,
    /// How to write the log; CORBEL_LOG sets its levels
    #[arg(long, env = "CORBEL_LOG_FORMAT", default_value = "text")]
    log_format: logs::Format,
    /// An OTLP/HTTP collector to send traces to, such as http://collector:4318
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", value_name = "URL", value_parser = traces::parse_endpoint)]
    otlp_endpoint: Option<axum::http::Uri>,
}

#[derive(clap::Args)]
struct PackageArgs {
    /// Where packages' pods, certificates and pull secrets are
    #[arg(long, default_value = "crossplane-system", value_parser = parse_name, value_name = "NAME")]
    packages_namespace: String,
    /// How long the certificate of a package's pod is valid; the pod restarts after two thirds of that
    #[arg(long, default_value = "8760h", value_parser = parse_lifetime, value_name = "TIME")]
    package_certificate_lifetime: Duration,
    /// Which installed packages are moved to the version that another depends on
    #[arg(long, value_enum, default_value = "own", value_name = "WHICH")]
    dependency_changes: DependencyChanges,
    /// The managed resource definitions that a new cluster activates, as patterns; empty for none
    #[arg(long, default_value = "*", value_delimiter = ',', value_name = "PATTERNS")]
    default_activations: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DependencyChanges {
    /// Upgrade those that were installed as dependencies
    Own,
    /// Upgrade any
    Upgrades,
    /// Upgrade or downgrade any
    All,
}

impl PackageArgs {
    fn options(&self) -> corbel_packages::Options {
        corbel_packages::Options {
            namespace: self.packages_namespace.clone(),
            certificate_lifetime: self.package_certificate_lifetime,
            dependency_changes: match self.dependency_changes {
                DependencyChanges::Own => corbel_packages::DependencyChanges::Own,
                DependencyChanges::Upgrades => corbel_packages::DependencyChanges::Upgrades,
                DependencyChanges::All => corbel_packages::DependencyChanges::All,
            },
            default_activations: self.default_activations.iter().filter(|it| !it.is_empty()).cloned().collect(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Controllers {
    /// Definitions, compositions and claims
    Core,
    /// Managed resources of aws.corbel.dev
    Aws,
    /// Managed resources of postgres.corbel.dev
    Postgres,
    /// OpenTofu providers, and their managed resources
    Tofu,
    /// Crossplane's Providers, Functions and Configurations
    Packages,
}

pub(crate) async fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.controllers.is_empty() {
        let providers =
            [Controllers::Aws, Controllers::Postgres, Controllers::Tofu].into_iter().filter(|_| args.shard.is_none());
        args.controllers = [Controllers::Core]
            .into_iter()
            .chain(providers)
            .chain(args.crossplane.then_some(Controllers::Packages))
            .collect();
    } else if args.shard.is_some() && args.controllers.contains(&Controllers::Packages) {
        let message = "--shard cannot run packages, which are not sharded\n";
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let traces = args.otlp_endpoint.as_ref().map(traces::start).transpose()?;
    logs::init(args.log_format, traces.as_ref())?;
    let result = serve(&args).await;
    // Spans are not worth a failure, nor much waiting.
    let _ = traces.map(|traces| traces.shutdown_with_timeout(FAREWELL));
    match (result, args.log_format) {
        (Ok(()), _) => Ok(ExitCode::SUCCESS),
        (Err(error), logs::Format::Text) => Err(error),
        (Err(error), logs::Format::Json) => {
            tracing::error!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
    }
}

async fn serve(args: &Args) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut config = kube::Config::infer().await.context("found no cluster: set KUBECONFIG, or run in a pod")?;
    let client = kube::Client::try_from(config.clone())?;
    config.default_retry = false;
    let options = corbel_runtime::Options {
        shard: args.leader_elect.then(|| Shard::new(args.shard.as_deref(), &args.namespace)),
        impersonate: args.impersonate.clone(),
    };
    let runtime = Runtime::with_options(config.try_into()?, &args.installation_id, options);
    let endpoints = Endpoints::start(runtime.clone(), args.metrics_address).await?;
    let election = args.leader_elect.then(|| Election::new(runtime.clone(), &args.namespace, args.lease_duration));
    let stop = CancellationToken::new();
    let webhook = start_webhook(args, &runtime).await?;

    let mut tasks = JoinSet::new();
    for (lease, work) in controllers(args, &runtime, &client, webhook.clone(), &stop).await? {
        tasks.spawn(lead(election.clone(), lease, stop.clone(), work));
    }
    let identity = election.as_ref().map(Election::identity);
    tracing::info!(installation = args.installation_id, identity, args.shard, args.take_over, ?args.poll_interval, "started");

    let result = tokio::select! {
        Some(ended) = tasks.join_next() => ended?,
        Some(how) = OptionFuture::from(election.as_ref().map(Election::lost)) => {
            Err(anyhow!("{how}, so this process has stopped writing"))
        }
        never = endpoints.report_ready(&client) => match never {},
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    endpoints.report_stopping();
    stop.cancel();
    // An OpenTofu provider that is cut off would lose the id of what it is creating.
    let is_brief = election.is_some() && !args.controllers.contains(&Controllers::Tofu);
    let grace = if is_brief { FAREWELL } else { GRACE_PERIOD };
    if result.is_ok() && timeout(grace, tasks.join_all()).await.is_err() {
        tracing::warn!("stopped with passes under way");
    }
    if let Some(election) = election
        && timeout(GRACE_PERIOD, election.resign()).await.is_err()
    {
        tracing::warn!("the API server did not answer, so the Leases are left to lapse");
    }
    // Last, since the passes need it and a standby should not wait for it.
    if let Some(webhook) = webhook.filter(|_| result.is_ok()) {
        webhook.drain().await;
    }
    result
}

/// Every replica of core's default shard serves it, a standby too.
async fn start_webhook(args: &Args, runtime: &Runtime) -> anyhow::Result<Option<Webhook>> {
    if !args.controllers.contains(&Controllers::Core) || args.shard.is_some() {
        return Ok(None);
    }
    let options = WebhookOptions {
        address: args.webhook_address,
        service: args.webhook_service.clone(),
        namespace: args.namespace.clone(),
        certificate_lifetime: args.webhook_certificate_lifetime,
    };
    Webhook::start(runtime.clone(), options).await.map(Some).context("cannot start the conversion webhook")
}

type Work = BoxFuture<'static, anyhow::Result<()>>;

/// Each group of controllers, not yet running, under the name of its Lease.
async fn controllers(
    args: &Args,
    runtime: &Runtime,
    client: &kube::Client,
    webhook: Option<Webhook>,
    stop: &CancellationToken,
) -> anyhow::Result<Vec<(String, Work)>> {
    let functions = corbel_functions::Client::new(&args.functions)?;
    let lacks_crds = |error: corbel_runtime::Error| {
        anyhow!(error).context("cannot start; `corbel export crd --corbel` prints Corbel's CRDs")
    };
    let mut core: Vec<Work> = Vec::new();
    let crossplane = legacy::CrossplanesLease::new(client.clone(), args.packages.packages_namespace.clone());
    if args.crossplane && !args.standby {
        crossplane.ensure_free().await?;
    }
    if args.controllers.contains(&Controllers::Core) && args.shard.is_some() {
        core.push(
            corbel_controllers::run_shard(runtime.clone(), functions.clone(), stop.clone()).map_err(lacks_crds).boxed(),
        );
    } else if let Some(webhook) = webhook.clone() {
        core.push(
            corbel_controllers::run(runtime.clone(), webhook, functions.clone(), stop.clone())
                .map_err(lacks_crds)
                .boxed(),
        );
    }
    if args.crossplane {
        let (runtime, lease) = (runtime.clone(), crossplane.clone());
        let serve = move |stop| legacy::run(runtime.clone(), lease.clone(), functions.clone(), webhook.clone(), stop);
        if args.standby {
            let gives_way =
                |ended| if matches!(ended, Err(legacy::Error::CrossplaneIsRunning { .. })) { Ok(()) } else { ended };
            let turn = move |stop| serve(stop).map(gives_way);
            core.push(legacy::while_crossplane_is_away(crossplane.clone(), stop.clone(), turn).err_into().boxed());
        } else {
            core.push(serve(stop.clone()).err_into().boxed());
        }
    }

    let (mut groups, shard) = (Vec::new(), args.shard.as_deref());
    if args.controllers.contains(&Controllers::Packages) {
        let (runtime, options) = (runtime.clone(), args.packages.options());
        let turn = move |stop| corbel_packages::run(runtime.clone(), options.clone(), stop).map(Ok);
        groups.push((
            Lease::name_of("packages", None),
            legacy::while_crossplane_is_away(crossplane.clone(), stop.clone(), turn).boxed(),
        ));
    }
    if !core.is_empty() {
        groups.push((Lease::name_of("core", shard), try_join_all(core).map_ok(drop).boxed()));
    }
    let options =
        corbel_provider::Options { take_over: args.take_over, poll_interval: args.poll_interval, stop: stop.clone() };
    if args.controllers.contains(&Controllers::Aws) {
        let work = corbel_provider_aws::kinds().run(Default::default(), runtime.clone(), options.clone());
        groups.push((Lease::name_of("aws", shard), work.map(Ok).boxed()));
    }
    if args.controllers.contains(&Controllers::Tofu) {
        let work = corbel_provider_tofu::run(runtime.clone(), options.clone(), args.namespace.clone());
        groups.push((Lease::name_of("tofu", shard), work.map(Ok).boxed()));
    }
    if args.controllers.contains(&Controllers::Postgres) {
        let work = corbel_provider_postgres::kinds().run(Default::default(), runtime.clone(), options);
        groups.push((Lease::name_of("postgres", shard), work.map(Ok).boxed()));
    }
    Ok(groups)
}

/// Does `work` once this process holds the Lease, or at once if there is no election.
async fn lead(election: Option<Election>, lease: String, stop: CancellationToken, work: Work) -> anyhow::Result<()> {
    if let Some(election) = election {
        let Some(won) = stop.run_until_cancelled(election.win(&lease)).await else { return Ok(()) };
        won.with_context(|| format!("cannot take the Lease {lease}"))?;
    }
    Election::fenced(work).await
}

fn parse_name(text: &str) -> anyhow::Result<String> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    let fits = (1..=63).contains(&text.len()) && text.trim_matches('-') == text;
    anyhow::ensure!(is_plain && fits, "must be up to 63 lower-case letters, digits and inner hyphens");
    Ok(text.to_owned())
}

fn parse_term(text: &str) -> anyhow::Result<Duration> {
    let term = parse_interval(text)?;
    anyhow::ensure!(
        term.subsec_nanos() == 0 && (3..=3600).contains(&term.as_secs()),
        "must be whole seconds, from 3s to 1h"
    );
    Ok(term)
}

pub(super) fn parse_interval(text: &str) -> anyhow::Result<Duration> {
    let interval: k8s_openapi::jiff::SignedDuration = text.parse()?;
    anyhow::ensure!(interval.is_positive(), "must be longer than zero");
    Ok(interval.unsigned_abs())
}

fn parse_lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = parse_interval(text)?;
    anyhow::ensure!((8..=87_600 * 3600).contains(&lifetime.as_secs()), "must be between 8s and 87600h");
    Ok(lifetime)
}
