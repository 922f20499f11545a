//! Patches, which copy a value between a composite, its environment and its resources.

mod budget;
mod read;
mod transform;

pub(crate) use budget::Budget;
use budget::NODE_BYTES;
use corbel_compose::{FieldPath, Segment};
pub(crate) use read::{PatchSets, read_environment_patches, read_patch};
use serde_json::Value;
pub(crate) use transform::{Conversion, Pattern, Transform, ValueType};

use crate::{
    go,
    merge::{Merge, merge},
    path::{INDEX_LIMIT, Path},
    reader::Dialect,
};

/// An object that a patch reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Composite,
    Environment,
    Resource,
}

/// What a patch reads.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Field(Path),
    /// Several fields, and the format that makes one string of them.
    Combine(Vec<Path>, String),
}

#[derive(Clone, Debug)]
pub(crate) struct Patch {
    /// Where it is written, which for one of a patch set is in the set.
    pub(crate) place: FieldPath,
    pub(crate) dialect: Dialect,
    pub(crate) from: Side,
    pub(crate) to: Side,
    pub(crate) source: Source,
    pub(crate) transforms: Vec<Transform>,
    pub(crate) target: Path,
    /// Whether a missing source holds the resource back, rather than skipping the patch.
    pub(crate) required: bool,
    /// Without this, the value replaces what is there.
    pub(crate) merge: Option<Merge>,
}

/// Why a patch was not applied.
#[derive(Debug, PartialEq)]
pub(crate) enum Problem {
    /// A required source is missing; this is its path.
    Missing(String),
    Failed(String),
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Missing(what) => write!(f, "waiting for {what}"),
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}

impl Patch {
    pub(crate) fn sources(&self) -> &[Path] {
        match &self.source {
            Source::Field(path) => std::slice::from_ref(path),
            Source::Combine(paths, _) => paths,
        }
    }

    /// Patches `to` from `from`. A missing source that is optional changes nothing.
    pub(crate) fn apply(&self, from: &Value, to: &mut Value, budget: &Budget) -> Result<(), Problem> {
        let failed =
            |cause: String| Problem::Failed(format!("the patch to `{}` ({}): {cause}", self.target, self.place));
        let mut inputs = Vec::new();
        for path in self.sources() {
            let Some(value) = path.get(from).map_err(failed)? else {
                return if self.required { Err(Problem::Missing(self.describe(path))) } else { Ok(()) };
            };
            budget.spend_on(value, 0).map_err(failed)?;
            // A function's environment is given its number types as a whole.
            let sees_floats = self.dialect == Dialect::Function && self.from != Side::Environment;
            inputs.push(if sees_floats { go::as_floats(value.clone()) } else { value.clone() });
        }
        let input = match &self.source {
            Source::Field(_) => inputs.pop().unwrap_or_default(),
            Source::Combine(_, format) => transform::format(format, &inputs).map_err(failed)?,
        };
        let output = self.transforms.iter().enumerate().try_fold(input, |value, (position, transform)| {
            transform
                .apply(value, self.dialect)
                .and_then(|value| budget.spend_on(&value, 0).map(|()| value))
                .map_err(|cause| failed(format!("transforms[{position}]: {cause}")))
        })?;
        self.write(go::as_whole(output), to, budget).map_err(failed)?;
        if self.to == Side::Environment {
            // Crossplane stores a patched object through JSON, which makes integers of its whole floats.
            *to = go::as_whole(to.take());
        }
        Ok(())
    }

    fn write(&self, value: Value, to: &mut Value, budget: &Budget) -> Result<(), String> {
        if !self.target.has_wildcard() || matches!(self.source, Source::Combine(..)) {
            return self.write_at(&self.target, value, to, budget);
        }
        let targets = self.target.expand(to)?;
        if targets.is_empty() {
            return Err(format!("`{}` matches no field that exists", self.target));
        }
        targets.iter().try_for_each(|target| self.write_at(target, value.clone(), to, budget))
    }

    fn write_at(&self, target: &Path, value: Value, to: &mut Value, budget: &Budget) -> Result<(), String> {
        budget.spend_on(&value, target.segments.len())?;
        // An index fills its list up to there.
        let filled = |segment: &Segment| if let Segment::Index(index) = segment { INDEX_LIMIT.min(*index) } else { 0 };
        budget.spend(NODE_BYTES * target.segments.iter().map(filled).sum::<usize>())?;
        let Some(how) = self.merge else { return target.set(to, value) };
        let mut merged = go::as_whole(target.get(to)?.cloned().unwrap_or_default());
        merge(&mut merged, value, how)?;
        target.set(to, merged)
    }

    fn describe(&self, source: &Path) -> String {
        match self.from {
            Side::Composite => format!("the composite's {source}"),
            Side::Environment => format!("the environment's {source}"),
            Side::Resource => format!("the resource's {source}"),
        }
    }
}
