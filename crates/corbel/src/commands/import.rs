//! `corbel import`: objects that adopt what another tool manages.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow};
use corbel_api::{Object, TypeRef};
use corbel_authoring::Source;
use corbel_provider_tofu::{Imported, Installed, Provider, StateFile};

use crate::{
    offline::{self, Format, counted, note},
    table::one_line,
};

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// Turn the resources of an OpenTofu or Terraform state file into objects, with no secret value in them
    Tfstate {
        /// The state file; `-` is standard input
        file: PathBuf,
        /// Files and folders that hold the Providers; can be repeated [default: the cluster's]
        #[arg(long, value_name = "PATH")]
        providers: Vec<PathBuf>,
        /// The namespace to put into the objects
        #[arg(short, long)]
        namespace: Option<String>,
        /// How to print them
        #[arg(short, long, value_enum, default_value = "yaml")]
        output: Format,
    },
}

pub(crate) async fn run(Args::Tfstate { file, providers, namespace, output }: Args) -> Result<ExitCode> {
    let name = file.display().to_string();
    let source = Source::decode(&name, &read(&file).with_context(|| format!("cannot read {name}"))?);
    let state = StateFile::parse(source.text()).map_err(|why| anyhow!("{name}: {why}"))?;
    let mut installed = Vec::new();
    for provider in providers_in(&providers).await? {
        if provider["spec"]["source"].as_str().is_some_and(|source| state.uses(source)) {
            installed.push(Installed::of(&provider).await.with_context(|| format!("Provider {}", provider.name()))?);
        }
    }

    let (mut objects, mut left_out) = (Vec::new(), 0);
    for Imported { address, object, notes } in state.import(&mut installed, namespace.as_deref()).await {
        match object {
            Ok(object) => {
                notes.iter().for_each(|advice| note(&one_line(&format!("{address}: {advice}"))));
                objects.push(object);
            }
            Err(why) => {
                note(&one_line(&format!("error: {name}: {address} is left out: {why}")));
                left_out += 1;
            }
        }
    }
    output.print(&objects)?;
    note(&format!(
        "{}, and {left_out} left out. The provider config needs allowAdoption. Once they are Ready, remove the \
         resources from the state with `tofu state rm`.",
        counted(objects.len(), "object")
    ));
    Ok(offline::exit_code(left_out == 0))
}

fn read(file: &Path) -> std::io::Result<Vec<u8>> {
    if file != Path::new("-") {
        return std::fs::read(file);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

async fn providers_in(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let kind = TypeRef::of::<Provider>();
    if paths.is_empty() {
        let listed = async { anyhow::Ok(crate::cluster::connect().await?.api(&kind).await?.list(None, None).await?) };
        return listed.await.context("cannot read the cluster's Providers; --providers takes them from files");
    }
    Ok(offline::read_something(paths).into_objects()?.into_iter().filter(|it| it.type_ref() == kind).collect())
}
