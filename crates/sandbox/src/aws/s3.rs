//! What S3 does and moto does not.

use std::collections::HashMap;

use anyhow::Context;
use bytes::Bytes;
use http::{Method, Request};
use xmltree::Element;

use super::call::Call;
use super::http::Client;
use super::refusal::{Answer, Refusal};
use super::xml::{Fields, branch, leaf, to_bytes};

/// The account that each bucket is in. moto lets every account use any bucket.
#[derive(Default)]
pub(super) struct Owners(HashMap<String, String>);

impl Owners {
    /// Follows a call that has succeeded.
    pub(super) fn note(&mut self, call: &Call, account: &str) {
        match call.action.as_str() {
            "CreateBucket" => drop(self.0.insert(call.param("Bucket").to_owned(), account.to_owned())),
            "DeleteBucket" => drop(self.0.remove(call.param("Bucket"))),
            _ => {}
        }
    }

    pub(super) fn check(&self, call: &Call, request: &Request<Bytes>) -> Answer {
        let expected = request.headers().get("x-amz-expected-bucket-owner");
        let is_anothers = expected.zip(self.0.get(call.param("Bucket"))).is_some_and(|(one, other)| one != other);
        Refusal::new("AccessDenied", "Access Denied").when(is_anothers)
    }
}

/// Stores the tags that came with a `CreateBucket` call.
pub(super) async fn tag_new_bucket(moto: &Client, call: &Call) -> Answer {
    let Ok(settings) = Element::parse(call.param("Body").as_bytes()) else { return Ok(()) };
    let copy = |tag: &Element| branch("Tag", ["Key", "Value"].map(|part| leaf(part, tag.text(part))));
    let tags: Vec<Element> = settings.items("Tags").map(copy).collect();
    if !tags.is_empty() {
        let body = String::from_utf8(to_bytes(&branch("Tagging", [branch("TagSet", tags)]))).context("not text")?;
        moto.s3(Method::PUT, &format!("{}?tagging", call.param("Bucket")), body).await?;
    }
    Ok(())
}
