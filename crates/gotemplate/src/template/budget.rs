//! Bounds the time, memory and stack of one run of a template.

use std::{cell::RefCell, rc::Rc};

use serde_json::Value as Json;

use super::value::{Element, Entries, Map, Value};

/// A step is one operand, one item that is made or visited, or [`BYTES_PER_STEP`] of text.
const STEP_LIMIT: usize = 3_000_000;
const BYTES_PER_STEP: usize = 32;
/// A map allocates room for several entries at once.
const STEPS_PER_MAP: usize = 10;
pub(super) const TEXT_LIMIT: usize = 8 << 20;
const DEPTH_LIMIT: u8 = 100;

#[derive(Default)]
pub(super) struct Budget {
    spent: usize,
    /// Every map is kept to the end, so that dropping one never recurses far, and cycles can be broken.
    maps: Vec<Rc<RefCell<Entries>>>,
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.maps.iter().for_each(|map| drop(map.take()));
    }
}

impl Budget {
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.spent = self.spent.saturating_add(steps);
        if self.spent > STEP_LIMIT { Err(format!("the template takes more than {STEP_LIMIT} steps")) } else { Ok(()) }
    }

    /// Pays for reading or writing text.
    pub(super) fn spend_bytes(&mut self, bytes: usize) -> Result<(), String> {
        Self::allow_text(bytes)?;
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// To be asked before a text is made that can be much longer than its sources.
    pub(super) fn allow_text(bytes: usize) -> Result<(), String> {
        if bytes > TEXT_LIMIT { Err(format!("the text would be longer than {} MiB", TEXT_LIMIT >> 20)) } else { Ok(()) }
    }

    pub(super) fn allow_depth(depth: u8) -> Result<(), String> {
        if depth > DEPTH_LIMIT {
            return Err(format!("a value holds itself, or is nested deeper than {DEPTH_LIMIT} levels"));
        }
        Ok(())
    }

    /// Pays for a new value, without what it shares with others.
    pub(super) fn spend_on(&mut self, value: &Value) -> Result<(), String> {
        match value {
            Value::List(list) => Self::allow_depth(list.depth).and_then(|()| self.spend(list.items.len())),
            _ => self.spend_bytes(value.as_string().map_or(0, <[u8]>::len)),
        }
    }

    /// Pays for a walk through all of a value, after which it is safe to recurse over it.
    pub(super) fn measure(&mut self, value: &Value) -> Result<(), String> {
        self.measure_at(value, 0)
    }

    fn measure_at(&mut self, value: &Value, depth: u8) -> Result<(), String> {
        // Indentation makes a deep item cost more to write.
        self.spend(1 + usize::from(depth / 8))?;
        Self::allow_depth(depth)?;
        match value {
            Value::List(list) => list.items.iter().try_for_each(|item| self.measure_at(item, depth + 1)),
            Value::Map(map) => map.entries().iter().try_for_each(|(key, item)| {
                self.spend_bytes(key.len())?;
                self.measure_at(item, depth + 1)
            }),
            Value::Version(_) | Value::Condition(_) => self.spend_bytes(value.to_text().len()),
            _ => self.spend_bytes(value.length().unwrap_or_default()),
        }
    }

    pub(super) fn map(&mut self, entries: impl IntoIterator<Item = (Rc<str>, Value)>) -> Map {
        let entries: Entries = entries.into_iter().map(|(key, value)| (key, value.stored())).collect();
        self.spent = self.spent.saturating_add(STEPS_PER_MAP + entries.len());
        let shared = Rc::new(RefCell::new(entries));
        self.maps.push(Rc::clone(&shared));
        Map { shared, element: Element::Any, is_nil: false }
    }

    pub(super) fn nil_map(&mut self) -> Map {
        Map { is_nil: true, ..self.map([]) }
    }

    /// A JSON value as a template's, with `integer` for its whole numbers.
    pub(super) fn import(&mut self, json: &Json, integer: fn(i64) -> Value) -> Value {
        self.spent = self.spent.saturating_add(1);
        match json {
            Json::Null => Value::Nil,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => {
                number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), integer)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Value::list(Element::Any, items.iter().map(|item| self.import(item, integer))),
            Json::Object(map) => {
                let entries = map.iter().map(|(key, item)| (key.as_str().into(), self.import(item, integer)));
                let entries: Vec<_> = entries.collect();
                Value::Map(self.map(entries))
            }
        }
    }

    /// A copy that shares no map with a value that has been measured.
    pub(super) fn copy(&mut self, value: &Value) -> Value {
        match value {
            Value::List(list) if !list.is_nil => {
                Value::list(list.element, list.items.iter().map(|item| self.copy(item)))
            }
            Value::Map(map) => {
                let entries: Vec<_> = map.entries().iter().map(|(key, item)| (key.clone(), self.copy(item))).collect();
                Value::Map(Map { shared: self.map(entries).shared, ..*map })
            }
            _ => value.clone(),
        }
    }
}
