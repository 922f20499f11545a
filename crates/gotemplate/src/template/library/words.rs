//! Sprig's functions on words: their case, and shortening and wrapping them.

use std::sync::LazyLock;

use regex::Regex;

use super::{Outcome, Table};
use crate::{
    lower,
    template::{budget::Budget, value::Value},
    upper,
};

pub(super) const FUNCTIONS: Table = &[
    ("title", "string", |a, _| {
        let is_gap = |c: char| if c.is_ascii() { !c.is_alphanumeric() && c != '_' } else { c.is_whitespace() };
        Ok(change_initials(a.text(0), is_gap, upper))
    }),
    ("untitle", "string", |a, _| Ok(change_initials(a.text(0), char::is_whitespace, lower))),
    ("swapcase", "string", |a, _| {
        Ok(a.text(0).chars().map(|c| if c.is_uppercase() { lower(c) } else { upper(c) }).collect::<String>().into())
    }),
    ("nospace", "string", |a, _| Ok(a.text(0).replace(char::is_whitespace, "").into())),
    ("initials", "string", |a, _| {
        Ok(a.text(0).split_whitespace().filter_map(|word| word.chars().next()).collect::<String>().into())
    }),
    ("camelcase", "string", |a, _| Ok(pascal_case(a.text(0)).into())),
    ("snakecase", "string", |a, _| Ok(lower_case_with(a.text(0), '_').into())),
    ("kebabcase", "string", |a, _| Ok(lower_case_with(a.text(0), '-').into())),
    ("abbrev", "int raw", |a, _| Ok(Value::from_bytes(abbreviate(a.raw(1), 0, a.count(0).unwrap_or(0))))),
    ("abbrevboth", "int int raw", |a, _| {
        Ok(Value::from_bytes(abbreviate(a.raw(2), a.count(0).unwrap_or(0), a.count(1).unwrap_or(0))))
    }),
    ("wrap", "int raw", |a, _| wrap(a.raw(1), a.int(0), b"\n", false)),
    ("wrapWith", "int raw raw", |a, _| wrap(a.raw(2), a.int(0), if a[1].is_true() { a.raw(1) } else { b"\n" }, true)),
];

fn change_initials(text: &str, is_gap: fn(char) -> bool, change: fn(char) -> char) -> Value {
    let before = [' '].into_iter().chain(text.chars());
    text.chars().zip(before).map(|(c, before)| if is_gap(before) { change(c) } else { c }).collect::<String>().into()
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops the one connector before each word but the first, and leaves one capital at the start of each.
fn pascal_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    for (position, piece) in words.split_inclusive(is_connector).enumerate() {
        let mut rest = piece.chars().peekable();
        let Some(first) = rest.next() else { continue };
        if position > 0 && !is_connector(first) {
            out.pop();
        }
        out.push(upper(first));
        while let Some(capital) = rest.next_if(|c| first.is_uppercase() && c.is_uppercase()) {
            out.push(lower(capital));
        }
        out.extend(rest);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    /// Connectors and punctuation.
    Gap,
    Lower,
    Digits,
    /// A capitalised word, an acronym, or symbols.
    Other,
}

fn runs(text: &str) -> Vec<(Run, &str)> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:([-_\s]+|\p{P}+)|(\p{Ll}+)|(\p{N}+)|(\p{Lu}+)\p{Lu}\p{Ll}|\p{Lu}\p{Ll}+|\p{Lu}+|[^\s\p{P}\p{N}\p{Lu}\p{Ll}]+)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let (mut runs, mut rest) = (Vec::new(), text);
    while let Some(found) = RUN.captures(rest) {
        let kinds = [Run::Gap, Run::Lower, Run::Digits, Run::Other].into_iter().zip(1..);
        let matched = kinds.filter_map(|(run, group)| Some((run, found.get(group)?.len()))).next();
        let (run, length) = matched.unwrap_or((Run::Other, found[0].len()));
        runs.push((run, &rest[..length]));
        rest = &rest[length..];
    }
    runs
}

/// Digits start a word if small letters follow them (`http_2xx`) or they end the text, and else end one (`ec2_id`).
fn lower_case_with(text: &str, connector: char) -> String {
    let (runs, mut out, mut in_numbered_word) = (runs(text), String::new(), false);
    for (position, &(run, piece)) in runs.iter().enumerate() {
        let before = position.checked_sub(1).map_or(Run::Gap, |before| runs[before].0);
        let leads = run == Run::Digits && runs.get(position + 1).is_some_and(|(after, _)| *after == Run::Lower);
        let continues = in_numbered_word && matches!(run, Run::Lower | Run::Digits);
        if before != Run::Gap && run != Run::Gap && !continues && (run != Run::Digits || leads) {
            out.push(connector);
        }
        in_numbered_word = continues || leads;
        let connects = piece.starts_with(is_connector);
        out.extend(piece.chars().map(|c| if connects { connector } else { lower(c) }));
    }
    out
}

/// At most `width` bytes from about `offset` on, with dots for what is cut.
fn abbreviate(text: &[u8], offset: usize, width: usize) -> Vec<u8> {
    const DOTS: &[u8] = b"...";
    if text.len() <= width || width < if offset > 0 { 7 } else { 4 } {
        return text.to_vec();
    }
    let tail = text.len() - (width - DOTS.len());
    match offset.min(tail) {
        0..=4 => [&text[..width - DOTS.len()], DOTS].concat(),
        start if start == tail => [DOTS, &text[tail..]].concat(),
        start => [DOTS, &text[start..start + width - 2 * DOTS.len()], DOTS].concat(),
    }
}

fn wrap(text: &[u8], width: i64, separator: &[u8], cuts_words: bool) -> Outcome {
    let width = usize::try_from(width).unwrap_or(0).max(1);
    let (mut out, mut rest) = (Vec::new(), text);
    while rest.len() > width {
        let is_space = |byte: &u8| *byte == b' ';
        let (end, next) = match rest[..=width].iter().rposition(is_space) {
            _ if is_space(&rest[0]) => (0, 1),
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        if end > 0 {
            out.extend([&rest[..end], separator].concat());
            Budget::allow_text(out.len())?;
        }
        rest = &rest[next..];
    }
    Ok(Value::from_bytes([&out, rest].concat()))
}
