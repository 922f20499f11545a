//! When a claim's connection Secret may change. It must not describe an edit that a resource has yet to accept.

use std::{cmp::Reverse, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Cause, Field, Object, ObjectKey, Query, TypeRef, keys};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{children::Children, claim::Claim};
use crate::{address::Address, facts::Halt};

type Data = BTreeMap<String, String>;

/// The keys in which providers publish a login.
const LOGIN_KEYS: [&str; 2] = ["password", "username"];

/// Where a child's own controller writes its connection details.
pub(super) fn secret_of(child: &Object) -> Option<ObjectKey> {
    let reference = &child["spec"]["writeConnectionSecretToRef"];
    Some(ObjectKey::new(child.namespace().or(reference["namespace"].as_str()), reference["name"].as_str()?))
}

/// Why a connection Secret does not get its body yet.
pub(super) struct Delay {
    pub(super) cause: Cause,
    /// The Secret as it is, with a new login: the old one stops working whatever else is wrong.
    pub(super) meanwhile: Option<Value>,
}

/// `doubted` is a resource that the Secret describes, and that is failing or has yet to answer an edit.
pub(super) fn delay(
    claim: &Claim<'_>,
    children: &Children,
    stored: &Object,
    body: &Value,
    doubted: Option<&str>,
) -> Result<Option<Delay>, Halt> {
    let (mut old, new) = (stored.secret_data(), Object::from(json!({"data": body["data"]})).secret_data());
    let ours = Field::from("data").applied_in(stored);
    old.retain(|key, _| new.contains_key(key) || ours.get(format!("f:{key}")).is_some());
    if old == new {
        return Ok(None);
    }
    let facts = claim.pass.facts;
    let source = |object: &Object| facts.answers.get(&Query::named(TypeRef::secret(), secret_of(object)?))?.first();
    let sources: Vec<(&str, &Object)> =
        children.all.iter().filter_map(|child| Some((child.id.name.as_str(), source(&child.object)?))).collect();
    let published = sources.iter().flat_map(|(_, secret)| secret.secret_data());
    let logins: Vec<String> =
        published.filter(|(key, _)| LOGIN_KEYS.contains(&key.as_str())).map(|(_, value)| value).collect();
    let rotated = with_new_login(&old, &new, &logins);
    if rotated == new {
        return Ok(None);
    }
    let awaited = match doubted {
        Some(name) => Some(name),
        // A child's status can reach the caches before its Secret does.
        None => {
            let live = facts.require_all_live(sources.iter().map(|(_, secret)| Address::of(secret)))?;
            let is_stale =
                |cached: &Object, live: Option<&Object>| live.is_some_and(|live| live["data"] != cached["data"]);
            sources.iter().zip(live).find(|((_, cached), live)| is_stale(cached, *live)).map(|((name, _), _)| *name)
        }
    };
    let meanwhile = (rotated != old).then(|| {
        let mut body = body.clone();
        body["data"] = rotated.iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect();
        body["metadata"]["annotations"][keys::APPLIED] = json!(stored.annotation(keys::APPLIED));
        body
    });
    Ok(awaited.map(|name| Delay { cause: Cause::Dependency(name.to_owned()), meanwhile }))
}

/// `old` with the user's name and password of `new`, where those have replaced its own among `logins`.
fn with_new_login(old: &Data, new: &Data, logins: &[String]) -> Data {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let is_rotated = |old: &String, new: &String| logins.contains(new) && !logins.contains(old);
    let pairs = || old.iter().map(|(key, old)| (key, old, new.get(key).unwrap_or(old)));
    let mut words: Vec<&String> =
        pairs().filter(|(_, old, new)| is_rotated(old, new)).flat_map(|(_, old, new)| [old, new]).collect();
    words.sort_by_key(|word| Reverse(word.len()));
    let hidden = |text: &str| words.iter().fold(text.to_owned(), |text, word| text.replace(*word, "\0"));
    let rotated = |old: &String, new: &String| match uri_parts(old).zip(uri_parts(new)) {
        Some(([scheme, _, before, rest], [_, user, password, _]))
            if is_rotated(&decoded(before), &decoded(password)) =>
        {
            format!("{scheme}://{user}:{password}@{rest}")
        }
        _ if hidden(old) == hidden(new) => new.clone(),
        _ => old.clone(),
    };
    pairs().map(|(key, old, new)| (key.clone(), rotated(old, new))).collect()
}

/// The scheme, user, password and rest of a URI with a login.
fn uri_parts(text: &str) -> Option<[&str; 4]> {
    let (scheme, rest) = text.split_once("://")?;
    let (login, rest) = rest.split_once('@')?;
    login.split_once(':').map(|(user, password)| [scheme, user, password, rest])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(user: &str, password: &str, database: &str) -> Data {
        let uri = format!("postgresql://{user}:{}@host/{database}", password.replace('/', "%2F"));
        let pairs = [("USER", user), ("PASS", password), ("database", database), ("uri", &uri)];
        pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn a_new_login_is_taken_without_any_other_change() {
        let (old, logins) = (secret("app", "first", "app"), ["app_alt", "a/b"].map(str::to_owned));
        let (rotated, renamed) = (secret("app_alt", "a/b", "app"), secret("app_alt", "a/b", "other"));
        assert_eq!(with_new_login(&old, &rotated, &logins), rotated);
        assert_eq!(with_new_login(&old, &renamed, &logins), rotated);
        assert_eq!(with_new_login(&old, &secret("app", "typo", "app"), &logins), old);
        let uri = |data: &Data| Data::from([("uri".to_owned(), data["uri"].clone())]);
        assert_eq!(with_new_login(&uri(&old), &uri(&renamed), &logins), uri(&rotated));
    }
}
