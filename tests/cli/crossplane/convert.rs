//! `corbel convert`.

use serde_json::json;

use super::*;

#[test]
fn the_output_passes_check_and_serves_the_same_claim() {
    let folder = cache();
    let ran = folder.corbel(&["convert", "."]).exits(0);
    let ran = ran.says("Cache shop/sessions with cache: equal, with 1 resource at first and 2 once they exist");
    let objects = ran.objects();
    assert_eq!(kinds(&objects), "ClaimDefinition Composition EnvironmentConfig");
    assert_eq!(objects[0]["spec"]["connectionSecretKeys"], json!(["host", "password"]));
    let server = json!({
        "memory": "{{lookup values.memory claim.spec.size}}",
        "network": "{{resources.network.status.atProvider.id}}",
    });
    assert_eq!(objects[1]["spec"]["resources"][1]["template"]["spec"]["forProvider"], server);

    folder.write("native", &ran.stdout);
    folder.corbel(&["check", "native", "claim.yaml"]).exits(0);
    let rendered = folder.corbel(&["render", "native", "claim.yaml"]).exits(0).objects();
    assert_eq!(kinds(&rendered), "Cache Network");
    assert_eq!(rendered[1]["spec"]["forProvider"], json!({"region": "north", "cidr": "10.0.0.0/16"}));
}

#[test]
fn a_loss_is_listed_at_its_place_and_the_rest_is_printed() {
    let folder = cache();
    folder.edit("composition.yaml", "toFieldPath: status.networkId", "toFieldPath: metadata.labels.network");
    let ran =
        folder.corbel(&["convert", "."]).exits(1).says("the patch to `metadata.labels.network` is not carried over");
    assert_eq!(ran.says(&folder.place_of("composition.yaml", "{type: ToComposite")).objects().len(), 3);
}

#[test]
fn the_composites_name_is_the_claims_or_is_qualified() {
    let folder = cache();
    folder.edit("composition.yaml", "spec.region,", "metadata.name,");
    folder.corbel(&["convert", "."]).exits(0).says("--qualify-names");
    let qualified = folder.corbel(&["convert", "--qualify-names", "."]).exits(0).says(": equal");
    assert!(qualified.stdout.contains("{{claim.metadata.namespace}}-{{claim.metadata.name}}"));
}

#[test]
fn other_steps_stay_steps() {
    let folder = cache();
    let template = resource("v1", "Thing", "spec: {region: '{{ .observed.composite.resource.spec.region }}'}");
    folder.write("composition.yaml", templated("XCache", &template));
    folder.edit("definition.yaml", "  connectionSecretKeys: [host, password]\n", "");
    let objects = folder.corbel(&["convert", "."]).exits(0).says("stays a step").says(": equal").objects();
    assert_eq!(objects[1]["spec"]["pipeline"][0]["step"], "template");
}

#[test]
fn nothing_is_claimed_without_a_claim_and_nothing_printed_for_a_mistake() {
    let folder = cache();
    folder.corbel(&["convert", "definition.yaml", "composition.yaml"]).exits(0).says("this conversion is not proved");
    folder.corbel(&["convert", "claim.yaml"]).exits(1).says("there is nothing to convert");
    folder.edit("composition.yaml", "type: map", "type: mapp");
    assert_eq!(folder.corbel(&["convert", "."]).exits(1).says("did you mean `map`?").stdout, "");
}
