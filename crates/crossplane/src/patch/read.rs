//! Reads patches, patch sets and transforms.

use std::collections::BTreeMap;

use corbel_compose::{Diagnostic, did_you_mean};

use super::{Budget, Conversion, Patch, Pattern, Side, Source, Transform, ValueType};
use crate::{
    merge::Merge,
    reader::{Dialect, Node},
};

/// Each type of patch, with what it reads and what it writes. The first is the default.
const TYPES: [(&str, Side, Side); 8] = [
    ("FromCompositeFieldPath", Side::Composite, Side::Resource),
    ("CombineFromComposite", Side::Composite, Side::Resource),
    ("ToCompositeFieldPath", Side::Resource, Side::Composite),
    ("CombineToComposite", Side::Resource, Side::Composite),
    ("FromEnvironmentFieldPath", Side::Environment, Side::Resource),
    ("ToEnvironmentFieldPath", Side::Resource, Side::Environment),
    ("CombineFromEnvironment", Side::Environment, Side::Resource),
    ("CombineToEnvironment", Side::Resource, Side::Environment),
];
const FIELDS: [&str; 7] = ["type", "fromFieldPath", "combine", "toFieldPath", "transforms", "policy", "patchSetName"];

/// Lists of patches that resources include by name.
pub(crate) struct PatchSets {
    /// Each with the bytes that it takes to include it.
    sets: BTreeMap<String, (Vec<Patch>, usize)>,
    budget: Budget,
}

impl PatchSets {
    pub(crate) fn read(node: Node<'_>) -> Self {
        let sets = node.each(|set| {
            set.only(&["name", "patches"]);
            let patches = set.at("patches").each(|patch| match patch.value["type"].as_str() {
                Some("PatchSet") => patch.at("type").error("a patch set cannot include another"),
                _ => read_patch(patch),
            });
            let weight = set.value.to_string().len() + patches.len() * size_of::<Patch>();
            Some((set.at("name").word()?, (patches, weight)))
        });
        Self { sets: sets.into_iter().collect(), budget: Budget::default() }
    }

    /// A resource's patches, with those of each set in its place.
    pub(crate) fn read_patches(&self, node: Node<'_>) -> Vec<Patch> {
        let lists = node.each(|patch| {
            if patch.value["type"] != "PatchSet" {
                return Some(vec![read_patch(patch)?]);
            }
            patch.only(&FIELDS);
            let reference = patch.at("patchSetName");
            let name = reference.word()?;
            let Some((patches, weight)) = self.sets.get(&name) else {
                let unknown = Diagnostic::error(reference.place(), format!("no patch set is named `{name}`"));
                patch.report(Diagnostic { help: did_you_mean(&name, self.sets.keys().map(String::as_str)), ..unknown });
                return None;
            };
            // Only the first that is too many is reported.
            self.budget.spend(0).ok()?;
            self.budget.spend(*weight).map_or_else(|cause| reference.error(cause), |()| Some(patches.clone()))
        });
        lists.concat()
    }
}

/// Patches between the composite and the environment, which have the types of a resource's.
pub(crate) fn read_environment_patches(node: Node<'_>) -> Vec<Patch> {
    node.each(|node| {
        let allowed = if node.dialect == Dialect::Core { &TYPES[..4] } else { &TYPES[..6] };
        node.at("type").choice(&allowed.iter().map(|(name, ..)| *name).collect::<Vec<_>>(), Some(TYPES[0].0))?;
        let patch = read_patch(node)?;
        let (from, to) = match (patch.from, patch.to) {
            (Side::Composite, _) | (_, Side::Environment) => (Side::Composite, Side::Environment),
            _ => (Side::Environment, Side::Composite),
        };
        Some(Patch { from, to, ..patch })
    })
}

pub(crate) fn read_patch(node: Node<'_>) -> Option<Patch> {
    node.only(&FIELDS);
    let transforms = node.at("transforms").each(transform);
    let (required, merge) = policy(node.at("policy"));
    let name = node.at("type").choice(&TYPES.map(|(name, ..)| name), Some(TYPES[0].0))?;
    let (_, from, to) = TYPES.into_iter().find(|(known, ..)| *known == name)?;
    let (source, target) = if name.starts_with("Combine") {
        node.at("fromFieldPath").unsupported(&format!("{name} reads the fields of `combine`"));
        (node.at("combine").required().and_then(combine), node.at("toFieldPath").path())
    } else {
        node.at("combine").unsupported(&format!("{name} reads `fromFieldPath`"));
        let (source, target) = (node.at("fromFieldPath").path(), node.at("toFieldPath"));
        (source.clone().map(Source::Field), if target.is_given() { target.path() } else { source })
    };
    let merge = merge.filter(|_| node.dialect == Dialect::Function || !name.starts_with("Combine"));
    let (place, dialect) = (node.place(), node.dialect);
    Some(Patch { place, dialect, from, to, source: source?, transforms, target: target?, required, merge })
}

fn combine(node: Node<'_>) -> Option<Source> {
    node.only(&["variables", "strategy", "string"]);
    let variables = node.at("variables").one_or_more(|variable| {
        variable.only(&["fromFieldPath"]);
        variable.at("fromFieldPath").path()
    });
    node.at("strategy").choice(&["string"], None);
    let string = node.at("string").required()?;
    string.only(&["fmt"]);
    Some(Source::Combine(variables, string.at("fmt").required()?.text()?))
}

fn policy(node: Node<'_>) -> (bool, Option<Merge>) {
    let required = node.at("fromFieldPath").choice(&["Optional", "Required"], Some("Optional")) == Some("Required");
    if node.dialect == Dialect::Core {
        node.only(&["fromFieldPath", "mergeOptions"]);
        let options = node.at("mergeOptions");
        options.only(&["keepMapValues", "appendSlice"]);
        let how = Merge { keep: options.at("keepMapValues").flag(), append: options.at("appendSlice").flag() };
        return (required, options.is_given().then_some(how));
    }
    node.only(&["fromFieldPath", "toFieldPath"]);
    let choices = [
        "Replace",
        "MergeObjects",
        "MergeObjectsAppendArrays",
        "ForceMergeObjects",
        "ForceMergeObjectsAppendArrays",
        "MergeObject",
        "AppendArray",
    ];
    let choice = node.at("toFieldPath").choice(&choices, Some("Replace")).filter(|choice| *choice != "Replace");
    (required, choice.map(|choice| Merge { keep: choice.starts_with("Merge"), append: choice.contains("Append") }))
}

fn transform(node: Node<'_>) -> Option<Transform> {
    node.only(&["type", "map", "match", "math", "string", "convert"]);
    let kind = node.at("type").choice(&["map", "match", "math", "string", "convert"], None)?;
    let settings = node.at(kind).required()?;
    match kind {
        "map" if settings.map()?.is_empty() => settings.error("`map` needs at least one pair"),
        "map" => Some(Transform::Map(settings.map()?.clone())),
        "match" => patterns(settings),
        "math" => math(settings),
        "string" => string(settings),
        _ => convert(settings),
    }
}

fn patterns(node: Node<'_>) -> Option<Transform> {
    node.only(&["patterns", "fallbackValue", "fallbackTo"]);
    let patterns = node.at("patterns").one_or_more(|node| {
        node.only(&["type", "literal", "regexp", "result"]);
        let pattern = match node.at("type").choice_with_core_default(&["literal", "regexp"])? {
            "literal" => Pattern::Literal(node.at("literal").required()?.text()?),
            _ => Pattern::Regex(node.at("regexp").regex()?),
        };
        Some((pattern, node.value["result"].clone()))
    });
    let fallback = node.at("fallbackValue");
    match node.at("fallbackTo").choice(&["Value", "Input"], Some("Value"))? {
        "Input" if fallback.is_given() => fallback.error("`fallbackValue` cannot go with `fallbackTo: Input`"),
        choice => Some(Transform::Match(patterns, (choice == "Value").then(|| fallback.value.clone()))),
    }
}

fn math(node: Node<'_>) -> Option<Transform> {
    node.only(&["type", "multiply", "clampMin", "clampMax"]);
    let operand = |field| node.at(field).required()?.integer();
    match node.at("type").choice_with_core_default(&["Multiply", "ClampMin", "ClampMax"])? {
        "Multiply" => operand("multiply").map(Transform::Multiply),
        "ClampMin" => operand("clampMin").map(Transform::ClampMin),
        _ => operand("clampMax").map(Transform::ClampMax),
    }
}

fn string(node: Node<'_>) -> Option<Transform> {
    node.only(&["type", "fmt", "convert", "trim", "regexp", "join", "replace"]);
    let text = |field| node.at(field).required()?.text();
    let settings = |field, known: &[&str]| node.at(field).required().inspect(|settings| settings.only(known));
    let kinds = ["Format", "Convert", "TrimPrefix", "TrimSuffix", "Regexp", "Join", "Replace"];
    match node.at("type").choice_with_core_default(&kinds)? {
        "Format" => text("fmt").map(Transform::Format),
        "Convert" => named(node.at("convert"), &CONVERSIONS).map(Transform::Text),
        "TrimPrefix" => text("trim").map(Transform::TrimPrefix),
        "TrimSuffix" => text("trim").map(Transform::TrimSuffix),
        "Regexp" => {
            let regexp = settings("regexp", &["match", "group"])?;
            Some(Transform::Capture(regexp.at("match").regex()?, regexp.at("group").count().unwrap_or_default()))
        }
        "Join" => Some(Transform::Join(settings("join", &["separator"])?.at("separator").text().unwrap_or_default())),
        _ => {
            let replace = settings("replace", &["search", "replace"])?;
            Some(Transform::Replace(replace.at("search").word()?, replace.at("replace").text().unwrap_or_default()))
        }
    }
}

const CONVERSIONS: [(&str, Conversion); 9] = [
    ("ToUpper", Conversion::Upper),
    ("ToLower", Conversion::Lower),
    ("ToBase64", Conversion::ToBase64),
    ("FromBase64", Conversion::FromBase64),
    ("ToJson", Conversion::Json),
    ("ToSha1", Conversion::Sha1),
    ("ToSha256", Conversion::Sha256),
    ("ToSha512", Conversion::Sha512),
    ("ToAdler32", Conversion::Adler32),
];

fn convert(node: Node<'_>) -> Option<Transform> {
    use ValueType::{Array, Bool, Float, Integer, Object, String};
    node.only(&["toType", "format"]);
    let types = [
        ("string", String),
        ("int", Integer),
        ("int64", Integer),
        ("float64", Float),
        ("bool", Bool),
        ("object", Object),
        ("array", Array),
    ];
    let format = node.at("format").choice(&["none", "quantity", "json"], Some("none"));
    Some(Transform::Convert(named(node.at("toType"), &types)?, format?))
}

fn named<T: Copy>(node: Node<'_>, table: &[(&'static str, T)]) -> Option<T> {
    let name = node.choice(&table.iter().map(|(name, _)| *name).collect::<Vec<_>>(), None)?;
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}
