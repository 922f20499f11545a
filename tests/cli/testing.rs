//! `corbel test`.

use crate::support::Folder;

const FILE: &str = "store.test.yaml";
const TESTS: &str = r#"# Tests of the store.
name: settings wait for the service
claim: claim.yaml
expect:
  resources:
    service: {spec: {ports: [{port: 80}]}}  # the default
    user[ann]: {}
    settings: null
  waiting: {settings: resources.service}
  ready: false
---
name: everything is there
claim: claim.yaml
given:
- {apiVersion: corbel.dev/v1alpha1, kind: EnvironmentConfig, metadata: {name: north}, data: {zone: a}}
observed:
  service: {spec: {clusterIP: 10.0.0.7}}
  settings: {}
  user[ann]: {}
expect:
  resources: {settings: {data: {zone: a}}}
  status: {address: 10.0.0.7}
  waiting: null
  ready: true
---
name: SSH is refused
claim: {apiVersion: example.org/v1, kind: Store, metadata: {name: a}, spec: {region: north, port: 22}}
expect: {error: for SSH}
"#;

fn folder() -> Folder {
    let folder = Folder::store();
    folder.write(FILE, TESTS);
    folder
}

#[test]
fn tests_that_hold_pass() {
    for path in [".", FILE] {
        assert!(folder().corbel(&["test", path]).exits(0).stdout.ends_with("3 passed, 0 failed\n"));
    }
}

#[test]
fn every_kind_of_expectation_can_fail_at_its_own_place() {
    let cases = [
        ("port: 80", "port: 81", "81", "is 80, but the test expects 81"),
        ("[{port: 80}]", "[]", "ports", "+- port: 80"),
        ("user[ann]: {}", "user[bob]: {}", "user[bob]", "is absent"),
        ("user[ann]: {}", "user[ann]: null", "null", "is not as expected"),
        ("settings: null", "settings: {}", "settings: {}", "it is waiting for resources.service"),
        ("settings: null", "setings: null", "setings", "did you mean `settings`?"),
        ("resources.service", "lookups", "lookups", "but the test expects \"lookups\""),
        ("ready: false", "ready: true", "true", "`ready` is false"),
        ("ready: false", "raedy: false", "raedy", "did you mean `ready`?"),
        ("ready: false", "error: any", "error", "`error` is absent"),
        ("address:", "adress:", "adress", "did you mean `address`?"),
        ("for SSH", "for FTP", "for FTP", "that is for SSH"),
        ("{error: for SSH}", "{ready: false}", "22", "that is for SSH"),
        ("expect: {error: for SSH}", "expect: {}", "expect: {}", "expects nothing"),
        ("kind: Store,", "kind: Stroe,", "Stroe", "did you mean `Store`?"),
        ("claim: claim.yaml", "claim: clam.yaml", "clam.yaml", "cannot read clam.yaml"),
    ];
    for (old, new, marked, said) in cases {
        let folder = folder();
        folder.edit(FILE, old, new);
        let ran =
            folder.corbel(&["test", "."]).exits(1).says(said).says(&format!("--> {}\n", folder.place_of(FILE, marked)));
        assert!(ran.stdout.ends_with("2 passed, 1 failed\n"), "{new}: {}", ran.stdout);
    }
}

#[test]
fn connections_reach_the_claims_secret() {
    let folder = folder();
    folder.edit("composition.yaml", "'{{generateSecret \"password\" 24}}'", "\"{{connections.db.password}}\"");
    let database = "  resources:\n  - {name: db, template: {apiVersion: other.org/v1, kind: Database}}";
    folder.edit("composition.yaml", "  resources:", database);
    folder
        .write(FILE, "claim: claim.yaml\nconnections: {db: {password: p}}\nexpect: {connectionDetails: {password: p}}");
    folder.corbel(&["test", "."]).exits(0);
}

#[test]
fn connections_fill_in_a_secret_child_but_do_not_overrule_its_template() {
    let folder = folder();
    folder.edit("composition.yaml", "'{{generateSecret \"password\" 24}}'", "\"{{connections.token.value}}\"");
    let token = "  resources:\n  - {name: token, template: {apiVersion: v1, kind: Secret, stringData: {own: a}}}";
    folder.edit("composition.yaml", "  resources:", token);
    folder
        .write(FILE, "claim: claim.yaml\nconnections: {token: {value: p}}\nexpect: {connectionDetails: {password: p}}");
    folder.corbel(&["test", "."]).exits(0);
    folder.edit(FILE, "value: p", "value: p, own: b");
    folder.corbel(&["test", "."]).exits(1).says("writes `own` itself");
}

#[test]
fn a_child_that_has_stalled_is_an_error_that_can_be_expected() {
    let folder = folder();
    let observed = "observed: {service: {status: {conditions: [{type: Stalled, status: 'True', message: no room}]}}}";
    folder.write(FILE, format!("claim: claim.yaml\n{observed}\nexpect: {{error: 'service: no room'}}"));
    folder.corbel(&["test", "."]).exits(0);
    folder.edit(FILE, "service: no room", "no time");
    folder.corbel(&["test", "."]).exits(1).says("no room");
}

#[test]
fn update_changes_only_the_values_that_differ() {
    let folder = folder();
    let windows = TESTS.replace('\n', "\r\n");
    folder.write(FILE, &windows);
    folder.edit("definition.yaml", "default: 80", "default: 8080");
    assert!(folder.corbel(&["test", "--update", "."]).exits(0).stdout.ends_with("2 passed, 0 failed, 1 updated\n"));
    assert_eq!(folder.read(FILE), windows.replace("port: 80", "port: 8080"));
}

#[test]
fn update_writes_missing_expectations_and_reshapes_wrong_ones() {
    let folder = folder();
    folder.write(FILE, format!("claim: claim.yaml\n\n# Kept.\n---\n{}", TESTS.replace("[{port: 80}]", "\n      []")));
    folder.corbel(&["test", "--update", "."]).exits(0);
    assert!(folder.corbel(&["test", "."]).exits(0).stdout.ends_with("4 passed, 0 failed\n"));
    let text = folder.read(FILE);
    assert!(text.contains("\n\n# Kept.\n---\n# Tests of") && text.contains("kind: ServiceAccount"), "{text}");
    assert!(text.ends_with(&TESTS[TESTS.find("---").unwrap()..]), "{text}");
}

#[test]
fn update_never_accepts_a_new_error() {
    let folder = folder();
    folder.edit("claim.yaml", "users: [ann]", "port: 22");
    folder.corbel(&["test", "--update", "."]).exits(1).says("that is for SSH");
    assert_eq!(folder.read(FILE), TESTS);
}

#[test]
fn running_no_test_is_not_a_success() {
    let folder = Folder::store();
    folder.corbel(&["test", "."]).exits(1).says("no `*.test.yaml`");
    folder.corbel(&["test", "claim.yaml"]).exits(1).says("not a test file");
    folder.write(FILE, "# Nothing yet.\n");
    folder.corbel(&["test", "."]).exits(1).says("holds no test");
}

#[test]
fn a_resource_that_waits_is_not_left_out() {
    let folder = Folder::store();
    folder.write(FILE, "claim: claim.yaml\nexpect:\n  resources: {settings: null}\n");
    folder.corbel(&["test", "."]).exits(1).says("`settings` is not left out: it is waiting for");
    folder.corbel(&["test", ".", "--update"]).exits(0);
    assert!(folder.read(FILE).contains("waiting:"));
    folder.corbel(&["test", "."]).exits(0);
}

#[test]
fn an_expectation_matches_inside_json() {
    let folder = Folder::store();
    folder.edit("composition.yaml", r#""http://{{resources.service.spec.clusterIP}}/""#, "{$json: {a: [1], b: 2}}");
    folder.write(FILE, "claim: claim.yaml\nexpect:\n  resources: {settings: {data: {url: {$json: {a: [3]}}}}}\n");
    folder.corbel(&["test", "."]).exits(1).says("is 1, but the test expects 3");
    folder.corbel(&["test", ".", "--update"]).exits(0);
    assert!(folder.read(FILE).contains("{$json: {a: [1]}}"));
    folder.corbel(&["test", "."]).exits(0);
}

#[test]
fn schemas_are_found_anywhere_under_the_paths() {
    let folder = Folder::empty();
    for file in ["claim", "composition", "definition", "region"] {
        let place = if file == "definition" { "apis" } else { "store" };
        folder.write(&format!("{place}/{file}.yaml"), Folder::store().read(&format!("{file}.yaml")));
    }
    folder.write(&format!("store/{FILE}"), TESTS);
    folder.corbel(&["test", "store"]).exits(1);
    assert!(folder.corbel(&["test", "."]).exits(0).stdout.contains("3 passed"));
    assert!(folder.corbel(&["test", "store", "apis/definition.yaml"]).exits(0).stdout.contains("3 passed"));
}

#[test]
fn a_file_under_given_replaces_its_namesake_in_that_test_alone() {
    let folder = Folder::store();
    folder.write("fixtures/other.yaml", folder.read("region.yaml").replace("\"no\"", "other"));
    let test = |given: &str, zone: &str| {
        format!(
            "---\nclaim: claim.yaml\ngiven: [{given}]\nobserved: {{service: {{spec: {{clusterIP: a}}}}}}\nexpect: {{resources: {{settings: {{data: {{zone: '{zone}'}}}}}}}}\n"
        )
    };
    folder.write(FILE, test("fixtures/other.yaml", "other") + &test("", "no"));
    folder.corbel(&["test", "."]).exits(0);
    folder.write(FILE, test("", "no"));
    folder.corbel(&["test", "."]).exits(1).says("is also in");
}

#[test]
fn an_object_among_tests_hides_none_of_them() {
    let folder = Folder::store();
    folder.write(FILE, format!("{TESTS}---\n{}", folder.read("region.yaml")));
    assert!(folder.corbel(&["test", "."]).exits(1).stdout.contains("3 passed, 1 failed"));
}
