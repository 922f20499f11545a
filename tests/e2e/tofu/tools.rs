//! `check`, `plan`, `import` and `export` with the kinds of OpenTofu providers.

use std::path::Path;

use serde_json::{Value, json};

use super::oracle::Workspace;
use super::{AWS, AWS_CONFIG, PARAMETER, ROLE, TRUST};
use crate::support::{COMPOSITION, Sandbox, Scope, TOFU_PROVIDER, name_of, tools::in_repository};

fn write(folder: &Path, name: &str, documents: &[Value]) -> String {
    let text: String =
        documents.iter().map(|document| format!("---\n{}", corbel_authoring::to_yaml(document))).collect();
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name).to_str().unwrap().to_owned()
}

async fn provider_file(sandbox: &Sandbox, folder: &Path, name: &str, kinds: Value) -> String {
    let mut spec = sandbox.get(TOFU_PROVIDER, name).await["spec"].take();
    spec["kinds"] = kinds;
    write(
        folder,
        "provider.yaml",
        &[json!({"apiVersion": TOFU_PROVIDER.0, "kind": "Provider", "metadata": {"name": name}, "spec": spec})],
    )
}

fn object(kind: &str, namespace: &str, name: &str, parameters: Value) -> Value {
    json!({"apiVersion": AWS, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": {"forProvider": parameters}})
}

#[tokio::test]
async fn check_has_the_schemas_and_the_providers_own_validation() {
    let (sandbox, folder) = (Sandbox::shared_with_providers().await, tempfile::tempdir().unwrap());
    let provider =
        provider_file(&sandbox, folder.path(), "aws", json!(["aws_vpc", "aws_iam_role", "aws_iam_roll"])).await;
    let template = |parameters| json!({"apiVersion": AWS, "kind": "Vpc", "spec": {"forProvider": parameters}});
    let resources = json!([
        {"name": "open", "template": template(json!({"cidrBlock": "{{claim.metadata.name}}"}))},
        {"name": "wrong", "template": template(json!({"cidrBlock": "{{claim.metadata.name}}", "instanceTenancy": "mine"}))},
    ]);
    let spec = json!({"compositeTypeRef": {"apiVersion": "a.example.org/v1", "kind": "Net"}, "resources": resources});
    let file = write(
        folder.path(),
        "objects.yaml",
        &[
            object("Vpc", "a", "good", json!({"cidrBlock": "10.0.0.0/16"})),
            object("Vpc", "a", "bad", json!({"cidrBlock": "nope"})),
            object("Vpc", "a", "slip", json!({"cidrBlok": "10.0.0.0/16"})),
            object("IamRole", "a", "bare", json!({})),
            json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": {"name": "net"}, "spec": spec}),
        ],
    );
    let errors = async |args: &[&str]| {
        let found: Value = sandbox.corbel(&[&["check", "-o", "json"], args].concat()).await.stdout.parse().unwrap();
        let located = |error: &Value| {
            let text = std::fs::read_to_string(error["file"].as_str().unwrap()).unwrap();
            text.lines().nth(error["line"].as_u64().unwrap() as usize - 1).unwrap().trim().to_owned()
        };
        found["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["severity"] == "error")
            .map(located)
            .collect::<Vec<_>>()
    };
    let wanted =
        ["cidrBlock: nope", "cidrBlok: 10.0.0.0/16", "forProvider: {}", "instanceTenancy: mine", "- aws_iam_roll"];
    assert_eq!(errors(&[&file, &provider]).await, wanted);
    assert_eq!(errors(&[&file, "--cluster"]).await, wanted[..4]);
}

#[tokio::test]
async fn export_covers_a_providers_kinds_and_the_catalogs_copies_of_them_are_true() {
    let (sandbox, folder) = (Sandbox::shared_with_providers().await, tempfile::tempdir().unwrap());
    let copies: Value =
        std::fs::read_to_string(in_repository("crates/corbel/catalog-kinds.json")).unwrap().parse().unwrap();
    let copies = copies.as_array().unwrap().iter().filter(|crd| crd["spec"]["group"] == "aws.tofu.corbel.dev");
    let kinds = sandbox.get(TOFU_PROVIDER, "aws").await["spec"]["kinds"].take();
    let provider = provider_file(&sandbox, folder.path(), "aws", kinds).await;
    let exported: Value = sandbox.corbel(&["export", "crd", "-o", "json", &provider]).await.success().parse().unwrap();
    for copy in copies {
        let real = exported["items"].as_array().unwrap().iter().find(|crd| name_of(crd) == name_of(copy)).unwrap();
        assert!(
            without_descriptions(real) == *copy,
            "catalog-kinds.json must have this line:\n{}",
            without_descriptions(real)
        );
    }
    assert!(
        sandbox.corbel(&["export", "argocd", &provider]).await.success().contains("health.aws.tofu.corbel.dev_IamRole")
    );
    let docs = sandbox.corbel(&["export", "docs", &provider]).await.success();
    assert!(
        docs.contains("assumeRolePolicy") && docs.contains("aws_kms_key of hashicorp/aws. Its guarantee is Search."),
        "{docs}"
    );
}

pub(super) fn without_descriptions(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_descriptions).collect(),
        Value::Object(fields) => (fields.iter().filter(|(name, value)| *name != "description" || !value.is_string()))
            .map(|(name, value)| (name, without_descriptions(value)))
            .collect(),
        other => other.clone(),
    }
}

#[tokio::test]
async fn plan_shows_replacements_and_drift_and_writes_nothing() {
    let (sandbox, folder) = (Sandbox::shared_with_providers().await, tempfile::tempdir().unwrap());
    let (aws, namespace) = (sandbox.aws(), &sandbox.namespace);
    let role_at = |path: &str| json!({"apiVersion": AWS, "kind": "IamRole", "spec": {"forProvider": {"assumeRolePolicy": TRUST, "path": path}}});
    let claim = (&*sandbox.define_api("Login", role_at("/")).await, "Login");
    sandbox.apply_spec(claim, "web", json!({})).await;
    sandbox.ready(claim, "web").await;

    let alone = |description: &str| {
        object("IamRole", namespace, "alone", json!({"assumeRolePolicy": TRUST, "description": description}))
    };
    sandbox.apply_value(alone("old")).await;
    let role = sandbox.external_name(ROLE, "alone").await;
    sandbox.pause(ROLE, "alone").await;
    aws.iam("UpdateRole", &[("RoleName", &role), ("Description", "old"), ("MaxSessionDuration", "7200")])
        .await
        .unwrap();

    let file =
        write(folder.path(), "change.yaml", &[sandbox.composition_with("Login", role_at("/teams/")), alone("new")]);
    let ran = sandbox.corbel(&["plan", "-o", "json", "--fail-on", "destructive", &file]).await;
    let plan: Value = ran.stdout.parse().unwrap_or_else(|_| panic!("{ran:?}"));
    let row = |it: &Value| {
        json!([
            it["class"],
            it["field"],
            it["from"],
            it["to"],
            it["note"].as_str().and_then(|it| it.split([':', ',']).next())
        ])
    };
    let wanted = json!([
        ["held", "spec.forProvider.path", "/", "/teams/", "needs a replacement"],
        ["in-place", "spec.forProvider.description", "old", "new", null],
        ["in-place", "spec.forProvider.maxSessionDuration", 7200, 3600, "drift"],
    ]);
    assert_eq!((plan["groups"].as_array().unwrap().iter().map(row).collect::<Value>(), ran.code), (wanted, Some(1)));
    assert_eq!(aws.writes(Scope::id(&role)).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_state_file_becomes_objects_that_adopt_its_resources_unchanged() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (workspace, name) = (Workspace::new(&sandbox, "aws").await, &sandbox.namespace);
    let lock_file = std::fs::read_to_string(workspace.folder.path().join(".terraform.lock.hcl")).unwrap();
    assert!(
        lock_file
            .contains(sandbox.get(TOFU_PROVIDER, "aws").await["status"]["installed"]["checksum"].as_str().unwrap())
    );
    let document = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}"#;
    workspace.write("main.tf.json", &json!({"resource": {
        "aws_iam_role": {"web_app": {"count": 2, "name": format!("{name}-${{count.index}}"), "assume_role_policy": TRUST, "tags": {"team_name": "a"}}},
        "aws_iam_policy": {"it": {"name": name, "policy": document}},
        "aws_iam_role_policy_attachment": {"it": {"role": "${aws_iam_role.web_app[0].name}", "policy_arn": "${aws_iam_policy.it.arn}"}},
        "aws_vpc": {"it": {"cidr_block": "10.7.0.0/16"}},
        "aws_subnet": {"it": {"vpc_id": "${aws_vpc.it.id}", "cidr_block": "10.7.1.0/24"}},
        "aws_ssm_parameter": {"it": {"name": format!("/{name}"), "type": "SecureString", "value": "hunter2-a"}},
        "aws_sns_topic": {"leaky": {"name": name, "display_name": "${sensitive(\"hunter2-b\")}"}},
    }}));
    workspace.tofu(&["apply", "-auto-approve"]).await.success();

    let state = workspace.folder.path().join("terraform.tfstate");
    let ran = sandbox.corbel(&["import", "tfstate", state.to_str().unwrap(), "-n", name]).await;
    assert!(ran.code == Some(1) && ran.stderr.contains("aws_sns_topic.leaky is left out: displayName"), "{ran:?}");
    assert!(!format!("{ran:?}").contains("hunter2") && !ran.stderr.contains("refuses"), "{ran:?}");
    assert!(ran.stderr.contains("create the Secret it-ssmparameter with its present values for: value"), "{ran:?}");

    sandbox
        .apply("{apiVersion: v1, kind: Secret, metadata: {name: it-ssmparameter}, stringData: {value: hunter2-a}}")
        .await;
    let (config, mut objects) = (
        sandbox.own_config(AWS_CONFIG, json!({"allowAdoption": true})).await,
        corbel_sandbox::parse_yaml(&ran.stdout).unwrap(),
    );
    assert_eq!(objects.len(), 7);
    for object in &mut objects {
        object["spec"]["providerConfigRef"] = config.clone();
        sandbox.apply_value(object.clone()).await;
    }
    for object in &objects {
        sandbox.ready((AWS, object["kind"].as_str().unwrap()), name_of(object)).await;
    }
    assert_eq!(sandbox.get(PARAMETER, "it").await["spec"]["deletionPolicy"], "Orphan");
    assert_eq!(sandbox.get(ROLE, "web-app-1").await["spec"]["forProvider"]["tags"], json!({"team_name": "a"}));

    // OpenTofu finds nothing changed but the tags.
    workspace.tofu(&["plan", "-out=plan"]).await.success();
    let plan: Value = workspace.tofu(&["show", "-json", "plan"]).await.success().parse().unwrap();
    for resource in plan["resource_changes"].as_array().unwrap() {
        let (before, after) = (&resource["change"]["before"], resource["change"]["after"].as_object().unwrap());
        let changed: Vec<&String> =
            after.keys().filter(|field| before[field] != after[*field] && !field.starts_with("tags")).collect();
        assert!(changed.is_empty(), "{} has another {changed:?}", resource["address"]);
    }
}
