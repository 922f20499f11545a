//! Writes the text that `toYaml` gives in Go. It must agree to the byte, since templates store and hash it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::scalar;

const STEP: usize = 4;
const LONGEST_SIMPLE_KEY: usize = 128;

/// The text of `value`.
pub fn write(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Writes a value from the present column, and its further lines at `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    let margin = " ".repeat(indent);
    match value {
        Value::Object(map) if !map.is_empty() => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_cached_key(|(key, _)| natural_order(key));
            for (position, (key, value)) in entries.into_iter().enumerate() {
                out.push_str(if position > 0 { &margin } else { "" });
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                out.extend([if position > 0 { &margin } else { "" }, "- "]);
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if fits_a_block(text) => block(out, text, if indent == 0 { STEP } else { indent }),
        Value::String(text) => out.extend([&inline(text), "\n"]),
        Value::Number(_) => out.extend([&crate::to_text(value), "\n"]),
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let inner = (indent / STEP + 1) * STEP;
    if key.len() > LONGEST_SIMPLE_KEY || key.contains('\n') {
        out.push_str("? ");
        node(out, &key.into(), inner);
        out.extend([&" ".repeat(indent), ":"]);
    } else {
        out.extend([&inline(key), ":"]);
    }
    let has_lines = value.as_object().is_some_and(|map| !map.is_empty()) || value.get(0).is_some();
    out.push_str(&if has_lines { format!("\n{}", " ".repeat(inner)) } else { " ".to_owned() });
    node(out, value, inner);
}

/// Signs sort before numbers, numbers by their value and before letters; but after a digit, letters come first.
fn natural_order(key: &str) -> Vec<(u8, u128, usize)> {
    let (mut parts, mut rest, mut after_digit) = (Vec::new(), key, false);
    while let Some(first) = rest.chars().next() {
        let digits = rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len());
        parts.push(match first {
            _ if digits > 0 => (2, rest[..digits].parse().unwrap_or(u128::MAX), digits),
            _ if first.is_alphabetic() => (if after_digit { 0 } else { 3 }, u32::from(first).into(), 0),
            _ => (1, u32::from(first).into(), 0),
        });
        (rest, after_digit) = (&rest[digits.max(first.len_utf8())..], digits > 0);
    }
    parts
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.ends_with(' ')
        && !text.contains(" \n")
        && text.chars().all(|c| is_printable(c) || matches!(c, '\n' | '\t'))
}

fn block(out: &mut String, text: &str, indent: usize) {
    let width = if text.starts_with([' ', '\n']) { STEP.to_string() } else { String::new() };
    let ending = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    out.extend(["|", &width, ending, "\n"]);
    // Go's library loses a line break at the very start.
    for line in text.strip_prefix('\n').unwrap_or(text).split_terminator('\n') {
        out.extend([&" ".repeat(if line.is_empty() { 0 } else { indent }), line, "\n"]);
    }
}

fn inline(text: &str) -> String {
    static DATE_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u)^(?:
            [-+]? \d[\d_]* (?: :[0-5]?\d )+ (?: \.[\d_]* )?
            | \d{4} - (?: 0?[1-9]|1[012] ) - (?: 0?[1-9]|[12]\d|3[01] )
              (?: [Tt] \d\d?:\d\d?:\d\d? (?: \.\d+ )? (?: Z | [-+]\d\d:\d\d ) | \x20 \d\d?:\d\d?:\d\d? (?: \.\d+ )? )?
            )$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let reads_as_text = scalar::resolve(text).is_some_and(|value| value.is_string()) && !DATE_OR_TIME.is_match(text);
    if !reads_as_text || !text.chars().all(is_printable) {
        return format!("\"{}\"", text.chars().map(escape).collect::<String>());
    }
    let is_syntax = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #");
    if is_syntax { format!("'{}'", text.replace('\'', "''")) } else { text.to_owned() }
}

fn escape(c: char) -> String {
    let short = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
    match (short.filter(|(known, _)| *known == c).map(|(_, letter)| letter).next(), u32::from(c)) {
        (Some(letter), _) => format!("\\{letter}"),
        _ if is_printable(c) => c.into(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}
