//! A team's databases, and the clusters that come and go in front of them.
//!
//! The shared sandbox's AWS and PostgreSQL server are the world outside, which outlives every cluster.

use std::ops::Deref;

use corbel_sandbox::Login;
use serde_json::{Value, json};

use crate::support::postgres::{login_of, query};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

/// Each is named after the provider of its composition, and so is its Secret.
pub(super) const CLAIMS: [&str; 2] = ["aws", "shared"];

const AWS: &str = "aws.corbel.dev/v1alpha1";
const POSTGRES: &str = "postgres.corbel.dev/v1alpha1";
pub(super) const INSTANCE: Kind = (AWS, "DBInstance");
pub(super) const SNAPSHOT: Kind = (AWS, "DBSnapshot");
/// All that the claims leave in their namespace. They come last, so that no child is made before it is restored.
const CONTENTS: [Kind; 7] =
    [SECRET, postgres::DATABASE, INSTANCE, (AWS, "DBSubnetGroup"), postgres::CONFIG, postgres::ROLE, CLAIM];

/// A control plane with an etcd of its own, which is erased when this is dropped.
pub(crate) struct Site {
    /// In the team's namespace.
    team: Sandbox,
    cluster: Sandbox,
    /// Tells this cluster's calls to AWS from all others.
    access_key: String,
}

impl Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.team
    }
}

impl Site {
    /// Starts on an empty etcd, and installs what a platform team has in Git for `world`.
    pub(crate) async fn build(world: &Sandbox) -> Self {
        let mut cluster = Sandbox::private(Options { catalog: true, ..BARE }).await;
        cluster.info.installation_id.clone_from(&world.info.installation_id);
        let (system, access_key) = (world.within(accounts::SYSTEM).await, format!("{}-key", cluster.namespace));
        let mut aws = world.get((AWS, "ClusterProviderConfig"), "default").await;
        let keys = json!({"name": "keys", "namespace": accounts::SYSTEM});
        aws["spec"]["credentials"] = json!({"source": "Secret", "secretRef": keys});
        let values = json!({"AWS_ACCESS_KEY_ID": access_key, "AWS_SECRET_ACCESS_KEY": "x"});
        for mut object in [
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": keys, "stringData": values}),
            aws,
            system.get(SECRET, "postgres-admin").await,
            world.get((POSTGRES, "ClusterProviderConfig"), "default").await,
            world.get(ENVIRONMENT_CONFIG, "aws-us-east-1").await,
            world.get(NAMESPACE, &world.namespace).await,
        ] {
            object["metadata"] = json!({"name": name_of(&object), "namespace": accounts::SYSTEM});
            cluster.apply_value(without_status(object)).await;
        }
        cluster.start_controllers(&[]);
        cluster.ready(DEFINITION, "postgresqlinstances.database.example.org").await;
        cluster.info.aws_endpoint.clone_from(&world.info.aws_endpoint);
        Self { team: cluster.within(&world.namespace).await, cluster, access_key }
    }

    /// Creates a backup's objects as they are, which gives them new UIDs.
    pub(super) async fn restore(&self, backup: &[Value]) {
        for object in backup {
            let api = self.api((object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap())).await;
            let params = kube::api::PostParams { field_manager: Some("restore".to_owned()), ..Default::default() };
            api.create(&params, &serde_json::from_value(object.clone()).unwrap()).await.unwrap();
        }
    }

    pub(crate) async fn take_over(&mut self) {
        self.cluster.restart_controllers(&["--take-over"]).await;
    }

    /// The calls of this cluster that could change something.
    pub(crate) async fn cloud_writes(&self, world: &Sandbox) -> Vec<String> {
        let calls = world.aws().calls(Scope::key(&self.access_key)).await.unwrap();
        assert!(!calls.is_empty(), "the cluster does not use its key");
        calls.into_iter().filter(Call::is_write).map(|call| call.action).collect()
    }
}

fn without_status(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("status");
    object
}

/// The namespace's objects, without what a backup tool leaves behind.
pub(super) async fn back_up(team: &Sandbox) -> Vec<Value> {
    let mut backup = Vec::new();
    for kind in CONTENTS {
        backup.extend(team.list(kind).await.into_iter().map(without_status));
    }
    for object in &mut backup {
        let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
        object["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&field.as_str()));
    }
    backup
}

/// Applies the claims, as they are in Git.
pub(super) async fn apply_claims(team: &Sandbox) {
    for name in CLAIMS {
        let spec = json!({
            "parameters": {"size": "small", "region": "us-east-1"},
            "compositionSelector": {"matchLabels": {"provider": name}},
            "writeConnectionSecretToRef": {"name": name},
        });
        team.apply_spec(CLAIM, name, spec).await;
    }
}

/// Makes the databases, and writes into each its claim's name.
pub(super) async fn provision(team: &Sandbox) {
    apply_claims(team).await;
    for name in CLAIMS {
        team.ready(CLAIM, name).await;
        query(&login(team, name).await, &format!("CREATE TABLE notes AS SELECT '{name}'")).await.unwrap();
    }
}

pub(super) async fn login(team: &Sandbox, secret: &str) -> Login {
    login_of(&team.secret(secret).await)
}

/// Waits until each claim is Ready and its Secret reads its rows.
pub(super) async fn assert_recovered(team: &Sandbox) {
    for name in CLAIMS {
        team.ready(CLAIM, name).await;
        let rows = async || query(&login(team, name).await, "TABLE notes").await.unwrap_or_else(|error| error);
        team.eventually(&format!("the Secret {name} reads the rows"), rows, |rows| rows == name).await;
    }
    let instance = team.child_of(CLAIM, "aws", "instance").await;
    let admin = instance["spec"]["writeConnectionSecretToRef"]["name"].as_str().unwrap();
    assert_eq!(query(&login(team, admin).await, "SELECT 1").await.unwrap(), "1");
}

/// Waits until each claim, as it is now, says that its resources are another cluster's.
pub(super) async fn assert_held_elsewhere(team: &Sandbox) {
    for name in CLAIMS {
        let is_held = |claim: &Value| {
            claim["status"]["observedGeneration"] == claim["metadata"]["generation"]
                && condition(claim, "Stalled")["reason"] == "HeldElsewhere"
        };
        team.until(CLAIM, name, "is held elsewhere", is_held).await;
    }
}

/// `columns` of the team's roles and databases on the server of each login. `mark` has their password's version.
pub(super) async fn on_the_servers(team: &Sandbox, logins: &[Login], columns: &str) -> Vec<String> {
    let sql = format!(
        "SELECT {columns} FROM (
            SELECT oid, rolname, rolconnlimit, shobj_description(oid, 'pg_authid') FROM pg_roles UNION ALL
            SELECT oid, datname, datconnlimit, shobj_description(oid, 'pg_database') FROM pg_database
        ) found (oid, name, sessions, mark) WHERE mark LIKE '%/{}/%' ORDER BY oid",
        team.namespace
    );
    let mut found = Vec::new();
    for login in logins {
        found.extend(query(login, &sql).await.unwrap().lines().map(str::to_owned));
    }
    found
}

pub(super) async fn logins(team: &Sandbox) -> [Login; 2] {
    [login(team, CLAIMS[0]).await, login(team, CLAIMS[1]).await]
}

/// Asks for a new password for each claim, and waits until its Secret has it.
pub(super) async fn rotate(team: &Sandbox, request: &str) {
    let before = logins(team).await;
    edit_claims(team, json!({"rotation": {"request": request}})).await;
    for (name, old) in CLAIMS.into_iter().zip(before) {
        let password = async || login(team, name).await.password;
        team.eventually(&format!("{name} has a new password"), password, |new| *new != old.password).await;
        team.ready(CLAIM, name).await;
    }
}

pub(super) async fn edit_claims(team: &Sandbox, parameters: Value) {
    for name in CLAIMS {
        team.patch(CLAIM, name, json!({"spec": {"parameters": parameters}})).await;
    }
}
