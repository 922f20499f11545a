//! Fits the type of a template to a schema.

use corbel_api::TypeRef;
use serde_json::Value;

use super::{
    Checker,
    types::{Case, Record, Shape, Type, declared_kinds, is_open},
};
use crate::{
    Diagnostic, FieldPath, Segment,
    functions::Form,
    kinds::Kinds,
    program::names::{self, Rule},
    schema::{EMBEDDED, field_schema, strings, unknown_field_help, violations},
    syntax::{Expr, ExprKind, Root},
};

/// The fields of a template's `metadata` that reach its child.
const METADATA: [&str; 6] = ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

impl<'a> Checker<'a> {
    pub(super) fn fit_object(&mut self, body: &Type<'a>, kind: &TypeRef) {
        let (mut record, schema) = (body.record(), self.schemas.of(kind));
        let mut ignored = |key: &Expr, field: &str, help: &str| {
            self.found.push(key.site.error(format!("`{field}` is ignored")).into_warning().with_help(help));
        };
        if let Some(status) = record.fields.remove("status") {
            ignored(status.key, "status", "remove it; the claim's own status is `spec.status` of the composition");
        }
        let metadata = record.fields.get("metadata").map(|metadata| metadata.value.record()).unwrap_or_default();
        let declared = &schema["properties"]["metadata"]["properties"];
        for (name, field) in &metadata.fields {
            if !METADATA.contains(&name.as_str()) && declared.get(name).is_some() && field.key.as_str().is_some() {
                ignored(field.key, &format!("metadata.{name}"), "remove it; a child without `name` gets a derived one");
            }
        }
        if let Some(case) = body.cases.first() {
            self.fit_record(case.origin, &record, schema, &FieldPath::root());
        }
    }

    /// `path` is the place in the child, for messages.
    pub(super) fn fit(&mut self, value: &Type<'a>, schema: &'a Value, path: &FieldPath) {
        let wanted = declared_kinds(schema);
        for case in &value.cases {
            let given = case.kinds();
            if !self.spend(1) || !schema.is_object() || given == Kinds::NULL {
                continue;
            }
            // A claim may hold whatever its schema allows, whereas other values are more exact than their types.
            let is_exact = matches!(case.shape, Shape::Declared(_)) && !value.foreign && given != Kinds::ANY;
            if !given.overlaps(wanted) || is_exact && !wanted.includes(given) {
                let subject =
                    if is_written_out(case.origin) { "is" } else { &format!("{} gives", case.origin.quoted()) };
                let help = conversion(case, wanted).unwrap_or_else(|| format!("write {wanted} here"));
                self.reject(case.origin, format!("`{path}` must be {wanted}, but {subject} {given}"), help);
            } else if given == Kinds::LIST {
                for (index, item) in case.items().into_iter().enumerate() {
                    self.fit(&Type { foreign: value.foreign, ..item }, &schema["items"], &path.index(index));
                }
            } else if let Some(mut record) = case.record().filter(|_| given == Kinds::MAP) {
                let values = record.fields.values_mut().map(|field| &mut field.value).chain(&mut record.rest);
                values.for_each(|inner| inner.foreign |= value.foreign);
                self.fit_record(case.origin, &record, schema, path);
            } else {
                self.fit_scalar(case, schema, path);
            }
        }
    }

    fn fit_record(&mut self, origin: &'a Expr, record: &Record<'a>, schema: &'a Value, path: &FieldPath) {
        let is_status = self.tolerates_absence;
        for (name, field) in &record.fields {
            let path = path.key(name);
            if is_label(&path) {
                self.found.extend(names::LABEL_KEY.violation(name, &field.key.site));
            }
            match field_schema(schema, name) {
                Some(declared) if schema[EMBEDDED] != true || name != "metadata" => {
                    self.fit(&field.value, declared, &path)
                }
                _ if is_open(schema) => {}
                _ if schema[EMBEDDED] == true && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {}
                _ => {
                    let help = match unknown_field_help(schema, name) {
                        help if is_status && !help.ends_with('?') => "declare it in the definition".to_owned(),
                        help => help,
                    };
                    self.reject(field.key, format!("unknown field `{path}`"), help);
                }
            }
        }
        if let Some(rest) = &record.rest {
            self.fit(rest, &schema["additionalProperties"], &path.key("KEY"));
        }
        let is_needed = |name: &&str| !is_status && schema["properties"][name]["default"].is_null();
        for name in strings(&schema["required"]).filter(is_needed) {
            let path = path.key(name);
            match record.fields.get(name).map(|field| field.value.omitted) {
                _ if record.rest.is_some() => {}
                None => self.reject(origin, format!("the required field `{path}` is missing"), format!("add `{name}`")),
                Some(Some(omission)) => {
                    let help = "give it a value in every case, with `default` or `$else`";
                    self.reject(omission, format!("this can leave out the required field `{path}`"), help);
                }
                Some(None) => {}
            }
        }
    }

    fn fit_scalar(&mut self, case: &Case<'a>, schema: &Value, path: &FieldPath) {
        let origin = case.origin;
        let is_plain_secret = matches!(origin.kind, ExprKind::Reference(Root::Connection(_), _))
            || origin.arguments_of(Form::GenerateSecret).is_some();
        if is_plain_secret && schema["format"] == "builtin-byte" {
            self.reject(origin, format!("`{path}` must be in base64"), "put it under `stringData`, or use `b64enc`");
        }
        for value in case.constants().unwrap_or_default().iter().filter(|value| !value.is_null()) {
            if let Some((rule, name)) = naming_rule(path).zip(value.as_str()) {
                self.found.extend(rule.violation(name, &origin.site));
            }
            for violation in violations(schema, value, path) {
                let message = match violation.message {
                    message if is_written_out(origin) => message,
                    message => format!("{} can give {value}, but {message}", origin.quoted()),
                };
                let help = violation.help.unwrap_or_else(|| "use a value that the kind's schema allows".to_owned());
                self.found
                    .push(Diagnostic { severity: violation.severity, ..origin.site.error(message).with_help(help) });
            }
        }
    }
}

fn is_written_out(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Map(_) | ExprKind::List(_)) || expr.site.text().is_none()
}

fn is_label(path: &FieldPath) -> bool {
    matches!(path.segments(), [.., Segment::Key(a), Segment::Key(b), _] if a == "metadata" && b == "labels")
}

fn naming_rule(path: &FieldPath) -> Option<&'static Rule> {
    match path.segments() {
        [Segment::Key(a), Segment::Key(b)] if a == "metadata" && b == "name" => Some(&names::OBJECT),
        [Segment::Key(a), Segment::Key(b)] if a == "metadata" && b == "namespace" => Some(&names::NAMESPACE),
        _ => is_label(path).then_some(&names::LABEL_VALUE),
    }
}

/// How to make one type of another, where there is a usual way.
pub(super) fn conversion(case: &Case, wanted: Kinds) -> Option<String> {
    let (given, is_literal) = (case.kinds(), matches!(case.origin.kind, ExprKind::Literal(_)));
    let spelt = case.origin.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let is_text_of_scalar = wanted.includes(Kinds::STRING) && Kinds::SCALAR.includes(given);
    let help = match wanted {
        _ if spelt.is_some_and(|value| wanted.includes(Kinds::of(&value))) => "remove the quotes",
        _ if matches!(case.origin.kind, ExprKind::Text(_)) => {
            "only a string that is exactly one expression keeps that value's type; remove the text around it"
        }
        _ if is_text_of_scalar && is_literal => "put it in quotes",
        _ if is_text_of_scalar => "convert it with `string`",
        _ if wanted.includes(Kinds::STRING) => {
            "pick one value of it, or write it as text with `toJson`, `$json` or `join`"
        }
        Kinds::INTEGER if Kinds::NUMBER.includes(given) => "round it with `floor`, `ceil` or `round`",
        Kinds::INTEGER | Kinds::NUMBER if given.includes(Kinds::STRING) && !is_literal => {
            "convert it with `int`, `number` or `quantity`, or map it to a number with `lookup`"
        }
        Kinds::BOOLEAN if !is_literal => "make a boolean of it, as with `eq` or `present`",
        Kinds::LIST if given == Kinds::MAP && is_written_out(case.origin) => "start each item with `- `",
        Kinds::LIST if given == Kinds::MAP => "take its `values`, or loop over it with `$each`",
        Kinds::LIST => "put it in a list, with `[…]` or `list`",
        Kinds::MAP if given == Kinds::LIST && is_written_out(case.origin) => {
            "remove the `- `, or give `$each` a `$key`"
        }
        _ => return None,
    };
    Some(help.to_owned())
}
