//! The `corbel` command line.

mod catalog;
mod cluster;
mod commands;
mod crds;
mod dependencies;
mod offline;
mod operations;
mod reference;
mod table;
mod tofu;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A pass is mostly small JSON trees, on which the C library's allocator spends a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each thread's heap costs about 2 MiB, on nodes with dozens of cores too, and the API server needs nine times the CPU.
const MOST_THREADS: usize = 4;

/// Turns short claims into running infrastructure, and keeps it so.
#[derive(Parser)]
#[command(name = "corbel", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controllers against the current kubeconfig, or in a pod
    Run(Box<commands::run::Args>),
    /// List claims, with their states and revisions
    List(commands::list::Args),
    /// List what needs a person: stalled, waiting, held, pending, stuck, released or leaked
    Status(commands::status::Args),
    /// Show what has happened to a claim, and through which change
    History(commands::history::Args),
    /// Show what can be claimed here, with fields, compositions and an example
    Apis(commands::apis::Args),
    /// Show the fleet in a browser, with your own rights
    Ui(commands::ui::Args),
    /// Start the sandbox and turn two claims into databases
    Demo(commands::demo::Args),
    /// Run a local sandbox: Kubernetes, PostgreSQL and an emulated AWS
    Dev(commands::dev::Args),
    /// Print claims with the resources that they become, offline
    Render(commands::render::Args),
    /// Find mistakes in definitions, compositions and claims, offline
    Check(commands::check::Args),
    /// Run the `*.test.yaml` files beside compositions
    Test(commands::test::Args),
    /// Print a claim's live resources and why it is not Ready, or find whose a resource is
    Trace(commands::trace::Args),
    /// Show what applying files would do to every claim, and write nothing
    Plan(commands::plan::Args),
    /// Follow and steer the rollout of a composition's latest revision
    #[command(subcommand)]
    Rollout(commands::rollout::Args),
    /// List held resources and changes that would erase data, or consent to them or to a replacement
    Approve(commands::approve::Args),
    /// List what deleted claims have left, or delete it for good
    #[command(subcommand)]
    Retained(commands::retained::Args),
    /// Rewrite Crossplane's XRDs and Compositions as Corbel's own, and prove the result
    Convert(commands::convert::Args),
    /// Take a cluster over from Crossplane, or give it back
    Migrate(commands::migrate::Args),
    /// Build and publish packages of definitions and compositions
    #[command(subcommand)]
    Package(commands::package::Args),
    /// Print objects that adopt what another tool manages
    #[command(subcommand)]
    Import(commands::import::Args),
    /// Write a new definition, with a composition, a claim and a test
    Init(commands::init::Args),
    /// Print CRDs, or JSON Schemas for editors
    #[command(subcommand)]
    Export(commands::export::Args),
    /// Print a shell completion script
    Completions(commands::completions::Args),
    /// Become an OpenTofu provider's program, with no access to Corbel's files
    #[command(hide = true)]
    Confine(commands::confine::Args),
}

fn main() -> ExitCode {
    // An error means that a provider is installed already, which is all that is wanted.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let result = match Cli::parse().command {
        Command::Run(args) => block_on(commands::run::run(*args)),
        Command::List(args) => block_on(commands::list::run(args)),
        Command::History(args) => block_on(commands::history::run(args)),
        Command::Apis(args) => block_on(commands::apis::run(args)),
        Command::Status(args) => block_on(commands::status::run(args)),
        Command::Ui(args) => block_on(commands::ui::run(args)),
        Command::Demo(args) => block_on(commands::demo::run(args)),
        Command::Dev(args) => block_on(commands::dev::run(args)),
        Command::Check(args) => commands::check::run(args),
        Command::Render(args) => commands::render::run(args),
        Command::Test(args) => commands::test::run(args),
        Command::Trace(args) => block_on(commands::trace::run(args)),
        Command::Plan(args) => commands::plan::run(args),
        Command::Rollout(args) => block_on(commands::rollout::run(args)),
        Command::Approve(args) => block_on(commands::approve::run(args)),
        Command::Retained(args) => block_on(commands::retained::run(args)),
        Command::Convert(args) => commands::convert::run(args),
        Command::Migrate(args) => block_on(commands::migrate::run(args)),
        Command::Package(args) => commands::package::run(args),
        Command::Import(args) => block_on(commands::import::run(args)),
        Command::Confine(args) => commands::confine::run(&args),
        Command::Init(args) => commands::init::run(args),
        Command::Export(args) => commands::export::run(args),
        Command::Completions(args) => commands::completions::run(args),
    };
    result.unwrap_or_else(|error| {
        offline::note(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// Only commands that wait on the network pay for starting a runtime.
fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        runtime.worker_threads(std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));
    }
    runtime.enable_all().build()?.block_on(command)
}
