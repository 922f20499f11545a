//! `corbel package`: building and publishing packages.

use std::{
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use corbel_authoring::{Document, Report, TestRun, Verdict, run_tests, to_yaml};
use corbel_compose::{Diagnostic, FieldPath};
use corbel_functions::FunctionArgs;
use corbel_packages::{
    Content, Kind, Reference,
    archive::{self, Image},
};

use crate::{
    dependencies::{self, Dependencies, META_FILE, Versions},
    offline::{self, counted, note, print},
};

/// What is in a folder of this name is checked, and is not part of the package.
const EXAMPLES: &str = "examples";

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// Check and test a folder that has a crossplane.yaml, and write it as a package
    Build {
        /// The package's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The file to write, such as platform.xpkg
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        #[command(flatten)]
        functions: FunctionArgs,
    },
    /// Publish a package's file, with the login that `docker login` has stored
    Push {
        /// What `corbel package build` or `crossplane xpkg build` has written
        file: PathBuf,
        /// HOST/PATH:TAG
        #[arg(value_parser = |text: &str| Reference::parse(text, None))]
        reference: Reference,
    },
    /// Write corbel.lock anew, with the highest versions that the dependencies allow
    Update {
        /// The package's folder
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args {
        Args::Build { folder, output, functions } => build(&folder, &output, &functions),
        Args::Push { file, reference } => {
            let image = File::open(&file).and_then(|file| Image::read(BufReader::new(file)));
            let image = image.with_context(|| format!("cannot read the package {}", file.display()))?;
            let pushed = image.push(&reference, dependencies::login(&reference));
            print(&format!("{reference}@{}\n", tokio::runtime::Runtime::new()?.block_on(pushed)?))?;
            Ok(ExitCode::SUCCESS)
        }
        Args::Update { folder } => {
            require_meta_file(&folder)?;
            let mut reports = offline::read_something(&[folder.join(META_FILE)]).reports;
            reports.extend(Dependencies::of(&[folder], Versions::Update)?.reports);
            let is_resolved = reports.is_empty();
            Ok(offline::exit_code(offline::show(reports) && is_resolved))
        }
    }
}

fn require_meta_file(folder: &Path) -> anyhow::Result<()> {
    ensure!(folder.join(META_FILE).is_file(), "there is no {}", folder.join(META_FILE).display());
    Ok(())
}

fn build(folder: &Path, output: &Path, functions: &FunctionArgs) -> anyhow::Result<ExitCode> {
    require_meta_file(folder)?;
    let (paths, functions) = ([folder.to_owned()], offline::functions(functions)?);
    let Dependencies { objects, reports } = Dependencies::of(&paths, Versions::Keep)?;
    if !reports.is_empty() {
        offline::show(reports);
        anyhow::bail!("no package was written, since its dependencies could not be resolved");
    }
    let installed = [offline::known_crds(), objects].concat();
    let (project, mut providers, mut reports) = offline::read_project_with_providers(&paths, &installed)?;
    let project = project.with_functions(functions.clone());
    reports.extend(project.check().into_iter().chain(providers.validate(project.documents())));
    let is_example = |document: &&Document| {
        let path = Path::new(document.source().name());
        path.strip_prefix(folder).unwrap_or(path).iter().any(|part| part == EXAMPLES)
    };
    let documents: Vec<&Document> = project.documents().iter().filter(|document| !is_example(document)).collect();
    let content = content_of(&documents, folder).map_err(|report| reports.push(*report)).ok();
    let (true, Some(mut content)) = (offline::show(reports), content) else { return Ok(ExitCode::FAILURE) };

    let TestRun { results, reports } = run_tests(&paths, &[installed, providers.crds()].concat(), &functions, false);
    let failed = results.iter().filter(|result| result.verdict == Verdict::Failed).count();
    ensure!(offline::show(reports) && failed == 0, "no package was written, since `corbel test` fails");

    // Neither the names of the files nor their layout show in the result.
    content
        .objects
        .sort_by_cached_key(|object| (object.kind().to_owned(), object.name().to_owned(), object.type_ref()));
    let stream: String =
        [&content.meta].into_iter().chain(&content.objects).map(|it| format!("---\n{}", to_yaml(it))).collect();
    fs::write(output, archive::build(&stream)?).with_context(|| format!("cannot write {}", output.display()))?;
    let [objects, tests] =
        [(content.objects.len(), "object"), (results.len(), "test")].map(|(count, noun)| counted(count, noun));
    note(&format!("wrote {}: {objects}, after {tests}", output.display()));
    Ok(ExitCode::SUCCESS)
}

fn content_of(documents: &[&Document], folder: &Path) -> Result<Content, Box<Report>> {
    let at_kind =
        |document: &Document, cause: String| document.report(&Diagnostic::error(FieldPath::root().key("kind"), cause));
    let content =
        Content::of(documents.iter().map(|document| document.object.clone()).collect()).map_err(
            |wrong| match wrong {
                (Some(at), cause) if Content::is_meta(&documents[at].object) => at_kind(documents[at], cause),
                (Some(at), cause) => {
                    at_kind(documents[at], cause).with_help(format!("if it is only for checks, move it to {EXAMPLES}/"))
                }
                (None, cause) => Report::about_file(folder.join(META_FILE).display().to_string(), cause),
            },
        )?;
    match documents.iter().find(|document| Content::is_meta(&document.object) && content.kind != Kind::Configuration) {
        Some(meta) => {
            Err(at_kind(meta, format!("a {} needs an image, so `crossplane xpkg build` makes it", content.kind)).into())
        }
        None => Ok(content),
    }
}
