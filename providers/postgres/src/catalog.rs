//! Roles and databases, as any session of an admin who is not a superuser can read them.

use corbel_api::Reason;
use corbel_provider::{Differences, Error, Result};
use serde::Deserialize;

use crate::{comment::Comment, name::Name, server::Session};

/// From version 16 on, a role's creator is a member that can neither become the role nor use its rights.
const ROLE: &str = "
    SELECT rolname AS name, rolcanlogin AS login, rolconnlimit AS connection_limit, rolcreatedb AS create_database,
        rolcreaterole AS create_role, shobj_description(oid, 'pg_authid') AS comment,
        pg_has_role(oid, current_user, 'MEMBER') AS includes_admin,
        pg_has_role(oid, 'USAGE') AND pg_has_role(oid, CASE WHEN version < 16 THEN 'MEMBER' ELSE 'SET' END) AS is_joined,
        version < 16 AND NOT pg_has_role(oid, 'MEMBER WITH ADMIN OPTION')
            AND pg_has_role(oid, to_regrole('rds_iam')::oid, 'MEMBER') IS NOT TRUE AS lacks_admin,
        ARRAY(SELECT DISTINCT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = pg_roles.oid) AS member_of,
        version AS server_version
    FROM pg_roles, (SELECT current_setting('server_version_num')::int / 10000 AS version) server
    WHERE rolname = $1";

const DATABASE: &str = "
    SELECT datname AS name, pg_get_userbyid(datdba) AS owner, pg_encoding_to_char(encoding) AS encoding,
        datcollate AS locale, datconnlimit AS connection_limit, datallowconn AS allows_connections,
        has_database_privilege('public', oid, 'CONNECT') AS public_access,
        shobj_description(oid, 'pg_database') AS comment, shobj_description(datdba, 'pg_authid') AS owner_comment,
        split_part(current_setting('server_version'), ' ', 1) AS server_version
    FROM pg_database WHERE datname = $1";

#[derive(Deserialize)]
pub(crate) struct FoundRole {
    pub(crate) name: Name,
    pub(crate) login: bool,
    pub(crate) connection_limit: i32,
    pub(crate) create_database: bool,
    pub(crate) create_role: bool,
    pub(crate) comment: Comment,
    /// The role is the admin, a member of the admin, or a superuser.
    includes_admin: bool,
    /// The admin can act as the role.
    is_joined: bool,
    /// The admin manages the role by CREATEROLE alone, which from version 16 on is not enough. A role within `rds_iam`
    /// does not count: joining it would turn the admin's own password off.
    lacks_admin: bool,
    pub(crate) member_of: Vec<Name>,
    pub(crate) server_version: i32,
}

impl FoundRole {
    pub(crate) async fn read(session: &mut Session<'_>, name: &Name) -> Result<Option<Self>> {
        session.row(ROLE, &[name.as_str()]).await
    }

    /// Like [`FoundRole::read`], but refuses the roles that the server itself stands on.
    pub(crate) async fn read_ordinary(session: &mut Session<'_>, name: &Name) -> Result<Option<Self>> {
        let found = Self::read(session, name).await?;
        if is_system_role(name) || found.as_ref().is_some_and(|role| !role.is_ordinary()) {
            return Err(Error::stop(Reason::Reserved, format!("the role {name} belongs to the server or its admin")));
        }
        Ok(found)
    }

    pub(crate) fn is_ordinary(&self) -> bool {
        !is_system_role(&self.name) && !self.includes_admin
    }

    /// What the admin has to run before it can act as this role. Asking for ADMIN as well would be refused.
    pub(crate) fn join(&self) -> Option<String> {
        (!self.is_joined).then(|| join(&self.name))
    }

    /// What the admin has to run so that it can still manage a role of Corbel's after the server's upgrade to 16.
    pub(crate) fn keep_manageable(&self, into: &mut Differences) -> Option<String> {
        let is_due = self.lacks_admin && self.comment.marks().is_created_by_corbel();
        into.value("adminOption", Some(true), Some(!is_due)).map(|_| format!("{} WITH ADMIN OPTION", join(&self.name)))
    }
}

pub(crate) fn join(role: &Name) -> String {
    format!("GRANT {role} TO CURRENT_USER")
}

fn is_system_role(name: &Name) -> bool {
    let name = name.as_str();
    name.starts_with("pg_") || name.starts_with("rds_") || name.starts_with("rds") && name.ends_with("admin")
}

#[derive(Deserialize)]
pub(crate) struct FoundDatabase {
    pub(crate) name: Name,
    pub(crate) owner: Name,
    pub(crate) encoding: String,
    pub(crate) locale: String,
    pub(crate) connection_limit: i32,
    pub(crate) allows_connections: bool,
    pub(crate) public_access: bool,
    pub(crate) comment: Comment,
    pub(crate) owner_comment: Comment,
    pub(crate) server_version: String,
}

impl FoundDatabase {
    /// Refuses the databases that the server itself stands on.
    pub(crate) async fn read(session: &mut Session<'_>, name: &Name) -> Result<Option<Self>> {
        if ["postgres", "template0", "template1", "rdsadmin"].contains(&name.as_str()) {
            return Err(Error::stop(Reason::Reserved, format!("the database {name} belongs to the server")));
        }
        session.row(DATABASE, &[name.as_str()]).await
    }
}
