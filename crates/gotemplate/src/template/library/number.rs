//! Sprig's arithmetic. What cannot be read as a number counts as zero, and integers wrap around.

use super::{Arguments, Machine, Outcome, Table};
use crate::{
    parse_integer,
    template::value::{Element, Value},
};

pub(super) const FUNCTIONS: Table = &[
    ("int", "ref", |a, _| Ok(Value::Int(integer(&a[0])))),
    ("int64", "ref", |a, _| Ok(Value::Int64(integer(&a[0])))),
    ("float64", "ref", |a, _| Ok(Value::Float(float(&a[0])))),
    ("atoi", "string", |a, _| Ok(Value::Int(atoi(a.text(0))))),
    ("toDecimal", "any", |a, _| Ok(Value::Int64(i64::from_str_radix(&a[0].to_text(), 8).unwrap_or(0)))),
    ("add", "ref...", |a, _| Ok(fold(a, i64::wrapping_add))),
    ("add1", "ref", |a, _| Ok(Value::Int64(integer(&a[0]).wrapping_add(1)))),
    ("sub", "ref ref", |a, _| Ok(fold(a, i64::wrapping_sub))),
    ("mul", "ref ref...", |a, _| Ok(fold(a, i64::wrapping_mul))),
    ("div", "ref ref", |a, _| divide(a, i64::wrapping_div)),
    ("mod", "ref ref", |a, _| divide(a, i64::wrapping_rem)),
    ("max biggest", "ref ref...", |a, _| Ok(fold(a, i64::max))),
    ("min", "ref ref...", |a, _| Ok(fold(a, i64::min))),
    ("maxf", "ref ref...", |a, _| Ok(Value::Float(a.iter().map(float).fold(f64::NEG_INFINITY, f64::max)))),
    ("minf", "ref ref...", |a, _| Ok(Value::Float(a.iter().map(float).fold(f64::INFINITY, f64::min)))),
    ("addf", "ref...", |a, _| exactly(a, Operation::Add)),
    ("add1f", "ref", |a, _| exactly(&[a[0].clone(), Value::Int(1)], Operation::Add)),
    ("subf", "ref ref...", |a, _| exactly(a, Operation::Subtract)),
    ("mulf", "ref ref...", |a, _| exactly(a, Operation::Multiply)),
    ("divf", "ref ref...", |a, _| exactly(a, Operation::Divide)),
    ("floor", "ref", |a, _| Ok(Value::Float(float(&a[0]).floor()))),
    ("ceil", "ref", |a, _| Ok(Value::Float(float(&a[0]).ceil()))),
    ("round", "ref int float...", |a, _| {
        let scale = 10_f64.powf(a.int(1) as f64);
        let scaled = float(&a[0]) * scale;
        // A negative number has a negative fraction, so it is always rounded down.
        let goes_up = scaled.fract() >= a.get(2).map_or(0.5, float);
        Ok(Value::Float(if goes_up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    ("until", "int", |a, m| Ok(Value::list(Element::Int, steps(0, a.int(0).into(), a.int(0).signum(), m)?))),
    ("untilStep", "int int int", |a, m| Ok(Value::list(Element::Int, steps(a.int(0), a.int(1).into(), a.int(2), m)?))),
    ("seq", "int...", sequence),
];

pub(super) fn integer(value: &Value) -> i64 {
    match value {
        Value::Int(integer) | Value::Int64(integer) => *integer,
        // As on x86-64, where what does not fit becomes the least integer.
        Value::Float(float) if float.abs() < i64::MAX as f64 => *float as i64,
        Value::Float(_) => i64::MIN,
        Value::Bool(flag) => (*flag).into(),
        Value::Text(text) => {
            let whole =
                text.rsplit_once('.').filter(|(_, zeros)| !zeros.is_empty() && zeros.trim_matches('0').is_empty());
            parse_integer(whole.map_or(text, |(whole, _)| whole)).unwrap_or(0)
        }
        _ => 0,
    }
}

fn float(value: &Value) -> f64 {
    match value {
        Value::Float(float) => *float,
        Value::Text(text) => crate::parse_float(text).unwrap_or(0.0),
        _ => integer(value) as f64,
    }
}

fn atoi(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn fold(values: &[Value], operation: fn(i64, i64) -> i64) -> Value {
    Value::Int64(values.iter().map(integer).reduce(operation).unwrap_or(0))
}

const BY_ZERO: &str = "division by zero";

fn divide(values: &[Value], operation: fn(i64, i64) -> i64) -> Outcome {
    if integer(&values[1]) == 0 { Err(BY_ZERO.to_owned()) } else { Ok(fold(values, operation)) }
}

fn steps(
    start: i64,
    end: i128,
    step: i64,
    machine: &mut Machine,
) -> Result<impl Iterator<Item = Value> + use<>, String> {
    let distance = end - i128::from(start);
    let leads_there = step != 0 && distance.signum() == i128::from(step.signum());
    let count = if leads_there { distance.unsigned_abs().div_ceil(step.unsigned_abs().into()) } else { 0 };
    machine.budget.spend(count.try_into().unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(move |position| Value::Int(start.wrapping_add(position.wrapping_mul(step)))))
}

fn sequence(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    let (first, last) = match arguments.len() {
        1 => (1, arguments.int(0)),
        count @ (2 | 3) => (arguments.int(0), arguments.int(count - 1)),
        _ => return Ok("".into()),
    };
    let direction = if last < first { -1 } else { 1 };
    let step = if arguments.len() == 3 { arguments.int(1) } else { direction };
    let numbers = steps(first, i128::from(last) + i128::from(direction), step, machine)?;
    Ok(numbers.map(|number| number.to_text()).collect::<Vec<_>>().join(" ").into())
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Sprig computes in decimal, so 0.1 and 0.2 make 0.3. Beyond 38 digits we compute in binary.
fn exactly(values: &[Value], operation: Operation) -> Outcome {
    let floats: Vec<f64> = values.iter().map(float).collect();
    let Some((first, others)) = floats.split_first() else { return Ok(Value::Float(0.0)) };
    if operation == Operation::Divide && others.contains(&0.0) {
        return Err(BY_ZERO.to_owned());
    }
    let step = |so_far: Decimal, other: &f64| so_far.combine(Decimal::of(*other)?, operation);
    let decimal = Decimal::of(*first).and_then(|first| others.iter().try_fold(first, step));
    let binary = || {
        others.iter().fold(*first, |so_far, other| match operation {
            Operation::Add => so_far + other,
            Operation::Subtract => so_far - other,
            Operation::Multiply => so_far * other,
            Operation::Divide => so_far / other,
        })
    };
    let exact = decimal.and_then(|Decimal { digits, power }| format!("{digits}e{power}").parse().ok());
    Ok(Value::Float(exact.unwrap_or_else(binary)))
}

#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    power: i32,
}

impl Decimal {
    /// The places that a quotient keeps.
    const PLACES: i32 = 16;

    fn of(float: f64) -> Option<Self> {
        let text = format!("{float:e}");
        let (number, power) = text.split_once('e')?;
        let places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        Some(Self { digits: number.replace('.', "").parse().ok()?, power: power.parse::<i32>().ok()? - places })
    }

    /// The digits for a power that is not above its own.
    fn digits_at(self, power: i32) -> Option<i128> {
        self.digits.checked_mul(10_i128.checked_pow(self.power.abs_diff(power))?)
    }

    fn combine(self, other: Self, operation: Operation) -> Option<Self> {
        let power = self.power.min(other.power);
        Some(match operation {
            Operation::Add => Self { digits: self.digits_at(power)?.checked_add(other.digits_at(power)?)?, power },
            Operation::Subtract => Self { digits: self.digits_at(power)?.checked_sub(other.digits_at(power)?)?, power },
            Operation::Multiply => {
                Self { digits: self.digits.checked_mul(other.digits)?, power: self.power.checked_add(other.power)? }
            }
            Operation::Divide => {
                let scaled = Self { power: self.power + Self::PLACES, ..self };
                let power = scaled.power.min(other.power);
                let (dividend, divisor) = (scaled.digits_at(power)?, other.digits_at(power)?);
                let half = (divisor / 2).abs() * dividend.signum();
                Self { digits: dividend.checked_add(half)?.checked_div(divisor)?, power: -Self::PLACES }
            }
        })
    }
}
