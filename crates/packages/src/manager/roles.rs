//! The rights that Crossplane's RBAC manager gives: on each provider's and each definition's kinds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use corbel_api::{Object, TypeRef};
use corbel_crossplane::controller_reference;
use corbel_runtime::{Cache, Error, Next, Queue};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Manager, cluster_wide, contents::OWNER, pass::Pass, standard_roles, synced};
use crate::{Content, Kind, content::is_reserved, items, kind::Part, reference, text};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io";
/// Label on a role of a definition: a digest of that one's name. As its dependent, a role would go before its claims.
const FOR_DEFINITION: &str = "corbel.dev/role-of-definition";
/// Annotation on such a role: the definition's name.
const DEFINITION: &str = "corbel.dev/definition";
const FAMILY: &str = "pkg.crossplane.io/provider-family";
const READ: &[&str] = &["get", "list", "watch"];
const ALL: &[&str] = &["*"];

/// Resources by their group.
type Resources = BTreeMap<String, BTreeSet<String>>;

fn rules(resources: &Resources, suffixes: &[&str], verbs: &[&str]) -> Vec<Value> {
    let rule = |(group, plurals): (&String, &BTreeSet<String>)| {
        let names = plurals.iter().flat_map(|plural| suffixes.iter().map(move |suffix| format!("{plural}{suffix}")));
        json!({"apiGroups": [group], "resources": Vec::from_iter(names), "verbs": verbs})
    };
    resources.iter().map(rule).collect()
}

fn with_status(resources: &Resources, verbs: &[&str]) -> Vec<Value> {
    rules(resources, &["", "/status"], verbs)
}

/// `audiences` are the ends of the labels by which other roles gather this one.
fn role(name: String, audiences: &[&str], rules: Vec<Value>) -> Value {
    let labels: Value = audiences.iter().map(|it| (format!("rbac.crossplane.io/aggregate-to-{it}"), "true")).collect();
    json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": {"name": name, "labels": labels}, "rules": rules})
}

/// Each right of a role, so that two spellings compare equal.
fn rights(role: &Value) -> BTreeSet<[&str; 3]> {
    let mut rights = BTreeSet::new();
    for rule in items(&role["rules"]) {
        for (group, resource) in
            items(&rule["apiGroups"]).flat_map(|it| items(&rule["resources"]).map(move |of| (it, of)))
        {
            rights.extend(items(&rule["verbs"]).map(|verb| [group, resource, verb].map(text)));
        }
    }
    rights
}

fn system_name(revision: &Object) -> String {
    format!("crossplane:provider:{}:system", revision.name())
}

impl Manager {
    async fn keep_role(&self, stored: Option<Object>, mut wanted: Value) -> Result<(), Error> {
        if let Some(stored) = stored.as_ref().filter(|stored| rights(stored) == rights(&wanted)) {
            wanted["rules"] = stored["rules"].clone();
        }
        self.keep(stored, wanted).await.map(drop)
    }

    /// A family's providers share their kinds, if one organisation publishes them.
    fn kinds_of(&self, revision: &Object) -> Resources {
        let family = |revision: &Object| {
            let image = reference(text(&revision["spec"]["image"])).ok()?;
            Some((revision.label(FAMILY)?.to_owned(), image.host, image.path.split('/').next()?.to_owned()))
        };
        let mut members = vec![revision.clone()];
        if let Some(own) = family(revision) {
            members
                .extend(self.revisions[&Kind::Provider].objects().filter(|other| family(other).as_ref() == Some(&own)));
        }
        let references = members.iter().flat_map(|member| items(&member["status"]["objectRefs"]));
        let definitions = references.filter(|it| text(&it["kind"]).ends_with("ResourceDefinition"));
        let mut resources = Resources::new();
        for (plural, group) in
            definitions.filter_map(|it| text(&it["name"]).split_once('.')).filter(|it| !is_reserved(it.1))
        {
            resources.entry(group.to_owned()).or_default().insert(plural.to_owned());
        }
        resources
    }
}

impl Pass<'_> {
    /// The roles on a provider's kinds, and the binding of its pod's account.
    pub(super) async fn keep_roles(&self, revision: &Object, account: &str) -> Result<(), Error> {
        let (manager, resources) = (self.manager, self.manager.kinds_of(revision));
        if resources.is_empty() {
            return Ok(());
        }
        let mut own = with_status(&resources, &["get", "list", "watch", "update", "patch", "create"]);
        own.extend([
            json!({"apiGroups": Vec::from_iter(resources.keys()), "resources": ["*/finalizers"], "verbs": ["update"]}),
            json!({"apiGroups": ["", "coordination.k8s.io"], "resources": ["secrets", "configmaps", "events", "leases"], "verbs": ALL}),
        ]);
        if Content::starts_safely(&revision["status"]["capabilities"]) {
            own.push(json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": READ}));
        }
        let named = |end: &str| format!("crossplane:provider:{}:aggregate-to-{end}", revision.name());
        let mut system = role(system_name(revision), &[], own);
        system["metadata"]["labels"]["rbac.crossplane.io/system"] = revision.name().into();
        let binding = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": system_name(revision)},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": system_name(revision)},
            "subjects": [{"kind": "ServiceAccount", "namespace": manager.options.namespace, "name": account}],
        });
        let edit = role(named("edit"), &["crossplane", "admin", "edit"], with_status(&resources, ALL));
        for mut wanted in [edit, role(named("view"), &["view"], with_status(&resources, READ)), system, binding] {
            wanted["metadata"]["ownerReferences"] = json!([controller_reference(revision)]);
            let stored = manager.stored(&wanted.clone().into(), self.waker).await?;
            manager.keep_role(stored, wanted).await?;
        }
        Ok(())
    }

    /// Its account may live on, as that of another revision or package.
    pub(super) async fn withdraw_roles(&self, revision: &Object) -> Result<(), Error> {
        if self.id.kind == Kind::Provider {
            let kind = TypeRef::new(format!("{RBAC}/v1"), "ClusterRoleBinding");
            let binding = self.manager.read(kind, cluster_wide(&system_name(revision)), self.waker).await?;
            if let Some(binding) = binding.filter(|binding| binding.is_controlled_by(revision)) {
                self.manager.delete(&binding).await?;
            }
        }
        Ok(())
    }
}

pub(super) async fn run(manager: &Arc<Manager>, stop: &CancellationToken) {
    let kind = TypeRef::new(format!("{RBAC}/v1"), "ClusterRole");
    let Some(roles) = stop.run_until_cancelled(synced(&manager.runtime, &kind, Some(FOR_DEFINITION))).await else {
        return;
    };
    let (queue, standard) = (Queue::of(&kind), Queue::default());
    let of_role = queue.clone();
    let _subscriptions = [
        queue.follow(&manager.parts[&Part::Xrd]),
        queue.follow(&manager.parts[&Part::ClaimDefinition]),
        roles.subscribe(move |change| {
            change.object().annotation(DEFINITION).into_iter().for_each(|it| of_role.add(cluster_wide(it)))
        }),
    ];
    standard.add(cluster_wide("standard"));
    tokio::join!(
        manager.work(&queue, stop, |manager, key, _| keep_roles_of_definition(manager, roles.clone(), key.name)),
        manager.work(&standard, stop, |manager, _, waker| standard_roles::keep(manager, waker)),
    );
}

/// A ClaimDefinition gets them only if a package has brought it. `corbel export rbac` prints any other's.
async fn keep_roles_of_definition(manager: Arc<Manager>, roles: Cache, name: String) -> Result<Next, Error> {
    let packaged = || manager.part(Part::ClaimDefinition, &name).filter(|it| it.annotation(OWNER).is_some());
    let definition =
        manager.part(Part::Xrd, &name).or_else(packaged).filter(|it| !is_reserved(text(&it["spec"]["group"])));
    let (mark, wanted) =
        (corbel_api::naming::label_value(&name), definition.as_ref().map(roles_of).unwrap_or_default());
    for stale in roles.marked(&mark).iter().filter(|role| wanted.iter().all(|it| it["metadata"]["name"] != role.name()))
    {
        roles.delete(stale).await?;
    }
    for mut wanted in wanted {
        let (key, metadata) = (cluster_wide(text(&wanted["metadata"]["name"])), &mut wanted["metadata"]);
        (metadata["labels"][FOR_DEFINITION], metadata["annotations"]) =
            (mark.as_str().into(), json!({DEFINITION: name}));
        metadata["ownerReferences"] = json!([]);
        let stored = match roles.get(&key) {
            None => roles.api().get(&key).await?,
            cached => cached,
        };
        manager.keep_role(stored, wanted).await?;
    }
    Ok(Next::Idle)
}

fn roles_of(definition: &Object) -> Vec<Value> {
    let spec = &definition["spec"];
    let of = |names: &[&str]| {
        let plurals = names.iter().filter_map(|names| spec[names]["plural"].as_str()).map(str::to_owned);
        Resources::from([(text(&spec["group"]).to_owned(), plurals.collect())])
    };
    let (both, named) = (of(&["names", "claimNames"]), |end: &str| {
        format!("crossplane:composite:{}:aggregate-to-{end}", definition.name())
    });
    vec![
        role(
            named("crossplane"),
            &["crossplane"],
            [with_status(&both, ALL), rules(&both, &["/finalizers"], &["update"])].concat(),
        ),
        role(named("edit"), &["admin", "ns-admin", "edit", "ns-edit"], with_status(&both, ALL)),
        role(named("view"), &["view", "ns-view"], with_status(&both, READ)),
        role(named("browse"), &["browse"], with_status(&of(&["names"]), READ)),
    ]
}
