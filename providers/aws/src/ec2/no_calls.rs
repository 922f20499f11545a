//! Stands for `calls.rs` in a build without the feature `ec2`.

use std::collections::BTreeSet;

use corbel_provider::{Error, Result};

use super::{
    Group,
    rules::{Direction, Permission},
};
use crate::{config::RegionName, connection::Connection, tags::TagMap};

/// There is no value of this type, so nothing gets past [`Calls::open`].
pub(super) enum Calls {}

impl Calls {
    pub(super) async fn open(_: &Connection, _: &RegionName) -> Result<Self> {
        let message = "this build of Corbel cannot manage security groups; use the image, or build with --features ec2";
        Err(Error::stop("NotInThisBuild", message))
    }

    pub(super) async fn describe(&self, _: &str, _: &str) -> Result<Option<Group>> {
        match *self {}
    }

    pub(super) async fn create(&self, _: &str, _: &str, _: &str, _: &TagMap) -> Result<()> {
        match *self {}
    }

    pub(super) async fn authorize(&self, _: &str, _: Direction, _: &BTreeSet<Permission>) -> Result<()> {
        match *self {}
    }

    pub(super) async fn revoke(&self, _: &str, _: Direction, _: &BTreeSet<Permission>) -> Result<()> {
        match *self {}
    }

    pub(super) async fn tag(&self, _: &str, _: &TagMap) -> Result<()> {
        match *self {}
    }

    pub(super) async fn untag(&self, _: &str, _: &[String]) -> Result<()> {
        match *self {}
    }

    pub(super) async fn delete(&self, _: &str) -> Result<()> {
        match *self {}
    }
}
