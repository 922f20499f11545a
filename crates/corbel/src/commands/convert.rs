//! `corbel convert`: Crossplane's definitions and compositions, rewritten as Corbel's.

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use corbel_authoring::{Conversion, Proof, Report};
use corbel_crossplane::convert::Options;
use corbel_functions::FunctionArgs;

use crate::offline::{self, counted};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// XRDs, Compositions, EnvironmentConfigs, and claims to prove the result on: files and folders in any order
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Define the composite's kind, also where the XRD offers a claim
    #[arg(long)]
    composite: bool,
    /// Put NAMESPACE-NAME of the claim where the composite's name was used, rather than its name alone
    #[arg(long)]
    qualify_names: bool,
    #[command(flatten)]
    functions: FunctionArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let installed = offline::own_crds();
    let (project, mut reports) = offline::read_project(&args.paths, &installed);
    let project = project.with_functions(offline::functions(&args.functions)?);
    let options = Options { keeps_composite: args.composite, qualifies_names: args.qualify_names };
    let is_read = !reports.iter().any(Report::is_error);
    let conversion = if is_read { project.convert(options, &installed) } else { Conversion::default() };
    reports.extend(conversion.reports);
    let is_whole = offline::show(reports);
    ensure!(!is_whole || !conversion.yaml.is_empty(), "there is nothing to convert: give an XRD and its Compositions");
    for Proof { claim, composition, resources: [first, later], is_equal } in &conversion.proofs {
        let verdict = match is_equal {
            true => format!("equal, with {} at first and {later} once they exist", counted(*first, "resource")),
            false => "NOT proved equal".to_owned(),
        };
        offline::note(&format!("{claim} with {composition}: {verdict}"));
    }
    offline::print(&conversion.yaml)?;
    Ok(offline::exit_code(is_whole && conversion.proofs.iter().all(|proof| proof.is_equal)))
}
