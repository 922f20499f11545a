//! The webhook's self-signed certificates, which all replicas share through a Secret.
//!
//! At half its lifetime a certificate gets a successor. CRDs trust both, and the successor is served only a quarter of
//! a lifetime later, when every API server has long known it.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_runtime::{Cache, Error, Runtime};
use jiff::Timestamp;
use rcgen::{CertificateParams, KeyPair};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Mutex, OnceCell};

const SECRET_NAME: &str = "corbel-webhook";
const SECRET_KEY: &str = "certificates.json";
const MARK: &str = "corbel.dev/webhook";
/// The API server's clock may be behind ours.
const CLOCK_SKEW: u64 = 3600;

pub(super) struct Certificates {
    runtime: Runtime,
    key: ObjectKey,
    host: String,
    lifetime: Duration,
    secrets: OnceCell<Cache>,
    renewing: Mutex<()>,
}

/// Times are seconds since 1970.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    host: String,
    issued_at: u64,
    expires_at: u64,
    certificate: String,
    key: String,
}

impl Issued {
    fn has_lived(&self, part: u64, now: u64) -> bool {
        now >= self.issued_at + self.expires_at.saturating_sub(self.issued_at) / part
    }
}

impl Certificates {
    pub(super) fn new(runtime: Runtime, namespace: &str, host: String, lifetime: Duration) -> Self {
        let key = ObjectKey::new(Some(namespace), SECRET_NAME);
        Self { runtime, key, host, lifetime, secrets: OnceCell::new(), renewing: Mutex::default() }
    }

    /// The certificates to trust, in PEM.
    pub(super) async fn renewed_bundle(&self) -> Result<String, Error> {
        let (_only_one, now) = (self.renewing.lock().await, now());
        let secrets = self.secrets().await?;
        let current = secrets.get(&self.key);
        let mut valid = self.valid(current.as_ref(), now);
        if valid.last().is_none_or(|newest| newest.has_lived(2, now)) {
            valid.push(
                self.issue(now).map_err(|error| Error::Invalid(format!("a certificate for {}: {error}", self.host)))?,
            );
            let body = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"namespace": self.key.namespace, "name": SECRET_NAME, "labels": {MARK: "true"}},
                "data": {SECRET_KEY: BASE64_STANDARD.encode(json!(valid).to_string())},
            });
            match &current {
                Some(current) => secrets.patch(current, body).await?,
                None => secrets.post(&body).await?,
            };
        }
        Ok(valid.into_iter().map(|issued| issued.certificate).collect())
    }

    pub(super) async fn server_config(&self) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error + Send + Sync>> {
        let now = now();
        let valid = self.valid(self.secrets().await?.get(&self.key).as_ref(), now);
        let issued = valid.iter().rev().find(|issued| issued.has_lived(4, now)).or(valid.first());
        let issued = issued.ok_or_else(|| format!("the Secret {} has none for {}", self.key, self.host))?;
        let chain = vec![CertificateDer::from_pem_slice(issued.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(issued.key.as_bytes())?;
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        Ok(Arc::new(builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?))
    }

    async fn secrets(&self) -> Result<&Cache, Error> {
        let kind = TypeRef::secret();
        let secrets = self.secrets.get_or_try_init(|| self.runtime.cache(&kind, Some(MARK))).await?;
        secrets.synced().await.map(|()| secrets)
    }

    /// Oldest first.
    fn valid(&self, secret: Option<&Object>, now: u64) -> Vec<Issued> {
        let stored = secret.and_then(|secret| secret.secret_data().remove(SECRET_KEY)).unwrap_or_default();
        let mut all: Vec<Issued> = serde_json::from_str(&stored).unwrap_or_default();
        all.retain(|issued| issued.host == self.host && issued.expires_at > now);
        all
    }

    fn issue(&self, now: u64) -> Result<Issued, rcgen::Error> {
        let expires_at = now + self.lifetime.as_secs();
        let time = |second: u64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(second);
        let mut params = CertificateParams::new([self.host.clone()])?;
        (params.not_before, params.not_after) = (time(now.saturating_sub(CLOCK_SKEW)), time(expires_at));
        let key = KeyPair::generate()?;
        let certificate = params.self_signed(&key)?.pem();
        Ok(Issued { host: self.host.clone(), issued_at: now, expires_at, certificate, key: key.serialize_pem() })
    }
}

fn now() -> u64 {
    Timestamp::now().as_second().unsigned_abs()
}
