//! Sandboxes for tests. Helpers panic on failure, except those named `try_…`.

pub(crate) mod accounts;
mod background;
mod controllers;
mod managed;
mod objects;
pub(crate) mod postgres;
mod replica;
mod requests;
mod rights;
mod servers;
mod stand_ins;
pub(crate) mod stores;
mod team;
mod things;
mod tls;
pub(crate) mod tools;
mod waiting;
pub(crate) mod witness;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use corbel_sandbox::{Cluster, Environment, Info, Launch, StateDir};
use serde_json::json;
use tokio::sync::OnceCell;

use controllers::Controllers;
pub(crate) use corbel_sandbox::aws::{Ailment, Aws, Call, Fault, Scope};
pub(crate) use corbel_sandbox::{Options, is_ready};
pub(crate) use kube::api::PropagationPolicy;
pub(crate) use replica::Replica;
pub(crate) use requests::Requests;
pub(crate) use rights::UNGRANTED;
pub(crate) use stand_ins::FOREIGN_SERVER;
pub(crate) use team::Team;
pub(crate) use things::{PART, THING, inventory_entry, uid_of};
pub(crate) use waiting::{condition, poll};

/// The binary under test.
pub(crate) const CORBEL: &str = env!("CARGO_BIN_EXE_corbel");

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// An `apiVersion` and a `kind`.
pub(crate) type Kind<'a> = (&'a str, &'a str);

pub(crate) const NAMESPACE: Kind = ("v1", "Namespace");
pub(crate) const SECRET: Kind = ("v1", "Secret");
pub(crate) const CONFIG_MAP: Kind = ("v1", "ConfigMap");
pub(crate) const EVENT: Kind = ("v1", "Event");
pub(crate) const CRD: Kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub(crate) const DEFINITION: Kind = ("corbel.dev/v1alpha1", "ClaimDefinition");
pub(crate) const COMPOSITION: Kind = ("corbel.dev/v1alpha1", "Composition");
pub(crate) const ENVIRONMENT_CONFIG: Kind = ("corbel.dev/v1alpha1", "EnvironmentConfig");
pub(crate) const TOFU_PROVIDER: Kind = ("tofu.corbel.dev/v1alpha1", "Provider");
pub(crate) const POSTGRESQL_INSTANCE: Kind = ("database.example.org/v1alpha1", "PostgreSQLInstance");

/// Kubernetes and Corbel's CRDs alone, which starts fastest: `Options { controllers: true, ..BARE }`.
pub(crate) const BARE: Options = Options {
    aws: false,
    rds_servers: false,
    postgres: false,
    catalog: false,
    controllers: false,
    crossplane: false,
    providers: Vec::new(),
    audit: false,
    temporary: false,
};

/// One test's view of a sandbox, with a namespace of its own.
pub(crate) struct Sandbox {
    pub(crate) namespace: String,
    pub(crate) info: Info,
    pub(crate) cluster: Cluster,
    /// Before `private`, so that it gives its verdict while the sandbox still runs.
    testimony: witness::Testimony,
    private: Option<Private>,
}

struct Private {
    controllers: Controllers,
    _launch: Launch,
}

/// A sandbox that outlives the test that started it.
struct Shared {
    info: Info,
    _controllers: Controllers,
    _launch: Launch,
}

impl Shared {
    async fn start(options: Options, flags: &[&str]) -> Result<Self, String> {
        let (mut info, launch) = launch(Options { controllers: false, ..options.clone() }).await?;
        rights::install(&info).await;
        let mut controllers = Controllers::new();
        controllers.start(&info, flags);
        if options.catalog {
            Sandbox::view(&info, accounts::SYSTEM).await.catalog_is_ready().await;
        }
        // `corbel demo` uses a running sandbox only if that has controllers.
        info.options.controllers = true;
        info.dir.publish(&info).map_err(|error| format!("{error:#}"))?;
        Ok(Self { info, _controllers: controllers, _launch: launch })
    }
}

impl Sandbox {
    /// The sandbox that all tests share, with everything in it. It ends with the test binary.
    pub(crate) async fn shared() -> Self {
        static SHARED: OnceCell<Result<Shared, String>> = OnceCell::const_new();
        match SHARED.get_or_init(|| Shared::start(Options::default(), &[])).await {
            Ok(shared) => Self::attach(&shared.info).await,
            Err(error) => panic!("the shared sandbox did not start: {error}"),
        }
    }

    /// The sandbox that the tests of legacy mode share. Its kinds would shadow Corbel's in `kubectl get compositions`.
    pub(crate) async fn shared_with_crossplane_kinds() -> Self {
        static SHARED: OnceCell<Result<Shared, String>> = OnceCell::const_new();
        match SHARED.get_or_init(|| Shared::start(Options { crossplane: true, ..BARE }, &["--crossplane"])).await {
            Ok(shared) => Self::attach(&shared.info).await,
            Err(error) => panic!("the shared sandbox did not start: {error}"),
        }
    }

    /// The sandbox that the tests of packages share. In any other, a `Function` is never pulled.
    pub(crate) async fn shared_with_packages() -> Self {
        static SHARED: OnceCell<Result<Shared, String>> = OnceCell::const_new();
        let flags = ["--controllers", "core,packages", "--crossplane", "--default-activations="];
        match SHARED.get_or_init(|| Shared::start(Options { crossplane: true, ..BARE }, &flags)).await {
            Ok(shared) => Self::attach(&shared.info).await,
            Err(error) => panic!("the shared sandbox did not start: {error}"),
        }
    }

    /// The sandbox that the tests of OpenTofu providers share.
    pub(crate) async fn shared_with_providers() -> Self {
        static SHARED: OnceCell<Result<Shared, String>> = OnceCell::const_new();
        let providers = ["aws", "kubernetes", "random", "tls"].map(str::to_owned).into();
        match SHARED.get_or_init(|| Shared::start(Options { aws: true, catalog: true, providers, ..BARE }, &[])).await {
            Ok(shared) => Self::attach(&shared.info).await.with_providers_configured().await,
            Err(error) => panic!("the shared sandbox did not start: {error}"),
        }
    }

    /// Waits until each OpenTofu provider has its kinds and its `default` config.
    pub(crate) async fn with_providers_configured(self) -> Self {
        for name in &self.info.options.providers {
            self.ready(TOFU_PROVIDER, name).await;
            self.exists((&format!("{name}.{}", TOFU_PROVIDER.0), "ClusterProviderConfig"), "default").await;
        }
        self
    }

    /// A sandbox for this test alone, whose controllers it can stop and start. It ends when dropped.
    pub(crate) async fn private(options: Options) -> Self {
        let mut sandbox = Self::untouched(options.clone()).await;
        rights::install(&sandbox.info).await;
        if options.controllers {
            sandbox.start_controllers(&[]);
        }
        if options.controllers && options.catalog {
            sandbox.catalog_is_ready().await;
        }
        sandbox
    }

    /// A private sandbox without controllers or their accounts, for a test that installs Corbel itself or needs none.
    pub(crate) async fn untouched(options: Options) -> Self {
        let (info, launch) =
            launch(Options { controllers: false, ..options }).await.unwrap_or_else(|error| panic!("{error}"));
        let mut sandbox = Self::attach(&info).await;
        sandbox.private = Some(Private { controllers: Controllers::new(), _launch: launch });
        sandbox
    }

    async fn catalog_is_ready(&self) {
        for kind in [DEFINITION, COMPOSITION] {
            for object in self.list(kind).await {
                self.ready(kind, name_of(&object)).await;
            }
        }
    }

    /// A view of a running sandbox, in a new namespace.
    pub(crate) async fn attach(info: &Info) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let namespace = format!("test-{:03}", NEXT.fetch_add(1, Ordering::Relaxed));
        let sandbox = Self::view(info, &namespace).await;
        sandbox.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})).await;
        sandbox
    }

    /// A view of a running sandbox, in a namespace that is not created.
    pub(crate) async fn view(info: &Info, namespace: &str) -> Self {
        let cluster = Cluster::connect(&info.dir.kubeconfig()).await.unwrap();
        Self {
            namespace: namespace.to_owned(),
            info: info.clone(),
            cluster,
            testimony: witness::Testimony::of(info, namespace).await,
            private: None,
        }
    }

    /// The same sandbox in another new namespace.
    pub(crate) async fn neighbour(&self) -> Self {
        Self::attach(&self.info).await
    }

    /// The same sandbox in an existing namespace, such as `corbel-system`.
    pub(crate) async fn within(&self, namespace: &str) -> Self {
        Self::view(&self.info, namespace).await
    }

    /// The remote control of the emulated AWS.
    pub(crate) fn aws(&self) -> Aws {
        Aws::of(&self.info).unwrap()
    }

    /// `program` in the environment of `corbel dev env`.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        Environment::of(&self.info).apply(&mut command);
        command
    }

    /// Runs the binary to its end.
    pub(crate) async fn corbel(&self, args: &[&str]) -> Ran {
        let mut command = self.command(CORBEL);
        command.args(args);
        run(command).await
    }

    /// Runs SQL with psql and returns bare rows. `sslmode=verify-full` in the URI trusts the sandbox's servers.
    pub(crate) async fn psql(&self, uri: &str, sql: &str) -> Ran {
        let mut command = self.command("psql");
        command.args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only", "--command", sql, uri]);
        run(command).await
    }

    /// Runs kubectl in this test's namespace.
    pub(crate) async fn kubectl(&self, args: &[&str]) -> Ran {
        let mut command = self.command("kubectl");
        command.args(["--namespace", &self.namespace]).args(args);
        run(command).await
    }
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The same, of a command that prints JSON.
    #[track_caller]
    pub(crate) fn json(self) -> serde_json::Value {
        self.success().parse().unwrap()
    }

    /// What a command that must have failed has said.
    #[track_caller]
    pub(crate) fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

pub(crate) async fn run(command: Command) -> Ran {
    let mut command = tokio::process::Command::from(command);
    let Output { status, stdout, stderr } = command.stdin(Stdio::null()).kill_on_drop(true).output().await.unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: status.code(), stdout: text(&stdout), stderr: text(&stderr) }
}

#[track_caller]
pub(crate) fn name_of(object: &serde_json::Value) -> &str {
    object["metadata"]["name"].as_str().expect("an object with a name")
}

/// With `CORBEL_KEEP_SANDBOX` set, the folder and its logs stay behind.
async fn launch(options: Options) -> Result<(Info, Launch), String> {
    let temporary = std::env::var_os("CORBEL_KEEP_SANDBOX").is_none();
    let start = async {
        let folder: PathBuf = tempfile::Builder::new().prefix("corbel-test-").tempdir()?.keep();
        let mut launch = Launch::start(Path::new(CORBEL), &StateDir::new(&folder)?, &Options { temporary, ..options })?;
        anyhow::Ok((launch.ready(|message| eprintln!("{message}")).await?, launch))
    };
    start.await.map_err(|error| format!("{error:#}"))
}
