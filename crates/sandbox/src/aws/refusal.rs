//! An error as AWS sends it.

use bytes::Bytes;
use http::{Response, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::http::response;
use super::xml::{Fields, branch, leaf, to_bytes};

pub(super) type Answer<T = ()> = Result<T, Refusal>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Refusal {
    pub(super) code: String,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    pub(super) fn value(message: impl Into<String>) -> Self {
        Self::new("InvalidParameterValue", message)
    }

    pub(super) fn combination(message: impl Into<String>) -> Self {
        Self::new("InvalidParameterCombination", message)
    }

    /// For what AWS can do and the sandbox cannot. Unlike moto's status 500, no client retries it.
    pub(super) fn not_emulated(what: &str) -> Self {
        Self::new("NotEmulated", format!("The sandbox does not emulate {what}."))
    }

    /// Refuses if `condition` holds.
    pub(super) fn when(self, condition: bool) -> Answer {
        if condition { Err(self) } else { Ok(()) }
    }

    fn status(&self) -> StatusCode {
        match self.code.as_str() {
            "InternalFailure" | "InternalError" => StatusCode::INTERNAL_SERVER_ERROR,
            "ServiceUnavailable" | "SlowDown" => StatusCode::SERVICE_UNAVAILABLE,
            "AccessDenied" | "InvalidClientTokenId" | "SignatureDoesNotMatch" => StatusCode::FORBIDDEN,
            code if code.starts_with("NoSuch") || code.starts_with("DB") && code.contains("NotFound") => {
                StatusCode::NOT_FOUND
            }
            _ => StatusCode::BAD_REQUEST,
        }
    }

    /// In the protocol of `service`.
    pub(super) fn to_response(&self, service: &str) -> Response<Bytes> {
        let error = branch("Error", [leaf("Type", "Sender"), leaf("Code", &self.code), leaf("Message", &self.message)]);
        let document = match service {
            "sqs" | "secretsmanager" => {
                let body = json!({"__type": self.code, "message": self.message});
                return response(self.status(), "application/x-amz-json-1.1", body.to_string());
            }
            "s3" => error,
            "ec2" => branch("Response", [branch("Errors", [error])]),
            _ => branch("ErrorResponse", [error]),
        };
        response(self.status(), "text/xml", to_bytes(&document))
    }

    /// The error in a reply of any protocol.
    pub(super) fn in_response(reply: &Response<Bytes>) -> Option<Self> {
        if reply.status().is_success() {
            return None;
        }
        if let Ok(body) = serde_json::from_slice::<serde_json::Value>(reply.body()) {
            let code = body["__type"].as_str().and_then(|code| code.rsplit('#').next());
            return Some(Self::new(code.unwrap_or_default(), body["message"].as_str().unwrap_or_default()));
        }
        let root = xmltree::Element::parse(&reply.body()[..]).ok();
        let mut places = ["Error", "Errors/Error", ""].into_iter().filter_map(|path| root.as_ref()?.at(path));
        Some(match places.find(|place| place.at("Code").is_some()) {
            Some(error) => Self::new(error.text("Code"), error.text("Message")),
            None => Self::new(reply.status().as_str(), ""),
        })
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::new("InternalFailure", format!("{error:#}"))
    }
}

impl From<Refusal> for anyhow::Error {
    fn from(refusal: Refusal) -> Self {
        anyhow::anyhow!("{}: {}", refusal.code, refusal.message)
    }
}
