//! Comparing a spec with an instance or cluster whose changes may be waiting for the maintenance window.

use std::{collections::BTreeSet, fmt::Display};

use aws_sdk_rds::types::{CloudwatchLogsExportConfiguration, PendingCloudwatchLogsExports, VpcSecurityGroupMembership};
use corbel_api::{PendingChange, Reason};
use corbel_provider::{Differences, Effect, Error, effect_of};

use super::{
    is_default_group,
    version::{self, Move},
};

const WINDOW: &str = "the maintenance window";

/// Each method returns the value to send, if any.
#[derive(Default)]
pub(super) struct Comparison {
    pub(super) differences: Differences,
    pub(super) pending: Vec<PendingChange>,
    /// Whether changes skip the window. A queued one then still counts as a difference.
    pub(super) immediately: bool,
    /// Why a difference stays.
    pub(super) refusal: Option<Error>,
    /// The fields whose wanted value is queued.
    pub(super) accepted: BTreeSet<String>,
    /// The fields whose queued value is taken back.
    pub(super) called_off: BTreeSet<String>,
    /// The fields that RDS has failed to change, which are not asked for again.
    pub(super) failed: BTreeSet<String>,
    /// Whether something is queued that no field of the spec could name.
    pub(super) has_foreign_queue: bool,
}

/// The engine version in spec and cloud.
pub(super) struct Versions<'a> {
    pub(super) engine: &'a str,
    pub(super) wanted: Option<&'a str>,
    pub(super) running: &'a str,
    pub(super) queued: Option<&'a str>,
    pub(super) allow_major: bool,
}

impl Versions<'_> {
    fn move_from(&self, version: &str) -> Move {
        self.wanted.map_or(Move::None, |wanted| version::compare(self.engine, wanted, version))
    }

    /// Whether an upgrade is queued to a major version from which there would be no way back to the spec's.
    pub(super) fn is_called_off(&self) -> bool {
        self.queued_by_others() && self.queued.is_some_and(|queued| self.move_from(queued) == Move::Downgrade)
    }

    /// Whether an upgrade is queued that the spec does not ask for.
    pub(super) fn queued_by_others(&self) -> bool {
        self.queued.is_some() && self.move_from(self.running) == Move::None
    }

    pub(super) fn is_major_upgrade(&self) -> bool {
        self.move_from(self.running) == Move::Major
    }
}

impl Comparison {
    pub(super) fn defer(&mut self, field: &str, value: impl Display, until: &str) {
        let (field, value, until) = (field.to_owned(), value.to_string(), until.to_owned());
        self.pending.push(PendingChange { resource: None, field, value, until });
    }

    /// A field that AWS queues. Asking for the running value again takes a queued change back.
    pub(super) fn queued<T: PartialEq + Display>(
        &mut self,
        field: &str,
        wanted: Option<T>,
        running: Option<T>,
        queued: Option<T>,
    ) -> Option<T> {
        let queued = queued.filter(|queued| Some(queued) != running.as_ref());
        if let Some(value) = &queued {
            self.defer(field, value, WINDOW);
        }
        let wanted = wanted.filter(|_| !self.failed.contains(field));
        if queued.is_some() && wanted == queued {
            self.accepted.insert(field.to_owned());
        } else if queued.is_some() && wanted.is_some() && wanted == running {
            self.called_off.insert(field.to_owned());
        }
        let expected = if self.immediately && queued == wanted { running } else { queued.or(running) };
        self.differences.value(field, wanted, expected)
    }

    /// AWS changes a port at once and restarts, whatever it is told, so the change is kept back until it is asked for.
    pub(super) fn port(&mut self, wanted: Option<i32>, running: Option<i32>, may_restart: bool) -> Option<i32> {
        let wanted = wanted.filter(|wanted| running.is_some_and(|running| running != *wanted))?;
        if !may_restart {
            self.defer("port", wanted, "applyImmediately is set");
            return None;
        }
        self.differences.value("port", Some(wanted), running)
    }

    pub(super) fn version(&mut self, versions: &Versions<'_>) -> Option<String> {
        if let Some(queued) = versions.queued {
            self.defer("engineVersion", queued, WINDOW);
        }
        let (wanted, running) = (versions.wanted?, versions.running);
        let needed = versions.move_from(running);
        let is_queued = versions.queued.is_some_and(|queued| versions.move_from(queued) == Move::None);
        if versions.is_called_off() {
            self.called_off.insert("engineVersion".to_owned());
            return self.differences.value("engineVersion", Some(running), versions.queued).map(str::to_owned);
        }
        self.accepted.extend((is_queued && needed != Move::None).then(|| "engineVersion".to_owned()));
        if needed == Move::None || is_queued && !self.immediately || self.failed.contains("engineVersion") {
            return None;
        }
        self.differences.push("engineVersion", wanted, Some(running));
        self.refusal = Some(match needed {
            Move::Downgrade => {
                Error::stop(Reason::Downgrade, format!("engineVersion is {running}, and cannot go back to {wanted}"))
            }
            Move::Major if !versions.allow_major => {
                let message =
                    format!("going from {running} to {wanted} cannot be undone; set allowMajorVersionUpgrade");
                Error::stop(Reason::MajorUpgrade, message)
            }
            _ => return Some(versions.queued.filter(|_| is_queued).unwrap_or(wanted).to_owned()),
        });
        None
    }

    /// `upgrade` is the version that the same call asks for.
    pub(super) fn parameter_group(
        &mut self,
        field: &str,
        wanted: Option<&str>,
        attached: Option<&str>,
        versions: &Versions<'_>,
        upgrade: &Option<String>,
    ) -> Option<String> {
        let wanted = wanted.filter(|wanted| attached.is_none_or(|attached| !attached.eq_ignore_ascii_case(wanted)))?;
        // An upgrade moves a database from one family's default to the next by itself.
        if is_default_group(wanted) && attached.is_some_and(is_default_group) {
            return None;
        }
        // Another family's group goes with its upgrade, and AWS would refuse it alone.
        if matches!(versions.move_from(versions.running), Move::Major | Move::Downgrade) && upgrade.is_none() {
            self.defer(field, wanted, if versions.queued.is_some() { WINDOW } else { "engineVersion has changed" });
            return None;
        }
        self.differences.name(field, Some(wanted), attached)
    }

    pub(super) fn security_groups(
        &mut self,
        wanted: Option<&[String]>,
        attached: &[VpcSecurityGroupMembership],
    ) -> Option<Vec<String>> {
        let staying = attached.iter().filter(|group| group.status() != Some("removing"));
        self.differences.set("vpcSecurityGroupIds", wanted, staying.filter_map(|group| group.vpc_security_group_id()))
    }

    pub(super) fn log_exports(
        &mut self,
        wanted: Option<&[String]>,
        enabled: &[String],
        pending: Option<&PendingCloudwatchLogsExports>,
    ) -> Option<CloudwatchLogsExportConfiguration> {
        let (coming, going) = pending.map(|p| (p.log_types_to_enable(), p.log_types_to_disable())).unwrap_or_default();
        let live: Vec<String> = enabled.iter().chain(coming).filter(|log| !going.contains(log)).cloned().collect();
        let wanted = self.differences.set("enableCloudwatchLogsExports", wanted, live.iter().map(String::as_str))?;
        let only_in = |these: &[String], those: &[String]| {
            Some(these.iter().filter(|log| !those.contains(log)).cloned().collect::<Vec<_>>()).filter(|l| !l.is_empty())
        };
        let configuration = CloudwatchLogsExportConfiguration::builder()
            .set_enable_log_types(only_in(&wanted, &live))
            .set_disable_log_types(only_in(&live, &wanted));
        Some(configuration.build())
    }

    /// A snapshot's tags say which namespace may restore it.
    pub(super) fn copy_tags(&mut self, adopted: bool, copies_tags: Option<bool>) -> Option<bool> {
        self.differences.value("copyTagsToSnapshot", (!adopted).then_some(true), copies_tags)
    }

    /// AWS reports a key by its ARN. An alias cannot be resolved without KMS, so it is taken at its word.
    pub(super) fn kms_key(&mut self, field: &str, wanted: Option<&str>, arn: Option<&str>) {
        let names = |arn: &str, key: &str| key.contains("alias/") || arn == key || arn.ends_with(&format!("/{key}"));
        if let Some(key) = wanted.filter(|key| !arn.is_some_and(|arn| names(arn, key))) {
            self.differences.push(field, key, arn);
        }
    }

    /// The `ApplyImmediately` of the call. It also releases all that is queued, so a harmless edit never sets it. AWS
    /// asks for it to call a change off, which is safe once nothing else would be left in the queue.
    pub(super) fn applies_immediately(&self, effects: &[(&str, Effect)]) -> bool {
        let waits = |field: &&String| matches!(effect_of(field, effects), Some(Effect::Deferred | Effect::Disruptive));
        let mut waiting =
            self.differences.0.iter().map(|it| &it.field).filter(waits).filter(|it| !self.failed.contains(*it));
        if self.immediately {
            return waiting.next().is_some();
        }
        let queued = self.pending.iter().filter(|change| change.until == WINDOW).map(|change| &change.field);
        let starts_nothing = |field: &String| self.called_off.contains(field) || field.ends_with("ParameterGroupName");
        !self.called_off.is_empty() && !self.has_foreign_queue && waiting.chain(queued).all(starts_nothing)
    }
}
