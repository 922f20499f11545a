//! A role's fields, and how they differ from the server's.

use corbel_api::Reason;
use corbel_provider::{Differences, Error, PasswordSpec, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{catalog::FoundRole, config::Config, name::Name};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.password) || !has(self.login) || self.login",
    "message": "a role that cannot log in has no password"
}]))]
pub(crate) struct Parameters {
    /// The role's name; derived from the object's, if omitted.
    pub(super) name: Option<Name>,
    /// Whether it can log in, with a password. A new role can, unless this is false.
    pub(super) login: Option<bool>,
    /// The most sessions at a time for each of its logins, or -1 for no limit.
    #[schemars(range(min = -1))]
    pub(super) connection_limit: Option<i32>,
    /// Whether it can create databases. The provider config must have `allowPrivilegedRoles`.
    create_database: Option<bool>,
    /// Whether it can create roles. The provider config must have `allowPrivilegedRoles`.
    create_role: Option<bool>,
    /// Roles of this namespace, or `grantableRoles` of the provider config, whose rights it has. Memberships that
    /// others have added are left alone.
    #[serde(default)]
    #[schemars(length(max = 64))]
    member_of: Vec<Name>,
    /// Where the password comes from. By default Corbel generates one and keeps it in a Secret.
    pub(super) password: Option<PasswordSpec>,
    /// Whether each new password goes to the other of two logins, NAME and NAME_alt, so that the previous one works
    /// until the next. That is the default for a generated password.
    alternate_logins: Option<bool>,
    /// The database that the connection Secret names; the admin's, if omitted. This grants nothing.
    pub(super) database: Option<Name>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The role's name.
    pub(super) name: String,
    /// The login that has the newest password.
    pub(super) username: Option<String>,
    /// The memberships that the spec has made.
    pub(super) managed_memberships: Vec<Name>,
    /// The major version of the server.
    pub(super) server_major_version: i32,
}

#[derive(Default)]
pub(super) struct Memberships {
    pub(super) join: Vec<Name>,
    pub(super) leave: Vec<Name>,
    /// Only such a membership is ever ended.
    pub(super) managed: Vec<Name>,
}

impl Parameters {
    pub(super) fn alternates(&self) -> bool {
        self.alternate_logins.unwrap_or_else(|| self.password.as_ref().is_none_or(|spec| spec.secret_ref.is_none()))
    }

    /// Refuses a privilege that `role` would gain, unless the config allows it.
    pub(super) fn check_privileges(&self, role: Option<&FoundRole>, config: &Config) -> Result<()> {
        let gains = self.create_database == Some(true) && !role.is_some_and(|role| role.create_database)
            || self.create_role == Some(true) && !role.is_some_and(|role| role.create_role);
        if gains && !config.allow_privileged_roles {
            let message = "createDatabase and createRole need allowPrivilegedRoles in the provider config";
            return Err(Error::stop(Reason::NotAllowed, message));
        }
        Ok(())
    }

    pub(super) fn initial_attributes(&self) -> String {
        let mut attributes = vec![flag("LOGIN", self.login.unwrap_or(true))];
        attributes.extend(self.connection_limit.map(limit));
        attributes.extend(self.create_database.filter(|on| *on).map(|on| flag("CREATEDB", on)));
        attributes.extend(self.create_role.filter(|on| *on).map(|on| flag("CREATEROLE", on)));
        attributes.join(" ")
    }

    /// Only what differs: an admin who is not a superuser may not even restate some attributes.
    pub(super) fn changed_attributes(&self, role: &FoundRole, into: &mut Differences) -> Vec<String> {
        let flags = [
            ("login", "LOGIN", self.login, role.login),
            ("createDatabase", "CREATEDB", self.create_database, role.create_database),
            ("createRole", "CREATEROLE", self.create_role, role.create_role),
        ];
        let mut changed = Vec::new();
        for (field, keyword, desired, observed) in flags {
            changed.extend(into.value(field, desired, Some(observed)).map(|on| flag(keyword, on)));
        }
        changed.extend(into.value("connectionLimit", self.connection_limit, Some(role.connection_limit)).map(limit));
        changed
    }

    pub(super) fn memberships(
        &self,
        role: &FoundRole,
        previous: Option<&Observation>,
        into: &mut Differences,
    ) -> Memberships {
        let mut memberships = Memberships::default();
        let earlier = previous.map_or(&[][..], |previous| &previous.managed_memberships);
        for group in self.member_of.iter().chain(earlier).collect::<std::collections::BTreeSet<_>>() {
            let (wanted, held) = (self.member_of.contains(group), role.member_of.contains(group));
            match into.value(&format!("memberOf.{}", group.as_str()), Some(wanted), Some(held)) {
                Some(true) => memberships.join.push(group.clone()),
                Some(false) => memberships.leave.push(group.clone()),
                None => {}
            }
            memberships.managed.extend(held.then(|| group.clone()));
        }
        memberships
    }
}

pub(super) fn flag(keyword: &str, on: bool) -> String {
    format!("{}{keyword}", if on { "" } else { "NO" })
}

pub(super) fn limit(sessions: i32) -> String {
    format!("CONNECTION LIMIT {sessions}")
}
