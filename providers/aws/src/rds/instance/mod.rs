//! `DBInstance`: a database of its own, a read replica, or a member of an Aurora cluster.

mod create;
mod plan;
mod spec;

use std::{sync::Arc, time::Duration};

use aws_sdk_rds::{operation::modify_db_instance::builders::ModifyDbInstanceInputBuilder as Request, types};
use corbel_api::Reason;
use corbel_provider::{
    Context, Details, Effect, Error, FieldChange, Kind, Marks, Observed, OnClaimDeletion, Password, PasswordSpec,
    Result, State,
};
use serde_json::Value;

use self::spec::{Observation, Parameters};
use super::{
    Tagging,
    attempts::{self, Subject},
    chosen_subnet_group,
    comparison::Comparison,
    copies,
    login::{self, Address},
    marks_in,
    modification::{first_accepted, upgrade_target},
    rds,
    removal::{self, Preparation},
    security_group_ids,
    source::Source,
    status, tag_map,
};
use crate::{
    connection::{Aws, Region},
    listing::find,
    tags::Wanted,
};

pub(crate) struct DbInstance;

pub(crate) struct Live {
    instance: Arc<types::DbInstance>,
    tagging: Tagging,
    requests: Vec<Request>,
    reboot: bool,
    refusal: Option<Error>,
}

impl Source for types::DbInstance {
    const NOUN: &'static str = "instance";

    fn marks(&self) -> Marks {
        login::marks_given(self.master_user_secret(), marks_in(self.tag_list()))
    }

    fn state(&self) -> State {
        status::refined_state(
            self.db_instance_status().unwrap_or_default(),
            self.endpoint().and_then(types::Endpoint::address).is_some_and(|address| !address.is_empty()),
            self.pending_modified_values().is_some_and(|queue| queue.master_user_password.is_some()),
        )
    }
}

impl Kind for DbInstance {
    const KIND: &'static str = "DBInstance";
    const CALLS_PER_POLL: u32 = 0;
    const PLURAL: &'static str = "dbinstances";
    const DESCRIPTION: &'static str = "An RDS instance: a database of its own, a read replica or an Aurora member.";
    const EFFECTS: &'static [(&'static str, Effect)] = spec::EFFECTS;
    const RULES: &'static [(&'static str, &'static str)] = spec::RULES;
    const STATEFUL: bool = true;
    const ON_CLAIM_DELETION: OnClaimDeletion = OnClaimDeletion::Snapshot;
    const PROTECTED_BY: Option<&'static str> = Some("deletionProtection");
    const FILLED_BY: Option<&'static str> = Some("restoreFrom");
    const ADOPTED_WITH: Option<&'static [&'static str]> = Some(&[
        "region",
        "engine",
        "applyImmediately",
        "allowMajorVersionUpgrade",
        "password",
        "manageMasterUserPassword",
        "skipFinalSnapshot",
        "finalSnapshotIdentifier",
        "deleteAutomatedBackups",
        "dbClusterIdentifier",
        "replicaOf",
    ]);
    const RESTORED_WITH: &'static [&'static str] =
        &["instanceClass", "multiAZ", "dbSubnetGroupName", "vpcSecurityGroupIds", "dbParameterGroupName"];
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("Status", "status"), ("Class", "instanceClass"), ("Version", "engineVersion")];

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Live;

    fn password(spec: &Parameters) -> Option<PasswordSpec> {
        spec.login.password_spec().filter(|_| spec.replica_of.is_none() && spec.db_cluster_identifier.is_none())
    }

    fn refine(change: &mut FieldChange, old: &Value, new: &Value) {
        super::preview::refine(change, old, new);
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let Some(live) = find::<types::DbInstance>(&region, cx.name, cx.max_age).await? else { return Ok(None) };
        let (status, marks) = (live.db_instance_status().unwrap_or_default(), live.marks());
        let state = status::given_trouble(status::for_new_copy(cx, live.state(), &marks), trouble(&live));
        let plan_from = |start| plan::plan(spec, &live, !marks.is_created_by_corbel(), start);
        let plan = plan_from(Comparison::default());
        let subject = Subject { region: &region, source_type: types::SourceType::DbInstance, status };
        let earlier = cx.previous.map_or(&[][..], |previous| &previous.attempts);
        let attempts = attempts::follow(cx, &subject, earlier, &plan.comparison).await?;
        let plan::Plan { mut comparison, requests, reboot } =
            attempts::without_failures(&attempts, &plan.comparison).map_or(plan, plan_from);
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let change =
            Wanted::of(cx, spec.tags.as_ref()).compare(&tag_map(live.tag_list()), managed, &mut comparison.differences);
        let final_snapshot = spec.removal.final_snapshot(cx.object, cx.name, live.dbi_resource_id(), 255);
        let subnet_group = live.db_subnet_group().and_then(|it| it.db_subnet_group_name());
        let parameter_group = live.db_parameter_groups().first().and_then(|it| it.db_parameter_group_name.clone());
        let at_provider = Observation {
            identifier: live.db_instance_identifier.clone(),
            arn: live.db_instance_arn.clone(),
            resource_id: live.dbi_resource_id.clone(),
            status: live.db_instance_status.clone(),
            address: live.endpoint().and_then(|endpoint| endpoint.address.clone()),
            port: live.endpoint().and_then(|endpoint| endpoint.port),
            engine: live.engine.clone(),
            engine_version: live.engine_version.clone(),
            instance_class: live.db_instance_class.clone(),
            allocated_storage: live.allocated_storage,
            iops: live.iops,
            multi_az: live.multi_az,
            availability_zone: live.availability_zone.clone(),
            db_subnet_group_name: chosen_subnet_group(subnet_group),
            db_parameter_group_name: parameter_group,
            vpc_security_group_ids: security_group_ids(live.vpc_security_groups()),
            master_user_secret_arn: live.master_user_secret().and_then(|secret| secret.secret_arn.clone()),
            final_snapshot_identifier: final_snapshot.filter(|_| holds_its_own_data(&live)),
            replication: replication(&live).and_then(|info| info.status.clone()),
            attempts,
            managed_tags: change.managed.clone(),
        };
        let tagging = Tagging { region, arn: live.db_instance_arn.clone().unwrap_or_default(), change };
        let live = Live { instance: live, tagging, requests, reboot, refusal: comparison.refusal };
        let observed = Observed::new(state, marks, at_provider, comparison.differences, live);
        Ok(Some(Observed { pending: comparison.pending, ..observed }))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, password: Option<&Password>) -> Result<()> {
        create::create(cx, marks, password).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let Live { instance, tagging, requests, reboot, refusal } = &observed.live;
        let region = &tagging.region;
        tagging.apply().await?;
        if *reboot {
            return region
                .call(rds(region).reboot_db_instance().db_instance_identifier(cx.name).send())
                .await
                .map(drop);
        }
        let [engine, running] = [instance.engine(), instance.engine_version()].map(Option::unwrap_or_default);
        let send = |request: Request| async move {
            let target = upgrade_target(region, engine, running, request.get_engine_version().as_deref()).await?;
            modify(cx, region, request.set_engine_version(target)).await
        };
        first_accepted(requests, refusal.as_ref(), send).await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (spec, live, region) = (&cx.parameters.removal, &observed.live.instance, &observed.live.tagging.region);
        let snapshot = &observed.at_provider.final_snapshot_identifier.clone().filter(|_| !cx.discards);
        // Growing a full volume, or swapping a broken parameter group, is what makes the final snapshot possible.
        if matches!(live.state(), State::Impaired(_))
            && let Some(repair) = snapshot.as_ref().and(observed.live.requests.last())
            && repair.get_engine_version().is_none()
        {
            return modify(cx, region, repair.clone()).await;
        }
        // A member repeats its cluster's flag, which does not protect it.
        let protected = live.deletion_protection == Some(true) && live.db_cluster_identifier.is_none();
        let unmarked_snapshot = snapshot.is_some() && live.copy_tags_to_snapshot != Some(true);
        let preparation = spec.check(cx.name, &observed.state, protected, unmarked_snapshot)?;
        if let Some(Preparation { deletion_protection, copy_tags }) = preparation {
            let request = Request::default().set_deletion_protection(deletion_protection);
            modify(cx, region, request.set_copy_tags_to_snapshot(copy_tags)).await?;
            return removal::prepared(cx.name);
        }
        spare_dependents(cx, region, live).await?;
        let request = rds(region)
            .delete_db_instance()
            .db_instance_identifier(cx.name)
            .set_skip_final_snapshot(snapshot.is_none().then_some(true))
            .set_final_db_snapshot_identifier(snapshot.clone())
            .set_delete_automated_backups(live.db_cluster_identifier.is_none().then_some(spec.erases_backups(cx)));
        region.call(request.send()).await.map(drop).map_err(|error| removal::explain(cx, error, &observed.state))
    }

    fn copy_name(cx: &Context<'_, Self>) -> Option<String> {
        cx.previous?.final_snapshot_identifier.as_ref().map(|name| name.to_lowercase())
    }

    async fn copies(cx: &Context<'_, Self>) -> Result<Vec<String>> {
        if cx.parameters.db_cluster_identifier.is_some() || cx.parameters.replica_of.is_some() {
            return Ok(Vec::new());
        }
        copies::list::<types::DbSnapshot, _>(cx, &cx.connection.region(&cx.parameters.region).await?).await
    }

    async fn delete_copy(cx: &Context<'_, Self>, name: &str) -> Result<()> {
        copies::delete::<types::DbSnapshot, _>(cx, &cx.connection.region(&cx.parameters.region).await?, name).await
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        observed.live.tagging.mark(marks).await
    }

    async fn set_password(cx: &Context<'_, Self>, observed: &Observed<Self>, password: &Password) -> Result<()> {
        let live = &observed.live.instance;
        if !holds_its_own_data(live) {
            let message = format!("{} is a replica or member, and the spec says neither; promote it first", cx.name);
            return Err(Error::stop(Reason::NotStandalone, message));
        }
        let request = Request::default()
            .master_user_password(login::checked(password, live.engine().unwrap_or_default())?)
            .set_manage_master_user_password(live.master_user_secret().map(|_| false));
        modify(cx, &observed.live.tagging.region, request).await
    }

    async fn connection_details(
        cx: &Context<'_, Self>,
        observed: &Observed<Self>,
        password: Option<&Password>,
    ) -> Result<Option<Details>> {
        let live = &observed.live.instance;
        let address = Address {
            engine: live.engine().unwrap_or_default(),
            host: observed.at_provider.address.as_deref(),
            port: observed.at_provider.port,
            username: live.master_username(),
            database: live.db_name(),
            secret: live.master_user_secret().filter(|_| observed.marks.owner == cx.marks.owner),
        };
        if cx.parameters.login.is_managed_by_aws() && live.master_user_secret.is_none() {
            return Ok(None);
        }
        address.details(&observed.live.tagging.region, password).await
    }
}

fn replication(live: &types::DbInstance) -> Option<&types::DbInstanceStatusInfo> {
    live.status_infos().iter().find(|info| info.status_type() == Some("read replication"))
}

/// What is wrong with an instance that may call itself available.
fn trouble(live: &types::DbInstance) -> Option<String> {
    let broken = replication(live).filter(|info| matches!(info.status(), Some("error" | "stopped" | "terminated")));
    let stale = broken.map(|info| {
        let [status, message] = [info.status(), info.message()].map(Option::unwrap_or_default);
        format!("not replicating ({status}), so its data is stale. {message}").trim_end().to_owned()
    });
    stale.or_else(|| status::unapplied(live.db_parameter_groups().iter().map(|group| group.parameter_apply_status())))
}

/// Replicas and members take no final snapshot. A promoted replica does.
fn holds_its_own_data(live: &types::DbInstance) -> bool {
    live.db_cluster_identifier.is_none() && live.read_replica_source_db_instance_identifier.is_none()
}

async fn modify(cx: &Context<'_, DbInstance>, region: &Region, request: Request) -> Result<()> {
    region.call(request.db_instance_identifier(cx.name).send_with(&rds(region))).await.map(drop)
}

/// AWS would promote the replicas of a deleted source, and let a protected cluster lose its writer.
async fn spare_dependents(cx: &Context<'_, DbInstance>, region: &Region, live: &types::DbInstance) -> Result<()> {
    let replicas = live.read_replica_db_instance_identifiers();
    if !replicas.is_empty() {
        let message = format!("{} is deleted once its replicas are gone or promoted: {}", cx.name, replicas.join(", "));
        return Err(Error::wait(Reason::HasReplicas, message));
    }
    let Some(name) = live.db_cluster_identifier() else { return Ok(()) };
    let cluster = find::<types::DbCluster>(region, name, Duration::ZERO).await?;
    let is_writer = |cluster: &types::DbCluster| super::cluster::writer(cluster) == live.db_instance_identifier();
    if cluster.is_some_and(|cluster| cluster.deletion_protection == Some(true) && is_writer(&cluster)) {
        let message = format!("{} is the writer of {name}, which has deletion protection; lift that first", cx.name);
        // Lifting it changes the cluster's object, which does not wake this one.
        return Err(Error::wait(Reason::DeletionProtected, message));
    }
    Ok(())
}
