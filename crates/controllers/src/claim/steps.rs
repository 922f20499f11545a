//! Runs the steps of a composition's `pipeline` for the planner.

use std::time::Duration;

use corbel_api::Health;
use corbel_compose::{Draft, Revised};
use corbel_crossplane::{pipeline::Stop, run_pipeline};
use corbel_runtime::Error;

use super::pass::Pass;

impl Pass<'_> {
    /// Answers the planner's need for a run. A step that cannot be run is an answer too, on which nothing is written.
    pub(super) async fn run_steps(&mut self, draft: Draft) -> Result<(), Error> {
        let revised = match self.revise(&draft).await {
            Err(error @ Error::Unavailable(_)) => return Err(error),
            result => result.unwrap_or_else(|error| Err(error.health())),
        };
        self.work.facts.steps = Some((draft, revised));
        Ok(())
    }

    async fn revise(&mut self, draft: &Draft) -> Result<Result<Revised, Health>, Error> {
        let functions = &self.controller.platform.functions;
        let steps = match &mut self.steps {
            Some(steps) => steps,
            none => none.insert(self.work.find_functions(functions).await?),
        };
        loop {
            let needs = match run_pipeline(draft, &steps.replies) {
                Ok(revised) => return Ok(Ok(revised)),
                Err(Stop::Failed(failure)) => return Ok(Err(failure.health())),
                Err(Stop::Needs(needs)) => needs,
            };
            for need in needs {
                if let Some(health) = self.work.answer_step(need, functions, steps).await? {
                    return Ok(Err(health));
                }
            }
        }
    }

    /// Logs what the steps warned of, and says how soon they want to run again.
    pub(super) fn conclude_steps(&self) -> Option<Duration> {
        let revised = self.work.facts.steps.as_ref()?.1.as_ref().ok()?;
        for warning in &revised.warnings {
            tracing::warn!(claim = ?self.claim, "{warning}");
        }
        revised.ttl.into_iter().chain(self.steps.as_ref()?.expiry).min()
    }
}
