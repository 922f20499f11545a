//! `Role`.

mod logins;
mod privileges;
mod removal;
mod spec;

use corbel_api::Reason;
use corbel_provider::{
    Context, Details, Differences, Effect, Error, Kind, Marks, Observed, Password, PasswordSpec, Result, State,
    connection_uri,
};

use self::{
    logins::Logins,
    spec::{Observation, Parameters},
};
use crate::{
    catalog::FoundRole,
    comment::Comment,
    config::Postgres,
    name::Name,
    server::Session,
    tenant::{Tenant, missing},
};

pub(crate) use removal::drop_roles;

pub(crate) struct Role;

impl Kind for Role {
    const KIND: &'static str = "Role";
    const PLURAL: &'static str = "roles";
    const DESCRIPTION: &'static str = "A user or group on a PostgreSQL server.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("name", Effect::Refused),
        ("login", Effect::InPlace),
        ("connectionLimit", Effect::InPlace),
        ("createDatabase", Effect::InPlace),
        ("createRole", Effect::InPlace),
        ("memberOf", Effect::InPlace),
        ("password", Effect::InPlace),
        ("alternateLogins", Effect::InPlace),
        ("database", Effect::InPlace),
    ];

    type Provider = Postgres;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Logins;

    fn external_name(parameters: &Parameters) -> Option<String> {
        parameters.name.as_ref().map(|name| name.as_str().to_owned())
    }

    fn password(parameters: &Parameters) -> Option<PasswordSpec> {
        (parameters.login != Some(false)).then(|| parameters.password.clone().unwrap_or_default())
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, mut session) = (cx.parameters, cx.connection.session().await?);
        let Some(logins) = Logins::read(Tenant::of(cx), &mut session, &Name::new(cx.name)?).await? else {
            return Ok(None);
        };
        let mut differences = Differences::default();
        differences.value("name", spec.name.as_ref().map(Name::as_str), Some(cx.name));
        let memberships = spec.memberships(&logins.role, cx.previous, &mut differences);
        logins.alterations(spec, &mut differences);
        let marks = logins.marks();
        let is_locked_out = !logins.role.login && spec.login.is_none() && marks.password_version.is_some();
        let locked_out = || State::Impaired("NOLOGIN, so its password is of no use; set login".to_owned());
        let state = if is_locked_out { locked_out() } else { State::Available };
        let at_provider = Observation {
            name: cx.name.to_owned(),
            username: logins.role.login.then(|| logins.in_force().as_str().to_owned()),
            managed_memberships: memberships.managed,
            server_major_version: logins.role.server_version,
        };
        Ok(Some(Observed::new(state, marks, at_provider, differences, logins)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, password: Option<&Password>) -> Result<()> {
        let (spec, name) = (cx.parameters, Name::new(cx.name)?);
        spec.check_privileges(None, &cx.connection.config)?;
        let mut create = format!("CREATE ROLE {name} {}", spec.initial_attributes());
        let mut comment = Comment::default().with_marks(marks);
        if let Some(password) = password {
            create = format!("{create} {}", logins::password_clause(password));
            comment = logins::with_password(&comment, marks, &name);
        }
        cx.connection.session().await?.run(&[create, comment.statement(&format!("ROLE {name}"))]).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (spec, role, unused) = (cx.parameters, &observed.live.role, &mut Differences::default());
        spec.check_privileges(Some(role), &cx.connection.config)?;
        let mut statements = observed.live.alterations(spec, unused);
        let memberships = spec.memberships(role, cx.previous, unused);
        statements.extend(memberships.leave.iter().map(|group| format!("REVOKE {group} FROM {}", role.name)));
        let mut session = cx.connection.session().await?;
        // A group that is missing must not hold up a change that takes rights away.
        session.run(&statements).await?;
        for group in &memberships.join {
            check_group(Tenant::of(cx), &mut session, group).await?;
            session.run(&[format!("GRANT {group} TO {}", role.name)]).await?;
        }
        Ok(())
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        drop_roles(Tenant::of(cx), &observed.live.all().collect::<Vec<_>>()).await
    }

    async fn close(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let mut session = cx.connection.session().await?;
        session.run(observed.live.note_of_closing().as_slice()).await?;
        removal::lock_out(&mut session, &observed.live.all().collect::<Vec<_>>()).await
    }

    async fn mark(cx: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        // Setting a password has changed the comment since it was observed.
        let (name, mut session) = (&observed.live.role.name, cx.connection.session().await?);
        let stored = FoundRole::read(&mut session, name).await?.ok_or_else(|| missing("role", name))?.comment;
        let comment = stored.with_marks(marks);
        session.run((comment != stored).then(|| comment.statement(&format!("ROLE {name}"))).as_slice()).await
    }

    async fn set_password(cx: &Context<'_, Self>, observed: &Observed<Self>, password: &Password) -> Result<()> {
        let statements = observed.live.set_password(password, cx.parameters.alternates())?;
        cx.connection.session().await?.run(&statements).await
    }

    async fn connection_details(
        cx: &Context<'_, Self>,
        observed: &Observed<Self>,
        password: Option<&Password>,
    ) -> Result<Option<Details>> {
        let (address, username) = (&cx.connection.address, observed.live.in_force().as_str());
        let database = cx.parameters.database.as_ref().unwrap_or(&address.database).as_str();
        let (host, port) = (address.host.as_str(), address.port.to_string());
        let password = password.map(Password::expose);
        // Some drivers do not try TLS unasked.
        let options = if address.uses_tls() { "?sslmode=require" } else { "?sslmode=disable" };
        let uri = password.map(|it| connection_uri("postgresql", username, it, host, &port, database) + options);
        let details = [
            ("host", Some(host)),
            ("port", Some(&port)),
            ("username", Some(username)),
            ("password", password),
            ("database", Some(database)),
            ("uri", uri.as_deref()),
            ("ca.crt", address.ca_bundle.as_deref()),
        ];
        Ok(Some(details.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned()))).collect()))
    }
}

async fn check_group(tenant: Tenant<'_>, session: &mut Session<'_>, group: &Name) -> Result<()> {
    if group.as_str() == "rds_iam" {
        let message = "rds_iam turns off the password of every member, and the admin joins the roles that it manages";
        return Err(Error::stop(Reason::Reserved, message));
    }
    if tenant.server.config.grantable_roles.contains(group) {
        return Ok(());
    }
    match tenant.role(session, group).await {
        Err(Error::Stop { reason, message }) => {
            Err(Error::stop(reason, format!("memberOf: {message}, and grantableRoles does not list it")))
        }
        other => other.map(drop),
    }
}
