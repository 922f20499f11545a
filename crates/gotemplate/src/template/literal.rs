//! Go's literals: numbers, characters and strings.

use super::value::Value;
use crate::parse_integer;

/// Reads the literal that `text` starts with, and gives its length too. `None` if it starts with something else.
pub(super) fn read(text: &str) -> Option<Result<(Value, usize), &'static str>> {
    Some(match text.as_bytes() {
        [b'`', ..] => match text[1..].split_once('`') {
            Some((raw, _)) => Ok((raw.replace('\r', "").into(), raw.len() + 2)),
            None => Err("this string is not closed"),
        },
        [b'"', ..] => quoted(text, '"').map(|(bytes, length)| (Value::from_bytes(bytes), length)),
        [b'\'', ..] => character(text),
        [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => number(text),
        _ => return None,
    })
}

fn number(text: &str) -> Result<(Value, usize), &'static str> {
    let is_part = |(at, c): &(usize, char)| {
        let may_be_sign = *at == 0 || text[..*at].ends_with(['e', 'E']);
        c.is_alphanumeric() || matches!(c, '.' | '_') || (may_be_sign && matches!(c, '+' | '-'))
    };
    let length = text.char_indices().find(|entry| !is_part(entry)).map_or(text.len(), |(at, _)| at);
    let text = &text[..length];
    let float = || text.contains(['.', 'e', 'E']).then(|| crate::parse_float(&text.replace('_', "")))?;
    let value = parse_integer(text).map(Value::Int).or_else(|| float().map(Value::Float));
    value.map(|value| (value, length)).ok_or("this is not a number of 64 bits")
}

fn character(text: &str) -> Result<(Value, usize), &'static str> {
    let (bytes, length) = quoted(text, '\'')?;
    let characters: Vec<char> = String::from_utf8_lossy(&bytes).chars().collect();
    match (bytes.as_slice(), characters.as_slice()) {
        ([byte], _) => Ok((Value::Int((*byte).into()), length)),
        (_, [only]) => Ok((Value::Int(u32::from(*only).into()), length)),
        _ => Err("single quotes hold one character; use double quotes for text"),
    }
}

fn quoted(text: &str, mark: char) -> Result<(Vec<u8>, usize), &'static str> {
    let (mut bytes, mut at) = (Vec::new(), 1);
    loop {
        match text[at..].chars().next() {
            None | Some('\n') => return Err("this string is not closed"),
            Some(c) if c == mark => return Ok((bytes, at + 1)),
            Some('\\') => {
                let length = escape(&text[at + 1..], mark, &mut bytes);
                at +=
                    1 + length.ok_or("this string has an unknown escape; double the backslash, or use `backquotes`")?;
            }
            Some(c) => {
                bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
                at += c.len_utf8();
            }
        }
    }
}

/// Adds what the escape after a backslash stands for, and gives its length.
fn escape(text: &str, mark: char, bytes: &mut Vec<u8>) -> Option<usize> {
    let first = text.chars().next()?;
    if let Some(position) = format!("abtnvfr\\{mark}").find(first) {
        bytes.push(if position < 7 { 7 + position as u8 } else { first as u8 });
        return Some(1);
    }
    let (digits, radix) = match first {
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        _ => (0..3, 8),
    };
    let length = digits.end;
    let code = u32::from_str_radix(text.get(digits).filter(|digits| !digits.starts_with('+'))?, radix).ok()?;
    match first {
        'u' | 'U' => bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes()),
        _ => bytes.push(code.try_into().ok()?),
    }
    Some(length)
}
