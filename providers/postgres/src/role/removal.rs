//! Dropping roles without dropping what they own.

use corbel_api::Reason;
use corbel_provider::{Error, Result};
use serde::Deserialize;

use super::privileges::revocations;
use crate::{catalog::FoundRole, name::Name, server::Session, tenant::Tenant};

/// The databases that the role owns, or owns or holds something in. Temporary tables count until their session ends.
const TRACES: &str = "
    SELECT datname AS database, pg_get_userbyid(datdba) AS owner, has_database_privilege(d.oid, 'CONNECT') AS is_open,
        coalesce(bool_or(deptype = 'o' AND classid <> 'pg_default_acl'::regclass), false) AS owns_objects
    FROM pg_database d JOIN pg_roles r ON rolname = $1
    LEFT JOIN pg_shdepend ON dbid = d.oid AND refclassid = 'pg_authid'::regclass AND refobjid = r.oid
    WHERE datdba = r.oid OR dbid IS NOT NULL OR datname = current_database()
    GROUP BY d.oid, datname, datdba";

#[derive(Deserialize)]
struct Trace {
    database: Name,
    owner: Name,
    is_open: bool,
    owns_objects: bool,
}

/// What is to be run in one database for one role.
struct Step<'a> {
    role: &'a Name,
    database: Name,
    /// The database's owner, if the admin cannot connect without that one's rights.
    gatekeeper: Option<Name>,
    statements: Vec<String>,
}

/// Hands what the roles own to the owner of each database, and drops them. While that cannot be, they keep working.
pub(crate) async fn drop_roles(tenant: Tenant<'_>, roles: &[&FoundRole]) -> Result<()> {
    let mut session = tenant.server.session().await?;
    clean_up(tenant, &mut session, roles).await?;
    lock_out(&mut session, roles).await?;
    // The sessions may have created more before they ended.
    let steps = clean_up(tenant, &mut session, roles).await?;
    drop(session);
    for Step { role, database, gatekeeper, mut statements } in steps {
        if let Some(owner) = gatekeeper {
            let mut session = tenant.server.session().await?;
            let join = tenant.join_grantor(&mut session, &owner).await?;
            session.run(&join.unwrap_or_default()).await?;
        }
        let mut session = tenant.server.session_in(&database).await?;
        statements.splice(..0, revocations(tenant, &mut session, role).await?);
        session.run(&statements).await?;
    }
    let drops: Vec<_> = roles.iter().map(|role| format!("DROP ROLE {}", role.name)).collect();
    tenant.server.session().await?.run(&drops).await
}

/// Refuses the roles' logins, and ends their sessions.
pub(super) async fn lock_out(session: &mut Session<'_>, roles: &[&FoundRole]) -> Result<()> {
    let mut statements = Vec::new();
    for role in roles {
        statements.extend(role.join());
        statements.extend(role.login.then(|| format!("ALTER ROLE {} NOLOGIN", role.name)));
    }
    session.run(&statements).await?;
    for role in roles {
        let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1";
        session.rows::<serde::de::IgnoredAny>(end, &[role.name.as_str()]).await?;
    }
    Ok(())
}

async fn clean_up<'a>(tenant: Tenant<'_>, session: &mut Session<'_>, roles: &[&'a FoundRole]) -> Result<Vec<Step<'a>>> {
    let mut steps = Vec::new();
    for FoundRole { name, .. } in roles.iter().copied() {
        for Trace { database, owner, is_open, owns_objects } in session.rows(TRACES, &[name.as_str()]).await? {
            if owner == *name {
                let message = format!("{name} owns the database {database}, which must go or get another owner first");
                return Err(Error::wait(Reason::HasDependents, message));
            }
            let mut statements = Vec::new();
            if owns_objects {
                // Never the admin: a SECURITY DEFINER function would then run with its rights.
                let heir = tenant.role(session, &owner).await.map_err(|error| {
                    let message = format!("{name} owns objects in {database}, whose owner cannot take them: {error}");
                    Error::retry(Reason::HasDependents, message)
                })?;
                statements.extend(heir.join());
                statements.push(format!("REASSIGN OWNED BY {name} TO {owner}"));
            }
            // By now this only revokes.
            statements.push(format!("DROP OWNED BY {name}"));
            steps.push(Step { role: name, database, gatekeeper: (!is_open).then_some(owner), statements });
        }
    }
    Ok(steps)
}
