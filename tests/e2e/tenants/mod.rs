//! Each field that names something else, filled in by a user who has rights in one namespace only.

mod user;

use futures::future::join_all;
use serde_json::{Value, json};

use self::user::User;
use crate::support::postgres::{CONFIG, DATABASE, ROLE, login_of, query};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

const AWS: &str = "aws.corbel.dev/v1alpha1";
const AWS_CONFIG: Kind = (AWS, "ProviderConfig");
const INSTANCE: Kind = (AWS, "DBInstance");
const AWKWARD: &str = "\"'}\n{{values}} $(x) ; DROP TABLE notes; -- \\ é@:/?#%2e";

fn object(kind: Kind<'_>, name: &str, annotations: Value, spec: Value) -> Value {
    let metadata = json!({"name": name, "annotations": annotations});
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})
}

/// The spec of a catalog claim that writes the Secret `db`, with `more` in the place of its own fields.
fn database(provider: &str, more: Value) -> Value {
    let mut spec = json!({
        "parameters": {"size": "small", "region": "us-east-1"},
        "compositionSelector": {"matchLabels": {"provider": provider}},
        "writeConnectionSecretToRef": {"name": "db"},
    });
    for (field, value) in more.as_object().unwrap() {
        let place = if field == "restoreFrom" { &mut spec["parameters"] } else { &mut spec };
        place[field] = value.clone();
    }
    spec
}

/// Each object that a tenant would like to change, with its version.
async fn versions(sandbox: &Sandbox, kinds: &[Kind<'_>]) -> Vec<String> {
    let objects = join_all(kinds.iter().map(|kind| sandbox.list(*kind))).await.concat();
    objects.iter().map(|one| format!("{} {}", name_of(one), one["metadata"]["resourceVersion"])).collect()
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_whatever_database_secret_or_config_they_name() {
    let (user, owner) = tokio::join!(User::new(), Sandbox::shared());
    owner.apply_spec(CLAIM, "db", database("aws", json!({}))).await;
    let shared = owner.database().await;
    let id = owner.ready(CLAIM, "db").await["status"]["identifier"].as_str().unwrap().to_owned();
    let (theirs, snapshot) = (&owner.namespace, format!("{}-backup", owner.namespace));
    let annotations = json!({"crossplane.io/external-name": snapshot});
    let backup = json!({"forProvider": {"region": "us-east-1", "dbInstanceIdentifier": id}});
    owner.apply_value(object((AWS, "DBSnapshot"), "backup", annotations, backup)).await;
    owner.ready((AWS, "DBSnapshot"), "backup").await;
    let server = owner.child_of(CLAIM, "db", "server").await;
    let private = json!({"credentials": {"source": "Default"}, "allowedNamespaces": [theirs]});
    owner.apply_spec((AWS, "ClusterProviderConfig"), theirs, private).await;
    let (aws, kinds) = (owner.aws(), [SECRET, CONFIG]);
    let before = (versions(&owner, &kinds).await, aws.writes(Scope::id(&id)).await.unwrap().len());

    let path = format!("../../{theirs}/secrets/db");
    let restore = |from: Value| (CLAIM, json!({}), database("aws", json!({"restoreFrom": from})));
    let named = |name: &str| json!({"crossplane.io/external-name": name});
    let instance = |field: &str, value: Value| json!({"forProvider": {"region": "us-east-1"}, field: value});
    let role = |field: &str, value: Value| (ROLE, json!({}), json!({"forProvider": {}, field: value}));
    let password = |reference: Value| role("forProvider", json!({"password": {"secretRef": reference}}));
    let keys = json!({"source": "Secret", "secretRef": {"name": "keys"}});
    let (foreign, unknown, illegal) = ("another namespace", "field not declared in schema", "legal");
    let arn = format!("arn:aws:rds:us-east-1:123456789012:snapshot:{snapshot}");
    let publish = |reference: Value| {
        (CLAIM, json!({}), database("shared", json!({"writeConnectionSecretToRef": reference, "retainFor": "0s"})))
    };
    let cases = [
        // Something to restore.
        (restore(json!({"snapshot": snapshot})), foreign),
        (restore(json!({"snapshot": snapshot.to_uppercase()})), foreign),
        (restore(json!({"snapshot": arn})), "should match"),
        (restore(json!({"database": id})), foreign),
        (restore(json!({"snapshot": AWKWARD})), "should match"),
        // An external name.
        ((INSTANCE, named(&id), instance("deletionPolicy", json!("Delete"))), foreign),
        ((INSTANCE, named(&id.to_uppercase()), instance("managementPolicies", json!(["Observe"]))), foreign),
        ((ROLE, named(&shared.username), json!({"forProvider": {}})), foreign),
        ((DATABASE, named(&shared.database), json!({"forProvider": {"owner": shared.username}})), foreign),
        // A Secret to write, or to read.
        (publish(json!({"name": "db", "namespace": theirs})), unknown),
        (publish(json!({"name": path})), illegal),
        (role("writeConnectionSecretToRef", json!({"name": "db", "namespace": theirs})), unknown),
        (role("writeConnectionSecretToRef", json!({"name": path})), illegal),
        (password(json!({"name": "db", "key": "password", "namespace": theirs})), unknown),
        (password(json!({"name": path, "key": "password"})), illegal),
        (password(json!({"name": "owner", "key": "password"})), "NoPassword"),
        // A provider config, or an endpoint.
        (role("providerConfigRef", json!({"kind": CONFIG.1, "name": name_of(&server)})), "NoProviderConfig"),
        (role("providerConfigRef", json!({"kind": CONFIG.1, "name": "x", "namespace": theirs})), unknown),
        (role("providerConfigRef", json!({"kind": CONFIG.1, "name": "borrowed"})), "is in another namespace"),
        ((INSTANCE, json!({}), instance("providerConfigRef", json!({"name": theirs}))), "NamespaceNotAllowed"),
        ((INSTANCE, json!({}), instance("forProvider", json!({"region": "localhost/#"}))), "should match"),
        ((AWS_CONFIG, json!({}), json!({"credentials": {"source": "Default"}})), "use a ClusterProviderConfig"),
        ((AWS_CONFIG, json!({}), json!({"credentials": keys, "endpoint": owner.info.aws_endpoint})), "use a Cluster"),
        (((AWS, "ClusterProviderConfig"), json!({}), json!({"credentials": keys})), "is forbidden"),
    ];
    let admin = json!({"namespace": accounts::SYSTEM, "name": "postgres-admin"});
    user.apply_spec(CONFIG, "borrowed", json!({"connectionSecretRef": admin})).await;
    join_all(cases.into_iter().enumerate().map(|(number, ((kind, annotations, spec), words))| {
        user.is_refused(object(kind, &format!("case-{number}"), annotations, spec), words)
    }))
    .await;

    assert_eq!((versions(&owner, &kinds).await, aws.writes(Scope::id(&id)).await.unwrap().len()), before);
    let restores = aws.writes(Scope::id(&snapshot)).await.unwrap();
    assert_eq!(restores.iter().map(|call| &call.action).collect::<Vec<_>>(), ["CreateDBSnapshot"]);
    for login in [login_of(&owner.secret("db").await), shared] {
        assert_eq!(query(&login, "SELECT 1").await.unwrap(), "1");
    }
    assert_eq!(user.list(SECRET).await, [] as [Value; 0]);
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_whatever_composition_lookup_or_mark_they_name() {
    let (user, owner) = tokio::join!(User::new(), Sandbox::with_things());
    let looks_up = r#"
lookups:
  found: {apiVersion: v1, kind: ConfigMap, name: "{{claim.spec.text}}", namespace: "{{default claim.spec.note 'none'}}"}
resources: [{name: copy, template: {apiVersion: v1, kind: ConfigMap, data: "{{lookups.found.data}}"}}]
"#;
    user.platform.compose(looks_up).await;
    let revision = owner.compose(&format!("{looks_up}allowedNamespaces: [$NAMESPACE]")).await;
    let (ours, theirs) = (&user.namespace, &owner.namespace);
    owner.patch(COMPOSITION, theirs, json!({"metadata": {"labels": {"team": theirs}}})).await;
    owner.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: plans}, data: {text: theirs}}").await;
    owner.thing("a", json!({"text": "plans", "note": theirs})).await;
    owner.ready(THING, "a").await;
    let (copy, before) = (owner.child_of(THING, "a", "copy").await, versions(&owner, &[CONFIG_MAP]).await);

    let own = |text: &str, note: &str| json!({"compositionRef": {"name": ours}, "text": text, "note": note});
    let bound = |composition: &str| json!({"corbel.dev/binding": json!({"composition": composition, "revision": revision}).to_string()});
    let pinned = json!({"compositionRef": {"name": ours}, "compositionRevisionRef": {"name": revision}});
    let cases = [
        (json!({}), json!({"compositionRef": {"name": theirs}}), "CompositionNotAllowed"),
        (json!({}), json!({"compositionSelector": {"matchLabels": {"team": theirs}}}), "CompositionNotFound"),
        (json!({}), pinned, "RevisionNotFound"),
        (bound(theirs), json!({}), "CompositionNotAllowed"),
        (bound(ours), json!({"compositionUpdatePolicy": "Manual"}), "RevisionNotFound"),
        (json!({}), own("plans", theirs), "must be written literally"),
        (json!({}), own("plans", ours), "waiting for lookups.found"),
        (json!({}), own(&format!("../../{theirs}/configmaps/plans"), ours), "is not legal"),
        (json!({}), own("plans", &format!("{ours}/../{theirs}")), "is not legal"),
        (json!({}), own(AWKWARD, ours), "is not legal"),
    ];
    join_all(cases.into_iter().enumerate().map(|(number, (annotations, spec, words))| {
        user.is_refused(object(THING, &format!("case-{number}"), annotations, spec), words)
    }))
    .await;

    // An object with all the marks of the other claim's child, and a claim with the same.
    let marks = |name: &str| json!({"name": name, "labels": copy["metadata"]["labels"], "annotations": copy["metadata"]["annotations"]});
    let double = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": marks("plans"), "data": {"text": "ours"}});
    let double = user.apply_value(double).await;
    user.apply_value(
        json!({"apiVersion": THING.0, "kind": THING.1, "metadata": marks("a"), "spec": own("plans", ours)}),
    )
    .await;
    assert_eq!(user.child_of(THING, "a", "copy").await["data"]["text"], "ours");
    user.delete_and_wait(THING, "a").await;
    owner.thing("a", json!({"text": "plans", "note": theirs, "count": 2})).await;
    assert_eq!(owner.ready(THING, "a").await["status"]["resources"].as_array().unwrap().len(), 1);
    assert_eq!(versions(&owner, &[CONFIG_MAP]).await, before);
    owner.delete_and_wait(THING, "a").await;
    assert_eq!(user.get(CONFIG_MAP, "plans").await, double);
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_their_text_stays_data_on_its_way_to_sql_a_uri_and_aws() {
    let user = User::new().await;
    let composition = r#"
resources:
- name: password
  template: {apiVersion: v1, kind: Secret, stringData: {value: "{{claim.spec.text}}"}}
- name: role
  template:
    apiVersion: postgres.corbel.dev/v1alpha1
    kind: Role
    spec:
      forProvider:
        name: "{{default claim.spec.note 'none'}}"
        database: "{{default claim.spec.note 'none'}}"
        password: {secretRef: {name: "{{resources.password.metadata.name}}", key: value}}
- name: database
  template:
    apiVersion: postgres.corbel.dev/v1alpha1
    kind: Database
    spec: {forProvider: {name: "{{default claim.spec.note 'none'}}", owner: "{{resources.role.status.atProvider.name}}"}}
- name: group
  template:
    apiVersion: aws.corbel.dev/v1alpha1
    kind: DBParameterGroup
    spec: {forProvider: {region: us-east-1, family: postgres16, parameters: {search_path: "{{claim.spec.text}}"}}}
connectionDetails: {uri: "{{connections.role.uri}}"}
status: {echo: "{{resources.group.status.externalName}}"}
"#;
    user.platform.compose(composition).await;
    let (name, text) = (format!("{AWKWARD}{}", &user.namespace[4..]), format!("{AWKWARD}&Action=x<y>"));
    user.thing("a", json!({"text": text, "note": name, "writeConnectionSecretToRef": {"name": "a"}})).await;
    let claim = user.ready(THING, "a").await;
    let seen = user.psql(&user.secret("a").await["uri"], "SELECT current_user, current_database()").await.success();
    assert_eq!(seen, format!("{name}|{name}\n"));
    let calls = user.aws().writes(Scope::id(claim["status"]["echo"].as_str().unwrap())).await.unwrap();
    assert_eq!(calls.last().unwrap().param("Parameters.Parameter.1.ParameterValue"), text);
    user.delete_and_wait(THING, "a").await;
}
