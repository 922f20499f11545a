//! Finds and loads the files that paths on the command line stand for.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::{DirEntry, WalkDir};

use super::objects::{Reading, are_objects, objects, values};
use crate::{report::Report, source::Source};

const MAX_FILE_BYTES: usize = 32 << 20;

/// A file to read.
pub(crate) struct Found {
    pub path: PathBuf,
    /// Whether the user named it, rather than a folder that holds it.
    pub named: bool,
}

/// Reads the objects in files and folders; `-` is standard input.
///
/// Folders are searched for YAML and JSON files. Tests, and files that are not meant for Kubernetes, are skipped.
pub fn read_paths(paths: &[PathBuf]) -> Reading {
    let mut reading = Reading::default();
    for Found { path, named } in find(paths, &mut reading.reports) {
        match load(&path) {
            Ok(source) if is_test_file(&path) && !are_objects(&values(&source).documents) => {
                reading.named_tests.extend(named.then(|| source.name().to_owned()));
            }
            // This is what a failed export leaves behind.
            Ok(source) if named && source.text().trim().is_empty() => {
                reading.reports.push(Report::about_file(source.name(), "this file is empty").into_warning());
            }
            Ok(source) if named || may_hold_objects(source.text()) => reading.extend(objects(&source, !named)),
            Ok(_) => {}
            Err(error) => reading.reports.push(error),
        }
    }
    reading
}

/// The files that `paths` stand for, each once.
pub(crate) fn find(paths: &[PathBuf], reports: &mut Vec<Report>) -> Vec<Found> {
    let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
    let mut found: Vec<Found> = files.into_iter().map(|path| Found { path: path.clone(), named: true }).collect();
    for folder in folders {
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && has_data_extension(entry.path()) => {
                    let path = entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned();
                    found.push(Found { path, named: false });
                }
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(folder);
                    let matters = path.is_dir() || has_data_extension(path) && !is_hidden(path);
                    reports.extend(error.io_error().filter(|_| matters).map(|error| unreadable(path, error)));
                }
            }
        }
    }
    let mut seen = HashSet::new();
    found.retain(|file| seen.insert(file.path.canonicalize().unwrap_or_else(|_| file.path.clone())));
    found
}

pub(crate) fn is_test_file(path: &Path) -> bool {
    let stem = Path::new(path.file_stem().unwrap_or_default());
    has_data_extension(path) && stem.extension().is_some_and(|extension| extension == "test")
}

pub(crate) fn load(path: &Path) -> Result<Arc<Source>, Report> {
    let (name, file): (String, Box<dyn Read>) = if path == Path::new("-") {
        ("<stdin>".to_owned(), Box::new(io::stdin()))
    } else {
        (path.display().to_string(), Box::new(File::open(path).map_err(|error| unreadable(path, &error))?))
    };
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Report::about_file(name, message).with_help("split it into several files"));
    }
    let source = Source::decode(name, &bytes);
    if source.text().contains('\0') {
        return Err(Report::about_file(source.name(), "this is neither UTF-8 nor UTF-16 with a byte-order mark")
            .with_help("give YAML or JSON, saved as UTF-8"));
    }
    Ok(Arc::new(source))
}

fn unreadable(path: &Path, error: &io::Error) -> Report {
    Report::about_file(path.display().to_string(), format!("cannot read {}: {error}", path.display()))
}

fn has_data_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_ignored(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name());
    let is_helm_templates = name == "templates" && path.with_file_name("Chart.yaml").exists();
    let is_build_output = entry.file_type().is_dir() && path.join("CACHEDIR.TAG").exists();
    is_hidden(path) || name == "node_modules" || is_helm_templates || is_build_output
}

/// Spares a file that cannot be about Kubernetes from being parsed, since it need not even be valid.
fn may_hold_objects(text: &str) -> bool {
    text.contains("apiVersion") || text.contains("kind") && text.contains("metadata")
}
