//! The server in front of moto: records calls, injects faults, and hands RDS to stricter rules.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum_server::accept::NoDelayAcceptor;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use xmltree::Element;

use super::DEFAULT_ACCOUNT;
use super::call::{Call, matches};
use super::control::{CONSOLE, CONTROL_PATH, Command, Fault, Injection};
use super::http::{Client, response, send};
use super::params::Params;
use super::policy;
use super::rds::Rds;
use super::refusal::{Answer, Refusal};
use super::xml::{Fields, branch, to_bytes};
use crate::postgres::Servers;

/// Bounds the memory of a sandbox that runs for weeks.
const CALLS_KEPT: usize = 100_000;
const TICK: Duration = Duration::from_millis(100);

type SharedRds = Arc<tokio::sync::Mutex<Rds>>;

pub(super) struct Layer {
    moto: Client,
    servers: Option<Arc<Servers>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buckets: super::s3::Owners,
    calls: VecDeque<Call>,
    /// Of calls, by service.
    counts: HashMap<String, u64>,
    injections: Vec<Injection>,
    /// By role ARN.
    external_ids: HashMap<String, String>,
    /// In seconds, by role ARN.
    session_limits: HashMap<String, u32>,
    /// Role ARNs by the access keys that were given out for them.
    sessions: HashMap<String, String>,
    /// By account and region.
    rds: HashMap<(String, String), SharedRds>,
    /// Likewise.
    caches: HashMap<(String, String), super::elasticache::Groups>,
}

impl Layer {
    pub(super) fn new(moto: Client, servers: Option<Arc<Servers>>) -> Arc<Self> {
        Arc::new(Self { moto, servers, state: Mutex::default() })
    }

    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        // A task of its own finishes a call even if the caller dies meanwhile.
        let service = tower::service_fn(move |request| {
            let task = tokio::spawn(self.clone().receive(request));
            async { task.await? }
        });
        let server = axum_server::from_tcp(listener.into_std()?)?.acceptor(NoDelayAcceptor::new());
        server.serve(tower::make::Shared::new(service)).await
    }

    /// Ends busy states when they are due.
    pub(super) async fn keep_time(self: Arc<Self>) {
        loop {
            tokio::time::sleep(TICK).await;
            let regions: Vec<SharedRds> = self.state.lock().rds.values().cloned().collect();
            for rds in regions {
                rds.lock().await.advance().await;
            }
        }
    }

    /// An error closes the connection without a reply.
    async fn receive(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (parts, body) = request.into_parts();
        let request = Request::from_parts(parts, body.collect().await?.to_bytes());
        if request.uri().path() == CONTROL_PATH {
            let outcome = self.control(serde_json::from_slice(request.body())?).await;
            return Ok(response(StatusCode::OK, "application/json", json!(outcome).to_string()).map(Full::new));
        }
        let (mut call, params) = Call::read(&request);
        call.role = self.state.lock().sessions.get(&call.access_key).cloned();
        let fault = self.next_fault(&call);
        let answer = match &fault {
            Some(Fault::Throttle) => Err(Refusal::new(throttling_code(&call.service), "Rate exceeded")),
            Some(Fault::Error(code, message)) => Err(Refusal::new(code, message)),
            Some(Fault::LoseReply) | None => self.answer(&call, params, request).await,
        };
        let reply = answer.unwrap_or_else(|refusal| refusal.to_response(&call.service));
        call.error = Refusal::in_response(&reply).map(|refusal| refusal.code);
        self.record(call);
        anyhow::ensure!(!matches!(fault, Some(Fault::LoseReply)), "the reply is lost");
        Ok(reply.map(Full::new))
    }

    fn next_fault(&self, call: &Call) -> Option<Fault> {
        let mut state = self.state.lock();
        let injection = state.injections.iter_mut().find(|injection| {
            call.access_key != CONSOLE
                && injection.times > 0
                && injection.scope.covers(call)
                && matches(&injection.action, &call.action)
        })?;
        injection.times -= 1;
        Some(injection.fault.clone())
    }

    fn record(&self, call: Call) {
        let State { calls, counts, .. } = &mut *self.state.lock();
        if calls.len() == CALLS_KEPT {
            calls.pop_front();
        }
        if call.access_key != CONSOLE {
            *counts.entry(call.service.clone()).or_default() += 1;
            calls.push_back(call);
        }
    }

    async fn answer(&self, call: &Call, params: Params, request: Request<Bytes>) -> Answer<Response<Bytes>> {
        let account = account_of(call, &request);
        if policy::is_corbel(&request) {
            policy::check(call, self.target(call, &account).await.as_ref())?;
        }
        match (call.service.as_str(), call.action.as_str()) {
            ("rds", action) => {
                let rds = self.rds(&account, &call.region);
                let result = rds.lock().await.answer(action, params, call.access_key == CONSOLE).await?;
                Ok(query_response(action, result))
            }
            ("elasticache", action) => {
                let place = (account.clone(), call.region.clone());
                if let Some(result) =
                    self.state.lock().caches.entry(place.clone()).or_default().answer(action, &params)?
                {
                    return Ok(query_response(action, result));
                }
                let reply = self.forward(&account, request).await?;
                if reply.status().is_success() {
                    self.state.lock().caches.entry(place).or_default().note(action, params);
                }
                Ok(reply)
            }
            ("sts", "AssumeRole" | "AssumeRoleWithWebIdentity") => self.assume_role(&account, &params, request).await,
            ("ec2", "DeleteSecurityGroup") => {
                let group = params.text("GroupId");
                let is_used = self.rds(&account, &call.region).lock().await.uses_security_group(group);
                Refusal::new("DependencyViolation", format!("resource {group} has a dependent object"))
                    .when(is_used)?;
                self.forward(&account, request).await
            }
            ("s3", action) => {
                self.state.lock().buckets.check(call, &request)?;
                let reply = self.forward(&account, request).await?;
                if reply.status().is_success() {
                    self.state.lock().buckets.note(call, &account);
                }
                if reply.status().is_success() && action == "CreateBucket" {
                    let moto = Client { account, region: call.region.clone(), ..self.moto.clone() };
                    super::s3::tag_new_bucket(&moto, call).await?;
                }
                Ok(reply)
            }
            _ => self.forward(&account, request).await,
        }
    }

    async fn target(&self, call: &Call, account: &str) -> Option<policy::Target> {
        if !policy::reads_tags(call) {
            return None;
        }
        if call.service == "rds" {
            return self.rds(account, &call.region).lock().await.target(call).await;
        }
        let moto = Client { account: account.to_owned(), region: call.region.clone(), ..self.moto.clone() };
        policy::target(&moto, call).await
    }

    async fn forward(&self, account: &str, mut request: Request<Bytes>) -> Answer<Response<Bytes>> {
        let headers = request.headers_mut();
        headers.insert("x-moto-account-id", account.parse().context("the account is not a number")?);
        // Both bodies are whole by now.
        for name in ["expect", "transfer-encoding"] {
            headers.remove(name);
        }
        let mut reply = send(&self.moto.authority, request).await?;
        for name in ["connection", "transfer-encoding"] {
            reply.headers_mut().remove(name);
        }
        Ok(reply)
    }

    async fn assume_role(&self, account: &str, params: &Params, request: Request<Bytes>) -> Answer<Response<Bytes>> {
        let role = params.text("RoleArn");
        let is_stranger = self.state.lock().external_ids.get(role).is_some_and(|id| id != params.text("ExternalId"));
        Refusal::new("AccessDenied", format!("Not authorized to perform: sts:AssumeRole on resource: {role}"))
            .when(is_stranger)?;
        let reply = self.forward(account, request).await?;
        let document = Element::parse(&reply.body()[..]).context("moto's reply is not XML")?;
        if let Some(key) = document.items("").find_map(|result| result.at("Credentials/AccessKeyId")) {
            self.state.lock().sessions.insert(key.text("").to_owned(), role.to_owned());
        }
        let expiry = document.items("").find_map(|result| result.at("Credentials/Expiration"));
        let Some((expiry, seconds)) = expiry.zip(self.state.lock().session_limits.get(role).copied()) else {
            return Ok(reply);
        };
        let sooner = jiff::Timestamp::now() + Duration::from_secs(seconds.into());
        let body = String::from_utf8_lossy(reply.body()).replace(expiry.text(""), &sooner.to_string());
        Ok(response(StatusCode::OK, "text/xml", body))
    }

    fn rds(&self, account: &str, region: &str) -> SharedRds {
        let mut state = self.state.lock();
        let rds = state.rds.entry((account.to_owned(), region.to_owned())).or_insert_with(|| {
            let moto = Client { account: account.to_owned(), region: region.to_owned(), ..self.moto.clone() };
            Arc::new(Rds::new(moto, self.servers.clone()).into())
        });
        rds.clone()
    }

    async fn control(&self, command: Command) -> Answer<Value> {
        match command {
            Command::Calls(scope) => {
                let state = self.state.lock();
                return Ok(state.calls.iter().filter(|call| scope.covers(call)).map(|call| json!(call)).collect());
            }
            Command::Counts => return Ok(json!(self.state.lock().counts)),
            Command::Inject(injection) => self.state.lock().injections.push(injection),
            Command::ClearFaults(scope) => self.state.lock().injections.retain(|injection| injection.scope != scope),
            Command::RequireExternalId { role, external_id } => {
                self.state.lock().external_ids.insert(role, external_id);
            }
            Command::LimitSessions { role, seconds } => {
                self.state.lock().session_limits.insert(role, seconds);
            }
            Command::Rds { account, region, id, event } => {
                self.rds(&account, &region).lock().await.happen(&id, event).await?
            }
        }
        Ok(Value::Null)
    }
}

fn query_response(action: &str, result: Element) -> Response<Bytes> {
    let result = Element { name: format!("{action}Result"), ..result };
    response(StatusCode::OK, "text/xml", to_bytes(&branch(&format!("{action}Response"), [result])))
}

fn account_of(call: &Call, request: &Request<Bytes>) -> String {
    let named = request.headers().get("x-moto-account-id").and_then(|value| value.to_str().ok());
    let of_role = call.role.as_ref().and_then(|arn| arn.split(':').nth(4));
    let of_key =
        Some(call.access_key.as_str()).filter(|key| key.len() == 12 && key.bytes().all(|byte| byte.is_ascii_digit()));
    named.or(of_role).or(of_key).unwrap_or(DEFAULT_ACCOUNT).to_owned()
}

fn throttling_code(service: &str) -> &'static str {
    match service {
        "s3" => "SlowDown",
        "ec2" => "RequestLimitExceeded",
        "sqs" | "secretsmanager" => "ThrottlingException",
        _ => "Throttling",
    }
}
