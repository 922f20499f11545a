//! What is kept of a resource in its state Secret.
//!
//! A tenant can edit Secrets, and a state can lead the provider to any resource. So each is sealed with a key that only
//! the controller has.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_provider::Marks;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::plugin::Instance;

/// The first three fields are those of an instance in OpenTofu's state files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(super) schema_version: i64,
    /// Null once the resource is deleted: some providers would go on reading it from its state.
    pub(super) attributes: Value,
    /// In base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    private: String,
    /// The external name.
    pub(super) name: String,
    /// The marks, until a read has shown them. The answer to an apply may only repeat what was planned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    marks: Vec<(String, String)>,
    /// The account in which it is, where the provider has such a thing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    account: Option<String>,
    /// Whether its create was cut short, so that it may not be usable yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_unfinished: bool,
}

impl Stored {
    pub(super) fn new(name: &str, schema_version: i64, instance: &Instance, marks: Option<&Marks>) -> Self {
        let marks = marks.into_iter().flat_map(Marks::pairs).map(|(key, value)| (key.to_owned(), value.to_owned()));
        let (attributes, private) = (instance.value.to_state(), BASE64_STANDARD.encode(&instance.private));
        Self {
            schema_version,
            attributes,
            private,
            name: name.to_owned(),
            marks: marks.collect(),
            account: None,
            is_unfinished: false,
        }
    }

    pub(super) fn private(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.private).unwrap_or_default()
    }

    pub(super) fn in_account(self, account: Option<&String>) -> Self {
        Self { account: account.cloned(), ..self }
    }

    /// They say nothing of a resource of the same name in another account.
    pub(super) fn marks(&self, account: Option<&String>) -> Marks {
        Marks::from_pairs(
            self.marks
                .iter()
                .filter(|_| self.account.as_ref() == account)
                .map(|(key, value)| (key.as_str(), value.as_str())),
        )
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    instance: Box<RawValue>,
    seal: String,
}

/// The installation's key.
#[derive(Clone)]
pub(crate) struct Seal(hmac::Key);

impl Seal {
    pub(crate) fn new(key: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()))
    }

    /// A value that nobody can work out without the key, and that tells nothing of `text`.
    pub(super) fn of(&self, purpose: &str, text: &str) -> String {
        hex::encode(&hmac::sign(&self.0, format!("{purpose}\n{text}").as_bytes()).as_ref()[..16])
    }

    pub(super) fn close(&self, type_name: &str, stored: &Stored) -> String {
        let instance = json!(stored).to_string();
        format!(r#"{{"instance":{instance},"seal":"{}"}}"#, self.of(type_name, &instance))
    }

    /// Nothing unless this key has sealed this very text for this type.
    pub(super) fn open(&self, type_name: &str, text: &str) -> Option<Stored> {
        let Envelope { instance, seal } = serde_json::from_str(text).ok()?;
        let wanted = self.of(type_name, instance.get());
        aws_lc_rs::constant_time::verify_slices_are_equal(seal.as_bytes(), wanted.as_bytes()).ok()?;
        serde_json::from_str(instance.get()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tenants_stay_in_their_namespace_an_edited_state_does_not_open() {
        let (seal, stored) =
            (Seal::new("key"), Stored::new("mine", 1, &Instance::new(Default::default(), vec![0xff]), None));
        let text = seal.close("aws_vpc", &stored);
        assert!(seal.open("aws_vpc", &text).is_some_and(|opened| opened == stored && opened.private() == [0xff]));
        assert!(seal.open("aws_vpc", &text.replace("mine", "theirs")).is_none());
        assert!(seal.open("aws_subnet", &text).is_none());
        assert!(Seal::new("other").open("aws_vpc", &text).is_none());
    }
}
