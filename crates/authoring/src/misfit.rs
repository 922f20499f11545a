//! What the API server would refuse in a body, some of whose values are not known yet.

use corbel_compose::{Diagnostic, FieldPath, Segment, schema};
use corbel_sim::made_up::is_known;
use serde_json::Value;

/// How a rule reads the entries of a map without naming them.
const SEARCHES: [&str; 5] = ["[", ".all(", ".exists", ".filter(", ".map("];

/// Why `body` breaks its schema or its rules. As in the API server, rules on what is as in `old` are not run.
pub(crate) fn misfit(schema: &Value, old: &Value, body: &Value) -> Option<String> {
    let runs = |rule: &str, path: &FieldPath, value: &Value| {
        !rule.contains("oldSelf") && along(old, path).last() != along(body, path).last() && !reads_unknown(rule, value)
    };
    let is_about_known = |path: &FieldPath| along(body, path).all(|it| it.is_object() || it.is_array() || is_known(it));
    let mistakes = schema::admit_in_part(schema, body, &is_about_known, &runs).1;
    mistakes.into_iter().find(Diagnostic::is_error).map(|mistake| mistake.message)
}

/// `root`, and each value on the way down `path`.
fn along<'a>(root: &'a Value, path: &FieldPath) -> impl Iterator<Item = &'a Value> {
    let below = path.segments().iter().scan(root, |value, segment| {
        *value = match segment {
            Segment::Key(key) => &value[key],
            Segment::Index(index) => &value[index],
        };
        Some(*value)
    });
    std::iter::once(root).chain(below)
}

/// Whether a rule on `value` may come to an unknown part of it: by the names of fields, or by a loop or an index.
fn reads_unknown(rule: &str, value: &Value) -> bool {
    let Value::Object(fields) = value else { return !is_known(value) };
    let is_searched = |map: &str| SEARCHES.iter().any(|search| rule.contains(&format!("{map}{search}")));
    // CEL has escapes for keywords and punctuation in names.
    let plain = |name: &str| {
        ["__dash__", "__dot__", "__slash__", "_", "-", ".", "/"]
            .iter()
            .fold(name.to_owned(), |name, it| name.replace(it, ""))
    };
    let is_named =
        |field: &str| rule.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| plain(word) == plain(field));
    let mut unknown = fields.iter().filter(|(_, value)| !is_known(value));
    unknown.any(|(field, value)| {
        is_searched("self") || is_searched(field) || is_named(field) && reads_unknown(rule, value)
    })
}
