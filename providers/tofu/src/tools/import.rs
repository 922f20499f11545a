//! From the resources of a state file to objects that adopt them.

use corbel_api::{keys, naming};
use corbel_provider::DynamicKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Installed;
use crate::{
    api::api_version_of,
    model::{Block, Datum, Field, Misfit, Reader, Step, public, secrets_in},
    plugin::{Failure, Plugin},
    resource::{ResourceKind, Seal},
};

const STATE_VERSION: u32 = 4;
const NAME_LIMIT: usize = 63;

/// A state file of OpenTofu or Terraform.
#[derive(Deserialize)]
pub struct StateFile {
    version: u32,
    #[serde(default)]
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    module: Option<String>,
    mode: Mode,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    /// Such as `provider["HOST/hashicorp/aws"].alias`.
    provider: String,
    instances: Vec<Instance>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Managed,
    Data,
    Ephemeral,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    /// Set for one that a replacement has left behind.
    deposed: Option<String>,
    #[serde(default)]
    schema_version: i64,
    #[serde(default)]
    attributes: Value,
    /// Paths whose values came from something sensitive, whatever the schema says.
    #[serde(default)]
    sensitive_attributes: Vec<Vec<Value>>,
}

/// What became of one resource of a state file.
pub struct Imported {
    /// Its address in the state, such as `module.app.aws_iam_role.web[0]`.
    pub address: String,
    /// The object, or why there is none.
    pub object: Result<Value, String>,
    /// What a person must still do for the object.
    pub notes: Vec<String>,
}

impl StateFile {
    /// An error has the line, and never a value.
    pub fn parse(text: &str) -> Result<Self, String> {
        let file: Self = serde_json::from_str(text).map_err(|error| match serde_json::from_str::<Value>(text) {
            Ok(json) if json.get("encrypted_data").is_some() => {
                "the state is encrypted; `tofu state pull` prints it in clear".to_owned()
            }
            Ok(_) => format!("line {}: this is not a state file; `tofu state pull` prints one", error.line()),
            Err(error) => format!("line {}: this is not valid JSON", error.line()),
        })?;
        if file.version != STATE_VERSION {
            return Err(format!("the state's format has version {}, and only {STATE_VERSION} is read", file.version));
        }
        Ok(file)
    }

    /// Whether any resource is of a provider with this `source`.
    pub fn uses(&self, source: &str) -> bool {
        self.resources.iter().any(|resource| resource.is_of(source))
    }

    /// One entry for each instance of a managed resource, in the file's order.
    pub async fn import(&self, providers: &mut [Installed], namespace: Option<&str>) -> Vec<Imported> {
        let mut imported: Vec<Imported> = Vec::new();
        let mut taken = std::collections::HashSet::new();
        for resource in self.resources.iter().filter(|resource| resource.mode == Mode::Managed) {
            for instance in &resource.instances {
                let index = instance.index_key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
                let module = resource.module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
                let address = format!("{module}{}.{}{index}", resource.type_name, resource.name);
                let mut name = plain_name(&format!("{}{}{index}", module.replace("module.", ""), resource.name));
                if name.is_empty() || name.len() > NAME_LIMIT || !taken.insert((&resource.type_name, name.clone())) {
                    name = naming::derive(&name, &[&address], NAME_LIMIT);
                }
                let mut notes = Vec::new();
                let object = match providers.iter_mut().find(|it| resource.is_of(&it.program.pinned.release.source)) {
                    _ if instance.deposed.is_some() => Err("it is deposed; apply the configuration first".to_owned()),
                    Some(provider) => provider.object_of(resource, instance, &name, &mut notes).await,
                    None => Err(format!("no Provider has the source {}", resource.source())),
                };
                let placed = |mut object: Value| {
                    namespace.into_iter().for_each(|namespace| object["metadata"]["namespace"] = namespace.into());
                    object
                };
                imported.push(Imported { address, object: object.map(placed), notes });
            }
        }
        imported
    }
}

impl Resource {
    /// `NAMESPACE/TYPE`.
    fn source(&self) -> &str {
        let address = self.provider.split("provider[\"").nth(1).and_then(|rest| rest.split('"').next());
        address.and_then(|address| Some(address.split_once('/')?.1)).unwrap_or(&self.provider)
    }

    fn is_of(&self, source: &str) -> bool {
        format!("/{}", source.to_lowercase()).ends_with(&format!("/{}", self.source()))
    }
}

fn plain_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_lowercase()
}

impl Installed {
    async fn object_of(
        &mut self,
        resource: &Resource,
        instance: &Instance,
        name: &str,
        notes: &mut Vec<String>,
    ) -> Result<Value, String> {
        let type_name = &resource.type_name;
        let kind = ResourceKind::new(&self.program, type_name, self.spec.marks_in.as_deref(), Seal::new(""));
        let kind = kind.ok_or_else(|| format!("the Provider {} has no such type", self.name))?;
        if !self.spec.kinds.contains(type_name) {
            notes.push(format!("add {type_name} to spec.kinds of the Provider {}", self.name));
        }
        if let Some((_, alias)) = resource.provider.rsplit_once("\"].") {
            notes.push(format!("it used the provider alias {alias}, so set its spec.providerConfigRef"));
        }
        let api_version = api_version_of(&self.name);
        let plugin = self.plugin().await.map_err(|failure| failure.to_string())?;
        // The provider's words could quote a secret.
        let value = plugin.upgrade(&kind.schema, instance.schema_version, &instance.attributes).await;
        let value = value.map_err(|_| "the Provider's version cannot read its state".to_owned())?;
        let external_name = kind.importable_name(&value).ok_or("its type cannot be imported")?;

        let (block, secret) = (&kind.schema.block, format!("{name}-{}", plain_name(&kind.description().kind)));
        let mut parameters = public(block, &value, &is_worth_stating);
        let references = refer_to_secrets(block, &value, &secret, &mut parameters);
        let misfits = settle(&kind, plugin, &mut parameters).await.map_err(|failure| failure.to_string())?;
        if let Some(field) = instance.sensitive_attributes.iter().find_map(|path| shown_field(block, path, &parameters))
        {
            return Err(format!("{field} holds a sensitive value, and cannot come from a Secret"));
        }
        if !references.is_empty() {
            notes.push(format!("create the Secret {secret} with its present values for: {}", references.join(", ")));
        }
        notes.extend(misfits.iter().map(|misfit| format!("the provider refuses {misfit}")));

        let mut spec = json!({"forProvider": parameters});
        if kind.description().stateful {
            spec["deletionPolicy"] = "Orphan".into();
        }
        let metadata = json!({"name": name, "annotations": {keys::EXTERNAL_NAME: external_name}});
        Ok(json!({"apiVersion": api_version, "kind": kind.description().kind, "metadata": metadata, "spec": spec}))
    }
}

/// A computed collection, such as a security group's rules, is often the sum of other resources.
fn is_worth_stating(field: &Field, value: &Datum) -> bool {
    let is_derived = field.is_computed && (field.is_deprecated || field.of_type.item().is_some());
    field.is_required || field.is_settable && !is_derived && !value.is_empty()
}

/// Returns the keys that the Secret needs.
fn refer_to_secrets(block: &Block, value: &Datum, secret: &str, parameters: &mut Value) -> Vec<String> {
    let mut keys = Vec::new();
    for (path, _) in secrets_in(block, value) {
        let (above, field) =
            path.rsplit_once('.').map_or((String::new(), &*path), |(above, it)| (format!("/{above}"), it));
        let mut with_it = parameters.clone();
        if let Some(Value::Object(fields)) = with_it.pointer_mut(&above.replace('.', "/")) {
            fields.insert(format!("{field}SecretRef"), json!({"name": secret, "key": path}));
            // One that only the provider sets has no such field.
            if Reader::without_secrets().read(block, &with_it).is_ok() {
                *parameters = with_it;
                keys.push(path);
            }
        }
    }
    keys
}

/// A state has both of two fields that exclude each other. Drops what can go without changing the resource, until the
/// provider is content; returns what it still refuses.
async fn settle(kind: &ResourceKind, plugin: &Plugin, parameters: &mut Value) -> Result<Vec<Misfit>, Failure> {
    let block = &kind.schema.block;
    loop {
        let given =
            Reader::without_secrets().read(block, parameters).map_err(|misfit| Failure::Reported(vec![misfit]))?;
        let misfits = kind.misfits(plugin, &given.config).await?;
        let present =
            || misfits.iter().filter_map(|misfit| Some((&misfit.path, parameters.pointer(&pointer(&misfit.path))?)));
        let is_computed = |path: &[Step]| matches!(path, [Step::Key(key)] if block.fields().iter().any(|it| it.is_computed && it.key == *key));
        let zero = present().find(|(_, value)| **value == false || **value == 0);
        let needless =
            zero.or_else(|| present().find(|(path, _)| is_computed(path))).and_then(|(path, _)| path.split_last());
        let Some((Step::Key(key), above)) = needless else { return Ok(misfits) };
        if parameters.pointer_mut(&pointer(above)).and_then(|it| it.as_object_mut()?.remove(key)).is_none() {
            return Ok(misfits);
        }
    }
}

fn pointer(path: &[Step]) -> String {
    let step = |step: &Step| match step {
        Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
        Step::Index(index) => format!("/{index}"),
    };
    path.iter().map(step).collect()
}

/// The field of `parameters` in which the value at a state's `path` would show.
fn shown_field<'a>(block: &'a Block, path: &[Value], parameters: &Value) -> Option<&'a str> {
    let mut names = path.iter().filter(|step| step["type"] == "get_attr").filter_map(|step| step["value"].as_str());
    let top = block.field(names.next()?).filter(|field| parameters.get(&field.key).is_some())?;
    let mut reached = top;
    for name in names {
        let Some(inner) = reached.of_type.block().and_then(|block| block.field(name)) else { break };
        if inner.is_secret {
            return None;
        }
        reached = inner;
    }
    Some(&top.key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_no_state_is_refused_with_its_line_and_without_its_values() {
        let resource = r#"{"mode": "hunter2", "type": "a", "name": "b", "provider": "c", "instances": []}"#;
        for (text, start) in [
            (format!("{{\"version\": 4, \"resources\": [\n{resource}]}}"), "line 2: this is not a state file"),
            ("{\"version\": 4,\n\nhunter2}".to_owned(), "line 3: this is not valid JSON"),
            (r#"{"version": 3}"#.to_owned(), "the state's format has version 3"),
            (r#"{"encrypted_data": "hunter2"}"#.to_owned(), "the state is encrypted"),
        ] {
            let message = StateFile::parse(&text).err().unwrap();
            assert!(message.starts_with(start) && !message.contains("hunter2"), "{message}");
        }
    }
}
