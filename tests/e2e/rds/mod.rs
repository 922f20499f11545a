//! RDS and Aurora, through the binary and the emulated AWS.
//!
//! A test that needs no login uses MySQL, for which the sandbox starts no server.

mod account;
mod ailments;
mod aurora;
mod catalog;
mod catalog_options;
mod changes;
mod copies;
mod credentials;
mod day_two;
mod deletion;
mod passwords;
mod processes;
mod scenarios;
mod smoke;
mod tenants;
mod upgrades;
