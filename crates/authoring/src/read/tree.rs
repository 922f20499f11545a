//! Builds JSON values, with the place of every node and key, from the YAML parser's events.

use std::{collections::HashMap, ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_crossplane::yaml::{height, scalar};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag, options};

use super::syntax;
use crate::{
    document::{Children, Entry, Layout},
    report::Report,
    source::Source,
};

const MAX_EXPANDED_BYTES: usize = 64 << 20;
const MAX_NODES: usize = 1_000_000;
const MAX_DEPTH: usize = 100;

/// A value and where its parts are.
#[derive(Clone)]
pub(super) struct Node {
    pub value: Value,
    pub layout: Arc<Layout>,
}

/// What a file has used of its limits. An alias counts as a copy.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    nodes: usize,
    bytes: usize,
}

impl Size {
    pub(super) fn is_over_limit(self) -> bool {
        self.nodes > MAX_NODES || self.bytes > MAX_EXPANDED_BYTES
    }
}

type Located<'a> = (Event<'a>, Range<usize>);

/// Reads one stretch of a file.
pub(super) struct Builder<'a> {
    source: &'a Arc<Source>,
    stretch: Range<usize>,
    parser: Parser<'a, StrInput<'a>>,
    /// The end of the last event, after which a syntax error must lie.
    read_up_to: usize,
    /// Whether the stretch is a Secret, whose values stay out of messages.
    is_secret: bool,
    anchors: HashMap<usize, (Node, Size)>,
    size: &'a mut Size,
    reports: &'a mut Vec<Report>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        source: &'a Arc<Source>,
        stretch: Range<usize>,
        size: &'a mut Size,
        reports: &'a mut Vec<Report>,
    ) -> Self {
        let text = &source.text()[stretch.clone()];
        let parser = Parser::new_from_str_with_options(text, options! { emit_comments: false });
        let is_secret = text.lines().any(|line| line == "kind: Secret");
        Self { source, read_up_to: stretch.start, stretch, parser, is_secret, anchors: HashMap::new(), size, reports }
    }

    /// The documents of the stretch, without the empty ones.
    pub(super) fn documents(mut self) -> Result<Vec<Node>, Report> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                (event, range) if event.is_node() => {
                    documents.extend(Some(self.node((event, range), 0)?).filter(|node| !node.value.is_null()));
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Located<'a>, Report> {
        match self.parser.next_event() {
            None => Err(self.error(self.stretch.end..self.stretch.end, "the file ends too early")),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            Some(Ok((event, span))) => {
                let range = span.byte_range().unwrap_or_default();
                let range = self.stretch.start + range.start..self.stretch.start + range.end;
                self.read_up_to = range.end;
                Ok((event, range))
            }
        }
    }

    fn node(&mut self, (event, range): Located<'a>, depth: usize) -> Result<Node, Report> {
        if depth > MAX_DEPTH {
            return Err(self.too_deep(range));
        }
        let (before, anchor) = (*self.size, event.anchor_id());
        self.spend(Size { nodes: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, &range)?;
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let value = self.scalar(&value, style, tag.as_deref(), &range)?;
                Node { value, layout: Arc::new(Layout { range, children: Children::None }) }
            }
            Event::SequenceStart { .. } => self.sequence(range, depth)?,
            Event::MappingStart { .. } => self.mapping(range, depth)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, range, depth)?,
            _ => return Err(self.error(range, "expected a value")),
        };
        if let Some(anchor) = anchor {
            let size = Size { nodes: self.size.nodes - before.nodes, bytes: self.size.bytes - before.bytes };
            self.spend(size, &node.layout.range)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, range: Range<usize>, depth: usize) -> Result<Node, Report> {
        let Some(&(_, size)) = self.anchors.get(&anchor) else {
            return Err(self.error(range, "this alias is inside the value that it stands for"));
        };
        self.spend(size, &range)?;
        let node = self.anchors[&anchor].0.clone();
        if depth + height(&node.value) > MAX_DEPTH {
            return Err(self.too_deep(range));
        }
        Ok(node)
    }

    fn sequence(&mut self, start: Range<usize>, depth: usize) -> Result<Node, Report> {
        let (mut values, mut layouts) = (Vec::new(), Vec::new());
        loop {
            let item = self.next()?;
            if matches!(item.0, Event::SequenceEnd { .. }) {
                let layout = Layout { range: start.start..item.1.end, children: Children::Items(layouts) };
                return Ok(Node { value: values.into(), layout: Arc::new(layout) });
            }
            let node = self.node(item, depth + 1)?;
            values.push(node.value);
            layouts.push(node.layout);
        }
    }

    fn mapping(&mut self, start: Range<usize>, depth: usize) -> Result<Node, Report> {
        let (mut values, mut entries) = (Map::new(), HashMap::new());
        let mut written: HashMap<String, Range<usize>> = HashMap::new();
        loop {
            let (event, key_range) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                let layout = Layout { range: start.start..key_range.end, children: Children::Entries(entries) };
                return Ok(Node { value: values.into(), layout: Arc::new(layout) });
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key((event, key_range.clone()), &start, depth)?;
            let next = self.next()?;
            let node = self.node(next, depth + 1)?;
            if is_merge {
                for (key, value, entry) in self.merged(node, &key_range)? {
                    if let Some(earlier) = written.remove(&key) {
                        let message = format!("`{key}` is overwritten by the `<<` below it, as kubectl reads it");
                        self.warn(earlier, message, "put `<<` first, so that this value wins");
                    }
                    values.insert(key.clone(), value);
                    entries.insert(key, entry);
                }
                continue;
            }
            if let Some(earlier) = written.insert(key.clone(), key_range.clone()) {
                let line = self.source.position(earlier.start).line;
                let message = format!("`{key}` is repeated, so its value on line {line} is lost");
                self.warn(key_range.clone(), message, "remove one of them, or put `---` between two objects");
            }
            values.insert(key.clone(), node.value);
            entries.insert(key, Entry { key: key_range, value: node.layout });
        }
    }

    fn key(&mut self, key: Located<'a>, mapping: &Range<usize>, depth: usize) -> Result<String, Report> {
        let range = key.1.clone();
        if key.0.scalar().is_none() && self.source.text()[mapping.start..].starts_with("{{") {
            return Err(self.keeping_secrets(syntax::unquoted_expression(self.source, mapping.start)));
        }
        match self.node(key, depth + 1)?.value {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(self.error(range, "a key must be text").with_help("put it in quotes")),
        }
    }

    /// The entries that `<<` brings in, weakest first.
    fn merged(&self, node: Node, at: &Range<usize>) -> Result<Vec<(String, Value, Entry)>, Report> {
        let maps = match (node.value, &node.layout.children) {
            (Value::Array(maps), Children::Items(layouts)) => maps.into_iter().zip(layouts.clone()).rev().collect(),
            (map, _) => vec![(map, node.layout.clone())],
        };
        let mut merged = Vec::new();
        for (map, layout) in maps {
            let (Value::Object(map), Children::Entries(entries)) = (map, &layout.children) else {
                return Err(self.error(at.clone(), "`<<` takes a map or a list of maps"));
            };
            merged.extend(map.into_iter().map(|(key, value)| (key.clone(), value, entries[&key].clone())));
        }
        Ok(merged)
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        at: &Range<usize>,
    ) -> Result<Value, Report> {
        if self.source.is_lossy && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error(at.clone(), "this text is not valid UTF-8").with_help("save the file as UTF-8"));
        }
        if let Some(tag) = tag {
            return self.tagged(text, tag, at);
        }
        if !matches!(style, ScalarStyle::Plain { .. }) {
            return Ok(text.into());
        }
        let value = self.resolve(text, at)?;
        if scalar::is_surprising(text, &value) && !self.is_secret {
            let help = format!("write \"{text}\" if it is text, or {} if it is not", meant(text, &value));
            self.warn(at.clone(), format!("`{text}` is read as {value}, as kubectl reads it"), help);
        } else if text.starts_with(['“', '”', '‘', '„']) {
            self.warn(at.clone(), "these curly quotes are part of the value".into(), "use straight quotes");
        } else if text.starts_with(['\u{a0}', '\u{200b}']) || text.ends_with(['\u{a0}', '\u{200b}']) {
            let message = "a no-break or zero-width space is part of this text".into();
            self.warn(at.clone(), message, "use plain spaces");
        }
        Ok(value)
    }

    fn tagged(&mut self, text: &str, tag: &Tag, at: &Range<usize>) -> Result<Value, Report> {
        let name = tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default();
        let value = match &*name {
            "int" => Some(self.resolve(text, at)?).filter(Value::is_i64),
            "float" => Some(self.resolve(text, at)?).filter(Value::is_number),
            "bool" => Some(self.resolve(text, at)?).filter(Value::is_boolean),
            "null" => Some(self.resolve(text, at)?).filter(Value::is_null),
            "binary" => {
                let bytes = BASE64_STANDARD.decode(text.replace('\n', "")).ok();
                bytes.map(|bytes| String::from_utf8_lossy(&bytes).into())
            }
            "str" | "timestamp" => Some(text.into()),
            _ => {
                let message = format!("the tag `{}` is dropped, as kubectl drops it", tag.original());
                self.warn(at.clone(), message, "put the value in quotes if the `!` is part of it");
                Some(text.into())
            }
        };
        value.ok_or_else(|| self.error(at.clone(), format!("this is not a valid `!!{name}`")))
    }

    fn resolve(&self, text: &str, at: &Range<usize>) -> Result<Value, Report> {
        let not_json = || self.error(at.clone(), format!("Kubernetes has no number `{text}`"));
        scalar::resolve(text).ok_or_else(|| not_json().with_help("put it in quotes"))
    }

    fn spend(&mut self, size: Size, at: &Range<usize>) -> Result<(), Report> {
        self.size.nodes += size.nodes;
        self.size.bytes += size.bytes;
        if self.size.is_over_limit() {
            let limit = format!("{MAX_NODES} values or {} MiB of text", MAX_EXPANDED_BYTES >> 20);
            let message = format!("the file is over the limit of {limit}, counting each alias as a copy");
            return Err(self.error(at.clone(), message).with_help("split it, or use fewer aliases"));
        }
        Ok(())
    }

    fn syntax_error(&self, error: &ScanError) -> Report {
        let at = self.stretch.start + error.marker().byte_offset().unwrap_or_default();
        match error.kind() {
            ErrorKind::RecursionLimitExceeded => self.too_deep(at..at + 1),
            _ => self.keeping_secrets(syntax::explain(self.source, error, self.read_up_to, at)),
        }
    }

    fn too_deep(&self, at: Range<usize>) -> Report {
        self.error(at, format!("this is nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn error(&self, range: Range<usize>, message: impl Into<String>) -> Report {
        self.keeping_secrets(Report::error(self.source, range, message))
    }

    fn keeping_secrets(&self, report: Report) -> Report {
        if self.is_secret { report.without_excerpt() } else { report }
    }

    fn warn(&mut self, range: Range<usize>, message: String, help: impl Into<String>) {
        self.reports.push(self.error(range, message).with_help(help).into_warning());
    }
}

/// How to write a surprising scalar that is not meant as text.
fn meant(text: &str, value: &Value) -> String {
    if value.is_string() { text.to_ascii_lowercase() } else { value.to_string() }
}
