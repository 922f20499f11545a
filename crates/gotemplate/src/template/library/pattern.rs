//! Sprig's regular expressions.

use crate::{compile_pattern, pattern::compile_pattern_within};
use regex::{Captures, Regex};

use super::{Arguments, Machine, Outcome, Table};
use crate::template::{budget::Budget, value::Value};

/// What compiling a pattern costs, in steps.
const COMPILE_COST: usize = 5_000;
/// A pattern that compiles to more bytes than this can take forty times as many, and is kept to the end of the run.
const SMALL_PATTERN: usize = 256 << 10;
const LARGE_COMPILE_COST: usize = 40 * COMPILE_COST;

pub(super) const FUNCTIONS: Table = &[
    ("regexMatch", "string string", |a, m| Ok(compile(a, m).is_ok_and(|regex| regex.is_match(a.text(1))).into())),
    ("mustRegexMatch", "string string", |a, m| Ok(compile(a, m)?.is_match(a.text(1)).into())),
    ("regexFind mustRegexFind", "string string", |a, m| {
        Ok(compile(a, m)?.find(a.text(1)).map_or("", |found| found.as_str()).into())
    }),
    ("regexFindAll mustRegexFindAll", "string string int", |a, m| {
        m.budget.spend(a.text(1).len() / 4)?;
        let found = compile(a, m)?.find_iter(a.text(1)).take(a.count(2).unwrap_or(usize::MAX));
        Ok(Value::texts(found.map(|found| found.as_str())).or_nil_if_empty())
    }),
    ("regexReplaceAll mustRegexReplaceAll", "string string string", |a, m| {
        replace(a, m, |groups, replacement, out| groups.expand(replacement, out))
    }),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", "string string string", |a, m| {
        replace(a, m, |_, replacement, out| out.push_str(replacement))
    }),
    ("regexSplit mustRegexSplit", "string string int", split),
    ("regexQuoteMeta", "string", |a, _| {
        let escaped = |c: char| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(a.text(0).chars().flat_map(escaped).collect::<String>().into())
    }),
];

fn compile<'a>(arguments: &Arguments, machine: &'a mut Machine) -> Result<&'a Regex, String> {
    let pattern = arguments.text(0);
    if !machine.patterns.contains_key(pattern) {
        machine.budget.spend(COMPILE_COST)?;
        let mut compiled = compile_pattern_within(pattern, SMALL_PATTERN);
        if matches!(compiled, Ok(None)) {
            machine.budget.spend(LARGE_COMPILE_COST)?;
            compiled = compile_pattern(pattern);
        }
        let regex = compiled.map_err(|cause| format!("invalid regular expression: {cause}"))?;
        machine.patterns.insert(pattern.to_owned(), regex.ok_or("the regular expression is too large")?);
    }
    Ok(&machine.patterns[pattern])
}

fn replace(arguments: &Arguments, machine: &mut Machine, write: fn(&Captures<'_>, &str, &mut String)) -> Outcome {
    let (text, replacement) = (arguments.text(1), arguments.text(2));
    let (mut out, mut copied) = (String::new(), 0);
    for groups in compile(arguments, machine)?.captures_iter(text) {
        let whole = groups.get_match();
        Budget::allow_text(out.len() + replacement.matches('$').count().saturating_mul(whole.len()))?;
        out.push_str(&text[copied..whole.start()]);
        write(&groups, replacement, &mut out);
        copied = whole.end();
    }
    Ok((out + &text[copied..]).into())
}

/// An empty match at either end of the text makes no empty part.
fn split(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    let (text, limit) = (arguments.text(1), arguments.count(2).unwrap_or(usize::MAX));
    machine.budget.spend(text.len() / 4)?;
    let regex = compile(arguments, machine)?;
    if limit == 0 {
        return Ok(Value::texts([]).or_nil_if_empty());
    }
    let (mut parts, mut start, mut has_rest) = (Vec::new(), 0, !text.is_empty() || !arguments.text(0).is_empty());
    for found in regex.find_iter(text).filter(|found| found.end() > 0).take(limit - 1) {
        parts.push(&text[start..found.start()]);
        (start, has_rest) = (found.end(), found.start() < text.len());
    }
    Ok(Value::texts(parts.into_iter().chain(has_rest.then_some(&text[start..]))))
}
