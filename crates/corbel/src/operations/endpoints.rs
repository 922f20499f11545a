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
use corbel_runtime::Runtime;
use hyper::{Method, Request, Response, StatusCode, body::Incoming, header, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::Mutex};

const PLAIN: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CONNECT_RETRY: Duration = Duration::from_secs(1);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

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
            let listener = TcpListener::bind(address).await.with_context(|| format!("--metrics-address {address}"))?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics and probes");
            tokio::spawn(endpoints.clone().accept(listener));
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

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let endpoints = self.clone();
            let service = service_fn(move |request| endpoints.clone().answer(request));
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
        let plain = |status, text: &str| (status, PLAIN, format!("{text}\n"));
        let (status, content_type, body) = match request.uri().path() {
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
                plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD")
            }
            "/healthz" => plain(StatusCode::OK, "ok"),
            "/readyz" if self.is_ready.load(Ordering::Relaxed) => plain(StatusCode::OK, "ok"),
            "/readyz" => plain(StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server, or stopping"),
            "/metrics" => {
                let turn = self.scraping.clone().lock_owned().await;
                match tokio::task::spawn_blocking(move || (self.runtime.metrics(), turn)).await {
                    Ok((page, _)) => (StatusCode::OK, OPEN_METRICS, page),
                    Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
                }
            }
            _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
        Ok(response)
    }
}
