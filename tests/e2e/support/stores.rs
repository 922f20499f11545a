//! Each way in which a claim holds data, and how an application writes and reads that.

use std::collections::BTreeMap;
use std::path::PathBuf;

use corbel_sandbox::Login;
use serde_json::{Value, json};

use super::postgres::{login_of, query};
use super::{Aws, Kind, POSTGRESQL_INSTANCE, Sandbox, THING};

pub(crate) const APP: Kind = ("platform.example.com/v1", "App");
pub(crate) const TENANT: Kind = ("platform.example.com/v1", "Tenant");
pub(crate) const RECORD: Kind = ("corbel.dev/v1alpha1", "RetainedClaim");
pub(crate) const VOLUME: Kind = ("v1", "PersistentVolume");
pub(crate) const VOLUME_CLAIM: Kind = ("v1", "PersistentVolumeClaim");

/// A claim on one composition. A database's class is the end of its composition's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Store {
    Database(&'static str),
    /// An App, with a database claim nested in it.
    App(&'static str),
    Bucket,
    Queue,
    /// A database of the provider in `fixtures/foreign.yaml`.
    Foreign,
}

impl Store {
    pub(crate) const RDS: Self = Self::Database("aws");
    pub(crate) const AURORA: Self = Self::Database("aurora");
    pub(crate) const SHARED: Self = Self::Database("shared");
    pub(crate) const IN_CLUSTER: Self = Self::Database("in-cluster");

    pub(crate) fn kind(self) -> Kind<'static> {
        match self {
            Self::Database(_) => POSTGRESQL_INSTANCE,
            Self::App(_) => APP,
            Self::Bucket => ("storage.example.org/v1alpha1", "Bucket"),
            Self::Queue => ("messaging.example.org/v1alpha1", "Queue"),
            Self::Foreign => THING,
        }
    }

    /// Whether its deletion waits for as long as it holds anything.
    pub(crate) fn waits(self) -> bool {
        matches!(self, Self::Bucket | Self::Queue)
    }

    /// A claim whose Secret has its name.
    pub(crate) fn claim(self, name: &str, region: &str) -> Value {
        let mut spec = match self {
            Self::Database(class) => json!({
                "parameters": {"size": "small", "region": region, "applyImmediately": true},
                "compositionRef": {"name": format!("postgresql-{class}")},
            }),
            Self::App(class) => json!({"image": "shop:1.0", "database": {"class": class, "region": region}}),
            Self::Bucket => json!({"parameters": {"region": region}}),
            Self::Queue => json!({"parameters": {"region": region, "maxAttempts": 1000}}),
            Self::Foreign => json!({"compositionRef": {"name": "foreign-database"}}),
        };
        if self.kind() != APP {
            spec["writeConnectionSecretToRef"] = json!({"name": name});
        }
        let (api_version, kind) = self.kind();
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    /// Waits until the claim is Ready, and follows its Secret.
    pub(crate) async fn open(self, sandbox: &Sandbox, name: &str) -> Data {
        let mut claim = sandbox.ready(self.kind(), name).await;
        if self.kind() == APP {
            claim = sandbox.child_of(APP, name, "database").await;
        }
        self.follow(sandbox, &claim).await
    }

    /// Follows the Secret of `claim`.
    pub(crate) async fn follow(self, sandbox: &Sandbox, claim: &Value) -> Data {
        let secret = sandbox.secret(claim["spec"]["writeConnectionSecretToRef"]["name"].as_str().unwrap()).await;
        let aws = || sandbox.aws().in_region(&secret["region"]);
        let place = match self {
            Self::Database("in-cluster") | Self::App("in-cluster") => {
                let volume_claim = sandbox.child_of(POSTGRESQL_INSTANCE, super::name_of(claim), "volume").await;
                let volume = sandbox.get(VOLUME, volume_claim["spec"]["volumeName"].as_str().unwrap()).await;
                Place::Folder(volume["spec"]["hostPath"]["path"].as_str().unwrap().into())
            }
            Self::Database(_) | Self::App(_) => Place::Database(login_of(&secret)),
            Self::Bucket => Place::Bucket(aws()),
            Self::Queue => Place::Queue(aws()),
            Self::Foreign => Place::Database(Login {
                database: secret["database"].clone(),
                ..sandbox.info.postgres_superuser.clone().unwrap()
            }),
        };
        Data { secret, place }
    }
}

/// What a connection Secret leads to.
pub(crate) struct Data {
    pub(crate) secret: BTreeMap<String, String>,
    place: Place,
}

enum Place {
    Database(Login),
    /// No pod runs here, so the row is a file on the volume. As with PostgreSQL, only its first password opens it.
    Folder(PathBuf),
    Bucket(Aws),
    Queue(Aws),
}

impl Data {
    pub(crate) async fn write(&self, text: &str) {
        match &self.place {
            Place::Database(login) => {
                query(login, &format!("CREATE TABLE notes AS SELECT '{text}'")).await.unwrap();
            }
            Place::Folder(path) => std::fs::write(path.join(&self.secret["password"]), text).unwrap(),
            Place::Bucket(aws) => drop(aws.s3("PUT", &format!("{}/note", self.secret["name"]), text).await.unwrap()),
            Place::Queue(aws) => {
                aws.sqs("SendMessage", json!({"QueueUrl": self.secret["url"], "MessageBody": text})).await.unwrap();
            }
        }
    }

    /// What was written, or why it cannot be read.
    pub(crate) async fn read(&self) -> String {
        let found = match &self.place {
            Place::Database(login) => query(login, "TABLE notes").await,
            Place::Folder(path) => {
                std::fs::read_to_string(path.join(&self.secret["password"])).map_err(|error| error.to_string())
            }
            Place::Bucket(aws) => {
                aws.s3("GET", &format!("{}/note", self.secret["name"]), "").await.map_err(|error| error.to_string())
            }
            Place::Queue(aws) => {
                let reply = aws.sqs("ReceiveMessage", json!({"QueueUrl": self.secret["url"], "VisibilityTimeout": 0}));
                let body = |reply: Value| reply["Messages"][0]["Body"].as_str().unwrap_or("no message").to_owned();
                reply.await.map(body).map_err(|error| error.to_string())
            }
        };
        found.unwrap_or_else(|error| error)
    }
}

impl Sandbox {
    /// The records of this namespace's claims, the oldest first.
    pub(crate) async fn records(&self) -> Vec<Value> {
        let mut records = self.list(RECORD).await;
        records.retain(|record| record["spec"]["claim"]["namespace"] == self.namespace);
        records.sort_by_key(|record| record["spec"]["since"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        records
    }

    /// Brings the end of each retention in this namespace forward to now.
    pub(crate) async fn end_retentions(&self) {
        for record in self.records().await.iter().filter(|record| record["spec"]["phase"] == "Retained") {
            self.patch(RECORD, super::name_of(record), json!({"spec": {"until": jiff::Timestamp::now()}})).await;
        }
    }
}

/// The App `shop`, whose database is called `shop-db`.
pub(crate) fn shop(class: &'static str) -> Value {
    let mut app = Store::App(class).claim("shop", "us-east-1");
    app["spec"]["database"]["name"] = json!("shop-db");
    app
}
