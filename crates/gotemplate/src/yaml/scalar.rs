//! Unquoted scalars, as kubectl reads them: by YAML 1.1's rules, and then through JSON.

use serde_json::Value;

/// The value of an unquoted scalar, or `None` for infinities and NaN, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// Whether someone who wrote `text` may not have meant `value`.
pub fn is_surprising(text: &str, value: &Value) -> bool {
    match value {
        Value::Bool(_) => !text.eq_ignore_ascii_case("true") && !text.eq_ignore_ascii_case("false"),
        Value::Number(number) => {
            let digits = unsigned(text);
            let states_its_base = ["0x", "0o", "0b"].iter().any(|prefix| digits.starts_with(prefix));
            // `1.0` is the usual way to write a real number, while `1.10` is usually a version.
            let written = digits.strip_suffix(".0").unwrap_or(digits).replace('_', "");
            let read = number.to_string();
            let read = unsigned(&read);
            !states_its_base && written != read && format!("0{written}") != read
        }
        Value::String(_) => ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        _ => false,
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    match text.as_bytes().first()? {
        b'.' if underscores_separate_digits(text) => real(&text.replace('_', "")),
        b'0'..=b'9' | b'+' | b'-' => {
            let text = text.replace('_', "");
            integer(&text).or_else(|| real(&text))
        }
        _ => None,
    }
}

fn underscores_separate_digits(text: &str) -> bool {
    let is_digit = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(index, _)| is_digit(index - 1) && is_digit(index + 1))
}

fn integer(text: &str) -> Option<Value> {
    let (radix, digits) = crate::number::split_radix(unsigned(text));
    if digits.starts_with(['+', '-']) {
        return text.strip_prefix("0b").and_then(|signed| i64::from_str_radix(signed, 2).ok()).map(Value::from);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') { -i128::from(magnitude) } else { i128::from(magnitude) };
    let too_large = || (!text.starts_with(['+', '-'])).then(|| Value::from(magnitude as f64));
    i64::try_from(signed).ok().map(Value::from).or_else(too_large)
}

fn real(text: &str) -> Option<Value> {
    let is_decimal = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
    let real = text.parse::<f64>().ok().filter(|real| is_decimal && real.is_finite())?;
    // JSON writes a whole number without a fraction, so it arrives as an integer.
    Some(real.to_string().parse::<i64>().map_or_else(|_| real.into(), Value::from))
}
