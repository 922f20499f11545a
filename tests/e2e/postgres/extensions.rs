//! Servers that do not leave an object as Corbel has made it.

use serde_json::json;

use crate::support::postgres::{DATABASE, EXTENSION, SCHEMA};
use crate::support::{Sandbox, condition};

/// As on RDS, a new extension goes to the server's own admin, and may still be dropped.
const LIKE_RDS: &str = "
    CREATE FUNCTION hand_over() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
        UPDATE pg_extension SET extowner = (CASE tg_tag WHEN 'DROP EXTENSION' THEN session_user ELSE current_user END)::regrole;
    END $$;
    CREATE EVENT TRIGGER created ON ddl_command_end WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION hand_over();
    CREATE EVENT TRIGGER dropped ON ddl_command_start WHEN TAG IN ('DROP EXTENSION') EXECUTE FUNCTION hand_over();";

#[tokio::test]
async fn an_extension_that_the_server_takes_from_its_installer_is_still_marked_and_dropped() {
    let sandbox = Sandbox::shared().await;
    let database = sandbox.database().await.database;
    sandbox.as_superuser(&database, LIKE_RDS).await;
    let comment = format!("SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = '{database}'");
    let before = sandbox.as_superuser("postgres", &comment).await;

    let names = ["citext", "hstore", "uuid-ossp"];
    let install = |name| sandbox.manage(EXTENSION, name, json!({"name": name, "database": database}));
    futures::future::join_all(names.map(install)).await;
    for name in names {
        sandbox.ready(EXTENSION, name).await;
    }
    assert_eq!(sandbox.as_superuser("postgres", &comment).await.lines().count(), 4);
    sandbox.ready_again(DATABASE, "db").await;

    for name in names {
        sandbox.delete_and_wait(EXTENSION, name).await;
    }
    assert_eq!(sandbox.as_superuser(&database, "SELECT extname FROM pg_extension").await, "plpgsql");
    assert_eq!(sandbox.as_superuser("postgres", &comment).await, before);
}

#[tokio::test]
async fn quiet_at_rest_a_value_that_is_never_kept_is_not_written_for_ever() {
    let sandbox = Sandbox::shared().await;
    let database = sandbox.database().await.database;
    let other = sandbox.user("other", &database).await.username;
    sandbox.manage(SCHEMA, "s", json!({"name": "s", "database": database})).await;
    sandbox.ready(SCHEMA, "s").await;
    let undo = "
        CREATE SEQUENCE public.writes;
        CREATE FUNCTION undo() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
            PERFORM nextval('public.writes');
            UPDATE pg_namespace SET nspowner = datdba FROM pg_database WHERE nspname = 's' AND datname = current_database();
        END $$;
        CREATE EVENT TRIGGER undo ON ddl_command_end WHEN TAG IN ('ALTER SCHEMA') EXECUTE FUNCTION undo()";
    sandbox.as_superuser(&database, undo).await;

    sandbox.edit_parameters(SCHEMA, "s", json!({"owner": other})).await;
    let stalled = sandbox.reports(SCHEMA, "s", "accepted a change 3 times").await;
    assert_eq!(condition(&stalled, "Stalled")["reason"], "NotKept");
    assert_eq!(sandbox.as_superuser(&database, "SELECT last_value FROM writes").await, "3");

    sandbox.as_superuser(&database, "DROP EVENT TRIGGER undo").await;
    sandbox.ask_for_a_look(SCHEMA, "s").await;
    sandbox.ready(SCHEMA, "s").await;
}
