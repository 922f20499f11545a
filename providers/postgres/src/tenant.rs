//! What an object may refer to. The admin can reach every tenant's data, so each name in a spec passes through here.

use corbel_api::Reason;
use corbel_provider::{Context, Error, Kind, Marks, Result};

use crate::{
    catalog::{FoundDatabase, FoundRole},
    config::Postgres,
    name::Name,
    server::{Server, Session},
};

/// One namespace's view of a server.
#[derive(Clone, Copy)]
pub(crate) struct Tenant<'a> {
    pub(crate) server: &'a Server,
    pub(crate) marks: &'a Marks,
    may_adopt: bool,
    is_deleting: bool,
}

impl<'a> Tenant<'a> {
    pub(crate) fn of<K: Kind<Provider = Postgres>>(cx: &Context<'a, K>) -> Self {
        Self { server: cx.connection, marks: cx.marks, may_adopt: cx.may_adopt, is_deleting: cx.object.is_deleting() }
    }

    /// A role that this tenant may give things to, and act as.
    pub(crate) async fn role(self, session: &mut Session<'_>, name: &Name) -> Result<FoundRole> {
        let role = FoundRole::read_ordinary(session, name).await?.ok_or_else(|| missing("role", name))?;
        self.check_change("role", name, &role.comment.marks())?;
        Ok(role)
    }

    /// What the admin has to run before it can take back what `name` has granted, unless it must not. That gives
    /// the tenant nothing, so the role may be another tenant's.
    pub(crate) async fn join_grantor(self, session: &mut Session<'_>, name: &Name) -> Result<Option<Vec<String>>> {
        let role = FoundRole::read(session, name).await?;
        let may_join =
            |role: &FoundRole| role.is_ordinary() && (self.may_adopt || role.comment.marks().owner.is_some());
        Ok(role.filter(|role| role.join().is_none() || may_join(role)).map(|role| Vec::from_iter(role.join())))
    }

    /// A session for reading in one of this tenant's databases, unless there is no such database.
    ///
    /// To an object that is being deleted, a database that has become someone else's is gone, with all that is in it.
    pub(crate) async fn visit(self, database: &Name) -> Result<Option<Session<'a>>> {
        let Some(found) = FoundDatabase::read(&mut self.server.session().await?, database).await? else {
            return Ok(None);
        };
        let marks = self.marks_of(&found);
        if self.is_deleting && self.check_change("database", database, &marks).is_err() {
            return Ok(None);
        }
        self.check("database", database, &marks)?;
        self.server.session_in(database).await.map(Some)
    }

    /// A session for changes in one of this tenant's databases.
    pub(crate) async fn enter(self, database: &Name) -> Result<(Session<'a>, FoundDatabase)> {
        let found = FoundDatabase::read(&mut self.server.session().await?, database).await?;
        let found = found.ok_or_else(|| missing("database", database))?;
        self.check_change("database", database, &self.marks_of(&found))?;
        Ok((self.server.session_in(database).await?, found))
    }

    /// A database's owner can write any comment on it. Only the admin can on a role, so that one counts for more.
    pub(crate) fn marks_of(self, database: &FoundDatabase) -> Marks {
        let of_owner = database.owner_comment.marks();
        let is_another_tenants = of_owner.owner.is_some() && !self.marks.same_tenant(&of_owner);
        if is_another_tenants { of_owner } else { database.comment.marks() }
    }

    fn check(self, noun: &str, name: &Name, found: &Marks) -> Result<()> {
        let why = match found.owner {
            None if !self.may_adopt => "was not created by Corbel; to use it, set allowAdoption in the provider config",
            Some(_) if !self.marks.same_tenant(found) => "belongs to another namespace or installation",
            _ => return Ok(()),
        };
        Err(Error::stop(Reason::OwnershipConflict, format!("the {noun} {name} {why}")))
    }

    fn check_change(self, noun: &str, name: &Name, found: &Marks) -> Result<()> {
        self.check(noun, name, found)?;
        if found.holder.is_some() && found.holder != self.marks.holder {
            return Err(Error::wait(Reason::HeldElsewhere, format!("another cluster holds the {noun} {name}")));
        }
        Ok(())
    }
}

/// GitOps tools apply everything at once, so it may be a moment away.
pub(crate) fn missing(noun: &str, name: &Name) -> Error {
    Error::wait(Reason::NotFound, format!("the {noun} {name} does not exist"))
}
