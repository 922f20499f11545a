//! A role and its twin, which take turns to get the new password.
//!
//! The twin becomes the role at login, so the role owns whatever either creates. The role's comment says which of the
//! two has the newest password, and changes in one transaction with that password.

use corbel_api::{Reason, naming};
use corbel_provider::{Differences, Error, Marks, Password, Result};
use postgres_protocol::{escape::escape_literal, password::scram_sha_256};

use super::spec::{Parameters, flag, limit};
use crate::{
    catalog::FoundRole,
    comment::Comment,
    name::{NAME_LIMIT, Name},
    server::Session,
    tenant::Tenant,
};

/// In the role's comment: the login with the newest password.
const IN_FORCE: &str = "login";
/// In the role's comment: the object that set the passwords.
const SET_BY: &str = "passwordsOf";
/// In the role's comment, while its claim is deleted: that it could log in before.
const CLOSED: &str = "closed";
/// In the twin's comment: its role.
const TWIN_OF: &str = "twinOf";

pub(crate) struct Logins {
    pub(super) role: FoundRole,
    twin_name: Name,
    twin: Twin,
}

enum Twin {
    Absent,
    Ours(FoundRole),
    /// Someone else's role has the name.
    Taken,
}

impl Logins {
    pub(super) async fn read(tenant: Tenant<'_>, session: &mut Session<'_>, name: &Name) -> Result<Option<Self>> {
        let Some(role) = FoundRole::read_ordinary(session, name).await? else { return Ok(None) };
        let twin_name = twin_name(name)?;
        let is_ours = |twin: &FoundRole| {
            // On a restored server the twin has an earlier object's marks, and goes with its role.
            let owner = twin.comment.marks().owner;
            twin.comment.get(TWIN_OF) == Some(name.as_str())
                && (owner == tenant.marks.owner || twin.member_of.contains(name))
        };
        let twin = match FoundRole::read(session, &twin_name).await? {
            None => Twin::Absent,
            Some(twin) if is_ours(&twin) => Twin::Ours(twin),
            Some(_) => Twin::Taken,
        };
        Ok(Some(Self { role, twin_name, twin }))
    }

    fn twin(&self) -> Option<&FoundRole> {
        if let Twin::Ours(twin) = &self.twin { Some(twin) } else { None }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &FoundRole> {
        self.twin().into_iter().chain([&self.role])
    }

    fn is_twins_turn(&self) -> bool {
        self.role.comment.get(IN_FORCE) == Some(self.twin_name.as_str())
    }

    pub(super) fn in_force(&self) -> &Name {
        if self.is_twins_turn() { &self.twin_name } else { &self.role.name }
    }

    /// A password is not in force if its login is gone.
    pub(super) fn marks(&self) -> Marks {
        let marks = self.role.comment.marks();
        let is_lost = marks.password_version.is_some() && self.is_twins_turn() && self.twin().is_none();
        if is_lost { marks.with_stale_password() } else { marks }
    }

    /// The statement by which [`Logins::alterations`] will know to let the role in again, if it can log in now.
    pub(super) fn note_of_closing(&self) -> Option<String> {
        let FoundRole { name, login, comment, .. } = &self.role;
        login.then(|| comment.clone().with(CLOSED, "true").statement(&format!("ROLE {name}")))
    }

    /// The statements that give the role the spec's attributes, and keep the twin like the role.
    pub(super) fn alterations(&self, spec: &Parameters, into: &mut Differences) -> Vec<String> {
        let role = &self.role;
        let alter = |name: &Name, attributes: Vec<String>| {
            (!attributes.is_empty()).then(|| format!("ALTER ROLE {name} {}", attributes.join(" ")))
        };
        let mut statements = Vec::from_iter(alter(&role.name, spec.changed_attributes(role, into)));
        statements.extend(self.all().filter_map(|login| login.keep_manageable(into)));
        let was_closed = into.value("closed", Some(false), Some(role.comment.get(CLOSED).is_some())).is_some();
        if was_closed {
            statements.push(format!("ALTER ROLE {} {}", role.name, flag("LOGIN", spec.login.unwrap_or(true))));
            statements.push(role.comment.clone().without(CLOSED).statement(&format!("ROLE {}", role.name)));
        }
        if let Some(twin) = self.twin() {
            let login = spec.login.unwrap_or(role.login || was_closed);
            let sessions = spec.connection_limit.unwrap_or(role.connection_limit);
            let login = into.value("login.alternate", Some(login), Some(twin.login)).map(|on| flag("LOGIN", on));
            let sessions = into.value("connectionLimit.alternate", Some(sessions), Some(twin.connection_limit));
            statements.extend(alter(&twin.name, login.into_iter().chain(sessions.map(limit)).collect()));
            let is_member = twin.member_of.contains(&role.name);
            let rejoin = into.value("alternateLogins.member", Some(true), Some(is_member));
            statements.extend(rejoin.map(|_| format!("GRANT {} TO {}", role.name, twin.name)));
        }
        statements
    }

    pub(super) fn set_password(&self, password: &Password, alternates: bool) -> Result<Vec<String>> {
        let (role, twin, marks) = (&self.role.name, &self.twin_name, self.role.comment.marks());
        // The passwords that came with an adopted role or a restored server are someone else's.
        let keeps_previous = alternates && self.role.comment.get(SET_BY) == Some(&setter(&marks));
        let login = if keeps_previous && !self.is_twins_turn() { twin } else { role };
        let marks = Marks { password_version: Some(password.version().to_owned()), ..marks };
        let mut statements = Vec::new();
        match &self.twin {
            Twin::Taken if login == twin => {
                let message = format!("the second login {twin} is someone else's role; set alternateLogins to false");
                return Err(Error::stop(Reason::OwnershipConflict, message));
            }
            Twin::Absent if login == twin => {
                let attributes = [flag("LOGIN", self.role.login), limit(self.role.connection_limit)].join(" ");
                statements.push(format!("CREATE ROLE {twin} {attributes} IN ROLE {role}"));
                statements.extend(self.role.join());
                statements.push(format!("ALTER ROLE {twin} SET role = {}", escape_literal(role.as_str())));
            }
            Twin::Ours(_) if !keeps_previous => statements.push(format!("ALTER ROLE {twin} PASSWORD NULL")),
            _ => {}
        }
        if login == twin {
            let owner = Marks { owner: marks.owner.clone(), ..Marks::default() };
            let comment = Comment::default().with_marks(&owner).with(TWIN_OF, role.as_str());
            statements.push(comment.statement(&format!("ROLE {twin}")));
        }
        statements.push(format!("ALTER ROLE {login} {}", password_clause(password)));
        let comment = with_password(&self.role.comment, &marks, login);
        statements.push(comment.statement(&format!("ROLE {role}")));
        Ok(statements)
    }
}

/// A role's comment once `login` has the password whose version is in `marks`.
pub(super) fn with_password(comment: &Comment, marks: &Marks, login: &Name) -> Comment {
    comment.with_marks(marks).with(IN_FORCE, login.as_str()).with(SET_BY, &setter(marks))
}

/// An object of the same name on a restored server is another setter, so the snapshot's password stops working.
fn setter(marks: &Marks) -> String {
    marks.owner.iter().chain(&marks.part_of).map(String::as_str).collect::<Vec<_>>().join("@")
}

/// The server gets a salted verifier, so no log of statements can hold the password.
pub(super) fn password_clause(password: &Password) -> String {
    format!("PASSWORD {}", escape_literal(&scram_sha_256(password.expose().as_bytes())))
}

fn twin_name(role: &Name) -> Result<Name> {
    let role = role.as_str();
    Name::new(&format!("{role}_alt"))
        .or_else(|_| Name::new(&format!("{}_alt", naming::derive(role, &[role], NAME_LIMIT - "_alt".len()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_names_have_twins_of_their_own() {
        let twin = |name: &str| twin_name(&Name::new(name).unwrap()).unwrap();
        assert_eq!(twin("app").as_str(), "app_alt");
        assert_ne!(twin(&("é".repeat(31) + "a")), twin(&("é".repeat(31) + "b")));
    }
}
