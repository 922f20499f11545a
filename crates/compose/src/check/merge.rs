//! The type of maps that are merged.

use super::types::{Case, Field, Record, Shape, Type};
use crate::kinds::Kinds;

/// `layer` merged over `base`.
pub(super) fn merged<'a>(base: &Record<'a>, layer: &Record<'a>) -> Record<'a> {
    let mut fields = base.fields.clone();
    fields.extend(layer.fields.clone());
    for (name, field) in &mut fields {
        let side = |record: &Record<'a>| {
            let unknown = || Some(Field { value: record.rest.clone()?, key: field.key, optional: true });
            record.fields.get(name).cloned().or_else(unknown)
        };
        if let Some((under, over)) = side(base).zip(side(layer)) {
            *field = merged_field(&under, &over);
        }
    }
    Record { fields, rest: base.rest.iter().chain(&layer.rest).cloned().reduce(Type::or) }
}

fn merged_field<'a>(under: &Field<'a>, over: &Field<'a>) -> Field<'a> {
    let is_map = |case: &Case| case.kinds().overlaps(Kinds::MAP);
    let first_map = over.value.cases.iter().find(|case| is_map(case)).filter(|_| under.value.cases.iter().any(is_map));
    let is_replaced = |case: &Case| first_map.is_some() && case.kinds() == Kinds::MAP;
    let mut value = over.value.only(|case| !is_replaced(case));
    if let Some(map) = first_map {
        value = value.or(Type::new(Shape::Map(merged(&under.value.record(), &over.value.record()).into()), map.origin));
    }
    if over.optional {
        value = value.or(under.value.only(|case| !is_replaced(case)));
    }
    Field { value, key: over.key, optional: under.optional && over.optional }
}
