//! The real binary against a real control plane, PostgreSQL and an emulated AWS.

mod check_agrees;
mod postgres;
mod sandbox;
mod strict_aws;
mod support;
mod tutorial;
