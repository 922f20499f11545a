//! Sending the modify calls of an instance or cluster.

use corbel_api::Reason;
use corbel_provider::{Error, Result};

use super::{
    rds,
    version::{self, Move},
};
use crate::{connection::Region, error::needs_person};

/// Sends requests until one is accepted, so that a refusal holds up no other. `refusal` is one of our own.
pub(super) async fn first_accepted<R: Clone, F: Future<Output = Result<()>>>(
    requests: &[R],
    refusal: Option<&Error>,
    send: impl Fn(R) -> F,
) -> Result<()> {
    let mut refusal = refusal.cloned();
    for request in requests {
        match send(request.clone()).await.map_err(explain) {
            Err(error @ Error::Stop { .. }) => drop(refusal.get_or_insert(error)),
            answer => return answer,
        }
    }
    refusal.map_or(Ok(()), Err)
}

fn explain(error: Error) -> Error {
    let advice = "AWS makes a default group only for a new database. Name an empty group instead; on a claim, set \
                  settings to {}";
    match error.reason().as_str().ends_with("ParameterGroupNotFound") && error.to_string().contains("default.") {
        true => needs_person(&error, advice),
        false => error,
    }
}

/// The version to ask for. RDS would take a bare major for its default minor, which may be older than `running` allows.
pub(super) async fn upgrade_target(
    region: &Region,
    engine: &str,
    running: &str,
    wanted: Option<&str>,
) -> Result<Option<String>> {
    let Some(wanted) = wanted.filter(|wanted| version::compare(engine, wanted, running) == Move::Major) else {
        return Ok(wanted.map(str::to_owned));
    };
    let request = rds(region).describe_db_engine_versions().engine(engine).engine_version(running).include_all(true);
    let reply = region.call(request.send()).await?;
    let Some(known) = reply.db_engine_versions().first() else { return Ok(Some(wanted.to_owned())) };
    let targets: Vec<&str> = known.valid_upgrade_target().iter().filter_map(|it| it.engine_version()).collect();
    let request = rds(region).describe_db_engine_versions().engine(engine).engine_version(wanted).default_only(true);
    let usual =
        region.call(request.send()).await.ok().and_then(|reply| reply.db_engine_versions?.pop()?.engine_version);
    version::best_of(engine, wanted, usual.as_deref(), &targets).map(|target| Some(target.to_owned())).ok_or_else(
        || {
            let furthest = targets.iter().max_by_key(|target| version::numbers(target));
            let advice = furthest.map_or_else(|| "nor to any other".to_owned(), |it| format!("the furthest is {it}"));
            Error::stop(Reason::NoUpgradePath, format!("RDS has no upgrade from {running} to {wanted}; {advice}"))
        },
    )
}
