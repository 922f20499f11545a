//! `corbel plan` says what the controller then does, through seeded random edits, in both formats.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IteratorRandom};
use serde_json::{Value, json};

use super::plan;
use crate::legacy::{self, STORE};
use crate::support::*;

const EDITS: usize = 24;
/// Those that begin with `db` hold data.
const RESOURCES: [&str; 4] = ["app", "cache", "db1", "db2"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Native,
    Resources,
    Pipeline,
}

/// The `data` of each resource's ConfigMap, and which are held.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
struct Children {
    data: BTreeMap<String, Value>,
    held: BTreeSet<String>,
}

struct Trial {
    sandbox: Sandbox,
    format: Format,
    random: StdRng,
    claim: Value,
    composition: Value,
}

impl Trial {
    fn random_composition(&mut self, number: usize) -> Value {
        let mut resources = Vec::new();
        for name in RESOURCES {
            if self.random.random_bool(0.3) && name != "app" {
                continue;
            }
            let mut data = json!({"fixed": "x"});
            for key in ["a", "b"] {
                if let Some(value) = [None, Some("1"), Some("1"), Some("2")][self.random.random_range(0..4)] {
                    data[key] = value.into();
                }
            }
            resources.push(self.resource(name, data));
        }
        let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources});
        let step = json!({"step": "all", "functionRef": {"name": "patch-and-transform"}, "input": input});
        let mut spec = match self.format {
            Format::Native | Format::Resources => json!({"resources": resources}),
            Format::Pipeline => json!({"mode": "Pipeline", "pipeline": [step]}),
        };
        let (kind, composes) =
            if self.format == Format::Native { (COMPOSITION, THING) } else { (legacy::COMPOSITION, legacy::XSTORE) };
        spec["compositeTypeRef"] = json!({"apiVersion": composes.0, "kind": composes.1});
        let metadata =
            json!({"name": self.sandbox.namespace, "labels": {"edit": format!("{}-{number}", self.sandbox.namespace)}});
        json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})
    }

    fn resource(&self, name: &str, data: Value) -> Value {
        let mut body = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        if self.format == Format::Native {
            body["data"]["size"] = "{{string claim.spec.count}}".into();
            return json!({"name": name, "stateful": name.starts_with("db"), "template": body});
        }
        body["metadata"] = json!({"annotations": {"corbel.dev/stateful": name.starts_with("db").to_string()}});
        let patch =
            |from: &str, to: &str| json!({"type": "FromCompositeFieldPath", "fromFieldPath": from, "toFieldPath": to});
        let mut size = patch("spec.size", "data.size");
        size["transforms"] = json!([{"type": "convert", "convert": {"toType": "string"}}]);
        let patches = [size, patch("spec.claimRef.namespace", "metadata.namespace")];
        json!({"name": name, "base": body, "patches": patches, "readinessChecks": [{"type": "None"}]})
    }

    fn size_field(&self) -> &'static str {
        if self.format == Format::Native { "count" } else { "size" }
    }

    async fn config_maps(&self) -> BTreeMap<String, Value> {
        let resource = |it: &Value| {
            it["metadata"]["annotations"]["crossplane.io/composition-resource-name"].as_str().map(str::to_owned)
        };
        self.sandbox.list(CONFIG_MAP).await.into_iter().filter_map(|it| Some((resource(&it)?, it))).collect()
    }

    async fn children(&self) -> Children {
        let (all, claim) = (self.config_maps().await, self.sandbox.get(THING, "subject").await);
        let is_held = |(name, object): &(&String, &Value)| match self.format {
            Format::Native => inventory_entry(&claim, name)["state"] == "Held",
            _ => object["metadata"]["ownerReferences"][0].is_null(),
        };
        let held = all.iter().filter(is_held).map(|(name, _)| name.clone()).collect();
        Children { held, data: all.into_iter().map(|(name, object)| (name, object["data"].clone())).collect() }
    }

    /// Applies both objects, and waits until the controller has given its verdict on them.
    async fn apply(&self) {
        let sandbox = &self.sandbox;
        let stored = sandbox.apply_value(self.composition.clone()).await;
        sandbox.apply_value(self.claim.clone()).await;
        let is_seen = |it: &Value, status: &Value| status["observedGeneration"] == it["metadata"]["generation"];
        if self.format == Format::Native {
            let checked =
                sandbox.until(COMPOSITION, name_of(&stored), "is checked", |it| is_seen(it, &it["status"])).await;
            let has_verdict = |claim: &Value| {
                let has_ended = is_ready(claim) || condition(claim, "Stalled").is_object();
                has_ended
                    && is_seen(claim, &claim["status"])
                    && claim["status"]["revision"] == checked["status"]["revision"]
            };
            sandbox.until(THING, "subject", "has a verdict", has_verdict).await;
            return;
        }
        let label = format!("edit={}", stored["metadata"]["labels"]["edit"].as_str().unwrap());
        let revisions = async || sandbox.select(legacy::REVISION, &label).await;
        let revision = sandbox.eventually("there is a revision", revisions, |all| all.len() == 1).await.remove(0);
        let has_verdict = |composite: &Value| {
            composite["spec"]["compositionRevisionRef"]["name"] == name_of(&revision)
                && composite["spec"]["size"] == self.claim["spec"]["size"]
                && is_seen(composite, condition(composite, "Synced"))
        };
        sandbox
            .eventually(
                "the composite has a verdict",
                async || legacy::composite_of(sandbox, "subject").await,
                has_verdict,
            )
            .await;
    }

    /// Makes one edit, and returns the classes of the changes that were foretold and came true.
    async fn edit(&mut self, number: usize) -> Vec<String> {
        let mut expected = self.children().await;
        let held = expected.held.iter().choose(&mut self.random);
        let edited = match (self.random.random_range(0..6), held) {
            (0, _) => {
                let field = self.size_field();
                self.claim["spec"][field] = (number + 2).into();
                &self.claim
            }
            (1..=3, Some(held)) => {
                let uid = uid_of(&self.config_maps().await[held]).to_owned();
                self.claim["metadata"]["annotations"] = json!({"corbel.dev/approve-deletion": uid});
                &self.claim
            }
            _ => {
                self.composition = self.random_composition(number);
                &self.composition
            }
        };
        let preview: Value = plan(&self.sandbox, edited, &["-o", "json"]).await.success().parse().unwrap();
        let own = format!("{}/subject", self.sandbox.namespace);
        let claim = preview["claims"]
            .as_array()
            .unwrap()
            .iter()
            .find(|claim| claim["claim"] == own)
            .cloned()
            .unwrap_or_default();
        assert!(claim["problems"][0].is_null(), "{claim:#}");
        let changes = claim["changes"].as_array().cloned().unwrap_or_default();
        for change in &changes {
            let name = change["resource"].as_str().unwrap().to_owned();
            match (change["class"].as_str().unwrap(), change["field"].as_str().and_then(|it| it.strip_prefix("data.")))
            {
                ("create", _) => {
                    assert_eq!(expected.data.insert(name, change["to"]["data"].clone()), None, "{claim:#}")
                }
                ("delete", _) => assert!(expected.data.remove(&name).is_some(), "{claim:#}"),
                ("held", _) => assert!(expected.held.insert(name), "{claim:#}"),
                ("in-place", Some(key)) => {
                    let data = expected.data.get_mut(&name).unwrap();
                    assert_eq!(data[key], change["from"], "{claim:#}");
                    json_patch::merge(data, &json!({key: change["to"]}));
                }
                ("in-place", None) => assert!(expected.data.contains_key(&name), "{claim:#}"),
                (other, _) => panic!("{other}: {claim:#}"),
            }
        }
        let spec = self.composition["spec"].to_string();
        expected.held.retain(|name| expected.data.contains_key(name) && !spec.contains(&format!("\"{name}\"")));
        self.apply().await;
        let what = format!("{:?}, edit {number}, gives {expected:?}, as foretold by {claim:#}", self.format);
        self.sandbox.eventually(&what, async || self.children().await, |children| *children == expected).await;
        changes.iter().map(|change| change["class"].as_str().unwrap().to_owned()).collect()
    }
}

#[tokio::test]
async fn plan_predicts_what_the_controller_then_does() {
    let mut sandbox = Sandbox::private(BARE).await;
    sandbox.start_controllers(&legacy::LEGACY);
    sandbox.install_things().await;
    legacy::install_stores(&sandbox).await;
    let seed = std::env::var("CORBEL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    for format in [Format::Native, Format::Resources, Format::Pipeline] {
        let (sandbox, kind) = (sandbox.neighbour().await, if format == Format::Native { THING } else { STORE });
        let (metadata, spec) = (
            json!({"name": "subject", "namespace": sandbox.namespace}),
            json!({"compositionRef": {"name": sandbox.namespace}}),
        );
        let claim = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec});
        let mut trial = Trial { sandbox, format, random: StdRng::seed_from_u64(seed), claim, composition: Value::Null };
        let field = trial.size_field();
        (trial.claim["spec"][field], trial.composition) = (1.into(), trial.random_composition(0));
        trial.apply().await;
        let mut classes = BTreeSet::new();
        for number in 1..=EDITS {
            classes.extend(trial.edit(number).await);
        }
        assert_eq!(Vec::from_iter(classes), ["create", "delete", "held", "in-place"], "{format:?}");
    }
}
