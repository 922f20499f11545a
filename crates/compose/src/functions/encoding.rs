//! JSON, base64, digests, URLs, networks and generated secrets.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use ipnet::IpNet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{ANY, Function, INTEGER, Problem, STRING, count, plain, scalar_text, text};
use crate::kinds::Kinds;

const TEXT: &[(&str, Kinds)] = &[("TEXT", STRING)];
/// All but RFC 3986's unreserved characters, which is safe in every part of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) static FUNCTIONS: &[Function] = &[
    plain("toJson", &[("VALUE", ANY)], STRING, |a| Ok(a[0].to_string().into())),
    plain("fromJson", TEXT, ANY, |a| serde_json::from_str(text(a[0])).or(Err(Problem::Needs(0, "JSON")))),
    plain("b64enc", TEXT, STRING, |a| Ok(BASE64_STANDARD.encode(text(a[0])).into())),
    plain("b64dec", TEXT, STRING, |a| {
        let decoded = BASE64_STANDARD.decode(text(a[0])).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        decoded.map(Value::from).ok_or(Problem::Needs(0, "UTF-8 text in base64"))
    }),
    plain("sha1", TEXT, STRING, |a| Ok(hex::encode(Sha1::digest(text(a[0]))).into())),
    plain("sha256", TEXT, STRING, |a| Ok(hex::encode(Sha256::digest(text(a[0]))).into())),
    plain("urlEncode", &[("VALUE", Kinds::SCALAR)], STRING, |a| {
        Ok(utf8_percent_encode(&scalar_text(a[0]).unwrap_or_default(), RESERVED).to_string().into())
    }),
    plain("cidrSubnet", &[("CIDR", STRING), ("BITS", INTEGER), ("NUMBER", INTEGER)], STRING, |a| {
        let (network, bits) = (network(a[0])?, count(a, 1)?);
        let spare =
            host_bits(network).checked_sub(bits).ok_or(Problem::Needs(1, "no more bits than the network has"))?;
        let address =
            nth(network, count(a, 2)?, bits, spare).ok_or(Problem::Needs(2, "a number that fits the bits"))?;
        Ok(format!("{address}/{}", usize::from(network.prefix_len()) + bits).into())
    }),
    plain("cidrHost", &[("CIDR", STRING), ("NUMBER", INTEGER)], STRING, |a| {
        let network = network(a[0])?;
        let address = nth(network, count(a, 1)?, host_bits(network), 0);
        Ok(address.ok_or(Problem::Needs(1, "a number that fits the network"))?.to_string().into())
    }),
];

fn network(value: &Value) -> Result<IpNet, Problem> {
    text(value).parse().or(Err(Problem::Needs(0, "a network such as 10.0.0.0/16")))
}

fn host_bits(network: IpNet) -> usize {
    usize::from(network.max_prefix_len() - network.prefix_len())
}

/// The network's address with `number` in the `bits` bits that lie above the lowest `shift`.
fn nth(network: IpNet, number: usize, bits: usize, shift: usize) -> Option<IpAddr> {
    let number = number as u128;
    let offset = (number.unbounded_shr(bits as u32) == 0).then(|| number.unbounded_shl(shift as u32))?;
    Some(match network.network() {
        IpAddr::V4(base) => Ipv4Addr::from_bits(base.to_bits() | u32::try_from(offset).ok()?).into(),
        IpAddr::V6(base) => Ipv6Addr::from_bits(base.to_bits() | offset).into(),
    })
}

/// Letters and digits from HMAC-SHA-256 in counter mode. Live passwords rest on this, so it may never change.
pub(crate) fn generate_secret(seed: &str, name: &str, length: usize) -> String {
    const ALPHABET: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let keyed = Hmac::<Sha256>::new_from_slice(seed.as_bytes()).expect("HMAC takes a key of any length");
    let block = |counter: u32| keyed.clone().chain_update(counter.to_be_bytes()).chain_update(name).finalize();
    let bytes = (0..).flat_map(|counter| block(counter).into_bytes());
    // Dropping the two values beyond the alphabet keeps every character equally likely.
    bytes.filter_map(|byte| ALPHABET.get(usize::from(byte % 64))).map(|&c| char::from(c)).take(length).collect()
}
