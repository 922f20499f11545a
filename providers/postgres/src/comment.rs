//! Marks of ownership, kept in the last line of an object's comment. People's own text stays above it.

use std::collections::BTreeMap;

use corbel_provider::Marks;
use postgres_protocol::escape::escape_literal;
use serde::Deserialize;
use serde_json::json;

const PREFIX: &str = "Managed by Corbel; keep this line: ";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Option<String>")]
pub(crate) struct Comment {
    text: String,
    entries: BTreeMap<String, String>,
}

impl From<Option<String>> for Comment {
    fn from(stored: Option<String>) -> Self {
        let mut comment = Self::default();
        let mut text = Vec::new();
        for line in stored.as_deref().unwrap_or_default().split('\n') {
            match line.strip_prefix(PREFIX).and_then(|json| serde_json::from_str(json).ok()) {
                Some(entries) => comment.entries = entries,
                None => text.push(line),
            }
        }
        Self { text: text.join("\n"), ..comment }
    }
}

impl Comment {
    pub(crate) fn marks(&self) -> Marks {
        Marks::from_pairs(self.entries.iter().map(|(key, value)| (key.as_str(), value.as_str())))
    }

    /// A fact that a kind keeps beside the marks.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(String::as_str)
    }

    pub(crate) fn with(mut self, key: &str, value: &str) -> Self {
        self.entries.insert(key.to_owned(), value.to_owned());
        self
    }

    pub(crate) fn without(mut self, key: &str) -> Self {
        self.entries.remove(key);
        self
    }

    pub(crate) fn with_marks(&self, marks: &Marks) -> Self {
        let mut comment = self.clone();
        comment.entries.retain(|key, _| !key.starts_with("corbel.dev/"));
        marks.pairs().fold(comment, |comment, (key, value)| comment.with(key, value))
    }

    /// The statement that stores the comment on `object`, such as `ROLE "app"`.
    pub(crate) fn statement(&self, object: &str) -> String {
        format!("COMMENT ON {object} IS {}", escape_literal(&self.stored()))
    }

    pub(crate) fn stored(&self) -> String {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        format!("{}{gap}{PREFIX}{}", self.text, json!(self.entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(owner: &str) -> Marks {
        Marks { owner: Some(owner.to_owned()), ..Marks::default() }
    }

    #[test]
    fn marking_keeps_what_people_wrote_and_replaces_earlier_marks() {
        let text = "Ask Billing.\n\nIt's theirs.";
        let first = Comment::from(Some(text.to_owned())).with_marks(&marks("a").with_stale_password());
        let second = Comment::from(Some(first.with("login", "x").stored())).with_marks(&marks("b"));
        let read = Comment::from(Some(second.stored()));
        assert_eq!((&*read.text, read.get("login"), read.marks()), (text, Some("x"), marks("b")));
    }
}
