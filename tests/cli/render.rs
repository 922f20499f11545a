//! `corbel render`.

use std::{fs::File, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, command};

const OBSERVED: &str = "
apiVersion: v1
kind: Service
metadata:
  name: seen
  annotations: {crossplane.io/composition-resource-name: service}
spec: {clusterIP: 10.0.0.7}
";

fn kinds(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["kind"].as_str().unwrap()).collect()
}

#[test]
fn prints_the_claim_and_what_renders_and_says_what_waits() {
    let ran = Folder::store().corbel(&["render", "."]).exits(0);
    let objects = ran.says("Store team/shop: settings: waiting for resources.service").objects();
    assert_eq!(kinds(&objects), ["Store", "Service", "ServiceAccount", "Secret"]);
    assert_eq!(objects[0]["spec"]["size"], "small");
    assert_eq!(objects[0]["status"]["conditions"][0]["status"], "False");
    assert_eq!(objects[1]["spec"]["ports"], json!([{"port": 80}]));
    assert_eq!(objects[1]["metadata"]["namespace"], "team");
}

#[test]
fn observed_resources_and_lookups_come_from_files() {
    let folder = Folder::store();
    // This one has no annotation, and is known by its name.
    folder.write(
        "observed.txt",
        format!("{OBSERVED}---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: ann}}}}"),
    );
    let objects = folder.corbel(&["render", ".", "--observed", "observed.txt"]).exits(0).objects();
    assert_eq!(objects[0]["status"]["address"], "10.0.0.7");
    assert_eq!(objects[1]["metadata"]["name"], "seen");
    assert_eq!(objects[2]["data"], json!({"size": "small", "url": "http://10.0.0.7/", "zone": "no"}));
    let states: Vec<&Value> =
        objects[0]["status"]["resources"].as_array().unwrap().iter().map(|entry| &entry["state"]).collect();
    assert_eq!(states, ["Ready", "Ready", "Progressing", "Ready", "Ready"]);

    let without_region = ["render", "claim.yaml", "composition.yaml", "definition.yaml", "--observed", "observed.txt"];
    folder.corbel(&without_region).exits(0).says("settings: waiting for").says("north");
}

#[test]
fn the_output_depends_on_neither_order_format_nor_encoding() {
    let folder = Folder::store();
    let first = folder.corbel(&["render", "."]).exits(0);
    let json = folder.corbel(&["render", "-o", "json", "."]).exits(0).json();
    assert_eq!(json, json!({"apiVersion": "v1", "kind": "List", "items": first.objects()}));

    let windows = format!("\u{feff}{}", folder.read("claim.yaml").replace('\n', "\r\n"));
    folder.write("claim.yaml", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    let mut piped = command(folder.path(), &["render", "region.yaml", "definition.yaml", "-", "composition.yaml"]);
    let piped = piped.stdin(File::open(folder.path().join("claim.yaml")).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), first.stdout);
}

#[test]
fn the_installation_id_goes_into_derived_names() {
    let folder = Folder::store();
    let name = |id| folder.corbel(&["render", ".", "--installation-id", id]).objects()[1]["metadata"]["name"].clone();
    assert_eq!(name("a"), name("a"));
    assert_ne!(name("a"), name("b"));
}

#[test]
fn secret_values_are_hidden_unless_asked_for() {
    let folder = Folder::store();
    let shown = folder.corbel(&["render", ".", "--show-secrets"]).exits(0).objects().remove(3);
    assert_eq!(corbel_api::Object::from(shown).secret_data()["password"].len(), 24);
    assert_eq!(folder.corbel(&["render", "."]).objects()[3]["data"], json!({"password": "(hidden)"}));
}

#[test]
fn the_only_composition_is_used_with_a_warning_but_a_choice_is_not_guessed() {
    let folder = Folder::store();
    folder.edit("claim.yaml", "spec:", "spec:\n  compositionRef: {name: otter}");
    folder.corbel(&["render", "."]).exits(0).says("using `store`, the only composition");
    folder.write("other.yaml", folder.read("composition.yaml").replace("{name: store}", "{name: other}"));
    folder.corbel(&["render", "."]).exits(1).says("did you mean `other`?");
    folder.edit("claim.yaml", "otter", "other");
    assert_eq!(folder.corbel(&["render", "."]).exits(0).objects()[0]["status"]["composition"], "other");
}

#[test]
fn nothing_is_printed_when_a_cluster_would_refuse_something() {
    let cases = [
        ("claim.yaml", "users: [ann]", "port: 22", "that is for SSH"),
        ("claim.yaml", "[ann]", "[ann, ann]", "resource `user"),
        (
            "composition.yaml",
            "{name: \"{{item}}\"}",
            "{labels: {user: \"{{item}} {{item}}\"}}",
            "not a valid label value",
        ),
        (
            "composition.yaml",
            "  - name: service",
            "  - name: service\n    when: '{{require false \"not today\"}}'",
            "not today",
        ),
    ];
    for (file, old, new, said) in cases {
        let folder = Folder::store();
        folder.edit(file, old, new);
        assert_eq!(folder.corbel(&["render", "."]).exits(1).says(said).stdout, "");
    }
    Folder::store().corbel(&["render", "composition.yaml", "definition.yaml"]).exits(1).says("nothing to render");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::store();
    for args in [&["render", "."][..], &["check", "."], &["export", "crd", "--corbel"], &["completions", "bash"]] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let status = command(folder.path(), args).stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(status.code(), Some(0), "{args:?}");
    }
}

#[test]
fn placeholders_show_the_resources_that_wait() {
    let folder = Folder::store();
    let plain = folder.corbel(&["render", "."]).exits(0).says("settings: waiting").objects();
    let ran = folder.corbel(&["render", ".", "--placeholders"]).exits(0);
    let (settings, others): (Vec<_>, Vec<_>) = ran.objects().into_iter().partition(|it| it["kind"] == "ConfigMap");
    assert_eq!((others, ran.stderr.as_str()), (plain, ""));
    assert_eq!([&settings[0]["data"]["url"], &settings[0]["data"]["size"]], ["(known after apply)", "small"]);
}
