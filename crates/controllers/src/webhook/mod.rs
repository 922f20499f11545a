//! The webhook for conversions and for Usages. It needs no state of the leader's, so any replica can serve it.

mod certificates;
mod deep;
mod drain;
mod review;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Path},
    http::header::CONTENT_TYPE,
    routing::post,
};
use axum_server::accept::Accept;
use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::naming;
use corbel_runtime::{Error, Runtime};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::legacy::note_deletion;
use certificates::Certificates;
use drain::Drain;
use review::Reviewer;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// A review can hold a whole list of claims.
const REQUEST_LIMIT: usize = 128 << 20;
/// The API server must be the one to close an idle connection, which it does after 90 s, or a review could cross that.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

/// Where the webhook listens, and how the API server gets there.
#[derive(Clone, Debug)]
pub struct WebhookOptions {
    /// Where to listen; a port on loopback, if absent.
    pub address: Option<SocketAddr>,
    /// The Service that leads there from its port 443. Without one, the API server is given the address itself.
    pub service: Option<String>,
    /// The namespace of that Service, and of the Secret with the certificates.
    pub namespace: String,
    /// How long each certificate is valid.
    pub certificate_lifetime: Duration,
}

/// A running webhook. It serves until it is drained.
#[derive(Clone)]
pub struct Webhook(Arc<Server>);

struct Server {
    options: WebhookOptions,
    address: SocketAddr,
    certificates: Certificates,
    drain: Drain,
}

impl Webhook {
    /// Starts to listen. Nothing is read or issued until a conversion or legacy mode needs it.
    pub async fn start(runtime: Runtime, options: WebhookOptions) -> io::Result<Self> {
        let listener = match options.address {
            Some(address) => corbel_runtime::listen(address).await?,
            None => listen_on_loopback(runtime.installation_id()).await?,
        };
        let address = listener.local_addr()?;
        let host = match &options.service {
            Some(service) => format!("{service}.{}.svc", options.namespace),
            None => address.ip().to_string(),
        };
        let certificates = Certificates::new(runtime.clone(), &options.namespace, host, options.certificate_lifetime);
        let webhook = Self(Arc::new(Server { options, address, certificates, drain: Drain::default() }));
        let reviewer = Arc::new(Reviewer::new(runtime.clone()));
        let note = async move |Path(token): Path<String>, body: String| {
            ([(CONTENT_TYPE, "application/json")], note_deletion(&runtime, &token, &body).await.to_string())
        };
        let review = async move |Path(crd): Path<String>, body: String| reviewer.answer(&crd, &body).await;
        let routes = Router::new().route("/{crd}", post(review)).route("/deletions/{token}", post(note));
        let drain = &webhook.0.drain;
        let routes = drain.cover(routes.layer(DefaultBodyLimit::max(REQUEST_LIMIT)));
        let mut server = axum_server::from_tcp(listener.into_std()?)?.http1_only().acceptor(webhook.clone());
        server.http_builder().http1().header_read_timeout(SILENCE_LIMIT);
        drain.serving.spawn(server.handle(drain.handle.clone()).serve(routes.into_make_service()));
        Ok(webhook)
    }

    /// Stops serving, once the API server has had the time to move to another replica.
    pub async fn drain(&self) {
        self.0.drain.run().await;
    }

    /// The `spec.conversion` of a CRD. This renews the certificates when that is due.
    pub(crate) async fn conversion(&self, crd: &str) -> Result<Value, Error> {
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client_config(crd).await?});
        Ok(json!({"strategy": "Webhook", "webhook": webhook}))
    }

    /// How the API server reaches `path`. This renews the certificates too.
    pub(crate) async fn client_config(&self, path: &str) -> Result<Value, Error> {
        let Server { options, address, certificates, .. } = &*self.0;
        let mut client = match &options.service {
            Some(name) => {
                json!({"service": {"namespace": options.namespace, "name": name, "path": format!("/{path}"), "port": 443}})
            }
            None => json!({"url": format!("https://{address}/{path}")}),
        };
        client["caBundle"] = BASE64_STANDARD.encode(certificates.renewed_bundle().await?).into();
        Ok(client)
    }

    /// How often [`Webhook::conversion`] must be called, so that a new certificate is trusted before it is served.
    pub(crate) fn renewal_interval(&self) -> Duration {
        (self.0.options.certificate_lifetime / 16).min(Duration::from_secs(3600))
    }
}

/// The same port each time, where it is free, so that a restart need not rewrite any CRD.
async fn listen_on_loopback(installation: &str) -> io::Result<TcpListener> {
    let port = 10_000 + (naming::id(&[installation]).as_u128() % 10_000) as u16;
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
        result => result,
    }
}

/// Each connection gets the certificate that is current then.
impl<S: Send + 'static> Accept<TcpStream, S> for Webhook {
    type Stream = TlsStream<TcpStream>;
    type Service = S;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, S)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let server = self.0.clone();
        Box::pin(async move {
            let config = server.certificates.server_config().await;
            let config =
                config.inspect_err(|error| tracing::warn!(%error, "the conversion webhook has no certificate"));
            stream.set_nodelay(true)?;
            let handshake = TlsAcceptor::from(config.map_err(io::Error::other)?).accept(stream);
            Ok((tokio::time::timeout(HANDSHAKE_DEADLINE, handshake).await??, service))
        })
    }
}
