//! The real binary against a real control plane, PostgreSQL and an emulated AWS.

mod sandbox;
mod strict_aws;
mod support;
