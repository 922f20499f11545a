//! A package as a file, in the format of `docker save`, which Crossplane's own tools read and write too.

use std::{
    collections::HashMap,
    io::{self, Read, Write},
};

use corbel_registry::{Repository, digest_of};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{
    Error, Login, Reference, Result, items,
    pull::{LAYER_ROLE, STREAM},
    text,
};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The file of a package whose `package.yaml` is `stream`. Equal text gives equal bytes.
pub fn build(stream: &str) -> io::Result<Vec<u8>> {
    let files = tar_of(&[(STREAM, stream.as_bytes())])?;
    let mut layer = GzEncoder::new(Vec::new(), Compression::default());
    layer.write_all(&files)?;
    let layer = layer.finish()?;
    let config = json!({
        "architecture": "",
        "os": "",
        "config": {"Labels": {format!("{LAYER_ROLE}:{}", digest_of(&layer)): "base"}},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(&files)]},
    });
    let config = config.to_string().into_bytes();
    let (config_name, layer_name) = (digest_of(&config), format!("{}.tar.gz", &digest_of(&layer)["sha256:".len()..]));
    let listing = json!([{"Config": config_name, "RepoTags": null, "Layers": [layer_name]}]).to_string();
    tar_of(&[(&config_name, &config), (&layer_name, &layer), ("manifest.json", listing.as_bytes())])
}

fn tar_of(files: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, name, *content)?;
    }
    archive.into_inner()
}

/// The image in a package's file.
pub struct Image {
    manifest: Value,
    blobs: Vec<Vec<u8>>,
}

impl Image {
    /// Reads a file that `build` or `crossplane xpkg build` has made.
    pub fn read(file: impl Read) -> io::Result<Self> {
        let mut files = HashMap::new();
        for entry in tar::Archive::new(file).entries()? {
            // The reader's own message would quote the file.
            let entry = entry.map_err(|error| io::Error::new(error.kind(), "it is not a whole tar archive"));
            let (mut entry, mut content) = (entry?, Vec::new());
            entry.read_to_end(&mut content)?;
            files.insert(entry.path()?.display().to_string(), content);
        }
        let file = |name: &str| files.get(name).cloned().ok_or_else(|| io::Error::other(format!("it has no {name:?}")));
        let listing: Value = serde_json::from_slice(&file("manifest.json")?)?;
        let config = file(text(&listing[0]["Config"]))?;
        let labels = &serde_json::from_slice::<Value>(&config)?["config"]["Labels"];
        let describe = |media_type: &str, blob: &[u8]| {
            let media_type = format!("application/vnd.oci.image.{media_type}");
            json!({"mediaType": media_type, "size": blob.len(), "digest": digest_of(blob)})
        };
        let mut blobs = items(&listing[0]["Layers"]).map(|name| file(text(name))).collect::<io::Result<Vec<_>>>()?;
        let layer = |blob: &Vec<u8>| {
            let mut layer =
                describe(if blob.starts_with(&GZIP_MAGIC) { "layer.v1.tar+gzip" } else { "layer.v1.tar" }, blob);
            if let Some(role) = labels[format!("{LAYER_ROLE}:{}", text(&layer["digest"]))].as_str() {
                layer["annotations"] = json!({LAYER_ROLE: role});
            }
            layer
        };
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": describe("config.v1+json", &config),
            "layers": blobs.iter().map(layer).collect::<Value>(),
        });
        blobs.push(config);
        Ok(Self { manifest, blobs })
    }

    /// Publishes the image under a tag, and returns its digest.
    pub async fn push(self, to: &Reference, login: Option<Login>) -> Result<String> {
        let (Some(tag), None) = (&to.tag, &to.digest) else {
            return Err(Error::Invalid(format!("{to} needs a tag, such as :v1.0.0, and no digest")));
        };
        let mut repository = Repository::new(to, login)?;
        for blob in self.blobs {
            repository.push_blob(blob.into()).await?;
        }
        repository.push_manifest(tag, &self.manifest).await
    }
}
