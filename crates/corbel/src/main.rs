//! The `corbel` command line.

mod catalog;
mod commands;
mod crds;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Run(commands::run::Args),
    /// Run a local sandbox: Kubernetes, PostgreSQL and an emulated AWS
    Dev(commands::dev::Args),
}

fn main() -> ExitCode {
    // An error means that a provider is installed already, which is all that is wanted.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let result = match Cli::parse().command {
        Command::Run(args) => block_on(commands::run::run(args)),
        Command::Dev(args) => block_on(commands::dev::run(args)),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Only commands that wait on the network pay for starting a runtime.
fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(command)
}
