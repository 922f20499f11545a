//! Turns a lookup into a query, and the query's answer into what templates see.

use std::collections::BTreeMap;

use corbel_api::{Cause, LabelSelector, Query, Selection};

use super::{
    Lookup,
    names::{self, Rule},
};
use crate::{
    eval::{Evaluated, Evaluator, Found, Purpose, Stop, World},
    syntax::Expr,
};

impl Lookup {
    pub(super) fn query<'a>(&'a self, world: &World<'a>) -> Evaluated<'a, Query> {
        let mut evaluator = Evaluator::new(world, Purpose::Plain, None);
        let own = world.inputs.claim.namespace();
        let namespace = match &self.namespace {
            Some(expr) => {
                let namespace = legal(&mut evaluator, expr, &names::NAMESPACE)?;
                if expr.as_str().is_none() && own.is_some_and(|own| own != namespace) {
                    return Err(Stop::failed(expr, "a namespace other than the claim's must be written literally"));
                }
                Some(namespace)
            }
            None => own.map(str::to_owned),
        };
        let selection = match &self.object_name {
            Some(name) => Selection::Name(legal(&mut evaluator, name, &names::OBJECT)?),
            None => {
                let mut match_labels = BTreeMap::new();
                for (key, value) in &self.labels {
                    match_labels.insert(key.clone(), legal(&mut evaluator, value, &names::LABEL_VALUE)?);
                }
                Selection::Labels(LabelSelector { match_labels })
            }
        };
        Ok(Query { type_ref: self.type_ref.clone(), namespace, selection })
    }

    /// What the query found, once it is answered.
    pub(super) fn found<'a>(&self, query: &Query, world: &World<'a>) -> Option<Found<'a>> {
        Some(match world.inputs.answers.get(query)?.as_slice() {
            [] if self.optional => Found::Absent,
            [] => Found::Unknown(Cause::Lookup(format!("lookups.{} ({query})", self.name))),
            [object, ..] if self.object_name.is_some() => Found::One(object),
            objects => Found::Several(objects),
        })
    }
}

/// Evaluates a name, which must follow `rule`.
pub(super) fn legal<'a>(evaluator: &mut Evaluator<'_, 'a>, expr: &'a Expr, rule: &Rule) -> Evaluated<'a, String> {
    let text = evaluator.text(expr)?;
    if (rule.allows)(&text) {
        return Ok(text);
    }
    let shown = evaluator.shown(&text.into());
    Err(Stop::failed(expr, format_args!("the {}{shown} is not legal: it must be {}", rule.noun, rule.description)))
}
