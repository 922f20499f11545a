//! Deletion finishes, whatever people have done on the server meanwhile.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::postgres::{EXTENSION, GRANT, ROLE, SCHEMA, query};

async fn roles_named(sandbox: &Sandbox, name: &str) -> String {
    sandbox.as_superuser("postgres", &format!("SELECT count(*) FROM pg_roles WHERE rolname = '{name}'")).await
}

#[tokio::test]
async fn deletion_finishes_for_a_role_whoever_has_granted_it_something() {
    let sandbox = Sandbox::shared().await;
    let neighbour = sandbox.neighbour().await;
    for tenant in [&sandbox, &neighbour] {
        let owner = tenant.database().await;
        let (writer, leaver) = tokio::join!(tenant.user("writer", &owner.database), sandbox.user("leaver", "postgres"));
        let (database, to_writer, to_leaver) = (&owner.database, &writer.username, &leaver.username);
        let by_owner = format!(
            r#"CREATE TABLE a (x int); CREATE TABLE b (x int); CREATE SEQUENCE s; CREATE FUNCTION f(int) RETURNS int RETURN 1;
            GRANT ALL ON DATABASE "{database}" TO "{to_writer}" WITH GRANT OPTION;
            GRANT ALL ON SCHEMA public TO "{to_writer}" WITH GRANT OPTION;
            GRANT SELECT ON a, s TO "{to_writer}" WITH GRANT OPTION;
            GRANT SELECT (x) ON b TO "{to_writer}" WITH GRANT OPTION;
            GRANT ALL ON FUNCTION f TO "{to_writer}" WITH GRANT OPTION"#
        );
        query(&owner, &by_owner).await.unwrap();
        // On its own objects, and on the owner's by the grant option.
        let by_writer = format!(
            r#"CREATE TABLE own AS SELECT 7; CREATE TYPE mood AS ENUM ();
            GRANT SELECT ON own, a, s TO "{to_leaver}"; GRANT SELECT (x) ON b TO "{to_leaver}";
            GRANT USAGE ON TYPE mood TO "{to_leaver}"; GRANT ALL ON FUNCTION f TO "{to_leaver}";
            GRANT USAGE ON SCHEMA public TO "{to_leaver}"; GRANT CONNECT ON DATABASE "{database}" TO "{to_leaver}";
            ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO "{to_leaver}""#
        );
        query(&writer, &by_writer).await.unwrap();

        sandbox.delete_and_wait(ROLE, "leaver").await;
        assert_eq!(roles_named(&sandbox, to_leaver).await, "0");
        assert_eq!(query(&writer, "TABLE a; SELECT x FROM b; TABLE own").await.unwrap(), "7");
    }
}

#[tokio::test]
async fn deletion_finishes_in_a_database_that_has_become_someone_elses() {
    let sandbox = Sandbox::shared().await;
    let neighbour = sandbox.neighbour().await;
    let (owner, heir) = tokio::join!(sandbox.database(), neighbour.user("heir", &sandbox.namespace));
    let (reader, database) = (sandbox.user("reader", &owner.database).await, &owner.database);
    let rules = json!([{"objects": "Database", "privileges": ["CONNECT"]}]);
    let objects = [
        (SCHEMA, json!({"name": "kept", "database": database, "dropContents": true})),
        (EXTENSION, json!({"name": "citext", "database": database})),
        (GRANT, json!({"role": reader.username, "database": database, "rules": rules})),
    ];
    for (kind, parameters) in &objects {
        sandbox.manage(*kind, "x", parameters.clone()).await;
        sandbox.ready(*kind, "x").await;
    }
    let carrier = sandbox.external_name(GRANT, "x").await;

    sandbox.as_superuser("postgres", &format!(r#"ALTER DATABASE "{database}" OWNER TO "{}""#, heir.username)).await;
    for (kind, _) in objects {
        sandbox.delete_and_wait(kind, "x").await;
    }
    let kept = "SELECT to_regnamespace('kept'), to_regtype('citext')";
    assert_eq!(query(&heir, kept).await.unwrap(), "kept|citext", "what is in the database has gone with it");
    assert_eq!(roles_named(&sandbox, &carrier).await, "0");
    assert!(query(&reader, "SELECT 1").await.unwrap_err().contains("permission denied"));
}
