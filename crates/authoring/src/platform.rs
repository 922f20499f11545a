//! The files as the platform of a cluster in memory.

use std::{collections::BTreeSet, error::Error, sync::Arc};

use corbel_api::{ClaimDefinitionSpec, Profile, Scope, TypeRef};
use corbel_crossplane::{pipeline::Call, step::Response};
use corbel_sim::Platform;
use serde_json::Value;

use crate::project::Project;

impl Platform for Project {
    fn scope(&self, kind: &TypeRef) -> Option<Scope> {
        self.kinds.scope(kind)
    }

    fn schema(&self, kind: &TypeRef) -> Option<Arc<Value>> {
        self.kinds.schema(kind)
    }

    fn profile(&self, kind: &TypeRef) -> Arc<Profile> {
        Self::profile(self, kind)
    }

    fn definition(&self, kind: &TypeRef) -> Option<&ClaimDefinitionSpec> {
        Self::definition(self, kind)
    }

    fn is_claim(&self, kind: &TypeRef) -> bool {
        Self::is_claim(self, kind)
    }

    fn functions(&self) -> BTreeSet<String> {
        self.addresses.names()
    }

    fn call(&self, call: &Call) -> Result<Response, Box<dyn Error>> {
        Ok(self.functions.call_blocking(&self.addresses, call)?)
    }
}
