//! The environment that points programs at a sandbox, and away from the user's own accounts.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::Info;

/// Variables to set and to unset.
pub struct Environment {
    set: Vec<(&'static str, String)>,
    unset: Vec<String>,
}

impl Environment {
    /// The changes that this process's environment needs to use the sandbox.
    pub fn of(info: &Info) -> Self {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let bin = text(info.dir.path().join("bin"));
        // Without emulated AWS, calls go to a port where none can listen rather than to the real one.
        let endpoint = info.aws_endpoint.as_deref().unwrap_or("http://127.0.0.1:0");
        let mut set = vec![
            ("KUBECONFIG", text(info.dir.kubeconfig())),
            ("KUBECACHEDIR", text(info.dir.path().join("kubectl-cache"))),
            ("PATH", prepend(&bin, "PATH", ':')),
            ("PGSSLROOTCERT", text(info.dir.ca_certificate())),
            ("AWS_ENDPOINT_URL", endpoint.to_owned()),
            // A tool that ignores the endpoint then cannot trust the real AWS, and sends it nothing.
            ("AWS_CA_BUNDLE", text(info.dir.ca_certificate())),
            ("AWS_ACCESS_KEY_ID", crate::aws::ACCESS_KEY.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", "sandbox".to_owned()),
            ("AWS_REGION", "us-east-1".to_owned()),
            ("AWS_DEFAULT_REGION", "us-east-1".to_owned()),
            ("AWS_CONFIG_FILE", "/dev/null".to_owned()),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null".to_owned()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
            ("CORBEL_INSTALLATION_ID", info.installation_id.clone()),
        ];
        if inherited().any(|name| is_proxy(&name)) {
            set.extend(["NO_PROXY", "no_proxy"].map(|name| (name, prepend("127.0.0.1", name, ','))));
        }
        // A profile, a role or a service's own endpoint would win over the values above.
        let unset = inherited()
            .filter(|name| name.starts_with("AWS_"))
            .filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
            .filter(|name| set.iter().all(|(ours, _)| ours != name))
            .collect();
        Self { set, unset }
    }

    /// Makes `command` run in this environment, without any proxy.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for name in self.unset.iter().cloned().chain(inherited().filter(|name| is_proxy(name))) {
            command.env_remove(name);
        }
        command.envs(self.set.iter().cloned())
    }

    /// Lines for a POSIX shell to evaluate.
    pub fn script(&self) -> String {
        let exports = self.set.iter().map(|(name, value)| format!("export {name}={}\n", Self::quote(value)));
        exports.chain(self.unset.iter().map(|name| format!("unset {name}\n"))).collect()
    }

    /// `value` as one word of a POSIX shell.
    pub fn quote(value: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+.,/:@".contains(c);
        if !value.is_empty() && value.chars().all(is_plain) {
            return value.to_owned();
        }
        format!("'{}'", value.replace('\'', r"'\''"))
    }
}

fn inherited() -> impl Iterator<Item = String> {
    env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

fn is_proxy(name: &str) -> bool {
    ["http_proxy", "https_proxy", "all_proxy"].contains(&name.to_lowercase().as_str())
}

/// The list in `variable` with `first` at its head, once.
fn prepend(first: &str, variable: &str, separator: char) -> String {
    let current = env::var(variable).unwrap_or_default();
    let rest = current.split(separator).filter(|entry| *entry != first && !entry.is_empty());
    std::iter::once(first).chain(rest).collect::<Vec<_>>().join(&separator.to_string())
}
