//! Names of things in a server, and the one way from a name into SQL.

use std::{borrow::Cow, fmt};

use corbel_api::Reason;
use corbel_provider::{Error, Result};
use postgres_protocol::escape::escape_identifier;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The server cuts a longer name short without an error, so that two names could mean one thing.
pub(crate) const NAME_LIMIT: usize = 63;

/// A name that the server stores as it is. It is displayed as a quoted identifier.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(String);

impl Name {
    pub(crate) fn new(text: &str) -> Result<Self> {
        Self::try_from(text.to_owned()).map_err(|why| Error::stop(Reason::InvalidName, why))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || text.len() > NAME_LIMIT || text.contains('\0') {
            return Err(format!("{text:?} is no name for PostgreSQL, which takes 1 to {NAME_LIMIT} bytes without NUL"));
        }
        Ok(Self(text))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_identifier(&self.0))
    }
}

impl JsonSchema for Name {
    fn schema_name() -> Cow<'static, str> {
        "Name".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "minLength": 1, "maxLength": NAME_LIMIT, "pattern": r"^[^\x00]*$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_identifier() {
        assert_eq!(Name::new(r#"a"; DROP ROLE b; --"#).unwrap().to_string(), r#""a""; DROP ROLE b; --""#);
    }

    #[test]
    fn a_name_that_the_server_would_cut_is_refused() {
        assert!(Name::new(&"x".repeat(63)).is_ok());
        for text in [&"x".repeat(64), &"é".repeat(32), "", "a\0b"] {
            assert_eq!(Name::new(text).unwrap_err().reason(), &Reason::InvalidName, "{text:?}");
        }
    }
}
