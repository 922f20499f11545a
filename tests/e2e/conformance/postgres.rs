//! The PostgreSQL kinds. The database that a kind is in has the namespace's name.

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::{System, external_name, text};
use crate::support::Sandbox;
use crate::support::postgres::ROLE;

pub(super) struct OnPostgres;

impl System for OnPostgres {
    fn api_version(&self) -> &'static str {
        ROLE.0
    }

    fn prepare<'a>(&self, sandbox: &'a Sandbox, kind: &'a str) -> LocalBoxFuture<'a, Value> {
        Box::pin(async move {
            sandbox.log_statements().await;
            let (owner, database) = (sandbox.database().await.username, &sandbox.namespace);
            match kind {
                "Database" => json!({"owner": owner, "publicAccess": false}),
                // No other test uses this one, so the statements that name it are this test's.
                "Extension" => json!({"name": "ltree", "database": database, "version": "1.2"}),
                "Grant" => {
                    let rule = json!({"objects": "Database", "privileges": ["CONNECT"]});
                    json!({"role": owner, "database": database, "rules": [rule]})
                }
                "Role" => json!({"connectionLimit": 5}),
                "Schema" => json!({"database": database, "owner": owner}),
                _ => panic!("{kind} is not described"),
            }
        })
    }

    fn setting<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, Option<String>> {
        let query = match text(&object["kind"]) {
            "Database" => "has_database_privilege('public', oid, 'CONNECT') FROM pg_database WHERE datname",
            "Extension" => "extversion FROM pg_extension WHERE extname",
            "Grant" => "has_database_privilege(oid, current_database(), 'CONNECT') FROM pg_roles WHERE rolname",
            "Role" => "rolconnlimit FROM pg_roles WHERE rolname",
            _ => "nspowner FROM pg_namespace WHERE nspname",
        };
        Box::pin(async move {
            let sql = format!("SELECT {query} = '{}'", external_name(object));
            Some(sandbox.as_superuser(&sandbox.namespace, &sql).await).filter(|rows| !rows.is_empty())
        })
    }

    fn disturb<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, ()> {
        let (name, database) = (external_name(object), &sandbox.namespace);
        let admin = &sandbox.info.postgres_admin.as_ref().unwrap().username;
        let sql = match text(&object["kind"]) {
            "Database" => format!(r#"GRANT CONNECT ON DATABASE "{name}" TO PUBLIC"#),
            "Extension" => format!(
                "SET ROLE {admin}; DO $$ DECLARE marks text; BEGIN
                    SELECT obj_description(oid, 'pg_extension') INTO marks FROM pg_extension WHERE extname = 'ltree';
                    DROP EXTENSION ltree; CREATE EXTENSION ltree VERSION '1.1';
                    EXECUTE format('COMMENT ON EXTENSION ltree IS %L', marks);
                END $$"
            ),
            "Grant" => format!(r#"REVOKE CONNECT ON DATABASE "{database}" FROM "{name}""#),
            "Role" => format!(r#"ALTER ROLE "{name}" CONNECTION LIMIT 50"#),
            _ => format!(r#"ALTER SCHEMA "{name}" OWNER TO {admin}"#),
        };
        Box::pin(async move { drop(sandbox.as_superuser(database, &sql).await) })
    }

    fn writes<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, Vec<String>> {
        Box::pin(async move { sandbox.statements(&format!(r#""{}""#, external_name(object))) })
    }
}
