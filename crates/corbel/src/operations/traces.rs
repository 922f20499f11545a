//! Sends spans to a collector, as OTLP's JSON over HTTP.
//!
//! Three kinds of span with text attributes need little of OpenTelemetry's SDK, which every process would pay for.

use std::{
    fmt,
    num::{NonZeroU64, NonZeroU128},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context as _, ensure};
use hyper::{Request, Uri, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};
use tracing::{
    Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{Layer, layer::Context, registry::LookupSpan};

/// Spans beyond this many are dropped, so that a slow collector costs neither memory nor time.
const BACKLOG: usize = 8192;
const BATCH: usize = 512;
const INTERVAL: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(10);
const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

/// Where a collector at this base URL takes traces.
pub(crate) fn parse_endpoint(text: &str) -> anyhow::Result<Uri> {
    let uri: Uri = format!("{}/v1/traces", text.trim_end_matches('/')).parse().context("must be a URL")?;
    let is_plain = uri.query().is_none() && !text.contains(['@', '#']);
    ensure!(matches!(uri.scheme_str(), Some("http" | "https")) && is_plain, "must be like http://collector:4318");
    Ok(uri)
}

pub(crate) fn start(endpoint: Uri) -> anyhow::Result<(Recorder, Arc<Exporter>)> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let connector = if endpoint.scheme_str() == Some("https") {
        HttpsConnectorBuilder::new().with_provider_and_native_roots(provider).context("--otlp-endpoint")?
    } else {
        let tls = rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
        let trusts_nobody = tls.with_root_certificates(rustls::RootCertStore::empty());
        HttpsConnectorBuilder::new().with_tls_config(trusts_nobody.with_no_client_auth())
    };
    let client = Client::builder(TokioExecutor::new()).build(connector.https_or_http().enable_http1().build());
    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let resource = [("service.name", "corbel"), ("service.version", env!("CARGO_PKG_VERSION")), ("host.name", &host)];
    let resource = json!({"attributes": resource.map(|(key, value)| attribute(key, value))});
    let (ended, backlog) = mpsc::channel(BACKLOG);
    let exporter = Arc::new(Exporter { client, endpoint, resource, backlog: Mutex::new(backlog) });
    tokio::spawn(exporter.clone().run());
    Ok((Recorder { ended }, exporter))
}

struct Span {
    trace: NonZeroU128,
    id: NonZeroU64,
    parent: Option<NonZeroU64>,
    name: &'static str,
    started: SystemTime,
    ended: SystemTime,
    attributes: Vec<(&'static str, String)>,
}

impl Visit for Span {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.attributes.push((field.name(), value.to_owned()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.attributes.push((field.name(), format!("{value:?}")));
    }
}

impl Span {
    fn to_json(&self) -> Value {
        let nanos = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
        let has_failed = self.attributes.iter().any(|(key, _)| *key == "error.type");
        json!({
            "traceId": format!("{:032x}", self.trace),
            "spanId": format!("{:016x}", self.id),
            "parentSpanId": self.parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
            "name": self.name,
            "kind": if self.parent.is_some() { KIND_CLIENT } else { KIND_INTERNAL },
            "startTimeUnixNano": nanos(self.started).to_string(),
            "endTimeUnixNano": nanos(self.ended).to_string(),
            "attributes": Vec::from_iter(self.attributes.iter().map(|(key, value)| attribute(key, value))),
            "status": if has_failed { json!({"code": STATUS_ERROR}) } else { json!({}) },
        })
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

/// Collects the spans of passes. Requests outside a pass, such as a Lease's renewals, are left out.
pub(crate) struct Recorder {
    ended: mpsc::Sender<Span>,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        let Some(stored) = cx.span(id) else { return };
        let parent =
            stored.parent().and_then(|parent| parent.extensions().get::<Span>().map(|one| (one.trace, one.id)));
        if parent.is_none() && !attributes.is_root() {
            return;
        }
        let now = SystemTime::now();
        let mut span = Span {
            trace: parent.map_or_else(rand::random, |(trace, _)| trace),
            id: rand::random(),
            parent: parent.map(|(_, id)| id),
            name: stored.name(),
            started: now,
            ended: now,
            attributes: Vec::new(),
        };
        attributes.record(&mut span);
        stored.extensions_mut().insert(span);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, cx: Context<'_, S>) {
        if let Some(stored) = cx.span(id)
            && let Some(span) = stored.extensions_mut().get_mut::<Span>()
        {
            values.record(span);
        }
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        if let Some(span) = cx.span(&id).and_then(|stored| stored.extensions_mut().remove::<Span>()) {
            let _ = self.ended.try_send(Span { ended: SystemTime::now(), ..span });
        }
    }
}

pub(crate) struct Exporter {
    client: Client<HttpsConnector<HttpConnector>, String>,
    endpoint: Uri,
    resource: Value,
    backlog: Mutex<mpsc::Receiver<Span>>,
}

impl Exporter {
    async fn run(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(INTERVAL).await;
            match self.flush().await {
                Ok(sent) => was_failing &= sent == 0,
                Err(_) if was_failing => {}
                Err(error) => {
                    tracing::warn!(endpoint = %self.endpoint, error = format!("{error:#}"), "spans are being dropped");
                    was_failing = true;
                }
            }
        }
    }

    /// Sends the spans that have ended, and returns how many those were.
    pub(crate) async fn flush(&self) -> anyhow::Result<usize> {
        let (mut backlog, mut sent) = (self.backlog.lock().await, 0);
        while !backlog.is_empty() {
            let batch = std::iter::from_fn(|| backlog.try_recv().ok()).take(BATCH);
            let spans: Vec<Value> = batch.map(|span| span.to_json()).collect();
            sent += spans.len();
            let scope = json!({"scope": {"name": "corbel"}, "spans": spans});
            let body = json!({"resourceSpans": [{"resource": self.resource, "scopeSpans": [scope]}]}).to_string();
            let request = Request::post(&self.endpoint).header(header::CONTENT_TYPE, "application/json").body(body)?;
            let status = tokio::time::timeout(DEADLINE, self.client.request(request)).await??.status();
            ensure!(status.is_success(), "the collector answered {status}");
        }
        Ok(sent)
    }
}
