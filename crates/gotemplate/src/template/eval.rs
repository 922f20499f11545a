//! Runs a parsed template.

use std::{mem, ops::Range};

use super::{
    Error, MissingKey,
    budget::Budget,
    library::{self, Function, Machine},
    syntax::{Node, Operand, Pipeline, Template, Term},
    value::{NOT_TEXT, Value},
};
use crate::Ambient;

/// Counts blocks, brackets and templates that call templates. It is what a stack of 2 MiB holds with room to spare.
const NESTING_LIMIT: usize = 200;

type Evaluated<T> = Result<T, Error>;

impl Template {
    /// The text that the template makes of `data`.
    pub fn execute(
        &self,
        data: &serde_json::Value,
        missing_key: MissingKey,
        ambient: Option<&Ambient>,
    ) -> Evaluated<String> {
        let mut machine = Machine::new(ambient);
        let dot = machine.budget.import(data, Value::Int64);
        let variables = vec![("$", dot.clone())];
        let mut run = Run { template: self, missing_key, machine, variables, depth: 0, span: 0..0, out: String::new() };
        run.block(&self.body, &dot)?;
        Ok(run.out)
    }
}

struct Run<'a> {
    template: &'a Template,
    missing_key: MissingKey,
    machine: Machine,
    variables: Vec<(&'a str, Value)>,
    depth: usize,
    /// What is being evaluated.
    span: Range<usize>,
    out: String,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Run<'a> {
    fn block(&mut self, nodes: &'a [Node], dot: &Value) -> Evaluated<Flow> {
        self.enter()?;
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Evaluated<Flow> {
        match node {
            Node::Text(text) => self.write(text),
            Node::Action(pipeline) => self.action(pipeline, dot),
            Node::Choice { sets_dot, arms, otherwise } => self.choice(*sets_dot, arms, otherwise, dot),
            Node::Range { over, body, otherwise } => self.range(over, body, otherwise, dot),
            Node::Template { name, dot: argument, span } => {
                let argument = argument.as_ref().map_or(Ok(Value::Missing), |pipeline| self.pipeline(pipeline, dot))?;
                self.span = span.clone();
                self.defined(name, argument)
            }
            Node::Break => Ok(Flow::Break),
            Node::Continue => Ok(Flow::Continue),
        }
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Evaluated<Flow> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.variables.is_empty() => Ok(Flow::Next),
            Value::Missing => self.write("<no value>"),
            Value::Binary(_) => Err(self.error(NOT_TEXT.to_owned())),
            value => {
                self.machine.budget.measure(&value).map_err(|message| self.error(message))?;
                self.write(&value.to_text())
            }
        }
    }

    fn choice(
        &mut self,
        sets_dot: bool,
        arms: &'a [(Pipeline, Vec<Node>)],
        otherwise: &'a [Node],
        dot: &Value,
    ) -> Evaluated<Flow> {
        let known_variables = self.variables.len();
        let mut chosen = (otherwise, dot.clone());
        for (condition, body) in arms {
            let value = self.pipeline(condition, dot)?;
            if value.is_true() {
                chosen = (body, if sets_dot { value } else { chosen.1 });
                break;
            }
        }
        let flow = self.block(chosen.0, &chosen.1);
        self.variables.truncate(known_variables);
        flow
    }

    fn range(&mut self, over: &'a Pipeline, body: &'a [Node], otherwise: &'a [Node], dot: &Value) -> Evaluated<Flow> {
        let known_variables = self.variables.len();
        let value = self.pipeline(over, dot)?;
        self.span = over.span.clone();
        let rounds =
            rounds(&value, over.variables.len(), &mut self.machine.budget).map_err(|cause| self.error(cause))?;
        let flow = if rounds.is_empty() { self.block(otherwise, dot)? } else { Flow::Next };
        let with_own_variables = self.variables.len();
        for (key, item) in rounds {
            for (name, value) in over.variables.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            if self.block(body, &item)? == Flow::Break {
                break;
            }
            self.variables.truncate(with_own_variables);
        }
        self.variables.truncate(known_variables);
        // Go lets a `break` in the `else` branch end only this loop.
        Ok(if flow == Flow::Break { Flow::Next } else { flow })
    }

    fn defined(&mut self, name: &str, dot: Value) -> Evaluated<Flow> {
        let body = self.template.defined.get(name);
        let body = body.ok_or_else(|| self.error(format!("no template is named {name:?}")))?;
        let outer = mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.block(body, &dot)?;
        self.variables = outer;
        Ok(Flow::Next)
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Evaluated<Value> {
        self.enter()?;
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Constant(Value::Missing)) {
                return Err(Error { span: command.head.span.clone(), message: "`nil` is not a command".to_owned() });
            }
            let value = self.operand(&command.head, &command.arguments, piped, dot)?;
            piped = Some(if value.is_nil() { Value::Missing } else { value });
        }
        let value = piped.unwrap_or(Value::Missing);
        for name in &pipeline.variables {
            if pipeline.assigns {
                *self.variable(name)? = value.clone();
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        self.depth -= 1;
        Ok(value)
    }

    /// The arguments go to the operand's last part, which must then be a function or a method.
    fn operand(
        &mut self,
        operand: &'a Operand,
        arguments: &'a [Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Evaluated<Value> {
        self.span = operand.span.clone();
        self.spend(1 + operand.fields.len())?;
        let mut value = match &operand.term {
            Term::Function(function) if operand.fields.is_empty() => return self.call(function, arguments, piped, dot),
            Term::Function(function) => self.call(function, &[], None, dot)?,
            Term::Dot => dot.clone(),
            Term::Variable(name) => self.variable(name)?.clone(),
            Term::Constant(value) => value.clone(),
            Term::Group(pipeline) => self.pipeline(pipeline, dot)?,
        };
        self.span = operand.span.clone();
        let Some((last, leading)) = operand.fields.split_last() else {
            let is_called = !arguments.is_empty() || piped.is_some();
            return if is_called { Err(self.error(NO_FUNCTION.to_owned())) } else { Ok(value) };
        };
        for name in leading {
            value = self.field(&value, name, Vec::new()).map_err(|message| self.error(message))?;
        }
        let arguments = self.arguments(arguments, piped, dot)?;
        self.field(&value, last, arguments).map_err(|message| self.error(message))
    }

    fn field(&mut self, owner: &Value, name: &str, arguments: Vec<Value>) -> Result<Value, String> {
        let found = match owner {
            Value::Missing => None,
            Value::Map(_) if !arguments.is_empty() => return Err(NO_FUNCTION.to_owned()),
            Value::Map(map) => map.get(name).or_else(|| (self.missing_key == MissingKey::Zero).then(|| map.zero())),
            _ => Some(library::member(owner, name, arguments, &mut self.machine)?),
        };
        match found {
            None if self.missing_key == MissingKey::Error => Err(format!("there is no field `{name}`")),
            found => Ok(found.unwrap_or(Value::Missing)),
        }
    }

    fn call(
        &mut self,
        function: &Function,
        arguments: &'a [Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Evaluated<Value> {
        if matches!(function.name, "and" | "or") && !arguments.is_empty() {
            let mut value = Value::Missing;
            for argument in arguments {
                value = self.operand(argument, &[], None, dot)?;
                if value.is_true() == (function.name == "or") {
                    return Ok(value);
                }
            }
            return Ok(piped.unwrap_or(value));
        }
        let arguments = self.arguments(arguments, piped, dot)?;
        if let ("include", [Value::Text(name), dot]) = (function.name, arguments.as_slice()) {
            let outer = mem::take(&mut self.out);
            self.defined(name, if dot.is_nil() { Value::Missing } else { dot.clone() })?;
            return Ok(mem::replace(&mut self.out, outer).into());
        }
        function.call(arguments, &mut self.machine).map_err(|cause| self.error(format!("`{}`: {cause}", function.name)))
    }

    fn arguments(&mut self, operands: &'a [Operand], piped: Option<Value>, dot: &Value) -> Evaluated<Vec<Value>> {
        let (span, mut values) = (self.span.clone(), Vec::new());
        for operand in operands {
            values.push(self.operand(operand, &[], None, dot)?);
        }
        values.extend(piped);
        self.span = span;
        Ok(values)
    }

    fn variable(&mut self, name: &str) -> Evaluated<&mut Value> {
        let position = self.variables.iter().rposition(|(known, _)| *known == name);
        let position = position.ok_or_else(|| self.error(format!("the variable `{name}` is not defined here")))?;
        self.spend((self.variables.len() - position) / 32)?;
        Ok(&mut self.variables[position].1)
    }

    fn write(&mut self, text: &str) -> Evaluated<Flow> {
        let allowed = Budget::allow_text(self.out.len() + text.len());
        allowed.and_then(|()| self.machine.budget.spend_bytes(text.len())).map_err(|message| self.error(message))?;
        self.spend(1)?;
        self.out.push_str(text);
        Ok(Flow::Next)
    }

    fn enter(&mut self) -> Evaluated<()> {
        self.depth += 1;
        if self.depth > NESTING_LIMIT {
            return Err(self.error(format!("templates, blocks and brackets nest deeper than {NESTING_LIMIT} levels")));
        }
        Ok(())
    }

    fn spend(&mut self, steps: usize) -> Evaluated<()> {
        self.machine.budget.spend(steps).map_err(|message| self.error(message))
    }

    fn error(&self, message: String) -> Error {
        Error { span: self.span.clone(), message }
    }
}

const NO_FUNCTION: &str = "this is given arguments, but is not a function";

/// The keys and items that `range` visits.
fn rounds(value: &Value, variables: usize, budget: &mut Budget) -> Result<Vec<(Value, Value)>, String> {
    let count = value.as_integer().map(|count| usize::try_from(count).unwrap_or_default());
    budget.spend(count.or(value.length()).unwrap_or_default())?;
    let positions = (0..).map(Value::Int);
    Ok(match value {
        Value::Missing => Vec::new(),
        Value::List(list) => positions.zip(list.items.iter().cloned()).collect(),
        Value::Bytes(bytes) => positions.zip(bytes.iter().map(|byte| Value::Int((*byte).into()))).collect(),
        Value::Map(map) => map.entries().iter().map(|(key, item)| (Value::Text(key.clone()), item.clone())).collect(),
        Value::Int(count) if variables < 2 => positions.zip((0..*count).map(Value::Int)).collect(),
        Value::Int64(count) if variables < 2 => positions.zip((0..*count).map(Value::Int64)).collect(),
        _ => return Err(format!("`range` cannot go over a value of type {}", value.type_name())),
    })
}
