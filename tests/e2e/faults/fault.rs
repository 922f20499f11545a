//! What can go wrong at the moment of one write.

use std::time::Duration;

use hyper::{Request, StatusCode};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use super::rig::Rig;
use super::wire::{Held, Target, Write};
use crate::support::Replica;

/// How long reads stay stale. It is several of Corbel's retries, and longer than a busy state of the emulated RDS.
const STALENESS: Duration = Duration::from_millis(1500);
/// More than the AWS SDK retries by itself.
const REFUSALS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    KillBefore,
    KillAfter,
    LostReply,
    /// The cache of the written kind, or RDS's description of the instance, stands still.
    StaleReads,
    /// All watches stand still, then lose their connection.
    DroppedWatches,
    /// All watches stand still, then end with 410 Gone.
    ExpiredWatches,
    /// Someone else edits the object first.
    Conflict,
    Throttling,
    ServerErrors,
    PostgresCrash,
    ApiServerRestart,
    /// The leader is stopped before it has read the reply, and another process takes its Leases.
    FrozenLeader,
}

impl Fault {
    /// The sweep tries these at every write.
    pub(super) const EVERYWHERE: [Self; 3] = [Self::KillBefore, Self::KillAfter, Self::LostReply];
    /// The sweep tries each of these at one write of each life cycle.
    pub(super) const SOMEWHERE: [Self; 9] = [
        Self::StaleReads,
        Self::DroppedWatches,
        Self::ExpiredWatches,
        Self::Conflict,
        Self::Throttling,
        Self::ServerErrors,
        Self::PostgresCrash,
        Self::ApiServerRestart,
        Self::FrozenLeader,
    ];

    pub(super) fn is_slow(self) -> bool {
        matches!(self, Self::ApiServerRestart | Self::FrozenLeader)
    }

    pub(super) fn suits(self, write: &Write) -> bool {
        match self {
            Self::StaleReads => write.subject.is_some(),
            Self::Conflict => write.guarded.is_some(),
            Self::Throttling | Self::ServerErrors => write.target != Target::Postgres,
            Self::PostgresCrash => write.target == Target::Postgres,
            _ => true,
        }
    }

    /// Returns the leader that it has frozen, if any.
    pub(super) async fn strike(self, mut held: Held, rig: &mut Rig, region: &str) -> Option<Replica> {
        let write = held.write.clone();
        match self {
            Self::KillBefore => rig.restart().await,
            Self::KillAfter => {
                held.deliver().await;
                rig.restart().await;
            }
            Self::LostReply => held.deliver().await,
            Self::StaleReads if write.target == Target::Aws => {
                let (aws, id) = (rig.sandbox.aws().in_region(region), write.subject.unwrap());
                aws.stale_reads(&id).await.unwrap();
                held.release();
                sleep(STALENESS).await;
                aws.release(&id).await.unwrap();
            }
            Self::StaleReads | Self::DroppedWatches | Self::ExpiredWatches => {
                let ends = self != Self::StaleReads;
                let stalled = if ends { Some("*".to_owned()) } else { write.subject };
                rig.wire.watches.send_modify(|watches| watches.stalled = stalled);
                held.release();
                sleep(STALENESS).await;
                rig.wire.watches.send_modify(|watches| {
                    (watches.stalled, watches.expire) = (None, self == Self::ExpiredWatches);
                    watches.epoch += u32::from(ends);
                });
            }
            Self::Conflict => {
                for value in [json!("yes"), json!(null)] {
                    let patch = json!({"metadata": {"annotations": {"example.org/touched": value}}}).to_string();
                    let request = Request::patch(write.guarded.as_ref().unwrap());
                    let request = request.header("content-type", "application/merge-patch+json").body(patch.into());
                    match rig.sandbox.cluster.client().request_text(request.unwrap()).await {
                        Err(kube::Error::Api(status)) if status.code == 404 => {}
                        touched => drop(touched.unwrap()),
                    }
                }
                held.release();
            }
            Self::Throttling | Self::ServerErrors => {
                let throttles = self == Self::Throttling;
                let status = if throttles { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::INTERNAL_SERVER_ERROR };
                rig.wire.refuse(write.target, status, REFUSALS);
                held.release();
            }
            Self::PostgresCrash => rig.crash_postgres(|| held.release()).await,
            Self::ApiServerRestart => rig.restart_api_server(|| held.release()).await,
            Self::FrozenLeader => {
                held.deliver().await;
                rig.corbel().signal(Signal::STOP);
                held.release();
                return rig.start().await;
            }
        }
        None
    }
}
