//! The functions of the language: their signatures, and the bodies of those that only map values to a value.

mod certificates;
mod collections;
mod encoding;
mod numbers;
mod strings;

use std::{borrow::Cow, fmt};

use serde_json::Value;

use crate::{kinds::Kinds, schema::items};

pub use self::numbers::ratio;
pub(crate) use self::{certificates::generate_certificate, encoding::generate_secret, numbers::equal};

const ANY: Kinds = Kinds::ANY;
const BOOLEAN: Kinds = Kinds::BOOLEAN;
const INTEGER: Kinds = Kinds::INTEGER;
const NUMBER: Kinds = Kinds::NUMBER;
const STRING: Kinds = Kinds::STRING;
const LIST: Kinds = Kinds::LIST;
const MAP: Kinds = Kinds::MAP;

pub(crate) struct Function {
    pub(crate) name: &'static str,
    /// Each parameter's name and types. A name ends in `?` if it may be left out, and in `...` if it repeats.
    parameters: &'static [(&'static str, Kinds)],
    pub(crate) returns: Kinds,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    /// Runs once all arguments are present and of the right types.
    Plain(fn(&[&Value]) -> Result<Value, Problem>),
    Form(Form),
}

/// A function that the evaluator carries out itself, since it is lazy, sees absence or needs the pass's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    If,
    And,
    Or,
    Not,
    Eq,
    Ne,
    Default,
    Optional,
    Present,
    Fail,
    Require,
    List,
    Dict,
    Merge,
    Lookup,
    Get,
    Pluck,
    ChildName,
    GenerateSecret,
    GenerateCertificate,
    Fingerprint,
}

/// Why a function has no result. The text holds no argument, since that may be secret.
pub(crate) enum Problem {
    Absent,
    TooLarge,
    /// The argument at this position is not what the text describes.
    Needs(usize, &'static str),
    Other(&'static str),
}

const fn plain(
    name: &'static str,
    parameters: &'static [(&'static str, Kinds)],
    returns: Kinds,
    run: fn(&[&Value]) -> Result<Value, Problem>,
) -> Function {
    Function { name, parameters, returns, body: Body::Plain(run) }
}

const fn form(
    name: &'static str,
    parameters: &'static [(&'static str, Kinds)],
    returns: Kinds,
    form: Form,
) -> Function {
    Function { name, parameters, returns, body: Body::Form(form) }
}

const KEY: Kinds = Kinds::SCALAR;

static FORMS: &[Function] = &[
    form("if", &[("CONDITION", ANY), ("THEN", ANY), ("ELSE?", ANY)], ANY, Form::If),
    form("and", &[("A", ANY), ("B...", ANY)], BOOLEAN, Form::And),
    form("or", &[("A", ANY), ("B...", ANY)], BOOLEAN, Form::Or),
    form("not", &[("A", ANY)], BOOLEAN, Form::Not),
    form("eq", &[("A", ANY), ("B", ANY)], BOOLEAN, Form::Eq),
    form("ne", &[("A", ANY), ("B", ANY)], BOOLEAN, Form::Ne),
    form("default", &[("VALUE", ANY), ("FALLBACK...", ANY)], ANY, Form::Default),
    form("optional", &[("VALUE", ANY)], ANY, Form::Optional),
    form("present", &[("VALUE", ANY)], BOOLEAN, Form::Present),
    form("fail", &[("MESSAGE...", Kinds::SCALAR)], ANY, Form::Fail),
    form("require", &[("CONDITION", ANY), ("MESSAGE...", Kinds::SCALAR)], BOOLEAN, Form::Require),
    form("list", &[("ITEM...?", ANY)], LIST, Form::List),
    form("dict", &[("KEY VALUE...?", ANY)], MAP, Form::Dict),
    form("merge", &[("MAP...", Kinds::COLLECTION)], MAP, Form::Merge),
    form("lookup", &[("TABLE", Kinds::COLLECTION), ("KEY...", KEY)], ANY, Form::Lookup),
    form("get", &[("VALUE", Kinds::COLLECTION), ("PATH", STRING)], ANY, Form::Get),
    form("pluck", &[("ITEMS", Kinds::COLLECTION), ("PATH", STRING)], LIST, Form::Pluck),
    form("childName", &[("RESOURCE", STRING), ("KEY?", KEY)], STRING, Form::ChildName),
    form("generateSecret", &[("NAME", STRING), ("LENGTH?", INTEGER)], STRING, Form::GenerateSecret),
    form("generateCertificate", &[("NAME", STRING), ("HOST...", STRING)], MAP, Form::GenerateCertificate),
    form("fingerprint", &[("VALUE", ANY)], STRING, Form::Fingerprint),
];

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    [FORMS, numbers::FUNCTIONS, strings::FUNCTIONS, collections::FUNCTIONS, encoding::FUNCTIONS].into_iter().flatten()
}

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

impl Function {
    pub(crate) fn form(&self) -> Option<Form> {
        match self.body {
            Body::Form(form) => Some(form),
            Body::Plain(_) => None,
        }
    }

    pub(crate) fn takes(&self, count: usize) -> bool {
        let least = self.parameters.iter().filter(|(name, _)| !name.ends_with('?')).count();
        let repeats = self.parameters.iter().any(|(name, _)| name.contains("..."));
        count >= least && (repeats || count <= self.parameters.len())
    }

    /// The types that the argument at `position` may have.
    pub(crate) fn accepts(&self, position: usize) -> Kinds {
        self.parameters.get(position).or(self.parameters.last()).map_or(ANY, |(_, kinds)| *kinds)
    }
}

/// How the function is called, such as `` `truncate TEXT LENGTH` ``.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}", self.name)?;
        for (name, _) in self.parameters {
            match name.strip_suffix('?') {
                Some(name) => write!(f, " [{name}]")?,
                None => write!(f, " {name}")?,
            }
        }
        f.write_str("`")
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A string, number or boolean as text.
pub(crate) fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

// The evaluator has checked each argument against the signature, so these need no error of their own.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(arguments: &[&Value], position: usize) -> Result<usize, Problem> {
    let count = arguments[position].as_u64().and_then(|count| usize::try_from(count).ok());
    count.ok_or(Problem::Needs(position, "a number that is not negative"))
}
