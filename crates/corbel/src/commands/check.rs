//! `corbel check`: finds mistakes before anything is applied.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use corbel_api::{ClaimDefinition, KindProfile, Object, TypeRef};
use corbel_authoring::Report;
use corbel_functions::FunctionArgs;
use corbel_runtime::Error;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::json;

use crate::{
    dependencies::{Dependencies, Versions},
    offline::{self, counted},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders, in any order; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print what was found
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
    /// Also take CRDs and definitions from the cluster of the current kubeconfig
    #[arg(long)]
    cluster: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    functions: FunctionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// With excerpts, on standard error
    Text,
    /// One object, on standard output
    Json,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dependencies = Dependencies::of(&args.paths, Versions::Keep)?;
    let installed = [installed(args.cluster)?, dependencies.objects].concat();
    let (project, mut providers, mut reports) = offline::read_project_with_providers(&args.paths, &installed)?;
    reports.extend(dependencies.reports);
    let project = project.with_functions(offline::functions(&args.functions)?);
    reports.extend(project.check());
    reports.extend(providers.validate(project.documents()));
    Report::sort(&mut reports);

    let (objects, errors) = (project.documents().len(), reports.iter().filter(|report| report.is_error()).count());
    let warnings = reports.len() - errors;
    match args.output {
        Output::Text => {
            offline::show(reports);
            let counts = [(objects, "object"), (errors, "error"), (warnings, "warning")];
            let [objects, errors, warnings] = counts.map(|(count, noun)| counted(count, noun));
            offline::print(&format!("checked {objects}: {errors}, {warnings}\n"))?;
        }
        Output::Json => {
            let diagnostics: Vec<_> = reports.iter().map(Report::to_json).collect();
            let result =
                json!({"objects": objects, "errors": errors, "warnings": warnings, "diagnostics": diagnostics});
            offline::print_json(&result)?;
        }
    }
    Ok(offline::exit_code(errors == 0 && !(args.strict && warnings > 0)))
}

/// Corbel's own CRDs, and if asked for those of the cluster, with its definitions, profiles and Providers.
pub(super) fn installed(in_cluster: bool) -> anyhow::Result<Vec<Object>> {
    let mut installed = offline::known_crds();
    if in_cluster {
        let listed = tokio::runtime::Runtime::new()?.block_on(installed_in_cluster());
        installed.extend(listed.context("cannot read the cluster's CRDs and definitions")?);
    }
    Ok(installed)
}

async fn installed_in_cluster() -> anyhow::Result<Vec<Object>> {
    let cluster = crate::cluster::connect().await?;
    let list = async |kind: TypeRef| match async { cluster.api(&kind).await?.list(None, None).await }.await {
        Err(Error::NotServed(_)) => Ok(Vec::new()),
        listed => listed,
    };
    let mut objects = list(TypeRef::of::<CustomResourceDefinition>()).await?;
    objects.extend(match list(TypeRef::of::<ClaimDefinition>()).await {
        Err(Error::Forbidden(_)) => cluster.published_definitions().await?,
        listed => listed?,
    });
    objects.extend(list(TypeRef::of::<KindProfile>()).await?);
    match list(TypeRef::of::<corbel_provider_tofu::Provider>()).await {
        Ok(providers) => objects.extend(providers),
        // Their CRDs are enough for all but the providers' own validation.
        Err(error) => offline::note(&format!("warning: cannot read Providers: {error}")),
    }
    Ok(objects)
}
