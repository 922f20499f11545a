//! JSON, YAML, base64, base32 and hashes.

use base64::{Engine, prelude::BASE64_STANDARD};
use data_encoding::BASE32;
use serde_json::Value as Json;
use sha2::Digest;

use super::{Machine, Outcome, Table};
use crate::{
    template::value::{Format, Value},
    yaml,
};

pub(super) const FUNCTIONS: Table = &[
    ("b64enc", "raw", |a, _| Ok(BASE64_STANDARD.encode(a.raw(0)).into())),
    // Sprig gives the decoder's complaint as the result.
    ("b64dec", "raw", |a, _| {
        Ok(crate::decode_base64(a.raw(0)).map_or_else(|(_, at)| illegal(64, at), Value::from_bytes))
    }),
    ("b32enc", "raw", |a, _| Ok(BASE32.encode(a.raw(0)).into())),
    ("b32dec", "string", |a, _| {
        let text = a.text(0).replace(['\r', '\n'], "");
        let stranger = text.find(|c| !matches!(c, 'A'..='Z' | '2'..='7' | '='));
        let decoded = BASE32.decode(text.as_bytes());
        Ok(decoded.map_or_else(|error| illegal(32, stranger.unwrap_or(error.position)), Value::from_bytes))
    }),
    ("sha1sum", "raw", |a, _| Ok(hex::encode(sha1::Sha1::digest(a.raw(0))).into())),
    ("sha256sum", "raw", |a, _| Ok(hex::encode(sha2::Sha256::digest(a.raw(0))).into())),
    ("sha512sum", "raw", |a, _| Ok(hex::encode(sha2::Sha512::digest(a.raw(0))).into())),
    ("adler32sum", "raw", |a, _| Ok(adler2::adler32_slice(a.raw(0)).to_string().into())),
    ("toJson mustToJson", "any", |a, _| Ok(crate::to_json(&a[0].export(Format::Json)?).into())),
    ("toRawJson mustToRawJson", "any", |a, _| Ok(crate::to_raw_json(&a[0].export(Format::Json)?).into())),
    ("toPrettyJson mustToPrettyJson", "any", |a, _| Ok(crate::to_pretty_json(&a[0].export(Format::Json)?).into())),
    ("fromJson", "string", |a, m| {
        m.budget.spend(a.text(0).len() / 4).map(|()| from_json(a.text(0), m).unwrap_or(Value::Nil))
    }),
    ("mustFromJson", "string", |a, m| m.budget.spend(a.text(0).len() / 4).and_then(|()| from_json(a.text(0), m))),
    ("toYaml", "any", |a, _| Ok(yaml::write(&a[0].export(Format::Yaml)?).into())),
    ("fromYaml", "string", |a, m| {
        let json = yaml::read_first(a.text(0)).map_err(|error| error.to_string())?;
        Ok(m.budget.import(&json, Value::Int))
    }),
];

fn illegal(base: u8, at: usize) -> Value {
    format!("illegal base{base} data at input byte {at}").into()
}

fn from_json(text: &str, machine: &mut Machine) -> Outcome {
    let json: Json = serde_json::from_str(text).map_err(|error| format!("invalid JSON: {error}"))?;
    Ok(machine.budget.import(&json, |integer| Value::Float(integer as f64)))
}
