//! The proxy in front of the API server. It takes plain HTTP, and adds the administrator's credentials.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Body, error, listen_for_http, read_whole};
use crate::faults::legacy::steady_name;
use crate::faults::wire::{Target, Wire, Write};
use crate::support::condition;

pub(in crate::faults) async fn start(wire: Arc<Wire>, client: kube::Client) -> SocketAddr {
    listen_for_http(move |request| answer(wire.clone(), client.clone(), request)).await
}

async fn answer(wire: Arc<Wire>, client: kube::Client, mut request: Request<Bytes>) -> Option<Response<Body>> {
    request.headers_mut().remove("host");
    let path = request.uri().path().to_owned();
    let (resource, name) = resource_and_name(&path);
    let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
    // Each process registers the port that its webhook has got, and the catalog follows the platform in its own time.
    let is_routine = matches!(resource, "leases" | "mutatingwebhookconfigurations" | "catalogentries");
    let write = (request.method() != Method::GET && !is_routine).then(|| describe(&wire, &request));
    // Secrets are created by a POST, whose path has no name.
    let posts_secret = request.method() == Method::POST && resource == "secrets";
    let posted: Option<Value> = posts_secret.then(|| serde_json::from_slice(request.body()).unwrap());
    let name = posted.as_ref().and_then(|secret| secret["metadata"]["name"].as_str()).map_or(name, steady_name);
    let created = format!("{resource} {name} created");
    let send = async {
        if let Some(code) = wire.refusal(Target::Kubernetes) {
            return Some(error(code, status(code).to_string()));
        }
        let reply = client.send(request.map(|body| body.to_vec().into())).await.ok()?;
        if reply.status() == StatusCode::CREATED && resource != "events" && !is_routine {
            wire.count(created);
        }
        if is_watch && reply.status().is_success() {
            return Some(reply.map(|events| relay(&wire, resource, events)));
        }
        read_whole(reply).await
    };
    match write {
        Some(write) => wire.carry(write, send).await,
        None => send.await,
    }
}

fn resource_and_name(path: &str) -> (&str, &str) {
    let group_and_version = if path.starts_with("/apis/") { 4 } else { 3 };
    match path.split('/').skip(group_and_version).collect::<Vec<_>>()[..] {
        // A record's name derives from a UID.
        ["namespaces", _, resource] | [resource] | [resource @ "retainedclaims", ..] => (resource, ""),
        ["namespaces", _, resource, name, ..] | [resource, name, ..] => (resource, steady_name(name)),
        [] => ("", ""),
    }
}

/// Also hands the body to the search for leaks.
fn describe(wire: &Wire, request: &Request<Bytes>) -> Write {
    let (method, path) = (request.method(), request.uri().path());
    let (resource, name) = resource_and_name(path);
    let mut body: Value = serde_json::from_slice(request.body()).unwrap();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let what = match path.strip_suffix("/status") {
        Some(_) => format!("status of {resource} {name}: {}", text(&condition(&body, "Ready")["reason"])),
        None if resource == "events" => {
            format!("event of {}: {}", text(&body["regarding"]["kind"]), text(&body["reason"]))
        }
        None => format!("{method} {resource} {name}"),
    };
    // A create names version 1, which no object has.
    let is_guarded = body["metadata"]["resourceVersion"].as_str().is_some_and(|version| version != "1");

    let mut leaks = wire.leaks.lock().unwrap();
    if resource == "secrets" {
        let data = body["data"].take();
        for encoded in ["password", "nextPassword"].iter().filter_map(|key| data[key].as_str()) {
            leaks.add_password(&String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap());
        }
        leaks.add_text(&what, body.to_string());
    } else {
        leaks.add_text(&what, String::from_utf8_lossy(request.body()).into_owned());
    }
    Write {
        subject: (resource != "events").then(|| resource.to_owned()),
        guarded: is_guarded.then(|| path.trim_end_matches("/status").to_owned()),
        ..Write::new(Target::Kubernetes, what)
    }
}

fn status(code: StatusCode) -> Value {
    let reason = code.canonical_reason().unwrap();
    let (code, name) = (code.as_u16(), reason.replace(' ', ""));
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": name, "message": reason})
}

/// Passes a watch's events on, in whole lines, as the wire's switches say.
fn relay(wire: &Wire, resource: &str, mut events: kube::client::Body) -> Body {
    let (mut stalls, mut ends, resource) = (wire.watches.subscribe(), wire.watches.subscribe(), resource.to_owned());
    let epoch = ends.borrow().epoch;
    let (sender, mut receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let send = |lines: Vec<u8>| drop(sender.send(Ok(Frame::data(Bytes::from(lines)))));
        let pass_on = async {
            let mut unsent = Vec::new();
            while let Some(Ok(frame)) = events.frame().await {
                unsent.extend_from_slice(&frame.into_data().unwrap_or_default());
                let is_stalled = |stalled: &str| stalled == "*" || stalled == resource;
                let _ = stalls.wait_for(|watches| !watches.stalled.as_deref().is_some_and(is_stalled)).await;
                if let Some(end) = unsent.iter().rposition(|byte| *byte == b'\n') {
                    let rest = unsent.split_off(end + 1);
                    send(std::mem::replace(&mut unsent, rest));
                }
            }
        };
        let ended = async { ends.wait_for(|watches| watches.epoch != epoch).await.is_ok_and(|watches| watches.expire) };
        tokio::select! {
            biased;
            expires = ended => match expires {
                true => send(format!("{}\n", json!({"type": "ERROR", "object": status(StatusCode::GONE)})).into()),
                false => drop(sender.send(Err(io::Error::other("dropped")))),
            },
            () = sender.closed() => {}
            () = pass_on => {}
        }
    });
    StreamBody::new(futures::stream::poll_fn(move |context| receiver.poll_recv(context))).boxed_unsync()
}
