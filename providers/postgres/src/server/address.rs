//! Where a server is, and how to log in to it.

use std::{sync::Arc, time::Duration};

use corbel_provider::Details;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    config::{Config, SslMode},
    name::Name,
};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_DATABASE: &str = "postgres";

pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
    /// The admin's own database.
    pub(crate) database: Name,
    pub(crate) ca_bundle: Option<String>,
    username: String,
    password: SecretString,
    pub(super) tls: Option<MakeRustlsConnect>,
}

impl Address {
    /// The error quotes no value of the Secret.
    pub(super) fn read(config: &Config, mut secret: Details) -> Result<Self, String> {
        let mut optional = |key: &str| secret.remove(key).filter(|value| !value.trim().is_empty());
        let port = optional("port").map_or(Ok(DEFAULT_PORT), |port| port.trim().parse());
        let database = Name::new(optional("database").as_deref().map_or(DEFAULT_DATABASE, str::trim));
        let ca_bundle = config.ca_bundle.clone().or(optional("ca.crt"));
        let mut required = |key: &str| optional(key).ok_or_else(|| format!("the key {key:?} is missing or empty"));
        let host = required("host")?.trim().to_owned();
        // The driver takes a path for a socket, which would be one on the controller's own machine.
        if !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c)) {
            return Err("host must be a DNS name or an IP address".to_owned());
        }
        let is_plain = config.ssl_mode == Some(SslMode::Disable);
        Ok(Self {
            host,
            port: port.map_err(|_| "port must be a number up to 65535")?,
            database: database.map_err(|_| "database must be a name of at most 63 bytes")?,
            username: required("username")?.trim().to_owned(),
            password: required("password")?.into(),
            tls: if is_plain { None } else { Some(verifier(ca_bundle.as_deref())?) },
            ca_bundle,
        })
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub(super) fn login(&self, database: &Name) -> tokio_postgres::Config {
        use tokio_postgres::config::SslMode::{Disable, Require};
        let mut login = tokio_postgres::Config::new();
        login
            .host(&self.host)
            .port(self.port)
            .dbname(database.as_str())
            .user(&self.username)
            .password(self.password.expose_secret())
            .ssl_mode(if self.uses_tls() { Require } else { Disable })
            .application_name("corbel")
            .keepalives_idle(Duration::from_secs(30));
        login
    }
}

fn verifier(ca_bundle: Option<&str>) -> Result<MakeRustlsConnect, String> {
    let certificates = match ca_bundle {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).filter_map(Result::ok).collect(),
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err("there is no certificate to trust; caBundle must hold the server's authority, as PEM".to_owned());
    }
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn read(mut config: Value, key: &str, value: &str) -> Result<Address, String> {
        config["connectionSecretRef"] = json!({"name": "admin"});
        let mut secret = json!({"host": "db.example.org\n", "username": "admin", "password": " p "});
        secret[key] = value.into();
        Address::read(&from_value(config).unwrap(), from_value(secret).unwrap())
    }

    #[test]
    fn port_and_database_have_defaults_and_a_password_is_taken_as_it_is() {
        let address = read(json!({"sslMode": "disable"}), "port", "").unwrap();
        assert_eq!((&*address.host, address.port, address.database.as_str()), ("db.example.org", 5432, "postgres"));
        assert_eq!(address.password.expose_secret(), " p ");
    }

    #[test]
    fn a_wrong_key_is_named_and_not_quoted() {
        for (key, value) in [("host", "/some/folder"), ("port", "99999"), ("password", ""), ("username", "")] {
            let error = read(json!({"sslMode": "disable"}), key, value).err().unwrap();
            assert!(error.contains(key) && (value.is_empty() || !error.contains(value)), "{error}");
        }
    }

    #[test]
    fn a_bundle_without_a_certificate_does_not_fall_back_to_the_system() {
        assert!(read(json!({"caBundle": "oops"}), "port", "").err().unwrap().contains("caBundle"));
    }
}
