//! The server that `postgresql-shared` claims share.

use anyhow::Result;
use postgres_protocol::escape::escape_literal;

use super::{Server, Servers};
use crate::Login;
use crate::ports::{Port, database_host};

const FOLDER: &str = "shared";
const ADMIN: &str = "corbel_admin";

pub(crate) struct SharedServer {
    pub(crate) server: Server,
    /// Has the rights of a cloud's master user, and no more.
    pub(crate) admin: Login,
}

impl SharedServer {
    pub(crate) async fn start(servers: &Servers) -> Result<Self> {
        let dir = &servers.host.dir;
        if !servers.folder(FOLDER).exists() {
            // An interrupted copy must not pass for data.
            servers.copy("template", "shared.new").await?;
            std::fs::rename(servers.folder("shared.new"), servers.folder(FOLDER))?;
        }
        let server = servers.start(FOLDER, Port::remembered_at(database_host()?, dir, "postgres")?, "postgres").await?;
        let superuser = server.superuser.clone();
        let client = superuser.connect().await?;
        let admin =
            Login { username: ADMIN.to_owned(), password: dir.token("postgres-admin-password", 24)?, ..superuser };
        if client.query_opt("SELECT FROM pg_roles WHERE rolname = $1", &[&ADMIN]).await?.is_none() {
            let password = escape_literal(&admin.password);
            let create =
                format!("CREATE ROLE {ADMIN} LOGIN CREATEDB CREATEROLE PASSWORD {password} IN ROLE pg_signal_backend");
            client.batch_execute(&create).await?;
        }
        Ok(Self { server, admin })
    }
}
