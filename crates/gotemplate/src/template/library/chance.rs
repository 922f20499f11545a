//! Random values, drawn from the seed that the caller gives. They are as hard to guess as that seed.

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use super::{Arguments, Machine, Outcome, Table};
use crate::template::value::Value;

pub(super) const FUNCTIONS: Table = &[
    ("randAlphaNum", "int", |a, m| text(a, m, u8::is_ascii_alphanumeric)),
    ("randAlpha", "int", |a, m| text(a, m, u8::is_ascii_alphabetic)),
    ("randNumeric", "int", |a, m| text(a, m, u8::is_ascii_digit)),
    ("randAscii", "int", |a, m| text(a, m, |_| true)),
    ("randBytes", "int", |a, m| Ok(BASE64_STANDARD.encode(bytes(a.count(0)?, m)?).into())),
    ("randInt", "int int", |a, m| {
        let range = (a.int(0) < a.int(1)).then(|| a.int(1).abs_diff(a.int(0))).ok_or("the range is empty")?;
        Ok(Value::Int(a.int(0).wrapping_add_unsigned(below(range, m)?)))
    }),
    ("randomChoice", "string string...", |a, m| Ok(a[below(a.len() as u64, m)? as usize].clone())),
    ("shuffle", "string", |a, m| {
        let mut characters: Vec<char> = a.text(0).chars().collect();
        for last in 1..characters.len() {
            characters.swap(last, below(last as u64 + 1, m)? as usize);
        }
        Ok(characters.into_iter().collect::<String>().into())
    }),
    ("uuidv4", "", |_, m| {
        let random = bytes(16, m)?.try_into().unwrap_or_default();
        Ok(uuid::Builder::from_random_bytes(random).into_uuid().to_string().into())
    }),
];

fn below(limit: u64, machine: &mut Machine) -> Result<u64, String> {
    machine.budget.spend(10)?;
    machine.draws += 1;
    let digest =
        Sha256::new().chain_update(machine.ambient()?.seed).chain_update(machine.draws.to_be_bytes()).finalize();
    // With 128 bits, the remainder's bias is beyond notice.
    let wide = digest.iter().take(16).fold(0_u128, |wide, byte| wide << 8 | u128::from(*byte));
    Ok((wide % u128::from(limit)) as u64)
}

fn bytes(count: usize, machine: &mut Machine) -> Result<Vec<u8>, String> {
    (0..count).map(|_| Ok(below(256, machine)? as u8)).collect()
}

fn text(arguments: &Arguments, machine: &mut Machine, is_wanted: fn(&u8) -> bool) -> Outcome {
    let alphabet: Vec<u8> = (b' '..=b'~').filter(is_wanted).collect();
    let draw = |_| Ok(char::from(alphabet[below(alphabet.len() as u64, machine)? as usize]));
    Ok((0..arguments.int(0)).map(draw).collect::<Result<String, String>>()?.into())
}
