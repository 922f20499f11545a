//! The real data behind an emulated RDS database or snapshot.

use std::sync::Arc;

use anyhow::{Context, Result};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use tokio::sync::Mutex;

use super::{Server, Servers, empty_folder};
use crate::ports::Port;
use crate::state::{random_token, remove_dir};

/// Where volumes are. Like the rest of the emulated AWS, they do not outlast a stop.
pub(super) const FOLDER: &str = "rds";

/// What a new server starts with.
pub(crate) enum Contents {
    /// The master user, and a database unless its name is empty.
    Empty {
        database: String,
    },
    CopyOf(Arc<Volume>),
    ReplicaOf(Arc<Volume>),
}

/// A data folder, with a server unless it is a snapshot. Dropping it removes both.
pub(crate) struct Volume {
    server: Mutex<Option<Server>>,
    servers: Arc<Servers>,
    folder: String,
    log: String,
    master: String,
}

impl Volume {
    pub(crate) fn new(servers: Arc<Servers>, id: &str, master: &str) -> Arc<Self> {
        Arc::new(Self {
            server: Mutex::default(),
            servers,
            folder: format!("{FOLDER}/{}", random_token(12)),
            log: format!("rds-{id:.63}"),
            master: master.to_owned(),
        })
    }

    /// An empty volume for a copy of this one.
    pub(crate) fn sibling(&self, id: &str) -> Arc<Self> {
        Self::new(self.servers.clone(), id, &self.master)
    }

    /// Fills the folder and starts a server. Without a password, the source's stays.
    pub(crate) async fn create(&self, contents: Contents, port: Port, password: Option<String>) -> Result<()> {
        match &contents {
            Contents::Empty { .. } => self.servers.copy("template", &self.folder).await?,
            Contents::CopyOf(source) => self.fill_from(source, false).await?,
            Contents::ReplicaOf(source) => self.fill_from(source, true).await?,
        }
        *self.server.lock().await = Some(self.servers.start(&self.folder, port, &self.log).await?);
        if let Contents::Empty { database } = contents {
            let master = escape_identifier(&self.master);
            self.execute(&format!(
                "CREATE ROLE rds_superuser IN ROLE pg_signal_backend, pg_monitor; \
                 CREATE ROLE {master} LOGIN CREATEDB CREATEROLE IN ROLE rds_superuser; \
                 ALTER DATABASE postgres OWNER TO {master}"
            ))
            .await?;
            if !["", "postgres"].contains(&database.as_str()) {
                let database = escape_identifier(&database);
                self.execute(&format!("CREATE DATABASE {database} OWNER {master} STRATEGY file_copy")).await?;
            }
        }
        match password {
            Some(password) => self.set_password(&password).await,
            None => Ok(()),
        }
    }

    /// Copies a snapshot, or takes a base backup of a running server and perhaps goes on following it.
    pub(crate) async fn fill_from(&self, source: &Self, follow: bool) -> Result<()> {
        let server = source.server.lock().await;
        let Some(login) = server.as_ref().map(|server| &server.superuser) else {
            return self.servers.copy(&source.folder, &self.folder).await;
        };
        let folder = self.servers.folder(&self.folder);
        empty_folder(&folder)?;
        let (mut command, _folder) = self.servers.command("pg_basebackup", &folder)?;
        command
            .args(["--pgdata=.", "--checkpoint=fast", "--no-sync", "--no-manifest"])
            .args(["--host", &login.host, "--port", &login.port.to_string(), "--username", &login.username])
            .args(follow.then_some("--write-recovery-conf"))
            .env("PGPASSWORD", &login.password)
            .env("PGSSLMODE", "disable");
        let host = &self.servers.host;
        host.group.run("pg_basebackup", &mut command, &host.dir.log("pg_basebackup")).await?;
        if !follow {
            // The source may be a replica itself.
            let _ = std::fs::remove_file(folder.join("standby.signal"));
        }
        Ok(())
    }

    pub(crate) async fn set_password(&self, password: &str) -> Result<()> {
        self.execute(&format!("ALTER ROLE {} PASSWORD {}", escape_identifier(&self.master), escape_literal(password)))
            .await
    }

    pub(crate) async fn promote(&self) -> Result<()> {
        self.execute("SELECT pg_promote()").await
    }

    pub(crate) async fn move_to(&self, port: Port) -> Result<()> {
        let mut server = self.server.lock().await;
        let old = server.take();
        tokio::task::spawn_blocking(move || drop(old)).await?;
        *server = Some(self.servers.start(&self.folder, port, &self.log).await?);
        Ok(())
    }

    async fn execute(&self, statements: &str) -> Result<()> {
        let server = self.server.lock().await;
        let client = server.as_ref().context("the server is not running")?.superuser.connect().await?;
        Ok(client.batch_execute(statements).await?)
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        self.server.get_mut().take();
        let _ = remove_dir(&self.servers.folder(&self.folder));
    }
}
