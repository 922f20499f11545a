//! Writes to objects that are nobody's children here: records, volumes, other claims.

use corbel_api::Object;
use corbel_plan::{Address, Aside};
use corbel_runtime::{Error, Runtime};

use crate::records::Records;

/// Returns the object as written, unless it is gone. Records go through their cache, so that the next plan sees them.
pub(crate) async fn write_aside(
    runtime: &Runtime,
    records: Option<&Records>,
    address: &Address,
    write: &Aside,
) -> Result<Option<Object>, Error> {
    if let Some(records) = records.filter(|records| *records.cache.api().type_ref() == address.type_ref) {
        let written = match write {
            Aside::Create(body) => records.cache.post(body).await?,
            Aside::Patch(record, patch) => records.cache.patch(record, patch.clone()).await?,
            Aside::Delete(record) => return records.cache.delete_unchanged(record).await.map(|()| None),
        };
        records.learn(&written);
        return Ok(Some(written));
    }
    let api = runtime.api(&address.type_ref).await?;
    match write {
        Aside::Create(body) => api.post(body).await.map(Some),
        Aside::Patch(object, patch) => api.patch(object, patch.clone()).await.map(Some),
        Aside::Delete(object) => api.delete(object).await,
    }
}
