//! What the commands that work on files share.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use corbel_api::Object;
use corbel_authoring::{Project, Reading, Report, read_paths, to_yaml};
use corbel_functions::{Client, FunctionArgs};
pub(crate) use corbel_inspect::counted;
use serde_json::{Value, json};

use crate::tofu::Providers;

/// How objects are printed.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// One document for each object
    Yaml,
    /// One `List`
    Json,
}

impl Format {
    pub(crate) fn print(self, objects: &[Value]) -> io::Result<()> {
        match self {
            Self::Yaml => print(&objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect::<String>()),
            Self::Json => print_json(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        }
    }
}

/// The CRDs of Corbel and its providers.
pub(crate) fn own_crds() -> Vec<Object> {
    crate::crds::all().iter().map(|crd| json!(crd).into()).collect()
}

/// Those, and the CRDs of the OpenTofu kinds that the catalog composes, so that it can be checked with no download.
pub(crate) fn known_crds() -> Vec<Object> {
    let of_catalog: Vec<Object> =
        serde_json::from_str(include_str!("../catalog-kinds.json")).expect("a test reads the file");
    [own_crds(), of_catalog].concat()
}

/// Reads files and folders, which must hold something.
pub(crate) fn read_something(paths: &[PathBuf]) -> Reading {
    let mut reading = read_paths(paths);
    for file in &reading.named_tests {
        note(&format!("{file} is left out: it holds tests, which `corbel test` runs"));
    }
    if reading.documents.is_empty() && !reading.reports.iter().any(Report::is_error) {
        let empty =
            |path: &PathBuf| Report::about_file(path.display().to_string(), "there are no Kubernetes objects here");
        reading.reports.extend(paths.iter().map(empty));
    }
    reading
}

pub(crate) fn read_project(paths: &[PathBuf], installed: &[Object]) -> (Project, Vec<Report>) {
    let reading = read_something(paths);
    (Project::new(reading.documents, installed), reading.reports)
}

/// As [`read_project`], with the kinds of the Providers among the files.
pub(crate) fn read_project_with_providers(
    paths: &[PathBuf],
    installed: &[Object],
) -> anyhow::Result<(Project, Providers, Vec<Report>)> {
    let reading = read_something(paths);
    let (providers, reports) = Providers::install(&reading.documents, installed)?;
    let project = Project::new(reading.documents, &[installed, &providers.crds()].concat());
    Ok((project, providers, [reading.reports, reports].concat()))
}

/// The client that the `--function` flags describe.
pub(crate) fn functions(args: &FunctionArgs) -> anyhow::Result<Client> {
    Ok(Client::new(args)?)
}

/// Writes a result. A reader that has seen enough, such as `head`, is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub(crate) fn print_json(value: &Value) -> io::Result<()> {
    print(&format!("{value:#}\n"))
}

/// Writes a line for people to standard error.
pub(crate) fn note(line: &str) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Shows reports in the order of the files, and tells whether they are free of errors.
pub(crate) fn show(mut reports: Vec<Report>) -> bool {
    let color = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    Report::sort(&mut reports);
    reports.iter().for_each(|report| note(&format!("{}\n", report.render(color))));
    !reports.iter().any(Report::is_error)
}

pub(crate) fn exit_code(is_fine: bool) -> ExitCode {
    if is_fine { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
