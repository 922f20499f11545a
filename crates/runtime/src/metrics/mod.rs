//! Prometheus metrics. No label holds the name of a namespace or of a claim, so the series do not grow with the fleet.
//!
//! What happens is counted here. How things stand is worked out from the caches for each scrape, and costs nothing
//! between two.

mod census;
mod cloud;
mod first_ready;

use std::{hash::Hash, sync::LazyLock};

use corbel_api::TypeRef;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

pub(crate) use census::Census;
pub use census::Role;
pub use cloud::{CallResult, CloudCall};
pub use first_ready::FirstReady;

type Labels<const N: usize> = [(&'static str, String); N];
type FixedLabels<const N: usize> = [(&'static str, &'static str); N];
type Histograms = Family<Labels<1>, Histogram>;

const REQUEST_BUCKETS: [f64; 9] = [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 300.0];
const PROVISIONING_BUCKETS: [f64; 11] = [1.0, 2.0, 5.0, 15.0, 60.0, 180.0, 300.0, 600.0, 1200.0, 1800.0, 3600.0];

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

struct Metrics {
    registry: Registry,
    leader: Family<Labels<1>, Gauge>,
    passes: Family<Labels<2>, Counter>,
    pass_duration: Histograms,
    passes_running: Family<Labels<1>, Gauge>,
    queue_depth: Family<Labels<1>, Gauge>,
    queue_wait: Histograms,
    requests: Family<FixedLabels<2>, Counter>,
    time_to_ready: Histograms,
    drift: Family<Labels<1>, Counter>,
    cloud_calls: Family<FixedLabels<3>, Counter>,
    cloud_call_duration: Family<FixedLabels<1>, Histogram>,
    handovers: Counter,
}

/// Registers a metric, and returns a handle on it.
fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn quick<L: Clone + Hash + Eq>() -> Family<L, Histogram> {
    Family::new_with_constructor(|| Histogram::new(REQUEST_BUCKETS))
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("corbel");
        let all = &mut registry;
        let slow = Histograms::new_with_constructor(|| Histogram::new(PROVISIONING_BUCKETS));
        let build: Family<_, Gauge> = add(all, "build_info", "Always 1", Family::default());
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
        Self {
            leader: add(all, "leader", "Whether this process holds the Lease", Family::default()),
            passes: add(all, "passes", "Passes that have ended", Family::default()),
            pass_duration: add(all, "pass_duration_seconds", "How long passes took", quick()),
            passes_running: add(all, "passes_running", "Passes under way", Family::default()),
            queue_depth: add(all, "queue_depth", "Objects that wait for a pass", Family::default()),
            queue_wait: add(all, "queue_wait_seconds", "How long objects waited for their pass", quick()),
            requests: add(all, "api_requests", "Requests to the API server, except watches", Family::default()),
            time_to_ready: add(all, "claim_time_to_ready_seconds", "From a claim's creation to its first Ready", slow),
            drift: add(all, "drift", "Resources that were found changed by someone else", Family::default()),
            cloud_calls: add(all, "cloud_calls", "Calls to external systems", Family::default()),
            cloud_call_duration: add(all, "cloud_call_duration_seconds", "How long those calls took", quick()),
            handovers: add(all, "shard_handovers", "Objects that were handed to another shard", Counter::default()),
            registry,
        }
    }
}

/// Counts a change that someone else made to a managed resource of this kind, or to a child of such a claim.
pub fn drift(kind: &TypeRef) {
    METRICS.drift.get_or_create(&kind_label(kind)).inc();
}

/// Counts an object that has left for another shard.
pub(crate) fn handover() {
    METRICS.handovers.inc();
}

pub(crate) fn set_leader(lease: &str, leads: bool) {
    METRICS.leader.get_or_create(&[("lease", lease.to_owned())]).set(leads.into());
}

pub(crate) fn request(method: &http::Method, result: &'static str) {
    let verb = if method == http::Method::GET { "read" } else { "write" };
    METRICS.requests.get_or_create(&[("verb", verb), ("result", result)]).inc();
}

/// The metrics of one queue, looked up once.
pub(crate) struct QueueMetrics {
    pub(crate) done: Counter,
    pub(crate) retried: Counter,
    pub(crate) aborted: Counter,
    pub(crate) duration: Histogram,
    pub(crate) running: Gauge,
    pub(crate) depth: Gauge,
    pub(crate) wait: Histogram,
}

impl QueueMetrics {
    pub(crate) fn of(controller: &str) -> Self {
        let label = [("controller", controller.to_owned())];
        let passes = |result: &str| METRICS.passes.get_or_create_owned(&[label[0].clone(), ("result", result.into())]);
        Self {
            done: passes("done"),
            retried: passes("retry"),
            aborted: passes("aborted"),
            duration: METRICS.pass_duration.get_or_create_owned(&label),
            running: METRICS.passes_running.get_or_create_owned(&label),
            depth: METRICS.queue_depth.get_or_create_owned(&label),
            wait: METRICS.queue_wait.get_or_create_owned(&label),
        }
    }
}

/// Both parts in the OpenMetrics text format.
pub(crate) fn encode(standing: &Registry) -> String {
    let mut page = String::new();
    // Writing to a string cannot fail.
    let _ = text::encode_registry(&mut page, &METRICS.registry).and_then(|()| text::encode(&mut page, standing));
    page
}

fn kind_label(kind: &TypeRef) -> Labels<1> {
    [("kind", kind.group_kind().to_string())]
}
