//! Where functions listen, as flags and `Function` objects tell it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
};

use corbel_api::{Object, ObjectKey};
use corbel_crossplane::keys::{CLIENT_SECRET, FUNCTION_ADDRESS as ADDRESS, PACKAGE};
use http::uri::Authority;
use serde_json::Value;

const RUNTIME: &str = "render.crossplane.io/runtime";
const DEVELOPMENT_TARGET: &str = "render.crossplane.io/runtime-development-target";
const DEFAULT_DEVELOPMENT_TARGET: &str = "localhost:9443";

/// A host and port, and whether to use TLS.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    authority: Authority,
    pub(crate) tls: bool,
    /// The Secret with the certificates, where those of the flags do not count.
    pub(crate) secret: Option<ObjectKey>,
}

impl Address {
    /// Without a scheme, an address takes TLS if there are certificates. Requests hold secrets, so it is never taken
    /// to mean plain text across a network.
    pub(crate) fn parse(text: &str, has_certificates: bool) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let (rest, tls) = match scheme {
            "" => (rest, has_certificates),
            "dns" => (rest.strip_prefix('/').unwrap_or(rest), has_certificates),
            "http" => (rest, false),
            "https" => (rest, true),
            _ => return Err(format!("the address {text:?} may only start with http://, https:// or dns:///")),
        };
        let authority = rest.trim_end_matches('/').parse::<Authority>().ok();
        let authority = authority
            .filter(|parsed| parsed.port_u16().is_some() && !parsed.host().is_empty() && !rest.contains('@'))
            .ok_or_else(|| format!("the address {text:?} is not HOST:PORT"))?;
        let address = Self { authority, tls, secret: None };
        if tls && !has_certificates {
            Err(format!("the address {text:?} needs --function-tls-dir"))
        } else if !tls && scheme != "http" && !address.is_loopback() {
            Err(format!("the address {text:?} needs --function-tls-dir; for plain text, write http://{address}"))
        } else {
            Ok(address)
        }
    }

    pub(crate) fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }

    pub(crate) fn uri(&self) -> String {
        format!("{}://{self}", if self.tls { "https" } else { "http" })
    }

    fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.authority.fmt(f)
    }
}

/// The functions that have an address. One that cannot be used fails its calls, and no built-in stands in for it.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub(crate) by_name: BTreeMap<String, Result<Address, String>>,
    pub(crate) secrets: BTreeMap<ObjectKey, Object>,
}

impl Addresses {
    /// Their names.
    pub fn names(&self) -> BTreeSet<String> {
        self.by_name.keys().cloned().collect()
    }

    /// The Secret that a call of this function needs, and that has not been [given](Self::give).
    pub fn missing_secret(&self, function: &str) -> Option<&ObjectKey> {
        self.by_name.get(function)?.as_ref().ok()?.secret.as_ref().filter(|key| !self.secrets.contains_key(key))
    }

    /// Adds a Secret with certificates.
    pub fn give(&mut self, secret: Object) {
        self.secrets.insert(secret.key(), secret);
    }

    pub(crate) fn of<'a>(
        objects: impl IntoIterator<Item = &'a Value>,
        has_certificates: bool,
        reads_secrets: bool,
    ) -> Self {
        let mut found = BTreeMap::new();
        for object in objects.into_iter().filter(|object| is_function(object)) {
            if object["kind"] == "Function" {
                found.extend(of_function(object, has_certificates));
                continue;
            }
            let secret = object["metadata"]["annotations"][CLIENT_SECRET].as_str().map(ObjectKey::parse);
            let secret = secret.filter(|_| reads_secrets);
            // The pods accept no client without a certificate, so a built-in serves better then.
            if let Some((name, address)) = of_revision(object).filter(|_| has_certificates || secret.is_some()) {
                found
                    .entry(name.to_owned())
                    .or_insert_with(|| Ok(Address { secret, ..Address::parse(address, true)? }));
            }
        }
        Self { by_name: found, secrets: BTreeMap::new() }
    }
}

/// Whether an object is one of Crossplane's `Function`s or `FunctionRevision`s.
pub fn is_function(object: &Value) -> bool {
    object["apiVersion"].as_str().is_some_and(|version| version.starts_with("pkg.crossplane.io/"))
        && (object["kind"] == "Function" || object["kind"] == "FunctionRevision")
}

fn of_function(function: &Value, has_certificates: bool) -> Option<(String, Result<Address, String>)> {
    let annotations = &function["metadata"]["annotations"];
    let address = match &annotations[ADDRESS] {
        Value::String(address) => Address::parse(address, has_certificates),
        Value::Null if annotations[RUNTIME] == "Development" => {
            // This runtime is plain text by definition.
            let target = annotations[DEVELOPMENT_TARGET].as_str().unwrap_or(DEFAULT_DEVELOPMENT_TARGET);
            Address::parse(target, true).map(|address| Address { tls: false, ..address })
        }
        Value::Null => return None,
        _ => Err(format!("the annotation {ADDRESS} must be a string")),
    };
    Some((function["metadata"]["name"].as_str()?.to_owned(), address))
}

fn of_revision(revision: &Value) -> Option<(&str, &str)> {
    let endpoint = revision["status"]["endpoint"].as_str().filter(|endpoint| !endpoint.is_empty())?;
    let name = revision["metadata"]["labels"][PACKAGE].as_str()?;
    (revision["spec"]["desiredState"] == "Active").then_some((name, endpoint))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn uri(text: &str, has_certificates: bool) -> Option<String> {
        Address::parse(text, has_certificates).ok().map(|address| address.uri())
    }

    #[test]
    fn plain_text_leaves_the_machine_only_on_request() {
        assert_eq!(uri("127.0.0.1:1", false).unwrap(), "http://127.0.0.1:1");
        assert_eq!(uri("dns:///localhost:1", false).unwrap(), "http://localhost:1");
        assert_eq!(uri("[::1]:1", false).unwrap(), "http://[::1]:1");
        assert_eq!(uri("http://f.example:1", true).unwrap(), "http://f.example:1");
        assert_eq!(uri("dns:///f.example:1", true).unwrap(), "https://f.example:1");
        for text in ["f.example:1", "https://localhost:1", "localhost", ":1", "localhost:99999", "a@localhost:1"] {
            assert_eq!(uri(text, false), None, "{text}");
        }
    }

    #[test]
    fn objects_give_addresses() {
        let function = |name: &str, annotations: Value| {
            let metadata = json!({"name": name, "annotations": annotations});
            json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": metadata})
        };
        let revision = |name: &str, state: &str| {
            json!({
                "apiVersion": "pkg.crossplane.io/v1",
                "kind": "FunctionRevision",
                "metadata": {"labels": {PACKAGE: name}},
                "spec": {"desiredState": state},
                "status": {"endpoint": "dns:///pod.example:9443"},
            })
        };
        let objects = [
            function("annotated", json!({ADDRESS: "localhost:1"})),
            revision("annotated", "Active"),
            function("developed", json!({RUNTIME: "Development"})),
            function("only-a-package", json!({})),
            revision("installed", "Active"),
            revision("retired", "Inactive"),
        ];
        let found = |has_certificates| -> Vec<String> {
            let addresses = Addresses::of(&objects, has_certificates, false).by_name.into_iter();
            addresses.map(|(name, address)| format!("{name} {}", address.unwrap().uri())).collect()
        };
        assert_eq!(found(false), ["annotated http://localhost:1", "developed http://localhost:9443"]);
        assert_eq!(
            found(true),
            ["annotated https://localhost:1", "developed http://localhost:9443", "installed https://pod.example:9443"]
        );
    }
}
