//! Logins, mirrors, signatures, and images that cannot be trusted.

use std::path::Path;

use super::*;

/// Restates ConfigurationPullFromPrivateRegistry and ImageConfigAuth.
#[tokio::test]
async fn a_private_package_needs_its_pull_secret_or_an_image_configs() {
    let site = Site::shared().await;
    let (name, provider) = (site.own("platform"), format!("private/{}", site.own("disks")));
    site.registry.publish(&format!("{provider}:v1.0.0"), "Provider", json!({}), &[]).await;
    let needs = json!({"dependsOn": [site.need(PROVIDER, &provider, ">=v1.0.0")]});
    site.registry.publish("private/platform:v1.0.0", "Configuration", needs, &[]).await;
    site.install(CONFIGURATION, &name, "private/platform:v1.0.0", json!({})).await;
    site.sandbox.reports(CONFIGURATION, &name, "401").await;

    site.system.apply_value(site.registry.pull_secret(&name)).await;
    site.install(CONFIGURATION, &name, "private/platform:v1.0.0", json!({"packagePullSecrets": [{"name": name}]}))
        .await;
    site.sandbox.reports(CONFIGURATION, &name, "which is not installed").await;

    let registry = json!({"authentication": {"pullSecretRef": {"name": name}}});
    let spec = json!({"matchImages": [{"prefix": site.registry.name(&provider)}], "registry": registry});
    site.sandbox.apply_spec(IMAGE_CONFIG, &name, spec).await;
    site.healthy(CONFIGURATION, &name, "v1.0.0").await;
    let provider = site.healthy(PROVIDER, &provider.replace('/', "-"), "v1.0.0").await;
    let deployment = site.system.get(DEPLOYMENT, revision_of(&provider)).await;
    assert_eq!(deployment["spec"]["template"]["spec"]["imagePullSecrets"], json!([{"name": name}]));
}

/// Restates ImageConfigRewrite.
#[tokio::test]
async fn a_rewrite_sends_a_package_and_its_dependencies_to_a_mirror() {
    let site = Site::shared().await;
    let name = site.own("mirrored");
    site.registry.publish(&format!("mirror/{name}:v1.0.0"), "Provider", json!({}), &[]).await;
    let needs = json!({"dependsOn": [site.need(PROVIDER, &format!("origin/{name}"), ">=v1.0.0")]});
    site.registry.publish("mirror/platform:v1.0.0", "Configuration", needs, &[]).await;
    let [from, to] = ["origin/", "mirror/"].map(|path| json!({"prefix": site.registry.name(path)}));
    site.sandbox.apply_spec(IMAGE_CONFIG, &name, json!({"matchImages": [from], "rewriteImage": to})).await;
    site.install(CONFIGURATION, &name, "origin/platform:v1.0.0", json!({})).await;
    for (kind, own, path) in [(CONFIGURATION, name.clone(), "platform"), (PROVIDER, format!("origin-{name}"), &name)] {
        let status = site.healthy(kind, &own, "v1.0.0").await["status"].take();
        assert_eq!(status["resolvedPackage"], site.registry.name(&format!("mirror/{path}:v1.0.0")));
        assert_eq!(status["appliedImageConfigRefs"], json!([{"name": name, "reason": "RewriteImage"}]));
    }
}

async fn cosign(folder: &Path, arguments: &[&str]) {
    let mut command = tools::cosign().await;
    command.current_dir(folder).env("HOME", folder).env("COSIGN_PASSWORD", "");
    // Signing with a key needs no service. Should it ask for one, the request ends here.
    command.env("HTTPS_PROXY", "http://127.0.0.1:9").args(arguments);
    run(command).await.success();
}

/// Restates ImageConfigVerificationWithKey.
#[tokio::test]
async fn only_what_cosign_has_signed_with_the_key_is_installed() {
    let (site, folder) = (Site::shared().await, tempfile::tempdir().unwrap());
    let (sandbox, name) = (&site.sandbox, site.own("signed"));
    for key in ["ours", "theirs"] {
        cosign(folder.path(), &["generate-key-pair", "--output-key-prefix", key]).await;
    }
    for (tag, key, is_bundle) in
        [("none", "", false), ("theirs", "theirs", true), ("v2", "ours", false), ("v3", "ours", true)]
    {
        let digest = site.registry.publish(&format!("signed:{tag}"), "Configuration", json!({"note": tag}), &[]).await;
        let (image, format) =
            (format!("{}/signed@{digest}", site.registry.back_door), format!("--new-bundle-format={is_bundle}"));
        if !key.is_empty() {
            let offline = ["--use-signing-config=false", "--tlog-upload=false", "--allow-http-registry", "--yes"];
            cosign(folder.path(), &[&["sign", "--key", &format!("{key}.key"), &format, &image], &offline[..]].concat())
                .await;
        }
    }
    let key = std::fs::read_to_string(folder.path().join("ours.pub")).unwrap();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": key}});
    site.system.apply_value(secret).await;
    let require = async |mut authority: Value| {
        authority["name"] = "releases".into();
        let verification = json!({"provider": "Cosign", "cosign": {"authorities": [authority]}});
        let spec = json!({"matchImages": [{"prefix": site.registry.name("signed")}], "verification": verification});
        sandbox.apply_spec(IMAGE_CONFIG, &name, spec).await;
    };
    require(json!({"key": {"hashAlgorithm": "sha256", "secretRef": {"name": name, "key": "key"}}})).await;
    // The config and the packages reach the manager by different watches.
    let scout = format!("{name}-scout");
    site.install(CONFIGURATION, &scout, "signed:absent", json!({})).await;
    let is_verified = |package: &Value| package["status"]["appliedImageConfigRefs"].to_string().contains("VerifyImage");
    sandbox.until(CONFIGURATION, &scout, "is under the config", is_verified).await;
    for tag in ["none", "theirs"] {
        site.install(CONFIGURATION, &format!("{name}-{tag}"), &format!("signed:{tag}"), json!({})).await;
        let refused = sandbox.reports(CONFIGURATION, &format!("{name}-{tag}"), "its key has not signed").await;
        assert_eq!(condition(&refused, "Installed")["reason"], "UnpackingPackage");
    }
    for tag in ["v2", "v3"] {
        site.install(CONFIGURATION, &name, &format!("signed:{tag}"), json!({})).await;
        site.healthy(CONFIGURATION, &name, tag).await;
    }

    require(json!({"keyless": {"identities": [{"issuer": "https://issuer.example", "subject": "ci"}]}})).await;
    site.install(CONFIGURATION, &name, "signed:v2", json!({})).await;
    sandbox.reports(CONFIGURATION, &name, "cannot verify keyless signatures; the revision").await;
}

#[tokio::test]
async fn an_image_that_is_not_what_it_should_be_installs_nothing() {
    let site = Site::shared().await;
    let crd = site.crd("Disk", &["v1"]);
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "all"}});
    let images = [
        ("spoilt/a", "Provider", json!({}), vec![crd.clone()], "digest"),
        ("b", "Provider", json!({}), vec![crd.clone(), role], "cannot hold this kind"),
        ("c", "Function", json!({}), vec![crd.clone()], "is a Function"),
        ("d", "Provider", json!({"crossplane": {"version": ">=v9"}}), vec![crd.clone()], "needs Crossplane >=v9"),
    ];
    for (path, kind, spec, objects, cause) in images {
        let (name, path) = (site.own(&path.replace('/', "-")), format!("{path}:v1.0.0"));
        site.registry.publish(&path, kind, spec, &objects).await;
        site.install(PROVIDER, &name, &path, json!({})).await;
        let refused = site.sandbox.reports(PROVIDER, &name, cause).await;
        assert!(site.system.get(DEPLOYMENT, revision_of(&refused)).await.is_null());
    }
    assert!(site.sandbox.get(CRD, name_of(&crd)).await.is_null());
}
