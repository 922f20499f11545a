//! A connection that is in use. Nothing on it takes longer than a deadline.

use std::time::Duration;

use corbel_api::Reason;
use corbel_provider::{Error, Result};
use corbel_runtime::{
    Election,
    metrics::{CallResult, CloudCall},
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::SemaphorePermit,
    task::AbortHandle,
    time::{Instant, timeout},
};
use tokio_postgres::{
    Client, NoTls,
    types::{ToSql, Type},
};

use super::{Address, Server, error::classify};
use crate::name::Name;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// For a server that has stopped answering. One that answers gives up sooner, by `statement_timeout`.
const CALL_DEADLINE: Duration = Duration::from_secs(70);
/// A database's owner can set any of these for all its sessions, the admin's included.
const SETTINGS: &str = "SET ROLE NONE; SET search_path = pg_catalog, pg_temp; SET statement_timeout = '60s'; \
    SET lock_timeout = '5s'; SET default_transaction_read_only = off";

pub(super) struct Link {
    client: Client,
    driver: AbortHandle,
    /// A call has begun and not ended.
    is_unfinished: bool,
}

impl Link {
    pub(super) async fn open(address: &Address, database: &Name) -> Result<Self> {
        let login = address.login(database);
        let open = async {
            let (client, driver) = match address.tls.clone() {
                Some(tls) => login.connect(tls).await.map(|(client, driver)| (client, tokio::spawn(driver)))?,
                None => login.connect(NoTls).await.map(|(client, driver)| (client, tokio::spawn(driver)))?,
            };
            let mut link = Self { client, driver: driver.abort_handle(), is_unfinished: true };
            link.client.batch_execute(SETTINGS).await?;
            link.is_unfinished = false;
            Ok(link)
        };
        within("Connect", CONNECT_DEADLINE, open).await
    }

    pub(super) fn is_open(&self) -> bool {
        !self.is_unfinished && !self.client.is_closed()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Otherwise the driver says goodbye to the server and ends by itself.
        if self.is_unfinished {
            self.driver.abort();
        }
    }
}

pub(crate) struct Session<'a> {
    server: &'a Server,
    link: Option<Link>,
    is_pooled: bool,
    _slot: SemaphorePermit<'a>,
}

impl<'a> Session<'a> {
    pub(super) fn new(server: &'a Server, link: Link, is_pooled: bool, slot: SemaphorePermit<'a>) -> Self {
        Self { server, link: Some(link), is_pooled, _slot: slot }
    }

    /// The rows of a query with text parameters. Its columns are the fields of `T`.
    pub(crate) async fn rows<T: DeserializeOwned>(&mut self, query: &str, parameters: &[&str]) -> Result<Vec<T>> {
        let query = format!("SELECT to_json(found)::text FROM ({query}) found");
        let typed: Vec<_> = parameters.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)).collect();
        let link = self.begin();
        let rows = within("Query", CALL_DEADLINE, link.client.query_typed(&query, &typed)).await?;
        link.is_unfinished = false;
        let decode = |row: &tokio_postgres::Row| {
            let json = row.try_get(0).map_err(|error| classify(&error))?;
            serde_json::from_str(json)
                .map_err(|error| Error::retry(Reason::UnexpectedReply, format!("PostgreSQL: {error}")))
        };
        rows.iter().map(decode).collect()
    }

    pub(crate) async fn row<T: DeserializeOwned>(&mut self, query: &str, parameters: &[&str]) -> Result<Option<T>> {
        Ok(self.rows(query, parameters).await?.pop())
    }

    /// Runs all statements or none. One that cannot be in a transaction must come alone.
    pub(crate) async fn run(&mut self, statements: &[String]) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        let link = self.begin();
        Election::fenced(within("Execute", CALL_DEADLINE, link.client.batch_execute(&statements.join(";\n")))).await?;
        link.is_unfinished = false;
        Ok(())
    }

    fn begin(&mut self) -> &mut Link {
        let link = self.link.as_mut().expect("a session has its link until it is dropped");
        link.is_unfinished = true;
        link
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.link.take().filter(|link| self.is_pooled && link.is_open()) {
            self.server.idle.lock().push((Instant::now(), link));
        }
    }
}

async fn within<T>(
    operation: &'static str,
    deadline: Duration,
    call: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let silent = |_| Error::retry(Reason::Unreachable, format!("PostgreSQL did not answer within {deadline:?}"));
    let measured = CloudCall::start("postgres", operation);
    let reply = timeout(deadline, call).await;
    measured.finish(match &reply {
        Ok(Ok(_)) => CallResult::Ok,
        Ok(Err(error)) if error.as_db_error().is_some() => CallResult::Refused,
        _ => CallResult::Failed,
    });
    reply.map_err(silent)?.map_err(|error| classify(&error))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_server_that_never_answers_is_given_up() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let config = from_value(json!({"connectionSecretRef": {"name": "admin"}, "sslMode": "disable"})).unwrap();
        let secret = from_value(json!({"host": "127.0.0.1", "port": port, "username": "a", "password": "b"})).unwrap();
        let address = Address::read(&config, secret).unwrap();
        let error = Link::open(&address, &address.database).await.err();
        assert_eq!(error, Some(Error::retry(Reason::Unreachable, "PostgreSQL did not answer within 10s")));
    }
}
