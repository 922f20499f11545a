//! `corbel ui`.

mod administrator;
mod browser;
mod gate;
mod relay;
mod team;

use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};

use self::browser::Browser;
use crate::support::*;

/// It would become an element of the class `injected` in text, in an attribute or in a script.
const HOSTILE: &str = r#""'></script></textarea><img class=injected src=x>&amp;"#;

/// Has data while it is `enabled`, and a resource named after each of its `items`, which says what its Part does.
const COMPOSED: &str = r#"
values: {release: first}
resources:
- {name: data, stateful: true, when: "{{claim.spec.enabled}}", readyWhen: true, template: {apiVersion: test.example.org/v1, kind: Part}}
- name: worker
  forEach: "{{claim.spec.items}}"
  key: "{{item}}"
  template: {apiVersion: test.example.org/v1, kind: Part, metadata: {annotations: {crossplane.io/external-name: "{{item}}"}}}
connectionDetails: {password: "s3cret-{{claim.metadata.name}}"}
"#;

/// A running `corbel ui`. It ends when dropped.
struct Console {
    /// With the token.
    invitation: String,
    process: tokio::process::Child,
    _kubeconfig: NamedTempFile,
}

impl Console {
    async fn start(sandbox: &Sandbox, kubeconfig: &Value) -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let mut command = tokio::process::Command::from(sandbox.command(CORBEL));
        command.env("KUBECONFIG", file.path()).args(["ui", "--no-open"]).stdin(Stdio::null()).stderr(Stdio::null());
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let invitation = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        Self { invitation, process, _kubeconfig: file }
    }

    fn at(&self, path: &str) -> String {
        format!("{}{path}", self.invitation.split_once("/?token=").unwrap().0)
    }
}

/// A claim that has a resource called [`HOSTILE`], which fails with those words.
async fn hostile_claim(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.thing(name, json!({"items": [HOSTILE], "writeConnectionSecretToRef": {"name": name}})).await;
    let worker = sandbox.child_of(THING, name, "worker").await;
    let stalled = json!({"type": "Stalled", "status": "True", "reason": "Broken", "message": HOSTILE});
    sandbox.patch_status(PART, name_of(&worker), json!({"conditions": [stalled]})).await;
    sandbox.reports(THING, name, "Broken").await;
    worker
}

/// A claim whose data waits for an approval.
async fn holding_claim(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.thing(name, json!({})).await;
    sandbox.ready(THING, name).await;
    sandbox.thing(name, json!({"enabled": false})).await;
    sandbox.reports(THING, name, "DeletionHeld").await;
    sandbox.child_of(THING, name, "data").await
}

async fn signed_in(browser: &Browser, sandbox: &Sandbox, kubeconfig: &Value) -> Console {
    let console = Console::start(sandbox, kubeconfig).await;
    browser.go(&console.invitation).await;
    browser.shows("h1", &["Fleet"]).await;
    console
}
