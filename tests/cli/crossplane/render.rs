//! `corbel render` and `corbel test`.

use serde_json::json;

use super::*;

const FILES: [&str; 5] = ["render", "claim.yaml", "composition.yaml", "config.yaml", "definition.yaml"];
const NETWORK: &str = "
apiVersion: cloud.example.org/v1
kind: Network
metadata:
  name: sessions-x7k2p-abcde
  annotations: {crossplane.io/composition-resource-name: network}
  labels: {crossplane.io/claim-name: sessions, crossplane.io/claim-namespace: shop}
  ownerReferences: [{apiVersion: example.org/v1, kind: XCache, name: sessions-x7k2p, uid: u-1, controller: true}]
status: {atProvider: {id: net-1}}
";

fn with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&FILES, flags].concat()
}

#[test]
fn a_claim_comes_with_its_composite_and_what_can_be_made() {
    let folder = cache();
    let ran = folder.corbel(&["render", "."]).exits(0).says("waiting for the composite's status.networkId");
    let objects = ran.says(&folder.place_of("composition.yaml", "name: server")).objects();
    assert_eq!(kinds(&objects), "Cache XCache Network");
    let [claim, composite, network] = &objects[..] else { unreachable!() };
    assert_eq!(claim["spec"]["resourceRef"]["name"], composite["metadata"]["name"]);
    assert_eq!(composite["spec"]["size"], "small");
    assert_eq!(composite["status"]["conditions"][1]["message"], "Unready resources: network, server");
    assert_eq!(network["spec"]["forProvider"], json!({"region": "north", "cidr": "10.0.0.0/16"}));
    assert_eq!(network["metadata"]["ownerReferences"][0]["uid"], composite["metadata"]["uid"]);
    assert_eq!(
        (&network["metadata"]["name"], &network["metadata"]["labels"]["crossplane.io/claim-name"]),
        (&json!(null), &json!("sessions"))
    );
    assert_eq!(folder.corbel(&FILES).objects(), objects);
}

#[test]
fn observed_resources_keep_their_names_and_feed_the_next_pass() {
    let folder = cache();
    folder.write("observed", NETWORK);
    let once = folder.corbel(&with(&["--observed", "observed"])).exits(0).objects();
    assert_eq!(kinds(&once), "Cache XCache Network");
    assert_eq!(once[0]["status"]["networkId"], "net-1");
    assert_eq!(
        [&once[1]["metadata"]["name"], &once[2]["metadata"]["name"]],
        ["sessions-x7k2p", "sessions-x7k2p-abcde"]
    );
    let settled = folder.corbel(&with(&["--observed", "observed", "--settle"])).exits(0).objects();
    assert_eq!(settled[3]["spec"]["forProvider"], json!({"memory": 1, "network": "net-1"}));

    folder.write("observed", NETWORK.replace("name: network", "name: old"));
    // The controller deletes nothing while `server` waits for the network.
    folder.corbel(&with(&["--observed", "observed"])).exits(0).says("old: no longer wanted; kept until the other");
    let old = NETWORK.replace("name: network", "name: old").replace("abcde", "fghij");
    folder.write("observed", format!("{NETWORK}\n---\n{old}"));
    let settled = folder.corbel(&with(&["--observed", "observed", "--settle"]));
    settled.exits(0).says("old: no longer wanted, and would be deleted");
    folder.write("observed", NETWORK.replace("sessions", "carts"));
    let other = folder.corbel(&with(&["--observed", "observed"])).exits(0).says("name another composite").objects();
    assert!(other[0]["status"]["networkId"].is_null());
}

#[test]
fn claims_and_composites_render_without_their_xrd() {
    let folder = cache();
    assert_eq!(kinds(&folder.corbel(&FILES[..4]).exits(0).objects()), "Cache XCache Network");
    folder.edit("claim.yaml", "kind: Cache", "kind: XCache");
    for files in [&FILES[..4], &FILES] {
        let objects = folder.corbel(files).exits(0).objects();
        assert_eq!(kinds(&objects), "XCache Network");
        assert!(objects[0]["metadata"]["namespace"].is_null());
    }
}

#[test]
fn a_v2_composite_keeps_its_resources_in_its_namespace() {
    let folder = cache();
    folder.edit("definition.yaml", "crossplane.io/v1", "crossplane.io/v2");
    folder.edit("definition.yaml", "  claimNames: {kind: Cache, plural: caches}\n", "");
    folder.edit("claim.yaml", "kind: Cache", "kind: XCache");
    let secret = resource("v1", "Secret", "stringData: {region: '{{ .observed.composite.resource.spec.region }}'}");
    folder.write("composition.yaml", templated("XCache", &secret));
    let objects = folder.corbel(&with(&["--include-context"])).exits(0).objects();
    assert_eq!(kinds(&objects), "XCache Secret Context");
    assert_eq!(objects[0]["spec"]["crossplane"]["compositionRef"]["name"], "xcache");
    assert_eq!([&objects[1]["metadata"]["namespace"], &objects[1]["stringData"]["region"]], ["shop", "north"]);

    // Once a Secret was read, its values may be in any other.
    let existing = "{name: it, annotations: {crossplane.io/composition-resource-name: it}}";
    folder.write("observed", format!("apiVersion: v1\nkind: Secret\nmetadata: {existing}\ndata: {{a: YQ==}}"));
    assert_eq!(folder.corbel(&with(&["--observed", "observed"])).objects()[1]["stringData"]["region"], "(hidden)");
}

#[test]
fn compositions_are_selected_as_crossplane_selects_them() {
    let folder = cache();
    folder.write(
        "other.yaml",
        folder.read("composition.yaml").replace("name: cache", "name: other").replace("standard", "gold"),
    );
    let chosen = || folder.corbel(&["render", "."]).exits(0).objects()[1]["spec"]["compositionRef"]["name"].clone();
    folder.corbel(&["render", "."]).exits(1).says("Crossplane would pick any: cache, other");
    folder.edit("definition.yaml", "  versions:", "  defaultCompositionRef: {name: cache}\n  versions:");
    assert_eq!(chosen(), "cache");
    folder.edit("claim.yaml", "spec:", "spec:\n  compositionSelector: {matchLabels: {tier: gold}}");
    assert_eq!(chosen(), "other");
    folder.corbel(&FILES).exits(0).says("using `cache`, the only composition given");
    folder.edit("definition.yaml", "defaultCompositionRef", "enforcedCompositionRef");
    assert_eq!(chosen(), "cache");
}

#[test]
fn nested_composites_are_expanded_within_bounds() {
    let folder = cache();
    folder.write("claim.yaml", "{apiVersion: example.org/v1, kind: XShop, metadata: {name: shop}}");
    let shop = |kind, spec| folder.write("shop.yaml", templated("XShop", &resource("example.org/v1", kind, spec)));
    shop("XCache", "spec: {region: south}");
    let objects = folder.corbel(&["render", "."]).exits(0).says("resource `it/server`").objects();
    assert_eq!(kinds(&objects), "XShop XCache Network");
    assert_eq!(objects[2]["metadata"]["labels"]["crossplane.io/composite"], "shop");
    assert_eq!(objects[2]["spec"]["forProvider"]["region"], "south");

    shop("XCache", "spec: {}");
    assert_eq!(kinds(&folder.corbel(&["render", "."]).exits(0).says("region").objects()), "XShop XCache");
    shop("XShop", "");
    folder.corbel(&["render", "."]).exits(1).says("does a composition compose itself?");
}

#[test]
fn nothing_is_printed_where_crossplane_would_compose_nothing() {
    let folder = cache();
    let fails = |files: &[&str], text: &str| assert_eq!(folder.corbel(files).exits(1).says(text).stdout, "");
    fails(
        &["render", "claim.yaml", "composition.yaml", "definition.yaml"],
        r#"there is no EnvironmentConfig "defaults""#,
    );
    folder.write("composition.yaml", templated("XCache", "{{ fail \"no\" }}"));
    fails(&FILES, &folder.place_of("composition.yaml", "template\n"));
    folder.edit("composition.yaml", "function-go-templating", "function-kcl");
    fails(&FILES, "--function function-kcl=ADDRESS");
    folder.edit("claim.yaml", "north", "[north]");
    fails(&FILES, &folder.place_of("claim.yaml", "region"));
}

#[test]
fn a_test_runs_until_the_composite_has_settled() {
    let folder = cache();
    let tests = "
claim: claim.yaml
expect: {resources: {server: null}, waiting: {server: status.networkId}, ready: false}
---
claim: claim.yaml
observed:
  network: {status: {atProvider: {id: net-1}}}
  server: {status: {atProvider: {host: cache.example}}}
connections:
  server: {password: pw, adminPassword: root}
expect:
  resources: {server: {spec: {forProvider: {network: net-1}}}}
  status: {networkId: net-1}
  connectionDetails: {host: cache.example, password: pw, adminPassword: null}
  ready: true
";
    folder.write("cache.test.yaml", tests);
    assert!(folder.corbel(&["test", "."]).exits(0).stdout.ends_with("2 passed, 0 failed\n"));
    folder.write(
        "cache.test.yaml",
        tests.replace("{server: null}", "{sever: null}").replace("network: net-1", "network: x"),
    );
    folder.corbel(&["test", "."]).exits(1).says("did you mean `server`?").says(r#"but the test expects "x""#);
}

#[test]
fn a_native_composition_runs_steps_after_its_own_resources() {
    let folder = Folder::store();
    let port = "{{ (index .desired.resources.service.resource.spec.ports 0).port }}";
    let steps = templated("Store", &resource("v1", "ConfigMap", &format!("data: {{port: '{port}'}}")));
    let steps = &steps[steps.find("  pipeline:").unwrap()..];
    folder.write("composition.yaml", folder.read("composition.yaml") + steps);
    folder.corbel(&["check", "--strict", "."]).exits(0);
    let objects = folder.corbel(&["render", "."]).exits(0).objects();
    let added =
        objects.iter().find(|it| it["metadata"]["annotations"]["crossplane.io/composition-resource-name"] == "it");
    assert_eq!(added.unwrap()["data"], json!({"port": "80"}));

    folder.write("store.test.yaml", "{claim: claim.yaml, expect: {resources: {it: {data: {port: '80'}}}}}");
    folder.corbel(&["test", "."]).exits(0);
    folder.edit("composition.yaml", "function-go-templating", "function-kcl");
    folder.corbel(&["check", "--strict", "."]).exits(1).says("is not built in");
    folder.corbel(&["render", "."]).exits(1).says("is not built in");
}
