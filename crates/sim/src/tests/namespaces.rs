//! A claim whose cached Namespace is behind.

use corbel_api::{Health, Object, Reason};
use corbel_plan::{Facts, native};
use serde_json::json;

use crate::Cluster;

#[test]
fn a_claim_that_sees_its_namespace_being_deleted_looks_again() {
    let metadata = json!({"namespace": "team", "name": "box", "uid": "1"});
    let claim = Object::from(json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": {}}));
    let metadata = json!({"name": "team", "uid": "2", "deletionTimestamp": "1970-01-01T00:00:00Z"});
    let earlier_namespace = Object::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    let no_composition = Health::stalled(Reason::RevisionNotFound, "none is needed");

    let plan = Cluster::empty().plan(&claim, &mut Facts::default(), |facts| {
        native::plan(&native::Pass {
            installation: "test",
            claim: &claim,
            definition: None,
            composition: "box",
            approvals: "",
            program: Err(&no_composition),
            anchor: Some(&earlier_namespace),
            entropy: "",
            now: Default::default(),
            records: &|_| Vec::new(),
            facts,
        })
    });
    let plan = plan.unwrap();
    assert_eq!((plan.health.reason(), plan.actions.len(), plan.needs_retry), (&Reason::Deleting, 0, true));
}
