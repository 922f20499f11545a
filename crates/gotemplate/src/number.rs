//! Floats in Go's notations, and Kubernetes quantities.

/// The digits of `magnitude` as `D.DDD` and a power of ten: as few as identify it, or `decimals` after the point.
fn scientific(magnitude: f64, decimals: Option<usize>) -> (String, i32) {
    let text = decimals.map_or_else(|| format!("{magnitude:e}"), |decimals| format!("{magnitude:.decimals$e}"));
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), power.parse().unwrap_or_default())
}

/// `%e`.
pub(super) fn exponential(magnitude: f64, decimals: Option<usize>) -> String {
    let (digits, power) = scientific(magnitude, decimals);
    format!("{digits}e{power:+03}")
}

/// `%g`: an exponent for very large and very small numbers, and no trailing zeros.
pub(super) fn general(magnitude: f64, significant: Option<usize>) -> String {
    let significant = significant.map(|digits| digits.max(1));
    let (digits, power) = scientific(magnitude, significant.map(|digits| digits - 1));
    let rounded: f64 = format!("{digits}e{power}").parse().unwrap_or(magnitude);
    let is_plain = (-4..significant.unwrap_or(6) as i32).contains(&power);
    if is_plain { rounded.to_string() } else { exponential(rounded, None) }
}

/// What the flag `#` makes of a number: it gets a point, and zeros up to `significant` digits.
pub(super) fn with_point(text: &str, significant: usize) -> String {
    let (number, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let digits = number.replace('.', "").trim_start_matches('0').len().max(1);
    let point = if number.contains('.') { "" } else { "." };
    format!("{number}{point}{}{exponent}", "0".repeat(significant.saturating_sub(digits)))
}

const FRACTION_BITS: usize = 52;

/// The integer and the power of two whose product is `magnitude`.
fn binary_parts(magnitude: f64) -> (u64, i64) {
    let (biased, fraction) = (magnitude.to_bits() >> FRACTION_BITS, magnitude.to_bits() % (1 << FRACTION_BITS));
    (fraction | biased.min(1) << FRACTION_BITS, biased.max(1) as i64 - 1075)
}

/// `%b`.
pub(super) fn binary(magnitude: f64) -> String {
    let (integer, power) = binary_parts(magnitude);
    format!("{integer}p{power:+}")
}

/// `%x`. Without a number of `places`, it has as many as it needs, and at least `fewest`.
pub(super) fn hexadecimal(magnitude: f64, places: Option<usize>, fewest: usize) -> String {
    let (integer, power) = binary_parts(magnitude);
    let unit = (1_u64 << FRACTION_BITS.saturating_sub(4 * places.unwrap_or(FRACTION_BITS))) as f64;
    let rounded = ((integer as f64 / unit).round_ties_even() * unit) as u64;
    let carry = rounded >> (FRACTION_BITS + 1);
    let digits = format!("{:014x}", rounded >> carry);
    let fraction = format!("{:0<1$}", digits[1..].trim_end_matches('0'), places.unwrap_or(fewest));
    let power = if integer == 0 { 0 } else { power + FRACTION_BITS as i64 + carry as i64 };
    format!("0x{}{}{fraction}p{power:+03}", &digits[..1], if fraction.is_empty() { "" } else { "." })
}

pub(super) fn json_float(float: f64) -> String {
    if float == 0.0 || (1e-6..1e21).contains(&float.abs()) {
        return float.to_string();
    }
    let (digits, power) = scientific(float, None);
    format!("{digits}e{power:+}")
}

/// The base that an integer without a sign is written in, and its digits.
pub(crate) fn split_radix(unsigned: &str) -> (u32, &str) {
    match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    }
}

/// An integer as Go's source writes one: in base 2, 8, 10 or 16, maybe with underscores between its digits.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = split_radix(unsigned);
    if digits.starts_with(['+', '-']) || unsigned.split('_').any(str::is_empty) {
        return None;
    }
    let magnitude = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    (if text.starts_with('-') { -magnitude } else { magnitude }).try_into().ok()
}

/// A finite decimal number. JSON has no others.
pub fn parse_float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|float: &f64| float.is_finite())
}

/// A quantity such as `500m` or `2Gi` as a float, rounded as Kubernetes rounds it.
pub fn parse_quantity(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) = unsigned.split_at(unsigned.find(char::is_alphabetic).unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("0{whole}{fraction}");
    let mut mantissa: u128 = digits.parse().ok().filter(|_| !text.is_empty())?;
    let mut power = -i32::try_from(fraction.len()).ok()?;
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|unit| *unit == suffix);
    match (binary, ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|unit| *unit == suffix)) {
        (Some(rank), _) => mantissa = mantissa.checked_mul(1 << (10 * (rank + 1)))?,
        (_, Some(rank)) => power += 3 * rank as i32 - 9,
        _ => power = power.checked_add(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)?,
    }
    // What is not a small decimal is held in billionths, rounded up.
    if power < -9 {
        (mantissa, power) = (mantissa.div_ceil(10_u128.checked_pow(power.unsigned_abs() - 9)?), -9);
    } else if binary.is_some() && power < 0 {
        (mantissa, power) = (mantissa.checked_mul(10_u128.pow((9 + power).unsigned_abs()))?, -9);
    }
    let scale: f64 = format!("1e{}", power.unsigned_abs()).parse().ok()?;
    let magnitude = mantissa as f64 * if power < 0 { 1.0 / scale } else { scale };
    Some(if text.starts_with('-') { -magnitude } else { magnitude }).filter(|float| float.is_finite())
}
