//! The console: pages about a cluster's claims, made on the user's machine with the user's rights.
//!
//! Every page is whole HTML, in which all that comes from the cluster is escaped. A small script keeps it current.

mod address;
mod form;
mod gate;
mod layout;
mod neighbours;
mod overview;
mod pages;
mod widgets;

use std::{io, net::TcpListener, sync::Arc};

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    middleware,
    routing::{MethodRouter, get},
};
use corbel_api::Object;
use corbel_authoring::preview::Preview;
use corbel_inspect::Cluster;
use gate::Gate;
use overview::Overviews;

/// Works out what applying a claim would do. It may block.
pub type Previewer = Box<dyn Fn(Object) -> Result<Preview, String> + Send + Sync>;

/// One user's console on one cluster.
pub struct Console {
    cluster: Cluster,
    /// The cluster's name for people.
    title: String,
    user: String,
    /// The namespace to show first, if not all.
    namespace: Option<String>,
    previewer: Previewer,
    overviews: Overviews,
    gate: Gate,
}

impl Console {
    /// For a browser that reaches `port` on loopback. Someone who may not see all namespaces starts in the kubeconfig's.
    pub async fn new(
        cluster: Cluster,
        title: String,
        namespace: Option<String>,
        previewer: Previewer,
        port: u16,
    ) -> Arc<Self> {
        let user = cluster.runtime.user().await.unwrap_or_default();
        let (cluster, overviews, gate) = (cluster.watched(), Overviews::default(), Gate::new(port));
        Arc::new(Self { cluster, title, user, namespace, previewer, overviews, gate })
    }

    /// An address that lets one browser in, once. An earlier one that was not used is void.
    pub fn invite(&self) -> String {
        self.gate.invite()
    }

    /// Serves until the future is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/", get(pages::fleet::show))
            .route("/findings", get(pages::fleet::findings))
            .route("/objects/{kind}/{namespace}/{name}", get(pages::object::show))
            .route("/compositions", get(pages::compositions::list))
            .route("/compositions/{name}", get(pages::compositions::show))
            .route("/catalog", get(pages::catalog::list))
            .route("/catalog/{kind}", get(pages::catalog::show).post(pages::catalog::preview))
            .route("/data", get(pages::data::show))
            .route("/confirm/{act}/{kind}/{namespace}/{name}", get(pages::confirm::ask).post(pages::confirm::act))
            .route("/assets/console.css", asset("text/css", include_str!("../assets/console.css")))
            .route("/assets/console.js", asset("text/javascript", include_str!("../assets/console.js")))
            .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
            .fallback(pages::not_found)
            .layer(middleware::from_fn_with_state(self.clone(), gate::guard))
            .with_state(self);
        listener.set_nonblocking(true)?;
        axum_server::from_tcp(listener)?
            .acceptor(neighbours::SameUser)
            .http1_only()
            .serve(routes.into_make_service())
            .await
    }
}

fn asset(media_type: &str, text: &'static str) -> MethodRouter<Arc<Console>> {
    get(([(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], text))
}
