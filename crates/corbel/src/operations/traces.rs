//! Sends spans to a collector, as OTLP's JSON over HTTP.

use std::time::Duration;

use anyhow::{Context, ensure};
use axum::http::Uri;
use corbel_runtime::SPANS;
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider},
};
use tracing::Level;
use tracing_subscriber::{
    Layer, Registry,
    filter::{FilterExt, Targets, dynamic_filter_fn},
};

/// Spans beyond this many are dropped, so that a slow collector costs neither memory nor time.
const BACKLOG: usize = 8192;
const PATIENCE: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(1);

/// Where a collector at this base URL takes traces.
pub(crate) fn parse_endpoint(text: &str) -> anyhow::Result<Uri> {
    let uri: Uri = format!("{}/v1/traces", text.trim_end_matches('/')).parse().context("must be a URL")?;
    let is_plain = uri.query().is_none() && !text.contains(['@', '#']);
    ensure!(matches!(uri.scheme_str(), Some("http" | "https")) && is_plain, "must be like http://collector:4318");
    Ok(uri)
}

pub(crate) fn start(endpoint: &Uri) -> anyhow::Result<SdkTracerProvider> {
    let client = reqwest::blocking::Client::builder().timeout(PATIENCE);
    // A host may have no certificates, which only TLS needs.
    let client = if endpoint.scheme_str() == Some("http") { client.tls_certs_only([]) } else { client };
    let client = tokio::task::block_in_place(|| client.build()).context("--otlp-endpoint")?;
    let exporter = SpanExporter::builder().with_http().with_http_client(client).with_protocol(Protocol::HttpJson);
    let exporter = exporter.with_endpoint(endpoint.to_string()).build().context("--otlp-endpoint")?;
    let batches = BatchConfigBuilder::default().with_max_queue_size(BACKLOG).with_scheduled_delay(INTERVAL);
    let resource = Resource::builder().with_service_name("corbel").with_attributes([
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("host.name", std::env::var("HOSTNAME").unwrap_or_default()),
    ]);
    let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
    Ok(SdkTracerProvider::builder().with_span_processor(processor).with_resource(resource.build()).build())
}

/// Collects the spans of passes. Requests outside a pass, such as a Lease's renewals, are left out.
pub(super) fn layer(provider: &SdkTracerProvider) -> Box<dyn Layer<Registry> + Send + Sync> {
    let is_of_pass = dynamic_filter_fn(|span, cx| span.name() == "pass" || cx.lookup_current().is_some());
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("corbel"));
    let bare = layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
    bare.with_filter(Targets::new().with_target(SPANS, Level::TRACE).and(is_of_pass)).boxed()
}
