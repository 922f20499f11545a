//! The offline commands, through the real binary.

mod check;
mod crossplane;
mod export;
#[path = "../function/mod.rs"]
mod function;
mod functions;
mod generate;
mod limits;
mod mistakes;
mod plan;
mod plan_truth;
mod profiles;
mod render;
mod structure;
mod support;
mod testing;
mod tutorial;
