//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use corbel_runtime::Runtime;
use tokio::sync::Mutex;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CONNECT_RETRY: Duration = Duration::from_secs(1);
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

pub(crate) struct Endpoints {
    runtime: Runtime,
    is_ready: AtomicBool,
    /// A scrape reads every claim, so scrapes take turns.
    scraping: Arc<Mutex<()>>,
}

impl Endpoints {
    /// Serves at `address`, if there is one, for as long as the process lives.
    pub(crate) async fn start(runtime: Runtime, address: Option<SocketAddr>) -> anyhow::Result<Arc<Self>> {
        let endpoints = Arc::new(Self { runtime, is_ready: AtomicBool::new(false), scraping: Arc::default() });
        if let Some(address) = address {
            let listener =
                corbel_runtime::listen(address).await.with_context(|| format!("--metrics-address {address}"))?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics and probes");
            let routes = Router::new()
                .route("/healthz", get("ok\n"))
                .route("/readyz", get(readiness))
                .route("/metrics", get(metrics))
                .fallback((StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"))
                .with_state(endpoints.clone());
            let mut server = axum_server::from_tcp(listener.into_std()?)?.http1_only();
            server.http_builder().http1().header_read_timeout(SILENCE_LIMIT);
            tokio::spawn(server.serve(routes.into_make_service()));
        }
        Ok(endpoints)
    }

    /// The process is ready from the API server's first answer until it is told to stop. This never returns.
    ///
    /// Leading is no part of it: a standby serves the conversion webhook, and lets a rolling update go on.
    pub(crate) async fn report_ready(&self, client: &kube::Client) -> Infallible {
        while client.apiserver_version().await.is_err() {
            tokio::time::sleep(CONNECT_RETRY).await;
        }
        self.is_ready.store(true, Ordering::Relaxed);
        std::future::pending().await
    }

    pub(crate) fn report_stopping(&self) {
        self.is_ready.store(false, Ordering::Relaxed);
    }
}

async fn readiness(State(endpoints): State<Arc<Endpoints>>) -> (StatusCode, &'static str) {
    match endpoints.is_ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server, or stopping\n"),
    }
}

async fn metrics(State(endpoints): State<Arc<Endpoints>>) -> Response {
    let turn = endpoints.scraping.clone().lock_owned().await;
    match tokio::task::spawn_blocking(move || (endpoints.runtime.metrics(), turn)).await {
        Ok((page, _)) => ([(header::CONTENT_TYPE, OPEN_METRICS)], page).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}
