//! `corbel test`: runs the tests that are kept beside compositions.

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use corbel_authoring::{TestResult, TestRun, Verdict, run_tests};
use corbel_functions::FunctionArgs;

use super::check::installed;
use crate::{
    dependencies::{Dependencies, Versions},
    offline,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test files, folders to search for `*.test.yaml`, and files of CRDs or definitions
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Rewrite expectations that do not hold, and write those that are missing
    #[arg(long)]
    update: bool,
    /// Also take CRDs and definitions from the cluster of the current kubeconfig
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    functions: FunctionArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let functions = offline::functions(&args.functions)?;
    let dependencies = Dependencies::of(&args.paths, Versions::Keep)?;
    let installed = [installed(args.cluster)?, dependencies.objects].concat();
    let TestRun { results, reports } = run_tests(&args.paths, &installed, &functions, args.update);
    ensure!(!results.is_empty() || !reports.is_empty(), "there are no `*.test.yaml` files under these paths");
    let is_fine = offline::show([dependencies.reports, reports].concat());
    for TestResult { file, name, verdict } in &results {
        let word = match verdict {
            Verdict::Passed => "ok",
            Verdict::Failed => "FAILED",
            Verdict::Updated => "updated",
        };
        offline::print(&format!("{word:<7} {file}: {name}\n"))?;
    }
    let count = |verdict| results.iter().filter(|result| result.verdict == verdict).count();
    let [passed, failed, updated] = [Verdict::Passed, Verdict::Failed, Verdict::Updated].map(count);
    let updated = if args.update { format!(", {updated} updated") } else { String::new() };
    offline::print(&format!("{passed} passed, {failed} failed{updated}\n"))?;
    Ok(offline::exit_code(is_fine && failed == 0))
}
