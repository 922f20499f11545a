//! What makes one run of a template differ from the next.

use std::fmt;

use sha2::{Digest, Sha256};

/// The clock and the chance that templates see. The seed stays out of `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Ambient {
    /// The time.
    pub now: jiff::Timestamp,
    /// The source of random values. Templates make passwords of it, so in a cluster it must be fresh and secret.
    pub seed: [u8; 32],
    /// What tells the object that is rendered from all others, and stays the same from run to run. Salts derive from it.
    pub subject: String,
}

impl Ambient {
    /// For offline commands, whose output must be the same each time: the start of 2025, and a seed of zeros.
    pub const FIXED: Self =
        Self { now: jiff::Timestamp::constant(1_735_689_600, 0), seed: [0; 32], subject: String::new() };

    /// The same time, with a seed that no other step has.
    pub fn for_step(&self, name: &str) -> Self {
        Self { seed: Sha256::new().chain_update(self.seed).chain_update(name).finalize().into(), ..self.clone() }
    }
}

impl fmt::Debug for Ambient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ambient").field("now", &self.now).finish_non_exhaustive()
    }
}
