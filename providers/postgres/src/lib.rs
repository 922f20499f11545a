//! Corbel's managed resources inside a PostgreSQL server.
//!
//! The admin need not be a superuser, and the server may be shared: [`tenant`] decides what an object may refer to.

mod catalog;
mod comment;
mod config;
mod database;
mod extension;
mod grant;
mod name;
mod role;
mod schema;
mod server;
mod tenant;

use corbel_provider::{Kinds, Provider};

use crate::{database::Database, extension::Extension, grant::Grant, role::Role, schema::Schema};

/// The provider's kinds.
pub fn kinds() -> Kinds<impl Provider + Default> {
    Kinds::default().with::<Database>().with::<Extension>().with::<Grant>().with::<Role>().with::<Schema>()
}
