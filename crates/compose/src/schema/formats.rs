//! The string formats that the API server enforces. It ignores those that it does not know.

use std::{net::Ipv6Addr, sync::LazyLock};

use regex::Regex;

/// Whether a text matches a pattern that is compiled on first use.
macro_rules! matches_regex {
    ($text:expr, $pattern:expr) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is a constant"));
        REGEX.is_match($text)
    }};
}

/// What `text` should have been, if it does not have the format.
pub(super) fn violation(format: &str, text: &str) -> Option<&'static str> {
    let (wanted, fits) = match format.replace('-', "").as_str() {
        "byte" => ("base64", is_base64(text)),
        "builtinbyte" => ("base64", text.is_empty() || is_base64(&text.replace(['\r', '\n'], ""))),
        "cidr" => ("a CIDR block, such as 10.0.0.0/16", is_cidr(text)),
        "date" => ("a date, such as 2030-01-31", is_date(text)),
        "datetime" => ("a time, such as 2030-01-31T12:00:00Z", is_date_time(text)),
        "duration" => ("a duration, such as 90s or 1h30m", is_duration(text)),
        "email" => ("an email address", matches_regex!(text, r"^([^<>@]*<[^\s<>@]+@[^\s<>@]+>|[^\s<>@]+@[^\s<>@]+)$")),
        "hostname" => ("a host name", is_hostname(text)),
        "ipv4" => ("an IPv4 address", is_ipv4(text) || text.contains('.') && text.parse::<Ipv6Addr>().is_ok()),
        "ipv6" => ("an IPv6 address", text.parse::<Ipv6Addr>().is_ok()),
        "k8slongname" => ("a DNS name in lower case", is_subdomain(text)),
        "k8sshortname" => ("a DNS label in lower case", is_label(text)),
        "quantity" => ("a quantity, such as 500m or 20Gi", is_quantity(text)),
        "uri" => ("an absolute URI or path", matches_regex!(text, r"^([A-Za-z][A-Za-z0-9+.-]*:|/)[^\x00-\x1f]*$")),
        "uuid" => ("a UUID", matches_regex!(text, "^(?i-u)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$")),
        _ => return None,
    };
    (!fits).then_some(wanted)
}

/// An RFC 1123 label.
pub(super) fn is_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_subdomain(text)
}

/// An RFC 1123 subdomain, as Kubernetes understands it.
pub(super) fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && matches_regex!(text, r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
}

fn is_base64(text: &str) -> bool {
    text.len().is_multiple_of(4) && matches_regex!(text, "^[A-Za-z0-9+/]+={0,2}$")
}

fn is_quantity(text: &str) -> bool {
    matches_regex!(text.trim(), r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$")
}

fn is_duration(text: &str) -> bool {
    text == "0"
        || matches_regex!(
            text,
            r"(?i)[0-9]\s*(ns|us|µs|ms|nano|micro|milli|sec|min|hour|day|week|(s|m|hr?|d|wk?)([^a-z]|$))"
        )
}

fn is_hostname(text: &str) -> bool {
    let is_part = |part: &str| part.len() <= 63 && matches_regex!(part, r"^[\pL0-9]([-\pL0-9]*[\pL0-9])?$");
    let ends_well = text.rsplit_once('.').is_none_or(|(_, last)| matches_regex!(last, r"^\pL{2,}$"));
    text.len() <= 255 && text.split('.').all(is_part) && ends_well
}

/// Leading zeros are allowed, as in the API server.
fn is_ipv4(text: &str) -> bool {
    text.split('.').count() == 4 && text.split('.').all(|part| decimal(part).is_some_and(|byte| byte < 256))
}

fn is_cidr(text: &str) -> bool {
    let Some((address, length)) = text.split_once('/') else { return false };
    let is_within = |bits: u32| decimal(length).is_some_and(|length| length <= bits);
    if is_ipv4(address) { is_within(32) } else { address.parse::<Ipv6Addr>().is_ok() && is_within(128) }
}

fn is_date(text: &str) -> bool {
    matches_regex!(text, "^[0-9]{4}-[0-9]{2}-[0-9]{2}$") && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't']).is_some_and(|(date, time)| {
        is_date(date)
            && matches_regex!(time, r"^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2})$")
    })
}

fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
