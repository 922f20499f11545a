//! What a cluster has of Crossplane and of Corbel.

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_crossplane::keys::{CORE_LEASE, GROUP, PACKAGES, USABLE_FROM};
use corbel_runtime::{Error, Runtime};
use serde_json::Value;

use super::{all, one};
use crate::{
    Kind, items,
    manager::{AUTHORITY, CLIENT, CROSSPLANES_AUTHORITY, PULLING_ACCOUNT},
    text,
};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub(super) const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
/// Annotation on the copy of Crossplane's authority: the Helm release that had it.
pub(super) const RELEASE: &str = "corbel.dev/helm-release";
/// Annotation on Crossplane's Deployments: how many replicas they had.
pub(super) const REPLICAS: &str = "corbel.dev/replicas";
pub(super) const CROSSPLANES_CLIENT: &str = "crossplane-tls-client";
const USUAL_NAMESPACE: &str = "crossplane-system";

pub(super) struct Survey {
    /// Crossplane's.
    pub(super) namespace: String,
    pub(super) core: Option<Object>,
    pub(super) rbac_manager: Option<Object>,
    pub(super) lease: Option<Object>,
    pub(super) corbels_namespace: String,
    pub(super) corbels_lease: Option<Object>,
    pub(super) corbels_manager: Option<Object>,
    pub(super) packages: Vec<Object>,
    pub(super) revisions: Vec<Object>,
    pub(super) webhooks: Vec<Object>,
    pub(super) bindings: Vec<Object>,
    /// The Secrets and ServiceAccounts in the namespace that matter.
    in_namespace: Vec<Object>,
    /// Each object that a Usage protects from outside its reach, with the namespaces of those.
    pub(super) used_from_afar: Vec<(Object, Vec<String>)>,
}

impl Survey {
    pub(super) async fn of(runtime: &Runtime) -> Result<Self, Error> {
        let (deployments, leases) =
            (all(runtime, "apps/v1", "Deployment").await?, all(runtime, "coordination.k8s.io/v1", "Lease").await?);
        let cluster_bindings = all(runtime, RBAC, "ClusterRoleBinding").await?;
        // A tenant can make look-alikes of all else, so the namespaces come from what only an administrator writes.
        let home = |binding: &str| {
            cluster_bindings.iter().find(|it| it.name() == binding)?["subjects"][0]["namespace"].as_str()
        };
        let labelled = |namespace: &str, key: &str, value: &str| {
            deployments.iter().find(|it| it.namespace() == Some(namespace) && it.label(key) == Some(value)).cloned()
        };
        let lease = |namespace: &str, name: &str| {
            leases.iter().find(|it| it.key() == ObjectKey::new(Some(namespace), name)).cloned()
        };
        let corbels_namespace = home("corbel-core").unwrap_or("corbel-system");
        let corbels_manager = labelled(corbels_namespace, "corbel.dev/deployment", "corbel-packages");
        let mut flags = corbels_manager.iter().flat_map(|manager| items(&container(manager)["args"]));
        let configured = flags.find_map(|flag| text(flag).strip_prefix("--packages-namespace="));
        let namespace = home("crossplane").or(configured).unwrap_or(USUAL_NAMESPACE);
        let crossplanes_lease = lease(namespace, CORE_LEASE);
        let mut survey = Self {
            namespace: namespace.to_owned(),
            corbels_namespace: corbels_namespace.to_owned(),
            core: labelled(namespace, "app", "crossplane"),
            rbac_manager: labelled(namespace, "app", "crossplane-rbac-manager"),
            corbels_lease: lease(corbels_namespace, "corbel-packages"),
            corbels_manager: corbels_manager.clone(),
            webhooks: all(runtime, ADMISSION, "ValidatingWebhookConfiguration").await?,
            bindings: [cluster_bindings.clone(), all(runtime, RBAC, "RoleBinding").await?].concat(),
            // Once Corbel has taken over, it decides what a Usage reaches.
            used_from_afar: if crossplanes_lease.is_some() { used_from_afar(runtime).await? } else { Vec::new() },
            packages: Vec::new(),
            revisions: Vec::new(),
            in_namespace: Vec::new(),
            lease: crossplanes_lease,
        };
        for kind in Kind::ALL {
            survey.packages.extend(all(runtime, &format!("{PACKAGES}/v1"), &kind.to_string()).await?);
            survey.revisions.extend(all(runtime, &format!("{PACKAGES}/v1"), &kind.revision_type().kind).await?);
        }
        let secrets =
            [AUTHORITY, CLIENT, CROSSPLANES_AUTHORITY, CROSSPLANES_CLIENT].map(|name| ("Secret", name.to_owned()));
        let accounts = [survey.account(), PULLING_ACCOUNT].map(|name| ("ServiceAccount", name.to_owned()));
        for (kind, name) in secrets.into_iter().chain(accounts) {
            let found =
                one(runtime, &TypeRef::new("v1", kind), &ObjectKey::new(Some(&survey.namespace), &name)).await?;
            survey.in_namespace.extend(found);
        }
        Ok(survey)
    }

    pub(super) fn local(&self, kind: &str, name: &str) -> Option<&Object> {
        self.in_namespace.iter().find(|object| object.kind() == kind && object.name() == name)
    }

    /// The name of the ServiceAccount of Crossplane's core.
    pub(super) fn account(&self) -> &str {
        self.core
            .as_ref()
            .and_then(|it| it["spec"]["template"]["spec"]["serviceAccountName"].as_str())
            .unwrap_or("crossplane")
    }

    /// The name of Crossplane's Helm release.
    pub(super) fn release(&self) -> Option<&str> {
        let recorded = || self.local("Secret", AUTHORITY)?.annotation(RELEASE);
        self.core.as_ref().and_then(|core| core.annotation(RELEASE_NAME)).or_else(recorded)
    }

    pub(super) fn is_in_release(&self, object: &Object) -> bool {
        let is_here = object.annotation("meta.helm.sh/release-namespace") == Some(&self.namespace);
        is_here && self.release().is_some() && object.annotation(RELEASE_NAME) == self.release()
    }

    pub(super) fn deployments(&self) -> impl Iterator<Item = &Object> {
        self.core.iter().chain(&self.rbac_manager)
    }
}

/// The first container of a Deployment.
pub(super) fn container(deployment: &Object) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

pub(super) fn has_flag(deployment: &Object, flag: &str) -> bool {
    items(&container(deployment)["args"]).any(|given| given == flag)
}

/// A Composition's and a definition's kinds, as they are stored.
pub(super) async fn of_crossplane(runtime: &Runtime, kind: &str) -> Result<Vec<Object>, Error> {
    all(runtime, &format!("{GROUP}/v1"), kind).await
}

async fn used_from_afar(runtime: &Runtime) -> Result<Vec<(Object, Vec<String>)>, Error> {
    let mut found: Vec<(Object, Vec<String>)> = Vec::new();
    for usage in all(runtime, "protection.crossplane.io/v1beta1", "Usage").await? {
        if usage.condition("Ready").is_none_or(|ready| ready["status"] != "True") {
            continue;
        }
        let (of, own) = (&usage["spec"]["of"], usage.namespace().unwrap_or_default());
        let namespace = of["resourceRef"]["namespace"].as_str().or(of["resourceSelector"]["namespace"].as_str());
        let key = ObjectKey::new(namespace.or(Some(own)), text(&of["resourceRef"]["name"]));
        let used = one(runtime, &TypeRef::new(text(&of["apiVersion"]), text(&of["kind"])), &key).await?;
        // Only what is in force carries over.
        let Some(used) = used.filter(|it| it.namespace() != Some(own) && it.label("crossplane.io/in-use").is_some())
        else {
            continue;
        };
        let admitted =
            used.annotation(USABLE_FROM).into_iter().flat_map(|it| it.split(',')).map(|it| it.trim().to_owned());
        let admitted: Vec<String> = admitted.collect();
        match found.iter_mut().find(|(other, _)| other.uid() == used.uid()) {
            _ if admitted.iter().any(|namespace| namespace == own) => {}
            Some((_, namespaces)) if namespaces.iter().any(|namespace| namespace == own) => {}
            Some((_, namespaces)) => namespaces.push(own.to_owned()),
            None => found.push((used, [admitted, vec![own.to_owned()]].concat())),
        }
    }
    Ok(found)
}
