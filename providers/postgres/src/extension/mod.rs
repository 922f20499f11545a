//! `Extension`.

mod marks;

use corbel_api::Reason;
use corbel_provider::{Context, Differences, Effect, Error, Kind, Marks, Observed, Password, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::marks::DATABASE_COMMENT;
use crate::{comment::Comment, config::Postgres, name::Name, server::Session, tenant::Tenant};

const AVAILABLE: &str = "
    SELECT version, trusted, coalesce(schema, 'public') AS schema, v.comment
    FROM pg_available_extension_versions v JOIN pg_available_extensions USING (name)
    WHERE name = $1 AND version = coalesce(nullif($2, ''), default_version)";

pub(crate) struct Extension;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Parameters {
    /// The extension, such as `pgcrypto`: a trusted one, or one of the provider config's `allowedExtensions`.
    name: Name,
    /// The database to install it in, which must be one of this namespace.
    database: Name,
    /// The schema for its objects; the one that it insists on or else `public`, if omitted.
    schema: Option<Name>,
    /// Its version; the server's default at installation, if omitted.
    version: Option<Name>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Observation {
    /// The version that is installed.
    version: String,
    /// The schema of its objects.
    schema: String,
}

#[derive(Deserialize)]
pub(crate) struct Installed {
    name: Name,
    version: String,
    schema: String,
    comment: Comment,
    database_comment: Option<String>,
}

impl Installed {
    async fn find(session: &mut Session<'_>, name: &Name) -> Result<Option<Self>> {
        let query = format!(
            "SELECT extname AS name, extversion AS version, nspname AS schema, \
                 obj_description(e.oid, 'pg_extension') AS comment, ({DATABASE_COMMENT}) AS database_comment \
             FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = $1"
        );
        session.row(&query, &[name.as_str()]).await
    }

    fn line(&self) -> Option<Comment> {
        marks::in_database(&self.name, self.database_comment.as_deref())
    }

    fn marks(&self) -> Marks {
        let own = self.comment.marks();
        self.line().filter(|_| own.owner.is_none()).map_or(own, |line| line.marks())
    }
}

#[derive(Deserialize)]
struct Available {
    version: Name,
    trusted: bool,
    schema: Name,
    comment: Comment,
}

impl Kind for Extension {
    const KIND: &'static str = "Extension";
    const PLURAL: &'static str = "extensions";
    const DESCRIPTION: &'static str = "An extension in a PostgreSQL database.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("name", Effect::Refused),
        ("database", Effect::Refused),
        ("schema", Effect::Refused),
        ("version", Effect::InPlace),
    ];
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("Version", "version")];

    type Provider = Postgres;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Installed;

    fn external_name(parameters: &Parameters) -> Option<String> {
        Some(parameters.name.as_str().to_owned())
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, name) = (cx.parameters, Name::new(cx.name)?);
        let Some(mut session) = Tenant::of(cx).visit(&spec.database).await? else { return Ok(None) };
        let Some(found) = Installed::find(&mut session, &name).await? else { return Ok(None) };
        let mut differences = Differences::default();
        differences.value("name", Some(spec.name.as_str()), Some(cx.name));
        differences.value("schema", spec.schema.as_ref().map(Name::as_str), Some(&found.schema));
        differences.value("version", spec.version.as_ref().map(Name::as_str), Some(&found.version));
        let at_provider = Observation { version: found.version.clone(), schema: found.schema.clone() };
        Ok(Some(Observed::new(State::Available, found.marks(), at_provider, differences, found)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, name) = (cx.parameters, Name::new(cx.name)?);
        let (mut session, _) = Tenant::of(cx).enter(&spec.database).await?;
        let Available { version, schema, comment, .. } = permitted(cx, &mut session, &name).await?;
        let schema = spec.schema.as_ref().unwrap_or(&schema);
        let mark = marks::storing(&name, &comment, marks);
        session.run(&[format!("CREATE EXTENSION {name} SCHEMA {schema} VERSION {version}"), mark]).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (mut session, _) = Tenant::of(cx).enter(&cx.parameters.database).await?;
        let Installed { name, comment, .. } = &observed.live;
        let version = permitted(cx, &mut session, name).await?.version;
        // An update script may write a comment of its own.
        let mark = marks::storing(name, comment, &observed.marks);
        session.run(&[format!("ALTER EXTENSION {name} UPDATE TO {version}"), mark]).await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (mut session, _) = Tenant::of(cx).enter(&cx.parameters.database).await?;
        // CASCADE would drop the columns that use its types. Those may be about to go with their database.
        let mut statements = vec![format!("DROP EXTENSION {} RESTRICT", observed.live.name)];
        statements.extend(observed.live.line().map(|_| marks::forgetting(&observed.live.name)));
        match session.run(&statements).await {
            Err(error) if *error.reason() == Reason::HasDependents => {
                Err(Error::retry(Reason::HasDependents, error.to_string()))
            }
            other => other,
        }
    }

    async fn mark(cx: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        let (mut session, _) = Tenant::of(cx).enter(&cx.parameters.database).await?;
        session.run(&[marks::storing(&observed.live.name, &observed.live.comment, marks)]).await
    }
}

/// The version that the spec asks for. A cloud's admin can install extensions that reach beyond their database.
async fn permitted(cx: &Context<'_, Extension>, session: &mut Session<'_>, name: &Name) -> Result<Available> {
    let version = cx.parameters.version.as_ref().map_or("", Name::as_str);
    let Some(available) = session.row::<Available>(AVAILABLE, &[name.as_str(), version]).await? else {
        let message = format!("the server has no extension {name} {version}");
        return Err(Error::stop(Reason::NotAvailable, message.trim_end()));
    };
    if !available.trusted && !cx.connection.config.allowed_extensions.contains(name) {
        let message = format!("{name} is not a trusted extension, and the provider config's allowedExtensions lack it");
        return Err(Error::stop(Reason::NotAllowed, message));
    }
    Ok(available)
}
