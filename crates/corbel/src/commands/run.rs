//! `corbel run`: the controllers.

use std::process::ExitCode;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Names this installation in derived names and cloud tags; keep it when a cluster is rebuilt
    #[arg(long, env = "CORBEL_INSTALLATION_ID")]
    installation_id: String,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!(
        "installation {}: no controller serves the {} CRDs yet",
        args.installation_id,
        crate::crds::all().len()
    )
}
