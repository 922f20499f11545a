//! Databases that carry this installation's mark, and for which no object stands.

use std::collections::{BTreeSet, HashSet};

use corbel_api::{Object, TypeRef};
use corbel_inspect::{
    Cluster,
    status::{Finding, Fleet, Problem},
};
use corbel_provider::Marks;
use serde_json::json;

const AWS: &str = "aws.corbel.dev/v1alpha1";

/// Asks through the named ClusterProviderConfigs, or else all, in the given regions and in those that managed resources name.
pub(super) async fn leaks(
    cluster: &Cluster,
    fleet: &mut Fleet,
    regions: Vec<String>,
    only: &[String],
) -> BTreeSet<Finding> {
    let runtime = &cluster.runtime;
    let named = fleet.managed.iter().filter_map(|object| object["spec"]["forProvider"]["region"].as_str());
    let regions: BTreeSet<String> = named.map(str::to_owned).chain(regions).collect();
    let mut configs = fleet.list(cluster, &[TypeRef::new(AWS, "ClusterProviderConfig")], None).await;
    configs.retain(|config| only.is_empty() || only.iter().any(|name| name == config.name()));
    let absent = only.iter().filter(|name| configs.iter().all(|config| config.name() != *name));
    fleet.unread.extend(absent.map(|name| format!("AWS: there is no ClusterProviderConfig {name}")));
    if regions.is_empty() {
        fleet.unread.push("AWS: no managed resource names a region; give --region".to_owned());
    } else if configs.is_empty() && only.is_empty() {
        fleet.unread.push("AWS: there is no ClusterProviderConfig to ask through".to_owned());
    }
    let marks_of = |object: &Object| Marks::of(runtime.installation_id(), "", object);
    let owners: HashSet<String> = fleet.managed.iter().filter_map(|object| marks_of(object).owner).collect();

    let mut leaks = BTreeSet::new();
    for (config, region) in configs.iter().flat_map(|config| regions.iter().map(move |region| (config, region))) {
        let databases = corbel_provider_aws::databases(runtime, config.clone(), region).await;
        let failed = |error: &_| fleet.unread.push(format!("AWS in {region}, through {config:?}: {error}"));
        for database in databases.inspect_err(failed).unwrap_or_default() {
            let Some(owner) = database.marks.owner.as_ref().filter(|owner| !owners.contains(*owner)) else { continue };
            let namespace = owner.split('/').nth(1);
            let is_ours = marks_of(&json!({"metadata": {"namespace": namespace}}).into()).same_tenant(&database.marks);
            let was_read = !fleet.incomplete.contains(&TypeRef::new(AWS, database.kind).group_kind())
                && fleet.namespace.as_deref().is_none_or(|only| Some(only) == namespace);
            if is_ours && was_read {
                leaks.insert(Finding {
                    problem: Problem::Leaked,
                    kind: database.kind.to_owned(),
                    namespace: namespace.map(str::to_owned),
                    name: database.name.clone(),
                    api_version: AWS.to_owned(),
                    since: None,
                    message: format!("runs in {region}, and its object ({owner}) is gone"),
                });
            }
        }
    }
    leaks
}
