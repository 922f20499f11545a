//! Bounds on a composition and on one pass over it. `docs/reference/limits.md` states them.

use serde_json::Value;

/// The bytes of a composition's spec, as JSON.
pub(crate) const COMPOSITION_BYTES: usize = 1 << 20;
/// The bytes of one string that holds expressions.
pub(crate) const SOURCE_BYTES: usize = 64 << 10;
/// How deeply the maps and lists of a template nest.
pub(crate) const TREE_DEPTH: usize = 48;
/// How deeply the calls and blocks of one string nest.
pub(crate) const EXPRESSION_DEPTH: usize = 24;
/// The items of one loop, the resources of one claim, and the lookups of one composition.
pub(crate) const ITEMS: usize = 1000;
/// The bytes of any computed value, and so of one resource.
pub(crate) const VALUE_BYTES: usize = 1 << 20;
/// The bytes of all of a claim's resources.
pub(crate) const OUTPUT_BYTES: usize = 8 << 20;
/// The steps of one pass. An expression is one, and so are each [`BYTES_PER_STEP`] that it handles.
pub(crate) const STEPS: usize = 2_000_000;
pub(crate) const BYTES_PER_STEP: usize = 32;

/// About the length of `value` as JSON.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Value::Object(fields) => 2 + fields.iter().map(|(key, value)| key.len() + 4 + size(value)).sum::<usize>(),
        _ => 4,
    }
}
