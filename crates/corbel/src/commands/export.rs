//! `corbel export`: CRDs for clusters, JSON Schemas for editors, and a field reference for people.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use corbel_api::Object;
use corbel_engine::{combined_json_schema, json_schema, served_schemas, to_yaml};
use serde_json::Value;

use crate::{
    offline::{self, Format, counted},
    reference,
};

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// Print the CRDs that definitions yield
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
}

#[derive(clap::Args)]
pub(crate) struct Kinds {
    /// Files and folders that hold definitions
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
    let (Args::Crd { kinds, .. } | Args::Schema(kinds) | Args::Docs(kinds)) = &args;
    let Some(crds) = kinds.crds()? else { return Ok(ExitCode::FAILURE) };
    let schemas: Vec<_> = crds.iter().flat_map(served_schemas).collect();
    match (&args, &kinds.out) {
        (Args::Crd { output, .. }, None) => output.print(&crds)?,
        (Args::Schema(_), None) => offline::print_json(&combined_json_schema(&schemas))?,
        (Args::Docs(_), None) => {
            offline::print(&reference::pages(&crds).into_iter().map(|(_, page)| page).collect::<Vec<_>>().join("\n"))?;
        }
        (Args::Docs(_), Some(folder)) => write_files(folder, reference::pages(&crds))?,
        (Args::Crd { .. }, Some(folder)) => {
            let name = |crd: &Value| format!("{}.yaml", crd["metadata"]["name"].as_str().unwrap_or_default());
            write_files(folder, crds.iter().map(|crd| (name(crd), to_yaml(crd))).collect())?;
        }
        (Args::Schema(_), Some(folder)) => {
            // This is the layout that kubeconform and the public catalogs of schemas use.
            let files = schemas.iter().map(|(kind, schema)| {
                let name = format!("{}/{}_{}.json", kind.group(), kind.kind.to_lowercase(), kind.version());
                (name, format!("{:#}\n", json_schema(kind, schema)))
            });
            write_files(folder, files.collect())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Kinds {
    /// The CRDs that were asked for, or `None` once the files' errors are shown.
    fn crds(&self) -> anyhow::Result<Option<Vec<Value>>> {
        let (project, reports) = offline::read_project(&self.paths, &offline::own_crds());
        let (mut crds, mistakes) = project.crds();
        if !offline::show([reports, mistakes].concat()) {
            return Ok(None);
        }
        ensure!(!crds.is_empty() || self.paths.is_empty(), "the files hold no ClaimDefinition");
        if self.corbel {
            crds.extend(offline::own_crds().into_iter().map(Object::into_value));
        }
        Ok(Some(crds))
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
