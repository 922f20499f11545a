//! What is known of a value before any claim is.

use std::{borrow::Cow, collections::BTreeMap, rc::Rc};

use serde_json::Value;

use super::schemas::AS_TEXT;
use crate::{
    Diagnostic,
    eval::part_at,
    kinds::Kinds,
    schema::{INT_OR_STRING, PRESERVE_UNKNOWN, field_schema, items, properties, strings},
    syntax::Expr,
};

/// Beyond this many cases, only their JSON types are kept.
const CASES: usize = 256;

/// The values that an expression can have. With no case, it never has one.
#[derive(Clone, Default)]
pub(super) struct Type<'a> {
    pub(super) cases: Vec<Case<'a>>,
    /// What to report if the value is needed, for each way in which it can be absent.
    pub(super) absent: Vec<Diagnostic>,
    /// The `optional` or `$if` that can leave it out.
    pub(super) omitted: Option<&'a Expr>,
    /// Whether it is read from another object than the claim. Schemas mark nearly all fields of those as optional.
    pub(super) foreign: bool,
}

#[derive(Clone)]
pub(super) struct Case<'a> {
    pub(super) shape: Shape<'a>,
    /// The expression to blame.
    pub(super) origin: &'a Expr,
}

#[derive(Clone)]
pub(super) enum Shape<'a> {
    /// Of one of these types, with no telling which.
    Of(Kinds),
    Known(Cow<'a, Value>),
    /// Anything that this schema allows.
    Declared(&'a Value),
    /// The items as written. One stands for all that a loop or function makes.
    List(Rc<[Type<'a>]>),
    Map(Rc<Record<'a>>),
}

#[derive(Clone, Default)]
pub(super) struct Record<'a> {
    pub(super) fields: BTreeMap<String, Field<'a>>,
    /// The values under keys that are not known, if there can be any.
    pub(super) rest: Option<Type<'a>>,
}

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) value: Type<'a>,
    /// The expression to blame for its name.
    pub(super) key: &'a Expr,
    pub(super) optional: bool,
}

impl<'a> Type<'a> {
    pub(super) fn new(shape: Shape<'a>, origin: &'a Expr) -> Self {
        Self { cases: vec![Case { shape, origin }], ..Self::default() }
    }

    pub(super) fn of(kinds: Kinds, origin: &'a Expr) -> Self {
        Self::new(Shape::Of(kinds), origin)
    }

    pub(super) fn list_of(item: Self, origin: &'a Expr) -> Self {
        Self { foreign: item.foreign, ..Self::new(Shape::List([item].into()), origin) }
    }

    pub(super) fn map_of(value: Self, origin: &'a Expr) -> Self {
        let foreign = value.foreign;
        Self { foreign, ..Self::new(Shape::Map(Record { rest: Some(value), ..Record::default() }.into()), origin) }
    }

    pub(super) fn or(mut self, other: Self) -> Self {
        self.cases.extend(other.cases);
        if self.cases.len() > CASES {
            self.cases = vec![Case { shape: Shape::Of(self.kinds()), origin: self.cases[0].origin }];
        }
        self.absent.extend(other.absent);
        Self { omitted: self.omitted.or(other.omitted), foreign: self.foreign || other.foreign, ..self }
    }

    /// The same values, where there is one.
    pub(super) fn present(self) -> Self {
        Self { absent: Vec::new(), omitted: None, ..self }
    }

    pub(super) fn only(&self, keep: impl Fn(&Case<'a>) -> bool) -> Self {
        let cases = self.cases.iter().filter(|case| keep(case)).cloned().collect();
        Self { cases, foreign: self.foreign, ..Self::default() }
    }

    pub(super) fn kinds(&self) -> Kinds {
        self.cases.iter().fold(Kinds::NONE, |kinds, case| kinds.or(case.kinds()))
    }

    /// A case that is surely not of the wanted types.
    pub(super) fn misfit(&self, wanted: Kinds) -> Option<&Case<'a>> {
        self.cases.iter().find(|case| !case.kinds().overlaps(wanted) && case.kinds() != Kinds::NULL)
    }

    /// All the values that it can have, if they are known.
    pub(super) fn constants(&self) -> Option<Vec<&Value>> {
        let values: Option<Vec<&[Value]>> = self.cases.iter().map(Case::constants).collect();
        Some(values?.into_iter().flatten().collect())
    }

    /// The items of a list, or the values of a map.
    pub(super) fn items(&self) -> Self {
        let members = self.cases.iter().flat_map(|case| {
            let Record { fields, rest } = case.record().unwrap_or_default();
            case.items().into_iter().chain(fields.into_values().map(|field| field.value)).chain(rest)
        });
        let members: Self = members.collect();
        Self { foreign: self.foreign || members.foreign, ..members.present() }
    }

    /// One of its items, with no telling which. Where they differ in type, the author is trusted to pick the right one.
    pub(super) fn some_item(&self) -> Self {
        let items = self.items();
        match items.cases.iter().find(|case| case.kinds() != items.kinds()) {
            Some(case) => Self { foreign: items.foreign, ..Self::of(items.kinds(), case.origin) },
            None => items,
        }
    }

    /// The fields of all the cases that are maps.
    pub(super) fn record(&self) -> Record<'a> {
        let records: Vec<Record> = self.cases.iter().filter_map(Case::record).collect();
        let mut joined = Record::default();
        for (name, field) in records.iter().flat_map(|record| &record.fields) {
            let known = joined.fields.entry(name.clone()).or_insert(Field { value: Self::default(), ..*field });
            known.value = std::mem::take(&mut known.value).or(field.value.clone());
            known.optional |= field.optional || records.iter().any(|record| !record.fields.contains_key(name));
        }
        joined.rest = records.into_iter().filter_map(|record| record.rest).reduce(Self::or);
        joined
    }
}

impl FromIterator<Self> for Type<'_> {
    fn from_iter<I: IntoIterator<Item = Self>>(types: I) -> Self {
        types.into_iter().fold(Self::default(), Self::or)
    }
}

impl<'a> Case<'a> {
    pub(super) fn kinds(&self) -> Kinds {
        match &self.shape {
            Shape::Of(kinds) => *kinds,
            Shape::Known(value) => Kinds::of(value),
            Shape::Declared(schema) => declared_kinds(schema),
            Shape::List(_) => Kinds::LIST,
            Shape::Map(_) => Kinds::MAP,
        }
    }

    /// Its one value, or those of its `enum`.
    pub(super) fn constants(&self) -> Option<&[Value]> {
        match &self.shape {
            Shape::Known(value) => Some(std::slice::from_ref(value)),
            Shape::Declared(schema) => Some(items(&schema["enum"])).filter(|values| !values.is_empty()),
            _ => None,
        }
    }

    /// Nothing unless it can be a list.
    pub(super) fn items(&self) -> Vec<Type<'a>> {
        match &self.shape {
            _ if !self.kinds().overlaps(Kinds::LIST) => Vec::new(),
            Shape::List(items) => items.to_vec(),
            Shape::Known(list) => (0..items(list).len()).map(|at| self.known_part(list, &at.to_string())).collect(),
            Shape::Declared(schema) => vec![self.declared(&schema["items"])],
            _ => vec![Type::of(Kinds::ANY, self.origin)],
        }
    }

    /// Nothing unless it can be a map.
    pub(super) fn record(&self) -> Option<Record<'a>> {
        let (names, rest): (Vec<&str>, _) = match &self.shape {
            _ if !self.kinds().overlaps(Kinds::MAP) => return None,
            Shape::Map(record) => return Some(Record::clone(record)),
            Shape::Known(map) => (map.as_object()?.keys().map(String::as_str).collect(), None),
            Shape::Declared(schema) => (
                properties(schema).map(|(name, _)| name).collect(),
                is_open(schema).then(|| self.declared(&schema["additionalProperties"])),
            ),
            _ => (Vec::new(), Some(Type::of(Kinds::ANY, self.origin))),
        };
        let fields = names.into_iter().filter_map(|name| Some((name.to_owned(), self.field(name)?))).collect();
        Some(Record { fields, rest })
    }

    /// A field of a map or an item of a list, unless there surely is none.
    pub(super) fn field(&self, name: &str) -> Option<Field<'a>> {
        let field = |value: Type<'a>, optional: bool| Some(Field { value, key: self.origin, optional });
        let position = name.parse::<usize>().ok().filter(|_| self.kinds().overlaps(Kinds::LIST));
        match &self.shape {
            Shape::Known(value) => {
                let part = position.map_or_else(|| value.get(name), |position| value.get(position))?;
                field(self.known_part(value, name), part.is_null())
            }
            _ if position.is_some() => field(Type::new(self.shape.clone(), self.origin).some_item(), false),
            _ if !self.kinds().overlaps(Kinds::MAP) => None,
            Shape::Map(record) => record.fields.get(name).cloned().or_else(|| field(record.rest.clone()?, false)),
            Shape::Declared(schema) if self.kinds() == Kinds::MAP => match field_schema(schema, name) {
                Some(declared) => {
                    let is_required = strings(&schema["required"]).any(|required| required == name);
                    let has_default = !schema["properties"][name]["default"].is_null();
                    field(self.declared(declared), !has_default && (!is_required || declared["nullable"] == true))
                }
                None if is_open(schema) => field(Type::of(Kinds::ANY, self.origin), true),
                None => None,
            },
            _ => field(Type::of(Kinds::ANY, self.origin), false),
        }
    }

    fn declared(&self, schema: &'a Value) -> Type<'a> {
        Type::new(if schema.is_object() { Shape::Declared(schema) } else { Shape::Of(Kinds::ANY) }, self.origin)
    }

    fn known_part(&self, whole: &Cow<'a, Value>, name: &str) -> Type<'a> {
        part_at(whole, &[name]).map(|part| Type::new(Shape::Known(part), self.origin)).unwrap_or_default()
    }
}

/// The JSON types that a schema allows.
pub(super) fn declared_kinds(schema: &Value) -> Kinds {
    match schema["type"].as_str() {
        _ if schema[AS_TEXT] == true => Kinds::SCALAR,
        _ if schema[INT_OR_STRING] == true && schema["format"] == "quantity" => Kinds::NUMBER.or(Kinds::STRING),
        _ if schema[INT_OR_STRING] == true => Kinds::INTEGER.or(Kinds::STRING),
        Some("string") => Kinds::STRING,
        Some("integer") => Kinds::INTEGER,
        Some("number") => Kinds::NUMBER,
        Some("boolean") => Kinds::BOOLEAN,
        Some("array") => Kinds::LIST,
        Some("object") => Kinds::MAP,
        _ => Kinds::ANY,
    }
}

/// Whether a schema allows keys that it does not name.
pub(super) fn is_open(schema: &Value) -> bool {
    let others = &schema["additionalProperties"];
    schema[PRESERVE_UNKNOWN] == true || others.is_object() || *others == true || schema["type"].is_null()
}
