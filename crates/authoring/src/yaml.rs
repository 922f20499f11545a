//! Writes YAML that kubectl reads back to the same values.

use corbel_crossplane::yaml::scalar;
use serde_json::Value;

/// Keys that come first in their map, as people write them.
const LEADING_KEYS: [&str; 5] = ["apiVersion", "kind", "name", "namespace", "metadata"];
/// YAML allows 1,024 characters in a key that no `?` introduces.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One YAML document, without `---`.
pub fn to_yaml(value: &Value) -> String {
    to_yaml_with(value, &LEADING_KEYS)
}

/// The same, with other keys that come first.
pub(crate) fn to_yaml_with(value: &Value, leading: &[&str]) -> String {
    let mut out = String::new();
    write_node(&mut out, value, 0, leading);
    out
}

/// Writes a value from the present column; its further lines are indented by `indent`.
fn write_node(out: &mut String, value: &Value, indent: usize, leading: &[&str]) {
    let margin = " ".repeat(indent);
    match value {
        Value::Object(map) if !map.is_empty() => {
            let first = leading.iter().filter_map(|key| map.get_key_value(*key));
            let rest = map.iter().filter(|(key, _)| !leading.contains(&key.as_str()));
            for (position, (key, value)) in first.chain(rest).enumerate() {
                out.push_str(if position > 0 { &margin } else { "" });
                write_entry(out, key, value, indent, leading);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position > 0 { &margin } else { "" });
                out.push_str("- ");
                write_node(out, item, indent + 2, leading);
            }
        }
        Value::String(text) if indent > 0 && fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                out.extend([if line.is_empty() { "" } else { &margin }, line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&inline(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize, leading: &[&str]) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        out.extend(["? ", &key, "\n", &" ".repeat(indent)]);
    } else {
        out.push_str(&key);
    }
    let (separator, indent) = match value {
        Value::Object(map) if !map.is_empty() => (format!(":\n{}", " ".repeat(indent + 2)), indent + 2),
        Value::Array(items) if !items.is_empty() => (format!(":\n{}", " ".repeat(indent)), indent),
        _ => (": ".to_owned(), indent + 2),
    };
    out.push_str(&separator);
    write_node(out, value, indent, leading);
}

fn inline(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.to_owned();
    }
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".to_owned(),
        '\t' => "\\t".to_owned(),
        _ if is_printable(character) => character.to_string(),
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn needs_no_quotes(text: &str) -> bool {
    let is_own_text = |value: Value| value.is_string() && !scalar::is_surprising(text, &value);
    // Other readers take some of what starts with a digit for a date or a number in base 60.
    let is_date_or_time = text.starts_with(|first: char| first.is_ascii_digit())
        && (text.contains(':') || text.as_bytes().get(4) == Some(&b'-'));
    text.starts_with(|first: char| first.is_alphanumeric() || first == '/' || first == '$')
        && text.chars().all(|character| is_printable(character) && !"\u{a0}\u{200b}".contains(character))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !is_date_or_time
        && scalar::resolve(text).is_some_and(is_own_text)
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.lines().any(|line| line.ends_with(' '))
        && text.chars().all(|character| character == '\n' || is_printable(character))
}

/// YAML 1.1 takes U+2028 and U+2029 for line breaks.
fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = || prop_oneof!["[-a0-9:#{}'\" \n\t.exy~<_|]{0,6}", ".{0,4}", "(yes|No|null|<<|---|1e3|tRue)"];
        let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), text().prop_map(Value::from)];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_value_reads_back_unchanged_and_without_warnings(value in values()) {
            let object = json!({"apiVersion": "v1", "kind": "Any", "data": value, "k".repeat(1100): [0.5]});
            let reading = crate::read_documents("out.yaml", to_yaml(&object));
            prop_assert!(reading.reports.is_empty(), "{}", reading.reports[0]);
            prop_assert_eq!(&*reading.documents[0].object, &object);
        }
    }

    #[test]
    fn writes_as_people_do() {
        let object = json!({"data": {"a": "x\ny\n", "b": ["no", {"c": 1, "name": "20Gi"}]}, "kind": "K"});
        assert_eq!(
            to_yaml(&object),
            "kind: K\ndata:\n  a: |\n    x\n    y\n  b:\n  - \"no\"\n  - name: 20Gi\n    c: 1\n"
        );
    }
}
