//! What Corbel says offline is what a real API server and a real kubectl say.

use std::collections::BTreeSet;

use corbel_api::ClaimDefinition;
use corbel_authoring::{read_documents, to_yaml};
use corbel_compose::schema::{admit, check_definition};
use kube::api::PostParams;
use proptest::{
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{RngAlgorithm, TestRng, TestRunner},
};
use serde_json::{Value, json};

use crate::support::{BARE, CONFIG_MAP, CRD, Kind, Sandbox, condition};

const DEFINITION: &str = include_str!("fixtures/every-keyword.yaml");
const PROBE: Kind = ("agrees.example.org/v1", "Probe");
const CLAIMS: usize = 800;

fn sample<T: std::fmt::Debug>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let mut runner = TestRunner::new_with_rng(Default::default(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn objects(yaml: &str) -> Vec<Value> {
    read_documents("fixture", yaml).into_objects().unwrap().into_iter().map(|object| object.into_value()).collect()
}

fn crd_of(definition: &Value) -> Value {
    serde_json::from_value::<ClaimDefinition>(definition.clone()).unwrap().spec.crd()
}

/// A create that stores nothing, and is as strict about unknown fields as kubectl is.
async fn dry_run(sandbox: &Sandbox, kind: Kind<'_>, object: &Value) -> Result<Value, String> {
    let api = sandbox.api(kind).await;
    let params = PostParams { dry_run: true, ..Default::default() };
    let mut request = kube::core::Request::new(api.resource_url()).create(&params, object.to_string().into()).unwrap();
    *request.uri_mut() = format!("{}&fieldValidation=Strict", request.uri()).parse().unwrap();
    match api.into_client().request::<Value>(request).await {
        Ok(created) => Ok(created),
        Err(kube::Error::Api(status)) if matches!(status.code, 400 | 422) => Err(status.message),
        Err(error) => panic!("{error}"),
    }
}

/// Values for a schema: mostly those of its `example`, which lie on both sides of its bounds, and some junk.
fn values_for(schema: &Value) -> BoxedStrategy<Value> {
    let junk = json!([null, "", "a", "1", 0, -1, 1.5, true, [], [null], {}, {"unknown": 1}]);
    let mut junk = junk.as_array().unwrap().clone();
    // The API server takes any list for a string that has a format. Corbel refuses it, as the docs say.
    junk.retain(|junk| !(junk.is_array() && schema["type"] == "string" && schema["format"].is_string()));
    let plausible = match (schema["example"].as_array(), schema["type"].as_str()) {
        (Some(examples), _) => select(examples.clone()).boxed(),
        (None, Some("array")) => {
            prop::collection::vec(values_for(&schema["items"]), 0..4).prop_map(Value::from).boxed()
        }
        (None, _) => {
            let fields = schema["properties"].as_object().unwrap();
            let chance = (2.0 / fields.len() as f64).min(0.8);
            let field =
                |(name, schema): (&String, _)| prop::option::weighted(chance, (Just(name.clone()), values_for(schema)));
            let fields: Vec<_> = fields.iter().map(field).collect();
            fields.prop_map(|fields| fields.into_iter().flatten().collect()).boxed()
        }
    };
    prop_oneof![8 => plausible, 1 => select(junk)].boxed()
}

fn metadata() -> impl Strategy<Value = Value> {
    let odd = json!([
        {"name": "a.b-c"}, {"name": "A"}, {"name": "a_b"}, {"name": "a".repeat(253)}, {"name": "a".repeat(254)}, {},
        {"generateName": "a-"}, {"name": "a", "lables": {}}, {"name": "a", "labels": null},
        {"name": "a", "labels": {"a.org/b": ""}}, {"name": "a", "labels": {"a": "b c"}},
        {"name": "a", "labels": {"a": 1}}, {"name": "a", "labels": {"A.org/b": "c"}},
        {"name": "a", "annotations": {"A.org/b": "c d"}}, {"name": "a", "annotations": {"a/": ""}},
        {"name": "a", "annotations": {"a": true}}, {"name": "a", "creationTimestamp": null},
    ]);
    prop_oneof![6 => Just(json!({"name": "a"})), 1 => select(odd.as_array().unwrap().clone())]
}

#[tokio::test]
async fn check_agrees_with_the_api_server_on_claims_and_definitions() {
    let sandbox = Sandbox::untouched(BARE).await;
    let mut disagreements = claims(&sandbox).await;
    disagreements.extend(definitions(&sandbox).await);
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

async fn claims(sandbox: &Sandbox) -> Vec<String> {
    let definition = &objects(DEFINITION)[0];
    let crd = sandbox.apply_value(crd_of(definition)).await;
    let is_served = |crd: &Value| condition(crd, "Established")["status"] == "True";
    sandbox.until(CRD, crd["metadata"]["name"].as_str().unwrap(), "established", is_served).await;

    let own = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let claim = |(metadata, spec)| json!({"apiVersion": PROBE.0, "kind": PROBE.1, "metadata": metadata, "spec": spec});
    let claims = sample((metadata(), values_for(own)).prop_map(claim), CLAIMS);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("definition.yaml"), DEFINITION).unwrap();
    for (index, claim) in claims.iter().enumerate() {
        // Many have the same name, and must not be taken for one object.
        let mut claim = claim.clone();
        claim["metadata"]["namespace"] = format!("team-{index}").into();
        std::fs::write(folder.path().join(format!("{index}.yaml")), to_yaml(&claim)).unwrap();
    }
    let checked = sandbox.corbel(&["check", "-o", "json", folder.path().to_str().unwrap()]).await;
    let checked: Value = serde_json::from_str(&checked.stdout).unwrap();
    let errors = checked["diagnostics"].as_array().unwrap().iter().filter(|found| found["severity"] == "error");
    let refused: BTreeSet<&str> =
        errors.map(|error| error["file"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    assert!(!refused.contains("definition.yaml"));
    assert!((CLAIMS / 4..CLAIMS * 3 / 4).contains(&refused.len()), "the sample is lopsided: {}", refused.len());

    let mut disagreements = Vec::new();
    for (index, claim) in claims.iter().enumerate() {
        let (ours, found) = admit(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], claim);
        match (dry_run(sandbox, PROBE, claim).await, refused.contains(format!("{index}.yaml").as_str())) {
            (Err(_), true) => {}
            (Ok(theirs), false) if theirs["spec"] == ours["spec"] => {}
            (Ok(theirs), _) => {
                disagreements.push(format!("{claim} became {}, not {} {found:?}", theirs["spec"], ours["spec"]))
            }
            (Err(cause), _) => disagreements.push(format!("{claim} passed, but: {cause}")),
        }
    }
    disagreements
}

async fn definitions(sandbox: &Sandbox) -> Vec<String> {
    let mut disagreements = Vec::new();
    for field in objects(include_str!("fixtures/field-schemas.yaml"))[0]["schemas"].as_array().unwrap() {
        let mut definition = objects(DEFINITION).remove(0);
        definition["metadata"]["name"] = "probes.other.example.org".into();
        definition["spec"]["group"] = "other.example.org".into();
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] =
            json!({"a": field});
        let theirs = dry_run(sandbox, CRD, &crd_of(&definition)).await;
        let ours = check_definition(&definition.into());
        if theirs.is_ok() != ours.is_empty() {
            disagreements.push(format!("{field}: {ours:?}, but the server says {:?}", theirs.err()));
        }
    }
    disagreements
}

#[tokio::test]
async fn files_read_as_kubectl_reads_them() {
    let sandbox = Sandbox::untouched(BARE).await;
    let words = "y Y n yes Yes YES yEs no on On oN off true True tRue FALSE ~ null Null nULL 0644 0o17 0x1F 0X1f -0x1 0b11 \
                 0b-1 089 012345678901 1_000 1__0 _1 .5 ._5 .5_0 1. 1.0 1.10 1e3 1E-2 1e999 +1 -0 -0.0 1:30 2001-12-14 \
                 2001-12-14T21:59:43Z 9223372036854775807 9223372036854775808 -9223372036854775809 1e18 1e21 = << .Nan";
    let generated = sample("[-+]?[0-9.][0-9_.eExob+-]{0,5}", 1500);
    let scalars: Vec<&str> = words.split_whitespace().chain(generated.iter().map(String::as_str)).collect();
    let items: String = scalars.iter().map(|scalar| format!("- {scalar}\n")).collect();
    let text = format!("{}scalars:\n{items}", include_str!("fixtures/surprises.yaml"));
    let ours = objects(&text).remove(0);
    let theirs = through_kubectl(&sandbox, &text).await;
    for (index, scalar) in scalars.iter().enumerate() {
        assert!(same(&ours["scalars"][index], &theirs["scalars"][index]), "{scalar} is {}", theirs["scalars"][index]);
    }
    assert_eq!(ours["data"], theirs["data"]);

    let mut strings = sample(prop_oneof!["[-a0-9:#{}'\" \n\t.e~<|]{0,6}", ".{0,4}"], 1500);
    strings.extend(scalars.iter().map(|scalar| scalar.to_string()));
    let mut written = ours;
    written["data"] = strings.iter().map(|text| (text, json!([text, {"a": text}]))).collect();
    assert_eq!(through_kubectl(&sandbox, &to_yaml(&written)).await["data"], written["data"]);
}

/// JSON does not tell a large whole real number from an integer.
fn same(ours: &Value, theirs: &Value) -> bool {
    ours == theirs || ours.is_f64() && ours.as_f64() == theirs.as_f64() && !theirs.is_i64()
}

async fn through_kubectl(sandbox: &Sandbox, text: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let arguments = ["label", "--local", "-o", "json", "-f", file.path().to_str().unwrap(), "read=yes"];
    serde_json::from_str(&sandbox.kubectl(&arguments).await.success()).unwrap()
}

#[tokio::test]
async fn check_and_render_agree_with_a_running_controller() {
    let (sandbox, folder) = (Sandbox::shared().await, tempfile::tempdir().unwrap());
    let path = |file: &str| folder.path().join(file).to_str().unwrap().to_owned();
    let group = format!("{}.example.org", sandbox.namespace);
    sandbox.corbel(&["init", &path("api"), "--kind", "Agreement", "--group", &group]).await.success();
    sandbox
        .kubectl(&["apply", "-f", &path("api/definition.yaml"), "-f", &path("api/composition.yaml")])
        .await
        .success();
    sandbox.ready(crate::support::DEFINITION, &format!("agreements.{group}")).await;

    let version = format!("{group}/v1alpha1");
    let claim = format!("{{apiVersion: {version}, kind: Agreement, metadata: {{name: a}}, spec: {{owner: 'no'}}}}");
    std::fs::write(path("wrong.yaml"), claim.replace("owner", "onwer")).unwrap();
    let refused = sandbox.corbel(&["check", "--cluster", &path("wrong.yaml")]).await;
    assert!(refused.code == Some(1) && refused.stderr.contains("did you mean `owner`?"), "{refused:?}");

    sandbox.apply(&claim).await;
    let live = sandbox.ready((&version, "Agreement"), "a").await;
    let claims = format!("agreements.{group}");
    let api = [&format!("claimdefinition/{claims}"), "composition/agreement"];
    for (file, what) in [("claims", &[&*claims][..]), ("children", &["configmaps"]), ("installed", &api)] {
        let arguments = [&["get", "-o", "yaml", "--show-managed-fields"], what].concat();
        std::fs::write(path(file), sandbox.kubectl(&arguments).await.success()).unwrap();
    }
    let (claims, installed, children) = (path("claims"), path("installed"), path("children"));
    sandbox.corbel(&["check", "--strict", &claims, &installed, &children]).await.success();
    let rendered = objects(&sandbox.corbel(&["render", &claims, &installed, "--observed", &children]).await.success());
    let child = sandbox.get(CONFIG_MAP, live["status"]["settings"].as_str().unwrap()).await;
    for pointer in ["/data", "/metadata/name", "/metadata/labels", "/metadata/annotations"] {
        assert_eq!(rendered[1].pointer(pointer), child.pointer(pointer));
    }
    assert_eq!(rendered[0]["status"]["resources"], live["status"]["resources"]);
    assert_eq!(rendered[0]["status"]["conditions"], live["status"]["conditions"]);
}
