//! The pages, with one team's rights.

use super::*;

fn kubeconfig_of(team: &Team<'_>) -> Value {
    std::fs::read_to_string(&team.kubeconfig).unwrap().parse().unwrap()
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_on_every_page_and_get_only_the_buttons_that_work() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::with_things().await;
    let (other, team) = (sandbox.neighbour().await, sandbox.team().await);
    for place in [&sandbox, &other] {
        place.compose(&format!("{COMPOSED}allowedNamespaces: [$NAMESPACE]")).await;
    }
    hostile_claim(&sandbox, "billing").await;
    holding_claim(&sandbox, "ledger").await;
    holding_claim(&other, "theirs").await;
    let console = signed_in(&browser, &sandbox, &kubeconfig_of(&team)).await;

    let claim = |namespace: &str, name: &str| format!("/objects/Thing.test.example.org/{namespace}/{name}");
    for (name, path, wanted) in [
        ("fleet", "/".to_owned(), &["2 claims in", "billing", HOSTILE][..]),
        ("findings", "/findings".to_owned(), &["Held", "ledger"]),
        ("claim", claim(&sandbox.namespace, "ledger"), &["Waits for approval", "Approve the deletion"]),
        ("history", claim(&sandbox.namespace, "billing?tab=history"), &["Stalled", HOSTILE]),
        ("data", "/data".to_owned(), &["Approve the deletion", "You may not read these records"]),
        ("catalog", "/catalog".to_owned(), &["PostgreSQLInstance", "postgresql-aws (default)"]),
        ("compositions", "/compositions".to_owned(), &["You may not see this"]),
        ("composition", format!("/compositions/{}", sandbox.namespace), &["You may not see this"]),
    ] {
        browser.go(&console.at(&path)).await;
        browser.shows("main", wanted).await;
        let source = browser.value("document.documentElement.outerHTML").await.to_string();
        assert!(!source.contains("theirs") && !source.contains(&other.namespace), "{name}: {source}");
        browser.audit(&format!("team-{name}")).await;
    }
    for path in [claim(&other.namespace, "theirs"), format!("/?namespace={}", other.namespace)] {
        browser.go(&console.at(&path)).await;
        browser.shows("h1", &["You may not see this"]).await;
    }

    let viewer = r#"[{"op": "replace", "path": "/rules/0/verbs", "value": ["get", "list", "watch"]}]"#;
    browser.go(&console.at(&claim(&sandbox.namespace, "ledger"))).await;
    sandbox
        .kubectl(&["patch", "roles.rbac.authorization.k8s.io", "things", "--type=json", "-p", viewer])
        .await
        .success();
    assert!(!browser.shows("#about", &["You may not approve this"]).await.contains("Approve the deletion"));
}

#[tokio::test]
async fn the_form_validates_previews_and_gives_yaml_and_applies_nothing() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::with_things().await;
    let _console = signed_in(&browser, &sandbox, &kubeconfig_of(&sandbox.team().await)).await;
    browser.click("Catalog").await;
    browser.click("PostgreSQLInstance").await;
    browser.shows("main", &["Write a claim", "spec.parameters.size"]).await;
    browser.audit("form").await;
    browser.fill("name", "orders").await;
    browser.click("small").await;
    browser.fill("/spec/parameters/region", HOSTILE).await;
    browser.click("Check and preview").await;
    browser.shows("#result", &["This claim would not work", "region"]).await;
    browser.audit("form-mistake").await;

    browser.fill("/spec/parameters/region", "us-east-1").await;
    browser.fill("/spec/parameters/tags", "a: [").await;
    browser.click("Check and preview").await;
    browser.shows("#result", &["would not work", "spec.parameters.tags"]).await;
    browser.fill("/spec/parameters/tags", "team: 'no'").await;
    browser.fill("/spec/parameters/storageGB", "40").await;
    browser.click("Check and preview").await;
    browser.shows("#result", &["What it would do", "create", "DBInstance"]).await;
    browser.audit("form-preview").await;
    assert_eq!(sandbox.list(POSTGRESQL_INSTANCE).await, Vec::<Value>::new());

    let claim = sandbox.apply(&browser.text("#yaml").await).await;
    let wanted = json!({"size": "small", "region": "us-east-1", "storageGB": 40, "tags": {"team": "no"}});
    assert_eq!((name_of(&claim), &claim["metadata"]["namespace"]), ("orders", &json!(sandbox.namespace)));
    assert!(
        wanted.as_object().unwrap().iter().all(|(key, value)| claim["spec"]["parameters"][key] == *value),
        "{claim}"
    );
}
