//! function-environment-configs, which puts the data of EnvironmentConfigs into the context.

use crate::{
    environment::Environment,
    reader::Node,
    step::{ENVIRONMENT, Request, Response},
};

pub(crate) fn read(input: Node<'_>) -> Environment {
    input.only_input(&["spec"]);
    let spec = input.at("spec");
    spec.only(&["defaultData", "environmentConfigs", "policy"]);
    Environment::read(&spec)
}

pub(super) fn run(environment: &Environment, request: &Request) -> Result<Response, String> {
    let mut response = Response::to(request);
    let mut answered = Vec::new();
    for (position, source) in environment.sources.iter().enumerate() {
        if let Some(query) = source.query(&request.observed.composite.body)? {
            let name = format!("environment-config-{position}");
            answered.extend(request.required_resources.get(&name).map(|found| (source, query.clone(), found)));
            response.requirements.resources.insert(name, query);
        }
    }
    // With nothing to ask for, the real function sets no environment either, not even the defaults.
    if answered.is_empty() {
        return Ok(response);
    }
    let mut configs = Vec::new();
    for (source, query, found) in answered {
        let chosen = source.choose(Some(&query), found.iter().collect(), environment.optional)?;
        configs.extend(chosen.into_iter().map(|config| (source.target.as_ref(), config)));
    }
    response.context.insert(ENVIRONMENT.to_owned(), environment.merge(request.context.get(ENVIRONMENT), &configs)?);
    Ok(response)
}
