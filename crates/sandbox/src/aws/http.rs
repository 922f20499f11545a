//! Plain HTTP on loopback.

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use reqwest::redirect::Policy;
use xmltree::Element;

use super::params::Params;
use super::refusal::{Answer, Refusal};

/// Sends one request on a connection of its own, so that it needs no particular runtime.
pub(super) async fn send(authority: &str, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
    let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([]).build()?;
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    *request.uri_mut() = format!("http://{authority}{target}").parse()?;
    let reply = client.execute(request.try_into()?).await.with_context(|| format!("cannot reach {authority}"))?;
    let (parts, body) = Response::from(reply).into_parts();
    Ok(Response::from_parts(parts, body.collect().await?.to_bytes()))
}

pub(super) fn response(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert("content-type", HeaderValue::from_static(content_type));
    response
}

/// A client of moto, or of the layer in front of it, in one account and region.
#[derive(Clone, Debug)]
pub(super) struct Client {
    pub(super) authority: String,
    pub(super) access_key: String,
    pub(super) account: String,
    pub(super) region: String,
}

impl Client {
    /// A call in the query protocol, and its result.
    pub(super) async fn query(&self, service: &str, action: &str, params: &Params) -> Answer<Element> {
        let mut params = params.clone();
        params.set("Action", action);
        let version = match service {
            "ec2" => "2016-11-15",
            "iam" => "2010-05-08",
            _ => "2014-10-31",
        };
        params.set("Version", version);
        let request = Request::post("/").header("content-type", "application/x-www-form-urlencoded");
        let reply = self.send(service, action, request, params.encode()).await?;
        let mut root = Element::parse(&reply[..]).context("the reply is not XML")?;
        Ok(root.take_child(format!("{action}Result")).unwrap_or(root))
    }

    /// A call in the JSON protocol.
    pub(super) async fn json(&self, service: &str, action: &str, input: serde_json::Value) -> Answer<Bytes> {
        let (version, target) = match service {
            "sqs" => ("1.0", "AmazonSQS"),
            "ssm" => ("1.1", "AmazonSSM"),
            _ => ("1.1", service),
        };
        let request = Request::post("/")
            .header("content-type", format!("application/x-amz-json-{version}"))
            .header("x-amz-target", format!("{target}.{action}"));
        self.send(service, action, request, input.to_string()).await
    }

    /// An S3 call. `path` is `BUCKET`, `BUCKET/KEY` or `BUCKET?SUBRESOURCE`.
    pub(super) async fn s3(&self, method: Method, path: &str, body: String) -> Answer<Bytes> {
        let request = Request::builder().method(method).uri(format!("/{path}")).header("content-length", body.len());
        self.send("s3", path, request, body).await
    }

    async fn send(&self, service: &str, action: &str, request: http::request::Builder, body: String) -> Answer<Bytes> {
        // Only the signature's scope is ever read.
        let credential = format!("{}/20260101/{}/{service}/aws4_request", self.access_key, self.region);
        let signature = format!("AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders=host, Signature=0");
        let request = request
            .header("host", &self.authority)
            .header("x-moto-account-id", &self.account)
            .header("authorization", signature)
            .body(body.into())
            .context("cannot build the request")?;
        let reply = send(&self.authority, request).await?;
        match Refusal::in_response(&reply) {
            None => Ok(reply.into_body()),
            Some(refusal) if refusal.code == "500" => {
                Err(Refusal::not_emulated(&format!("this {action} call (see logs/moto.log)")))
            }
            Some(refusal) => Err(refusal),
        }
    }
}
