//! One of Crossplane's APIs in a conversion.

use corbel_crossplane::{
    Definition,
    convert::{Converted, Options},
};

use crate::document::Document;

/// An XRD with what belongs to it, and what became of that.
pub(super) struct Api<'a> {
    pub(super) xrd: Definition,
    pub(super) compositions: Vec<&'a Document>,
    pub(super) claims: Vec<&'a Document>,
    pub(super) options: Options,
    pub(super) converted: Converted,
}

impl Api<'_> {
    pub(super) fn is_claim(&self) -> bool {
        self.xrd.claim_type.is_some() && !self.options.keeps_composite
    }
}
