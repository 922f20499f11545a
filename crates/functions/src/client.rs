//! Connections to functions, and the `RunFunction` call.

use std::{collections::HashMap, error::Error as StdError, fs, path::Path, sync::Arc, thread};

use corbel_api::Object;
use corbel_crossplane::{pipeline::Call, step::Response};
use function_sdk_rust::proto::v1::RunFunctionResponse;
use http::uri::PathAndQuery;
use parking_lot::Mutex;
use serde_json::Value;
use tonic::{
    Code, Status,
    client::Grpc,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use tonic_prost::ProstCodec;

use crate::{Addresses, FunctionArgs, address::Address, wire};

/// The two versions have the same messages.
const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";
const RESPONSE_LIMIT: usize = 32 << 20;
/// An error ends up in a condition, so a function's stack trace is cut short.
const MESSAGE_LIMIT: usize = 500;

/// Calls functions. Clones share their connections.
#[derive(Clone, Debug, Default)]
pub struct Client {
    args: FunctionArgs,
    from_flags: Addresses,
    channels: Arc<Mutex<HashMap<Address, Channel>>>,
}

/// Why there is no client, or no response.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A flag or a certificate is wrong, so the program should not start.
    #[error("{0}")]
    Flags(String),
    /// The function lacks a usable address until its `Function` changes.
    #[error("{0}")]
    Address(String),
    /// The function gave no usable answer, and may at the next call.
    #[error("{0}")]
    Call(String),
}

impl Client {
    /// Checks the flags and the certificates. Nothing is connected before the first call.
    pub fn new(args: &FunctionArgs) -> Result<Self, Error> {
        if let Some(dir) = &args.function_tls_dir {
            let endpoint = Endpoint::from_static("https://localhost");
            let config = read_certificates(dir).map_err(Error::Flags)?;
            endpoint.tls_config(config).map_err(|error| Error::Flags(bad_certificates(dir, &error)))?;
        }
        let mut from_flags = Addresses::default();
        for (name, address) in &args.functions {
            let address = Address::parse(address, args.function_tls_dir.is_some())
                .map_err(|cause| Error::Flags(format!("--function {name}: {cause}")))?;
            if from_flags.by_name.insert(name.clone(), Ok(address)).is_some() {
                return Err(Error::Flags(format!("--function {name} is given twice")));
            }
        }
        Ok(Self { args: args.clone(), from_flags, channels: Arc::default() })
    }

    /// The addresses that `Function` and `FunctionRevision` objects give, and over them those of the flags.
    /// Objects of other kinds are skipped.
    pub fn addresses<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> Addresses {
        self.with_flags(Addresses::of(objects, self.args.function_tls_dir.is_some(), false))
    }

    /// As [`Client::addresses`], with the package manager's pods, for a caller that [gives](Addresses::give) Secrets.
    pub fn addresses_in_cluster<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> Addresses {
        self.with_flags(Addresses::of(objects, self.args.function_tls_dir.is_some(), true))
    }

    fn with_flags(&self, mut addresses: Addresses) -> Addresses {
        addresses.by_name.extend(self.from_flags.by_name.clone());
        addresses
    }

    /// The function's response, which may be fatal, or why there is none.
    pub async fn call(&self, addresses: &Addresses, call: &Call) -> Result<Response, Error> {
        let address =
            addresses.by_name.get(&call.function).cloned().unwrap_or_else(|| Err("it has no address".to_owned()));
        let address = &address.map_err(Error::Address)?;
        let timeout = self.args.function_timeout;
        let too_slow = || format!("{address} did not answer within {} s", timeout.as_secs_f64());
        let started = tokio::time::Instant::now();
        let answer = match tokio::time::timeout(timeout, self.exchange(address, addresses, call)).await {
            // The server knows the deadline too, and may be the first to give up.
            Ok(Err(_)) if started.elapsed() >= timeout => Err(too_slow()),
            Ok(answer) => answer,
            Err(_) => Err(too_slow()),
        };
        if answer.is_err() {
            // The next call resolves the name and reads the certificates again.
            self.channels.lock().remove(address);
        }
        answer.and_then(wire::response).map_err(Error::Call)
    }

    /// [`Self::call`] for code that is not async. It takes a connection of its own.
    pub fn call_blocking(&self, addresses: &Addresses, call: &Call) -> Result<Response, Error> {
        let alone = Self { channels: Arc::default(), ..self.clone() };
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(|error| Error::Call(error.to_string()))?;
            let answer = runtime.block_on(alone.call(addresses, call));
            // A name lookup that hangs must not outlast the deadline.
            runtime.shutdown_background();
            answer
        };
        // A runtime cannot be started on a thread that belongs to another.
        thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    async fn exchange(&self, address: &Address, all: &Addresses, call: &Call) -> Result<RunFunctionResponse, String> {
        let known = self.channels.lock().get(address).cloned();
        if let Some(channel) = known {
            match self.run_function(channel, call).await {
                // The function may have restarted since the last call. It has no side effects, so it is asked again.
                Err(status) if is_broken_connection(&status) => {}
                answer => return answer.map_err(|status| describe(address, &status)),
            }
        }
        let channel = self.connect(address, all).await?;
        self.channels.lock().insert(address.clone(), channel.clone());
        self.run_function(channel, call).await.map_err(|status| describe(address, &status))
    }

    async fn connect(&self, address: &Address, all: &Addresses) -> Result<Channel, String> {
        let mut endpoint = Endpoint::from_shared(address.uri()).map_err(|error| root_cause(&error))?;
        if let Some(key) = &address.secret {
            let data = all.secrets.get(key).map(Object::secret_data).unwrap_or_default();
            let read = |name: &str| data.get(name).cloned().ok_or_else(|| format!("no Secret {key} has a {name}"));
            let unusable = |error| format!("cannot use the certificates in Secret {key}: {}", root_cause(&error));
            endpoint = endpoint.tls_config(certificates(read)?.domain_name(address.host())).map_err(unusable)?;
        } else if let Some(dir) = self.args.function_tls_dir.as_ref().filter(|_| address.tls) {
            let config = read_certificates(dir)?.domain_name(address.host());
            endpoint = endpoint.tls_config(config).map_err(|error| bad_certificates(dir, &error))?;
        }
        endpoint.connect().await.map_err(|error| format!("cannot connect to {address}: {}", root_cause(&error)))
    }

    async fn run_function(&self, channel: Channel, call: &Call) -> Result<RunFunctionResponse, Status> {
        match self.unary(channel.clone(), V1, call).await {
            Err(status) if status.code() == Code::Unimplemented => self.unary(channel, V1BETA1, call).await,
            answer => answer,
        }
    }

    async fn unary(&self, channel: Channel, method: &'static str, call: &Call) -> Result<RunFunctionResponse, Status> {
        let mut grpc = Grpc::new(channel).max_decoding_message_size(RESPONSE_LIMIT);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let mut request = tonic::Request::new(wire::request(call));
        request.set_timeout(self.args.function_timeout);
        Ok(grpc.unary(request, PathAndQuery::from_static(method), ProstCodec::default()).await?.into_inner())
    }
}

fn read_certificates(dir: &Path) -> Result<ClientTlsConfig, String> {
    let read = |name: &str| {
        let path = dir.join(name);
        let pem = fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if pem.contains("-----BEGIN ") { Ok(pem) } else { Err(format!("{} is not in PEM format", path.display())) }
    };
    certificates(read)
}

fn certificates(read: impl Fn(&str) -> Result<String, String>) -> Result<ClientTlsConfig, String> {
    let authority = Certificate::from_pem(read("ca.crt")?);
    let identity = Identity::from_pem(read("tls.crt")?, read("tls.key")?);
    Ok(ClientTlsConfig::new().ca_certificate(authority).identity(identity))
}

fn bad_certificates(dir: &Path, error: &dyn StdError) -> String {
    format!("cannot use the certificates in {}: {}", dir.display(), root_cause(error))
}

/// A status that the server sent has no source; one made from a transport error has.
fn is_broken_connection(status: &Status) -> bool {
    status.source().is_some()
}

fn describe(address: &Address, status: &Status) -> String {
    if is_broken_connection(status) {
        let hint = if address.tls { "does it trust this client's certificate?" } else { "does it expect TLS?" };
        return format!("the connection to {address} broke: {} (if it is running, {hint})", root_cause(status));
    }
    let message: String = status.message().chars().take(MESSAGE_LIMIT).collect();
    format!("{address} answered {:?}: {message}", status.code())
}

fn root_cause(mut error: &dyn StdError) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
