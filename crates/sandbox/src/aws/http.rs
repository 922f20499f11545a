//! Plain HTTP on loopback.

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;

/// Sends one request on a connection of its own, so that it needs no particular runtime.
pub(super) async fn send(authority: &str, request: Request<Bytes>) -> Result<Response<Bytes>> {
    let stream = tokio::net::TcpStream::connect(authority).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (parts, body) = sender.send_request(request.map(Full::new)).await?.into_parts();
    Ok(Response::from_parts(parts, body.collect().await?.to_bytes()))
}

/// A call in AWS's query protocol. moto reads the signature's scope, and checks nothing else of it.
pub(super) fn query<'a>(
    authority: &str,
    [access_key, region, service]: [&str; 3],
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<Request<Bytes>> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    let credential = format!("{access_key}/20260101/{region}/{service}/aws4_request");
    Ok(Request::post("/")
        .header("host", authority)
        .header("content-type", "application/x-www-form-urlencoded")
        .header("authorization", format!("AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders=host, Signature=0"))
        .body(body.into())?)
}
