//! `mode: Resources` and `spec.environment`, as Crossplane 1 runs them.

use corbel_api::{Cause, Object};
use corbel_compose::Outcome;
use serde_json::{Map, Value, json};

use super::{Child, Composed};
use crate::{
    child::keep_identity,
    environment::{ConfigSource, Environment, config_type},
    go,
    merge::{merge, overlay},
    patch::{Budget, Patch, Problem, Side, read_environment_patches},
    pipeline::{Need, Replies, Stop},
    reader::Node,
    step::{ENVIRONMENT, Note, Resource, Secrets, Severity, State},
    template::Template,
};

/// `spec.environment`. A pipeline may have one too.
#[derive(Clone, Debug, Default)]
pub(crate) struct OwnEnvironment {
    pub(crate) configs: Environment,
    pub(crate) patches: Vec<Patch>,
}

impl OwnEnvironment {
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        node.only(&["defaultData", "environmentConfigs", "patches", "policy"]);
        node.is_given()
            .then(|| Self { configs: Environment::read(&node), patches: read_environment_patches(node.at("patches")) })
    }

    /// Loads the environment, and records in the composite which configs it has, so that later passes use the same.
    pub(super) fn load(&self, composite: &mut Value, replies: &Replies) -> Result<Value, Stop> {
        let recorded = composite["spec"]["environmentConfigRefs"].as_array().into_iter().flatten();
        let recorded: Vec<_> =
            recorded.filter_map(|reference| reference["name"].as_str()).map(ConfigSource::named).collect();
        let selects = recorded.is_empty() || (self.configs.always_resolve && !self.configs.sources.is_empty());
        let (mut configs, mut names, mut needs) = (Vec::new(), Vec::new(), Vec::new());
        for source in if selects { &self.configs.sources } else { &recorded } {
            let query = source.query(composite).map_err(Stop::failed)?;
            let found = match query.as_ref().map(|query| (query, replies.objects.get(query))) {
                Some((query, None)) => {
                    needs.push(Need::Objects(query.clone()));
                    continue;
                }
                found => found.and_then(|(_, found)| found).into_iter().flatten().map(|config| &**config).collect(),
            };
            let chosen = source.choose(query.as_ref(), found, self.configs.optional).map_err(Stop::failed)?;
            match &source.choice {
                crate::environment::Choice::Name(name) => names.push(json!(name)),
                _ => names.extend(chosen.iter().map(|config| config["metadata"]["name"].clone())),
            }
            configs.extend(chosen.into_iter().map(|config| (None, config)));
        }
        if !needs.is_empty() {
            return Err(Stop::Needs(needs));
        }
        if selects && !self.configs.sources.is_empty() {
            let kind = config_type();
            let reference = |name| json!({"apiVersion": kind.api_version, "kind": kind.kind, "name": name});
            let references: Vec<Value> = names.into_iter().map(reference).collect();
            overlay(composite, &json!({"spec": {"environmentConfigRefs": references}}));
        }
        self.configs.merge(None, &configs).map(go::as_floats).map_err(Stop::failed)
    }
}

/// Every resource is rendered before any patches the composite, so such a patch shows in the next pass.
pub(super) fn compose(
    templates: &[Template],
    observed: &State,
    mut composite: Value,
    mut environment: Value,
    patches: &[Patch],
) -> Result<Composed, Stop> {
    let budget = &Budget::default();
    for patch in patches {
        let applied = match patch.to {
            Side::Environment => patch.apply(&composite, &mut environment, budget),
            _ => patch.apply(&environment, &mut composite, budget),
        };
        applied.map_err(|problem| Stop::failed(format!("environment: {problem}")))?;
    }
    let owner = Object::from(composite.clone());
    let (mut resources, mut connection_details, mut results) = (Vec::new(), Secrets::default(), Vec::new());
    for template in templates {
        let existing = observed.resources.get(&template.name);
        let existing_body = existing.map(|existing| &existing.body);
        let outcome = match render(template, &owner, &mut environment, existing_body, budget) {
            Ok(body) => Outcome::Rendered(body),
            Err(Problem::Missing(what)) => Outcome::Waiting(Cause::Value(what)),
            Err(Problem::Failed(cause)) => Outcome::Failed(cause),
        };
        let child = Child::new(template.name.clone(), template.type_ref(), outcome, false);
        let mut child = child.adopted(&owner, template.is_named, existing_body);
        if let Outcome::Rendered(body) = &child.outcome {
            // The resource as it will be once it is written.
            let mut written = existing.cloned().unwrap_or_default();
            overlay(&mut written.body, body);
            match feed_back(template, &written, &mut composite, &mut connection_details, budget) {
                Ok(ready) => child.ready = ready && existing.is_some(),
                Err(cause) => {
                    let note = Note::new(Severity::Warning, format!("resource `{}`: {cause}", template.name));
                    results.push(("resources".to_owned(), note));
                }
            }
        } else if let Some(existing) = existing {
            // The connection Secret must not lose keys while a resource is held back.
            template.add_details(existing, &mut connection_details);
        }
        resources.push(child);
    }
    let context = Map::from_iter([(ENVIRONMENT.to_owned(), go::as_whole(environment))]);
    Ok(Composed { composite, resources, connection_details, results, context, ..Composed::default() })
}

fn render(
    template: &Template,
    composite: &Value,
    environment: &mut Value,
    existing: Option<&Value>,
    budget: &Budget,
) -> Result<Value, Problem> {
    let mut body = template.base.clone().unwrap_or_default();
    // Only a patch can name a resource: a base's name and namespace count for nothing.
    keep_identity(&mut body, existing.unwrap_or(&Value::Null));
    // The API server drops the nulls in a base's metadata when it stores the Composition.
    match body.get_mut("metadata") {
        Some(Value::Object(metadata)) => metadata.retain(|field, value| field != "generateName" && !value.is_null()),
        Some(null @ Value::Null) => *null = json!({}),
        _ => {}
    }
    for patch in &template.patches {
        match (patch.from, patch.to) {
            (Side::Composite, _) => patch.apply(composite, &mut body, budget)?,
            (Side::Environment, _) => patch.apply(environment, &mut body, budget)?,
            (_, Side::Environment) => patch.apply(&body, environment, budget)?,
            _ => {}
        }
    }
    if let Some(existing) = existing {
        for patch in template.patches.iter().filter(|patch| patch.from == Side::Composite) {
            merge_with_existing(patch, &mut body, existing).map_err(Problem::Failed)?;
        }
    }
    Ok(body)
}

/// Merge options apply a second time, between the rendered value and the one in the cluster.
fn merge_with_existing(patch: &Patch, body: &mut Value, existing: &Value) -> Result<(), String> {
    let Some(how) = patch.merge.filter(|_| !patch.target.has_wildcard()) else { return Ok(()) };
    let Some(mut merged) = patch.target.get(existing).ok().flatten().cloned() else { return Ok(()) };
    if let Some(rendered) = patch.target.get(body)?.filter(|rendered| !rendered.is_null()) {
        merge(&mut merged, rendered.clone(), how)?;
    }
    patch.target.set(body, merged)
}

/// Patches the composite from a resource, takes its connection details, and says whether it is ready.
fn feed_back(
    template: &Template,
    resource: &Resource,
    composite: &mut Value,
    details: &mut Secrets,
    budget: &Budget,
) -> Result<bool, String> {
    template.add_details(resource, details);
    let patches = template.patches.iter().filter(|patch| patch.to == Side::Composite);
    let problems: Vec<Problem> =
        patches.filter_map(|patch| patch.apply(&resource.body, composite, budget).err()).collect();
    problems.first().map_or_else(|| template.is_ready(&resource.body), |problem| Err(problem.to_string()))
}
