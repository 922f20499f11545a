//! What converted resources need because of each other.

use super::{
    composite::{Composite, claim},
    expr::Expr,
    resource::Resource,
    tree::{Tree, keys},
};
use crate::keys as labels;

/// A resource that requires a value of another is made only where that one is.
pub(super) fn inherit_needs(resources: &mut [Resource]) {
    let reads = |reader: &Resource, source: &Resource| {
        reader.body.any(&|tree| matches!(tree, Tree::Value(expr) if expr.reads(&source.name)))
    };
    let pairs = (0..resources.len()).flat_map(|reader| (0..resources.len()).map(move |source| (reader, source)));
    let edges: Vec<_> = pairs.filter(|(reader, source)| reads(&resources[*reader], &resources[*source])).collect();
    // Each round takes the needs one step further along a chain.
    for (reader, source) in (0..resources.len()).flat_map(|_| &edges) {
        let both = resources[*reader].needs.clone().zip(resources[*source].needs.clone());
        resources[*reader].needs = both.map(|(own, inherited)| super::write::open(&[own, inherited].concat(), &[]));
    }
}

/// Selectors find a resource's siblings by what Crossplane adds to them, so the templates must add it now.
pub(super) fn keep_selectors_working(resources: &mut [Resource], composite: &Composite<'_>) {
    for key in [labels::COMPOSITE, labels::CLAIM_NAME, labels::CLAIM_NAMESPACE] {
        let is_selected = resources.iter().any(|it| it.has_under(|outer| outer == "matchLabels", key));
        if let Ok(Some(value)) = composite.added_labels().read(&keys(&[key])).map(|it| it.filter(|_| is_selected)) {
            resources.iter_mut().for_each(|resource| resource.set(&["metadata", "labels", key], &value));
        }
    }
    // Corbel makes a claim the controller only of the children in its own namespace.
    if composite.target.is_claim && resources.iter().any(|it| it.has_under(|_| true, "matchControllerRef")) {
        let head = ["apiVersion", "kind"].map(|field| (field, claim(&[field])));
        let identity = ["name", "uid"].map(|field| (field, claim(&["metadata", field])));
        let owner = Tree::map(head.into_iter().chain(identity).chain([("controller", Expr::literal(true))]));
        let owners = Tree::List { items: vec![Some(owner)], is_own: true };
        let cluster_scoped = resources.iter_mut().filter(|resource| !resource.has(&["metadata", "namespace"]));
        cluster_scoped.for_each(|resource| resource.set(&["metadata", "ownerReferences"], &owners));
    }
}
