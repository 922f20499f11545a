//! Bounds what the patches of one composition or step can make. Each can double a value, or nest it deeper.

use std::cell::Cell;

use serde_json::Value;

/// The bytes of any one string that a patch computes.
pub(super) const TEXT_LIMIT: usize = 4 << 20;
const TOTAL_LIMIT: usize = 64 << 20;
/// What a value takes in memory, apart from its text.
pub(super) const NODE_BYTES: usize = 32;
const DEPTH_LIMIT: usize = 120;

/// The bytes that have been copied so far.
#[derive(Debug, Default)]
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub(super) fn spend(&self, bytes: usize) -> Result<(), String> {
        self.0.set(self.0.get().saturating_add(bytes));
        if self.0.get() > TOTAL_LIMIT {
            return Err(format!("patches are limited to {} MiB in all", TOTAL_LIMIT >> 20));
        }
        Ok(())
    }

    /// Pays for a copy of `value` that lies `depth` levels down.
    pub(super) fn spend_on(&self, value: &Value, depth: usize) -> Result<(), String> {
        if depth > DEPTH_LIMIT {
            return Err(format!("the value would be nested deeper than {DEPTH_LIMIT} levels"));
        }
        self.spend(NODE_BYTES + value.as_str().map_or(0, str::len))?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.spend_on(item, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, item)| {
                self.spend(NODE_BYTES + key.len())?;
                self.spend_on(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

/// To be asked before a text is made that can be much longer than its sources.
pub(super) fn allow_text(bytes: usize) -> Result<(), String> {
    if bytes > TEXT_LIMIT { Err(format!("the text would be longer than {} MiB", TEXT_LIMIT >> 20)) } else { Ok(()) }
}
