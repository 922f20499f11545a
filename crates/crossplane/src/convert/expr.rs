//! Expressions of Corbel's language, and how they are written.

use serde_json::{Value, json};

use crate::patch::ValueType;

/// Functions whose result can be absent although their arguments are there, or there although they are absent.
const SEE_ABSENCE: [&str; 9] = ["capture", "default", "dict", "eq", "if", "list", "lookup", "merge", "optional"];

#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub(super) form: Form,
    /// The type of its value, where that is known.
    pub(super) kind: Option<ValueType>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Literal(Value),
    Reference(Vec<String>),
    Text(Vec<Expr>),
    Call(&'static str, Vec<Expr>),
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.form == other.form
    }
}

impl Expr {
    pub(super) fn literal(value: impl Into<Value>) -> Self {
        let value = value.into();
        let kind = match &value {
            Value::Null => None,
            Value::Bool(_) => Some(ValueType::Bool),
            Value::Number(number) if number.is_f64() => Some(ValueType::Float),
            Value::Number(_) => Some(ValueType::Integer),
            Value::String(_) => Some(ValueType::String),
            Value::Array(_) => Some(ValueType::Array),
            Value::Object(_) => Some(ValueType::Object),
        };
        Self { form: Form::Literal(value), kind }
    }

    pub(super) fn reference<S: ToString>(fields: impl IntoIterator<Item = S>) -> Self {
        Self { form: Form::Reference(fields.into_iter().map(|field| field.to_string()).collect()), kind: None }
    }

    pub(super) fn call(function: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self { form: Form::Call(function, arguments.into_iter().collect()), kind: None }
    }

    /// The parts, written one after the other.
    pub(super) fn text(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut joined: Vec<Self> = Vec::new();
        let flat =
            parts.into_iter().flat_map(|part| if let Form::Text(inner) = part.form { inner } else { vec![part] });
        for part in flat.filter(|part| part.as_str() != Some("")) {
            match (joined.last_mut().map(|last| &mut last.form), part.as_str()) {
                (Some(Form::Literal(Value::String(before))), Some(text)) => before.push_str(text),
                _ => joined.push(part),
            }
        }
        match joined.len() {
            0 => Self::literal(""),
            1 => joined.remove(0).into_text(),
            _ => Self { form: Form::Text(joined), kind: Some(ValueType::String) },
        }
    }

    /// Whether all of `needs` are there.
    pub(super) fn all_present(needs: &[Self]) -> Self {
        Self::joined("and", needs.iter().map(|need| Self::call("present", [need.clone()])).collect())
    }

    /// A call of `and` or `or`, or else the only argument.
    pub(super) fn joined(function: &'static str, mut arguments: Vec<Self>) -> Self {
        if arguments.len() == 1 { arguments.remove(0) } else { Self::call(function, arguments) }
    }

    pub(super) fn of_kind(self, kind: impl Into<Option<ValueType>>) -> Self {
        Self { kind: kind.into(), ..self }
    }

    pub(super) fn into_text(self) -> Self {
        if self.kind == Some(ValueType::String) {
            self
        } else {
            Self::call("string", [self]).of_kind(ValueType::String)
        }
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        if let Form::Literal(value) = &self.form { value.as_str() } else { None }
    }

    /// A field of this value.
    pub(super) fn at(&self, fields: Vec<String>) -> Self {
        match &self.form {
            Form::Reference(own) => Self::reference(own.iter().cloned().chain(fields)),
            _ => self.looked_up(fields),
        }
    }

    /// The same, but absent rather than unknown where an object that exists lacks it.
    pub(super) fn looked_up(&self, fields: Vec<String>) -> Self {
        Self::call("lookup", [self.clone()].into_iter().chain(fields.into_iter().map(Self::literal)))
    }

    /// Whether it reads a resource, and so waits for what is missing.
    pub(super) fn waits(&self) -> bool {
        self.any(&|expr| matches!(&expr.form, Form::Reference(fields) if fields[0] == "resources"))
    }

    /// Whether it reads this resource.
    pub(super) fn reads(&self, resource: &str) -> bool {
        self.any(
            &|expr| matches!(&expr.form, Form::Reference(fields) if fields[0] == "resources" && fields[1] == resource),
        )
    }

    /// Whether this is there whenever `other` is.
    pub(super) fn is_implied_by(&self, other: &Self) -> bool {
        match (&self.form, &other.form) {
            (Form::Reference(own), Form::Reference(longer)) => longer.starts_with(own),
            _ => self == other,
        }
    }

    /// Whether this is absent exactly when one of `needs` is, so that `optional` and `default` can stand for `$if`.
    pub(super) fn follows(&self, needs: &[Self]) -> bool {
        needs.iter().all(|need| self.any(&|part| part == need)) && self.passes_absence_of(needs)
    }

    fn passes_absence_of(&self, needs: &[Self]) -> bool {
        let sees_absence = matches!(&self.form, Form::Call(function, _) if SEE_ABSENCE.contains(function));
        needs.contains(self) || !sees_absence && self.parts().iter().all(|part| part.passes_absence_of(needs))
    }

    fn parts(&self) -> &[Self] {
        if let Form::Text(parts) | Form::Call(_, parts) = &self.form { parts } else { &[] }
    }

    fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// The expression as a value of a template.
    pub(super) fn template(&self) -> Value {
        match &self.form {
            Form::Literal(Value::String(text)) if !text.contains("{{") => text.as_str().into(),
            Form::Literal(value @ (Value::String(_) | Value::Array(_) | Value::Object(_))) => {
                json!({"$literal": value})
            }
            Form::Literal(value) => value.clone(),
            _ => self.string().into(),
        }
    }

    /// The expression as a string of a template.
    pub(super) fn string(&self) -> String {
        let parts = if let Form::Text(parts) = &self.form { parts } else { std::slice::from_ref(self) };
        // Written from the end, since a brace or backslash needs escaping only for what follows it.
        let mut reversed = String::new();
        for part in parts.iter().rev() {
            let Some(text) = part.as_str() else {
                reversed.extend(format!("{{{{{}}}}}", part.source(false)).chars().rev());
                continue;
            };
            for character in text.chars().rev() {
                match character {
                    '{' if reversed.ends_with('{') => reversed.extend("{{string '{'}}".chars().rev()),
                    '\\' if reversed.ends_with("{{") => reversed.extend(r"{{string '\\'}}".chars().rev()),
                    _ => reversed.push(character),
                }
            }
        }
        reversed.chars().rev().collect()
    }

    fn source(&self, is_argument: bool) -> String {
        let (function, arguments) = match &self.form {
            Form::Literal(Value::String(text)) if is_argument => return quoted(text),
            Form::Literal(value) if is_argument => return value.to_string(),
            Form::Literal(_) => ("string", std::slice::from_ref(self)),
            Form::Reference(fields) => return fields.iter().map(|it| field(it)).collect::<Vec<_>>().join("."),
            Form::Text(parts) => ("concat", &parts[..]),
            Form::Call(function, arguments) => (*function, &arguments[..]),
        };
        let words: Vec<String> = arguments.iter().map(|argument| argument.source(true)).collect();
        let call = format!("{function} {}", words.join(" "));
        if is_argument { format!("({})", call.trim_end()) } else { call }
    }
}

fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' => r"\\".to_owned(),
        '\n' => r"\n".to_owned(),
        _ if character == '\'' || character.is_control() => format!(r"\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

fn field(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
        && name != "this";
    if is_plain { name.to_owned() } else { format!("[{name}]") }
}
