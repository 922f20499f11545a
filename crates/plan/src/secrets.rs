//! Corbel's own Secrets, and how any Secret is written and kept out of messages.

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Health, Object, Reason};
use serde_json::{Map, Value, json};

/// The resource name of a claim's connection Secret. No composition can use it.
pub const CONNECTION_SECRET: &str = "$connection";

/// The resource name of the Secret that holds the seed of a claim's generated secrets.
pub const SEED_SECRET: &str = "$seed";

/// The server never returns `stringData`, so a Secret that used it would always seem to have drifted.
pub fn encode_string_data(secret: &mut Map<String, Value>) -> Result<(), Health> {
    for (key, value) in std::mem::take(map_at(secret, "stringData")?) {
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return Err(Health::stalled(Reason::RenderFailed, format!("stringData.{key} must be a string"))),
        };
        map_at(secret, "data")?.insert(key, BASE64_STANDARD.encode(text).into());
    }
    secret.remove("stringData");
    Ok(())
}

/// `message` without the values of `body`, if that is a Secret: a refusal may echo what was refused.
pub fn without_secret_values(message: &str, body: &Value) -> String {
    if body["kind"] != "Secret" {
        return message.to_owned();
    }
    let encoded = body["data"].as_object().into_iter().flatten();
    let mut forms: Vec<String> = encoded.filter_map(|(_, value)| Some(value.as_str()?.to_owned())).collect();
    forms.extend(Object::from(json!({"data": body["data"]})).secret_data().into_values());
    forms.extend(forms.clone().iter().map(|form| json!(form).to_string().trim_matches('"').to_owned()));
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    // Hiding every "1" would make the message useless, and so short a value is no secret.
    forms.retain(|form| form.len() > 3);
    forms.iter().fold(message.to_owned(), |message, form| message.replace(form, "(hidden)"))
}

/// The map in a field of a rendered body, which is added if it is missing.
pub(crate) fn map_at<'a>(
    parent: &'a mut Map<String, Value>,
    field: &str,
) -> Result<&'a mut Map<String, Value>, Health> {
    let value = parent.entry(field).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut().ok_or_else(|| Health::stalled(Reason::RenderFailed, format!("{field} must be a map")))
}
