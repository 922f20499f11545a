//! `Database`.

mod closed;

use corbel_api::{Reason, naming};
use corbel_provider::{Context, Differences, Effect, Error, Kind, Marks, Observed, Password, Result, State};
use postgres_protocol::escape::escape_literal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::{FoundDatabase, FoundRole},
    comment::Comment,
    config::Postgres,
    name::{NAME_LIMIT, Name},
    server::Session,
    tenant::Tenant,
};

pub(crate) struct Database;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The database's name; derived from the object's, if omitted.
    name: Option<Name>,
    /// The role that owns it, which must be one of this namespace.
    owner: Name,
    /// The character set as PostgreSQL spells it, such as `UTF8`; the server's, if omitted.
    #[schemars(regex(pattern = "^[A-Z0-9_]{1,20}$"))]
    encoding: Option<String>,
    /// The order and classes of characters, such as `C` or `en_US.UTF-8`; the server's, if omitted.
    locale: Option<Name>,
    /// The most sessions at a time, or -1 for no limit.
    #[schemars(range(min = -1))]
    connection_limit: Option<i32>,
    /// Whether every role of the server may connect. A new database is closed to them, unlike PostgreSQL's own.
    public_access: Option<bool>,
    /// Holds up the object's deletion until this is false again.
    deletion_protection: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The database's name.
    name: String,
    /// The role that owns it.
    owner: String,
    /// Its character set.
    encoding: String,
    /// Its locale.
    locale: String,
    /// The version of the server, such as `16.4`.
    server_version: String,
}

impl Kind for Database {
    const KIND: &'static str = "Database";
    const PLURAL: &'static str = "databases";
    const DESCRIPTION: &'static str = "A database on a PostgreSQL server. One that a claim has composed is closed and kept when that is deleted; any other is dropped, with no backup.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("name", Effect::Refused),
        ("owner", Effect::InPlace),
        ("encoding", Effect::Refused),
        ("locale", Effect::Refused),
        ("connectionLimit", Effect::InPlace),
        ("publicAccess", Effect::InPlace),
        ("deletionProtection", Effect::InPlace),
    ];
    const STATEFUL: bool = true;
    const PROTECTED_BY: Option<&'static str> = Some("deletionProtection");
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("Owner", "owner")];

    type Provider = Postgres;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = FoundDatabase;

    fn external_name(parameters: &Parameters) -> Option<String> {
        parameters.name.as_ref().map(|name| name.as_str().to_owned())
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, mut session) = (cx.parameters, cx.connection.session().await?);
        let (marks, found) = match FoundDatabase::read(&mut session, &Name::new(cx.name)?).await? {
            Some(found) => (Tenant::of(cx).marks_of(&found), found),
            None if cx.object.is_deleting() => match abandoned_draft(cx, &mut session).await? {
                Some(draft) => (cx.marks.clone(), draft),
                None => return Ok(None),
            },
            None => return Ok(None),
        };
        let mut differences = Differences::default();
        differences.value("name", spec.name.as_ref().map(Name::as_str), Some(cx.name));
        differences.value("owner", Some(spec.owner.as_str()), Some(found.owner.as_str()));
        differences.value("encoding", spec.encoding.as_ref(), Some(&found.encoding));
        differences.value("locale", spec.locale.as_ref().map(Name::as_str), Some(&found.locale));
        differences.value("connectionLimit", spec.connection_limit, Some(found.connection_limit));
        differences.value("publicAccess", spec.public_access, Some(found.public_access));
        differences.value("closed", Some(false), Some(closed::was_closed(&found)));
        let state = match found.connection_limit {
            -2 => State::Broken("invalid, since dropping it was interrupted".to_owned()),
            _ if !found.allows_connections => State::Impaired("closed by ALLOW_CONNECTIONS false".to_owned()),
            _ => State::Available,
        };
        let at_provider = Observation {
            name: cx.name.to_owned(),
            owner: found.owner.as_str().to_owned(),
            encoding: found.encoding.clone(),
            locale: found.locale.clone(),
            server_version: found.server_version.clone(),
        };
        Ok(Some(Observed::new(state, marks, at_provider, differences, found)))
    }

    /// `CREATE DATABASE` cannot share a transaction with the marks. So it makes a draft that nobody can connect to,
    /// and one transaction then marks, closes and renames that.
    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, name, draft) = (cx.parameters, Name::new(cx.name)?, draft_name(cx)?);
        let mut session = cx.connection.session().await?;
        let owner = Tenant::of(cx).role(&mut session, &spec.owner).await?;
        session.run(owner.join().as_slice()).await?;
        if let Some(copy) = cx.restore_from {
            return closed::restore(&mut session, &Name::new(copy)?, &name, marks).await;
        }
        let discard = [format!("DROP DATABASE {draft}")];
        if abandoned_draft(cx, &mut session).await?.is_some() {
            session.run(&discard).await?;
        }
        let mut create = format!("CREATE DATABASE {draft} OWNER {} TEMPLATE template0", owner.name);
        create.extend(spec.encoding.as_deref().map(|encoding| format!(" ENCODING {}", escape_literal(encoding))));
        create.extend(spec.locale.as_ref().map(|locale| format!(" LOCALE {}", escape_literal(locale.as_str()))));
        session.run(&[create + " ALLOW_CONNECTIONS false"]).await?;

        let limit = spec.connection_limit.unwrap_or(-1);
        let finish = [
            Comment::default().with_marks(marks).statement(&format!("DATABASE {draft}")),
            set_public_access(&draft, spec.public_access.unwrap_or(false)),
            format!("ALTER DATABASE {draft} ALLOW_CONNECTIONS true CONNECTION LIMIT {limit}"),
            format!("ALTER DATABASE {draft} RENAME TO {name}"),
        ];
        let finished = session.run(&finish).await;
        if matches!(finished, Err(Error::Wait { .. } | Error::Stop { .. })) {
            session.run(&discard).await?;
        }
        finished
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (spec, found, name) = (cx.parameters, &observed.live, &observed.live.name);
        let mut session = cx.connection.session().await?;
        let mut statements = act_as_owner(&mut session, found).await?;
        statements
            .extend(closed::was_closed(found).then(|| closed::reopening(name, &found.comment)).into_iter().flatten());
        if spec.owner != found.owner {
            statements.extend(Tenant::of(cx).role(&mut session, &spec.owner).await?.join());
            statements.push(format!("ALTER DATABASE {name} OWNER TO {}", spec.owner));
        }
        if let Some(limit) = spec.connection_limit.filter(|limit| *limit != found.connection_limit) {
            statements.push(format!("ALTER DATABASE {name} CONNECTION LIMIT {limit}"));
        }
        if let Some(open) = spec.public_access.filter(|open| *open != found.public_access) {
            statements.push(set_public_access(name, open));
        }
        session.run(&statements).await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        refuse_if_protected(cx)?;
        drop_database(&mut cx.connection.session().await?, &observed.live).await
    }

    async fn close(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        refuse_if_protected(cx)?;
        match observed.live.name.as_str() == cx.name {
            true => closed::close(cx, &observed.live).await,
            // It is a draft, which nobody has ever connected to.
            false => drop_database(&mut cx.connection.session().await?, &observed.live).await,
        }
    }

    fn copy_name(cx: &Context<'_, Self>) -> Option<String> {
        Some(closed::name(cx))
    }

    async fn copies(cx: &Context<'_, Self>) -> Result<Vec<String>> {
        closed::list(cx).await
    }

    async fn delete_copy(cx: &Context<'_, Self>, name: &str) -> Result<()> {
        let mut session = cx.connection.session().await?;
        let Some(copy) = FoundDatabase::read(&mut session, &Name::new(name)?).await? else { return Ok(()) };
        Tenant::of(cx).role(&mut session, &copy.owner).await?;
        drop_database(&mut session, &copy).await
    }

    async fn mark(cx: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        let (found, mut session) = (&observed.live, cx.connection.session().await?);
        let mut statements = act_as_owner(&mut session, found).await?;
        let comment = found.comment.with_marks(marks);
        statements.push(comment.statement(&format!("DATABASE {}", found.name)));
        session.run(&statements).await
    }
}

fn refuse_if_protected(cx: &Context<'_, Database>) -> Result<()> {
    if cx.parameters.deletion_protection == Some(true) {
        let message = format!("{} is protected; set deletionProtection to false to have it dropped", cx.name);
        return Err(Error::stop(Reason::DeletionProtected, message));
    }
    Ok(())
}

async fn drop_database(session: &mut Session<'_>, database: &FoundDatabase) -> Result<()> {
    let join = act_as_owner(session, database).await?;
    session.run(&join).await?;
    session.run(&[format!("DROP DATABASE {} WITH (FORCE)", database.name)]).await
}

fn set_public_access(name: &Name, open: bool) -> String {
    if open {
        format!("GRANT CONNECT, TEMPORARY ON DATABASE {name} TO PUBLIC")
    } else {
        format!("REVOKE ALL ON DATABASE {name} FROM PUBLIC")
    }
}

async fn act_as_owner(session: &mut Session<'_>, database: &FoundDatabase) -> Result<Vec<String>> {
    Ok(FoundRole::read(session, &database.owner).await?.iter().filter_map(FoundRole::join).collect())
}

fn draft_name(cx: &Context<'_, Database>) -> Result<Name> {
    Name::new(&naming::derive("corbel-draft", &[cx.marks.owner.as_deref().unwrap_or_default()], NAME_LIMIT))
}

/// What a crash in the middle of [`Database::create`] has left.
async fn abandoned_draft(cx: &Context<'_, Database>, session: &mut Session<'_>) -> Result<Option<FoundDatabase>> {
    let draft = FoundDatabase::read(session, &draft_name(cx)?).await?;
    Ok(draft.filter(|draft| !draft.allows_connections && draft.comment == Comment::default()))
}
