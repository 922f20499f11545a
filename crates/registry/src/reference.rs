//! The name of an image.

use std::fmt;

use crate::{Error, Result};

const LONGEST: usize = 512;

/// `HOST/PATH`, with a tag, a digest, both or neither.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The registry, perhaps with a port.
    pub host: String,
    /// The repository in it.
    pub path: String,
    /// Such as `v1.2.0`.
    pub tag: Option<String>,
    /// `sha256:` and 64 digits. It wins over the tag.
    pub digest: Option<String>,
}

impl Reference {
    /// Every part is checked, since each goes into a URL. A text without a host is on `default_host`, if there is one.
    pub fn parse(text: &str, default_host: Option<&str>) -> Result<Self> {
        let (named, digest) = text.split_once('@').map_or((text, None), |(named, digest)| (named, Some(digest)));
        let (repository, tag) = match named.rsplit_once(':') {
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (named, None),
        };
        let has_host = |(host, _): &(&str, &str)| host.contains(['.', ':']) || *host == "localhost";
        let parts = repository.split_once('/').filter(has_host).or(default_host.map(|host| (host, repository)));
        let is_word = |word: &str, signs: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '[')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        let is_legal = |(host, path): &(&str, &str)| {
            text.len() <= LONGEST
                && is_word(host, "-.:[]")
                && path.split('/').all(|part| is_word(part, "-._") && part == part.to_lowercase())
                && tag.is_none_or(|tag| is_word(tag, "-._"))
                && digest.is_none_or(Self::is_digest)
        };
        let misspelt = || Error::Invalid(format!("{text:?} is not HOST/PATH, with a :TAG or @sha256:DIGEST if any"));
        let (host, path) = parts.filter(is_legal).ok_or_else(misspelt)?;
        Ok(Self {
            host: host.to_owned(),
            path: path.to_owned(),
            tag: tag.map(Into::into),
            digest: digest.map(Into::into),
        })
    }

    /// Whether a text is `sha256:` and 64 digits.
    pub fn is_digest(text: &str) -> bool {
        let is_digit = |c: u8| c.is_ascii_digit() || (b'a'..=b'f').contains(&c);
        text.strip_prefix("sha256:").is_some_and(|digits| digits.len() == 64 && digits.bytes().all(is_digit))
    }

    /// `HOST/PATH`.
    pub fn source(&self) -> String {
        format!("{}/{}", self.host, self.path)
    }

    /// The digest, or else the tag.
    pub fn version(&self) -> &str {
        self.digest.as_deref().or(self.tag.as_deref()).unwrap_or("latest")
    }

    /// The same repository at a tag or a digest.
    #[must_use]
    pub fn at(&self, version: &str) -> Self {
        let is_digest = Self::is_digest(version);
        Self { tag: (!is_digest).then(|| version.into()), digest: is_digest.then(|| version.into()), ..self.clone() }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_cannot_leave_its_place_in_a_url() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for text in ["r.example/a/b:v1", "127.0.0.1:5000/a", "[::1]:1/a:1", &format!("r.example/a:v1@{digest}")] {
            assert_eq!(Reference::parse(text, None).unwrap().to_string(), text);
        }
        assert_eq!(Reference::parse("a/b:v1", Some("r.example")).unwrap().source(), "r.example/a/b");
        for text in
            ["a/b", "r.example/../a", "r.example/a?b", "r.example/a:v#1", "u@r.example/a", "r.example/a@sha256:1", ""]
        {
            assert!(Reference::parse(text, None).is_err(), "{text}");
        }
    }
}
