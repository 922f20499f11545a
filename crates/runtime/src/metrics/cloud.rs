//! Calls to external systems, in metrics and traces.

use std::time::Instant;

use tracing::{Span, field::Empty};

use super::METRICS;
use crate::SPANS;

/// How a call to an external system ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallResult {
    /// It was carried out.
    Ok,
    /// It was refused for what it asked, which includes asking for what does not exist.
    Refused,
    /// It was refused for coming too often.
    Throttled,
    /// It got no answer, or the system's own failure.
    Failed,
}

/// A call under way.
pub struct CloudCall {
    provider: &'static str,
    operation: &'static str,
    started: Instant,
    span: Span,
}

impl CloudCall {
    /// Starts the clock.
    pub fn start(provider: &'static str, operation: &'static str) -> Self {
        let span = tracing::trace_span!(target: SPANS, "cloud", provider, operation, otel.kind = "client", otel.status_code = Empty, "error.type" = Empty);
        Self { provider, operation, started: Instant::now(), span }
    }

    /// Counts the call.
    pub fn finish(self, result: CallResult) {
        let word = match result {
            CallResult::Ok => "ok",
            CallResult::Refused => "refused",
            CallResult::Throttled => "throttled",
            CallResult::Failed => "failed",
        };
        if result != CallResult::Ok {
            self.span.record("error.type", word).record("otel.status_code", "ERROR");
        }
        let provider = ("provider", self.provider);
        METRICS.cloud_calls.get_or_create(&[provider, ("operation", self.operation), ("result", word)]).inc();
        METRICS.cloud_call_duration.get_or_create(&[provider]).observe(self.started.elapsed().as_secs_f64());
    }
}
