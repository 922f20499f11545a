//! Sprig's `semverCompare`. Its rules are not Cargo's: a bare version is exact, and `||` and `1 - 2` exist.

use semver::Version;

use super::{Table, version};
use crate::template::value::Value;

pub(super) const FUNCTIONS: Table = &[
    ("semver", "string", |a, _| Ok(Value::Version(version::Version::parse(a.text(0))?.into()))),
    ("semverCompare", "string string", |a, _| {
        let range = VersionRange::parse(a.text(0)).ok_or("argument 1 is not a constraint on versions")?;
        Ok(range.allows(&version::Version::parse(a.text(1))?.parsed).into())
    }),
];

/// A constraint on versions, as Sprig and Crossplane's packages write it.
pub struct VersionRange(Vec<Vec<Bound>>);

impl VersionRange {
    /// Nothing if the text is not one.
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(bounds).collect::<Option<_>>().map(Self)
    }

    /// A prerelease is allowed only by a range that names one.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            let wants_prereleases = bounds.iter().any(|bound| !bound.version.pre.is_empty());
            (version.pre.is_empty() || wants_prereleases) && bounds.iter().all(|bound| bound.allows(version))
        })
    }
}

const OPERATORS: [&str; 12] = [">=", "=>", "<=", "=<", "!=", "~>", ">", "<", "=", "~", "^", ""];

struct Bound {
    operator: &'static str,
    version: Version,
    /// How many of its three numbers are written out.
    given: usize,
}

/// The bounds that must all hold.
fn bounds(text: &str) -> Option<Vec<Bound>> {
    let (mut bounds, mut rest) = (Vec::<Bound>::new(), text.trim());
    loop {
        let mut operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?;
        rest = &rest[operator.len()..];
        if let (Some(upper), Some(lower)) = (rest.strip_prefix("- "), bounds.last_mut()) {
            (lower.operator, operator, rest) = (">=", "<=", upper);
        }
        let (word, after) = rest.trim_start().split_once([' ', ',']).unwrap_or((rest.trim_start(), ""));
        let (numbers, version) = version::split(word)?;
        let written = numbers.split('.').take_while(|number| !matches!(*number, "x" | "X" | "*"));
        let numbers: Vec<u64> = written.map(|number| number.parse().ok()).collect::<Option<_>>()?;
        bounds.push(Bound { operator, version: version::with_numbers(version, &numbers)?, given: numbers.len() });
        rest = after.trim_start_matches([' ', ',']);
        if rest.is_empty() {
            return Some(bounds);
        }
    }
}

impl Bound {
    fn allows(&self, version: &Version) -> bool {
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let (own, other) = (numbers(&self.version), numbers(version));
        let exactly = version.cmp_precedence(&self.version);
        // `1.2` stands for all of 1.2.x.
        let roughly = if matches!(self.given, 0 | 3) { exactly } else { other[..self.given].cmp(&own[..self.given]) };
        let is_from_it_within = |fixed: usize| exactly.is_ge() && own[..fixed] == other[..fixed];
        match self.operator {
            ">" => roughly.is_gt(),
            "<" => exactly.is_lt(),
            ">=" | "=>" => exactly.is_ge(),
            "<=" | "=<" => roughly.is_le(),
            "!=" => roughly.is_ne(),
            "~" | "~>" if own == [0; 3] && self.given == 3 => exactly.is_ge(),
            "~" | "~>" => is_from_it_within(self.given.min(2)),
            "^" => {
                let up_to_first_nonzero = own.iter().position(|number| *number > 0).map_or(3, |first| first + 1);
                is_from_it_within(up_to_first_nonzero.min(if self.given == 0 { 3 } else { self.given }))
            }
            _ if self.given == 3 => exactly.is_eq(),
            _ => is_from_it_within(self.given),
        }
    }
}
