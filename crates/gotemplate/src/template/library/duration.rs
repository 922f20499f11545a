//! Go's durations, such as `1h30m`.

use jiff::SignedDuration;

use super::{Machine, Table, time};
use crate::template::value::Value;

const SECOND: i128 = 1_000_000_000;
const UNITS: [(&str, i128); 8] = [
    ("ns", 1),
    ("µs", 1_000),
    ("us", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

pub(super) const FUNCTIONS: Table = &[
    ("duration", "ref", |a, _| {
        let seconds = match &a[0] {
            Value::Int64(seconds) => *seconds,
            Value::Text(text) => text.parse().unwrap_or(0),
            _ => 0,
        };
        Ok(show_seconds(seconds).into())
    }),
    ("durationRound", "ref", |a, m| {
        let duration = match &a[0] {
            Value::Int64(nanoseconds) => SignedDuration::from_nanos(*nanoseconds),
            Value::Text(text) => parse_duration(text).unwrap_or_default(),
            Value::Time(_) => since(&a[0], m)?,
            _ => SignedDuration::ZERO,
        };
        let units = [("y", 365 * 86_400), ("mo", 30 * 86_400), ("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)];
        let length = duration.as_nanos().abs();
        let unit = units.into_iter().find(|(_, seconds)| length > seconds * SECOND);
        Ok(unit.map_or_else(|| "0s".into(), |(name, seconds)| format!("{}{name}", length / (seconds * SECOND)).into()))
    }),
    ("ago", "ref", |a, m| Ok(show_seconds(since(&a[0], m)?.as_secs_f64().round() as i64).into())),
];

fn since(value: &Value, machine: &Machine) -> Result<SignedDuration, String> {
    Ok(machine.ambient()?.now.duration_since(time::instant(value, machine)?))
}

fn show_seconds(seconds: i64) -> String {
    let (sign, total) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

/// Reads a duration as Go does.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut nanoseconds = 0_i64;
    loop {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let (_, scale) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits =
            Some([whole, fraction].concat()).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        let part = digits.parse::<i128>().ok()?.checked_mul(scale)? / 10_i128.checked_pow(fraction.len() as u32)?;
        (nanoseconds, rest) = (nanoseconds.checked_add(part.try_into().ok()?)?, after);
        if rest.is_empty() {
            return Some(SignedDuration::from_nanos(if text.starts_with('-') { -nanoseconds } else { nanoseconds }));
        }
    }
}
