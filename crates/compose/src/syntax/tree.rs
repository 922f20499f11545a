//! Parses YAML trees and their `$` forms.

use serde_json::{Map, Value};

use super::{Each, Expr, ExprKind, Parser, Site, Yields};
use crate::{FieldPath, diagnostic::choose_from, limits};

/// Each form's key, and the keys that belong to it. Where a map has several forms, the earlier holds the later,
/// but an `$if` that reads none of the loop's variables holds the loop.
const FORMS: [(&str, &[&str]); 5] = [
    ("$each", &["$as", "$key", "$do"]),
    ("$if", &["$then", "$else"]),
    ("$merge", &[]),
    ("$json", &[]),
    ("$literal", &[]),
];

/// The entries of a map that no form has taken yet.
struct Entries<'v> {
    left: Vec<(&'v str, &'v Value)>,
    site: Site,
}

impl<'v> Entries<'v> {
    fn get(&self, key: &str) -> Option<&'v Value> {
        self.left.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// The names under `$as`.
    fn variables(&self) -> Vec<&'v str> {
        let listed = self.get("$as").map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        listed.unwrap_or_default().iter().map(|name| name.as_str().unwrap_or_default()).collect()
    }

    fn take(&mut self, key: &str) -> Option<(&'v Value, FieldPath)> {
        let position = self.left.iter().position(|(name, _)| *name == key)?;
        Some((self.left.remove(position).1, self.site.path.key(key)))
    }
}

impl Parser<'_> {
    pub(crate) fn tree(&mut self, value: &Value, path: FieldPath) -> Expr {
        if path.segments().len() > limits::TREE_DEPTH {
            let message = format!("maps and lists nest more than {} deep", limits::TREE_DEPTH);
            return self.reject(&Site::value(path), message, "put a deep, fixed tree under `$literal`");
        }
        match value {
            Value::Object(fields) => self.map(fields, path),
            Value::String(text) => self.string(text, Site::value(path)),
            Value::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| self.tree(item, path.index(index))).collect();
                Site::value(path).expr(ExprKind::List(items))
            }
            _ => Site::value(path).expr(ExprKind::Literal(value.clone())),
        }
    }

    pub(crate) fn map(&mut self, fields: &Map<String, Value>, path: FieldPath) -> Expr {
        let left = fields.iter().map(|(key, value)| (key.as_str(), value)).collect();
        self.form(Entries { left, site: Site::value(path) })
    }

    fn form(&mut self, mut entries: Entries) -> Expr {
        let site = entries.site.clone();
        let guards_loop = entries.get("$each").is_some()
            && entries.get("$then").is_none()
            && entries.get("$if").is_some_and(|condition| !self.reads_loop(condition, &entries.variables()));
        if !guards_loop && let Some((over, path)) = entries.take("$each") {
            let over = self.tree(over, path);
            self.each(over, entries)
        } else if let Some(condition) = entries.take("$if") {
            self.conditional(condition, "$then", entries)
        } else if let Some((layers, path)) = entries.take("$merge") {
            let mut layers = match self.tree(layers, path) {
                Expr { kind: ExprKind::List(layers), .. } if layers.iter().all(|layer| !layer.is_spliced()) => layers,
                layer => vec![layer],
            };
            layers.push(self.form(entries));
            self.call("merge", layers, &site)
        } else if let Some((value, path)) = entries.take("$json") {
            self.alone("$json", &entries);
            let value = self.tree(value, path);
            self.call("toJson", vec![value], &site)
        } else if let Some((value, path)) = entries.take("$literal") {
            self.alone("$literal", &entries);
            Site::value(path).expr(ExprKind::Literal(value.clone()))
        } else {
            let entry = |(key, value)| (self.key(key, site.path.key(key)), self.tree(value, site.path.key(key)));
            site.expr(ExprKind::Map(entries.left.into_iter().map(entry).collect()))
        }
    }

    fn conditional(&mut self, (condition, path): (&Value, FieldPath), body_key: &str, mut entries: Entries) -> Expr {
        let condition = self.tree(condition, path);
        let (site, condition) = (entries.site.clone(), self.conditions(condition));
        let otherwise = entries.take("$else").map(|(value, path)| self.tree(value, path));
        let then = self.body("$if", body_key, entries);
        site.expr(self.branch(condition, then, otherwise))
    }

    fn each(&mut self, over: Expr, mut entries: Entries) -> Expr {
        let site = entries.site.clone();
        let over = self.collection(over);
        let names = entries.variables();
        if let Some((_, path)) = entries.take("$as") {
            let site = Site::value(path);
            if !(1..=2).contains(&names.len()) {
                self.reject(&site, "`$as` names the item, or the item and its index", "write `port` or `[port, i]`");
            }
            self.check_variables(&names, &site);
        }
        self.in_loop(&names, |parser| {
            let yields = entries.take("$key").map_or(Yields::List, |(key, path)| Yields::Map(parser.tree(key, path)));
            let body = match entries.get("$do").and_then(|_| entries.take("$if")) {
                Some(filter) => parser.conditional(filter, "$do", entries),
                None => parser.body("$each", "$do", entries),
            };
            site.expr(ExprKind::Each(Box::new(Each { over, body, yields })))
        })
    }

    /// The value under `key`, or else the form's other entries.
    fn body(&mut self, form: &str, key: &str, mut entries: Entries) -> Expr {
        match entries.take(key) {
            Some((value, path)) => {
                self.alone(key, &entries);
                self.tree(value, path)
            }
            None if entries.left.is_empty() => {
                let help = format!("add `{key}`, or the keys of a map beside `{form}`");
                self.reject(&entries.site, format!("`{form}` has no body"), help)
            }
            None => self.form(entries),
        }
    }

    fn alone(&mut self, key: &str, entries: &Entries) {
        for (other, _) in &entries.left {
            let path = entries.site.path.key(other);
            if other.starts_with('$') && !FORMS.iter().any(|(form, _)| form == other) {
                self.key(other, path);
            } else {
                let help = format!("move it under `{key}`, or join the two with `$merge`");
                self.reject(&Site::key(path), format!("`{other}` cannot stand beside `{key}`"), help);
            }
        }
    }

    fn key(&mut self, key: &str, path: FieldPath) -> Expr {
        let site = Site::key(path);
        if key.starts_with("$$") {
            return self.string(&key[1..], site);
        } else if !key.starts_with('$') {
            return self.string(key, site);
        }
        if let Some((form, _)) = FORMS.iter().find(|(_, parts)| parts.contains(&key)) {
            return self.reject(&site, format!("`{key}` belongs to `{form}`"), format!("add `{form}` beside it"));
        }
        let known = FORMS.iter().flat_map(|(form, parts)| [form].into_iter().chain(*parts)).copied();
        let help = format!("write `${key}` for a key that starts with `$`; else {}", choose_from(key, known));
        self.reject(&site, format!("there is no form `{key}`"), help)
    }
}
