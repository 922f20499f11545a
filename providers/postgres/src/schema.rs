//! `Schema`.

use corbel_api::Reason;
use corbel_provider::{Context, Differences, Effect, Error, Kind, Marks, Observed, Password, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{comment::Comment, config::Postgres, name::Name, tenant::Tenant};

const QUERY: &str = "
    SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, obj_description(oid, 'pg_namespace') AS comment
    FROM pg_namespace WHERE nspname = $1";

pub(crate) struct Schema;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The schema's name; derived from the object's, if omitted.
    name: Option<Name>,
    /// The database that it is in, which must be one of this namespace.
    database: Name,
    /// The role that owns it, which must be one of this namespace; the database's owner, if omitted.
    owner: Option<Name>,
    /// Lets deletion drop what is in the schema, and whatever depends on that. Otherwise it must be empty.
    drop_contents: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Observation {
    /// The schema's name.
    name: String,
    /// The role that owns it.
    owner: String,
}

#[derive(Deserialize)]
pub(crate) struct Found {
    name: Name,
    owner: Name,
    comment: Comment,
}

impl Kind for Schema {
    const KIND: &'static str = "Schema";
    const PLURAL: &'static str = "schemas";
    const DESCRIPTION: &'static str = "A schema in a PostgreSQL database.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("name", Effect::Refused),
        ("database", Effect::Refused),
        ("owner", Effect::InPlace),
        ("dropContents", Effect::InPlace),
    ];
    const STATEFUL: bool = true;
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("Owner", "owner")];

    type Provider = Postgres;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Found;

    fn external_name(parameters: &Parameters) -> Option<String> {
        parameters.name.as_ref().map(|name| name.as_str().to_owned())
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, name) = (cx.parameters, Name::new(cx.name)?);
        let Some(mut session) = Tenant::of(cx).visit(&spec.database).await? else { return Ok(None) };
        let Some(found) = session.row::<Found>(QUERY, &[name.as_str()]).await? else { return Ok(None) };
        let mut differences = Differences::default();
        differences.value("name", spec.name.as_ref().map(Name::as_str), Some(cx.name));
        differences.value("owner", spec.owner.as_ref().map(Name::as_str), Some(found.owner.as_str()));
        let at_provider = Observation { name: cx.name.to_owned(), owner: found.owner.as_str().to_owned() };
        Ok(Some(Observed::new(State::Available, found.comment.marks(), at_provider, differences, found)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (tenant, name) = (Tenant::of(cx), Name::new(cx.name)?);
        let (mut session, database) = tenant.enter(&cx.parameters.database).await?;
        let owner = tenant.role(&mut session, cx.parameters.owner.as_ref().unwrap_or(&database.owner)).await?;
        let mut statements = Vec::from_iter(owner.join());
        statements.push(format!("CREATE SCHEMA {name} AUTHORIZATION {}", owner.name));
        statements.push(Comment::default().with_marks(marks).statement(&format!("SCHEMA {name}")));
        session.run(&statements).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (tenant, found) = (Tenant::of(cx), &observed.live);
        let (mut session, _) = tenant.enter(&cx.parameters.database).await?;
        let owner = tenant.role(&mut session, cx.parameters.owner.as_ref().unwrap_or(&found.owner)).await?;
        let mut statements = Vec::from_iter(owner.join());
        statements.push(format!("ALTER SCHEMA {} OWNER TO {}", found.name, owner.name));
        session.run(&statements).await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (mut session, _) = Tenant::of(cx).enter(&cx.parameters.database).await?;
        let reach = if cx.parameters.drop_contents == Some(true) { "CASCADE" } else { "RESTRICT" };
        session.run(&[format!("DROP SCHEMA {} {reach}", observed.live.name)]).await.map_err(|error| {
            // Its database may be about to go too, so this is tried again soon.
            let advice = || Error::retry(Reason::HasDependents, format!("{error}; empty it, or set dropContents"));
            if *error.reason() == Reason::HasDependents { advice() } else { error.clone() }
        })
    }

    async fn mark(cx: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        let (mut session, _) = Tenant::of(cx).enter(&cx.parameters.database).await?;
        let comment = observed.live.comment.with_marks(marks);
        session.run(&[comment.statement(&format!("SCHEMA {}", observed.live.name))]).await
    }
}
