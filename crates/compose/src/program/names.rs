//! Which strings may name things.

use crate::{Diagnostic, syntax::Site};

/// A rule for names, with the words that describe it.
pub(crate) struct Rule {
    pub(crate) noun: &'static str,
    pub(crate) description: &'static str,
    pub(crate) allows: fn(&str) -> bool,
}

impl Rule {
    /// The error for a name that breaks this rule.
    pub(crate) fn violation(&self, name: &str, site: &Site) -> Option<Diagnostic> {
        let error = || site.error(format!("{name:?} is not a legal {}", self.noun));
        (!(self.allows)(name)).then(|| error().with_help(format!("use {}", self.description)))
    }
}

/// Wide enough for every kind: RBAC's names have colons and capitals.
pub(crate) const OBJECT: Rule = Rule {
    noun: "name",
    description: "up to 253 letters, digits and `-_.:`, with a letter or digit at each end",
    allows: |name| is_word(name, 253, "-_.:"),
};

pub(crate) const NAMESPACE: Rule = Rule {
    noun: "namespace",
    description: "up to 63 lower-case letters, digits and `-`, with a letter or digit at each end",
    allows: |name| is_word(name, 63, "-") && !name.contains(char::is_uppercase),
};

pub(crate) const LABEL_VALUE: Rule = Rule {
    noun: "label value",
    description: "up to 63 letters, digits and `-_.`, with a letter or digit at each end",
    allows: |value| value.is_empty() || is_word(value, 63, "-_."),
};

pub(crate) const LABEL_KEY: Rule = Rule {
    noun: "label key",
    description: "an optional domain and `/`, then up to 63 letters, digits and `-_.`",
    allows: |key| match key.split_once('/') {
        Some((domain, name)) => is_word(domain, 253, "-.") && is_word(name, 63, "-_."),
        None => is_word(key, 63, "-_."),
    },
};

pub(crate) const SECRET_KEY: Rule = Rule {
    noun: "key of a Secret",
    description: "up to 253 letters, digits and `-_.`",
    allows: |key| is_made_of(key, 253, "-_.") && key != "." && !key.starts_with(".."),
};

pub(crate) const IDENTIFIER: Rule = Rule {
    noun: "name",
    description: "up to 63 letters, digits, `-` and `_`, with a letter or digit at each end",
    allows: |name| is_word(name, 63, "-_"),
};

pub(crate) const ITEM_KEY: Rule = Rule {
    noun: "key",
    description: "1 to 253 bytes without control characters",
    allows: |key| (1..=253).contains(&key.len()) && !key.contains(char::is_control),
};

fn is_made_of(text: &str, limit: usize, marks: &str) -> bool {
    (1..=limit).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

pub(crate) fn is_word(text: &str, limit: usize, marks: &str) -> bool {
    is_made_of(text, limit, marks) && text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric)
}
