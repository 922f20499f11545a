//! The calls of the protocol, in Corbel's types.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::{Failure, Plugin, TypeSchema, messages as wire, process::lost, steps, without_errors};
use crate::model::{Datum, Step, propose};

/// The release of OpenTofu that has the features which Corbel uses. Providers compare it.
const CLIENT_VERSION: &str = "1.11.0";
/// Some providers poll for a resource that is gone. Only an apply may take longer than this.
const DEADLINE: Duration = Duration::from_secs(120);
const MOST_LISTED: i64 = 100_000;

type Result<T> = std::result::Result<T, Failure>;

/// A resource, as a provider has last described it. Its value is null if there is none.
#[derive(Clone, Default)]
pub(crate) struct Instance {
    pub(crate) value: Datum,
    /// Opaque to Corbel.
    pub(crate) private: Vec<u8>,
    identity: Option<wire::Identity>,
}

/// What a resource is imported by.
#[derive(Clone, Debug)]
pub(crate) enum Locator {
    Id(String),
    Identity(Datum),
}

pub(crate) struct Planned {
    pub(crate) value: Datum,
    /// It may list paths whose value does not change.
    pub(crate) requires_replace: Vec<Vec<Step>>,
    request: wire::Apply,
}

/// An apply that has failed may still have made or changed the resource.
pub(crate) struct Applied {
    pub(crate) instance: Option<Instance>,
    pub(crate) failure: Option<Failure>,
    pub(crate) is_of_older_sdk: bool,
}

impl Instance {
    pub(crate) fn new(value: Datum, private: Vec<u8>) -> Self {
        Self { value, private, identity: None }
    }

    fn unless_absent(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }
}

fn packed(value: &Datum) -> wire::Packed {
    wire::Packed { msgpack: value.pack() }
}

fn unpacked(value: &wire::Packed) -> Result<Datum> {
    Datum::unpack(&value.msgpack).ok_or_else(|| Failure::Lost("the provider sent a value that is not valid".to_owned()))
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Failure::Lost(format!("the provider did not answer within {} s", DEADLINE.as_secs()));
    timeout(DEADLINE, call).await.map_err(late)?
}

impl Plugin {
    /// Once for a process: a second call would switch all its resources to the new credentials.
    pub(crate) async fn configure(&self, config: &Datum) -> Result<()> {
        let request = wire::ValidateProvider { config: packed(config) };
        let checked: wire::ValueReply = in_time(self.call("ValidateProviderConfig", request)).await?;
        without_errors(checked.diagnostics)?;
        let request = wire::Configure { client_version: CLIENT_VERSION.to_owned(), config: packed(config) };
        without_errors(in_time(self.call::<_, wire::Verdict>("ConfigureProvider", request)).await?.diagnostics)
    }

    /// It needs no configuration, and takes unknown values.
    pub(crate) async fn validate(&self, schema: &TypeSchema, config: &Datum) -> Result<()> {
        let capabilities = wire::ClientCapabilities { takes_write_only: true };
        let request = wire::Validate { type_name: schema.name.clone(), config: packed(config), capabilities };
        without_errors(in_time(self.call::<_, wire::Verdict>("ValidateResourceConfig", request)).await?.diagnostics)
    }

    /// Reads the attributes of a state that this release, or an earlier one, has written at `version`.
    pub(crate) async fn upgrade(&self, schema: &TypeSchema, version: i64, attributes: &Value) -> Result<Datum> {
        let state = wire::RawState { json: attributes.to_string().into_bytes() };
        let request = wire::Upgrade { type_name: schema.name.clone(), version, state };
        let reply: wire::ValueReply = in_time(self.call("UpgradeResourceState", request)).await?;
        without_errors(reply.diagnostics)?;
        Ok(unpacked(&reply.value)?.sorted(&schema.block))
    }

    /// Nothing if the resource is gone.
    pub(crate) async fn read(&self, schema: &TypeSchema, known: Instance) -> Result<Option<Instance>> {
        let Instance { value, private, identity } = known;
        let request = wire::Read { type_name: schema.name.clone(), state: packed(&value), private, identity };
        let reply: wire::ReadReply = in_time(self.call("ReadResource", request)).await?;
        without_errors(reply.diagnostics)?;
        let value = unpacked(&reply.state)?.sorted(&schema.block);
        Ok(Instance { value, private: reply.private, identity: reply.identity }.unless_absent())
    }

    /// Just enough of a resource to read it by. Most providers do not look whether it exists.
    pub(crate) async fn import(&self, schema: &TypeSchema, locator: &Locator) -> Result<Option<Instance>> {
        let (id, identity) = match locator {
            Locator::Id(id) => (id.clone(), None),
            Locator::Identity(identity) => (String::new(), Some(wire::Identity { data: Some(packed(identity)) })),
        };
        let request = wire::Import { type_name: schema.name.clone(), id, identity };
        let reply: wire::ImportReply = in_time(self.call("ImportResourceState", request)).await?;
        without_errors(reply.diagnostics)?;
        let Some(found) = reply.resources.into_iter().find(|it| it.type_name == schema.name) else { return Ok(None) };
        Ok(Some(Instance { value: unpacked(&found.state)?, private: found.private, identity: found.identity }))
    }

    /// What it takes to get from `prior` to `config`. A null config asks for the deletion.
    pub(crate) async fn plan(&self, schema: &TypeSchema, prior: &Instance, config: &Datum) -> Result<Planned> {
        let mut apply = wire::Apply {
            type_name: schema.name.clone(),
            prior: packed(&prior.value),
            planned: packed(&propose(&schema.block, &prior.value, config)),
            config: packed(config),
            private: prior.private.clone(),
            identity: prior.identity.clone(),
        };
        if config.is_null() && !schema.plans_destroy {
            return Ok(Planned { value: Datum::Null, requires_replace: Vec::new(), request: apply });
        }
        let wire::Apply { type_name, prior, planned: proposed, config, private, identity } = apply.clone();
        let request = wire::Plan { type_name, prior, proposed, config, private, identity };
        let reply: wire::PlanReply = in_time(self.call("PlanResourceChange", request)).await?;
        without_errors(reply.diagnostics)?;
        let value = unpacked(&reply.planned)?.sorted(&schema.block);
        (apply.planned, apply.private, apply.identity) = (reply.planned, reply.private, reply.identity);
        Ok(Planned { value, requires_replace: reply.requires_replace.into_iter().map(steps).collect(), request: apply })
    }

    /// Blocks for as long as the provider likes.
    pub(crate) async fn apply(&self, schema: &TypeSchema, plan: &Planned) -> Applied {
        let apply = async {
            let reply: wire::ApplyReply = self.call("ApplyResourceChange", plan.request.clone()).await?;
            let instance = Instance::new(unpacked(&reply.state)?.sorted(&schema.block), reply.private).unless_absent();
            let failure = without_errors(reply.diagnostics).err();
            Ok(Applied { instance, failure, is_of_older_sdk: reply.legacy_type_system })
        };
        apply.await.unwrap_or_else(|failure| Applied { instance: None, failure: Some(failure), is_of_older_sdk: false })
    }

    /// Ends every call under way. An apply then answers with the state that it has so far.
    pub(crate) async fn stop(&self) -> Result<()> {
        self.call::<_, wire::Empty>("StopProvider", wire::Empty {}).await.map(drop)
    }

    pub(crate) async fn read_data(&self, schema: &TypeSchema, config: &Datum) -> Result<Datum> {
        let request = wire::ReadData { type_name: schema.name.clone(), config: packed(config) };
        let reply: wire::ValueReply = in_time(self.call("ReadDataSource", request)).await?;
        without_errors(reply.diagnostics)?;
        unpacked(&reply.value)
    }

    /// Goes through all resources of a type, and returns the first that is wanted.
    pub(crate) async fn find_listed(
        &self,
        schema: &TypeSchema,
        config: &Datum,
        is_wanted: impl Fn(&Datum) -> bool,
    ) -> Result<Option<Locator>> {
        let request = wire::List {
            type_name: schema.name.clone(),
            config: packed(config),
            with_values: true,
            limit: MOST_LISTED,
        };
        in_time(async {
            let mut listed = self.stream::<_, wire::Listed>("ListResource", request).await?;
            while let Some(one) = listed.message().await.map_err(lost)? {
                without_errors(one.diagnostics)?;
                if is_wanted(&unpacked(&one.value)?) {
                    return Ok(Some(Locator::Identity(unpacked(&one.identity.data.unwrap_or_default())?)));
                }
            }
            Ok(None)
        })
        .await
    }
}
