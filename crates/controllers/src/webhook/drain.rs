//! Stopping without breaking a review.
//!
//! The API server keeps its connections to a pod that has left the Service, and does not send a review again when one
//! breaks. So the answers ask it to hang up, and only a connection that stays idle meanwhile is closed from this side.

use std::{
    future::ready,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderValue, header::CONNECTION},
    middleware::map_response,
    response::Response,
};
use axum_server::Handle;
use tokio_util::task::TaskTracker;

/// The chart's `terminationGracePeriodSeconds` leaves room for both.
const LAST_CALLS: Duration = Duration::from_secs(3);
const LAST_ANSWERS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Drain {
    pub(super) handle: Handle<SocketAddr>,
    pub(super) serving: TaskTracker,
    has_begun: Arc<AtomicBool>,
}

impl Drain {
    /// Makes each answer of `routes` the last on its connection, once the drain has begun.
    pub(super) fn cover(&self, routes: Router) -> Router {
        let has_begun = self.has_begun.clone();
        routes.layer(map_response(move |mut answer: Response| {
            if has_begun.load(Ordering::Relaxed) {
                answer.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            ready(answer)
        }))
    }

    pub(super) async fn run(&self) {
        self.has_begun.store(true, Ordering::Relaxed);
        if self.handle.connection_count() > 0 {
            tokio::time::sleep(LAST_CALLS).await;
        }
        self.handle.graceful_shutdown(Some(LAST_ANSWERS));
        self.serving.close();
        self.serving.wait().await;
    }
}
