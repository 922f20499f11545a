//! Reads a template's text.

use std::{mem, ops::Range};

use super::{
    Error, library, literal,
    syntax::{Command, Node, Operand, Pipeline, Template, Term},
    value::Value,
};

const NESTING_LIMIT: usize = 60;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

type Parsed<T> = Result<T, Error>;

impl Template {
    /// Parses `source`, whose actions stand between `left` and `right`.
    pub fn parse(source: &str, left: &str, right: &str) -> Parsed<Self> {
        let scope = Scope { variables: vec!["$".to_owned()], in_loop: false };
        let mut parser = Parser { source, left, right, at: 0, action: 0, depth: 0, scope, template: Self::default() };
        match parser.list()? {
            (body, Closer::Nothing) => Ok(Self { body, ..parser.template }),
            _ => Err(error(parser.action..parser.at, "this belongs to no `if`, `with`, `range` or `define`")),
        }
    }
}

struct Parser<'a> {
    source: &'a str,
    left: &'a str,
    right: &'a str,
    at: usize,
    /// Where the latest action starts.
    action: usize,
    depth: usize,
    scope: Scope,
    template: Template,
}

struct Scope {
    variables: Vec<String>,
    in_loop: bool,
}

/// What ended a list of nodes. After `else`, the rest of that action is unread.
#[derive(PartialEq)]
enum Closer {
    Nothing,
    Else,
    End,
}

fn error(span: Range<usize>, message: impl Into<String>) -> Error {
    Error { span, message: message.into() }
}

impl<'a> Parser<'a> {
    fn list(&mut self) -> Parsed<(Vec<Node>, Closer)> {
        let mut nodes = Vec::new();
        while self.text_up_to_action(&mut nodes) {
            if self.eat("/*") {
                self.comment()?;
            } else if self.keyword("else") {
                return Ok((nodes, Closer::Else));
            } else if self.keyword("end") {
                self.close()?;
                return Ok((nodes, Closer::End));
            } else {
                nodes.extend(self.nested(Self::action)?);
            }
        }
        Ok((nodes, Closer::Nothing))
    }

    /// Reads text and the delimiter after it. False at the end of the source.
    fn text_up_to_action(&mut self, nodes: &mut Vec<Node>) -> bool {
        let rest = self.rest();
        let (mut text, after) = rest.split_once(self.left).map_or((rest, None), |(text, after)| (text, Some(after)));
        self.action = self.at + text.len();
        self.at = self.source.len() - after.map_or(0, str::len);
        if self.rest().strip_prefix('-').is_some_and(|after| after.starts_with(SPACE)) {
            text = text.trim_end_matches(SPACE);
            self.at += 2;
        }
        nodes.extend((!text.is_empty()).then(|| Node::Text(text.to_owned())));
        after.is_some()
    }

    fn comment(&mut self) -> Parsed<()> {
        let length = self.rest().find("*/").ok_or_else(|| error(self.action..self.at, "this comment is not closed"))?;
        self.at += length + 2;
        if self.eat_delimiter() { Ok(()) } else { Err(self.unexpected("a comment must end at the delimiter")) }
    }

    /// Any action but `else`, `end` and a comment. A definition leaves no node.
    fn action(&mut self) -> Parsed<Option<Node>> {
        self.skip_space();
        let start = self.at;
        let word = self.word();
        let span = start..self.at;
        let known_variables = self.scope.variables.len();
        let node = match word {
            "if" | "with" => self.choice(word, &span)?,
            "range" => self.range(&span)?,
            "break" | "continue" if !self.scope.in_loop => return Err(error(span, "this is outside a `range`")),
            "break" => self.close().map(|()| Node::Break)?,
            "continue" => self.close().map(|()| Node::Continue)?,
            "define" => {
                let name = self.template_name()?;
                self.close()?;
                return self.definition(name, &span).map(|()| None);
            }
            "template" | "block" => {
                let name = self.template_name()?;
                let dot = if word == "template" && self.close().is_ok() { None } else { Some(self.whole_pipeline(1)?) };
                if word == "block" {
                    self.definition(name.clone(), &span)?;
                }
                return Ok(Some(Node::Template { name, dot, span }));
            }
            _ => {
                self.at = start;
                return Ok(Some(Node::Action(self.whole_pipeline(1)?)));
            }
        };
        self.scope.variables.truncate(known_variables);
        Ok(Some(node))
    }

    fn choice(&mut self, keyword: &str, opening: &Range<usize>) -> Parsed<Node> {
        let mut arms = Vec::new();
        loop {
            let condition = self.whole_pipeline(1)?;
            let (body, closer) = self.list()?;
            arms.push((condition, body));
            if closer != Closer::Else || !self.keyword(keyword) {
                let otherwise = self.otherwise(closer, opening)?;
                return Ok(Node::Choice { sets_dot: keyword == "with", arms, otherwise });
            }
        }
    }

    fn range(&mut self, opening: &Range<usize>) -> Parsed<Node> {
        let over = self.whole_pipeline(2)?;
        let was_in_loop = mem::replace(&mut self.scope.in_loop, true);
        let (body, closer) = self.list()?;
        self.scope.in_loop = was_in_loop;
        Ok(Node::Range { over, body, otherwise: self.otherwise(closer, opening)? })
    }

    /// The `else` branch, if `closer` started one.
    fn otherwise(&mut self, closer: Closer, opening: &Range<usize>) -> Parsed<Vec<Node>> {
        if closer != Closer::Else {
            return self.ended((Vec::new(), closer), opening);
        }
        self.close()?;
        let list = self.list()?;
        self.ended(list, opening)
    }

    fn ended(&self, (nodes, closer): (Vec<Node>, Closer), opening: &Range<usize>) -> Parsed<Vec<Node>> {
        match closer {
            Closer::End => Ok(nodes),
            Closer::Else => Err(error(self.action..self.at, "expected `end`, not `else`")),
            Closer::Nothing => {
                Err(error(opening.clone(), format!("this `{}` has no `end`", &self.source[opening.clone()])))
            }
        }
    }

    fn definition(&mut self, name: String, opening: &Range<usize>) -> Parsed<()> {
        if self.depth > 1 && &self.source[opening.clone()] == "define" {
            return Err(error(opening.clone(), "`define` cannot stand inside another action"));
        }
        let outer = mem::replace(&mut self.scope, Scope { variables: vec!["$".to_owned()], in_loop: false });
        let list = self.list()?;
        self.scope = outer;
        let body = self.ended(list, opening)?;
        let is_blank =
            |body: &[Node]| body.iter().all(|node| matches!(node, Node::Text(text) if text.trim().is_empty()));
        if self.template.defined.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.template.defined.insert(name, body);
        } else if !is_blank(&body) {
            return Err(error(opening.clone(), format!("the template {name:?} is defined twice")));
        }
        Ok(())
    }

    fn template_name(&mut self) -> Parsed<String> {
        self.skip_space();
        let Some(Ok((Value::Text(name), length))) = literal::read(self.rest()) else {
            return Err(self.unexpected("expected a template's name in quotes"));
        };
        self.at += length;
        Ok(name.to_string())
    }

    fn whole_pipeline(&mut self, most_variables: usize) -> Parsed<Pipeline> {
        let pipeline = self.pipeline(most_variables)?;
        self.close().map(|()| pipeline)
    }

    fn pipeline(&mut self, most_variables: usize) -> Parsed<Pipeline> {
        self.skip_space();
        let start = self.at;
        let (variables, assigns) = self.declaration();
        if variables.len() > most_variables {
            return Err(error(start..self.at, "too many variables"));
        }
        self.scope.variables.extend(variables.iter().cloned());
        let mut commands = vec![self.command()?];
        while self.eat("|") && !self.is_at_end_of_pipeline() {
            let command = self.command()?;
            if command.head.fields.is_empty() && matches!(command.head.term, Term::Dot | Term::Constant(_)) {
                return Err(error(command.head.span, "only a function can follow `|`"));
            }
            commands.push(command);
        }
        Ok(Pipeline { variables, assigns, commands, span: start..self.at })
    }

    /// The `$a, $b :=` or `$a =` that a pipeline may start with.
    fn declaration(&mut self) -> (Vec<String>, bool) {
        let (start, mut variables) = (self.at, Vec::new());
        while self.eat("$") {
            variables.push(format!("${}", self.word()));
            let assigns = self.skip_space() && self.eat("=");
            if assigns || self.eat(":=") {
                return (variables, assigns);
            }
            if !self.eat(",") {
                break;
            }
            self.skip_space();
        }
        self.at = start;
        (Vec::new(), false)
    }

    fn command(&mut self) -> Parsed<Command> {
        self.skip_space();
        let (head, mut arguments) = (self.operand()?, Vec::new());
        while self.skip_space() && !self.is_at_end_of_pipeline() && !self.rest().starts_with('|') {
            arguments.push(self.operand()?);
        }
        Ok(Command { head, arguments })
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let start = self.at;
        let term = self.term()?;
        let mut fields = Vec::new();
        while !matches!(term, Term::Constant(_)) && self.is_at_field() {
            self.at += 1;
            fields.push(self.word().to_owned());
        }
        if self.rest().starts_with('-') && !fields.is_empty() {
            return Err(self.unexpected("a field's name cannot hold `-`; use `index`"));
        }
        Ok(Operand { term, fields, span: start..self.at })
    }

    fn term(&mut self) -> Parsed<Term> {
        let start = self.at;
        if let Some(read) = literal::read(self.rest()) {
            let (value, length) = read.map_err(|message| self.unexpected(message))?;
            self.at += length;
            return Ok(Term::Constant(value));
        }
        if self.is_at_field() || self.eat(".") {
            return Ok(Term::Dot);
        }
        if self.eat("(") {
            let pipeline = self.nested(|parser| parser.pipeline(1))?;
            return if self.eat(")") { Ok(Term::Group(pipeline)) } else { Err(self.unexpected("expected `)`")) };
        }
        if self.eat("$") {
            let name = format!("${}", self.word());
            if !self.scope.variables.contains(&name) {
                return Err(error(start..self.at, format!("the variable `{name}` is not defined here")));
            }
            return Ok(Term::Variable(name));
        }
        match self.word() {
            "" => Err(self.unexpected("expected a value or a function")),
            "nil" => Ok(Term::Constant(Value::Missing)),
            flag @ ("true" | "false") => Ok(Term::Constant(Value::Bool(flag == "true"))),
            name => library::find(name).map(Term::Function).map_err(|message| error(start..self.at, message)),
        }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == NESTING_LIMIT {
            return Err(self.unexpected(&format!("this is nested deeper than {NESTING_LIMIT} levels")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn close(&mut self) -> Parsed<()> {
        self.skip_space();
        if self.eat_delimiter() { Ok(()) } else { Err(self.unexpected(&format!("expected `{}`", self.right))) }
    }

    fn eat_delimiter(&mut self) -> bool {
        if !self.is_at_trimming_delimiter() {
            return self.eat(self.right);
        }
        let after = &self.rest()[2 + self.right.len()..];
        self.at = self.source.len() - after.trim_start_matches(SPACE).len();
        true
    }

    fn is_at_trimming_delimiter(&self) -> bool {
        let after_marker = self.rest().strip_prefix(SPACE).and_then(|rest| rest.strip_prefix('-'));
        after_marker.is_some_and(|rest| rest.starts_with(self.right))
    }

    fn is_at_end_of_pipeline(&mut self) -> bool {
        self.skip_space();
        let rest = self.rest();
        rest.is_empty() || rest.starts_with(')') || rest.starts_with(self.right) || self.is_at_trimming_delimiter()
    }

    fn is_at_field(&self) -> bool {
        self.rest().strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '_'))
    }

    /// Whether there was any. The space of a closing ` -` is left.
    fn skip_space(&mut self) -> bool {
        let start = self.at;
        while self.rest().starts_with(SPACE) && !self.is_at_trimming_delimiter() {
            self.at += 1;
        }
        self.at > start
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let start = self.at;
        self.skip_space();
        let found = self.word() == keyword;
        self.at = if found { self.at } else { start };
        found
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn unexpected(&self, message: &str) -> Error {
        match self.rest().chars().next() {
            Some(next) => error(self.at..self.at + next.len_utf8(), message),
            None => error(self.action..self.at, message),
        }
    }
}
