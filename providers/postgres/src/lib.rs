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

use corbel_provider::{Controllers, FieldChange, Kind, Options, config_crds, crd};
use corbel_runtime::Runtime;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::{config::Postgres, database::Database, extension::Extension, grant::Grant, role::Role, schema::Schema};

/// Lists the kinds once, for their CRDs, previews and controllers.
macro_rules! kinds {
    ($($kind:ty),*) => {
        /// The CRDs of both provider configs and of every kind.
        pub fn crds() -> Vec<CustomResourceDefinition> {
            config_crds::<Postgres>().into_iter().chain([$(crd::<$kind>()),*]).collect()
        }

        /// What editing the `spec` of a `kind` would do; `None` for a kind that is not a managed resource of this provider.
        pub fn changes(kind: &str, old_spec: &Value, new_spec: &Value) -> Option<Vec<FieldChange>> {
            $(if kind == <$kind>::KIND {
                return Some(corbel_provider::changes::<$kind>(old_spec, new_spec));
            })*
            None
        }

        /// Runs the controllers of every kind until `options` says to stop.
        pub async fn run(runtime: Runtime, options: Options) {
            Controllers::new(Postgres::default())$(.kind::<$kind>())*.run(runtime, options).await;
        }
    };
}

kinds!(Database, Extension, Grant, Role, Schema);
