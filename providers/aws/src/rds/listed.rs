//! The describe call of each resource that is read from a shared listing.

use aws_sdk_rds::types;
use corbel_provider::Result;

use super::rds;
use crate::{
    connection::Region,
    listing::{Listed, Page},
};

/// Takes the SDK's type, the field that names one, the field of a page that holds them, the code for a missing one,
/// and the request without its marker.
macro_rules! listed {
    ($resource:ident, $id:ident, $items:ident, $not_found:literal, |$region:ident, $name:ident| $request:block) => {
        impl Listed for types::$resource {
            const NOT_FOUND: &'static str = $not_found;

            fn name(&self) -> Option<&str> {
                self.$id()
            }

            async fn describe($region: &Region, $name: Option<String>, marker: Option<String>) -> Result<Page<Self>> {
                let request = $request;
                let page = $region.call(request.set_marker(marker).send()).await?;
                Ok((page.$items.unwrap_or_default(), page.marker))
            }
        }
    };
}

listed!(DbInstance, db_instance_identifier, db_instances, "DBInstanceNotFound", |region, name| {
    rds(region).describe_db_instances().set_db_instance_identifier(name)
});

listed!(DbCluster, db_cluster_identifier, db_clusters, "DBClusterNotFoundFault", |region, name| {
    rds(region).describe_db_clusters().set_db_cluster_identifier(name)
});

listed!(DbSubnetGroup, db_subnet_group_name, db_subnet_groups, "DBSubnetGroupNotFoundFault", |region, name| {
    rds(region).describe_db_subnet_groups().set_db_subnet_group_name(name)
});

listed!(DbSnapshot, db_snapshot_identifier, db_snapshots, "DBSnapshotNotFound", |region, name| {
    // Automated snapshots would multiply the listing.
    let request = rds(region).describe_db_snapshots().set_snapshot_type(name.is_none().then(|| "manual".into()));
    request.set_db_snapshot_identifier(name)
});

listed!(
    DbClusterSnapshot,
    db_cluster_snapshot_identifier,
    db_cluster_snapshots,
    "DBClusterSnapshotNotFoundFault",
    |region, name| {
        let request = rds(region).describe_db_cluster_snapshots();
        request.set_db_cluster_snapshot_identifier(name)
    }
);
