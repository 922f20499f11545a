//! Managed resource definitions, and the policies that activate them.

use super::*;

const MRD: Kind = ("apiextensions.crossplane.io/v1alpha1", "ManagedResourceDefinition");
const POLICY: Kind = ("apiextensions.crossplane.io/v1alpha1", "ManagedResourceActivationPolicy");

async fn define(site: &Site, kind: &str) -> String {
    let crd = site.crd(kind, &["v1"]);
    site.sandbox.apply_spec(MRD, name_of(&crd), crd["spec"].clone()).await;
    let stored = site.sandbox.reports(MRD, name_of(&crd), "InactiveManagedResource").await;
    assert_eq!(stored["spec"]["state"], "Inactive");
    name_of(&crd).to_owned()
}

/// Restates MRDValidation.
#[tokio::test]
async fn a_definition_becomes_a_crd_once_and_for_good() {
    let site = Site::shared().await;
    let (sandbox, name) = (&site.sandbox, define(&site, "Disk").await);
    assert!(sandbox.get(CRD, &name).await.is_null());
    sandbox.patch(MRD, &name, json!({"spec": {"state": "Active"}})).await;
    sandbox.reports(MRD, &name, "EstablishedManagedResource").await;
    for spec in [
        json!({"state": "Inactive"}),
        json!({"group": "other.example.org"}),
        json!({"names": {"kind": "Other"}}),
        json!({"scope": "Everywhere"}),
        json!({"names": {"plural": "Disks"}}),
    ] {
        assert!(sandbox.try_patch(MRD, &name, json!({"spec": spec})).await.is_err(), "{spec}");
    }
    let mut invalid = site.crd("Gadget", &["v1"]);
    (invalid["apiVersion"], invalid["kind"], invalid["spec"]["names"]["plural"]) =
        (MRD.0.into(), MRD.1.into(), "Gadgets".into());
    assert!(sandbox.try_apply_value(invalid).await.is_err());

    let version = format!("{}/v1", site.group());
    sandbox.apply_spec((&version, "Disk"), "a", json!({})).await;
    let unused = define(&site, "Gadget").await;
    sandbox.patch(MRD, &unused, json!({"spec": {"state": "Active"}})).await;
    sandbox.established(&unused).await;
    sandbox.delete(MRD, &name).await;
    sandbox.delete(MRD, &unused).await;
    sandbox.gone(CRD, &unused).await;
    assert!(sandbox.get((&version, "Disk"), "a").await.is_object(), "a kind with objects outlives its definition");
}

/// Restates MRAPActivatesSingleMRD, MRAPWildcardActivation and MultipleMRAPsOneMRD.
#[tokio::test]
async fn policies_activate_what_they_match_and_never_take_it_back() {
    let site = Site::shared().await;
    let sandbox = &site.sandbox;
    let (disks, gadgets) = (define(&site, "Disk").await, define(&site, "Gadget").await);
    let activate = async |name: &str, pattern: &str, matches: &[&str]| {
        sandbox.apply_spec(POLICY, &site.own(name), json!({"activate": [pattern]})).await;
        let policy = holds(sandbox, POLICY, &site.own(name), "Healthy").await;
        assert_eq!(policy["status"]["activated"], json!(matches));
    };
    activate("one", &disks, &[&disks]).await;
    sandbox.established(&disks).await;
    assert_eq!(sandbox.get(MRD, &gadgets).await["spec"]["state"], "Inactive");
    activate("all", &format!("*.{}", site.group()), &[&disks, &gadgets]).await;
    sandbox.established(&gadgets).await;
    for name in ["one", "all"] {
        sandbox.delete(POLICY, &site.own(name)).await;
        sandbox.gone(POLICY, &site.own(name)).await;
        assert_eq!(sandbox.get(MRD, &disks).await["spec"]["state"], "Active");
    }
}

/// Restates ProviderRuntimeActivation.
#[tokio::test]
async fn a_provider_that_starts_safely_has_no_pod_until_a_kind_is_active() {
    let site = Site::shared().await;
    let (name, crd) = (site.own("provider"), site.crd("Disk", &["v1"]));
    let spec = json!({"capabilities": ["safe-start"]});
    site.registry.publish("disks:v1.0.0", "Provider", spec, std::slice::from_ref(&crd)).await;
    site.install(PROVIDER, &name, "disks:v1.0.0", json!({})).await;
    let provider = site.healthy(PROVIDER, &name, "v1.0.0").await;
    let revision = revision_of(&provider);
    assert_eq!(condition(&provider, "Healthy")["reason"], "AwaitingActivation");
    site.sandbox.reports(PROVIDER_REVISION, revision, "AwaitingActivation").await;
    assert_eq!(site.system.get(DEPLOYMENT, revision).await["spec"]["replicas"], 0);
    assert_eq!(site.sandbox.get(MRD, name_of(&crd)).await["spec"]["state"], "Inactive");

    site.sandbox.apply_spec(POLICY, &name, json!({"activate": [name_of(&crd)]})).await;
    site.system.until(DEPLOYMENT, revision, "is started", |found| found["spec"]["replicas"] == 1).await;
    site.healthy(PROVIDER, &name, "v1.0.0").await;
    holds(&site.sandbox, PROVIDER_REVISION, revision, "RuntimeActive").await;
}
