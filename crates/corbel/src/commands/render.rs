//! `corbel render`: what claims become, offline.

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use corbel_api::{Object, TypeRef};
use corbel_authoring::{OFFLINE_INSTALLATION, Reach, Rendered, Report, read_paths};
use corbel_functions::FunctionArgs;
use serde_json::{Value, json};

use crate::{
    dependencies::{Dependencies, Versions},
    offline::{self, Format},
};

/// Not base64, so that masked output cannot be applied by mistake.
const MASK: &str = "(hidden)";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Claims, compositions, definitions and objects to look up: files and folders in any order; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// How to print the objects
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
    /// Resources that exist already, and their connection Secrets, as `kubectl get -o yaml` prints them
    #[arg(long, value_name = "FILE")]
    observed: Vec<PathBuf>,
    /// Also print the resources that wait for others, with `(known after apply)` for what those will give
    #[arg(long, conflicts_with = "observed")]
    placeholders: bool,
    /// The installation whose derived names to give
    #[arg(long, env = "CORBEL_INSTALLATION_ID", default_value = OFFLINE_INSTALLATION, value_name = "ID")]
    installation_id: String,
    /// Print the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    /// Repeat Crossplane's compositions until the composite stops changing, rather than make one pass
    #[arg(long)]
    settle: bool,
    /// Also print the context that Crossplane's pipelines leave
    #[arg(long)]
    include_context: bool,
    #[command(flatten)]
    functions: FunctionArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dependencies = Dependencies::of(&args.paths, Versions::Keep)?;
    let (project, mut reports) = offline::read_project(&args.paths, &dependencies.objects);
    reports.extend(dependencies.reports);
    let project = project.with_own_crds(offline::known_crds).with_functions(offline::functions(&args.functions)?);
    let observed = read_paths(&args.observed);
    reports.extend(observed.reports);
    let mut claims = Vec::new();
    if !reports.iter().any(Report::is_error) {
        let observed = observed.documents.into_iter().map(|document| document.object).collect();
        let reach = Reach { settles: args.settle, has_placeholders: args.placeholders };
        let (rendered, found) = project.render(&args.installation_id, observed, reach);
        reports.extend(found);
        reports.extend(rendered.iter().flat_map(|claim| claim.errors.iter().chain(&claim.warnings)).cloned());
        claims = rendered;
    }
    // Nothing is printed beside an error, since a part of the output could be taken for all of it.
    if !offline::show(reports) {
        return Ok(ExitCode::FAILURE);
    }
    ensure!(!claims.is_empty(), "there is nothing to render: give a claim, and a composition for its kind");

    let mut objects = Vec::new();
    for Rendered { claim, composite, resources, notes, context, holds_secrets, .. } in claims {
        for note in notes {
            offline::note(&format!("{} {}: {note}", claim.kind(), claim.key()));
        }
        objects.extend([claim].into_iter().chain(composite).map(Object::into_value));
        let hides = holds_secrets && !args.show_secrets;
        objects.extend(resources.into_iter().map(|(_, body)| if hides { masked(body) } else { body }));
        if args.include_context {
            objects.push(json!({"apiVersion": "render.crossplane.io/v1beta1", "kind": "Context", "fields": context}));
        }
    }
    args.output.print(&objects)?;
    Ok(ExitCode::SUCCESS)
}

fn masked(body: Value) -> Value {
    let object = Object::from(body);
    let is_secret = object.type_ref() == TypeRef::secret();
    let mut body = object.into_value();
    for field in ["data", "stringData"] {
        if let Some(Value::Object(data)) = body.get_mut(field).filter(|_| is_secret) {
            data.values_mut().for_each(|value| *value = MASK.into());
        }
    }
    body
}
