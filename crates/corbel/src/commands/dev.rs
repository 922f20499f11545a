//! `corbel dev`: a local sandbox to try Corbel in.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use corbel_sandbox::{Environment, Info, Launch, Manifests, Options, PROVIDERS, StateDir};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::offline::{note, print};

/// The chart's admission policy and its roles for teams, which every user of a sandbox gets.
fn policies() -> Result<Vec<Value>> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let roles = corbel_sandbox::parse_yaml(include_str!("../../../../deploy/chart/files/readers.yaml"))?;
    let binding = |role: &Value| {
        let (metadata, name) = (&role["metadata"], &role["metadata"]["name"]);
        json!({
            "apiVersion": role["apiVersion"], "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}],
        })
    };
    let bindings = roles.iter().map(binding).collect();
    let admission = corbel_sandbox::parse_yaml(include_str!("../../../../deploy/chart/files/orphan-cascade.yaml"))?;
    Ok([admission, roles, bindings].concat())
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
pub(super) struct Location {
    /// The sandbox's folder; sandboxes in different folders run side by side [default: ~/.local/state/corbel/sandbox]
    #[arg(long, global = true)]
    dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start Kubernetes, PostgreSQL, an emulated AWS and the controllers, and leave them running
    Up {
        /// Leave out the controllers, to start `corbel run` yourself
        #[arg(long)]
        no_controllers: bool,
        /// Start no real PostgreSQL server behind each emulated RDS instance, to have thousands
        #[arg(long)]
        no_rds_servers: bool,
        /// Also serve Crossplane's XRDs, Compositions, Usages and packages
        #[arg(long)]
        crossplane: bool,
        /// Install this OpenTofu provider, with a config for the sandbox; can be repeated
        #[arg(long = "provider", value_name = "NAME", value_parser = PROVIDERS.map(|(name, ..)| name))]
        providers: Vec<String>,
    },
    /// Print the environment for kubectl, psql, AWS tools and `corbel run`: eval "$(corbel dev env)"
    Env,
    /// Stop the sandbox; Kubernetes objects and the shared PostgreSQL server's data are kept
    Down,
    /// The process that owns the sandbox's programs
    #[command(hide = true)]
    Supervise { options: String },
}

impl Location {
    pub(super) fn state_dir(&self) -> Result<StateDir> {
        self.dir.as_deref().map_or_else(StateDir::for_user, StateDir::new)
    }

    /// The command line of `corbel dev ACTION` for this sandbox, spelled as this program was called.
    pub(super) fn command(&self, action: &str) -> String {
        let mut line = format!("{} dev {action}", program());
        if let (Some(_), Ok(dir)) = (&self.dir, self.state_dir()) {
            line += &format!(" --dir {}", Environment::quote(&dir.path().to_string_lossy()));
        }
        line
    }
}

/// This program as it was called, for a shell.
pub(super) fn program() -> String {
    Environment::quote(&std::env::args_os().next().unwrap_or_else(|| "corbel".into()).to_string_lossy())
}

pub(crate) async fn run(Args { location, action }: Args) -> Result<ExitCode> {
    let dir = location.state_dir()?;
    match action {
        Action::Up { no_controllers, no_rds_servers, crossplane, mut providers } => {
            providers.sort();
            providers.dedup();
            let options = Options {
                controllers: !no_controllers,
                rds_servers: !no_rds_servers,
                crossplane,
                providers,
                ..Options::default()
            };
            if let (_, Some(launch)) = interruptible(up(&location, &options)).await? {
                launch.detach()?;
            }
            note(&format!("The sandbox is running in {}", dir.path().display()));
            note(&format!("  Use it:   eval \"$({})\"", location.command("env")));
            note(&format!("  Stop it:  {}", location.command("down")));
        }
        Action::Env => {
            let info = dir.running().with_context(|| {
                format!("no sandbox is running in {}; start it with `{}`", dir.path().display(), location.command("up"))
            })?;
            print(&Environment::of(&info).script())?;
        }
        Action::Down if corbel_sandbox::stop(&dir).await? => note(&format!(
            "The sandbox has stopped. Kubernetes objects and the shared PostgreSQL server's data are kept in {}; \
             the emulated AWS and its databases are not.",
            dir.path().display()
        )),
        Action::Down => note(&format!("No sandbox is running in {}", dir.path().display())),
        Action::Supervise { options } => {
            let crds = crate::crds::all().iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
            let manifests = Manifests {
                policies: policies()?,
                crds,
                crossplane_crds: corbel_crossplane::kinds::crds(),
                catalog: crate::catalog::objects()?,
            };
            corbel_sandbox::serve(&std::env::current_exe()?, &dir, &serde_json::from_str(&options)?, &manifests).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Starts the sandbox unless it is running. A new one stops again unless its launch is detached.
pub(super) async fn up(location: &Location, options: &Options) -> Result<(Info, Option<Launch>)> {
    let dir = location.state_dir()?;
    if dir.is_in_use() && dir.running().is_none() {
        note("Waiting for another start or stop of this sandbox");
    }
    while dir.is_in_use() {
        if let Some(info) = dir.running() {
            let advice = format!("stop it with `{}`, then try again", location.command("down"));
            if let Some(program) = info.exited.first() {
                bail!("the sandbox is running, but {program} has ended (see {}); {advice}", dir.log(program).display());
            }
            let mut wanted = Options { temporary: info.options.temporary, ..options.clone() };
            // Further providers are in nobody's way.
            if wanted.providers.iter().all(|name| info.options.providers.contains(name)) {
                wanted.providers.clone_from(&info.options.providers);
            }
            ensure!(info.options == wanted, "the sandbox is already running with other options; {advice}");
            return Ok((info, None));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    if dir.has_state() {
        note("Kubernetes and the shared PostgreSQL server go on where they stopped; the emulated AWS starts empty");
    }
    let mut launch = Launch::start(&std::env::current_exe()?, &dir, options)?;
    let info = launch.ready(note).await?;
    Ok((info, Some(launch)))
}

/// Drops `work` on Ctrl-C or SIGTERM, so that what it has started is gone before this process is.
pub(super) async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = work => outcome,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}
