//! Installs pinned packages from conda-forge, PyPI and npm into the user's cache, once.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{Version, candidates, output, version_in};
use crate::ProcessGroup;
use crate::state::{remove_dir, user_dir};

/// Root's cache for what another user must run, where root's own is closed to others.
const OPEN_CACHE: &str = "/var/cache/corbel";

const OLDEST_PYTHON: Version = [3, 10, 0];
const PYTHON_PACKAGE: &str = "python=3.12";
const RATTLER_PACKAGE: &str = "py-rattler==0.30.0";

/// Takes a package, a prefix and a download folder. It skips the interpreter's shutdown, in which py-rattler can crash.
const RATTLER_SCRIPT: &str = "
import asyncio, os, pathlib, sys, rattler
async def main(package: str, prefix: str, downloads: str) -> None:
    gateway = rattler.Gateway(cache_dir=pathlib.Path(downloads, 'index'))
    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(['conda-forge'], [package], gateway=gateway, virtual_packages=host)
    await rattler.install(records, prefix, cache_dir=pathlib.Path(downloads, 'packages'), show_progress=False)
    os._exit(0)
asyncio.run(main(*sys.argv[1:]))
";

/// Installs packages for a sandbox, and for tests that need further programs.
pub struct Installer<'a> {
    group: &'a ProcessGroup,
    log: PathBuf,
    progress: fn(String),
    cache: PathBuf,
}

impl<'a> Installer<'a> {
    /// The package managers run in `group` and write to `log`.
    pub fn new(group: &'a ProcessGroup, log: PathBuf, progress: fn(String)) -> Result<Self> {
        Ok(Self { group, log, progress, cache: user_dir("XDG_CACHE_HOME", ".cache")?.join("corbel") })
    }

    /// The `bin` folder of a conda-forge package.
    pub async fn conda(&self, package: &str, for_another_user: bool) -> Result<PathBuf> {
        let cache = if for_another_user && !is_open_to_all(&self.cache) { Path::new(OPEN_CACHE) } else { &self.cache };
        let prefix = install_once(cache, package, self.progress, async |prefix| {
            let mut command = match conda_tool() {
                Some(tool) => self.conda_command(&tool, package, prefix),
                None => {
                    let mut command = Command::new(self.pypi(RATTLER_PACKAGE).await?);
                    command.args(["-I", "-c", RATTLER_SCRIPT, package]).arg(prefix).arg(self.cache.join("rattler"));
                    command
                }
            };
            self.run(package, &mut command).await
        });
        Ok(prefix.await?.join("bin"))
    }

    fn conda_command(&self, tool: &Path, package: &str, prefix: &Path) -> Command {
        let mut command = Command::new(tool);
        command
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .arg(package)
            .env("CONDA_PKGS_DIRS", self.cache.join("downloads"))
            .env("CONDA_REGISTER_ENVS", "false")
            .env("MAMBA_REGISTER_ENVS", "false");
        command
    }

    /// The interpreter of a virtual environment that has a PyPI package.
    pub async fn pypi(&self, package: &str) -> Result<PathBuf> {
        let prefix = install_once(&self.cache, package, self.progress, async |prefix| {
            self.run(package, Command::new(self.python().await?).args(["-I", "-m", "venv"]).arg(prefix)).await?;
            // Compiling every module takes longer than the download, and few are ever imported.
            let install = ["-I", "-m", "pip", "install", "--no-compile", "--no-input", package];
            self.run(package, Command::new(prefix.join("bin/python")).args(install)).await
        });
        Ok(prefix.await?.join("bin/python"))
    }

    /// A `node_modules` folder with npm packages, whose install scripts are not run. `node` is Node's `bin` folder.
    pub async fn npm(&self, node: &Path, packages: &[&str]) -> Result<PathBuf> {
        let name = packages.join(" ");
        let prefix = install_once(&self.cache, &name, self.progress, async |prefix| {
            fs::create_dir_all(prefix)?;
            let mut command = Command::new(node.join("node"));
            command.arg(node.join("npm")).args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]);
            self.run(&name, command.arg(prefix).args(packages)).await
        });
        Ok(prefix.await?.join("node_modules"))
    }

    async fn python(&self) -> Result<PathBuf> {
        for candidate in candidates("python3") {
            let mut command = Command::new(&candidate);
            command.args(["-I", "-c", "import ensurepip, sys, venv; print(sys.version)"]);
            if output(command).await.and_then(|text| version_in(&text)) >= Some(OLDEST_PYTHON) {
                return Ok(candidate);
            }
        }
        let tool = conda_tool().context(
            "the sandbox installs its programs with Python 3.10 or later and its venv module \
             (python3-venv on Debian and Ubuntu), or with micromamba, and found neither on the PATH",
        )?;
        let prefix = install_once(&self.cache, PYTHON_PACKAGE, self.progress, async |prefix| {
            self.run(PYTHON_PACKAGE, &mut self.conda_command(&tool, PYTHON_PACKAGE, prefix)).await
        });
        Ok(prefix.await?.join("bin/python3"))
    }

    async fn run(&self, package: &str, command: &mut Command) -> Result<()> {
        let name = format!("the installation of {package}");
        let started = Instant::now();
        let mut run = std::pin::pin!(self.group.run(&name, command, &self.log));
        loop {
            match tokio::time::timeout(Duration::from_secs(10), &mut run).await {
                Ok(outcome) => return outcome,
                Err(_) => (self.progress)(format!("  still installing {package} ({} s)", started.elapsed().as_secs())),
            }
        }
    }
}

/// Packages record their own path, so they are installed in place and marked when complete.
async fn install_once(
    cache: &Path,
    package: &str,
    progress: fn(String),
    install: impl AsyncFnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let name =
        package.split(['=', '[', ']', '@', '/', ' ']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    let prefix = cache.join(&name);
    let marker = prefix.join(".complete");
    // A virtual environment breaks when the interpreter that it links to is removed.
    let python = prefix.join("bin/python");
    let is_complete = || marker.exists() && (python.exists() || !python.is_symlink());
    if is_complete() {
        return Ok(prefix);
    }
    let lock = fs::create_dir_all(cache)
        .and_then(|()| File::create(cache.join(format!("{name}.lock"))))
        .with_context(|| format!("cannot write to the cache {}", cache.display()))?;
    let mut has_waited = false;
    while let Err(error) = lock.try_lock() {
        if let TryLockError::Error(error) = error {
            return Err(error).with_context(|| format!("cannot lock the cache {}", cache.display()));
        }
        if !std::mem::replace(&mut has_waited, true) {
            progress(format!("Waiting for another sandbox to install {package}"));
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    if !is_complete() {
        progress(format!("Installing {package} into {} (once)", cache.display()));
        remove_dir(&prefix)?;
        install(&prefix).await?;
        File::create(&marker)?;
    }
    Ok(prefix)
}

fn conda_tool() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().flat_map(candidates).next()
}

fn is_open_to_all(folder: &Path) -> bool {
    let mut existing = folder.ancestors().filter_map(|folder| folder.metadata().ok());
    existing.all(|metadata| metadata.permissions().mode() & 0o001 != 0)
}
