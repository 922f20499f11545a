//! What a cluster in memory starts from.

use std::{collections::BTreeSet, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{ClaimDefinitionSpec, Object, Profile, Query, Scope, TypeRef};
use corbel_compose::schema::apply_defaults;
use corbel_crossplane::{pipeline::Call, step::Response};
use serde_json::{Value, json};

/// Why a simulation has no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// What exists cannot be read.
    #[error("{0}")]
    Unreadable(String),
    /// Each answer leads the planner to another question.
    #[error("the lookups never end")]
    EndlessLookups,
    /// Each write leads it to another write.
    #[error("the resources keep changing each other, and never settle")]
    Restless,
}

/// The kinds and functions that are installed.
pub trait Platform {
    /// Where objects of a kind live, if that is known.
    fn scope(&self, kind: &TypeRef) -> Option<Scope>;

    /// A kind's schema, if that is known.
    fn schema(&self, kind: &TypeRef) -> Option<Arc<Value>>;

    /// What else is known about a kind.
    fn profile(&self, kind: &TypeRef) -> Arc<Profile>;

    /// The definition of a kind of claim.
    fn definition(&self, kind: &TypeRef) -> Option<&ClaimDefinitionSpec>;

    /// Whether a kind is one of claim. Files may have its compositions and lack its definition.
    fn is_claim(&self, kind: &TypeRef) -> bool;

    /// The functions that have an address.
    fn functions(&self) -> BTreeSet<String>;

    /// Calls one of them.
    fn call(&self, call: &Call) -> Result<Response, Box<dyn std::error::Error>>;
}

/// The objects that exist before anything is written.
pub trait Before {
    /// The answer to a query. Labels without a namespace select from all namespaces.
    fn find(&self, query: &Query) -> Result<Vec<Object>, Error>;

    /// The objects of a kind that carry a claim's id.
    fn children(&self, _kind: &TypeRef, _claim_id: &str) -> Result<Vec<Object>, Error> {
        Ok(Vec::new())
    }

    /// The `RetainedClaim`s that have this term.
    fn records(&self, _term: &str) -> Vec<Object> {
        Vec::new()
    }

    /// Where objects live of a kind that the [`Platform`] does not know.
    fn scope(&self, _kind: &TypeRef) -> Result<Option<Scope>, Error> {
        Ok(None)
    }

    /// Whether a kind without a known scope does not exist, rather than being left out of the files.
    fn knows_every_kind(&self) -> bool {
        false
    }

    /// Whether Secrets seem absent because they may not be read.
    fn hides_secrets(&self) -> bool {
        false
    }
}

/// An object as the API server would return it.
pub fn as_stored(platform: &dyn Platform, mut object: Value) -> Object {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let kind = TypeRef::new(text(&object["apiVersion"]), text(&object["kind"]));
    if kind == TypeRef::secret()
        && let Some(Value::Object(values)) = object.as_object_mut().and_then(|secret| secret.remove("stringData"))
    {
        let data: Value = values.iter().map(|(key, value)| (key, BASE64_STANDARD.encode(text(value)))).collect();
        object = merged(object, &json!({"data": data}));
    }
    platform.schema(&kind).iter().for_each(|schema| apply_defaults(schema, &mut object));
    object.into()
}

/// Applies a JSON merge patch.
pub fn merged(mut target: Value, patch: &Value) -> Value {
    json_patch::merge(&mut target, patch);
    target
}
