//! A sandbox's folder, and what a running sandbox says about itself.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rand::distr::{Alphanumeric, SampleString};
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

const LOCK: &str = "sandbox.lock";
const INFO: &str = "sandbox.json";
/// Everything else that a sandbox writes at the top of its folder.
const ENTRIES: [&str; 9] =
    [INFO, "bin", "etcd", "kubeconfig", "kubectl-cache", "logs", "pki", "postgres", "remembered"];

/// Which parts a sandbox has. The Kubernetes control plane and Corbel's CRDs are always there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Emulated AWS, with its provider config and `EnvironmentConfig`s.
    pub aws: bool,
    /// A real server behind each emulated PostgreSQL instance.
    pub rds_servers: bool,
    /// The shared PostgreSQL server, with its provider config.
    pub postgres: bool,
    /// The built-in definitions and compositions.
    pub catalog: bool,
    /// `corbel run`.
    pub controllers: bool,
    /// Crossplane's kinds, and `--crossplane` for the controllers.
    #[serde(default)]
    pub crossplane: bool,
    /// OpenTofu providers, each with a `default` config. They are among [`crate::PROVIDERS`].
    #[serde(default)]
    pub providers: Vec<String>,
    /// Kubernetes' audit log, as the log `audit`: each request with its sender, written before it is served.
    #[serde(default)]
    pub audit: bool,
    /// Remove the folder when the sandbox stops.
    pub temporary: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            aws: true,
            rds_servers: true,
            postgres: true,
            catalog: true,
            controllers: true,
            crossplane: false,
            providers: Vec::new(),
            audit: false,
            temporary: false,
        }
    }
}

/// How to log in to a PostgreSQL server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Login {
    pub host: String,
    pub port: u16,
    pub username: String,
    pub password: String,
    pub database: String,
}

impl Login {
    /// The same, for `tokio_postgres`.
    pub fn config(&self) -> tokio_postgres::Config {
        let mut config = tokio_postgres::Config::new();
        config.host(&self.host).port(self.port).user(&self.username).password(&self.password).dbname(&self.database);
        config
    }

    /// Logs in, without TLS.
    pub async fn connect(&self) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
        let (client, connection) = self.config().connect(tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// A running sandbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Info {
    /// Where its state is.
    pub dir: StateDir,
    /// What it was started with.
    pub options: Options,
    /// The value of `corbel run --installation-id`, the same at every start.
    pub installation_id: String,
    /// The URL of the emulated AWS.
    pub aws_endpoint: Option<String>,
    /// The shared server's admin, who is not a superuser.
    pub postgres_admin: Option<Login>,
    /// The shared server's superuser.
    pub postgres_superuser: Option<Login>,
    /// Programs that have ended since the start.
    pub exited: Vec<String>,
}

/// The folder that holds one sandbox's state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// The sandbox in `path`, which need not exist yet.
    pub fn new(path: &Path) -> Result<Self> {
        let absolute = path.canonicalize().or_else(|_| std::path::absolute(path));
        Ok(Self(absolute.with_context(|| format!("cannot use {path:?} as a folder"))?))
    }

    /// The sandbox of a user who names no folder.
    pub fn for_user() -> Result<Self> {
        Self::new(&user_dir("XDG_STATE_HOME", ".local/state")?.join("corbel/sandbox"))
    }

    /// The folder, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    /// The certificate that signs every server of this sandbox.
    pub fn ca_certificate(&self) -> PathBuf {
        self.0.join("pki/ca.crt")
    }

    /// The output of one program, such as `corbel` or `etcd`.
    pub fn log(&self, program: &str) -> PathBuf {
        self.0.join("logs").join(format!("{program}.log"))
    }

    /// Whether a sandbox has run here before.
    pub fn has_state(&self) -> bool {
        self.0.join("etcd").exists()
    }

    /// The sandbox, if it is running and has finished starting.
    pub fn running(&self) -> Option<Info> {
        test_kill_process(self.supervisor()?).ok()?;
        serde_json::from_slice(&fs::read(self.0.join(INFO)).ok()?).ok()
    }

    /// Whether any process of the sandbox is left.
    pub fn is_in_use(&self) -> bool {
        File::open(self.0.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn supervisor(&self) -> Option<Pid> {
        let text = fs::read_to_string(self.0.join(LOCK)).ok()?;
        let pid = text.trim().parse().ok().filter(|pid| *pid > 1)?;
        Pid::from_raw(pid).filter(|_| self.is_in_use())
    }

    pub(crate) fn exists(&self) -> bool {
        Self::is_sandbox(&self.0)
    }

    pub(crate) fn is_sandbox(folder: &Path) -> bool {
        folder.join(LOCK).exists()
    }

    /// Makes the folder, unless a sandbox there would overwrite someone's files.
    pub(crate) fn create(&self) -> Result<()> {
        if let Some(entry) = ENTRIES.iter().find(|entry| self.0.join(entry).exists())
            && !self.exists()
        {
            bail!(
                "{} is not a sandbox and holds `{entry}`, which a sandbox would overwrite; choose another --dir",
                self.0.display()
            );
        }
        private_dir(&self.0)?;
        open_to_append(&self.0.join(LOCK))?;
        private_dir(&self.0.join("logs"))
    }

    /// Takes the folder for this process, until the file and all its copies are closed.
    pub(crate) async fn lock(&self) -> Result<File> {
        let mut lock = open_to_append(&self.0.join(LOCK))?;
        // Whoever asks whether the folder is in use holds the lock for a moment.
        for _ in 0..20 {
            if lock.try_lock().is_ok() {
                self.withdraw();
                lock.set_len(0)?;
                write!(lock, "{}", std::process::id())?;
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        bail!("another sandbox is running or starting in {}", self.0.display())
    }

    /// Makes `info` what [`StateDir::running`] says.
    pub fn publish(&self, info: &Info) -> Result<()> {
        write_private(&self.0.join(INFO), &serde_json::to_string_pretty(info)?)
    }

    pub(crate) fn withdraw(&self) {
        let _ = fs::remove_file(self.0.join(INFO));
    }

    /// What an earlier start stored under `name`.
    pub(crate) fn recall(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.join("remembered").join(name)).ok()
    }

    pub(crate) fn remember(&self, name: &str, value: &str) -> Result<()> {
        private_dir(&self.0.join("remembered"))?;
        write_private(&self.0.join("remembered").join(name), value)
    }

    /// Random letters and digits, the same at every start.
    pub(crate) fn token(&self, name: &str, length: usize) -> Result<String> {
        if let Some(token) = self.recall(name) {
            return Ok(token);
        }
        let token = random_token(length);
        self.remember(name, &token)?;
        Ok(token)
    }
}

pub(crate) fn random_token(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length).to_lowercase()
}

/// An XDG base directory.
pub(crate) fn user_dir(variable: &str, under_home: &str) -> Result<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(under_home)))
        .with_context(|| format!("there is no home folder: set HOME or {variable}"))
}

pub(crate) fn private_dir(path: &Path) -> Result<()> {
    let failure = || format!("cannot create {}", path.display());
    fs::create_dir_all(path.parent().unwrap_or(path)).with_context(failure)?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(failure)
}

pub(crate) fn open_to_append(path: &Path) -> Result<File> {
    File::options().create(true).append(true).open(path).with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces a file in one step with one that only its owner can read.
pub(crate) fn write_private(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_added_extension("new");
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&draft)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn remove_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}
