//! `x-kubernetes-validations`: compiling the rules, and running them.

use std::{collections::HashMap, sync::LazyLock, thread};

use kube_core::cel::{
    CompilationError, ErrorKind, Validator,
    cel::{
        self, Context, Program,
        common::ast::{EntryExpr, Expr},
    },
    compile_schema,
};
use serde_json::{Value, json};

use super::{EMBEDDED, PRESERVE_UNKNOWN, RULES, RuleFilter, field_schema, items, properties, subject};
use crate::{Diagnostic, FieldPath, diagnostic::choose_from};

/// The parser recurses without a limit, so longer rules are left to the API server.
const LONGEST_RULE: usize = 2000;
const DEEPEST_RULE: usize = 16;
const STACK_BYTES: usize = 256 << 20;

/// The variables, type names and function namespaces of Kubernetes' CEL.
const KNOWN_NAMES: [&str; 25] = [
    "self",
    "oldSelf",
    "base64",
    "bool",
    "bytes",
    "cidr",
    "double",
    "dyn",
    "format",
    "google",
    "int",
    "ip",
    "kubernetes",
    "list",
    "lists",
    "map",
    "math",
    "net",
    "null_type",
    "optional",
    "sets",
    "string",
    "strings",
    "type",
    "uint",
];
/// How the calls that bind variables start.
const BINDERS: [&str; 9] =
    [".all", ".bind", ".exists", ".filter", ".map", ".optFlatMap", ".optMap", ".sortBy", ".transform"];

static VALIDATOR: LazyLock<Validator> = LazyLock::new(Validator::new);

/// Runs the rules that apply when `value` is created.
pub(super) fn evaluate(
    schema: &Value,
    value: &Value,
    path: &FieldPath,
    runs: RuleFilter<'_>,
    found: &mut Vec<Diagnostic>,
) {
    if value.is_null() {
        return;
    }
    for rule in items(&schema[RULES]).iter().filter(|it| runs(it["rule"].as_str().unwrap_or_default(), path, value)) {
        found.extend(on_large_stack(|| run(rule, schema, value, path)).unwrap_or_else(|| Some(unchecked(rule, path))));
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        if let Some(schema) = field_schema(schema, name) {
            evaluate(schema, field, &path.key(name), runs, found);
        }
    }
    for (index, item) in items(value).iter().enumerate() {
        evaluate(&schema["items"], item, &path.index(index), runs, found);
    }
}

fn run(rule: &Value, schema: &Value, value: &Value, path: &FieldPath) -> Option<Diagnostic> {
    if is_beyond_parser(rule) {
        return Some(unchecked(rule, path));
    }
    // The schema tells CEL which maps are objects and which strings are times.
    let mut alone = without_rules(schema);
    alone[RULES] = json!([rule]);
    let error = VALIDATOR.validate(&alone, value, None).err()?.into_iter().next()?;
    match error.kind {
        ErrorKind::ValidationFailure => {}
        // These fail a rule in the API server too. Other errors may be gaps in this implementation.
        ErrorKind::EvaluationError
            if ["No such key", "by zero", "out of bounds"].iter().any(|cause| error.message.contains(cause)) => {}
        _ => return Some(unchecked(rule, path)),
    }
    let fields = rule["fieldPath"].as_str().unwrap_or_default().split(['.', '[', ']', '\'']);
    let path = fields.filter(|field| !field.is_empty()).fold(path.clone(), |path, field| path.key(field));
    let mistake = Diagnostic::error(path.clone(), format!("{} is invalid: {}", subject(&path), error.message));
    Some(mistake.with_help(format!("the rule is `{}`", error.rule.trim())))
}

/// The message of a rule on `oldSelf` that an update breaks.
pub(super) fn broken_transition(rule: &Value, schema: &Value, old: &Value, new: &Value) -> Option<String> {
    if is_beyond_parser(rule) || !rule["rule"].as_str()?.contains("oldSelf") {
        return None;
    }
    let mut alone = without_rules(schema);
    alone[RULES] = json!([rule]);
    let error = on_large_stack(|| VALIDATOR.validate(&alone, new, Some(old)).err()?.into_iter().next())??;
    matches!(error.kind, ErrorKind::ValidationFailure).then_some(error.message)
}

/// Why a CEL condition has no answer.
#[derive(Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// It cannot be read, whatever the data.
    Unreadable(String),
    /// It fails on this data, as on a field that is missing.
    Failed,
}

/// Whether a CEL condition holds. Each field of `variables` is a variable.
pub fn holds(condition: &str, variables: &Value) -> Result<bool, Unanswered> {
    if is_beyond_parser(&json!({"rule": condition})) {
        return Err(Unanswered::Unreadable("it is too long, too deep, or has `?`, `!!` or `--`".to_owned()));
    }
    let run = || {
        let program = Program::compile(condition).map_err(|error| {
            let cause = error.to_string();
            Unanswered::Unreadable(cause.lines().next().unwrap_or_default().replace("ERROR: <input>:", ""))
        })?;
        let mut context = Context::default();
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        match program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            _ => Err(Unanswered::Failed),
        }
    };
    on_large_stack(run).unwrap_or_else(|| Err(Unanswered::Unreadable("its syntax is wrong".to_owned())))
}

/// The crate's own conversion would make unsigned integers, which cannot be added to signed ones.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn unchecked(rule: &Value, path: &FieldPath) -> Diagnostic {
    let message = format!("the rule {} on {} cannot be run offline", rule["rule"], subject(path));
    Diagnostic::warning(path.clone(), message).at_key().with_help("only the API server will enforce it")
}

/// The parser needs more stack than a worker thread has, even for a rule of modest depth. `None` if it panicked.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    thread::scope(|scope| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join().ok())
}

fn without_rules(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let kept = keywords.iter().filter(|(keyword, _)| *keyword != RULES).map(|(keyword, value)| {
        let value = match keyword.as_str() {
            "properties" => properties(schema).map(|(name, field)| (name, without_rules(field))).collect(),
            "items" | "additionalProperties" => without_rules(value),
            _ => value.clone(),
        };
        (keyword, value)
    });
    kept.collect()
}

/// Whether a rule is too large for the parser, or has optional syntax, which it lacks, or a double negation, which it
/// reads as a single one.
fn is_beyond_parser(rule: &Value) -> bool {
    ["rule", "messageExpression"].iter().filter_map(|field| rule[field].as_str()).any(|source| {
        let mut depths = source.bytes().scan(0usize, |depth, byte| {
            *depth = (*depth + usize::from(b"([{".contains(&byte))).saturating_sub(usize::from(b")]}".contains(&byte)));
            Some(*depth)
        });
        source.len() > LONGEST_RULE
            || depths.any(|depth| depth > DEEPEST_RULE)
            || [".?", "[?", "{?", "!!", "--"].iter().any(|syntax| source.contains(syntax))
    })
}

/// Checks that the rules on one node of a schema parse, and name only fields that the node has.
pub(super) fn check_rules(schema: &Value, path: &FieldPath, is_root: bool, found: &mut Vec<Diagnostic>) {
    for (index, rule) in items(&schema[RULES]).iter().enumerate().filter(|(_, rule)| !is_beyond_parser(rule)) {
        on_large_stack(|| check_rule(rule, schema, &path.key(RULES).index(index), is_root, found));
    }
}

fn check_rule(rule: &Value, schema: &Value, path: &FieldPath, is_root: bool, found: &mut Vec<Diagnostic>) {
    let (field, cause) = match compile_schema(&json!({RULES: [rule]})).validations.pop() {
        Some(Ok(compiled)) => {
            let is_closed = !BINDERS.iter().any(|call| compiled.rule.rule.contains(call));
            let mut references = References { schema, is_root, is_closed, path: path.key("rule"), found };
            references.resolve(&compiled.program.expression().expr);
            return;
        }
        Some(Err(CompilationError::Parse { source, .. })) => ("rule", source.to_string()),
        Some(Err(CompilationError::MessageExpressionParse { source, .. })) => ("messageExpression", source.to_string()),
        _ => return,
    };
    let cause = cause.lines().next().unwrap_or_default().trim_start_matches("ERROR: <input>:");
    found.push(Diagnostic::error(path.key(field), format!("this is not valid CEL: {cause}")));
}

struct References<'a> {
    schema: &'a Value,
    is_root: bool,
    /// Whether the rule binds no variables of its own.
    is_closed: bool,
    path: FieldPath,
    found: &'a mut Vec<Diagnostic>,
}

impl<'a> References<'a> {
    /// Reports unknown fields under `expression`, and returns its schema if it is a chain of fields from `self`.
    fn resolve(&mut self, expression: &Expr) -> Option<&'a Value> {
        let operands = match expression {
            Expr::Ident(name) if self.is_closed && !KNOWN_NAMES.contains(&name.as_str()) => {
                let unknown =
                    Diagnostic::error(self.path.clone(), format!("the rule reads an unknown variable `{name}`"));
                self.found.push(unknown.with_help("the value that a rule stands on is `self`"));
                return None;
            }
            Expr::Ident(name) => return matches!(name.as_str(), "self" | "oldSelf").then_some(self.schema),
            Expr::Select(select) => {
                let parent = self.resolve(&select.operand.expr)?;
                return self.field(parent, &select.field);
            }
            Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
            Expr::Comprehension(each) => vec![&each.iter_range, &each.loop_step],
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => {
                let values = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => &entry.value,
                    EntryExpr::StructField(field) => &field.value,
                });
                values.collect()
            }
            _ => Vec::new(),
        };
        for operand in operands {
            self.resolve(&operand.expr);
        }
        None
    }

    fn field(&mut self, parent: &'a Value, name: &str) -> Option<&'a Value> {
        let is_object = parent[EMBEDDED] == true || self.is_root && std::ptr::eq(parent, self.schema);
        let is_implicit = is_object && matches!(name, "apiVersion" | "kind" | "metadata");
        // Names that CEL cannot spell are escaped with double underscores.
        let is_open = parent[PRESERVE_UNKNOWN] == true || parent["additionalProperties"] == true;
        if is_implicit || is_open || name.contains("__") || parent["type"] != "object" {
            return None;
        }
        let field = field_schema(parent, name);
        if field.is_none() {
            let unknown = Diagnostic::error(self.path.clone(), format!("the rule reads an unknown field `{name}`"));
            self.found.push(unknown.with_help(choose_from(name, properties(parent).map(|(name, _)| name))));
        }
        field
    }
}
