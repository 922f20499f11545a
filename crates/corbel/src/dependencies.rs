//! The packages that a `crossplane.yaml` depends on, in commands that work on files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use corbel_api::Object;
use corbel_authoring::{Document, Report, Source, read_paths};
use corbel_compose::{Diagnostic, FieldPath};
use corbel_packages::{
    Content, Login, Needs, Reference, crd_of,
    lock_file::{self, LockFile, Sources},
};
use docker_credential::DockerCredential;

use crate::offline::note;

pub(crate) const META_FILE: &str = "crossplane.yaml";

/// What the dependencies bring.
#[derive(Default)]
pub(crate) struct Dependencies {
    /// Their CRDs, definitions and profiles, and the OpenTofu Providers that are asked for.
    pub(crate) objects: Vec<Object>,
    pub(crate) reports: Vec<Report>,
}

/// What to do with the versions in a lock file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Versions {
    Keep,
    Update,
}

impl Dependencies {
    /// Those of each package that holds one of the paths, by the nearest `crossplane.yaml` in it or above it.
    pub(crate) fn of(paths: &[PathBuf], versions: Versions) -> anyhow::Result<Self> {
        let mut files: Vec<PathBuf> = paths.iter().filter_map(|path| meta_file_of(path)).collect();
        files.sort();
        files.dedup();
        let mut all = Self::default();
        for file in files {
            // Whoever reads the file as part of the project reports what is wrong with its syntax.
            for document in
                read_paths(std::slice::from_ref(&file)).documents.iter().filter(|it| Content::is_meta(&it.object))
            {
                all.add(document, &file.with_file_name(lock_file::NAME), versions)?;
            }
        }
        Ok(all)
    }

    fn add(&mut self, meta: &Document, lock_path: &Path, versions: Versions) -> anyhow::Result<()> {
        let mut report = |diagnostic: Diagnostic| self.reports.push(meta.report(&diagnostic));
        let place = FieldPath::spec().key("dependsOn");
        let needs = match Needs::of(&meta.object) {
            Ok(needs) => needs,
            Err(cause) => {
                report(Diagnostic::error(place, cause));
                return Ok(());
            }
        };
        self.objects.extend(needs.providers.iter().filter_map(|it| it.provider()));
        if needs.packages.is_empty() {
            return Ok(());
        }
        let stored = match fs::read(lock_path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => LockFile::default(),
            _ if versions == Versions::Update => LockFile::default(),
            bytes => {
                let unreadable =
                    || format!("cannot read {}; `corbel package update` writes it anew", lock_path.display());
                serde_json::from_str(Source::decode("", &bytes.with_context(unreadable)?).text())
                    .with_context(unreadable)?
            }
        };
        let sources = Sources { cache: &cache()?, login: &login };
        let (locked, contents) = match tokio::runtime::Runtime::new()?
            .block_on(stored.resolve(&needs.packages, &sources))
        {
            Ok(resolved) => resolved,
            // A machine may be offline, or lack a login, and neither is a mistake in the file.
            Err(error) => {
                report(Diagnostic::warning(place, format!("the kinds of the dependencies are not checked: {error}")));
                return Ok(());
            }
        };
        if locked != stored || versions == Versions::Update {
            match fs::write(lock_path, format!("{:#}\n", serde_json::json!(locked))) {
                Ok(()) => note(&format!("wrote {}", lock_path.display())),
                Err(error) => {
                    report(Diagnostic::warning(place, format!("cannot write {}: {error}", lock_path.display())))
                }
            }
            locked.versions().for_each(|(source, version)| note(&format!("  {source} {version}")));
        }
        for content in contents {
            self.objects.extend(content.needs.providers.iter().filter_map(|it| it.provider()));
            self.objects.extend(content.objects.iter().map(crd_of));
        }
        Ok(())
    }
}

fn meta_file_of(path: &Path) -> Option<PathBuf> {
    let is_named = |folder: &Path| folder.join(META_FILE).is_file();
    let whole = path.canonicalize().ok()?;
    let folder =
        whole.ancestors().find(|folder| is_named(folder) || folder.join(".git").exists()).filter(|it| is_named(it))?;
    let here = std::env::current_dir().unwrap_or_default();
    Some(folder.strip_prefix(here).unwrap_or(folder).join(META_FILE))
}

fn cache() -> anyhow::Result<PathBuf> {
    let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = given.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.context("there is no folder for the cache: set XDG_CACHE_HOME")?.join("corbel/packages"))
}

/// What `docker login` has stored.
pub(crate) fn login(reference: &Reference) -> Option<Login> {
    match docker_credential::get_credential(&reference.host).ok()? {
        DockerCredential::UsernamePassword(user, password) => Some(Login { user, password }),
        DockerCredential::IdentityToken(_) => None,
    }
}
