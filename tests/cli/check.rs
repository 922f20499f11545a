//! `corbel check`.

use serde_json::json;

use crate::support::{Folder, corbel_in, repository};

#[test]
fn the_catalog_passes_check_and_test() {
    corbel_in(&repository(), &["check", "--strict", "compositions"]).exits(0);
    corbel_in(&repository(), &["test", "compositions"]).exits(0);
}

#[test]
fn a_mistake_is_reported_at_its_line_and_column_with_its_fix() {
    // The file, an edit to it, the text that is to be pointed at, and what is said.
    let cases = [
        ("claim.yaml", "users:", "usres:", "usres", "did you mean `users`?"),
        ("claim.yaml", "north", "1", "1\n  users", "put it in quotes"),
        ("claim.yaml", "users: [ann]", "size: smal", "smal", "did you mean `small`?"),
        ("claim.yaml", "users: [ann]", "port: 65536", "65536", "at most 65535"),
        ("claim.yaml", "users: [ann]", "port: 22", "22", "that is for SSH"),
        ("claim.yaml", "[ann]", "[ann, no]", "no]", "`no` is read as false"),
        ("claim.yaml", "  region: north\n", "", "spec:", "add `region`"),
        ("claim.yaml", "name: shop,", "name: Shop,", "Shop", "not a valid name"),
        ("claim.yaml", "org/v1", "org/v2", "example.org", "use `example.org/v1`"),
        ("claim.yaml", "kind: Store", "kind: store", "store", "did you mean `Store`?"),
        ("claim.yaml", "  users", "\tusers", "\tusers", "not tabs"),
        ("claim.yaml", "apiVersion: ", "apiVersion:\u{a0}", ": Store", "no-break spaces"),
        ("composition.yaml", "kind: Composition", "kind: Compositon", "Compositon", "did you mean `Composition`?"),
        ("definition.yaml", "name: stores.", "name: store.", "store.", "name it `stores.example.org`"),
        ("definition.yaml", "default: small", "default: tiny", "tiny", "cannot be \"tiny\""),
        ("definition.yaml", "maximum", "maximun", "maximun", "did you mean `maximum`?"),
        ("definition.yaml", "self.port", "self.prot", "self.prot", "did you mean `port`?"),
        ("definition.yaml", "address:", "conditions:", "conditions", "Corbel adds it"),
        ("composition.yaml", "forEach:", "foreach:", "foreach", "did you mean `forEach`?"),
        ("composition.yaml", "\"{{claim.spec.size}}\"", "{{claim.spec.size}}", "{{claim.spec.size", "quote the whole"),
        (
            "composition.yaml",
            "//{{resources.service",
            "//{{resources.servise",
            "resources.servise",
            "did you mean `service`?",
        ),
        ("composition.yaml", "generateSecret", "generateSecert", "generateSecert", "did you mean `generateSecret`?"),
    ];
    for (file, old, new, marked, said) in cases {
        let folder = Folder::store();
        folder.edit(file, old, new);
        folder.corbel(&["check", "."]).exits(1).says(&format!("--> {}\n", folder.place_of(file, marked))).says(said);
    }
}

#[test]
fn all_mistakes_are_found_in_one_run_and_printed_as_json() {
    let folder = Folder::store();
    folder.edit("claim.yaml", "users:", "usres:");
    folder.write("broken.yaml", "apiVersion: v1\nkind: [\n---\napiVersion: other.org/v1\nkind: Thing\n");
    let ran = folder.corbel(&["check", "-o", "json", "."]).exits(1);
    let result = ran.json();
    assert_eq!((&result["errors"], &result["warnings"], ran.stderr.as_str()), (&json!(2), &json!(1), ""));
    let wanted = json!({
        "severity": "error", "file": "claim.yaml", "line": 6, "column": 3, "endColumn": 8,
        "message": "unknown field `spec.usres`", "help": "did you mean `users`?",
    });
    assert_eq!(result["diagnostics"][2], wanted);
}

#[test]
fn a_kind_without_a_schema_is_a_warning_until_its_crd_is_given() {
    let folder = Folder::store();
    folder.write("crd.yaml", folder.corbel(&["export", "crd", "definition.yaml"]).exits(0).stdout);
    folder.edit("claim.yaml", "users:", "usres:");
    folder.corbel(&["check", "claim.yaml"]).exits(0).says("has no schema");
    folder.corbel(&["check", "--strict", "claim.yaml"]).exits(1);
    folder.corbel(&["check", "claim.yaml", "crd.yaml"]).exits(1).says("unknown field");
}

#[test]
fn a_misspelt_definition_is_not_passed_over() {
    let folder = Folder::store();
    folder.edit("definition.yaml", "ClaimDefinition", "ClaimDefinitoin");
    for args in [&["check", "."][..], &["render", "."], &["export", "crd", "."]] {
        folder.corbel(args).exits(1).says("did you mean `ClaimDefinition`?");
    }
}

#[test]
fn two_different_compositions_cannot_share_a_name() {
    let folder = Folder::store();
    folder.write("copy.yaml", folder.read("composition.yaml"));
    folder.corbel(&["check", "--strict", "."]).exits(0);
    folder.edit("copy.yaml", "http:", "https:");
    for command in ["check", "render"] {
        folder.corbel(&[command, "."]).exits(1).says("is also in composition.yaml");
    }
}

#[test]
fn checking_nothing_is_not_a_success() {
    let folder = Folder::empty();
    folder.corbel(&["check"]).exits(2);
    folder.corbel(&["check", "."]).exits(1).says("no Kubernetes objects");
    folder.corbel(&["check", "missing.yaml"]).exits(1).says("cannot read missing.yaml");
    folder.corbel(&["check", "--cluster", "."]).exits(1).says("cannot read the cluster's CRDs");
    folder.write("empty.yaml", "\n");
    folder.corbel(&["check", "empty.yaml"]).exits(1).says("this file is empty");
    folder.write("large.yaml", vec![b'#'; (32 << 20) + 1]);
    folder.corbel(&["check", "large.yaml"]).exits(1).says("limit of 32 MiB");
}

#[test]
fn objects_in_a_file_that_is_named_like_a_test_are_checked_and_named_tests_are_mentioned() {
    let folder = Folder::store();
    folder.write("store.test.yaml", "claim: claim.yaml\nexpect: {ready: false}\n");
    folder.corbel(&["check", "--strict", ".", "store.test.yaml"]).exits(0).says("store.test.yaml is left out");
    folder
        .write("db.test.yaml", "{apiVersion: example.org/v1, kind: Store, metadata: {name: db}, spec: {nonsense: 1}}");
    folder.corbel(&["check", "."]).exits(1).says("db.test.yaml:1");
    assert!(folder.corbel(&["test", "."]).exits(0).stdout.contains("1 passed, 0 failed"));
}

#[test]
fn two_different_documents_for_one_object_are_an_error() {
    for (file, old, new) in [("claim.yaml", "[ann]", "[bob]"), ("region.yaml", "zone:", "other: a, zone:")] {
        let folder = Folder::store();
        folder.write("copy.yaml", folder.read(file));
        folder.corbel(&["check", "--strict", "."]).exits(0);
        folder.edit("copy.yaml", old, new);
        for command in [&["check", "."][..], &["render", "."], &["plan", ".", "--against", "definition.yaml"]] {
            folder.corbel(command).exits(1).says("is also in");
        }
    }
}

#[test]
fn a_bare_backslash_is_explained_and_the_advice_works() {
    let folder = Folder::store();
    folder.edit("composition.yaml", r#""{{claim.spec.size}}""#, r#"'{{string (matches "a1" "\d+")}}'"#);
    folder.corbel(&["check", "."]).exits(1).says("write a backslash twice");
    folder.edit("composition.yaml", r"\d", r"\\d");
    assert!(folder.corbel(&["render", ".", "--placeholders"]).exits(0).stdout.contains("size: \"true\""));
}
