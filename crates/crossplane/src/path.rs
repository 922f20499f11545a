//! Crossplane's field paths, such as `spec.tags[0].key` and `metadata.labels[example.org/team]`.

use std::{fmt, ops::Range};

use corbel_compose::Segment;
use serde_json::{Map, Value};

/// Writing to an index fills the list up to it, so a short path could ask for much memory.
pub(crate) const INDEX_LIMIT: usize = 1024;
/// Deeper values would overflow the stack of whatever walks them.
const DEPTH_LIMIT: usize = 100;

/// A parsed field path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Path {
    text: String,
    pub(crate) segments: Vec<Segment>,
    /// Where each segment stands in the text.
    pub(crate) spans: Vec<Range<usize>>,
}

impl Path {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut path = Self { text: text.to_owned(), segments: Vec::new(), spans: Vec::new() };
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            let unexpected =
                |offset: usize| format!("unexpected `{}` in the field path {text:?}", &rest[offset..=offset]);
            let (span, is_bracketed) = match rest.as_bytes() {
                [b'.'] | [b'.', b'.' | b'[', ..] | [b']', ..] => return Err(unexpected(0)),
                [b'.', ..] if at == 0 => return Err(unexpected(0)),
                [b'.', ..] => {
                    at += 1;
                    continue;
                }
                [b'[', ..] => match rest[1..].find(['[', ']']) {
                    Some(length) if length > 0 && rest[1 + length..].starts_with(']') => {
                        (at + 1..at + 1 + length, true)
                    }
                    Some(length) => return Err(unexpected(1 + length)),
                    None => return Err(format!("a `[` is not closed in the field path {text:?}")),
                },
                _ => (at..at + rest.find(['.', '[', ']']).unwrap_or(rest.len()), false),
            };
            let word = &text[span.clone()];
            let index = word.parse::<u32>().ok().filter(|_| is_bracketed && !word.starts_with('+'));
            path.segments.push(match index {
                Some(index) => Segment::Index(index as usize),
                None => Segment::Key(word.trim_matches(['"', '\'']).to_owned()),
            });
            at = span.end + usize::from(is_bracketed);
            path.spans.push(span);
        }
        match path.segments.len() {
            0 => Err("the field path is empty".to_owned()),
            1..=DEPTH_LIMIT => Ok(path),
            _ => Err(format!("the field path has more than {DEPTH_LIMIT} parts")),
        }
    }

    /// The value at this path, `None` if there is none, or an error if the path runs into a value of another shape.
    pub(crate) fn get<'a>(&self, root: &'a Value) -> Result<Option<&'a Value>, String> {
        let mut value = root;
        for (depth, segment) in self.segments.iter().enumerate() {
            match self.step(value, segment, depth)? {
                Some(inner) => value = inner,
                None => return Ok(None),
            }
        }
        Ok(Some(value))
    }

    /// Stores `new` at this path, making maps and lists on the way.
    pub(crate) fn set(&self, root: &mut Value, new: Value) -> Result<(), String> {
        let (mut value, mut is_vacant) = (root, false);
        for (depth, segment) in self.segments.iter().enumerate() {
            if is_vacant {
                *value = if let Segment::Key(_) = segment { Map::new().into() } else { Value::Array(Vec::new()) };
            }
            value = match (segment, value) {
                (Segment::Key(key), Value::Object(map)) => {
                    is_vacant = !map.contains_key(key);
                    map.entry(key).or_insert(Value::Null)
                }
                (Segment::Index(index), _) if *index > INDEX_LIMIT => {
                    return Err(format!("the index {index} in `{self}` is above {INDEX_LIMIT}"));
                }
                (Segment::Index(index), Value::Array(items)) => {
                    items.resize(items.len().max(index + 1), Value::Null);
                    is_vacant = items[*index].is_null();
                    &mut items[*index]
                }
                _ => return Err(self.wrong_shape(depth)),
            };
        }
        *value = new;
        Ok(())
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.text.contains("[*]")
    }

    /// The paths of the values in `root` that this one matches, where `*` is any index or key.
    pub(crate) fn expand(&self, root: &Value) -> Result<Vec<Self>, String> {
        let mut matches = vec![(self.clone(), root)];
        for (depth, segment) in self.segments.iter().enumerate() {
            let mut deeper = Vec::new();
            for (path, value) in matches {
                let choices = match (segment, value) {
                    (Segment::Key(key), Value::Array(items)) if key == "*" => {
                        (0..items.len()).map(Segment::Index).collect()
                    }
                    (Segment::Key(key), Value::Object(map)) if key == "*" => {
                        map.keys().cloned().map(Segment::Key).collect()
                    }
                    _ => vec![segment.clone()],
                };
                for choice in choices {
                    if let Some(inner) = self.step(value, &choice, depth)? {
                        let mut path = path.clone();
                        path.segments[depth] = choice;
                        deeper.push((path, inner));
                    }
                }
            }
            matches = deeper;
        }
        Ok(matches.into_iter().map(|(path, _)| path).collect())
    }

    fn step<'a>(&self, value: &'a Value, segment: &Segment, depth: usize) -> Result<Option<&'a Value>, String> {
        match (segment, value) {
            (Segment::Key(key), Value::Object(map)) => Ok(map.get(key)),
            (Segment::Key(_), Value::Null) => Ok(None),
            (Segment::Index(index), Value::Array(items)) => Ok(items.get(*index)),
            _ => Err(self.wrong_shape(depth)),
        }
    }

    /// The text of the first `depth` segments.
    pub(crate) fn prefix(&self, depth: usize) -> &str {
        self.spans.get(depth).map_or(self.text.as_str(), |span| &self.text[..span.start]).trim_end_matches(['.', '['])
    }

    fn wrong_shape(&self, depth: usize) -> String {
        let shape = if let Segment::Key(_) = self.segments[depth] { "a map" } else { "a list" };
        format!("`{}` is not {shape}", self.prefix(depth))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_keys_indexes_and_bracketed_keys() {
        let root = json!({"a": [{"b.c/d": 1, "0": 2}], "nil": null});
        let get = |text| Path::parse(text).unwrap().get(&root).map(Option::<&Value>::cloned);
        assert_eq!(get("a[0][b.c/d]"), Ok(Some(json!(1))));
        assert_eq!(get("a[0]['b.c/d']"), Ok(Some(json!(1))));
        assert_eq!(get("a[0].0"), Ok(Some(json!(2))));
        assert_eq!(get("nil"), Ok(Some(Value::Null)));
        assert_eq!(get("nil.x"), Ok(None));
        assert_eq!(get("a[1].x"), Ok(None));
        assert_eq!(get("a.x"), Err("`a` is not a map".to_owned()));
    }

    #[test]
    fn refuses_malformed_paths() {
        for text in ["", ".a", "a.", "a..b", "a.[0]", "a[", "a[]", "a]", "a[[0]]"] {
            assert!(Path::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn writing_makes_what_is_missing_within_bounds() {
        let mut root = json!({});
        Path::parse("a[1].b").unwrap().set(&mut root, json!(1)).unwrap();
        assert_eq!(root, json!({"a": [null, {"b": 1}]}));
        assert!(Path::parse("a[4000000000]").unwrap().set(&mut root, json!(1)).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_was_written_is_read_back(text in r"[aé0.\[\]*']{1,9}") {
            let (Ok(path), mut root) = (Path::parse(&text), json!({})) else { return Ok(()) };
            if path.set(&mut root, json!(1)).is_ok() {
                prop_assert_eq!(path.get(&root), Ok(Some(&json!(1))));
                prop_assert_eq!(path.expand(&root).map(|paths| paths.len()), Ok(1));
            }
        }
    }
}
