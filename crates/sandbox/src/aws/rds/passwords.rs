//! The master user and its password, given or managed in Secrets Manager.

use serde_json::json;
use xmltree::Element;

use super::engines::Version;
use super::{Kind, Rds};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;
use crate::state::random_token;

const RESERVED_IN_POSTGRES: [&str; 6] = ["admin", "user", "public", "select", "table", "rds_superuser"];

pub(super) fn check_username(version: &Version, name: &str) -> Answer {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    Refusal::value("Invalid master user name").when(!is_word || name.len() > 16)?;
    let is_reserved = name == "rdsadmin"
        || version.is_postgres() && (RESERVED_IN_POSTGRES.contains(&name) || name.starts_with("pg_"));
    Refusal::value(format!("MasterUsername {name} cannot be used as it is a reserved word used by the engine"))
        .when(is_reserved)
}

/// Checks a create, for which `current` is empty, or a modify.
pub(super) fn check(kind: Kind, version: &Version, current: &Element, params: &Params) -> Answer {
    let was_managed = current.at("MasterUserSecret").is_some();
    let is_managed = params.get("ManageMasterUserPassword").map_or(was_managed, |value| value == "true");
    Refusal::combination(
        "The master user password can be rotated only if RDS manages it, and only with ApplyImmediately.",
    )
    .when(params.is("RotateMasterUserPassword") && !(was_managed && is_managed && params.is("ApplyImmediately")))?;
    Refusal::combination("MasterUserSecretKmsKeyId can be set only when ManageMasterUserPassword is turned on.")
        .when(params.has("MasterUserSecretKmsKeyId") && (was_managed || !is_managed))?;
    let Some(password) = params.get("MasterUserPassword") else {
        let needs_one = !is_managed && (was_managed || current.children.is_empty());
        return Refusal::value("The parameter MasterUserPassword must be provided and must not be blank.")
            .when(needs_one);
    };
    Refusal::combination("You can't specify MasterUserPassword when RDS manages the master user password.")
        .when(is_managed)?;
    let longest = if kind == Kind::Instance && version.is_postgres() { 128 } else { 41 };
    let is_legal = (8..=longest).contains(&password.len())
        && password.chars().all(|c| c.is_ascii_graphic() && !"/\"@'".contains(c));
    Refusal::value(format!(
        "The parameter MasterUserPassword is not a valid password. It must be 8 to {longest} printable ASCII characters besides '/', '@', quotes and space."
    ))
    .when(!is_legal)
}

impl Rds {
    /// Stores a new password in a database's managed secret, where moto puts the same made-up login for all. The
    /// secret gets the database's tags.
    pub(super) async fn renew_managed_password(&self, database: &Element) -> Answer<String> {
        let password = random_token(28);
        let login = json!({"username": database.text("MasterUsername"), "password": password});
        let input = json!({
            "SecretId": database.text("MasterUserSecret/SecretArn"),
            "SecretString": login.to_string(),
            "ClientRequestToken": random_token(32),
        });
        self.moto.json("secretsmanager", "PutSecretValue", input).await?;
        let tags = database.items("TagList").map(|tag| json!({"Key": tag.text("Key"), "Value": tag.text("Value")}));
        let input = json!({"SecretId": database.text("MasterUserSecret/SecretArn"), "Tags": tags.collect::<Vec<_>>()});
        self.moto.json("secretsmanager", "TagResource", input).await?;
        Ok(password)
    }
}
