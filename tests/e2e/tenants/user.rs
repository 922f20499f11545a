//! Someone with rights in one namespace only.

use std::ops::Deref;

use corbel_sandbox::Cluster;
use serde_json::{Value, json};

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io";

/// A namespace of the shared sandbox, in which every request is made with a tenant's token.
pub(super) struct User {
    sandbox: Sandbox,
    /// The same namespace, as the platform team sees it.
    pub(super) platform: Sandbox,
}

impl Deref for User {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl User {
    /// May write Secrets, ConfigMaps, claims, and all namespaced kinds of the providers, which is more than the shipped
    /// roles allow.
    pub(super) async fn new() -> Self {
        let platform = Sandbox::with_things().await;
        let rule =
            |groups: &[&str], resources: &[&str]| json!({"apiGroups": groups, "resources": resources, "verbs": ["*"]});
        let rules = [
            rule(&[""], &["secrets", "configmaps"]),
            rule(&["database.example.org", "test.example.org"], &["postgresqlinstances", "things"]),
            rule(&["aws.corbel.dev", "postgres.corbel.dev"], &["*"]),
        ];
        let (version, metadata) = (format!("{RBAC}/v1"), json!({"name": "tenant"}));
        let subjects = json!([{"kind": "ServiceAccount", "name": "tenant", "namespace": platform.namespace}]);
        let role = json!({"apiGroup": RBAC, "kind": "Role", "name": "tenant"});
        for object in [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules}),
            json!({"apiVersion": version, "kind": "RoleBinding", "metadata": metadata, "roleRef": role, "subjects": subjects}),
        ] {
            platform.apply_value(object).await;
        }

        let token = platform.kubectl(&["create", "token", "tenant"]).await.success();
        let mut kubeconfig: Value =
            serde_json::from_slice(&std::fs::read(platform.info.dir.kubeconfig()).unwrap()).unwrap();
        kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let mut sandbox = platform.within(&platform.namespace).await;
        sandbox.cluster = Cluster::connect(file.path()).await.unwrap();

        let may_read = async |namespace: &str| {
            let secrets = sandbox.cluster.api(SECRET.0, SECRET.1, Some(namespace)).await.unwrap();
            secrets.get_opt("none").await.is_ok()
        };
        platform.eventually("the role is bound", async || may_read(&platform.namespace).await, |may| *may).await;
        assert!(!may_read(accounts::SYSTEM).await);
        Self { sandbox, platform }
    }

    /// Submits an object, and returns once the API server or Corbel has refused it with these words.
    pub(super) async fn is_refused(&self, object: Value, words: &str) {
        match self.try_apply_value(object.clone()).await {
            Err(refusal) => assert!(refusal.contains(words), "{refusal}"),
            Ok(_) => {
                let kind = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
                let refused = self.reports(kind, name_of(&object), words).await;
                assert!(!is_ready(&refused), "{refused}");
                self.delete_and_wait(kind, name_of(&object)).await;
            }
        }
    }
}
