//! Sprig's `urlParse` and `urlJoin`. Unlike a browser's parser, Go's normalises next to nothing.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::{Arguments, Machine, Outcome, Table};
use crate::template::value::Value;

pub(super) const FUNCTIONS: Table = &[("urlParse", "string", parse), ("urlJoin", "map", join)];

const INVALID: &str = "the text is not a valid URL";

/// Percent-encodes all but letters, digits, `-._~` and the signs in `kept`.
pub(super) fn escape(text: &str, kept: &str) -> String {
    let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) || kept.as_bytes().contains(&byte);
    text.bytes().map(|byte| if is_kept(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

fn unescape(text: &str) -> Result<String, String> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|_| text.split('%').skip(1).all(is_escape));
    Ok(decoded.ok_or(INVALID)?.into())
}

/// A user and maybe a password, escaped in the one way that Go writes them.
fn user_info(text: &str) -> Result<String, String> {
    let parts = text.splitn(2, ':').map(|part| Ok(escape(&unescape(part)?, "$&+,;=")));
    Ok(parts.collect::<Result<Vec<_>, String>>()?.join(":"))
}

fn parse(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)^
            (?: (?<scheme>[a-zA-Z][-+.a-zA-Z0-9]*): )?
            (?: // (?: (?<user>[-._:~!$&'()*+,;=%@a-zA-Z0-9]*) @ )?
                (?<host> (?: \[ (?<ip>[^\]/?\#]*) \] | (?<name>[^/?\#:\[\\^`{|}%@\x20]*) ) (?: :[0-9]* )? ) )?
            (?<path>[^?\#]*) (?: \? (?<query>[^\#]*) )? (?: \# (?<fragment>.*) )? $";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let text = arguments.text(0);
    let groups = URL.captures(text).filter(|_| !text.contains(|c: char| c.is_ascii_control())).ok_or(INVALID)?;
    let part = |name| groups.name(name).map_or("", |found| found.as_str());
    let first_segment = part("path").split('/').next().unwrap_or_default();
    let is_opaque = !part("scheme").is_empty() && !first_segment.is_empty();
    if (groups.name("host").is_some() && !first_segment.is_empty()) || (!is_opaque && first_segment.contains(':')) {
        return Err(INVALID.to_owned());
    }
    let (opaque, path) = if is_opaque { (part("path"), "") } else { ("", part("path")) };
    let entries: [(&str, Value); 8] = [
        ("scheme", part("scheme").to_lowercase().into()),
        ("userinfo", user_info(part("user"))?.into()),
        ("host", part("host").into()),
        ("hostname", [part("ip"), part("name")].concat().into()),
        ("path", unescape(path)?.into()),
        ("opaque", opaque.into()),
        ("query", part("query").into()),
        ("fragment", unescape(part("fragment"))?.into()),
    ];
    Ok(Value::Map(machine.budget.map(entries.map(|(key, value)| (key.into(), value)))))
}

fn join(arguments: &Arguments, _: &mut Machine) -> Outcome {
    let part = |name: &str| match arguments.map(0).get(name) {
        None => Ok(String::new()),
        Some(Value::Text(text)) => Ok(text.to_string()),
        Some(_) => Err(format!("`{name}` must be a string")),
    };
    let marked =
        |before: &str, text: String, after: &str| if text.is_empty() { text } else { [before, &text, after].concat() };
    let scheme = marked("", part("scheme")?, ":");
    let authority = marked("", user_info(&part("userinfo")?)?, "@") + &escape(&part("host")?, "!$&'()*+,;=:[]<>\"");
    let (path, opaque) = (escape(&part("path")?, "$&+,/:;=@"), part("opaque")?);
    let middle = match path.split('/').next().unwrap_or_default() {
        _ if !opaque.is_empty() => opaque,
        first if !first.is_empty() && !part("host")?.is_empty() => format!("//{authority}/{path}"),
        _ if !authority.is_empty() || !(scheme.is_empty() || path.is_empty()) => format!("//{authority}{path}"),
        first if first.contains(':') => format!("./{path}"),
        _ => path,
    };
    let fragment = escape(&part("fragment")?, "$&+,/:;=?@!()*");
    Ok([scheme, middle, marked("?", part("query")?, ""), marked("#", fragment, "")].concat().into())
}
