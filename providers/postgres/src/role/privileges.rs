//! Taking back what others have granted to a role that is to be dropped.
//!
//! `DROP OWNED` revokes in the name of each object's owner, and only if the admin has that one's rights. What someone
//! has passed on with a grant option can be revoked in that one's name alone.

use corbel_provider::Result;
use serde::Deserialize;

use crate::{name::Name, server::Session, tenant::Tenant};

/// The role's privileges in this database and on any database, for the kinds of object that a tenant can own.
const HELD: &str = "
    WITH object (target, owner, acl) AS (
        SELECT format('ON DATABASE %I', datname), datdba, datacl FROM pg_database
        UNION ALL
        SELECT format('ON SCHEMA %I', nspname), nspowner, nspacl FROM pg_namespace
        UNION ALL
        SELECT format('ON %s %s', CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass), relowner, relacl
        FROM pg_class WHERE relacl IS NOT NULL
        UNION ALL
        SELECT format('(%I) ON TABLE %s', attname, attrelid::regclass), relowner, attacl
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attacl IS NOT NULL AND NOT attisdropped
        UNION ALL
        SELECT format('ON ROUTINE %s', oid::regprocedure), proowner, proacl FROM pg_proc WHERE proacl IS NOT NULL
        UNION ALL
        SELECT format('ON TYPE %s', oid::regtype), typowner, typacl FROM pg_type WHERE typacl IS NOT NULL
        UNION ALL
        SELECT format('ON LARGE OBJECT %s', oid), lomowner, lomacl FROM pg_largeobject_metadata WHERE lomacl IS NOT NULL)
    SELECT pg_get_userbyid(grantor) AS grantor,
        coalesce(array_agg(DISTINCT target) FILTER (WHERE grantor <> owner), '{}') AS passed_on
    FROM object, aclexplode(acl)
    WHERE grantee = (SELECT oid FROM pg_roles WHERE rolname = $1) AND grantee <> grantor
    GROUP BY grantor";

#[derive(Deserialize)]
struct Grants {
    grantor: Name,
    /// The objects that it does not own, as `REVOKE ALL` names them, quoted by the server.
    passed_on: Vec<String>,
}

/// The statements that must come before `DROP OWNED` in the session's database. What a grantor that the admin must not
/// join has given is left for the server's refusal to name.
pub(super) async fn revocations(tenant: Tenant<'_>, session: &mut Session<'_>, role: &Name) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    for Grants { grantor, passed_on } in session.rows(HELD, &[role.as_str()]).await? {
        let Some(join) = tenant.join_grantor(session, &grantor).await? else { continue };
        statements.extend(join);
        if !passed_on.is_empty() {
            statements.push(format!("SET LOCAL ROLE {grantor}"));
            statements.extend(passed_on.iter().map(|target| format!("REVOKE ALL {target} FROM {role} CASCADE")));
            statements.push("SET LOCAL ROLE NONE".to_owned());
        }
    }
    Ok(statements)
}
