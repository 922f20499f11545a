//! The shared PostgreSQL server.

use std::collections::BTreeMap;

use corbel_sandbox::Login;
use serde_json::json;
use tokio_postgres::SimpleQueryMessage;

use super::{Kind, Sandbox};

const GROUP: &str = "postgres.corbel.dev/v1alpha1";
pub(crate) const CONFIG: Kind = (GROUP, "ProviderConfig");
pub(crate) const ROLE: Kind = (GROUP, "Role");
pub(crate) const DATABASE: Kind = (GROUP, "Database");
pub(crate) const SCHEMA: Kind = (GROUP, "Schema");
pub(crate) const GRANT: Kind = (GROUP, "Grant");
pub(crate) const EXTENSION: Kind = (GROUP, "Extension");

/// Runs SQL in a new session. The result has a line for each row, with `|` between its values.
pub(crate) async fn query(login: &Login, sql: &str) -> Result<String, String> {
    let said = |error: tokio_postgres::Error| error.as_db_error().map_or(error.to_string(), ToString::to_string);
    let (client, connection) = login.config().connect(super::tls::unverified()).await.map_err(said)?;
    tokio::spawn(connection);
    let messages = client.simple_query(sql).await.map_err(said)?;
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|at| row.get(at).unwrap_or_default()).collect()),
        _ => None,
    });
    Ok(rows.map(|values: Vec<&str>| values.join("|")).collect::<Vec<_>>().join("\n"))
}

/// What a connection Secret leads to.
pub(crate) fn login_of(secret: &BTreeMap<String, String>) -> Login {
    Login {
        host: secret["host"].clone(),
        port: secret["port"].parse().unwrap(),
        username: secret["username"].clone(),
        password: secret["password"].clone(),
        database: secret["database"].clone(),
    }
}

impl Sandbox {
    /// Runs SQL as the superuser, who stands for a person with a console.
    pub(crate) async fn as_superuser(&self, database: &str, sql: &str) -> String {
        let login = Login { database: database.to_owned(), ..self.info.postgres_superuser.clone().unwrap() };
        query(&login, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub(crate) async fn has_database(&self, name: &str) -> bool {
        self.as_superuser("postgres", &format!("SELECT 1 FROM pg_database WHERE datname = '{name}'")).await == "1"
    }

    /// A Role `name` with a connection Secret of that name for `database`, once it is Ready. On the server it is
    /// called `NAMESPACE-name`.
    pub(crate) async fn user(&self, name: &str, database: &str) -> Login {
        let role = json!({"name": format!("{}-{name}", self.namespace), "database": database});
        self.apply_spec(ROLE, name, json!({"forProvider": role, "writeConnectionSecretToRef": {"name": name}})).await;
        self.ready(ROLE, name).await;
        login_of(&self.secret(name).await)
    }

    /// A Database `db` with the namespace's name, and the login of its Role `owner`.
    pub(crate) async fn database(&self) -> Login {
        let owner = self.user("owner", &self.namespace).await;
        self.manage(DATABASE, "db", json!({"name": self.namespace, "owner": owner.username})).await;
        self.ready(DATABASE, "db").await;
        owner
    }

    /// From now on the server logs every statement that can change something.
    pub(crate) async fn log_statements(&self) {
        // Unlike a role's setting, this reaches the sessions that are open already.
        self.as_superuser("postgres", "ALTER SYSTEM SET log_statement = 'mod'").await;
        self.as_superuser("postgres", "SELECT pg_reload_conf()").await;
        let setting = async || self.as_superuser("postgres", "SHOW log_statement").await;
        self.eventually("statements are logged", setting, |setting| setting == "mod").await;
    }

    /// The lines of the server's log that contain `text`.
    pub(crate) fn statements(&self, text: &str) -> Vec<String> {
        let log = corbel_sandbox::tail(&self.info.dir.log("postgres"), usize::MAX);
        log.lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
    }
}
