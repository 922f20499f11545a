//! What a provider's plan comes to: the differences, and whether they need a replacement.

use std::collections::BTreeSet;

use corbel_api::naming;
use corbel_provider::{Difference, Replacement};
use serde_json::{Value, json};

use super::{Call, Concealer, ResourceKind};
use crate::{
    model::{Block, Datum, Field, Step, public},
    plugin::Planned,
};

const LONGEST_VALUE: usize = 200;

/// A plan that changes something.
pub(super) struct Change {
    pub(super) plan: Planned,
    pub(super) edits: Vec<Edit>,
    pub(super) replacement: Option<Replacement>,
}

/// A field, or an entry of a map, that the plan changes. It holds no secret value.
pub struct Edit {
    /// Its path under `forProvider`.
    pub field: String,
    /// The resource's value.
    pub from: Value,
    /// The planned one.
    pub to: Value,
}

impl Edit {
    pub(super) fn difference(&self) -> Difference {
        let text = |value: &Value| {
            let text = match value {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            if text.len() > LONGEST_VALUE { format!("{}…", naming::truncate(&text, LONGEST_VALUE)) } else { text }
        };
        Difference { field: self.field.clone(), observed: text(&self.from), desired: text(&self.to) }
    }
}

impl ResourceKind {
    /// Nothing if the plan is empty.
    pub(super) fn change(
        &self,
        cx: &Call<'_>,
        prior: &Datum,
        config: &Datum,
        plan: Planned,
        hide: &Concealer,
    ) -> Option<Change> {
        let changed = self.schema.block.fields().iter().filter(|field| prior[&field.name] != plan.value[&field.name]);
        let changed: Vec<&Field> = changed.collect();
        // What the provider works out anew only follows from the rest.
        let is_asked_for = |field: &&Field| !(field.is_computed && config[&field.name].is_null());
        let replaces = |field: &&Field| {
            let mut paths =
                plan.requires_replace.iter().filter(|path| path.first() == Some(&Step::Key(field.name.clone())));
            paths.any(|path| differs_at(path, prior, &plan.value))
        };
        let replaced = preferring(changed.iter().copied().filter(replaces).collect(), is_asked_for);
        let shown = preferring(changed, |field| is_asked_for(field) || replaced.contains(field));
        let edits: Vec<Edit> = shown.iter().flat_map(|field| self.edits(field, prior, &plan.value, hide)).collect();

        let replacement = (!replaced.is_empty()).then(|| {
            let fields: Vec<String> = replaced.iter().map(|field| field.spec_key().to_owned()).collect();
            let value = |it: &&Field| json!([it.name, prior[&it.name].to_state(), plan.value[&it.name].to_state()]);
            // An approval that was never used must not count for the same edit made again.
            let token = self.seal.of(
                "replacement",
                &json!([cx.name, cx.object.uid(), cx.object.generation(), Vec::from_iter(replaced.iter().map(value))])
                    .to_string(),
            );
            Replacement { fields, token }
        });
        (!edits.is_empty()).then_some(Change { plan, edits, replacement })
    }

    fn edits(&self, field: &Field, prior: &Datum, planned: &Datum, hide: &Concealer) -> Vec<Edit> {
        let alone = Block::new(vec![field.clone()]);
        let shown = |object: &Datum, secret: &str| match &object[&field.name] {
            Datum::Unknown => "(not known yet)".into(),
            value if field.is_secret && !value.is_null() => secret.into(),
            _ => {
                let value = public(&alone, object, &|_, _| true).as_object().and_then(|it| it.values().next().cloned());
                concealed(value.unwrap_or_default(), hide)
            }
        };
        let (from, to) = (shown(prior, "(a secret value)"), shown(planned, "(another secret value)"));
        let whole = Edit { field: field.spec_key().to_owned(), from, to };
        if !whole.to.is_object() {
            return vec![whole];
        }
        let keys: BTreeSet<&String> =
            [&whole.from, &whole.to].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
        let entry = |key: &String| Edit {
            field: format!("{}.{key}", whole.field),
            from: whole.from[key].clone(),
            to: whole.to[key].clone(),
        };
        let entries: Vec<Edit> = keys.into_iter().map(entry).filter(|edit| edit.from != edit.to).collect();
        if entries.is_empty() { vec![whole] } else { entries }
    }
}

/// Those that are preferred, unless there are none.
fn preferring<T: Copy>(all: Vec<T>, is_preferred: impl Fn(&T) -> bool) -> Vec<T> {
    let preferred: Vec<T> = all.iter().copied().filter(is_preferred).collect();
    if preferred.is_empty() { all } else { preferred }
}

/// Where the path cannot be followed, all that it has reached is compared.
fn differs_at(path: &[Step], prior: &Datum, planned: &Datum) -> bool {
    match (path.split_first(), prior, planned) {
        (Some(_), Datum::Typed(_, prior), Datum::Typed(_, planned)) => differs_at(path, prior, planned),
        (Some((Step::Key(key), rest)), Datum::Map(_), Datum::Map(_)) => differs_at(rest, &prior[key], &planned[key]),
        (Some((Step::Index(at), rest)), Datum::List(old), Datum::List(new)) if *at < old.len().min(new.len()) => {
            differs_at(rest, &old[*at], &new[*at])
        }
        _ => prior != planned,
    }
}

fn concealed(value: Value, hide: &Concealer) -> Value {
    match value {
        Value::String(text) => hide.text(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| concealed(item, hide)).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, concealed(value, hide))).collect(),
        other => other,
    }
}
