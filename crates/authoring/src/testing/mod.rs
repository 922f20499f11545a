//! Runs the `*.test.yaml` files that are kept beside compositions.

mod case;
mod context;
mod expectation;
mod update;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use corbel_api::Object;
use corbel_compose::{Diagnostic, FieldPath};
use corbel_functions::Client;

use self::context::Schemas;
use crate::{
    document::Document,
    project::Project,
    read::{
        files::{find, is_test_file, load, read_paths},
        objects::values,
    },
    report::Report,
};

/// What came of the tests under some paths.
#[derive(Default)]
pub struct TestRun {
    /// One for each test, in the order of the files.
    pub results: Vec<TestResult>,
    /// Why tests failed, and what is wrong with their files.
    pub reports: Vec<Report>,
}

/// What came of one test.
pub struct TestResult {
    /// The file that holds it.
    pub file: String,
    /// Its `name`.
    pub name: String,
    /// How it went.
    pub verdict: Verdict,
}

/// How a test went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The result is as expected.
    Passed,
    /// It is not, or the test could not be run.
    Failed,
    /// Its expectation was rewritten to fit the result.
    Updated,
}

/// Runs the tests in files and folders. With `update`, expectations that do not hold are rewritten.
///
/// As for a check, the CRDs, definitions and profiles anywhere under `paths` count.
pub fn run_tests(paths: &[PathBuf], installed: &[Object], functions: &Client, update: bool) -> TestRun {
    let (mut run, mut schemas, mut tests) = (TestRun::default(), Schemas::default(), Vec::new());
    for file in find(paths, &mut run.reports) {
        let reading = read_paths(std::slice::from_ref(&file.path));
        if !reading.named_tests.is_empty() || is_test_file(&file.path) && load(&file.path).is_err() {
            tests.push(file.path);
        } else if !schemas.take_from(reading.documents) && file.named {
            let report = Report::about_file(file.path.display().to_string(), "this is not a test file");
            run.reports.push(report.with_help("name a `*.test.yaml` file, a file of CRDs or definitions, or a folder"));
        }
    }
    let mut projects = HashMap::new();
    for path in &tests {
        let folder = path.parent().unwrap_or(Path::new(""));
        let project = projects.entry(folder).or_insert_with(|| {
            context::of(folder, &schemas, installed, &mut run.reports).with_functions(functions.clone())
        });
        run.file(path, project, update);
    }
    run
}

impl TestRun {
    fn file(&mut self, path: &Path, project: &Project, update: bool) {
        let source = match load(path) {
            Ok(source) => source,
            Err(error) => return self.reports.push(error),
        };
        let reading = values(&source);
        let may_update = update && !reading.reports.iter().any(Report::is_error);
        if reading.documents.is_empty() && reading.reports.is_empty() {
            self.reports.push(Report::about_file(source.name(), "this file holds no test"));
        }
        self.reports.extend(reading.reports);

        let (first, mut updates) = (self.results.len(), Vec::new());
        for (index, test) in reading.documents.iter().enumerate() {
            let verdict = match judge(test, path, project) {
                Ok(()) => Verdict::Passed,
                Err((_, Some(expectation))) if may_update => {
                    updates.push((index, expectation));
                    Verdict::Updated
                }
                Err((reports, _)) => {
                    self.reports.extend(reports);
                    Verdict::Failed
                }
            };
            let name = test.object["name"].as_str().map_or_else(|| format!("test {}", index + 1), str::to_owned);
            self.results.push(TestResult { file: source.name().to_owned(), name, verdict });
        }
        if let Err(error) = update::write(path, &source, &updates) {
            self.reports.push(error);
            updates.iter().for_each(|(index, _)| self.results[first + index].verdict = Verdict::Failed);
        }
    }
}

/// On failure, the reasons, and the expectation that would hold if the test can be mended that way.
fn judge(test: &Document, path: &Path, project: &Project) -> Result<(), (Vec<Report>, Option<serde_json::Value>)> {
    let outcome =
        case::run(test, path.parent().unwrap_or(Path::new("")), project).map_err(|reports| (reports, None))?;
    let expected = &test.object["expect"];
    let actual = expectation::unfolded(expected, expectation::actual(&outcome));
    if expected.as_object().is_none_or(|fields| fields.is_empty()) {
        let missing = Diagnostic::error(FieldPath::root().key("expect"), "this test expects nothing");
        let missing = missing.with_help("add `expect`, or let `corbel test --update` write it");
        return Err((vec![test.report(&missing)], Some(expectation::first_draft(&actual))));
    }
    // An update never turns a test of success into a test of failure.
    if expected["error"].is_null() && !outcome.errors.is_empty() {
        return Err((outcome.errors, None));
    }
    let (mut differences, mut mended) =
        (expectation::differences(expected, &actual), expectation::mended(expected, &actual));
    for (name, message, mistake) in expectation::only_waiting(expected, &outcome) {
        mended["waiting"][name] = message.into();
        differences.push(mistake);
    }
    if differences.is_empty() { Ok(()) } else { Err((test.reports(&differences), Some(mended))) }
}
