//! The offline commands, through the real binary.
