//! The master user of an instance or cluster.

use aws_sdk_rds::types::MasterUserSecret;
use corbel_api::Reason;
use corbel_provider::{Details, Error, Marks, Password, PasswordSpec, Result, connection_uri};
use schemars::JsonSchema;
use serde::Deserialize;

use super::comparison::Comparison;
use crate::connection::Region;

const DEFAULT_USERNAME: &str = "dbadmin";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Login {
    /// The master user's name; `dbadmin`, if omitted.
    #[schemars(regex(pattern = "^[a-zA-Z][a-zA-Z0-9_]{0,15}$"))]
    pub(super) master_username: Option<String>,
    /// Where the master password comes from. By default Corbel generates one and keeps it in a Secret.
    pub(super) password: Option<PasswordSpec>,
    /// Has AWS keep the password in Secrets Manager and rotate it. The connection Secret follows at each poll.
    pub(super) manage_master_user_password: Option<bool>,
    /// The KMS key of the secret that AWS manages.
    pub(super) master_user_secret_kms_key_id: Option<String>,
}

impl Login {
    pub(super) fn username(&self) -> &str {
        self.master_username.as_deref().unwrap_or(DEFAULT_USERNAME)
    }

    pub(super) fn is_managed_by_aws(&self) -> bool {
        self.manage_master_user_password == Some(true)
    }

    pub(super) fn password_spec(&self) -> Option<PasswordSpec> {
        (!self.is_managed_by_aws()).then(|| self.password.clone().unwrap_or_default())
    }

    /// Whether AWS has yet to be asked to manage the password.
    pub(super) fn compare(&self, secret: Option<&MasterUserSecret>, comparison: &mut Comparison) -> bool {
        let wanted = self.is_managed_by_aws().then_some(true);
        if let Some(secret) = secret.filter(|_| self.is_managed_by_aws()) {
            let key = self.master_user_secret_kms_key_id.as_deref();
            comparison.kms_key("masterUserSecretKmsKeyId", key, secret.kms_key_id());
        }
        comparison.differences.value("manageMasterUserPassword", wanted, Some(secret.is_some())).is_some()
    }
}

/// While AWS manages the password, no version that Corbel has set is in force.
pub(super) fn marks_given(secret: Option<&MasterUserSecret>, marks: Marks) -> Marks {
    if secret.is_some() && marks.password_version.is_some() { marks.with_stale_password() } else { marks }
}

/// A given password, unless AWS would refuse it. AWS's message could quote it.
pub(super) fn checked(password: &Password, engine: &str) -> Result<String> {
    let value = password.expose();
    let allowed = |c: char| c.is_ascii_graphic() && !"/\"@'".contains(c);
    let longest = if engine == "postgres" { 128 } else { 41 };
    if (8..=longest).contains(&value.len()) && value.chars().all(allowed) {
        return Ok(value.to_owned());
    }
    let rule =
        format!("a master password has 8 to {longest} printable ASCII characters, without spaces, quotes, / or @");
    Err(Error::stop(Reason::InvalidPassword, rule))
}

/// What a connection Secret is made of.
pub(super) struct Address<'a> {
    pub(super) engine: &'a str,
    pub(super) host: Option<&'a str>,
    pub(super) port: Option<i32>,
    pub(super) username: Option<&'a str>,
    pub(super) database: Option<&'a str>,
    /// The secret that AWS manages, if this object may read it.
    pub(super) secret: Option<&'a MasterUserSecret>,
}

impl Address<'_> {
    /// Without a known password, `password` and `uri` are left out.
    pub(super) async fn details(&self, region: &Region, password: Option<&Password>) -> Result<Option<Details>> {
        let (Some(host), Some(port)) = (self.host.filter(|host| !host.is_empty()), self.port) else { return Ok(None) };
        // RDS refuses PostgreSQL's clients without TLS, and some drivers do not try it unasked.
        let (scheme, built_in, options) = if self.engine.contains("postgres") {
            ("postgresql", "postgres", "?sslmode=require")
        } else {
            ("mysql", "", "")
        };
        let (port, username) = (port.to_string(), self.username.unwrap_or_default());
        let database = self.database.filter(|name| !name.is_empty()).unwrap_or(built_in);
        let fields = [("host", host), ("port", &port), ("username", username), ("database", database)];
        let mut details: Details = fields.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let password = match (password, self.secret) {
            (Some(password), _) => password.expose().to_owned(),
            (None, Some(secret)) if secret.secret_status() == Some("creating") => return Ok(None),
            (None, Some(secret)) => managed_password(region, secret).await?,
            (None, None) => return Ok(Some(details)),
        };
        details.insert("uri".to_owned(), connection_uri(scheme, username, &password, host, &port, database) + options);
        details.insert("password".to_owned(), password);
        Ok(Some(details))
    }
}

async fn managed_password(region: &Region, secret: &MasterUserSecret) -> Result<String> {
    let arn = secret.secret_arn().unwrap_or_default();
    let request = region.client(aws_sdk_secretsmanager::Client::new).get_secret_value().secret_id(arn);
    let reply = region.call(request.send()).await?;
    let content: serde_json::Value =
        serde_json::from_str(reply.secret_string().unwrap_or_default()).unwrap_or_default();
    let password = content["password"].as_str().map(str::to_owned);
    password.ok_or_else(|| Error::retry(Reason::NoPassword, format!("the secret {arn} holds no password")))
}
