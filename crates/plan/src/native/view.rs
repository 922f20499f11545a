//! A claim at the API version that its composition was written for, with its defaults.

use corbel_api::{ClaimDefinitionSpec, Object, Reason};
use corbel_compose::{Converter, Program, schema::with_spec_defaults};
use serde_json::{Map, Value, json};

use super::claim::Claim;
use crate::facts::Halt;

pub(super) struct View {
    pub(super) claim: Object,
    /// The way back, and the claim's own version, where there are several.
    back: Option<(Converter, String)>,
}

impl View {
    pub(super) fn of(claim: &Claim<'_>, program: &Program) -> Result<Self, Halt> {
        let (object, wanted) = (claim.pass.claim, &program.spec().composite_type_ref);
        let has_versions = |definition: &&ClaimDefinitionSpec| {
            object["apiVersion"] != wanted.api_version || definition.versions.len() > 1
        };
        let Some(definition) = claim.pass.definition.filter(has_versions) else {
            let version = claim.pass.definition.and_then(|definition| definition.versions.first());
            let schema = version.and_then(|it| it.schema.open_api_v3_schema.get("properties")?.get("spec"));
            return Ok(Self { claim: with_spec_defaults(schema.unwrap_or(&Value::Null), object), back: None });
        };
        let converter = Converter::new(&definition.versions);
        let converted = converter.view(object, wanted.version()).map_err(|cause| {
            Halt::stalled(Reason::VersionNotFound, format!("the composition is for {wanted}, but {cause}"))
        })?;
        // The API server validates only the version of a request, and anyone can write what a conversion restores.
        if let Some(cause) = converter.misfit(&converted, wanted.version()) {
            return Err(Halt::stalled(Reason::InvalidClaim, format!("as {}: {cause}", wanted.version())));
        }
        Ok(Self { claim: converted.into(), back: Some((converter, object.type_ref().version().to_owned())) })
    }

    /// The status fields that the composition wrote, at the claim's own version.
    pub(super) fn status(&self, fields: Map<String, Value>) -> Map<String, Value> {
        let Some((converter, version)) = &self.back else { return fields };
        let converted = converter.convert(&json!({"apiVersion": self.claim["apiVersion"], "status": fields}), version);
        converted.ok().and_then(|claim| claim["status"].as_object().cloned()).unwrap_or_default()
    }
}
