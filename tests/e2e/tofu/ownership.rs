//! Strangers' resources, adoption, and what is left when a namespace or a cluster is gone.

use serde_json::json;

use super::cases::serve;
use super::{AWS, AWS_CONFIG, PASSWORD, ROLE, TOPIC, TRUST, importing};
use crate::support::{BARE, NAMESPACE, Options, SECRET, Sandbox, Scope, condition};

#[tokio::test]
async fn only_what_is_ours_a_create_does_not_take_over_a_resource_of_its_name() {
    let (theirs, ours) = (Sandbox::shared_with_providers().await, Sandbox::shared_with_providers().await);
    let name = &theirs.namespace;
    theirs.manage(TOPIC, "news", json!({"name": name, "displayName": "theirs"})).await;
    let arn = theirs.external_name(TOPIC, "news").await;
    let writes = async || theirs.aws().writes(Scope::id(name)).await.unwrap().len();
    let before = writes().await;

    // SNS answers a second create of a name with success.
    let config = ours.own_config(AWS_CONFIG, json!({"allowAdoption": true})).await;
    let spec = json!({"providerConfigRef": config, "forProvider": {"name": name, "displayName": "ours"}});
    ours.apply_spec(TOPIC, "by-name", spec.clone()).await;
    ours.apply_value(importing(TOPIC, "by-id", &arn, spec)).await;
    for object in ["by-name", "by-id"] {
        assert!(ours.reports(TOPIC, object, "OwnershipConflict").await["status"]["atProvider"].is_null());
    }
    assert!(ours.list(SECRET).await.is_empty());
    ours.delete_and_wait(TOPIC, "by-id").await;
    assert_eq!(writes().await, before);

    ours.edit_parameters(TOPIC, "by-name", json!({"name": ours.namespace})).await;
    assert_ne!(ours.external_name(TOPIC, "by-name").await, arn);
}

#[tokio::test]
async fn only_what_is_ours_adoption_needs_the_configs_word_and_an_id_that_exists() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (aws, name) = (sandbox.aws(), &sandbox.namespace);
    aws.iam("CreateRole", &[("RoleName", name), ("AssumeRolePolicyDocument", TRUST)]).await.unwrap();
    let config = sandbox.own_config(AWS_CONFIG, json!({})).await;
    let spec = json!({"providerConfigRef": config, "forProvider": {"assumeRolePolicy": TRUST}});
    sandbox.apply_value(importing(ROLE, "old", name, spec)).await;
    sandbox.reports(ROLE, "old", "allowAdoption").await;
    sandbox.own_config(AWS_CONFIG, json!({"allowAdoption": true})).await;
    let tags = &sandbox.ready(ROLE, "old").await["status"]["atProvider"]["tags"];
    assert_eq!(tags["corbel.dev/owner"], format!("{}/{name}/aws_iam_role/old", sandbox.info.installation_id));
    assert!(aws.writes(Scope::id(name)).await.unwrap().iter().all(|call| call.action == "TagRole"));

    let vpc = (AWS, "Vpc");
    sandbox
        .apply_value(importing(vpc, "net", "vpc-0badbad0", json!({"forProvider": {"cidrBlock": "10.0.0.0/16"}})))
        .await;
    sandbox.reports(vpc, "net", "vpc-0badbad0 does not exist").await;
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_an_edited_state_leads_nowhere() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (aws, stranger) = (sandbox.aws(), format!("{}-stranger", sandbox.namespace));
    aws.iam("CreateRole", &[("RoleName", &stranger), ("AssumeRolePolicyDocument", TRUST)]).await.unwrap();
    sandbox.manage(ROLE, "web", json!({"assumeRolePolicy": TRUST})).await;
    let (role, secret) = (sandbox.external_name(ROLE, "web").await, sandbox.state_secret(ROLE, "web").await);
    let state =
        sandbox.secret(&secret).await["state"].replace(&format!(r#""id":"{role}""#), &format!(r#""id":"{stranger}""#));
    // A pass that is under way would simply write its own state back.
    sandbox.pause(ROLE, "web").await;
    sandbox.patch(SECRET, &secret, json!({"stringData": {"state": state}})).await;
    sandbox.resume(ROLE, "web").await;
    sandbox.reports(ROLE, "web", "BrokenState").await;
    assert!(aws.calls(Scope::id(&stranger)).await.unwrap().is_empty());

    sandbox.patch(SECRET, &secret, json!({"data": {"state": null}})).await;
    assert_eq!(sandbox.external_name(ROLE, "web").await, role);
    assert_eq!(sandbox.state(ROLE, "web").await["attributes"]["id"], role);
}

#[tokio::test]
async fn deletion_finishes_with_its_namespace_and_an_orphan_is_found_again() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (aws, policy) = (sandbox.aws(), (AWS, "IamRolePolicy"));
    let kept = json!({"deletionPolicy": "Orphan", "forProvider": {"assumeRolePolicy": TRUST}});
    sandbox.apply_spec(ROLE, "kept", kept.clone()).await;
    let role = sandbox.external_name(ROLE, "kept").await;
    // It has no tags, so only its state shows whose it is.
    let document = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}"#;
    sandbox.manage(policy, "access", json!({"role": role, "policy": document})).await;
    sandbox.ready(policy, "access").await;

    sandbox.delete(NAMESPACE, &sandbox.namespace).await;
    sandbox.gone(NAMESPACE, &sandbox.namespace).await;
    sandbox.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}").await;
    sandbox.apply_spec(ROLE, "kept", kept).await;
    assert_eq!(sandbox.external_name(ROLE, "kept").await, role);
    let writes: Vec<String> = aws.writes(Scope::id(&role)).await.unwrap().into_iter().map(|call| call.action).collect();
    assert_eq!(writes, ["CreateRole", "PutRolePolicy", "DeleteRolePolicy"]);
}

#[tokio::test]
async fn exactly_once_a_cluster_rebuilt_from_git_finds_what_it_can_and_asks_about_the_rest() {
    let options = Options { aws: true, controllers: true, providers: vec!["aws".into(), "random".into()], ..BARE };
    let old = Sandbox::private(options.clone()).await.with_providers_configured().await;
    let key = (AWS, "IamAccessKey");
    let from_git = async |sandbox: &Sandbox| {
        sandbox.manage(ROLE, "web", json!({"assumeRolePolicy": TRUST})).await;
        sandbox.manage((AWS, "Vpc"), "net", json!({"cidrBlock": "10.0.0.0/16"})).await;
        sandbox.manage(key, "login", json!({"user": "app"})).await;
        sandbox.manage(PASSWORD, "word", json!({"length": 12})).await;
    };
    serve(&old, &["aws_iam_access_key"]).await;
    old.aws().iam("CreateUser", &[("UserName", "app")]).await.unwrap();
    let team = old.within("default").await;
    from_git(&team).await;
    let mut ids = Vec::new();
    for (kind, name) in [(ROLE, "web"), ((AWS, "Vpc"), "net"), (key, "login")] {
        ids.push(team.external_name(kind, name).await);
    }
    let mut old = old;
    old.stop_controllers().await;

    let mut new = Sandbox::private(Options { controllers: false, ..options }).await;
    new.start_controllers(&["--installation-id", &old.info.installation_id, "--take-over"]);
    let new = new.with_providers_configured().await;
    let settings = old.get(AWS_CONFIG, "default").await["spec"].take();
    new.patch(AWS_CONFIG, "default", json!({"spec": settings})).await;
    serve(&new, &["aws_iam_access_key"]).await;
    let team = new.within("default").await;
    from_git(&team).await;
    assert_eq!([team.external_name(ROLE, "web").await, team.external_name((AWS, "Vpc"), "net").await], ids[..2]);
    let asking = team.reports(key, "login", "MayExist").await;
    assert!(condition(&asking, "Stalled")["message"].as_str().unwrap().contains("corbel.dev/start-empty"));
    let writes = old.aws().writes(Scope::All).await.unwrap();
    for action in ["CreateRole", "CreateVpc", "CreateAccessKey"] {
        assert_eq!(writes.iter().filter(|call| call.action == action).count(), 1, "{action}");
    }

    // The question outlasts the flag, and either answer settles it.
    team.reports(PASSWORD, "word", "MayExist").await;
    let mut new = new;
    new.restart_controllers(&["--installation-id", &old.info.installation_id]).await;
    team.edit_parameters(PASSWORD, "word", json!({"length": 13})).await;
    let judged = team.until(PASSWORD, "word", "is judged", |it| it["status"]["observedGeneration"] == 2).await;
    assert_eq!(condition(&judged, "Stalled")["reason"], "MayExist");
    new.patch(AWS_CONFIG, "default", json!({"spec": {"allowAdoption": true}})).await;
    team.patch(key, "login", json!({"metadata": {"annotations": {super::EXTERNAL_NAME: ids[2]}}})).await;
    assert_eq!(team.external_name(key, "login").await, ids[2]);
    team.patch(PASSWORD, "word", json!({"metadata": {"annotations": {"corbel.dev/start-empty": "true"}}})).await;
    team.ready(PASSWORD, "word").await;
}

#[tokio::test]
async fn only_what_is_ours_a_state_proves_nothing_in_another_account_or_for_a_later_object() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (kind, name) = ((AWS, "IamRolePolicy"), &sandbox.namespace);
    let document = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}"#;
    let (here, there) = (sandbox.aws(), sandbox.aws().in_account("222233334444"));
    for aws in [&here, &there] {
        aws.iam("CreateRole", &[("RoleName", name), ("AssumeRolePolicyDocument", TRUST)]).await.unwrap();
    }
    there
        .iam("PutRolePolicy", &[("RoleName", name), ("PolicyName", "it"), ("PolicyDocument", document)])
        .await
        .unwrap();
    let spec = json!({"deletionPolicy": "Orphan", "forProvider": {"role": name, "name": "it", "policy": document}});
    sandbox.apply_spec(kind, "access", spec.clone()).await;
    sandbox.ready(kind, "access").await;

    let config =
        sandbox.own_config(AWS_CONFIG, json!({"process": {"env": {"AWS_ACCESS_KEY_ID": "222233334444"}}})).await;
    sandbox.patch(kind, "access", json!({"spec": {"providerConfigRef": config}})).await;
    sandbox.reports(kind, "access", "OwnershipConflict").await;
    sandbox.delete_and_wait(kind, "access").await;
    sandbox.apply_spec(kind, "access", spec).await;
    sandbox.reports(kind, "access", "OwnershipConflict").await;

    let as_core = "--as=system:serviceaccount:corbel-system:corbel-core";
    let refused = sandbox.kubectl(&[as_core, "delete", "clusterproviderconfigs.aws.tofu.corbel.dev", name]).await;
    assert!(refused.stderr.contains("a composition cannot write"), "{refused:?}");
}

#[tokio::test]
async fn no_data_lost_a_password_that_only_its_state_has_outlives_its_namespace() {
    let sandbox = Sandbox::shared_with_providers().await;
    let spec = json!({"forProvider": {"length": 20}, "writeConnectionSecretToRef": {"name": "out"}});
    let template = json!({"apiVersion": PASSWORD.0, "kind": PASSWORD.1, "spec": spec});
    let api_version = sandbox.define_api("Vault", template).await;
    let mut passwords = Vec::new();
    for retain_for in ["1h", "1s"] {
        sandbox.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}").await;
        sandbox.apply_spec((&api_version, "Vault"), "it", json!({"retainFor": retain_for})).await;
        sandbox.ready((&api_version, "Vault"), "it").await;
        passwords.push(sandbox.secret("out").await["result"].clone());
        sandbox.delete(NAMESPACE, &sandbox.namespace).await;
        sandbox.gone(NAMESPACE, &sandbox.namespace).await;
    }
    assert_eq!(passwords[0], passwords[1]);
    let system = sandbox.within("kube-system").await;
    let kept = async || json!(system.list(SECRET).await).to_string().contains(&format!("/{}/", sandbox.namespace));
    sandbox.eventually("the kept state expires", kept, |is_kept| !is_kept).await;
}
