//! `Grant`.
//!
//! A privilege cannot carry marks, and the server does not count how often it was granted. So each Grant has a role of
//! its own, the *carrier*, which gets the privileges and has the grantee as a member. Grants can then overlap, and
//! none takes away what another, or a person, has given.

mod plan;
mod spec;

use corbel_api::Reason;
use corbel_provider::{Context, Differences, Effect, Error, Kind, Marks, Observed, Password, Result, State};

use self::{
    plan::Plan,
    spec::{Observation, Parameters},
};
use crate::{catalog::FoundRole, comment::Comment, config::Postgres, name::Name, role::drop_roles, tenant::Tenant};

pub(crate) struct Grant;

impl Kind for Grant {
    const KIND: &'static str = "Grant";
    const PLURAL: &'static str = "grants";
    const DESCRIPTION: &'static str = "Privileges of one role in one PostgreSQL database.";
    const EFFECTS: &'static [(&'static str, Effect)] =
        &[("role", Effect::Refused), ("database", Effect::Refused), ("rules", Effect::InPlace)];

    type Provider = Postgres;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = FoundRole;

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, name, mut session) = (cx.parameters, Name::new(cx.name)?, cx.connection.session().await?);
        let Some(carrier) = FoundRole::read_ordinary(&mut session, &name).await? else { return Ok(None) };
        let grantee = FoundRole::read(&mut session, &spec.role).await?;
        drop(session);
        let marks = carrier.comment.marks();
        if carrier.login && marks.owner.is_none() {
            let message = format!("{name} is a user, not the carrier of a Grant");
            return Err(Error::stop(Reason::OwnershipConflict, message));
        }

        let mut differences = Differences::default();
        let is_member = grantee.is_some_and(|grantee| grantee.member_of.contains(&name));
        differences.value("rules.membership", Some(true), Some(is_member));
        carrier.keep_manageable(&mut differences);
        let state = match Tenant::of(cx).visit(&spec.database).await? {
            None => State::Unavailable(format!("waiting for the database {}", spec.database)),
            Some(mut session) => {
                let plan = Plan::read(&mut session, &carrier, &spec.rules).await?;
                plan.describe(&mut differences);
                plan.awaited.map_or(State::Available, |what| State::Incomplete(format!("waiting for {what}")))
            }
        };
        let at_provider = Observation { carrier: cx.name.to_owned() };
        Ok(Some(Observed::new(state, marks, at_provider, differences, carrier)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (tenant, name) = (Tenant::of(cx), Name::new(cx.name)?);
        let (mut session, _) = tenant.enter(&cx.parameters.database).await?;
        let grantee = tenant.role(&mut session, &cx.parameters.role).await?;
        let mark = Comment::default().with_marks(marks).statement(&format!("ROLE {name}"));
        session.run(&[format!("CREATE ROLE {name} NOLOGIN ROLE {}", grantee.name), mark]).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (spec, tenant, carrier) = (cx.parameters, Tenant::of(cx), &observed.live.name);
        let (mut session, _) = tenant.enter(&spec.database).await?;
        let plan = Plan::read(&mut session, &observed.live, &spec.rules).await?;
        // What is taken away does not wait for what cannot be given yet.
        session.run(&plan.revocations(carrier)).await?;

        let grantee = tenant.role(&mut session, &spec.role).await?;
        let mut statements = Vec::from_iter(observed.live.keep_manageable(&mut Differences::default()));
        statements.extend((!grantee.member_of.contains(carrier)).then(|| format!("GRANT {carrier} TO {}", spec.role)));
        for creator in plan.creators() {
            statements.extend(tenant.role(&mut session, creator).await?.join());
        }
        for (owner, target) in plan.distant_owners() {
            let owner = tenant.role(&mut session, owner).await.map_err(|error| match error {
                Error::Stop { reason, message } => Error::stop(reason, format!("cannot grant on {target}: {message}")),
                passing => passing,
            })?;
            statements.extend(owner.join());
        }
        statements.extend(plan.grants(carrier));
        session.run(&statements).await?;

        // A grantor without the right gets only a warning.
        match Plan::read(&mut session, &observed.live, &spec.rules).await?.unchanged_since(&plan) {
            Some(what) => {
                Err(Error::stop(Reason::PermissionDenied, format!("the admin has no right to change {what}")))
            }
            None => Ok(()),
        }
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        drop_roles(Tenant::of(cx), &[&observed.live]).await
    }

    async fn mark(cx: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        let comment = observed.live.comment.with_marks(marks);
        cx.connection.session().await?.run(&[comment.statement(&format!("ROLE {}", observed.live.name))]).await
    }
}
