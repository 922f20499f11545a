//! Finds the part of a Composition that a message is about.

use corbel_compose::FieldPath;
use serde_json::Value;

fn steps(composition: &Value) -> impl Iterator<Item = (FieldPath, &Value)> {
    let steps = composition["spec"]["pipeline"].as_array().into_iter().flatten().enumerate();
    steps.map(|(index, step)| (FieldPath::spec().key("pipeline").index(index), step))
}

/// The step of this name, or else the environment, which is all that can fail outside one.
pub(super) fn place_of_step(composition: &Value, name: Option<&str>) -> FieldPath {
    let field = if name.is_some() { "resources" } else { "environment" };
    let step = steps(composition).find(|(_, step)| name.is_some_and(|name| step["step"] == name));
    step.map_or_else(|| FieldPath::spec().key(field), |(place, _)| place.key("step"))
}

/// The template of a resource, or else the pipeline that made it.
pub(super) fn place_of_resource(composition: &Value, name: &str) -> FieldPath {
    let spec = FieldPath::spec();
    let inputs = steps(composition).map(|(place, step)| (place.key("input"), &step["input"]));
    let is_it = |(index, it): &(usize, &Value)| it["name"] == name || name == format!("resource {}", index + 1);
    let template = inputs.chain([(spec.clone(), &composition["spec"])]).find_map(|(place, holder)| {
        let (index, _) = holder["resources"].as_array()?.iter().enumerate().find(is_it)?;
        Some(place.key("resources").index(index))
    });
    template.unwrap_or_else(|| spec.key("pipeline"))
}
