//! Managed resources in shards.

use serde_json::{Value, json};

use super::sharding::{ACTIVE, SHARD, label};
use super::stage::Stage;
use crate::support::*;

const ROLE: Kind = ("postgres.corbel.dev/v1alpha1", "Role");
const CONFIG: Kind = (ROLE.0, "ClusterProviderConfig");
const PASSWORD: Kind = ("random.tofu.corbel.dev/v1alpha1", "Password");

async fn move_to(sandbox: &Sandbox, kind: Kind<'_>, name: &str, shard: Option<&str>) {
    sandbox.patch(kind, name, json!({"metadata": {"labels": {SHARD: shard}}})).await;
    sandbox.until(kind, name, "has moved", |object| is_ready(object) && label(object, ACTIVE) == shard).await;
}

#[tokio::test]
async fn exactly_once_a_resource_moves_between_shards_with_its_password_and_keeps_its_config_in_use() {
    let stage = Stage::take().await;
    let default = stage.start("default", "--leader-elect --controllers postgres").await;
    let config = stage.get(CONFIG, "default").await["spec"].take();
    stage.apply_spec(CONFIG, &stage.namespace, config).await;
    let spec = json!({
        "forProvider": {"login": true},
        "providerConfigRef": {"name": stage.namespace},
        "writeConnectionSecretToRef": {"name": "login"},
    });
    let metadata = json!({"name": "role", "labels": {SHARD: "east"}});
    stage.apply_value(json!({"apiVersion": ROLE.0, "kind": ROLE.1, "metadata": metadata, "spec": spec})).await;
    let is_held_by = async |finalizer: &str| {
        let holds = |config: &Value| config["metadata"]["finalizers"] == json!([finalizer]);
        stage.until(CONFIG, &stage.namespace, &format!("has only {finalizer}"), holds).await;
    };

    // A shard that does not run gets nothing.
    assert_eq!(label(&stage.ready(ROLE, "role").await, ACTIVE), None);
    let first = stage.secret("login").await;
    is_held_by("postgres.corbel.dev/in-use").await;

    let east = stage.start("east", "--leader-elect --shard east --controllers postgres").await;
    stage.led_by("corbel-postgres-east", "east").await;
    let is_east = |role: &Value| label(role, ACTIVE) == Some("east");
    let look = async || {
        stage.ask_for_a_look(ROLE, "role").await;
        stage.get(ROLE, "role").await
    };
    stage.eventually("its next pass hands it over", look, is_east).await;
    is_held_by("east.postgres.corbel.dev/in-use").await;
    east.shows(r#"corbel_cached_objects{kind="Role.postgres.corbel.dev"}"#, |count| count == 1.0).await;
    let written_by_default = default.writes().len();
    stage.edit_parameters(ROLE, "role", json!({"connectionLimit": 3})).await;
    stage.ready(ROLE, "role").await;
    let later: Vec<Value> = default.writes().split_off(written_by_default);
    assert!(later.iter().all(|path| !path.as_str().unwrap().contains(&format!("/{}/", stage.namespace))), "{later:?}");
    assert_eq!(stage.secret("login").await, first);

    // A paused object has no pass that would use its config, and needs it all the same.
    let pause =
        |word: &str| json!({"metadata": {"annotations": {"crossplane.io/paused": word}, "labels": {SHARD: null}}});
    stage.patch(ROLE, "role", pause("true")).await;
    is_held_by("postgres.corbel.dev/in-use").await;
    stage.patch(ROLE, "role", pause("false")).await;
    move_to(&stage, ROLE, "role", Some("east")).await;
    is_held_by("east.postgres.corbel.dev/in-use").await;
    assert_eq!(stage.secret("login").await, first);

    // The config outlasts its last user, whichever shard that is in.
    stage.delete(CONFIG, &stage.namespace).await;
    stage.delete_and_wait(ROLE, "role").await;
    stage.gone(CONFIG, &stage.namespace).await;
    stage.gone(SECRET, "login").await;
    let named = format!("SELECT count(*) FROM pg_roles WHERE rolname = '{}'", first["username"]);
    assert_eq!(stage.as_superuser("postgres", &named).await, "0");
}

#[tokio::test]
async fn no_data_lost_a_shard_runs_the_installed_opentofu_provider_and_the_others_leave_its_state_guarded() {
    let stage = Stage::private(Options { providers: vec!["random".to_owned()], ..BARE }).await;
    let east = stage.start("east", "--leader-elect --shard east --controllers tofu").await;
    let default = stage.start("default", "--leader-elect --controllers tofu").await;
    stage.led_by("corbel-tofu-east", "east").await;
    stage.ready(TOFU_PROVIDER, "random").await;
    stage.exists((PASSWORD.0, "ClusterProviderConfig"), "default").await;
    let spec = json!({"forProvider": {"length": 20}, "writeConnectionSecretToRef": {"name": "out"}});
    let metadata = json!({"name": "it", "labels": {SHARD: "east"}});
    stage.apply_value(json!({"apiVersion": PASSWORD.0, "kind": PASSWORD.1, "metadata": metadata, "spec": spec})).await;
    assert_eq!(label(&stage.ready(PASSWORD, "it").await, ACTIVE), Some("east"));
    let first = stage.secret("out").await;
    let writes = east.writes();
    assert!(writes.iter().any(|path| path.as_str().unwrap().contains("/passwords/it/status")), "{writes:?}");
    assert!(writes.iter().all(|path| !path.as_str().unwrap().contains("/providers/")), "{writes:?}");

    // The default shard has the state Secret in its cache, and no object for it.
    default.shows(r#"corbel_cached_objects{kind="Secret"}"#, |count| count >= 2.0).await;
    default.until_idle(&stage, &[]).await;
    let secrets = stage.list(SECRET).await;
    let state = secrets.iter().find(|secret| name_of(secret).starts_with("state-")).unwrap();
    assert_eq!(state["metadata"]["finalizers"], json!(["corbel.dev/state"]));

    // This kind has nothing but its state, so a shard that lacked that would make another password.
    for (step, shard) in [None, Some("east")].into_iter().enumerate() {
        move_to(&stage, PASSWORD, "it", shard).await;
        let name = format!("out-{step}");
        stage.patch(PASSWORD, "it", json!({"spec": {"writeConnectionSecretToRef": {"name": name}}})).await;
        stage.ready(PASSWORD, "it").await;
        assert_eq!(stage.secret(&name).await, first);
    }
    stage.delete_and_wait(PASSWORD, "it").await;
    stage.gone(SECRET, name_of(state)).await;
}
