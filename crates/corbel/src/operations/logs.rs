//! The log, on standard error.

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::{EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people
    Text,
    /// One object a line
    Json,
}

pub(crate) fn init(format: Format, traces: Option<&SdkTracerProvider>) -> anyhow::Result<()> {
    let levels = std::env::var("CORBEL_LOG").ok().filter(|levels| !levels.is_empty());
    let levels = levels.as_deref().unwrap_or("warn,corbel=info");
    let filter = EnvFilter::try_new(levels).with_context(|| format!("CORBEL_LOG={levels}"))?;
    let log = match format {
        Format::Text => fmt::layer().with_writer(stderr).with_ansi(stderr().is_terminal()).boxed(),
        Format::Json => fmt::layer().with_writer(stderr).json().flatten_event(true).with_span_list(false).boxed(),
    };
    // Below INFO, libraries print requests and statements, with the passwords in them.
    let discreet = Targets::new().with_default(Level::INFO).with_target("corbel", Level::TRACE);
    let mut layers = vec![log.with_filter(filter).with_filter(discreet).boxed()];
    layers.extend(traces.map(super::traces::layer));
    tracing_subscriber::registry().with(layers).init();
    // A pass may panic without ending the process, and a reader of JSON must get that as JSON too.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}
