//! The proxy in front of the emulated AWS.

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
use crate::support::Call;

/// These succeed when they are repeated, and cannot make a second resource.
const IDEMPOTENT: [&str; 2] = ["CreateBucket", "CreateQueue"];

pub(in crate::faults) async fn start(wire: Arc<Wire>, endpoint: String) -> SocketAddr {
    let client = Client::builder(TokioExecutor::new()).build_http();
    listen_for_http(move |mut request| {
        *request.uri_mut() = format!("{endpoint}{}", request.uri()).parse().unwrap();
        answer(wire.clone(), client.clone(), request)
    })
    .await
}

async fn answer(
    wire: Arc<Wire>,
    client: Client<HttpConnector, Full<Bytes>>,
    request: Request<Bytes>,
) -> Option<Response<Body>> {
    let call = Call::of(&request);
    let named = |names: &[&str]| names.iter().find_map(|name| call.params.get(*name)?.rsplit('/').next());
    let database = named(&["DBInstanceIdentifier", "DBClusterIdentifier"]);
    let resource = database.or(named(&["DBSubnetGroupName", "Bucket", "QueueName", "QueueUrl"]));
    let what = format!("{} {}", call.action, resource.unwrap_or_default()).trim().to_owned();
    let counts = ["Create", "Restore", "Delete"].iter().any(|verb| call.action.starts_with(verb))
        && !IDEMPOTENT.contains(&call.action.as_str());
    let send = async {
        if let Some(status) = wire.refusal(Target::Aws) {
            return Some(refusal(&call.service, status));
        }
        let reply = client.request(request.map(Full::new)).await.ok()?;
        if reply.status().is_success() && counts {
            wire.count(what.clone());
        }
        read_whole(reply).await
    };
    if !call.is_write() {
        return send.await;
    }
    wire.leaks.lock().unwrap().add_text(&what, format!("{:?}", call.params));
    wire.carry(Write { subject: database.map(str::to_owned), ..Write::new(Target::Aws, what.clone()) }, send).await
}

/// Each service has its own protocol, and its own word for throttling.
fn refusal(service: &str, status: StatusCode) -> Response<Body> {
    let (status, code) = match (status, service) {
        (StatusCode::TOO_MANY_REQUESTS, "s3") => (StatusCode::SERVICE_UNAVAILABLE, "SlowDown"),
        (StatusCode::TOO_MANY_REQUESTS, "sqs") => (StatusCode::BAD_REQUEST, "RequestThrottled"),
        (StatusCode::TOO_MANY_REQUESTS, _) => (StatusCode::BAD_REQUEST, "Throttling"),
        (other, "s3") => (other, "InternalError"),
        (other, _) => (other, "InternalFailure"),
    };
    let xml = format!("<Error><Code>{code}</Code><Message>Try again</Message></Error>");
    let body = match service {
        "s3" => xml,
        "sqs" => format!(r#"{{"__type": "com.amazonaws.sqs#{code}", "message": "Try again"}}"#),
        _ => format!("<ErrorResponse>{xml}</ErrorResponse>"),
    };
    error(status, body)
}
