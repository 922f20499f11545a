//! Getting a package's content out of its image. Nothing of an image is ever unpacked to the disk.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    path::Path,
};

use corbel_registry::{Manifest, Repository};
use flate2::bufread::MultiGzDecoder;
use serde_json::Value;

use crate::{Content, Error, Result, items, text};

/// Annotation on a layer. The one with the value `base` holds the content.
pub(crate) const LAYER_ROLE: &str = "io.crossplane.xpkg";
pub(crate) const STREAM: &str = "package.yaml";
const LARGEST_STREAM: u64 = 200 << 20;
/// For all the layers that are searched, as they are sent and once they are unpacked.
const LARGEST_DOWNLOAD: u64 = 1 << 30;
const LARGEST_UNPACKED: u64 = 4 << 30;

/// The content of the image, or index of images, that `top` is.
pub(crate) async fn content(repository: &mut Repository, top: &Manifest) -> Result<Content> {
    let stream = stream(repository, top).await?;
    let read = tokio::task::spawn_blocking(move || Content::read(&stream)).await;
    read.map_err(|error| Error::Unavailable(error.to_string()))?
}

/// Its `package.yaml`.
pub(crate) async fn stream(repository: &mut Repository, top: &Manifest) -> Result<String> {
    let manifest = match &top.body["manifests"] {
        Value::Array(entries) => &repository.manifest(text(&image_in(entries)?["digest"])).await?.body,
        _ => &top.body,
    };
    let layers = items(&manifest["layers"]);
    let bases: Vec<&Value> = layers.clone().filter(|layer| layer["annotations"][LAYER_ROLE] == "base").collect();
    if bases.len() > 1 {
        return Err(Error::Invalid("more than one layer is marked as the package's base".to_owned()));
    }
    let (mut download, mut unpacked) = (LARGEST_DOWNLOAD, LARGEST_UNPACKED);
    for layer in if bases.is_empty() { layers.rev().collect() } else { bases } {
        let on_disk =
            |error: io::Error| Error::Unavailable(format!("cannot keep a layer in a temporary file: {error}"));
        let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(on_disk)?);
        repository.blob(layer, &mut file, download).await?;
        download -= file.metadata().await.map_err(on_disk)?.len();
        let (file, is_gzip) = (file.into_std().await, text(&layer["mediaType"]).ends_with("gzip"));
        let search = tokio::task::spawn_blocking(move || search(file, is_gzip, unpacked)).await;
        let unreadable =
            |error| Error::Invalid(format!("the layer {} cannot be read: {error}", text(&layer["digest"])));
        match search.map_err(|error| Error::Unavailable(error.to_string()))?.map_err(unreadable)? {
            Ok(stream) => return Ok(stream),
            Err(left) => unpacked = left,
        }
    }
    Err(Error::Invalid(format!("the image has no {STREAM}, so it is not a package")))
}

fn image_in(entries: &[Value]) -> Result<&Value> {
    let is_usual = |entry: &&Value| entry["platform"]["os"] == "linux" && entry["platform"]["architecture"] == "amd64";
    let image = if let [only] = entries { Some(only) } else { entries.iter().find(is_usual) };
    image.ok_or_else(|| Error::Invalid("the index has no image for linux/amd64".to_owned()))
}

/// The stream, or else how much of `budget` is left.
fn search(mut file: File, is_gzip: bool, budget: u64) -> io::Result<std::result::Result<String, u64>> {
    file.rewind()?;
    let file = BufReader::new(file);
    let unpacked: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut archive = tar::Archive::new(unpacked.take(budget));
    // Raw, since the reader would otherwise keep long names and extended headers of any size in memory.
    for entry in archive.entries()?.raw(true) {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let path = entry.path()?.into_owned();
        let name = path.strip_prefix("/").or(path.strip_prefix(".")).unwrap_or(&path);
        if name == Path::new(&format!(".wh.{STREAM}")) || name == Path::new(STREAM) && !kind.is_file() {
            return Err(io::Error::other(format!("its {STREAM} is deleted, or is not a plain file")));
        }
        if name == Path::new(STREAM) {
            if entry.size() > LARGEST_STREAM {
                return Err(io::Error::other(format!("its {STREAM} is larger than {} MiB", LARGEST_STREAM >> 20)));
            }
            return io::read_to_string(&mut entry).map(Ok);
        }
    }
    match archive.into_inner().limit() {
        0 => Err(io::Error::other(format!("the layers unpack to more than {} GiB", LARGEST_UNPACKED >> 30))),
        left => Ok(Err(left)),
    }
}

#[cfg(test)]
mod tests {
    use tar::{EntryType, Header};

    use super::*;

    fn found_in(name: &str, kind: EntryType, size: u64, budget: u64) -> String {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let mut archive = tar::Builder::new(tempfile::tempfile().unwrap());
        archive.append(&header, &b"text"[..]).unwrap();
        match search(archive.into_inner().unwrap(), false, budget) {
            Ok(found) => found.unwrap_or_default(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn only_a_plain_file_at_the_top_is_the_content() {
        for name in ["package.yaml", "./package.yaml", "/package.yaml"] {
            assert_eq!(found_in(name, EntryType::Regular, 4, 1 << 20), "text");
        }
        for name in ["../package.yaml", "etc/package.yaml"] {
            assert_eq!(found_in(name, EntryType::Regular, 4, 1 << 20), "");
        }
        assert!(found_in(STREAM, EntryType::Symlink, 0, 1 << 20).contains("not a plain file"));
        assert!(found_in(STREAM, EntryType::Regular, 1 << 30, 1 << 20).contains("larger than 200 MiB"));
        assert!(found_in("other", EntryType::Regular, 4, 1024).contains("unpack to more than"));
    }
}
