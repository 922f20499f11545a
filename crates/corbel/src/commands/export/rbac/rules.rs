//! Sets of rights, and the ClusterRoles that hold them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

pub(super) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub(super) type Verbs = &'static [&'static str];

#[derive(Default)]
pub(super) struct Rules {
    /// The resources, by group, verbs, and the one object that the rule is limited to.
    resources: BTreeMap<(String, Verbs, Option<String>), BTreeSet<String>>,
}

impl Rules {
    pub(super) fn allow(&mut self, verbs: Verbs, group: &str, resource: &str) {
        self.allow_named(verbs, group, resource, None);
    }

    pub(super) fn allow_named(&mut self, verbs: Verbs, group: &str, resource: &str, name: Option<&str>) {
        let key = (group.to_owned(), verbs, name.map(str::to_owned));
        self.resources.entry(key).or_default().insert(resource.to_owned());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    /// A ClusterRole that is part of the aggregated role which selects `label`.
    pub(super) fn cluster_role(&self, name: &str, label: Option<&str>) -> Value {
        let rules = self.resources.iter().map(|((group, verbs, name), resources)| {
            let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
            if let Some(name) = name {
                rule["resourceNames"] = json!([name]);
            }
            rule
        });
        let mut metadata = Map::from_iter([("name".to_owned(), json!(name))]);
        metadata.extend(label.map(|label| ("labels".to_owned(), json!({label: "true"}))));
        json!({
            "apiVersion": format!("{RBAC_GROUP}/v1"),
            "kind": "ClusterRole",
            "metadata": metadata,
            "rules": rules.collect::<Vec<_>>(),
        })
    }
}
