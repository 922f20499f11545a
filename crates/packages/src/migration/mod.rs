//! Moving a cluster from Crossplane to Corbel, and back. Every step looks before it writes, so a run can be repeated.

mod back;
mod findings;
mod survey;
mod take_over;

use std::time::Duration;

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_runtime::Runtime;
use serde_json::{Value, json};

pub use self::findings::{Finding, Severity};
use self::survey::Survey;

const POLL: Duration = Duration::from_millis(250);

/// Why a migration has stopped. Running it again goes on from there.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API server refused, or is away.
    #[error("{0}")]
    Cluster(#[from] corbel_runtime::Error),
    /// Something has not happened in time.
    #[error("{0}")]
    TimedOut(String),
}

/// What stands in a migration's way, and what it would do.
pub struct Plan {
    /// The blockers first.
    pub findings: Vec<Finding>,
    /// In their order. One that is done already is left out.
    pub steps: Vec<Step>,
    /// What is left to a person afterwards.
    pub afterwards: String,
}

/// One thing to do.
pub struct Step {
    /// In words.
    pub what: String,
    action: Action,
}

enum Action {
    /// Create the object, or merge this into it.
    Put(Value),
    /// Merge this into the object, if it still exists.
    Patch(Object, Value),
    Delete(Object),
    /// Wait until no pod of this Deployment is left.
    AwaitStop(Object),
    AwaitCorbel,
}

/// The plan to take a cluster over from Crossplane.
pub async fn plan(runtime: &Runtime) -> Result<Plan, Error> {
    let survey = Survey::of(runtime).await?;
    Ok(take_over::plan(&survey, findings::of(runtime, &survey).await?))
}

/// The plan to give it back.
pub async fn plan_back(runtime: &Runtime) -> Result<Plan, Error> {
    back::plan(runtime, &Survey::of(runtime).await?).await
}

impl Step {
    fn new(what: impl Into<String>, action: Action) -> Self {
        Self { what: what.into(), action }
    }

    /// `patience` bounds a step that waits.
    pub async fn carry_out(&self, runtime: &Runtime, patience: Duration) -> Result<(), Error> {
        let until_done = async {
            loop {
                match self.try_once(runtime).await {
                    Ok(false) | Err(corbel_runtime::Error::Conflict(_)) => tokio::time::sleep(POLL).await,
                    done => return done.map(drop),
                }
            }
        };
        let late = |_| Error::TimedOut(format!("gave up after {} s: {}", patience.as_secs(), self.what));
        Ok(tokio::time::timeout(patience, until_done).await.map_err(late)??)
    }

    async fn try_once(&self, runtime: &Runtime) -> Result<bool, corbel_runtime::Error> {
        match &self.action {
            Action::Put(body) => {
                let body = Object::from(body.clone());
                let api = runtime.api(&body.type_ref()).await?;
                match api.get(&body.key()).await? {
                    Some(stored) => api.merge(&stored, body.into_value()).await?,
                    None => drop(api.post(&body).await?),
                }
            }
            Action::Patch(object, patch) => {
                let api = runtime.api(&object.type_ref()).await?;
                if let Some(stored) = api.get(&object.key()).await? {
                    api.merge(&stored, patch.clone()).await?;
                }
            }
            Action::Delete(object) => drop(runtime.api(&object.type_ref()).await?.delete(object).await?),
            Action::AwaitStop(deployment) => {
                let selector = serde::Deserialize::deserialize(&deployment["spec"]["selector"]).unwrap_or_default();
                let pods = runtime
                    .api(&TypeRef::new("v1", "Pod"))
                    .await?
                    .list(deployment.namespace(), Some(&selector))
                    .await?;
                return Ok(pods
                    .iter()
                    .all(|pod| pod["status"]["phase"] == "Failed" || pod["status"]["phase"] == "Succeeded"));
            }
            Action::AwaitCorbel => return take_over::has_corbel_taken_over(runtime).await,
        }
        Ok(true)
    }
}

/// All objects of a kind, of which a cluster that does not serve it has none.
async fn all(runtime: &Runtime, api_version: &str, kind: &str) -> Result<Vec<Object>, corbel_runtime::Error> {
    match async { runtime.api(&TypeRef::new(api_version, kind)).await?.list(None, None).await }.await {
        Err(corbel_runtime::Error::NotServed(_)) => Ok(Vec::new()),
        listed => listed,
    }
}

async fn one(runtime: &Runtime, kind: &TypeRef, key: &ObjectKey) -> Result<Option<Object>, corbel_runtime::Error> {
    match async { runtime.api(kind).await?.get(key).await }.await {
        Err(corbel_runtime::Error::NotServed(_) | corbel_runtime::Error::Invalid(_)) => Ok(None),
        found => found,
    }
}

fn annotate(object: &Object, annotations: Value) -> Action {
    Action::Patch(object.clone(), json!({"metadata": {"annotations": annotations}}))
}
