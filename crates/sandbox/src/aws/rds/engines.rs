//! Engines, their versions and their instance classes.

use xmltree::Element;

use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::{Fields, branch, leaf};

/// The version that each major resolves to. An engine's last is its default.
const POSTGRES: [&str; 6] = ["13.20", "14.17", "15.12", "16.8", "18.1", "17.4"];
const ENGINES: [(&str, &[&str]); 5] = [
    ("postgres", &POSTGRES),
    ("aurora-postgresql", &POSTGRES),
    ("mysql", &["5.7.44", "8.4.4", "8.0.41"]),
    ("mariadb", &["10.11.11", "11.4.5"]),
    ("aurora-mysql", &["5.7.mysql_aurora.2.12.4", "8.0.mysql_aurora.3.08.1"]),
];

/// AWS's list changes monthly, so any minor below this one is taken to exist.
const MINOR_LIMIT: u32 = 60;
/// How many releases after its default a major of PostgreSQL offers as targets of an upgrade.
const LATER_RELEASES: u32 = 12;

/// An engine with one of its versions.
pub(super) struct Version {
    pub(super) engine: String,
    pub(super) text: String,
}

impl Version {
    pub(super) fn of(database: &Element) -> Self {
        Self { engine: database.text("Engine").to_owned(), text: database.text("EngineVersion").to_owned() }
    }

    /// The full version for a request, which may name a major or nothing.
    pub(super) fn resolve(engine: &str, wanted: Option<&str>) -> Answer<Self> {
        let version = |text: &str| Self { engine: engine.to_owned(), text: text.to_owned() };
        let wanted = wanted.map(version);
        let mut known = versions(engine).ok_or_else(|| Refusal::value(format!("Invalid DB engine: {engine}")))?;
        let found = match &wanted {
            None => known.last(),
            Some(wanted) => known.find(|known| known.major() == wanted.major()).and_then(|known| {
                if wanted.text == wanted.major() {
                    return Some(known);
                }
                let numbers = wanted.numbers();
                let is_complete = numbers.len() == known.numbers().len()
                    && wanted.text.split('.').count() == known.text.split('.').count();
                (is_complete && numbers.iter().all(|number| *number < MINOR_LIMIT)).then(|| version(&wanted.text))
            }),
        };
        let wanted = wanted.map(|wanted| wanted.text).unwrap_or_default();
        found.ok_or_else(|| Refusal::combination(format!("Cannot find version {wanted} for {engine}")))
    }

    pub(super) fn is_postgres(&self) -> bool {
        self.engine.contains("postgres")
    }

    pub(super) fn major(&self) -> String {
        self.text.split('.').take(if self.is_postgres() { 1 } else { 2 }).collect::<Vec<_>>().join(".")
    }

    /// For ordering.
    pub(super) fn numbers(&self) -> Vec<u32> {
        self.text.split('.').filter_map(|part| part.parse().ok()).collect()
    }

    /// The later majors that it can go to in one step. For MySQL that is only the next. PostgreSQL's minors are
    /// released together, and none can go to an earlier release.
    pub(super) fn major_upgrades(&self) -> Vec<Self> {
        let known = || versions(&self.engine).into_iter().flatten();
        let later = known().filter(|other| other.major() != self.major() && other.numbers() > self.numbers());
        if !self.is_postgres() {
            return later.min_by_key(Self::numbers).into_iter().collect();
        }
        let minor = |version: &Self| version.numbers().get(1).copied().unwrap_or_default();
        let usual = known().find(|usual| usual.major() == self.major()).map_or(0, |usual| minor(&usual));
        let releases = |target: Self| {
            let first = minor(&target) + minor(self).saturating_sub(usual);
            (first..=first.max(minor(&target) + LATER_RELEASES))
                .map(move |minor| Self { engine: target.engine.clone(), text: format!("{}.{minor}", target.major()) })
        };
        later.flat_map(releases).collect()
    }

    /// The family of its parameter groups.
    pub(super) fn family(&self) -> String {
        format!("{}{}", self.engine, self.major())
    }
}

fn versions(engine: &str) -> Option<impl Iterator<Item = Version>> {
    let (engine, versions) = ENGINES.iter().find(|known| known.0 == engine)?;
    Some(versions.iter().map(|text| Version { engine: (*engine).to_owned(), text: (*text).to_owned() }))
}

fn all() -> impl Iterator<Item = Version> {
    ENGINES.iter().filter_map(|(engine, _)| versions(engine)).flatten()
}

pub(super) fn is_family(family: &str) -> bool {
    all().any(|version| version.family() == family)
}

pub(super) fn describe(params: &Params) -> Element {
    let found = match params.get("EngineVersion") {
        Some(wanted) => Version::resolve(params.text("Engine"), Some(wanted)).into_iter().collect(),
        None => all()
            .filter(|version| params.get("Engine").is_none_or(|engine| engine == version.engine))
            .collect::<Vec<_>>(),
    };
    let target =
        |to: &Version| branch("UpgradeTarget", [leaf("EngineVersion", &to.text), leaf("IsMajorVersionUpgrade", true)]);
    let items = found.iter().map(|version| {
        let fields = [
            leaf("Engine", &version.engine),
            leaf("EngineVersion", &version.text),
            leaf("MajorEngineVersion", version.major()),
            leaf("DBParameterGroupFamily", version.family()),
            branch("ValidUpgradeTarget", version.major_upgrades().iter().map(target)),
        ];
        branch("DBEngineVersion", fields)
    });
    branch("Result", [branch("DBEngineVersions", items)])
}

/// Judges a class by its form, and by the families that Aurora offers.
pub(super) fn check_class(engine: &str, class: &str) -> Answer {
    let is_aurora = engine.starts_with("aurora");
    let is_offered = match class.split('.').collect::<Vec<_>>()[..] {
        ["db", "serverless"] => is_aurora,
        ["db", family, size] => {
            let is_large = size == "large"
                || size.strip_suffix("xlarge").is_some_and(|count| count.bytes().all(|byte| byte.is_ascii_digit()));
            match family.as_bytes() {
                [b't', b'3' | b'4', ..] if is_aurora => ["medium", "large"].contains(&size),
                [b't', b'3' | b'4', ..] => is_large || ["micro", "small", "medium"].contains(&size),
                [b'm', b'5'..=b'8', ..] => is_large && !is_aurora,
                [b'r', b'5'..=b'8', ..] | [b'x', b'2', ..] => is_large,
                _ => false,
            }
        }
        _ => false,
    };
    Refusal::combination(format!("RDS does not support creating a DB instance with the following combination: DBInstanceClass={class}, Engine={engine}.")).when(!is_offered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_resolve_as_on_aws() {
        for (engine, wanted, resolved) in [
            ("postgres", None, Some("17.4")),
            ("postgres", Some("16"), Some("16.8")),
            ("postgres", Some("16.3"), Some("16.3")),
            ("postgres", Some("16.x"), None),
            ("postgres", Some("16.99"), None),
            ("postgres", Some("9.3"), None),
            ("mysql", Some("8.0"), Some("8.0.41")),
            ("mysql", Some("8"), None),
            ("aurora-mysql", Some("8.0"), Some("8.0.mysql_aurora.3.08.1")),
        ] {
            assert_eq!(
                Version::resolve(engine, wanted).ok().map(|version| version.text).as_deref(),
                resolved,
                "{engine} {wanted:?}"
            );
        }
    }
}
