//! The servers between Corbel and all that it writes to.

pub(super) mod aws;
pub(super) mod kubernetes;
pub(super) mod postgres;

use std::io;
use std::net::SocketAddr;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};

type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Gives each connection to `serve`, for as long as the runtime lives.
async fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output: Send> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            let _ = stream.set_nodelay(true);
            tokio::spawn(serve(stream));
        }
    });
    address
}

/// An `answer` of nothing cuts the connection.
async fn listen_for_http<F>(answer: impl Fn(Request<Bytes>) -> F + Clone + Send + Sync + 'static) -> SocketAddr
where
    F: Future<Output = Option<Response<Body>>> + Send + 'static,
{
    let receive = move |request: Request<Incoming>| {
        let answer = answer.clone();
        async move {
            let (parts, body) = request.into_parts();
            let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
            // A task of its own finishes a request even if the caller dies meanwhile, as a server would.
            let reply = tokio::spawn(answer(Request::from_parts(parts, body))).await?;
            reply.ok_or_else(|| io::Error::other("cut"))
        }
    };
    listen(move |stream| http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(receive.clone())))
        .await
}

async fn read_whole(reply: Response<impl hyper::body::Body>) -> Option<Response<Body>> {
    let (mut parts, body) = reply.into_parts();
    parts.headers.remove("transfer-encoding");
    Some(Response::from_parts(parts, whole(body.collect().await.ok()?.to_bytes())))
}

fn whole(body: impl Into<Bytes>) -> Body {
    Full::new(body.into()).map_err(io::Error::other).boxed_unsync()
}

fn error(status: StatusCode, body: String) -> Response<Body> {
    Response::builder().status(status).header("retry-after", "1").body(whole(body)).unwrap()
}
