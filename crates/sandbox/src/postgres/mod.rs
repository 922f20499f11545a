//! Real PostgreSQL servers, each on a copy of one template folder.

mod shared;
mod volume;

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::Signal;

use crate::ports::Port;
use crate::state::{private_dir, remove_dir, write_private};
use crate::supervisor::Host;
use crate::{Login, Process};
pub(crate) use shared::SharedServer;
pub(crate) use volume::{Contents, Volume};

const SUPERUSER: &str = "rdsadmin";
const NOBODY: u32 = 65_534;

/// Small and fast rather than durable.
const SETTINGS: [&str; 8] = [
    "unix_socket_directories=",
    "ssl=on",
    "fsync=off",
    "shared_buffers=4MB",
    "dynamic_shared_memory_type=mmap",
    "max_connections=200",
    "max_wal_size=32MB",
    "wal_keep_size=16MB",
];

/// The user and group that run PostgreSQL when this process is root, which PostgreSQL refuses.
pub(crate) fn stand_in_user() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

/// Makes, copies and starts data folders.
pub(crate) struct Servers {
    host: Arc<Host>,
    bin: PathBuf,
    password: String,
}

/// A running server, which stops when it is dropped.
pub(crate) struct Server {
    pub(crate) process: Process,
    _port: Port,
    pub(crate) superuser: Login,
}

impl Servers {
    pub(crate) async fn prepare(host: Arc<Host>, bin: &Path) -> Result<Self> {
        let password = host.dir.token("postgres-superuser-password", 24)?;
        let servers = Self { host, bin: bin.to_owned(), password };
        remove_dir(&servers.folder(volume::FOLDER))?;
        for parent in ["", volume::FOLDER].map(|name| servers.folder(name)) {
            fs::create_dir_all(&parent)?;
            fs::set_permissions(&parent, fs::Permissions::from_mode(0o711))?;
        }
        // The programs may have changed since the last start, so the template is not kept.
        let template = servers.folder("template");
        empty_folder(&template)?;
        let password_file = servers.folder("password");
        write_private(&password_file, &servers.password)?;
        hand_over(&password_file)?;
        let (mut command, _folder) = servers.command("initdb", &template)?;
        command
            .args(["--username", SUPERUSER, "--pwfile=../password", "--auth=scram-sha-256"])
            .args(["--encoding=UTF8", "--locale=C", "--no-sync", "--wal-segsize=1"])
            .args(["--set=scram_iterations=64", "--set=dynamic_shared_memory_type=mmap"]);
        servers.host.group.run("initdb", &mut command, &servers.host.dir.log("initdb")).await?;
        Ok(servers)
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        self.host.dir.path().join("postgres").join(name)
    }

    /// A program that works in the data folder `data`. The file must stay open until it has started.
    fn command(&self, program: &str, data: &Path) -> Result<(Command, File)> {
        let folder = File::open(data)?;
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C").env("PGDATA", data).current_dir(data);
        if let Some(user) = stand_in_user() {
            command.uid(user).gid(user);
            if cfg!(target_os = "linux") {
                // That user may own the folder but cannot reach it through root's home. These links lead straight in.
                command.current_dir(format!("/proc/self/fd/{}", folder.as_raw_fd())).env("PGDATA", "/proc/self/cwd");
            }
        }
        Ok((command, folder))
    }

    /// Replaces the folder `to` with a copy of `from`, on which no server runs.
    pub(crate) async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (self.folder(from), self.folder(to));
        tokio::task::spawn_blocking(move || copy_folder(&from, &to)).await?
    }

    /// Starts a server on the data folder `name` and waits until it takes logins.
    pub(crate) async fn start(&self, name: &str, port: Port, log: &str) -> Result<Server> {
        let data = self.folder(name);
        let address = port.address.ip().to_string();
        for file in self.host.authority.server("postgres", &address)?.write(&data, "server")? {
            hand_over(&file)?;
        }
        // Like RDS, its servers refuse clients without TLS.
        let transport = if name.starts_with(volume::FOLDER) { "hostssl" } else { "host" };
        let rules = [format!("host all,replication {SUPERUSER}"), format!("{transport} all all")];
        fs::write(data.join("pg_hba.conf"), rules.map(|rule| rule + " all scram-sha-256\n").concat())?;
        // No server runs on this folder, but after a crash the id in this file may be another process's.
        let _ = fs::remove_file(data.join("postmaster.pid"));
        let (mut command, _folder) = self.command("postgres", &data)?;
        command
            .args(["-h", &address, "-p", &port.number().to_string()])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let mut process = self.host.spawn(log, &mut command)?.stopped_by(Signal::INT);
        let superuser = Login {
            host: address,
            port: port.number(),
            username: SUPERUSER.to_owned(),
            password: self.password.clone(),
            database: "postgres".to_owned(),
        };
        process.until(|| async { Ok(superuser.connect().await?) }).await?;
        Ok(Server { process, _port: port, superuser })
    }
}

fn hand_over(path: &Path) -> Result<()> {
    let Some(user) = stand_in_user() else {
        return Ok(());
    };
    std::os::unix::fs::lchown(path, Some(user), Some(user))
        .with_context(|| format!("cannot give {} to user {user}, who runs PostgreSQL in root's place", path.display()))
}

fn empty_folder(path: &Path) -> Result<()> {
    remove_dir(path)?;
    private_dir(path)?;
    hand_over(path)
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    empty_folder(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else if entry.file_type()?.is_file() {
            fs::copy(entry.path(), &target)?;
            hand_over(&target)?;
        }
    }
    Ok(())
}
