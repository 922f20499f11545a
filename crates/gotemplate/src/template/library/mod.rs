//! The functions that templates can call.

mod builtin;
mod chance;
mod constraint;
mod crossplane;
mod duration;
mod encoding;
mod layout;
mod list;
mod map;
mod number;
mod password;
mod path;
mod pattern;
mod signature;
mod text;
mod time;
mod url;
mod version;
mod words;

use std::{collections::HashMap, sync::LazyLock};

pub use constraint::VersionRange;
pub(super) use crossplane::Condition;
pub use crossplane::{EXTRA_RESOURCES, TEMPLATED_RESOURCE_NAME};
pub use duration::parse_duration;
use regex::Regex;
use signature::{Arguments, Signature};
pub(super) use time::Time;
pub(super) use version::Version;
pub use version::parse_version;

use super::{budget::Budget, lacking, value::Value};
use crate::Ambient;

type Outcome = Result<Value, String>;
type Body = fn(&Arguments, &mut Machine) -> Outcome;
/// A function's names, its [`Signature`] and its body.
type Table = &'static [(&'static str, &'static str, Body)];

const TABLES: [Table; 16] = [
    builtin::FUNCTIONS,
    chance::FUNCTIONS,
    constraint::FUNCTIONS,
    crossplane::FUNCTIONS,
    duration::FUNCTIONS,
    encoding::FUNCTIONS,
    list::FUNCTIONS,
    map::FUNCTIONS,
    number::FUNCTIONS,
    password::FUNCTIONS,
    path::FUNCTIONS,
    pattern::FUNCTIONS,
    text::FUNCTIONS,
    time::FUNCTIONS,
    url::FUNCTIONS,
    words::FUNCTIONS,
];

/// What Sprig has and we lack: cryptography and the network.
const LACKING: [&str; 12] = [
    "buildCustomCert",
    "decryptAES",
    "derivePassword",
    "encryptAES",
    "genCA",
    "genCAWithKey",
    "genPrivateKey",
    "genSelfSignedCert",
    "genSelfSignedCertWithKey",
    "genSignedCert",
    "genSignedCertWithKey",
    "getHostByName",
];

static FUNCTIONS: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| {
    let named = |&(names, signature, body): &(&'static str, &'static str, Body)| {
        let signature = Signature::parse(signature);
        names.split(' ').map(move |name| (name, Function { name, signature: signature.clone(), body }))
    };
    TABLES.into_iter().flatten().flat_map(named).collect()
});

pub(super) struct Function {
    pub(super) name: &'static str,
    signature: Signature,
    body: Body,
}

impl Function {
    pub(super) fn call(&self, arguments: Vec<Value>, machine: &mut Machine) -> Outcome {
        let arguments = self.signature.bind(arguments, &mut machine.budget)?;
        let result = (self.body)(&arguments, machine)?;
        if !self.signature.only_selects {
            machine.budget.spend_on(&result)?;
        }
        Ok(result)
    }
}

/// What functions share during one run.
pub(super) struct Machine {
    pub(super) budget: Budget,
    ambient: Option<Ambient>,
    /// How many random numbers have been drawn.
    draws: u64,
    hashes: u64,
    patterns: HashMap<String, Regex>,
}

impl Machine {
    pub(super) fn new(ambient: Option<&Ambient>) -> Self {
        Self { budget: Budget::default(), ambient: ambient.cloned(), draws: 0, hashes: 0, patterns: HashMap::new() }
    }

    fn ambient(&self) -> Result<&Ambient, String> {
        self.ambient.as_ref().ok_or_else(|| "there is no clock and no source of chance here".to_owned())
    }
}

pub(super) fn find(name: &str) -> Result<&'static Function, String> {
    FUNCTIONS.get(name).ok_or_else(|| {
        let distance = |known: &str| strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase());
        let similar = FUNCTIONS.keys().filter(|known| known.len().abs_diff(name.len()) <= name.len().div_ceil(3));
        let closest = similar.map(|known| (distance(known), known)).min();
        match closest.filter(|(distance, _)| *distance <= name.len().div_ceil(3) && !LACKING.contains(&name)) {
            Some((_, known)) => {
                format!("the template function `{name}` is unknown; did you mean `{known}`? If not, {}", lacking("it"))
            }
            None => lacking(&format!("the template function `{name}`")),
        }
    })
}

/// A field of something that is not a map, or the result of its method.
pub(super) fn member(owner: &Value, name: &str, arguments: Vec<Value>, machine: &mut Machine) -> Outcome {
    let methods = match owner {
        Value::Time(_) => time::METHODS,
        Value::Version(_) => version::METHODS,
        Value::Condition(_) => crossplane::CONDITION_FIELDS,
        Value::Nil => return Err(format!("null has no field `{name}`")),
        _ => return Err(format!("a value of type {} has no field `{name}`", owner.type_name())),
    };
    let method = methods.iter().find(|(known, ..)| *known == name);
    let &(name, signature, body) = method.ok_or_else(|| lacking(&format!("`.{name}` of {}", owner.type_name())))?;
    let method = Function { name, signature: Signature::parse(signature), body };
    let arguments = [owner.clone()].into_iter().chain(arguments).collect();
    method.call(arguments, machine).map_err(|cause| format!("`.{name}`: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use serde_json::json;

    use super::*;

    /// Every list of up to three awkward arguments. A body that disagrees with its signature panics here too.
    #[test]
    fn no_function_panics() {
        let mut shared = Machine::new(Some(&Ambient::FIXED));
        let json = json!([null, i64::MIN, 0, 2, i64::MAX, 1e308, "", "é%1-", true, [1, "x"], {"a": {"b": 1}}]);
        let mut values: Vec<Value> = (0..11).map(|at| shared.budget.import(&json[at], Value::Int)).collect();
        values.extend([Value::Missing, Value::from_bytes([255]), time::ZERO.into()]);
        let mut lists = vec![Vec::new()];
        for at in 0..1 + values.len() + values.len().pow(2) {
            let longer: Vec<_> = values.iter().map(|value| [&lists[at][..], &[value.clone()][..]].concat()).collect();
            lists.extend(longer);
        }
        // These would only draw until the budget is spent.
        let is_slow = |name: &str, list: &[Value]| {
            name.starts_with("rand") && list.iter().any(|value| value.as_integer() == Some(i64::MAX))
        };
        let mut machine = Machine::new(Some(&Ambient::FIXED));
        for (name, function) in FUNCTIONS.iter() {
            for list in lists.iter().filter(|list| function.signature.takes(list.len()) && !is_slow(name, list)) {
                machine.budget = Budget::default();
                let arguments = list.iter().map(|value| machine.budget.copy(value)).collect();
                let ended = catch_unwind(AssertUnwindSafe(|| function.call(arguments, &mut machine).is_ok()));
                assert!(ended.is_ok(), "{name} {:?}", list.iter().map(Value::to_text).collect::<Vec<_>>());
            }
        }
    }
}
