//! What the API server asks of a CRD's schema, beyond well-formed keywords.

use serde_json::{Value, json};

use super::{
    EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE_UNKNOWN, cel, items, keywords::JUNCTORS,
    properties, prune, strings, under, violations,
};
use crate::{Diagnostic, FieldPath, diagnostic::choose_from};

pub(super) fn check(schema: &Value, path: &FieldPath, is_root: bool, found: &mut Vec<Diagnostic>) {
    let before = found.len();
    let mut node = Node { schema, path, found };
    node.shape();
    node.list_type();
    node.required();
    node.junctors(schema, path);
    cel::check_rules(schema, path, is_root, found);
    for (name, field) in properties(schema) {
        check(field, &path.key("properties").key(name), false, found);
    }
    for keyword in ["items", "additionalProperties"].into_iter().filter(|keyword| schema[keyword].is_object()) {
        check(&schema[keyword], &path.key(keyword), false, found);
    }
    if !found[before..].iter().any(Diagnostic::is_error) {
        Node { schema, path, found }.default();
    }
}

struct Node<'a> {
    schema: &'a Value,
    path: &'a FieldPath,
    found: &'a mut Vec<Diagnostic>,
}

impl Node<'_> {
    fn shape(&mut self) {
        let schema = self.schema;
        if schema["type"].is_null() && schema[INT_OR_STRING] != true && schema[PRESERVE_UNKNOWN] != true {
            self.lacks("type", &format!("add one, or `{PRESERVE_UNKNOWN}: true` for any value"));
        }
        if schema["type"] == "array" && schema["items"].is_null() {
            self.lacks("items", "say what the list holds, as in `items: {type: string}`");
        }
        if !schema[MAP_TYPE].is_null() && schema["type"] != "object" {
            self.refuse(MAP_TYPE, &format!("`{MAP_TYPE}` is only for maps"), "remove it");
        }
        if schema[EMBEDDED] == true && schema[PRESERVE_UNKNOWN] != true && properties(schema).next().is_none() {
            self.lacks("properties", &format!("add them, or `{PRESERVE_UNKNOWN}: true`"));
        }
        if schema[EMBEDDED] == true && schema["type"] != "object" {
            self.refuse(EMBEDDED, "an embedded resource needs `type: object`", "add it");
        }
        if schema[PRESERVE_UNKNOWN] == false {
            self.refuse(PRESERVE_UNKNOWN, &format!("`{PRESERVE_UNKNOWN}` cannot be false"), "remove it");
        }
        if schema["uniqueItems"] == true {
            self.refuse("uniqueItems", "Kubernetes does not support `uniqueItems`", &format!("use `{LIST_TYPE}: set`"));
        }
        if properties(schema).next().is_some() && schema.get("additionalProperties").is_some_and(|other| other != true)
        {
            let help = "remove it; unknown fields are refused anyway, and `spec` and `status` always have fields";
            self.refuse("additionalProperties", "`additionalProperties` cannot stand beside `properties`", help);
        }
        if let Some(Err(cause)) = schema["pattern"].as_str().map(corbel_gotemplate::compile_pattern) {
            let invalid = Diagnostic::error(self.path.key("pattern"), format!("this is not a valid pattern: {cause}"));
            self.found.push(invalid.with_help("Kubernetes uses RE2's syntax"));
        }
    }

    fn list_type(&mut self) {
        let (schema, item) = (self.schema, &self.schema["items"]);
        if !schema[LIST_TYPE].is_null() && schema["type"] != "array" {
            return self.refuse(LIST_TYPE, &format!("`{LIST_TYPE}` is only for lists"), "remove it");
        }
        match (schema[LIST_TYPE].as_str(), strings(&schema[LIST_KEYS]).count()) {
            (Some("map"), 0) => self.lacks(LIST_KEYS, "name the fields that tell the items apart"),
            (Some("map"), _) => {}
            (_, 1..) => return self.refuse(LIST_KEYS, &format!("this needs `{LIST_TYPE}: map`"), "add it"),
            (Some("set"), _) if item["type"] == "object" && item[MAP_TYPE] != "atomic" => {
                self.refuse(LIST_TYPE, "a set cannot hold maps", "use `map`, with keys");
            }
            _ => {}
        }
        for key in strings(&schema[LIST_KEYS]) {
            let field = &item["properties"][key];
            if field.is_null() {
                let help = choose_from(key, properties(item).map(|(name, _)| name));
                self.refuse(LIST_KEYS, &format!("the items have no field `{key}`"), &help);
            } else if field["type"] == "object" || field["type"] == "array" {
                self.refuse(LIST_KEYS, &format!("the key `{key}` is not a scalar"), "choose another field");
            } else if field["default"].is_null() && !strings(&item["required"]).any(|name| name == key) {
                let help = "make it required, or give it a default";
                self.refuse(LIST_KEYS, &format!("the key `{key}` is optional"), help);
            }
        }
    }

    fn required(&mut self) {
        let schema = self.schema;
        if schema[PRESERVE_UNKNOWN] == true || schema[EMBEDDED] == true || !schema["additionalProperties"].is_null() {
            return;
        }
        for (index, name) in strings(&schema["required"]).enumerate() {
            if schema["properties"][name].is_null() && !matches!(name, "apiVersion" | "kind" | "metadata") {
                let message = format!("`{name}` is required but not declared, so nothing can be valid");
                let help = choose_from(name, properties(schema).map(|(name, _)| name));
                self.found.push(Diagnostic::error(self.path.key("required").index(index), message).with_help(help));
            }
        }
    }

    fn junctors(&mut self, holder: &Value, path: &FieldPath) {
        let spells_out_int_or_string = holder["anyOf"] == json!([{"type": "integer"}, {"type": "string"}]);
        for keyword in JUNCTORS.into_iter().filter(|keyword| !(*keyword == "anyOf" && spells_out_int_or_string)) {
            for (index, alternative) in items(&holder[keyword]).iter().enumerate() {
                self.alternative(alternative, &path.key(keyword).index(index));
            }
        }
        if holder["not"].is_object() {
            self.alternative(&holder["not"], &path.key("not"));
        }
    }

    /// An alternative may only bound values whose shape is declared outside it.
    fn alternative(&mut self, alternative: &Value, path: &FieldPath) {
        for keyword in alternative.as_object().into_iter().flat_map(|keywords| keywords.keys()) {
            let shapes = ["type", "description", "title", "default", "nullable", "additionalProperties"];
            if shapes.contains(&keyword.as_str()) || keyword.starts_with("x-kubernetes-") {
                let message = format!("`{keyword}` cannot be inside `allOf`, `anyOf`, `oneOf` or `not`");
                self.found.push(Diagnostic::error(path.key(keyword), message).at_key().with_help("move it outside"));
            }
        }
        self.junctors(alternative, path);
        for (name, inner) in properties(alternative) {
            self.alternative(inner, &path.key("properties").key(name));
        }
        if alternative["items"].is_object() {
            self.alternative(&alternative["items"], &path.key("items"));
        }
    }

    /// The API server checks a default as it is written, before the defaults inside it are applied.
    fn default(&mut self) {
        let Some(mut default) = self.schema.get("default").filter(|default| !default.is_null()).cloned() else {
            return;
        };
        let (path, mut mistakes) = (FieldPath::root().key("default"), Vec::new());
        prune::prune(self.schema, &mut default, &path, false, &mut mistakes);
        mistakes.extend(violations(self.schema, &default, &path));
        if mistakes.is_empty() {
            cel::evaluate(self.schema, &default, &path, &|_, _, _| true, &mut mistakes);
        }
        self.found.extend(mistakes.into_iter().filter(Diagnostic::is_error).map(|mistake| under(self.path, mistake)));
    }

    fn lacks(&mut self, keyword: &str, help: &str) {
        let message = format!("this schema has no `{keyword}`");
        self.found.push(Diagnostic::error(self.path.clone(), message).at_key().with_help(help));
    }

    fn refuse(&mut self, keyword: &str, message: &str, help: &str) {
        self.found.push(Diagnostic::error(self.path.key(keyword), message).at_key().with_help(help));
    }
}
