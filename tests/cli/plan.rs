//! `corbel plan --against`, which needs no cluster.

use serde_json::Value;

use crate::support::{Folder, Ran, repository};

const AWS: &str = "new/postgresql/aws.yaml";
const CLAIM: &str = "
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: NAME, namespace: team}
spec:
  parameters: {size: SIZE, region: us-east-1, storageGB: 50}
  writeConnectionSecretToRef: {name: NAME}
";

/// Two equal checkouts, `old` and `new`: a part of the catalog, three databases, and an App that nests a fourth.
fn checkouts() -> Folder {
    let folder = Folder::empty();
    let catalog = [
        "postgresql/definition",
        "postgresql/aws",
        "postgresql/in-cluster",
        "postgresql/examples/network",
        "app/definition",
        "app/composition",
        "app/examples/shop",
    ];
    for side in ["old", "new"] {
        for file in catalog {
            folder.write(
                &format!("{side}/{file}.yaml"),
                std::fs::read(repository().join(format!("compositions/{file}.yaml"))).unwrap(),
            );
        }
        for (name, size) in [("a", "small"), ("b", "small"), ("c", "medium")] {
            folder.write(&format!("{side}/{name}.yaml"), CLAIM.replace("NAME", name).replace("SIZE", size));
        }
    }
    folder
}

fn plan(folder: &Folder, flags: &[&str]) -> Ran {
    folder.corbel(&[&["plan", "new", "--against", "old"], flags].concat())
}

/// The lines that name a change, with single spaces.
fn findings(folder: &Folder) -> Vec<String> {
    let printed = plan(folder, &[]).exits(0).stdout;
    let lines = printed.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with(' '));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn assert_starts(findings: &[String], wanted: &[&str]) {
    let fits =
        findings.len() == wanted.len() && findings.iter().zip(wanted).all(|(line, start)| line.starts_with(start));
    assert!(fits, "{findings:#?}");
}

#[test]
fn equal_checkouts_change_nothing() {
    assert_eq!(
        plan(&checkouts(), &["--fail-on", "disruptive"]).exits(0).stdout,
        "Of 5 claims, 0 would change and 0 would fail.\n"
    );
}

#[test]
fn changes_are_grouped_and_classed_by_their_provider() {
    let folder = checkouts();
    folder.edit(AWS, "backupRetentionDays 7", "backupRetentionDays 14");
    assert_starts(&findings(&folder), &["in place 3 claims: `instance` backupRetentionPeriod 7 -> 14"]);
    let one_file = folder.corbel(&["plan", AWS, "--against", "old"]).exits(0).stdout;
    assert_eq!(one_file.lines().next(), plan(&folder, &["--fail-on", "disruptive"]).exits(0).stdout.lines().next());

    folder.edit(AWS, "db.m7g.large", "db.m8g.large");
    assert!(
        findings(&folder)[0]
            .starts_with(r#"disruptive 1 claim: `instance` instanceClass "db.m7g.large" -> "db.m8g.large""#)
    );
    plan(&folder, &["--fail-on", "disruptive"]).exits(1);
    plan(&folder, &["--fail-on", "destructive"]).exits(0);

    folder.edit(AWS, "storageEncrypted: true", "storageEncrypted: false");
    assert!(findings(&folder)[0].starts_with("refused 3 claims: `instance` storageEncrypted true -> false"));
    plan(&folder, &["--fail-on", "destructive"]).exits(1);
}

#[test]
fn a_claim_that_would_fail_or_not_fit_is_listed() {
    let folder = checkouts();
    folder.edit("new/a.yaml", "storageGB: 50", "storageGB: 30");
    folder.edit("new/b.yaml", "size: small", "size: tiny");
    std::fs::remove_file(folder.path().join("new/postgresql/examples/network.yaml")).unwrap();
    let found = findings(&folder).join("\n");
    for cause in
        ["storage cannot shrink", "spec.parameters.size", "fails 1 claim: subnets: waiting for lookups.network"]
    {
        assert!(found.contains(cause), "{cause}: {found}");
    }
    plan(&folder, &["--fail-on", "destructive"]).exits(1);
}

#[test]
fn a_renamed_claim_that_says_where_it_is_from_moves_and_deletes_nothing() {
    let folder = checkouts();
    folder.edit("new/a.yaml", "metadata: {name: a", "metadata: {name: d");
    folder.edit("new/a.yaml", "spec:\n", "spec:\n  movedFrom: {name: a}\n");
    let findings = findings(&folder);
    assert!(findings.iter().any(|line| line.starts_with("move 1 claim: `instance`")), "{findings:#?}");
    assert!(findings.iter().all(|line| line.starts_with("move ")), "{findings:#?}");
}

#[test]
fn a_new_claim_has_unknown_values_and_a_removed_one_is_deleted() {
    let folder = checkouts();
    std::fs::rename(folder.path().join("new/a.yaml"), folder.path().join("new/d.yaml")).unwrap();
    folder.edit("new/d.yaml", "metadata: {name: a", "metadata: {name: d");
    let planned = plan(&folder, &["-o", "json"]).exits(0).json();
    let change = |claim: &str, resource: &str| -> Value {
        let claim = planned["claims"].as_array().unwrap().iter().find(|it| it["claim"] == claim).unwrap();
        claim["changes"].as_array().unwrap().iter().find(|it| it["resource"] == resource).unwrap_or(claim).clone()
    };
    assert_eq!(
        [&change("team/a", "instance")["class"], &change("team/a", "instance")["note"]],
        ["delete", "it can be had back until the claim's retainFor ends"]
    );
    let instance = &change("team/d", "instance")["to"]["spec"]["forProvider"];
    assert_eq!([&instance["dbSubnetGroupName"], &instance["instanceClass"]], ["(known after apply)", "db.t4g.micro"]);
    assert_eq!(change("team/d", "connection Secret")["to"]["data"]["password"], "(known after apply)");
    assert!(!planned.to_string().contains("madeup"));
}

#[test]
fn a_change_is_followed_into_a_nested_claim() {
    let folder = checkouts();
    folder.edit("new/app/composition.yaml", "parameters: {size:", "parameters: {storageGB: 40, size:");
    folder.edit("new/app/examples/shop.yaml", "shop:1.0", "shop:1.1");
    let printed = plan(&folder, &[]).exits(0).stdout;
    let grown = printed.lines().position(|line| line.contains(r#"storage "20Gi" -> "40Gi""#)).expect(&printed);
    assert_eq!(printed.lines().nth(grown + 1).unwrap().trim(), "PostgreSQLInstance payments/shop-db");
    assert!(printed.contains(r#"image "shop:1.0" -> "shop:1.1" (the pods restart)"#), "{printed}");
}

#[test]
fn users_text_is_inert_in_markdown() {
    let folder = checkouts();
    folder.edit("new/app/examples/shop.yaml", "LOG_LEVEL: info", r#"LOG_LEVEL: "</code>|`[x](y)\n@team *""#);
    let printed = plan(&folder, &["-o", "markdown"]).exits(0).stdout;
    let row = printed.lines().find(|line| line.contains("team")).expect(&printed);
    assert_eq!(row.matches('|').count(), 6, "{row}");
    assert!(!row.replace("<code>", "").replace("</code> |", "").contains(['<', '`', '[', '@', '*']), "{row}");
}

#[test]
fn a_wrong_composition_is_an_error_with_its_place() {
    let folder = checkouts();
    folder.edit(AWS, "backupRetentionPeriod", "backupRetention");
    plan(&folder, &[]).exits(1).says(&folder.place_of(AWS, "backupRetention"));
}

#[test]
fn crossplanes_files_are_planned_too() {
    let folder = Folder::empty();
    let composition = |size: u32, second: &str| {
        format!(
            "apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {{name: disk}}
spec:
  compositeTypeRef: {{apiVersion: example.org/v1, kind: XDisk}}
  resources:
  - {{name: volume, base: {{apiVersion: cloud.example.org/v1, kind: Volume, spec: {{forProvider: {{size: {size}}}}}}}}}
  - {{name: {second}, base: {{apiVersion: cloud.example.org/v1, kind: Backup}}}}
---
apiVersion: example.org/v1
kind: XDisk
metadata: {{name: a}}
spec: {{}}
"
        )
    };
    folder.write("old/all.yaml", composition(1, "daily"));
    folder.write("new/all.yaml", composition(2, "hourly"));
    let wanted =
        ["delete 1 claim: `daily` Backup", "create 1 claim: `hourly` Backup", "in place 1 claim: `volume` size 1 -> 2"];
    assert_starts(&findings(&folder), &wanted);
}

#[test]
fn no_data_lost_a_crossplane_resource_is_held_unless_the_garbage_collector_takes_it() {
    let composition = |name: &str, kind: &str, resources: &str| {
        format!(
            "---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {{name: {name}}}
spec:
  compositeTypeRef: {{apiVersion: example.org/v1, kind: {kind}}}
  resources: [{{name: tag, base: {{apiVersion: cloud.example.org/v1, kind: Tag}}}}, {resources}]
"
        )
    };
    let volume = |name: &str| {
        let metadata = "{annotations: {corbel.dev/stateful: 'true'}}";
        format!("{{name: {name}, base: {{apiVersion: cloud.example.org/v1, kind: Volume, metadata: {metadata}}}}}")
    };
    let rest = composition("inner", "XInner", &volume("volume"))
        + "---\n{apiVersion: example.org/v1, kind: XDisk, metadata: {name: a}, spec: {}}\n";
    let nested = "{name: nested, base: {apiVersion: example.org/v1, kind: XInner}}";
    let folder = Folder::empty();
    folder.write("old/all.yaml", composition("disk", "XDisk", &format!("{}, {nested}", volume("data"))) + &rest);
    folder.write("new/all.yaml", composition("disk", "XDisk", &volume("renamed")) + &rest);
    // `renamed` is not created while `data` is held.
    let wanted = [
        "held 1 claim: `data` Volume",
        "delete 1 claim: `nested` XInner",
        "delete 1 claim: `nested/tag` Tag",
        "delete 1 claim: `nested/volume` Volume",
    ];
    assert_starts(&findings(&folder), &wanted);
}

#[test]
fn a_new_tenant_is_planned_to_its_end() {
    let folder = Folder::empty();
    for (side, files) in [("old", 2), ("new", 3)] {
        for file in &["definition", "composition", "examples/payments"][..files] {
            let text = std::fs::read_to_string(repository().join(format!("compositions/tenant/{file}.yaml")));
            folder.write(&format!("{side}/{file}.yaml"), text.unwrap());
        }
    }
    assert!(plan(&folder, &[]).exits(0).stdout.ends_with("0 would fail. Claims by class: 1 create.\n"));
}

#[test]
fn a_secret_that_a_crossplane_composition_copies_elsewhere_stays_hidden() {
    let folder = Folder::empty();
    let files = |field: &str| {
        format!(
            "apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {{name: disk}}
spec:
  compositeTypeRef: {{apiVersion: example.org/v1, kind: XDisk}}
  resources: [{{name: copy, base: {{apiVersion: cloud.example.org/v1, kind: Object, spec: {{{field}: x-TOPSECRET}}}}}}]
---
{{apiVersion: example.org/v1, kind: XDisk, metadata: {{name: a}}, spec: {{}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: TOPSECRET}}}}
"
        )
    };
    folder.write("old/all.yaml", files("first"));
    folder.write("new/all.yaml", files("second"));
    let printed = plan(&folder, &["-o", "json"]).exits(0).stdout;
    assert!(printed.contains("x-(hidden)") && !printed.contains("TOPSECRET"), "{printed}");
}

#[test]
fn a_pinned_claim_is_not_reached() {
    let folder = checkouts();
    for side in ["old", "new"] {
        folder.edit(&format!("{side}/a.yaml"), "spec:", "spec:\n  compositionUpdatePolicy: Manual");
    }
    folder.edit(AWS, "backupRetentionDays 7", "backupRetentionDays 14");
    assert!(
        plan(&folder, &[])
            .exits(0)
            .stdout
            .ends_with("2 would change and 0 would fail. Claims by class: 2 in place. Pinned or paused: 1.\n")
    );
}
