//! The hashes that OpenTofu's lock files have.

use std::{fs::File, io::Read, os::unix::fs::MetadataExt, path::Path};

use aws_lc_rs::digest::{Context, Digest, SHA256};
use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::naming;
use serde_json::json;
use walkdir::{DirEntry, WalkDir};

use super::{Result, at};

pub(super) fn of_archive(archive: &Path) -> Result<String> {
    Ok(format!("zh:{}", hex::encode(sha256(archive)?)))
}

/// The hash of a listing with each file's hash and name, in the order of the names.
pub(super) fn of_files(folder: &Path) -> Result<String> {
    let mut listing = Context::new(&SHA256);
    for (name, file) in files(folder)? {
        listing.update(format!("{}  {name}\n", hex::encode(sha256(file.path())?)).as_bytes());
    }
    Ok(format!("h1:{}", BASE64_STANDARD.encode(listing.finish())))
}

/// Changes whenever a file in the folder is touched.
pub(super) fn fingerprint(folder: &Path) -> Result<String> {
    let mut stamps = Vec::new();
    for (_, file) in files(folder)? {
        let found = file.path().metadata().map_err(at(file.path()))?;
        stamps.push(json!([
            file.path().to_string_lossy(),
            found.ino(),
            found.len(),
            found.ctime(),
            found.ctime_nsec()
        ]));
    }
    Ok(naming::digest(&stamps.into()))
}

fn files(folder: &Path) -> Result<Vec<(String, DirEntry)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true) {
        let entry = entry.map_err(|error| at(folder)(error.into()))?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy().into_owned();
        files.extend(entry.file_type().is_file().then_some((name, entry)));
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(files)
}

fn sha256(path: &Path) -> Result<Digest> {
    let (mut file, mut hash) = (File::open(path).map_err(at(path))?, Context::new(&SHA256));
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer).map_err(at(path))? {
            0 => return Ok(hash.finish()),
            length => hash.update(&buffer[..length]),
        }
    }
}
