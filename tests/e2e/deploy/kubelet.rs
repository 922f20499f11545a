//! Stands for the nodes that the sandbox lacks: runs each of Corbel's Deployments as one process.

use std::net::{SocketAddr, TcpListener};

use corbel_sandbox::{Process, ProcessGroup};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::accounts::{SYSTEM, log_in};
use crate::support::{CONFIG_MAP, CORBEL, Kind, Sandbox, name_of};

pub(super) const DEPLOYMENT: Kind = ("apps/v1", "Deployment");

/// The processes, which end when this is dropped.
pub(super) struct Pods {
    _processes: Vec<Process>,
    _group: ProcessGroup,
}

impl Pods {
    /// Each gets its template's arguments, environment and ServiceAccount, and must pass its probes.
    pub(super) async fn start(sandbox: &Sandbox) -> Self {
        let (system, group) = (sandbox.within(SYSTEM).await, ProcessGroup::new(None).unwrap());
        let mut processes = Vec::new();
        for deployment in system.list(DEPLOYMENT).await {
            processes.push(start(&system, &group, &deployment).await);
        }
        Self { _processes: processes, _group: group }
    }
}

async fn start(system: &Sandbox, group: &ProcessGroup, deployment: &Value) -> Process {
    let (name, pod) = (name_of(deployment), &deployment["spec"]["template"]["spec"]);
    let (container, account) = (&pod["containers"][0], text(&pod["serviceAccountName"]));
    let mut command = system.command(CORBEL);
    command
        .env_remove("CORBEL_INSTALLATION_ID")
        .env("KUBECONFIG", log_in(&system.cluster, &system.info, account).await);
    if account != "corbel-aws" {
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    }
    for variable in list(&container["env"]) {
        command.env(text(&variable["name"]), value_of(system, variable).await);
    }

    // Each of the container's ports becomes a free one on loopback.
    let free = |_| TcpListener::bind("127.0.0.1:0").unwrap();
    let listeners: Vec<TcpListener> = list(&container["ports"]).iter().map(free).collect();
    let addresses = listeners.into_iter().map(|listener| listener.local_addr().unwrap());
    let ports: Vec<(&Value, SocketAddr)> = list(&container["ports"]).iter().zip(addresses).collect();
    for argument in list(&container["args"]) {
        let argument = ports.iter().fold(text(argument).to_owned(), |argument, (port, address)| {
            argument.replace(&format!("0.0.0.0:{}", port["containerPort"]), &address.to_string())
        });
        assert!(!argument.contains("0.0.0.0"), "{argument} is none of the container's ports");
        command.arg(argument);
    }
    let process = group.spawn(name, &mut command, &system.info.dir.log("corbel")).unwrap();

    for probe in ["livenessProbe", "readinessProbe"].map(|probe| &container[probe]["httpGet"]) {
        let (_, address) = ports.iter().find(|(port, _)| port["name"] == probe["port"]).unwrap();
        let answer = async || get(*address, text(&probe["path"])).await.unwrap_or_default();
        system.eventually(&format!("{name} passes {probe}"), answer, |answer| answer.starts_with("HTTP/1.1 200")).await;
    }
    let replicas = &deployment["spec"]["replicas"];
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    system.patch_status(DEPLOYMENT, name, status).await;
    process
}

async fn value_of(system: &Sandbox, variable: &Value) -> String {
    let (key, field) = (&variable["valueFrom"]["configMapKeyRef"], &variable["valueFrom"]["fieldRef"]);
    if key.is_object() {
        return text(&system.get(CONFIG_MAP, text(&key["name"])).await["data"][text(&key["key"])]).to_owned();
    }
    if field["fieldPath"] == "metadata.namespace" { SYSTEM } else { text(&variable["value"]) }.to_owned()
}

async fn get(address: SocketAddr, path: &str) -> std::io::Result<String> {
    let (mut stream, mut answer) = (tokio::net::TcpStream::connect(address).await?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n").as_bytes()).await?;
    stream.read_to_string(&mut answer).await.map(|_| answer)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
