//! The database of a deleted claim. It is closed and renamed, so that a new one can have its name.

use corbel_api::naming;
use corbel_provider::{Context, Marks, Result};
use serde::{Deserialize, de::IgnoredAny};

use super::{Database, act_as_owner};
use crate::{
    catalog::FoundDatabase,
    comment::Comment,
    name::{NAME_LIMIT, Name},
    server::Session,
    tenant::{Tenant, missing},
};

/// In the comment of a closed database: the name that it had.
const CLOSED_AS: &str = "closedAs";

pub(super) fn was_closed(database: &FoundDatabase) -> bool {
    database.comment.get(CLOSED_AS).is_some()
}

/// The name that the object's database gets. Each incarnation has one of its own.
pub(super) fn name(cx: &Context<'_, Database>) -> String {
    naming::derive(&format!("retained-{}", cx.name), &[cx.object.uid()], NAME_LIMIT)
}

/// A database cannot be renamed while it has sessions, nor rid of them while it takes new ones.
pub(super) async fn close(cx: &Context<'_, Database>, database: &FoundDatabase) -> Result<()> {
    let (old, mut session) = (&database.name, cx.connection.session().await?);
    let mut statements = act_as_owner(&mut session, database).await?;
    statements.push(format!("ALTER DATABASE {old} ALLOW_CONNECTIONS false"));
    statements.push(database.comment.clone().with(CLOSED_AS, old.as_str()).statement(&format!("DATABASE {old}")));
    session.run(&statements).await?;
    // The rename itself ends autovacuum's sessions, which only a superuser may signal.
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1 AND usename IS NOT NULL";
    session.rows::<IgnoredAny>(end, &[old.as_str()]).await?;
    session.run(&[format!("ALTER DATABASE {old} RENAME TO {}", Name::new(&name(cx))?)]).await
}

pub(super) fn reopening(name: &Name, comment: &Comment) -> [String; 2] {
    [
        format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"),
        comment.clone().without(CLOSED_AS).statement(&format!("DATABASE {name}")),
    ]
}

pub(super) async fn restore(session: &mut Session<'_>, copy: &Name, name: &Name, marks: &Marks) -> Result<()> {
    let found = FoundDatabase::read(session, copy).await?.ok_or_else(|| missing("database", copy))?;
    let mut statements = act_as_owner(session, &found).await?;
    statements.extend(reopening(copy, &found.comment.with_marks(marks)));
    statements.push(format!("ALTER DATABASE {copy} RENAME TO {name}"));
    session.run(&statements).await
}

/// The closed databases that had the object's name and mark, the oldest first.
pub(super) async fn list(cx: &Context<'_, Database>) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Row {
        name: Name,
        comment: Comment,
    }
    let own = name(cx);
    let prefix = own.rsplit_once('-').map_or("", |(prefix, _)| prefix);
    let query = "SELECT datname AS name, shobj_description(oid, 'pg_database') AS comment FROM pg_database \
        WHERE starts_with(datname, $1) ORDER BY oid";
    let (mut session, mut names) = (cx.connection.session().await?, Vec::new());
    for row in session.rows::<Row>(query, &[prefix]).await? {
        if row.comment.get(CLOSED_AS) == Some(cx.name)
            && let Some(found) = FoundDatabase::read(&mut session, &row.name).await?
            && cx.owns(&Tenant::of(cx).marks_of(&found))
        {
            names.push(row.name.as_str().to_owned());
        }
    }
    Ok(names)
}
