//! Hashes of passwords.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use sha2::{Digest, Sha256};

use super::{Machine, Table};

/// Go's default.
const COST: u32 = 10;
const LONGEST_PASSWORD: usize = 72;
/// A hash takes as long as this many steps.
const STEPS: usize = 100_000;
const DIGITS: GeneralPurpose = GeneralPurpose::new(&alphabet::BCRYPT, NO_PAD);

pub(super) const FUNCTIONS: Table = &[
    ("bcrypt", "string", |a, m| Ok(hash("", a.text(0), m)?.into())),
    ("htpasswd", "string string", |a, m| {
        if a.text(0).contains(':') {
            return Err("a user's name cannot hold a colon".to_owned());
        }
        Ok(format!("{}:{}", a.text(0), hash(a.text(0), a.text(1), m)?).into())
    }),
];

/// A salt must be unique, not secret. A fresh one would have the hash written anew on every pass.
fn hash(user: &str, password: &str, machine: &mut Machine) -> Result<String, String> {
    machine.budget.spend(STEPS)?;
    if password.len() > LONGEST_PASSWORD {
        return Err(format!("bcrypt takes at most {LONGEST_PASSWORD} bytes"));
    }
    machine.hashes += 1;
    let digest = Sha256::digest(format!("{}/{user}/{}", machine.ambient()?.subject, machine.hashes));
    let salt: [u8; 16] = std::array::from_fn(|at| digest[at]);
    let key: Vec<u8> = password.bytes().chain([0]).take(LONGEST_PASSWORD).collect();
    let hash = bcrypt::bcrypt(COST, salt, &key);
    Ok(format!("$2a${COST}${}{}", DIGITS.encode(salt), DIGITS.encode(&hash[..23])))
}
