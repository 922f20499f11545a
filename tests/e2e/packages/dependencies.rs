//! Installing and moving what packages depend on.

use super::*;

const LOCK: Kind = ("pkg.crossplane.io/v1beta1", "Lock");

impl Site {
    /// Publishes a provider without kinds at each version, and returns the digests.
    async fn publish_provider(&self, path: &str, versions: &[&str]) -> Vec<String> {
        let mut digests = Vec::new();
        for version in versions {
            let spec = json!({"note": version});
            digests.push(self.registry.publish(&format!("{path}:{version}"), "Provider", spec, &[]).await);
        }
        digests
    }

    async fn publish_needing(&self, path: &str, needs: &[Value]) -> String {
        self.registry.publish(path, "Configuration", json!({"dependsOn": needs}), &[]).await
    }

    /// Installs a Configuration under the name of its repository, and waits until it is Healthy.
    async fn install_healthy(&self, path: &str) {
        let (name, version) = path.split_once(['@', ':']).unwrap();
        self.install(CONFIGURATION, name, path, json!({})).await;
        self.healthy(CONFIGURATION, name, version).await;
    }
}

#[tokio::test]
async fn dependencies_are_installed_and_moved() {
    let site = Site::private(&["--dependency-changes=all"]).await;
    by_range(&site).await;
    by_digest(&site).await;
    shared_and_transitive(&site, "changed").await;
    shared_and_transitive(&site, "same").await;
    installed_before(&site).await;
    without_a_version(&site).await;
}

/// Restates ConfigurationWithDependency and UpgradeDependencyVersion.
async fn by_range(site: &Site) {
    site.publish_provider("ranged", &["v1.0.0", "v1.1.0", "v2.0.0", "v2.1.0"]).await;
    site.publish_needing("a:v1.0.0", &[site.need(PROVIDER, "ranged", "^1.0.0")]).await;
    site.publish_needing("a:v2.0.0", &[site.need(PROVIDER, "ranged", ">=v2.0.0")]).await;
    // At first the highest that fits, and from then on the smallest step.
    for (own, needed) in [("a:v1.0.0", "v1.1.0"), ("a:v2.0.0", "v2.0.0")] {
        site.install_healthy(own).await;
        site.healthy(PROVIDER, "ranged", needed).await;
    }
    let listed = async || {
        let lock = holds(&site.sandbox, LOCK, "lock", "Resolved").await;
        Vec::from_iter(
            lock["packages"].as_array().unwrap().iter().map(|it| format!("{} {}", it["kind"], it["version"])),
        )
    };
    let wanted = [r#""Provider" "v2.0.0""#, r#""Configuration" "v2.0.0""#];
    site.sandbox.eventually("the Lock lists both at v2.0.0", listed, |listed| *listed == wanted).await;
}

/// Restates ConfigurationWithDigest and UpgradeDependencyDigest.
async fn by_digest(site: &Site) {
    for needed in site.publish_provider("pinned", &["v1.0.0", "v2.0.0"]).await {
        let own = site.publish_needing("b:latest", &[site.need(PROVIDER, "pinned", &needed)]).await;
        site.install_healthy(&format!("b@{own}")).await;
        site.healthy(PROVIDER, "pinned", &format!("@{needed}")).await;
    }
    holds(&site.sandbox, LOCK, "lock", "Resolved").await;
}

/// Restates UpgradeDependencyVersionSharedTransitive, and its variant Noop, where two tags have one digest.
async fn shared_and_transitive(site: &Site, content: &str) {
    let [left, right, middle_left, middle_right, base] =
        ["left", "right", "middle-left", "middle-right", "base"].map(|name| format!("{content}-{name}"));
    for version in ["v1.0.0", "v2.0.0"] {
        let spec = json!({"note": (content == "changed").then_some(version)});
        site.registry.publish(&format!("{base}:{version}"), "Configuration", spec, &[]).await;
        for (own, needed) in
            [(&left, &middle_left), (&right, &middle_right), (&middle_left, &base), (&middle_right, &base)]
        {
            site.publish_needing(&format!("{own}:{version}"), &[site.need(CONFIGURATION, needed, version)]).await;
        }
    }
    site.install_healthy(&format!("{left}:v1.0.0")).await;
    site.install_healthy(&format!("{right}:v1.0.0")).await;
    site.install(CONFIGURATION, &left, &format!("{left}:v2.0.0"), json!({})).await;
    site.sandbox.reports(LOCK, "lock", &format!("{base} is v1.0.0 and v2.0.0")).await;
    site.install_healthy(&format!("{right}:v2.0.0")).await;
    for name in [&left, &middle_left, &middle_right, &base] {
        site.healthy(CONFIGURATION, name, "v2.0.0").await;
    }
    holds(&site.sandbox, LOCK, "lock", "Resolved").await;
}

/// Restates UpgradeAlreadyExistsDependency and Downgrade.
async fn installed_before(site: &Site) {
    site.publish_provider("early", &["v1.0.0", "v1.1.0", "v2.0.0", "v3.0.0"]).await;
    site.install(PROVIDER, "by-hand", "early:v1.0.0", json!({})).await;
    site.healthy(PROVIDER, "by-hand", "v1.0.0").await;
    for (own, range, needed) in [("c:v1.0.0", ">=v2.0.0", "v2.0.0"), ("c:v2.0.0", "<v2.0.0", "v1.1.0")] {
        site.publish_needing(own, &[site.need(PROVIDER, "early", range)]).await;
        site.install_healthy(own).await;
        site.healthy(PROVIDER, "by-hand", needed).await;
    }
    assert!(site.sandbox.get(PROVIDER, "early").await.is_null());
}

/// Restates NoValidVersion.
async fn without_a_version(site: &Site) {
    site.publish_needing("d:v1.0.0", &[site.need(PROVIDER, "ranged", "<v2.0.0")]).await;
    site.install(CONFIGURATION, "d", "d:v1.0.0", json!({})).await;
    site.sandbox.reports(LOCK, "lock", "no version of").await;
    let refused = site.sandbox.reports(CONFIGURATION, "d", "which is at v2.0.0").await;
    assert!(is_true(&refused, "Installed") && !is_true(&refused, "Healthy"), "{refused}");
    site.healthy(PROVIDER, "ranged", "v2.0.0").await;
}

#[tokio::test]
async fn by_default_a_package_that_git_may_own_is_not_edited() {
    let site = Site::shared().await;
    let name = site.own("mine");
    site.publish_provider("mine", &["v1.0.0", "v2.0.0"]).await;
    site.install(PROVIDER, &name, "mine:v1.0.0", json!({})).await;
    site.healthy(PROVIDER, &name, "v1.0.0").await;
    site.publish_needing("platform:v1.0.0", &[site.need(PROVIDER, "mine", "v2.0.0")]).await;
    site.install(CONFIGURATION, &name, "platform:v1.0.0", json!({})).await;
    site.sandbox.reports(LOCK, "lock", &format!("{name} is at v1.0.0, and is needed at v2.0.0; edit it")).await;
    site.install(PROVIDER, &name, "mine:v2.0.0", json!({})).await;
    site.healthy(CONFIGURATION, &name, "v1.0.0").await;
}
