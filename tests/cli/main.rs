//! The offline commands, through the real binary.

mod check;
mod crossplane;
mod export;
mod generate;
mod mistakes;
mod plan;
mod render;
mod support;
mod testing;
mod tutorial;
