//! Runs the binary in a scratch folder.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

pub(crate) const CORBEL: &str = env!("CARGO_BIN_EXE_corbel");

/// The root of the repository.
pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The binary, cut off from the user's cluster and settings.
pub(crate) fn command(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(CORBEL);
    command.current_dir(folder).args(args).env_clear().env("KUBECONFIG", folder.join("no-kubeconfig"));
    command
}

pub(crate) fn corbel_in(folder: &Path, args: &[&str]) -> Ran {
    let output = command(folder, args).output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a small API, `Store`, that has a lookup, a dependency, a loop and secrets.
    pub(crate) fn store() -> Self {
        let folder = Self::empty();
        for entry in fs::read_dir(repository().join("tests/cli/store")).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn corbel(&self, args: &[&str]) -> Ran {
        corbel_in(self.path(), args)
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path().join(file)).unwrap()
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} has no {old:?}");
        self.write(file, text.replacen(old, new, 1));
    }

    /// `FILE:LINE:COLUMN` of the first occurrence of `text`.
    #[track_caller]
    pub(crate) fn place_of(&self, file: &str, text: &str) -> String {
        let content = self.read(file);
        let before = &content[..content.find(text).unwrap()];
        format!("{file}:{}:{}", before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1)
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard error has `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The objects in YAML output.
    #[track_caller]
    pub(crate) fn objects(&self) -> Vec<Value> {
        let objects = corbel_authoring::read_documents("stdout", &self.stdout).into_objects().unwrap();
        objects.into_iter().map(|object| object.into_value()).collect()
    }
}
