//! A package's dependencies on an author's machine: the versions in its lock file, and their content in a cache.

use std::{collections::BTreeMap, fs, io, path::Path};

use corbel_crossplane::functions::BuiltIn;
use corbel_registry::{Repository, digest_of};
use serde::{Deserialize, Serialize};

use crate::{
    Content, Dependency, Error, Login, Reference, Result,
    dependency::{fitting, known_version},
    pull, reference,
};

/// The file, beside `crossplane.yaml`.
pub const NAME: &str = "corbel.lock";
const MOST_ROUNDS: usize = 1000;

/// The version of each package that is needed, directly or not, by its repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    packages: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Locked {
    version: String,
    /// That of its image.
    digest: String,
    /// That of its `package.yaml`, under which the cache has it.
    content: String,
}

/// Where packages come from.
pub struct Sources<'a> {
    /// The folder that keeps what has been fetched.
    pub cache: &'a Path,
    /// The user's credentials for a registry.
    pub login: &'a dyn Fn(&Reference) -> Option<Login>,
}

impl LockFile {
    /// Keeps each locked version that still fits, and takes the highest that does for any other. A registry is asked
    /// only for what the lock file and the cache lack.
    pub async fn resolve(&self, direct: &[Dependency], sources: &Sources<'_>) -> Result<(Self, Vec<Content>)> {
        let mut chosen: BTreeMap<String, (Locked, Content)> = BTreeMap::new();
        for _ in 0..MOST_ROUNDS {
            let wanted = reachable(direct, &chosen);
            let is_met = |source: &String, wanted: &[Dependency]| {
                chosen.get(source).is_some_and(|it| it.0.meets(source, wanted))
            };
            let Some((source, unmet)) = wanted.iter().find(|(source, wanted)| !is_met(source, wanted)) else {
                chosen.retain(|source, _| wanted.contains_key(source));
                let (packages, contents) =
                    chosen.into_iter().map(|(source, (it, content))| ((source, it), content)).unzip();
                return Ok((Self { packages }, contents));
            };
            let kept = self.packages.get(source).filter(|locked| locked.meets(source, unmet));
            let fetched = sources.fetch(&reference(source)?, kept, unmet).await.map_err(|error| match error {
                Error::Unavailable(cause) => Error::Unavailable(format!("{source}: {cause}")),
                Error::Invalid(cause) => Error::Invalid(format!("{source}: {cause}")),
            })?;
            chosen.insert(source.clone(), fetched);
        }
        Err(Error::Invalid("the dependencies do not settle on any versions".to_owned()))
    }

    /// Each repository with its version.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.packages.iter().map(|(source, locked)| (source.as_str(), locked.version.as_str()))
    }
}

/// What is asked of each repository. A built-in function has nothing that an author needs.
fn reachable(direct: &[Dependency], chosen: &BTreeMap<String, (Locked, Content)>) -> BTreeMap<String, Vec<Dependency>> {
    let (mut wanted, mut open) = (BTreeMap::<String, Vec<Dependency>>::new(), direct.to_vec());
    while let Some(dependency) = open.pop() {
        let source = dependency.source();
        if BuiltIn::published_at(&source).is_some() {
            continue;
        }
        if let Some((_, content)) = chosen.get(&source).filter(|_| !wanted.contains_key(&source)) {
            open.extend_from_slice(&content.needs.packages);
        }
        wanted.entry(source).or_default().push(dependency);
    }
    wanted
}

impl Locked {
    fn meets(&self, source: &str, wanted: &[Dependency]) -> bool {
        let locked =
            reference(source).map(|it| Reference { digest: Some(self.digest.clone()), ..it.at(&self.version) });
        locked.is_ok_and(|locked| wanted.iter().all(|wanted| wanted.is_met_by(&locked)))
    }
}

impl Sources<'_> {
    async fn fetch(
        &self,
        package: &Reference,
        kept: Option<&Locked>,
        wanted: &[Dependency],
    ) -> Result<(Locked, Content)> {
        if let Some((locked, stream)) = kept.and_then(|locked| Some((locked, self.recall(&locked.content)?))) {
            return Ok((locked.clone(), Content::read(&stream)?));
        }
        let (mut repository, wanted) = (Repository::new(package, (self.login)(package))?, Vec::from_iter(wanted));
        let version = match (kept, known_version(package, &wanted)) {
            (Some(locked), _) => locked.version.clone(),
            (None, Some(known)) => known.version().to_owned(),
            (None, None) => {
                let ranges = || Vec::from_iter(wanted.iter().map(|it| it.constraints.as_str())).join(" and ");
                let highest = fitting(package, &repository.tags().await?, &wanted).pop();
                highest.ok_or_else(|| Error::Invalid(format!("no version is {}", ranges())))?.version().to_owned()
            }
        };
        let top = repository.manifest(kept.map_or(&version, |locked| &locked.digest)).await?;
        let stream = pull::stream(&mut repository, &top).await?;
        let (content, locked) =
            (Content::read(&stream)?, Locked { version, digest: top.digest, content: digest_of(stream.as_bytes()) });
        let unkept = |error| Error::Unavailable(format!("cannot write to {}: {error}", self.cache.display()));
        self.keep(&locked.content, &stream).map_err(unkept)?;
        Ok((locked, content))
    }

    /// A file that is damaged is fetched again.
    fn recall(&self, digest: &str) -> Option<String> {
        let name = Reference::is_digest(digest).then(|| digest.replace(':', "-"))?;
        fs::read_to_string(self.cache.join(name)).ok().filter(|stream| digest_of(stream.as_bytes()) == digest)
    }

    fn keep(&self, digest: &str, stream: &str) -> io::Result<()> {
        fs::create_dir_all(self.cache)?;
        fs::write(self.cache.join(digest.replace(':', "-")), stream)
    }
}
