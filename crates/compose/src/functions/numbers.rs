//! Comparison, arithmetic and quantities. Integers are exact, and a whole result is an integer.

use std::cmp::Ordering;

use serde_json::Value;

use super::{BOOLEAN, Function, INTEGER, NUMBER, Problem, STRING, plain, scalar_text};
use crate::kinds::Kinds;

const ORDERED: &[(&str, Kinds)] = &[("A", NUMBER), ("B", NUMBER)];
const SEVERAL: &[(&str, Kinds)] = &[("A", NUMBER), ("B...", NUMBER)];
const ONE: &[(&str, Kinds)] = &[("NUMBER", NUMBER)];
const NUMERIC: Kinds = NUMBER.or(STRING);
const OVERFLOW: Problem = Problem::Other("the result is out of range");
const BY_ZERO: Problem = Problem::Needs(1, "a divisor other than zero");

pub(super) static FUNCTIONS: &[Function] = &[
    plain("lt", ORDERED, BOOLEAN, |a| Ok(compare(a[0], a[1]).is_lt().into())),
    plain("lte", ORDERED, BOOLEAN, |a| Ok(compare(a[0], a[1]).is_le().into())),
    plain("gt", ORDERED, BOOLEAN, |a| Ok(compare(a[0], a[1]).is_gt().into())),
    plain("gte", ORDERED, BOOLEAN, |a| Ok(compare(a[0], a[1]).is_ge().into())),
    plain("add", SEVERAL, NUMBER, |a| fold(a, i64::checked_add, |x, y| x + y)),
    plain("sub", ORDERED, NUMBER, |a| fold(a, i64::checked_sub, |x, y| x - y)),
    plain("mul", SEVERAL, NUMBER, |a| fold(a, i64::checked_mul, |x, y| x * y)),
    plain("div", ORDERED, NUMBER, divide),
    plain("mod", &[("A", INTEGER), ("B", INTEGER)], INTEGER, |a| match (a[0].as_i64(), a[1].as_i64()) {
        (_, Some(0)) => Err(BY_ZERO),
        (x, y) => x.zip(y).and_then(|(x, y)| x.checked_rem_euclid(y)).map(Value::from).ok_or(OVERFLOW),
    }),
    plain("min", SEVERAL, NUMBER, |a| a.iter().copied().min_by(|x, y| compare(x, y)).cloned().ok_or(Problem::Absent)),
    plain("max", SEVERAL, NUMBER, |a| a.iter().copied().max_by(|x, y| compare(x, y)).cloned().ok_or(Problem::Absent)),
    plain("floor", ONE, INTEGER, |a| whole(a[0], f64::floor)),
    plain("ceil", ONE, INTEGER, |a| whole(a[0], f64::ceil)),
    plain("round", ONE, INTEGER, |a| whole(a[0], f64::round)),
    plain("int", &[("VALUE", NUMERIC)], INTEGER, |a| {
        parse(a[0]).filter(|number| !number.is_f64()).ok_or(Problem::Needs(0, "a whole number"))
    }),
    plain("number", &[("VALUE", NUMERIC)], NUMBER, |a| parse(a[0]).ok_or(Problem::Needs(0, "a number"))),
    plain("quantity", &[("QUANTITY", NUMERIC), ("UNIT?", STRING)], NUMBER, quantity),
];

fn float(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

pub(super) fn compare(a: &Value, b: &Value) -> Ordering {
    // Large integers that round to the same float still differ.
    let exact = |value: &Value| value.as_number().and_then(|n| n.as_i128()).unwrap_or(float(value) as i128);
    float(a).partial_cmp(&float(b)).unwrap_or(Ordering::Equal).then_with(|| exact(a).cmp(&exact(b)))
}

/// Whether two values are the same, where `1` and `1.0` are.
pub(crate) fn equal(a: &Value, b: &Value) -> bool {
    if a.is_number() && b.is_number() { compare(a, b).is_eq() } else { a == b }
}

fn number(value: f64) -> Result<Value, Problem> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        _ if !value.is_finite() => Err(OVERFLOW),
        _ if value.fract() == 0.0 && value.abs() <= EXACT => Ok((value as i64).into()),
        _ => Ok(value.into()),
    }
}

fn fold(a: &[&Value], exact: fn(i64, i64) -> Option<i64>, rounded: fn(f64, f64) -> f64) -> Result<Value, Problem> {
    a[1..].iter().try_fold(a[0].clone(), |total, next| {
        if total.is_f64() || next.is_f64() {
            return number(rounded(float(&total), float(next)));
        }
        total.as_i64().zip(next.as_i64()).and_then(|(x, y)| exact(x, y)).map(Value::from).ok_or(OVERFLOW)
    })
}

fn divide(a: &[&Value]) -> Result<Value, Problem> {
    match a[0].as_i64().zip(a[1].as_i64()) {
        _ if float(a[1]) == 0.0 => Err(BY_ZERO),
        Some((x, y)) if x.checked_rem(y) == Some(0) => Ok((x / y).into()),
        _ => number(float(a[0]) / float(a[1])),
    }
}

fn whole(value: &Value, round: fn(f64) -> f64) -> Result<Value, Problem> {
    let rounded = if value.is_f64() { number(round(float(value)))? } else { value.clone() };
    if rounded.is_f64() { Err(OVERFLOW) } else { Ok(rounded) }
}

fn parse(value: &Value) -> Option<Value> {
    let text = scalar_text(value)?;
    text.parse::<i64>().map(Value::from).ok().or_else(|| number(text.parse().ok()?).ok())
}

/// A Kubernetes quantity's suffix as a numerator and a denominator.
fn scale(suffix: &str) -> Option<(i128, i128)> {
    if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|binary| *binary == suffix) {
        return Some((1 << (10 * (power + 1)), 1));
    }
    let exponent = match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|si| *si == suffix) {
        Some(position) => 3 * position as i32 - 9,
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
    };
    let power = 10_i128.checked_pow(exponent.unsigned_abs())?;
    Some(if exponent < 0 { (1, power) } else { (power, 1) })
}

/// A Kubernetes quantity as a numerator and a denominator.
pub fn ratio(quantity: &str) -> Option<(i128, i128)> {
    let (digits, suffix) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa: i128 = format!("{whole}{fraction}").parse().ok().filter(|_| !fraction.starts_with(['+', '-']))?;
    let (up, down) = scale(suffix)?;
    Some((mantissa.checked_mul(up)?, down.checked_mul(10_i128.checked_pow(fraction.len().try_into().ok()?)?)?))
}

fn quantity(a: &[&Value]) -> Result<Value, Problem> {
    let amount = scalar_text(a[0]).and_then(|text| ratio(&text));
    let (up, down) = amount.ok_or(Problem::Needs(0, "a quantity such as 500m or 2Gi"))?;
    let unit = scale(a.get(1).map_or("", |unit| super::text(unit)));
    let (unit_up, unit_down) = unit.ok_or(Problem::Needs(1, "a unit such as m, G or Gi"))?;
    let (up, down) = up.checked_mul(unit_down).zip(down.checked_mul(unit_up)).ok_or(OVERFLOW)?;
    match up % down {
        0 => i64::try_from(up / down).map(Value::from).or(Err(OVERFLOW)),
        _ => number(up as f64 / down as f64),
    }
}
