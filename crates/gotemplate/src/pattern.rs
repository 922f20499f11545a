//! Go's regular expressions, which schemas and templates are written for.

use regex::{Error, Regex, RegexBuilder};

/// Compiles a pattern so that it matches what it matches in Go.
///
/// One that is valid but too large gives `None`.
pub fn compile_pattern(pattern: &str) -> Result<Option<Regex>, String> {
    compile_pattern_within(pattern, 10 << 20)
}

/// The same, where too large is more than this many bytes once compiled.
pub(crate) fn compile_pattern_within(pattern: &str, bytes: usize) -> Result<Option<Regex>, String> {
    match RegexBuilder::new(&translate(pattern)).size_limit(bytes).build() {
        Err(Error::Syntax(text)) => Err(text.lines().last().unwrap_or_default().trim_start_matches("error: ").into()),
        compiled => Ok(compiled.ok()),
    }
}

/// Go's classes are ASCII, and it takes literally some signs that mean something to the regex crate.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => escape_length(rest),
            '[' if in_class && rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
            '[' if !in_class => ["[^]", "[]", "["].iter().find(|open| rest.starts_with(**open)).map_or(1, |o| o.len()),
            '{' => repetition_length(rest).unwrap_or(1),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        match token {
            r"\d" => out.push_str("[0-9]"),
            r"\D" => out.push_str("[^0-9]"),
            r"\w" => out.push_str("[0-9A-Za-z_]"),
            r"\W" => out.push_str("[^0-9A-Za-z_]"),
            r"\s" => out.push_str(r"[\t\n\f\r ]"),
            r"\S" => out.push_str(r"[^\t\n\f\r ]"),
            r"\b" | r"\B" => out.extend(["(?-u:", token, ")"]),
            r"\<" | r"\>" => out.push_str(&token[1..]),
            "{" => out.push_str(r"\{"),
            "[" | "&" | "~" if in_class => out.extend(["\\", token]),
            "-" if in_class && out.ends_with('-') => out.push_str(r"\-"),
            _ if token.starts_with(r"\Q") => out.push_str(&regex::escape(token[2..].trim_end_matches(r"\E"))),
            _ => out.push_str(token),
        }
        in_class = if in_class { token != "]" } else { first == '[' };
        rest = after;
    }
    out
}

fn escape_length(text: &str) -> usize {
    let through = |end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    match text.as_bytes() {
        [_, b'Q', ..] => through(r"\E"),
        [_, b'p' | b'P' | b'x', b'{', ..] => through("}"),
        _ => text.chars().take(2).map(char::len_utf8).sum(),
    }
}

fn repetition_length(text: &str) -> Option<usize> {
    let inside = &text[1..text.find('}')?];
    let (min, max) = inside.split_once(',').unwrap_or((inside, ""));
    let is_count = !min.is_empty() && min.chars().chain(max.chars()).all(|digit| digit.is_ascii_digit());
    is_count.then_some(inside.len() + 2)
}
