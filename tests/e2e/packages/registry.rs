//! A real registry, behind a door that can ask for a login or spoil what passes.

use std::net::{SocketAddr, TcpListener};

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_packages::{Reference, archive};
use corbel_sandbox::{Process, ProcessGroup};
use serde_json::{Value, json};

use crate::support::{poll, tools};

const LOGIN: &str = "team:secret";

/// At its `address`, repositories under `private/` need a login, and those under `spoilt/` have their layers changed.
pub(super) struct Registry {
    pub(super) address: SocketAddr,
    /// Where all is open.
    pub(super) back_door: SocketAddr,
    _process: (Process, ProcessGroup, tempfile::NamedTempFile),
}

impl Registry {
    pub(super) async fn start() -> Self {
        let back_door = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (group, log) = (ProcessGroup::new(None).unwrap(), tempfile::NamedTempFile::new().unwrap());
        let mut command = tools::crane().await;
        command.args(["registry", "serve", "--address", &back_door.to_string()]);
        let process = group.spawn("registry", &mut command, log.path()).unwrap();
        let connect = async || tokio::net::TcpStream::connect(back_door).await;
        poll(connect, Result::is_ok).await.expect("the registry did not start").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, door) =
            (listener.local_addr().unwrap(), axum::Router::new().fallback(pass).with_state(back_door));
        tokio::spawn(axum_server::from_tcp(listener).unwrap().serve(door.into_make_service()));
        Self { address, back_door, _process: (process, group, log) }
    }

    /// `PATH` or `PATH:TAG` in this registry.
    pub(super) fn name(&self, path: &str) -> String {
        format!("{}/{path}", self.address)
    }

    /// Publishes a package of this kind at `PATH:TAG`, and returns its digest.
    pub(super) async fn publish(&self, path: &str, kind: &str, spec: Value, objects: &[Value]) -> String {
        let name = path.split(':').next().unwrap().replace('/', "-");
        let meta =
            json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let stream: String = [&meta].into_iter().chain(objects).map(|object| format!("---\n{object}\n")).collect();
        let image = archive::Image::read(&archive::build(&stream).unwrap()[..]).unwrap();
        image.push(&Reference::parse(&format!("{}/{path}", self.back_door), None).unwrap(), None).await.unwrap()
    }

    /// A pull secret with the login.
    pub(super) fn pull_secret(&self, name: &str) -> Value {
        let config = json!({"auths": {self.address.to_string(): {"auth": BASE64_STANDARD.encode(LOGIN)}}});
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/dockerconfigjson",
            "metadata": {"name": name},
            "stringData": {".dockerconfigjson": config.to_string()},
        })
    }
}

async fn pass(State(registry): State<SocketAddr>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let login = format!("Basic {}", BASE64_STANDARD.encode(LOGIN));
    let has_login = head.headers.get(header::AUTHORIZATION).is_some_and(|given| *given == *login);
    if head.uri.path().starts_with("/v2/private/") && !has_login {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="tests""#)]).into_response();
    }
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let onward = client.request(head.method, format!("http://{registry}{}", head.uri)).headers(head.headers);
    let reply = onward.body(to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
    let (status, headers) = (reply.status(), reply.headers().clone());
    let mut content = reply.bytes().await.unwrap().to_vec();
    if head.uri.path().starts_with("/v2/spoilt/") && head.uri.path().contains("/blobs/") {
        content.reverse();
    }
    (status, headers, Body::from(content)).into_response()
}
