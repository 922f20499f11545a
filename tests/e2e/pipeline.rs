//! The steps of a native composition's `pipeline`, built in and behind gRPC.

use std::sync::{Arc, Mutex};

use function_sdk_rust::{
    proto::v1::{
        RunFunctionRequest, RunFunctionResponse,
        function_runner_service_server::{FunctionRunnerService, FunctionRunnerServiceServer},
    },
    resource, response,
};
use serde_json::{Value, json};
use tonic::transport::{Server, server::TcpIncoming};

use crate::support::{CONFIG_MAP, PART, SECRET, Sandbox, THING, condition, inventory_entry, name_of, uid_of};

const COMPOSITION: &str = r#"
resources:
- name: data
  template: {apiVersion: test.example.org/v1, kind: Part, spec: {size: "{{claim.spec.count}}"}}
- name: login
  template: {apiVersion: v1, kind: Secret, stringData: {password: "{{generateSecret 'password'}}"}}
pipeline:
- step: patch
  functionRef: {name: function-patch-and-transform}
  input:
    apiVersion: pt.fn.crossplane.io/v1beta1
    kind: Resources
    resources:
    - name: data
      patches:
      - {fromFieldPath: status.echo, toFieldPath: spec.echo}
      - {type: ToCompositeFieldPath, fromFieldPath: status.id, toFieldPath: status.echo}
- step: remote
  functionRef: {name: $NAMESPACE}
"#;

#[derive(Clone, Copy, Default, PartialEq)]
enum Mood {
    #[default]
    Adds,
    AddsNothing,
    Fatal,
    Dead,
}

/// A function that adds a ConfigMap, and keeps every request.
#[derive(Clone, Default)]
struct Function(Arc<Mutex<(Mood, String)>>);

#[tonic::async_trait]
impl FunctionRunnerService for Function {
    async fn run_function(
        &self,
        request: tonic::Request<RunFunctionRequest>,
    ) -> Result<tonic::Response<RunFunctionResponse>, tonic::Status> {
        let request = request.into_inner();
        let (mood, seen) = &mut *self.0.lock().unwrap();
        seen.push_str(&format!("{request:?}"));
        let mut answer = response::to(&request, std::time::Duration::from_secs(1));
        match mood {
            Mood::Adds => {
                let extra = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"from": "grpc"}});
                resource::update(response::desired_composed(&mut answer, "extra"), &extra).unwrap();
            }
            Mood::AddsNothing => {}
            Mood::Fatal => {
                answer.desired = None;
                response::fatal(&mut answer, "the moon is full");
            }
            Mood::Dead => return Err(tonic::Status::unavailable("shutting down")),
        }
        Ok(answer.into())
    }
}

impl Function {
    /// Serves it on loopback, under the name of the test's namespace.
    async fn start(sandbox: &Sandbox) -> Self {
        let (function, incoming) = (Self::default(), TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap());
        let annotations = json!({"corbel.dev/address": incoming.local_addr().unwrap().to_string()});
        tokio::spawn(
            Server::builder().serve_with_incoming(FunctionRunnerServiceServer::new(function.clone()), incoming),
        );
        let metadata = json!({"name": sandbox.namespace, "annotations": annotations});
        sandbox.established("functions.pkg.crossplane.io").await;
        sandbox
            .apply_value(json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": metadata}))
            .await;
        function
    }

    fn turn(&self, mood: Mood) {
        self.0.lock().unwrap().0 = mood;
    }
}

async fn ready_claim() -> (Sandbox, Function) {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    sandbox.install_things().await;
    let function = Function::start(&sandbox).await;
    sandbox.compose(COMPOSITION).await;
    sandbox.thing("db", json!({})).await;
    sandbox.ready(THING, "db").await;
    (sandbox, function)
}

#[tokio::test]
async fn steps_add_and_patch_resources_and_see_no_secret() {
    let (sandbox, function) = ready_claim().await;
    assert_eq!(sandbox.child_of(THING, "db", "extra").await["data"], json!({"from": "grpc"}));

    // The value goes from the child through the claim's status back to the child.
    let data = sandbox.child_of(THING, "db", "data").await;
    sandbox.patch_status(PART, name_of(&data), json!({"id": "p-1"})).await;
    sandbox.until(PART, name_of(&data), "is patched", |part| part["spec"] == json!({"size": 1, "echo": "p-1"})).await;
    assert_eq!(sandbox.get(THING, "db").await["status"]["echo"], "p-1");

    let login = sandbox.child_of(THING, "db", "login").await;
    let password = sandbox.secret(name_of(&login)).await["password"].clone();
    let seen = function.0.lock().unwrap().1.clone();
    assert_eq!(password.len(), 32);
    assert!(seen.contains(name_of(&login)), "the function never saw the Secret");
    assert!(!seen.contains(&password) && !seen.contains(login["data"]["password"].as_str().unwrap()));
}

#[tokio::test]
async fn no_data_lost_a_dead_or_fatal_function_deletes_nothing() {
    let (sandbox, function) = ready_claim().await;
    let children = async || -> Vec<Value> {
        let all = [sandbox.list(PART).await, sandbox.list(SECRET).await, sandbox.list(CONFIG_MAP).await].concat();
        all.iter().map(|child| json!([uid_of(child), child["metadata"]["resourceVersion"]])).collect()
    };
    let (before, extra) = (children().await, sandbox.child_of(THING, "db", "extra").await);

    // Only the response's time to live brings this pass.
    function.turn(Mood::Dead);
    let claim = sandbox.reports(THING, "db", "shutting down").await;
    assert_eq!(condition(&claim, "Synced")["reason"], "FunctionUnavailable");
    function.turn(Mood::Fatal);
    sandbox.patch(THING, "db", json!({"spec": {"count": 2}})).await;
    let claim = sandbox.reports(THING, "db", "the moon is full").await;
    assert_eq!(condition(&claim, "Stalled")["status"], "True");
    assert_eq!(inventory_entry(&claim, "extra")["uid"], uid_of(&extra));
    assert_eq!(children().await, before);

    function.turn(Mood::AddsNothing);
    sandbox.patch(THING, "db", json!({"spec": {"count": 3}})).await;
    sandbox.gone(CONFIG_MAP, name_of(&extra)).await;
    sandbox.ready(THING, "db").await;

    function.turn(Mood::Dead);
    sandbox.delete(THING, "db").await;
    sandbox.gone(THING, "db").await;
    assert_eq!(sandbox.list(PART).await, Vec::<Value>::new());
}
