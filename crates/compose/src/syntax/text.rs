//! Lowers the handlebars crate's syntax tree of one string.

use handlebars::{
    Path, Template, TemplateError, TemplateErrorReason,
    template::{BlockParam, HelperTemplate, Parameter, TemplateElement},
};
use serde_json::Value;

use super::{
    Each, Expr, ExprKind, Parser, Site, Yields,
    source::{self, Source},
};
use crate::{diagnostic::choose_from, functions, limits};

const BLOCKS: [&str; 3] = ["if", "unless", "each"];
const ESCAPE: &str = r"for literal braces, write `\{{` or put the value under `$literal`";

impl Parser<'_> {
    pub(crate) fn string(&mut self, text: &str, site: Site) -> Expr {
        if !text.contains("{{") {
            return site.expr(ExprKind::Literal(text.into()));
        }
        if text.len() > limits::SOURCE_BYTES {
            let message = format!("a string with expressions is limited to {} bytes", limits::SOURCE_BYTES);
            return self.reject(&site, message, "move the fixed text to `values`, or put it under `$literal`");
        }
        if source::nesting(text) > limits::EXPRESSION_DEPTH {
            let message = format!("calls and blocks nest more than {} deep", limits::EXPRESSION_DEPTH);
            return self.reject(&site, message, "replace a chain of conditions by a table in `values` and `lookup`");
        }
        let mut source = Source::new(text, site);
        match Template::compile(text) {
            Ok(template) => self.template(&template, &mut source),
            Err(error) => self.syntax_error(&error, text, &mut source),
        }
    }

    fn syntax_error(&mut self, error: &TemplateError, text: &str, source: &mut Source) -> Expr {
        if let Some((line, column)) = error.pos() {
            source.seek(line, column);
        }
        let start = text[..text.ceil_char_boundary(source.cursor + 2)].rfind("{{").unwrap_or_default();
        let end = text[start..].find("}}").map_or(text.len(), |at| start + at + 2);
        let (message, help) = match error.reason() {
            TemplateErrorReason::MismatchingClosedHelper(open, close) => {
                (format!("`#{open}` is closed by `/{close}`"), format!("close it with `{{{{/{open}}}}}`"))
            }
            _ => ("this is not a valid expression".to_owned(), syntax_help(text, &text[start..end])),
        };
        self.reject(&source.site(start..end), message, help)
    }

    fn template(&mut self, template: &Template, source: &mut Source) -> Expr {
        let start = source.cursor;
        let mut parts = Vec::new();
        for (position, element) in template.elements.iter().enumerate() {
            if let Some(mapping) = template.mapping.get(position) {
                source.seek(mapping.0, mapping.1);
            }
            let tag = source.cursor;
            match element {
                TemplateElement::Comment(_) => {}
                TemplateElement::RawString(text) if text.is_empty() => {}
                TemplateElement::RawString(text) => {
                    source.take(text.trim_start());
                    parts.push(source.since(tag).expr(ExprKind::Literal(text.as_str().into())));
                }
                TemplateElement::Expression(helper) => {
                    parts.push(self.expression(helper, source));
                    source.take("}}");
                }
                TemplateElement::HelperBlock(helper) => parts.push(self.block(helper, source)),
                other => {
                    source.take("}}");
                    let (message, help) = match other {
                        TemplateElement::HtmlExpression(_) => ("nothing is HTML-escaped here", "use two braces"),
                        _ => {
                            ("partials and decorators are not supported", "share a tree by a YAML anchor and `$merge`")
                        }
                    };
                    parts.push(self.reject(&source.since(tag), message, help));
                }
            }
        }
        match parts.len() {
            0 => source.since(start).expr(ExprKind::Literal("".into())),
            1 => parts.remove(0),
            _ => source.since(start).expr(ExprKind::Text(parts)),
        }
    }

    fn expression(&mut self, helper: &HelperTemplate, source: &mut Source) -> Expr {
        let name = match &helper.name {
            Parameter::Name(name) => name,
            Parameter::Path(Path::Relative((_, name))) if functions::find(name).is_some_and(|f| f.takes(0)) => name,
            other => return self.parameter(other, source),
        };
        let start = source.take(name);
        let mut arguments: Vec<Expr> = helper.params.iter().map(|param| self.parameter(param, source)).collect();
        let mut named: Vec<_> = helper.hash.iter().collect();
        named.sort_by_cached_key(|(key, _)| (source.rest().find(&format!("{key}=")), *key));
        for (key, value) in &named {
            let key_start = source.take(key);
            arguments.push(source.since(key_start).expr(ExprKind::Literal(key.as_str().into())));
            arguments.push(self.parameter(value, source));
        }
        let site = source.since(start);
        if !named.is_empty() && name != "dict" {
            return self.reject(&site, "only `dict` takes `name=value` arguments", "give the arguments in order");
        }
        self.call(name, arguments, &site)
    }

    fn parameter(&mut self, parameter: &Parameter, source: &mut Source) -> Expr {
        match parameter {
            Parameter::Literal(value) => {
                let attached = source.rest().starts_with('[');
                let start = source.take_literal();
                if attached {
                    return self.reject(&source.since(start), "brackets need a dot before them", BRACKETS);
                }
                source.since(start).expr(ExprKind::Literal(value.clone()))
            }
            Parameter::Subexpression(inner) if let TemplateElement::Expression(helper) = inner.as_element() => {
                source.take("(");
                let expr = self.expression(helper, source);
                source.take(")");
                expr
            }
            other => {
                let path = other.as_name().unwrap_or_default();
                let start = source.take(path);
                let site = source.since(start);
                match serde_json::from_str(path) {
                    Ok(value @ (Value::Bool(_) | Value::Number(_))) => site.expr(ExprKind::Literal(value)),
                    _ => self.reference(path, &site),
                }
            }
        }
    }

    fn block(&mut self, helper: &HelperTemplate, source: &mut Source) -> Expr {
        let name = helper.name.as_name().unwrap_or_default();
        let start = source.take(name);
        let mut arguments: Vec<Expr> = helper.params.iter().map(|param| self.parameter(param, source)).collect();
        let site = source.since(start);
        source.take("}}");
        if !BLOCKS.contains(&name) {
            return self.reject(&site, format!("there is no block `#{name}`"), choose_from(name, BLOCKS));
        }
        let (Some(subject), true) = (arguments.pop(), arguments.is_empty() && helper.hash.is_empty()) else {
            let help = format!("put a call in parentheses, as in `{{{{#{name} (f a b)}}}}`");
            return self.reject(&site, format!("`#{name}` takes one argument"), help);
        };
        let mut arm = |parser: &mut Self, template: &Option<Template>| match template {
            Some(template) => parser.template(template, source),
            None => site.expr(ExprKind::Literal("".into())),
        };
        if name != "each" {
            let (first, second) = (arm(self, &helper.template), arm(self, &helper.inverse));
            let (then, otherwise) = if name == "if" { (first, second) } else { (second, first) };
            return site.expr(self.branch(subject, then, Some(otherwise)));
        }
        let names: Vec<&str> = match &helper.block_param {
            Some(BlockParam::Single(item)) => item.as_name().into_iter().collect(),
            Some(BlockParam::Pair((item, index))) => item.as_name().into_iter().chain(index.as_name()).collect(),
            _ => Vec::new(),
        };
        self.check_variables(&names, &site);
        let over = self.collection(subject);
        let body = self.in_loop(&names, |parser| arm(parser, &helper.template));
        if helper.inverse.is_some() {
            return self.reject(&site, "`#each` has no `else`", "put the loop inside `{{#if LIST}}…{{else}}…{{/if}}`");
        }
        site.expr(ExprKind::Each(Box::new(Each { over, body, yields: Yields::Text })))
    }
}

const BRACKETS: &str = "write `list.[0]` for an item, and `map.[some/key]`, without quotes, for a key";

/// Guesses which habit from another language is behind a syntax error in `tag`.
fn syntax_help(text: &str, tag: &str) -> String {
    let inner = tag.trim_start_matches(['{', '~', '-', ' ']);
    let opens_call = |(at, _): (usize, &str)| tag[..at].ends_with(char::is_alphanumeric);
    let operators = ["==", "!=", "&&", "||", " > ", " < ", ">=", "<=", " + ", " * ", " ? "];
    let has_operator = operators.iter().any(|operator| tag.contains(operator));
    let has_pipe = tag.contains('|') && !tag.contains(" as ");
    let has_c_call = tag.match_indices('(').any(opens_call) || tag.contains(',');
    let is_no_escape = |rest: &str| !rest.starts_with(['\'', '"', '/', 'b', 'f', 'n', 'r', 't', 'u']);
    let has_bare_backslash = tag.replace(r"\\", "").split('\\').skip(1).any(is_no_escape);
    let (opened, closed) = (text.matches("{{#").count(), text.matches("{{/").count());
    let not_go = format!("this is Handlebars, not a Go template: start from a root, as in `claim.spec.size`; {ESCAPE}");
    let habits = [
        (!tag.ends_with("}}"), "close the expression with `}}`"),
        (has_bare_backslash, r"inside quotes, write a backslash twice, as in `'\\d+'`"),
        (inner.starts_with(['.', '$']), not_go.as_str()),
        (has_operator, "there are no operators: call a function, as in `eq a b`, `and a b` or `add a 1`"),
        (has_pipe, "there are no pipes: nest calls, as in `upper (default claim.spec.name 'x')`"),
        (tag.matches('(').count() != tag.matches(')').count(), "the parentheses do not match"),
        (tag.contains("['"), "a list in brackets is JSON, with double quotes; or write `(list 'a' 'b')`"),
        (has_c_call, "write a call as `f a b`, without commas, and `(f a b)` inside another"),
        (tag.match_indices('[').any(opens_call), BRACKETS),
        (opened > closed, "close each block, as with `{{/if}}` or `{{/each}}`"),
        (opened < closed, "open the block with `#`, as in `{{#if …}}`"),
    ];
    habits.into_iter().find(|(shows, _)| *shows).map_or(ESCAPE, |(_, help)| help).to_owned()
}
