//! One pass over one package, and its status.

use std::time::Duration;

use corbel_api::{Object, Reason};
use corbel_crossplane::Conditions;
use corbel_runtime::{Error, Next, Severity, Waker};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Manager, PackageId, Trouble, cluster_wide,
    revisions::{is_active, is_established},
    runtime::Running,
    source::Source,
    store::joined,
};

/// Finalizer on a package, until none of its kinds has objects.
pub(crate) const FINALIZER: &str = "corbel.dev/package";
const POLL_FOR_NEW_IMAGES: Duration = Duration::from_secs(60);
/// The timer does not run while a machine sleeps.
const LONGEST_REST: Duration = Duration::from_secs(86_400);
const HEALTHY: &str = "HealthyPackageRevision";
const UNHEALTHY: &str = "UnhealthyPackageRevision";
const AWAITING: &str = "AwaitingActivation";

pub(super) struct Pass<'a> {
    pub(super) manager: &'a Manager,
    pub(super) waker: &'a Waker,
    pub(super) id: PackageId,
    pub(super) package: Object,
    /// The revision that the spec stands for, once that is known.
    pub(super) current: Option<String>,
    /// How soon one of its certificates is due.
    pub(super) renewal: Option<Duration>,
}

pub(super) async fn run(manager: &Manager, id: PackageId, waker: &Waker) -> Result<Next, Error> {
    let packages = &manager.packages[&id.kind];
    let Some(mut package) = packages.get(&cluster_wide(&id.name)) else {
        manager.runtime.forget_reads(waker);
        return manager.forget(&id).await.map(|()| Next::Idle);
    };
    // Also for a paused one, whose deletion would otherwise take its kinds.
    if !package.is_deleting() && !package.has_finalizer(FINALIZER) {
        manager.ensure_not_given_back().await?;
        package = packages.set_finalizer(&package, FINALIZER, true).await?;
    }
    manager.adopt(&id).await?;
    if package.is_paused() {
        let mut conditions = Conditions::of(&package, Timestamp::now());
        conditions.set(
            "Synced",
            Some(false),
            Reason::ReconcilePaused.as_str(),
            "it has the annotation crossplane.io/paused",
        );
        let status = joined([&package["status"], &json!({"conditions": conditions.into_value()})]);
        return packages.set_status(&package, status).await.map(|_| Next::Idle);
    }
    let mut pass = Pass { manager, waker, id, package, current: None, renewal: None };
    let installed = match pass.package.is_deleting() {
        true => pass.remove().await,
        // A `Function` may be there only to give an address.
        false if pass.package["spec"].is_null() => return Ok(Next::Idle),
        false => pass.install().await,
    };
    if installed.is_ok() && pass.package.is_deleting() {
        return Ok(Next::Idle);
    }
    // Whatever keeps a new revision from starting, the one that runs goes on being looked after.
    let served = pass.serve().await;
    pass.retire().await?;
    pass.report(installed, served).await
}

impl Pass<'_> {
    async fn serve(&mut self) -> Result<Option<Running>, Trouble> {
        let Some(revision) = self.serving() else { return Ok(None) };
        let (mut status, met) = (json!({}), self.require_dependencies(&revision));
        let running = self.run(&revision, &mut status).await;
        if let Err(stale @ Trouble::Cluster(Error::Conflict(_) | Error::Unavailable(_))) = running {
            return Err(stale);
        }
        let revision = self.manager.revision(self.id.kind, revision.name()).unwrap_or(revision);
        let mut conditions = Conditions::of(&revision, Timestamp::now());
        set_health(&mut conditions, "RevisionHealthy", met.as_ref().err());
        if self.id.kind.has_runtime() {
            set_health(&mut conditions, "RuntimeHealthy", running.as_ref().err());
            match running {
                Ok(Running::AwaitsActivation) => conditions.set("RuntimeActive", Some(false), AWAITING, ""),
                Ok(_) => conditions.set("RuntimeActive", Some(true), "ActiveRuntime", ""),
                Err(_) => {}
            }
        }
        status["conditions"] = conditions.into_value();
        self.manager.merge_status(self.id.kind, &revision, &status).await?;
        met.and(running).map(Some)
    }

    async fn report(
        &self,
        installed: Result<(), Trouble>,
        served: Result<Option<Running>, Trouble>,
    ) -> Result<Next, Error> {
        let poll = (self.package["spec"]["packagePullPolicy"] == "Always").then_some(POLL_FOR_NEW_IMAGES);
        let renewal = self.renewal.map(|due| due.clamp(Duration::from_secs(1), LONGEST_REST));
        let mut next = poll.into_iter().chain(renewal).min().map_or(Next::Idle, Next::After);
        for trouble in installed.as_ref().err().into_iter().chain(served.as_ref().err()) {
            match trouble {
                Trouble::Cluster(error @ (Error::Conflict(_) | Error::Unavailable(_))) => return Err(error.clone()),
                Trouble::Cluster(_) | Trouble::Lasts(_) => next = Next::Backoff,
                Trouble::Waits(_) => {}
            }
        }
        let revisions = self.manager.revisions_of(&self.id);
        let current = revisions.iter().find(|revision| Some(revision.name()) == self.current.as_deref());
        if let Some((revision, trouble)) = current.filter(|it| !is_established(it)).zip(installed.as_ref().err()) {
            let mut conditions = Conditions::of(revision, Timestamp::now());
            set_health(&mut conditions, "RevisionHealthy", Some(trouble));
            self.manager.merge_status(self.id.kind, revision, &json!({"conditions": conditions.into_value()})).await?;
        }

        let serving = self.serving();
        let mut conditions = Conditions::of(&self.package, Timestamp::now());
        conditions.remove("Synced");
        match (revisions.iter().any(is_active), current) {
            (true, _) => conditions.set("Installed", Some(true), "ActivePackageRevision", ""),
            (false, Some(_)) => conditions.set("Installed", Some(false), "InactivePackageRevision", ""),
            (false, None) => conditions.set("Installed", Some(false), "UnpackingPackage", ""),
        }
        let earlier =
            serving.as_ref().filter(|it| !self.package.is_deleting() && Some(it.name()) != self.current.as_deref());
        let meanwhile = earlier.map(|it| format!("; the revision {} stays active", it.name())).unwrap_or_default();
        let (reason, message) = match (&installed, &served) {
            (Err(trouble), _) => (UNHEALTHY, format!("{trouble}{meanwhile}")),
            (_, Err(trouble)) => (UNHEALTHY, trouble.to_string()),
            (_, Ok(None)) => (UNHEALTHY, "no revision is active; set one's spec.desiredState to Active".to_owned()),
            (_, Ok(Some(Running::AwaitsActivation))) => {
                (AWAITING, "its pod starts once one of its kinds is active".to_owned())
            }
            (_, Ok(Some(Running::WithoutPod))) => (HEALTHY, "it needs no pod".to_owned()),
            (_, Ok(Some(Running::Yes))) => (HEALTHY, String::new()),
        };
        conditions.set("Healthy", Some(reason != UNHEALTHY), reason, &message);

        let mut status = joined([&self.package["status"], &json!({"conditions": conditions.into_value()})]);
        if let Some(current) = current {
            (status["currentRevision"], status["currentIdentifier"]) =
                (current.name().into(), current["spec"]["image"].clone());
        }
        if let Ok(source) = Source::of(self.manager, &self.package["spec"]["package"]) {
            (status["resolvedPackage"], status["appliedImageConfigRefs"]) =
                (source.resolved.to_string().into(), source.applied());
        }
        let written = self.manager.packages[&self.id.kind].set_status(&self.package, without_nulls(status)).await?;
        let said =
            |package: &Object| package.condition("Healthy").map(|it| (it["reason"].clone(), it["message"].clone()));
        if next == Next::Backoff && said(&written) != said(&self.package) {
            tracing::info!(package = %self.id, "{message}");
            self.manager.runtime.event(&written, Severity::Warning, reason, &message).await;
        }
        Ok(next)
    }
}

fn set_health(conditions: &mut Conditions, condition_type: &str, trouble: Option<&Trouble>) {
    let message = trouble.map(ToString::to_string).unwrap_or_default();
    conditions.set(
        condition_type,
        Some(trouble.is_none()),
        if trouble.is_none() { HEALTHY } else { UNHEALTHY },
        &message,
    );
}

/// The server drops them, after which the stored status would never equal this one.
pub(super) fn without_nulls(mut fields: Value) -> Value {
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    fields
}
