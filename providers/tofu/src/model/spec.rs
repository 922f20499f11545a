//! From `forProvider` to a provider's config value.

use std::fmt;

use serde_json::{Map, Value, json};

use super::{Block, Datum, Field, Form, Type};

/// One step of a path into a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A field, or a key of a map.
    Key(String),
    /// An item of a list.
    Index(usize),
}

/// Something wrong with a spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Misfit {
    /// Where, under `forProvider`. It is empty for the whole.
    pub path: Vec<Step>,
    /// What.
    pub message: String,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, step) in self.path.iter().enumerate() {
            match step {
                Step::Key(key) => write!(f, "{}{key}", if at == 0 { "" } else { "." })?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, "{}{}", if self.path.is_empty() { "" } else { ": " }, self.message)
    }
}

impl Misfit {
    fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into() }
    }

    fn under(mut self, step: Step) -> Self {
        self.path.insert(0, step);
        self
    }
}

/// A spec, as a provider takes it.
pub(crate) struct Given {
    /// Every field is in it. A value whose Secret is missing is unknown.
    pub(crate) config: Datum,
    /// The references to Secrets that gave no value.
    pub(crate) missing: Vec<Value>,
}

pub(crate) struct Reader<'a> {
    secret: &'a dyn Fn(&Value) -> Option<String>,
    is_unknown: fn(&Value) -> bool,
    missing: Vec<Value>,
}

impl<'a> Reader<'a> {
    /// `secret` gives the value that a reference leads to.
    pub(crate) fn new(secret: &'a dyn Fn(&Value) -> Option<String>) -> Self {
        Self { secret, is_unknown: |_| false, missing: Vec::new() }
    }

    pub(crate) fn without_secrets() -> Self {
        Self::new(&|_| None)
    }

    /// Takes the values for which `is_unknown` holds as not known yet.
    pub(crate) fn with_unknowns(self, is_unknown: fn(&Value) -> bool) -> Self {
        Self { is_unknown, ..self }
    }

    pub(crate) fn read(mut self, block: &Block, spec: &Value) -> Result<Given, Misfit> {
        let config = match spec {
            _ if (self.is_unknown)(spec) => Datum::Unknown,
            Value::Object(fields) => self.object(block, fields)?,
            Value::Null => self.object(block, &Map::new())?,
            _ => return Err(Misfit::new("must be an object")),
        };
        Ok(Given { config: config.sorted(block), missing: self.missing })
    }

    fn object(&mut self, block: &Block, given: &Map<String, Value>) -> Result<Datum, Misfit> {
        let takes = |field: &Field, key: &String| {
            field.takes_value() && field.key == *key || field.takes_reference() && field.reference_key == *key
        };
        if let Some(key) = given.keys().find(|key| !block.fields().iter().any(|field| takes(field, key))) {
            return Err(Misfit::new("there is no such field").under(Step::Key(key.clone())));
        }
        let fields = block.fields().iter().map(|field| Ok((field.name.clone(), self.field(field, given)?)));
        fields.collect::<Result<_, _>>().map(Datum::Map)
    }

    fn field(&mut self, field: &Field, given: &Map<String, Value>) -> Result<Datum, Misfit> {
        let get = |key: &String| given.get(key).filter(|value| !value.is_null());
        let under = |key: &String, misfit: Misfit| misfit.under(Step::Key(key.clone()));
        match (get(&field.key), get(&field.reference_key)) {
            (Some(_), Some(_)) => Err(under(&field.key, Misfit::new(format!("{} is given too", field.reference_key)))),
            (Some(value), None) => self.given(field, value).map_err(|misfit| under(&field.key, misfit)),
            (None, Some(reference)) => self.referred(field, reference).map_err(|it| under(&field.reference_key, it)),
            (None, None) => match (field.form, &field.of_type) {
                (Form::Attribute, _) => Ok(Datum::Null),
                (Form::Group, Type::Object(block)) => self.object(block, &Map::new()),
                (_, Type::Map(_)) => Ok(Datum::Map([].into())),
                _ => Ok(Datum::List(Vec::new())),
            },
        }
    }

    fn given(&mut self, field: &Field, value: &Value) -> Result<Datum, Misfit> {
        Ok(match self.value(field.shown_type(), value)? {
            item if field.form == Form::OneBlock && item != Datum::Unknown => Datum::List(vec![item]),
            other => other,
        })
    }

    /// A Secret holds text as it is, and anything else as JSON.
    fn referred(&mut self, field: &Field, reference: &Value) -> Result<Datum, Misfit> {
        match (self.secret)(reference) {
            None => {
                self.missing.push(reference.clone());
                Ok(Datum::Unknown)
            }
            Some(text) if field.of_type == Type::String => Ok(Datum::Text(text)),
            // Any detail of what is wrong could quote the value.
            Some(text) => (serde_json::from_str(&text).ok())
                .and_then(|value| self.given(field, &value).ok())
                .ok_or_else(|| Misfit::new("the Secret must hold JSON of this field's type")),
        }
    }

    fn value(&mut self, of_type: &Type, value: &Value) -> Result<Datum, Misfit> {
        Ok(match (of_type, value) {
            _ if (self.is_unknown)(value) => Datum::Unknown,
            (_, Value::Null) => Datum::Null,
            (Type::Dynamic, _) => {
                let (constraint, value) = self.dynamic(value);
                Datum::Typed(constraint, value.into())
            }
            (Type::String, Value::String(text)) => Datum::Text(text.clone()),
            (Type::Number, Value::Number(number)) => Datum::number(number.clone()),
            (Type::Bool, Value::Bool(flag)) => Datum::Bool(*flag),
            (Type::List(item) | Type::Set(item), Value::Array(items)) => {
                self.items(std::iter::repeat(&**item), items)?
            }
            (Type::Tuple(types), Value::Array(items)) if types.len() == items.len() => {
                self.items(types.iter(), items)?
            }
            (Type::Map(item), Value::Object(entries)) => {
                let entries = entries.iter().map(|(key, value)| {
                    Ok((key.clone(), self.value(item, value).map_err(|it| it.under(Step::Key(key.clone())))?))
                });
                Datum::Map(entries.collect::<Result<_, _>>()?)
            }
            (Type::Object(block), Value::Object(fields)) => self.object(block, fields)?,
            (Type::String, _) => return Err(Misfit::new("must be text")),
            (Type::Number, _) => return Err(Misfit::new("must be a number")),
            (Type::Bool, _) => return Err(Misfit::new("must be true or false")),
            (Type::List(_) | Type::Set(_), _) => return Err(Misfit::new("must be a list")),
            (Type::Tuple(types), _) => return Err(Misfit::new(format!("must be a list of {}", types.len()))),
            (Type::Map(_) | Type::Object(_), _) => return Err(Misfit::new("must be an object")),
        })
    }

    fn items<'t>(&mut self, types: impl Iterator<Item = &'t Type>, items: &[Value]) -> Result<Datum, Misfit> {
        let items = types.zip(items).enumerate();
        let items = items.map(|(at, (of_type, it))| self.value(of_type, it).map_err(|it| it.under(Step::Index(at))));
        items.collect::<Result<_, _>>().map(Datum::List)
    }

    /// A value, with the type that it would have as a literal in OpenTofu's language.
    fn dynamic(&self, value: &Value) -> (Value, Datum) {
        match value {
            _ if (self.is_unknown)(value) => (json!("dynamic"), Datum::Unknown),
            Value::Null => (json!("dynamic"), Datum::Null),
            Value::Bool(flag) => (json!("bool"), Datum::Bool(*flag)),
            Value::Number(number) => (json!("number"), Datum::number(number.clone())),
            Value::String(text) => (json!("string"), Datum::Text(text.clone())),
            Value::Array(items) => {
                let (types, items): (Vec<_>, _) = items.iter().map(|item| self.dynamic(item)).unzip();
                (json!(["tuple", types]), Datum::List(items))
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    let (constraint, value) = self.dynamic(value);
                    ((key.clone(), constraint), (key.clone(), value))
                });
                let (types, entries): (Map<_, _>, _) = entries.unzip();
                (json!(["object", types]), Datum::Map(entries))
            }
        }
    }
}

/// The path under `forProvider` of what a provider points at, as far as the spec has it.
pub(crate) fn path_in_spec(block: &Block, path: &[Step]) -> Vec<Step> {
    let Some((Step::Key(name), mut rest)) = path.split_first() else { return Vec::new() };
    let Some(field) = block.field(name) else { return Vec::new() };
    let mut found = vec![Step::Key(field.spec_key().to_owned())];
    if let (Some(_), Some((step, after))) = (field.of_type.item(), rest.split_first()) {
        found.extend((field.form != Form::OneBlock).then(|| step.clone()));
        rest = after;
    }
    if field.is_secret || matches!(field.of_type, Type::Set(_)) && field.form != Form::OneBlock {
        found.truncate(1);
    } else if let Some(block) = field.of_type.block() {
        found.extend(path_in_spec(block, rest));
    }
    found
}
