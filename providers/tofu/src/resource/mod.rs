//! One of a provider's resource types as a kind of managed resource.

mod change;
mod failure;
mod finder;
mod inputs;
mod marks;
mod observe;
mod preview;
mod search;
mod state;
mod writes;

use std::collections::HashMap;

use async_trait::async_trait;
use corbel_api::{Effect, GroupKind, Profiles, Reason};
use corbel_provider::{
    Context, Description, Details, DynamicKind, Error, Observed, Password, Reading, Replacement, Request, Result,
    Search, SecretKeyRef, Untyped, Written,
};
use parking_lot::Mutex;
use serde::{Deserialize, de::Error as _};
use serde_json::{Value, json};

pub(crate) use failure::Concealer;
pub(crate) use state::Seal;
pub use {change::Edit, preview::Forecast};

use self::{finder::Finders, marks::Tagging, observe::Live};
use crate::{
    api::group_of,
    model::{
        Datum, Reader, Type, names,
        openapi::{self, Side},
        secrets_in,
    },
    plugin::TypeSchema,
    pool::Pool,
    program::Program,
    quirks::Quirks,
};

pub(crate) type Call<'a> = Context<'a, Untyped<Pool>>;
type Found = Observed<Untyped<Pool>>;

/// The fields with which the three clouds refuse to delete.
const PROTECTIONS: [&str; 3] = ["deletion_protection", "deletion_protection_enabled", "enable_deletion_protection"];

pub(crate) struct ResourceKind {
    about: Description,
    pub(crate) schema: TypeSchema,
    quirks: &'static Quirks,
    tagging: Option<Tagging>,
    finders: Finders,
    is_never_imported: bool,
    seal: Seal,
    /// By their objects' UIDs, resources that were read back just as they were planned, until their first look.
    made_as_planned: Mutex<HashMap<String, Datum>>,
}

impl ResourceKind {
    /// Nothing if the provider lacks the type. `marks_in` is the `Provider`'s field of that name.
    pub(crate) fn new(program: &Program, type_name: &str, marks_in: Option<&str>, seal: Seal) -> Option<Self> {
        let (schema, quirks) = (program.schemas.resource(type_name)?, program.quirks);
        let (tagging, own) = (Tagging::of(&schema, quirks, marks_in), quirks.of_type(type_name));
        let (is_never_imported, variables) = (own.is_never_imported, quirks.variables.keys().cloned().collect());
        let finders = Finders::of(&schema, &program.schemas, own, variables, tagging.is_some());
        let about = describe(program, &schema, tagging.is_some());
        let made_as_planned = Mutex::default();
        let mut kind = Self { about, schema, quirks, tagging, finders, is_never_imported, seal, made_as_planned };
        kind.about.description = format!("{} Its guarantee is {}.", kind.about.description, kind.usual_guarantee());
        Some(kind)
    }

    /// The config, in which secret values are unknown, and the Secrets that have those.
    pub(crate) fn read_parameters(
        &self,
        parameters: &Value,
        is_unknown: fn(&Value) -> bool,
    ) -> Result<(Datum, Vec<SecretKeyRef>), serde_json::Error> {
        let given = Reader::without_secrets().with_unknowns(is_unknown).read(&self.schema.block, parameters);
        let given = given.map_err(|misfit| serde_json::Error::custom(format!("spec.forProvider.{misfit}")))?;
        Ok((given.config, given.missing.iter().map(SecretKeyRef::deserialize).collect::<Result<_, _>>()?))
    }

    /// The guarantee of an object that gives the required fields, and no prefix for a random name.
    fn usual_guarantee(&self) -> &'static str {
        let required = self.schema.block.fields().iter().filter(|field| field.is_required && !field.is_secret);
        self.guarantee(Datum::Map(
            required.map(|field| (field.name.clone(), Datum::Text("given".to_owned()))).collect(),
        ))
    }

    fn guarantee(&self, mut config: Datum) -> &'static str {
        self.name_unless_named(&mut config, "derived");
        self.finders.choose(&config).guarantee(self.tagging.is_some())
    }
}

fn describe(program: &Program, schema: &TypeSchema, carries_marks: bool) -> Description {
    let kind = names::kind_of(&schema.name);
    let known_as = GroupKind { group: group_of(&program.type_name), kind: kind.clone() };
    let traits = Profiles::default().of(&known_as, None).traits;
    let fields = schema.block.fields().iter().filter(|field| field.is_settable);
    let protection = fields.clone().find(|field| PROTECTIONS.contains(&&*field.name) && field.of_type == Type::Bool);
    let own_words = schema.description.split("\n\n").next().unwrap_or_default();
    let description = format!("The type {} of {}. {own_words}", schema.name, program.pinned.release.source);
    Description {
        // Only a plan can tell that a change needs a replacement.
        effects: fields.clone().map(|field| (field.spec_key().to_owned(), Effect::InPlace)).collect(),
        stateful: traits.stateful.unwrap_or(true),
        replaceable: traits.replaceable.unwrap_or_default(),
        protected_by: protection.map(|field| field.key.clone()),
        assigns_ids: true,
        is_slow: true,
        carries_marks,
        resets_itself: fields.filter(|field| !field.is_computed).map(|field| field.spec_key().to_owned()).collect(),
        ..Description::new(&kind, &names::plural_of(&kind), description.trim())
    }
}

fn live(found: &Found) -> &Live {
    found.live.downcast_ref().expect("a kind is handed only what it has observed")
}

#[async_trait]
impl DynamicKind<Pool> for ResourceKind {
    fn description(&self) -> &Description {
        &self.about
    }

    fn schemas(&self) -> [Value; 2] {
        let [parameters, mut observation] =
            [Side::Spec, Side::Status].map(|it| openapi::properties(&self.schema.block, it));
        observation.entry("id").or_insert(json!({"type": "string"}));
        [parameters, observation].map(|properties| json!({"type": "object", "properties": properties}))
    }

    fn read(&self, parameters: &Value) -> Result<Reading, serde_json::Error> {
        let (config, inputs) = self.read_parameters(parameters, |_| false)?;
        Ok(Reading { inputs, guarantee: Some(self.guarantee(config)), ..Reading::default() })
    }

    async fn observe(&self, cx: &Call<'_>) -> Result<Option<Found>> {
        self.look_at(cx).await
    }

    async fn search(&self, cx: &Call<'_>) -> Result<Search> {
        self.look_for(cx).await
    }

    fn intent(&self, cx: &Call<'_>) -> Option<String> {
        Some(self.intent_of(cx, &self.finders.choose(&self.config_of_create(cx).ok()?.config)))
    }

    fn state(&self, found: &Found) -> Option<String> {
        Some(live(found).state.clone())
    }

    fn replacement(&self, found: &Found) -> Option<Replacement> {
        live(found).change.as_ref()?.replacement.clone()
    }

    async fn write(&self, cx: &Call<'_>, request: Request<'_, Pool>) -> Result<Written> {
        match request {
            Request::Create(marks, _) => self.create(cx, marks).await,
            Request::Update(found) => self.update(cx, found).await,
            Request::Mark(found, marks) => self.mark(cx, found, marks).await,
            Request::Delete(found) => self.delete(cx, found).await,
            Request::Close(_) | Request::SetPassword(..) | Request::DeleteCopy(_) => Ok(Written::default()),
        }
    }

    async fn connection_details(&self, cx: &Call<'_>, found: &Found, _: Option<&Password>) -> Result<Option<Details>> {
        let secrets = secrets_in(&self.schema.block, &live(found).instance.value);
        if !(secrets.is_empty() || cx.may_adopt || cx.marks.same_tenant(&found.marks)) {
            let message = format!(
                "{} is not this namespace's, so its secret values are published only under allowAdoption",
                cx.name
            );
            return Err(Error::stop(Reason::OwnershipConflict, message));
        }
        let legal = |key: String| key.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_");
        let details = [("id".to_owned(), cx.name.to_owned())].into_iter().chain(secrets);
        Ok(Some(details.map(|(key, value)| (legal(key), value)).collect()))
    }
}
