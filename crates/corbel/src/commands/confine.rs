//! `corbel confine`: how Corbel starts an OpenTofu provider. Between fork and exec, only unsafe code could do this.

use std::{path::PathBuf, process::ExitCode};

use crate::offline::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    parent: u32,
    program: PathBuf,
    #[arg(allow_hyphen_values = true)]
    readable: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let Err(error) = corbel_provider_tofu::confine(args.parent, &args.program, &args.readable);
    // The parent reads only this, in the place of the handshake.
    print(&format!("{error}\n"))?;
    Ok(ExitCode::FAILURE)
}
