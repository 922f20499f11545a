//! `corbel init`, `export` and `completions`.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::json;

use crate::support::{Folder, repository};

#[test]
fn what_init_writes_passes_at_once() {
    for (kind, name) in [("Workspace", "workspaces"), ("Policy", "policies"), ("No", "nos"), ("Box", "boxes")] {
        let folder = Folder::empty();
        folder.corbel(&["init", "api", "--kind", kind, "--group", "example.com"]).exits(0);
        folder.corbel(&["check", "--strict", "api"]).exits(0);
        folder.corbel(&["test", "api"]).exits(0);
        assert_eq!(folder.corbel(&["render", "api"]).exits(0).objects()[0]["kind"], kind);
        assert!(folder.read("api/definition.yaml").contains(&format!("name: {name}.example.com\n")));
    }
}

#[test]
fn init_overwrites_nothing_and_refuses_bad_names() {
    let folder = Folder::empty();
    folder.write("composition.yaml", "mine");
    folder.corbel(&["init"]).exits(1).says("exists already");
    for flag in [["--kind", "my thing"], ["--group", "nodot"], ["--group", "a: b"], ["--plural", "a.b"]] {
        folder.corbel(&["init", "new", flag[0], flag[1]]).exits(2);
    }
    assert_eq!(files(folder.path()), BTreeMap::from([("composition.yaml".into(), "mine".into())]));
}

#[test]
fn export_crd_prints_a_definitions_crd_with_corbels_fields() {
    let folder = Folder::store();
    let crds = folder.corbel(&["export", "crd", "."]).exits(0).objects();
    let spec = &crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    assert_eq!((crds.len(), &crds[0]["metadata"]["name"]), (1, &json!("stores.example.org")));
    assert!(spec["region"].is_object() && spec["compositionRef"].is_object());

    folder.corbel(&["export", "crd"]).exits(2);
    folder.corbel(&["export", "crd", "claim.yaml"]).exits(1).says("no ClaimDefinition");
    folder.edit("definition.yaml", "served: true", "served: false");
    assert_eq!(folder.corbel(&["export", "crd", "."]).exits(1).stdout, "");
}

#[test]
fn export_schema_gives_json_schemas_that_refuse_unknown_fields() {
    let folder = Folder::store();
    folder.corbel(&["export", "schema", ".", "--corbel", "--out", "schemas"]).exits(0);
    assert!(folder.read("schemas/corbel.dev/composition_v1alpha1.json").contains("forEach"));
    let text = folder.read("schemas/example.org/store_v1.json");
    assert!(!text.contains("x-kubernetes") && !text.contains("nullable"));

    let combined = folder.corbel(&["export", "schema", "definition.yaml"]).exits(0).json();
    let spec = &combined["allOf"][0]["then"]["properties"]["spec"];
    assert_eq!(combined["allOf"][0]["if"]["properties"]["kind"], json!({"const": "Store"}));
    assert_eq!((&spec["additionalProperties"], &spec["required"]), (&json!(false), &json!(["region"])));
}

#[test]
fn the_checked_in_crds_are_current() {
    let folder = Folder::empty();
    folder.corbel(&["export", "crd", "--corbel", "--out", "."]).exits(0);
    let (wanted, mut present) = (files(folder.path()), files(&repository().join("crds")));
    present.remove("kustomization.yaml");
    let stale: Vec<_> =
        wanted.keys().chain(present.keys()).filter(|name| wanted.get(*name) != present.get(*name)).collect();
    assert!(
        stale.is_empty(),
        "run `corbel export crd --corbel --out crds`, and remove what it does not write: {stale:?}"
    );
}

#[test]
fn the_checked_in_field_reference_is_current() {
    let folder = Folder::empty();
    folder.corbel(&["export", "docs", "--corbel", "--out", "."]).exits(0);
    let is_current = files(folder.path()) == files(&repository().join("docs/reference/api"));
    assert!(
        is_current,
        "run `corbel export docs --corbel --out docs/reference/api`, and remove what it does not write"
    );
}

#[test]
fn export_docs_describes_a_definitions_fields() {
    let folder = Folder::empty();
    let definition = repository().join("compositions/queue/definition.yaml");
    folder.write("queue.yaml", fs::read_to_string(definition).unwrap().replace("How often a", "How | often a"));
    let page = folder.corbel(&["export", "docs", "queue.yaml"]).exits(0).stdout;
    let row = r"| `spec.parameters.maxAttempts` | integer | How \| often a message is received before it goes to";
    assert!(page.contains(row) && page.contains("From 1 to 1000. Default: `5`. |"), "{page}");
    assert!(page.contains("| `spec.parameters.region` | string, required |"), "{page}");
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Folder::empty().corbel(&["completions", shell]).exits(0).stdout;
        assert!(script.contains("render") && script.contains("show-secrets"), "{shell}");
    }
}

fn files(folder: &Path) -> BTreeMap<String, String> {
    let file =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(file).collect()
}

#[test]
fn the_profiles_of_corbels_own_kinds_name_real_fields_with_defaults_that_fit() {
    let mut named = 0;
    for (_, text) in files(&repository().join("crds")).iter().filter(|(name, _)| name.contains(".corbel.dev.")) {
        let crd: serde_json::Value = corbel_sandbox::parse_yaml(text).unwrap().remove(0);
        let word = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let kind =
            corbel_api::GroupKind { group: word(&crd["spec"]["group"]), kind: word(&crd["spec"]["names"]["kind"]) };
        let traits = corbel_api::Profiles::default().of(&kind, Some(&crd)).traits;
        let paths = traits.erases_when.keys().chain(traits.grows_only.keys()).chain(traits.defaults.keys());
        for path in paths.chain(&traits.resets_itself) {
            let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            let schema = path.split('.').fold(root, |at, key| &at.get("items").unwrap_or(at)["properties"][key]);
            assert!(schema.is_object(), "{kind} has no {path}");
            let misfits = traits.defaults.get(path).map(|default| corbel_compose::schema::conform(schema, default));
            assert!(misfits.iter().all(Vec::is_empty), "{kind} {path}: {misfits:?}");
            named += 1;
        }
    }
    assert!(named > 50, "{named}");
}
