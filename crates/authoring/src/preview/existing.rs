//! What a preview compares the files with.

use corbel_api::{Object, Query, Scope, TypeRef};
use corbel_sim::Error;
use serde_json::Value;

/// What exists before the change: a cluster, or another checkout.
pub trait Existing {
    /// Where objects of a kind live; nothing, if there is no such kind.
    fn scope(&self, kind: &TypeRef) -> Result<Option<Scope>, Error>;
    /// The CRD of a kind, if it has one that may be read.
    fn crd(&self, kind: &TypeRef) -> Option<Object>;
    /// All objects of a kind, or those that have this label.
    fn list(&self, kind: &TypeRef, label: Option<&str>) -> Result<Vec<Object>, Error>;
    /// The answer to one query.
    fn find(&self, query: &Query) -> Result<Vec<Object>, Error>;
    /// Why admission would refuse this object, where that is to be asked.
    fn refusal(&self, body: &Value) -> Result<Option<String>, Error>;
    /// Where kubectl would put an object that names no namespace.
    fn default_namespace(&self) -> &str {
        "default"
    }
    /// Whether the files are all there is to be, so that what they lack is deleted.
    fn is_replaced(&self) -> bool;
}
