//! The real binary against a real control plane, PostgreSQL and an emulated AWS.

mod catalog;
mod changes;
mod check_agrees;
mod claims;
mod conformance;
mod console;
mod deploy;
mod disaster;
mod dynamic_kinds;
mod environment;
mod example_provider;
mod faults;
#[path = "../function/mod.rs"]
mod function;
mod functions;
mod inspect;
mod legacy;
mod limits;
mod operations;
mod packages;
mod pipeline;
mod postgres;
mod postgresql_instance;
mod rds;
mod reports;
mod retention;
mod sandbox;
mod storage;
mod strict_aws;
mod support;
mod tenants;
mod tofu;
mod trace;
mod tutorial;
mod upgrade;
