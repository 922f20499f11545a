//! One module for each page.

pub(crate) mod catalog;
pub(crate) mod compositions;
pub(crate) mod confirm;
pub(crate) mod data;
pub(crate) mod fleet;
mod graph;
pub(crate) mod object;

use std::sync::Arc;

use axum::{extract::State, response::Response};
use corbel_inspect::Error;

use crate::{Console, address::Query, layout::Section};

type Shared = State<Arc<Console>>;

pub(crate) async fn not_found(State(console): Shared) -> Response {
    let absent = async { Err(Error::NotFound("the console has no such page".to_owned())) };
    console.respond(Section::FLEET, &Query::default(), absent).await
}
