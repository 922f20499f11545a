//! Crossplane's Composition, in either mode: from a composite and what exists, to what should.

mod resources_mode;
mod steps;

use std::{sync::Arc, time::Duration};

use corbel_api::{Object, TypeRef, keys::RESOURCE_NAME};
use corbel_compose::{Diagnostic, Outcome};
pub(crate) use resources_mode::OwnEnvironment;
use serde_json::{Map, Value};
pub(crate) use steps::read_steps;

use crate::{
    child,
    claim::shared_status,
    environment::with_kind,
    go, keys,
    pipeline::{Output, Replies, Run, Step, Stop},
    reader::{self, Dialect, Node},
    step::{Condition, ENVIRONMENT, Note, Secrets, State},
    template::Template,
};

/// A Composition or a CompositionRevision that is ready to run.
#[derive(Clone, Debug)]
pub struct Composition {
    /// The kind of composite that it is for.
    pub composite_type: TypeRef,
    /// Where the connection Secret goes of a composite that names none.
    pub connection_secrets_namespace: Option<String>,
    pub(crate) environment: Option<OwnEnvironment>,
    pub(crate) mode: Mode,
}

#[derive(Clone, Debug)]
pub(crate) enum Mode {
    Resources(Vec<Template>),
    Pipeline(Vec<Step>),
}

/// What should exist for one composite.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Composed {
    /// The whole composite, with what the composition writes to it: a pipeline only to its status, `resources` to any
    /// field. Its conditions are as they were observed.
    pub composite: Value,
    /// Its resources: in the composition's order under `mode: Resources`, and by name from a pipeline.
    pub resources: Vec<Child>,
    /// Its connection details, before the definition's `connectionSecretKeys` filters them.
    pub connection_details: Secrets,
    /// A step's word on whether the composite is ready, which overrides that of its resources.
    pub ready: Option<bool>,
    /// What the steps had to say, each with its step's name.
    pub results: Vec<(String, Note)>,
    /// The conditions that steps set.
    pub conditions: Vec<Condition>,
    /// The context after the last step.
    pub context: Map<String, Value>,
    /// How soon a function wants to run again.
    pub ttl: Option<Duration>,
}

/// One resource of a composite. One that waits or has failed must be neither written nor deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    /// Its name in the composition; `resource N` if it has none.
    pub name: String,
    /// Its kind.
    pub type_ref: TypeRef,
    /// The body to write, with its name, Crossplane's labels and its owner.
    pub outcome: Outcome<Value>,
    /// Whether its name was generated, because it neither exists nor is named by the composition.
    pub has_new_name: bool,
    /// Whether it is ready.
    pub ready: bool,
}

impl Composed {
    /// Whether the composite is ready.
    pub fn is_ready(&self) -> bool {
        self.ready.unwrap_or_else(|| self.resources.iter().all(|child| child.ready))
    }
}

impl Composition {
    /// Reads a Composition or a revision of one. There is none if any of the findings is an error.
    pub fn read(object: &Value) -> (Option<Self>, Vec<Diagnostic>) {
        let (composition, found) = Self::read_leniently(object);
        (Some(composition).filter(|_| !found.iter().any(Diagnostic::is_error)), found)
    }

    /// What can be read of a composition that may have errors, for checking the rest.
    pub(crate) fn read_leniently(object: &Value) -> (Self, Vec<Diagnostic>) {
        reader::read(object, Dialect::Core, |root| Self::read_spec(root.at("spec")))
    }

    fn read_spec(spec: Node<'_>) -> Self {
        let (secrets, store) = ("writeConnectionSecretsToNamespace", "publishConnectionDetailsWithStoreConfigRef");
        spec.only(&[
            "compositeTypeRef",
            "mode",
            "resources",
            "patchSets",
            "environment",
            "pipeline",
            "revision",
            secrets,
            store,
        ]);
        // The API server of Crossplane 1 gives every composition the default store.
        if spec.value[store]["name"] != "default" {
            spec.at(store).unsupported("external secret stores are not supported");
        }
        let composite = spec.at("compositeTypeRef");
        let part = |field| composite.at(field).word().unwrap_or_default();
        // Crossplane 1 defaults to `Resources` and Crossplane 2 to `Pipeline`.
        let has_only_steps = spec.at("pipeline").is_given() && !spec.at("resources").is_given();
        let default = if has_only_steps { "Pipeline" } else { "Resources" };
        let mode = if spec.at("mode").choice(&["Resources", "Pipeline"], Some(default)).unwrap_or(default) == "Pipeline"
        {
            ["resources", "patchSets"].iter().for_each(|field| spec.at(field).unsupported("the mode is `Pipeline`"));
            spec.at("environment").at("patches").unsupported("the mode is `Pipeline`");
            Mode::Pipeline(read_steps(spec.at("pipeline")))
        } else {
            spec.at("pipeline").unsupported("the mode is `Resources`");
            let resources = spec.at("resources");
            // An empty list would delete every resource, and is more likely a slip than a wish.
            if !resources.is_given() || resources.value.as_array().is_some_and(Vec::is_empty) {
                resources.error::<()>("`resources` needs at least one item");
            }
            Mode::Resources(Template::read_all(&spec))
        };
        Self {
            composite_type: TypeRef::new(part("apiVersion"), part("kind")),
            connection_secrets_namespace: spec.at(secrets).text(),
            environment: OwnEnvironment::read(spec.at("environment")),
            mode,
        }
    }

    /// Whether it runs functions. Crossplane applies a pipeline's resources server-side, and merges the others.
    pub fn is_pipeline(&self) -> bool {
        matches!(self.mode, Mode::Pipeline(_))
    }

    /// The name by which to observe `child`, which stands at `position` in its composite's `resourceRefs`.
    pub fn resource_name(&self, position: usize, child: &Object) -> Option<String> {
        let annotated = child.annotation(RESOURCE_NAME).filter(|name| !name.is_empty());
        match &self.mode {
            Mode::Resources(templates)
                if annotated.is_none() || templates.iter().any(|template| !template.is_named) =>
            {
                templates.get(position).map(|template| template.name.clone())
            }
            _ => annotated.map(str::to_owned),
        }
    }

    /// Composes the composite of `observed`, whose resources are keyed by [`Self::resource_name`].
    pub fn compose(&self, observed: &Arc<State>, replies: &Replies) -> Result<Composed, Stop> {
        let mut composite = observed.composite.body.clone();
        let environment = self.environment.as_ref().map(|own| own.load(&mut composite, replies)).transpose()?;
        match &self.mode {
            Mode::Resources(templates) => {
                let patches = self.environment.as_ref().map_or(&[][..], |own| &own.patches);
                let environment = with_kind(environment.unwrap_or_default());
                resources_mode::compose(templates, observed, composite, environment, patches)
            }
            Mode::Pipeline(steps) => {
                let context =
                    environment.map(|data| (ENVIRONMENT.to_owned(), go::as_whole(data))).into_iter().collect();
                let run = Run { observed, confined_to: None, replies };
                let output = run.steps(steps, Output { context, ..Output::default() })?;
                Ok(from_pipeline(output, composite.into(), observed))
            }
        }
    }
}

fn from_pipeline(output: Output, owner: Object, observed: &State) -> Composed {
    let mut resources: Vec<Child> = (output.resources().into_iter())
        .map(|resource| {
            let existing = observed.resources.get(&resource.id.name).map(|existing| &existing.body);
            let (name, ready) = (resource.id.name, resource.ready_when == Some(true));
            Child::new(name, resource.type_ref, resource.outcome, ready).adopted(&owner, true, existing)
        })
        .collect();
    resources.sort_by(|a, b| a.name.cmp(&b.name));

    let Output { desired, context, results, conditions, ttl, .. } = output;
    let mut status = shared_status(&desired.composite.body);
    status.extend(
        keys::STATUS_FIELDS.iter().filter_map(|field| Some((field.to_string(), owner["status"].get(field)?.clone()))),
    );
    let mut composite = owner.into_value();
    if let Some(fields) = composite.as_object_mut() {
        fields.insert("status".to_owned(), status.into());
    }
    let (connection_details, ready) = (desired.composite.connection_details, desired.composite.ready);
    Composed { composite, resources, connection_details, ready, results, conditions, context, ttl }
}

impl Child {
    fn new(name: String, type_ref: TypeRef, outcome: Outcome<Value>, ready: bool) -> Self {
        Self { name, type_ref, outcome, has_new_name: false, ready }
    }

    fn adopted(mut self, owner: &Object, is_named: bool, existing: Option<&Value>) -> Self {
        let Outcome::Rendered(body) = &mut self.outcome else { return self };
        let adopted = match existing.filter(|existing| existing["kind"].is_string() && existing["kind"] != body["kind"])
        {
            // Writing the new kind under this name would drop the old object from the composite's references.
            Some(existing) => Err(format!(
                "its kind cannot change from {} to {}; rename the resource",
                existing["kind"], body["kind"]
            )),
            None => child::adopt(body, owner, &self.name, is_named, existing),
        };
        match adopted {
            Ok(has_new_name) => Self { has_new_name, ..self },
            Err(cause) => Self { outcome: Outcome::Failed(cause), ready: false, ..self },
        }
    }
}
