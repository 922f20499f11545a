//! The authority of packages' pods, and the certificates that it issues. Each is renewed after two thirds of its life.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Object, naming};
use corbel_runtime::Waker;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::{Value, json};
use x509_parser::pem::parse_x509_pem;

use super::{Manager, Trouble, store::joined};

/// The Secret of the authority. Helm would take Crossplane's away, so that one is copied.
pub(crate) const AUTHORITY: &str = "corbel-package-authority";
pub(crate) const CROSSPLANES_AUTHORITY: &str = "crossplane-root-ca";
/// The Secret with which core calls functions.
pub(crate) const CLIENT: &str = "corbel-function-client";
/// Annotation on a Secret that Corbel has filled, and on the pods that use it: a digest of its certificate. Functions
/// read theirs only when they start.
pub(super) const ISSUED: &str = "corbel.dev/certificate";
/// In lifetimes of a pod's certificate.
const AUTHORITY_LIFETIMES: u32 = 10;
const CLOCK_SKEW: i64 = 3600;

pub(super) struct Authority {
    certificate: String,
    key: String,
    /// This certificate and the one before it, in PEM.
    pub(super) trusted: String,
}

/// What a certificate is for.
pub(super) enum Holder<'a> {
    /// A Service, by its name.
    Server(&'a str),
    Client(&'a str),
}

/// How long until a certificate is to be renewed. One that cannot be read is due.
fn until_due(certificate: &str) -> Duration {
    let read = || {
        let (_, pem) = parse_x509_pem(certificate.as_bytes()).ok()?;
        let validity = pem.parse_x509().ok()?.validity.clone();
        let (from, to) = (validity.not_before.timestamp() + CLOCK_SKEW, validity.not_after.timestamp());
        u64::try_from(from + (to - from) * 2 / 3 - Timestamp::now().as_second()).ok()
    };
    Duration::from_secs(read().unwrap_or_default())
}

fn names_all(certificate: &str, names: &[String]) -> bool {
    let read = || {
        let (_, pem) = parse_x509_pem(certificate.as_bytes()).ok()?;
        let parsed = pem.parse_x509().ok()?;
        let named = &parsed.subject_alternative_name().ok()??.value.general_names;
        Some(names.iter().all(|name| named.contains(&x509_parser::extensions::GeneralName::DNSName(name))))
    };
    read().unwrap_or_default()
}

fn valid_for(lifetime: Duration, names: Vec<String>, subject: &str) -> Result<CertificateParams, rcgen::Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(Timestamp::now().as_second().unsigned_abs());
    let mut params = CertificateParams::new(names)?;
    (params.not_before, params.not_after) = (now - Duration::from_secs(CLOCK_SKEW.unsigned_abs()), now + lifetime);
    params.distinguished_name.push(DnType::CommonName, naming::truncate(subject, 64));
    Ok(params)
}

fn encoded(certificate: &str, key: &str, trusted: &str) -> Value {
    let [certificate, key, trusted] = [certificate, key, trusted].map(|pem| BASE64_STANDARD.encode(pem));
    json!({"tls.crt": certificate, "tls.key": key, "ca.crt": trusted})
}

impl From<rcgen::Error> for Trouble {
    fn from(error: rcgen::Error) -> Self {
        Self::Lasts(format!("cannot make a certificate with the Secret {AUTHORITY}: {error}"))
    }
}

impl Authority {
    fn in_secret(secret: &Object) -> Option<Self> {
        let mut data = secret.secret_data();
        let (certificate, key) = data.remove("tls.crt").zip(data.remove("tls.key"))?;
        Some(Self { trusted: data.remove("ca.crt").unwrap_or_else(|| certificate.clone()), certificate, key })
    }

    fn after(earlier: Option<Self>, lifetime: Duration) -> Result<Self, rcgen::Error> {
        let (key, subject) = (KeyPair::generate()?, format!("Corbel's packages, {:.0}", Timestamp::now()));
        let mut params = valid_for(lifetime, Vec::new(), &subject)?;
        (params.is_ca, params.key_usages) =
            (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
        let certificate = params.self_signed(&key)?.pem();
        let trusted = certificate.clone() + &earlier.map(|it| it.certificate).unwrap_or_default();
        Ok(Self { certificate, key: key.serialize_pem(), trusted })
    }
}

impl Manager {
    pub(super) async fn authority(&self, waker: &Waker) -> Result<Authority, Trouble> {
        let stored = self.secret(AUTHORITY, waker).await?;
        let found = match &stored {
            Some(stored) => Authority::in_secret(stored),
            None => self.secret(CROSSPLANES_AUTHORITY, waker).await?.as_ref().and_then(Authority::in_secret),
        };
        let authority = match found {
            Some(found) if !until_due(&found.certificate).is_zero() => found,
            due => Authority::after(due, self.options.certificate_lifetime * AUTHORITY_LIFETIMES)?,
        };
        let metadata = json!({"namespace": self.options.namespace, "name": AUTHORITY});
        let data = encoded(&authority.certificate, &authority.key, &authority.trusted);
        self.keep(stored, json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})).await?;
        Ok(authority)
    }

    /// Keeps a valid certificate in `stored`, whose `metadata` is to be as given. Returns it, and when to look again.
    pub(super) async fn certify(
        &self,
        authority: &Authority,
        holder: Holder<'_>,
        stored: Option<Object>,
        metadata: Value,
    ) -> Result<(Object, Duration), Trouble> {
        let namespace = &self.options.namespace;
        let (names, purpose) = match holder {
            Holder::Server(service) => {
                let names =
                    [service.to_owned(), format!("{service}.{namespace}"), format!("{service}.{namespace}.svc")];
                (names.into(), ExtendedKeyUsagePurpose::ServerAuth)
            }
            Holder::Client(name) => (vec![name.to_owned()], ExtendedKeyUsagePurpose::ClientAuth),
        };
        let mut data = stored.as_ref().map(Object::secret_data).unwrap_or_default();
        let mut certificate = data.remove("tls.crt").unwrap_or_default();
        let fits = matches!(holder, Holder::Client(_)) || names_all(&certificate, &names);
        let mut body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
        if !fits || data.get("ca.crt") != Some(&authority.trusted) || until_due(&certificate).is_zero() {
            let mut params = valid_for(self.options.certificate_lifetime, names.clone(), &names[0])?;
            (params.extended_key_usages, params.use_authority_key_identifier_extension) = (vec![purpose], true);
            let issuer = Issuer::from_ca_cert_pem(&authority.certificate, KeyPair::from_pem(&authority.key)?)?;
            let key = KeyPair::generate()?;
            certificate = params.signed_by(&key, &issuer)?.pem();
            body["data"] = encoded(&certificate, &key.serialize_pem(), &authority.trusted);
            let issued = json!({ISSUED: naming::digest(&certificate.as_str().into())});
            body["metadata"]["annotations"] = joined([&metadata["annotations"], &issued]);
        }
        Ok((self.keep(stored, body).await?, until_due(&certificate).min(until_due(&authority.certificate))))
    }
}
