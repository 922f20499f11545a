//! What the offline commands make of `KindProfile`s.

use crate::support::Folder;

const LEDGERS: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ledgers.books.example.org}
spec:
  group: books.example.org
  scope: Namespaced
  names: {kind: Ledger, plural: ledgers}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {currency: {type: string}}}}}}
---
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: accounts.example.org}
spec:
  group: example.org
  names: {kind: Account, plural: accounts}
  versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: account}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: Account}
  resources:
  - name: ledger
    template: {apiVersion: books.example.org/v1, kind: Ledger, spec: {currency: EUR}}
---
apiVersion: example.org/v1
kind: Account
metadata: {name: shop, namespace: team}
"#;
const PROFILE: &str = "
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: books}
spec:
  group: books.*
  stateful: true
  changes: {spec.currency: Refused}
";

#[test]
fn no_data_lost_check_warns_of_a_kind_until_something_describes_it() {
    let folder = Folder::empty();
    folder.write("api.yaml", LEDGERS);
    folder
        .corbel(&["check", "--strict", "."])
        .exits(1)
        .says("nothing says whether Ledger.books.example.org holds data");
    folder.write("profile.yaml", PROFILE);
    folder.corbel(&["check", "--strict", "."]).exits(0);
    folder.edit("profile.yaml", "stateful", "statefull");
    folder.corbel(&["check", "."]).exits(1).says(&folder.place_of("profile.yaml", "statefull"));
}

#[test]
fn plan_classes_a_change_by_the_kinds_profile() {
    for (profile, old, new, class) in [
        ("", "EUR", "USD", "in-place"),
        (PROFILE, "EUR", "USD", "refused"),
        ("", "name: ledger\n", "name: book\n", "delete"),
        (PROFILE, "name: ledger\n", "name: book\n", "held"),
    ] {
        let folder = Folder::empty();
        folder.write("old/api.yaml", format!("{LEDGERS}---{profile}\n"));
        folder.write("new/api.yaml", format!("{}---{profile}\n", LEDGERS.replace(old, new)));
        let planned = folder.corbel(&["plan", "new", "--against", "old", "-o", "json"]).exits(0).json();
        let changes = planned["claims"][0]["changes"].as_array().unwrap();
        assert_eq!(changes.iter().find(|change| change["resource"] == "ledger").unwrap()["class"], class, "{planned}");
    }
}
