//! The sandbox's certificate authority.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};

use crate::StateDir;
use crate::state::{private_dir, write_private};

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub(crate) folder: PathBuf,
    /// In PEM.
    pub(crate) certificate: String,
}

/// A certificate and its key, in PEM.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

impl Identity {
    /// Writes `NAME.crt` and `NAME.key`, and returns their paths.
    pub(crate) fn write(&self, folder: &Path, name: &str) -> Result<[PathBuf; 2]> {
        let paths = ["crt", "key"].map(|extension| folder.join(name).with_extension(extension));
        write_private(&paths[0], &self.certificate)?;
        write_private(&paths[1], &self.key)?;
        Ok(paths)
    }
}

impl Authority {
    /// The folder's authority, made at the first start.
    pub(crate) fn open(dir: &StateDir) -> Result<Self> {
        let folder = dir.path().join("pki");
        private_dir(&folder)?;
        let key = stored_key(&folder.join("ca.key"))?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Corbel sandbox");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        if !dir.ca_certificate().exists() {
            write_private(&dir.ca_certificate(), &params.self_signed(&key)?.pem())?;
        }
        let certificate = fs::read_to_string(dir.ca_certificate())?;
        Ok(Self { issuer: Issuer::new(params, key), folder, certificate })
    }

    /// For a server that answers at `host`, which is an IP address.
    pub(crate) fn server(&self, name: &str, host: &str) -> Result<Identity> {
        let mut params = CertificateParams::new([host.to_owned(), "localhost".to_owned()])?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        self.issue(name, params)
    }

    /// For a Kubernetes user in `group`.
    pub(crate) fn client(&self, name: &str, group: &str) -> Result<Identity> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::OrganizationName, group);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        self.issue(name, params)
    }

    fn issue(&self, name: &str, mut params: CertificateParams) -> Result<Identity> {
        params.distinguished_name.push(DnType::CommonName, name);
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }

    /// The private and the public key of service account tokens, which outlast a restart.
    pub(crate) fn service_account_keys(&self) -> Result<[PathBuf; 2]> {
        let paths = ["service-accounts.key", "service-accounts.pub"].map(|name| self.folder.join(name));
        write_private(&paths[1], &stored_key(&paths[0])?.public_key_pem())?;
        Ok(paths)
    }
}

/// The API server verifies a client's certificate at every request. With P-384 that is a third of its work.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn stored_key(path: &Path) -> Result<KeyPair> {
    if !path.exists() {
        write_private(path, &new_key()?.serialize_pem())?;
    }
    KeyPair::from_pem(&fs::read_to_string(path)?).with_context(|| format!("{} is not a private key", path.display()))
}
