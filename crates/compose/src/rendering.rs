//! What goes into one pass of a composition's steps, and what comes out for the planner.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Cause, Object, Query, ResourceId, TypeRef};
use serde_json::{Map, Value};

/// The objects found for each query so far, sorted by name.
pub type Answers = BTreeMap<Query, Vec<Object>>;

/// All that a template can see.
pub struct Inputs<'a> {
    /// The claim, with its schema's defaults applied.
    pub claim: &'a Object,
    /// The children that exist, by their present resource names.
    pub observed: &'a BTreeMap<ResourceId, Object>,
    /// The connection Secrets that exist, of the resources that `connections` refers to.
    pub connections: &'a BTreeMap<ResourceId, BTreeMap<String, String>>,
    /// The random seed of this claim's generated secrets, once it is stored.
    pub seed: Option<&'a str>,
    /// Answers to the lookups asked for in earlier rounds.
    pub answers: &'a Answers,
    /// The name that a child has, or will get unless its template gives one.
    pub child_name: &'a dyn Fn(&ResourceId) -> String,
}

/// What came of one template.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<T> {
    /// It is complete.
    Rendered(T),
    /// It needs something that is not there yet.
    Waiting(Cause),
    /// Its `when` is false.
    LeftOut,
    /// It cannot be rendered for this claim. The text names the field and the cause, and holds no secret value.
    Failed(String),
}

/// One resource after rendering.
///
/// A `forEach` gives one for each item. Where the list itself waits, fails or is left out, there is a single one
/// without a key, which stands for all items.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// Which resource this is.
    pub id: ResourceId,
    /// The child's kind.
    pub type_ref: TypeRef,
    /// The child as the template gives it, without anything that the planner adds.
    pub outcome: Outcome<Value>,
    /// The resources that it refers to or names in `dependsOn`.
    pub depends_on: BTreeSet<String>,
    /// The composition's word on whether it holds data.
    pub stateful: Option<bool>,
    /// The value of `readyWhen`, if there is one. It is false while unknown.
    pub ready_when: Option<bool>,
    /// Whether `metadata.namespace` is written literally in the template.
    pub literal_namespace: bool,
    /// Whether the template uses a generated secret.
    pub uses_seed: bool,
}

/// The desired state of one claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendering {
    /// The resources, each after those that it depends on, and otherwise as declared.
    pub resources: Vec<Resource>,
    /// The keys of the connection Secret: all of them, or none. Left out if the composition has no such template.
    pub connection_details: Outcome<BTreeMap<String, String>>,
    /// The fields of the claim's status that are known.
    pub status: Map<String, Value>,
    /// Why the claim is refused as a whole: the author's own message, or a failed lookup or status template.
    pub refusal: Option<String>,
}
