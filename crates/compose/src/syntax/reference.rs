//! Resolves paths such as `resources.subnets.status`, and calls of functions.

use serde_json::Value;

use super::{Expr, ExprKind, Parser, Root, Site, Variable};
use crate::{
    diagnostic::{choose_from, did_you_mean},
    functions::{self, Form},
};

const ROOTS: [&str; 5] = ["claim", "values", "lookups", "resources", "connections"];

/// The fields of `a.b.[c.d]`.
pub(crate) fn split_path(path: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut rest = path;
    while !rest.is_empty() {
        let (field, after) = match rest.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
            Some((field, after)) => (field, after.strip_prefix('.').unwrap_or(after)),
            None => rest.split_once('.').unwrap_or((rest, "")),
        };
        fields.push(field.to_owned());
        rest = after;
    }
    fields
}

impl Parser<'_> {
    pub(super) fn reference(&mut self, path: &str, site: &Site) -> Expr {
        if path.starts_with("../") || path.starts_with("@root") {
            let help = "every root is in scope everywhere; reach an outer loop's item by naming it with `as |name|`";
            return self.reject(site, "`../` and `@root` are not used here", help);
        }
        if path.split('[').any(|part| part.rsplit(']').next().is_some_and(|bare| bare.contains('/'))) {
            let help = "put such a key in brackets, as in `metadata.labels.[app.kubernetes.io/name]`";
            return self.reject(site, format!("`{path}` has a `/` outside brackets"), help);
        }
        let mut fields = split_path(path);
        let first = if fields.is_empty() { String::new() } else { fields.remove(0) };
        let root = match (first.as_str(), self.variable(&first), self.own) {
            (_, Some(variable), _) => variable,
            ("claim", ..) => Root::Claim,
            ("values", ..) => Root::Values,
            ("self", _, Some(own)) => Root::Own(own),
            ("lookups" | "resources" | "connections", ..) => return self.named_reference(&first, fields, site),
            _ => return self.unknown_root(&first, path, site),
        };
        site.expr(ExprKind::Reference(root, fields))
    }

    fn variable(&self, name: &str) -> Option<Root> {
        let innermost = self.loops.len().checked_sub(1)?;
        let variable = match name {
            "" => return None,
            "this" => Variable::Item,
            "@index" | "@key" => Variable::Index,
            "@first" => Variable::First,
            "@last" => Variable::Last,
            _ => {
                let depth = self.loops.iter().rposition(|names| names.iter().any(|bound| bound == name))?;
                let variable = if self.loops[depth][0] == name { Variable::Item } else { Variable::Index };
                return Some(Root::Loop(depth, variable));
            }
        };
        Some(Root::Loop(innermost, variable))
    }

    fn named_reference(&mut self, root: &str, mut fields: Vec<String>, site: &Site) -> Expr {
        let spec = self.spec;
        let (noun, names): (&str, Vec<&str>) = match root {
            "lookups" => ("lookup", spec.lookups.keys().map(String::as_str).collect()),
            _ => ("resource", spec.resources.iter().map(|resource| resource.name.as_str()).collect()),
        };
        if fields.is_empty() {
            return self.reject(site, format!("`{root}` needs a {noun}'s name"), format!("write `{root}.NAME`"));
        }
        let name = fields.remove(0);
        let Some(position) = names.iter().position(|known| *known == name) else {
            return self.reject(site, format!("there is no {noun} `{name}`"), choose_from(&name, names));
        };
        let root = match root {
            "lookups" => Root::Lookup(position),
            "resources" => Root::Resource(position),
            _ => Root::Connection(position),
        };
        site.expr(ExprKind::Reference(root, fields))
    }

    fn unknown_root(&mut self, name: &str, path: &str, site: &Site) -> Expr {
        let help = match name {
            "spec" | "metadata" | "status" => format!("did you mean `claim.{path}`?"),
            "self" => "`self` exists only in `readyWhen`".to_owned(),
            "item" | "index" | "this" if self.loops.is_empty() => {
                format!("`{name}` exists only under `forEach`, `$each` and `#each`")
            }
            _ if self.spec.resources.iter().any(|resource| resource.name == name) => {
                format!("did you mean `resources.{path}`?")
            }
            _ if self.spec.values.contains_key(name) => format!("did you mean `values.{path}`?"),
            _ if let Some(function) = functions::find(name) => format!("the function is called as {function}"),
            _ => {
                let variables = self.loops.iter().flatten().map(String::as_str).filter(|name| !name.is_empty());
                let roots = choose_from(name, ROOTS.into_iter().chain(variables));
                if roots.ends_with('?') { roots } else { format!("put text in quotes, or {roots}") }
            }
        };
        self.reject(site, format!("`{name}` is not defined"), help)
    }

    /// Whether a loop's variables may have these names.
    pub(super) fn check_variables(&mut self, names: &[&str], site: &Site) {
        for name in names {
            let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(char::is_alphanumeric);
            if !is_word || ROOTS.contains(name) || ["self", "this", "true", "false", "null"].contains(name) {
                let help = "use a word of letters and digits that is not a root's name";
                self.reject(site, format!("`{name}` cannot name a loop's variable"), help);
            }
        }
    }

    pub(super) fn call(&mut self, name: &str, arguments: Vec<Expr>, site: &Site) -> Expr {
        let Some(function) = functions::find(name) else {
            let help = did_you_mean(name, functions::all().map(|function| function.name));
            let help = help.unwrap_or_else(|| "docs/reference/language.md lists the functions".to_owned());
            return self.reject(site, format!("there is no function `{name}`"), help);
        };
        let unpaired = function.form() == Some(Form::Dict) && !arguments.len().is_multiple_of(2);
        if unpaired || !function.takes(arguments.len()) {
            let count = if arguments.len() == 1 { "1 argument" } else { &format!("{} arguments", arguments.len()) };
            let help = format!("write {function}, with parentheses around a call that is an argument");
            return self.reject(site, format!("`{name}` cannot take {count}"), help);
        }
        let mut arguments = arguments.into_iter();
        site.expr(match function.form() {
            Some(Form::List) => ExprKind::List(arguments.collect()),
            Some(Form::Dict) => ExprKind::Map(std::iter::from_fn(|| arguments.next().zip(arguments.next())).collect()),
            Some(Form::If) => match (arguments.next(), arguments.next(), arguments.next()) {
                (Some(condition), Some(then), otherwise) => self.branch(condition, then, otherwise),
                _ => ExprKind::Invalid,
            },
            _ => ExprKind::Call(function, arguments.collect()),
        })
    }

    pub(super) fn branch(&mut self, condition: Expr, then: Expr, otherwise: Option<Expr>) -> ExprKind {
        let condition = Box::new(self.condition(condition));
        ExprKind::If { condition, then: Box::new(then), otherwise: otherwise.map(Box::new) }
    }

    /// One condition, or a list of conditions that must all hold.
    pub(crate) fn conditions(&mut self, written: Expr) -> Expr {
        match written.kind {
            ExprKind::List(parts) if !parts.is_empty() && written.site.text().is_none() => {
                let mut parts: Vec<Expr> = parts.into_iter().map(|part| self.condition(part)).collect();
                if parts.len() == 1 { parts.remove(0) } else { self.call("and", parts, &written.site) }
            }
            _ => self.condition(written),
        }
    }

    /// Rejects a condition that is true whatever the claim says, as text and trees are.
    fn condition(&mut self, condition: Expr) -> Expr {
        let is_text = |expr: &Expr| matches!(expr.kind, ExprKind::Text(_)) || expr.as_str().is_some();
        let is_tree = matches!(condition.kind, ExprKind::Map(_) | ExprKind::List(_));
        let spells_false = matches!(&condition.kind, ExprKind::If { then, otherwise, .. }
            if [Some(then), otherwise.as_ref()].into_iter().flatten().any(|arm| arm.as_str() == Some("false")));
        if is_text(&condition) || is_tree || spells_false {
            let help = r#"write exactly one expression, such as "{{eq claim.spec.size 'large'}}""#;
            return self.reject(&condition.site, "this condition is text or a tree, which always counts as true", help);
        }
        condition
    }

    /// Rejects something to loop over that is neither a list nor a map.
    pub(crate) fn collection(&mut self, over: Expr) -> Expr {
        match &over.kind {
            ExprKind::Text(_) | ExprKind::Literal(Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
                let help =
                    r#"write a list, or exactly one expression, such as "{{claim.spec.zones}}" or "{{range 3}}""#;
                self.reject(&over.site, "a loop needs a list or a map", help)
            }
            _ => over,
        }
    }
}
