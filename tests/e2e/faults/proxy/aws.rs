//! The proxy in front of the emulated AWS. It reads RDS's protocol only.

use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{Request, Response, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use super::{Body, error, listen_for_http, read_whole};
use crate::faults::wire::{Target, Wire, Write};

pub(in crate::faults) async fn start(wire: Arc<Wire>, endpoint: String) -> SocketAddr {
    let client = Client::builder(TokioExecutor::new()).build_http();
    listen_for_http(move |mut request| {
        *request.uri_mut() = endpoint.parse().unwrap();
        answer(wire.clone(), client.clone(), request)
    })
    .await
}

async fn answer(
    wire: Arc<Wire>,
    client: Client<HttpConnector, Full<Bytes>>,
    request: Request<Bytes>,
) -> Option<Response<Body>> {
    let form = String::from_utf8_lossy(request.body()).into_owned();
    let param = |name: &str| form.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let (action, instance) = (param("Action")?, param("DBInstanceIdentifier"));
    let is = |verbs: &[&str]| verbs.iter().any(|verb| action.starts_with(verb));
    let what = format!("{action} {}", instance.or(param("DBSubnetGroupName")).unwrap_or_default()).trim().to_owned();
    let send = async {
        if let Some(status) = wire.refusal(Target::Aws) {
            return Some(refusal(status));
        }
        let reply = client.request(request.map(Full::new)).await.ok()?;
        if reply.status().is_success() && is(&["Create", "Restore", "Delete"]) {
            wire.count(what.clone());
        }
        read_whole(reply).await
    };
    if is(&["Describe", "List", "Get"]) {
        return send.await;
    }
    let public: Vec<&str> = form.split('&').filter(|pair| !pair.starts_with("MasterUserPassword=")).collect();
    wire.leaks.lock().unwrap().add_text(&what, public.join("&"));
    wire.carry(Write { subject: instance.map(str::to_owned), ..Write::new(Target::Aws, what.clone()) }, send).await
}

fn refusal(status: StatusCode) -> Response<Body> {
    let (status, code) = match status {
        StatusCode::TOO_MANY_REQUESTS => (StatusCode::BAD_REQUEST, "Throttling"),
        other => (other, "InternalFailure"),
    };
    error(
        status,
        format!("<ErrorResponse><Error><Code>{code}</Code><Message>Try again</Message></Error></ErrorResponse>"),
    )
}
