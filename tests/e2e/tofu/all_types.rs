//! Every type of the three large clouds, as a CRD on a real API server.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use kube::api::PostParams;
use serde_json::{Value, json};

use super::tools::without_descriptions;
use crate::support::{BARE, CRD, Sandbox, TOFU_PROVIDER, name_of, run, tools};

/// What etcd stores at most, which a dry run does not ask.
const LARGEST_OBJECT: usize = 1 << 20;

/// As OpenTofu lists them.
async fn types_of(name: &str, version: &str, folder: &std::path::Path) -> Vec<String> {
    let (work, source) = (tempfile::tempdir().unwrap(), format!("registry.terraform.io/hashicorp/{name}"));
    let main = json!({"terraform": {"required_providers": {name: {"source": source, "version": version}}}});
    std::fs::write(work.path().join("main.tf.json"), main.to_string()).unwrap();
    let mut output = String::new();
    for args in [["init", "-plugin-dir", folder.to_str().unwrap()], ["providers", "schema", "-json"]] {
        let mut command = tools::opentofu().await;
        command.current_dir(&work).env("HOME", work.path()).args(args);
        output = run(command).await.success();
    }
    let mut reader = serde_json::Deserializer::from_str(&output);
    let schemas: BTreeMap<String, &serde_json::value::RawValue> = serde::Deserialize::deserialize(&mut reader).unwrap();
    type Listed<'a> = BTreeMap<String, BTreeMap<String, BTreeMap<String, &'a serde_json::value::RawValue>>>;
    let mut providers: Listed<'_> = serde_json::from_str(schemas["provider_schemas"].get()).unwrap();
    providers.remove(&source).unwrap().remove("resource_schemas").unwrap().into_keys().collect()
}

#[tokio::test]
#[ignore = "a long suite: it installs three large providers"]
async fn every_type_of_aws_google_and_azure_yields_a_crd_that_the_api_server_accepts() {
    let sandbox = Sandbox::untouched(BARE).await;
    let (api, dry_run) = (sandbox.api(CRD).await, PostParams { dry_run: true, field_manager: None });
    let copies: Vec<Value> =
        serde_json::from_slice(&std::fs::read(tools::in_repository("crates/corbel/catalog-kinds.json")).unwrap())
            .unwrap();
    let mut faults = Vec::new();
    for (name, version) in [("aws", "6.46.0"), ("google", "7.33.0"), ("azurerm", "4.74.0")] {
        let (folder, file) =
            (tools::provider_folder(name, version).await, tempfile::NamedTempFile::with_suffix(".yaml").unwrap());
        let kinds = types_of(name, version, &folder).await;
        let spec = json!({"source": format!("hashicorp/{name}"), "version": version, "from": {"folder": folder}, "kinds": kinds});
        let provider =
            json!({"apiVersion": TOFU_PROVIDER.0, "kind": "Provider", "metadata": {"name": name}, "spec": spec});
        std::fs::write(&file, provider.to_string()).unwrap();
        let exported = sandbox.corbel(&["export", "crd", "-o", "json", file.path().to_str().unwrap()]).await.success();
        let Value::Array(crds) = exported.parse::<Value>().unwrap()["items"].take() else { panic!() };
        assert_eq!(crds.len(), kinds.len() + 1);

        // The server compares the names within a group only once it stores them.
        let mut taken = BTreeMap::new();
        for crd in &crds {
            let names = |field: &str| crd["spec"]["names"][field].as_str().unwrap().to_owned();
            for word in BTreeSet::from([
                names("plural"),
                names("singular"),
                names("kind"),
                crd["spec"]["names"]["listKind"].as_str().map_or(names("kind") + "List", str::to_owned),
            ]) {
                faults.extend(
                    taken
                        .insert(word.clone(), name_of(crd))
                        .map(|other| format!("{other} and {} are both {word}", name_of(crd))),
                );
            }
            faults.extend((crd.to_string().len() > LARGEST_OBJECT).then(|| format!("{} is too large", name_of(crd))));
            let is_stale = |copy: &&Value| name_of(copy) == name_of(crd) && **copy != without_descriptions(crd);
            faults.extend(
                copies.iter().find(is_stale).map(|_| format!("catalog-kinds.json needs {}", without_descriptions(crd))),
            );
        }
        let refusal = async |crd: &Value| {
            let created = api.create(&dry_run, &serde_json::from_value(crd.clone()).unwrap()).await;
            created.err().map(|error| format!("{}: {:.300}", name_of(crd), error.to_string()))
        };
        faults.extend(stream::iter(&crds).map(refusal).buffered(4).collect::<Vec<_>>().await.into_iter().flatten());
        let largest = crds.iter().map(|crd| crd.to_string().len()).max().unwrap();
        eprintln!("{name}: {} types, the largest CRD {} KB", kinds.len(), largest / 1000);
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
