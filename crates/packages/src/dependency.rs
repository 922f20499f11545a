//! What a package depends on, and which version meets that.

use corbel_api::{Object, TypeRef};
use corbel_crossplane::{VersionRange, functions::BuiltIn, keys::PACKAGES, parse_version};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Kind, Reference, items, reference, text};

const MOST_DEPENDENCIES: usize = 200;

/// A package's `dependsOn`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    /// Other packages.
    pub packages: Vec<Dependency>,
    /// OpenTofu providers.
    pub providers: Vec<TofuDependency>,
}

/// A package that another needs. It serialises as in the Lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    /// Its kind.
    #[serde(alias = "type")]
    pub kind: Kind,
    /// Its repository.
    pub package: String,
    /// A range of versions, or a digest.
    pub constraints: String,
}

/// An OpenTofu provider that a Configuration needs.
#[derive(Clone, Debug, PartialEq)]
pub struct TofuDependency {
    /// Such as `hashicorp/aws`.
    pub source: String,
    /// A version, or a range of them.
    pub version: String,
    /// The types that must be kinds.
    pub kinds: Vec<String>,
}

impl Needs {
    /// Reads the object of a `crossplane.yaml`.
    pub fn of(meta: &Object) -> Result<Self, String> {
        let (mut needs, entries) = (Self::default(), &meta["spec"]["dependsOn"]);
        if !entries.is_null() && entries.as_array().is_none_or(|list| list.len() > MOST_DEPENDENCIES) {
            return Err(format!("spec.dependsOn must be a list of at most {MOST_DEPENDENCIES}"));
        }
        for (at, entry) in items(entries).enumerate() {
            needs.add(entry).map_err(|cause| format!("spec.dependsOn[{at}]: {cause}"))?;
        }
        Ok(needs)
    }

    fn add(&mut self, entry: &Value) -> Result<(), String> {
        let version = text(&entry["version"]).trim().to_owned();
        if !Reference::is_digest(&version) && VersionRange::parse(&version).is_none() {
            return Err(format!("the version {} is neither a range, as a string, nor a digest", entry["version"]));
        }
        let given = TypeRef::new(text(&entry["apiVersion"]), text(&entry["kind"]));
        if given.group_kind() == TofuDependency::type_ref().group_kind() {
            let kinds =
                Vec::deserialize(&entry["kinds"]).map_err(|_| "it needs `kinds`, a list of the provider's types")?;
            let source = entry["package"].as_str().ok_or("it needs `package`, such as hashicorp/aws")?.to_owned();
            self.providers.push(TofuDependency { source, version, kinds });
            return Ok(());
        }
        let explicit = Kind::named(&given.kind).filter(|_| given.group() == PACKAGES).zip(entry["package"].as_str());
        let short = Kind::ALL.into_iter().find_map(|kind| Some((kind, entry[kind.word()].as_str()?)));
        let (kind, package) = explicit.or(short).ok_or("it needs apiVersion, kind and package of a kind of package")?;
        let parsed = reference(package).map_err(|error| error.to_string())?;
        if parsed.tag.is_some() || parsed.digest.is_some() {
            return Err(format!("{package} must have no tag or digest; those go into `version`"));
        }
        self.packages.push(Dependency { kind, package: package.to_owned(), constraints: version });
        Ok(())
    }
}

impl Dependency {
    /// `HOST/PATH`, by which packages are told apart.
    pub(crate) fn source(&self) -> String {
        reference(&self.package).map_or_else(|_| self.package.clone(), |reference| reference.source())
    }

    pub(crate) fn is_met_by(&self, installed: &Reference) -> bool {
        if Reference::is_digest(&self.constraints) {
            return installed.digest.as_ref() == Some(&self.constraints);
        }
        installed.tag.as_deref().is_some_and(|tag| is_in_range(tag, &self.constraints))
    }
}

fn is_in_range(version: &str, range: &str) -> bool {
    VersionRange::parse(range).zip(parse_version(version)).is_some_and(|(range, version)| range.allows(&version))
}

/// The version that meets all of `wanted` and needs no look at the tags: a digest, or the release of a built-in.
pub(crate) fn known_version(package: &Reference, wanted: &[&Dependency]) -> Option<Reference> {
    let digests = wanted.iter().map(|it| it.constraints.as_str()).filter(|it| Reference::is_digest(it));
    let candidates = digests.chain(BuiltIn::published_at(&package.source()).map(BuiltIn::release));
    candidates.map(|version| package.at(version)).find(|it| wanted.iter().all(|wanted| wanted.is_met_by(it)))
}

/// The tags that are full versions and meet all of `wanted`, the lowest first.
pub(crate) fn fitting(package: &Reference, tags: &[String], wanted: &[&Dependency]) -> Vec<Reference> {
    let is_full = |tag: &&String| parse_version(tag).is_some_and(|it| it.to_string() == tag.trim_start_matches('v'));
    let mut found: Vec<Reference> = tags.iter().filter(is_full).map(|tag| package.at(tag)).collect();
    found.retain(|it| wanted.iter().all(|wanted| wanted.is_met_by(it)));
    found.sort_by_cached_key(|it| parse_version(it.version()));
    found
}

impl TofuDependency {
    pub(crate) fn type_ref() -> TypeRef {
        TypeRef::new("tofu.corbel.dev/v1alpha1", "Provider")
    }

    /// That of its Provider, from which its API group derives.
    pub(crate) fn name(&self) -> &str {
        self.source.rsplit('/').next().unwrap_or_default()
    }

    /// The Provider that meets it, if it names one version. A stranger's program is for a person to choose, since it
    /// would get the credentials that go with its name.
    pub fn provider(&self) -> Option<Object> {
        let is_official =
            self.source.rsplit_once('/').is_some_and(|(owner, _)| ["hashicorp", "opentofu"].contains(&owner));
        let version = parse_version(&self.version).filter(|_| is_official).map(|version| version.to_string());
        let version = version.filter(|version| version == self.version.trim_start_matches('v'))?;
        let TypeRef { api_version, kind } = Self::type_ref();
        let spec = json!({"source": self.source, "version": version, "kinds": self.kinds});
        Some(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": self.name()}, "spec": spec}).into())
    }

    /// Whether a Provider has the source and a version that are asked for.
    pub(crate) fn fits(&self, provider: &Object) -> bool {
        provider["spec"]["source"] == *self.source && is_in_range(text(&provider["spec"]["version"]), &self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_official_provider_at_one_version_is_installed_unasked() {
        let is_installed = |source: &str, version: &str| {
            TofuDependency { source: source.to_owned(), version: version.to_owned(), kinds: Vec::new() }
                .provider()
                .is_some()
        };
        assert!(is_installed("hashicorp/aws", "6.1.0") && !is_installed("hashicorp/aws", ">=6.1.0"));
        assert!(!is_installed("stranger/aws", "6.1.0") && !is_installed("r.example/hashicorp/aws", "6.1.0"));
    }

    #[test]
    fn only_full_versions_that_meet_every_range_fit() {
        let package = reference("r.example/a").unwrap();
        let tags = ["v1.10.0", "latest", "v1", "v1.2.0", "v2.0.0", "v1.9.0-rc.1", "1.3.0"].map(String::from);
        let fit = |ranges: &[&str]| {
            let of = |range: &&str| Dependency {
                kind: Kind::Provider,
                package: String::new(),
                constraints: range.to_string(),
            };
            let wanted: Vec<_> = ranges.iter().map(of).collect();
            let found = fitting(&package, &tags, &wanted.iter().collect::<Vec<_>>());
            found.iter().map(Reference::version).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(fit(&[">=v1.0.0"]), "v1.2.0 1.3.0 v1.10.0 v2.0.0");
        assert_eq!(fit(&["^1", ">1.2.0, !=1.3.0"]), "v1.10.0");
        assert_eq!(fit(&["v1.2.0 || 2.x"]), "v1.2.0 v2.0.0");
        assert_eq!(fit(&["v1.2.0", "v2.0.0"]), "");
    }
}
