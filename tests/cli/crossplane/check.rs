//! `corbel check`.

use super::*;

#[test]
fn mistakes_are_found_at_their_place() {
    assert_eq!(cache().corbel(&["check", "--strict", "."]).exits(0).stderr, "");
    let mistakes = [
        ("composition.yaml", "spec.region,", "spec.regoin,", "regoin", "did you mean `region`?"),
        ("composition.yaml", "toFieldPath: status.networkId", "toFieldPath: status.netID", "netID", "no field `netID`"),
        ("composition.yaml", "spec.size", "spec.size[", "spec.size[", "a `[` is not closed"),
        ("composition.yaml", "type: map", "type: mapp", "mapp", "did you mean `map`?"),
        ("composition.yaml", "kind: XCache", "kind: Cache", "Cache}", "name its composite, `XCache`"),
        ("composition.yaml", "kind: Composition", "kind: composition", "composition", "did you mean `Composition`?"),
        ("composition.yaml", "name: cache", "name: My Cache", "My Cache", "not a valid name"),
        ("definition.yaml", "name: xcaches.", "name: caches.", "caches.example", "must be `xcaches.example.org`"),
        ("definition.yaml", "default: small", "default: tiny", "tiny", "tiny"),
        ("claim.yaml", "region: north", "region: north\n  sise: large", "sise", "did you mean `size`?"),
        ("config.yaml", "data:\n  cidr", "dada:\n  cidr", "dada", "did you mean `data`?"),
    ];
    for (file, old, new, marked, message) in mistakes {
        let folder = cache();
        folder.edit(file, old, new);
        folder.corbel(&["check", "."]).exits(1).says(message).says(&folder.place_of(file, marked));
    }
}

#[test]
fn what_is_not_supported_is_named() {
    let folder = cache();
    let object = |group: &str, kind: &str, name: &str| {
        format!("---\n{{apiVersion: {group}.crossplane.io/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{}}}}\n")
    };
    let objects = [
        object("ops", "Operation", "backup"),
        object("pkg", "ControllerConfig", "debug"),
        object("secrets", "StoreConfig", "vault"),
    ];
    folder.write("packages.yaml", objects.concat());
    folder.edit("claim.yaml", "spec:", "spec:\n  publishConnectionDetailsTo: {name: a}");
    folder.edit(
        "composition.yaml",
        "  environment:",
        "  publishConnectionDetailsWithStoreConfigRef: {name: vault}\n  environment:",
    );
    for command in ["check", "render"] {
        let ran = folder.corbel(&[command, "."]).exits(0);
        let ran = ran.says("Operation `backup` has no effect").says("ControllerConfig `debug` has no effect");
        let ran = ran.says("StoreConfig `vault` has no effect").says("`publishConnectionDetailsTo` is ignored");
        ran.says("`publishConnectionDetailsWithStoreConfigRef` is ignored");
    }
    folder.write("packages.yaml", object("pkg", "Provider", "aws"));
    folder.corbel(&["check", "."]).exits(1).says("lacks the required field `package`");
}
