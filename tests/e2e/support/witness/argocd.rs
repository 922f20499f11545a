//! Runs health scripts as Argo CD does.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::tools;

/// Each call gets `obj` and, of all Lua's libraries, only the functions that Argo CD always has.
const RUNNER: &str = r#"
for _, case in ipairs(cases) do
  local script = assert(loadstring(case[1]))
  local health = setfenv(script, {obj = case[2], ipairs = ipairs, pairs = pairs})()
  io.write(health.status, ": ", health.message, "\0")
end
"#;

/// The health scripts in a patch of `argocd-cm`.
pub(crate) struct Scripts {
    lua: PathBuf,
    patch: Value,
}

impl Scripts {
    pub(crate) async fn new(patch: Value) -> Self {
        Self { lua: tools::lua().await, patch }
    }

    /// Those of `corbel export argocd PATH...`.
    pub(crate) async fn exported(paths: &[&str]) -> Self {
        Self::new(tools::export(&[&["argocd"], paths].concat()).await.remove(0)).await
    }

    /// The script that Argo CD would find for an object.
    pub(crate) fn find(&self, object: &Value) -> Option<&str> {
        let (group, _) = object["apiVersion"].as_str()?.split_once('/')?;
        self.patch["data"][format!("resource.customizations.health.{group}_{}", object["kind"].as_str()?)].as_str()
    }

    /// `STATUS: MESSAGE`.
    #[track_caller]
    pub(crate) fn health(&self, object: &Value) -> String {
        self.run(&[(self.find(object).expect("a script for this kind"), object)]).remove(0)
    }

    /// The same for many objects, each with its script.
    pub(super) fn run(&self, cases: &[(&str, &Value)]) -> Vec<String> {
        let mut program = tempfile::NamedTempFile::new().unwrap();
        let cases: Vec<_> =
            cases.iter().map(|(script, object)| format!("{{{}, {}}}", text(script), literal(object))).collect();
        write!(program, "local cases = {{{}}}{RUNNER}", cases.join(",\n")).unwrap();
        let output = Command::new(&self.lua).arg(program.path()).env_clear().output().unwrap();
        assert!(output.status.success(), "a health script failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect()
    }
}

fn literal(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".to_owned(),
        Value::String(string) => text(string),
        Value::Array(items) => table(items.iter().map(literal).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, field)| format!("[{}]={}", text(key), literal(field))).collect())
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn text(string: &str) -> String {
    format!("\"{}\"", string.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>())
}
