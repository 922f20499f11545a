//! `DBCluster`: Aurora's storage, login and endpoints. Its members are `DBInstance`s.

mod create;
mod plan;
mod spec;

use std::sync::Arc;

use aws_sdk_rds::{operation::modify_db_cluster::builders::ModifyDbClusterInputBuilder as Request, types};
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

pub(crate) struct DbCluster;

pub(crate) struct Live {
    cluster: Arc<types::DbCluster>,
    tagging: Tagging,
    requests: Vec<Request>,
    refusal: Option<Error>,
}

impl Source for types::DbCluster {
    const NOUN: &'static str = "cluster";

    fn marks(&self) -> Marks {
        login::marks_given(self.master_user_secret(), marks_in(self.tag_list()))
    }

    fn state(&self) -> State {
        status::refined_state(
            self.status().unwrap_or_default(),
            self.endpoint().is_some_and(|address| !address.is_empty()),
            // A restored cluster may keep its new password pending until a member can apply it.
            self.pending_modified_values().is_some_and(|queue| queue.master_user_password.is_some())
                && !self.db_cluster_members().is_empty(),
        )
    }
}

impl Kind for DbCluster {
    const KIND: &'static str = "DBCluster";
    const CALLS_PER_POLL: u32 = 0;
    const PLURAL: &'static str = "dbclusters";
    const DESCRIPTION: &'static str = "An Aurora cluster. It is Ready once a DBInstance has joined it as its writer.";
    const EFFECTS: &'static [(&'static str, Effect)] = spec::EFFECTS;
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
    ]);
    const RESTORED_WITH: &'static [&'static str] =
        &["dbSubnetGroupName", "vpcSecurityGroupIds", "dbClusterParameterGroupName"];
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("Status", "status"), ("Version", "engineVersion")];

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Live;

    fn password(spec: &Parameters) -> Option<PasswordSpec> {
        spec.login.password_spec()
    }

    fn refine(change: &mut FieldChange, old: &Value, new: &Value) {
        super::preview::refine(change, old, new);
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let Some(live) = find::<types::DbCluster>(&region, cx.name, cx.max_age).await? else { return Ok(None) };
        let (status, marks) = (live.status().unwrap_or_default(), live.marks());
        let plan_from = |start| plan::plan(spec, &live, !marks.is_created_by_corbel(), start);
        let plan = plan_from(Comparison::default());
        let subject = Subject { region: &region, source_type: types::SourceType::DbCluster, status };
        let earlier = cx.previous.map_or(&[][..], |previous| &previous.attempts);
        let attempts = attempts::follow(cx, &subject, earlier, &plan.0).await?;
        let (mut comparison, requests) = attempts::without_failures(&attempts, &plan.0).map_or(plan, plan_from);
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let change =
            Wanted::of(cx, spec.tags.as_ref()).compare(&tag_map(live.tag_list()), managed, &mut comparison.differences);
        let state = state_with_writer(cx, &region, &live).await?;
        let members = live.db_cluster_members().iter().map(|member| member.db_cluster_parameter_group_status());
        let state = status::given_trouble(state, status::unapplied(members));
        // A snapshot that is being taken keeps its name.
        let taken =
            cx.previous.filter(|_| state == State::Deleting).and_then(|it| it.final_snapshot_identifier.clone());
        let final_snapshot =
            taken.or_else(|| spec.removal.final_snapshot(cx.object, cx.name, live.db_cluster_resource_id(), 63));
        let at_provider = Observation {
            identifier: live.db_cluster_identifier.clone(),
            arn: live.db_cluster_arn.clone(),
            resource_id: live.db_cluster_resource_id.clone(),
            status: live.status.clone(),
            address: live.endpoint.clone(),
            reader_address: live.reader_endpoint.clone(),
            port: live.port,
            engine_version: live.engine_version.clone(),
            writer: writer(&live).map(str::to_owned),
            db_subnet_group_name: chosen_subnet_group(live.db_subnet_group()),
            db_cluster_parameter_group_name: live.db_cluster_parameter_group.clone(),
            vpc_security_group_ids: security_group_ids(live.vpc_security_groups()),
            master_user_secret_arn: live.master_user_secret().and_then(|secret| secret.secret_arn.clone()),
            final_snapshot_identifier: final_snapshot,
            attempts,
            managed_tags: change.managed.clone(),
        };
        let tagging = Tagging { region, arn: live.db_cluster_arn.clone().unwrap_or_default(), change };
        let live = Live { cluster: live, tagging, requests, refusal: comparison.refusal };
        let observed = Observed::new(state, marks, at_provider, comparison.differences, live);
        Ok(Some(Observed { pending: comparison.pending, ..observed }))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, password: Option<&Password>) -> Result<()> {
        create::create(cx, marks, password).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let Live { cluster, tagging, requests, refusal } = &observed.live;
        let region = &tagging.region;
        tagging.apply().await?;
        let [engine, running] = [cluster.engine(), cluster.engine_version()].map(Option::unwrap_or_default);
        let send = |request: Request| async move {
            let target = upgrade_target(region, engine, running, request.get_engine_version().as_deref()).await?;
            modify(cx, region, request.set_engine_version(target)).await
        };
        first_accepted(requests, refusal.as_ref(), send).await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (spec, live, region) = (&cx.parameters.removal, &observed.live.cluster, &observed.live.tagging.region);
        let snapshot = &observed.at_provider.final_snapshot_identifier.clone().filter(|_| !cx.discards);
        let unmarked_snapshot = snapshot.is_some() && live.copy_tags_to_snapshot != Some(true);
        let protected = live.deletion_protection == Some(true);
        let preparation = spec.check(cx.name, &observed.state, protected, unmarked_snapshot)?;
        if let Some(Preparation { deletion_protection, copy_tags }) = preparation {
            let request = Request::default().set_deletion_protection(deletion_protection);
            modify(cx, region, request.set_copy_tags_to_snapshot(copy_tags)).await?;
            return removal::prepared(cx.name);
        }
        // Members are other objects' to delete.
        let members: Vec<_> = live.db_cluster_members().iter().filter_map(|one| one.db_instance_identifier()).collect();
        if !members.is_empty() {
            let message = format!("{} is deleted once its members are gone: {}", cx.name, members.join(", "));
            return Err(Error::wait(Reason::HasMembers, message));
        }
        let request = rds(region)
            .delete_db_cluster()
            .db_cluster_identifier(cx.name)
            .set_skip_final_snapshot(snapshot.is_none().then_some(true))
            .set_final_db_snapshot_identifier(snapshot.clone())
            .delete_automated_backups(spec.erases_backups(cx));
        region.call(request.send()).await.map(drop).map_err(|error| removal::explain(cx, error, &observed.state))
    }

    fn copy_name(cx: &Context<'_, Self>) -> Option<String> {
        cx.previous?.final_snapshot_identifier.as_ref().map(|name| name.to_lowercase())
    }

    async fn copies(cx: &Context<'_, Self>) -> Result<Vec<String>> {
        copies::list::<types::DbClusterSnapshot, _>(cx, &cx.connection.region(&cx.parameters.region).await?).await
    }

    async fn delete_copy(cx: &Context<'_, Self>, name: &str) -> Result<()> {
        copies::delete::<types::DbClusterSnapshot, _>(cx, &cx.connection.region(&cx.parameters.region).await?, name)
            .await
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        observed.live.tagging.mark(marks).await
    }

    async fn set_password(cx: &Context<'_, Self>, observed: &Observed<Self>, password: &Password) -> Result<()> {
        let request = Request::default()
            .master_user_password(login::checked(password, &cx.parameters.engine)?)
            .set_manage_master_user_password(observed.live.cluster.master_user_secret().map(|_| false));
        modify(cx, &observed.live.tagging.region, request).await
    }

    async fn connection_details(
        cx: &Context<'_, Self>,
        observed: &Observed<Self>,
        password: Option<&Password>,
    ) -> Result<Option<Details>> {
        let live = &observed.live.cluster;
        if cx.parameters.login.is_managed_by_aws() && live.master_user_secret.is_none() {
            return Ok(None);
        }
        let address = Address {
            engine: live.engine().unwrap_or_default(),
            host: live.endpoint(),
            port: live.port,
            username: live.master_username(),
            database: live.database_name(),
            secret: live.master_user_secret().filter(|_| observed.marks.owner == cx.marks.owner),
        };
        let mut details = address.details(&observed.live.tagging.region, password).await?;
        if let Some((details, reader)) = details.as_mut().zip(live.reader_endpoint.clone()) {
            details.insert("readerHost".to_owned(), reader);
        }
        Ok(details)
    }
}

pub(super) fn writer(cluster: &types::DbCluster) -> Option<&str> {
    cluster.db_cluster_members().iter().find(|member| member.is_cluster_writer == Some(true))?.db_instance_identifier()
}

/// A cluster calls itself available with no instance to connect to.
async fn state_with_writer(cx: &Context<'_, DbCluster>, region: &Region, live: &types::DbCluster) -> Result<State> {
    let state = status::for_new_copy(cx, live.state(), &live.marks());
    if state != State::Available {
        return Ok(state);
    }
    let instance = match writer(live) {
        Some(name) => find::<types::DbInstance>(region, name, cx.max_age).await?,
        None => None,
    };
    Ok(match instance.map(|instance| instance.state()) {
        Some(State::Available | State::Busy(_)) => State::Available,
        _ => State::Incomplete("waiting for an available writer".to_owned()),
    })
}

async fn modify(cx: &Context<'_, DbCluster>, region: &Region, request: Request) -> Result<()> {
    region.call(request.db_cluster_identifier(cx.name).send_with(&rds(region))).await.map(drop)
}
