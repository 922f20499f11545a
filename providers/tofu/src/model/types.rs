//! One tree of types for attributes, nested attributes and blocks.

use std::collections::HashSet;

use serde_json::Value;

use super::names::camel_case;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Type {
    String,
    Number,
    Bool,
    /// Each value carries its own type.
    #[default]
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Block),
}

/// The fields of an object, in the order of their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Block(Vec<Field>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Field {
    /// The provider's name for it.
    pub(crate) name: String,
    /// Its name in `forProvider` and `atProvider`.
    pub(crate) key: String,
    /// The name of the field that refers to a Secret with its value.
    pub(crate) reference_key: String,
    pub(crate) of_type: Type,
    pub(crate) description: String,
    pub(crate) form: Form,
    pub(crate) is_required: bool,
    pub(crate) is_settable: bool,
    pub(crate) is_computed: bool,
    pub(crate) is_deprecated: bool,
    /// Sensitive or write-only.
    pub(crate) is_secret: bool,
    pub(crate) is_write_only: bool,
    /// Whether a value that is not secret may come from a Secret too.
    pub(crate) may_be_secret: bool,
}

/// How a field is written, and what stands for it when it is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Form {
    /// Null if left out.
    #[default]
    Attribute,
    /// A collection that is empty if left out.
    Blocks,
    /// The same with at most one item, which Kubernetes gets as an object.
    OneBlock,
    /// An object whose fields are null if it is left out.
    Group,
}

impl Type {
    /// Reads a type constraint, such as `["list", "string"]`.
    pub(crate) fn parse(constraint: &Value) -> Option<Self> {
        let inner = || Self::parse(&constraint[1]).map(Box::new);
        Some(match constraint.as_str().or(constraint[0].as_str())? {
            "string" => Self::String,
            "number" => Self::Number,
            "bool" => Self::Bool,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(inner()?),
            "set" => Self::Set(inner()?),
            "map" => Self::Map(inner()?),
            "tuple" => Self::Tuple(constraint[1].as_array()?.iter().map(Self::parse).collect::<Option<_>>()?),
            "object" => {
                let field = |(name, constraint): (&String, _)| {
                    let of_type = Self::parse(constraint)?;
                    Some(Field { name: name.clone(), of_type, is_settable: true, ..Field::default() })
                };
                Self::Object(Block::new(constraint[1].as_object()?.iter().map(field).collect::<Option<_>>()?))
            }
            _ => return None,
        })
    }

    /// The type of a collection's items.
    pub(crate) fn item(&self) -> Option<&Self> {
        match self {
            Self::List(item) | Self::Set(item) | Self::Map(item) => Some(item),
            _ => None,
        }
    }

    /// The fields of an object, or of the objects in a collection.
    pub(crate) fn block(&self) -> Option<&Block> {
        match self {
            Self::Object(block) => Some(block),
            other => other.item()?.block(),
        }
    }
}

impl Block {
    /// Gives the fields their keys. Of two that camel case would confuse, the later keeps the provider's spelling.
    pub(crate) fn new(mut fields: Vec<Field>) -> Self {
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        let mut taken = HashSet::new();
        let mut take =
            |wanted: String, otherwise: String| if taken.insert(wanted.clone()) { wanted } else { otherwise };
        for field in &mut fields {
            field.key = take(camel_case(&field.name), field.name.clone());
        }
        for field in &mut fields {
            field.reference_key = take(format!("{}SecretRef", field.key), format!("{}_SecretRef", field.name));
        }
        Self(fields)
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.0
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.0.binary_search_by(|field| field.name.as_str().cmp(name)).ok().map(|at| &self.0[at])
    }

    /// Providers often fail to call a credential sensitive, so any text of their config may come from a Secret.
    pub(crate) fn with_text_from_secrets(mut self) -> Self {
        self.0.iter_mut().for_each(|field| field.may_be_secret = field.of_type == Type::String);
        self
    }

    /// The older SDK calls every `id` optional, although none can be set.
    pub(crate) fn with_computed_id(mut self) -> Self {
        for field in self.0.iter_mut().filter(|field| field.name == "id" && field.is_computed) {
            field.is_settable = false;
        }
        self
    }
}

impl Field {
    /// The type as Kubernetes gets it.
    pub(crate) fn shown_type(&self) -> &Type {
        self.of_type.item().filter(|_| self.form == Form::OneBlock).unwrap_or(&self.of_type)
    }

    pub(crate) fn takes_reference(&self) -> bool {
        self.is_settable && (self.is_secret || self.may_be_secret)
    }

    pub(crate) fn takes_value(&self) -> bool {
        self.is_settable && !self.is_secret
    }

    /// Its name in `forProvider`.
    pub(crate) fn spec_key(&self) -> &str {
        if self.is_secret { &self.reference_key } else { &self.key }
    }
}
