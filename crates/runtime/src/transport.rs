//! The way to the API server, which backs off when that is overloaded.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::OptionFuture;
use http::{Method, Request, Response, StatusCode, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::client::Body;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tracing::{Instrument, field::Empty};

use crate::{Error, SPANS, metrics, pace::Pace, queue::backoff};

const REQUEST_DEADLINE: Duration = Duration::from_secs(60);
const RETRIES: u32 = 7;
const IMPERSONATE: &str = "impersonate-user";

#[derive(Clone)]
pub(crate) struct Transport {
    client: kube::Client,
    pace: Arc<Pace>,
}

impl Transport {
    pub(crate) fn new(client: kube::Client) -> Self {
        Self { client, pace: Arc::default() }
    }

    /// Sends one request, with the rights of `user` if one is given, and a content type and body if it has one.
    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        user: Option<&str>,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<T, Error> {
        decode(&self.fetch(user, method, path, body).await?)
    }

    /// The user that the server takes this client for.
    pub(crate) async fn user(&self) -> Result<String, Error> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let reply: Value = self.send(None, Method::POST, path, Some(("application/json", &review))).await?;
        Ok(reply["status"]["userInfo"]["username"].as_str().unwrap_or_default().to_owned())
    }

    pub(crate) async fn fetch(
        &self,
        user: Option<&str>,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Bytes, Error> {
        let request = Request::builder().method(&method).uri(path);
        let request = user.into_iter().fold(request, |request, user| request.header(IMPERSONATE, user));
        let request = match body {
            Some((content_type, body)) => request
                .header(header::CONTENT_TYPE, content_type)
                .body(serde_json::to_vec(body).map_err(invalid)?.into()),
            None => request.body(Bytes::new()),
        };
        let request = request.map_err(invalid)?;
        let span = tracing::trace_span!(target: SPANS, "kubernetes", http.request.method = %method, url.path = request.uri().path(), otel.kind = "client", otel.status_code = Empty, "error.type" = Empty);
        let reply = async { self.open(&request).await?.collect_bytes().await.map_err(Error::unavailable) };
        let reply = tokio::time::timeout(REQUEST_DEADLINE, reply).instrument(span.clone()).await;
        let reply = reply.unwrap_or_else(|_| Err(Error::Unavailable("the request timed out".to_owned())));
        metrics::request(&method, reply.as_ref().err().map_or("ok", Error::word));
        if let Err(error) = &reply {
            span.record("error.type", error.word()).record("otel.status_code", "ERROR");
        }
        reply
    }

    /// The body of the reply. A request that the server has no room for is sent again, no sooner than it asks.
    pub(crate) async fn open(&self, request: &Request<Bytes>) -> Result<Body, Error> {
        // A Lease must be renewed in time, and the server counts a tenant's requests as that tenant's.
        let is_paced = !request.uri().path().starts_with("/apis/coordination.k8s.io/")
            && !request.headers().contains_key(IMPERSONATE);
        let mut retries = 0;
        loop {
            let slot = OptionFuture::from(is_paced.then(|| self.pace.admit())).await;
            let reply = self.client.send(request.clone().map(Body::from)).await.map_err(Error::unavailable)?;
            let (code, wait) = (reply.status(), retry_after(&reply).max(backoff(retries)));
            if !code.is_client_error() && !code.is_server_error() {
                return Ok(reply.into_body());
            }
            if let Some(slot) = slot.filter(|_| is_from_flow_control(&reply)) {
                slot.refused(wait);
            }
            let error = refusal(reply).await;
            if retries == RETRIES || !matches!(code.as_u16(), 429 | 503 | 504) {
                return Err(error);
            }
            retries += 1;
            metrics::request(request.method(), "deferred");
            tokio::time::sleep(wait).await;
        }
    }
}

/// kube's own decoding would log the whole body on a mismatch, and the body may be a Secret.
pub(crate) fn decode<'a, T: Deserialize<'a>>(reply: &'a [u8]) -> Result<T, Error> {
    serde_json::from_slice(reply)
        .map_err(|error| Error::Unavailable(format!("unreadable reply ({:?})", error.classify())))
}

fn retry_after(reply: &Response<Body>) -> Duration {
    let seconds = reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or_default()).min(REQUEST_DEADLINE)
}

/// A webhook, or a kind whose storage is starting, sends its 429 as JSON. That says nothing about other requests.
fn is_from_flow_control(reply: &Response<Body>) -> bool {
    reply.status() == StatusCode::TOO_MANY_REQUESTS
        && reply.headers().get(header::CONTENT_TYPE).is_none_or(|content| content != "application/json")
}

async fn refusal(reply: Response<Body>) -> Error {
    let code = reply.status().as_u16();
    let body = match reply.into_body().collect_bytes().await {
        Ok(body) => body,
        Err(error) => return Error::unavailable(error),
    };
    let message = serde_json::from_slice::<Status>(&body).ok().and_then(|status| status.message);
    Error::of_reply(code, message.unwrap_or_else(|| String::from_utf8_lossy(&body).trim().to_owned()))
}

fn invalid(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::future::join_all;
    use parking_lot::Mutex;
    use tokio::{
        sync::Semaphore,
        time::{Instant, sleep},
    };

    use super::*;

    const SERVICE_TIME: Duration = Duration::from_millis(10);
    const RETRY_AFTER: Duration = Duration::from_secs(2);
    const FLOW_CONTROL: &str = "text/plain; charset=utf-8";

    /// Serves as many requests at once as it has seats, and refuses the rest. `/slow` takes 30 s, and Leases no seat.
    struct Server {
        seats: Semaphore,
        refuses_as: &'static str,
        /// Each request's path, when it came, and whether it was refused.
        log: Mutex<Vec<(String, Instant, bool)>>,
    }

    impl Server {
        fn start(seats: usize, refuses_as: &'static str) -> (Arc<Self>, Transport) {
            let server = Arc::new(Self { seats: Semaphore::new(seats), refuses_as, log: Mutex::default() });
            let shared = server.clone();
            let service = tower::service_fn(move |request: Request<Body>| shared.clone().answer(request));
            (server, Transport::new(kube::Client::new(service, "default")))
        }

        async fn answer(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Infallible> {
            let path = request.uri().path().to_owned();
            let seat = self.seats.try_acquire_many(u32::from(!path.ends_with("/leases")));
            self.log.lock().push((path.clone(), Instant::now(), seat.is_err()));
            if seat.is_err() {
                // So that the requests of a burst are all under way before the first is refused.
                sleep(Duration::from_millis(1)).await;
                let refusal = Response::builder().status(429).header(header::CONTENT_TYPE, self.refuses_as);
                let refusal = refusal.header(header::RETRY_AFTER, RETRY_AFTER.as_secs());
                return Ok(refusal.body(b"Too many requests\n".to_vec().into()).unwrap());
            }
            sleep(if path == "/slow" { Duration::from_secs(30) } else { SERVICE_TIME }).await;
            Ok(Response::new(b"{}".to_vec().into()))
        }
    }

    /// How long it took until all had succeeded.
    async fn send_all(transport: &Transport, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Duration {
        let start = Instant::now();
        let send = async |path| transport.send::<Value>(None, Method::GET, AsRef::as_ref(&path), None).await.unwrap();
        join_all(paths.into_iter().map(send)).await;
        start.elapsed()
    }

    fn numbered(count: usize) -> impl Iterator<Item = String> {
        (0..count).map(|number| format!("/{number}"))
    }

    #[tokio::test(start_paused = true)]
    async fn refused_requests_wait_as_told_and_then_leave_seats_to_others() {
        let (server, transport) = Server::start(8, FLOW_CONTROL);
        let start = Instant::now();
        send_all(&transport, numbered(100)).await;
        let log = std::mem::take(&mut *server.log.lock());
        let (burst, retries): (Vec<_>, Vec<_>) = log.iter().partition(|(_, came, _)| *came == start);
        assert_eq!((burst.len(), retries.len()), (100, 92));
        for (path, came, was_refused) in &retries {
            assert!(*came >= start + RETRY_AFTER && !was_refused, "{path}");
            assert!(retries.iter().filter(|other| other.1 == *came).count() <= 6);
        }

        server.seats.add_permits(92);
        sleep(Duration::from_secs(100)).await;
        assert!(send_all(&transport, numbered(100)).await < 2 * SERVICE_TIME, "the limit has lapsed");
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_does_not_wait_for_other_requests() {
        let (_server, transport) = Server::start(1, FLOW_CONTROL);
        let renewal = async {
            sleep(RETRY_AFTER / 2).await;
            assert!(send_all(&transport, ["/apis/coordination.k8s.io/v1/leases"]).await < 2 * SERVICE_TIME);
        };
        tokio::select! {
            biased;
            _ = send_all(&transport, ["/slow", "/refused"]) => unreachable!(),
            () = renewal => {}
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_that_is_about_one_kind_slows_no_other_and_ends_in_the_servers_words() {
        let (server, transport) = Server::start(0, "application/json");
        let error = transport.send::<Value>(None, Method::GET, "/starting", None).await.unwrap_err();
        assert_eq!(error, Error::Unavailable("Too many requests".to_owned()));
        server.seats.add_permits(100);
        assert!(send_all(&transport, numbered(100)).await < 2 * SERVICE_TIME);
    }
}
