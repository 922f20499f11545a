//! Certificates that follow from a claim's seed alone, so that each pass renders the same bytes.

use p256::{
    SecretKey,
    ecdsa::{DerSignature, SigningKey, signature::Signer},
    pkcs8::{EncodePrivateKey, LineEnding},
};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, PublicKeyData, SignatureAlgorithm, date_time_ymd,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::generate_secret;

/// An authority of its own and a server's certificate for `hosts`, by the keys of a TLS Secret. `None` unless `hosts`
/// are names or addresses.
pub(crate) fn generate_certificate(seed: &str, name: &str, hosts: Vec<String>) -> Option<Value> {
    let is_host = |host: &String| {
        (1..=253).contains(&host.len()) && host.chars().all(|c| c.is_ascii_alphanumeric() || "-.:*".contains(c))
    };
    if hosts.is_empty() || !hosts.iter().all(is_host) {
        return None;
    }
    let (authority_key, key) = (Key::derive(seed, name, "authority")?, Key::derive(seed, name, "server")?);

    let mut authority = authority_key.parameters("authority", Vec::new())?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];

    let mut server = key.parameters("server", hosts)?;
    server.is_ca = IsCa::ExplicitNoCa;
    server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;

    Some(json!({
        "ca.crt": authority.self_signed(&authority_key).ok()?.pem(),
        "tls.crt": server.signed_by(&key, &Issuer::new(authority, authority_key)).ok()?.pem(),
        "tls.key": SecretKey::from(&key.private).to_pkcs8_pem(LineEnding::LF).ok()?.as_str(),
    }))
}

/// It signs by RFC 6979, which needs no randomness.
struct Key {
    private: SigningKey,
    public: Vec<u8>,
}

impl Key {
    fn derive(seed: &str, name: &str, role: &str) -> Option<Self> {
        // The prefix keeps it apart from generated secrets and fingerprints.
        let scalar = Sha256::digest(generate_secret(seed, &format!("\u{1}{role}/{name}"), 64));
        let private = SigningKey::from_slice(&scalar).ok()?;
        Some(Self { public: private.verifying_key().to_sec1_point(false).as_bytes().to_vec(), private })
    }

    /// With no clock to renew it by, a certificate does not expire.
    fn parameters(&self, role: &str, hosts: Vec<String>) -> Option<CertificateParams> {
        let digest = |parts: &[u8]| Sha256::new_with_prefix(&self.public).chain_update(parts).finalize()[..16].to_vec();
        let (id, serial) = (digest(&[]), digest(hosts.join(" ").as_bytes()));
        let mut parameters = CertificateParams::new(hosts).ok()?;
        parameters.distinguished_name.push(DnType::CommonName, format!("Corbel {role} {}", hex::encode(&id)));
        (parameters.not_before, parameters.not_after) = (date_time_ymd(2020, 1, 1), date_time_ymd(9999, 12, 31));
        (parameters.serial_number, parameters.key_identifier_method) =
            (Some(serial.into()), KeyIdMethod::PreSpecified(id));
        Some(parameters)
    }
}

impl PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        &self.public
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let signature: DerSignature = self.private.sign(message);
        Ok(signature.as_bytes().to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generated(seed: &str, name: &str, host: &str) -> Value {
        generate_certificate(seed, name, vec![host.to_owned()]).unwrap_or_default()
    }

    /// Running servers and their clients hold these, so not even a new version of a library may change a byte.
    #[test]
    fn quiet_at_rest_a_certificate_never_changes() {
        let digest = hex::encode(Sha256::digest(generated("seed", "server", "db.shop.svc").to_string()));
        assert_eq!(digest, "eccf0d82538f12a809fb385992775257c28cb181a5611b9a1467ae4709d51fb2");
    }

    #[test]
    fn an_authority_follows_the_seed_and_the_name_but_not_the_hosts() {
        let first = generated("seed", "server", "a");
        assert_eq!(generated("seed", "server", "b")["ca.crt"], first["ca.crt"]);
        assert_ne!(generated("seed", "server", "b")["tls.crt"], first["tls.crt"]);
        for other in [generated("other", "server", "a"), generated("seed", "other", "a")] {
            assert!(other["ca.crt"] != first["ca.crt"] && other["tls.key"] != first["tls.key"]);
        }
        assert_eq!([generated("seed", "server", ""), generated("seed", "server", "a b")], [Value::Null, Value::Null]);
    }
}
