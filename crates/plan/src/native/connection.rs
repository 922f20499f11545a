//! When a claim's connection Secret may change. It must not describe an edit that a resource has yet to accept.

use std::cmp::Reverse;

use corbel_api::{Cause, Object, ObjectKey, Query, TypeRef};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{children::Children, claim::Claim};
use crate::{address::Address, facts::Halt};

/// The keys in which providers publish a login.
const LOGIN_KEYS: [&str; 2] = ["password", "username"];

/// Where a child's own controller writes its connection details.
pub(super) fn secret_of(child: &Object) -> Option<ObjectKey> {
    let reference = &child["spec"]["writeConnectionSecretToRef"];
    Some(ObjectKey::new(child.namespace().or(reference["namespace"].as_str()), reference["name"].as_str()?))
}

/// What `stored` waits for before it gets `body`. `doubted` is a resource that it describes, and that is failing or has
/// yet to answer an edit.
pub(super) fn obstacle(
    claim: &Claim<'_>,
    children: &Children,
    stored: &Object,
    body: &Value,
    doubted: Option<&str>,
) -> Result<Option<Cause>, Halt> {
    if stored["data"] == body["data"] {
        return Ok(None);
    }
    let facts = claim.pass.facts;
    let source = |object: &Object| facts.answers.get(&Query::named(TypeRef::secret(), secret_of(object)?))?.first();
    let sources: Vec<(&str, &Object)> =
        children.all.iter().filter_map(|child| Some((child.id.name.as_str(), source(&child.object)?))).collect();
    let logins = sources
        .iter()
        .flat_map(|(_, secret)| secret.secret_data())
        .filter(|(key, _)| LOGIN_KEYS.contains(&key.as_str()));
    // The old password stops working whatever else is wrong.
    if is_only_rotated(stored, body, &logins.map(|(_, value)| value).collect::<Vec<_>>()) {
        return Ok(None);
    }
    if let Some(name) = doubted {
        return Ok(Some(Cause::Dependency(name.to_owned())));
    }
    // A child's status can reach the caches before its Secret does.
    let live = facts.require_all_live(sources.iter().map(|(_, secret)| Address::of(secret)))?;
    let stale =
        sources.iter().zip(live).find(|((_, cached), live)| live.is_some_and(|live| live["data"] != cached["data"]));
    Ok(stale.map(|((name, _), _)| Cause::Dependency((*name).to_owned())))
}

/// Whether the two differ in nothing but a user's name and password, which are among `logins` now.
fn is_only_rotated(stored: &Object, body: &Value, logins: &[String]) -> bool {
    let (old, new) = (stored.secret_data(), Object::from(json!({"data": body["data"]})).secret_data());
    let pairs = || old.values().zip(new.values());
    let replaced = pairs().filter(|(old, new)| old != new && logins.contains(new));
    let mut words: Vec<&String> = replaced.flat_map(|(old, new)| [old, new]).collect();
    words.sort_by_key(|word| Reverse(word.len()));
    let hidden = |text: &str| words.iter().fold(text.to_owned(), |text, word| text.replace(*word, "\0"));
    let is_alike = |(old, new): (&String, &String)| {
        let [plain_old, plain_new] = [old, new].map(|text| percent_decode_str(text).decode_utf8_lossy());
        hidden(old) == hidden(new) || hidden(&plain_old) == hidden(&plain_new)
    };
    old.keys().eq(new.keys()) && pairs().all(is_alike)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::encode_string_data;

    fn secret(user: &str, password: &str, in_uri: &str, database: &str) -> Value {
        let uri = format!("postgresql://{user}:{in_uri}@host/{database}");
        let mut secret = json!({"stringData": {"USER": user, "PASS": password, "database": database, "uri": uri}});
        encode_string_data(secret.as_object_mut().unwrap()).unwrap();
        secret
    }

    #[test]
    fn a_rotation_is_told_from_any_other_change() {
        let (stored, logins) =
            (secret("app", "first", "first", "app").into(), ["app_alt".to_owned(), "a/b".to_owned()]);
        assert!(is_only_rotated(&stored, &secret("app_alt", "a/b", "a%2Fb", "app"), &logins));
        assert!(!is_only_rotated(&stored, &secret("app_alt", "a/b", "a%2Fb", "other"), &logins));
        assert!(!is_only_rotated(&stored, &secret("app", "typo", "typo", "app"), &logins));
    }
}
