//! Credentials for a registry.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::Reference;

/// A user and a password.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    /// The user's name.
    pub user: String,
    /// Its password or token.
    pub password: String,
}

impl Login {
    /// The entry of a Docker config, as in a pull secret, that is for the longest start of this repository's name.
    ///
    /// A helper program that the config names is not run.
    pub fn in_docker_config(config: &str, reference: &Reference) -> Option<Self> {
        let config: Value = config.parse().ok()?;
        let wanted = format!("{}/", canonical(&reference.source()));
        let entries = config.get("auths").unwrap_or(&config).as_object()?.iter();
        let entries = entries.map(|(key, entry)| (canonical(key), entry));
        let matching = entries.filter(|(key, _)| wanted.starts_with(&format!("{key}/")));
        let (_, entry) = matching.max_by_key(|(key, _)| key.len())?;
        let pair = match entry["auth"].as_str().filter(|auth| !auth.is_empty()) {
            Some(auth) => String::from_utf8(BASE64_STANDARD.decode(auth).ok()?).ok()?,
            None => format!("{}:{}", entry["username"].as_str()?, entry["password"].as_str()?),
        };
        pair.split_once(':').map(|(user, password)| Self { user: user.to_owned(), password: password.to_owned() })
    }
}

/// Docker writes keys such as `https://index.docker.io/v1/`.
fn canonical(key: &str) -> &str {
    let key = key.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
    let key = key.strip_suffix("/v1").or(key.strip_suffix("/v2")).unwrap_or(key);
    if key.starts_with("index.docker.io") { key.trim_start_matches("index.") } else { key }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let config = r#"{"auths": {"https://r.example/v1/": {"auth": "YTpi"}, "r.example/team": {"username": "t", "password": "p"}}}"#;
        let user = |text| Login::in_docker_config(config, &Reference::parse(text, None).unwrap()).map(|it| it.user);
        assert_eq!([user("r.example/x"), user("r.example/team/x")], [Some("a".into()), Some("t".into())]);
        assert_eq!([user("r.example.org/x"), user("r.example:1/x")], [None, None]);
    }
}
