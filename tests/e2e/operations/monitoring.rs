//! Probes, metrics, traces, and the dashboard and alerts that are built on them.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc};

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Mutex};

use super::{DATA, PARAMETER_GROUP, parameter_group, stage::Stage};
use crate::support::{postgres::ROLE, *};

const ALERTS: &str = include_str!("../../../deploy/monitoring/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../deploy/monitoring/dashboard.json");
const MANUAL: &str = include_str!("../../../docs/guides/operations.md");
const RUNBOOK: &str = include_str!("../../../docs/guides/runbook.md");
const THINGS: &str = "kind=\"Thing.test.example.org\"";

fn metrics_named_in(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.starts_with("corbel_")).collect()
}

/// Listens as an OTLP collector, and returns its URL and the spans that it has got.
async fn collector() -> (String, Arc<Mutex<Vec<Value>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, spans) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let kept = spans.clone();
    let receive = move |request: Request<Incoming>| {
        let kept = kept.clone();
        async move {
            assert_eq!((request.method().as_str(), request.uri().path()), ("POST", "/v1/traces"));
            assert_eq!(request.headers()["content-type"], "application/json");
            let body: Value = serde_json::from_slice(&request.collect().await.unwrap().to_bytes()).unwrap();
            assert_eq!(attribute(&body["resourceSpans"][0]["resource"], "service.name"), "corbel");
            kept.lock().await.extend_from_slice(body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap());
            Ok::<_, Infallible>(Response::new("{}".to_owned()))
        }
    };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(receive.clone())));
        }
    });
    (url, spans)
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a str {
    let found = span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key);
    found.and_then(|attribute| attribute["value"]["stringValue"].as_str()).unwrap_or_default()
}

#[test]
fn every_alert_has_an_entry_in_the_runbook() {
    let file = corbel_sandbox::parse_yaml(ALERTS).unwrap().remove(0);
    let rules = file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap());
    let mut alerts = BTreeSet::new();
    for rule in rules {
        let name = rule["alert"].as_str().unwrap();
        assert_eq!(rule["annotations"]["runbook"], format!("docs/guides/runbook.md#{}", name.to_lowercase()));
        alerts.insert(name);
    }
    let headings = RUNBOOK.lines().filter_map(|line| line.strip_prefix("### "));
    assert_eq!(alerts, headings.filter(|heading| heading.starts_with("Corbel")).collect());
}

#[tokio::test]
async fn metrics_and_traces_show_what_happens_and_all_that_dashboard_alerts_and_manual_name_is_exported() {
    let stage = Stage::take().await;
    let (url, spans) = collector().await;
    let replica = stage.start("all", &format!("--leader-elect --otlp-endpoint {url}")).await;
    assert_eq!([replica.get("/healthz").await.0, replica.get("/other").await.0], [200, 404]);

    stage.install_things().await;
    stage.compose(DATA).await;
    stage.thing("a", json!({})).await;
    stage.ready(THING, "a").await;
    replica.shows(&format!("corbel_claim_time_to_ready_seconds_count{{{THINGS}}}"), |count| count >= 1.0).await;
    let revision = stage.compose(&DATA.replace("size: 1", "size: 2")).await;
    stage.ready_on("a", &revision).await;
    let rollout = format!("corbel_rollouts{{composition=\"{}\",phase=\"Complete\"}}", stage.namespace);
    replica.shows(&rollout, |is_so| is_so == 1.0).await;

    let settings = stage.child_of(THING, "a", "settings").await;
    stage.patch(CONFIG_MAP, name_of(&settings), json!({"data": {"text": "edited"}})).await;
    replica.shows(&format!("corbel_drift_total{{{THINGS}}}"), |count| count == 1.0).await;
    let (held, stalled) =
        (format!("corbel_held_resources{{{THINGS}}}"), format!("corbel_claims{{{THINGS},state=\"stalled\"}}"));
    let before = replica.metrics().await;
    stage.thing("a", json!({"enabled": false})).await;
    for series in [&held, &stalled] {
        replica.shows(series, |count| count == before[series] + 1.0).await;
    }

    let name = format!("{}-throttled", stage.namespace);
    stage.aws().inject(Scope::id(&name), "CreateDBParameterGroup", Fault::Throttle, 2).await.unwrap();
    let metadata = json!({"name": "a", "annotations": {"crossplane.io/external-name": name}});
    let spec = json!({"forProvider": parameter_group(json!({}))});
    stage
        .apply_value(
            json!({"apiVersion": PARAMETER_GROUP.0, "kind": PARAMETER_GROUP.1, "metadata": metadata, "spec": spec}),
        )
        .await;
    stage.manage(ROLE, "a", json!({})).await;
    stage.ready(PARAMETER_GROUP, "a").await;
    stage.ready(ROLE, "a").await;
    let metrics = replica.metrics().await;
    let calls = |provider: &str, operation: &str, result: &str| {
        metrics[&format!(
            "corbel_cloud_calls_total{{provider=\"{provider}\",operation=\"{operation}\",result=\"{result}\"}}"
        )]
    };
    assert_eq!(["throttled", "ok"].map(|result| calls("aws", "CreateDBParameterGroup", result)), [2.0, 1.0]);
    assert!(calls("postgres", "Execute", "ok") >= 1.0);

    let exported: BTreeSet<&str> = metrics.keys().filter_map(|series| series.split('{').next()).collect();
    for name in [ALERTS, DASHBOARD, RUNBOOK].into_iter().flat_map(metrics_named_in) {
        assert!(exported.contains(name), "{name} is not among {exported:#?}");
    }
    let is_part = |name: &str| name.ends_with("_sum") || name.ends_with("_count");
    let families = exported.iter().filter(|name| !is_part(name)).map(|name| name.trim_end_matches("_bucket"));
    assert_eq!(families.collect::<BTreeSet<_>>(), metrics_named_in(MANUAL));
    // This test's composition is named after its namespace.
    let names_tenant = |series: &&String| series.contains(&stage.namespace) && !series.contains("composition=");
    assert_eq!(metrics.keys().find(names_tenant), None);

    let parent_of = |all: &Vec<Value>, key: &str, value: &str| {
        let child = all.iter().find(|span| attribute(span, key).ends_with(value))?;
        let is_parent = |span: &&Value| span["spanId"] == child["parentSpanId"] && span["traceId"] == child["traceId"];
        Some((child.clone(), all.iter().find(is_parent)?.clone()))
    };
    let traced = async |key: &str, value: &str| {
        let find = async || parent_of(&*spans.lock().await, key, value);
        stage.eventually(&format!("a span has {key} {value}"), find, Option::is_some).await.unwrap()
    };
    let (write, pass) = traced("url.path", name_of(&settings)).await;
    assert_eq!([&write["name"], &pass["name"]], ["kubernetes", "pass"]);
    assert_eq!(attribute(&pass, "object"), format!("{}/a", stage.namespace));
    let nanos = |span: &Value, field: &str| span[field].as_str().unwrap().parse::<u128>().unwrap();
    let (start, end) = ("startTimeUnixNano", "endTimeUnixNano");
    assert!([nanos(&pass, start), nanos(&write, start), nanos(&write, end), nanos(&pass, end)].is_sorted());
    assert_eq!(["traceId", "spanId"].map(|id| pass[id].as_str().unwrap().len()), [32, 16]);
    let (call, pass) = traced("error.type", "throttled").await;
    assert_eq!((attribute(&call, "operation"), &call["status"]["code"]), ("CreateDBParameterGroup", &json!(2)));
    assert_eq!(attribute(&pass, "controller"), "DBParameterGroup.aws.corbel.dev");
}

#[tokio::test]
async fn a_collector_without_tls_needs_no_certificates_on_the_host() {
    let (stage, (url, _)) = (Stage::take().await, collector().await);
    let mut command = stage.command(crate::support::CORBEL);
    command.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", "");
    let replica = stage.spawn("bare", &format!("--controllers core --otlp-endpoint {url}"), command).await;
    assert_eq!(replica.get("/healthz").await.0, 200);
}
