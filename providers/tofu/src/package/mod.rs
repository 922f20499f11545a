//! Getting a provider's files onto the disk, once, and checking that they are the pinned ones.

mod archive;
mod download;
mod hashes;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use corbel_api::naming;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::api::{Origin, Release};

const DEFAULT_HOST: &str = "registry.opentofu.org";
/// Folders that were filled for Terraform have the same providers under this name.
const TERRAFORM_HOST: &str = "registry.terraform.io";

/// This machine's, as OpenTofu spells it.
pub(crate) static PLATFORM: LazyLock<String> = LazyLock::new(|| {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{}_{architecture}", std::env::consts::OS)
});

/// Why a provider cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum InstallError {
    /// Another try may work.
    #[error("{0}")]
    Unavailable(String),
    /// The Provider names something that does not exist, or that is no provider.
    #[error("{0}")]
    Invalid(String),
    /// The files are not those that are pinned.
    #[error("{0}")]
    Mismatch(String),
}

impl From<corbel_registry::Error> for InstallError {
    fn from(error: corbel_registry::Error) -> Self {
        match error {
            corbel_registry::Error::Unavailable(message) => Self::Unavailable(message),
            corbel_registry::Error::Invalid(message) => Self::Invalid(message),
        }
    }
}

type Result<T> = std::result::Result<T, InstallError>;

/// Turns an error of the disk into one that names `path`.
fn at(path: &Path) -> impl Fn(io::Error) -> InstallError {
    move |error| InstallError::Unavailable(format!("{}: {error}", path.display()))
}

/// A `source`, taken apart.
struct Address {
    host: Option<String>,
    namespace: String,
    type_name: String,
}

impl Address {
    fn of(release: &Release) -> Result<Self> {
        let source = release.source.to_lowercase();
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:+".contains(c))
        };
        let parts: Vec<&str> = source.split('/').collect();
        match parts[..] {
            _ if !is_plain(&release.version) => {
                Err(InstallError::Invalid(format!("{:?} is not a version", release.version)))
            }
            [ref host @ .., namespace, type_name] if host.len() < 2 && parts.iter().all(|part| is_plain(part)) => {
                Ok(Self {
                    host: host.first().map(ToString::to_string),
                    namespace: namespace.to_owned(),
                    type_name: type_name.to_owned(),
                })
            }
            _ => {
                Err(InstallError::Invalid(format!("{:?} is not NAMESPACE/TYPE or HOST/NAMESPACE/TYPE", release.source)))
            }
        }
    }

    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or(DEFAULT_HOST)
    }
}

/// A provider's files on the disk.
pub(crate) struct Package {
    pub(crate) program: PathBuf,
    /// The provider's own name, such as `aws`.
    pub(crate) type_name: String,
    pub(crate) hashes: Hashes,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hashes {
    /// `h1:`, of the files.
    pub(crate) of_files: String,
    /// `zh:`, if they came in an archive.
    of_archive: Option<String>,
}

impl Hashes {
    /// `whose` says where `wanted` comes from. Any hashes pass if it is empty.
    pub(crate) fn require(&self, wanted: &[String], whose: &str) -> Result<()> {
        let own = || [&self.of_files].into_iter().chain(&self.of_archive);
        if wanted.is_empty() || own().any(|hash| wanted.contains(hash)) {
            return Ok(());
        }
        let own = Vec::from_iter(own().map(String::as_str)).join(" and ");
        Err(InstallError::Mismatch(format!("the package for {} has {own}, which is not {whose}", *PLATFORM)))
    }
}

/// The folder that keeps packages and schemas.
#[derive(Clone)]
pub(crate) struct Cache(PathBuf);

impl Cache {
    /// Under `XDG_CACHE_HOME`, or else `~/.cache`.
    pub(crate) fn of_user() -> Result<Self> {
        let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = given.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let missing = || InstallError::Invalid("there is no folder for the cache: set XDG_CACHE_HOME".to_owned());
        let folder = base.ok_or_else(missing)?.join("corbel/tofu");
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        Ok(Self(folder))
    }

    /// Fails unless the package has one of the `pinned` hashes, if there are any.
    pub(crate) async fn package(&self, release: &Release, pinned: &[String]) -> Result<Package> {
        let address = Address::of(release)?;
        let require = |hashes: &Hashes| hashes.require(pinned, "pinned");
        let (folder, hashes) = match &release.from {
            Some(Origin::Folder(root)) => match in_folder(Path::new(root), &address, &release.version)? {
                folder if folder.is_dir() => (folder.clone(), self.hashes_of_folder(folder).await?),
                archive => self.unpacked(release, require, async |_| Ok((archive, Vec::new()))).await?,
            },
            _ => {
                let fetch = async |to: PathBuf| Ok((to.clone(), download::archive(release, &address, &to).await?));
                self.unpacked(release, require, fetch).await?
            }
        };
        require(&hashes)?;
        Ok(Package { program: program_in(&folder, &address.type_name)?, type_name: address.type_name, hashes })
    }

    /// `get` may download to the path that it is given. It returns the archive, and the hashes that its source states.
    async fn unpacked(
        &self,
        release: &Release,
        require: impl Fn(&Hashes) -> Result<()>,
        get: impl AsyncFnOnce(PathBuf) -> Result<(PathBuf, Vec<String>)>,
    ) -> Result<(PathBuf, Hashes)> {
        let name = format!("package-{}", naming::digest(&json!([release, *PLATFORM])));
        if let Some(hashes) = self.recall(&format!("{name}/hashes.json")) {
            return Ok((self.0.join(name).join("files"), hashes));
        }
        let draft = tempfile::tempdir_in(&self.0).map_err(at(&self.0))?;
        let (download, files) = (draft.path().join("download.zip"), draft.path().join("files"));
        let (archive, stated) = get(download.clone()).await?;
        let hashes = blocking(move || {
            archive::unpack(&archive, &files)?;
            Ok(Hashes { of_files: hashes::of_files(&files)?, of_archive: Some(hashes::of_archive(&archive)?) })
        })
        .await?;
        hashes.require(&stated, "what its source states")?;
        require(&hashes)?;
        let _ = fs::remove_file(download);
        fs::write(draft.path().join("hashes.json"), json!(hashes).to_string()).map_err(at(draft.path()))?;
        let place = self.0.join(&name);
        // Another process may have been quicker, and its copy is then the one that runs.
        let renamed = fs::rename(draft.path(), &place);
        match self.recall(&format!("{name}/hashes.json")) {
            Some(hashes) => Ok((place.join("files"), hashes)),
            None => Err(at(&place)(renamed.err().unwrap_or_else(|| io::ErrorKind::NotFound.into()))),
        }
    }

    /// Hashing AWS's program takes seconds, so the result is kept for as long as the files are untouched.
    async fn hashes_of_folder(&self, folder: PathBuf) -> Result<Hashes> {
        let name = format!("hashes-{}.json", hashes::fingerprint(&folder)?);
        if let Some(hashes) = self.recall(&name) {
            return Ok(hashes);
        }
        let hashes = Hashes { of_files: blocking(move || hashes::of_files(&folder)).await?, of_archive: None };
        self.keep(&name, json!(hashes).to_string().as_bytes())?;
        Ok(hashes)
    }

    pub(crate) fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.join(name)).ok()
    }

    fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.read(name)?).ok()
    }

    /// Writes a file in one step.
    pub(crate) fn keep(&self, name: &str, content: &[u8]) -> Result<()> {
        let write = || {
            let draft = tempfile::NamedTempFile::new_in(&self.0)?;
            fs::write(&draft, content)?;
            draft.persist(self.0.join(name)).map(drop).map_err(io::Error::from)
        };
        write().map_err(at(&self.0))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(|error| InstallError::Unavailable(error.to_string()))?
}

/// The unpacked folder, or else the archive.
fn in_folder(root: &Path, address: &Address, version: &str) -> Result<PathBuf> {
    let (type_name, platform) = (&address.type_name, &*PLATFORM);
    let hosts = [address.host()].into_iter().chain(address.host.is_none().then_some(TERRAFORM_HOST));
    let places = hosts.map(|host| root.join(host).join(&address.namespace).join(type_name)).flat_map(|provider| {
        let archive = format!("terraform-provider-{type_name}_{version}_{platform}.zip");
        [provider.join(version).join(platform), provider.join(archive)]
    });
    let places: Vec<PathBuf> = places.collect();
    let missing = || InstallError::Invalid(format!("there is no {}, nor an archive of it", places[0].display()));
    places.iter().find_map(|place| place.canonicalize().ok()).ok_or_else(missing)
}

fn program_in(folder: &Path, type_name: &str) -> Result<PathBuf> {
    let start = format!("terraform-provider-{type_name}");
    let entries = fs::read_dir(folder).map_err(at(folder))?.flatten();
    let programs = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&start));
    let missing = || InstallError::Invalid(format!("the package has no program whose name starts with {start}"));
    programs.map(|entry| entry.path()).filter(|path| path.is_file()).min().ok_or_else(missing)
}
