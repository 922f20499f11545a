//! `corbel check`: finds mistakes before anything is applied.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Context;
use corbel_api::{ClaimDefinition, KindProfile, Object};
use corbel_authoring::Report;
use corbel_functions::FunctionArgs;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use serde_json::json;

use crate::{
    dependencies::{Dependencies, Versions},
    offline::{self, counted},
};

const PAGE_SIZE: u32 = 100;
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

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
    let client = kube::Client::try_default().await?;
    let mut objects = list(&client, &ApiResource::erase::<CustomResourceDefinition>(&())).await?;
    let providers = ApiResource::erase::<corbel_provider_tofu::Provider>(&());
    for kind in [ApiResource::erase::<ClaimDefinition>(&()), ApiResource::erase::<KindProfile>(&()), providers] {
        if objects.iter().any(|crd| crd.name() == format!("{}.{}", kind.plural, kind.group)) {
            match list(&client, &kind).await {
                // Their CRDs are enough for all but the providers' own validation.
                Err(error) if kind.kind == "Provider" => {
                    offline::note(&format!("warning: cannot read Providers: {error:#}"))
                }
                listed => objects.extend(listed?),
            }
        }
    }
    Ok(objects)
}

async fn list(client: &kube::Client, resource: &ApiResource) -> anyhow::Result<Vec<Object>> {
    let api = Api::<DynamicObject>::all_with(client.clone(), resource);
    let (mut objects, mut params) = (Vec::new(), ListParams::default().limit(PAGE_SIZE));
    loop {
        let page = tokio::time::timeout(PAGE_DEADLINE, api.list(&params)).await??;
        for item in page.items {
            // The items of a built-in kind's list do not say what they are.
            let mut object = json!(item);
            (object["apiVersion"], object["kind"]) = (json!(resource.api_version), json!(resource.kind));
            objects.push(object.into());
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(objects);
        }
    }
}
