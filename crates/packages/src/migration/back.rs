//! The steps from Corbel back to Crossplane.

use corbel_api::{Object, ObjectKey, TypeRef, keys::APPLIED};
use corbel_crossplane::keys::{CORE_LEASE, USAGE_POLICY};
use corbel_runtime::Runtime;
use serde_json::json;

use super::{
    Action, Error, Plan, Severity, Step, all, annotate,
    findings::Findings,
    one,
    survey::{ADMISSION, RBAC, RELEASE_NAME, REPLICAS, Survey},
};
use crate::{
    items,
    manager::{AUTHORITY, CROSSPLANES_AUTHORITY, DEPENDENCIES, ESTABLISHED, FINALIZER, IS_STANDARD, is_active},
    text,
};

pub(super) async fn plan(runtime: &Runtime, survey: &Survey) -> Result<Plan, Error> {
    let (namespace, mut found, mut steps) = (&survey.namespace, Findings::default(), Vec::new());
    for package in survey.packages.iter().filter(|package| package.is_deleting()) {
        found.add(Severity::Blocker, package, "its deletion waits for objects, which Crossplane would delete with it");
    }
    for revision in survey.revisions.iter().filter(|revision| is_active(revision)) {
        if items(&revision["status"]["objectRefs"]).any(|it| it["apiVersion"] == corbel_api::API_VERSION) {
            found.add(Severity::Warning, revision, "Crossplane cannot read it, so its objects stay as they are");
        }
    }
    found.add(
        Severity::Warning,
        "held resources",
        "Crossplane deletes any that `corbel approve` lists; decide on them first",
    );

    if survey.local("Secret", AUTHORITY).is_some_and(|authority| !is_readable_for_crossplane(authority)) {
        let way = "once it runs, delete the packages' Secrets *-tls-server and *-tls-client, and restart their pods";
        found.add(Severity::Warning, "certificates", format!("Crossplane cannot use Corbel's authority; {way}"));
    }

    if survey.lease.is_none() {
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": namespace, "name": CORE_LEASE}});
        steps.push(Step::new("create Crossplane's Lease, at which Corbel stands by", Action::Put(lease)));
    }
    let release = survey.release().unwrap_or("crossplane");
    if survey.core.is_none() {
        steps.extend(room_for_the_chart(runtime, survey, release).await?);
    }
    for revision in survey.revisions.iter().filter(|revision| revision.annotation(ESTABLISHED).is_some()) {
        steps.push(Step::new(
            format!("let go of {revision:?}"),
            annotate(revision, json!({ESTABLISHED: null, DEPENDENCIES: null})),
        ));
    }
    // Crossplane spells them its own way, which a later takeover must not undo.
    for deployment in all(runtime, "apps/v1", "Deployment").await?.iter().filter(|it| it.annotation(APPLIED).is_some())
    {
        if survey.revisions.iter().any(|revision| deployment.is_controlled_by(revision)) {
            steps.push(Step::new(format!("let go of {deployment:?}"), annotate(deployment, json!({APPLIED: null}))));
        }
    }
    for package in survey.packages.iter().filter(|package| package.has_finalizer(FINALIZER)) {
        let others: Vec<&str> = package.finalizers().filter(|finalizer| *finalizer != FINALIZER).collect();
        steps.push(Step::new(
            format!("let go of {package:?}"),
            Action::Patch(package.clone(), json!({"metadata": {"finalizers": others}})),
        ));
    }
    for deployment in survey.deployments().filter(|deployment| deployment["spec"]["replicas"] == 0) {
        let replicas: u32 = deployment.annotation(REPLICAS).and_then(|count| count.parse().ok()).unwrap_or(1);
        let patch = json!({"metadata": {"annotations": {REPLICAS: null}}, "spec": {"replicas": replicas}});
        steps.push(Step::new(format!("start {deployment:?}"), Action::Patch(deployment.clone(), patch)));
    }
    // The policy would keep Crossplane's webhook from noting deletions, but must not go before that is there.
    let has_webhook = survey.webhooks.iter().any(|it| it.name() == "crossplane-no-usages");
    for kind in ["MutatingWebhookConfiguration", "ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"] {
        let own = one(runtime, &TypeRef::new(ADMISSION, kind), &ObjectKey::new(None, USAGE_POLICY)).await?;
        steps.extend(own.filter(|_| has_webhook).map(|own| Step::new(format!("delete {own:?}"), Action::Delete(own))));
    }
    let again = "run this command again, which then leaves Usages to it";
    let afterwards = match (&survey.core, has_webhook) {
        (None, _) => format!("Install Crossplane's chart as the release {release} in {namespace}. Then {again}."),
        (Some(_), false) => format!("Once Crossplane has started, {again}."),
        (Some(_), true) => "Crossplane serves the cluster, and Corbel stands by.".to_owned(),
    };
    Ok(Plan { findings: found.0, steps, afterwards })
}

/// Helm takes over an object that has its marks, and refuses any other.
async fn room_for_the_chart(runtime: &Runtime, survey: &Survey, release: &str) -> Result<Vec<Step>, Error> {
    let marks = json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {RELEASE_NAME: release, "meta.helm.sh/release-namespace": survey.namespace},
    });
    let mut steps = Vec::new();
    let authority =
        survey.local("Secret", AUTHORITY).filter(|_| survey.local("Secret", CROSSPLANES_AUTHORITY).is_none());
    if let Some(authority) = authority.filter(|it| is_readable_for_crossplane(it)) {
        let mut metadata = marks.clone();
        (metadata["namespace"], metadata["name"]) = (survey.namespace.as_str().into(), CROSSPLANES_AUTHORITY.into());
        let data =
            json!({"tls.crt": text(&authority["data"]["tls.crt"]), "tls.key": text(&authority["data"]["tls.key"])});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        steps.push(Step::new(format!("restore the Secret {CROSSPLANES_AUTHORITY}"), Action::Put(secret)));
    }
    for kind in ["ClusterRoleBinding", "ClusterRole"] {
        for own in runtime.api(&TypeRef::new(RBAC, kind)).await?.list_labelled(None, Some(IS_STANDARD)).await? {
            steps.push(Step::new(format!("delete {own:?}, which the chart brings"), Action::Delete(own)));
        }
    }
    Ok(steps)
}

/// It reads only keys like its own.
fn is_readable_for_crossplane(authority: &Object) -> bool {
    authority.secret_data().get("tls.key").is_some_and(|key| key.contains("RSA PRIVATE"))
}
