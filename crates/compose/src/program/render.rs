//! One pass over a program for one claim.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Cause, Query, ResourceId};
use serde_json::{Map, Value};

use super::{Node, Program, Template, lookup::legal, names};
use crate::{
    Inputs, Outcome, Rendering, Resource,
    eval::{Composed, Evaluated, Evaluator, Found, Purpose, Stop, Turn, World},
    functions::scalar_text,
    kinds::Kinds,
    limits,
    syntax::Expr,
};

struct Pass<'a> {
    world: World<'a>,
    /// Each resource so far, with what its `readyWhen` needs.
    resources: Vec<(Resource, &'a Template, Option<Turn<'a>>)>,
    output_bytes: usize,
    refusal: Option<String>,
}

pub(super) fn render(program: &Program, inputs: &Inputs) -> Result<Rendering, Vec<Query>> {
    let world = World::new(inputs, &program.values, program.lookups.len(), program.resources.len());
    let mut pass = Pass { world, resources: Vec::new(), output_bytes: 0, refusal: None };
    let mut unanswered = BTreeSet::new();
    for node in &program.order {
        match *node {
            Node::Resource(at) => pass.world.resources[at] = pass.resource(&program.resources[at]),
            Node::Lookup(at) => {
                let lookup = &program.lookups[at];
                let pending = || Found::Unknown(Cause::Lookup(format!("lookups.{}", lookup.name)));
                pass.world.lookups[at] = match lookup.query(&pass.world) {
                    Ok(query) => lookup.found(&query, &pass.world).unwrap_or_else(|| {
                        unanswered.insert(query);
                        pending()
                    }),
                    Err(Stop::Absent(..) | Stop::Omitted(_)) => Found::Absent,
                    Err(Stop::Unknown(what)) => Found::Unknown(what),
                    Err(Stop::Failed(why) | Stop::Refused(why)) => {
                        pass.refusal.get_or_insert(why);
                        pending()
                    }
                };
            }
        }
    }
    if !unanswered.is_empty() {
        return Err(unanswered.into_iter().collect());
    }
    let resources = std::mem::take(&mut pass.resources);
    let resources =
        resources.into_iter().map(|(resource, template, turn)| pass.judge(resource, template, turn)).collect();
    let connection_details = program.connection_details.as_ref().map_or(Outcome::LeftOut, |details| {
        let details = connection_details(&pass.world, details);
        pass.outcome(details)
    });
    let status = pass.status(&program.status);
    Ok(Rendering { resources, connection_details, status, refusal: pass.refusal })
}

impl<'a> Pass<'a> {
    fn outcome<T>(&mut self, result: Evaluated<'a, T>) -> Outcome<T> {
        match result {
            Ok(value) => Outcome::Rendered(value),
            Err(Stop::Omitted(_)) => Outcome::LeftOut,
            Err(absent @ Stop::Absent(..)) => self.outcome(Err(absent.required())),
            Err(Stop::Unknown(what)) => Outcome::Waiting(what),
            Err(Stop::Failed(why)) => Outcome::Failed(why),
            Err(Stop::Refused(why)) => {
                self.refusal.get_or_insert_with(|| why.clone());
                Outcome::Failed(why)
            }
        }
    }

    /// Stops unless the resource's `when` holds.
    fn wanted(&self, template: &'a Template, turn: Option<&Turn<'a>>) -> Evaluated<'a, ()> {
        let Some(when) = template.when.as_ref().filter(|_| template.when_per_item == turn.is_some()) else {
            return Ok(());
        };
        let holds = Evaluator::new(&self.world, Purpose::Plain, turn.cloned()).truth(when)?;
        if holds { Ok(()) } else { Err(Stop::Omitted(when)) }
    }

    fn resource(&mut self, template: &'a Template) -> Composed {
        let id = ResourceId::single(&template.name);
        let items = self
            .wanted(template, None)
            .and_then(|()| template.for_each.as_ref().map(|over| self.items(template, over)).transpose());
        match items {
            Ok(None) => {
                self.child(template, id.clone(), None, Ok(()));
                Composed::One(id)
            }
            Ok(Some(items)) => {
                let mut children = BTreeMap::new();
                for (key, turn, wanted) in items {
                    let id = ResourceId { key: Some(key.clone()), ..id.clone() };
                    if !matches!(wanted, Err(Stop::Omitted(_))) {
                        children.insert(key, wanted.is_ok().then(|| id.clone()));
                    }
                    self.child(template, id, Some(turn), wanted);
                }
                Composed::Keyed(children)
            }
            Err(stop) => {
                let composed = if matches!(stop, Stop::Omitted(_)) { Composed::LeftOut } else { Composed::Undecided };
                self.child(template, id, None, Err(stop));
                composed
            }
        }
    }

    /// Each item's key, turn and `when`. Without all keys, nobody can tell which children are still wanted.
    fn items(
        &self,
        template: &'a Template,
        over: &'a Expr,
    ) -> Evaluated<'a, Vec<(String, Turn<'a>, Evaluated<'a, ()>)>> {
        let turns = Evaluator::new(&self.world, Purpose::Plain, None).turns(over)?;
        if self.resources.len() + turns.len() > limits::ITEMS {
            return Err(Stop::failed(over, format_args!("a claim is limited to {} resources", limits::ITEMS)));
        }
        let (mut items, mut left_out, mut keys) = (Vec::new(), Vec::new(), BTreeSet::new());
        for turn in turns {
            let wanted = self.wanted(template, Some(&turn));
            match (self.key(template, over, &turn), &wanted) {
                (key, Err(Stop::Omitted(_))) => left_out.extend(key.ok().map(|key| (key, turn, wanted))),
                (Err(stop), _) => return Err(stop.required()),
                (Ok(key), _) if keys.insert(key.clone()) => items.push((key, turn, wanted)),
                (Ok(key), _) => {
                    let culprit = template.key.as_ref().unwrap_or(over);
                    return Err(Stop::failed(culprit, format_args!("two items have the key {key:?}")));
                }
            }
        }
        items.extend(left_out.into_iter().filter(|(key, ..)| keys.insert(key.clone())));
        Ok(items)
    }

    fn key(&self, template: &'a Template, over: &'a Expr, turn: &Turn<'a>) -> Evaluated<'a, String> {
        if let Some(key) = &template.key {
            return legal(&mut Evaluator::new(&self.world, Purpose::Plain, Some(turn.clone())), key, &names::ITEM_KEY);
        }
        let key = scalar_text(if turn.index.is_string() { &turn.index } else { &turn.item.value });
        let unfit =
            || format!("an item cannot be its own key, which must be {}: add `key`", names::ITEM_KEY.description);
        key.filter(|key| (names::ITEM_KEY.allows)(key)).map(Into::into).ok_or_else(|| Stop::failed(over, unfit()))
    }

    fn child(&mut self, template: &'a Template, id: ResourceId, turn: Option<Turn<'a>>, wanted: Evaluated<'a, ()>) {
        let purpose = if template.is_secret() { Purpose::Secret } else { Purpose::Plain };
        let body = wanted.and_then(|()| {
            let mut evaluator = Evaluator::new(&self.world, purpose, turn.clone());
            let body = evaluator.evaluate(&template.body).map_err(Stop::required)?.value.into_owned();
            self.output_bytes += limits::size(&body);
            if self.output_bytes > limits::OUTPUT_BYTES {
                let message = format!("a claim's resources are limited to {} bytes in all", limits::OUTPUT_BYTES);
                return Err(Stop::failed(&template.body, message));
            }
            Ok(body)
        });
        let resource = Resource {
            id,
            type_ref: template.type_ref.clone(),
            outcome: self.outcome(body),
            depends_on: template.depends_on.clone(),
            stateful: template.stateful,
            ready_when: None,
            literal_namespace: template.literal_namespace,
            uses_seed: template.uses_seed,
        };
        self.resources.push((resource, template, turn));
    }

    /// Fills in `readyWhen`, which may refer to any resource.
    fn judge(&mut self, mut resource: Resource, template: &'a Template, turn: Option<Turn<'a>>) -> Resource {
        let Some(ready_when) = &template.ready_when else { return resource };
        resource.ready_when = Some(false);
        if turn.is_some() != template.for_each.is_some() || matches!(resource.outcome, Outcome::LeftOut) {
            return resource;
        }
        let mut evaluator = Evaluator::new(&self.world, Purpose::Plain, turn);
        evaluator.own = self.world.inputs.observed.get(&resource.id).map(|object| &**object);
        let ready = evaluator.truth(ready_when);
        match self.outcome(ready) {
            Outcome::Rendered(ready) => resource.ready_when = Some(ready),
            Outcome::Failed(why) if !matches!(resource.outcome, Outcome::Failed(_)) => {
                resource.outcome = Outcome::Failed(why);
            }
            _ => {}
        }
        resource
    }

    fn status(&mut self, status: &'a Expr) -> Map<String, Value> {
        let status = Evaluator::new(&self.world, Purpose::Status, None).evaluate(status);
        match self.outcome(status.map(|status| status.value.into_owned())) {
            Outcome::Rendered(Value::Object(fields)) => return fields,
            Outcome::Failed(why) => drop(self.refusal.get_or_insert(why)),
            _ => {}
        }
        Map::new()
    }
}

fn connection_details<'a>(world: &World<'a>, details: &'a Expr) -> Evaluated<'a, BTreeMap<String, String>> {
    let value = Evaluator::new(world, Purpose::Secret, None).evaluate(details)?.value;
    let fields = value.as_object().ok_or_else(|| Stop::failed(details, "a map is needed"))?;
    let entry = |(key, value): (&String, &Value)| match scalar_text(value) {
        _ if !(names::SECRET_KEY.allows)(key) => {
            Err(Stop::failed(details, format_args!("a key must be {}", names::SECRET_KEY.description)))
        }
        Some(text) => Ok((key.clone(), text.into_owned())),
        None => {
            Err(Stop::failed(details, format_args!("a value is {}, which cannot be written as text", Kinds::of(value))))
        }
    };
    fields.iter().map(entry).collect()
}
