//! An application team: Kubernetes' role `edit` in one namespace, and whatever Corbel gives to everyone.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{CORBEL, Ran, Sandbox, run};

const RBAC: &str = "rbac.authorization.k8s.io";

pub(crate) struct Team<'a> {
    sandbox: &'a Sandbox,
    pub(crate) kubeconfig: NamedTempFile,
}

impl Sandbox {
    /// The administrator's kubeconfig.
    pub(crate) fn kubeconfig(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.info.dir.kubeconfig()).unwrap()).unwrap()
    }

    /// A kubeconfig of this namespace's ServiceAccount `team`, whose context is this namespace.
    pub(crate) async fn team_kubeconfig(&self) -> Value {
        self.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: team}}").await;
        let mut kubeconfig = self.kubeconfig();
        kubeconfig["users"][0]["user"] =
            json!({"token": self.kubectl(&["create", "token", "team"]).await.success().trim()});
        kubeconfig["contexts"][0]["context"]["namespace"] = json!(self.namespace);
        kubeconfig
    }

    /// This namespace's team, which may also write `Thing`s and view `Part`s.
    pub(crate) async fn team(&self) -> Team<'_> {
        let rule = |resource: &str, verbs: Value| json!({"apiGroups": ["test.example.org"], "resources": [resource], "verbs": verbs});
        let rules = [rule("things", json!(["*"])), rule("parts", json!(["get", "list", "watch"]))];
        let version = format!("{RBAC}/v1");
        self.apply_value(
            json!({"apiVersion": version, "kind": "Role", "metadata": {"name": "things"}, "rules": rules}),
        )
        .await;
        for (kind, name) in [("ClusterRole", "edit"), ("Role", "things")] {
            self.apply_value(json!({
                "apiVersion": version, "kind": "RoleBinding", "metadata": {"name": name},
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": "team", "namespace": self.namespace}],
            }))
            .await;
        }
        let team = Team { sandbox: self, kubeconfig: NamedTempFile::new().unwrap() };
        std::fs::write(&team.kubeconfig, self.team_kubeconfig().await.to_string()).unwrap();
        let lists =
            async || run(team.command("kubectl", &["get", "things,postgresqlinstances,dbinstances"])).await.code;
        self.eventually("the roles are bound", lists, |code| *code == Some(0)).await;
        team
    }
}

impl Team<'_> {
    pub(crate) fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(program);
        command.env("KUBECONFIG", self.kubeconfig.path()).args(args);
        command
    }

    pub(crate) async fn corbel(&self, args: &[&str]) -> Ran {
        run(self.command(CORBEL, args)).await
    }
}
