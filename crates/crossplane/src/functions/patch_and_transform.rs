//! function-patch-and-transform.
//!
//! Unlike a Composition's own `resources`, it reads what exists rather than what it has just rendered, keeps a base's
//! name, and stops the pipeline where a patch fails.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::Cause;
use corbel_compose::Outcome;
use serde_json::{Map, Value, json};

use crate::{
    child::keep_identity,
    environment::with_kind,
    go,
    patch::{Budget, Patch, Problem, Side, Source, read_environment_patches, read_patch},
    pipeline::type_of,
    reader::Node,
    step::{ENVIRONMENT, Note, Request, Resource, Response, Severity, Withheld},
    template::Template,
};

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) templates: Vec<Template>,
    pub(crate) environment_patches: Vec<Patch>,
    /// The name and namespace of the connection Secret of a composite that has none of its own.
    pub(crate) secret: Value,
    pub(crate) secret_patches: Vec<Patch>,
}

pub(crate) fn read(input: Node<'_>) -> Input {
    input.only_input(&["patchSets", "environment", "resources", "writeConnectionSecretToRef"]);
    let (environment, secret) = (input.at("environment"), input.at("writeConnectionSecretToRef"));
    environment.only(&["patches"]);
    secret.only(&["name", "namespace", "patches"]);
    if input.value["resources"][0].is_null() && environment.value["patches"][0].is_null() {
        input.at("resources").error::<()>("`resources` or `environment.patches` needs at least one item");
    }
    Input {
        templates: Template::read_all(&input),
        environment_patches: read_environment_patches(environment.at("patches")),
        secret: json!({"name": secret.at("name").text(), "namespace": secret.at("namespace").text()}),
        secret_patches: secret.at("patches").each(|node| match read_patch(node)? {
            patch if patch.from == Side::Composite => Some(patch),
            _ => node.error("this patch must read from the composite"),
        }),
    }
}

pub(super) fn run(input: &Input, request: &Request) -> Result<Response, String> {
    let composite = &request.observed.composite.body;
    let mut environment = go::as_floats(with_kind(request.context.get(ENVIRONMENT).cloned().unwrap_or_default()));
    let (mut response, budget) = (Response::to(request), &Budget::default());
    let identity = json!({"apiVersion": composite["apiVersion"], "kind": composite["kind"]});
    crate::merge::overlay(&mut response.desired.composite.body, &identity);
    for patch in &input.environment_patches {
        let applied = match patch.to {
            Side::Environment => patch.apply(composite, &mut environment, budget),
            _ => patch.apply(&environment, &mut response.desired.composite.body, budget),
        };
        applied.map_err(|problem| format!("environment: {problem}"))?;
    }
    for template in &input.templates {
        let rendered = render(template, request, &mut response, &mut environment, budget);
        rendered.map_err(|cause| format!("resource `{}`: {cause}", template.name))?;
    }
    if !composite["spec"]["crossplane"].is_null() && !response.desired.composite.connection_details.0.is_empty() {
        let name = format!("{}-connection-secret", composite["metadata"]["name"].as_str().unwrap_or_default());
        let secret = connection_secret(input, composite, &response.desired.composite)?;
        response.desired.resources.insert(name, secret);
    }
    response.context.insert(ENVIRONMENT.to_owned(), go::as_whole(environment));
    Ok(response)
}

fn render(
    template: &Template,
    request: &Request,
    response: &mut Response,
    environment: &mut Value,
    budget: &Budget,
) -> Result<(), String> {
    let name = &template.name;
    let warning = |cause: &str| Note::new(Severity::Warning, format!("resource `{name}`: {cause}"));
    let earlier = response.desired.resources.get(name).map(|earlier| &earlier.body);
    let was_desired = earlier.is_some();
    let base = template.base.as_ref().or(earlier).ok_or("it has no base, and no earlier step made it")?;
    let mut desired = Resource::from(base.clone());
    let observed = request.observed.resources.get(name);
    if let Some(observed) = observed {
        keep_identity(&mut desired.body, &observed.body);
        template.add_details(&without_empty_details(observed), &mut response.desired.composite.connection_details);
        match template.is_ready(&observed.body) {
            Ok(ready) => desired.ready = ready.then_some(true),
            Err(cause) => response.results.push(warning(&cause)),
        }
    }
    for patch in &template.patches {
        let applied = match (patch.from, patch.to, observed) {
            (Side::Composite, ..) => patch.apply(&request.observed.composite.body, &mut desired.body, budget),
            (Side::Environment, ..) => patch.apply(environment, &mut desired.body, budget),
            (.., None) => Ok(()),
            (_, Side::Environment, Some(observed)) => patch.apply(&observed.body, environment, budget),
            (.., Some(observed)) => patch.apply(&observed.body, &mut response.desired.composite.body, budget),
        };
        let missing = match applied {
            Ok(()) => continue,
            Err(Problem::Missing(missing)) => missing,
            Err(Problem::Failed(cause)) => return Err(cause),
        };
        response.results.push(Note { awaiting: Some(name.clone()), ..warning(&format!("waiting for {missing}")) });
        if patch.to != Side::Resource {
            continue;
        }
        // The real function goes on to write an existing resource without the field. It stays desired, as there,
        // but is withheld from the writer.
        if observed.is_some() || !was_desired {
            let withheld =
                Withheld { type_ref: type_of(&desired.body), outcome: Outcome::Waiting(Cause::Value(missing)) };
            response.withheld.entry(name.clone()).or_insert(withheld);
        }
        if observed.is_none() {
            response.desired.composite.ready = Some(false);
            return Ok(());
        }
    }
    response.desired.resources.insert(name.clone(), desired);
    Ok(())
}

/// Over gRPC, the function cannot tell an empty detail from a missing one.
fn without_empty_details(observed: &Resource) -> Cow<'_, Resource> {
    let mut observed = Cow::Borrowed(observed);
    if observed.connection_details.0.values().any(Vec::is_empty) {
        observed.to_mut().connection_details.0.retain(|_, value| !value.is_empty());
    }
    observed
}

/// A v2 composite has no connection Secret, so the function composes one.
fn connection_secret(input: &Input, composite: &Value, desired: &Resource) -> Result<Resource, String> {
    let own = &composite["spec"]["writeConnectionSecretToRef"];
    let is_given = |reference: &&Value| reference["name"].is_string() || reference["namespace"].is_string();
    let name = format!("{}-connection", composite["metadata"]["name"].as_str().unwrap_or_default());
    let default = json!({"name": name, "namespace": composite["metadata"]["namespace"]});
    let unpatched = [own, &input.secret].into_iter().find(is_given).unwrap_or(&default);
    let text = |field: &str| unpatched[field].as_str().unwrap_or_default();
    let mut reference = json!({"name": text("name"), "namespace": text("namespace")});
    let budget = &Budget::default();
    for patch in &input.secret_patches {
        // Whatever the policy, a combination needs its fields; an optional copy may fail in any way.
        let required = patch.required || matches!(patch.source, Source::Combine(..));
        if let Err(problem) = (Patch { required, ..patch.clone() }).apply(composite, &mut reference, budget)
            && required
        {
            return Err(format!("the connection Secret: {problem}"));
        }
    }
    let field = |field: &str| {
        let text = reference[field].as_str().unwrap_or(text(field));
        (!text.is_empty()).then(|| (field.to_owned(), text.into()))
    };
    let metadata: Map<String, Value> = ["name", "namespace"].into_iter().filter_map(field).collect();
    let data =
        desired.connection_details.0.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value).into()));
    let body = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "type": crate::keys::CONNECTION_SECRET_TYPE,
        "data": data.collect::<Map<_, _>>(),
    });
    Ok(Resource { ready: Some(true), ..body.into() })
}
