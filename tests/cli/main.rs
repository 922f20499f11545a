//! The offline commands, through the real binary.

mod check;
mod generate;
mod render;
mod support;
mod testing;
mod tutorial;
