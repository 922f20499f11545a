//! The Deployment, Service and ServiceAccount of a revision, as Crossplane's providers and functions expect them.

use corbel_api::Object;
use corbel_crossplane::controller_reference;
use serde_json::{Value, json};

use super::{certificates::ISSUED, store::joined};
use crate::{Kind, items};

/// That of a provider's webhooks, and of a function's gRPC.
pub(super) const PORT: u16 = 9443;
const METRICS_PORT: u16 = 8080;
const CONTAINER: &str = "package-runtime";
const USER: u32 = 2000;
const REVISION: &str = "pkg.crossplane.io/revision";

/// What the manifests are made from.
pub(super) struct Manifests<'a> {
    pub(super) kind: Kind,
    pub(super) package: &'a str,
    pub(super) revision: &'a Object,
    pub(super) namespace: &'a str,
    /// The spec of the DeploymentRuntimeConfig, or null.
    pub(super) config: Value,
}

/// What a pod needs beside its revision.
pub(super) struct Pod<'a> {
    pub(super) image: String,
    pub(super) pull_secrets: &'a [&'a str],
    /// Each Secret with a certificate, after its role: `client` or `server`.
    pub(super) certificates: &'a [(&'a str, Object)],
    pub(super) is_stopped: bool,
}

impl Manifests<'_> {
    pub(super) fn package_label(&self) -> String {
        format!("pkg.crossplane.io/{}", self.kind.word())
    }

    fn selector(&self) -> Value {
        json!({REVISION: self.revision.name(), self.package_label(): self.package})
    }

    fn port_name(&self) -> &'static str {
        if self.kind == Kind::Function { "grpc" } else { "webhook" }
    }

    fn metadata(&self, template: &str, name: &str) -> Value {
        let given = &self.config[template]["metadata"];
        json!({
            "namespace": self.namespace,
            "name": given["name"].as_str().unwrap_or(name),
            "labels": joined([&given["labels"]]),
            "annotations": joined([&given["annotations"]]),
        })
    }

    pub(super) fn service(&self) -> Object {
        let port = json!({"name": self.port_name(), "protocol": "TCP", "port": PORT, "targetPort": self.port_name()});
        let mut spec = json!({"selector": self.selector(), "ports": [port]});
        if self.kind == Kind::Function {
            (spec["clusterIP"], spec["ports"][0]["appProtocol"]) = ("None".into(), "tls".into());
        }
        let metadata = self.metadata("serviceTemplate", self.package);
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}).into()
    }

    pub(super) fn account(&self) -> Object {
        let metadata = self.metadata("serviceAccountTemplate", self.revision.name());
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).into()
    }

    /// That of [`Manifests::account`], unless the config's pod names another.
    pub(super) fn account_of_pod(&self) -> String {
        let named = &self.config["deploymentTemplate"]["spec"]["template"]["spec"]["serviceAccountName"];
        named.as_str().filter(|name| !name.is_empty()).map_or_else(|| self.account().name().to_owned(), str::to_owned)
    }

    pub(super) fn deployment(&self, pod: &Pod<'_>) -> Object {
        let mut spec = joined([&json!({"replicas": 1}), &self.config["deploymentTemplate"]["spec"]]);
        let template = spec["template"].take();
        let mut containers: Vec<Value> = items(&template["spec"]["containers"]).cloned().collect();
        let given =
            containers.iter().position(|container| container["name"] == CONTAINER).map(|at| containers.remove(at));
        let container = self.container(&given.unwrap_or_default(), pod);

        let (mut defaults, mut issued) = (json!({}), json!({}));
        if self.kind == Kind::Provider && template["metadata"]["annotations"]["prometheus.io/scrape"].is_null() {
            let port = items(&container["ports"])
                .find(|port| port["name"] == "metrics")
                .map(|it| it["containerPort"].to_string());
            defaults =
                json!({"prometheus.io/scrape": "true", "prometheus.io/port": port, "prometheus.io/path": "/metrics"});
        }
        let digests: Vec<&str> = pod.certificates.iter().filter_map(|(_, secret)| secret.annotation(ISSUED)).collect();
        if !digests.is_empty() {
            issued = json!({ISSUED: digests.join(",")});
        }
        let metadata = json!({
            "labels": joined([&template["metadata"]["labels"], &self.selector()]),
            "annotations": joined([&template["metadata"]["annotations"], &defaults, &issued]),
        });
        let volume = |(role, secret): &(&str, Object)| {
            let files = ["tls.crt", "tls.key", "ca.crt"].map(|file| json!({"key": file, "path": file}));
            json!({"name": format!("tls-{role}-certs"), "secret": {"secretName": secret.name(), "items": files}})
        };
        let own = json!({
            "serviceAccountName": self.account_of_pod(),
            "containers": std::iter::once(container).chain(containers).collect::<Value>(),
            "volumes": items(&template["spec"]["volumes"]).cloned().chain(pod.certificates.iter().map(volume)).collect::<Value>(),
            "imagePullSecrets": pod.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
        });
        let security = json!({"securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER}});
        spec["template"] = json!({"metadata": metadata, "spec": joined([&security, &template["spec"], &own])});
        spec["selector"] = json!({"matchLabels": self.selector()});
        if pod.is_stopped {
            spec["replicas"] = 0.into();
        }
        let mut metadata = self.metadata("deploymentTemplate", self.revision.name());
        metadata["ownerReferences"] = json!([controller_reference(self.revision)]);
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}).into()
    }

    fn container(&self, given: &Value, pod: &Pod<'_>) -> Value {
        let security = json!({
            "runAsNonRoot": true,
            "runAsUser": USER,
            "runAsGroup": USER,
            "allowPrivilegeEscalation": false,
            "privileged": false,
        });
        let (mut env, mut mounts) =
            (Vec::from_iter(items(&given["env"]).cloned()), Vec::from_iter(items(&given["volumeMounts"]).cloned()));
        for (role, _) in pod.certificates {
            env.push(
                json!({"name": format!("TLS_{}_CERTS_DIR", role.to_uppercase()), "value": format!("/tls/{role}")}),
            );
            mounts.push(
                json!({"name": format!("tls-{role}-certs"), "mountPath": format!("/tls/{role}"), "readOnly": true}),
            );
        }
        let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let label = |name: &str, label: &str| field(name, &format!("metadata.labels['{label}']"));
        let is_provider = self.kind == Kind::Provider;
        env.extend(is_provider.then(|| field("POD_NAMESPACE", "metadata.namespace")));
        env.extend([
            label(&format!("{}_NAME", self.kind.word().to_uppercase()), &self.package_label()),
            label("REVISION_NAME", REVISION),
            json!({"name": "REVISION_UID", "value": self.revision.uid()}),
        ]);
        env.extend(is_provider.then(|| json!({"name": "WEBHOOK_TLS_CERT_DIR", "value": "$(TLS_SERVER_CERTS_DIR)"})));

        let own_ports = [("metrics", METRICS_PORT), (self.port_name(), PORT)].into_iter();
        let own_ports = own_ports.filter(|(name, _)| items(&given["ports"]).all(|port| port["name"] != *name));
        let ports = items(&given["ports"])
            .cloned()
            .chain(own_ports.map(|(name, port)| json!({"name": name, "containerPort": port})));
        let policy = self.revision["spec"]["packagePullPolicy"].as_str().unwrap_or("IfNotPresent");
        let own =
            json!({"env": env, "volumeMounts": mounts, "ports": ports.collect::<Value>(), "imagePullPolicy": policy});
        joined([&json!({"name": CONTAINER, "image": pod.image, "securityContext": security}), given, &own])
    }
}
