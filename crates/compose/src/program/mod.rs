//! A composition, compiled.

mod compile;
mod lookup;
pub(crate) mod names;
mod order;
mod render;
mod secrets;
mod waves;

use std::collections::BTreeSet;

use corbel_api::{CompositionSpec, Query, TypeRef};
use serde_json::Value;

use crate::{
    Diagnostic, FieldPath, Inputs, Rendering,
    syntax::{Expr, ExprKind, Root},
};

/// A composition that is ready to render claims.
#[derive(Debug)]
pub struct Program {
    spec: CompositionSpec,
    pub(crate) values: Value,
    pub(crate) lookups: Vec<Lookup>,
    pub(crate) resources: Vec<Template>,
    pub(crate) connection_details: Option<Expr>,
    pub(crate) status: Expr,
    /// The lookups and resources, each after those that it refers to.
    pub(crate) order: Vec<Node>,
    connections_read: BTreeSet<String>,
    resources_read: BTreeSet<String>,
    resources_described: BTreeSet<String>,
    uses_seed: bool,
}

/// A lookup or a resource, by its position in the composition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Lookup(usize),
    Resource(usize),
}

#[derive(Debug)]
pub(crate) struct Lookup {
    pub(crate) name: String,
    pub(crate) path: FieldPath,
    pub(crate) type_ref: TypeRef,
    pub(crate) object_name: Option<Expr>,
    pub(crate) labels: Vec<(String, Expr)>,
    pub(crate) namespace: Option<Expr>,
    pub(crate) optional: bool,
}

/// One entry of `resources`.
#[derive(Debug)]
pub(crate) struct Template {
    pub(crate) name: String,
    pub(crate) path: FieldPath,
    pub(crate) type_ref: TypeRef,
    pub(crate) body: Expr,
    pub(crate) when: Option<Expr>,
    pub(crate) for_each: Option<Expr>,
    pub(crate) key: Option<Expr>,
    pub(crate) ready_when: Option<Expr>,
    /// Whether `when` is asked of each item, rather than once.
    pub(crate) when_per_item: bool,
    depends_on: BTreeSet<String>,
    stateful: Option<bool>,
    literal_namespace: bool,
    uses_seed: bool,
}

impl Program {
    /// Compiles a composition, or reports every error that can be found without a schema.
    pub fn compile(spec: &CompositionSpec) -> Result<Self, Vec<Diagnostic>> {
        match Self::compile_leniently(spec) {
            (Some(program), errors) if errors.is_empty() => Ok(program),
            (_, errors) => Err(errors),
        }
    }

    /// Renders one claim, or asks for the lookups that `inputs` has no answer to yet.
    pub fn render(&self, inputs: &Inputs) -> Result<Rendering, Vec<Query>> {
        render::render(self, inputs)
    }

    /// What was compiled.
    pub fn spec(&self) -> &CompositionSpec {
        &self.spec
    }

    /// Whether any template refers to `connections.NAME`.
    pub fn reads_connection(&self, resource_name: &str) -> bool {
        self.connections_read.contains(resource_name)
    }

    /// Whether any template or step can read a resource.
    pub fn reads_resource(&self, resource_name: &str) -> bool {
        !self.spec.pipeline.is_empty() || self.resources_read.contains(resource_name)
    }

    /// Whether the claim's connection details can come from a resource.
    pub fn describes(&self, resource_name: &str) -> bool {
        !self.spec.pipeline.is_empty() || self.resources_described.contains(resource_name)
    }

    /// The first of a resource's `previousNames`.
    pub fn first_name(&self, resource_name: &str) -> Option<&str> {
        let resource = self.spec.resources.iter().find(|resource| resource.name == resource_name)?;
        resource.previous_names.first().map(String::as_str)
    }

    /// The field of the claim, such as `spec.size`, that a resource's template reads for one of its own.
    pub fn claim_field_behind(&self, resource_name: &str, field: &corbel_api::Field) -> Option<String> {
        let template = &self.spec.resources.iter().find(|resource| resource.name == resource_name)?.template;
        let text = field.of(&Value::Object(template.clone())).to_string();
        let path = text.split_once("claim.spec.")?.1;
        Some(format!("spec.{}", path.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next()?))
    }

    /// Whether any template uses a generated secret or a fingerprint.
    pub fn uses_seed(&self) -> bool {
        self.uses_seed
    }

    /// Whether a template or a step can see the claim's status, so that writing it calls for another pass.
    pub fn reads_status(&self) -> bool {
        let reads = |expr: &Expr| matches!(&expr.kind, ExprKind::Reference(Root::Claim, fields) if fields.first().is_none_or(|it| it == "status"));
        !self.spec.pipeline.is_empty() || self.expressions().any(|expr| expr.any(reads))
    }

    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let resources = self.resources.iter().flat_map(|resource| resource.inputs().chain(&resource.ready_when));
        let lookups = self.lookups.iter().flat_map(Lookup::inputs);
        lookups.chain(resources).chain(&self.connection_details).chain([&self.status])
    }
}

impl Lookup {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.object_name.iter().chain(self.labels.iter().map(|(_, value)| value)).chain(&self.namespace)
    }
}

impl Template {
    /// The expressions that decide on the child. `readyWhen` only judges it afterwards.
    fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.when.iter().chain(&self.for_each).chain(&self.key).chain([&self.body])
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.type_ref == TypeRef::secret()
    }
}

#[cfg(test)]
pub(crate) mod tests;
