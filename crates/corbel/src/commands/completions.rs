//! `corbel completions`: a script that completes commands and flags.

use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell to write the script for
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "corbel", &mut script);
    crate::offline::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
