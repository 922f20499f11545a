//! Kubernetes objects whose kind is known only at run time.

use std::{collections::BTreeMap, fmt, ops::Deref, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Health, cut_deep_json, keys, reason::Reason};

/// A field, in memory only, of an object that was not read to its full depth.
const IS_CUT: &str = "corbel.dev/is-cut";

/// A kind at one API version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TypeRef {
    /// `GROUP/VERSION`, or `v1` for the core group.
    pub api_version: String,
    /// The kind, such as `PostgreSQLInstance`.
    pub kind: String,
}

impl TypeRef {
    /// Names a kind at an API version.
    pub fn new(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    /// The type of a kind that is known at compile time.
    pub fn of<K: kube_core::Resource<DynamicType = ()>>() -> Self {
        Self::new(K::api_version(&()), K::kind(&()))
    }

    /// `v1` `Secret`.
    pub fn secret() -> Self {
        Self::new("v1", "Secret")
    }

    /// `v1` `PersistentVolumeClaim`.
    pub fn volume_claim() -> Self {
        Self::new("v1", "PersistentVolumeClaim")
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The version alone.
    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    /// The kind without its version.
    pub fn group_kind(&self) -> GroupKind {
        GroupKind { group: self.group().to_owned(), kind: self.kind.clone() }
    }
}

impl fmt::Display for TypeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

/// A kind at any version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.kind),
            group => write!(f, "{}.{group}", self.kind),
        }
    }
}

/// Where an object of a known kind is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    /// Absent for a cluster-scoped object.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectKey {
    /// The key of an object in `namespace`, or of a cluster-scoped one.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.map(str::to_owned), name: name.to_owned() }
    }

    /// Reads what [`fmt::Display`] writes.
    pub fn parse(text: &str) -> Self {
        text.split_once('/').map_or_else(|| Self::new(None, text), |(namespace, name)| Self::new(Some(namespace), name))
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A reference to an object by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The object's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// Any object, as JSON. It is cheap to clone, and a missing or malformed field reads as empty.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(Arc<Value>);

impl Object {
    /// Reads what the API server sent. An object that is too deep loses its deepest parts, and says so in
    /// [`Object::why_unreadable`]: it must still be possible to report on it and to delete it.
    pub fn from_json(json: &str) -> Option<Self> {
        let fields = serde_json::from_str::<Map<String, Value>>(json).ok().or_else(|| {
            let mut fields: Map<String, Value> = serde_json::from_str(&cut_deep_json(json, |_| "null".into())).ok()?;
            fields.insert(IS_CUT.to_owned(), true.into());
            Some(fields)
        });
        fields.map(|fields| Value::Object(fields).into())
    }

    /// Why nothing may be composed from this object, if so.
    pub fn why_unreadable(&self) -> Option<Health> {
        self.get(IS_CUT)?;
        Some(Health::stalled(Reason::TooDeep, format!("{self:?} has maps and lists nested more than 127 deep")))
    }

    /// The object's API version and kind.
    pub fn type_ref(&self) -> TypeRef {
        TypeRef::new(self["apiVersion"].as_str().unwrap_or_default(), self.kind())
    }

    /// `kind`.
    pub fn kind(&self) -> &str {
        self["kind"].as_str().unwrap_or_default()
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        self.meta("name").unwrap_or_default()
    }

    /// `metadata.namespace`.
    pub fn namespace(&self) -> Option<&str> {
        self.meta("namespace").filter(|namespace| !namespace.is_empty())
    }

    /// The object's namespace and name.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace(), self.name())
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        self.meta("uid").unwrap_or_default()
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> &str {
        self.meta("resourceVersion").unwrap_or_default()
    }

    /// `metadata.generation`, or 0 for kinds that have none.
    pub fn generation(&self) -> i64 {
        self["metadata"]["generation"].as_i64().unwrap_or_default()
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// `metadata.finalizers`.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Whether the object carries this finalizer.
    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers().any(|present| present == finalizer)
    }

    /// `metadata.finalizers`, with this one at the end if it is missing.
    pub fn finalizers_with<'a>(&'a self, finalizer: &'a str) -> Vec<&'a str> {
        self.finalizers().chain((!self.has_finalizer(finalizer)).then_some(finalizer)).collect()
    }

    /// The owner reference to the object that controls this one.
    pub fn controller(&self) -> Option<&Value> {
        self.owner_references().iter().find(|owner| owner["controller"] == true)
    }

    /// Whether `owner` is that object.
    pub fn is_controlled_by(&self, owner: &Self) -> bool {
        self.controller().is_some_and(|controller| controller["uid"] == owner.uid())
    }

    /// `metadata.ownerReferences`.
    pub fn owner_references(&self) -> &[Value] {
        self["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The set of fields outside `status` that a field manager has applied and still owns; null if there are none.
    pub fn applied_fields(&self, manager: &str) -> &Value {
        let mut entries = self["metadata"]["managedFields"].as_array().into_iter().flatten();
        let entry =
            entries.find(|it| it["manager"] == manager && it["operation"] == "Apply" && it["subresource"].is_null());
        entry.map_or(&Value::Null, |entry| &entry["fieldsV1"])
    }

    /// The field manager that has last written the field at `path`, such as `["spec"]`, and when.
    pub fn last_writer(&self, path: &[&str]) -> Option<(&str, Timestamp)> {
        let owns = |entry: &&Value| {
            path.iter().try_fold(&entry["fieldsV1"], |fields, name| fields.get(format!("f:{name}"))).is_some()
        };
        let entries = self["metadata"]["managedFields"].as_array()?.iter().filter(owns);
        let writers = entries.filter_map(|entry| Some((entry["manager"].as_str()?, time_of(&entry["time"])?)));
        writers.max_by_key(|(_, time)| *time)
    }

    /// `metadata.creationTimestamp`.
    pub fn created(&self) -> Option<Timestamp> {
        time_of(&self["metadata"]["creationTimestamp"])
    }

    /// `metadata.deletionTimestamp`.
    pub fn deleted(&self) -> Option<Timestamp> {
        time_of(&self["metadata"]["deletionTimestamp"])
    }

    /// When the condition with this type last changed its status.
    pub fn changed(&self, condition_type: &str) -> Option<Timestamp> {
        time_of(&self.condition(condition_type)?["lastTransitionTime"])
    }

    /// Whether the object has a deletion timestamp.
    pub fn is_deleting(&self) -> bool {
        self.meta("deletionTimestamp").is_some()
    }

    /// Whether the object has the pause annotation.
    pub fn is_paused(&self) -> bool {
        self.annotation(keys::PAUSED) == Some("true")
    }

    /// Whether the claim that composed this object has let it go.
    pub fn is_released(&self) -> bool {
        self.annotation(keys::RELEASED) == Some("true")
    }

    /// The entry of `status.conditions` with this type.
    pub fn condition(&self, condition_type: &str) -> Option<&Value> {
        self["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == condition_type)
    }

    /// The reason of the condition with this type.
    pub fn reason(&self, condition_type: &str) -> Option<Reason> {
        self.condition(condition_type)?["reason"].as_str().map(Reason::named)
    }

    /// The decoded `data` of a Secret. Values that are not UTF-8 are left out.
    pub fn secret_data(&self) -> BTreeMap<String, String> {
        let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
        let entries = self["data"].as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), decode(value)?))).collect()
    }

    /// Reads the object as a typed one.
    pub fn parse<K: DeserializeOwned>(&self) -> Result<K, serde_json::Error> {
        K::deserialize(&*self.0)
    }

    /// The JSON, copied only if it is shared.
    pub fn into_value(self) -> Value {
        Arc::unwrap_or_clone(self.0)
    }

    fn meta(&self, field: &str) -> Option<&str> {
        self["metadata"][field].as_str()
    }
}

fn time_of(text: &Value) -> Option<Timestamp> {
    text.as_str()?.parse().ok()
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

// The body stays out of logs: the object may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.key())
    }
}
