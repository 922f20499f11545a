//! Semantic versions, read as loosely as Sprig reads them: `v1.2` is 1.2.0.

use std::cmp::Ordering;

use semver::{BuildMetadata, Prerelease};

use super::{Arguments, Table};
use crate::template::value::Value;

pub(in crate::template) struct Version {
    pub(in crate::template) parsed: semver::Version,
    original: String,
}

pub(super) const METHODS: Table = &[
    ("Major", "version", |a, _| Ok(Value::Int64(a.version(0).parsed.major as i64))),
    ("Minor", "version", |a, _| Ok(Value::Int64(a.version(0).parsed.minor as i64))),
    ("Patch", "version", |a, _| Ok(Value::Int64(a.version(0).parsed.patch as i64))),
    ("Prerelease", "version", |a, _| Ok(a.version(0).parsed.pre.as_str().into())),
    ("Metadata", "version", |a, _| Ok(a.version(0).parsed.build.as_str().into())),
    ("Original", "version", |a, _| Ok(a.version(0).original.as_str().into())),
    ("String", "version", |a, _| Ok(a.version(0).parsed.to_string().into())),
    ("Compare", "version version", |a, _| Ok(Value::Int(order(a) as i64))),
    ("Equal", "version version", |a, _| Ok(order(a).is_eq().into())),
    ("LessThan", "version version", |a, _| Ok(order(a).is_lt().into())),
    ("GreaterThan", "version version", |a, _| Ok(order(a).is_gt().into())),
];

fn order(arguments: &Arguments) -> Ordering {
    arguments.version(0).parsed.cmp_precedence(&arguments.version(1).parsed)
}

impl Version {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let read = || {
            let (numbers, version) = split(text)?;
            let numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            with_numbers(version, &numbers)
        };
        Ok(Self { parsed: read().ok_or("the text is not a semantic version")?, original: text.to_owned() })
    }
}

/// Reads a version that may start with `v`, and may lack its last numbers.
pub fn parse_version(text: &str) -> Option<semver::Version> {
    Version::parse(text).ok().map(|version| version.parsed)
}

/// The text of a version's numbers, and 0.0.0 with its prerelease and build.
pub(super) fn split(text: &str) -> Option<(&str, semver::Version)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (rest, build) = text.split_once('+').unwrap_or((text, ""));
    let (numbers, pre) = rest.split_once('-').unwrap_or((rest, ""));
    let (pre, build) = (Prerelease::new(pre).ok()?, BuildMetadata::new(build).ok()?);
    let is_cut_short = text.ends_with('+') || (pre.is_empty() && numbers != rest);
    (!is_cut_short).then_some((numbers, semver::Version { pre, build, ..semver::Version::new(0, 0, 0) }))
}

pub(super) fn with_numbers(version: semver::Version, numbers: &[u64]) -> Option<semver::Version> {
    let [major, minor, patch] = [0, 1, 2].map(|position| numbers.get(position).copied().unwrap_or(0));
    (numbers.len() <= 3).then_some(semver::Version { major, minor, patch, ..version })
}
