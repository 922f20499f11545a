//! From the platform team's profiles, a CRD and the profiles that ship to one [`Profile`].

use std::{cmp::Reverse, sync::LazyLock};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{KindProfile, KindProfileSpec, Profile, Traits};
use crate::{GroupKind, Object, keys};

/// The files in `profiles/`, from the build script.
const FILES: &str = include_str!(concat!(env!("OUT_DIR"), "/profiles.json"));

/// The groups of ACK, Config Connector and Azure Service Operator.
const MANAGED_GROUPS: &str = "*.services.k8s.aws|*.cnrm.cloud.google.com|*.azure.com";

static SHIPPED: LazyLock<Vec<KindProfile>> =
    LazyLock::new(|| serde_json::from_str(FILES).expect("a test reads the shipped files"));

/// The platform team's profiles.
#[derive(Clone, Debug, Default)]
pub struct Profiles(Vec<KindProfile>);

impl Profiles {
    /// Reads the `KindProfile`s among `objects`. Of two with one name, the later counts.
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let is_profile =
            |object: &&Object| object.kind() == "KindProfile" && object["apiVersion"] == crate::API_VERSION;
        let by_name: std::collections::BTreeMap<&str, &Object> =
            objects.into_iter().filter(is_profile).map(|object| (object.name(), object)).collect();
        Self(by_name.values().filter_map(|object| object.parse().ok()).collect())
    }

    /// What is known about `kind`, whose CRD is `crd` if it has one.
    pub fn of(&self, kind: &GroupKind, crd: Option<&Value>) -> Profile {
        let crd = crd.unwrap_or(&Value::Null);
        let annotation = |key: &str| crd["metadata"]["annotations"][key].as_str();
        let spec_has = |field: &str| {
            let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
            versions.any(|it| it["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][field].is_object())
        };
        let mut categories = crd["spec"]["names"]["categories"].as_array().into_iter().flatten();
        let is_crossplane_like = categories.any(|name| name == "managed") || spec_has("forProvider");
        let kit = annotation(keys::ON_CLAIM_DELETION).and_then(|word| serde_json::from_value(word.into()).ok());

        let annotated = annotation(keys::PROFILE).and_then(|json| serde_json::from_str::<Traits>(json).ok());
        let annotated = annotated.unwrap_or_default();
        let stateful = annotation(keys::STATEFUL).map(|word| word != "false").or(annotated.stateful);
        let mut layers = matching(&self.0, kind);
        layers.push(json!(Traits { stateful, ..annotated }));
        layers.extend(matching(&SHIPPED, kind));
        if is_crossplane_like && kit.is_none() {
            layers.push(crossplane_conventions(spec_has));
        }
        let is_managed = is_crossplane_like || kit.is_some() || fits(MANAGED_GROUPS, &kind.group).is_some();
        Profile { traits: combine(layers), is_managed, kit }
    }
}

/// The traits of the profiles that fit, the most exact first. Of equals, one that says `stateful: true` wins.
fn matching(profiles: &[KindProfile], kind: &GroupKind) -> Vec<Value> {
    let exactness = |spec: &KindProfileSpec| {
        let (group, name) = (fits(&spec.group, &kind.group)?, fits(spec.kind.as_deref().unwrap_or("*"), &kind.kind)?);
        Some((name, group, spec.traits.stateful == Some(true)))
    };
    let mut found: Vec<_> = profiles.iter().filter_map(|it| Some((exactness(&it.spec)?, &it.spec.traits))).collect();
    found.sort_by_key(|(exactness, _)| Reverse(*exactness));
    found.into_iter().map(|(_, traits)| json!(traits)).collect()
}

/// How exactly `pattern` names `text`, if at all: whether it has no `*`, and how much it spells out.
fn fits(pattern: &str, text: &str) -> Option<(bool, usize)> {
    // Few patterns begin as the text does, and compiling the others would be a tenth of an offline render.
    let begins_alike = |one: &&str| one.split(['*', '?']).next().is_some_and(|start| text.starts_with(start));
    let alternatives = pattern.split('|').map(str::trim).filter(begins_alike);
    let alternatives = alternatives.filter(|one| wildmatch::WildMatch::new(one).matches(text));
    alternatives.map(|one| (!one.contains('*'), one.chars().filter(|c| *c != '*').count())).max()
}

/// Each field comes from the first layer that has it.
fn combine(layers: Vec<Value>) -> Traits {
    let mut combined = Map::new();
    for layer in layers {
        let Value::Object(mut fields) = layer else { continue };
        if combined.contains_key("stateful") {
            fields.remove("statefulWith");
        }
        for (field, value) in fields {
            combined.entry(field).or_insert(value);
        }
    }
    Traits::deserialize(Value::Object(combined)).unwrap_or_default()
}

/// Crossplane 2's namespaced kinds have no `deletionPolicy`, and an apply refuses a field that the schema lacks.
fn crossplane_conventions(spec_has: impl Fn(&str) -> bool) -> Value {
    let orphan_patch = if spec_has("deletionPolicy") {
        json!({"spec": {"deletionPolicy": "Orphan"}})
    } else if spec_has("managementPolicies") {
        json!({"spec": {"managementPolicies": ["Observe", "Create", "Update", "LateInitialize"]}})
    } else {
        json!({})
    };
    json!({"orphanPatch": orphan_patch, "externalName": format!("metadata.annotations.[{}]", keys::EXTERNAL_NAME)})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(name: &str) -> GroupKind {
        let (kind, group) = name.split_once('.').unwrap_or((name, ""));
        GroupKind { group: group.to_owned(), kind: kind.to_owned() }
    }

    fn team(specs: &[Value]) -> Profiles {
        let object = |(at, spec): (usize, &Value)| {
            let metadata = json!({"name": at.to_string()});
            json!({"apiVersion": crate::API_VERSION, "kind": "KindProfile", "metadata": metadata, "spec": spec}).into()
        };
        Profiles::new(&specs.iter().enumerate().map(object).collect::<Vec<Object>>())
    }

    fn crd(annotations: Value, spec_fields: Value) -> Value {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": spec_fields}}}});
        json!({"metadata": {"annotations": annotations}, "spec": {"versions": [{"schema": schema}]}})
    }

    #[test]
    fn no_data_lost_the_shipped_profiles_know_the_usual_stores_and_doubt_the_rest() {
        let holds_data = |name: &str| Profiles::default().of(&kind(name), None).holds_data(&Value::Null);
        let stores = "PersistentVolumeClaim Namespace Instance.rds.aws.upbound.io Instance.rds.aws.m.upbound.io \
            Key.kms.aws.upbound.io RDSInstance.database.aws.crossplane.io DatabaseInstance.sql.gcp.m.upbound.io \
            FlexibleServer.dbforpostgresql.azure.upbound.io ResourceGroup.azure.upbound.io Bucket.s3.services.k8s.aws \
            Cluster.postgresql.cnpg.io KafkaTopic.kafka.strimzi.io Unheard.of.services.k8s.aws \
            SQLInstance.sql.cnrm.cloud.google.com FlexibleServer.dbforpostgresql.azure.com";
        assert_eq!(stores.split(' ').filter(|name| !holds_data(name)).collect::<Vec<_>>(), [""; 0]);
        let others = "ConfigMap Deployment.apps StatefulSet.apps Role.iam.aws.upbound.io Role.iam.services.k8s.aws \
            SubnetGroup.rds.aws.upbound.io BucketPolicy.s3.aws.upbound.io Pooler.postgresql.cnpg.io Thing.example.org";
        assert_eq!(others.split(' ').filter(|name| holds_data(name)).collect::<Vec<_>>(), [""; 0]);

        let stateful_set = Profiles::default().of(&kind("StatefulSet.apps"), None);
        assert!(stateful_set.holds_data(&json!({"spec": {"volumeClaimTemplates": []}})));
        let unknown = Profiles::default().of(&kind("Thing.example.org"), None);
        assert!(unknown.holds_data(&json!({"spec": {"forProvider": {}}})));
        assert_eq!(unknown.described_state(&json!({"spec": {"forProvider": {}}})), None);
    }

    #[test]
    fn no_data_lost_the_shipped_profiles_know_the_stores_among_opentofu_types() {
        let described =
            |name: &str| Profiles::default().of(&kind(&format!("{name}.tofu.corbel.dev")), None).traits.stateful;
        let stores = "DbInstance.aws S3Bucket.aws KmsKey.aws DynamodbTable.aws Route53Zone.aws SsmParameter.aws \
            ElasticacheReplicationGroup.aws CloudwatchLogGroup.aws StorageBucket.google SqlDatabaseInstance.google-beta \
            KmsCryptoKey.google Project.google StorageAccount.azurerm ResourceGroup.azurerm KeyVault.azurerm";
        assert_eq!(stores.split(' ').filter(|name| described(name) != Some(true)).collect::<Vec<_>>(), [""; 0]);
        let others = "IamRole.aws Route53Record.aws S3BucketPolicy.aws DbSubnetGroup.aws Vpc.aws \
            StorageBucketIamMember.google ComputeFirewall.google RoleAssignment.azurerm Subnet.azurerm";
        assert_eq!(others.split(' ').filter(|name| described(name) != Some(false)).collect::<Vec<_>>(), [""; 0]);
        assert_eq!(described("Unheard.aws"), None);
    }

    #[test]
    fn the_team_wins_over_the_crd_which_wins_over_what_ships() {
        let bucket = kind("Bucket.s3.aws.upbound.io");
        let says_no = crd(json!({keys::STATEFUL: "false"}), json!({}));
        let stateful = |profiles: Profiles, crd| profiles.of(&bucket, crd).traits.stateful;
        assert_eq!(stateful(team(&[]), None), Some(true));
        assert_eq!(stateful(team(&[]), Some(&says_no)), Some(false));
        assert_eq!(stateful(team(&[json!({"group": "*.upbound.io", "stateful": true})]), Some(&says_no)), Some(true));

        let wide = json!({"group": "*", "stateful": true});
        let exact = json!({"group": "s3.aws.upbound.io", "kind": "Object|Bucket", "stateful": false});
        assert_eq!(stateful(team(&[wide.clone(), exact]), None), Some(false));
        assert_eq!(stateful(team(&[json!({"group": "*", "stateful": false}), wide]), None), Some(true));
        // A profile that only says when it is ready leaves the rest as it was.
        assert_eq!(stateful(team(&[json!({"group": "*", "readyWhen": [{"condition": "Up"}]})]), None), Some(true));
    }

    #[test]
    fn no_data_lost_a_resource_is_orphaned_by_the_field_that_its_crd_has() {
        let patch = |fields: Value| {
            json!(Profiles::default().of(&kind("Db.example.org"), Some(&crd(json!({}), fields))).traits.orphan_patch)
        };
        let both = json!({"forProvider": {}, "deletionPolicy": {}, "managementPolicies": {}});
        assert_eq!(patch(both), json!({"spec": {"deletionPolicy": "Orphan"}}));
        assert_eq!(
            patch(json!({"forProvider": {}, "managementPolicies": {}}))["spec"]["managementPolicies"][0],
            "Observe"
        );
        assert_eq!(patch(json!({"forProvider": {}})), json!({}));
        assert_eq!(patch(json!({"deletionPolicy": {}})), json!({}));
    }

    #[test]
    fn the_shipped_files_have_no_field_that_would_be_ignored() {
        assert_eq!(FILES.parse::<Value>().unwrap(), json!(*SHIPPED));
        let names: std::collections::BTreeSet<_> = SHIPPED.iter().map(|profile| &profile.metadata.name).collect();
        assert_eq!(names.len(), SHIPPED.len());
    }
}
