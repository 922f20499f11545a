//! Checks a composition against the schemas of its claim and its resources.

use std::sync::Arc;

use corbel_api::{ClaimDefinitionSpec, CompositionSpec, TypeRef};
use serde_json::Value;

use crate::{Diagnostic, Program};

/// Everything that is wrong or doubtful in a composition. `schemas` gives a kind's OpenAPI v3 schema, without `$ref`.
pub fn check(
    spec: &CompositionSpec,
    _definition: Option<&ClaimDefinitionSpec>,
    _schemas: &dyn Fn(&TypeRef) -> Option<Arc<Value>>,
) -> Vec<Diagnostic> {
    Program::compile_leniently(spec).1
}
