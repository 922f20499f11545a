//! The pages, with every right.

use std::time::Duration;

use super::*;
use crate::support::stores::{APP, Store, shop};

const ENTER: &str = "\u{E007}";
const TAB: &str = "\u{E004}";

#[tokio::test]
async fn the_fleet_leads_to_a_claims_graph_cause_history_and_secret() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(COMPOSED).await;
    sandbox.apply_value(shop("aws")).await;
    sandbox.apply_value(Store::SHARED.claim("old-reports", "us-east-1")).await;
    let worker = hostile_claim(&sandbox, "billing").await;
    let data = holding_claim(&sandbox, "ledger").await;
    sandbox.ready(POSTGRESQL_INSTANCE, "old-reports").await;
    sandbox.delete_and_wait(POSTGRESQL_INSTANCE, "old-reports").await;
    let console = signed_in(&browser, &sandbox, &sandbox.kubeconfig()).await;

    browser.fill("namespace", &format!("{}{ENTER}", sandbox.namespace)).await;
    browser.shows("#summary", &[&format!("4 claims in {}", sandbox.namespace)]).await;
    browser.shows("#health", &["Failing\n1", "Held or paused\n1", "Stalled", HOSTILE]).await;
    browser.shows("#claims tbody tr", &["Failed", "billing", HOSTILE]).await;
    browser.shows("#claims .nested", &["shop-db"]).await;
    browser.audit("fleet").await;
    browser.press(&format!("/{HOSTILE}{ENTER}")).await;
    assert!(!browser.shows("#claims", &["1 claim, the worst first"]).await.contains("ledger"));
    assert_eq!(browser.value("new URLSearchParams(location.search).get('q')").await, HOSTILE);
    browser.resize(400).await;
    browser.audit("fleet-narrow").await;
    browser.resize(1360).await;

    browser.click("billing").await;
    browser.shows(".callout", &["Root cause: Part/billing-worker", HOSTILE]).await;
    browser.shows(".cause", &[&format!("worker[{HOSTILE}]"), "Failed"]).await;
    browser.audit("claim-hostile").await;
    // The page follows the cluster, and leaves the focus where the keyboard has put it.
    while browser.value("document.activeElement.closest('.cause') === null").await == true {
        browser.press(TAB).await;
    }
    sandbox.patch_status(PART, name_of(&worker), json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    browser.shows(".title", &["Ready"]).await;
    browser.shows("[data-resource^=worker]", &["Ready"]).await;
    assert_eq!(browser.value("document.activeElement.innerText").await, format!("worker[{HOSTILE}]"));
    browser.click("History").await;
    browser.shows("#tab", &["Stalled", HOSTILE, "the new claim"]).await;
    browser.audit("history").await;
    browser.click("YAML").await;
    browser.shows("#tab", &["kind: Thing", "<img class=injected"]).await;
    browser.audit("yaml").await;

    let leaky =
        json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "s3cret-billing"}}});
    let encoded = sandbox.patch(SECRET, "billing", leaky).await["data"]["password"].take();
    for tab in ["", "?tab=yaml", "?tab=history"] {
        browser.go(&console.at(&format!("/objects/Secret/{}/billing{tab}", sandbox.namespace))).await;
        browser.shows("main", &["billing", if tab.ends_with("history") { "Created" } else { "password" }]).await;
        let source = browser.value("document.documentElement.outerHTML").await.to_string();
        assert!(!source.contains("s3cret") && !source.contains(encoded.as_str().unwrap()), "{source}");
    }
    browser.click("Resources").await;
    browser.shows("#tab", &["password", "hidden"]).await;
    browser.audit("secret").await;

    sandbox.ready(POSTGRESQL_INSTANCE, "shop-db").await;
    let deferred = json!({"spec": {"parameters": {"applyImmediately": false}}});
    sandbox.patch(POSTGRESQL_INSTANCE, "shop-db", deferred).await;
    sandbox.patch(APP, "shop", json!({"spec": {"database": {"size": "medium"}}})).await;
    browser.go(&console.at(&format!("/objects/App.platform.example.com/{}/shop", sandbox.namespace))).await;
    browser.shows("#about", &["Pending changes", "instanceClass"]).await;
    browser.shows("[data-resource=database] + ul", &["DBInstance", "needs"]).await;
    browser.audit("claim").await;

    browser.go(&console.at(&format!("/data?namespace={}", sandbox.namespace))).await;
    browser.shows("#retained", &["old-reports", "closed as", "6d left"]).await;
    browser.audit("data").await;
    browser.click("Approve the deletion").await;
    browser.shows("form", &[&format!("Part {} is deleted", name_of(&data))]).await;
    browser.audit("confirm-deletion").await;
    browser.click("Delete data").await;
    assert_eq!(browser.value("document.forms[0].checkValidity()").await, false);
    browser.click("I understand").await;
    browser.click("Delete data").await;
    browser.shows(".title", &["ledger", "Ready"]).await;
    sandbox.gone(PART, name_of(&data)).await;

    browser.go(&console.at(&format!("/findings?namespace={}", sandbox.namespace))).await;
    browser.shows("#findings", &["Pending", "shop"]).await;
    browser.audit("findings").await;
}

#[tokio::test]
async fn a_rollout_is_watched_paused_promoted_and_aborted() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::with_things().await;
    let (name, first) = (sandbox.namespace.as_str(), sandbox.compose(COMPOSED).await);
    for claim in ["a", "b", "c", "d"] {
        sandbox.thing(claim, json!({})).await;
        sandbox.ready(THING, claim).await;
    }
    let _console = signed_in(&browser, &sandbox, &sandbox.kubeconfig()).await;
    browser.click("Compositions").await;
    browser.shows("#compositions", &[name, &first]).await;
    browser.audit("compositions").await;
    browser.click(name).await;
    browser.shows("#rollout", &["only one revision"]).await;

    let mut next = sandbox.composition(COMPOSED);
    let waves =
        json!([{"name": "canary", "count": 1, "manualGate": true}, {"name": HOSTILE, "count": 2, "manualGate": true}]);
    json_patch::merge(&mut next, &json!({"spec": {"values": {"release": HOSTILE}, "rollout": {"waves": waves}}}));
    next["metadata"]["annotations"] = json!({"corbel.dev/commit": HOSTILE});
    sandbox.apply_value(next).await;
    browser.shows("[aria-current=step]", &["canary", "At its gate"]).await;
    browser.shows("#rollout", &["1 of 4 claims moved"]).await;
    browser.shows("#revisions", &[HOSTILE, "3 claims"]).await;
    browser.shows("#diff del", &["release: first"]).await;
    browser.shows("#diff ins", &["<img class=injected"]).await;
    browser.audit("composition").await;

    let stay = format!("3 claims will stay on {first}");
    for (button, says, then) in [
        ("Pause", &*stay, "Waiting to be promoted, paused"),
        ("Promote", "The rollout goes on", "Waiting to be promoted:"),
        ("Promote", &format!("The wave {HOSTILE} starts: 2 claims"), "3 of 4 claims moved"),
        ("Abort", "3 claims will move back", "Rolled back"),
    ] {
        browser.shows("[aria-current=step]", &[if says.ends_with("goes on") { "Paused" } else { "At its gate" }]).await;
        browser.click(button).await;
        browser.shows("form", &[says]).await;
        browser.audit(&format!("confirm-{button}")).await;
        browser.click(&format!("{button} the rollout")).await;
        browser.shows("#rollout", &[then]).await;
    }
    for claim in ["a", "b", "c", "d"] {
        sandbox.ready_on(claim, &first).await;
    }
}

#[tokio::test]
async fn a_page_says_when_it_is_empty_loading_locked_or_out_of_date() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::shared().await;
    let mut kubeconfig = sandbox.kubeconfig();
    let line = relay::start(&mut kubeconfig).await;
    let mut console = Console::start(&sandbox, &kubeconfig).await;
    browser.go(&console.at("/")).await;
    browser.shows("h1", &["does not let you in"]).await;
    browser.audit("locked").await;

    // A first look takes more than five replies in a row.
    line.send_replace(Some(Duration::from_millis(250)));
    browser.hold_next_page().await;
    browser.go(&console.invitation).await;
    browser.shows("h1", &["Reading the cluster"]).await;
    browser.audit("loading").await;
    line.send_replace(Some(Duration::ZERO));
    browser.shows("h1", &["Fleet"]).await;
    browser.go(&console.at(&format!("/?namespace={}", sandbox.namespace))).await;
    browser.shows("main", &["Nothing needs a person", "There are no claims here yet"]).await;
    browser.audit("empty").await;

    line.send_replace(None);
    browser.shows("#connection", &["Disconnected: the cluster does not answer. This page is from"]).await;
    browser.audit("out-of-date").await;
    browser.click("Held and retained").await;
    browser.shows("h1", &["The cluster does not answer"]).await;
    browser.audit("disconnected").await;
    line.send_replace(Some(Duration::ZERO));
    browser.shows("main", &["Nothing is held", "No deleted claim has left anything"]).await;

    browser.go(&console.at("/objects/App.platform.example.com/default/absent")).await;
    browser.shows("main", &["Not found", "there is no App \"absent\""]).await;
    browser.click("Light or dark").await;
    browser.click("Catalog").await;
    browser.shows("h1", &["Catalog"]).await;
    assert_eq!(browser.value("getComputedStyle(document.documentElement).colorScheme").await, "dark");
    console.process.kill().await.unwrap();
    browser.shows("#connection", &["corbel ui has stopped"]).await;
}
