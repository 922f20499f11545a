//! What every managed kind must do alike: create, no-op, drift, foreign owner, orphan and delete.
//!
//! A new kind is added to the list below, and described in its provider's module.

mod aws;
mod postgres;

use std::collections::BTreeSet;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use self::{aws::OnAws, postgres::OnPostgres};
use crate::support::{EVENT, Kind, Sandbox};

const NAME: &str = "subject";

/// An external system, as someone with a console sees it. `object` is the managed resource when it was first Ready.
trait System {
    fn api_version(&self) -> &'static str;

    /// Makes what the kind depends on, and returns its `forProvider`.
    fn prepare<'a>(&self, sandbox: &'a Sandbox, kind: &'a str) -> LocalBoxFuture<'a, Value>;

    /// Makes what depends on the resource and is needed for it to be Ready, and returns the kind of that `companion`.
    fn accompany<'a>(&self, _: &'a Sandbox, _kind: &'a str) -> LocalBoxFuture<'a, Option<Kind<'static>>> {
        Box::pin(async { None })
    }

    /// One setting that the spec decides; `None` if the resource does not exist.
    fn setting<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, Option<String>>;

    /// Changes that setting.
    fn disturb<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, ()>;

    /// Every write so far that names the resource.
    fn writes<'a>(&self, sandbox: &'a Sandbox, object: &'a Value) -> LocalBoxFuture<'a, Vec<String>>;
}

macro_rules! conformance {
    ($($(#[$attribute:meta])* $test:ident: $system:ident $kind:literal,)*) => {
        $(
            #[tokio::test]
            $(#[$attribute])*
            async fn $test() {
                conforms(&$system, $kind).await;
            }
        )*

        fn tested() -> BTreeSet<String> {
            BTreeSet::from([$(format!("{} {}", $system.api_version(), $kind)),*])
        }
    };
}

conformance! {
    bucket: OnAws "Bucket",
    db_cluster: OnAws "DBCluster",
    db_cluster_parameter_group: OnAws "DBClusterParameterGroup",
    db_instance: OnAws "DBInstance",
    db_parameter_group: OnAws "DBParameterGroup",
    db_snapshot: OnAws "DBSnapshot",
    db_subnet_group: OnAws "DBSubnetGroup",
    queue: OnAws "Queue",
    security_group: OnAws "SecurityGroup",
    database: OnPostgres "Database",
    extension: OnPostgres "Extension",
    grant: OnPostgres "Grant",
    role: OnPostgres "Role",
    schema: OnPostgres "Schema",
}

/// The kinds come from the binary, so those of a new provider are missed too.
#[test]
fn no_managed_kind_is_left_out() {
    let mut export = std::process::Command::new(crate::support::CORBEL);
    let crds: Value =
        serde_json::from_slice(&export.args(["export", "crd", "--corbel", "-o", "json"]).output().unwrap().stdout)
            .unwrap();
    let specs = crds["items"].as_array().unwrap().iter().map(|crd| &crd["spec"]);
    let managed = specs.filter(|spec| spec["names"]["categories"][0] == "managed");
    let name = |spec: &Value| {
        format!("{}/{} {}", text(&spec["group"]), text(&spec["versions"][0]["name"]), text(&spec["names"]["kind"]))
    };
    assert_eq!(managed.map(name).collect::<BTreeSet<_>>(), tested());
}

async fn conforms(system: &dyn System, kind: &str) {
    let (sandbox, kind) = (&Sandbox::shared().await, (system.api_version(), kind));
    let parameters = system.prepare(sandbox, kind.1).await;

    sandbox.manage(kind, NAME, parameters.clone()).await;
    let companion = system.accompany(sandbox, kind.1).await;
    let object = &sandbox.ready(kind, NAME).await;
    let (setting, writes) =
        (async || system.setting(sandbox, object).await, async || system.writes(sandbox, object).await);
    let (as_asked, to_create) = (setting().await, writes().await);
    assert!(as_asked.is_some() && !to_create.is_empty(), "create");

    let again = sandbox.ready_again(kind, NAME).await;
    assert_eq!(writes().await, to_create, "no-op");
    assert_eq!(again["status"]["atProvider"], object["status"]["atProvider"], "no-op");

    system.disturb(sandbox, object).await;
    sandbox.ask_for_a_look(kind, NAME).await;
    let is_drift = |event: &Value| event["reason"] == "Drift" && event["involvedObject"]["name"] == NAME;
    sandbox.eventually("drift is reported", async || sandbox.list(EVENT).await, |all| all.iter().any(is_drift)).await;
    sandbox.eventually("drift is repaired", &setting, |now| *now == as_asked).await;
    sandbox.ready_again(kind, NAME).await;

    let settled = writes().await;
    let neighbour = sandbox.neighbour().await;
    for (namespace, name) in [(sandbox, "rival"), (&neighbour, NAME)] {
        let annotations = json!({"crossplane.io/external-name": external_name(object)});
        let metadata = json!({"name": name, "annotations": annotations});
        let spec = json!({"forProvider": parameters});
        namespace.apply_value(json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})).await;
        let rival = namespace.reports(kind, name, "OwnershipConflict").await;
        assert!(rival["status"]["atProvider"].is_null(), "foreign owner: {rival}");
        namespace.delete_and_wait(kind, name).await;
    }
    assert_eq!((setting().await, writes().await), (as_asked.clone(), settled.clone()), "foreign owner");

    sandbox.patch(kind, NAME, json!({"spec": {"deletionPolicy": "Orphan"}})).await;
    sandbox.delete_and_wait(kind, NAME).await;
    assert_eq!(setting().await, as_asked, "orphan");
    sandbox.manage(kind, NAME, parameters).await;
    assert_eq!(sandbox.external_name(kind, NAME).await, external_name(object), "orphan");
    assert_eq!(writes().await, settled, "orphan");

    if let Some(kind) = companion {
        sandbox.delete_and_wait(kind, "companion").await;
    }
    sandbox.delete_and_wait(kind, NAME).await;
    assert_eq!(setting().await, None, "delete");
}

fn external_name(object: &Value) -> &str {
    text(&object["status"]["externalName"])
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}
