//! The steps from Crossplane to Corbel. All that `helm uninstall` would take is copied before anything is stopped.

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_crossplane::keys::{CLIENT_SECRET, PACKAGES, USABLE_FROM, USAGE_POLICY};
use corbel_runtime::{Error, Runtime};
use serde_json::json;

use super::{
    Action, Finding, Plan, Step, all, annotate, one,
    survey::{ADMISSION, CROSSPLANES_CLIENT, RBAC, RELEASE, REPLICAS, Survey},
};
use crate::{
    Kind, items,
    manager::{AUTHORITY, CLIENT, CROSSPLANES_AUTHORITY, PULLING_ACCOUNT, is_active, is_adopted},
};

pub(super) fn plan(survey: &Survey, findings: Vec<Finding>) -> Plan {
    let mut steps = [certificates(survey), rights(survey)].into_iter().flatten().collect::<Vec<_>>();
    for deployment in survey.deployments().filter(|deployment| deployment["spec"]["replicas"] != 0) {
        let patch = json!({"metadata": {"annotations": {REPLICAS: deployment["spec"]["replicas"].to_string()}}, "spec": {"replicas": 0}});
        steps.push(Step::new(format!("stop {deployment:?}"), Action::Patch(deployment.clone(), patch)));
    }
    for deployment in survey.deployments().filter(|it| it["spec"]["replicas"] != 0 || survey.lease.is_some()) {
        steps.push(Step::new(
            format!("wait for the pods of {deployment:?} to end"),
            Action::AwaitStop(deployment.clone()),
        ));
    }
    let delete =
        |object: &Object, why: &str| Step::new(format!("delete {object:?}, {why}"), Action::Delete(object.clone()));
    let webhooks = |name: &'static str| survey.webhooks.iter().filter(move |it| it.name() == name);
    steps.extend(webhooks("crossplane").map(|it| delete(it, "which would refuse every edit of a definition")));
    steps.extend(survey.lease.iter().map(|it| delete(it, "at which Corbel starts")));
    // Until it is deleted, Crossplane's webhook refuses to let anything in use go, since it cannot be reached.
    let last: Vec<Step> =
        webhooks("crossplane-no-usages").map(|it| delete(it, "now that Corbel enforces Usages")).collect();
    if !steps.is_empty() || !last.is_empty() || !survey.revisions.iter().all(is_adopted) {
        steps.push(Step::new("wait for Corbel to adopt every package and to enforce Usages", Action::AwaitCorbel));
    }
    steps.extend(last);
    let afterwards = match (&survey.core, survey.release()) {
        (Some(_), Some(release)) => {
            format!("Remove Crossplane: helm uninstall {release} --namespace {}", survey.namespace)
        }
        (Some(_), None) => {
            format!("Remove Crossplane's own objects, but no CRD, and not the namespace {}", survey.namespace)
        }
        (None, _) => "Crossplane is not installed.".to_owned(),
    };
    Plan { findings, steps, afterwards }
}

fn certificates(survey: &Survey) -> Vec<Step> {
    let (namespace, mut steps) = (&survey.namespace, Vec::new());
    for (from, to) in [(CROSSPLANES_AUTHORITY, AUTHORITY), (CROSSPLANES_CLIENT, CLIENT)] {
        let Some(original) = survey.local("Secret", from).filter(|it| it["data"]["tls.crt"].is_string()) else {
            continue;
        };
        // Once Corbel has taken over, it may have renewed its own.
        let is_kept = |copy: &Object| survey.lease.is_none() || copy["data"]["tls.crt"] == original["data"]["tls.crt"];
        if survey.local("Secret", to).is_some_and(is_kept) {
            continue;
        }
        let (mut metadata, mut data) = (json!({"namespace": namespace, "name": to}), original["data"].clone());
        if to == AUTHORITY {
            data["ca.crt"] = data["tls.crt"].clone();
            metadata["annotations"] = survey.release().map_or_else(|| json!({}), |release| json!({RELEASE: release}));
        }
        let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        steps.push(Step::new(format!("copy {original:?} to {to}"), Action::Put(copy)));
    }
    let client = format!("{namespace}/{CLIENT}");
    for revision in survey.revisions.iter().filter(|it| is_active(it) && it["status"]["endpoint"].is_string()) {
        if revision.annotation(CLIENT_SECRET) != Some(&client) {
            steps.push(Step::new(
                format!("have Corbel call the pod of {revision:?}"),
                annotate(revision, json!({CLIENT_SECRET: client})),
            ));
        }
    }
    steps
}

fn rights(survey: &Survey) -> Vec<Step> {
    let (namespace, mut steps) = (&survey.namespace, Vec::new());
    let secrets =
        survey.local("ServiceAccount", survey.account()).map(|it| &it["imagePullSecrets"]).filter(|it| it.is_array());
    if let Some(secrets) = secrets.filter(|_| survey.local("ServiceAccount", PULLING_ACCOUNT).is_none()) {
        let metadata = json!({"namespace": namespace, "name": PULLING_ACCOUNT});
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata, "imagePullSecrets": secrets});
        steps.push(Step::new(
            format!("keep Crossplane's pull secrets on the ServiceAccount {PULLING_ACCOUNT}"),
            Action::Put(account),
        ));
    }
    let is_crossplanes = |binding: &&Object| {
        let is_it = |it: &serde_json::Value| {
            let home = it["namespace"].as_str().or(binding.namespace());
            it["kind"] == "ServiceAccount" && it["name"] == survey.account() && home == Some(namespace)
        };
        // The chart gathers what the release's own role gathers.
        items(&binding["subjects"]).any(is_it)
            && !(binding["roleRef"]["name"] == "crossplane" && binding.name() == "crossplane")
    };
    let corbels = &survey.corbels_namespace;
    for binding in survey.bindings.iter().filter(is_crossplanes) {
        let key = ObjectKey::new(binding.namespace(), &format!("corbel:from:{}", binding.name()));
        if survey.bindings.iter().all(|other| other.key() != key) {
            let copy = json!({
                "apiVersion": RBAC,
                "kind": binding.kind(),
                "metadata": {"namespace": key.namespace, "name": key.name},
                "roleRef": binding["roleRef"],
                "subjects": [{"kind": "ServiceAccount", "namespace": corbels, "name": "corbel-core"}],
            });
            steps.push(Step::new(
                format!("give {corbels}/corbel-core what {binding:?} gives Crossplane"),
                Action::Put(copy),
            ));
        }
    }
    for (used, namespaces) in &survey.used_from_afar {
        let namespaces = namespaces.join(",");
        steps.push(Step::new(
            format!("let the Usages in {namespaces} go on protecting {used:?}"),
            annotate(used, json!({USABLE_FROM: namespaces})),
        ));
    }
    steps
}

pub(super) async fn has_corbel_taken_over(runtime: &Runtime) -> Result<bool, Error> {
    for kind in Kind::ALL {
        let revisions = all(runtime, &format!("{PACKAGES}/v1"), &kind.revision_type().kind).await?;
        if !revisions.iter().all(is_adopted) {
            return Ok(false);
        }
    }
    let binding = TypeRef::new(ADMISSION, "ValidatingAdmissionPolicyBinding");
    Ok(one(runtime, &binding, &ObjectKey::new(None, USAGE_POLICY)).await?.is_some())
}
