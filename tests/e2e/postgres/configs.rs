//! Provider configs: TLS, the pool, and what a config must allow.

use serde_json::{Value, json};

use crate::support::postgres::{CONFIG, DATABASE, EXTENSION, ROLE};
use crate::support::{Kind, NAMESPACE, Sandbox};

/// A ProviderConfig `own` with an admin of its own, who has the namespace's name.
async fn own_config(sandbox: &Sandbox, mut spec: Value) {
    let (admin, server) = (format!("{}-admin", sandbox.namespace), sandbox.info.postgres_admin.as_ref().unwrap());
    let create = format!(r#"CREATE ROLE "{admin}" LOGIN CREATEDB CREATEROLE PASSWORD 'pw' IN ROLE pg_signal_backend"#);
    sandbox.as_superuser("postgres", &create).await;
    let data = json!({"host": server.host, "port": server.port.to_string(), "username": admin, "password": "pw"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "admin"}, "stringData": data});
    sandbox.apply_value(secret).await;
    spec["connectionSecretRef"] = json!({"name": "admin"});
    sandbox.apply_spec(CONFIG, "own", spec).await;
}

async fn manage(sandbox: &Sandbox, kind: Kind<'_>, name: &str, for_provider: Value) {
    let spec = json!({"forProvider": for_provider, "providerConfigRef": {"kind": "ProviderConfig", "name": "own"}});
    sandbox.apply_spec(kind, name, spec).await;
}

async fn configure(sandbox: &Sandbox, spec: Value) {
    sandbox.patch(CONFIG, "own", json!({"spec": spec})).await;
}

#[tokio::test]
async fn tls_is_verified_unless_it_is_turned_off() {
    let sandbox = Sandbox::shared().await;
    let authority = std::fs::read_to_string(sandbox.info.dir.ca_certificate()).unwrap();
    let stranger = rcgen::generate_simple_self_signed(["example.org".to_owned()]).unwrap().cert.pem();
    own_config(&sandbox, json!({"caBundle": stranger})).await;
    manage(&sandbox, ROLE, "app", json!({})).await;
    sandbox.reports(ROLE, "app", "caBundle must hold the server's authority").await;

    // The same address in a spelling that the certificate does not have.
    let set_host = async |host: &str| {
        sandbox.patch(crate::support::SECRET, "admin", json!({"stringData": {"host": host}})).await;
    };
    set_host("::ffff:127.0.0.1").await;
    configure(&sandbox, json!({"caBundle": authority})).await;
    sandbox.reports(ROLE, "app", "not valid for name").await;
    set_host("127.0.0.1").await;
    sandbox.ready(ROLE, "app").await;

    let admin = format!("{}-admin", sandbox.namespace);
    let sql =
        format!("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = '{admin}'");
    let uses_tls = async || sandbox.as_superuser("postgres", &sql).await;
    assert_eq!(uses_tls().await, "t");
    configure(&sandbox, json!({"sslMode": "disable"})).await;
    sandbox.eventually("only plain sessions are left", uses_tls, |ssl| ssl == "f").await;
}

#[tokio::test]
async fn the_pool_is_bounded_and_deletion_finishes_with_the_credentials_in_the_same_namespace() {
    let sandbox = Sandbox::shared().await;
    own_config(&sandbox, json!({"sslMode": "disable", "maxConnections": 1})).await;
    let (namespace, admin) = (&sandbox.namespace, format!("{}-admin", sandbox.namespace));
    let names: Vec<String> = (0..6).map(|number| format!("r{number}")).collect();
    let role = |name| manage(&sandbox, ROLE, name, json!({"name": format!("{namespace}-{name}"), "login": false}));
    futures::future::join_all(names.iter().map(|name| role(name.as_str()))).await;
    for name in &names {
        sandbox.ready(ROLE, name).await;
    }
    // Idle connections stay open for half a minute, so this is also the most that there have been.
    let sessions = format!("SELECT count(*) FROM pg_stat_activity WHERE usename = '{admin}'");
    assert_eq!(sandbox.as_superuser("postgres", &sessions).await, "1");

    manage(&sandbox, DATABASE, "db", json!({"owner": format!("{namespace}-r0")})).await;
    sandbox.ready(DATABASE, "db").await;
    sandbox.delete(NAMESPACE, namespace).await;
    let sql = format!("SELECT count(*) FROM pg_roles WHERE rolname LIKE '{namespace}-r_'");
    sandbox.eventually("the roles are gone", async || sandbox.as_superuser("postgres", &sql).await, |n| n == "0").await;
}

#[tokio::test]
async fn privileges_groups_extensions_and_adoption_need_the_configs_consent() {
    let sandbox = Sandbox::shared().await;
    own_config(&sandbox, json!({"sslMode": "disable"})).await;
    let (namespace, admin) = (&sandbox.namespace, format!("{}-admin", sandbox.namespace));
    let (old, group) = (format!("{namespace}-old"), format!("{namespace}-group"));
    let setup = format!(
        r#"SET ROLE "{admin}"; CREATE ROLE "{group}"; CREATE ROLE "{old}" LOGIN PASSWORD 'theirs';
        COMMENT ON ROLE "{old}" IS 'Ask Billing.'"#
    );
    sandbox.as_superuser("postgres", &setup).await;
    let verifier = format!("SELECT rolpassword FROM pg_authid WHERE rolname = '{old}'");
    let password_before = sandbox.as_superuser("postgres", &verifier).await;

    manage(&sandbox, ROLE, "old", json!({"name": old, "createDatabase": true, "memberOf": [group]})).await;
    sandbox.reports(ROLE, "old", "set allowAdoption").await;
    configure(&sandbox, json!({"allowAdoption": true})).await;
    sandbox.reports(ROLE, "old", "need allowPrivilegedRoles").await;
    configure(&sandbox, json!({"allowAdoption": false, "allowPrivilegedRoles": true})).await;
    sandbox.reports(ROLE, "old", "grantableRoles does not list it").await;
    configure(&sandbox, json!({"grantableRoles": [group]})).await;
    sandbox.ready(ROLE, "old").await;
    let facts = format!(
        "SELECT rolcreatedb, pg_has_role(oid, '{group}', 'USAGE'), split_part(shobj_description(oid, 'pg_authid'), \
         E'\\n', 1) FROM pg_roles WHERE rolname = '{old}'"
    );
    assert_eq!(sandbox.as_superuser("postgres", &facts).await, "t|t|Ask Billing.");
    assert_eq!(sandbox.as_superuser("postgres", &verifier).await, password_before);

    manage(&sandbox, DATABASE, "db", json!({"name": namespace, "owner": old})).await;
    manage(&sandbox, EXTENSION, "pages", json!({"name": "pageinspect", "database": namespace})).await;
    sandbox.reports(EXTENSION, "pages", "not a trusted extension").await;
    configure(&sandbox, json!({"allowedExtensions": ["pageinspect"]})).await;
    sandbox.reports(EXTENSION, "pages", "permission denied to create extension").await;
}
