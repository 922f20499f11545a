//! Checking that cosign has signed an image with a key, in the format of its version 2 or 3.

use aws_lc_rs::signature::{self as algorithms, UnparsedPublicKey, VerificationAlgorithm};
use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_registry::Repository;
use serde_json::Value;

use crate::{Result, items, text};

const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// The statement by which version 3 signs. Any other is an attestation, which may well say that the image is bad.
const SIGNED: &str = "https://sigstore.dev/cosign/sign/v1";
const STATEMENT: &str = "application/vnd.in-toto+json";
const LARGEST_PAYLOAD: u64 = 1 << 20;
const MOST_SIGNATURES: usize = 100;

/// A public key, with the algorithms that it may be for.
pub(crate) struct Key {
    der: Vec<u8>,
    algorithms: Vec<&'static dyn VerificationAlgorithm>,
}

impl Key {
    pub(crate) fn read(pem: &str, hash: &str) -> std::result::Result<Self, String> {
        let (_, pem) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).map_err(|_| "its key is not in PEM format")?;
        let mut algorithms: Vec<&'static dyn VerificationAlgorithm> = match hash.to_lowercase().as_str() {
            "sha256" => vec![
                &algorithms::ECDSA_P256_SHA256_ASN1,
                &algorithms::ECDSA_P384_SHA256_ASN1,
                &algorithms::RSA_PKCS1_2048_8192_SHA256,
            ],
            "sha384" => vec![&algorithms::ECDSA_P384_SHA384_ASN1, &algorithms::RSA_PKCS1_2048_8192_SHA384],
            "sha512" => vec![&algorithms::ECDSA_P521_SHA512_ASN1, &algorithms::RSA_PKCS1_2048_8192_SHA512],
            other => return Err(format!("Corbel cannot verify the hash {other}")),
        };
        algorithms.push(&algorithms::ED25519);
        Ok(Self { der: pem.contents, algorithms })
    }

    fn has_signed(&self, message: &[u8], signature: &Value) -> bool {
        let signature = BASE64_STANDARD.decode(text(signature)).unwrap_or_default();
        self.algorithms.iter().any(|it| UnparsedPublicKey::new(*it, &self.der).verify(message, &signature).is_ok())
    }
}

/// Whether one of the keys has signed the manifest with this digest.
pub(crate) async fn is_signed(repository: &mut Repository, digest: &str, keys: &[Key]) -> Result<bool> {
    let is_signed = |message: &[u8], signature: &Value| keys.iter().any(|key| key.has_signed(message, signature));
    let tagged = repository.manifest_if_any(&format!("{}.sig", digest.replace(':', "-"))).await?;
    for layer in
        tagged.iter().flat_map(|manifest| items(&manifest.body["layers"])).take(MOST_SIGNATURES).collect::<Vec<_>>()
    {
        let payload = small_blob(repository, layer).await?;
        let is_about_it = json_of(&payload)["critical"]["image"]["docker-manifest-digest"] == digest;
        if is_about_it && is_signed(&payload, &layer["annotations"][SIGNATURE]) {
            return Ok(true);
        }
    }
    let referrers = repository.referrers(digest).await?;
    for referrer in items(&referrers["manifests"]).take(MOST_SIGNATURES) {
        let manifest = repository.manifest(text(&referrer["digest"])).await?.body;
        let layer = &manifest["layers"][0];
        if !text(&layer["mediaType"]).starts_with(BUNDLE) || layer["size"].as_u64() > Some(LARGEST_PAYLOAD) {
            continue;
        }
        let envelope = &json_of(&small_blob(repository, layer).await?)["dsseEnvelope"];
        let payload = BASE64_STANDARD.decode(text(&envelope["payload"])).unwrap_or_default();
        let message =
            [format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len()).as_bytes(), &payload].concat();
        let statement = json_of(&payload);
        let is_about_it =
            items(&statement["subject"]).any(|it| digest.strip_prefix("sha256:") == it["digest"]["sha256"].as_str());
        if is_about_it
            && statement["predicateType"] == SIGNED
            && items(&envelope["signatures"]).any(|it| is_signed(&message, &it["sig"]))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn small_blob(repository: &mut Repository, layer: &Value) -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    repository.blob(layer, &mut payload, LARGEST_PAYLOAD).await.map(|()| payload)
}

fn json_of(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}
