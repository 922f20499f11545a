//! A provider's errors, without secret values and typed by what the reconciler does next.

use std::{cmp::Reverse, fmt::Display};

use corbel_api::Reason;
use corbel_provider::Error;
use serde_json::Value;

use crate::plugin::Failure;

/// Hiding a shorter value would garble a message, and show which value it is.
const SHORTEST_SECRET: usize = 4;

/// A diagnostic has no code, so these words of the clouds' SDKs and of Go are all that tells a fault that passes.
const PASSING: [&str; 18] = [
    "statuscode: 0",
    "statuscode: 429",
    "statuscode: 5",
    "error 429",
    "error 5",
    "status 429",
    "status 5",
    "throttl",
    "rate exceeded",
    "requestlimitexceeded",
    "priorrequestnotcomplete",
    "exceeded maximum number of attempts",
    "timeout",
    "deadline exceeded",
    "context canceled",
    "dial tcp",
    "connection re",
    ": eof",
];
const ABSENT: [&str; 6] =
    ["not found", "notfound", "does not exist", "nosuch", "couldn't find resource", "empty result"];

/// Takes secret values out of text.
#[derive(Clone, Default)]
pub(crate) struct Concealer(Vec<String>);

impl Concealer {
    /// A value that is JSON has its strings hidden one by one too, and each also as Go would quote it.
    pub(crate) fn with(mut self, secrets: impl IntoIterator<Item = String>) -> Self {
        let mut unseen = Vec::new();
        for secret in secrets {
            unseen.extend(serde_json::from_str::<Value>(&secret).ok());
            unseen.push(secret.into());
        }
        while let Some(value) = unseen.pop() {
            match value {
                Value::String(text) if text.trim().len() >= SHORTEST_SECRET => {
                    let quoted = Value::from(text.as_str()).to_string();
                    self.0.extend([quoted[1..quoted.len() - 1].to_owned(), text.trim().to_owned()]);
                }
                Value::Array(items) => unseen.extend(items),
                Value::Object(fields) => unseen.extend(fields.into_values()),
                _ => {}
            }
        }
        self.0.sort_by_key(|secret| Reverse(secret.len()));
        self
    }

    pub(crate) fn text(&self, shown: &impl Display) -> String {
        self.0.iter().fold(shown.to_string(), |text, secret| text.replace(secret, "***"))
    }

    pub(super) fn error(&self, failure: &Failure) -> Error {
        match failure {
            Failure::Reported(_) if !says(failure, &PASSING) => Error::stop(Reason::ProviderFailed, self.text(failure)),
            _ => Error::retry(Reason::ProviderFailed, self.text(failure)),
        }
    }
}

/// For the imports that do look. In a read, the same words may be about a part of a resource that exists.
pub(super) fn means_absent(failure: &Failure) -> bool {
    matches!(failure, Failure::Reported(_)) && says(failure, &ABSENT) && !says(failure, &PASSING)
}

fn says(failure: &Failure, phrases: &[&str]) -> bool {
    let text = failure.to_string().to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Misfit;

    fn reported(message: &str) -> Failure {
        Failure::Reported(vec![Misfit { path: Vec::new(), message: message.to_owned() }])
    }

    #[test]
    fn secret_values_leave_a_message_however_they_are_quoted() {
        let concealer = Concealer::default().with(["pa\"ss\n".to_owned(), r#"{"a": ["inner-one"]}"#.to_owned()]);
        assert_eq!(concealer.text(&r#"got "pa\"ss\n", pa"ss and inner-one"#), r#"got "***", *** and ***"#);
    }

    #[test]
    fn only_a_refusal_stalls_and_only_a_refusal_means_absent() {
        let refused = reported("operation error IAM: GetRole, https response error StatusCode: 404, NoSuchEntity");
        assert!(matches!(Concealer::default().error(&refused), Error::Stop { .. }) && means_absent(&refused));
        for passing in
            ["StatusCode: 400, Throttling: Rate exceeded", "dial tcp: lookup iam: host not found", "Post: EOF"]
        {
            assert!(matches!(Concealer::default().error(&reported(passing)), Error::Retry { .. }), "{passing}");
            assert!(!means_absent(&reported(passing)));
        }
    }
}
