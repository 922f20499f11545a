use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    functions::BuiltIn,
    keys::EXTRA_RESOURCES,
    step::{ENVIRONMENT, Request, Resource, Response, Secrets, State, Target},
};

const SPECIAL: &str = "apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1";

fn request(template: &str) -> Request {
    let composite = json!({"apiVersion": "example.org/v1", "kind": "XStore", "spec": {"size": 20}});
    let database = Resource {
        connection_details: Secrets([("password".to_owned(), b"s3cret".to_vec())].into()),
        ..json!({"kind": "Database", "status": {"conditions": [{"type": "Ready", "status": "True"}]}}).into()
    };
    Request {
        observed: Arc::new(State { composite: composite.into(), resources: [("db".to_owned(), database)].into() }),
        input: json!({"source": "Inline", "inline": {"template": template}}),
        ..Request::default()
    }
}

fn run(request: &Request) -> Response {
    let response = BuiltIn::GoTemplating.run(request);
    assert_eq!(response.failure(), None);
    response
}

fn failure(template: &str) -> String {
    BuiltIn::GoTemplating.run(&request(template)).failure().expect("it is fatal").to_owned()
}

#[test]
fn makes_resources_and_status() {
    let mut request = request(
        r#"# a comment alone
---
kind: Disk
metadata:
  annotations:
    {{ setResourceNameAnnotation "disk" }}
    gotemplating.fn.crossplane.io/ready: "{{ (getResourceCondition "Ready" .observed.resources.db).Status }}"
spec: {size: {{ (getCompositeResource .).spec.size }}, encrypted: yes}
--- # the composite
apiVersion: example.org/v1
kind: XStore
spec: {ignored: true}
status: {disk: {size: 1}}"#,
    );
    request.desired.composite.body = json!({"status": {"disk": {"kept": true}}});
    let State { composite, resources } = run(&request).desired;
    let disk = json!({"kind": "Disk", "metadata": {"annotations": {}}, "spec": {"size": 20, "encrypted": true}});
    assert_eq!(resources, [("disk".to_owned(), Resource { ready: Some(true), ..disk.into() })].into());
    assert_eq!(composite.body, json!({"status": {"disk": {"kept": true, "size": 1}}}));
}

#[test]
fn special_resources_reach_the_response() {
    let mut request = request(&format!(
        r#"{SPECIAL}
kind: CompositeConnectionDetails
data:
  password: {{{{ .observed.resources.db.connectionDetails.password }}}}
  token: {{{{ (getCredentialData . "api").token | toString | b64enc }}}}
---
{SPECIAL}
kind: ClaimConditions
conditions: [{{type: Sized, status: "False", reason: Small, target: CompositeAndClaim}}]
---
{SPECIAL}
kind: ExtraResources
requirements: {{zones: {{apiVersion: v1, kind: ConfigMap, matchName: zones, namespace: a}}}}
---
{SPECIAL}
kind: Context
data: {{zone: {{{{ (index (getExtraResources . "zones") 0).resource.data }}}}}}"#
    ));
    request.credentials.insert("api".to_owned(), Secrets([("token".to_owned(), b"t".to_vec())].into()));
    request.required_resources.insert("zones".to_owned(), vec![json!({"data": "b"})]);
    let response = run(&request);
    let details = &response.desired.composite.connection_details.0;
    assert_eq!((&details["password"][..], &details["token"][..]), (&b"s3cret"[..], &b"t"[..]));
    assert_eq!(
        (response.conditions[0].status, response.conditions[0].target),
        (Some(false), Target::CompositeAndClaim)
    );
    assert_eq!(response.requirements.resources["zones"].namespace.as_deref(), Some("a"));
    let found = json!({"zones": {"items": [{"resource": {"data": "b"}}]}});
    assert_eq!(Value::from(response.context), json!({"zone": "b", EXTRA_RESOURCES: found}));
}

#[test]
fn contexts_add_up_and_a_condition_keeps_its_go_names_in_yaml() {
    let condition = r#"{{ getResourceCondition "Ready" .observed.resources.db | toYaml | nindent 4 }}"#;
    let mut request = request(&format!(
        "{SPECIAL}\nkind: Context\ndata: {{a: {{b: 2}}}}\n---\n{SPECIAL}\nkind: Context\ndata:\n  c: {condition}"
    ));
    request.context.insert("a".to_owned(), json!({"b": 1, "kept": true}));
    let context = run(&request).context;
    assert_eq!(context["a"], json!({"b": 2, "kept": true}));
    assert_eq!(context["c"]["lasttransitiontime"], "0001-01-01T00:00:00Z");
}

#[test]
fn only_a_requirement_with_a_namespace_may_be_given_again() {
    let twice = |fields: &str| {
        format!("{SPECIAL}\nkind: ExtraResources\nrequirements: {{a: {{apiVersion: v1, kind: A{fields}}}}}\n---\n")
            .repeat(2)
    };
    assert_eq!(run(&request(&twice(", namespace: team"))).requirements.resources.len(), 1);
    assert!(failure(&twice("")).contains("two requirements"));
}

#[test]
fn takes_its_template_from_the_environment_with_other_delimiters() {
    let mut request = request("");
    request.input =
        json!({"source": "Environment", "environment": {"key": "t"}, "delims": {"left": "<<", "right": ">>"}});
    let template = format!("{SPECIAL}\nkind: Context\ndata: {{a: '{{{{<< add 1 2 >>}}}}'}}");
    request.context.insert(ENVIRONMENT.to_owned(), json!({"t": template}));
    assert_eq!(run(&request).context["a"], "{{3}}");
}

#[test]
fn bad_output_is_fatal_and_quotes_no_secret() {
    let password = "{{ .observed.resources.db.connectionDetails.password | b64dec }}";
    let cases = [
        (format!("kind: A\n---\nkind: B\ndata: {password}: x"), "invalid YAML on line 4"),
        (format!("data: {password}"), "document 1 of the template's output: it has no `kind`"),
        (format!("kind: A\ndata: {password}"), "lacks the annotation"),
        (format!("kind: A\nmetadata: {{annotations: {{a: [{password}]}}}}"), "the annotation a must be a string"),
        (format!("\n{{{{ first (b64dec .observed.resources.db.connectionDetails.password) }}}}{password}"), "line 2"),
        (format!("{SPECIAL}\nkind: ClaimConditions\nconditions: [{{type: Ready}}]"), "reserved"),
    ];
    for (template, wanted) in cases {
        let message = failure(&template);
        assert!(message.contains(wanted) && !message.contains("s3cret"), "{message}");
    }
}

#[test]
fn check_points_into_the_template() {
    let input = json!({"source": "Inline", "inline": {"templates": ["a", "b\n{{ genCA 1 }}"]}});
    let found = BuiltIn::GoTemplating.check(&input);
    assert_eq!((found[0].path.to_string().as_str(), found[0].span.clone()), ("inline.templates[1]", Some(5..10)));
    let found = BuiltIn::GoTemplating.check(&json!({"source": "FileSystem"}));
    assert!(found[0].message.contains("--function NAME=ADDRESS"));
}
