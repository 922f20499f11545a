//! `corbel export`: what other tools need to know about a set of definitions.

mod argocd;
mod backstage;
mod definitions;
mod rbac;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use corbel_api::Object;
use corbel_authoring::{combined_json_schema, json_schema, served_schemas, to_yaml};
use serde_json::Value;

use crate::{
    offline::{self, Format, counted},
    reference,
};

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// Print the CRDs that definitions and Providers yield
    Crd {
        #[command(flatten)]
        kinds: Kinds,
        /// How to print them
        #[arg(short, long, value_enum, default_value = "yaml", conflicts_with = "out")]
        output: Format,
    },
    /// Print a JSON Schema of those kinds, for editors
    Schema(Kinds),
    /// Print a field reference of those kinds, as Markdown
    Docs(Kinds),
    /// Print the ClusterRoles that Corbel needs for definitions and compositions, and view and edit roles for claims
    Rbac(rbac::Args),
    /// Print a patch for argocd-cm with health scripts for Corbel's kinds and those of definitions
    Argocd(argocd::Args),
    /// Print a Backstage scaffolder template for each definition, and a catalog entity for each claim
    Backstage(backstage::Args),
}

#[derive(clap::Args)]
pub(crate) struct Kinds {
    /// Files and folders that hold definitions or Providers
    #[arg(required_unless_present = "corbel", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Include the kinds of Corbel and its providers
    #[arg(long)]
    corbel: bool,
    /// Write one file for each kind, or one page for each group, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args {
        Args::Crd { kinds, output } => kinds.export(|crds| export_crds(&kinds, crds, output)),
        Args::Schema(kinds) => kinds.export(|crds| export_schemas(&kinds, crds)),
        Args::Docs(kinds) => kinds.export(|crds| export_docs(&kinds, crds)),
        Args::Rbac(args) => rbac::run(&args),
        Args::Argocd(args) => argocd::run(&args),
        Args::Backstage(args) => backstage::run(&args),
    }
}

fn export_crds(kinds: &Kinds, crds: &[Value], output: Format) -> anyhow::Result<()> {
    let Some(folder) = &kinds.out else { return Ok(output.print(crds)?) };
    let name = |crd: &Value| format!("{}.yaml", crd["metadata"]["name"].as_str().unwrap_or_default());
    write_files(folder, crds.iter().map(|crd| (name(crd), to_yaml(crd))).collect())
}

fn export_schemas(kinds: &Kinds, crds: &[Value]) -> anyhow::Result<()> {
    let schemas: Vec<_> = crds.iter().flat_map(served_schemas).collect();
    let Some(folder) = &kinds.out else { return Ok(offline::print_json(&combined_json_schema(&schemas))?) };
    // This is the layout that kubeconform and the public catalogs of schemas use.
    let files = schemas.iter().map(|(kind, schema)| {
        let name = format!("{}/{}_{}.json", kind.group(), kind.kind.to_lowercase(), kind.version());
        (name, format!("{:#}\n", json_schema(kind, schema)))
    });
    write_files(folder, files.collect())
}

fn export_docs(kinds: &Kinds, crds: &[Value]) -> anyhow::Result<()> {
    let mut pages = reference::pages(crds);
    pages.extend(kinds.corbel.then(reference::reasons));
    match &kinds.out {
        None => Ok(offline::print(&pages.into_iter().map(|(_, page)| page).collect::<Vec<_>>().join("\n"))?),
        Some(folder) => write_files(folder, pages),
    }
}

impl Kinds {
    /// Hands the CRDs that were asked for to `export`, unless the files have errors to show.
    fn export(&self, export: impl FnOnce(&[Value]) -> anyhow::Result<()>) -> anyhow::Result<ExitCode> {
        let (project, providers, reports) = offline::read_project_with_providers(&self.paths, &offline::known_crds())?;
        let (mut crds, mistakes) = project.crds();
        if !offline::show([reports, mistakes].concat()) {
            return Ok(ExitCode::FAILURE);
        }
        crds.extend(providers.crds().into_iter().map(Object::into_value));
        ensure!(!crds.is_empty() || self.paths.is_empty(), "the files hold no ClaimDefinition");
        if self.corbel {
            crds.extend(offline::own_crds().into_iter().map(Object::into_value));
        }
        export(&crds)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_files(folder: &Path, files: Vec<(String, String)>) -> anyhow::Result<()> {
    for (name, content) in &files {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    offline::note(&format!("wrote {} to {}", counted(files.len(), "file"), folder.display()));
    Ok(())
}
