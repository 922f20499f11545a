//! function-extra-resources, which puts objects of any kind into the context.

use corbel_api::{Query, TypeRef};
use serde_json::{Map, Value};

use crate::{
    environment::ConfigSource,
    keys::EXTRA_RESOURCES,
    reader::Node,
    step::{Request, Response},
};

pub(super) struct Input {
    wanted: Vec<Wanted>,
    /// Whether an object that is named but does not exist is skipped.
    is_optional: bool,
}

struct Wanted {
    into: String,
    source: ConfigSource,
}

pub(super) fn read(input: Node<'_>) -> Input {
    input.only_input(&["spec"]);
    let spec = input.at("spec");
    spec.only(&["extraResources", "policy"]);
    let policy = spec.at("policy");
    policy.only(&["resolution"]);
    let wanted = spec.at("extraResources").each(|node| {
        node.only(&["type", "ref", "selector", "apiVersion", "kind", "namespace", "into"]);
        let (kind, into) = (node.at("apiVersion").word().zip(node.at("kind").word()), node.at("into").word());
        let kind = kind.map(|(api_version, kind)| TypeRef::new(api_version, kind));
        Some(Wanted { source: ConfigSource::of_any_kind(node, kind?)?, into: into? })
    });
    let resolution = policy.at("resolution").choice(&["Required", "Optional"], Some("Required"));
    Input { wanted, is_optional: resolution == Some("Optional") }
}

pub(super) fn run(input: &Input, request: &Request) -> Result<Response, String> {
    let mut response = Response::to(request);
    let queries = input.wanted.iter().map(|wanted| wanted.source.query(&request.observed.composite.body));
    let queries: Vec<Option<Query>> = queries.collect::<Result<_, _>>()?;
    for (wanted, query) in input.wanted.iter().zip(&queries) {
        response.requirements.resources.extend(query.clone().map(|query| (wanted.into.clone(), query)));
    }
    if request.required_resources.is_empty() {
        return Ok(response);
    }
    let mut all = Map::new();
    for (Wanted { into, source }, query) in input.wanted.iter().zip(&queries) {
        let Some(found) = request.required_resources.get(into) else {
            if query.is_some() {
                // What the step itself requires is there from the first call on.
                return Ok(response);
            }
            return Err(format!("no label that selects `{into}` has a value"));
        };
        let chosen = source.choose(query.as_ref(), found.iter().collect(), input.is_optional)?;
        if !chosen.is_empty() {
            all.insert(into.clone(), chosen.into_iter().cloned().collect());
        }
    }
    response.context.insert(EXTRA_RESOURCES.to_owned(), Value::Object(all));
    Ok(response)
}
