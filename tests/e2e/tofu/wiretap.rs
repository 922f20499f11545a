//! A proxy between Corbel and the real AWS provider, which can hold a call or its reply, or lose the reply.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http2::SendRequest;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::support::tools;

/// Relative to the controller's working folder.
const SOCKET: &str = "wiretap.sock";
const VERSION: &str = "6.46.0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// The provider never gets the call. The test then kills Corbel.
    KillBefore,
    /// Corbel never gets the reply. The test then kills it.
    KillAfter,
    LoseReply,
}

/// Strikes at one of the calls that name some types.
struct Trap {
    fault: Fault,
    /// Only calls of this method count, if it is not empty.
    method: &'static str,
    to_let_pass: usize,
    /// The method at which it has struck.
    struck: Option<String>,
}

#[derive(Default)]
struct Traps {
    /// From a resource type, or a data source that finds one, to the resource type.
    owners: HashMap<String, String>,
    by_type: HashMap<String, Trap>,
}

pub(super) struct Wiretap {
    traps: Arc<Mutex<Traps>>,
    _task: JoinSet<()>,
}

/// A folder whose AWS provider is a script: it names the wiretap's socket as its own, and becomes the real program.
pub(super) async fn package() -> PathBuf {
    let place = format!("registry.terraform.io/hashicorp/aws/{VERSION}");
    let real = tools::provider_folder("aws", VERSION).await.join(&place).read_dir().unwrap().next().unwrap().unwrap();
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wiretap");
    let folder = root.join(place).join(real.file_name());
    let (script, lock) =
        (folder.join("terraform-provider-aws"), std::fs::File::create(root.with_extension("lock")).unwrap());
    lock.lock().unwrap();
    if !script.exists() {
        std::fs::create_dir_all(&folder).unwrap();
        // A confined process can run only what is in its own package.
        let program = real.path().join(format!("terraform-provider-aws_v{VERSION}"));
        std::fs::hard_link(&program, folder.join("real"))
            .or_else(|_| std::fs::copy(&program, folder.join("real")).map(drop))
            .unwrap();
        std::fs::copy("/bin/sh", folder.join("sh")).unwrap();
        let text = format!("#!{0}/sh\necho '1|5|unix|{SOCKET}|grpc|'\nexec {0}/real >handshake\n", folder.display());
        std::fs::write(&script, text).unwrap();
        std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    root
}

impl Wiretap {
    /// For a controller that runs in `folder`.
    pub(super) fn start(folder: &Path) -> Self {
        let (listener, traps) = (UnixListener::bind(folder.join(SOCKET)).unwrap(), Arc::<Mutex<Traps>>::default());
        let (mut task, shared) = (JoinSet::new(), traps.clone());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(carry(stream, shared.clone()));
            }
        });
        Self { traps, _task: task }
    }

    pub(super) fn set(
        &self,
        type_name: &str,
        data_source: &str,
        fault: Fault,
        method: &'static str,
        to_let_pass: usize,
    ) {
        let mut traps = self.traps.lock().unwrap();
        traps.owners.extend(
            [type_name, data_source]
                .into_iter()
                .filter(|it| !it.is_empty())
                .map(|it| (it.to_owned(), type_name.to_owned())),
        );
        traps.by_type.insert(type_name.to_owned(), Trap { fault, method, to_let_pass, struck: None });
    }

    pub(super) fn has_struck(&self, type_name: &str) -> bool {
        self.traps.lock().unwrap().by_type[type_name].struck.is_some()
    }

    /// Removes all traps, and returns the methods at which they have struck.
    pub(super) fn clear(&self) -> Vec<String> {
        self.traps.lock().unwrap().by_type.drain().filter_map(|(_, trap)| trap.struck).collect()
    }
}

/// The children of a process.
pub(super) fn children_of(parent: u32) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    lists.flat_map(|list| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
}

fn newest_socket(corbel: u32) -> Option<String> {
    let home = |pid: String| Path::new("/proc").join(pid).join("cwd");
    let newest = children_of(corbel)
        .into_iter()
        .map(home)
        .max_by_key(|home| home.metadata().and_then(|it| it.created()).ok())?;
    Some(std::fs::read_to_string(newest.join("handshake")).ok()?.split('|').nth(3)?.to_owned())
}

async fn carry(stream: UnixStream, traps: Arc<Mutex<Traps>>) {
    let corbel = stream.peer_cred().unwrap().pid().unwrap().unsigned_abs();
    // The provider listens a moment after its script has answered.
    let provider = loop {
        match newest_socket(corbel) {
            Some(socket) => break UnixStream::connect(socket).await,
            None if children_of(corbel).is_empty() => return,
            None => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    };
    let Ok(provider) = provider else { return };
    let Ok((sender, connection)) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(provider)).await
    else {
        return;
    };
    let service = hyper::service::service_fn(move |request| forward(request, sender.clone(), traps.clone()));
    let serving = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
        .max_concurrent_streams(None)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! {
        _ = connection => {}
        _ = serving => {}
    }
}

async fn forward(
    request: Request<Incoming>,
    mut provider: SendRequest<Full<Bytes>>,
    traps: Arc<Mutex<Traps>>,
) -> anyhow::Result<Response<Incoming>> {
    let (head, body) = request.into_parts();
    let (body, method) = (body.collect().await?.to_bytes(), head.uri.path().rsplit('/').next().unwrap().to_owned());
    // After gRPC's five bytes, each request about a type starts with that type's name.
    let named = body.get(6).and_then(|length| body.get(7..7 + usize::from(*length))).map(String::from_utf8_lossy);
    let sprung = named.and_then(|name| {
        let mut traps = traps.lock().unwrap();
        let owner = traps.owners.get(&*name)?.clone();
        let trap = traps.by_type.get_mut(&owner).filter(|trap| trap.method.is_empty() || trap.method == method)?;
        trap.to_let_pass = trap.to_let_pass.wrapping_sub(1);
        (trap.to_let_pass == usize::MAX).then_some((owner, trap.fault))
    });
    let send = async { provider.send_request(Request::from_parts(head, Full::new(body))).await };
    let Some((owner, fault)) = sprung else { return Ok(send.await?) };
    if fault != Fault::KillBefore {
        send.await?;
    }
    traps.lock().unwrap().by_type.get_mut(&owner).into_iter().for_each(|trap| trap.struck = Some(method.clone()));
    anyhow::ensure!(fault != Fault::LoseReply, "the reply is lost");
    std::future::pending().await
}
