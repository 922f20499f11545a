//! A provider from its installation to its removal.

use super::*;

const WEBHOOKS: Kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");

async fn may(site: &Site, who: &str, verb: &str, resource: &str) -> bool {
    site.sandbox.kubectl(&["auth", "can-i", verb, resource, "--as", who, "--quiet"]).await.code == Some(0)
}

/// Restates ProviderUpgrade and CommonAnnotationsAndLabels.
#[tokio::test]
async fn no_upgrade_downgrade_or_deletion_of_a_provider_takes_an_object() {
    let site = Site::shared().await;
    let (sandbox, name, group) = (&site.sandbox, site.own("provider"), site.group());
    let (v1, v2) = (format!("{group}/v1"), format!("{group}/v2"));
    let (disk, gadget) = ((v1.as_str(), "Disk"), (v1.as_str(), "Gadget"));
    let first = [site.crd("Disk", &["v1"]), site.crd("Gadget", &["v1"])];
    let digest = site.registry.publish("acme/disks:v1.0.0", "Provider", json!({}), &first).await;
    site.registry.publish("acme/disks:v2.0.0", "Provider", json!({}), &[site.crd("Disk", &["v1", "v2"])]).await;

    let common = json!({"commonLabels": {"team": "storage"}, "commonAnnotations": {"note": "ours"}});
    site.install(PROVIDER, &name, "acme/disks:v1.0.0", common.clone()).await;
    let installed = site.healthy(PROVIDER, &name, "v1.0.0").await;
    let old = revision_of(&installed);
    let revision = sandbox.get(PROVIDER_REVISION, old).await;
    assert_eq!(revision["spec"]["commonLabels"], common["commonLabels"]);
    assert_eq!(revision["spec"]["commonAnnotations"], common["commonAnnotations"]);
    let deployment = site.system.get(DEPLOYMENT, old).await;
    assert!(container(&deployment)["image"].as_str().unwrap().ends_with(&digest), "the pod runs what was checked");
    sandbox.established(&format!("disks.{group}")).await;
    sandbox.established(&format!("gadgets.{group}")).await;
    assert_eq!(sandbox.get(CRD, &format!("disks.{group}")).await["metadata"]["labels"]["team"], "storage");
    let account = format!("system:serviceaccount:{PODS_NAMESPACE}:{old}");
    assert!(may(&site, &account, "update", &format!("disks.{group}")).await);
    assert!(!may(&site, &account, "create", "deployments.apps").await);
    let mut objects = Vec::new();
    for kind in [disk, gadget] {
        sandbox.apply_spec(kind, "a", json!({})).await;
        objects.push(sandbox.get(kind, "a").await);
    }
    let are_kept = async || {
        for (kind, object) in [disk, gadget].into_iter().zip(&objects) {
            assert_eq!(uid_of(&sandbox.get(kind, "a").await), uid_of(object));
        }
    };

    site.system.delete(DEPLOYMENT, old).await;
    let is_new = |found: &Value| !found.is_null() && uid_of(found) != uid_of(&deployment);
    site.system.until(DEPLOYMENT, old, "is made again", is_new).await;

    site.install(PROVIDER, &name, "acme/disks:v2.0.0", json!({})).await;
    let upgraded = site.healthy(PROVIDER, &name, "v2.0.0").await;
    site.system.gone(DEPLOYMENT, old).await;
    assert_eq!(sandbox.get(PROVIDER_REVISION, old).await["spec"]["desiredState"], "Inactive");
    let is_served = |crd: &Value| crd["status"]["storedVersions"] == json!(["v1", "v2"]);
    sandbox.until(CRD, &format!("disks.{group}"), "has the new version", is_served).await;
    sandbox.apply_spec((&v2, "Disk"), "a", json!({"size": 2})).await;
    are_kept().await;

    // The object is stored at a version that the old release lacks.
    site.install(PROVIDER, &name, "acme/disks:v1.0.0", json!({})).await;
    let refused = sandbox.reports(PROVIDER, &name, "stays active").await;
    assert!(condition(&refused, "Healthy")["message"].as_str().unwrap().contains("storedVersions"), "{refused}");
    assert!(site.system.get(DEPLOYMENT, revision_of(&upgraded)).await.is_object());

    sandbox.delete_with(PROVIDER, &name, PropagationPolicy::Foreground).await;
    sandbox.reports(PROVIDER, &name, "deletion waits").await;
    are_kept().await;
    assert!(site.system.get(DEPLOYMENT, revision_of(&upgraded)).await.is_object(), "its objects need it to go");
    sandbox.delete(disk, "a").await;
    sandbox.delete(gadget, "a").await;
    sandbox.gone(PROVIDER, &name).await;
    sandbox.gone(CRD, &format!("disks.{group}")).await;
    sandbox.gone(CRD, &format!("gadgets.{group}")).await;
    sandbox.gone(PROVIDER_REVISION, old).await;
}

#[tokio::test]
async fn a_package_takes_no_kind_that_is_anothers() {
    let site = Site::shared().await;
    let (sandbox, name) = (&site.sandbox, site.own("provider"));
    let mine = sandbox.apply_value(site.crd("Disk", &["v1"])).await;
    let objects = [site.crd("Disk", &["v1", "v2"]), site.crd("Gadget", &["v1"])];
    site.registry.publish("acme/disks:v1.0.0", "Provider", json!({}), &objects).await;
    site.install(PROVIDER, &name, "acme/disks:v1.0.0", json!({})).await;
    sandbox.reports(PROVIDER, &name, "belongs to no package").await;
    assert_eq!(sandbox.get(CRD, name_of(&mine)).await["spec"], mine["spec"]);
    assert!(sandbox.get(CRD, name_of(&objects[1])).await.is_null(), "nothing is installed in part");
    sandbox.delete(PROVIDER, &name).await;
    sandbox.gone(PROVIDER, &name).await;
    assert!(sandbox.get(CRD, name_of(&mine)).await["metadata"]["deletionTimestamp"].is_null());

    let notes = sandbox.apply_value(site.crd("Note", &["v1"])).await;
    let api =
        corbel_sandbox::parse_yaml(&include_str!("fixtures/notes.yaml").replace("$GROUP", &site.group())).unwrap();
    site.registry.publish("acme/notes:v1.0.0", "Configuration", json!({}), &api).await;
    site.install(CONFIGURATION, &name, "acme/notes:v1.0.0", json!({})).await;
    sandbox.reports(CONFIGURATION, &name, &format!("{} exists", name_of(&notes))).await;
    assert!(sandbox.get(XRD, name_of(&notes)).await.is_null());
}

#[tokio::test]
async fn certificates_and_their_authority_are_renewed_and_the_webhooks_follow() {
    let site = Site::private(&["--package-certificate-lifetime=8s"]).await;
    let hook = json!({
        "name": "disks.example.org",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "system", "name": "webhook-service", "path": "/validate"}},
    });
    let hooks = json!({"apiVersion": WEBHOOKS.0, "kind": WEBHOOKS.1, "metadata": {"name": "any"}, "webhooks": [hook]});
    site.registry.publish("acme/disks:v1.0.0", "Provider", json!({}), &[site.crd("Disk", &["v1"]), hooks]).await;
    site.install(PROVIDER, "disks", "acme/disks:v1.0.0", json!({})).await;
    let installed = site.healthy(PROVIDER, "disks", "v1.0.0").await;
    let client =
        async || site.sandbox.get(WEBHOOKS, "crossplane-provider-disks").await["webhooks"][0]["clientConfig"].take();
    let before = client().await;
    let service = json!({"namespace": PODS_NAMESPACE, "name": "disks", "path": "/validate", "port": 9443});
    assert_eq!(before["service"], service);

    let pod = async || site.system.get(DEPLOYMENT, revision_of(&installed)).await["spec"]["template"].take();
    let (first_pod, first) = (pod().await, site.system.secret("disks-tls-server").await);
    let secret = async || site.system.secret("disks-tls-server").await;
    site.sandbox.eventually("it is renewed", secret, |now| now["tls.crt"] != first["tls.crt"]).await;
    site.sandbox.eventually("the pod restarts", pod, |now| *now != first_pod).await;

    site.system.delete(SECRET, "corbel-package-authority").await;
    let renewed =
        site.sandbox.eventually("a new authority signs", secret, |now| now["ca.crt"] != first["ca.crt"]).await;
    let trusted = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &renewed["ca.crt"]);
    assert_eq!(client().await["caBundle"], trusted);
}

#[tokio::test]
async fn a_configuration_serves_claims_with_the_rights_that_the_manager_gives() {
    let site = Site::shared().await;
    let (sandbox, name, group) = (&site.sandbox, site.own("platform"), site.group());
    // Tests' own grants would hide missing ones.
    let group = format!("{group}.{UNGRANTED}");
    let api = |text: &str| {
        let yaml = include_str!("fixtures/notes.yaml").replace("$GROUP", &group).replace("$TEXT", text);
        corbel_sandbox::parse_yaml(&yaml).unwrap()
    };
    for version in ["v1.0.0", "v1.1.0"] {
        site.registry.publish(&format!("acme/notes:{version}"), "Configuration", json!({}), &api(version)).await;
    }
    site.install(CONFIGURATION, &name, "acme/notes:v1.0.0", json!({})).await;
    site.healthy(CONFIGURATION, &name, "v1.0.0").await;
    let (xrd, version) = (format!("notes.{group}"), format!("{group}/v1"));
    holds(sandbox, XRD, &xrd, "Established").await;
    sandbox.apply_spec((&version, "Note"), "a", json!({})).await;
    holds(sandbox, (&version, "Note"), "a", "Ready").await;
    site.install(CONFIGURATION, &name, "acme/notes:v1.1.0", json!({})).await;
    sandbox.until(CONFIG_MAP, "note", "is upgraded", |note| note["data"]["text"] == "v1.1.0").await;

    sandbox.kubectl(&["create", "rolebinding", "edit", "--clusterrole=crossplane-edit", "--user=dev"]).await.success();
    sandbox.eventually("people may edit it", async || may(&site, "dev", "create", &xrd).await, |may| *may).await;

    sandbox.delete(CONFIGURATION, &name).await;
    sandbox.reports(CONFIGURATION, &name, "deletion waits").await;
    sandbox.delete((&version, "Note"), "a").await;
    sandbox.gone(CONFIGURATION, &name).await;
    sandbox.gone(CRD, &xrd).await;
    sandbox.gone(CONFIG_MAP, "note").await;
}
