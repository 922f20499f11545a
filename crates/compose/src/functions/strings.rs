//! Functions of strings.

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::{BOOLEAN, Function, INTEGER, LIST, Problem, STRING, count, items, plain, scalar_text, text};
use crate::{kinds::Kinds, limits};

const TEXT: (&str, Kinds) = ("TEXT", STRING);

pub(super) static FUNCTIONS: &[Function] = &[
    plain("string", &[("VALUE", Kinds::SCALAR)], STRING, |a| Ok(scalar_text(a[0]).unwrap_or_default().into())),
    plain("lower", &[TEXT], STRING, |a| Ok(text(a[0]).to_lowercase().into())),
    plain("upper", &[TEXT], STRING, |a| Ok(text(a[0]).to_uppercase().into())),
    plain("trim", &[TEXT], STRING, |a| Ok(text(a[0]).trim().into())),
    plain("trimPrefix", &[TEXT, ("PREFIX", STRING)], STRING, |a| {
        Ok(text(a[0]).strip_prefix(text(a[1])).unwrap_or(text(a[0])).into())
    }),
    plain("trimSuffix", &[TEXT, ("SUFFIX", STRING)], STRING, |a| {
        Ok(text(a[0]).strip_suffix(text(a[1])).unwrap_or(text(a[0])).into())
    }),
    plain("startsWith", &[TEXT, ("PREFIX", STRING)], BOOLEAN, |a| Ok(text(a[0]).starts_with(text(a[1])).into())),
    plain("endsWith", &[TEXT, ("SUFFIX", STRING)], BOOLEAN, |a| Ok(text(a[0]).ends_with(text(a[1])).into())),
    plain("truncate", &[TEXT, ("LENGTH", INTEGER)], STRING, |a| {
        Ok(text(a[0]).chars().take(count(a, 1)?).collect::<String>().into())
    }),
    plain("replace", &[TEXT, ("OLD", STRING), ("NEW", STRING)], STRING, |a| {
        let (whole, old, new) = (text(a[0]), separator(a)?, text(a[2]));
        fits(whole.matches(old).count().saturating_mul(new.len()))?;
        Ok(whole.replace(old, new).into())
    }),
    plain("split", &[TEXT, ("SEPARATOR", STRING)], LIST, |a| {
        let separator = separator(a)?;
        Ok(text(a[0]).split(separator).filter(|_| !text(a[0]).is_empty()).collect())
    }),
    plain("join", &[("LIST", LIST), ("SEPARATOR", STRING)], STRING, |a| {
        fits(items(a[0]).len().saturating_mul(text(a[1]).len()))?;
        let parts: Option<Vec<_>> = items(a[0]).iter().map(scalar_text).collect();
        Ok(parts.ok_or(Problem::Needs(0, "a list of strings, numbers or booleans"))?.join(text(a[1])).into())
    }),
    plain("matches", &[TEXT, ("PATTERN", STRING)], BOOLEAN, |a| Ok(pattern(a)?.is_match(text(a[0])).into())),
    plain("capture", &[TEXT, ("PATTERN", STRING), ("GROUP?", INTEGER)], STRING, |a| {
        let (pattern, group) = (pattern(a)?, if a.len() > 2 { count(a, 2)? } else { 0 });
        if group >= pattern.captures_len() {
            return Err(Problem::Needs(2, "the number of one of the pattern's groups"));
        }
        let groups = pattern.captures(text(a[0])).ok_or(Problem::Absent)?;
        Ok(groups.get(group).map_or("", |found| found.as_str()).into())
    }),
];

fn pattern(a: &[&Value]) -> Result<Regex, Problem> {
    let pattern = RegexBuilder::new(text(a[1])).size_limit(limits::VALUE_BYTES).build();
    pattern.or(Err(Problem::Needs(1, "a regular expression")))
}

fn separator<'a>(a: &[&'a Value]) -> Result<&'a str, Problem> {
    Some(text(a[1])).filter(|text| !text.is_empty()).ok_or(Problem::Needs(1, "a string that is not empty"))
}

/// Refuses a result before it is built, where it could be far larger than the arguments.
fn fits(bytes: usize) -> Result<(), Problem> {
    if bytes > limits::VALUE_BYTES { Err(Problem::TooLarge) } else { Ok(()) }
}
