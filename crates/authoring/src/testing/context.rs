//! What the tests of one folder run with: its files, and the schemas that they need from elsewhere.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use corbel_api::{KindProfile, Object, TypeRef};
use corbel_sim::Platform;

use crate::{
    document::Document,
    project::{Project, Role},
    read::{
        files::{find, is_test_file, load, read_paths},
        objects::values,
    },
    report::Report,
};

/// The documents that describe kinds.
#[derive(Default)]
pub(super) struct Schemas {
    by_kind: BTreeMap<String, Vec<Document>>,
    profiles: Vec<Document>,
}

impl Schemas {
    /// Says whether there were any among `documents`.
    pub(super) fn take_from(&mut self, mut documents: Vec<Document>) -> bool {
        let is_profile = |document: &Document| document.object.type_ref() == TypeRef::of::<KindProfile>();
        documents
            .retain(|it| is_profile(it) || matches!(Role::of(&it.object), Role::Crd | Role::Definition | Role::Xrd));
        let has_any = !documents.is_empty();
        for document in documents {
            match document.object["spec"]["names"]["kind"].as_str() {
                Some(kind) => self.by_kind.entry(kind.to_owned()).or_default().push(document),
                None => self.profiles.push(document),
            }
        }
        has_any
    }

    /// Those that `own` names and lacks. A step's template is text, so any word may be a kind.
    fn needed_by(&self, own: &[Document]) -> Vec<Document> {
        let texts: Vec<String> = own.iter().map(|document| document.object.to_string().replace("\\n", " ")).collect();
        let words: BTreeSet<&str> = texts.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).collect();
        let named = words.into_iter().filter_map(|word| self.by_kind.get(word)).flatten();
        let present: BTreeSet<_> = own.iter().map(identity).collect();
        named.chain(&self.profiles).filter(|document| !present.contains(&identity(document))).cloned().collect()
    }
}

fn identity(document: &Document) -> (&str, &str) {
    (document.object.kind(), document.object.name())
}

pub(super) fn of(folder: &Path, schemas: &Schemas, installed: &[Object], reports: &mut Vec<Report>) -> Project {
    let paths = [Path::new(".").join(folder)];
    let reading = read_paths(&paths);
    let mut documents = without_stand_ins(reading.documents, &given_files(&paths));
    documents.extend(schemas.needed_by(&documents));
    let project = Project::new(documents, installed);
    reports.extend(reading.reports.into_iter().chain(project.crds().1).filter(Report::is_error));
    // A test names its claim's file, so the claims in its folder may be alternatives.
    let is_claim = |object: &Object| project.is_claim(&object.type_ref()) || project.xrd_of(object).is_some();
    let is_definition = |object: &Object| matches!(Role::of(object), Role::Definition | Role::Xrd);
    reports.extend(project.conflicts(|object| !is_claim(object) && !is_definition(object)));
    project
}

/// The files that the tests under `paths` name in `given`.
fn given_files(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut given = BTreeSet::new();
    for file in find(paths, &mut Vec::new()).into_iter().filter(|file| is_test_file(&file.path)) {
        for test in load(&file.path).iter().flat_map(|source| values(source).documents) {
            let names = test.object["given"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
            given.extend(names.filter_map(|name| file.path.with_file_name("").join(name).canonicalize().ok()));
        }
    }
    given
}

/// An object in such a file that has a namesake replaces that in the tests which name the file, and in no other.
fn without_stand_ins(documents: Vec<Document>, given: &BTreeSet<PathBuf>) -> Vec<Document> {
    let place = |document: &Document| (document.object.kind().to_owned(), document.object.key());
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    documents.iter().for_each(|document| *counts.entry(place(document)).or_default() += 1);
    let is_given = |it: &Document| Path::new(it.source().name()).canonicalize().is_ok_and(|file| given.contains(&file));
    documents.into_iter().filter(|document| counts[&place(document)] == 1 || !is_given(document)).collect()
}
