//! The databases of an account and region, whether or not an object stands for them.

use corbel_api::{Object, Reason};
use corbel_provider::{Error, Kind, Marks, Result, State};
use corbel_runtime::Runtime;

use super::{DbCluster, DbInstance, source::Source};
use crate::{
    config::RegionName,
    connection::{Aws, Region},
    listing::all_pages,
};

/// An RDS instance or cluster.
pub struct Database {
    /// The kind of managed resource that stands for such a thing.
    pub kind: &'static str,
    /// Its identifier.
    pub name: String,
    /// Whose it is.
    pub marks: Marks,
}

/// The instances and clusters that a provider config reaches in a region, except those that are being deleted.
pub async fn databases(runtime: &Runtime, config: Object, region: &str) -> Result<Vec<Database>> {
    let name = RegionName::try_from(region.to_owned()).map_err(|why| Error::stop(Reason::InvalidRegion, why))?;
    let region = corbel_provider::connect(&Aws::default(), runtime, config).await?.region(&name).await?;
    let mut found = list::<aws_sdk_rds::types::DbInstance>(&region, DbInstance::KIND).await?;
    found.extend(list::<aws_sdk_rds::types::DbCluster>(&region, DbCluster::KIND).await?);
    Ok(found)
}

async fn list<T: Source>(region: &Region, kind: &'static str) -> Result<Vec<Database>> {
    let all = all_pages(|marker| T::describe(region, None, marker)).await?;
    let staying = all.iter().filter(|one| one.state() != State::Deleting);
    Ok(staying
        .map(|one| Database { kind, name: one.name().unwrap_or_default().to_owned(), marks: one.marks() })
        .collect())
}
