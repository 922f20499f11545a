//! A namespace, and its share of the emulated AWS account.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::{Aws, Call, EVENT, Kind, Ran, Sandbox, Scope};

const API: &str = "aws.corbel.dev/v1alpha1";
pub(super) const INSTANCE: Kind = (API, "DBInstance");
pub(super) const CLUSTER: Kind = (API, "DBCluster");
pub(super) const SNAPSHOT: Kind = (API, "DBSnapshot");
pub(super) const SUBNET_GROUP: Kind = (API, "DBSubnetGroup");
pub(super) const PARAMETER_GROUP: Kind = (API, "DBParameterGroup");
pub(super) const CLUSTER_PARAMETER_GROUP: Kind = (API, "DBClusterParameterGroup");
pub(super) const CONFIG: Kind = (API, "ProviderConfig");
pub(super) const CLUSTER_CONFIG: Kind = (API, "ClusterProviderConfig");

/// `extra` merged over `base`, at every depth.
pub(super) fn merged(mut base: Value, extra: Value) -> Value {
    json_patch::merge(&mut base, &extra);
    base
}

pub(super) fn mysql(extra: Value) -> Value {
    merged(json!({"engine": "mysql", "instanceClass": "db.t3.micro"}), extra)
}

pub(super) fn postgres(extra: Value) -> Value {
    merged(json!({"engine": "postgres", "engineVersion": "16", "instanceClass": "db.t3.micro"}), extra)
}

pub(super) fn at_provider(object: &Value) -> &Value {
    &object["status"]["atProvider"]
}

#[track_caller]
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

/// The object `name` stands for the resource [`Account::id`], and writes the Secret `name`.
pub(super) struct Account {
    sandbox: Sandbox,
    pub(super) aws: Aws,
}

impl Deref for Account {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Account {
    pub(super) async fn shared() -> Self {
        Self::of(Sandbox::shared().await)
    }

    pub(super) fn of(sandbox: Sandbox) -> Self {
        Self { aws: sandbox.aws(), sandbox }
    }

    pub(super) fn id(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    pub(super) fn scope(&self, name: &str) -> Scope {
        Scope::Id(self.id(name))
    }

    pub(super) fn manifest(&self, kind: Kind<'_>, name: &str, parameters: Value) -> Value {
        let mut spec = json!({"forProvider": merged(json!({"region": "us-east-1"}), parameters)});
        if [INSTANCE, CLUSTER].contains(&kind) {
            spec["writeConnectionSecretToRef"] = json!({"name": name});
        }
        let metadata = json!({"name": name, "annotations": {"crossplane.io/external-name": self.id(name)}});
        json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})
    }

    pub(super) async fn submit(&self, kind: Kind<'_>, name: &str, parameters: Value) {
        self.apply_value(self.manifest(kind, name, parameters)).await;
    }

    /// Submits an object with `spec` fields beside `forProvider`, for the resource `id`.
    pub(super) async fn submit_as(&self, kind: Kind<'_>, name: &str, id: &str, parameters: Value, spec: Value) {
        let extra = json!({"metadata": {"annotations": {"crossplane.io/external-name": id}}, "spec": spec});
        self.apply_value(merged(self.manifest(kind, name, parameters), extra)).await;
    }

    /// Submits an object and waits until it is Ready.
    pub(super) async fn create(&self, kind: Kind<'_>, name: &str, parameters: Value) -> Value {
        self.submit(kind, name, parameters).await;
        self.ready(kind, name).await
    }

    pub(super) async fn try_edit(&self, kind: Kind<'_>, name: &str, parameters: Value) -> Result<Value, String> {
        self.try_patch(kind, name, json!({"spec": {"forProvider": parameters}})).await
    }

    pub(super) async fn edit(&self, kind: Kind<'_>, name: &str, parameters: Value) {
        self.try_edit(kind, name, parameters).await.unwrap();
    }

    /// Edits an object and waits until it is Ready again.
    pub(super) async fn change(&self, kind: Kind<'_>, name: &str, parameters: Value) -> Value {
        self.edit(kind, name, parameters).await;
        self.ready(kind, name).await
    }

    pub(super) async fn annotate(&self, kind: Kind<'_>, name: &str, key: &str, value: &str) -> Value {
        self.patch(kind, name, json!({"metadata": {"annotations": {key: value}}})).await
    }

    /// Asks for a look now, in the place of the next poll.
    pub(super) async fn nudge(&self, kind: Kind<'_>, name: &str) -> Value {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        self.annotate(kind, name, "example.org/look", &COUNT.fetch_add(1, Ordering::Relaxed).to_string()).await
    }

    /// Asks for a look, and waits until the object passes `holds`.
    pub(super) async fn shows(&self, kind: Kind<'_>, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.nudge(kind, name).await;
        self.until(kind, name, "shows what it should", holds).await
    }

    /// Returns once `count` passes have read the resource afresh and made their calls. Their status may be behind.
    pub(super) async fn passes(&self, kind: Kind<'_>, name: &str, count: usize) -> Value {
        let object = self.get(kind, name).await;
        let scope = Scope::id(text(&object["metadata"]["annotations"]["crossplane.io/external-name"]));
        let action = format!("Describe{}s", kind.1);
        let reads = async || self.aws.calls(scope.clone()).await.unwrap().iter().filter(|c| c.action == action).count();
        // An object has one pass at a time, so the start of another shows that the last has ended.
        for _ in 0..=count {
            let before = reads().await;
            self.nudge(kind, name).await;
            self.eventually(&format!("{name} is read again"), &reads, |now| *now > before).await;
        }
        self.get(kind, name).await
    }

    /// The write calls that name the resource, refused ones included.
    pub(super) async fn writes(&self, name: &str) -> Vec<Call> {
        self.aws.writes(self.scope(name)).await.unwrap()
    }

    /// The writes after the first, each as `Action Name=value …` without what names the resource.
    pub(super) async fn changes(&self, name: &str) -> Vec<String> {
        let line = |call: &Call| {
            let is_own = |value: &str| value.rsplit(':').next() == Some(&self.id(name));
            let params = call.params.iter().filter(|(_, value)| !is_own(value));
            let words = params.map(|(key, value)| format!("{key}={value}"));
            let error = call.error.iter().map(|code| format!("!{code}"));
            [call.action.clone()].into_iter().chain(words).chain(error).collect::<Vec<_>>().join(" ")
        };
        self.writes(name).await.iter().skip(1).map(line).collect()
    }

    pub(super) async fn actions(&self, name: &str) -> Vec<String> {
        self.writes(name).await.into_iter().map(|call| call.action).collect()
    }

    /// Waits for a call of `action` that names the resource, and returns the last.
    pub(super) async fn called(&self, name: &str, action: &str) -> Call {
        let last = async || self.writes(name).await.into_iter().rfind(|call| call.action == action);
        self.eventually(&format!("{action} is called for {name}"), last, Option::is_some).await.unwrap()
    }

    /// A call by someone else, written `Action Name=value …`, where `@` stands for the start of this test's ids.
    pub(super) async fn console(&self, line: &str) -> Value {
        let line = line.replace('@', &self.id(""));
        let mut words = line.split_whitespace();
        let action = words.next().unwrap();
        let params: Vec<_> = words.map(|word| word.split_once('=').unwrap()).collect();
        self.aws.rds(action, &params).await.unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    /// Creates an instance that Corbel does not know, with the password `their-password`.
    pub(super) async fn unmarked_instance(&self, name: &str, more: &str) {
        self.console(&format!(
            "CreateDBInstance DBInstanceIdentifier=@{name} DBInstanceClass=db.t3.micro AllocatedStorage=20 \
             MasterUsername=master MasterUserPassword=their-password {more}"
        ))
        .await;
        self.available(name).await;
    }

    /// The instance as AWS shows it, once that is available.
    pub(super) async fn available(&self, name: &str) -> Value {
        let read = async || self.aws.instance(&self.id(name)).await.unwrap();
        self.eventually(&format!("{name} is available"), read, |found| found["DBInstanceStatus"] == "available").await
    }

    pub(super) async fn set_tag(&self, object: &Value, key: &str, value: &str) {
        let arn = text(&at_provider(object)["arn"]);
        self.console(&format!("AddTagsToResource ResourceName={arn} Tags.Tag.1.Key={key} Tags.Tag.1.Value={value}"))
            .await;
    }

    pub(super) async fn subnet_group(&self, name: &str) -> Value {
        self.create(SUBNET_GROUP, name, json!({"subnetIds": self.aws.network().await.unwrap().subnet_ids})).await
    }

    /// Applies a ClusterProviderConfig with the controller's own credentials, and returns the `spec` that refers to it.
    pub(super) async fn cluster_config(&self, spec: Value) -> Value {
        let spec = merged(json!({"credentials": {"source": "Default"}, "requestsPerSecond": 1000}), spec);
        let metadata = json!({"name": self.namespace});
        self.apply_value(json!({"apiVersion": API, "kind": CLUSTER_CONFIG.1, "metadata": metadata, "spec": spec}))
            .await;
        json!({"providerConfigRef": metadata})
    }

    pub(super) async fn put_secret(&self, name: &str, values: Value) {
        self.apply_value(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}),
        )
        .await;
    }

    /// The message of an event about the object, once there is one with this reason.
    pub(super) async fn event(&self, name: &str, reason: &str) -> String {
        let find = async || {
            let mut events = self.list(EVENT).await.into_iter();
            events.find(|event| event["involvedObject"]["name"] == name && event["reason"] == reason)
        };
        let event = self.eventually(&format!("{name} has the event {reason}"), find, Option::is_some).await;
        text(&event.unwrap()["message"]).to_owned()
    }

    /// Runs SQL with the URI in a Secret.
    pub(super) async fn sql(&self, secret: &str, sql: &str) -> Ran {
        self.psql(&self.secret(secret).await["uri"], sql).await
    }

    /// Waits until a Secret's password is another than `old`, and returns it.
    pub(super) async fn password_after(&self, secret: &str, old: &str) -> String {
        let read = async || self.secret(secret).await["password"].clone();
        self.eventually(&format!("{secret} has a new password"), read, |password| password != old).await
    }
}
