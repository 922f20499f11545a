//! Reads YAML that a template has made. Errors quote none of it, since it may hold secrets.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, options};

use super::scalar;
use crate::decode_base64;

const DEPTH_LIMIT: usize = 100;
/// Counts values and each 32 bytes of text. An alias counts as a copy.
const SIZE_LIMIT: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
#[error("invalid YAML on line {line}: {message}")]
pub struct Error {
    line: usize,
    message: String,
}

/// The documents that are not empty, as Kubernetes reads them: `yes` is true, and the last of a repeated key wins.
pub fn read_manifests(text: &str) -> Result<Vec<Value>, Error> {
    if text.trim_start().starts_with('{')
        && let Ok(objects) = serde_json::Deserializer::from_str(text).into_iter().collect()
    {
        return Ok(objects);
    }
    let (mut documents, mut size, mut start, mut at, mut first_line) = (Vec::new(), 0, 0, 0, 0);
    for (number, line) in text.split_inclusive('\n').chain(["---"]).enumerate() {
        if let Some(after) = line.strip_prefix("---").map(str::trim) {
            if !after.is_empty() && !after.starts_with('#') {
                return Err(Error { line: number + 1, message: "`---` must stand alone on its line".to_owned() });
            }
            // Kubernetes ends every line, the last one too.
            let chunk = text[start..at].lines().flat_map(|line| [line, "\n"]).collect::<String>();
            let mut reader = Reader { first_line, size, ..Reader::new(&chunk, true) };
            documents.push(reader.first_document()?);
            (size, start, first_line) = (reader.size, at + line.len(), number + 1);
        }
        at += line.len();
    }
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// The first document, as Go's newer library reads it: `yes` is text, and a repeated key is an error.
pub fn read_first(text: &str) -> Result<Value, Error> {
    Reader::new(text, false).first_document()
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    as_kubernetes: bool,
    first_line: usize,
    line: usize,
    size: usize,
    /// Each anchor's value and size.
    anchors: HashMap<usize, (Value, usize)>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, as_kubernetes: bool) -> Self {
        let options = options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
        let parser = Parser::new_from_str_with_options(text, options);
        Self { parser, as_kubernetes, first_line: 0, line: 1, size: 0, anchors: HashMap::new() }
    }

    fn first_document(&mut self) -> Result<Value, Error> {
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(Value::Null),
                event if event.is_node() => return self.node(event, 0),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        match self.parser.next_event() {
            None => Err(self.error("it ends too early")),
            Some(Err(error)) => {
                self.line = error.marker().line();
                Err(self.error(&error.info().to_string()))
            }
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Error> {
        let (before, anchor) = (self.size, event.anchor_id());
        self.grow(1 + event.scalar().map_or(0, |(text, _)| text.len() / 32), depth)?;
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                let tag = tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
                self.scalar(&value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref())?
            }
            Event::SequenceStart { .. } => self.sequence(depth)?,
            Event::MappingStart { .. } => self.mapping(depth)?,
            Event::Alias { anchor_id, .. } => {
                let (value, size) =
                    self.anchors.get(&anchor_id).cloned().ok_or_else(|| self.error("an alias holds itself"))?;
                self.grow(size, depth + height(&value))?;
                value
            }
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            let size = self.size - before;
            self.grow(size, depth)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    fn scalar(&self, text: &str, is_plain: bool, tag: Option<&str>) -> Result<Value, Error> {
        match tag {
            Some("binary") => {
                let bytes = decode_base64(text.as_bytes()).map_err(|_| self.error("this is not base64"))?;
                return Ok(String::from_utf8_lossy(&bytes).into());
            }
            Some("int" | "float" | "bool" | "null") => {}
            None if is_plain => {}
            _ => return Ok(text.into()),
        }
        Ok(match scalar::resolve(text).ok_or_else(|| self.error("this number is not finite"))? {
            value if self.as_kubernetes => value,
            Value::Bool(flag) if !text.eq_ignore_ascii_case(&flag.to_string()) => text.into(),
            Value::Number(number) if crate::parse_integer(&text.replace('_', "")).is_none() => number.as_f64().into(),
            value => value,
        })
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Error> {
        let (mut own, mut inherited) = (Map::new(), Map::new());
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                inherited.extend(own);
                return Ok(inherited.into());
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, depth + 1)? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return Err(self.error("a key must be text")),
            };
            if !self.as_kubernetes && own.contains_key(&key) {
                return Err(self.error("this key is repeated"));
            }
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if !is_merge {
                own.insert(key, value);
                continue;
            }
            for map in if let Value::Array(maps) = value { maps } else { vec![value] }.into_iter().rev() {
                let Value::Object(map) = map else { return Err(self.error("`<<` takes a map or a list of maps")) };
                if self.as_kubernetes { &mut own } else { &mut inherited }.extend(map);
            }
        }
    }

    fn grow(&mut self, size: usize, depth: usize) -> Result<(), Error> {
        self.size += size;
        if self.size > SIZE_LIMIT || depth > DEPTH_LIMIT {
            return Err(self.error(&format!("it has more than {SIZE_LIMIT} values or {DEPTH_LIMIT} levels")));
        }
        Ok(())
    }

    fn error(&self, message: &str) -> Error {
        Error { line: self.first_line + self.line, message: message.to_owned() }
    }
}

/// How many levels of maps and lists `value` has.
pub fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or_default(),
        Value::Object(map) => 1 + map.values().map(height).max().unwrap_or_default(),
        _ => 0,
    }
}
