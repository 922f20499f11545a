//! Derived names. They are how a rebuilt cluster finds its resources again, so the derivation may never change.

use std::{fmt, sync::LazyLock};

use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{GroupKind, Object, ObjectKey, ResourceId};

/// The UUID v5 of `corbel.dev` in the DNS namespace.
static NAMESPACE: LazyLock<Uuid> = LazyLock::new(|| Uuid::new_v5(&Uuid::NAMESPACE_DNS, b"corbel.dev"));

/// A StatefulSet or CronJob with a longer name cannot name its pods.
const CHILD_NAME_LIMIT: usize = 52;
const LABEL_LIMIT: usize = 63;
const SUFFIX_DIGITS: usize = 12;

/// The UUID v5 of a tuple. Each part is prefixed with its length, so no two tuples share an encoding.
pub fn id(parts: &[&str]) -> Uuid {
    let encoded: String = parts.iter().map(|part| format!("{}:{part}", part.len())).collect();
    Uuid::new_v5(&NAMESPACE, encoded.as_bytes())
}

/// `READABLE-SUFFIX` in at most `limit` characters, where the suffix comes from [`id`] of `parts`.
///
/// The result starts with a letter and has only lower-case letters, digits and single hyphens, which suits
/// Kubernetes, RDS, S3 and SQS alike.
pub fn derive(readable: &str, parts: &[&str], limit: usize) -> String {
    let words: Vec<&str> = readable.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let mut prefix = words.join("-").to_ascii_lowercase();
    if !prefix.starts_with(|c: char| c.is_ascii_alphabetic()) {
        prefix.insert(0, 'c');
    }
    prefix.truncate(limit.saturating_sub(SUFFIX_DIGITS + 1).max(1));
    let digits = id(parts).simple().to_string();
    format!("{}-{}", prefix.trim_end_matches('-'), &digits[..SUFFIX_DIGITS])
}

/// The readable part of a name that looks as if [`derive`] had made it.
pub fn readable_part(name: &str) -> Option<&str> {
    let (start, end) = name.rsplit_once('-')?;
    (end.len() == SUFFIX_DIGITS && end.chars().all(|c| c.is_ascii_hexdigit())).then_some(start)
}

/// An object's name as a label value: itself where it fits, else a shortened form that is as distinct.
pub fn label_value(name: &str) -> String {
    if name.len() <= LABEL_LIMIT { name.to_owned() } else { derive(name, &[name], LABEL_LIMIT) }
}

/// A short digest of JSON. Keys are sorted, so equal values have equal digests.
pub fn digest(value: &serde_json::Value) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..16])
}

/// The longest start of `text` that has at most `limit` bytes.
pub fn truncate(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// A claim's identity, which outlasts its UID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimRef {
    /// The claim's kind.
    pub kind: GroupKind,
    /// Its namespace and name.
    pub key: ObjectKey,
}

impl ClaimRef {
    /// The identity of `claim`.
    pub fn of(claim: &Object) -> Self {
        Self { kind: claim.type_ref().group_kind(), key: claim.key() }
    }

    /// Reads what [`fmt::Display`] writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, key) = text.split_once('/')?;
        let (kind, group) = kind.split_once('.')?;
        let key = ObjectKey::parse(key);
        Some(Self { kind: GroupKind { group: group.to_owned(), kind: kind.to_owned() }, key })
    }

    /// The value of the ownership label on this claim's children.
    pub fn id(&self) -> String {
        id(&[self.namespace(), &self.kind.group, &self.kind.kind, &self.key.name]).to_string()
    }

    /// The name of a child whose template gives none.
    pub fn child_name(&self, installation: &str, resource: &ResourceId) -> String {
        let (claim, key) = (self.key.name.as_str(), resource.key.as_deref().unwrap_or_default());
        let parts = [installation, self.namespace(), &self.kind.group, &self.kind.kind, claim, &resource.name, key];
        derive(&format!("{claim}-{}-{key}", resource.name), &parts, CHILD_NAME_LIMIT)
    }

    fn namespace(&self) -> &str {
        self.key.namespace.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for ClaimRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_once_names_are_those_that_the_manual_publishes() {
        let rows = include_str!("../../../docs/concepts/claims.md").lines().filter(|line| line.starts_with("| `prod"));
        let rows: Vec<Vec<&str>> =
            rows.map(|row| row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect()).collect();
        assert_eq!(rows.len(), 4);
        for row in rows {
            let resource =
                ResourceId { name: row[3].to_owned(), key: Some(row[4].to_owned()).filter(|key| !key.is_empty()) };
            assert_eq!(ClaimRef::parse(row[2]).unwrap().child_name(row[1], &resource), row[5]);
        }
    }

    /// This fails if a dependency turns on serde_json's `preserve_order`.
    #[test]
    fn quiet_at_rest_a_digest_does_not_depend_on_the_order_of_keys() {
        let value = serde_json::from_str(r#"{"b": {"d": 1, "c": 2}, "a": []}"#).unwrap();
        assert_eq!(digest(&value), "050f70afeef6b27fbe67fff9ea4ced78");
    }

    #[test]
    fn exactly_once_tuples_that_join_to_the_same_text_differ() {
        assert_ne!(id(&["a", "bc"]), id(&["ab", "c"]));
        assert_ne!(id(&["1:a", ""]), id(&["", "1:a"]));
    }
}
