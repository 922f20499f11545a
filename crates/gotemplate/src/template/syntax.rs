//! A parsed template.

use std::{collections::BTreeMap, ops::Range};

use super::{library::Function, value::Value};

/// A parsed template, with those that it defines.
#[derive(Default)]
pub struct Template {
    pub(super) body: Vec<Node>,
    pub(super) defined: BTreeMap<String, Vec<Node>>,
}

pub(super) enum Node {
    Text(String),
    Action(Pipeline),
    /// `if` or `with`, each `else if` or `else with`, and the `else`.
    Choice {
        sets_dot: bool,
        arms: Vec<(Pipeline, Vec<Node>)>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Template {
        name: String,
        dot: Option<Pipeline>,
        span: Range<usize>,
    },
    Break,
    Continue,
}

pub(super) struct Pipeline {
    pub(super) variables: Vec<String>,
    /// Whether the variables exist already (`=`), or are new (`:=`).
    pub(super) assigns: bool,
    pub(super) commands: Vec<Command>,
    pub(super) span: Range<usize>,
}

pub(super) struct Command {
    pub(super) head: Operand,
    pub(super) arguments: Vec<Operand>,
}

pub(super) struct Operand {
    pub(super) term: Term,
    pub(super) fields: Vec<String>,
    pub(super) span: Range<usize>,
}

pub(super) enum Term {
    Dot,
    Variable(String),
    Function(&'static Function),
    Constant(Value),
    Group(Pipeline),
}
