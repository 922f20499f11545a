//! The process that starts a sandbox's programs, watches them and stops them.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustix::fs::Mode;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::aws::Emulator;
use crate::kubernetes::ControlPlane;
use crate::launch::{DETACH, Report, progress};
use crate::pki::Authority;
use crate::postgres::{Servers, SharedServer};
use crate::programs::Programs;
use crate::state::remove_dir;
use crate::tofu::Providers;
use crate::{Environment, Info, Manifests, Options, Process, ProcessGroup, StateDir, bootstrap};

/// What every part of a sandbox is started with.
pub(crate) struct Host {
    pub(crate) dir: StateDir,
    pub(crate) group: ProcessGroup,
    pub(crate) authority: Authority,
    /// Last, because whatever has a server running also holds the host.
    _temporary: Option<Temporary>,
}

/// Removes a folder when it is dropped.
struct Temporary(StateDir);

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = remove_dir(self.0.path());
    }
}

impl Host {
    /// Starts a program with a fresh log of its own.
    pub(crate) fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log = self.dir.log(name);
        let _ = std::fs::rename(&log, log.with_extension("previous.log"));
        self.group.spawn(name, command, &log)
    }
}

/// The running parts, in the order in which they stop.
struct Parts {
    controllers: Option<Process>,
    controller_manager: Process,
    control_plane: ControlPlane,
    aws: Option<Emulator>,
    providers: Providers,
    shared_server: Option<SharedServer>,
}

/// Runs a sandbox for the [`Launch`](crate::Launch) that started this process, until it is told to stop.
pub async fn serve(corbel: &Path, dir: &StateDir, options: &Options, manifests: &Manifests) {
    if let Err(error) = supervise(corbel, dir, options, manifests).await {
        eprintln!("{error:#}");
        Report::Failed(format!("{error:#}")).send();
    }
}

async fn supervise(corbel: &Path, dir: &StateDir, options: &Options, manifests: &Manifests) -> Result<()> {
    let stop_requested = stop_requested()?;
    // Closing the terminal must not end a detached sandbox.
    rustix::process::setsid()?;
    // As root, PostgreSQL's programs are run by another user.
    rustix::process::umask(Mode::WGRP | Mode::WOTH);
    let lock = dir.lock().await?;
    let host = Arc::new(Host {
        dir: dir.clone(),
        group: ProcessGroup::new(Some(lock))?,
        authority: Authority::open(dir)?,
        _temporary: options.temporary.then(|| Temporary(dir.clone())),
    });
    let run = async {
        let (mut parts, info) = start(&host, corbel, options, manifests).await?;
        dir.publish(&info)?;
        Report::Ready(Box::new(info.clone())).send();
        watch(&mut parts, info).await
    };
    let outcome = tokio::select! {
        outcome = run => outcome,
        () = stop_requested => Ok(()),
    };
    dir.withdraw();
    outcome
}

/// Resolves on a signal, or when the launcher goes away without detaching.
fn stop_requested() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (abandon, abandoned) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let mut line = String::new();
        if std::io::stdin().read_line(&mut line).is_err() || line.trim() != DETACH {
            let _ = abandon.send(());
        }
    });
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            Ok(()) = abandoned => {}
        }
    })
}

async fn start(host: &Arc<Host>, corbel: &Path, options: &Options, manifests: &Manifests) -> Result<(Parts, Info)> {
    let programs = Programs::find_or_install(host, options).await?;
    programs.link_clients(&host.dir)?;
    progress("Starting the servers");
    let databases_and_aws = async {
        let servers = match &programs.postgres {
            Some(bin) => Some(Arc::new(Servers::prepare(host.clone(), bin).await?)),
            None => None,
        };
        let shared_server = match &servers {
            Some(servers) if options.postgres => Some(SharedServer::start(servers).await?),
            _ => None,
        };
        let aws = match &programs.moto_python {
            Some(python) => Some(Emulator::start(host, python, servers.filter(|_| options.rds_servers)).await?),
            None => None,
        };
        Ok((shared_server, aws))
    };
    let (control_plane, (shared_server, aws)) =
        tokio::try_join!(ControlPlane::start(host, &programs, options), databases_and_aws)?;
    let info = Info {
        dir: host.dir.clone(),
        options: options.clone(),
        installation_id: format!("sandbox-{}", host.dir.token("installation-id", 8)?),
        aws_endpoint: aws.as_ref().map(Emulator::endpoint),
        postgres_admin: shared_server.as_ref().map(|shared| shared.admin.clone()),
        postgres_superuser: shared_server.as_ref().map(|shared| shared.server.superuser.clone()),
        exited: Vec::new(),
    };

    progress("Applying the CRDs, provider configs and catalog");
    let cluster = &control_plane.cluster;
    let catalog = if options.catalog { manifests.catalog.as_slice() } else { &[] };
    bootstrap::install_crds(cluster, &manifests.crds).await?;
    if options.crossplane {
        bootstrap::install_missing_crds(cluster, &manifests.crossplane_crds).await?;
    }
    let settings = bootstrap::settings(&info, aws.as_ref(), &host.authority.certificate);
    for object in manifests.policies.iter().chain(&settings).chain(catalog) {
        cluster.apply(object).await?;
    }
    let mut providers = Providers::install(host, cluster, &info).await?;
    let mut controllers = None;
    if options.controllers {
        progress("Starting the controllers");
        let mut command = Command::new(corbel);
        Environment::of(&info).apply(command.arg("run").args(options.crossplane.then_some("--crossplane")));
        let process = controllers.insert(host.spawn("corbel", &mut command)?.stopped_by(Signal::TERM));
        let awaited = Vec::from_iter(providers.waiting.iter().map(|(provider, _)| provider).chain(catalog).cloned());
        process.until(|| bootstrap::all_ready(cluster, &awaited)).await?;
        providers.configure(cluster).await?;
    }
    // Last, because its garbage collector looks for new kinds only every 30 seconds.
    let controller_manager = control_plane.start_controller_manager(host, &programs).await?;
    Ok((Parts { controllers, controller_manager, control_plane, aws, providers, shared_server }, info))
}

/// Notes programs that end. Returns when the folder has been deleted, since nobody could stop the sandbox then.
async fn watch(parts: &mut Parts, mut info: Info) -> Result<()> {
    while info.dir.exists() {
        if let Err(error) = parts.providers.configure(&parts.control_plane.cluster).await {
            eprintln!("{error:#}");
        }
        let processes = [&mut parts.controller_manager]
            .into_iter()
            .chain(&mut parts.controllers)
            .chain(parts.control_plane.processes())
            .chain(parts.aws.as_mut().map(|aws| &mut aws.moto))
            .chain(parts.providers.storage.as_mut().map(|(process, _)| process))
            .chain(parts.shared_server.as_mut().map(|shared| &mut shared.server.process));
        for process in processes {
            if let Some(status) = process.exit_status()
                && !info.exited.contains(&process.name)
            {
                eprintln!("{} ended ({status})", process.name);
                info.exited.push(process.name.clone());
                info.dir.publish(&info)?;
            }
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}
